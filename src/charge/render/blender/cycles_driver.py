"""Rendering many cameras for one evaluation of the scene.

Blender's render operator evaluates and uploads the whole scene for each image, and its multi-view mode
holds all images in memory and seeds each by its place in the batch. So we step in where the operator
hands over to the Cycles add-on, and call the add-on once a camera. An image then depends on nothing but
its own camera and frame.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

import bpy
import numpy as np
from mathutils import Matrix

Answer = TypeVar("Answer")


class Evaluation:
    """The scene as Cycles sees it, with render-time visibility and detail."""

    def __init__(self, engine: Any, depsgraph: Any, render_image: Callable[[Any, Any], None]) -> None:
        self.depsgraph, self._engine, self._render_image = depsgraph, engine, render_image

    def go_to(self, scene_time: tuple[int, float]) -> None:
        self._engine.frame_set(*scene_time)

    def render(self, world_from_camera: list[list[float]], passes: dict[str, str]) -> dict[str, np.ndarray]:
        """(H, W, C) arrays, bottom row first, of the passes that `passes` gives a name of ours."""
        self.depsgraph.scene_eval.camera.matrix_world = Matrix(world_from_camera)
        self._render_image(self._engine, self.depsgraph)
        result = self._engine.get_result()
        images = {}
        for found in result.layers[0].passes:
            if found.name in passes:
                image = np.empty((result.resolution_y, result.resolution_x, found.channels), np.float32)
                found.rect.foreach_get(image.reshape(-1))
                images[passes[found.name]] = image
        return images


def evaluate(scene_time: tuple[int, float], work: Callable[[Evaluation], Answer]) -> Answer:
    import cycles.engine

    render_image = cycles.engine.render
    outcome: Future[Answer] = Future()

    def step_in(engine: Any, depsgraph: Any) -> None:
        try:
            outcome.set_result(work(Evaluation(engine, depsgraph, render_image)))
        except Exception as error:  # Blender would only print it
            outcome.set_exception(error)

    scene = bpy.context.scene
    scene.frame_current, scene.frame_subframe = scene_time
    cycles.engine.render = step_in
    try:
        bpy.ops.render.render()
    finally:
        cycles.engine.render = render_image
    return outcome.result(timeout=0)


@contextmanager
def moving_camera(scene_time: float, poses: list[list[list[float]]]) -> Iterator[None]:
    """Give Cycles the camera's previous, current and next pose when it visits those frames for flow."""

    def place(scene: Any, depsgraph: Any) -> None:
        step = round(scene.frame_current + scene.frame_subframe - scene_time)
        depsgraph.scene_eval.camera.matrix_world = Matrix(poses[step + 1])

    bpy.app.handlers.frame_change_post.append(place)
    try:
        yield
    finally:
        bpy.app.handlers.frame_change_post.remove(place)


def add_camera(name: str) -> Any:
    camera = bpy.data.objects.new(name, bpy.data.cameras.new(name))
    camera.data.sensor_fit = "HORIZONTAL"
    bpy.context.scene.collection.objects.link(camera)
    return camera
