"""Choosing which views to match, and turning their depth maps into one cloud."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache, reduce

import numpy as np

from charge.data.view import View
from charge.errors import ChargeError
from charge.geometry.sampling import farthest_points
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import progress
from charge.splat.initial.depth_maps import DepthMap, Picture, matched_depth_map, true_depth_map
from charge.splat.initial.fusion import cross_check, fill_holes, first_sightings

_MAPS, _LATER_MAPS, _SOURCES = 16, 5, 4
_MIN_PIXELS = 30_000  # images are reduced for matching, but not below this
_SKY_DEPTHS = 200  # the sky stands this many times farther away than the near part of the scene
_MIN_TRUSTED = 30
_MONO_WINDOW = 48  # a lone camera is matched against its own frames within this many on either side
_REMEDY = "Use more cameras or more frames, or start from the true depth with --side-inputs depth."


@dataclass(frozen=True, eq=False)
class Points:
    positions: np.ndarray  # (N, 3), in the world
    colours: np.ndarray  # (N, 3), from 0 to 1
    depths_z: np.ndarray  # (N,), in the view that each came from
    times_s: np.ndarray  # (N,), of that view
    changing: np.ndarray  # (N,): whether its pixel differs between the matched instants

    def __len__(self) -> int:
        return len(self.positions)

    def select(self, rows: np.ndarray) -> "Points":
        return Points(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Points"]) -> "Points":
        parts = parts or [
            cls(np.empty((0, 3)), np.empty((0, 3)), np.empty(0), np.empty(0), np.empty(0, bool))
        ]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def near_depth_z(self) -> float:
        return float(np.quantile(self.depths_z, 0.1))


def initial_points(views: Sequence[View], count: int, instants_s: Sequence[float], seed: int) -> Points:
    """At most `count` points: all that shows at the first of `instants_s`, and what differs at the others.

    Where an instant has only one view, the cameras' motion provides the baseline and all frames are used.
    """
    times_s = np.array([view.time for view in views])
    positions = np.array([view.camera.position for view in views])
    picture = lru_cache(4 * _MAPS)(lambda row: Picture.of(views[row], max(count, _MIN_PIXELS)))
    groups = [np.flatnonzero(times_s == time_s) for time_s in instants_s]
    is_mono = not np.ptp(positions[groups[0]], axis=0).any()
    groups = [np.arange(len(views))] if is_mono else groups

    def depth_map(row: int, group: np.ndarray, wanted: np.ndarray) -> DepthMap:
        if "depth" in views[row].side_inputs:
            return true_depth_map(picture(row), wanted)
        sources = [picture(source) for source in _sources(row, group, positions, is_mono)]
        return matched_depth_map(picture(row), sources, wanted, seed)

    def changes(row: int, others: Sequence[np.ndarray]) -> np.ndarray:
        own = picture(row)
        twins = [i for group in others for i in group if _same_camera(views[i], views[row])]
        unknown = np.full(own.on_grid(own.rgb).shape[:2], bool(others) and not twins)
        return reduce(np.logical_or, (own.differs_from(picture(twin)) for twin in twins), unknown)

    plan = [(group, _spread(group, positions, _LATER_MAPS if i else _MAPS)) for i, group in enumerate(groups)]
    parts: list[Points] = []
    with progress("Finding initial points", sum(len(rows) for _, rows in plan)) as advance:
        for group, rows in plan:
            changing = [changes(row, groups[:1] if parts else groups[1:]) for row in rows]
            jobs = [(row, group, mask | (not parts)) for row, mask in zip(rows, changing, strict=True)]
            maps = []
            for done in map_threaded(lambda job: depth_map(*job), jobs):
                maps.append(done)
                advance()
            if "depth" not in views[0].side_inputs:
                cross_check(maps)
            if not parts:
                sky_z = _SKY_DEPTHS * _near_depth_z(maps)
            parts.append(_fuse(maps, changing, sky_z, guess=not parts))
    return _thinned(parts, count, np.random.default_rng(seed))


def _same_camera(a: View, b: View) -> bool:
    return np.array_equal(a.camera.world_from_camera, b.camera.world_from_camera) and np.array_equal(
        a.camera.K, b.camera.K
    )


def _spread(rows: np.ndarray, positions: np.ndarray, count: int) -> list[int]:
    return rows[farthest_points(positions[rows], count)].tolist()


def _sources(row: int, group: np.ndarray, positions: np.ndarray, is_mono: bool) -> list[int]:
    distances = np.linalg.norm(positions[group] - positions[row], axis=1)
    apart = distances > 1e-12 * np.abs(positions[row]).max()
    if not apart.any():
        raise ChargeError(
            f"All training views are taken from one place, so no depth can be triangulated. {_REMEDY}"
        )
    if is_mono:
        nearby = group[apart][np.argsort(np.abs(group[apart] - row), kind="stable")[: 2 * _MONO_WINDOW]]
        rows = np.append(row, nearby)
        return rows[farthest_points(positions[rows], _SOURCES + 1, first=0)[1:]].tolist()
    # Rounded, so that a grid's equal distances are settled by order.
    order = np.argsort((distances[apart] / distances.max()).round(6), kind="stable")
    return group[apart][order[:_SOURCES]].tolist()


def _near_depth_z(maps: Sequence[DepthMap]) -> float:
    measured = np.concatenate(
        [m.inverse_depth[m.trusted & (m.inverse_depth > 0.3 * m.tolerance)] for m in maps]
    )
    if len(measured) < _MIN_TRUSTED:
        raise ChargeError(
            f"Only {len(measured)} pixels of the training views could be triangulated: they lack texture, "
            f"overlap or distance between the cameras, or their poses are wrong. {_REMEDY}"
        )
    return 1 / float(np.quantile(measured, 0.9))


def _fuse(maps: Sequence[DepthMap], changing: Sequence[np.ndarray], sky_z: float, guess: bool) -> Points:
    for depth_map in maps:
        if guess:
            fill_holes(depth_map)
        else:
            depth_map.wanted = depth_map.trusted
        depth_map.inverse_depth = np.maximum(depth_map.inverse_depth, 1 / sky_z)
    parts = []
    for depth_map, keep, changed in zip(maps, first_sightings(maps), changing, strict=True):
        picture, points = depth_map.picture, depth_map.points()[keep]
        colours, times_s = picture.on_grid(picture.rgb)[keep] / 255, np.full(len(points), picture.view.time)
        parts.append(Points(points[:, :3] / points[:, 3:], colours, 1 / points[:, 3], times_s, changed[keep]))
    return Points.joined(parts)


def _thinned(parts: Sequence[Points], count: int, rng: np.random.Generator) -> Points:
    """Later instants take at most half of the points, unless the first leaves them more."""

    def sample(points: Points, most: int) -> Points:
        return points.select(np.sort(rng.permutation(len(points))[:most]))

    later = sample(Points.joined(parts[1:]), max(count // 2, count - len(parts[0])))
    return Points.joined([sample(parts[0], count - len(later)), later])
