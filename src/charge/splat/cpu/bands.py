"""Sorting footprints by depth into bands of image rows, and gathering the bands' gradients back.

A band is one thread's task and owns what it writes, so no sum depends on the number of threads.
"""

from math import ceil, floor, log, sqrt

import numpy as np

from charge.metrics.compiled import kernel
from charge.splat.conventions import MIN_ALPHA
from charge.splat.cpu.lanes import inlined
from charge.splat.cpu.threads import ROWS_PER_TASK, shared_range

Arrays = tuple[np.ndarray, ...]

BAND_ROWS = 8
# A splat is a visible footprint and its features in one row. These are its columns: p and q, the
# coordinates in which it is a unit Gaussian, are P_PER_X dx + P_PER_Y dy and Q_PER_Y dy. It is too faint
# to draw beyond a distance of REACH in them, and its rightmost point has q = Q_OF_RIGHTMOST.
X, Y, P_PER_X, P_PER_Y, Q_PER_Y, OPACITY, REACH, Q_OF_RIGHTMOST, FEATURES = range(9)
# What a band sums for each member: moments of the gradient in log alpha, and absolute position gradients.
# The features' gradients follow, from column FEATURES again.
SUM_1, SUM_P, SUM_Q, SUM_PP, SUM_PQ, SUM_QQ, SUM_ABS_X, SUM_ABS_Y = range(8)
_SPLATS_PER_GATHER = 2048
_REACH_SLACK = 1e-3  # so that rounding here never decides which pixels are drawn


def front_to_back(depths_z: np.ndarray, radii_px: np.ndarray) -> np.ndarray:
    """The rows of the visible Gaussians. Equal depths keep their order, as they do in gsplat."""
    keys = _sort_keys(depths_z.view(np.int32), radii_px)
    keys.sort()
    return keys.astype(np.int32)


@kernel
def _sort_keys(depth_bits: np.ndarray, radii_px: np.ndarray) -> np.ndarray:
    """Positive floats sort as their bits do, and NumPy sorts integers far faster than it argsorts."""
    keys = np.empty(len(depth_bits), np.int64)
    count = 0
    for row in range(len(keys)):
        keys[count] = np.int64(depth_bits[row]) << 32 | row
        count += radii_px[row, 0] > 0
    return keys[:count]


