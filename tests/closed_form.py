"""A ray tracer of flat squares in float64: the reference for rendered annotations. It uses no Charge code."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

EDGE_M = 2e-4  # a ray this close to an edge may fall on either side


@dataclass
class Square:
    name: str
    half: float
    centre: object  # of time in seconds
    euler_xyz: object  # of time in seconds

    def pose(self, time):
        return Rotation.from_euler("xyz", self.euler_xyz(time)).as_matrix(), np.array(self.centre(time))


FLYING_CARD = [
    Square("Floor", 200, lambda t: (0, 0, 0), lambda t: (0, 0, 0)),
    Square(
        "Card",
        0.5,
        lambda t: (-0.3 + 1.5 * t, 0.4 * t, 0.8 - 0.5 * t),
        lambda t: (np.radians(60), 0, 0.3 + 2 * t),
    ),
]


def trace(squares, camera, time, neighbours):
    """`neighbours` maps a name to (camera, time). Returns arrays by name, with `sure` off at edges."""
    rows, columns = np.mgrid[: camera.height, : camera.width] + 0.5
    pixels = np.stack([columns, rows, np.ones_like(rows)], axis=-1)
    rays = pixels @ np.linalg.inv(camera.K).T @ camera.world_from_camera[:3, :3].T
    origin = camera.world_from_camera[:3, 3]
    found = {
        "depth": np.full(rows.shape, np.inf),
        "normals": np.zeros((*rows.shape, 3)),
        "uv": np.zeros((*rows.shape, 2)),
        "name": np.full(rows.shape, "sky", object),
        "sure": np.ones(rows.shape, bool),
    }
    seen_from = {key: rays.copy() for key in neighbours}
    for square in squares:
        axes, centre = square.pose(time)
        facing = rays @ axes[:, 2]
        with np.errstate(divide="ignore", invalid="ignore"):
            depth = (centre - origin) @ axes[:, 2] / facing
            local = (origin + depth[..., None] * rays - centre) @ axes
        outside = np.abs(local[..., :2]).max(axis=-1) - square.half
        found["sure"] &= ~(np.abs(outside) < EDGE_M * max(1, square.half))
        hit = (outside < 0) & (depth > 0) & (depth < found["depth"])
        found["depth"][hit], found["name"][hit] = depth[hit], square.name
        found["normals"][hit] = -np.sign(facing[hit, None]) * axes[:, 2]
        found["uv"][hit] = (local[hit, :2] / square.half + 1) / 2
        for key, (other, other_time) in neighbours.items():
            other_axes, other_centre = square.pose(other_time)
            seen_from[key][hit] = local[hit] @ other_axes.T + other_centre - other.world_from_camera[:3, 3]
    for key, (other, _) in neighbours.items():
        projected = seen_from[key] @ other.world_from_camera[:3, :3] @ other.K.T
        found[key] = projected[..., :2] / projected[..., 2:] - pixels[..., :2]
    return found
