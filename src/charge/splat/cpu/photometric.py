"""The training loss and its gradient in three passes over rows, each row's channels side by side.

Planes are padded with zeros by the window's radius, and at their rows' ends to a whole number of vectors.
"""

from typing import Any

import numpy as np

from charge.metrics.image_kernel import RADIUS_PX, WINDOW_PX, WINDOW_WEIGHTS
from charge.runtime.lane_memory import fill, load, store, store_first
from charge.runtime.lanes import absolute, inlined, total, where
from charge.splat.cpu.threads import shared_range, team_kernel

C1, C2 = 0.01**2, 0.03**2
_LANES, _MARGIN, _ROWS_PER_TASK = 32, 16, 8
_LANE = np.arange(_LANES, dtype=np.float32)
_IMAGE, _TRUTH, _D_MEAN, _D_SQUARE, _D_PRODUCT = range(5)


def loss_and_gradient(image: np.ndarray, truth: np.ndarray, ssim_weight: float) -> tuple[float, np.ndarray]:
    height = len(image)
    rows, truth_rows = image.reshape(height, -1), truth.reshape(height, -1)
    planes = np.empty((5, height + 2 * RADIUS_PX, (-(-rows.shape[1] // _LANES) + 1) * _LANES), np.float32)
    planes[:, :RADIUS_PX] = planes[:, -RADIUS_PX:] = 0
    sums, gradient = np.empty((height, 2)), np.empty_like(rows)
    weights = (1 - ssim_weight) / image.size, -ssim_weight / image.size
    _pad(rows, truth_rows, planes)
    _compare(planes, rows.shape[1], sums)
    _spread(planes, *weights, gradient)
    return ssim_weight + float(sums.sum(axis=0) @ weights), gradient.reshape(image.shape)


@inlined
def _at(planes: np.ndarray, plane: int, row: int) -> int:
    return (plane * planes.shape[1] + row) * planes.shape[2]


@inlined
def _blur_along(lines: np.ndarray, line: int, i: int) -> Any:
    blurred = fill(0.0, _LANES)
    for k in range(WINDOW_PX):
        blurred += (
            load(lines, line * lines.shape[1] + _MARGIN + i + 3 * (k - RADIUS_PX), _LANES) * WINDOW_WEIGHTS[k]
        )
    return blurred


@team_kernel
def _pad(counter: np.ndarray, image: np.ndarray, truth: np.ndarray, planes: np.ndarray) -> None:
    height, size = image.shape
    for y in shared_range(counter, height, 1, _ROWS_PER_TASK):
        for plane in range(len(planes)):
            planes[plane, y + RADIUS_PX, :_MARGIN] = 0
            planes[plane, y + RADIUS_PX, _MARGIN + size :] = 0
        for i in range(size):
            planes[_IMAGE, y + RADIUS_PX, _MARGIN + i] = image[y, i]
        for i in range(size):
            planes[_TRUTH, y + RADIUS_PX, _MARGIN + i] = np.float32(truth[y, i]) / np.float32(255)


@team_kernel
def _compare(counter: np.ndarray, planes: np.ndarray, size: int, sums: np.ndarray) -> None:
    """Each row's sums of absolute error and of SSIM, and SSIM's derivatives in its window's moments."""
    width, zero = planes.shape[2], fill(0.0, _LANES)
    lines = np.empty((4, width), np.float32)
    for y in shared_range(counter, len(sums), 1, _ROWS_PER_TASK):
        for i in range(0, width, _LANES):
            mean, true_mean, square, product = zero, zero, zero, zero
            for k in range(WINDOW_PX):
                a = load(planes, _at(planes, _IMAGE, y + k) + i, _LANES)
                b = load(planes, _at(planes, _TRUTH, y + k) + i, _LANES)
                weighted_a, weighted_b = a * WINDOW_WEIGHTS[k], b * WINDOW_WEIGHTS[k]
                mean, true_mean = mean + weighted_a, true_mean + weighted_b
                square, product = square + weighted_a * a + weighted_b * b, product + weighted_a * b
            store(lines, i, mean)
            store(lines, width + i, true_mean)
            store(lines, 2 * width + i, square)
            store(lines, 3 * width + i, product)
        error, similarity, row = zero, zero, y + RADIUS_PX
        for i in range(0, size, _LANES):
            mean, true_mean = _blur_along(lines, 0, i), _blur_along(lines, 1, i)
            level, true_level = mean * mean + true_mean * true_mean, 2.0 * mean * true_mean
            spread = _blur_along(lines, 2, i) - level + C2
            covariance = 2.0 * _blur_along(lines, 3, i) - true_level + C2
            level, true_level = level + C1, true_level + C1
            scale = where(load(_LANE, 0, _LANES) < size - i, 1.0 / (level * spread), 0.0)
            ssim, at = true_level * covariance * scale, _MARGIN + i
            d_mean = 2.0 * scale * (true_mean * (covariance - true_level) - mean * ssim * (spread - level))
            store(planes, _at(planes, _D_MEAN, row) + at, d_mean)
            store(planes, _at(planes, _D_SQUARE, row) + at, -ssim * scale * level)
            store(planes, _at(planes, _D_PRODUCT, row) + at, 2.0 * true_level * scale)
            a = load(planes, _at(planes, _IMAGE, row) + at, _LANES)
            error += absolute(a - load(planes, _at(planes, _TRUTH, row) + at, _LANES))
            similarity += ssim
        sums[y, 0], sums[y, 1] = total(error), total(similarity)


@team_kernel
def _spread(
    counter: np.ndarray, planes: np.ndarray, error_weight: float, ssim_weight: float, gradient: np.ndarray
) -> None:
    """Carry each window's derivatives back to its pixels."""
    (height, size), width = gradient.shape, planes.shape[2]
    lines = np.empty((3, width), np.float32)
    for y in shared_range(counter, height, 1, _ROWS_PER_TASK):
        for line in range(3):
            for i in range(0, width, _LANES):
                blurred = fill(0.0, _LANES)
                for k in range(WINDOW_PX):
                    blurred += (
                        load(planes, _at(planes, _D_MEAN + line, y + k) + i, _LANES) * WINDOW_WEIGHTS[k]
                    )
                store(lines, line * width + i, blurred)
        for i in range(0, size, _LANES):
            a = load(planes, _at(planes, _IMAGE, y + RADIUS_PX) + _MARGIN + i, _LANES)
            b = load(planes, _at(planes, _TRUTH, y + RADIUS_PX) + _MARGIN + i, _LANES)
            d_ssim = (
                _blur_along(lines, 0, i) + 2.0 * a * _blur_along(lines, 1, i) + b * _blur_along(lines, 2, i)
            )
            sign = where(a > b, fill(1.0, _LANES), where(a < b, fill(-1.0, _LANES), 0.0))
            store_first(gradient, y * size + i, size - i, sign * error_weight + d_ssim * ssim_weight)
