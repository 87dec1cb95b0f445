"""DyCheck: the Nerfies layout with split files, a sensor's depth, and co-visibility masks."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec

from charge.convert.importing.formats.nerfies import Ids, scaled_folder, view_of
from charge.convert.importing.naming import relative
from charge.convert.importing.source import Source, SourceView, Whole
from charge.data.files import read_json
from charge.errors import ChargeError

LAYOUT = "splits/train.json and extra.json"


class _Split(msgspec.Struct):
    frame_names: Ids
    camera_ids: list[Whole]
    time_ids: list[Whole]


class _Extra(msgspec.Struct):
    fps: Annotated[float, msgspec.Meta(gt=0)]
    factor: Whole


def detect(folder: Path) -> bool:
    # Without its splits it would pass for Nerfies, and silently lose its masks.
    return (folder / "splits/train.json").exists() or any(folder.glob("covisible/*x/val/"))


def read(folder: Path, *, downscale: int | None = None, fps: float | None = None) -> Source:
    extra = read_json(folder / "extra.json", _Extra)
    images = scaled_folder(folder / "rgb", downscale, int(extra.factor))

    def annotations(name: str) -> Path | None:
        has_any = any((folder / name).glob("*x/"))
        return scaled_folder(folder / name, downscale, int(extra.factor)) if has_any else None

    depth, masks = annotations("depth"), annotations("covisible")
    train = [
        replace(view, annotations={"depth": depth / relative(f"{id_}.npy")} if depth else {})
        for id_, view in _views(folder, images, "train")
    ]
    test = [
        replace(view, annotations={"covisibility": masks / "val" / relative(f"{id_}.png")} if masks else {})
        for id_, view in _views(folder, images, "val")
    ]
    notes = ["DyCheck: splits/train.json trains, and splits/val.json is tested."]
    if test and not masks:
        notes.append("The source has no covisible folder, so there is no psnr_covisible.")
    # The training images' alpha marks where the sensor saw nothing, as its depth does.
    return Source(
        views=train + test, notes=notes, fps=fps or extra.fps, downscale=downscale, alpha_is_opacity=False
    )


def _views(folder: Path, images: Path, name: str) -> list[tuple[str, SourceView]]:
    path = folder / f"splits/{name}.json"
    split = read_json(path, _Split)
    if not len(split.frame_names) == len(split.camera_ids) == len(split.time_ids):
        raise ChargeError(f"{path}: frame_names, camera_ids and time_ids differ in length. Restore the file.")
    rows = zip(split.frame_names, split.camera_ids, split.time_ids, strict=True)
    return [(id_, view_of(folder, images, id_, camera, time, name == "val")) for id_, camera, time in rows]
