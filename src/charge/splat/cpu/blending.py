"""Alpha blending of one band of the image, front to back, and its gradients, back to front.

A band is cut into tiles of one vector each. Every splat visits only the tiles that its ellipse meets, and
keeps its sums in registers while it does, so it pays for adding up lanes once a band and not once a tile.
The background is a tuple, so that each number of channels gets code of its own.
"""

from math import e, log2
from typing import Any

import numpy as np

from charge.metrics.compiled import kernel
from charge.runtime.lane_memory import fill, load, prefetch, store
from charge.runtime.lanes import any_lane, exp2, inlined, maximum, minimum, total, where
from charge.splat.conventions import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE
from charge.splat.cpu import bands
from charge.splat.cpu.bands import BAND_ROWS, FEATURES, LINE, OPACITY, P_PER_X, P_PER_Y, Q_PER_Y, Arrays, X, Y
from charge.splat.cpu.threads import shared_range, team_kernel

TILE_COLUMNS = 4
LANES = TILE_COLUMNS * BAND_ROWS
_LANE_X = np.tile(np.arange(TILE_COLUMNS, dtype=np.float32), BAND_ROWS)
_LANE_Y = np.repeat(np.arange(BAND_ROWS, dtype=np.float32), TILE_COLUMNS)
_AHEAD = 12  # members, for the cache
_LOG2_FALLOFF = -0.5 * log2(e)


