"""A scene's views, each once, although several tasks may list it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from charge.data.layout import TASKS
from charge.data.scene import Task
from charge.data.view import View


@dataclass
class Track:
    """One camera's training or test views. `setup` and `side` are those of the first task that lists it."""

    name: str
    setup: str
    side: str  # "train" or "test"
    views: dict[int, View] = field(default_factory=dict)  # by frame


class Inventory:
    def __init__(self, tasks: Iterable[Task]) -> None:
        tracks: dict[tuple[str, str, str], Track] = {}
        by_path: dict[Path, View] = {}
        self.conflicts: list[View] = []  # images that two tasks give different cameras or frames
        for task in tasks:
            setup = TASKS[task.name].setup
            for side, views in (("train", task.train), ("test", task.test)):
                for view in views:
                    first = by_path.setdefault(view.path(), view)
                    if first is view:
                        track = Track(view.camera_name, setup, side)
                        tracks.setdefault((setup, side, track.name), track).views[view.frame] = view
                    elif not _same_view(first, view):
                        self.conflicts.append(view)
        self.tracks = list(tracks.values())
        for track in self.tracks:
            track.views = dict(sorted(track.views.items()))
        self.views = [view for track in self.tracks for view in track.views.values()]


def _same_view(a: View, b: View) -> bool:
    return (
        (a.frame, a.stored_size) == (b.frame, b.stored_size)
        and np.abs(a.camera.K - b.camera.K).max() < 1e-2
        and np.abs(a.camera.world_from_camera - b.camera.world_from_camera).max() < 1e-4
    )
