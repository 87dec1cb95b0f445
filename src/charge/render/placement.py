"""Placing the rig around what moves, where nothing stands in its cameras' way."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from msgspec.structs import replace

from charge.geometry.camera import Camera
from charge.geometry.rig import Rig
from charge.geometry.rig_settings import RigSettings
from charge.geometry.sphere import Sphere, fitting_radius
from charge.render.studio import Passes, Studio, Survey

_FRONT_DEG = -90.0  # where Blender's front view, and a glTF model's face, look from
_SIDE_DEG = -180.0
_ELEVATIONS_DEG = (20.0, 30.0, 40.0, 55.0)
_SPARSE_OFFSETS_DEG = (35.0, -35.0)
_TURNS_DEG = sorted(range(-170, 181, 10), key=abs)
_CLOSER = (1.0, 0.75, 0.55, 0.4, 0.25, 0.15)  # in a room, the whole motion may not fit any view
_FIT_MARGIN = 1.02  # the subject's outline is made of samples
_PROBE_WIDTH_PX = 48
_MAP_STEP_DEG = 10
_TRIES_PER_DISTANCE = 4
_HIDDEN_SHARE = 0.3  # of the subject, above which a camera counts as blocked
_CLEARANCE = 0.03  # of the camera's distance


@dataclass(frozen=True)
class Placement:
    settings: RigSettings
    blocked: list[str]  # cameras that start inside or behind geometry


def place_rig(
    studio: Studio, survey: Survey, given: RigSettings, size: tuple[int, int], fps: int
) -> Placement:
    """Fill in what `given` leaves open. The rig turns, rises and at last closes in, until all cameras see."""
    placer = _Placer(studio, survey, given, size, fps)
    best = None
    for settings in placer.candidates():
        cameras = placer.first_cameras(settings)
        is_blocked = placer.probe(settings, list(cameras.values()))
        placement = Placement(settings, [name for name, bad in zip(cameras, is_blocked, strict=True) if bad])
        if best is None or len(placement.blocked) < len(best.blocked):
            best = placement
        if not best.blocked:
            break
    assert best is not None
    return best


class _Placer:
    def __init__(
        self, studio: Studio, survey: Survey, given: RigSettings, size: tuple[int, int], fps: int
    ) -> None:
        self._studio, self._survey, self._given, self._fps = studio, survey, given, fps
        width, height = size
        self._probe_size = _PROBE_WIDTH_PX, max(4, round(_PROBE_WIDTH_PX * height / width))
        self._half_view = given.sensor_mm / given.lens_mm / 2 * np.array([1, height / width])
        low, high = survey.subject.min(axis=0), survey.subject.max(axis=0)
        extent = float(np.linalg.norm(high - low)) or 1.0
        self._box = survey.company.min(axis=0) - 0.05 * extent, survey.company.max(axis=0) + 0.05 * extent
        self._decimals = 4 - math.floor(math.log10(extent))
        self._centre = np.array(given.centre or ((low + high) / 2).round(self._decimals) + 0.0)
        self._targets = np.vstack([self._centre, (self._centre + survey.subject) / 2])
        is_deep = high[1] - low[1] > 1.5 * (high[0] - low[0])  # then the front would show it end on
        self._azimuth = (_SIDE_DEG if is_deep else _FRONT_DEG) if given.azimuth is None else given.azimuth
        if given.azimuth is None and survey.own_camera_position is not None:
            x, y, _ = survey.own_camera_position - self._centre
            self._azimuth = round(math.degrees(math.atan2(y, x)), 1)

    def candidates(self) -> Iterator[RigSettings]:
        """The preferred rig, then at each distance those that a coarse map of blocked directions favours."""
        given = self._given
        turns = _TURNS_DEG if given.azimuth is None else [0]
        elevations = _ELEVATIONS_DEG if given.elevation is None else [given.elevation]
        sides = _SPARSE_OFFSETS_DEG if given.sparse.azimuth_offset is None else [given.sparse.azimuth_offset]
        options = sorted(product(turns, elevations, sides), key=lambda option: abs(option[0]) + 3 * option[1])
        yield self._settings(*options[0], closer=1.0)
        for closer in _CLOSER if given.radius is None else _CLOSER[:1]:
            rigs = [self._settings(*option, closer=closer) for option in options]
            if len(rigs) > _TRIES_PER_DISTANCE:
                blocked_map = self._map_blocked_directions(rigs[0])
                rigs.sort(key=lambda settings: self._count_on_map(settings, blocked_map))
            yield from rigs[:_TRIES_PER_DISTANCE]

    def first_cameras(self, settings: RigSettings) -> dict[str, Camera]:
        return {name: camera.at(0) for name, camera in self._rig(settings).cameras.items()}

    def probe(self, settings: RigSettings, cameras: Sequence[Camera]) -> list[bool]:
        """Whether each camera is blocked, by a tiny render, which sees through fog and cut-outs."""
        rig = self._rig(settings)
        self._studio.set_lens(rig.central_camera, rig.sphere.radius)
        views = zip(self._studio.truth(0, cameras), cameras, strict=True)
        return [self._is_blocked(camera, passes) for passes, camera in views]

    def _is_blocked(self, camera: Camera, passes: Passes) -> bool:
        labels = self._survey.labels
        moves = labels.is_dynamic[labels.segment(passes["index"], passes["tag"])]
        still_depth = np.where(moves, np.inf, passes["depth"])
        if still_depth.min() < _CLEARANCE * np.linalg.norm(camera.position - self._centre):
            return True
        pixels, target_depth = camera.project(self._targets)
        in_view = camera.contains(pixels)
        columns, rows = pixels[in_view].astype(int).T
        depth = still_depth[rows, columns]
        hidden = depth < target_depth[in_view]
        if labels.anything_moves and not moves.any() and hidden.sum() > 0.9 * in_view.sum():
            return True
        # Short of that, the subject's own company may hide parts of it, as a car hides its far wheels.
        hits = camera.lift(pixels[in_view][hidden], depth[hidden])
        points = hits[:, :3] / hits[:, 3:]
        in_the_way = ((points < self._box[0]) | (points > self._box[1])).any(axis=1)
        return bool(in_the_way.sum() > _HIDDEN_SHARE * in_view.sum())

    def _settings(self, turn: float, elevation: float, side: float, closer: float) -> RigSettings:
        azimuth = self._azimuth + turn
        subject = self._survey.subject
        fits = fitting_radius(
            subject, Sphere(self._centre, 1.0, np.array([azimuth, elevation])), self._half_view
        )
        outside = 1.1 * float(np.linalg.norm(self._survey.company - self._centre, axis=1).max())
        return replace(
            self._given,
            centre=tuple(self._centre.tolist()),
            radius=self._given.radius
            or round(closer * max(_FIT_MARGIN * fits, outside), self._decimals)
            or 1.0,
            azimuth=azimuth if turn == 0 else round(azimuth, 1),
            elevation=elevation,
            sparse=replace(self._given.sparse, azimuth_offset=side),
        )

    def _rig(self, settings: RigSettings) -> Rig:
        return Rig(settings, *self._probe_size, self._fps, shot_frames=1)

    def _map_blocked_directions(self, settings: RigSettings) -> np.ndarray:
        """(36, 17) flags by azimuth from 0° and elevation from −80°."""
        rig = self._rig(settings)
        grid_deg = np.moveaxis(np.mgrid[0:360:_MAP_STEP_DEG, -80:81:_MAP_STEP_DEG], 0, -1)
        cameras = [rig.camera_at(angles - rig.sphere.middle_deg) for angles in grid_deg.reshape(-1, 2)]
        return np.reshape(self.probe(settings, cameras), grid_deg.shape[:2])

    def _count_on_map(self, settings: RigSettings, blocked_map: np.ndarray) -> int:
        angles_deg = np.array([settings.azimuth, settings.elevation]) + self._rig(settings).fixed_offsets_deg
        azimuth, elevation = np.rint((angles_deg + np.array([0, 80])) / _MAP_STEP_DEG).astype(int).T
        return int(blocked_map[azimuth % len(blocked_map), elevation.clip(0, blocked_map.shape[1] - 1)].sum())
