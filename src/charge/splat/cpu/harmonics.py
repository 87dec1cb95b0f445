"""Colour from spherical harmonics, with a Gaussian's 48 coefficients in one vector.

On the unit sphere every harmonic up to degree 3 is a product of three affine functions of the direction.
So one table gives all their values at once and, by the product rule, their gradients.
"""

from math import pi, sqrt
from typing import Any

import numpy as np

from charge.metrics.compiled import kernel
from charge.splat.cpu.lane_memory import fill, load, load_first, store_first
from charge.splat.cpu.lanes import inlined, total, where
from charge.splat.cpu.threads import ROWS_PER_TASK, shared_range
from charge.splat.cpu.vectors import Vector, dot, mix

_WIDTH = 48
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
def _weights(factor: int, term: int) -> Any:
    return load(_FACTORS, (4 * factor + term) * _WIDTH, _WIDTH)


@inlined
def _factor(factor: int, direction: Vector) -> Any:
    x, y, z = direction
    return _weights(factor, 3) + _weights(factor, 0) * x + _weights(factor, 1) * y + _weights(factor, 2) * z


@inlined
def _slope(term: int, d_factors: Vector) -> Any:
    return total(dot(d_factors, (_weights(0, term), _weights(1, term), _weights(2, term))))


@inlined
def _direction(means: np.ndarray, row: int, position: Vector) -> tuple[Vector, float]:
    x, y, z = means[row, 0] - position[0], means[row, 1] - position[1], means[row, 2] - position[2]
    nearness = 1.0 / sqrt(x * x + y * y + z * z)
    return (x * nearness, y * nearness, z * nearness), nearness


@kernel
def shade(
    counter: np.ndarray, position: Vector, degree: int, inputs: tuple[np.ndarray, ...], colours: np.ndarray
) -> None:
    means, harmonics, radii_px = inputs
    stored, used = 3 * harmonics.shape[1], 3 * (degree + 1) ** 2
    channel_of_lane = load(_CHANNEL_OF_LANE, 0, _WIDTH)
    for row in shared_range(counter, len(means), 1, ROWS_PER_TASK):
        terms = fill(0.0, _WIDTH)
        if radii_px[row, 0] > 0:
            direction, _ = _direction(means, row, position)
            basis = _factor(0, direction) * _factor(1, direction) * _factor(2, direction)
            terms = basis * load_first(harmonics, row * stored, used, _WIDTH)
        for channel in range(3):
            colours[row, channel] = max(0.5 + total(where(channel_of_lane == channel, terms, 0.0)), 0.0)


@kernel
def shade_backward(
    counter: np.ndarray,
    position: Vector,
    degree: int,
    inputs: tuple[np.ndarray, ...],
    colours: np.ndarray,
    d_colours: np.ndarray,
    d_means: np.ndarray,
    d_harmonics: np.ndarray,
) -> None:
    """Fills `d_harmonics`, and adds to `d_means`."""
    means, harmonics, radii_px = inputs
    stored, used = 3 * harmonics.shape[1], 3 * (degree + 1) ** 2
    channel_of_lane = load(_CHANNEL_OF_LANE, 0, _WIDTH)
    for row in shared_range(counter, len(means), 1, ROWS_PER_TASK):
        d_terms = fill(0.0, _WIDTH)
        store_first(d_harmonics, row * stored, stored, d_terms)
        if radii_px[row, 0] == 0:
            continue
        for channel in range(3):
            d_colour = d_colours[row, channel] * np.float32(colours[row, channel] > 0)
            d_terms = where(channel_of_lane == channel, d_colour, d_terms)
        direction, nearness = _direction(means, row, position)
        a, b, c = _factor(0, direction), _factor(1, direction), _factor(2, direction)
        store_first(d_harmonics, row * stored, used, d_terms * a * b * c)

        d_basis = d_terms * load_first(harmonics, row * stored, used, _WIDTH)
        d_factors = d_basis * b * c, d_basis * a * c, d_basis * a * b
        d_direction = _slope(0, d_factors), _slope(1, d_factors), _slope(2, d_factors)
        d_mean = mix(nearness, d_direction, -nearness * dot(d_direction, direction), direction)
        for axis in range(3):
            d_means[row, axis] += d_mean[axis]
