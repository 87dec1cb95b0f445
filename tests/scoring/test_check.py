import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from traced_scene import FLOOR, ROOM, Ball, Card, X, Y, Z, camera_at, rays_of, write_traced_scene

from charge.data.modalities import MODALITIES, modality_path, write_modality
from charge.data.png import encode_png
from charge.report.check_text import format_check
from charge.scoring.check import check_scene

FLOWS = "flow_forward", "flow_backward"


@pytest.fixture(scope="module", params=[(64, 27), (160, 67)], ids=["64x27", "160x67"])
def original(request, tmp_path_factory):
    return write_traced_scene(tmp_path_factory.mktemp("traced"), size=request.param, bump=0.1)


@pytest.fixture
def scene(original, tmp_path):
    return shutil.copytree(original, tmp_path / "scène [red]")


def failed(root):
    report = check_scene(root)
    assert report.ok == (not report.problems)
    return {name for name, verdict in report.rules.items() if verdict == "failed"}


def images(root, pattern="*/*/frame_????.png"):
    return sorted(root.glob(pattern))


def alter(paths, modality, change):
    for path in paths:
        write_modality(path, modality, change(MODALITIES[modality].read(modality_path(path, modality))))


def remove(paths, *modalities):
    for path in paths:
        for modality in modalities:
            modality_path(path, modality).unlink()


def alter_poses(root, change, pattern="*/transforms_*.json"):
    for path in root.glob(pattern):
        cameras = json.loads(path.read_text())
        for record in (record for records in cameras.values() for record in records):
            record["transformation_matrix"] = change(np.array(record["transformation_matrix"])).tolist()
        path.write_text(json.dumps(cameras))


def as_distance(depth_z):
    return depth_z * np.linalg.norm(rays_of(camera_at(0, 0, depth_z.shape[::-1])), axis=-1)


def test_a_true_scene_passes_every_rule(original):
    report = check_scene(original)
    assert set(report.rules.values()) == {"passed"}
    assert (report.views, report.files, report.problems, report.notes) == (15, 120, [], [])


def test_the_conformance_scene_passes(shared):
    report = check_scene(shared / "conformance/scene")
    assert report.problems == []
    assert report.rules["depth-across-cameras"] == report.rules["depth-is-z"] == "passed"
    assert report.rules["static-flow"] == "not judged"


_SPOTS = np.random.default_rng(0).uniform((-1.5, -1, 0), (1.5, 1, 1.2), (60, 3))
HARD_SCENES = {
    "strong bumps": ROOM,
    "nearly all sky": [Ball((0, 0, 0.6), 0.12, dynamic=True)],
    "only sky": [],
    "wires": [FLOOR, *(Card(spot, 0.015 * X, 0.6 * Z, dynamic=True) for spot in _SPOTS[:30])],
    "spray near the floor": [FLOOR, *(Ball(spot * (1, 1, 0.1), 0.04, dynamic=True) for spot in _SPOTS)],
    "cut-outs": [*ROOM[:2], Card((0, -1, 0.6), X, 0.5 * Z, dynamic=True, slats=21)],
    "a flag seen edge-on": [FLOOR, Card((0, 0, 0.6), 0.94 * X - 0.34 * Y, 0.5 * Z, dynamic=True)],
    "passing behind a wall": [*ROOM, Card((0, -1, 1), 0.8 * X, Z)],
}


@pytest.mark.parametrize("size", [(64, 27), (112, 47)])
@pytest.mark.parametrize("name", HARD_SCENES)
def test_hard_but_true_scenes_raise_no_alarm(tmp_path, name, size):
    write_traced_scene(tmp_path, HARD_SCENES[name], size, range(2), bump=0.6)
    report = check_scene(tmp_path)
    assert report.problems == []
    assert ("10 of 10 views show nothing but sky." in report.notes) == (name == "only sky")


@pytest.mark.parametrize(("cameras", "frames"), [("A", [0]), ("T", [0, 1]), ("M", [0, 1, 5]), ("ABCTM", [2])])
def test_slices_pass(tmp_path, cameras, frames):
    report = check_scene(write_traced_scene(tmp_path, size=(64, 27), frames=frames, cameras=cameras))
    assert (report.problems, report.views) == ([], len(cameras) * len(frames))
    assert report.rules["flow-round-trip"] == ("passed" if len(frames) > 1 else "not judged")


