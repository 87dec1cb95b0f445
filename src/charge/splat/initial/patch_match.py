"""Dense matching: a slanted plane for each pixel of a grid, found by random search and propagation.

A plane is (nearness, its change per pixel in x, and in y). Nearness is inverse depth, so the sky is simply 0.
It is scaled so that 1 is the nearest that is searched.
"""

from math import exp
from typing import Any

import numpy as np

from charge.metrics.compiled import kernel
from charge.runtime.lane_memory import fill, load, store
from charge.runtime.lanes import inlined, total

RADIUS_PX = 2
_SIDE = 2 * RADIUS_PX + 1
_SWEEPS = 6
# A cost is the patches' squared difference over their variance: 0 for a match, about 1 for strangers.
_UNSEEN_COST = 0.7
_NOISE_VARIANCE = 3 * (2.5 / 255) ** 2
# Where all depths match, as in a clear sky, the farthest wins. Too far is hidden, and too near floats.
_NEARNESS_COST = 0.1
_COLOUR_SPREAD = 0.25  # pixels that differ from the centre by more are likely on another surface


@inlined
def _uniform(state: np.ndarray) -> float:
    """From -1 to 1, by a linear congruential generator."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return (state[0] >> 40) / 2.0**23


@inlined
def _read_patch(image: np.ndarray, x: int, y: int, colours: np.ndarray, weights: np.ndarray) -> float:
    """Fill in a patch's weights, and its colours less their mean, which comes last. Returns its variance."""
    height, width, _ = image.shape
    centre = load(image, (y * width + x) * 4, 4)
    mean, spread = fill(0.0, 4), fill(0.0, 4)
    for i in range(_SIDE * _SIDE):
        row, column = y + i // _SIDE - RADIUS_PX, x + i % _SIDE - RADIUS_PX
        inside = 0 <= row < height and 0 <= column < width
        colour = load(image, (row * width + column) * 4, 4) if inside else centre
        weights[i] = inside * exp(-(total((colour - centre) * (colour - centre)) ** 0.5) / _COLOUR_SPREAD)
        store(colours, i * 4, colour)
    weights /= weights.sum()
    for i in range(_SIDE * _SIDE):
        mean += load(colours, i * 4, 4) * weights[i]
    for i in range(_SIDE * _SIDE):
        colour = load(colours, i * 4, 4) - mean
        spread += colour * colour * weights[i]
        store(colours, i * 4, colour)
    store(colours, _SIDE * _SIDE * 4, mean)
    return total(spread)


@inlined
def _unseen_cost(variance: float) -> float:
    """Little for a flat patch, which must not be drawn nearer just to come into a source's view."""
    return _UNSEEN_COST * variance / (variance + _NOISE_VARIANCE)