@inlined
def _pixels_between(low: float, high: float, size: int, group: int) -> tuple[int, int]:
    """Start and stop of the groups of pixels that have a centre between two positions, within the image."""
    first, last = ceil(max(low - 0.5, 0.0)), floor(min(high - 0.5, size - 1.0))
    return (first // group, last // group + 1) if 0 <= first <= last < size else (0, 0)


@kernel
def pack(counter: np.ndarray, order: np.ndarray, inputs: Arrays, height: int, out: Arrays) -> None:
    """Fill in the splats, in order of depth, and the range of bands that each reaches."""
    positions_px, shapes, opacities, features = inputs
    splats, band_ranges = out
    for rank in shared_range(counter, len(order), 1, ROWS_PER_TASK):
        row = order[rank]
        sigma_x, shear, sigma_y = shapes[row, 0], shapes[row, 1], shapes[row, 2]
        reach = sqrt(2 * log(opacities[row] * np.float32(1 / MIN_ALPHA)) + _REACH_SLACK)
        y, lean = positions_px[row, 1], shear * sigma_y
        splats[rank, X], splats[rank, Y] = positions_px[row, 0], y
        splats[rank, P_PER_X], splats[rank, P_PER_Y] = 1 / sigma_x, -shear / sigma_x
        splats[rank, Q_PER_Y], splats[rank, OPACITY] = 1 / sigma_y, opacities[row]
        splats[rank, REACH] = reach
        splats[rank, Q_OF_RIGHTMOST] = reach * lean / sqrt(lean * lean + sigma_x * sigma_x)
        for channel in range(features.shape[1]):
            splats[rank, FEATURES + channel] = features[row, channel]
        first, end = _pixels_between(y - reach * sigma_y, y + reach * sigma_y, height, BAND_ROWS)
        band_ranges[rank, 0], band_ranges[rank, 1] = first, end


@kernel
def list_members(band_ranges: np.ndarray, bands: int) -> Arrays:
    """Band b holds the splats `members[starts[b] : starts[b + 1]]`, front to back."""
    changes = np.zeros(bands + 1, np.int64)
    for rank in range(len(band_ranges)):
        changes[band_ranges[rank, 0]] += 1
        changes[band_ranges[rank, 1]] -= 1
    starts, cursors = np.zeros(bands + 1, np.int64), np.zeros(bands, np.int64)
    count = 0
    for band in range(bands):
        count += changes[band]
        cursors[band], starts[band + 1] = starts[band], starts[band] + count
    members = np.empty(starts[bands], np.int32)
    for rank in range(len(band_ranges)):
        for band in range(band_ranges[rank, 0], band_ranges[rank, 1]):
            members[cursors[band]] = rank
            cursors[band] += 1
    return starts, members


@inlined
def columns_reached(splats: np.ndarray, rank: int, top: int, width: int, group: int) -> tuple[int, int]:
    """The groups of columns in which a splat's ellipse meets the band whose first row is `top`."""
    reach, q_per_y, extreme = splats[rank, REACH], splats[rank, Q_PER_Y], splats[rank, Q_OF_RIGHTMOST]
    q_top = (top + 0.5 - splats[rank, Y]) * q_per_y
    q_bottom = q_top + (BAND_ROWS - 1) * q_per_y
    q_left, q_right = min(max(-extreme, q_top), q_bottom), min(max(extreme, q_top), q_bottom)
    p_per_q, x_per_p = splats[rank, P_PER_Y] / q_per_y, 1 / splats[rank, P_PER_X]
    left = (-sqrt(max(reach * reach - q_left * q_left, 0.0)) - p_per_q * q_left) * x_per_p
    right = (sqrt(max(reach * reach - q_right * q_right, 0.0)) - p_per_q * q_right) * x_per_p
    return _pixels_between(splats[rank, X] + left, splats[rank, X] + right, width, group)


@kernel
def gather_gradients(
    counter: np.ndarray, order: np.ndarray, binned: Arrays, sums: np.ndarray, out: Arrays
) -> None:
    """Add up what the bands summed for each splat, as gradients in the Gaussians' own rows."""
    for start in shared_range(counter, len(order), _SPLATS_PER_GATHER, _SPLATS_PER_GATHER):
        _gather(start, min(start + _SPLATS_PER_GATHER, len(order)), order, binned, sums, out)


@inlined
def _gather(start: int, stop: int, order: np.ndarray, binned: Arrays, sums: np.ndarray, out: Arrays) -> None:
    splats, starts, members = binned
    d_positions, d_shapes, d_opacities, d_features, absolute_d_positions = out
    totals = np.zeros((stop - start, sums.shape[1]), np.float32)
    for band in range(len(starts) - 1):
        slot, end = starts[band], starts[band + 1]
        while slot < end:  # bisect: a band's members are in ascending order
            middle = (slot + end) // 2
            slot, end = (middle + 1, end) if members[middle] < start else (slot, middle)
        while slot < starts[band + 1] and members[slot] < stop:
            for column in range(sums.shape[1]):
                totals[members[slot] - start, column] += sums[slot, column]
            slot += 1
    for rank in range(start, stop):
        row, i = order[rank], rank - start
        p_per_x, p_per_y, q_per_y = splats[rank, P_PER_X], splats[rank, P_PER_Y], splats[rank, Q_PER_Y]
        d_positions[row, 0] = totals[i, SUM_P] * p_per_x
        d_positions[row, 1] = totals[i, SUM_P] * p_per_y + totals[i, SUM_Q] * q_per_y
        d_shapes[row, 0] = totals[i, SUM_PP] * p_per_x
        d_shapes[row, 1] = totals[i, SUM_PQ] * p_per_x / q_per_y
        d_shapes[row, 2] = totals[i, SUM_QQ] * q_per_y
        d_opacities[row] = totals[i, SUM_1] / splats[rank, OPACITY]
        absolute_d_positions[row, 0], absolute_d_positions[row, 1] = (
            totals[i, SUM_ABS_X],
            totals[i, SUM_ABS_Y],
        )
        for channel in range(d_features.shape[1]):
            d_features[row, channel] = totals[i, FEATURES + channel]
