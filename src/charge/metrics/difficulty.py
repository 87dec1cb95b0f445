"""`fov_overlap`: the share of a test view that lies inside the training views, ignoring occlusion.

The full sum tests every pixel against every training view. Where that is too much, it is the training views
that are sampled, never the pixels: each pixel is tested against a few views of its own. No thin structure
can then be missed, and the error is that of millions of coin tosses, whatever the scene holds.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from charge.errors import ChargeError
from charge.geometry.camera import Camera
from charge.metrics.compiled import kernel
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import progress

# At worst a standard error of 0.5 / sqrt(this) = 0.0003, a seventh of the protocol's tolerance.
_TESTS_PER_VIEW = 3_000_000
# A short deck would repeat along a row, and could fall in step with a fence.
_MIN_DECK_SIZE = 2048


def fov_overlap(
    test: Sequence[tuple[Camera, Callable[[], np.ndarray]]], train: Sequence[Camera], first_seed: int = 0
) -> np.ndarray:
    """Each test view's covered share, averaged over `train`. A test view is a camera and its depth's loader.

    The result is deterministic, exact for small jobs, and otherwise within 0.002 of the full sum.
    """
    if len(train) == 0:
        raise ChargeError("fov_overlap needs a training view, and the task has none. Render its cameras.")
    unit_image_from_world, deck = _distinct_projections(train)

    def overlap(index: int) -> float:
        camera, load_depth = test[index]
        depth_z = np.ascontiguousarray(load_depth(), np.float32)
        if depth_z.shape != (camera.height, camera.width) or not depth_z.min() > 0:
            raise ChargeError(
                f"The depth of test view {index} is not {camera.width}x{camera.height} positive numbers. "
                "Run `charge check` on the scene to find the file."
            )
        # Takes (x, y, 1, 1 / depth) to the world, as `Camera.lift` does.
        world_from_pixel = camera.world_from_camera.copy()
        world_from_pixel[:, :3] = camera.world_from_camera[:, :3] @ np.linalg.inv(camera.K)
        coefficients = (unit_image_from_world.reshape(-1, 4) @ world_from_pixel).reshape(-1, 12)
        dealt, cuts = _deal(deck, camera, np.random.default_rng(first_seed + index))
        covered = _count_covered(depth_z, coefficients.T.astype(np.float32).take(dealt, axis=1), cuts)
        return covered / (cuts.size * camera.width)

    shares = np.empty(len(test))
    with progress("fov_overlap", len(test)) as advance:
        for index, share in enumerate(map_threaded(overlap, range(len(test)))):
            shares[index] = share
            advance()
    return shares


def _distinct_projections(train: Sequence[Camera]) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3, 4) projections onto the unit square, and the fewest indices that keep their weights."""
    counts = Counter(
        (camera.K @ camera.camera_from_world[:3] / [[camera.width], [camera.height], [1.0]]).tobytes()
        for camera in train
    )
    weights = np.array(list(counts.values()))
    projections = np.frombuffer(b"".join(counts)).reshape(-1, 3, 4)
    return projections, np.repeat(np.arange(len(weights)), weights // np.gcd.reduce(weights))


def _deal(deck: np.ndarray, camera: Camera, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A line of training views, and (H, rounds) places to cut it: pixel x meets the view at cut + x."""
    rounds = math.ceil(_TESTS_PER_VIEW / (camera.width * camera.height))
    if len(deck) <= rounds:
        cuts = np.tile(np.arange(len(deck)), (camera.height, 1))
    else:
        deck = rng.permutation(np.tile(deck, math.ceil(max(camera.width, _MIN_DECK_SIZE) / len(deck))))
        cuts = rng.integers(len(deck), size=(camera.height, rounds))
    return deck.take(np.arange(len(deck) + camera.width), mode="wrap"), cuts


@kernel
def _count_covered(depth_z: np.ndarray, coefficients: np.ndarray, cuts: np.ndarray) -> int:
    height, width = depth_z.shape
    centres_x = np.empty(width, np.float32)
    for i in range(width):
        centres_x[i] = i + 0.5
    m = coefficients
    covered = 0
    for row in range(height):
        y = np.float32(row + 0.5)
        for cut in cuts[row]:
            for i in range(width):
                j = np.uint64(cut + i)  # unsigned, or the test for a negative index prevents vectorising
                x, w = centres_x[i], np.float32(1) / depth_z[row, i]
                u = m[0, j] * x + m[1, j] * y + m[2, j] + m[3, j] * w
                v = m[4, j] * x + m[5, j] * y + m[6, j] + m[7, j] * w
                z = m[8, j] * x + m[9, j] * y + m[10, j] + m[11, j] * w
                covered += (u >= 0) & (u < z) & (v >= 0) & (v < z)  # which implies z > 0
    return covered
