"""The 80 cameras of the Dense, Sparse and Mono setups, and the eight tasks that they make."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from charge.errors import ChargeError
from charge.geometry.camera import Camera, intrinsics, look_at
from charge.geometry.rig_settings import RigSettings
from charge.geometry.sphere import Sphere
from charge.geometry.trajectories import random_walk_waypoints, spiral_waypoints, travel

MONO_TRAJECTORIES = {
    "mono-spline-fast": "MonoSplineFast",
    "mono-spline-slow": "MonoSplineSlow",
    "mono-random-walk-fast": "MonoRandomWalkFast",
    "mono-random-walk-slow": "MonoRandomWalkSlow",
}
_STEREO_BASELINES = {"Left1x": -1, "Right1x": 1, "Right2x": 2}
# In units of Sparse's spans. Three span it all, the next three complete its border, the last fill it in.
_SPARSE_TRAIN = [(-1, -1), (1, -1), (0, 1), (-1, 1), (1, 1), (0, -1), (-0.5, 0), (0, 0), (0.5, 0)]
_SPARSE_TEST_INSIDE = [(-0.75, -0.4), (-0.25, -0.55), (0.35, -0.5), (0.8, 0.3), (0.25, 0.55), (-0.45, 0.6)]
_SPARSE_TEST_OUTSIDE = [(-1, 0.15), (1, -0.15), (0.35, 1), (-0.35, -1)]
_MAX_ELEVATION_DEG = 89  # straight above the centre, "level" has no meaning


@dataclass(frozen=True)
class RigCamera:
    name: str
    setup: str
    moves: bool
    at: Callable[[int], Camera]  # by frame, from one before the shot to one after it


class Rig:
    """Every camera is a function of the settings and the frame, never of which views get rendered."""

    def __init__(self, settings: RigSettings, width: int, height: int, fps: float, shot_frames: int) -> None:
        assert settings.radius is not None and settings.sparse.azimuth_offset is not None, "not placed"
        self.settings, self.width, self.height = settings, width, height
        self._fps, self._shot_frames = fps, shot_frames
        middle_deg = np.array([settings.azimuth, settings.elevation])
        self.sphere = Sphere(np.array(settings.centre), settings.radius, middle_deg)
        focal_px = settings.lens_mm / settings.sensor_mm * width
        self._K = intrinsics(focal_px, focal_px, width / 2, height / 2)
        self._paths_deg: dict[str, np.ndarray] = {}
        self.cameras: dict[str, RigCamera] = {}
        self.fixed_offsets_deg: list[np.ndarray] = []
        self.tasks: dict[str, tuple[list[str], list[str]]] = {}  # training and test cameras' names
        self._add_mono(central=self._add_dense())
        self._add_sparse()

    @property
    def central_camera(self) -> Camera:
        return self.camera_at(np.zeros(2))

    def camera_at(self, offset_deg: np.ndarray) -> Camera:
        return self._camera(self.sphere.world_from_camera(offset_deg))

    @cached_property
    def _dense_grid_deg(self) -> np.ndarray:
        dense = self.settings.dense
        azimuths = (np.arange(dense.columns) - (dense.columns - 1) / 2) * dense.azimuth_step
        elevations = (np.arange(dense.rows) - (dense.rows - 1) / 2) * dense.elevation_step
        return np.stack(np.meshgrid(azimuths, elevations), axis=-1)

    def _camera(self, world_from_camera: np.ndarray) -> Camera:
        return Camera(self._K, world_from_camera, self.width, self.height)

    def _add_fixed(self, name: str, setup: str, offset_deg: np.ndarray) -> str:
        elevation = self.sphere.middle_deg[1] + offset_deg[1]
        if not abs(elevation) <= _MAX_ELEVATION_DEG:
            raise ChargeError(
                f"the rig puts {name} at {elevation:g}° of elevation, past the limit of "
                f"±{_MAX_ELEVATION_DEG}°. Lower `elevation` or the spans in the rig file."
            )
        camera = cache(partial(self.camera_at, offset_deg))  # placing a rig tries hundreds
        self.cameras[name] = RigCamera(name, setup, False, lambda frame: camera())
        self.fixed_offsets_deg.append(offset_deg)
        return name

    def _add_dense(self) -> list[str]:
        """Returns the four test cameras nearest to the middle."""
        train_deg = self._dense_grid_deg
        test_deg = (train_deg[:-1, :-1] + train_deg[1:, 1:]) / 2
        train, test = (
            [
                self._add_fixed(f"{prefix}_{row:02}_{column:02}", "Dense", grid[row, column])
                for row, column in np.ndindex(grid.shape[:2])
            ]
            for prefix, grid in (("Dense", train_deg), ("DenseTest", test_deg))
        )
        self.tasks["dense"] = train, test
        cells = np.indices(test_deg.shape[:2]).reshape(2, -1).T
        from_middle = np.linalg.norm(cells - cells.mean(axis=0), axis=1)
        return sorted(test[index] for index in np.argsort(from_middle, kind="stable")[:4])

    def _add_sparse(self) -> None:
        sparse = self.settings.sparse
        middle = np.array([sparse.azimuth_offset, sparse.elevation_offset])
        span = np.array([sparse.azimuth_span, sparse.elevation_span])
        test_deg = np.vstack([_SPARSE_TEST_INSIDE * span, _SPARSE_TEST_OUTSIDE * (span + sparse.test_reach)])
        train, test = (
            [self._add_fixed(f"{prefix}_{n:02}", "Sparse", middle + at) for n, at in enumerate(offsets)]
            for prefix, offsets in (("Sparse_Train", _SPARSE_TRAIN * span), ("Sparse_Test", test_deg))
        )
        for views in (3, 6, 9):
            self.tasks[f"sparse-{views}"] = train[:views], test

    def _add_mono(self, central: list[str]) -> None:
        for task, trajectory in MONO_TRAJECTORIES.items():
            roles = {trajectory: ""} | {
                f"{trajectory}_{role}": role for role in (*_STEREO_BASELINES, "Orbital")
            }
            for name, role in roles.items():
                self.cameras[name] = RigCamera(name, "Mono", True, partial(self._hand_held, trajectory, role))
            self.tasks[task] = [trajectory], central + list(roles)[1:]

    def _hand_held(self, trajectory: str, role: str, frame: int) -> Camera:
        mono = self.settings.mono
        if trajectory not in self._paths_deg:
            self._paths_deg[trajectory] = self._path_deg(trajectory)
        world_from_camera = self.sphere.world_from_camera(self._paths_deg[trajectory][frame + 1])
        right, down, _, position = world_from_camera[:3].T
        if role == "Orbital":
            angle = math.tau * frame / self._fps / mono.orbit_period
            offset = mono.orbit_radius * (math.cos(angle) * right - math.sin(angle) * down)
            world_from_camera = look_at(position + offset, self.sphere.centre)
        elif role:
            world_from_camera[:3, 3] += _STEREO_BASELINES[role] * mono.baseline * right
        return self._camera(world_from_camera)

    def _path_deg(self, trajectory: str) -> np.ndarray:
        """Offsets at frames -1 to `shot_frames`: flow at the shot's ends needs the frames beyond."""
        mono = self.settings.mono
        if "Spline" in trajectory:
            waypoints = spiral_waypoints(self._dense_grid_deg)
        else:
            half_span_deg = self._dense_grid_deg[-1, -1]
            seed = f"{mono.seed} {trajectory}"
            waypoints = random_walk_waypoints(half_span_deg, self.sphere.radius, mono.smoothing, seed)
        speed = mono.fast_speed if trajectory.endswith("Fast") else mono.slow_speed
        path = travel(self.sphere, waypoints, np.arange(self._shot_frames + 1) * speed / self._fps)
        return np.vstack([2 * path[0] - path[1], path])
