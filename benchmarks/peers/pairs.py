"""Each test view's truth, render and mask, as a user of Pillow would read them."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image


def read_pairs() -> Iterator[tuple[np.ndarray, ...]]:
    setup = Path("scene/Sparse")
    for records in json.loads((setup / "transforms_test.json").read_text()).values():
        for name in (record["image_path"] for record in records):
            paths = setup / name, Path("renders", name), setup / name.replace(".png", "_dyn_mask.png")
            truth, render, mask = (np.array(Image.open(path)) for path in paths)
            yield truth, render, mask > 127


def box_of(mask: np.ndarray) -> tuple[slice, ...]:
    """The protocol's: tight, but at least 32 pixels a side."""
    box = []
    for occupied in (mask.any(axis=1), mask.any(axis=0)):
        first, last = np.flatnonzero(occupied)[[0, -1]]
        side = max(last + 1 - first, 32)
        start = np.clip(first - (side - (last + 1 - first)) // 2, 0, len(occupied) - side)
        box.append(slice(start, start + side))
    return tuple(box)


def print_means(rows: list[dict[str, float]]) -> None:
    keys = {key for row in rows for key in row}
    print(json.dumps({key: np.mean([row[key] for row in rows if key in row]) for key in keys}))
