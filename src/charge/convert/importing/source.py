"""What a format's reader returns: calibrated images as they lie on disk, in our camera axes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from charge.convert.importing.lens import Lens
from charge.data.limits import MAX_SIDE_PX
from charge.geometry.camera import Camera

# Floats, since some writers give 800.0 for 800.
Whole = Annotated[float, Meta(multiple_of=1)]
Side = Annotated[float, Meta(ge=1, le=MAX_SIDE_PX)]


@dataclass(frozen=True, kw_only=True)
class SourceView:
    image: Path
    camera: Camera  # at the size that was calibrated, which need not be the image's; K may have skew
    camera_name: str  # views that would share a name and a frame are named after their images instead
    is_test: bool = False
    frame: int = 0  # if `image` is a video, also the position in it
    time_s: float | None = None  # in place of `frame`, where a set states times
    lens: Lens | None = None
    annotations: dict[str, Path] = field(default_factory=dict)  # `depth` and `covisibility`


@dataclass(kw_only=True)
class Source:
    views: list[SourceView]
    notes: list[str]  # each choice that bears on a score, the split above all
    fps: float = 1.0  # unless the views state times
    downscale: int | None = None  # of the calibrated size; None keeps each image's own size
    lanczos: bool = False  # reduce with that filter, and not by the mean
    alpha_is_opacity: bool = True  # otherwise it is dropped
    depth_unit: float = 1.0  # in the poses' unit
    usual_frames: slice = field(default_factory=lambda: slice(None))
