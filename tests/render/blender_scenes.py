"""Scenes whose geometry is known in closed form. Blender runs this file: `blender_scenes.py FOLDER`.

Each function in SCENES is saved as FOLDER/<name>.blend. `closed_form.py` describes them independently.
"""

import math
import sys
from pathlib import Path

import bpy

sys.path.insert(0, str(Path(__file__).parent))
from blender_kit import (
    FOLDER,
    RISE,
    UPRIGHT,
    add,
    drive,
    geometry_nodes,
    material,
    node,
    primitive,
    save,
    save_each,
    square,
    tile,
    times,
    timing,
)

SCENES = []


def scene(function):
    SCENES.append(function)
    return function


def flying_card(start, per_second, unit=1.0):
    """A floor, and a card that flies and spins from the shot's start. Lengths are divided by `unit`."""
    t = f"((frame - {start}) / {per_second})"
    square("Floor", 200 / unit)
    card = square("Card", 0.5 / unit)
    for axis, (origin, speed) in enumerate([(-0.3, 1.5), (0, 0.4), (0.8, -0.5)]):
        drive(card, "location", axis, f"({origin} + {speed} * {t}) / {unit}")
    card.rotation_euler.x = math.radians(60)
    drive(card, "rotation_euler", 2, f"0.3 + 2 * {t}")
    return card


@scene
def card():
    timing(24, 1, 9)
    flying_card(1, 24)


@scene
def card_ntsc():
    timing(24, 101, 109, fps_base=1.001)
    flying_card(101, 24 / 1.001)


@scene
def card_centimetres_60fps():
    timing(60, 1, 21)
    bpy.context.scene.unit_settings.scale_length = 0.01
    flying_card(1, 60, unit=0.01)


@scene
def card_in_a_film():
    """The same card under all that a film adds, none of which may reach the data."""
    card()
    current = bpy.context.scene
    render = current.render
    render.use_motion_blur = render.film_transparent = render.use_border = render.use_crop_to_border = True
    render.border_max_x, render.resolution_percentage, render.pixel_aspect_x = 0.5, 50, 2
    current.camera = add("Shot camera", bpy.data.cameras.new("Shot"), location=(5, -5, 1))
    current.camera.data.dof.use_dof, current.camera.data.dof.aperture_fstop = True, 0.1
    current.timeline_markers.new("Cut", frame=2).camera = current.camera
    current.view_settings.view_transform, current.view_settings.exposure = "Standard", -1
    current.cycles.pixel_filter_type = "BOX"
    current.cycles.samples = 4096
    render.image_settings.file_format = "JPEG"
    current.sequence_editor_create()
    actors = bpy.data.collections.new("Actors")
    current.collection.children.link(actors)
    actors.objects.link(bpy.data.objects["Card"])
    current.collection.objects.unlink(bpy.data.objects["Card"])
    current.view_layers.new("Foreground")
    backdrop = current.view_layers[0]
    backdrop.layer_collection.children["Actors"].exclude = True
    backdrop.use_solid = backdrop.use_sky = False
    backdrop.material_override = material("For the compositor", Alpha=0)
    bpy.data.objects["Floor"].is_shadow_catcher = True
    primitive("cube", "Hidden from renders", size=3).hide_render = True
    bpy.data.objects["Card"].hide_viewport = True


@scene
def card_in_fog_behind_cutouts():
    card()
    fog = material("Fog")
    tree = fog.node_tree
    tree.nodes.remove(tree.nodes["Principled BSDF"])
    scatter = node(tree, "ShaderNodeVolumeScatter", {"Density": 0.3})[0]
    tree.links.new(scatter, tree.nodes["Material Output"].inputs["Volume"])
    primitive("cube", "Fog", size=5, location=(0, 0, 2.6)).data.materials.append(fog)
    world = bpy.context.scene.world = bpy.data.worlds.new("Misty")
    world.use_nodes = True
    scatter = node(world.node_tree, "ShaderNodeVolumeScatter", {"Density": 0.05})[0]
    world.node_tree.links.new(scatter, world.node_tree.nodes["World Output"].inputs["Volume"])
    for layer in range(12):
        square("Invisible", 3, material("Cut out", Alpha=0), location=(0, -1 - layer / 20, 0), **UPRIGHT)
    bpy.data.objects["Card"].data.materials.append(material("Faint", Alpha=0.3))
    bpy.data.objects["Floor"].data.materials.append(material("Glass", **{"Transmission Weight": 1}))


