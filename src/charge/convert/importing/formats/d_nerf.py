"""D-NeRF, and NeRF's synthetic set, which is the same without times: a transforms file for each split."""

from dataclasses import replace
from pathlib import Path

from charge.convert.importing.formats.nerf_json import read_nerf_file, view_of
from charge.convert.importing.source import Source
from charge.convert.importing.splits import choose_test_split

LAYOUT = "transforms_train.json"


def detect(folder: Path) -> bool:
    return (folder / LAYOUT).exists()


def read(folder: Path, *, downscale: int | None = None, test_split: str | None = None) -> Source:
    stored = [name for name in ("test", "val") if (folder / f"transforms_{name}.json").exists()]
    test_split = choose_test_split(folder, stored, test_split)
    views = []
    for split in filter(None, ("train", test_split)):
        path = folder / f"transforms_{split}.json"
        file = read_nerf_file(path)
        views += [replace(view_of(path, file, frame), is_test=split != "train") for frame in file.frames]
    notes = [f"D-NeRF: transforms_train.json trains, and transforms_{test_split}.json is tested."]
    return Source(views=views, notes=notes if test_split else [], downscale=downscale)
