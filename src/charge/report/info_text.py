"""Scenes' statistics as tables for the terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from charge.data.layout import IMPORTED_TASK, SETUPS, TASKS
from charge.data.scene import Scene
from charge.report.table import format_table

if TYPE_CHECKING:  # `charge import` need not load the metrics.
    from charge.scoring.info import Content, Info, SceneInfo

_MOST_SIZES = 3
_FLOW_BANDS_PX = (0, 0.25, 1, 4, 16, 64)  # each is an edge of the histogram
_OWN_SETUPS = [setup for setup in SETUPS if setup != TASKS[IMPORTED_TASK].setup]
# A task's figure, with its heading and format.
_TASK_COLUMNS = {
    "train_views": ("Train views", ","),
    "test_views": ("Test views", ","),
    "camera_speed_m_s": ("Speed m/s", ".3f"),
    "angular_emf_deg_s": ("EMF °/s", ".1f"),
    "full_emf": ("Full EMF", ".2f"),
    "fov_overlap": ("Overlap", ".3f"),
    "covisibility": ("Co-visible", ".3f"),
    "covisible_with_any": ("With any", ".3f"),
}


def format_info(info: Info) -> str:
    contents: list[tuple[str, Content]] = [(scene.name, scene) for scene in info.scenes]
    if len(contents) > 1:
        contents.append(("All", info.total))
    setups = _OWN_SETUPS if not all(scene.imported for scene in info.scenes) else []
    heading = ["Scene", "Size", *setups, "Depth", "FPS", "Seq", "Train cams", "Test cams", "Views", "Dynamic"]
    blocks = [format_table([heading, *(_content_row(*each, setups) for each in contents)])]

    flow_rows = [
        [name, "", *_flow_bands(content.flow_histogram, info.flow_edges_px)]
        for name, content in contents
        if content.flow_histogram and any(content.flow_histogram)
    ]
    if flow_rows:
        bands = [*(f"<{upper:g}" for upper in _FLOW_BANDS_PX[1:]), f"{_FLOW_BANDS_PX[-1]}+"]
        blocks.append(format_table([["Dynamic pixels", "by flow, px:", *bands], *flow_rows]))

    task_rows = [
        [scene.name, name, *(_cell(getattr(task, key), spec) for key, (_, spec) in _TASK_COLUMNS.items())]
        for scene in info.scenes
        for name, task in scene.tasks.items()
    ]
    blocks.append(
        format_table([["Scene", "Task", *(title for title, _ in _TASK_COLUMNS.values())], *task_rows])
    )
    notes = [f"{scene.name}: {note}" for scene in info.scenes for note in _notes(scene)]
    return "\n\n".join([*blocks, "\n".join(notes)]).rstrip()


def format_import(scene: Scene) -> str:
    task = scene.task(IMPORTED_TASK)
    sizes = _sizes(sorted({*task.train.image_sizes, *task.test.image_sizes}))
    rows = [
        [side, *(f"{len(items):,}" for items in (views, views.camera_names, views.frames))]
        for side, views in (("train", task.train), ("test", task.test))
    ]
    table = format_table([["", "Views", "Cameras", "Frames"], *rows])
    notes = scene.imported.notes if scene.imported else []
    return "\n".join([f"{scene.root}: task {task.name}, {sizes}", "", table, "", *notes])


def _sizes(sizes: list[tuple[int, int]]) -> str:
    texts = [f"{width}x{height}" for width, height in sizes]
    return ", ".join(texts) if len(texts) <= _MOST_SIZES else f"{texts[0]} to {texts[-1]}"


def _cell(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _content_row(name: str, content: Content, shown_setups: list[str]) -> list[str]:
    setups = [setup for setup in SETUPS if setup in content.train_cameras | content.test_cameras]
    depth_views = content.modalities["depth"]
    return [
        name,
        _sizes(content.sizes),
        *("yes" if setup in setups else "no" for setup in shown_setups),
        "yes" if depth_views == content.views else "part" if depth_views else "no",
        ", ".join(f"{fps:g}" for fps in content.fps),
        str(content.sequences),
        "+".join(str(content.train_cameras.get(setup, 0)) for setup in setups),
        "+".join(str(content.test_cameras.get(setup, 0)) for setup in setups),
        f"{content.views:,}",
        _cell(content.dynamic_share, ".1%"),
    ]


def _flow_bands(counts: list[int], edges_px: list[float]) -> list[str]:
    sums = np.add.reduceat(counts, np.searchsorted(edges_px, _FLOW_BANDS_PX))
    return [f"{share:.1%}" for share in sums / sums.sum()]


def _notes(scene: SceneInfo) -> Iterator[str]:
    if scene.imported:
        yield " ".join([*scene.imported.notes, "Lengths are in the data set's own unit."])
    if absent := [name for name, views in scene.modalities.items() if views == 0]:
        yield f"no view has {', '.join(absent)}."
    for name, views in scene.modalities.items():
        if 0 < views < scene.views:
            yield f"only {views:,} of {scene.views:,} views have {name}."
