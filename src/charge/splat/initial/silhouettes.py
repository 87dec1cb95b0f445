"""Initial points for an object that was cut out and put over a plain colour, as in D-NeRF.

Its camera jumps about while it moves, so no two views match. Their outlines still bound where it can be.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from charge.data.view import View
from charge.geometry.sampling import farthest_points
from charge.metrics.sampling import length, nearest, pick_pixels
from charge.metrics.statistics import look_at_point
from charge.splat.initial.depth_maps import Picture

_VIEWS, _PIXELS, _DEPTHS = 32, 40_000, 48
_LEAST_BACKGROUND_SHARE = 0.1
_LEAST_SPREAD = 0.5  # of the cameras' distance; closer together, outlines say little of depth
_SLACK = 0.1  # a ray ends where its share of outlines first comes this close to its best
_STILL_SHARE = 0.9


def points_in_outlines(
    views: Sequence[View], count: int, instants_s: Sequence[float], seed: int
) -> list[np.ndarray] | None:
    """The columns of `Points`, or None unless the cameras surround an object on a stated background."""
    if (background := views[0].background) is None:
        return None
    poses = np.array([view.camera.world_from_camera for view in views])
    positions, focus = poses[:, :3, 3], look_at_point(poses)
    if focus is None or length(np.ptp(positions, axis=0)) < _LEAST_SPREAD * length(positions - focus).mean():
        return None
    pictures = [Picture.of(views[row], _PIXELS) for row in farthest_points(positions, _VIEWS).tolist()]
    outlines = [ndimage.binary_fill_holes((own.rgb != background).any(axis=2)) for own in pictures]
    if not 0 < np.mean([outline.mean() for outline in outlines]) < 1 - _LEAST_BACKGROUND_SHARE:
        return None
    parts = []
    for own, outline in zip(pictures, outlines, strict=True):
        pixels = pick_pixels(outline, max(count // len(pictures), 1), seed)
        distance = float(length(own.camera.position - focus))
        depths_z = distance * np.linspace(0.5, 1.5, _DEPTHS)
        along = own.camera.lift(pixels[:, None].repeat(_DEPTHS, axis=1), np.tile(depths_z, (len(pixels), 1)))
        shares = _share_of_outlines(along.reshape(-1, 4), pictures, outlines).reshape(-1, _DEPTHS)
        steps = np.argmax(shares >= shares.max(axis=1, keepdims=True) - _SLACK, axis=1)
        rows = np.arange(len(pixels))
        time_s = min(instants_s, key=lambda instant_s: abs(instant_s - own.view.time))
        parts.append(
            (
                along[rows, steps, :3] / along[rows, steps, 3:],
                nearest(own.rgb, pixels) / 255,
                depths_z[steps],
                np.full(len(pixels), time_s),
                shares.max(axis=1) < _STILL_SHARE,
            )
        )
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _share_of_outlines(
    points_world: np.ndarray, pictures: Sequence[Picture], outlines: Sequence[np.ndarray]
) -> np.ndarray:
    inside = np.zeros(len(points_world))
    for own, outline in zip(pictures, outlines, strict=True):
        pixels, _ = own.camera.project(points_world)
        inside += own.camera.contains(pixels) & nearest(outline, pixels)
    return inside / len(pictures)
