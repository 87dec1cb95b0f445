"""The space and time of one model. It is trained in these units, so the scene's own play no part."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from charge.data.view import View
from charge.geometry.camera import Camera
from charge.splat.gaussians import Gaussians

# A rig's cameras span about this share of their distance from the subject. A slow hand-held one spans none.
_MIN_EXTENT_PER_DEPTH = 0.4


class Clip(msgspec.Struct, frozen=True):
    origin: tuple[float, float, float]  # the training cameras' mean, in the world
    extent: float  # the unit of length, in the world's
    first_s: float
    last_s: float
    frames: int
    background: tuple[int, int, int] | None = None  # 8-bit; what an imported set's images were put over

    @classmethod
    def of(cls, views: Sequence[View], near_depth_z: float) -> "Clip":
        positions = np.array([view.camera.position for view in views])
        origin, times_s = positions.mean(axis=0), {view.time for view in views}
        spread = 1.1 * float(np.linalg.norm(positions - origin, axis=1).max())
        extent = max(spread, _MIN_EXTENT_PER_DEPTH * near_depth_z)
        return cls(
            tuple(origin.tolist()), extent, min(times_s), max(times_s), len(times_s), views[0].background
        )

    def time(self, time_s: float) -> float:
        """From 0 at the first training frame to 1 at the last. Nothing is extrapolated."""
        return min(max((time_s - self.first_s) / (self.last_s - self.first_s or 1.0), 0.0), 1.0)

    def from_world(self, positions: np.ndarray) -> np.ndarray:
        return (positions - self.origin) / self.extent

    def camera(self, camera: Camera) -> Camera:
        pose = np.array(camera.world_from_camera, float)
        pose[:3, 3] = self.from_world(pose[:3, 3])
        return replace(camera, world_from_camera=pose)

    def in_world(self, gaussians: Gaussians) -> Gaussians:
        means = gaussians.means.double()
        means = means * self.extent + means.new_tensor(self.origin)
        return replace(gaussians, means=means, scales=gaussians.scales * self.extent)
