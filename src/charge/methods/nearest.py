"""The floor that any method must beat: show the closest training view, unchanged."""

from collections.abc import Sequence

import numpy as np

from charge.data.view import View
from charge.errors import ChargeError
from charge.geometry.camera import Camera

# A test camera midway between training cameras is equally far from several. Rounding error, which differs
# between machines, must not pick among them.
_TIE_TOLERANCE = 1e-6


class Nearest:
    """The nearest in time, then in position, then in viewing direction, and then the first in the task."""

    def expected_fit_s(self, train: Sequence[View]) -> float:
        return 0.0

    def fit(self, train: Sequence[View]) -> None:
        self._train = train
        self._times_s, instants = np.unique([view.time for view in train], return_inverse=True)
        self._rows_at = np.split(np.argsort(instants, kind="stable"), np.bincount(instants).cumsum()[:-1])
        self._world_from_camera = np.array([view.camera.world_from_camera for view in train])

    def render(self, camera: Camera, time: float) -> np.ndarray:
        closest = np.flatnonzero(_least(np.abs(self._times_s - time)))
        rows = np.sort(np.concatenate([self._rows_at[instant] for instant in closest]))
        for column in (3, 2):  # the position, and the optical axis
            offsets = self._world_from_camera[rows, :3, column] - camera.world_from_camera[:3, column]
            rows = rows[_least(np.linalg.norm(offsets, axis=1))]
        view = self._train[int(rows[0])]
        if (view.camera.width, view.camera.height) != (camera.width, camera.height):
            raise ChargeError(
                f"nearest cannot show {view.name} as a {camera.width}x{camera.height} view, since it is "
                f"{view.camera.width}x{view.camera.height}. Use another method for this scene."
            )
        return view.rgb()


def _least(values: np.ndarray) -> np.ndarray:
    return values <= values.min() + _TIE_TOLERANCE
