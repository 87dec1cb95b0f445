"""Cheap materials: a model's own colours, weathered by one fractal noise that never repeats."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from numpy.typing import ArrayLike

# Each maps the noise to a tint. Steep steps draw the crisp flecks and edges that feature detectors need.
Stops = Sequence[tuple[float, ArrayLike]]
MOTTLED: Stops = [(0.36, (0.36, 0.34, 0.31)), (0.43, 0.7), (0.55, 0.92), (0.61, 1.25)]
CHIPPED: Stops = [(0.385, (0.2, 0.13, 0.1)), (0.405, (0.72, 0.66, 0.6)), (0.5, 0.95), (0.65, 1.12)]
GRAINED: Stops = [(0.35, (0.35, 0.28, 0.22)), (0.46, 0.9), (0.5, (0.6, 0.54, 0.48)), (0.56, 1.0), (0.7, 1.2)]


def node(tree: bpy.types.NodeTree, kind: str, **inputs: Any) -> bpy.types.Node:
    """Add a shader node. Each input is a value or another node's output; `_` stands for a space."""
    made = tree.nodes.new(f"ShaderNode{kind}")
    for name, value in inputs.items():
        feed(tree, made.inputs[name.replace("_", " ")], value)
    return made


def feed(tree: bpy.types.NodeTree, socket: bpy.types.NodeSocket, value: Any) -> None:
    if isinstance(value, bpy.types.NodeSocket):
        tree.links.new(value, socket)
    else:
        socket.default_value = value


def combine(tree: bpy.types.NodeTree, operation: str, first: Any, second: Any) -> bpy.types.NodeSocket:
    """Arithmetic on two vectors or colours."""
    math = node(tree, "VectorMath")
    math.operation = operation
    feed(tree, math.inputs[0], first)
    feed(tree, math.inputs[1], second)
    return math.outputs[0]


def ramp(tree: bpy.types.NodeTree, value: bpy.types.NodeSocket, stops: Stops) -> bpy.types.NodeSocket:
    made = node(tree, "ValToRGB")
    feed(tree, made.inputs[0], value)
    elements = made.color_ramp.elements
    elements.remove(elements[1])
    elements[0].position = stops[0][0]
    for index, (position, colour) in enumerate(stops):
        element = elements.new(position) if index else elements[0]
        element.color = (*np.broadcast_to(colour, 3), 1)
    return made.outputs[0]


def noise(tree: bpy.types.NodeTree, where: bpy.types.NodeSocket, roughness: float) -> bpy.types.NodeSocket:
    """Five widely spaced octaves: they span sizes of 80 to 1 at a fraction of the usual cost."""
    made = node(tree, "TexNoise", Vector=where, Scale=1, Detail=4, Lacunarity=3.0, Roughness=roughness)
    return made.outputs[0]


def empty_tree(owner: bpy.types.Material | bpy.types.World) -> bpy.types.NodeTree:
    if owner.node_tree is None:  # Blender 5 makes the tree itself, and deprecates the switch.
        owner.use_nodes = True
    owner.node_tree.nodes.clear()
    return owner.node_tree


def weathered(
    name: str,
    frequency: ArrayLike,
    pattern: Stops = MOTTLED,
    roughness: float | None = None,
    metallic: float = 0,
    picture: bpy.types.Image | None = None,
) -> bpy.types.Material:
    """A material with `frequency` of its largest blotches to the metre (one figure, or one for each axis).

    Without a `roughness` it is purely diffuse, which renders fastest. A `picture` takes the place of the
    model's colours.
    """
    material = bpy.data.materials.new(name)
    tree = empty_tree(material)
    coordinates = node(tree, "TexCoord").outputs
    if picture is None:
        paint = node(tree, "VertexColor")
        paint.layer_name = "Colour"
    else:
        paint = node(tree, "TexImage")
        paint.image = picture
    # Object coordinates stick to rigid parts. A picture is for cloth, where only UVs follow the folds.
    where = coordinates["Object" if picture is None else "UV"]
    where = combine(tree, "MULTIPLY", where, tuple(np.broadcast_to(frequency, 3)))
    colour = combine(tree, "MULTIPLY", paint.outputs["Color"], ramp(tree, noise(tree, where, 0.85), pattern))
    if roughness is None:
        shader = node(tree, "BsdfDiffuse", Color=colour)
    else:
        shader = node(tree, "BsdfPrincipled", Base_Color=colour, Roughness=roughness, Metallic=metallic)
        shader.distribution = "GGX"
    # Bounced light is too blurred to show the noise, and Cycles skips a branch that has no weight.
    plain = node(tree, "BsdfDiffuse", Color=combine(tree, "MULTIPLY", paint.outputs["Color"], (0.8,) * 3))
    seen = node(tree, "MixShader")
    branches = (node(tree, "LightPath").outputs["Is Camera Ray"], plain.outputs[0], shader.outputs[0])
    for socket, branch in zip(seen.inputs, branches, strict=True):
        feed(tree, socket, branch)
    node(tree, "OutputMaterial", Surface=seen.outputs[0])
    return material
