"""Squared error and SSIM in one pass over two 8-bit images, each given as (H, 3W) rows.

Two choices make float32 as good as float64 here. SSIM is written in the images' sum and difference,
which needs two variances in place of two variances and a covariance. And each variance is taken about
the window's own centre, because E[x²] − E[x]² cancels badly where an image is flat and bright.
"""

import numpy as np

from charge.metrics.compiled import kernel

WINDOW_PX = 11
RADIUS_PX = WINDOW_PX // 2

_GAUSSIAN = np.exp(-0.5 * ((np.arange(WINDOW_PX) - RADIUS_PX) / 1.5) ** 2)
WINDOW_WEIGHTS = (_GAUSSIAN / _GAUSSIAN.sum()).astype(np.float32)
# Doubled, since a² + b² = (sum² + difference²) / 2.
_C1 = np.float32(2 * (0.01 * 255) ** 2)
_C2 = np.float32(2 * (0.03 * 255) ** 2)
_ZERO = np.float32(0)


@kernel
def _squared_errors(truth: np.ndarray, render: np.ndarray, mask: np.ndarray) -> tuple[int, int]:
    """One row's sum, and its sum under the mask."""
    everywhere = masked = 0
    for x in range(mask.size):
        error = np.int32(0)
        for i in range(3):
            difference = np.int32(truth[3 * x + i]) - np.int32(render[3 * x + i])
            error = np.int32(error + difference * difference)
        everywhere += int(error)
        masked += int(error) if mask[x] else 0
    return everywhere, masked


@kernel
def _column_moments(ring: np.ndarray, top: int, mean: np.ndarray, variance: np.ndarray) -> None:
    """Weighted moments down each column of a ring of rows, whose oldest row is `top`."""
    for i in range(mean.size):
        centre = ring[(top + RADIUS_PX) % WINDOW_PX, i]
        first = second = _ZERO
        for k in range(RADIUS_PX):
            above = ring[(top + k) % WINDOW_PX, i] - centre
            below = ring[(top + WINDOW_PX - 1 - k) % WINDOW_PX, i] - centre
            first += WINDOW_WEIGHTS[k] * (above + below)
            second += WINDOW_WEIGHTS[k] * (above * above + below * below)
        mean[i] = centre + first
        variance[i] = second - first * first


@kernel
def _window_moments(
    column_mean: np.ndarray, column_variance: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> None:
    """Combine each run of columns by the law of total variance."""
    for i in range(mean.size):
        centre = column_mean[i + 3 * RADIUS_PX]
        first = _ZERO
        second = WINDOW_WEIGHTS[RADIUS_PX] * column_variance[i + 3 * RADIUS_PX]
        for k in range(RADIUS_PX):
            at_left, at_right = i + 3 * k, i + 3 * (WINDOW_PX - 1 - k)
            left, right = column_mean[at_left] - centre, column_mean[at_right] - centre
            within = column_variance[at_left] + column_variance[at_right]
            first += WINDOW_WEIGHTS[k] * (left + right)
            second += WINDOW_WEIGHTS[k] * (within + left * left + right * right)
        mean[i] = centre + first
        variance[i] = second - first * first


@kernel
def _similarity(mean: np.ndarray, variance: np.ndarray, similarity: np.ndarray) -> None:
    """SSIM from the moments of the sum (row 0) and of the difference (row 1)."""
    for i in range(similarity.size):
        level, level_gap = mean[0, i] * mean[0, i] + _C1, mean[1, i] * mean[1, i]
        spread, spread_gap = variance[0, i] + _C2, variance[1, i]
        similarity[i] = (
            (level - level_gap) * (spread - spread_gap) / ((level + level_gap) * (spread + spread_gap))
        )


@kernel
def _total(values: np.ndarray) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


@kernel
def image_sums(
    truth: np.ndarray, render: np.ndarray, mask: np.ndarray, box: tuple[int, int, int, int], with_ssim: bool
) -> tuple[int, int, float, float]:
    """Sums of squared error (everywhere, under the mask) and of SSIM (all windows, those inside the box).

    `box` is (top, bottom, left, right) in pixels, ends excluded.
    """
    height, row_size = truth.shape
    windows = max(row_size - 6 * RADIUS_PX, 0)
    rings = np.empty((2, WINDOW_PX, row_size), np.float32)
    column_mean, column_variance = np.empty(row_size, np.float32), np.empty(row_size, np.float32)
    mean, variance = np.empty((2, windows), np.float32), np.empty((2, windows), np.float32)
    similarity = np.empty(windows, np.float32)
    error = masked_error = 0
    ssim = box_ssim = 0.0
    for y in range(height):
        row_error, row_masked_error = _squared_errors(truth[y], render[y], mask[y])
        error += row_error
        masked_error += row_masked_error
        if not with_ssim:
            continue
        sums, differences = rings[0, y % WINDOW_PX], rings[1, y % WINDOW_PX]
        for i in range(row_size):
            sums[i] = np.float32(truth[y, i]) + np.float32(render[y, i])
            differences[i] = np.float32(truth[y, i]) - np.float32(render[y, i])
        top = y + 1 - WINDOW_PX
        if top < 0:
            continue
        for j in range(2):
            _column_moments(rings[j], top, column_mean, column_variance)
            _window_moments(column_mean, column_variance, mean[j], variance[j])
        _similarity(mean, variance, similarity)
        ssim += _total(similarity)
        if box[0] <= top and y < box[1]:
            box_ssim += _total(similarity[3 * box[2] : 3 * (box[3] - 2 * RADIUS_PX)])
    return error, masked_error, ssim, box_ssim
