"""Deciding each view's name, size and pinhole camera. All that can be refused early is refused here."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from charge.convert.importing.lens import Undistortion
from charge.convert.importing.media import Header, read_depth, read_header
from charge.convert.importing.naming import camera_names
from charge.convert.importing.source import Source, SourceView
from charge.convert.importing.timing import with_frames_by_time
from charge.data.images import Colour, is_translucent, read_picture
from charge.data.layout import frame_name
from charge.data.limits import MAX_VIEWS
from charge.data.transforms import MAX_FRAME_ID, camera_rules
from charge.errors import ChargeError
from charge.geometry.camera import Camera


@dataclass(frozen=True)
class PlannedView:
    source: SourceView
    camera_name: str
    camera: Camera
    undistortion: Undistortion | None

    @property
    def name(self) -> str:
        return f"{self.camera_name}/{frame_name(self.source.frame)}"


@dataclass(frozen=True)
class Plan:
    source: Source
    views: list[PlannedView]
    times_s: dict[int, float]  # by frame, if the source states times
    whole_frames: int  # those of the usual benchmark, and any others that were asked for
    whole_cameras: tuple[int, int]  # training, test
    background: Colour | None  # None if no image is translucent

    @property
    def fps(self) -> float:
        span_s = max(self.times_s.values(), default=0) - min(self.times_s.values(), default=0)
        return (len(self.times_s) - 1) / span_s if span_s else self.source.fps

    def depth_has_holes(self) -> bool:
        paths = (view.source.annotations.get("depth") for view in self.views)
        return any(np.isnan(read_depth(path, 1.0)).any() for path in paths if path)


def plan_import(
    folder: Path, source: Source, frames: slice | None, background: Colour, undistort: bool
) -> Plan:
    _require_sound(folder, source.views)
    views, times_s = with_frames_by_time(source.views)
    stored = sorted({view.frame for view in views})
    chosen = set(stored[frames or source.usual_frames])
    whole = chosen.union(stored[source.usual_frames])
    if not any(view.frame in chosen and not view.is_test for view in views):
        raise ChargeError(
            f"--frames selects no training view among the {len(stored)} frames of {folder}. "
            f"It counts positions from 0: choose within 0:{len(stored)}."
        )
    header = cache(read_header)
    named = list(zip(views, camera_names(views), strict=True))
    planned = [
        _planned(view, name, header(view.image), source.downscale, undistort)
        for view, name in named
        if view.frame in chosen
    ]
    with_alpha = (view.source.image for view in planned if header(view.source.image).has_alpha)
    needs_background = source.alpha_is_opacity and any(is_translucent(read_picture(p)[0]) for p in with_alpha)
    train, test = ({name for view, name in named if view.is_test == side} for side in (False, True))
    cameras = len(train), len(test)
    return Plan(source, planned, times_s, len(whole), cameras, background if needs_background else None)


def require_same_shape(path: Path, size: tuple[int, int], calibrated: Camera) -> None:
    """Data sets often hold reduced copies of what was calibrated, with each side rounded."""
    width, height = size
    if abs(width * calibrated.height - height * calibrated.width) >= calibrated.width + calibrated.height:
        raise ChargeError(
            f"{path} is {width}x{height}, which is not the shape of its camera's "
            f"{calibrated.width}x{calibrated.height}. If it was cropped or rotated, restore the original."
        )


def _require_sound(folder: Path, views: Sequence[SourceView]) -> None:
    if len(views) > MAX_VIEWS or all(view.is_test for view in views):
        raise ChargeError(
            f"{folder} has {len(views):,} views. It needs a training view, and at most {MAX_VIEWS:,} in all. "
            "Check the folder and its split."
        )
    K = np.array([view.camera.K for view in views])
    for valid, cause in camera_rules(K, np.array([view.camera.world_from_camera for view in views])):
        if not valid.all():
            raise ChargeError(f"The camera of {views[int(np.argmin(valid))].image}: {cause}. Correct it.")
    sides: dict[tuple[str, int], bool] = {}
    for view in views:
        if not 0 <= view.frame <= MAX_FRAME_ID:
            raise ChargeError(f"{view.image} is frame {view.frame}. Number frames 0 to {MAX_FRAME_ID:,}.")
        if (key := (os.path.normpath(view.image), view.frame)) in sides:
            cause = "listed twice" if sides[key] == view.is_test else "both a training and a test view"
            raise ChargeError(f"{view.image} is {cause}. Remove one of the two entries.")
        sides[key] = view.is_test


def _planned(
    view: SourceView, name: str, header: Header, downscale: int | None, undistort: bool
) -> PlannedView:
    require_same_shape(view.image, header.size, view.camera)
    camera = view.camera.resized(*_size(view, header.size, downscale))
    if not undistort:
        camera.K[0, 1] = 0
    elif undistortion := Undistortion.of(camera, view.lens):
        return PlannedView(view, name, undistortion.pinhole(camera, view.image), undistortion)
    return PlannedView(view, name, camera, None)


def _size(view: SourceView, stored: tuple[int, int], downscale: int | None) -> tuple[int, int]:
    if downscale is None:
        return stored
    exact = np.array([view.camera.width, view.camera.height]) / downscale
    if (np.abs(exact - stored) < 1).all():  # a reduced copy, however its maker rounded
        return stored
    if (exact > stored).any() or exact.min() < 1:
        raise ChargeError(
            f"--downscale {downscale} asks for {exact[0]:g}x{exact[1]:g} pixels, and {view.image} is "
            f"{stored[0]}x{stored[1]}. Choose a factor that gives at least one pixel and enlarges nothing."
        )
    return int(exact[0]), int(exact[1])
