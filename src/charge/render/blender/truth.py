"""The ground-truth render: one ray through each pixel's centre, to the first surface that shows at all."""

from typing import Any

import bpy

from .channel import Refusal
from .curves import animation_curves
from .instance_tags import TAG_PASS, tag_instances

ALPHA_THRESHOLD = 0.001  # at Blender's 0.5, fainter surfaces come out as speckle
PASSES = {
    "Depth": "depth",
    "Normal": "normal",
    "Vector": "vector",
    "UV": "uv",
    "IndexOB": "index",
    "Object Index": "index",
    TAG_PASS: "tag",
}
_LARGEST_INDEX = 32767
_NEVER_DRAWN = ("EMPTY", "ARMATURE", "LATTICE", "CAMERA")
_OWN_INDEX = "charge_own_index"


def configure() -> None:
    scene = bpy.context.scene
    cycles, layer = scene.cycles, scene.view_layers[0]
    cycles.samples, cycles.max_bounces, cycles.transparent_max_bounces = 1, 0, 1024
    cycles.use_denoising = cycles.use_adaptive_sampling = cycles.use_light_tree = False
    # The first sample misses the centre by a 3000th of the filter's width, which at a grazing angle
    # is more than depth can afford. The box filter's width is fixed.
    cycles.pixel_filter_type, cycles.filter_width = "BLACKMAN_HARRIS", 0.01
    scene.world = layer.world_override = None
    layer.pass_alpha_threshold = ALPHA_THRESHOLD
    for name in ("z", "normal", "vector", "uv", "object_index"):
        setattr(layer, f"use_pass_{name}", True)
    _number_objects()
    tag_instances()
    _track_every_deformation()
    for obj in bpy.data.objects:
        if obj.type == "VOLUME":
            obj.visible_camera = False
    for material in bpy.data.materials:
        material.cycles.use_bump_map_correction = False  # it bends normals towards each camera
        material.cycles.emission_sampling = "NONE"
        if material.node_tree:
            _show_surfaces_only(material.node_tree)
    for tree in _node_trees():
        _fill_holdouts(tree)


def _number_objects() -> None:
    """Materials that read the index, for instance to choose a cut-out, keep seeing the shot's own."""
    drawn = [obj for obj in bpy.data.objects if obj.type not in _NEVER_DRAWN]
    if len(drawn) > _LARGEST_INDEX:  # Two would share an index, and so an id and a dynamic mask.
        raise Refusal(
            f"it has {len(drawn):,} objects, and Blender can tell {_LARGEST_INDEX:,} apart. "
            "Join those that stand still, or make instances of them."
        )
    for number, obj in enumerate(sorted(drawn, key=lambda obj: obj.name_full), 1):
        obj[_OWN_INDEX] = obj.pass_index
        obj.pass_index = number
        for curve in animation_curves(obj):
            if curve.data_path == "pass_index":
                curve.data_path = f'["{_OWN_INDEX}"]'
    for tree in _node_trees():
        for link in list(tree.links):
            if link.from_node.bl_idname == "ShaderNodeObjectInfo" and link.from_socket.name == "Object Index":
                own_index = tree.nodes.new("ShaderNodeAttribute")
                own_index.attribute_type, own_index.attribute_name = "OBJECT", _OWN_INDEX
                tree.links.new(own_index.outputs[2], link.to_socket)


def _track_every_deformation() -> None:
    """Cycles follows vertices only under a deforming modifier, so it misses an animated Solidify, say."""
    for obj in bpy.data.objects:
        if obj.type == "MESH" and (obj.modifiers or obj.data.animation_data):
            idle = obj.modifiers.new("Charge track vertices", "DISPLACE")
            idle.direction, idle.mid_level = "X", 1  # moves nothing; at strength 0 it would not count
            # Adaptive subdivision works only at the end of the stack.
            if len(obj.modifiers) > 1 and obj.modifiers[-2].type == "SUBSURF":
                obj.modifiers.move(len(obj.modifiers) - 1, len(obj.modifiers) - 2)


def _show_surfaces_only(tree: Any) -> None:
    output = tree.get_output_node("CYCLES") or tree.nodes.new("ShaderNodeOutputMaterial")
    surface, volume = output.inputs["Surface"], output.inputs["Volume"]
    if volume.is_linked:  # a ray that scatters in fog reports no surface at all
        tree.links.remove(volume.links[0])
        if not surface.is_linked:
            tree.links.new(tree.nodes.new("ShaderNodeBsdfTransparent").outputs[0], surface)
        return
    # An empty or broken material is solid black in RGB, but turns invisible once it writes a tag.
    # A glow keeps it there, and changes neither the alpha nor the normal of any other.
    both = tree.nodes.new("ShaderNodeAddShader")
    if surface.is_linked:
        tree.links.new(surface.links[0].from_socket, both.inputs[0])
    tree.links.new(tree.nodes.new("ShaderNodeEmission").outputs[0], both.inputs[1])
    tree.links.new(both.outputs[0], surface)


def _fill_holdouts(tree: Any) -> None:
    """A holdout shader is solid black in RGB too, and reports no surface."""
    for link in list(tree.links):
        if link.from_node.type == "HOLDOUT":
            tree.links.new(tree.nodes.new("ShaderNodeEmission").outputs[0], link.to_socket)


def _node_trees() -> list[Any]:
    return [tree for tree in (*bpy.data.node_groups, *(it.node_tree for it in bpy.data.materials)) if tree]
