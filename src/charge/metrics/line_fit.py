"""The line of least absolute error through tens of millions of points.

The error is convex in the slope and the offset. So its gradient at any point rules out half of that plane,
and bounds how much better the rest can be. Each pass over the data cuts a polygon through its centroid,
until the bound proves the best point optimal.
"""

from collections.abc import Sequence

import numpy as np

from charge.metrics.compiled import kernel
from charge.runtime.parallel import map_threaded

Pairs = Sequence[tuple[np.ndarray, np.ndarray]]  # x and y: finite float32 (N,), in any number of parts

_SAMPLE = 20_000
_TOLERANCE = 1e-11  # of the least error
_ROUNDING = 1e-14  # of the sum of |y|, for a line that fits exactly
_MOST_CUTS = 400  # each takes at least 4/9 of the area, so nothing is left long before


def fit_line(parts: Pairs) -> tuple[float, float]:
    """The slope and offset that minimise the sum of |slope * x + offset - y|."""
    count = sum(len(x) for x, _ in parts)
    rng = np.random.default_rng(0)
    picks = [rng.choice(len(x), min(len(x), -(-_SAMPLE * len(x) // count)), replace=False) for x, _ in parts]
    x, y = (
        np.concatenate([part[side][rows] for part, rows in zip(parts, picks, strict=True)]) for side in (0, 1)
    )
    centre, rounding = float(np.median(x.astype(float))), _ROUNDING * float(np.abs(y).mean(dtype=float))
    line = _minimise([(x, y)], centre, np.array([0, np.median(y)], float), rounding)
    slope, height = _minimise(parts, centre, line, rounding) if count > len(x) else line
    return float(slope), float(height - slope * centre)


def absolute_error(parts: Pairs, slope: float, offset: float) -> float:
    return float(_error_and_gradient(parts, 0.0, np.array([slope, offset], float))[0])


def _minimise(parts: Pairs, centre: float, start: np.ndarray, rounding: float) -> np.ndarray:
    """A line is its slope, and its height at `centre`, which has a quarter or more of the x on each side."""
    count = sum(len(x) for x, _ in parts)
    best, least = np.zeros(2), _error_and_gradient(parts, centre, start)[0]
    spread = absolute_error([(x, x) for x, _ in parts], 0, centre)
    # The optimum's values differ from the start's by twice its error at most, in sum, which gives this box.
    unit = least * np.array([10 / spread if spread else 0, 8 / count])
    polygon = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
    for _ in range(_MOST_CUTS):
        middle = _centroid(polygon)
        error, *gradient = _error_and_gradient(parts, centre, start + unit * middle)
        if error < least:
            best, least = middle, error
        # What each corner's error is at least, less the best error so far.
        excess = (polygon - middle) @ (unit * gradient) + (error - least)
        if excess.min() >= -(_TOLERANCE * least + rounding * count):
            break
        polygon = _clipped(polygon, excess)
    return start + unit * best


def _centroid(polygon: np.ndarray) -> np.ndarray:
    a, b = polygon[1:-1] - polygon[0], polygon[2:] - polygon[0]
    areas = np.abs(a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0])
    return polygon[0] + areas @ (a + b) / (3 * areas.sum()) if areas.any() else polygon.mean(axis=0)


def _clipped(polygon: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The part where `excess`, which is linear and given at the corners, is negative."""
    corners = []
    for this in range(len(polygon)):
        last = this - 1
        if (excess[last] < 0) != (excess[this] < 0):
            share = excess[last] / (excess[last] - excess[this])
            corners.append(polygon[last] + share * (polygon[this] - polygon[last]))
        if excess[this] < 0:
            corners.append(polygon[this])
    return np.array(corners)


def _error_and_gradient(parts: Pairs, centre: float, line: np.ndarray) -> np.ndarray:
    each = map_threaded if len(parts) > 1 else map
    return np.sum(list(each(lambda part: _sums(part[0], part[1], centre, line[0], line[1]), parts)), axis=0)


@kernel
def _sums(
    x: np.ndarray, y: np.ndarray, centre: float, slope: float, height: float
) -> tuple[float, float, float]:
    error = by_slope = by_height = 0.0
    for i in range(len(x)):
        run = x[i] - centre
        residual = slope * run + height - y[i]
        sign = 1.0 if residual > 0 else -1.0
        error += abs(residual)
        by_slope += sign * run
        by_height += sign
    return error, by_slope, by_height
