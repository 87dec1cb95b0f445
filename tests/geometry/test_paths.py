import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from traced_scene import TARGET, camera_at

from charge.geometry import paths
from charge.geometry.sampling import farthest_points


def test_a_sweep_stays_among_the_cameras_and_keeps_their_subject_in_the_middle():
    cameras = [
        camera_at(azimuth, elevation, (64, 40)) for azimuth in range(-20, 21, 10) for elevation in (8, 20, 32)
    ]
    path = paths.sweep(cameras, 40)
    x = np.array([camera.position[0] for camera in path])
    assert 0.8 < x.max() < cameras[-1].position[0] + 0.3
    assert max(np.abs(camera.project(TARGET)[0] - (32, 20)).max() for camera in path) < 1


def test_resampling_turns_at_a_constant_rate_and_hits_its_keyframes():
    start, end = camera_at(0, 0, (64, 40)), camera_at(40, 0, (64, 40))
    (first, _), (quarter, time_s), *_, (last, _) = paths.resample([(start, 1.0), (end, 3.0)], 5)
    assert time_s == 1.5
    np.testing.assert_allclose(
        [first.world_from_camera, last.world_from_camera],
        [start.world_from_camera, end.world_from_camera],
        atol=1e-12,
    )
    np.testing.assert_allclose(
        quarter.world_from_camera[:3, :3], camera_at(10, 0, (64, 40)).world_from_camera[:3, :3], atol=1e-12
    )


@given(st.integers(1, 500), st.integers(1, 500))
def test_resizing_keeps_the_horizontal_view_and_the_middle(width, height):
    camera = camera_at(5, 10, (64, 40))
    left_edge = camera.lift(np.array([0, 20]), np.array(3.0))
    np.testing.assert_allclose(
        paths.resized(camera, width, height).project(left_edge)[0], (0, height / 2), atol=1e-9
    )


@given(st.floats(1e-3, 1e3), st.floats(-1e3, 1e3))
def test_farthest_points_of_a_grid_do_not_depend_on_its_scale_or_origin(scale, origin):
    grid = np.argwhere(np.ones((5, 5)))
    assert farthest_points(grid * scale + origin, 5).tolist() == [12, 0, 4, 20, 24]
