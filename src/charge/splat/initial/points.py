"""Turning depth maps of the training views into one cloud of points."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from charge.data.view import View
from charge.errors import NoDepthError
from charge.splat.initial.depth_maps import DepthMap
from charge.splat.initial.fusion import fill_holes, first_sightings
from charge.splat.initial.matching import REMEDY, Matcher
from charge.splat.initial.movers import Stage
from charge.splat.initial.silhouettes import points_in_outlines

_SKY_DEPTHS = 200  # the sky stands this many times farther away than the near part of the scene
_MIN_MEASURED = 30


@dataclass(frozen=True, eq=False)
class Points:
    positions: np.ndarray  # (N, 3), in the world
    colours: np.ndarray  # (N, 3), from 0 to 1
    depths_z: np.ndarray  # (N,), in the view that each came from
    times_s: np.ndarray  # (N,), of that view
    changing: np.ndarray  # (N,): whether its pixel differs between the matched instants

    def __len__(self) -> int:
        return len(self.positions)

    def select(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        parts = parts or [
            cls(np.empty((0, 3)), np.empty((0, 3)), np.empty(0), np.empty(0), np.empty(0, bool))
        ]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def extended(self, plain: "Points") -> Self:
        """With more points, which are zero in any column that a subclass adds."""
        zeros = {name: np.zeros((len(plain), *own.shape[1:]), own.dtype) for name, own in vars(self).items()}
        return self.joined([self, type(self)(**zeros | vars(plain))])

    @property
    def is_seen(self) -> np.ndarray:
        return np.isfinite(self.depths_z)

    @property
    def near_depth_z(self) -> float:
        """Of the near part of the scene, which is not the sky even if that is nearly all there is."""
        return float(np.quantile(self.depths_z[self.depths_z < 20 * np.quantile(self.depths_z, 0.003)], 0.1))


def initial_points(
    views: Sequence[View], count: int, instants_s: Sequence[float], seed: int, matcher: Matcher | None = None
) -> Points:
    """At most `count` points: all that shows at the first of `instants_s`, and what differs at the others.

    Where there is one camera, its own motion gives the baseline, and what moves is placed by a prior.
    """
    if "depth" not in views[0].side_inputs and (
        columns := points_in_outlines(views, count, instants_s, seed)
    ):
        return Points(*columns)
    matcher, (first_s, *others_s) = matcher or Matcher(views, count, seed), instants_s
    if not matcher.has_several_cameras(first_s):
        return _thinned(_from_video(matcher, instants_s), count, np.random.default_rng(seed))
    maps = matcher.instant(first_s, others_s, whole=True)
    sky_z, stage = sky_depth_z(maps), Stage.of(maps)
    parts = [fused([fill_holes(depth_map, stage) for depth_map in maps], sky_z)]
    for time_s in others_s:
        maps = matcher.instant(time_s, [first_s], whole=False)
        parts.append(fused([replace(depth_map, wanted=depth_map.trusted) for depth_map in maps], sky_z))
    return _thinned(parts, count, np.random.default_rng(seed))


def _from_video(matcher: Matcher, instants_s: Sequence[float]) -> list[Points]:
    maps, stage = matcher.video()
    near_z = (
        _near_depth_z(maps) if stage.focus is None else float(maps[0].picture.camera.project(stage.focus)[1])
    )
    backgrounds = [fill_holes(own, stage, repaint=own.changing) for own in maps]
    times_s = np.array([own.picture.view.time for own in maps])
    parts = [fused(backgrounds, _SKY_DEPTHS * near_z)]
    parts[0].changing[:] = False
    for index in np.unique(np.abs(times_s[:, None] - instants_s).argmin(axis=0)):
        own, camera = maps[index], maps[index].picture.camera
        if not matcher.has_true_depth:
            pixels = own.picture.on_grid(camera.pixel_centres())
            own = replace(
                own, inverse_depth=stage.place(backgrounds[index].inverse_depth, own.changing, camera, pixels)
            )
        parts.append(fused([replace(own, wanted=own.changing)], _SKY_DEPTHS * near_z))
    return parts


def sky_depth_z(maps: Sequence[DepthMap]) -> float:
    return _SKY_DEPTHS * _near_depth_z(maps)


def _near_depth_z(maps: Sequence[DepthMap]) -> float:
    measured = np.concatenate(
        [m.inverse_depth[m.trusted & (m.inverse_depth > 0.3 * m.tolerance)] for m in maps]
    )
    if len(measured) < _MIN_MEASURED:
        raise NoDepthError(
            f"Only {len(measured)} pixels of the training views could be triangulated: they lack texture, "
            f"overlap or distance between the cameras, or their poses are wrong. {REMEDY}"
        )
    return 1 / float(np.quantile(measured, 0.9))


def fused(maps: Sequence[DepthMap], sky_z: float) -> Points:
    maps, parts = [replace(own, inverse_depth=np.maximum(own.inverse_depth, 1 / sky_z)) for own in maps], []
    for own, keep in zip(maps, first_sightings(maps), strict=True):
        points = own.points()[keep]
        times_s = np.full(len(points), own.picture.view.time)
        parts.append(
            Points(
                points[:, :3] / points[:, 3:],
                own.colours[keep] / 255,
                1 / points[:, 3],
                times_s,
                own.changing[keep],
            )
        )
    return Points.joined(parts)


def _thinned(parts: Sequence[Points], count: int, rng: np.random.Generator) -> Points:
    """Later instants take at most half of the points, unless the first leaves them more."""

    def sample(points: Points, most: int) -> Points:
        return points.select(np.sort(rng.permutation(len(points))[:most]))

    later = sample(Points.joined(parts[1:]), max(count // 2, count - len(parts[0])))
    return Points.joined([sample(parts[0], count - len(later)), later])
