"""Figures that describe a data set: its flow, its cameras' motion, and what cameras see in common.

The effective multi-view factors are from Gao et al., "Monocular Dynamic View Synthesis: A Reality Check".
"""

import numpy as np

from charge.geometry.camera import Camera
from charge.metrics.sampling import interpolate, length, nearest, roughness

# Each bin's lower edge: 0, then half octaves from 1/64 px. The last bin has no upper edge.
FLOW_EDGES_PX = np.r_[0, 2.0 ** np.arange(-6, 9.5, 0.5)]

_SAME_SURFACE = 0.01  # relative depth


def flow_histogram(flow_px: np.ndarray) -> np.ndarray:
    """How many of the (N, 2) vectors' lengths fall in each bin. Unknown flow is in none."""
    lengths_px = length(flow_px)
    return np.histogram(lengths_px[np.isfinite(lengths_px)], np.r_[FLOW_EDGES_PX, np.inf])[0]


def look_at_point(world_from_camera: np.ndarray) -> np.ndarray | None:
    """The point closest to the optical axes of (N, 4, 4) poses, or None if they are parallel."""
    axes, centres = world_from_camera[:, :3, 2], world_from_camera[:, :3, 3]
    axes = axes / length(axes)[:, None]
    across = np.eye(3) - axes[:, :, None] * axes[:, None]
    point, _, rank, _ = np.linalg.lstsq(across.sum(0), np.einsum("nij,nj->i", across, centres), rcond=1e-11)
    return point if rank == 3 else None


def angles_deg(vertex: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The angle that each step from (N, 3) `starts` to `ends` spans, as seen from `vertex`."""
    a, b = starts - vertex, ends - vertex
    return np.degrees(np.arctan2(length(np.cross(a, b)), np.einsum("ni,ni->n", a, b)))


def scene_motion_m(
    views: tuple[tuple[Camera, np.ndarray], tuple[Camera, np.ndarray]],
    flow_px: np.ndarray,
    flow_back_px: np.ndarray,
    pixels: np.ndarray,
) -> float | None:
    """How far `pixels` move in the world between two (camera, depth) views, or None if none can be followed.

    It is the mean over those that stay visible, without the largest 5%.
    """
    (camera, depth_z), (other, other_depth_z) = views
    there = nearest(flow_px, pixels)
    landing, inverse_depth = pixels + there, 1 / other_depth_z
    level = interpolate(inverse_depth, landing)
    followed = (
        (roughness(inverse_depth, landing) < _SAME_SURFACE * level)
        & (length(there + interpolate(flow_back_px, landing)) < 0.05 + 0.1 * length(there))
        & np.isfinite(nearest(depth_z, pixels))
    )
    if not followed.any():
        return None
    start = camera.lift(pixels[followed], nearest(depth_z, pixels[followed]))
    end = other.lift(landing[followed], 1 / level[followed])
    moved_m = length(end[:, :3] / end[:, 3:] - start[:, :3] / start[:, 3:])
    return float(moved_m[moved_m <= np.quantile(moved_m, 0.95)].mean())


def sees(camera: Camera, depth_z: np.ndarray, points_world: np.ndarray) -> np.ndarray:
    """Which (N, 4) points, as `Camera.lift` gives them, are in the image and not behind its true depth."""
    pixels, point_depth_z = camera.project(points_world)
    inverse_depth = 1 / depth_z
    # Interpolation is right on a slope, and the nearest pixel at an edge: the point may pass either.
    surface = np.minimum(interpolate(inverse_depth, pixels), nearest(inverse_depth, pixels))
    with np.errstate(divide="ignore"):
        return camera.contains(pixels) & (1 / point_depth_z >= (1 - _SAME_SURFACE) * surface)
