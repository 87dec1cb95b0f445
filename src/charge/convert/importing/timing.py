"""Giving each view a frame: by the time that it states, or by the number in its image's name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

import numpy as np

from charge.convert.importing.source import SourceView
from charge.errors import ChargeError

STILL_NOTE = "The images are taken as one instant. For a video, import with --fps."
_NUMBERED = re.compile(r"(.*?)[-_. ]*([0-9]+)")
_TIMESTAMP = re.compile(r"[0-9]+\.[0-9]+")
_SAME_PLACE = 0.02  # of a camera's step between frames. No rig's cameras are as close as that


def with_frames_by_time(views: Sequence[SourceView]) -> tuple[list[SourceView], dict[int, float]]:
    """Where views state times, the distinct times are the frames, in order."""
    timed = [(view, view.time_s) for view in views if view.time_s is not None]
    if not timed:
        return list(views), {}
    if len(timed) < len(views):
        image = next(view.image for view in views if view.time_s is None)
        raise ChargeError(f"{image} has no `time`, though other frames have. Give it for all or for none.")
    times_s = dict(enumerate(sorted({time_s for _, time_s in timed})))
    frames = {time_s: frame for frame, time_s in times_s.items()}
    return [replace(view, frame=frames[time_s]) for view, time_s in timed], times_s


def as_video(views: Sequence[SourceView]) -> list[SourceView]:
    """`left/0012.png` and `left_0012.png` are both frame 12 of the camera `left`."""
    frames = [_as_video_frame(view) for view in views]
    between_cameras = _usual_pose_change(frames, same="frame", other="camera_name")
    if between_cameras < _SAME_PLACE * _usual_pose_change(frames, same="camera_name", other="frame"):
        raise ChargeError(
            f"The name of {frames[0].image} seems to end with its camera's number, since the images that "
            "share that number share a pose. Put the frame's number last, as in cam03/0012.png."
        )
    return frames


def _as_video_frame(view: SourceView) -> SourceView:
    match = _NUMBERED.fullmatch(view.image.stem)
    if not match or _TIMESTAMP.fullmatch(view.image.stem):
        raise ChargeError(
            f"{view.image} has no frame number at the end of its name. "
            "Number the images, or leave out --fps to import a still scene."
        )
    return replace(view, camera_name=view.camera_name or match[1], frame=int(match[2]))


def _usual_pose_change(views: Sequence[SourceView], same: str, other: str) -> float:
    """Between views that agree in one field and are neighbours in the other. NaN if there are none."""
    changes = [
        np.abs(a.camera.world_from_camera - b.camera.world_from_camera).max()
        for a, b in pairwise(sorted(views, key=attrgetter(same, other)))
        if getattr(a, same) == getattr(b, same)
    ]
    return float(np.median(changes)) if changes else np.nan
