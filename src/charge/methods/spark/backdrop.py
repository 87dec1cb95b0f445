"""The best guess at the colour of what no training view saw."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from charge.data.view import View
from charge.geometry.sampling import farthest_points

_VIEWS, _PIXELS_A_VIEW = 9, 1500
# How far a colour carries. Scenery changes with elevation much faster than around the horizon.
_ELEVATION_RADIANS, _ANGLE_RADIANS = 0.08, 0.4


def guessed_colours(directions: np.ndarray, views: Sequence[View]) -> np.ndarray:
    """(N, 3) what the views show in about those directions, as far as direction foretells colour in them."""
    rows = farthest_points(np.array([view.camera.position for view in views]), _VIEWS)
    rays, colours = map(np.concatenate, zip(*(_sampled(views[row]) for row in rows.tolist()), strict=True))
    directions = _unit(directions)
    elevations = np.arcsin(rays[:, 2])
    rise = (np.arcsin(directions[:, 2:]) - elevations) / _ELEVATION_RADIANS
    turn = np.arccos((directions @ rays.T).clip(-1, 1)) / _ANGLE_RADIANS
    nearby, mean = softmax(-0.5 * (rise**2 + turn**2), axis=1) @ colours, colours.mean(axis=0)
    return mean + _correlation(colours, elevations // _ELEVATION_RADIANS) * (nearby - mean)


def _sampled(view: View) -> tuple[np.ndarray, np.ndarray]:
    camera = view.camera
    stride = max(round((camera.width * camera.height / _PIXELS_A_VIEW) ** 0.5), 1)
    pixels = camera.pixel_centres()[::stride, ::stride].reshape(-1, 2)
    rays = camera.lift(pixels, np.full(len(pixels), np.inf))[:, :3]
    return _unit(rays), view.rgb()[::stride, ::stride].reshape(-1, 3) / 255


def _correlation(colours: np.ndarray, bands: np.ndarray) -> float:
    """Between the colours and the means of their bands, from 0 to 1."""
    within = sum(
        colours[bands == band].var(axis=0).sum() * np.mean(bands == band) for band in np.unique(bands)
    )
    return max(1 - within / max(colours.var(axis=0).sum(), 1e-12), 0) ** 0.5


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).clip(-1, 1)
