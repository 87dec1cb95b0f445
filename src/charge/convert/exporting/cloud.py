"""Initial points, from training views alone."""

from dataclasses import dataclass

import numpy as np

from charge.data.ply import encode_ply
from charge.data.view import Views
from charge.runtime.progress import notify

# Farther than this many times the scene's near part is sky. Structure from motion finds no points there, and
# the other code fits its grids to the points' bounds.
_FARTHEST = 20


@dataclass(frozen=True, eq=False)
class Cloud:
    positions: np.ndarray  # (N, 3), in the world
    colours: np.ndarray  # (N, 3), uint8

    def ply(self) -> bytes:
        """As 3D Gaussian Splatting reads its input."""
        columns = [
            *self.positions.T.astype("<f4"),
            *np.zeros((3, len(self.positions)), "<f4"),
            *self.colours.T,
        ]
        vertices = np.rec.fromarrays(columns, formats=None, names="x,y,z,nx,ny,nz,red,green,blue")
        return encode_ply(vertices)


class Clouds:
    """Computes a cloud when it is first asked for, and keeps only the last."""

    def __init__(self, train: Views, count: int, seed: int) -> None:
        self._train, self._count, self._seed = train, count, seed
        self._times_s = np.array([view.time for view in train])
        self._last: tuple[list[float], list[Cloud]] = [], []

    def first(self) -> Cloud:
        """The scene at its first instant."""
        return self.by_instant([float(self._times_s.min())])[0]

    def by_instant(self, times_s: list[float]) -> list[Cloud]:
        """Each has what moves at that time, and an equal share of what stands still."""
        if self._last[0] != times_s:
            self._last = times_s, self._find(times_s)
        return self._last[1]

    def _find(self, times_s: list[float]) -> list[Cloud]:
        from charge.splat.initial.points import initial_points  # Here, because it loads Numba.

        notify(f"Finding initial points for {len(times_s)} of the {len(self._train.frames)} frames")
        # One instant of a single camera has no baseline, so it is matched within the whole video.
        is_used = np.isin(self._times_s, times_s) if len(times_s) > 1 else np.ones(len(self._train), bool)
        views = [self._train[row] for row in np.flatnonzero(is_used).tolist()]
        points = initial_points(views, self._count, times_s, self._seed)
        points = points.select(points.depths_z < _FARTHEST * points.near_depth_z)
        # A point that changes belongs to its own instant, and the others are dealt out evenly.
        dealt = np.random.default_rng(self._seed).permutation(len(points)) % len(times_s)
        own = np.abs(points.times_s[:, None] - times_s).argmin(axis=1)
        instants = np.where(points.changing, own, dealt)
        colours = np.rint(255 * points.colours).astype(np.uint8)
        return [Cloud(points.positions[instants == i], colours[instants == i]) for i in range(len(times_s))]
