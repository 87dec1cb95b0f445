"""Importing a data set's folder as a scene. Running it again resumes."""

import inspect
import math
import os
from pathlib import Path
from typing import Any

from charge.convert.importing.formats import FORMATS, find_format
from charge.convert.importing.origin import flag, manifest_of
from charge.convert.importing.plan import plan_import
from charge.convert.importing.writing import write_scene
from charge.data.images import Colour
from charge.data.scene import Scene, open_scene
from charge.errors import ChargeError
from charge.runtime.progress import notify
from charge.scoring.protocol import parse_background

_WHITE = 255, 255, 255
_MORE_THAN = {"downscale": 0, "fps": 0, "test_every": 1}


def import_scene(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    downscale: int | None = None,
    frames: slice | None = None,
    fps: float | None = None,
    background: str | Colour | None = None,
    test_every: int | None = None,
    test_split: str | None = None,
    undistort: bool = True,
) -> Scene:
    """Write the data set in `source` as a scene whose one task is `default`.

    What is left out is detected, or is as that data set's users have it. Its world frame and unit are kept.
    """
    folder = Path(source)
    format = find_format(folder, format)
    given = {"downscale": downscale, "fps": fps, "test_every": test_every, "test_split": test_split}
    options = {name: value for name, value in given.items() if value is not None}
    _require_valid(format, options)
    colour = parse_background(background) or _WHITE
    plan = plan_import(folder, FORMATS[format].read(folder, **options), frames, colour, undistort)
    chosen = frames and [frames.start, frames.stop, frames.step]
    manifest = manifest_of(plan, format, options | {"frames": chosen, "undistort": undistort})
    notify(f"Importing {len(plan.views):,} views of {folder} as {format}")
    write_scene(Path(out), plan, manifest)
    return open_scene(out)


def _require_valid(format: str, options: dict[str, Any]) -> None:
    meaningful = inspect.signature(FORMATS[format].read).parameters
    for name, value in options.items():
        if name not in meaningful:
            raise ChargeError(f"{flag(name)} has no meaning for {format}. Leave it out.")
        if name in _MORE_THAN and not _MORE_THAN[name] < value < math.inf:
            raise ChargeError(f"{flag(name)} is {value}. Choose more than {_MORE_THAN[name]}.")
