"""What every scene needs besides its objects: daylight, render settings and a camera."""

import bpy
import numpy as np
from mathutils import Vector

from .colours import linear
from .materials import combine, empty_tree, node, noise, ramp
from .shapes import polar


def daylight(azimuth: float, elevation: float, colour: str = "#fff0d8", strength: float = 4.0) -> None:
    """Light the scene with a sun, for hard shadows, and a clouded sky, for soft ones."""
    light = bpy.data.lights.new("Sun", "SUN")
    light.energy, light.color, light.angle = strength, linear(colour), np.radians(1)
    _aimed(light, azimuth, elevation)
    scene = bpy.context.scene
    scene.world = _sky()
    scene.view_settings.view_transform = "Khronos PBR Neutral"  # keeps colours, and rolls off highlights


def film(target: tuple[float, ...], distance: float, elevation: float = 15) -> None:
    """Set a shot up to render, looking at `target` from the front (-Y), the side it is made for."""
    lens = bpy.data.cameras.new("Camera")
    lens.lens, lens.sensor_width, lens.clip_start, lens.clip_end = 35, 36, 0.05, 2000
    obj = _aimed(lens, 0, elevation)
    obj.location = Vector(target) + distance * _direction(0, elevation)
    scene = bpy.context.scene
    scene.camera = obj
    scene.render.resolution_x, scene.render.resolution_y = 2048, 858
    scene.render.engine = "CYCLES"
    _limit_light_paths()


def _direction(azimuth: float, elevation: float) -> Vector:
    """In degrees; azimuth 0 is the front and 90 is +X."""
    up = np.radians(elevation)
    return Vector(polar(np.cos(up), np.radians(azimuth - 90), np.sin(up)))


def _aimed(data: bpy.types.ID, azimuth: float, elevation: float) -> bpy.types.Object:
    obj = bpy.data.objects.new(data.name, data)
    obj.rotation_euler = _direction(azimuth, elevation).to_track_quat("Z", "Y").to_euler()
    bpy.context.scene.collection.objects.link(obj)
    return obj


def _sky() -> bpy.types.World:
    world = bpy.data.worlds.new("Sky")
    tree = empty_tree(world)
    direction = node(tree, "TexCoord").outputs["Generated"]
    height = node(tree, "SeparateXYZ", Vector=direction).outputs["Z"]
    blue = ramp(tree, height, [(0, (0.6, 0.7, 0.82)), (0.18, (0.24, 0.44, 0.8)), (0.6, (0.55, 0.68, 0.95))])
    billows = noise(tree, combine(tree, "MULTIPLY", direction, (4, 4, 14)), 0.35)
    clouds = ramp(tree, billows, [(0.5, 0), (0.66, (0.62, 0.46, 0.18))])
    background = node(tree, "Background", Color=combine(tree, "ADD", blue, clouds))
    node(tree, "OutputWorld", Surface=background.outputs[0])
    # So even a sky needs no importance map, and every light sample then goes to the sun.
    world.cycles.sampling_method = "NONE"
    return world


def _limit_light_paths() -> None:
    """For shots only: a model that stands in a set may hold glass, which needs more bounces."""
    cycles = bpy.context.scene.cycles
    cycles.max_bounces = cycles.diffuse_bounces = cycles.glossy_bounces = 1
    cycles.caustics_reflective = cycles.caustics_refractive = cycles.use_light_tree = False
    cycles.sample_clamp_indirect = 4
