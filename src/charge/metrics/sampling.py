"""Reading an image at scattered (N, 2) positions, in pixels, x then y. A position may be NaN or outside."""

from typing import NamedTuple

import numpy as np

_DIRECTIONS = np.array([[1, 0], [0, 1], [1, 1], [1, -1]])


class Tally(NamedTuple):
    """Of the pixels that could be judged, how many are wrong."""

    wrong: int
    judged: int

    @classmethod
    def of(cls, wrong: np.ndarray, judged: np.ndarray) -> "Tally":
        return cls(int(np.count_nonzero(wrong & judged)), int(np.count_nonzero(judged)))


def pick_pixels(region: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """The centres of a boolean region's pixels: all of them, or `count` at random."""
    indices = np.flatnonzero(region)
    if len(indices) > count:
        indices = np.sort(np.random.default_rng(seed).choice(indices, count, replace=False))
    rows, columns = np.divmod(indices, region.shape[1])
    return np.column_stack([columns, rows]) + 0.5


def nearest(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The value of the pixel that holds each position, or of the closest one on the border."""
    x, y = _indices(pixels, image.shape[1] - 1, image.shape[0] - 1)
    return _at(image, y * image.shape[1] + x)


def interpolate(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Bilinear values, extended linearly beyond the outermost pixel centres."""
    height, width = image.shape[:2]
    x, y = _indices(pixels - 0.5, max(width - 2, 0), max(height - 2, 0))
    shape = (-1,) + (1,) * (image.ndim - 2)
    across, down = (pixels[:, 0] - 0.5 - x).reshape(shape), (pixels[:, 1] - 0.5 - y).reshape(shape)
    upper_left, right, below = y * width + x, int(width > 1), width * (height > 1)
    upper, lower = (
        _at(image, left) * (1 - across) + _at(image, left + right) * across
        for left in (upper_left, upper_left + below)
    )
    return upper * (1 - down) + lower * down


def roughness(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The largest second difference through each position, in any direction and channel.

    It is 0 where the image is linear, as a plane's inverse depth is, and at least the jump at an edge, so it
    bounds what `interpolate` can get wrong. It is inf where a neighbour is outside the image.
    """
    height, width = image.shape[:2]
    x, y = _indices(pixels, width - 1, height - 1)
    inside = (np.minimum(x, y) > 0) & (x < width - 1) & (y < height - 1)
    values, centre = np.atleast_3d(image), (y * width + x)[inside]
    offsets = (_DIRECTIONS @ [1, width])[:, None]
    bends = _at(values, centre + offsets) + _at(values, centre - offsets) - 2 * _at(values, centre)
    result = np.full(len(pixels), np.inf)
    result[inside] = np.maximum.reduce([*np.abs(bends).max(axis=0).T])
    return result


def length(vectors: np.ndarray) -> np.ndarray:
    # Several times faster than numpy.linalg.norm over a short last axis.
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _at(image: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Pixels by their number, row by row. This is several times faster than `image[y, x]`."""
    return image.reshape(-1, *image.shape[2:]).take(indices, axis=0)


def _indices(pixels: np.ndarray, last_x: int, last_y: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.fmax(pixels[:, 0], 0), np.fmax(pixels[:, 1], 0)  # fmax turns NaN into 0
    return np.minimum(x, last_x).astype(np.intp), np.minimum(y, last_y).astype(np.intp)
