"""The test cameras in the world of a model's Gaussians, by either alignment. None is a camera that failed."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from charge.data.predictions import Prediction
from charge.data.view import View
from charge.errors import ChargeError
from charge.geometry.alignment import Similarity, fit_scale_about_first, fit_similarity, is_recovered
from charge.geometry.camera import Camera
from charge.scoring.static.instants import Instant, true_poses
from charge.scoring.static.rules import Rules

_MAX_CENTRE_OFFSET = 0.2  # of the image. At half the size, K's principal point is off by 0.25


def by_sources(
    instant: Instant, first: Prediction, factor: int, failures: Counter[str]
) -> list[Camera | None]:
    """NVS: the true test cameras, carried along with the true sources."""
    similarity = fit_similarity(true_poses(instant.sources), first.world_from_camera)
    lenses = _mean_lenses(instant, first, factor)
    return _cameras(instant.targets, true_poses(instant.targets), lenses, similarity, failures)


def by_second_pass(
    instant: Instant, first: Prediction, second: Prediction, factor: int, rules: Rules, failures: Counter[str]
) -> list[Camera | None]:
    """NVS†: the second pass's test cameras, carried along with its sources."""
    count = len(instant.sources)
    fit = fit_similarity if rules.targets_alignment == "Umeyama" else fit_scale_about_first
    similarity = fit(second.world_from_camera[:count], first.world_from_camera)
    if second.K is None or rules.targets_K == "first pass":
        lenses = _mean_lenses(instant, first, factor)
    else:
        lenses = _lenses(second.K[count:], instant.targets, factor)
    return _cameras(instant.targets, second.world_from_camera[count:], lenses, similarity, failures)


def require_full_size_K(path: Path, prediction: Prediction, views: Sequence[View], factor: int) -> None:
    """K in a model's own pixels, or normalised, would ruin every render and look like the model's fault."""
    if prediction.K is None:
        return
    centres = _lenses(prediction.K, views, factor)[:, 2:]
    true_centres = np.array([view.camera.K[:2, 2] for view in views]) / _sizes(views)[:, 2:]
    offsets = np.minimum(np.abs(centres - 0.5), np.abs(centres - true_centres)).max(axis=1)
    known = np.flatnonzero(np.isfinite(offsets) & is_recovered(prediction.world_from_camera))
    if len(known) and offsets[known].min() > _MAX_CENTRE_OFFSET:
        (x, y), (width, height) = prediction.K[known[0], :2, 2], views[known[0]].stored_size
        raise ChargeError(
            f"{path}: K's principal point is ({x:g}, {y:g}), far from the middle of {width}x{height}. "
            "Give [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] in pixels of the full image, not the model's."
        )


def _sizes(views: Sequence[View]) -> np.ndarray:
    return np.array([(view.camera.width, view.camera.height) * 2 for view in views])


def _lenses(K: np.ndarray, views: Sequence[View], factor: int) -> np.ndarray:
    """(N, 4) fx, fy, cx and cy as shares of each image's sides, and NaN where they make no camera."""
    lenses = K[:, [0, 1, 0, 1], [0, 1, 2, 2]] / factor / _sizes(views)
    usable = np.isfinite(lenses).all(axis=1) & (lenses[:, :2] > 0).all(axis=1)
    return np.where(usable[:, None], lenses, np.nan)


def _mean_lenses(instant: Instant, first: Prediction, factor: int) -> np.ndarray:
    if first.K is None:
        return _lenses(np.array([view.camera.K for view in instant.targets]), instant.targets, 1)
    lenses = _lenses(first.K, instant.sources, factor)
    known = lenses[np.isfinite(lenses[:, 0]) & is_recovered(first.world_from_camera)]
    return np.tile(known.mean(axis=0) if len(known) else np.full(4, np.nan), (len(instant.targets), 1))


def _cameras(
    views: Sequence[View],
    poses: np.ndarray,
    lenses: np.ndarray,
    similarity: Similarity | None,
    failures: Counter[str],
) -> list[Camera | None]:
    if similarity is None:
        failures["failed_alignments"] += 1
        return [None] * len(views)
    cameras: list[Camera | None] = []
    for view, pose, (fx, fy, cx, cy) in zip(
        views, similarity.carry(poses), lenses * _sizes(views), strict=True
    ):
        if is_recovered(pose) and np.isfinite(fx):
            K = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
            cameras.append(Camera(K, pose, view.camera.width, view.camera.height))
        else:
            failures["unusable_intrinsics" if is_recovered(pose) else "unrecovered_test_cameras"] += 1
            cameras.append(None)
    return cameras
