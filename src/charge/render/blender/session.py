"""The requests that a worker answers. It opens one shot, for either its RGB or its ground truth.

Lengths here are in Blender's units, poses have Blender's axes, and images come bottom row first.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from . import audit, colour, lighting, loading, simulation, staging, truth
from .channel import Channel, Refusal
from .cycles_driver import Evaluation, add_camera, evaluate, moving_camera
from .instances import surfaces
from .motion import Snapshot, Survey, outline
from .surroundings import stand_in_set
from .timeline import Timeline

Pose = list[list[float]]


class Session:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def open(self, shot: dict[str, Any], fps: int, samples: int | None, device: str) -> dict[str, Any]:
        """Prepare for RGB, or for ground truth if `samples` is None, and describe the shot."""
        loading.open_shot(shot, fps)
        scene = bpy.context.scene
        clips = loading.clip_names()
        self._own_camera = scene.camera or next((o for o in scene.objects if o.type == "CAMERA"), None)
        staging.strip_post_processing()
        scene.camera, scene.cycles.dicing_camera = add_camera("Charge"), add_camera("Charge dicing")
        self._timeline = Timeline(fps)
        metres_per_unit = self._scale_and_surround(shot)
        description = self._audit_and_light(shot, thorough=samples is None)
        description["view_transform"] = colour.view_transform()
        if (device_name := staging.choose_device(device)) is None:
            raise Refusal("Cycles finds no GPU. Check the driver, or leave out --device gpu.")
        if samples is None:
            truth.configure()
        else:
            colour.configure(samples)
        simulated = simulation.bake()
        self._timeline.retime()
        return description | {
            "blender_version": bpy.app.version_string,
            "device": device_name,
            "denoised": colour.can_denoise(),
            "alpha_threshold": truth.ALPHA_THRESHOLD,
            "frames": self._timeline.frames,
            "vector_scale": self._timeline.vector_scale,
            "metres_per_unit": metres_per_unit,
            "scene": scene.name,
            "scenes": bpy.data.scenes.keys(),
            "clips": clips,
            "simulation_outcome": self._outcome() if simulated else [],
        }

    def survey(self) -> dict[str, Any]:
        """Play the whole shot, to find its objects, what moves, and the side that its own camera is on."""
        survey, camera_positions = Survey(), []
        last = self._timeline.frames - 1
        # Frame 1 is between the source's own, in which a propeller that turns once a frame seems still.
        frames = sorted({*range(0, last, self._timeline.frames_per_source_frame), min(1, last), last})

        def play(evaluation: Evaluation) -> None:
            for frame in frames:
                evaluation.go_to(self._timeline.scene_time(frame))
                survey.add_frame(surfaces(evaluation.depsgraph))
                if self._own_camera:
                    camera = self._own_camera.evaluated_get(evaluation.depsgraph)
                    camera_positions.append(tuple(camera.matrix_world.translation))
                self._channel.send("step", total=len(frames))

        evaluate(self._timeline.scene_time(0), play)
        return survey.as_message() | {"own_camera_positions": np.array(camera_positions).reshape(-1, 3)}

    def set_lens(self, width: int, height: int, focal_px: float, radius: float, central_pose: Pose) -> None:
        scene = bpy.context.scene
        scene.render.resolution_x, scene.render.resolution_y = width, height
        for camera in (scene.camera, scene.cycles.dicing_camera):  # all views share one tessellation
            camera.data.lens = focal_px / width * camera.data.sensor_width
            camera.data.clip_start, camera.data.clip_end = radius / 1000, radius * 1e6
            camera.matrix_world = Matrix(central_pose)

    def render_rgb(self, frame: int, poses: list[Pose]) -> None:
        def render(evaluation: Evaluation) -> None:
            for pose in poses:
                self._channel.send("view", rgb=colour.to_display(**evaluation.render(pose, colour.PASSES)))

        evaluate(self._timeline.scene_time(frame), render)

    def render_truth(self, frame: int, fixed: list[Pose], moving: list[list[Pose]]) -> None:
        """Each of `moving` is a camera's previous, current and next pose."""
        scene_time = self._timeline.scene_time(frame)

        def render(poses: list[Pose], evaluation: Evaluation) -> None:
            for pose in poses:
                self._channel.send("view", **evaluation.render(pose, truth.PASSES))

        if fixed:
            with moving_camera(sum(scene_time), [fixed[0]] * 3):
                evaluate(scene_time, partial(render, fixed))
        # Cycles gathers the camera's motion once an evaluation, so cameras that move cannot share one.
        for steps in moving:
            with moving_camera(sum(scene_time), steps):
                evaluate(scene_time, partial(render, [steps[1]]))

    def find_untracked(self, frame: int) -> dict[str, Any]:
        def snapshots(evaluation: Evaluation) -> Iterator[Snapshot]:
            for neighbour in (frame - 1, frame + 1, frame):
                evaluation.go_to(self._timeline.scene_time(neighbour))
                yield Snapshot(surfaces(evaluation.depsgraph, with_topology=True))

        before, after, now = evaluate(self._timeline.scene_time(frame), lambda it: list(snapshots(it)))
        return {"backward": now.untracked_towards(before), "forward": now.untracked_towards(after)}

    def _scale_and_surround(self, shot: dict[str, Any]) -> float:
        scene = bpy.context.scene
        units = scene.unit_settings
        metres_per_unit = 1.0 if units.system == "NONE" else float(f"{units.scale_length:.7g}")
        if shot["height"] is None and shot["set"] is None:
            return metres_per_unit
        points = evaluate((scene.frame_start, 0), lambda it: outline(surfaces(it.depsgraph)))
        if not len(points) or (shot["height"] and not np.ptp(points[:, 2])):
            raise Refusal("its first frame shows nothing that has a height. Leave out --height and --set.")
        if shot["height"] is not None:
            metres_per_unit = float(f"{shot['height'] / np.ptp(points[:, 2]):.7g}")
        if shot["set"] is not None:
            stand_in_set(shot, np.array([points.min(axis=0), points.max(axis=0)]), metres_per_unit)
        return metres_per_unit

    def _audit_and_light(self, shot: dict[str, Any], thorough: bool) -> dict[str, Any]:
        scene = bpy.context.scene
        if shot["sky"] is not None:
            lighting.use_sky_image(shot["sky"])
        blocks = audit.used_data()
        files, missing = audit.external_files(blocks, decode_images=thorough)
        if missing and not shot["allow_missing"]:
            raise Refusal(
                f"it needs files that are missing: {'; '.join(missing)}. Restore them, or pass "
                "--allow-missing to render with black or magenta in their place."
            )
        if shot["allow_missing"]:
            lighting.drop_lost_sky()
            blocks = audit.used_data()
        if not shot["trusted"]:
            scene.frame_set(scene.frame_start)
            audit.refuse_blocked_scripts(blocks)
        # A glTF model's glowing parts are decoration: its viewers always bring their own light.
        count_emission = shot["sky"] is not None or not loading.is_gltf(shot["source"])
        neutral = not lighting.is_lit(blocks, count_emission)
        if neutral:
            lighting.add_neutral_lighting()
        return {"files": files, "missing": missing, "neutral_lighting": neutral}

    def _outcome(self) -> list[float]:
        """A few numbers that differ if the physics ended differently in another process."""

        def measure(evaluation: Evaluation) -> np.ndarray:
            means = (np.abs(s.to_world(s.shape.points)).mean(axis=0) for s in surfaces(evaluation.depsgraph))
            return sum(means, np.zeros(3))

        return evaluate(self._timeline.scene_time(self._timeline.frames - 1), measure).tolist()
