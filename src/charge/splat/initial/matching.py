"""Choosing which training views to match with which."""

from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np

from charge.data.modalities import downscale
from charge.data.view import View
from charge.errors import NoDepthError
from charge.geometry.sampling import farthest_points
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import progress
from charge.splat.initial.depth_maps import DepthMap, Picture, matched_depth_map, true_depth_map
from charge.splat.initial.fusion import cross_check
from charge.splat.initial.movers import Stage

REMEDY = "Use more cameras or more frames, or start from the true depth with --side-inputs depth."
_MAPS, _LATER_MAPS, _SOURCES = 16, 5, 4
_MIN_PIXELS = 30_000  # images are reduced for matching, but not below this
_VIDEO_WINDOW = 48  # a lone camera is matched against its own frames within this many on either side


class Matcher:
    def __init__(self, views: Sequence[View], pixels: int, seed: int) -> None:
        self._views, self._seed = views, seed
        self._times_s = np.array([view.time for view in views])
        self._positions = np.array([view.camera.position for view in views])
        self._picture = lru_cache(4 * _MAPS)(lambda row: Picture.of(views[row], max(pixels, _MIN_PIXELS)))
        self.has_true_depth = "depth" in views[0].side_inputs

    def has_several_cameras(self, time_s: float) -> bool:
        return bool(np.ptp(self._positions[self._times_s == time_s], axis=0).any())

    def instant(self, time_s: float, others_s: Sequence[float], whole: bool) -> list[DepthMap]:
        """Maps of one instant, marked where they differ from other instants: whole, or only there."""
        group = np.flatnonzero(self._times_s == time_s)
        rows = group[farthest_points(self._positions[group], _MAPS if whole else _LATER_MAPS)].tolist()
        changing = [self._changes(row, np.flatnonzero(np.isin(self._times_s, others_s))) for row in rows]
        maps = self._maps(rows, group, [mask | whole for mask in changing], is_video=False)
        if not self.has_true_depth:
            cross_check(maps, min(len(maps) // 2, 2))
        for depth_map, mask in zip(maps, changing, strict=True):
            depth_map.changing = mask
        return maps

    def changes(self, view: View, others_s: Sequence[float]) -> np.ndarray:
        """On the grid of a view's map: where it differs from those instants."""
        same = (self._times_s == view.time) & (self._positions == view.camera.position).all(axis=1)
        return self._changes(int(same.argmax()), np.flatnonzero(np.isin(self._times_s, others_s)))

    def video(self) -> tuple[list[DepthMap], Stage]:
        """Maps throughout one camera's video. What moves in them is marked, and is not trusted."""
        group = np.arange(len(self._views))
        rows = group[farthest_points(self._times_s[:, None], _MAPS)].tolist()
        everywhere = [np.ones(self._picture(row).grid_shape, bool) for row in rows]
        maps = self._maps(rows, group, everywhere, is_video=True)
        # Something that moves steadily matches a few frames at a wrong depth, but not many.
        cross_check(maps, len(maps) // 3)
        stage = Stage.of(maps)
        for own in maps:
            if "dynamic_mask" in (view := own.picture.view).side_inputs:
                own.changing = own.picture.on_grid(
                    downscale("dynamic_mask", view.dynamic_mask(), own.picture.factor)
                )
            else:
                own.changing = (
                    ~own.trusted & (own.inverse_depth > 0) if self.has_true_depth else stage.moving(own)
                )
            own.trusted = (own.wanted if self.has_true_depth else own.trusted) & ~own.changing
            own.inverse_depth = stage.levelled(own)
        return maps, stage

    def _maps(
        self, rows: list[int], group: np.ndarray, wanted: list[np.ndarray], is_video: bool
    ) -> list[DepthMap]:
        def depth_map(row: int, mask: np.ndarray) -> DepthMap:
            if self.has_true_depth:
                return true_depth_map(self._picture(row), mask)
            sources = [self._picture(source) for source in self._sources(row, group, is_video)]
            return matched_depth_map(self._picture(row), sources, mask, self._seed)

        maps = []
        with progress("Finding initial points", len(rows)) as advance:
            for done in map_threaded(lambda job: depth_map(*job), zip(rows, wanted, strict=True)):
                maps.append(done)
                advance()
        return maps

    def _changes(self, row: int, others: np.ndarray) -> np.ndarray:
        """Where the same fixed camera shows something else among other views. Everywhere, if it has moved."""
        own = self._picture(row)
        nearby = others[(self._positions[others] == self._positions[row]).all(axis=1)].tolist()
        twins = [other for other in map(self._picture, nearby) if other.has_camera_of(own)]
        unknown = np.full(own.grid_shape, len(others) > 0 and not twins)
        return reduce(np.logical_or, map(own.differs_from, twins), unknown)

    def _sources(self, row: int, group: np.ndarray, is_video: bool) -> list[int]:
        positions = self._positions
        distances = np.linalg.norm(positions[group] - positions[row], axis=1)
        apart = distances > 1e-12 * np.abs(positions[row]).max()
        if not apart.any():
            raise NoDepthError(
                f"All training views are taken from one place, so no depth can be triangulated. {REMEDY}"
            )
        if is_video:
            nearby = group[apart][np.argsort(np.abs(group[apart] - row), kind="stable")[: 2 * _VIDEO_WINDOW]]
            rows = np.append(row, nearby)
            return rows[farthest_points(positions[rows], _SOURCES + 1, first=0)[1:]].tolist()
        # Rounded, so that a grid's equal distances are settled by order.
        order = np.argsort((distances[apart] / distances.max()).round(6), kind="stable")
        return group[apart][order[:_SOURCES]].tolist()
