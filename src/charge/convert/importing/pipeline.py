"""Importing a data set's folder as a scene. Running it again resumes."""

import inspect
import math
import os
import re
from pathlib import Path
from typing import Any

from charge.convert.importing.formats import FORMATS, find_format
from charge.convert.importing.plan import plan_import
from charge.convert.importing.writing import manifest_of, write_scene
from charge.data.images import Colour
from charge.data.scene import Scene, open_scene
from charge.errors import ChargeError
from charge.runtime.progress import notify

_COLOURS: dict[str, Colour] = {"white": (255, 255, 255), "black": (0, 0, 0)}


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
    colour = _colour("white" if background is None else background)
    plan = plan_import(folder, FORMATS[format].read(folder, **options), frames, colour, undistort)
    manifest = manifest_of(plan, format, options | {"undistort": undistort})
    notify(f"Importing {len(plan.views):,} views of {folder} as {format}")
    write_scene(Path(out), plan, manifest)
    return open_scene(out)


def _require_valid(format: str, options: dict[str, Any]) -> None:
    for name in options.keys() - inspect.signature(FORMATS[format].read).parameters.keys():
        raise ChargeError(f"--{name.replace('_', '-')} has no meaning for {format}. Leave it out.")
    for name, floor in (("downscale", 0), ("fps", 0), ("test_every", 1)):
        if name in options and not floor < options[name] < math.inf:
            raise ChargeError(f"--{name.replace('_', '-')} is {options[name]}. Choose more than {floor}.")


def _colour(given: str | Colour) -> Colour:
    text = given.lower() if isinstance(given, str) else ",".join(map(str, given))
    if text in _COLOURS:
        return _COLOURS[text]
    if match := re.fullmatch(",".join([r"\s*([0-9]{1,3})\s*"] * 3), text):
        red, green, blue = map(int, match.groups())
        # 1,1,1 is white to most NeRF code, and would be all but black here.
        if max(red, green, blue) in (0, *range(2, 256)):
            return red, green, blue
    raise ChargeError(f"--background is {given!r}. Choose white, black, or R,G,B on a scale of 0 to 255.")
