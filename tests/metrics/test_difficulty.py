import numpy as np
import pytest

from charge.errors import ChargeError
from charge.geometry.camera import Camera, look_at
from charge.metrics.difficulty import fov_overlap


def camera_at(position, target=(0, 0, 0), width=320, height=134):
    K = np.array([[0.97 * width, 0, 0.47 * width], [0, 0.95 * width, 0.55 * height], [0, 0, 1]])
    return Camera(K, look_at(np.array(position, float), np.array(target, float)), width, height)


def full_sum(camera, depth_z, train):
    points = camera.lift(camera.pixel_centres(), depth_z)
    return np.mean([other.contains(other.project(points)[0]).mean() for other in train])


def hard_depths(height, width):
    """Near, thin things against the sky, in patterns that a regular sample would miss or overcount."""
    rows, columns = np.indices((height, width))
    patterns = [
        columns % 2 == 0,
        columns % 16 == 3,
        rows % 8 == 5,
        rows == 77,
        (rows + columns) % 5 == 0,
        np.random.default_rng(0).random((height, width)) < 0.5,
        rows < 0,
    ]
    return [np.where(pattern, 1.5, np.inf).astype(np.float32) for pattern in patterns]


def test_a_sideways_step_before_a_wall_matches_the_closed_form():
    camera = camera_at((0, -2, 0))
    step_m = 80 / camera.K[0, 0] * 2  # moves the wall by 80 of the 320 columns
    beside = camera_at((step_m, -2, 0), (step_m, 0, 0))
    behind = camera_at((0, -2, 0), (0, -9, 0))
    views = [(camera, lambda z=z: np.full((134, 320), z)) for z in (2.0, np.inf)]
    assert fov_overlap(views, [camera]).tolist() == [1, 1]
    assert fov_overlap(views, [beside]).tolist() == [0.75, 1]
    assert fov_overlap(views, [behind]).tolist() == [0, 0]
    assert fov_overlap(views, [beside, behind, beside, camera] * 653).tolist() == [0.625, 0.75]


@pytest.mark.parametrize(("width", "height", "count"), [(320, 134, 150), (2048, 858, 4)])
def test_sampling_stays_within_half_the_tolerance_of_the_full_sum(width, height, count):
    rng = np.random.default_rng(1)
    train = [camera_at(rng.normal((0, -3, 1), 0.8), rng.normal(0, 0.5, 3), 200, 100) for _ in range(count)]
    train += train[:2]
    camera = camera_at((0.2, -3, 1), width=width, height=height)
    depths = hard_depths(height, width)[: 7 if count > 100 else 2]
    views = [(camera, lambda depth=depth: depth) for depth in depths]
    shares = fov_overlap(views, train)
    assert shares == pytest.approx([full_sum(camera, depth, train) for depth in depths], abs=0.001)
    assert (shares == fov_overlap(views, train)).all()


def test_depth_may_be_a_memory_map(tmp_path):
    camera, other = camera_at((0, -3, 1)), camera_at((1, -3, 1))
    depth = hard_depths(134, 320)[0]
    np.save(tmp_path / "depth.npy", depth)
    shares = fov_overlap([(camera, lambda: np.load(tmp_path / "depth.npy", mmap_mode="r"))], [other])
    assert shares == pytest.approx([full_sum(camera, depth, [other])], abs=1e-4)


@pytest.mark.parametrize("depth", [np.ones((3, 3)), np.zeros((134, 320)), np.full((134, 320), np.nan)])
def test_unusable_depth_is_refused(depth):
    camera = camera_at((0, -3, 1))
    with pytest.raises(ChargeError, match="320x134 positive"):
        fov_overlap([(camera, lambda: depth)], [camera])


def test_a_task_without_training_views_is_refused():
    with pytest.raises(ChargeError, match="training view"):
        fov_overlap([], [])
