"""Sorting footprints by depth into bands of image rows, and gathering the bands' gradients back.

A band is one thread's task and owns what it writes, so no sum depends on the number of threads.
"""

from math import ceil, floor

import numpy as np

from charge.metrics.compiled import kernel
from charge.runtime.lane_memory import ROWS, load, load_column, store, store_column
from charge.runtime.lanes import ceil as ceil_lanes
from charge.runtime.lanes import inlined, log, maximum, minimum, sqrt, where
from charge.splat.conventions import MIN_ALPHA
from charge.splat.cpu.threads import ROWS_PER_TASK, Arrays, shared_range, team_kernel

BAND_ROWS = 8
LINE = 16  # floats in a cache line. Rows that are reached at random fill whole ones
# A splat is a footprint and its features in one row. These are its columns: p and q, the coordinates in
# which it is a unit Gaussian, are P_PER_X dx + P_PER_Y dy and Q_PER_Y dy. It is too faint to draw beyond a
# distance of REACH in them, and its rightmost point has q = Q_OF_RIGHTMOST.
X, Y, P_PER_X, P_PER_Y, Q_PER_Y, OPACITY, REACH, Q_OF_RIGHTMOST, X_PER_P, X_PER_Q, FEATURES = range(11)
# What a band sums for each member: moments of the gradient in log alpha, and the features' gradients.
SUM_1, SUM_P, SUM_Q, SUM_PP, SUM_PQ, SUM_QQ, SUM_FEATURES = range(7)
_REACH_SLACK = 1e-3  # so that rounding here never decides which pixels are drawn


