"""A shot that is open in Blender. This is the edge where our axes, metres and rows meet Blender's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from charge.errors import ChargeError
from charge.geometry.camera import Camera, swap_blender_and_opencv_axes
from charge.render.labels import Labels
from charge.render.shot import Shot
from charge.render.worker import Worker
from charge.runtime.progress import progress

Passes = dict[str, np.ndarray]


class ShotFacts(msgspec.Struct):
    frames: int
    metres_per_unit: float
    vector_scale: float
    scene: str
    scenes: list[str]
    clips: list[str]
    files: list[str]
    missing: list[str]
    neutral_lighting: bool
    view_transform: dict[str, str | float]
    alpha_threshold: float
    denoised: bool
    blender_version: str
    device: str
    simulation_outcome: list[float]


@dataclass(frozen=True)
class Survey:
    labels: Labels
    subject: np.ndarray  # (N, 3) points that outline all motion, or all objects if nothing moves
    company: np.ndarray  # the same, with the still objects that belong to it
    own_camera_position: np.ndarray | None


class Studio:
    """Renders RGB with `samples` a pixel, or ground truth if that is None."""

    def __init__(
        self, shot: Shot, fps: int, samples: int | None, device: str, blender: str | Path | None
    ) -> None:
        self.shot_name = str(shot.source)
        self._worker = Worker(self.shot_name, blender)
        try:
            facts = self._worker.call("open", shot=shot.for_worker(), fps=fps, samples=samples, device=device)
        except BaseException:
            self.close()
            raise
        self.facts = msgspec.convert(facts, ShotFacts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._worker.close()

    def survey(self) -> Survey:
        messages = self._worker.stream("survey")
        first = next(messages)
        with progress("Finding what moves", first["total"]) as advance:
            for found in chain([first], messages):
                if "total" in found:
                    advance()
        if not found["names"]:
            raise ChargeError(
                f"Cannot render {self.shot_name}: its scene {self.facts.scene!r} has no visible surface. "
                f"Check what is hidden from renders, or give --scene one of: {', '.join(self.facts.scenes)}."
            )
        positions = found["own_camera_positions"] * self.facts.metres_per_unit
        return Survey(
            Labels(found["keys"], found["names"], found["dynamic"]),
            found["subject"] * self.facts.metres_per_unit,
            found["company"] * self.facts.metres_per_unit,
            positions.mean(axis=0) if len(positions) else None,
        )

    def set_lens(self, central: Camera, radius_m: float) -> None:
        """Every camera rendered afterwards has this one's size and focal length."""
        self._worker.call(
            "set_lens",
            width=central.width,
            height=central.height,
            focal_px=central.K[0, 0],
            radius=radius_m / self.facts.metres_per_unit,
            central_pose=self._pose(central),
        )

    def rgb(self, frame: int, cameras: Sequence[Camera]) -> Iterator[np.ndarray]:
        for images in self._images("render_rgb", frame=frame, poses=[self._pose(c) for c in cameras]):
            yield images["rgb"]

    def truth(
        self, frame: int, fixed: Sequence[Camera], moving: Sequence[Sequence[Camera]] = ()
    ) -> Iterator[Passes]:
        """Blender's passes for the fixed cameras, then for each (previous, current, next) of `moving`."""
        fixed_poses = [self._pose(camera) for camera in fixed]
        moving_poses = [[self._pose(camera) for camera in steps] for steps in moving]
        for passes in self._images("render_truth", frame=frame, fixed=fixed_poses, moving=moving_poses):
            passes["index"] = passes["index"][..., 0].astype(np.int32)
            depth_z = passes["depth"][..., 0] * np.float32(self.facts.metres_per_unit)
            passes["depth"] = np.where(passes["index"] > 0, depth_z, np.float32(np.inf))
            yield passes

    def untracked(self, frame: int) -> dict[str, list[list[int]]]:
        """For `forward` and `backward`, the keys of the surfaces whose flow Blender cannot give."""
        return self._worker.call("find_untracked", frame=frame)

    def _images(self, request: str, **arguments: Any) -> Iterator[Passes]:
        for images in self._worker.stream(request, **arguments):
            if images:
                yield {name: image[::-1] for name, image in images.items()}

    def _pose(self, camera: Camera) -> list[list[float]]:
        world_from_camera = swap_blender_and_opencv_axes(camera.world_from_camera)
        world_from_camera[:3, 3] /= self.facts.metres_per_unit
        return world_from_camera.tolist()