@scene
def card_of_black_materials():
    card()
    empty, holdout = material("Empty"), material("Holdout")
    empty.node_tree.nodes.remove(empty.node_tree.nodes["Principled BSDF"])
    tree = holdout.node_tree
    tree.links.new(node(tree, "ShaderNodeHoldout")[0], tree.nodes["Material Output"].inputs["Surface"])
    bpy.data.objects["Card"].data.materials.append(empty)
    bpy.data.objects["Floor"].data.materials.append(holdout)


@scene
def card_beside_a_cutout_by_index():
    """The screen's material makes it invisible for as long as it sees the shot's own object index."""
    card()
    cut = material("Cut by index")
    tree = cut.node_tree
    index = node(tree, "ShaderNodeObjectInfo")["Object Index"]
    tree.links.new(times(tree, index, -1 / 64, 1), tree.nodes["Principled BSDF"].inputs["Alpha"])
    square("Screen", 3, cut, location=(0, -1, 0), pass_index=64, **UPRIGHT)


@scene
def card_linked_under_a_sky():
    library = bpy.data.collections.new("Linked")
    bpy.context.scene.collection.children.link(library)
    for obj in (flying_card(1, 24), bpy.data.objects["Floor"]):
        library.objects.link(obj)
    bpy.data.objects["Card"].data.materials.append(material("Black", **{"Base Color": (0, 0, 0, 1)}))
    save("library")
    bpy.ops.wm.read_factory_settings(use_empty=True)
    timing(24, 1, 9)
    with bpy.data.libraries.load(str(FOLDER / "library.blend"), link=True) as (_, linked):
        linked.collections = ["Linked"]
    bpy.context.scene.collection.children.link(linked.collections[0])
    sky = bpy.data.images.new("Sky", 8, 4, float_buffer=True)
    sky.pixels = [0.0, 0.0, 2.0, 1.0] * 32
    sky.filepath_raw, sky.file_format = str(FOLDER / "sky.hdr"), "HDR"
    sky.save()
    world = bpy.context.scene.world = bpy.data.worlds.new("Sky")
    world.use_nodes = True
    colour = node(world.node_tree, "ShaderNodeTexEnvironment", image=sky)[0]
    world.node_tree.links.new(colour, world.node_tree.nodes["Background"].inputs["Color"])
    bpy.context.scene.view_settings.view_transform = "Standard"


@scene
def risers():
    """Tiles in the plane y = 0 that rise at one speed, each by another of Blender's means."""
    timing(24, 1, 7)
    leader = add("Leader")
    drive(leader, "location", 2, RISE)

    follow = tile("Constraint", -2).constraints.new("COPY_LOCATION")
    follow.target, follow.use_offset = leader, True

    shaped = tile("Shape key", -1.5)
    shaped.shape_key_add()
    key = shaped.shape_key_add()
    key.slider_min = -1
    for point in key.data:
        point.co.y += 1
    drive(key, "value", None, RISE)

    skeleton = add("Skeleton", bpy.data.armatures.new("Skeleton"))
    bpy.context.view_layer.objects.active = skeleton
    bpy.ops.object.mode_set(mode="EDIT")
    skeleton.data.edit_bones.new("Bone").tail = (0, 1, 0)
    bpy.ops.object.mode_set(mode="OBJECT")
    drive(skeleton.pose.bones["Bone"], "location", 2, RISE)
    skinned = tile("Armature", -1)
    skinned.vertex_groups.new(name="Bone").add(range(4), 1, "REPLACE")
    skinned.modifiers.new("Skin", "ARMATURE").object = skeleton

    tree, geometry, frame = geometry_nodes(tile("Nodes", -0.5))
    offset = node(tree, "ShaderNodeCombineXYZ", {"Y": times(tree, frame, 0.05, -0.05)})[0]
    moved = node(tree, "GeometryNodeSetPosition", {0: geometry, "Offset": offset})[0]
    node(tree, "NodeGroupOutput", {0: moved})

    source = bpy.data.collections.new("Source")
    tile("Instanced", 0, collection=source)
    copies = {"instance_type": "COLLECTION", "instance_collection": source}
    drive(add("Moving copy", location=(0, 0, 0), **copies), "location", 2, RISE)
    add("Still copy", location=(0.5, 0, 0), **copies)

    # Two instances of one mesh with no material, of which the second rises.
    tree, _, frame = geometry_nodes(tile("Node instances", 1))
    step = node(tree, "ShaderNodeCombineXYZ", {"X": 0.5, "Y": times(tree, frame, 0.05, -0.05)})[0]
    points = node(tree, "GeometryNodeMeshLine", {"Count": 2, "Offset": step})[0]
    grid = node(tree, "GeometryNodeMeshGrid", {"Size X": 0.4, "Size Y": 0.4})[0]
    instances = node(tree, "GeometryNodeInstanceOnPoints", {"Points": points, "Instance": grid})[0]
    node(tree, "NodeGroupOutput", {0: instances})

    drive(tile("Late", 2), "location", 2, "0.1 * max(0, frame - 6)")
    for layer in range(7):  # they must not disturb the telling apart of instances
        square("Invisible", 4, material("Cut out", Alpha=0), location=(0, -0.2 - layer / 20, 0), **UPRIGHT)


