"""Building test scenes inside Blender, for the scripts beside this file. They are given a folder to fill."""

import math
import os
import sys
from pathlib import Path

import bpy

FOLDER = Path(sys.argv[-1])
UPRIGHT = {"rotation_euler": (math.pi / 2, 0, 0)}
RISE = "0.05 * (frame - 1)"  # 1.2 m/s at 24 fps


def timing(fps, start, end, fps_base=1.0):
    current = bpy.context.scene
    current.render.fps, current.render.fps_base = fps, fps_base
    current.frame_start, current.frame_end = start, end


def add(name, data=None, collection=None, **properties):
    obj = bpy.data.objects.new(name, data)
    (collection or bpy.context.scene.collection).objects.link(obj)
    for key, value in properties.items():
        setattr(obj, key, value)
    return obj


def square(name, half=0.5, material=None, **properties):
    """In its own XY plane, with UVs from 0 to 1."""
    corners = [(0, 0), (1, 0), (1, 1), (0, 1)]
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata([((2 * u - 1) * half, (2 * v - 1) * half, 0) for u, v in corners], [], [(0, 1, 2, 3)])
    mesh.uv_layers.new().data.foreach_set("uv", [value for corner in corners for value in corner])
    if material:
        mesh.materials.append(material)
    return add(name, mesh, **properties)


def tile(name, x, **properties):
    return square(name, 0.2, location=(x, 0, 0), **UPRIGHT, **properties)


def primitive(kind, name, **options):
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**options)
    bpy.context.object.name = name
    return bpy.context.object


def drive(owner, path, index, expression):
    curve = owner.driver_add(path) if index is None else owner.driver_add(path, index)
    curve.driver.expression = expression


def material(name, **inputs):
    made = bpy.data.materials.new(name)
    made.use_nodes = True
    for key, value in inputs.items():
        made.node_tree.nodes["Principled BSDF"].inputs[key].default_value = value
    return made


def node(tree, kind, inputs=(), **properties):
    made = tree.nodes.new(kind)
    for key, value in properties.items():
        setattr(made, key, value)
    for key, value in dict(inputs).items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, made.inputs[key])
        else:
            made.inputs[key].default_value = value
    return made.outputs


def geometry_nodes(obj):
    """Returns the tree, its input geometry, and the scene's frame."""
    tree = bpy.data.node_groups.new(obj.name, "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    obj.modifiers.new("Nodes", "NODES").node_group = tree
    return tree, node(tree, "NodeGroupInput")[0], node(tree, "GeometryNodeInputSceneTime")["Frame"]


def times(tree, value, factor, plus=0.0):
    return node(tree, "ShaderNodeMath", {0: value, 1: factor, 2: plus}, operation="MULTIPLY_ADD")[0]


def save(name):
    bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / f"{name}.blend"), copy=True)


def save_each(scenes):
    for build in scenes:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        build()
        save(build.__name__)
    os._exit(0)  # bpy 4.2 crashes while it shuts down
