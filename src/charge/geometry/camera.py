"""The pinhole camera, in the one convention that holds in memory.

Camera axes are OpenCV's (x right, y down, z forward), the world is Z up in metres, and the centre of
the top-left pixel is (0.5, 0.5).
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

WORLD_UP = np.array([0.0, 0.0, 1.0])


def intrinsics(fx: float, fy: float, cx: float, cy: float, skew: float = 0.0) -> np.ndarray:
    return np.array([[fx, skew, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]])


def rigid_pose(rotation: np.ndarray, position: ArrayLike) -> np.ndarray:
    """The (4, 4) `world_from_camera` of a camera whose axes are the columns of `rotation`."""
    world_from_camera = np.eye(4)
    world_from_camera[:3, :3], world_from_camera[:3, 3] = rotation, position
    return world_from_camera


def swap_blender_and_opencv_axes(world_from_camera: np.ndarray) -> np.ndarray:
    """Convert (..., 4, 4) poses either way: Blender's cameras have y up and look along -z."""
    return world_from_camera * np.array([1.0, -1.0, -1.0, 1.0])


def look_at(position: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The (4, 4) `world_from_camera` of a level camera at `position` that looks at `target`."""
    forward = (target - position) / np.linalg.norm(target - position)
    right = np.cross(forward, WORLD_UP)
    right /= np.linalg.norm(right)
    return rigid_pose(np.column_stack([right, np.cross(forward, right), forward]), position)


@dataclass(frozen=True, eq=False)
class Camera:
    K: np.ndarray  # (3, 3), in pixels
    world_from_camera: np.ndarray  # (4, 4)
    width: int
    height: int

    @property
    def position(self) -> np.ndarray:
        return self.world_from_camera[:3, 3]

    @property
    def camera_from_world(self) -> np.ndarray:
        return np.linalg.inv(self.world_from_camera)

    def pixel_centres(self) -> np.ndarray:
        """(H, W, 2) positions, x then y."""
        return np.stack(np.meshgrid(np.arange(self.width) + 0.5, np.arange(self.height) + 0.5), axis=-1)

    def lift(self, pixels: np.ndarray, depth_z: np.ndarray) -> np.ndarray:
        """Pixels (..., 2) at a depth (...) as homogeneous world points (..., 4), scaled by 1/depth.

        That scale makes the sky, whose depth is infinite, an ordinary point with w = 0.
        """
        camera_from_pixel = np.linalg.inv(self.K)
        rays = pixels @ camera_from_pixel[:, :2].T + camera_from_pixel[:, 2]
        inverse_depth = 1 / np.asarray(depth_z, np.float64)[..., None]
        return np.concatenate([rays, inverse_depth], axis=-1) @ self.world_from_camera.T

    def project(self, points_world: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """World points, (..., 3) or homogeneous (..., 4), as pixels (..., 2) and depth (...).

        The pixels of a point that is not in front of the camera are NaN.
        """
        pixel_from_world = self.K @ self.camera_from_world[:3]
        w = points_world[..., 3:] if points_world.shape[-1] == 4 else np.ones(1)
        scaled = points_world[..., :3] @ pixel_from_world[:, :3].T + w * pixel_from_world[:, 3]
        z = scaled[..., 2:]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(z > 0, scaled[..., :2] / z, np.nan), (z / np.abs(w))[..., 0]

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        x, y = pixels[..., 0], pixels[..., 1]
        return (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)

    def resized(self, width: int, height: int) -> "Camera":
        """The same view on another grid of pixels."""
        K = self.K * [[width / self.width], [height / self.height], [1]]
        return replace(self, K=K, width=width, height=height)

    def downscaled(self, factor: int) -> "Camera":
        """The camera of an image reduced by whole blocks, after its last partial blocks are dropped."""
        K = self.K / np.array([[factor], [factor], [1.0]])
        return replace(self, K=K, width=self.width // factor, height=self.height // factor)


def rigid_flow(camera: Camera, depth_z: np.ndarray, other: Camera) -> np.ndarray:
    """The (H, W, 2) flow from `camera` to `other` of a world that stands still, sky included."""
    pixels = camera.pixel_centres()
    return other.project(camera.lift(pixels, depth_z))[0] - pixels
