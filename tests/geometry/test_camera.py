import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from charge.geometry.camera import Camera, rigid_flow

K = np.array([[90.0, 0, 13.5], [0, 80, 11], [0, 0, 1]])


def camera(rotation=(0, 0, 0), position=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(rotation).as_matrix(), position
    return Camera(K, pose, 32, 20)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000))
def test_projecting_undoes_lifting_even_for_the_sky(seed):
    generator = np.random.default_rng(seed)
    placed = camera(generator.normal(size=3), generator.normal(size=3) * 10)
    depth = generator.uniform(0.1, 100, (20, 32))
    depth[:3] = np.inf
    pixels, found = placed.project(placed.lift(placed.pixel_centres(), depth))
    np.testing.assert_allclose(pixels, placed.pixel_centres(), atol=1e-9)
    np.testing.assert_allclose(found, depth)


def test_a_point_behind_the_camera_has_no_pixel():
    pixels, depth = camera().project(np.array([[1.0, 1, 2], [1, 1, -2]]))
    np.testing.assert_array_equal(pixels, [(58.5, 51), (np.nan, np.nan)])
    np.testing.assert_array_equal(depth, [2, -2])


def test_a_step_to_the_right_gives_disparity_and_leaves_the_sky_in_place():
    depth = np.full((20, 32), 3.0)
    depth[0] = np.inf
    flow = rigid_flow(camera(), depth, camera(position=(0.1, 0, 0)))
    np.testing.assert_allclose(flow[0], 0, atol=1e-12)
    np.testing.assert_allclose(flow[1:] - (-90 * 0.1 / 3, 0), 0, atol=1e-12)


def test_downscaling_keeps_a_blocks_centre_on_the_same_ray():
    small = camera().downscaled(3)
    assert (small.width, small.height) == (10, 6)
    np.testing.assert_allclose(small.lift(np.array([2.5, 1.5]), 2), camera().lift(np.array([7.5, 4.5]), 2))
