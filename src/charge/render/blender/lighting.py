"""Light for shots that have none, and skies from an image."""

import math
from typing import Any

import bpy

_DIM_WORLD = 0.06  # Blender's default grey, 0.05, lights nothing


def is_lit(blocks: set[Any], count_emission: bool) -> bool:
    scene = bpy.context.scene
    if any(isinstance(b, bpy.types.Object) and b.type == "LIGHT" and not b.hide_render for b in blocks):
        return True
    if scene.world and not scene.world.use_nodes and max(scene.world.color) > _DIM_WORLD:
        return True
    trees = [b for b in blocks if isinstance(b, bpy.types.ShaderNodeTree)]
    trees += [b.node_tree for b in blocks if isinstance(b, (bpy.types.Material, bpy.types.World))]
    return count_emission and any(_shines(node) for tree in trees if tree for node in tree.nodes)


def drop_lost_sky() -> None:
    """A world without its image would bathe everything in magenta."""
    scene = bpy.context.scene
    nodes = scene.world.node_tree.nodes if scene.world and scene.world.node_tree else ()
    if any(getattr(node, "image", None) and not node.image.size[0] for node in nodes):
        scene.world = None


def add_neutral_lighting() -> None:
    """A white sun from the front, above and to the left, under an even grey sky."""
    _new_sky().inputs["Color"].default_value = (0.55, 0.55, 0.55, 1)
    sun = bpy.data.objects.new("Neutral sun", bpy.data.lights.new("Neutral sun", "SUN"))
    sun.data.energy, sun.data.angle = 2.5, math.radians(10)
    sun.rotation_euler = (math.radians(45), 0, math.radians(-35))
    bpy.context.scene.collection.objects.link(sun)


def use_sky_image(path: str) -> None:
    background = _new_sky()
    tree = background.id_data
    texture = tree.nodes.new("ShaderNodeTexEnvironment")
    texture.image = bpy.data.images.load(path)
    tree.links.new(texture.outputs["Color"], background.inputs["Color"])


def _new_sky() -> Any:
    world = bpy.context.scene.world = bpy.data.worlds.new("Sky")
    world.use_nodes = True
    return next(node for node in world.node_tree.nodes if node.type == "BACKGROUND")


def _shines(node: Any) -> bool:
    if node.type not in ("BACKGROUND", "EMISSION", "BSDF_PRINCIPLED") or not node.outputs[0].is_linked:
        return False
    prefix = "Emission " if node.type == "BSDF_PRINCIPLED" else ""
    colour, strength = node.inputs[f"{prefix}Color"], node.inputs[f"{prefix}Strength"]
    brightness = 1 if colour.is_linked else max(colour.default_value[:3])
    return bool(brightness * (1 if strength.is_linked else strength.default_value) > _DIM_WORLD)
