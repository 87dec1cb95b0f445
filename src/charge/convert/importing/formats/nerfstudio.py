"""nerfstudio: one transforms file for all images."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from charge.convert.importing.formats.nerf_json import NerfFile, read_nerf_file, view_of
from charge.convert.importing.media import find_image, read_depth
from charge.convert.importing.naming import relative
from charge.convert.importing.source import Source, SourceView
from charge.convert.importing.splits import choose_test_split, every_nth_tested, listed_images, tested
from charge.convert.importing.timing import STILL_NOTE, as_video
from charge.errors import ChargeError

LAYOUT = "transforms.json"
_TRAINING_SHARE = 0.9
_LARGEST_USUAL_SIDE_PX = 1600
_DEPTH_UNIT = 1e-3  # It is stored in millimetres.
_NEAREST_DEPTH_MM = 50


def detect(folder: Path) -> bool:
    return (folder / LAYOUT).exists()


def read(
    folder: Path,
    *,
    downscale: int | None = None,
    fps: float | None = None,
    test_every: int | None = None,
    test_split: str | None = None,
) -> Source:
    if test_every and test_split:
        raise ChargeError("--test-every and --test-split each choose the test views. Leave one out.")
    path = folder / LAYOUT
    file = read_nerf_file(path)
    views = [
        replace(
            view_of(path, file, frame),
            annotations={"depth": folder / relative(frame.depth_file_path)} if frame.depth_file_path else {},
        )
        for frame in sorted(file.frames, key=lambda frame: relative(frame.file_path))
    ]
    _require_millimetres(views)
    views, note = every_nth_tested(views, test_every) if test_every else _split(path, file, views, test_split)
    notes = [f"nerfstudio: {note}"]
    if any(frame.mask_path for frame in file.frames):
        notes.append("The source's masks were not imported: whole images are trained on and scored.")
    is_timed = any(view.time_s is not None for view in views)
    if fps and is_timed:
        raise ChargeError(f"{path} gives each frame's time. Leave out --fps.")
    if fps:
        views = as_video(views)
    elif not is_timed:
        notes.append(STILL_NOTE)
    return Source(
        views=_reduced_copies(folder, views, downscale),
        notes=notes,
        fps=fps or 1.0,
        downscale=downscale,
        depth_unit=_DEPTH_UNIT * file.applied_scale,  # The poses were scaled by that, and the depth was not.
    )


def _require_millimetres(views: list[SourceView]) -> None:
    """Floats are often saved in metres, with the unit given only on nerfstudio's command line."""
    path = next((view.annotations["depth"] for view in views if view.annotations), None)
    if path is None:
        return
    stored = read_depth(path, 1.0)
    known = stored[np.isfinite(stored)]
    if known.size and (median := np.median(known)) < _NEAREST_DEPTH_MM:
        raise ChargeError(
            f"{path} holds depths of about {median:.3g}, which cannot be nerfstudio's millimetres. "
            f"Multiply the depth maps by 1000, or remove depth_file_path from {LAYOUT}."
        )


def _split(
    path: Path, file: NerfFile, views: list[SourceView], test_split: str | None
) -> tuple[list[SourceView], str]:
    def images(names: list[str]) -> set[Path]:
        return listed_images(path, (find_image(path.parent / relative(name)) for name in names), views)

    lists = {"test": file.test_filenames, "val": file.val_filenames}
    if test_split := choose_test_split(path, [name for name, names in lists.items() if names], test_split):
        test = images(lists[test_split] or [])
        train = images(file.train_filenames) if file.train_filenames else {v.image for v in views} - test
        chosen = [view for view in views if view.image in train]
        chosen += [replace(view, is_test=True) for view in views if view.image in test]
        return chosen, f"{test_split}_filenames are tested."
    if file.train_filenames:
        train = images(file.train_filenames)
        return tested(views, lambda _, view: view.image not in train), "all but train_filenames are tested."
    rows = set(np.linspace(0, len(views) - 1, math.ceil(_TRAINING_SHARE * len(views)), dtype=int).tolist())
    return tested(views, lambda row, _: row not in rows), "an evenly spread tenth of the images is tested."


def _reduced_copies(folder: Path, views: list[SourceView], downscale: int | None) -> list[SourceView]:
    """As nerfstudio does by default, large images give way to copies in `images_2`, `images_4`..."""

    def has_copies(factor: int) -> bool:
        names = {view.image.name for view in views}
        return len(names) == len(views) and all((folder / f"images_{factor}" / n).exists() for n in names)

    factor = downscale or 1
    side_px = max((max(view.camera.width, view.camera.height) for view in views[:1]), default=0)
    while downscale is None and side_px / factor > _LARGEST_USUAL_SIDE_PX and has_copies(2 * factor):
        factor *= 2
    if not has_copies(factor):
        return views
    return [replace(view, image=folder / f"images_{factor}" / view.image.name) for view in views]
