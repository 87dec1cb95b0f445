"""Where renders come from: files that were found beforehand, or a function."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from charge.data.images import Colour, is_translucent, read_picture
from charge.data.modalities import require_whole
from charge.data.npy import read_npy
from charge.data.scene import Task
from charge.data.view import View
from charge.errors import ChargeError
from charge.scoring.exported_renders import find_export, find_exported
from charge.scoring.pairs import Pair
from charge.scoring.render_files import find_files, numbered_images
from charge.scoring.renders import RenderFunction, call_renderer, conform_depth, conform_render, depth_path

Renders = str | os.PathLike[str] | RenderFunction


@dataclass(frozen=True)
class StatedRenders:
    """Renders, with what the user states about them."""

    renders: Renders
    export: str | os.PathLike[str] | None = None
    background: Colour | None = None
    render_depth: RenderFunction | None = None  # in place of depth files beside the renders

    @classmethod
    def of(cls, renders: "Renders | StatedRenders") -> "StatedRenders":
        return renders if isinstance(renders, StatedRenders) else cls(renders)

    @property
    def folder(self) -> Path | None:
        return None if callable(self.renders) else Path(self.renders).absolute()


@dataclass(frozen=True)
class RenderSource:
    stated: StatedRenders
    judged: Collection[str]  # `rgb`, `depth`, both or neither
    folder: Path | None = None
    paths: dict[str, Path] = field(default_factory=dict)  # of the images, by view name
    exported: bool = False  # whether other code made them from an export
    alpha_is_coverage: bool = False
    side_inputs: Sequence[str] = ()

    def of(self, views: Sequence[View]) -> "RenderSource":
        return replace(self, paths={v.name: self.paths[v.name] for v in views if v.name in self.paths})

    def whereabouts(self, view: View) -> dict[str, str]:
        """For the view's row of the result, if its name does not lead to its render."""
        if not (self.exported and self.folder):
            return {}
        return {"file": self.paths[view.name].relative_to(self.folder).as_posix()}

    def pair(self, view: View, truth: Callable[[], np.ndarray], factor: int) -> Pair:
        """Functions are called now, since few renderers are thread-safe. Files are read on any thread."""
        rgb, depth = partial(self._rgb, view, truth, factor), partial(self._depth, view, factor)
        pair = Pair(view, truth, cache(rgb), cache(depth))
        if "rgb" in self.judged and callable(self.stated.renders):
            pair.render()
        if "depth" in self.judged and self.stated.render_depth:
            pair.render_depth()
        return pair

    def _rgb(self, view: View, truth: Callable[[], np.ndarray], factor: int) -> tuple[np.ndarray, list[str]]:
        if callable(self.stated.renders):
            return call_renderer(self.stated.renders, view, factor, self.stated.background), []
        path, background = self.paths[view.name], self.stated.background or view.background
        pixels, lossy = (read_npy(path), None) if path.suffix.lower() == ".npy" else read_picture(path)
        if self.alpha_is_coverage and pixels.shape[2:] == (4,):
            pixels = pixels[..., :3]
        rgb = conform_render(pixels, view, factor, path, background)
        remarks = [f"were {lossy}, whose compression changes the scores"] if lossy else []
        if is_translucent(pixels):
            remarks.append(f"were translucent, and were put over the colour {background}")
        if self.exported:
            _require_same_view(path, view, truth(), factor)
        return rgb, remarks

    def _depth(self, view: View, factor: int) -> np.ndarray:
        if render_depth := self.stated.render_depth:
            return conform_depth(
                render_depth(view.camera, view.time), view, factor, f"The depth of {view.name}"
            )
        if self.folder is None:
            raise ChargeError(
                "A metric needs rendered depth. Give render_depth, a function of camera and time."
            )
        path = depth_path(self.folder, view)
        return conform_depth(read_npy(path), view, factor, path)


def render_source(stated: StatedRenders, task: Task, judged: Collection[str]) -> RenderSource:
    """Every file that will be read is found, and checked to be whole."""
    if callable(stated.renders):
        return RenderSource(stated, judged)
    if not isinstance(stated.renders, str | os.PathLike):
        raise ChargeError(
            f"The renders are a {type(stated.renders).__name__}. "
            "Give a folder, a function of camera and time, or a dict of those by name."
        )
    folder = Path(stated.renders).resolve()
    source = RenderSource(stated, judged, folder)
    if "rgb" in judged:
        source = _with_images(source, folder, task)
    if "depth" in judged and not stated.render_depth:
        for view in task.test:
            require_whole(depth_path(folder, view))
    for path in source.paths.values():
        require_whole(path)
    return source


def _with_images(source: RenderSource, folder: Path, task: Task) -> RenderSource:
    if not folder.is_dir():
        raise ChargeError(
            f"{folder} is not a folder. Name the one that holds <camera>/frame_0416.png renders."
        )
    by_camera = any((folder / name).is_dir() for name in task.test.camera_names)
    if not (export := source.stated.export or (None if by_camera else find_export(folder))):
        return replace(source, paths=_find_by_camera(folder, task))
    paths, index = find_exported(folder, Path(export), task)
    return replace(
        source,
        paths=paths,
        exported=True,
        alpha_is_coverage=index.alpha_is_coverage,
        side_inputs=index.side_inputs,
    )


def _find_by_camera(folder: Path, task: Task) -> dict[str, Path]:
    remedy = "Render every test view, or ask for a part with --frames."
    if numbered_images(folder):
        remedy = "For numbered renders, name the export that they were made from with --export."
    return find_files(folder, {view.name: [view.name.removesuffix(".png")] for view in task.test}, remedy)


def _require_same_view(path: Path, view: View, truth: np.ndarray, factor: int) -> None:
    """Most of the other code saves the true image of each number too, which proves the pairing."""
    copy = path.parent.with_name("gt") / f"{path.stem}.png"
    if not copy.exists():
        return
    theirs = conform_render(read_picture(copy)[0], view, factor, copy)
    if np.abs(theirs.astype(np.int16) - truth).max() > 1:  # it has been through floats
        raise ChargeError(
            f"{copy} is not the true image of {view.name}, so its render shows another view. "
            "Train and render on this export, with its commands.txt."
        )
