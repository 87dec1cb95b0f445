"""What is chosen and where it lands, through the real client and a local hub."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny_scene as tiny
from hypothesis import given
from hypothesis import strategies as st
from local_hub import hub as hub
from local_hub import release_files
from splat_scene import random_splats, write_splat_scene, write_truth

import charge
from charge import ChargeError
from charge.convert.download.plan import _files_of_view
from charge.data.manifest import Manifest, write_manifest

SCENE = "050_0130"
TOP = f"Charge_v1_0/{SCENE}"
CAMERAS = *tiny.TRAIN, *tiny.TEST
# The renders are off by 10 levels in the mask, and by 5 outside it.
PSNR_D, PSNR_S = 20 * np.log10(255 / 10), 20 * np.log10(255 / 5)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "données [1]"


@pytest.fixture
def files(hub, tiny_scene):
    """The tiny scene, with its cameras, training views and test views in three repositories."""
    files = release_files(SCENE, tiny_scene)
    for path, content in files.items():
        shard = "cameras" if path.endswith(".json") else "Charge-x" if "/Dense_" in path else "a-b"
        hub.upload(shard, {path: content})
    for number in range(5):  # These fill the first page, and hold nothing of use.
        hub.upload(f"other-{number}", {"README.md": b"text"})
    hub.repositories = dict(reversed(hub.repositories.items()))
    return files


def held(out):
    return {
        path: content
        for path, content in release_files(SCENE, out / SCENE).items()
        if "download." not in path
    }


def names(out, camera):
    return sorted(path.name for path in (out / SCENE / "Dense" / camera).glob("*"))


def test_a_task_gets_rgb_and_masks_alone_and_scores(hub, files, out, tiny_renders, capsys):
    done = charge.download(SCENE, out, tasks="dense")
    wanted = {path: content for path, content in files.items() if "depth" not in path}
    assert held(out) == wanted
    assert sorted(f"Charge_v1_0/{path}" for path in hub.fetched()) == sorted(wanted)
    assert done.files == done.fetched_files == 24
    assert done.size_bytes == sum(len(content) for path, content in wanted.items() if path.endswith(".png"))
    assert not any(path.is_symlink() for path in out.rglob("*"))
    assert sorted(path.name for path in done.scenes[SCENE].iterdir()) == ["Dense", "download.json"]
    assert "Licence: cc-by-4.0" in capsys.readouterr().err

    task = charge.open_scene(done.scenes[SCENE]).task("dense")
    result = charge.score(task, tiny_renders, metrics="psnr,fov_overlap")
    assert (result.summary["psnr_d"], result.summary["psnr_s"]) == pytest.approx((PSNR_D, PSNR_S))
    assert result.coverage.complete and "fov_overlap" not in result.summary


def test_the_conformance_scene_keeps_its_known_scores(hub, shared, out):
    folder = shared / "conformance"
    hub.page_size = 50
    hub.add_scene(SCENE, folder / "scene")
    charge.download(SCENE, out, tasks="sparse-3", modalities="dynamic_mask,depth", views="test")
    scene = charge.open_scene(out / SCENE)
    assert scene.task_names == ["sparse-3"]
    assert not any("Sparse_Train" in request for request in hub.requests)
    summary = charge.score(scene.task("sparse-3"), folder / "renders", metrics="psnr,fov_overlap").summary
    expected = json.loads((folder / "expected.json").read_text())
    assert summary["psnr_d"] == pytest.approx(expected["summary"]["psnr_d"], abs=1e-4)
    assert summary["fov_overlap"] == pytest.approx(expected["fov_overlap"]["sparse-3"], abs=2e-3)


def test_some_frames_score_only_as_a_part_until_the_rest_arrive(hub, files, out, tiny_renders):
    charge.download(SCENE, out, tasks="dense", frames=slice(1, 3), modalities="rgb")
    assert all(names(out, camera) == ["frame_0405.png", "frame_0406.png"] for camera in CAMERAS)
    scene = charge.open_scene(out / SCENE)
    with pytest.raises(ChargeError, match=r"frame_0404.png is missing: 2 of the 3 frames.* --frames 1:3"):
        charge.score(scene.task("dense"), tiny_renders, metrics="psnr")
    part = charge.score(scene.task("dense", slice(1, 3)), tiny_renders, metrics="psnr")
    assert part.coverage.describe() == "partial: 2 of 3 frames"

    # Masks for one frame must not pass for the whole task's.
    hub.requests.clear()
    charge.download(SCENE, out, tasks="dense", frames=slice(1))
    assert len(hub.fetched()) == 8 and all("0404" in path for path in hub.fetched())
    with pytest.raises(ChargeError, match="4 of 6 views lack the dynamic mask"):
        charge.score(scene.task("dense"), tiny_renders, metrics="psnr")
    assert charge.download(SCENE, out, tasks="dense").fetched_files == 8
    assert charge.score(scene.task("dense"), tiny_renders, metrics="psnr").coverage.complete


def test_a_dry_run_or_a_refusal_writes_nothing(hub, files, out):
    done = charge.download("all", out, tasks="all", modalities="all", dry_run=True)
    assert done.tasks == {SCENE: ["dense"]}
    assert done.bytes_by_modality["depth"] == 12 * (128 + 4 * tiny.WIDTH * tiny.HEIGHT)

    def refuse():
        raise ChargeError("declined")

    with pytest.raises(ChargeError, match="declined"):
        charge.download(SCENE, out, tasks="dense", confirm=refuse)
    assert not out.exists() and all(path.endswith(".json") for path in hub.fetched())


@pytest.mark.parametrize(
    ("modalities", "suffixes"),
    [
        ("normals", [".png", "_normal.png"]),
        ("flow_forward", [".png", "_flow_bw.npy", "_flow_fw.npy"]),
        ("Segmentation", [".png", "_segmentation.png"]),
    ],
)
def test_modalities_of_unknown_form_are_chosen_by_their_names(hub, files, out, modalities, suffixes):
    stems = [f"{TOP}/Dense/{camera}/frame_0404" for camera in CAMERAS]
    extra = "_normal.png", "_flow_fw.npy", "_flow_bw.npy", "_segmentation.png", "0.png"
    hub.upload("flow", {stem + suffix: b"x" for stem in stems for suffix in extra})
    hub.upload("flow", {f"{TOP}/segmentation.json": b"{}"})
    charge.download(SCENE, out, tasks="dense", modalities=modalities, frames=slice(1), views="train")
    assert names(out, "Dense_00_01") == [f"frame_0404{suffix}" for suffix in suffixes]
    assert (out / SCENE / "segmentation.json").exists() == (modalities == "Segmentation")


@given(st.sets(st.text("f0_.^`/-", max_size=5)), st.text("f0_", min_size=1, max_size=2))
def test_a_views_files_are_those_that_continue_its_stem(others, stem):
    expected = {name for name in others if name.startswith((f"{stem}_", f"{stem}."))}
    assert _files_of_view(sorted(others), f"{stem}.png").keys() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scenes": "50_130"}, "no scene '50_130'. Choose from: 050_0130, all"),
        ({"scenes": []}, "No scene is named"),
        ({"tasks": "sparse"}, "no task 'sparse'"),
        ({"tasks": "default"}, "no task 'default'"),
        ({"tasks": ""}, "No task is named"),
        (
            {"tasks": "dense,sparse-3"},
            "no .*Sparse/transforms_train_3views.json.* Dense/transforms_test.json",
        ),
        ({"modalities": "mask"}, "no modality 'mask'"),
        ({"modalities": "uv"}, "no uv for 12 of the 12 views.* frame_0404_depth.npy"),
        ({"frames": slice(404, 406)}, "choose within 0:3"),
        ({"frames": "0:2"}, "Give a slice"),
        ({"views": "val"}, "no set of views 'val'"),
        ({"threads": 0}, "Choose 1 to 64"),
        ({"without": "nothing"}, "no data set charge-benchmark/nothing"),
        ({"without": "cameras,a-b,Charge-x"}, "No data set .* has a scene.* charge-benchmark/other-0"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(files, out, arguments, message):
    with pytest.raises(ChargeError, match=message):
        charge.download(**{"scenes": SCENE, "out": out, "tasks": "dense"} | arguments)
    assert not out.exists()


@pytest.mark.parametrize("name", ["Side_00/frame_0405_dyn_mask.png", "Dense_00_01/frame_0405.png"])
def test_a_hole_in_the_release_is_named(hub, files, out, name):
    for repository in hub.repositories.values():
        repository.files.pop(f"{TOP}/Dense/{name}", None)
    with pytest.raises(ChargeError, match=f"for 1 of the 12 views chosen, such as .*{name[:18]}"):
        charge.download(SCENE, out, tasks="dense")


def test_a_training_view_may_lack_an_annotation(hub, files, out, capsys):
    del hub.repositories["charge-benchmark/Charge-x"].files[
        f"{TOP}/Dense/Dense_00_01/frame_0404_dyn_mask.png"
    ]
    assert charge.download(SCENE, out, tasks="dense", frames=slice(1)).files == 7
    assert "no dynamic_mask for 1 of the 4 views" in capsys.readouterr().err


def test_shards_may_repeat_a_file_but_not_disagree(hub, files, out):
    path = f"{TOP}/Dense/transforms_test.json"
    hub.upload("again", {path: files[path]})
    assert charge.download(SCENE, out, tasks="dense", dry_run=True).files == 24
    hub.upload("again", {path: files[path].replace(b"0.2", b"0.3")})
    with pytest.raises(ChargeError, match=r"again and charge-benchmark/cameras hold different.* --without"):
        charge.download(SCENE, out, tasks="dense")
    charge.download(SCENE, out, tasks="dense", frames=slice(1), without="again")
    assert held(out)[path] == files[path]


def test_an_image_path_cannot_lead_out_of_the_scene(hub, tiny_scene, out):
    tiny.edit_transforms(tiny_scene, lambda c: c["Side_00"][0].update(image_path="../../other/x.png"))
    hub.add_scene(SCENE, tiny_scene)
    with pytest.raises(ChargeError, match="leaves the scene"):
        charge.download(SCENE, out, tasks="dense")


def test_a_rendered_scene_keeps_its_manifest(hub, tiny_scene, out):
    write_manifest(tiny_scene, Manifest(charge_version="0.1.0", fps=24, shot_frames=3))
    hub.add_scene(SCENE, tiny_scene)
    charge.download(SCENE, out, tasks="dense", frames=slice(1), views="test")
    assert charge.open_scene(out / SCENE).fps == 24


def make_mono(scene: Path, pattern: str, images: str, start: str, fixed: bool = True) -> None:
    """Adds transforms files at `pattern`, and cameras in `images`. Their image paths start at `start`."""
    records = {}
    for side in ("train", "test"):
        records |= json.loads((scene / "Dense" / f"transforms_{side}.json").read_text())
    sides = {"train": {"MonoSplineFast": "Dense_00_00"}, "test": {"Left1x": "Side_00"}}
    if fixed:
        sides["test"]["DenseTest_00_00"] = "DenseTest_00_00"
    for side, cameras in sides.items():
        for name, original in cameras.items():
            folder = f"Dense/{name}" if name == original else f"{images}/{name}"
            if name != original:
                shutil.copytree(scene / "Dense" / original, scene / folder)
            for record in records[original]:
                up = "../" * len(Path(start).parts)
                record["image_path"] = record["image_path"].replace(original, up + folder)
        path = scene / pattern.format(side)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({name: records[original] for name, original in cameras.items()}))


@pytest.mark.parametrize(
    ("pattern", "images", "start"),
    [
        ("Mono/transforms_{}_SplineFast.json", "Mono", "Mono"),
        ("Mono/transforms_MonoSplineFast_{}.json", "Mono", "Mono"),
        ("Monocular/spline_fast/transforms_{}.json", "Monocular/spline_fast", "Monocular/spline_fast"),
        ("Mono/MonoSplineFast/transforms_{}.json", "Mono/MonoSplineFast", "Mono"),
        ("MonoSplineFast/transforms_{}.json", "MonoSplineFast", "MonoSplineFast"),
    ],
)
def test_mono_is_found_by_its_trajectorys_name(hub, tiny_scene, out, pattern, images, start):
    make_mono(tiny_scene, pattern, images, start)
    hub.add_scene(SCENE, tiny_scene)
    hub.upload("decoy", {f"{TOP}/Mono/transforms_train_MonoSplineSlow.json": b"never read"})
    charge.download(SCENE, out, tasks="mono-spline-fast", modalities="rgb", frames=slice(2, 3))
    scene = charge.open_scene(out / SCENE)
    assert scene.task_names == ["mono-spline-fast"]
    task = scene.task("mono-spline-fast", slice(2, 3))
    for view, original in zip(
        [*task.train, *task.test], ["Dense_00_00", "Side_00", "DenseTest_00_00"], strict=True
    ):
        assert (view.rgb() == tiny.truth(original, 406)).all()
        assert view.camera.world_from_camera[0, 3] == (tiny.TRAIN | tiny.TEST)[original]


@pytest.mark.parametrize(
    ("pattern", "extra", "listed"),
    [
        ("Mono/transforms_{}.json", "Mono/a.json", "Mono/a.json, Mono/transforms_test.json"),
        ("Mono/transforms_{}_1.json", "Videos/a/b.png", "Mono/transforms_train_1.json.* Videos/"),
        ("Mono/SplineFast/transforms_{}.json", "Mono/SplineFast/transforms_test_2.json", "test_2.json"),
    ],
)
def test_an_unclear_mono_layout_is_listed_and_not_guessed(hub, tiny_scene, out, pattern, extra, listed):
    make_mono(tiny_scene, pattern, "Mono", "Mono")
    hub.add_scene(SCENE, tiny_scene).files[f"{TOP}/{extra}"] = b"{}"
    with pytest.raises(ChargeError, match=f"never guessed at. Found: .*{listed}"):
        charge.download(SCENE, out, tasks="mono-spline-fast")
    assert not hub.fetched()


@pytest.mark.parametrize(("fixed", "coverage"), [(True, "complete"), (False, "partial: 1 of 8 test cameras")])
def test_mono_without_its_fixed_cameras_is_a_part(hub, tiny_scene, out, fixed, coverage):
    make_mono(tiny_scene, "Mono/transforms_{}_MonoSplineFast.json", "Mono", "Mono", fixed)
    hub.add_scene(SCENE, tiny_scene)
    charge.download(SCENE, out, tasks="mono-spline-fast", modalities="rgb", views="test")
    task = charge.open_scene(out / SCENE).task("mono-spline-fast")
    result = charge.score(task, lambda camera, time: tiny.truth("any", 0), metrics="psnr")
    assert result.coverage.describe() == coverage


def test_static_takes_the_instants_with_their_training_depth_and_scores_whole(hub, out, tmp_path):
    source = write_splat_scene(tmp_path / "source", random_splats(), range(404, 445), size=(16, 12))
    hub.upload("shard", release_files(SCENE, source))
    done = charge.download(SCENE, out, tasks="all", modalities="rgb", static=True)
    assert names(out, "test_9") == ["frame_0423.png", "frame_0443.png"] and done.files == 2 * (4 + 4 + 2)
    for frame in (423, 443):
        write_truth(tmp_path / "p", charge.open_scene(source).task("dense"), frame=frame)
    result = charge.score_static(charge.open_scene(done.scenes[SCENE]).task("dense"), tmp_path / "p")
    assert result.coverage.complete and result.summary["abs_rel"] < 1e-6
    for options, message in [
        ({"frames": slice(8)}, "positions 19, 39"),
        ({"tasks": "mono-spline-fast"}, "static task"),
    ]:
        with pytest.raises(ChargeError, match=message):
            charge.download(SCENE, out, **{"tasks": "dense", "static": True} | options)