def lines(rows: int, columns: int) -> np.ndarray:
    """An empty float32 array whose rows are whole cache lines."""
    columns = -(-columns // LINE) * LINE
    padded = np.empty(rows * columns + LINE, np.float32)
    start = (-padded.__array_interface__["data"][0] & 63) // 4
    return padded[start : start + rows * columns].reshape(rows, columns)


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


@team_kernel
def pack(
    counter: np.ndarray, inputs: Arrays, height: int, splats: np.ndarray, band_ranges: np.ndarray
) -> None:
    """Fill in the splats, and the range of bands that each reaches."""
    positions_px, shapes, opacities, features = inputs
    for row in shared_range(counter, len(splats), ROWS, ROWS_PER_TASK):
        sigma_x, shear, sigma_y = (
            load_column(shapes, row, 0),
            load_column(shapes, row, 1),
            load_column(shapes, row, 2),
        )
        opacity, y, lean = load_column(opacities, row, 0), load_column(positions_px, row, 1), shear * sigma_y
        reach = sqrt(2.0 * log(maximum(opacity * (1 / MIN_ALPHA), 1.0)) + _REACH_SLACK)
        rightmost = reach * lean / sqrt(lean * lean + sigma_x * sigma_x)
        x, p_per_x = load_column(positions_px, row, 0), 1.0 / sigma_x
        columns = x, y, p_per_x, -shear * p_per_x, 1.0 / sigma_y, opacity, reach, rightmost, sigma_x, lean
        for column in range(FEATURES):
            store_column(splats, row, column, columns[column])
        for own in range(row, min(row + ROWS, len(splats))):
            for channel in range(features.shape[1]):
                splats[own, FEATURES + channel] = features[own, channel]
        # The first row whose centre it reaches, and the one after the last.
        top = ceil_lanes(maximum(y - reach * sigma_y - 0.5, 0.0))
        bottom = ceil_lanes(minimum(y + reach * sigma_y - 0.5, height))
        drawn = (top < bottom) & (sigma_y > 0.0)
        store_column(band_ranges, row, 0, where(drawn, top * (1 / BAND_ROWS), 0.0))
        store_column(band_ranges, row, 1, where(drawn, ceil_lanes(bottom * (1 / BAND_ROWS)), 0.0))


@kernel
def list_members(order: np.ndarray, band_ranges: np.ndarray, bands: int) -> Arrays:
    """Band b holds `members[starts[b] : starts[b + 1]]`, front to back: rows of splats and of sums.

    The sums of splat s are in the rows from `first_sums[s]` up to `first_sums[s + 1]`.
    """
    changes, first_sums = np.zeros(bands + 1, np.int64), np.empty(len(band_ranges) + 1, np.int64)
    first_sums[0] = pairs = 0
    for row in range(len(band_ranges)):
        changes[band_ranges[row, 0]] += 1
        changes[band_ranges[row, 1]] -= 1
        pairs += band_ranges[row, 1] - band_ranges[row, 0]
        first_sums[row + 1] = pairs
    starts, cursors = np.zeros(bands + 1, np.int64), np.zeros(bands, np.int64)
    count = 0
    for band in range(bands):
        count += changes[band]
        cursors[band], starts[band + 1] = starts[band], starts[band] + count
    members = np.empty((pairs, 2), np.uint32)
    for row in order:
        first, sums_row = band_ranges[row, 0], first_sums[row]
        for band in range(first, band_ranges[row, 1]):
            members[cursors[band], 0], members[cursors[band], 1] = row, sums_row + band - first
            cursors[band] += 1
    return starts, members, first_sums


@inlined
def columns_reached(splats: np.ndarray, row: int, top: int, width: int) -> tuple[int, int]:
    """The first and last column in which a splat's ellipse meets the band whose first row is `top`."""
    reach, q_per_y, extreme = splats[row, REACH], splats[row, Q_PER_Y], splats[row, Q_OF_RIGHTMOST]
    q_top = (np.float32(top + 0.5) - splats[row, Y]) * q_per_y
    q_bottom, zero = q_top + np.float32(BAND_ROWS - 1) * q_per_y, np.float32(0)
    q_left, q_right = min(max(-extreme, q_top), q_bottom), min(max(extreme, q_top), q_bottom)
    x, x_per_p, x_per_q = splats[row, X] - np.float32(0.5), splats[row, X_PER_P], splats[row, X_PER_Q]
    left = x + q_left * x_per_q - np.sqrt(max(reach * reach - q_left * q_left, zero)) * x_per_p
    right = x + q_right * x_per_q + np.sqrt(max(reach * reach - q_right * q_right, zero)) * x_per_p
    return ceil(max(left, zero)), floor(min(right, np.float32(width - 1)))


@team_kernel
def gather_gradients(
    counter: np.ndarray, splats: np.ndarray, first_sums: np.ndarray, sums: np.ndarray, out: Arrays
) -> None:
    """Add up what the bands summed for each splat, as gradients."""
    d_positions, d_shapes, d_opacities, d_features = out
    width = sums.shape[1]
    totals = np.empty((ROWS_PER_TASK, width), np.float32)
    for start in shared_range(counter, len(splats), ROWS_PER_TASK, ROWS_PER_TASK):
        stop = min(start + ROWS_PER_TASK, len(splats))
        totals.fill(0)
        for row in range(start, stop):
            for pair in range(first_sums[row], first_sums[row + 1]):
                for column in range(0, width, LINE):
                    at = (row - start) * width + column
                    store(totals, at, load(totals, at, LINE) + load(sums, pair * width + column, LINE))
        for row in range(start, stop):
            i, drawn = row - start, first_sums[row] < first_sums[row + 1]
            one = np.float32(1)
            p_per_x, p_per_y, q_per_y, opacity = (
                (splats[row, P_PER_X], splats[row, P_PER_Y], splats[row, Q_PER_Y], splats[row, OPACITY])
                if drawn
                else (one, one, one, one)
            )
            d_positions[row, 0] = totals[i, SUM_P] * p_per_x
            d_positions[row, 1] = totals[i, SUM_P] * p_per_y + totals[i, SUM_Q] * q_per_y
            d_shapes[row, 0] = totals[i, SUM_PP] * p_per_x
            d_shapes[row, 1] = totals[i, SUM_PQ] * p_per_x / q_per_y
            d_shapes[row, 2] = totals[i, SUM_QQ] * q_per_y
            d_opacities[row] = totals[i, SUM_1] / opacity
            for channel in range(d_features.shape[1]):
                d_features[row, channel] = totals[i, SUM_FEATURES + channel]
