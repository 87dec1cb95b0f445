"""What the viewer shows, without a server."""

import base64
import io
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from painted_scene import THINGS, write_painted_scene
from PIL import Image
from scipy.spatial.transform import Rotation
from tiny_scene import edit_transforms, truth
from traced_scene import STEP_M
from viewer_parts import Tracer, run_tracer

import charge
from charge.geometry.camera import WORLD_UP, look_at
from charge.report.point_cloud import PointCloud
from charge.report.viewer import panels
from charge.report.viewer.exhibit import Exhibit, Reconstruction
from charge.report.viewer.stage import Stage
from charge.report.viewer.tracks import nearest_row

NO_POINTS = PointCloud.joined([])


def exhibit_of(root):
    scene = charge.open_scene(root)
    return Exhibit("title", [scene.task(name) for name in scene.task_names])


def pictures(html):
    found = re.findall(r'base64,([^"]+)" alt="([^"]+)"', html)
    return {alt: np.asarray(Image.open(io.BytesIO(base64.b64decode(data)))) for data, alt in found}


@given(st.sets(st.integers(0, 40), min_size=1).map(sorted), st.integers(-8, 90))
def test_the_nearest_frame_is_the_one_that_a_search_finds(frames, halves):
    assert nearest_row(frames, halves / 2) == np.abs(np.array(frames) - halves / 2).argmin()


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_a_viewpoint_at_a_camera_is_that_camera_in_any_world(seed, count):
    rng = np.random.default_rng(seed)
    poses, unit = np.tile(np.eye(4), (count, 1, 1)), 10 ** rng.uniform(-3, 3)
    poses[:, :3, :3] = Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
    poses[:, :3, 3] = unit * (rng.normal(size=(count, 3)) + 1000)
    up = rng.normal(size=3)
    stage = Stage.of(poses, NO_POINTS, up)
    camera = stage.camera(*stage.pose(poses[0]), np.pi / 2, (30, 20))
    np.testing.assert_allclose(camera.world_from_camera, poses[0], atol=1e-9 * max(unit, 1))
    np.testing.assert_allclose(camera.K, [[10, 0, 15], [0, 10, 10], [0, 0, 1]])
    np.testing.assert_allclose(stage.axes[:, 2], up / np.linalg.norm(up))
    assert np.linalg.det(stage.axes) == pytest.approx(1)


def test_without_depth_the_subject_is_where_the_cameras_look():
    target = np.array([300.0, -20, 7])
    places = target + 50 * np.array([[1, 0, 0], [0.8, 0.6, 0], [0.8, -0.6, 0]])
    stage = Stage.of(np.array([look_at(place, target) for place in places]), NO_POINTS, WORLD_UP)
    np.testing.assert_allclose(
        stage.points(np.array([target, places[0]])), [[0, 0, 0], [0, -1, 0]], atol=1e-9
    )


@pytest.mark.parametrize("turn", [(0, 0, 0), (180, 0, 0), (0, 90, 0), (90, 0, 90)])
def test_a_camera_that_looks_along_up_or_lies_on_its_side_has_a_stage(turn):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    axes = Stage.of(pose[None], NO_POINTS, WORLD_UP).axes
    np.testing.assert_allclose(axes.T @ axes, np.eye(3), atol=1e-12)


def test_moving_points_follow_the_ball_and_leave_no_trail(moving_scene):
    scenery, ball = exhibit_of(moving_scene).scenery, THINGS[2]
    for frame in (0, 10):
        centre = ball.centre + frame * STEP_M
        distances = np.linalg.norm(scenery.at(frame).positions - centre, axis=1)
        assert len(distances) > 100
        np.testing.assert_allclose(distances, ball.radius, atol=1e-4)
        assert np.linalg.norm(scenery.still.positions - centre, axis=1).min() > ball.radius + 0.01


