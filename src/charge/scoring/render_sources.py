"""Where renders come from: files that were found beforehand, or a function."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from charge.data.images import Colour, is_translucent, read_picture
from charge.data.modalities import require_whole
from charge.data.npy import read_npy
from charge.data.scene import Task
from charge.data.view import View
from charge.errors import ChargeError
from charge.scoring.exported_renders import find_export, find_exported
from charge.scoring.render_files import find_files, numbered_images
from charge.scoring.renders import RenderFunction, call_renderer, conform_depth, conform_render, depth_path

Renders = str | os.PathLike[str] | RenderFunction
# Gives the render, and remarks on it for the result's notes. It may be called on any thread.
Loader = Callable[[], tuple[np.ndarray, list[str]]]


@dataclass(frozen=True)
class StatedRenders:
    """Renders, with what the user states about them."""

    renders: Renders
    export: str | os.PathLike[str] | None = None
    background: Colour | None = None

    @classmethod
    def of(cls, renders: "Renders | StatedRenders") -> "StatedRenders":
        return renders if isinstance(renders, StatedRenders) else cls(renders)

    @property
    def folder(self) -> Path | None:
        return None if callable(self.renders) else Path(self.renders).absolute()


@dataclass(frozen=True)
class RenderCalls:
    render: RenderFunction
    render_depth: RenderFunction | None
    background: Colour | None
    side_inputs: Sequence[str] = ()

    def of(self, views: Sequence[View]) -> "RenderCalls":
        return self

    def whereabouts(self, view: View) -> dict[str, str]:
        return {}

    def loader(self, view: View, factor: int) -> Loader:
        # On the caller's thread: few renderers are thread-safe.
        rgb = call_renderer(self.render, view, factor, self.background)
        return lambda: (rgb, [])

    def depth(self, view: View, factor: int) -> np.ndarray:
        return _call_depth(self.render_depth, view, factor)


@dataclass(frozen=True)
class RenderFiles:
    folder: Path
    paths: dict[str, Path]  # by view name
    render_depth: RenderFunction | None
    background: Colour | None
    exported: bool = False  # whether other code made them from an export
    alpha_is_coverage: bool = False
    side_inputs: Sequence[str] = ()

    def of(self, views: Sequence[View]) -> "RenderFiles":
        return replace(self, paths={v.name: self.paths[v.name] for v in views if v.name in self.paths})

    def whereabouts(self, view: View) -> dict[str, str]:
        """For the view's row of the result, if its name does not lead to its render."""
        return {"file": self.paths[view.name].relative_to(self.folder).as_posix()} if self.exported else {}

    def loader(self, view: View, factor: int) -> Loader:
        return partial(self._read, view, factor)

    def depth(self, view: View, factor: int) -> np.ndarray:
        if self.render_depth:
            return _call_depth(self.render_depth, view, factor)
        path = depth_path(self.folder, view)
        return conform_depth(read_npy(path), view, factor, path)

    def _read(self, view: View, factor: int) -> tuple[np.ndarray, list[str]]:
        path, background = self.paths[view.name], self.background or view.background
        pixels, lossy = (read_npy(path), None) if path.suffix.lower() == ".npy" else read_picture(path)
        if self.alpha_is_coverage and pixels.shape[2:] == (4,):
            pixels = pixels[..., :3]
        rgb = conform_render(pixels, view, factor, path, background)
        remarks = [f"were {lossy}, whose compression changes the scores"] if lossy else []
        if is_translucent(pixels):
            remarks.append(f"were translucent, and were put over the colour {background}")
        if self.exported:
            _require_same_view(path, view, factor)
        return rgb, remarks


RenderSource = RenderCalls | RenderFiles


def render_source(
    stated: StatedRenders, task: Task, render_depth: RenderFunction | None, with_images: bool
) -> RenderSource:
    if callable(stated.renders):
        return RenderCalls(stated.renders, render_depth, stated.background)
    folder = Path(stated.renders).resolve()
    if with_images and not folder.is_dir():
        raise ChargeError(
            f"{folder} is not a folder. Name the one that holds <camera>/frame_0416.png renders."
        )
    files = RenderFiles(folder, {}, render_depth, stated.background)
    if not with_images:
        return files
    by_camera = any((folder / name).is_dir() for name in task.test.camera_names)
    if export := stated.export or (None if by_camera else find_export(folder)):
        paths, index = find_exported(folder, Path(export), task)
        files = RenderFiles(
            folder, paths, render_depth, stated.background, True, index.alpha_is_coverage, index.side_inputs
        )
    else:
        files = replace(files, paths=_find_by_camera(folder, task))
    for path in files.paths.values():
        require_whole(path)
    return files


def _find_by_camera(folder: Path, task: Task) -> dict[str, Path]:
    remedy = "Render every test view, or ask for a part with --frames."
    if numbered_images(folder):
        remedy = "For numbered renders, name the export that they were made from with --export."
    return find_files(folder, {view.name: [view.name.removesuffix(".png")] for view in task.test}, remedy)


def _require_same_view(path: Path, view: View, factor: int) -> None:
    """Most of the other code saves the true image of each number too, which proves the pairing."""
    copy = path.parent.with_name("gt") / f"{path.stem}.png"
    if not copy.exists():
        return
    theirs = conform_render(read_picture(copy)[0], view, factor, copy)
    if np.abs(theirs.astype(np.int16) - view.rgb()).max() > 1:  # it has been through floats
        raise ChargeError(
            f"{copy} is not the true image of {view.name}, so its render shows another view. "
            "Train and render on this export, with its commands.txt."
        )


def _call_depth(render_depth: RenderFunction | None, view: View, factor: int) -> np.ndarray:
    if not render_depth:
        raise ChargeError("depth_error needs depth. Give render_depth, a function of camera and time.")
    return conform_depth(render_depth(view.camera, view.time), view, factor, f"The depth of {view.name}")
