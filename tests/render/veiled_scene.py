"""A floor and two upright veils. Blender runs this file: `veiled_scene.py FOLDER`.

One veil's alpha is just above the threshold of the annotations, and the other's just below it. The shot's own
camera has all the settings that exporters get wrong, and none of them may reach the rig's cameras.
"""

import math
import os
import sys

import bpy

bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
scene.frame_start, scene.frame_end = 1, 2

bpy.ops.mesh.primitive_plane_add(size=40)
bpy.context.object.name = "Floor"
for name, x, alpha in (("Faint", -0.3, 0.002), ("Invisible", 0.3, 0.0005)):
    bpy.ops.mesh.primitive_plane_add(size=0.5, location=(x, 0, 0.7), rotation=(math.pi / 2, 0, 0))
    material = bpy.data.materials.new(name)
    material.use_nodes = True
    material.node_tree.nodes["Principled BSDF"].inputs["Alpha"].default_value = alpha
    bpy.context.object.name = name
    bpy.context.object.data.materials.append(material)

bpy.ops.object.camera_add(location=(0, -5, 1))
scene.camera = bpy.context.object
scene.camera.data.shift_x, scene.camera.data.shift_y = 0.2, -0.1
scene.render.pixel_aspect_y, scene.render.resolution_percentage = 1.5, 50
for fit in ("AUTO", "HORIZONTAL", "VERTICAL"):
    scene.camera.data.sensor_fit = fit
    bpy.ops.wm.save_as_mainfile(filepath=f"{sys.argv[-1]}/{fit}.blend", copy=True)
os._exit(0)  # bpy 4.2 crashes while it shuts down