@scene
def physics():
    """Nothing is baked. Each thing starts at z = 2 and falls freely, or drifts."""
    timing(24, 1, 9)
    body = primitive("cube", "Rigid body", size=0.5, location=(-1.5, 0, 2))
    bpy.ops.rigidbody.object_add()
    body.rigid_body.linear_damping = 0

    cloth = primitive("grid", "Cloth", size=0.6, location=(-0.5, 0, 2), rotation=(math.pi / 2, 0, 0))
    cloth.modifiers.new("Cloth", "CLOTH").settings.air_damping = 0
    bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / "physics.blend"))  # a disk cache needs a saved file
    cloth.modifiers["Cloth"].point_cache.use_disk_cache = True

    pebble = primitive("cube", "Pebble", size=0.4, location=(0, 0, -50))
    emitter = square("Emitter", 0.01, location=(0.5, 0, 2))
    emitter.show_instancer_for_render = False
    settings = emitter.modifiers.new("Particles", "PARTICLE_SYSTEM").particle_system.settings
    settings.count, settings.frame_start, settings.frame_end, settings.normal_factor = 1, 1, 1, 0
    settings.render_type, settings.instance_object, settings.particle_size = "OBJECT", pebble, 1

    tree, geometry, _ = geometry_nodes(square("Simulation zone", 0.3, location=(1.5, 0, 2), **UPRIGHT))
    zone_input, zone_output = (tree.nodes.new(f"GeometryNodeSimulation{end}") for end in ("Input", "Output"))
    zone_input.pair_with_output(zone_output)
    tree.links.new(geometry, zone_input.inputs["Geometry"])
    moved = node(
        tree, "GeometryNodeSetPosition", {0: zone_input.outputs["Geometry"], "Offset": (0, -0.05, 0)}
    )
    tree.links.new(moved[0], zone_output.inputs["Geometry"])
    node(tree, "NodeGroupOutput", {0: zone_output.outputs["Geometry"]})


@scene
def baked_on_disk():
    timing(24, 1, 3)
    cache = primitive("grid", "Cloth", size=1).modifiers.new("Cloth", "CLOTH").point_cache
    bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / "baked_on_disk.blend"))
    cache.use_disk_cache, cache.frame_end = True, 5
    bpy.ops.ptcache.bake_all(bake=True)


