"""AbsRel and δ < 1.25 of one instant's depth, after one scale and shift."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.optimize import minimize

from charge.data.modalities import downscale
from charge.data.static_results import DEPTH_KEYS
from charge.data.view import View
from charge.metrics.line_fit import Pairs, absolute_error, fit_line
from charge.runtime.parallel import map_threaded
from charge.scoring.static.rules import FARTHEST_M, Rules

_DELTA = 1.25


def resampled(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Bilinear, at pixel centres, with no antialiasing."""
    return image if image.shape[1::-1] == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def depth_scores(
    views: Sequence[View], depths_z: np.ndarray, factor: int, rules: Rules, failures: Counter[str]
) -> dict[str, float | None]:
    parts, unknown = [], []
    for predicted, true in map_threaded(
        lambda job: _valid_pixels(job[0], job[1], factor, rules), zip(views, depths_z, strict=True)
    ):
        finite = np.isfinite(predicted)
        unknown.append(len(true) - np.count_nonzero(finite))
        parts.append((predicted[finite], true[finite]) if unknown[-1] else (predicted, true))
    failures["pixels_without_depth"] += int(sum(unknown))
    pixels = np.array([len(true) for _, true in parts]) + unknown
    if not pixels.any():
        return dict.fromkeys(DEPTH_KEYS)
    scale, shift = _fit(parts, rules) if pixels.sum() > sum(unknown) else (0.0, 0.0)
    sums = np.array(list(map_threaded(lambda part: _sums(part[0], part[1], scale, shift, rules), parts)))
    sums[:, 0] += unknown  # a depth of 0 is wrong by all of itself
    if rules.depth_mean == "of views":
        means = (sums[pixels > 0] / pixels[pixels > 0, None]).mean(axis=0)
    else:
        means = sums.sum(axis=0) / pixels.sum()
    return dict(zip(DEPTH_KEYS, means.tolist(), strict=True))


def _valid_pixels(
    view: View, predicted: np.ndarray, factor: int, rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    true = view.depth()
    size = rules.scored_size(view.camera.width, view.camera.height)
    if rules.resolution == "true" and predicted.shape != true.shape:
        predicted = downscale("depth", resampled(predicted, view.stored_size), factor)
    predicted = resampled(predicted, size)
    if rules.far_depth == "clamped":
        # The sky is made finite for the resampling, which can then round a little past the limit.
        true = resampled(true.clip(0, FARTHEST_M), size).clip(0, FARTHEST_M)
    if rules.least_depth_m:
        predicted = predicted.clip(rules.least_depth_m)
    valid = (true > (rules.least_depth_m or 0)) & (true <= FARTHEST_M)
    return predicted[valid], true[valid]


def _fit(parts: Pairs, rules: Rules) -> tuple[float, float]:
    if rules.depth_fit == "exact":
        return fit_line(parts)
    predicted, true = (float(np.median(np.concatenate(side))) for side in zip(*parts, strict=True))
    return tuple(minimize(lambda line: absolute_error(parts, *line), [true / predicted, 0]).x)


def _sums(
    predicted: np.ndarray, true: np.ndarray, scale: float, shift: float, rules: Rules
) -> tuple[float, int]:
    ratios = (predicted * np.float64(scale) + shift).clip(rules.least_depth_m or -np.inf) / true
    return np.abs(ratios - 1).sum(), int(np.count_nonzero((ratios < _DELTA) & (ratios > 1 / _DELTA)))
