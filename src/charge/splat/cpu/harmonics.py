"""Colour from spherical harmonics, with a Gaussian's 48 coefficients in three vectors.

On the unit sphere every harmonic up to degree 3 is a product of three affine functions of the direction.
So one table gives all their values at once and, by the product rule, their gradients.
"""

from math import pi, sqrt
from typing import Any

import numpy as np

from charge.runtime.lane_memory import fill, load, load_first, prefetch, store_first
from charge.runtime.lanes import inlined, total, where
from charge.splat.cpu.threads import ROWS_PER_TASK, Arrays, shared_range, team_kernel
from charge.splat.cpu.vectors import Vector, dot, mix, times

_WIDTH = 48
_LANES = 16
_AHEAD = 768  # floats. Processors do not fetch ahead of masked loads and stores on their own
_CHANNEL_OF_LANE = np.tile(np.arange(3, dtype=np.float32), 16)


def _factor_table() -> np.ndarray:
    """(3 factors, the weights of x, y, z and 1, 48 lanes), in the order and signs of 3DGS files."""
    x, y, z, one = np.eye(4)
    r3, r5 = sqrt(3), sqrt(5)
    harmonics = [  # pi times the square of the norm, and the factors
        (1 / 4, one, one, one),
        (3 / 4, -y, one, one),
        (3 / 4, z, one, one),
        (3 / 4, -x, one, one),
        (15 / 4, x, y, one),
        (15 / 4, -y, z, one),
        (5 / 16, r3 * z - one, r3 * z + one, one),
        (15 / 4, -x, z, one),
        (15 / 16, x - y, x + y, one),
        (35 / 32, -y, r3 * x - y, r3 * x + y),
        (105 / 4, x, y, z),
        (21 / 32, -y, r5 * z - one, r5 * z + one),
        (7 / 16, z, r5 * z - r3 * one, r5 * z + r3 * one),
        (21 / 32, -x, r5 * z - one, r5 * z + one),
        (105 / 16, z, x - y, x + y),
        (35 / 32, -x, x - r3 * y, x + r3 * y),
    ]
    table = np.array([(sqrt(square / pi) * a, b, c) for square, a, b, c in harmonics], np.float32)
    return np.ascontiguousarray(table.repeat(3, axis=0).transpose(1, 2, 0))


_FACTORS = _factor_table()


@inlined
def _weights(factor: int, first: int) -> Vector:
    """Of x, y and z, in the lanes from `first` on."""
    at = 4 * factor * _WIDTH + first
    return (
        load(_FACTORS, at, _LANES),
        load(_FACTORS, at + _WIDTH, _LANES),
        load(_FACTORS, at + 2 * _WIDTH, _LANES),
    )


@inlined
def _factor(factor: int, first: int, direction: Vector) -> Any:
    return load(_FACTORS, (4 * factor + 3) * _WIDTH + first, _LANES) + dot(_weights(factor, first), direction)


@inlined
def _direction(means: np.ndarray, row: int, position: Vector) -> tuple[Vector, Any]:
    x, y, z = means[row, 0] - position[0], means[row, 1] - position[1], means[row, 2] - position[2]
    nearness = 1.0 / sqrt(x * x + y * y + z * z)
    return (np.float32(x * nearness), np.float32(y * nearness), np.float32(z * nearness)), np.float32(
        nearness
    )


@team_kernel
def shade(counter: np.ndarray, position: Vector, degree: int, inputs: Arrays, colours: np.ndarray) -> None:
    means, harmonics, radii_px = inputs
    stored, used = 3 * harmonics.shape[1], 3 * (degree + 1) ** 2
    for row in shared_range(counter, len(means), 1, ROWS_PER_TASK):
        red = green = blue = fill(0.0, _LANES)
        if radii_px[row, 0] > 0:
            direction, _ = _direction(means, row, position)
            for first in range(0, used, _LANES):
                prefetch(harmonics, row * stored + first + _AHEAD)
                basis = (
                    _factor(0, first, direction) * _factor(1, first, direction) * _factor(2, first, direction)
                )
                terms = basis * load_first(harmonics, row * stored + first, used - first, _LANES)
                channel = load(_CHANNEL_OF_LANE, first, _LANES)
                red += where(channel == 0, terms, 0.0)
                green += where(channel == 1, terms, 0.0)
                blue += where(channel == 2, terms, 0.0)
        for index, terms in enumerate((red, green, blue)):
            colour = np.float32(0.5) + total(terms)
            colours[row, index] = max(colour, np.float32(0))
            if not abs(colour) < np.inf:  # `isfinite` subtracts, which reassociation folds away
                radii_px[row, 0] = -1


@team_kernel
def shade_backward(
    counter: np.ndarray,
    position: Vector,
    degree: int,
    inputs: Arrays,
    colours: np.ndarray,
    d_colours: np.ndarray,
    d_means: np.ndarray,
    d_harmonics: np.ndarray,
) -> None:
    """Fills `d_harmonics`, and adds to `d_means`."""
    means, harmonics, radii_px = inputs
    stored, used = 3 * harmonics.shape[1], 3 * (degree + 1) ** 2
    zero = fill(0.0, _LANES)
    for row in shared_range(counter, len(means), 1, ROWS_PER_TASK):
        for first in range(0, stored, _LANES):
            prefetch(harmonics, row * stored + first + _AHEAD)
            prefetch(d_harmonics, row * stored + first + _AHEAD)
            store_first(d_harmonics, row * stored + first, stored - first, zero)
        if radii_px[row, 0] == 0:
            continue
        lit = colours[row, 0] > 0, colours[row, 1] > 0, colours[row, 2] > 0
        d_red, d_green, d_blue = times((d_colours[row, 0], d_colours[row, 1], d_colours[row, 2]), lit)
        direction, nearness = _direction(means, row, position)
        slopes = zero, zero, zero
        for first in range(0, used, _LANES):
            channel, at = load(_CHANNEL_OF_LANE, first, _LANES), row * stored + first
            d_terms = where(channel == 0, d_red, where(channel == 1, d_green, zero + d_blue))
            a, b, c = _factor(0, first, direction), _factor(1, first, direction), _factor(2, first, direction)
            store_first(d_harmonics, at, used - first, d_terms * a * b * c)
            d_basis = d_terms * load_first(harmonics, at, used - first, _LANES)
            slopes = mix(1.0, slopes, d_basis * b * c, _weights(0, first))
            slopes = mix(1.0, slopes, d_basis * a * c, _weights(1, first))
            slopes = mix(1.0, slopes, d_basis * a * b, _weights(2, first))
        d_direction = total(slopes[0]), total(slopes[1]), total(slopes[2])
        d_mean = mix(nearness, d_direction, -nearness * dot(d_direction, direction), direction)
        for axis in range(3):
            d_means[row, axis] += d_mean[axis]
