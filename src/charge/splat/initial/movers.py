"""Where moving things are, when one camera cannot triangulate them.

The prior: each stands upright, facing the camera, on the ground below it. If the camera keeps looking at one
point, it stands near that point.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from charge.geometry.camera import WORLD_UP, Camera
from charge.metrics.statistics import look_at_point
from charge.splat.initial.depth_maps import DepthMap, Picture

_MAX_AIM_ERROR = 0.05  # of the image's width
_FOCUS_RANGE = 0.85, 1.1  # where things may stand, in distances of the focus
_FOOT_QUANTILE = 0.97
_MIN_GROUND_SHARE, _GROUND_TRIES = 0.15, 64
_GROWTH_PER_WIDTH, _SLIVER_SHARE = 0.04, 0.02


@dataclass(frozen=True, eq=False)
class Stage:
    focus: np.ndarray | None  # the point that all cameras look at
    ground_z: float | None  # the height of a level plane that fills a good part of the images

    @classmethod
    def of(cls, maps: Sequence[DepthMap], least_ground_share: float = _MIN_GROUND_SHARE) -> "Stage":
        return cls(
            _focus([depth_map.picture.camera for depth_map in maps]), _ground_z(maps, least_ground_share)
        )

    def ground(self, camera: Camera, pixels: np.ndarray) -> np.ndarray:
        """Its inverse depth at pixels: 0 above the horizon, or if there is none."""
        if self.ground_z is None:
            return np.zeros(pixels.shape[:-1])
        return (_rays(camera, pixels)[..., 2] / (self.ground_z - camera.position[2])).clip(0)

    def ground_on_grid(self, picture: Picture) -> np.ndarray:
        return self.ground(picture.camera, picture.on_grid(picture.camera.pixel_centres()))

    def levelled(self, own: DepthMap) -> np.ndarray:
        """Its inverse depth, with the ground made flat. A short baseline leaves it rough."""
        ground = self.ground_on_grid(own.picture)
        return np.where(
            (ground > 0) & (np.abs(own.inverse_depth - ground) < 0.4 * own.tolerance),
            ground,
            own.inverse_depth,
        )

    def moving(self, own: DepthMap) -> np.ndarray:
        """What could not be matched, and what it is joined to that was matched at an unlikely depth.

        Something that moves steadily can be triangulated very well, and very wrongly.
        """
        camera = own.picture.camera
        pixels, moving = own.picture.on_grid(camera.pixel_centres()), _without_slivers(~own.trusted)
        above = (own.inverse_depth - self.ground(camera, pixels)) / own.tolerance
        unlikely = above < -1
        if self.focus is not None:
            ahead, reach = _ahead(camera, pixels, self.focus)
            unlikely |= (above > 1) & (own.inverse_depth * _FOCUS_RANGE[0] * reach > ahead)
        moving = ndimage.binary_propagation(moving, mask=unlikely | moving)
        if self.ground_z is not None:
            steps = max(round(_GROWTH_PER_WIDTH * moving.shape[1]), 1)
            moving = ndimage.binary_dilation(
                moving, iterations=steps, mask=(np.abs(above) > 1) | ~own.trusted
            )
        return ndimage.binary_fill_holes(moving)

    def place(
        self, background: np.ndarray, moving: np.ndarray, camera: Camera, pixels: np.ndarray
    ) -> np.ndarray:
        """The background's inverse depth at pixels, with each connected part of `moving` standing in it."""
        ahead, reach = _ahead(camera, pixels, camera.position if self.focus is None else self.focus)
        support = background if self.ground_z is None else self.ground(camera, pixels)
        labels, _ = ndimage.label(moving)
        placed = background.copy()
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            part = labels[box] == label
            nearness = np.quantile(support[box][part] / ahead[box][part], _FOOT_QUANTILE)
            if self.focus is not None:
                hanging = nearness * reach < 1 / _FOCUS_RANGE[1] or self.ground_z is None
                nearness = 1 / reach if hanging else min(nearness, 1 / (_FOCUS_RANGE[0] * reach))
            floor = 0 if self.ground_z is None else support[box][part]
            placed[box][part] = np.maximum(floor, nearness * ahead[box][part]).clip(background.min())
        return placed


def _without_slivers(unmatched: np.ndarray) -> np.ndarray:
    """Along edges and at the image's border, a match fails for want of a second view."""
    labels, _ = ndimage.label(ndimage.binary_opening(unmatched))
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    small = np.bincount(labels.ravel())[border] < _SLIVER_SHARE * labels.size
    return ~np.isin(labels, [0, *border[small]])


def _rays(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    return camera.lift(pixels, np.full(pixels.shape[:-1], np.inf))[..., :3]


def _ahead(camera: Camera, pixels: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, float]:
    """How far rays get for a unit of depth, and how far a point is, in the direction that things face."""
    axis = camera.world_from_camera[:3, 2]
    facing = axis - WORLD_UP * (axis @ WORLD_UP) * (
        abs(axis @ WORLD_UP) < 0.7
    )  # unless it is seen from above
    return np.maximum(_rays(camera, pixels) @ facing, 0.1), float((point - camera.position) @ facing)


def _focus(cameras: Sequence[Camera]) -> np.ndarray | None:
    point = look_at_point(np.array([camera.world_from_camera for camera in cameras]))
    if point is None:
        return None
    errors = [np.linalg.norm(c.project(point)[0] - c.K[:2, 2]) / c.width for c in cameras]
    return point if np.max(errors) < _MAX_AIM_ERROR else None


def _ground_z(maps: Sequence[DepthMap], least_share: float) -> float | None:
    """The height that most matches agree with."""
    parts = []
    for own in maps:
        points, height = own.points()[own.trusted], own.picture.camera.position[2]
        rise = points[:, 2] - points[:, 3] * height
        parts.append(np.column_stack([points[:, 3], rise, np.tile([height, own.tolerance], (len(rise), 1))]))
    table = np.concatenate(parts)
    inverse_depth, rise, height, tolerance = table[(table[:, 0] > table[:, 3]) & (table[:, 1] < 0)].T
    if not len(rise):
        return None
    heights = height + rise / inverse_depth
    agreeing = max(
        (
            np.abs(inverse_depth - rise / (z - height)) < 0.3 * tolerance
            for z in np.quantile(heights, np.linspace(0, 1, _GROUND_TRIES))
        ),
        key=np.count_nonzero,
    )
    return float(np.median(heights[agreeing])) if agreeing.sum() > least_share * len(table) else None
