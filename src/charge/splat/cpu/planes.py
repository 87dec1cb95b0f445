"""The product of three planes and three lines of features at each point, and its gradients.

Each level is one thread's task in the backward pass, so its sums do not depend on the number of threads.
"""

from typing import Any

import numpy as np

from charge.runtime.lane_memory import load, store
from charge.runtime.lanes import inlined, total
from charge.splat.cpu.threads import ROWS_PER_TASK, Arrays, shared_range, team_kernel

LANES = 16


@inlined
def _cell(points: np.ndarray, row: int, axis: int, size: int) -> tuple[int, Any, Any]:
    """The lower grid line, the share of the way to the next, and that share's slope in the coordinate."""
    coordinate, half = points[row, axis], np.float32(0.5 * (size - 1))
    inside = -1 < coordinate < 1
    place = ((coordinate if inside else np.float32(1 if coordinate > 0 else -1)) + np.float32(1)) * half
    lower = min(int(place), size - 2)
    return lower, place - np.float32(lower), half * np.float32(inside)


@inlined
def _between(array: np.ndarray, at: int, stride: int, share: Any) -> Any:
    """The interpolated vector, and its change from one grid line to the next."""
    low = load(array, at, LANES)
    change = load(array, at + stride, LANES) - low
    return low + change * share, change


@inlined
def _add_between(array: np.ndarray, at: int, stride: int, share: Any, values: Any) -> None:
    store(array, at, load(array, at, LANES) + (values - values * share))
    store(array, at + stride, load(array, at + stride, LANES) + values * share)


@inlined
def _pair(planes: np.ndarray, lines: np.ndarray, axis: int, own: Any, other: Any, first: int) -> Any:
    """The plane of an axis and the next, times the axis's line; its parts; and its slope along each."""
    _, size, channels = lines.shape
    on_line = (axis * size + own[0]) * channels + first
    on_plane = ((axis * size + own[0]) * size + other[0]) * channels + first
    low, low_change = _between(planes, on_plane, channels, other[1])
    high, high_change = _between(planes, on_plane + size * channels, channels, other[1])
    line, line_change = _between(lines, on_line, channels, own[1])
    plane = low + (high - low) * own[1]
    along_own = ((high - low) * line + plane * line_change) * own[2]
    along_other = (low_change + (high_change - low_change) * own[1]) * line * other[2]
    return plane * line, (on_plane, on_line, plane, line), along_own, along_other


@inlined
def _scatter(d_planes: np.ndarray, d_lines: np.ndarray, parts: Any, own: Any, other: Any, given: Any) -> None:
    on_plane, on_line, plane, line = parts
    _, size, channels = d_lines.shape
    _add_between(d_lines, on_line, channels, own[1], given * plane)
    d_high = given * line * own[1]
    _add_between(d_planes, on_plane, channels, other[1], given * line - d_high)
    _add_between(d_planes, on_plane + size * channels, channels, other[1], d_high)


@inlined
def _cells(points: np.ndarray, row: int, size: int) -> Any:
    return _cell(points, row, 0, size), _cell(points, row, 1, size), _cell(points, row, 2, size)


@team_kernel
def sample(counter: np.ndarray, points: np.ndarray, planes: Arrays, lines: Arrays, out: np.ndarray) -> None:
    for level in range(len(planes)):
        plane, line = planes[level], lines[level]
        _, size, channels = line.shape
        for row in shared_range(counter[level:], len(points), 1, ROWS_PER_TASK):
            x, y, z = _cells(points, row, size)
            for first in range(0, channels, LANES):
                product = _pair(plane, line, 0, x, y, first)[0] * _pair(plane, line, 1, y, z, first)[0]
                at = row * out.shape[1] + level * channels + first
                store(out, at, product * _pair(plane, line, 2, z, x, first)[0])


@team_kernel
def sample_backward(
    counter: np.ndarray, points: np.ndarray, grids: Any, given: np.ndarray, d_points: np.ndarray, d_grids: Any
) -> None:
    """`grids` is the planes and the lines. `d_points` has each level's share."""
    for level in shared_range(counter, len(d_points), 1, 1):
        plane, line, d_plane, d_line = grids[0][level], grids[1][level], d_grids[0][level], d_grids[1][level]
        _, size, channels = line.shape
        d_plane.fill(0)
        d_line.fill(0)
        d_points[level].fill(0)
        for row in range(len(points)):
            x, y, z = _cells(points, row, size)
            for first in range(0, channels, LANES):
                d_product = load(given, row * given.shape[1] + level * channels + first, LANES)
                a, a_parts, a_by_x, a_by_y = _pair(plane, line, 0, x, y, first)
                b, b_parts, b_by_y, b_by_z = _pair(plane, line, 1, y, z, first)
                c, c_parts, c_by_z, c_by_x = _pair(plane, line, 2, z, x, first)
                d_a, d_b, d_c = d_product * b * c, d_product * a * c, d_product * a * b
                _scatter(d_plane, d_line, a_parts, x, y, d_a)
                _scatter(d_plane, d_line, b_parts, y, z, d_b)
                _scatter(d_plane, d_line, c_parts, z, x, d_c)
                d_points[level, row, 0] += total(d_a * a_by_x + d_c * c_by_x)
                d_points[level, row, 1] += total(d_a * a_by_y + d_b * b_by_y)
                d_points[level, row, 2] += total(d_b * b_by_z + d_c * c_by_z)
