"""Scenes that use Blender's rarer means. Blender runs this file: `unusual_scenes.py FOLDER`."""

import sys
from pathlib import Path

import bpy

sys.path.insert(0, str(Path(__file__).parent))
from blender_kit import (
    RISE,
    UPRIGHT,
    add,
    drive,
    geometry_nodes,
    node,
    primitive,
    save_each,
    tile,
    times,
    timing,
)


def rare_risers():
    """Everything rises at 1.2 m/s."""
    timing(24, 1, 7)
    for vertex in tile("Vertices", -1.5).data.vertices:
        drive(vertex, "co", 1, f"{vertex.co.y} + {RISE}")

    cutter = primitive("cube", "Cutter", size=0.4, location=(-0.9, 0, 0))
    cutter.hide_render = True
    boolean = primitive("cube", "Boolean", size=2, location=(-0.9, 0, 0)).modifiers.new("Cut", "BOOLEAN")
    boolean.object, boolean.operation = cutter, "INTERSECT"

    twins, holdout = [tile("Keyed index", -0.3), tile("Same keyed index", 0.3)], tile("Keyed holdout", 0.9)
    for twin in twins:
        twin.keyframe_insert("pass_index", frame=1)
    drive(holdout, "is_holdout", None, "1")

    text = add("Text", bpy.data.curves.new("Text", "FONT"), location=(1.3, 0, 0), **UPRIGHT)
    text.data.body = "H"
    for obj in (cutter, *twins, holdout, text):
        drive(obj, "location", 2, RISE)


def falling_sheets():
    sheets = [
        primitive("grid", name, size=0.6, location=(x, 0, 0), rotation=UPRIGHT["rotation_euler"])
        for name, x in (("Cloth", -0.5), ("Soft body", 0.5))
    ]
    sheets[0].modifiers.new("Cloth", "CLOTH").settings.air_damping = 0
    soft = sheets[1].modifiers.new("Soft body", "SOFT_BODY").settings
    soft.use_goal, soft.friction = False, 0
    return sheets


def sheets():
    timing(24, 1, 9)
    falling_sheets()


def sheets_instanced():
    timing(24, 1, 9)
    source = bpy.data.collections.new("Source")
    for sheet in falling_sheets():
        source.objects.link(sheet)
        bpy.context.scene.collection.objects.unlink(sheet)
    add("Copy", instance_type="COLLECTION", instance_collection=source)


def sheets_remapped():
    """Half the speed at twice the rate, which is the same shot."""
    timing(48, 2, 18)
    bpy.context.scene.render.frame_map_new = 200
    falling_sheets()


def elusive():
    timing(24, 1, 3)
    tree, geometry, frame = geometry_nodes(tile("Points", -1))
    offset = node(tree, "ShaderNodeCombineXYZ", {"Y": times(tree, frame, 0.05)})[0]
    moved = node(tree, "GeometryNodeSetPosition", {0: geometry, "Offset": offset})[0]
    node(tree, "NodeGroupOutput", {0: node(tree, "GeometryNodeMeshToPoints", {0: moved, "Radius": 0.1})[0]})

    source = bpy.data.collections.new("Source")
    tile("Instanced", 0, collection=source)
    copy = add("Vanishing", instance_type="COLLECTION", instance_collection=source)
    drive(copy, "visible_camera", None, "frame < 1.1")

    drive(tile("Propeller", 1), "rotation_euler", 1, "2 * pi * frame")


def unlit_room():
    timing(24, 1, 2)
    primitive("cube", "Room", size=20)
    drive(tile("Tile", 0), "location", 2, RISE)


def crowded():
    mesh = bpy.data.meshes.new("Pebble")
    for number in range(2**15):
        bpy.data.objects.new(f"{-number % 2**15:05}", mesh).use_fake_user = True


if __name__ == "__main__":
    save_each([rare_risers, sheets, sheets_instanced, sheets_remapped, elusive, unlit_room, crowded])
