"""The space in which a scene is drawn: the subject at the origin, Z up, and the cameras about 1 along -Y.

Sizes, speeds and float32 then suit every scene, whatever its units, origin and axes.
"""

from dataclasses import dataclass

import numpy as np

from charge.geometry.camera import Camera
from charge.metrics.statistics import look_at_point
from charge.report.point_cloud import PointCloud

_DEPTH_PER_SPAN = 3  # a guess, for parallel cameras without depth


@dataclass(frozen=True, eq=False)
class Stage:
    origin: np.ndarray  # (3,), in the world
    axes: np.ndarray  # (3, 3): the stage's axes as columns, in the world
    unit: float  # in the world's

    @classmethod
    def of(cls, world_from_camera: np.ndarray, cloud: PointCloud, up: np.ndarray) -> "Stage":
        """For (N, 4, 4) poses, any points that they see, and the world's up."""
        positions = world_from_camera[:, :3, 3]
        central = world_from_camera[np.linalg.norm(positions - positions.mean(axis=0), axis=1).argmin()]
        origin = _subject(world_from_camera, central, cloud)
        up = up / _length(up)
        # The image's own right, unless the camera lies on its side.
        ahead = max(np.cross(up, central[:3, 0]), np.cross(up, np.cross(central[:3, 2], up)), key=_length)
        ahead /= _length(ahead)
        unit = float(np.median(np.linalg.norm(positions - origin, axis=1))) or 1.0
        return cls(origin, np.column_stack([np.cross(ahead, up), ahead, up]), unit)

    def points(self, in_world: np.ndarray) -> np.ndarray:
        return (in_world - self.origin) @ self.axes / self.unit

    def pose(self, world_from_camera: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A camera's rotation and position on the stage."""
        return self.axes.T @ world_from_camera[:3, :3], self.points(world_from_camera[:3, 3])

    def camera(self, rotation: np.ndarray, position: np.ndarray, fov: float, size: tuple[int, int]) -> Camera:
        """The world's camera for a viewpoint on the stage. `fov` is vertical, in radians."""
        world_from_camera = np.eye(4)
        world_from_camera[:3, :3] = self.axes @ rotation
        world_from_camera[:3, 3] = self.origin + self.unit * self.axes @ position
        width, height = size
        focal = height / 2 / np.tan(fov / 2)
        K = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        return Camera(K, world_from_camera, width, height)


def vertical_fov(camera: Camera) -> float:
    return float(2 * np.arctan(camera.height / 2 / camera.K[1, 1]))


def _subject(world_from_camera: np.ndarray, central: np.ndarray, cloud: PointCloud) -> np.ndarray:
    if cloud.dynamic.any():
        return np.median(cloud.positions[cloud.dynamic], axis=0)
    position, forward = central[:3, 3], central[:3, 2]
    span = _length(np.ptp(world_from_camera[:, :3, 3], axis=0))
    depth_z = float(np.median(cloud.depths_z)) if len(cloud) else _DEPTH_PER_SPAN * span or 1.0
    aim = look_at_point(world_from_camera)
    # Nearly parallel axes meet anywhere: behind the cameras, among them, or far beyond the scene.
    if aim is not None and depth_z / 30 < (aim - position) @ forward < 3 * depth_z:
        return aim
    return position + depth_z * forward


def _length(vector: np.ndarray) -> float:
    return float(np.linalg.norm(vector))