@pytest.mark.parametrize("modality", MODALITIES)
def test_an_absent_modality_is_only_noted(scene, modality):
    remove(images(scene), modality)
    report = check_scene(scene)
    assert report.problems == []
    assert report.notes == [f"Not found for any view, and so not checked: {modality}."]


def test_unknown_flow_passes(scene):
    for name in FLOWS:
        alter(images(scene), name, lambda flow: np.where(flow[..., :1] > 0.2, np.nan, flow))
    assert failed(scene) == set()


@pytest.mark.parametrize("signs", [(1, -1, -1, 1), (-1, -1, 1, 1), (-1, 1, -1, 1)])
def test_flipped_camera_axes_are_caught_with_depth_alone(scene, signs):
    remove(images(scene), "normals", *FLOWS)
    alter_poses(scene, lambda pose: pose * signs)
    assert "depth-across-cameras" in failed(scene)


def test_inverted_poses_are_caught(scene):
    alter_poses(scene, np.linalg.inv)
    assert {"normals", "static-flow"} <= failed(scene)


def test_depth_stored_upside_down_or_in_another_unit_is_caught(scene):
    alter(images(scene), "depth", lambda depth: depth * 0.95)
    assert {"depth-across-cameras", "static-flow"} <= failed(scene)
    alter(images(scene), "depth", np.flipud)
    assert {"sky", "normals"} <= failed(scene)


@pytest.mark.parametrize("signs", [(-1, 1, 1), (1, -1, 1), (1, 1, -1)])
def test_a_flipped_axis_of_the_normals_is_caught(scene, signs):
    alter(images(scene), "normals", lambda normals: normals * signs)
    assert failed(scene) == {"normals"}


def test_normals_stored_as_colours_are_caught(scene):
    alter(images(scene), "normals", lambda normals: normals / 2 + 0.5)
    assert "unit-normals" in failed(scene)


def test_distance_stored_as_depth_is_caught(scene):
    alter(images(scene), "depth", as_distance)
    assert {"depth-is-z", "depth-across-cameras", "static-flow"} <= failed(scene)


def test_distance_is_caught_in_a_lone_view(tmp_path):
    write_traced_scene(tmp_path, size=(64, 27), frames=[0], cameras="A")
    alter(images(tmp_path), "depth", as_distance)
    assert failed(tmp_path) == {"depth-is-z"}


@pytest.mark.parametrize("camera", ["Dense/B", "Mono/M"])
@pytest.mark.parametrize("modality", ["all", "rgb", "depth", "dynamic_mask"])
def test_a_shifted_frame_is_caught_and_named(scene, camera, modality):
    _, victim, source = images(scene, f"{camera}/frame_????.png")
    for name in MODALITIES if modality == "all" else [modality]:
        shutil.copy(modality_path(source, name), modality_path(victim, name))
    problems = check_scene(scene).problems
    assert any(str(victim.with_suffix("")) in problem.message for problem in problems)


def test_repeated_depth_is_caught_although_the_motion_is_tiny(tmp_path, monkeypatch):
    monkeypatch.setattr("traced_scene.STEP_M", 0.002 * X)
    write_traced_scene(tmp_path, ROOM[:3], frames=range(2), cameras="B")
    assert failed(tmp_path) == set()
    victim, source = sorted(tmp_path.glob("*/*/*_depth.npy"))
    shutil.copy(source, victim)
    assert "frames-change" in failed(tmp_path)


def test_a_camera_that_runs_a_frame_ahead_is_caught(scene):
    ahead = write_traced_scene(scene.parent / "ahead", size=size_of(scene), frames=[1, 2, 3], cameras="B")
    for victim, source in zip(images(scene, "Dense/B/frame_????.png"), images(ahead), strict=True):
        for name in MODALITIES:
            shutil.copy(modality_path(source, name), modality_path(victim, name))
    assert failed(scene) == {"depth-across-cameras"}


def size_of(root):
    return MODALITIES["rgb"].read(images(root)[0]).shape[1::-1]