@inlined
def _cost_in(sources: np.ndarray, warps: np.ndarray, s: int, x: int, y: int, plane: Any, patch: Any) -> float:
    colours, weights, variance = patch
    _, height, width, _ = sources.shape
    nearness, slope_x, slope_y = plane
    w = warps[s, 2, 0] * x + warps[s, 2, 1] * y + warps[s, 2, 2] + warps[s, 2, 3] * nearness
    u = (warps[s, 0, 0] * x + warps[s, 0, 1] * y + warps[s, 0, 2] + warps[s, 0, 3] * nearness) / w
    v = (warps[s, 1, 0] * x + warps[s, 1, 1] * y + warps[s, 1, 2] + warps[s, 1, 3] * nearness) / w
    if not (w > 0 and 0 <= u <= width - 1 and 0 <= v <= height - 1):
        return _unseen_cost(variance)
    # Across one patch, the plane's homography is as good as affine.
    w_x, w_y = warps[s, 2, 0] + warps[s, 2, 3] * slope_x, warps[s, 2, 1] + warps[s, 2, 3] * slope_y
    u_x = np.float32((warps[s, 0, 0] + warps[s, 0, 3] * slope_x - u * w_x) / w)
    u_y = np.float32((warps[s, 0, 1] + warps[s, 0, 3] * slope_y - u * w_y) / w)
    v_x = np.float32((warps[s, 1, 0] + warps[s, 1, 3] * slope_x - v * w_x) / w)
    v_y = np.float32((warps[s, 1, 1] + warps[s, 1, 3] * slope_y - v * w_y) / w)
    if not 0.25 < u_x * v_y - u_y * v_x < 4:  # seen edge-on, or from behind
        return _unseen_cost(variance)
    own_mean = load(colours, _SIDE * _SIDE * 4, 4)
    mean, square, product = fill(0.0, 4), fill(0.0, 4), fill(0.0, 4)
    for i in range(_SIDE * _SIDE):
        dx, dy = np.float32(i % _SIDE - RADIUS_PX), np.float32(i // _SIDE - RADIUS_PX)
        at_x = min(max(np.float32(u) + u_x * dx + u_y * dy, np.float32(0)), np.float32(width - 1.001))
        at_y = min(max(np.float32(v) + v_x * dx + v_y * dy, np.float32(0)), np.float32(height - 1.001))
        column, row = np.int32(at_x), np.int32(at_y)
        at, right = ((s * height + row) * width + column) * 4, at_x - np.float32(column)
        upper, lower = load(sources, at, 4), load(sources, at + 4 * width, 4)
        upper += (load(sources, at + 4, 4) - upper) * right
        lower += (load(sources, at + 4 * width + 4, 4) - lower) * right
        colour = upper + (lower - upper) * (at_y - np.float32(row)) - own_mean
        weighted = colour * weights[i]
        mean += weighted
        square += weighted * colour
        product += weighted * load(colours, i * 4, 4)
    offset = total(mean * mean)
    spread = variance + total(square) - offset
    return min((spread - 2 * total(product) + 0.5 * offset) / (spread + _NOISE_VARIANCE), 1.0)


@inlined
def _cost(sources: np.ndarray, warps: np.ndarray, x: int, y: int, plane: Any, patch: Any) -> float:
    """Of the two sources that agree best, since the point may be hidden in the others."""
    best = second = 1.0
    for source in range(len(sources)):
        cost = _cost_in(sources, warps, source, x, y, plane, patch)
        best, second = min(best, cost), min(second, max(best, cost))
    share = min(0.25 * (len(sources) - 1), 0.5)
    return best + share * (second - best) + _NEARNESS_COST * plane[0]


@kernel
def match(
    image: np.ndarray, sources: np.ndarray, warps: np.ndarray, wanted: np.ndarray, stride: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Nearness and its cost at the `wanted` ones of every `stride`th pixel, starting from `stride // 2`.

    Images are float32 with four channels. A source's (3, 4) warp takes (column, row, 1, nearness) to its own.
    """
    rows, columns = wanted.shape
    planes, costs = np.zeros((rows, columns, 3)), np.full((rows, columns), np.inf)
    colours, weights = np.empty(4 * _SIDE * _SIDE + 4, np.float32), np.empty(_SIDE * _SIDE, np.float32)
    state = np.full(1, seed, np.int64)
    slope_range = 2.0 / image.shape[1]
    for sweep in range(_SWEEPS):
        down, right = 1 - 2 * (sweep % 2), 1 - 2 * ((sweep + sweep // 2) % 2)
        for place in range(rows * columns):
            row, column = place // columns, place % columns
            row, column = row if down > 0 else rows - 1 - row, column if right > 0 else columns - 1 - column
            if not wanted[row, column]:
                continue
            x, y = column * stride + stride // 2, row * stride + stride // 2
            patch = colours, weights, _read_patch(image, x, y, colours, weights)
            for attempt in range(-(sweep == 0), 5):
                nearness, slope_x, slope_y = (
                    planes[row, column, 0],
                    planes[row, column, 1],
                    planes[row, column, 2],
                )
                if attempt in (0, 1):  # a neighbour's plane
                    r, c = row - down * attempt, column - right * (1 - attempt)
                    if not (0 <= r < rows and 0 <= c < columns and wanted[r, c]):
                        continue
                    slope_x, slope_y = planes[r, c, 1], planes[r, c, 2]
                    nearness = planes[r, c, 0] + stride * (slope_x * (column - c) + slope_y * (row - r))
                elif attempt == 2:  # a new one
                    nearness, slope_x, slope_y = abs(_uniform(state)) ** 1.5, 0.0, 0.0
                elif attempt > 2:  # this one, nudged
                    reach = 0.03 ** abs(_uniform(state))
                    nearness += 0.02 * reach * _uniform(state)
                    if attempt == 4:
                        slope_x += slope_range * reach * _uniform(state)
                        slope_y += slope_range * reach * _uniform(state)
                plane = min(max(nearness, 0.0), 1.0), slope_x, slope_y
                cost = _cost(sources, warps, x, y, plane, patch)
                if cost < costs[row, column]:
                    costs[row, column] = cost
                    planes[row, column, 0], planes[row, column, 1], planes[row, column, 2] = plane
    return planes[:, :, 0].copy(), costs
