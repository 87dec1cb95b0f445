"""A scene's modalities, rigs and flow, as in the paper's Figures 1 to 3."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from charge.data.layout import TASKS
from charge.data.scene import Task
from charge.data.view import View
from charge.geometry.camera import WORLD_UP
from charge.metrics.statistics import FLOW_EDGES_PX, flow_histogram
from charge.report.columns import Column
from charge.report.flow_plot import drawn_edges_px
from charge.report.pictures import Tile, modality_tiles
from charge.report.point_cloud import point_cloud, spread_views
from charge.report.site.folder import Folder, slug
from charge.report.site.grouping import grouped
from charge.report.site.images import fit_within, write_image
from charge.report.site.plots import Plot, Series
from charge.report.site.rig_picture import draw_rigs
from charge.report.site.sources import UNREADABLE, Sources
from charge.report.wording import count

_TILE_PX = 1024
_CLOUD_POINTS, _CLOUD_CAMERAS = 120_000, 5
_FLOW_PIXELS = 14e6  # a scene: 8 of the release's views
_MOST_FLOW_VIEWS = 64
_BANNER = "Segmentation", "Normals", "RGB", "Depth", "Forward flow"


@dataclass(frozen=True)
class Figure:
    caption: str
    image: str


@dataclass(frozen=True)
class SceneFigures:
    name: str
    facts: str
    banner: str | None
    modalities: list[Figure]
    rigs: list[Figure]
    flow_counts: np.ndarray
    flow_views: int
    width_px: int


def write_scene_figures(folder: Folder, sources: Sources, name: str, task: Task) -> SceneFigures | None:
    """None if the scene's files cannot be read."""
    try:
        return _write_scene_figures(folder, sources, name, task)
    except UNREADABLE:
        return None


def flow_plot(scenes: Sequence[SceneFigures]) -> Plot | None:
    if not (scenes := [scene for scene in scenes if scene.flow_counts.any()]):
        return None
    used = np.flatnonzero(np.sum([scene.flow_counts for scene in scenes], axis=0))
    first, stop = used[0], used[-1] + 1
    steps_px = drawn_edges_px()[first : stop + 1].repeat(2)[1:-1].round(4).tolist()
    series = []
    for style, scene in enumerate(scenes):
        shares = (100 * scene.flow_counts / scene.flow_counts.sum())[first:stop].repeat(2).round(3).tolist()
        series.append(Series(f"{scene.name} ({scene.width_px} px wide)", style, steps_px, {"share": shares}))
    return Plot(
        pdf="plots/flow.pdf",
        title=f"Flow of dynamic pixels, sampled from {count(sum(s.flow_views for s in scenes), 'view')}",
        x_label="Flow to the next frame in pixels (the first bin includes 0)",
        columns=[Column("share", "Share of dynamic pixels", 2, 0, "%")],
        series=series,
        log_x=True,
        joined=True,
    )


def _write_scene_figures(folder: Folder, sources: Sources, name: str, known: Task) -> SceneFigures:
    scene, stem = known.scene, f"pictures/scene-{slug(name)}"
    opened = (known if task == known.name else sources.task(scene.root, task) for task in scene.task_names)
    tasks = [task for task in opened if task]
    side = known.test or known.train
    instant = side.frames[len(side.frames) // 2]
    at_instant = {task: _test_views(sources, task, instant) for task in tasks}
    (view,) = spread_views(at_instant[known] or [side[0]], 1)
    tiles = [(caption, fit_within(image, _TILE_PX)) for caption, image in modality_tiles(view)]
    views = [view for own in at_instant.values() for view in own] or [view]
    flow_views = _flow_views(side)
    counts = [flow_histogram(each.flow_forward()[each.dynamic_mask()]) for each in flow_views]
    banner, (width, height) = _banner(tiles), view.stored_size
    return SceneFigures(
        name=name,
        facts=f"{count(known.stored_frames, 'frame')} at {scene.fps:g} fps · {width}×{height}",
        banner=None if banner is None else write_image(folder, f"{stem}/banner", banner),
        modalities=[Figure(c, write_image(folder, f"{stem}/{slug(c)}", image)) for c, image in tiles],
        rigs=_write_rigs(folder, stem, tasks, views),
        flow_counts=sum(counts, np.zeros(len(FLOW_EDGES_PX), int)),
        flow_views=len(flow_views),
        width_px=width,
    )


def _test_views(sources: Sources, task: Task, frame: int) -> list[View]:
    return [view for camera in task.test.camera_names if (view := sources.test_view(task, camera, frame))]


def _write_rigs(folder: Folder, stem: str, tasks: list[Task], views: list[View]) -> list[Figure]:
    """Over the points that `views` see."""
    origin, setups = tasks[0].scene.imported, grouped(tasks, lambda task: TASKS[task.name].setup)
    cloud = point_cloud(views, _CLOUD_POINTS, _CLOUD_CAMERAS)
    pictures = draw_rigs(cloud, setups, origin.up if origin else tuple(WORLD_UP))
    return [
        Figure(_rig_caption(setup, setups[setup]), write_image(folder, f"{stem}/rig-{setup}", picture))
        for setup, picture in pictures.items()
    ]


def _flow_views(views: Sequence[View]) -> list[View]:
    wanted = np.clip(round(_FLOW_PIXELS / np.prod(views[0].stored_size)), 1, _MOST_FLOW_VIEWS)
    # At random, since even steps could meet every camera at the same frame.
    rows = np.random.default_rng(0).choice(len(views), min(wanted, len(views)), replace=False)
    sampled = (views[row] for row in rows.tolist())
    return [view for view in sampled if view.has("flow_forward") and view.has("dynamic_mask")]


def _banner(tiles: Sequence[Tile]) -> np.ndarray | None:
    """One view, with a slanted strip for each modality."""
    images = [dict(tiles)[caption] for caption in _BANNER if caption in dict(tiles)]
    if len(images) < 2:
        return None
    factor = max(_TILE_PX // max(images[0].shape), 1)  # so that a small view's strips have straight edges
    images = [image.repeat(factor, 0).repeat(factor, 1) for image in images]
    height, width = images[0].shape[:2]
    y, x = np.indices((height, width))
    strip = ((x + 0.25 * (y - height / 2)) * len(images) // width).clip(0, len(images) - 1).astype(int)
    return np.stack(images)[strip, y, x]


def _rig_caption(setup: str, tasks: Sequence[Task]) -> str:
    train = {name for task in tasks for name in task.train.camera_names}
    test = {name for task in tasks for name in task.test.camera_names}
    return f"{setup}: {len(train)} training and {count(len(test), 'test camera')}"
