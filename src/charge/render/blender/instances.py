"""Reading the surfaces of the evaluated scene, one for each object or instance."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

NOT_AN_INSTANCE = -1
Key = tuple[int, int]  # the object's index pass, and the instance's random number
_DIRECTIONS = np.array(
    [d for d in product(range(-2, 3), repeat=3) if d > (0, 0, 0) and np.gcd.reduce(d) == 1]
)
_BLOCK_POINTS = 8192


def outermost(points: np.ndarray) -> np.ndarray:
    """At most 98 of the (N, 3) points, which outline them all: the farthest in as many directions."""
    while len(points) > 2 * len(_DIRECTIONS):
        kept = []
        for block in np.array_split(points, -(-len(points) // _BLOCK_POINTS)):  # blocks stay in the cache
            reach = _DIRECTIONS.astype(points.dtype) @ block.T
            kept.append(block[np.union1d(reach.argmin(axis=1), reach.argmax(axis=1))])
        points = np.concatenate(kept)
    return points


class Shape:
    """A copy of one mesh, set of hairs or point cloud, which any number of instances may share."""

    def __init__(self, data: Any, with_topology: bool) -> None:
        self.points = _read(data, "position", "vector", 3, np.float32)
        # Cycles takes a velocity attribute for the motion, whatever the points really do.
        self.has_velocity = "velocity" in data.attributes
        self.is_drawn = bool(len(data.polygons) if hasattr(data, "polygons") else len(self.points))
        linking = (_read(data, name, "value", 1, np.int32).data for name in (".corner_vert", "id"))
        self.topology = (len(self.points), *map(zlib.crc32, linking)) if with_topology else ()
        if with_topology and data.id_type == "POINTCLOUD":  # Cycles garbles the motion of single points
            self.topology += (zlib.crc32(self.points.data),)

    @cached_property
    def outline(self) -> np.ndarray:
        return outermost(self.points)

    @cached_property
    def size(self) -> float:
        return float(np.abs(self.points).max())


@dataclass
class Surface:
    key: Key
    name: str
    world_from_local: np.ndarray
    shape: Shape
    instancer: str | None  # the geometry nodes object that made it, if one did
    number: tuple[int, ...]  # what Cycles knows it by, among that object's instances
    has_dynamic_hair: bool

    def to_world(self, points: np.ndarray) -> np.ndarray:
        return points @ self.world_from_local[:3, :3].T + self.world_from_local[:3, 3]


def surfaces(depsgraph: Any, with_topology: bool = False) -> Iterator[Surface]:
    shapes: dict[int, Shape] = {}
    for instance in depsgraph.object_instances:
        obj = instance.object
        # Curves, text and metaballs come a second time, as meshes.
        if obj.type not in ("MESH", "CURVES", "POINTCLOUD") or not obj.visible_camera:
            continue
        if instance.is_instance and not instance.parent.visible_camera:
            continue
        if not (instance.show_self or (instance.show_particles and _hair_systems(obj))):
            continue
        pointer = obj.data.as_pointer()
        if pointer not in shapes:
            shapes[pointer] = Shape(obj.data, with_topology)
        if not shapes[pointer].is_drawn:
            continue
        name, random_id, instancer, number = obj.name, NOT_AN_INSTANCE, None, ()
        if instance.is_instance:
            parent = instance.parent
            number = tuple(n for n in instance.persistent_id if n != 2**31 - 1)
            name = f"{parent.name}/{obj.name}/{'.'.join(map(str, reversed(number)))}"
            random_id = instance.random_id % 2**32
            instancer = None if parent.is_instancer and parent.instance_type != "NONE" else parent.name
            instancer = None if instance.particle_system else instancer
        yield Surface(
            key=(obj.pass_index, random_id),
            name=name,
            world_from_local=np.array(instance.matrix_world),
            shape=shapes[pointer],
            instancer=instancer,
            number=number,
            has_dynamic_hair=any(system.use_hair_dynamics for system in _hair_systems(obj)),
        )


def _hair_systems(obj: Any) -> list[Any]:
    return [system for system in obj.particle_systems if system.settings.render_type == "PATH"]


def _read(data: Any, name: str, field: str, width: int, dtype: type) -> np.ndarray:
    attribute = data.attributes.get(name)
    values: np.ndarray = np.empty((len(attribute.data) if attribute else 0, width), dtype)
    if values.size:
        attribute.data.foreach_get(field, values.reshape(-1))
    return values
