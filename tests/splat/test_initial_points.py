import shutil

import numpy as np
import pytest
from painted_scene import write_painted_scene
from PIL import Image

import charge
from charge.splat.initial.points import initial_points


def points_of(scene, side_inputs=(), count=10_000, instants_s=(0.0,)):
    train = charge.open_scene(scene).task("dense").train
    return initial_points(train.for_method(side_inputs), count, instants_s, seed=0)


def seen_from_a_test_camera(scene, points):
    """For each point that it sees: the pixel, and the point's and the true inverse depth."""
    view = charge.open_scene(scene).task("dense").test[0]
    pixels, depths_z = view.camera.project(points.positions)
    inside = view.camera.contains(pixels)
    columns, rows = pixels[inside].astype(int).T
    return (rows, columns), 1 / depths_z[inside], 1 / view.depth()[rows, columns]


def test_three_small_views_give_the_surfaces_and_a_far_sky(tmp_path):
    scene = write_painted_scene(tmp_path, train=[(-22, 8), (0, 16), (22, 8)], size=(128, 54))
    (rows, columns), found, true = seen_from_a_test_camera(scene, points_of(scene))
    assert np.median(np.abs(found / np.maximum(true, 1e-9) - 1)[true > 0]) < 0.02
    assert (true == 0).sum() > 100
    assert np.median(found[true == 0]) < 0.01
    assert np.mean(found > true + 0.1) < 0.03  # floaters; the ball is at 0.25
    assert len(set(zip(rows // 6, columns // 8, strict=True))) > 0.97 * 9 * 16


def test_cameras_far_apart_still_search_where_they_look(tmp_path):
    scene = write_painted_scene(tmp_path, train=[(-25, 10), (25, 10), (0, 30)], size=(128, 54))
    on_ball = np.abs(np.linalg.norm(points_of(scene).positions - (-0.4, 0, 0.8), axis=1) - 0.45) < 0.05
    assert on_ball.sum() > 200


def test_one_moving_camera_is_matched_against_its_own_frames(tmp_path):
    scene = write_painted_scene(
        tmp_path, range(8), train=[lambda frame: (0.5 * frame - 6, 10)], size=(128, 54)
    )
    _, found, true = seen_from_a_test_camera(scene, points_of(scene))
    assert np.median(np.abs(found - true)) < 0.01


def test_what_moves_in_one_video_stands_where_the_camera_looks(video_scene):
    points = points_of(video_scene, instants_s=[5 / 96])
    movers = points.select(points.changing)
    assert len(movers) > 100
    assert np.median(np.linalg.norm(movers.positions - (0.2, -0.1, 0.6), axis=1)) < 0.7
    assert np.mean(points.depths_z < 2) < 0.01


def test_true_depth_is_used_only_when_it_is_allowed(still_scene):
    unrestricted = initial_points(charge.open_scene(still_scene).task("dense").train, 10_000, [0.0], seed=0)
    np.testing.assert_array_equal(unrestricted.positions, points_of(still_scene).positions)
    exact = points_of(still_scene, ["depth"])
    on_floor = np.abs(exact.positions[:, 2]) < 1e-5
    assert on_floor.mean() > 0.4 > (np.abs(unrestricted.positions[:, 2]) < 1e-5).mean()


def test_nothing_but_the_training_images_is_read(still_scene, tmp_path):
    bare = shutil.copytree(
        still_scene, tmp_path / "bare", ignore=shutil.ignore_patterns("test_*", "frame_*_*")
    )
    np.testing.assert_array_equal(points_of(bare).positions, points_of(still_scene).positions)


def test_later_instants_add_points_only_where_something_changed(moving_scene):
    points = points_of(moving_scene, instants_s=[0.0, 10 / 96])
    later = points.select(points.times_s > 0)
    assert 30 < len(later) < len(points) / 3
    assert later.changing.all()
    assert (np.abs(np.linalg.norm(later.positions - (0, -0.4, 0.5), axis=1) - 0.45) < 0.1).sum() > 30


def test_the_count_is_a_limit(still_scene):
    assert len(points_of(still_scene, count=500)) == 500


def test_views_from_one_place_or_without_texture_are_refused(tmp_path):
    with pytest.raises(charge.ChargeError, match=r"from one place.*--side-inputs depth"):
        points_of(scene := write_painted_scene(tmp_path / "fixed", range(3), train=[(0, 10)]))
    assert len(points_of(scene, ["depth"])) > 1000
    for path in write_painted_scene(tmp_path / "blank").glob("Dense/*/frame_0000.png"):
        Image.new("RGB", (64, 40), "grey").save(path)
    with pytest.raises(charge.ChargeError, match="lack texture"):
        points_of(tmp_path / "blank")
