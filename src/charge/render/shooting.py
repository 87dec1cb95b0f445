"""Rendering pending views and writing their files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from charge.data.modalities import write_modality
from charge.geometry.camera import Camera
from charge.geometry.rig import Rig
from charge.render.annotations import annotate
from charge.render.labels import Labels
from charge.render.plan import PendingView
from charge.render.studio import Passes, Studio
from charge.runtime.parallel import map_threaded, usable_cores
from charge.runtime.progress import notify

_MOST_WRITERS = 8  # each holds two views' passes, 250 MB at full size
_BLACK = 2  # of 255


def shoot_rgb(studio: Studio, rig: Rig, views: Sequence[PendingView]) -> Iterator[PendingView]:
    """Yield each view once it is written."""
    studio.set_lens(rig.central_camera, rig.sphere.radius)
    warned = False
    for frame, group in _by_frame(views):
        images = studio.rgb(frame, [view.camera.at(frame) for view in group])
        for image, view in zip(images, group, strict=True):
            if not warned and image.max() <= _BLACK:
                warned = True
                notify(
                    f"{view.rgb_path} is black: no light reaches what it shows. "
                    "A closed room needs a lamp inside it, since sun and sky stay outside."
                )
            write_modality(view.rgb_path, "rgb", image)  # Blender is already at work on the next
            yield view


def shoot_truth(
    studio: Studio, rig: Rig, labels: Labels, views: Sequence[PendingView]
) -> Iterator[PendingView]:
    """Yield each view once it is written."""
    studio.set_lens(rig.central_camera, rig.sphere.radius)
    write = partial(_write_truth, labels, studio.facts.vector_scale)
    return map_threaded(write, _raw_truth(studio, labels, views), min(usable_cores(), _MOST_WRITERS))


@dataclass(frozen=True)
class _RawTruth:
    view: PendingView
    passes: Passes
    untracked: dict[str, np.ndarray]


def _raw_truth(studio: Studio, labels: Labels, views: Sequence[PendingView]) -> Iterator[_RawTruth]:
    for frame, group in _by_frame(views):
        untracked = {direction: labels.flags(keys) for direction, keys in studio.untracked(frame).items()}
        fixed = [view.camera.at(frame) for view in group if not view.camera.moves]
        moving = [_steps(view) for view in group if view.camera.moves]
        for passes, view in zip(studio.truth(frame, fixed, moving), group, strict=True):
            yield _RawTruth(view, passes, untracked)


def _write_truth(labels: Labels, vector_scale: float, raw: _RawTruth) -> PendingView:
    for name, array in annotate(raw.passes, labels, _steps(raw.view), raw.untracked, vector_scale).items():
        if name in raw.view.missing:
            write_modality(raw.view.rgb_path, name, array)
    return raw.view


def _steps(view: PendingView) -> list[Camera]:
    return [view.camera.at(view.frame + step) for step in (-1, 0, 1)]


def _by_frame(views: Sequence[PendingView]) -> Iterator[tuple[int, list[PendingView]]]:
    """Within a frame the fixed cameras come first, as `Studio.truth` returns them."""
    for frame, group in groupby(views, key=lambda view: view.frame):
        yield frame, sorted(group, key=lambda view: view.camera.moves)
