"""Spark's initial points: what stays, once, and what changes, at every key frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from charge.data.view import View
from charge.errors import NoDepthError
from charge.methods.spark.depth import Sweep, on_every_pixel
from charge.methods.spark.guesses import still_shares
from charge.splat.initial.depth_maps import DepthMap
from charge.splat.initial.fusion import fill_holes
from charge.splat.initial.matching import Matcher
from charge.splat.initial.movers import Stage
from charge.splat.initial.points import Points, fused, initial_points, sky_depth_z

if TYPE_CHECKING:
    from charge.methods.spark.method import Spark

_WITNESSES = 8  # key frames that decide whether a pixel ever changes
_KEYS_A_STRETCH = 16  # as many as one matching of a video has maps
_FEWEST_SIZED = 8
_USUAL_STILL_SHARE = 0.4  # at which a moving point is doubted as much as a still one


@dataclass(frozen=True, eq=False)
class Seeds(Points):
    lasting: np.ndarray  # (N,): it changes, though not about its own instant
    rivals: np.ndarray  # (N,): -1 or 1 for the two opinions on depth, or 0 for what has no rival
    lines_of_sight: np.ndarray  # (N, 3), from its camera if its depth is a guess, and otherwise zero
    doubts: np.ndarray  # (N,): how much the penalty on opacity weighs for it

    @classmethod
    def of(cls, points: Points, rival: int = 0) -> "Seeds":
        count = len(points)
        return cls(
            **vars(points),
            lasting=np.zeros(count, bool),
            rivals=np.full(count, rival),
            lines_of_sight=np.zeros((count, 3)),
            doubts=np.ones(count),
        )

    @property
    def is_brief(self) -> np.ndarray:
        return self.changing & ~self.lasting

    def sizing_groups(self, keys_together: int) -> np.ndarray:
        """Points are sized by their spacing among those drawn with them: of one rival, and close in time.

        Fixed cameras give the same places again at every key frame, which would leave no spacing at all.
        """
        keys = np.unique(self.times_s, return_inverse=True)[1]
        groups = 2 * (np.where(self.changing, keys, keys[0]) // keys_together) + (self.rivals > 0)
        sizes = np.bincount(groups)
        return np.where(sizes[groups] < _FEWEST_SIZED, sizes.argmax(), groups)


def seed_points(views: Sequence[View], settings: "Spark", keys_s: Sequence[float]) -> Seeds:
    """The whole scene is taken from the first of `keys_s`."""
    matcher = Matcher(views, settings.initial_points, settings.seed)
    if views[0].background is not None:
        return Seeds.of(initial_points(views, settings.initial_points, keys_s, settings.seed))
    if not matcher.has_several_cameras(keys_s[0]):
        seeds = Seeds.of(_from_video(views, settings, keys_s))
        return seeds if matcher.has_true_depth else _as_guesses(seeds, views, settings)
    rng = np.random.default_rng(settings.seed)
    parts = [
        seeds.select(np.sort(rng.permutation(np.flatnonzero(rows))[:most]))
        for seeds in _of_each_key(matcher, keys_s, settings.rivals and not matcher.has_true_depth)
        for rows, most in [
            (~seeds.is_brief, settings.initial_points),
            (seeds.is_brief, settings.initial_per_key),
        ]
    ]
    return Seeds.joined(parts)


def _from_video(views: Sequence[View], settings: "Spark", keys_s: Sequence[float]) -> Points:
    """What stays is matched over the whole video, and what moves in one stretch of it at a time."""
    whole = initial_points(views, settings.initial_points, keys_s, settings.seed)
    stretches = np.array_split(np.sort(keys_s), max(round(len(keys_s) / _KEYS_A_STRETCH), 1))
    if len(stretches) == 1:
        return whole
    borders_s = [(before[-1] + after[0]) / 2 for before, after in pairwise(stretches)]
    stretch_of_view = np.searchsorted(borders_s, [view.time for view in views])
    parts = [whole.select(~whole.changing)]
    for index, stretch_s in enumerate(stretches):
        own = [views[row] for row in np.flatnonzero(stretch_of_view == index).tolist()]
        try:
            points = initial_points(own, settings.initial_points, stretch_s.tolist(), settings.seed)
        except NoDepthError:  # The camera rests.
            points = whole.select(np.searchsorted(borders_s, whole.times_s) == index)
        parts.append(points.select(points.changing))
    return Points.joined(parts)


def _as_guesses(seeds: Seeds, views: Sequence[View], settings: "Spark") -> Seeds:
    """A video's moving points lie on a flat cut-out through the thing, whose surface is nearer than that."""
    camera_at = {view.time: view.camera.position for view in views}
    times_s, rows = np.unique(seeds.times_s, return_inverse=True)
    lines = seeds.positions - np.array([camera_at[time_s] for time_s in times_s])[rows]
    moving, rng = seeds.changing, np.random.default_rng(settings.seed)
    shares = still_shares(seeds.colours[moving], seeds.colours[~moving], rng)
    positions, doubts = seeds.positions.copy(), seeds.doubts.copy()
    positions[moving] -= settings.thickness * (1 - 2 * shares[:, None]).clip(0) * lines[moving]
    if settings.doubt_by_colour:
        doubts[moving] = (shares / _USUAL_STILL_SHARE) ** 2
    return replace(seeds, positions=positions, lines_of_sight=lines, doubts=doubts)


