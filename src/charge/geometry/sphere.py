"""The sphere on which a rig's cameras stand."""

from dataclasses import dataclass

import numpy as np

from charge.geometry.camera import look_at


@dataclass(frozen=True, eq=False)
class Sphere:
    centre: np.ndarray  # (3,), metres
    radius: float
    middle_deg: np.ndarray  # (2,): the azimuth and elevation that offsets are counted from

    def position(self, offsets_deg: np.ndarray) -> np.ndarray:
        """(..., 2) offsets, to the right and upwards as the cameras see it, as (..., 3) world points."""
        azimuth, elevation = np.moveaxis(np.radians(self.middle_deg + offsets_deg), -1, 0)
        level = np.cos(elevation)
        outwards = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], axis=-1)
        return self.centre + self.radius * outwards

    def world_from_camera(self, offset_deg: np.ndarray) -> np.ndarray:
        return look_at(self.position(offset_deg), self.centre)


def fitting_radius(points: np.ndarray, unit_sphere: Sphere, half_view_tangents: np.ndarray) -> float:
    """The least radius from which the sphere's middle camera sees all (N, 3) points."""
    axes = unit_sphere.world_from_camera(np.zeros(2))[:3, :3]
    local = (points - unit_sphere.centre) @ axes
    return float((np.abs(local[:, :2]) / half_view_tangents - local[:, 2:]).max())
