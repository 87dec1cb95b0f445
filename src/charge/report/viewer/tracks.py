"""A scene's cameras, each followed through time."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from charge.data.scene import Task
from charge.data.view import View, Views

ALL_TASKS = "all"


@dataclass(frozen=True, eq=False)
class Track:
    name: str  # unique in the scene
    is_test: bool
    views: Views  # one camera's, by frame

    @cached_property
    def frames(self) -> list[int]:
        return self.views.frames

    @cached_property
    def world_from_camera(self) -> np.ndarray:
        return self.views.world_from_camera

    @cached_property
    def moves(self) -> bool:
        return bool(np.ptp(self.world_from_camera, axis=0).any())

    def pose(self, frame: float) -> np.ndarray:
        return self.world_from_camera[nearest_row(self.frames, frame)]

    def view(self, frame: float, downscale: int = 1) -> View:
        """The nearest in time, since a camera need not have every frame."""
        return self.views.downscaled(downscale)[nearest_row(self.frames, frame)]


def nearest_row(frames: Sequence[int], frame: float) -> int:
    """Of sorted frames. A tie goes to the earlier one."""
    after = min(bisect_left(frames, frame), len(frames) - 1)
    return min(max(after - 1, 0), after, key=lambda row: abs(frames[row] - frame))


def rigs_of(tasks: Sequence[Task]) -> dict[str, list[Track]]:
    """Each task's cameras, and if there are several tasks, under `ALL_TASKS` every camera once."""
    by_image: dict[Path, Track] = {}  # tasks share cameras, and may also give one name to different ones
    names: set[str] = set()
    rigs: dict[str, list[Track]] = {task.name: [] for task in tasks}
    for task in tasks:
        for side, is_test in ((task.train, False), (task.test, True)):
            for name, views in side.by_camera().items():
                if (image := views[0].path()) not in by_image:
                    by_image[image] = Track(
                        f"{name} ({task.name})" if name in names else name, is_test, views
                    )
                    names.add(name)
                rigs[task.name].append(Track(by_image[image].name, is_test, views))
    return {ALL_TASKS: list(by_image.values())} | rigs if len(rigs) > 1 else rigs


def frame_times_s(tracks: Sequence[Track]) -> dict[int, float]:
    """Every frame, in order, with its time. An imported scene's frames need not be evenly spaced."""
    times_s: dict[int, float] = {}
    for track in tracks:
        if any(frame not in times_s for frame in track.frames):
            times_s |= track.views.times_s
    return dict(sorted(times_s.items()))
