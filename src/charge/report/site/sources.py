"""The scenes and renders that results point to. Any of them may have moved, or be gone."""

import os
from bisect import bisect_left
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np

from charge.data.images import as_rgb, read_picture
from charge.data.layout import frame_name
from charge.data.modalities import downscale
from charge.data.npy import read_npy
from charge.data.scene import Task, open_scene
from charge.data.view import View
from charge.errors import ChargeError
from charge.metrics.image import to_uint8
from charge.report.site.runs import Run
from charge.scoring.render_files import RENDER_SUFFIXES

# A picture that cannot be read is left out: the scores do not depend on it.
UNREADABLE = ChargeError, OSError


class Sources:
    def __init__(self) -> None:
        self.task = cache(_open_task)
        self._camera_places = cache(lambda task: {name: i for i, name in enumerate(task.test.camera_names)})

    def task_of(self, runs: list[Run]) -> Task | None:
        places = ((folder, run.result.task) for run in runs for folder in _scene_folders(run))
        return next(filter(None, (self.task(*place) for place in places)), None)

    def test_view(self, task: Task, camera: str, frame: int) -> View | None:
        places, test = self._camera_places(task), task.test
        row = bisect_left(
            test, (places.get(camera, -1), frame), key=lambda v: (places[v.camera_name], v.frame)
        )
        return next(
            (view for view in test[row : row + 1] if (view.camera_name, view.frame) == (camera, frame)), None
        )

    def truth(self, task: Task | None, camera: str, frame: int, factor: int) -> np.ndarray | None:
        view = self.test_view(task, camera, frame) if task else None
        try:
            return downscale("rgb", view.rgb(), factor) if view else None
        except UNREADABLE:
            return None


def renders_folder(run: Run) -> Path | None:
    if run.static:
        return _first_folder([run.path.parent / "renders" / "nvs_umeyama"] if run.result.method else [])
    return _scored_folder(run)


def read_render(run: Run, task: Task | None, camera: str, frame: int) -> np.ndarray | None:
    """As it was scored."""
    protocol, origin = run.result.protocol, task.scene.imported if task else None
    background = run.result.provenance.background or (origin.background if origin else None)
    try:
        if not (path := next(filter(Path.is_file, _render_paths(run, camera, frame)), None)):
            return None
        pixels = read_npy(path) if path.suffix.lower() == ".npy" else read_picture(path)[0]
        if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] > 4:
            return None
        rgb = to_uint8(as_rgb(pixels, path, background))
    except UNREADABLE:
        return None
    if rgb.shape[1::-1] not in protocol.image_sizes and protocol.downscale > 1:
        rgb = downscale("rgb", rgb, protocol.downscale)
    return rgb if rgb.shape[1::-1] in protocol.image_sizes else None


def _render_paths(run: Run, camera: str, frame: int) -> list[Path]:
    """None of them outside its folder, since the result may be someone else's."""
    folder, name = renders_folder(run), Path(run.files.get((camera, frame), f"{camera}/{frame_name(frame)}"))
    if not folder or name.anchor or ".." in name.parts or not name.name:
        return []
    return [
        folder / name.with_suffix(form) for suffix in RENDER_SUFFIXES for form in (suffix, suffix.upper())
    ]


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
