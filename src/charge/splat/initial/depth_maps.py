"""A coarse depth map for one training view: matched against others, or the true one if that is allowed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from charge.data.modalities import downscale
from charge.data.view import View
from charge.geometry.camera import Camera
from charge.splat.initial.patch_match import match

_MAX_COST = 0.45
_MAX_DISPARITY = 0.5  # of the image's width, in the closest source
_FULL_GRID_PIXELS = 10_000  # larger images are matched at every other pixel
_CHANGE_LEVELS = 12


@dataclass(frozen=True, eq=False)
class Picture:
    """A training view at the size at which it is matched."""

    view: View
    factor: int
    camera: Camera
    rgb: np.ndarray

    @classmethod
    def of(cls, view: View, pixels: int) -> "Picture":
        factor = max(1, round((view.camera.width * view.camera.height / pixels) ** 0.5))
        return cls(view, factor, view.camera.downscaled(factor), downscale("rgb", view.rgb(), factor))

    @property
    def stride(self) -> int:
        return 1 + (self.camera.width * self.camera.height > _FULL_GRID_PIXELS)

    def on_grid(self, array: np.ndarray) -> np.ndarray:
        return array[self.stride // 2 :: self.stride, self.stride // 2 :: self.stride]

    @property
    def grid_shape(self) -> tuple[int, ...]:
        return self.on_grid(self.rgb).shape[:2]

    def has_camera_of(self, other: "Picture") -> bool:
        a, b = self.camera, other.camera
        return (
            self.rgb.shape == other.rgb.shape
            and (a.K == b.K).all()
            and (a.world_from_camera == b.world_from_camera).all()
        )

    def differs_from(self, other: "Picture") -> np.ndarray:
        """On the grid: where the same fixed camera shows something else at another time."""
        return self.on_grid(np.abs(self.rgb.astype(np.int16) - other.rgb).max(axis=2) > _CHANGE_LEVELS)


@dataclass(eq=False)
class DepthMap:
    """Arrays on a picture's grid."""

    picture: Picture
    inverse_depth: np.ndarray
    wanted: np.ndarray
    trusted: np.ndarray
    tolerance: float  # the inverse depth that moves a point by about a pixel in the other views
    colours: np.ndarray
    changing: np.ndarray

    def points(self) -> np.ndarray:
        """(rows, columns, 4), homogeneous, so that the sky is among them."""
        camera = self.picture.camera
        with np.errstate(divide="ignore"):
            return camera.lift(self.picture.on_grid(camera.pixel_centres()), 1 / self.inverse_depth)

    def compare(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many tolerances each point lies in front of this map (NaN outside), and its trust there."""
        camera = self.picture.camera
        pixels, depth_z = camera.project(points)
        inside = camera.contains(pixels)
        cells = np.where(inside[..., None], pixels, 0).astype(int) // self.picture.stride
        at = (
            np.minimum(cells[..., 1], len(self.wanted) - 1),
            np.minimum(cells[..., 0], len(self.wanted[0]) - 1),
        )
        inside &= self.wanted[at]
        lead = (1 / depth_z - self.inverse_depth[at]) / (self.tolerance + 0.01 * self.inverse_depth[at])
        return np.where(inside, lead, np.nan), inside & self.trusted[at]


def true_depth_map(picture: Picture, wanted: np.ndarray) -> DepthMap:
    depth_z = picture.on_grid(downscale("depth", picture.view.depth(), picture.factor)).astype(float)
    known = depth_z > 0
    return DepthMap(
        picture, 1 / np.where(known, depth_z, np.inf), wanted & known, wanted & known, 1e-30, *_plain(picture)
    )


def matched_depth_map(
    picture: Picture, sources: Sequence[Picture], wanted: np.ndarray, seed: int
) -> DepthMap:
    camera = picture.camera
    baselines = [float(np.linalg.norm(source.camera.position - camera.position)) for source in sources]
    closest = sources[int(np.argmin(np.round(np.array(baselines) / max(baselines), 6)))].camera
    # As an inverse depth. Disparity counts from where the optical axes meet.
    convergence = np.linalg.norm(closest.world_from_camera[:3, 2] - camera.world_from_camera[:3, 2])
    nearest = (_MAX_DISPARITY * camera.width / camera.K[0, 0] + convergence) / min(baselines)
    height, width = np.max([source.rgb.shape[:2] for source in sources], axis=0)
    images = np.stack([_four_channels(source.rgb, height, width) for source in sources])
    # Rounded, so that the last digits of a pose, which depend on the world's origin, cannot steer the search.
    warps = np.stack([warp_between(camera, source.camera, nearest) for source in sources]).round(6)
    own = _four_channels(picture.rgb, camera.height, camera.width)
    nearness, costs = match(own, images, warps, np.ascontiguousarray(wanted), picture.stride, seed)
    tolerance = 1 / (camera.K[0, 0] * float(np.mean(baselines)))
    return DepthMap(picture, nearness * nearest, wanted, costs < _MAX_COST, tolerance, *_plain(picture))


def _plain(picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    colours = picture.on_grid(picture.rgb)
    return colours, np.zeros(colours.shape[:2], bool)


def _four_channels(rgb: np.ndarray, height: int, width: int) -> np.ndarray:
    padded = np.zeros((height, width, 4), np.float32)
    padded[: rgb.shape[0], : rgb.shape[1], :3] = rgb / np.float32(255)
    return padded


def warp_between(camera: Camera, source: Camera, inverse_depth_unit: float) -> np.ndarray:
    index_from_pixel = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
    source_from_camera = (source.camera_from_world @ camera.world_from_camera)[:3]
    rays = source_from_camera[:, :3] @ np.linalg.inv(index_from_pixel @ camera.K)
    return (
        index_from_pixel @ source.K @ np.column_stack([rays, source_from_camera[:, 3] * inverse_depth_unit])
    )
