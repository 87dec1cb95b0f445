"""Turns motion, given as values at each of a shot's times, into plain keyframes."""

from collections.abc import Sequence

import bpy
import numpy as np
from mathutils import Matrix
from numpy.typing import ArrayLike

FPS = 96


def timeline(frames: int) -> np.ndarray:
    """Set the shot's length, and return the times in seconds at which its motion must be given."""
    scene = bpy.context.scene
    scene.render.fps, scene.frame_start, scene.frame_end = FPS, 0, frames - 1
    scene.frame_current = 0
    return _keyed_frames() / FPS


def move(obj: bpy.types.Object, poses: Sequence[Matrix]) -> None:
    """Key an object's position and rotation, relative to its parent."""
    rotations = [poses[0].to_euler()]
    for pose in poses[1:]:
        rotations.append(pose.to_euler("XYZ", rotations[-1]))  # the nearest equivalent: no sudden spins
    _key(obj, "location", _keyed_frames(), [pose.translation for pose in poses])
    _key(obj, "rotation_euler", _keyed_frames(), rotations)


def deform(obj: bpy.types.Object, points: Sequence[np.ndarray]) -> None:
    """Key a mesh's vertices, as one shape key a frame that fades into its neighbours."""
    obj.shape_key_add(name="Basis", from_mix=False)
    for frame, shape in zip(_keyed_frames(), points, strict=True):
        key = obj.shape_key_add(name=f"Frame {frame}", from_mix=False)
        key.data.foreach_set("co", shape.astype(np.float32).ravel())
        _key(key, "value", frame + np.arange(-1, 2), [[0], [1], [0]])


def _keyed_frames() -> np.ndarray:
    # One frame more at each end gives the first and last frames their flow.
    return np.arange(-1, bpy.context.scene.frame_end + 2)


def _key(owner: bpy.types.bpy_struct, name: str, frames: np.ndarray, values: ArrayLike) -> None:
    """Key a property linearly, from one row of values for each frame."""
    # Blender makes the action and its curves; filling them in bulk is far faster than inserting each key.
    owner.keyframe_insert(name, frame=frames[0])
    for curve, channel in zip(_curves(owner, name), np.transpose(values), strict=True):
        keys = curve.keyframe_points
        keys.add(len(frames) - 1)
        keys.foreach_set("co", np.column_stack([frames, channel]).astype(np.float32).ravel())
        linear = keys[0].bl_rna.properties["interpolation"].enum_items["LINEAR"].value
        keys.foreach_set("interpolation", [linear] * len(frames))
        curve.update()


def _curves(owner: bpy.types.bpy_struct, name: str) -> list[bpy.types.FCurve]:
    animation, path = owner.id_data.animation_data, owner.path_from_id(name)
    holder = animation.action
    if bpy.app.version >= (4, 4):
        holder = holder.layers[0].strips[0].channelbag(animation.action_slot)
    return [curve for curve in holder.fcurves if curve.data_path == path]