@inlined
def _aligned_zeros(vectors: int) -> np.ndarray:
    """A vector that straddles two cache lines takes twice as long to move."""
    padded = np.zeros((vectors + 1) * LANES, np.float32)
    return padded[(-np.int64(padded.ctypes.data) & 63) // 4 :]


@inlined
def _pixel(tile: int, lane: int, top: int) -> tuple[int, int]:
    return top + lane // TILE_COLUMNS, tile * TILE_COLUMNS + lane % TILE_COLUMNS


@inlined
def _in_band(splats: np.ndarray, row: int, top: int) -> Any:
    """What `_in_tile` needs of a splat, with everything that is the same along a band worked out."""
    dy = load(_LANE_Y, 0, LANES) + (np.float32(top + 0.5) - splats[row, Y])
    p_per_x = splats[row, P_PER_X]
    p_at_x = dy * splats[row, P_PER_Y] + load(_LANE_X, 0, LANES) * p_per_x
    return (
        p_at_x,
        dy * splats[row, Q_PER_Y],
        np.float32(0.5) - splats[row, X],
        p_per_x,
        splats[row, OPACITY],
    )


@inlined
def _in_tile(splat: Any, tile: int) -> Any:
    """The pixels' coordinates p and q, and their alpha before any limit."""
    p_at_x, q, first_dx, p_per_x, opacity = splat
    p = p_at_x + (np.float32(tile * TILE_COLUMNS) + first_dx) * p_per_x
    return p, q, opacity * exp2(maximum((p * p + q * q) * _LOG2_FALLOFF, -64.0))


@team_kernel
def blend(counter: np.ndarray, binned: Arrays, background: Any, trace: Arrays, out: Arrays) -> None:
    for band in shared_range(counter, len(trace[1]), 1, 1):
        _blend_band(band, binned, background, trace, out)


@kernel
def _blend_band(band: int, binned: Arrays, background: Any, trace: Arrays, out: Arrays) -> None:
    """Draw a band, and leave in `trace` what the backward pass starts from.

    That is each member's range of tiles and, for each pixel, its final transmittance and the place in the
    band of the member at which it stopped.
    """
    splats, starts, members = binned
    tile_ranges, transmittances, stops = trace
    image, alphas = out
    (height, width, _), channels = image.shape, len(background)
    tiles, top = stops.shape[1], band * BAND_ROWS
    clear, stop_at, blended = _aligned_zeros(tiles), _aligned_zeros(tiles), _aligned_zeros(tiles * channels)
    is_open = np.ones(tiles, np.int32)
    for tile in range(tiles):
        rows_left, columns_left = height - top, width - tile * TILE_COLUMNS
        inside = (load(_LANE_Y, 0, LANES) < rows_left) & (load(_LANE_X, 0, LANES) < columns_left)
        store(stop_at, tile * LANES, where(inside, fill(np.inf, LANES), 0.0))
        store(clear, tile * LANES, fill(1.0, LANES))

    # In a loop of its own, the slow square roots and cache misses of many members overlap.
    for slot in range(starts[band], starts[band + 1]):
        prefetch(splats, members[min(slot + 2 * _AHEAD, len(members) - 1), 0] * splats.shape[1])
        left, right = bands.columns_reached(splats, members[slot, 0], top, width)
        tile_ranges[slot, 0] = (left // TILE_COLUMNS) * (left <= right)
        tile_ranges[slot, 1] = (right // TILE_COLUMNS + 1) * (left <= right)

    for slot in range(starts[band], starts[band + 1]):
        first, end = np.int64(tile_ranges[slot, 0]), np.int64(tile_ranges[slot, 1])
        while first < end and not is_open[first]:
            first += 1
        while first < end and not is_open[end - 1]:
            end -= 1
        tile_ranges[slot, 0], tile_ranges[slot, 1] = first, end
        if first == end:
            continue
        row, place = members[slot, 0], np.float32(slot - starts[band])
        splat = _in_band(splats, row, top)
        for tile in range(first, end):
            _, _, alpha = _in_tile(splat, tile)
            before, stop = load(clear, tile * LANES, LANES), load(stop_at, tile * LANES, LANES)
            weight = where(alpha >= MIN_ALPHA, minimum(alpha, MAX_ALPHA), 0.0) * before
            stop = where(before - weight <= MIN_TRANSMITTANCE, minimum(stop, place), stop)
            weight = where(stop > place, weight, 0.0)
            store(clear, tile * LANES, before - weight)
            store(stop_at, tile * LANES, stop)
            is_open[tile] = any_lane(stop > place)
            for channel in range(channels):
                at = (tile * channels + channel) * LANES
                store(blended, at, load(blended, at, LANES) + weight * splats[row, FEATURES + channel])

    for tile in range(tiles):
        store(transmittances, (band * tiles + tile) * LANES, load(clear, tile * LANES, LANES))
        store(stops, (band * tiles + tile) * LANES, load(stop_at, tile * LANES, LANES))
        for lane in range(LANES):
            y, x = _pixel(tile, lane, top)
            if y < height and x < width:
                through = transmittances[band, tile, lane]
                alphas[y, x] = 1 - through
                for channel in range(channels):
                    at = (tile * channels + channel) * LANES + lane
                    image[y, x, channel] = blended[at] + through * background[channel]


@team_kernel
def blend_backward(
    counter: np.ndarray, binned: Arrays, background: Any, trace: Arrays, given: Arrays, sums: np.ndarray
) -> None:
    for band in shared_range(counter, len(trace[1]), 1, 1):
        _blend_band_backward(band, binned, background, trace, given, sums)


@kernel
def _blend_band_backward(
    band: int, binned: Arrays, background: Any, trace: Arrays, given: Arrays, sums: np.ndarray
) -> None:
    """From the gradients `given` for the image and alpha to a row of `sums` for each of a band's members."""
    splats, starts, members = binned
    tile_ranges, transmittances, stops = trace
    d_image, d_alphas = given
    (height, width, _), channels = d_image.shape, len(background)
    tiles, top = stops.shape[1], band * BAND_ROWS
    # `behind` is the part of the loss that shows through the current splat, and scales with 1 - its alpha.
    clear, stop_at, behind = _aligned_zeros(tiles), _aligned_zeros(tiles), _aligned_zeros(tiles)
    d_blended, d_features = _aligned_zeros(tiles * channels), _aligned_zeros(channels)
    for tile in range(tiles):
        store(clear, tile * LANES, load(transmittances, (band * tiles + tile) * LANES, LANES))
        store(stop_at, tile * LANES, load(stops, (band * tiles + tile) * LANES, LANES))
        for lane in range(LANES):
            y, x = _pixel(tile, lane, top)
            if y < height and x < width:
                d_left = -d_alphas[y, x]
                for channel in range(channels):
                    d_blended[(tile * channels + channel) * LANES + lane] = d_image[y, x, channel]
                    d_left += d_image[y, x, channel] * background[channel]
                behind[tile * LANES + lane] = d_left * transmittances[band, tile, lane]

    zero = fill(0.0, LANES)
    for slot in range(starts[band + 1] - 1, starts[band] - 1, -1):
        if slot >= _AHEAD:
            prefetch(splats, members[slot - _AHEAD, 0] * splats.shape[1])
            prefetch(sums, members[slot - _AHEAD, 1] * sums.shape[1])
        pair = members[slot, 1]
        for column in range(0, sums.shape[1], LINE):
            store(sums, pair * sums.shape[1] + column, fill(0.0, LINE))
        if tile_ranges[slot, 0] == tile_ranges[slot, 1]:
            continue
        row, place = members[slot, 0], np.float32(slot - starts[band])
        splat = _in_band(splats, row, top)
        q, sum_1, sum_p, sum_pp = splat[1], zero, zero, zero
        for tile in range(tile_ranges[slot, 0], tile_ranges[slot, 1]):
            p, _, alpha = _in_tile(splat, tile)
            drawn = (alpha >= MIN_ALPHA) & (load(stop_at, tile * LANES, LANES) > place)
            capped = where(drawn, minimum(alpha, MAX_ALPHA), 0.0)
            undo = 1.0 / (1.0 - capped)
            before = load(clear, tile * LANES, LANES) * undo
            weight, d_weight = capped * before, zero
            for channel in range(channels):
                d_pixels = load(d_blended, (tile * channels + channel) * LANES, LANES)
                d_weight += d_pixels * splats[row, FEATURES + channel]
                at = channel * LANES
                store(d_features, at, load(d_features, at, LANES) + weight * d_pixels)
            own, hidden = weight * d_weight, load(behind, tile * LANES, LANES)
            store(clear, tile * LANES, before)
            store(behind, tile * LANES, hidden + own)
            d_log_alpha = where(alpha <= MAX_ALPHA, own - hidden * capped * undo, 0.0)
            sum_1 += d_log_alpha
            sum_p += d_log_alpha * p
            sum_pp += d_log_alpha * p * p
        # A lane's q is the same in every tile, so it factors out of the sums.
        sums[pair, bands.SUM_1], sums[pair, bands.SUM_Q] = total(sum_1), total(sum_1 * q)
        sums[pair, bands.SUM_P], sums[pair, bands.SUM_PQ] = total(sum_p), total(sum_p * q)
        sums[pair, bands.SUM_PP], sums[pair, bands.SUM_QQ] = total(sum_pp), total(sum_1 * q * q)
        for channel in range(channels):
            sums[pair, bands.SUM_FEATURES + channel] = total(load(d_features, channel * LANES, LANES))
            store(d_features, channel * LANES, zero)
