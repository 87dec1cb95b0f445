"""A task's instants: the views at each, and how much of the whole benchmark they are."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from charge.data.results import Coverage
from charge.data.scene import Task
from charge.data.view import View
from charge.errors import ChargeError
from charge.scoring.static.rules import Rules
from charge.scoring.summary import coverage_of


@dataclass(frozen=True, eq=False)
class Instant:
    frame: int
    sources: list[View]  # in the task's order
    targets: list[View]

    def names(self, with_targets: bool = False) -> list[str]:
        return [view.camera_name for view in self.sources + self.targets * with_targets]


def instants_of(task: Task, rules: Rules) -> tuple[list[Instant], Coverage]:
    """A selection of frames keeps the instants that lie in it, so that a part is a part of the whole."""
    is_whole = len(task.frames) == task.stored_frames
    whole = task if is_whole else task.scene.task(task.name, downscale=task.downscale)
    frames = rules.frames_among(whole.frames, task.frames, task.scene.root)
    instants = {frame: Instant(frame, [], []) for frame in frames}
    for view in task.train:
        if view.frame in instants:
            instants[view.frame].sources.append(view)
    for view in task.test:
        if view.frame in instants:
            instants[view.frame].targets.append(view)
    for instant in instants.values():
        if len(instant.sources) < 2 or not instant.targets:
            raise ChargeError(
                f"{task.scene.root}: at frame {instant.frame}, {task.name} has {len(instant.sources)} "
                f"training and {len(instant.targets)} test cameras. The static benchmark needs two and one: "
                "choose a Dense or Sparse task, with all of its cameras."
            )
    stored = coverage_of(whole)
    coverage = msgspec.structs.replace(
        stored,
        complete=stored.complete and len(frames) == len(rules.positions(len(whole.frames))),
        views=sum(len(instant.targets) for instant in instants.values()),
        frames=(len(frames), len(rules.positions(stored.frames[1]))),
        first_frame=frames[0],
        last_frame=frames[-1],
    )
    return list(instants.values()), coverage


def cameras_digest(instants: list[Instant]) -> str:
    """A hash of the views' names and cameras. The sources' order counts: most models anchor on the first."""
    digest = hashlib.sha256()
    for instant in instants:
        for side in (instant.sources, sorted(instant.targets, key=lambda view: view.name)):
            digest.update(repr([(view.name, view.stored_size) for view in side]).encode())
            for matrices in (true_poses(side), [view.camera.K for view in side]):
                digest.update((np.round(matrices, 6) + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def true_poses(views: Sequence[View]) -> np.ndarray:
    return np.array([view.camera.world_from_camera for view in views])
