"""Showing a shot at another frame rate."""

import math
from fractions import Fraction

import bpy

from .channel import Refusal

_LARGEST_MAP = 900  # Blender's limit on both sides of its time remapping


class Timeline:
    """Output frames, counted from 0 at the shot's first frame.

    Blender's motion vectors span one frame of the scene, so the scene's time is remapped until one
    of its frames is one of ours. Its rate is left alone, since geometry nodes read seconds from it.
    """

    def __init__(self, fps: int) -> None:
        scene = bpy.context.scene
        render = scene.render
        source_fps = render.fps / round(render.fps_base, 6)
        own_remapping = render.frame_map_old / render.frame_map_new
        self._source_step = own_remapping * source_fps / fps
        self._source_start = own_remapping * scene.frame_start
        self.frames = math.floor((scene.frame_end - scene.frame_start) * fps / source_fps + 1e-6) + 1
        self.frames_per_source_frame = max(1, int(fps / source_fps))
        if not 1 / _LARGEST_MAP <= self._source_step <= _LARGEST_MAP:
            raise Refusal(f"its {source_fps:g} fps cannot be retimed to {fps} fps. Choose another --fps.")
        step = Fraction(min(self._source_step, 1 / self._source_step)).limit_denominator(_LARGEST_MAP)
        self._remapping = step if self._source_step <= 1 else 1 / step
        # The remapping of a rate such as 23.976 is inexact; motion vectors are corrected by this.
        self.vector_scale = self._source_step / float(self._remapping)
        # Physics is baked before `retime`, and counts the animation's frames, not the remapped ones.
        last = math.ceil(own_remapping * scene.frame_end - 1e-6)
        scene.frame_start, scene.frame_end = math.floor(self._source_start + 1e-6), last
        render.frame_map_old = render.frame_map_new

    def retime(self) -> None:
        render = bpy.context.scene.render
        render.frame_map_old, render.frame_map_new = self._remapping.as_integer_ratio()

    def scene_time(self, frame: int) -> tuple[int, float]:
        """The scene's frame and subframe that show an output frame."""
        time = round((self._source_start + frame * self._source_step) / float(self._remapping), 7)
        return math.floor(time), time % 1
