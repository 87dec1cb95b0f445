"""Choosing a few of many points."""

import numpy as np

_TIE_TOLERANCE = 1e-6  # relative. Rounding error must not choose between a grid's equal distances


def farthest_points(points: np.ndarray, count: int, first: int | None = None) -> np.ndarray:
    """Up to `count` rows of (N, D) points, each farthest from those before. The first is the most central."""
    if first is None:
        from_middle = np.linalg.norm(points - points.mean(axis=0), axis=1)
        first = _first_largest(from_middle.max() - from_middle)
    chosen, distances = [first], np.linalg.norm(points - points[first], axis=1)
    while len(chosen) < count and distances.max() > 0:
        chosen.append(_first_largest(distances))
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.array(chosen)


def _first_largest(values: np.ndarray) -> int:
    return int(np.argmax(values >= values.max() * (1 - _TIE_TOLERANCE)))
