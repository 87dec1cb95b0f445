"""Describing a scene, or all those below a folder, as in the paper's Tables 1 and 2 and Figure 3."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from charge.data.layout import SETUPS
from charge.data.manifest import MANIFEST_NAME, Origin
from charge.data.modalities import ALL_MODALITIES, MODALITIES
from charge.data.scene import Scene, open_scene
from charge.data.view import View
from charge.errors import ChargeError
from charge.metrics.statistics import FLOW_EDGES_PX, flow_histogram
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import progress
from charge.scoring.inventory import Inventory
from charge.scoring.task_info import TaskInfo, describe_task, speed_m_s
from charge.scoring.truth import refuse_zero_one_masks


class Content(msgspec.Struct, kw_only=True):
    """What a scene holds, or several together."""

    sequences: int
    fps: list[float]
    sizes: list[tuple[int, int]]  # width, height
    train_cameras: dict[str, int]  # by setup; for several scenes, the most that one has
    test_cameras: dict[str, int]
    frames: int  # instants
    views: int  # images, which the paper's Table 1 calls frames
    modalities: dict[str, int]  # how many views have each
    dynamic_share: float | None  # the mean over the views that have a mask
    flow_histogram: list[int] | None  # dynamic pixels in each bin of `Info.flow_edges_px`


class SceneInfo(Content, kw_only=True):
    name: str
    camera_speeds_m_s: dict[str, float]  # of the cameras that move
    tasks: dict[str, TaskInfo]
    imported: Origin | None


class Info(msgspec.Struct, kw_only=True):
    scenes: list[SceneInfo]
    total: Content
    flow_edges_px: list[float]  # each bin's lower edge


def describe(path: Scene | str | os.PathLike[str]) -> Info:
    """The statistics of a scene, or of every scene below a folder."""
    root = path.root if isinstance(path, Scene) else Path(path)
    if not (folders := list(_scene_folders(root, set()))):
        raise ChargeError(
            f"{root} holds no scene. Name a folder that holds Dense, Sparse or Mono, or a folder above some. "
            "For another data set's layout, run `charge import` first."
        )
    opened = [open_scene(folder) for folder in folders]
    scenes = [
        _describe_scene(
            scene, root.resolve().name if scene.root == root else str(scene.root.relative_to(root))
        )
        for scene in opened
    ]
    return Info(scenes=scenes, total=_total(scenes), flow_edges_px=FLOW_EDGES_PX.tolist())


def _scene_folders(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if not folder.is_dir() or folder.resolve() in visited:  # links may lead in a circle
        return
    visited.add(folder.resolve())
    if (folder / MANIFEST_NAME).exists() or any(any((folder / s).glob("transforms_*.json")) for s in SETUPS):
        yield folder
        return
    for child in sorted(folder.glob("[!.]*")):
        yield from _scene_folders(child, visited)


def _describe_scene(scene: Scene, name: str) -> SceneInfo:
    tasks = [scene.task(task) for task in scene.task_names]
    if not tasks:
        raise ChargeError(f"{scene.root} has no whole task. Run `charge check` on it to see what is missing.")
    inventory = Inventory(tasks)
    views = inventory.views
    dynamic_share, histogram = _motion([view for view in views if view.has("dynamic_mask")], name)
    speeds = {t.name: speed_m_s(t.views.values(), bool(scene.imported)) for t in inventory.tracks}
    modalities = ALL_MODALITIES if scene.imported else MODALITIES
    return SceneInfo(
        name=name,
        sequences=1,
        fps=[scene.fps],
        sizes=sorted({view.stored_size for view in views}),
        train_cameras=dict(Counter(track.setup for track in inventory.tracks if track.side == "train")),
        test_cameras=dict(Counter(track.setup for track in inventory.tracks if track.side == "test")),
        frames=len({view.frame for view in views}),
        views=len(views),
        modalities={modality: sum(view.has(modality) for view in views) for modality in modalities},
        dynamic_share=dynamic_share,
        flow_histogram=histogram,
        camera_speeds_m_s={camera: speed for camera, speed in speeds.items() if speed},
        tasks={task.name: describe_task(task) for task in tasks},
        imported=scene.imported,
    )


def _motion(views: Sequence[View], name: str) -> tuple[float | None, list[int] | None]:
    """The mean dynamic share of views that have masks, and the histogram of their dynamic pixels' flow."""
    if not views:
        return None, None
    refuse_zero_one_masks(views)

    def measure(view: View) -> tuple[float, np.ndarray | None]:
        mask = view.dynamic_mask()
        counts = flow_histogram(view.flow_forward()[mask]) if view.has("flow_forward") else None
        return int(np.count_nonzero(mask)) / mask.size, counts

    shares, histogram = 0.0, None
    with progress(f"Reading {name}", len(views)) as advance:
        for share, counts in map_threaded(measure, views):
            shares += share
            if counts is not None:
                histogram = counts if histogram is None else histogram + counts
            advance()
    return shares / len(views), None if histogram is None else histogram.tolist()


def _total(scenes: Sequence[SceneInfo]) -> Content:
    def most(counts: list[dict[str, int]]) -> dict[str, int]:
        return {setup: n for setup in SETUPS if (n := max(each.get(setup, 0) for each in counts))}

    names = dict.fromkeys(name for scene in scenes for name in scene.modalities)
    modalities = {name: sum(scene.modalities.get(name, 0) for scene in scenes) for name in names}
    shares = sum((scene.dynamic_share or 0) * scene.modalities["dynamic_mask"] for scene in scenes)
    histograms = [scene.flow_histogram for scene in scenes if scene.flow_histogram]
    return Content(
        sequences=len(scenes),
        fps=sorted({fps for scene in scenes for fps in scene.fps}),
        sizes=sorted({size for scene in scenes for size in scene.sizes}),
        train_cameras=most([scene.train_cameras for scene in scenes]),
        test_cameras=most([scene.test_cameras for scene in scenes]),
        frames=sum(scene.frames for scene in scenes),
        views=sum(scene.views for scene in scenes),
        modalities=modalities,
        dynamic_share=shares / modalities["dynamic_mask"] if modalities["dynamic_mask"] else None,
        flow_histogram=np.sum(histograms, axis=0).tolist() if histograms else None,
    )
