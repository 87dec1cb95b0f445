"""Telling instances apart, which Blender's object index does not.

Every material writes its instance's random number to an extra pass. Such passes add up over all the
cut-out layers that a ray crosses, so layer d writes (1 + random) · 2^(9d − 120) to channel d mod 3.
The last layer is then the largest channel, and what came before it in that channel is 2^27 times
smaller, which float32 rounds away. `charge.render.labels` reads it back.
"""

from typing import Any

import bpy

TAG_PASS = "ChargeInstance"


def tag_instances() -> None:
    aov = bpy.context.scene.view_layers[0].aovs.add()
    aov.name, aov.type = TAG_PASS, "COLOR"
    _give_everything_a_material()
    group = _tag_group()
    for material in bpy.data.materials:
        if material.is_grease_pencil:
            continue
        material.use_nodes = True
        tree = material.node_tree
        tag, output = tree.nodes.new("ShaderNodeGroup"), tree.nodes.new("ShaderNodeOutputAOV")
        tag.node_tree, output.aov_name = group, TAG_PASS
        tree.links.new(tag.outputs[0], output.inputs["Color"])


def _tag_group() -> Any:
    tree = bpy.data.node_groups.new(TAG_PASS, "ShaderNodeTree")
    tree.interface.new_socket("Tag", in_out="OUTPUT", socket_type="NodeSocketColor")

    def math(operation: str, *operands: Any) -> Any:
        node = tree.nodes.new("ShaderNodeMath")
        node.operation = operation
        for socket, operand in zip(node.inputs, operands, strict=False):
            if isinstance(operand, int | float):
                socket.default_value = operand
            else:
                tree.links.new(operand, socket)
        return node.outputs[0]

    layer = tree.nodes.new("ShaderNodeLightPath").outputs["Transparent Depth"]
    random = tree.nodes.new("ShaderNodeObjectInfo").outputs["Random"]
    tag = math("MULTIPLY", math("ADD", random, 1), math("POWER", 2, math("MULTIPLY_ADD", layer, 9, -120)))
    channels = tree.nodes.new("ShaderNodeCombineColor")
    for channel in range(3):
        is_mine = math("COMPARE", math("MODULO", layer, 3), channel, 0.5)
        tree.links.new(math("MULTIPLY", tag, is_mine), channels.inputs[channel])
    tree.links.new(channels.outputs[0], tree.nodes.new("NodeGroupOutput").inputs[0])
    return tree


def _give_everything_a_material() -> None:
    plain = bpy.data.materials.new("Charge plain")
    fill = bpy.data.node_groups.new("Charge fill materials", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        fill.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    replace = fill.nodes.new("GeometryNodeReplaceMaterial")
    replace.inputs["New"].default_value = plain
    fill.links.new(fill.nodes.new("NodeGroupInput").outputs[0], replace.inputs["Geometry"])
    fill.links.new(replace.outputs[0], fill.nodes.new("NodeGroupOutput").inputs[0])
    for obj in bpy.data.objects:
        if obj.type not in ("MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD"):
            continue
        if not obj.material_slots:
            obj.data.materials.append(plain)
        for slot in obj.material_slots:
            if slot.material is None:
                slot.material = plain
        if any(modifier.type == "NODES" for modifier in obj.modifiers):
            obj.modifiers.new("Charge fill materials", "NODES").node_group = fill
