"""3×3 convolutions by Winograd's F(4×4, 3×3), in float32 (Lavin and Gray, arXiv 1509.09308).

A 6×6 patch and the filter are each transformed to 36 points, at which the convolution is a product. That
gives a 4×4 tile of outputs for a quarter of the multiplications.

Features are held in windows, (images, rows, width, channels), which keep an image's row y at y % rows.
Tiles are numbered across a row, then through the images, and then downwards.
"""

import math
from typing import Any

import numpy as np
from numba.core.registry import cpu_target

from charge.metrics.compiled import borrowing_kernel
from charge.runtime.lane_memory import fill, load, prefetch, store
from charge.runtime.lanes import inlined, maximum

TILE_PX = 4
LANES = 16  # channels in a vector, and in a cache line
_PATCH_PX = 6
_POINTS = _PATCH_PX**2
# The product keeps a group of tiles by a panel of channels in registers. AVX-512's hold four times as much.
_GROUP = 6
_PANEL = 64 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
_BLOCK = 12 * _GROUP  # tiles for each reading of the filters, which are too large for any cache
_POINTS_FROM_TAPS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 that starts on a cache line, so that no vector straddles two."""
    spare = np.zeros(math.prod(shape) + LANES, np.float32)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start - LANES].reshape(shape)


def transform_filters(weight: np.ndarray) -> np.ndarray:
    """(outputs, inputs, 3, 3) as (points, panels, inputs, panel), the order in which they are multiplied."""
    taps = weight.reshape(-1, _PANEL, weight.shape[1], 9).transpose(3, 0, 2, 1)
    filters = aligned_zeros(_POINTS, *taps.shape[1:])
    both_axes = np.kron(_POINTS_FROM_TAPS, _POINTS_FROM_TAPS).astype(np.float32)
    np.matmul(both_axes, taps.reshape(9, -1), out=filters.reshape(_POINTS, -1))
    return filters


def new_scratch(channels: int) -> np.ndarray:
    """Room for one thread's block of tiles, before and after the product."""
    return aligned_zeros(2, _POINTS * _point_stride.py_func(_BLOCK, channels))


@borrowing_kernel
def convolve(
    source: Any, target: Any, height: int, filters: Any, bias: Any, first: int, stop: int, scratch: Any
) -> None:
    """Write tiles `first` to `stop` of `target`, after bias and ReLU. Beyond the image, `source` is zero."""
    inputs, outputs = source.shape[3], target.shape[3]
    patches, products = scratch[0], scratch[1]
    groups = _divide_up(stop - first, _GROUP)
    block = (
        _divide_up(groups, _divide_up(stop - first, _BLOCK)) * _GROUP
    )  # even ones, with no small remainder
    patch_stride, product_stride = _point_stride(block, inputs), _point_stride(block, outputs)
    for start in range(first, stop, block):
        count = min(block, stop - start)
        for index in range(count):
            _transform_patch(source, height, start + index, patches, index * inputs, patch_stride)
        _multiply(patches, patch_stride, inputs, count, filters, products, product_stride)
        for index in range(count):
            _restore_tile(products, index * outputs, product_stride, bias, target, start + index)


@inlined
def row_start(window: Any, image: int, y: int) -> int:
    _, rows, width, channels = window.shape
    return (image * rows + y % rows) * width * channels


@inlined
def _divide_up(count: int, size: int) -> int:
    return (count + size - 1) // size


@inlined
def _point_stride(tiles: int, channels: int) -> int:
    """One line more than is needed, or all 36 points of a tile would compete for one set of the cache."""
    return tiles * channels + LANES