def test_without_masks_each_frame_has_all_its_points(tiny_scene):
    for path in tiny_scene.rglob("*_dyn_mask.png"):
        path.unlink()
    scenery = exhibit_of(tiny_scene).scenery
    assert len(scenery.still) == 0
    assert len(scenery.at(405)) == 3 * 50 * 39


def test_a_partial_download_opens_and_names_what_is_missing(tiny_scene):
    shutil.rmtree(tiny_scene / "Dense" / "Dense_00_00")
    for path in tiny_scene.rglob("frame_0406*"):
        path.unlink()
    exhibit = exhibit_of(tiny_scene)
    assert len(exhibit.scenery.still) > 0
    assert len(exhibit.scenery.at(406)) == 0
    assert "frame_0404.png is missing" in panels.modalities(exhibit.tracks[0], 404, is_draft=False)


def test_without_depth_points_are_matched_from_the_images(tmp_path):
    for path in write_painted_scene(tmp_path, size=(96, 60)).rglob("*_depth.npy"):
        path.unlink()
    scenery = exhibit_of(tmp_path).scenery
    scenery.triangulate(charge.open_scene(tmp_path).task("dense").train)
    ball = THINGS[2]
    on_ball = np.abs(np.linalg.norm(scenery.still.positions - ball.centre, axis=1) - ball.radius) < 0.1
    assert on_ball.sum() > 100
    assert "matched from the images" in scenery.note


def test_the_release_layout_has_each_shared_camera_once(shared):
    rigs = exhibit_of(shared / "conformance" / "scene").rigs
    assert {name: len(rig) for name, rig in rigs.items()} == {
        "all": 19,
        "sparse-3": 13,
        "sparse-6": 16,
        "sparse-9": 19,
    }


def test_two_cameras_of_one_name_stay_apart(tiny_scene):
    shutil.copytree(tiny_scene / "Dense", sparse := tiny_scene / "Sparse")
    (sparse / "transforms_train.json").rename(sparse / "transforms_train_3views.json")
    tracks = {track.name: track for track in exhibit_of(tiny_scene).tracks}
    assert len(tracks) == 8
    assert tracks["Side_00 (sparse-3)"].view(404).path().parent.parent.name == "Sparse"


def test_times_are_the_views_own_where_frames_are_uneven(tiny_scene, tmp_path):
    def stamp(cameras):
        for records in cameras.values():
            for record, time_s in zip(records, (0, 1, 5), strict=True):
                record["time"] = time_s

    for side in ("train", "test"):
        edit_transforms(tiny_scene, stamp, side)
    exhibit = exhibit_of(tiny_scene)
    assert (exhibit.time_s(405.5), exhibit.frame_at(0.5)) == (3, 404.5)
    run_tracer(tiny_scene, tmp_path / "run")
    trained = charge.load_run(tmp_path / "run", Tracer)
    assert (trained.time_span, trained.time_of(405.5)) == ((0, 5), 3)
    path = trained.camera_path(tiny_scene / "Dense" / "transforms_test.json", "Side_00")
    assert [time_s for _, time_s in path] == [0, 1, 5]


def test_a_bad_file_takes_the_place_of_the_pictures(tiny_scene):
    track = exhibit_of(tiny_scene).tracks[0]
    assert (pictures(panels.modalities(track, 405, is_draft=False))["RGB"] == truth(track.name, 405)).all()
    track.view(405).path("depth").write_bytes(b"cut")
    html = panels.modalities(track, 405, is_draft=False)
    assert "frame_0405_depth.npy" in html
    assert not pictures(html)


def test_names_stay_text(tiny_scene):
    track = replace(exhibit_of(tiny_scene).tracks[0], name='<q id="a">&')
    run = Reconstruction(track.name, 1, lambda camera, _: truth("any", 0), lambda _: None)
    html = panels.comparison(run, track, 404, False) + panels.legend([(track.name, (0, 0, 0))])
    assert "<q" not in html
    assert html.count("&lt;q id=&quot;a&quot;&gt;&amp;") == 4
