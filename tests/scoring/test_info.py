import json
import subprocess
import sys

import numpy as np
import pytest
import traced_scene as traced
from PIL import Image
from traced_scene import write_traced_scene

from charge.data.scene import open_scene
from charge.errors import ChargeError
from charge.metrics.statistics import FLOW_EDGES_PX, flow_histogram, look_at_point
from charge.report.flow_plot import write_flow_plot
from charge.report.info_text import format_info
from charge.scoring import task_info
from charge.scoring.info import describe


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    write_traced_scene(folder / "room", size=(192, 80))
    write_traced_scene(folder / "more" / "_a $slice^$ [1]", size=(64, 27), frames=[4], cameras="AT")
    (folder / "more" / "loop").symlink_to(folder)
    return folder


@pytest.fixture(scope="module")
def room(folder):
    return describe(folder / "room").scenes[0]


def stored_views(root):
    dense, mono = (open_scene(root).task(name) for name in ("dense", "mono-spline-fast"))
    return [*dense.train, *dense.test, *mono.train]


def test_a_camera_that_two_tasks_share_is_counted_once(room):
    assert (room.train_cameras, room.test_cameras) == ({"Dense": 3, "Mono": 1}, {"Dense": 1})
    assert (room.name, room.frames, room.views, room.fps, room.sizes) == ("room", 3, 15, [96], [(192, 80)])


def test_dynamic_share_and_histogram_count_every_dynamic_pixel(folder, room):
    views = stored_views(folder / "room")
    assert room.dynamic_share == pytest.approx(np.mean([view.segmentation() >= 3 for view in views]))
    lengths = np.concatenate([np.hypot(*view.flow_forward()[view.segmentation() >= 3].T) for view in views])
    assert np.cumsum(room.flow_histogram[::-1])[::-1].tolist() == [
        (lengths >= e).sum() for e in FLOW_EDGES_PX
    ]


def test_the_histogram_keeps_both_extremes_and_drops_unknown_flow():
    counts = flow_histogram(np.array([[0, 0], [3, -4], [1e6, 0], [np.nan, np.nan]]))
    assert FLOW_EDGES_PX[counts > 0].tolist() == [0, 4, 512]
    assert counts.sum() == 3


def test_speed_and_multi_view_factors_match_the_orbit(room):
    step_m = 2 * traced.RADIUS_M * np.cos(np.radians(20)) * np.sin(np.radians(traced.ORBIT_DEG / 2))
    step_deg = np.degrees(2 * np.arcsin(step_m / 2 / traced.RADIUS_M))
    mono, dense = room.tasks["mono-spline-fast"], room.tasks["dense"]
    assert room.camera_speeds_m_s == pytest.approx({"M": step_m * traced.FPS})
    assert mono.camera_speed_m_s == pytest.approx(step_m * traced.FPS)
    assert mono.angular_emf_deg_s == pytest.approx(step_deg * traced.FPS)
    assert mono.full_emf == pytest.approx(step_m / np.linalg.norm(traced.STEP_M), rel=0.01)
    assert (dense.camera_speed_m_s, dense.angular_emf_deg_s, dense.full_emf) == (0, None, None)


def test_parallel_axes_have_no_look_at_point():
    poses = np.stack([traced.camera_at(30, 20, (8, 8)).world_from_camera] * 3)
    poses[:, 0, 3] += [0, 1, 2]
    assert look_at_point(poses.astype(np.float32).astype(float)) is None


@pytest.mark.parametrize("samples", [10**6, 20_000])
def test_covisibility_matches_shadow_rays(folder, monkeypatch, samples):
    task = open_scene(folder / "room").task("dense")
    inside, unoccluded = [], []
    for view in task.test:
        depth = np.minimum(view.depth(), 1e9)[..., None]
        points = view.camera.position + depth * traced.rays_of(view.camera)
        sources = [other.camera for other in task.train if other.frame == view.frame]
        inside.append([camera.contains(camera.project(points)[0]) for camera in sources])
        unoccluded.append(
            [
                traced.trace(traced.ROOM, c.position, points - c.position, view.frame)[0] > 0.999
                for c in sources
            ]
        )
    visible = np.array(inside) & unoccluded
    monkeypatch.setattr(task_info, "_COVISIBILITY_SAMPLES", samples)
    info = task_info.describe_task(task)
    assert info.fov_overlap == pytest.approx(np.mean(inside), abs=1e-4)
    assert info.fov_overlap - visible.mean() > 0.05
    assert info.covisibility == pytest.approx(visible.mean(), abs=0.007)
    assert info.covisible_with_any == pytest.approx(visible.any(axis=1).mean(), abs=0.007)


def test_the_conformance_scene_has_its_known_overlap(shared):
    info = describe(shared / "conformance")
    expected = json.loads((shared / "conformance/expected.json").read_text())["fov_overlap"]
    assert {name: task.fov_overlap for name, task in info.scenes[0].tasks.items()} == pytest.approx(
        expected, abs=1e-5
    )
    assert info.total.flow_histogram is None


def test_a_folder_is_totalled_by_views(folder, room):
    info = describe(folder)
    part = info.scenes[0]
    assert (info.total.sequences, info.total.views, info.total.train_cameras) == (2, 17, room.train_cameras)
    assert info.total.dynamic_share == pytest.approx((15 * room.dynamic_share + 2 * part.dynamic_share) / 17)
    assert info.total.flow_histogram == np.add(room.flow_histogram, part.flow_histogram).tolist()
    assert part.tasks["dense"].camera_speed_m_s is None
    assert part.tasks["mono-spline-fast"].fov_overlap is None


def test_absent_files_leave_figures_out_and_are_stated(tmp_path):
    write_traced_scene(tmp_path, size=(64, 27), frames=[0, 1, 9])
    for path in [*tmp_path.glob("*/*/*.exr"), *tmp_path.glob("*/[AM]/*_depth.npy")]:
        path.unlink()
    info = describe(tmp_path)
    dense, mono = info.scenes[0].tasks.values()
    assert dense.fov_overlap > 0
    assert (dense.covisibility, mono.full_emf, info.total.flow_histogram) == (None, None, None)
    assert "only 9 of 15 views have depth" in format_info(info)
    with pytest.raises(ChargeError, match="Leave out --plot"):
        write_flow_plot(info, tmp_path / "flow.png")


def test_the_command_prints_tables_or_json_and_draws_the_plot(folder, tmp_path):
    def command(*arguments):
        line = [sys.executable, "-m", "charge", "info", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True)

    document = json.loads(command(folder, "--json", "--plot", tmp_path / "flow.png").stdout)
    assert [scene["name"] for scene in document["scenes"]] == ["more/_a $slice^$ [1]", "room"]
    assert np.asarray(Image.open(tmp_path / "flow.png")).std() > 10
    assert "room 192x80 yes no yes yes 96 1 3+1 1+0 15" in " ".join(command(folder / "room").stdout.split())
    for arguments, cause in [([tmp_path], "holds no scene"), ([folder, "--plot", "flow.doc"], ".png, .svg")]:
        done = command(*arguments)
        assert (done.returncode, done.stdout) == (1, "")
        assert cause in done.stderr
