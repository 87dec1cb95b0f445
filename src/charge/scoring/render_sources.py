"""Where renders come from: files that were found beforehand, or a function."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from charge.data.images import read_picture
from charge.data.modalities import require_whole
from charge.data.npy import read_npy
from charge.data.view import View
from charge.errors import ChargeError
from charge.scoring.renders import RenderFunction, call_renderer, conform_depth, conform_render, depth_path

# Gives the render, and any remark on it for the result's notes. It may be called on any thread.
Loader = Callable[[], tuple[np.ndarray, str | None]]

RENDER_SUFFIXES = (".png", ".webp", ".jpg", ".jpeg", ".npy")


@dataclass(frozen=True)
class RenderCalls:
    render: RenderFunction
    render_depth: RenderFunction | None

    def of(self, views: Sequence[View]) -> "RenderCalls":
        return self

    def loader(self, view: View, factor: int) -> Loader:
        rgb = call_renderer(self.render, view, factor)  # on the caller's thread: few are thread-safe
        return lambda: (rgb, None)

    def depth(self, view: View, factor: int) -> np.ndarray:
        return _call_depth(self.render_depth, view, factor)


@dataclass(frozen=True)
class RenderFiles:
    folder: Path
    paths: dict[str, Path]  # by view name
    render_depth: RenderFunction | None

    def of(self, views: Sequence[View]) -> "RenderFiles":
        return replace(self, paths={v.name: self.paths[v.name] for v in views if v.name in self.paths})

    def loader(self, view: View, factor: int) -> Loader:
        return partial(self._read, view, factor)

    def depth(self, view: View, factor: int) -> np.ndarray:
        if self.render_depth:
            return _call_depth(self.render_depth, view, factor)
        path = depth_path(self.folder, view)
        return conform_depth(read_npy(path), view, factor, path)

    def _read(self, view: View, factor: int) -> tuple[np.ndarray, str | None]:
        path = self.paths[view.name]
        pixels, lossy = (read_npy(path), None) if path.suffix.lower() == ".npy" else read_picture(path)
        remark = lossy and f"were {lossy}, whose compression changes the scores"
        return conform_render(pixels, view, factor, path), remark


RenderSource = RenderCalls | RenderFiles


def find_renders(folder: Path, views: Sequence[View]) -> dict[str, Path]:
    """Each view's one file. Other files in the folder are ignored."""
    if not folder.is_dir():
        raise ChargeError(
            f"{folder} is not a folder. Name the one that holds <camera>/frame_0416.png renders."
        )
    listings: dict[str, dict[str, list[Path]]] = {}
    found, missing = {}, []
    for view in views:
        expected = folder / view.name
        if view.camera_name not in listings:
            listings[view.camera_name] = _images_by_stem(expected.parent)
        candidates = listings[view.camera_name].get(expected.stem, [])
        if len(candidates) > 1:
            raise ChargeError(f"{' and '.join(map(str, candidates))} are renders of one view. Keep only one.")
        if candidates:
            found[view.name] = candidates[0]
        else:
            missing.append(expected)
    if missing:
        raise ChargeError(
            f"{missing[0]} is missing ({len(missing)} of {len(views)} test views have no render). "
            "Render every test view, or ask for a part with --frames."
        )
    for path in found.values():
        require_whole(path)
    return found


def _images_by_stem(folder: Path) -> dict[str, list[Path]]:
    images = defaultdict(list)
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.suffix.lower() in RENDER_SUFFIXES:
            images[path.stem].append(path)
    return images


def _call_depth(render_depth: RenderFunction | None, view: View, factor: int) -> np.ndarray:
    if not render_depth:
        raise ChargeError("depth_error needs depth. Give render_depth, a function of camera and time.")
    return conform_depth(render_depth(view.camera, view.time), view, factor, f"The depth of {view.name}")
