"""The scenes and renders that results point to. Any of them may have moved, or be gone."""

import os
from functools import cache
from pathlib import Path, PureWindowsPath

from charge.data.scene import Task, open_scene
from charge.data.view import View
from charge.errors import ChargeError
from charge.report.site.runs import Run

# A picture that cannot be read is left out: the scores do not depend on it.
UNREADABLE = ChargeError, OSError


class Sources:
    """Opens each task once."""

    def __init__(self) -> None:
        self.task = cache(_open_task)
        self._test_cameras = cache(lambda task: task.test.by_camera())

    def task_of(self, runs: list[Run]) -> Task | None:
        tasks = (self.task(folder, run.task) for run in runs for folder in _scene_folders(run))
        return next(filter(None, tasks), None)

    def test_view(self, task: Task, camera: str, frame: int) -> View | None:
        views = self._test_cameras(task).get(camera)
        frames = views.frames if views else []
        return views[frames.index(frame)] if frame in frames else None


def renders_folder(run: Run) -> Path | None:
    if run.static:
        return _first_folder([run.path.parent / "renders" / "nvs_umeyama"] if run.result.method else [])
    return _scored_folder(run)


def _scored_folder(run: Run) -> Path | None:
    """A run's own folder comes first, since it may have been copied from where it was made."""
    if not (recorded := run.result.provenance.renders_path):
        return None
    beside = run.path.parent / PureWindowsPath(recorded).name
    return _first_folder([beside, Path(recorded)] if run.result.method else [Path(recorded), beside])


def _first_folder(places: list[Path]) -> Path | None:
    return next(filter(os.path.isdir, places), None)  # which, unlike Path's, never raises


def _scene_folders(run: Run) -> list[Path]:
    """Where it was, and where it is if it was moved together with the renders."""
    provenance, renders = run.result.provenance, _scored_folder(run)
    folders = [Path(provenance.scene_path)]
    if renders and provenance.renders_path and provenance.scene_path:
        way = os.path.relpath(provenance.scene_path, provenance.renders_path)
        folders.append(Path(os.path.normpath(renders / way)))
    return folders


def _open_task(folder: Path, name: str) -> Task | None:
    try:
        return open_scene(folder).task(name)
    except UNREADABLE:
        return None
