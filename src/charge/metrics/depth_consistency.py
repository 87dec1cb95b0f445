"""Whether a depth map agrees with other cameras' depth, with its normals, and with being z at all.

A pixel is judged only where a true render could not fail: on surfaces that are smooth from pixel to pixel.
Depth is handled as its inverse, which is linear across a plane and 0 in the sky.
"""

import numpy as np

from charge.geometry.camera import Camera
from charge.metrics.sampling import Tally, interpolate, length, nearest, roughness

_MAX_ROUGHNESS = 0.02  # relative; anything rougher is an edge or a thin thing
_MIN_FOOTPRINT_PX = 0.5  # a surface that another camera sees edge-on may slip between its pixels


class Patches:
    """The smooth pieces of surface around some pixels of one view."""

    def __init__(self, camera: Camera, inverse_depth: np.ndarray, pixels: np.ndarray) -> None:
        bend, level = roughness(inverse_depth, pixels), nearest(inverse_depth, pixels)
        smooth = bend < _MAX_ROUGHNESS * level
        self.pixels = pixels[smooth]
        self.roughness = bend[smooth] / level[smooth]
        # (3, N, 3): each centre, and the points one pixel to the right and one down.
        corners = [self.pixels + step for step in ([0, 0], [1, 0], [0, 1])]
        points = np.stack([camera.lift(at, 1 / nearest(inverse_depth, at)) for at in corners])
        self.corners_world = points[..., :3] / points[..., 3:]

    def normals_world(self) -> np.ndarray:
        """Facing the camera."""
        centre, right, below = self.corners_world
        normals = np.cross(below - centre, right - centre)
        return normals / length(normals)[:, None]


def seen_through(
    patches: Patches, other: Camera, other_inverse_depth: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each patch: whether the other camera sees past it, which cannot be, and whether that was judged.

    A patch that lies behind what the other camera sees may simply be hidden, so it is not judged. A depth
    that is too far shows up when the two views swap roles. `tolerance` is relative.
    """
    (pixels, right, below), (depth_z, _, _) = other.project(patches.corners_world)
    across, down = right - pixels, below - pixels
    area_px = across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0]  # negative from behind
    facing = area_px > _MIN_FOOTPRINT_PX * np.maximum(length(across), length(down))
    slack = tolerance + 2 * patches.roughness + roughness(other_inverse_depth, pixels) * np.abs(depth_z)
    in_front = 1 - interpolate(other_inverse_depth, pixels) * depth_z
    return in_front > slack, facing & (slack < tolerance + _MAX_ROUGHNESS) & (in_front > -slack)


def compare_normals(patches: Patches, normals_world: np.ndarray) -> dict[str, Tally]:
    """Bump maps and smooth shading tilt true normals, so only gross and one-sided differences count."""
    expected, stored = patches.normals_world(), nearest(normals_world, patches.pixels)
    cosine = np.einsum("ni,ni->n", expected, stored)
    tallies = {"are over 60° off": Tally.of(cosine < 0.5, np.isfinite(cosine))}
    for axis, name in enumerate("XYZ"):
        clear = np.minimum(np.abs(expected[:, axis]), np.abs(stored[:, axis])) > 0.35
        tallies[f"have {name} reversed"] = Tally.of(expected[:, axis] * stored[:, axis] < 0, clear)
    return tallies


def flat_only_as_distance(camera: Camera, inverse_depth: np.ndarray, pixels: np.ndarray) -> Tally:
    """Planes are flat in z and bowed in distance. Count those that are flat only if read as distance."""
    step_px = max(round(camera.K[0, 0] / 60), 1)
    bow = (step_px / camera.K[0, 0]) ** 2  # about the relative second difference that the mistake makes
    # The 3×3 neighbourhoods, stacked as one tall image, so that no whole map has to be converted.
    offsets = step_px * np.stack(np.meshgrid([-1, 0, 1], [-1, 0, 1]), axis=-1)
    around = (pixels[:, None, None] + offsets).reshape(-1, 2)
    as_z = np.where(camera.contains(around), nearest(inverse_depth, around), np.nan)
    as_distance = as_z * length(camera.lift(around, np.full(len(around), np.inf)))
    centres = np.column_stack([np.ones(len(pixels)), 3 * np.arange(len(pixels)) + 1])
    flat_as_z, flat_as_distance = (
        roughness(values.reshape(-1, 3, 1), centres) < 0.05 * bow * values[4::9]
        for values in (as_z, as_distance)
    )
    return Tally.of(flat_as_distance, flat_as_z != flat_as_distance)
