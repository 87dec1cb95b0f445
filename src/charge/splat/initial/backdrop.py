"""A coarse sphere beyond everything, so that what no training view saw is not black."""

import numpy as np
from scipy.spatial import KDTree

from charge.splat.initial.points import Points

_COUNT = 1000
_NEAREST_SHARE = 0.02


def backdrop(points: Points, centre: np.ndarray) -> Points:
    """Each has the mean colour of the points in about its direction, and no depth, since no view holds it."""
    offsets = points.positions - centre
    distances = np.linalg.norm(offsets, axis=1)
    heights = (np.arange(_COUNT) + 0.5) * 2 / _COUNT - 1
    angles, level = np.arange(_COUNT) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - heights**2)
    directions = np.column_stack([level * np.cos(angles), level * np.sin(angles), heights])
    ranks = np.arange(1, 2 + int(_NEAREST_SHARE * len(points)))
    colours = points.colours[KDTree(offsets / distances[:, None]).query(directions, ranks)[1]].mean(axis=1)
    positions = centre + 2 * distances.max() * directions
    return Points(
        positions,
        colours,
        np.full(_COUNT, np.inf),
        np.full(_COUNT, points.times_s[0]),
        np.zeros(_COUNT, bool),
    )
