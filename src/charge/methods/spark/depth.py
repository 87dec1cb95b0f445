"""A second opinion on depth: at every pixel, from matches that cover only some."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.ndimage import median_filter

from charge.methods.spark.sweep import add_costs, path_sums
from charge.runtime.parallel import map_threaded
from charge.splat.initial.depth_maps import DepthMap, Picture, warp_between
from charge.splat.initial.fusion import cross_check
from charge.splat.initial.movers import Stage

_SOURCES = 4
_LABEL_PX, _LABELS = (
    1.3,
    (24, 192),
)  # how far one label moves a point in a source, and the range of their number
_MATCH_COST, _GROUND_COST, _UNDERGROUND_COST = 0.6, 0.15, 0.3  # of leaving a match, or the ground
_NEARNESS_COST = 0.2  # Too far is hidden, and too near floats.
_LEAST_GROUND_SHARE = 0.05


class _FinePicture(Picture):
    @property
    def stride(self) -> int:
        return 1


def on_every_pixel(own: DepthMap) -> DepthMap:
    picture = _FinePicture(**vars(own.picture))
    sides = zip(picture.rgb.shape, own.trusted.shape, strict=False)
    at = np.ix_(*(np.minimum(np.arange(pixels) // own.picture.stride, cells - 1) for pixels, cells in sides))
    arrays = {name: getattr(own, name)[at] for name in ("inverse_depth", "wanted", "trusted", "changing")}
    return replace(own, picture=picture, colours=picture.rgb, **arrays)


@dataclass(frozen=True)
class Sweep:
    stage: Stage
    nearest: float  # as an inverse depth

    @classmethod
    def of(cls, maps: Sequence[DepthMap]) -> "Sweep":
        nearest = max(np.quantile(own.inverse_depth[own.trusted], 0.99) for own in maps if own.trusted.any())
        return cls(Stage.of(maps, _LEAST_GROUND_SHARE), 1.15 * float(nearest))

    def completed(self, maps: Sequence[DepthMap]) -> list[DepthMap]:
        """Maps of one instant with a depth everywhere, trusted where they agree."""
        swept = list(map_threaded(partial(self._swept, maps), maps))
        cross_check(swept, min(len(swept) // 2, 2))
        return swept

    def _swept(self, maps: Sequence[DepthMap], own: DepthMap) -> DepthMap:
        camera, image = own.picture.camera, own.picture.rgb / np.float32(255)
        distances = np.linalg.norm(
            [other.picture.camera.position - camera.position for other in maps], axis=1
        )
        # Rounded, so that a grid's equal distances are settled by order.
        rows = np.argsort((distances / distances.max()).round(6), kind="stable")[1 : 1 + _SOURCES]
        count = int(np.clip(self.nearest * camera.K[0, 0] * distances[rows].mean() / _LABEL_PX, *_LABELS))
        unit, labels = self.nearest / (count - 1), np.arange(count, dtype=np.float32)

        costs = np.zeros((*image.shape[:2], count), np.float32)
        for other in (maps[row] for row in rows):
            surface = np.where(other.trusted, other.inverse_depth / unit, np.nan).astype(np.float32)
            warp = warp_between(camera, other.picture.camera, unit).round(6)
            add_costs(costs, image, other.picture.rgb / np.float32(255), surface, warp)
        costs /= len(rows)
        matched = (own.inverse_depth[own.trusted, None] / unit).astype(np.float32)
        costs[own.trusted] += _MATCH_COST * np.minimum(np.abs(labels - matched) / 2, 1)
        ground = self.stage.ground(camera, camera.pixel_centres())
        above = labels - (ground[..., None] / unit).astype(np.float32)
        off_ground = _GROUND_COST * np.minimum(np.abs(above) / 2, 1) * (ground[..., None] > 0)
        costs += np.where(above < -1, _UNDERGROUND_COST, off_ground) + _NEARNESS_COST * labels / count

        found = unit * median_filter(_lowest(path_sums(costs, image)), 3)
        found = np.where((ground > 0) & (np.abs(found - ground) < unit), ground, found)
        tolerance, wanted, trusted = max(unit, own.tolerance), *np.ones((2, *found.shape), bool)
        return replace(own, inverse_depth=found, wanted=wanted, trusted=trusted, tolerance=tolerance)


def _lowest(sums: np.ndarray) -> np.ndarray:
    """(H, W) labels, between whole ones by a parabola."""
    best = sums.argmin(axis=2)
    inner = best.clip(1, sums.shape[2] - 2)
    left, middle, right = (
        np.take_along_axis(sums, inner[..., None] + step, 2)[..., 0] for step in (-1, 0, 1)
    )
    return best + (best == inner) * 0.5 * (left - right) / np.maximum(left + right - 2 * middle, 1e-9)