@scene
def changing():
    """At 96 fps, each of the first three changes between frames 1 and 2 in a way that flow cannot follow."""
    timing(96, 0, 3)
    tree, _, frame = geometry_nodes(tile("Remeshed", -1))
    count = times(tree, node(tree, "ShaderNodeMath", {0: frame, 1: 1.5}, operation="GREATER_THAN")[0], 1, 2)
    grid = node(tree, "GeometryNodeMeshGrid", {"Size X": 0.4, "Size Y": 0.4, "Vertices X": count})[0]
    node(tree, "NodeGroupOutput", {0: grid})

    tree, _, frame = geometry_nodes(tile("Renumbered", -0.5))
    count = times(tree, node(tree, "ShaderNodeMath", {0: frame, 1: 1.5}, operation="GREATER_THAN")[0], 1, 2)
    points = node(tree, "GeometryNodeMeshLine", {"Count": count, "Offset": (0, 0.25, 0)})[0]
    grid = node(tree, "GeometryNodeMeshGrid", {"Size X": 0.2, "Size Y": 0.2})[0]
    instances = node(tree, "GeometryNodeInstanceOnPoints", {"Points": points, "Instance": grid})[0]
    node(tree, "NodeGroupOutput", {0: instances})

    drive(tile("Vanishing", 0), "hide_render", None, "frame > 1.5")
    drive(tile("Steady", 0.5), "location", 2, "0.01 * frame")


@scene
def walled():
    """The shot's camera looks over a wall that the rig's lower cameras would stand behind."""
    card()
    bpy.context.scene.camera = add("Shot camera", bpy.data.cameras.new("Shot"), location=(0, -5, 9))
    primitive("cube", "Wall", size=1, location=(0, -2, 1)).scale = (4, 0.2, 4)


@scene
def boxed_in():
    card()
    primitive("cube", "Crate", size=1, location=(0, 0, 0.75)).scale = (2.2, 2.2, 1.5)


@scene
def car():
    timing(24, 1, 3)
    primitive("cube", "Body", size=1, location=(0, 0, 1.2)).scale = (4.5, 1.8, 2)
    for x, y in ((-1.3, -0.9), (-1.3, 0.9), (1.3, -0.9), (1.3, 0.9)):
        wheel = primitive("cube", "Wheel", size=0.6, location=(x, y, 0.3))
        drive(wheel, "rotation_euler", 1, "frame")


@scene
def still():
    timing(24, 1, 2)
    square("Floor", 200)
    primitive("cube", "Box", size=1, location=(3, 0, 0.5))


@scene
def two_scenes():
    still()
    bpy.context.window_manager.windows[0].scene = bpy.data.scenes.new("Action")
    card()
    bpy.context.window_manager.windows[0].scene = bpy.data.scenes["Scene"]


@scene
def two_clips():
    """Also exported as glTF. `Left` plays; `Up` is the other clip."""
    timing(24, 0, 6)
    model = primitive("cube", "Model", size=40)
    bpy.context.preferences.edit.keyframe_new_interpolation_type = "LINEAR"
    for name, end, last in (("Up", (0, 0, 20), 12), ("Left", (-20, 0, 0), 6)):
        data = model.animation_data_create()
        data.action = None
        for frame, location in ((0, (0, 0, 0)), (last, end)):
            model.location = location
            model.keyframe_insert("location", frame=frame)
        data.action.name, data.action.use_fake_user = name, True
        track = data.nla_tracks.new()
        track.name, track.mute = name, True
        track.strips.new(name, 0, data.action)
    bpy.context.scene.frame_set(0)
    bpy.ops.export_scene.gltf(filepath=str(FOLDER / "two clips [é].glb"))
    bpy.ops.export_scene.gltf(filepath=str(FOLDER / "two_clips.gltf"), export_format="GLTF_SEPARATE")


@scene
def scripted():
    timing(24, 1, 3)
    text = bpy.data.texts.new("rig.py")
    text.use_module = True
    text.write(f"import bpy\nopen({str(FOLDER / 'script ran')!r}, 'w')\n")
    text.write("bpy.app.driver_namespace['lift'] = lambda frame: 0.05 * frame\n")
    drive(tile("Scripted", 0), "location", 2, "lift(frame)")


@scene
def lost_texture():
    card()
    painted = material("Painted")
    image = bpy.data.images.new("Paint", 1, 1)
    image.source, image.filepath = "FILE", "//textures/paint.png"
    colour = node(painted.node_tree, "ShaderNodeTexImage", image=image)[0]
    painted.node_tree.links.new(colour, painted.node_tree.nodes["Principled BSDF"].inputs["Base Color"])
    bpy.data.objects["Card"].data.materials.append(painted)
    unused = bpy.data.images.new("Unused", 1, 1)
    unused.source, unused.filepath, unused.use_fake_user = "FILE", "//unused.png", True


if __name__ == "__main__":
    save_each(SCENES)