def _of_each_key(matcher: Matcher, keys_s: Sequence[float], with_rival: bool) -> Iterator[Seeds]:
    first_s, *others_s = keys_s
    ordered_s = sorted(keys_s)

    def beside(time_s: float) -> list[float]:
        index = ordered_s.index(time_s)
        return ordered_s[max(index - 1, 0) : index] + ordered_s[index + 1 : index + 2]

    witnesses_s = others_s[:: len(others_s) // _WITNESSES + 1]
    matched = matcher.instant(first_s, [*witnesses_s, *beside(first_s)], whole=True)
    changes_now = [matcher.changes(own.picture.view, beside(first_s)) for own in matched]
    sky_z, stage = sky_depth_z(matched), Stage.of(matched)
    sweep = Sweep.of(matched) if with_rival else None
    ground = sweep.stage if sweep else stage

    def whole(maps: Sequence[DepthMap], now: Sequence[np.ndarray], rival: int) -> Seeds:
        # Fusing hands each point its pixel's `changing`, however many channels that has.
        marked = [
            replace(own, changing=np.dstack([own.changing, mask, number * _is_guessed(own, ground)]))
            for number, (own, mask) in enumerate(zip(maps, now, strict=True), 1)
        ]
        seeds = Seeds.of(fused(marked, sky_z), rival)
        (ever, just_now, guessed), numbers = seeds.changing.T > 0, seeds.changing[:, 2]
        cameras = np.array([own.picture.camera.position for own in maps])[numbers - 1]
        lines = (seeds.positions - cameras) * guessed[:, None]
        return replace(seeds, changing=ever, lasting=ever & ~just_now, lines_of_sight=lines)

    def changed(maps: Sequence[DepthMap], rival: int) -> Seeds:
        return Seeds.of(
            fused([replace(own, wanted=own.trusted & own.changing) for own in maps], sky_z), rival
        )

    yield whole([fill_holes(own, stage) for own in matched], changes_now, int(with_rival))
    if sweep:
        swept = sweep.completed(sweep.completed([on_every_pixel(own) for own in matched]))
        nows = [
            on_every_pixel(replace(own, changing=now)) for own, now in zip(matched, changes_now, strict=True)
        ]
        yield whole(
            [_no_nearer_than_beside(own, sweep.stage) for own in swept], [m.changing for m in nows], -1
        )
        earlier = {own.picture.view.camera_name: own for own in swept}
    for time_s in others_s:
        maps = matcher.instant(time_s, [first_s, *beside(time_s)], whole=False)
        yield changed(maps, int(with_rival))
        if sweep:
            fine = [
                _with_unchanged(own, earlier.get(own.picture.view.camera_name))
                for own in map(on_every_pixel, maps)
            ]
            yield changed(sweep.completed(fine), -1)


def _is_guessed(own: DepthMap, stage: Stage) -> np.ndarray:
    """Where no other camera confirms the depth. Ground that never changes needs none to."""
    ground = stage.ground_on_grid(own.picture)
    return ~own.trusted & (own.changing | (np.abs(own.inverse_depth - ground) > own.tolerance))


def _no_nearer_than_beside(own: DepthMap, stage: Stage) -> DepthMap:
    """An unconfirmed depth that is too near would float before other views."""
    return replace(own, inverse_depth=np.minimum(own.inverse_depth, fill_holes(own, stage).inverse_depth))


def _with_unchanged(own: DepthMap, earlier: DepthMap | None) -> DepthMap:
    """A later map, with the first instant's depth wherever its camera still shows the same."""
    if earlier is None or not own.picture.has_camera_of(earlier.picture):
        return own
    kept = earlier.trusted & ~own.picture.differs_from(earlier.picture)
    inverse_depth = np.where(own.trusted, own.inverse_depth, earlier.inverse_depth)
    return replace(own, inverse_depth=inverse_depth, trusted=own.trusted | kept)
