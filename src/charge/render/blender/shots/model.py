"""Assembles coloured copies of shapes into Blender objects."""

import bpy
import numpy as np
from numpy.typing import ArrayLike

from .colours import linear
from .shapes import Shape

SHARP_ANGLE = np.radians(38)


class Model:
    """The parts of one object. Colour is kept on the vertices, so a few materials serve a whole scene."""

    def __init__(self, name: str, material: bpy.types.Material) -> None:
        self.name = name
        self.material = material
        self._shapes: list[Shape] = []
        self._colours: list[np.ndarray] = []
        self._materials: list[bpy.types.Material] = []

    def add(
        self,
        shape: Shape,
        colour: str | np.ndarray,
        at: ArrayLike = (0, 0, 0),
        turn: ArrayLike = (0, 0, 0),
        size: ArrayLike = (1, 1, 1),
        material: bpy.types.Material | None = None,
    ) -> None:
        """Add a shape, scaled by `size`, turned by XYZ Euler angles and then moved.

        Giving (N, 3) arrays adds N copies. `colour` is a hex code, or linear RGB for each copy or vertex.
        """
        offsets, angles, scales = np.broadcast_arrays(*(np.reshape(v, (-1, 3)) for v in (at, turn, size)))
        copies, count = len(offsets), len(shape.points)
        points = _turned(shape.points * scales[:, None].astype(float), angles) + offsets[:, None]
        quads = shape.quads + count * np.arange(copies)[:, None, None]
        uvs = _atlas([shape.uvs] * copies)
        rgb = (linear(colour) if isinstance(colour, str) else colour).reshape(-1, 3)
        self._shapes.append(Shape(points.reshape(-1, 3), quads.reshape(-1, 4), uvs))
        self._colours.append(np.repeat(rgb, copies * count // len(rgb), axis=0))
        self._materials.append(material or self.material)

    def place(self, at: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0)) -> bpy.types.Object:
        """Make the object and put it in the scene."""
        obj = bpy.data.objects.new(self.name, self._mesh())
        obj.location, obj.rotation_euler = at, turn
        bpy.context.scene.collection.objects.link(obj)
        return obj

    def _mesh(self) -> bpy.types.Mesh:
        starts = np.cumsum([0, *(len(shape.points) for shape in self._shapes)])
        quads = np.vstack([shape.quads + starts[i] for i, shape in enumerate(self._shapes)])
        mesh = bpy.data.meshes.new(self.name)
        mesh.from_pydata(np.vstack([shape.points for shape in self._shapes]).tolist(), [], quads.tolist())
        uvs = _atlas([shape.uvs for shape in self._shapes])
        mesh.uv_layers.new().uv.foreach_set("vector", uvs.astype(np.float32).ravel())
        rgba = np.insert(np.vstack(self._colours), 3, 1, axis=1).astype(np.float32)
        mesh.color_attributes.new("Colour", "FLOAT_COLOR", "POINT").data.foreach_set("color", rgba.ravel())

        slots = list(dict.fromkeys(self._materials))
        for material in slots:
            mesh.materials.append(material)
        faces = np.repeat([slots.index(m) for m in self._materials], [len(s.quads) for s in self._shapes])
        mesh.polygons.foreach_set("material_index", faces.astype(np.int32))
        mesh.shade_smooth()
        mesh.set_sharp_from_angle(angle=SHARP_ANGLE)
        return mesh


def _turned(points: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Turn (N, V, 3) points, in place, by (N, 3) XYZ Euler angles."""
    for axis in range(3):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        cos, sin = np.cos(angles[:, axis, None]), np.sin(angles[:, axis, None])
        a, b = points[..., i], points[..., j]
        points[..., i], points[..., j] = cos * a - sin * b, sin * a + cos * b
    return points


def _atlas(islands: list[np.ndarray]) -> np.ndarray:
    """Give each island a cell of the unit square, so that a UV names one point of its object."""
    side = int(np.ceil(np.sqrt(len(islands))))
    cell = np.repeat(np.arange(len(islands)), [len(island) for island in islands])
    return (np.vstack(islands) + np.stack([cell % side, cell // side], axis=-1)[:, None]) / side