@pytest.mark.parametrize("signs", [(-1, -1), (-1, 1), (1, -1)])
def test_flipped_flow_is_caught_for_fixed_cameras_although_both_directions_agree(scene, signs):
    for name in FLOWS:
        alter(images(scene, "Dense/*/frame_????.png"), name, lambda flow: flow * signs)
    assert {"flow-and-colour", "flow-and-uv"} <= failed(scene)


def test_flipped_flow_is_caught_for_a_moving_camera(scene):
    for name in FLOWS:
        alter(images(scene, "Mono/M/frame_????.png"), name, np.negative)
    assert "static-flow" in failed(scene)


def test_one_flipped_flow_file_is_caught(scene):
    alter([scene / "Dense/B/frame_0001.png"], "flow_backward", np.negative)
    report = check_scene(scene)
    assert report.rules["flow-round-trip"] == "failed"
    assert all("B/frame_0001_flow_backward.exr" in problem.message for problem in report.problems)


def test_masks_and_ids_must_agree_with_the_manifest(scene):
    victim = [scene / "Dense/A/frame_0000.png"]
    alter(victim, "dynamic_mask", np.zeros_like)
    assert "mask" in failed(scene)
    alter(victim, "segmentation", lambda ids: ids * 9)
    assert "ids that the manifest lacks" in format_check(check_scene(scene))


def test_without_a_manifest_masks_must_follow_objects_and_be_bright(scene):
    (scene / "charge.json").unlink()
    assert failed(scene) == set()
    alter([scene / "Dense/A/frame_0000.png"], "dynamic_mask", lambda mask: np.roll(mask, 6, axis=1))
    assert "mask-shape" in failed(scene)
    for path in scene.glob("*/*/*_dyn_mask.png"):
        path.write_bytes(encode_png(MODALITIES["dynamic_mask"].read(path).astype(np.uint8)))
    assert "saved as 0/1" in format_check(check_scene(scene))


def test_every_missing_or_damaged_file_is_listed(scene):
    missing, cut, scrambled = (
        [modality_path(scene / f"Dense/{camera}/frame_0001.png", name) for name in MODALITIES]
        for camera in "ABC"
    )
    for path in missing:
        path.unlink()
    for path in cut:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for path in scrambled:  # keeps the start and the end, so only decoding can tell
        data = bytearray(path.read_bytes())
        middle = slice(len(data) * 3 // 4 - 16, len(data) * 3 // 4 + 16)
        data[middle] = b"\xff" * 32
        path.write_bytes(data)
    odd = scene / "Dense/T/frame_0000.png"
    alter([odd], "rgb", lambda rgb: rgb[1:])
    named = {file for problem in check_scene(scene).problems for file in problem.files}
    assert named == set(map(str, [*missing, *cut, *scrambled, odd]))


def test_broken_lost_and_conflicting_transforms_are_reported(scene):
    alter_poses(scene, lambda pose: pose + np.outer([1, 0, 0, 0], [0, 0, 0, 1]), "Mono/transforms_test_*")
    assert "another camera or frame in each task" in format_check(check_scene(scene))
    train = scene / "Dense/transforms_train.json"
    train.write_text("{")
    assert "transforms_train.json is not valid JSON" in format_check(check_scene(scene))
    train.unlink()
    assert "9 images that no transforms file lists" in format_check(check_scene(scene))
    (scene / "charge.json").unlink()
    assert "transforms_train.json is missing" in check_scene(scene).problems[0].message


def test_the_command_prints_a_verdict_and_exits_with_it(tmp_path):
    def command(*options):
        line = [sys.executable, "-m", "charge", "check", str(scene), *options]
        return subprocess.run(line, capture_output=True, text=True)

    scene = write_traced_scene(tmp_path / "[bold] one", size=(64, 27))
    done = command("--json")
    assert (done.returncode, json.loads(done.stdout)["ok"], done.stderr) == (0, True, "")
    alter([scene / "Dense/B/frame_0001.png"], "depth", lambda depth: depth * 1.05)
    done = command()
    assert (done.returncode, done.stderr) == (1, "")
    assert f"Most often involved: {scene}/Dense/B/frame_0001_depth.npy" in done.stdout