@inlined
def _locate(window: Any, tile: int) -> tuple[int, int, int]:
    """The tile's image, top row and left column."""
    across = _divide_up(window.shape[2], TILE_PX)
    down, image = divmod(tile // across, window.shape[0])
    return image, down * TILE_PX, tile % across * TILE_PX


@inlined
def _points_from_pixels(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    even_1, odd_1, even_2, odd_2 = e - 4 * c, d - 4 * b, e - c, 2 * (d - b)
    at_0, at_infinity = 4 * a - 5 * c + e, 4 * b - 5 * d + f
    return at_0, even_1 + odd_1, even_1 - odd_1, even_2 + odd_2, even_2 - odd_2, at_infinity


@inlined
def _pixels_from_points(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    even_1, odd_1, even_2, odd_2 = b + c, b - c, d + e, d - e
    return a + even_1 + even_2, odd_1 + 2 * odd_2, even_1 + 4 * even_2, odd_1 + 8 * odd_2 + f


@inlined
def _load_six(array: Any, at: int, stride: int) -> Any:
    def nth(index: int) -> Any:
        return load(array, at + index * stride, LANES)

    return nth(0), nth(1), nth(2), nth(3), nth(4), nth(5)


@inlined
def _load_patch_row(source: Any, at: int, left: int, row_is_inside: bool) -> Any:
    _, _, width, channels = source.shape

    def nth(index: int) -> Any:
        x = left - 1 + index
        return load(source, at + x * channels, LANES) if row_is_inside and 0 <= x < width else fill(0, LANES)

    return nth(0), nth(1), nth(2), nth(3), nth(4), nth(5)


@inlined
def _store_each(array: Any, at: int, stride: int, vectors: Any) -> None:
    for index in range(len(vectors)):
        store(array, at + index * stride, vectors[index])


@inlined
def _transform_patch(source: Any, height: int, tile: int, patches: Any, at: int, stride: int) -> None:
    """Along each row, and then in place along each column."""
    image, top, left = _locate(source, tile)
    channels, row_stride = source.shape[3], _PATCH_PX * stride
    for row in range(_PATCH_PX):
        y = top - 1 + row
        start = row_start(source, image, y)
        for channel in range(0, channels, LANES):
            pixels = _load_patch_row(source, start + channel, left, 0 <= y < height)
            _store_each(patches, at + row * row_stride + channel, stride, _points_from_pixels(*pixels))
    for column in range(_PATCH_PX):
        for channel in range(0, channels, LANES):
            start = at + column * stride + channel
            _store_each(
                patches, start, row_stride, _points_from_pixels(*_load_six(patches, start, row_stride))
            )


@inlined
def _restore_tile(products: Any, at: int, stride: int, bias: Any, target: Any, tile: int) -> None:
    """In place along each column, and then along each row."""
    image, top, left = _locate(target, tile)
    width, channels, row_stride = target.shape[2], target.shape[3], _PATCH_PX * stride
    for column in range(_PATCH_PX):
        for channel in range(0, channels, LANES):
            start = at + column * stride + channel
            pixels = _pixels_from_points(*_load_six(products, start, row_stride))
            _store_each(products, start, row_stride, pixels)
    for row in range(TILE_PX):
        start = row_start(target, image, top + row) + left * channels
        for channel in range(0, channels, LANES):
            pixels = _pixels_from_points(*_load_six(products, at + row * row_stride + channel, stride))
            for x in range(TILE_PX):
                if left + x < width:
                    rectified = maximum(pixels[x] + load(bias, channel, LANES), 0)
                    store(target, start + x * channels + channel, rectified)


@inlined
def _multiply(
    patches: Any, patch_stride: int, channels: int, count: int, filters: Any, products: Any, stride: int
) -> None:
    """At each point, (count, inputs) by (inputs, outputs). A last group's spare tiles are never read back."""
    _, panels, inputs, _ = filters.shape
    outputs = panels * _PANEL
    pace = _divide_up(_PANEL, _divide_up(count, _GROUP))  # at which the next panel arrives just in time
    for point in range(_POINTS):
        for panel in range(panels):
            start = (point * panels + panel) * inputs * _PANEL
            for group, tile in enumerate(range(0, count, _GROUP)):
                ahead = start + inputs * (_PANEL + group * pace)
                at = point * patch_stride + tile * channels
                sums = _multiply_group(patches, at, channels, filters, start, ahead, pace)
                _store_each(products, point * stride + tile * outputs + panel * _PANEL, outputs, sums)


@inlined
def _multiply_group(
    patches: Any, at: int, stride: int, filters: Any, start: int, ahead: int, pace: int
) -> Any:
    a = b = c = d = e = f = fill(0, _PANEL)
    for channel in range(filters.shape[2]):
        prefetch(filters, ahead + channel * pace)
        weights = load(filters, start + channel * _PANEL, _PANEL)
        # Unsigned, to spare the test for a negative index.
        a += weights * patches[np.uintp(at + channel)]
        b += weights * patches[np.uintp(at + channel + stride)]
        c += weights * patches[np.uintp(at + channel + 2 * stride)]
        d += weights * patches[np.uintp(at + channel + 3 * stride)]
        e += weights * patches[np.uintp(at + channel + 4 * stride)]
        f += weights * patches[np.uintp(at + channel + 5 * stride)]
    return a, b, c, d, e, f
