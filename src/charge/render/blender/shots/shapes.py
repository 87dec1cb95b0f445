"""Primitive shapes, as NumPy arrays of quads with UVs."""

from typing import NamedTuple

import numpy as np
from mathutils import Vector
from numpy.typing import ArrayLike


class Shape(NamedTuple):
    points: np.ndarray  # (V, 3)
    quads: np.ndarray  # (F, 4) indices into points
    uvs: np.ndarray  # (F, 4, 2), within the unit square


def vectors(x: ArrayLike = 0, y: ArrayLike = 0, z: ArrayLike = 0) -> np.ndarray:
    """Broadcast three coordinates into one (..., 3) array."""
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1).astype(float)


def polar(radius: ArrayLike, angle: ArrayLike, z: ArrayLike = 0) -> np.ndarray:
    return vectors(np.multiply(radius, np.cos(angle)), np.multiply(radius, np.sin(angle)), z)


def circle(count: int) -> np.ndarray:
    """Evenly spaced angles round a full turn."""
    return np.linspace(0, 2 * np.pi, count, endpoint=False)


def surface(grid: np.ndarray, closed: bool = False) -> Shape:
    """Skin a (rows, columns, 3) grid of points; `closed` joins the last column to the first."""

    def corners(cells: np.ndarray) -> np.ndarray:
        around = [cells[:-1, :-1], cells[:-1, 1:], cells[1:, 1:], cells[1:, :-1]]
        return np.concatenate(np.stack(around, axis=2))

    index = np.arange(grid.size // 3).reshape(len(grid), -1)
    if closed:
        index = np.hstack([index, index[:, :1]])
    uv = np.stack(np.meshgrid(np.linspace(0, 1, len(index[0])), np.linspace(0, 1, len(index))), axis=-1)
    return Shape(grid.reshape(-1, 3), corners(index), corners(uv))


def lathe(profile: ArrayLike, sides: int = 20) -> Shape:
    """Turn (radius, height) pairs, listed from the bottom up, about Z."""
    radius, height = np.transpose(profile)
    # A pinhole at the poles avoids faces without area, whose normals are undefined.
    return surface(polar(np.maximum(radius, 1e-4)[:, None], circle(sides), height[:, None]), closed=True)


def ball(radius: float = 1, sides: int = 16) -> Shape:
    latitude = np.linspace(-np.pi / 2, np.pi / 2, sides // 2 + 1)
    return lathe(polar(radius, latitude)[:, :2], sides)


def cylinder(radius: float, height: float, sides: int = 20) -> Shape:
    """Centred on the origin, along Z."""
    return lathe([(0, -height / 2), (radius, -height / 2), (radius, height / 2), (0, height / 2)], sides)


def torus(radius: float, thickness: float, sides: int = 24) -> Shape:
    section = polar(thickness, np.linspace(-np.pi, np.pi, 11))[:, :2]
    return lathe(np.add(section, (radius, 0)), sides)


def block(taper: float = 1) -> Shape:
    """A unit cube about the origin. Tapering its top makes a cheap stone, tile or roof."""
    square = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    x, y = square.T
    rings = np.stack([vectors(x, y, -0.5), vectors(taper * x, taper * y, 0.5)])
    walls = surface(rings, closed=True)
    quads = np.vstack([walls.quads, [(3, 2, 1, 0), (4, 5, 6, 7)]])
    caps = [square * 0.5 + (0.25, 0.75), square * 0.5 + 0.75]
    return Shape(walls.points, quads, np.vstack([walls.uvs * (1, 0.5), caps]))


def rounded_box(size: ArrayLike, radius: float) -> Shape:
    """A ball cut into eighths, which are moved apart to the corners of a box."""
    # Repeating the directions at each cut keeps the flat sides flat when they are shaded smooth.
    quarter = np.array([0.001, 0.05, 0.35, 0.65, 0.95, 0.999]) * np.pi / 2
    longitude = np.concatenate([quarter + k * np.pi / 2 for k in range(4)])
    latitude = np.concatenate([quarter - np.pi / 2, quarter])[:, None]
    direction = polar(np.cos(latitude), longitude, np.sin(latitude))
    grid = radius * direction + np.sign(direction) * (np.divide(size, 2) - radius)
    return surface(np.vstack([grid[:1] * (1e-3, 1e-3, 1), grid, grid[-1:] * (1e-3, 1e-3, 1)]), closed=True)


def tube(path: ArrayLike, radius: ArrayLike, sides: int = 6) -> Shape:
    """Sweep a circle, of one radius or one for each point, along a path."""
    points = np.asarray(path, dtype=float)
    tangents = [Vector(tangent).normalized() for tangent in np.gradient(points, axis=0)]
    across, rings = tangents[0].orthogonal(), []
    for tangent in tangents:
        # Carrying the last ring's direction along keeps the tube from twisting.
        across = (across - across.project(tangent)).normalized()
        rings.append(polar(1, circle(sides))[:, :2] @ np.array([across, tangent.cross(across)]))
    return surface(points[:, None] + np.reshape(radius, (-1, 1, 1)) * np.array(rings), closed=True)


def leaf() -> Shape:
    """One creased quad, a unit long, from the origin along X."""
    return surface(np.array([[(0, 0, 0), (0.45, -0.3, 0.08)], [(0.45, 0.3, 0.08), (1, 0, 0)]]))


def scatter(rng: np.random.Generator, count: int, inner: float, outer: float) -> np.ndarray:
    """Random points on the ground between two radii, thinning outwards, where fewer pixels see them."""
    return polar(rng.uniform(inner, outer, count), rng.uniform(0, 2 * np.pi, count))
