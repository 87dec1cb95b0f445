"""What makes a task hard: how its training camera moves, and how much of the test views it sees."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean

import msgspec
import numpy as np

from charge.data.scene import Task
from charge.data.view import View
from charge.metrics.sampling import length, nearest, pick_pixels
from charge.metrics.statistics import angles_deg, look_at_point, scene_motion_m, sees
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import progress
from charge.scoring.check.files import read_checked
from charge.scoring.truth import true_fov_overlap

_COVISIBILITY_SAMPLES = 500_000  # in all, for a standard error of at most 0.0007
_MOTION_SAMPLES = 5000  # a frame
_STILL_M = 1e-5  # a frame; float32 depth cannot show less


class TaskInfo(msgspec.Struct, kw_only=True):
    """A figure is None where it is not defined, or where the files that it needs are absent."""

    train_cameras: int
    test_cameras: int
    train_views: int
    test_views: int
    camera_speed_m_s: float | None = None  # the mean over the training cameras
    angular_emf_deg_s: float | None = None  # this and the next are for a lone, moving training camera
    full_emf: float | None = None
    fov_overlap: float | None = None
    covisibility: float | None = None
    covisible_with_any: float | None = None


def describe_task(task: Task) -> TaskInfo:
    train, test = list(task.train), list(task.test)
    imported = task.scene.imported
    info = TaskInfo(
        train_cameras=len(task.train.camera_names),
        test_cameras=len(task.test.camera_names),
        train_views=len(train),
        test_views=len(test),
        camera_speed_m_s=speed_m_s(train, bool(imported)),
    )
    if info.train_cameras == 1 and info.camera_speed_m_s:
        info.angular_emf_deg_s = _angular_emf_deg_s(train, bool(imported))
        if _all_have(train, "depth", "flow_forward", "flow_backward", "dynamic_mask"):
            info.full_emf = _full_emf(train, f"Scene motion in {task.name}")
    if train and _all_have(test, "depth") and not (imported and imported.depth_has_holes):
        info.fov_overlap = float(true_fov_overlap(task).mean())
        if _all_have(train, "depth"):
            info.covisibility, info.covisible_with_any = _covisibility(train, test, task.name)
    return info


def speed_m_s(views: Iterable[View], across_gaps: bool) -> float | None:
    """The mean speed from frame to frame, or None if no camera has two frames in a row."""
    steps = _steps(views, across_gaps)
    return fmean(_step_m(a, b) / (b.time - a.time) for a, b in steps) if steps else None


def _steps(views: Iterable[View], across_gaps: bool = False) -> list[tuple[View, View]]:
    """Between two rendered slices the camera's path is unknown. An imported split's gaps are its steps."""
    pairs = ((a, b) for a, b in pairwise(views) if a.camera_name == b.camera_name and b.time > a.time)
    return [(a, b) for a, b in pairs if across_gaps or b.frame == a.frame + 1]


def _step_m(a: View, b: View) -> float:
    return float(length(b.camera.position - a.camera.position))


def _all_have(views: Sequence[View], *modalities: str) -> bool:
    return bool(views) and all(view.has(name) for name in modalities for view in views)


def _angular_emf_deg_s(views: Sequence[View], across_gaps: bool) -> float | None:
    target = look_at_point(np.array([view.camera.world_from_camera for view in views]))
    if target is None:
        return None
    steps = _steps(views, across_gaps)
    starts, ends = (np.array([view.camera.position for view in side]) for side in zip(*steps, strict=True))
    return float(np.mean(angles_deg(target, starts, ends) / [b.time - a.time for a, b in steps]))


def _full_emf(views: Sequence[View], title: str) -> float | None:
    def ratios(step: tuple[View, View]) -> list[float]:
        geometry = [(view.camera, read_checked(view, "depth")) for view in step]
        flows = step[0].flow_forward(), step[1].flow_backward()
        motions_m = (
            scene_motion_m(
                (geometry[i], geometry[1 - i]),
                flows[i],
                flows[1 - i],
                pick_pixels(step[i].dynamic_mask(), _MOTION_SAMPLES, step[i].frame),
            )
            for i in (0, 1)
        )
        return [_step_m(*step) / motion_m for motion_m in motions_m if motion_m and motion_m > _STILL_M]

    steps = [step for step in _steps(views) if _step_m(*step) > 0]
    found = []
    with progress(title, len(steps)) as advance:
        for pair in map_threaded(ratios, steps):
            found += pair
            advance()
    return fmean(found) if found else None


def _covisibility(
    train: Sequence[View], test: Sequence[View], name: str
) -> tuple[float | None, float | None]:
    """The share of test pixels that a training view of the same frame sees: on average, and at least one."""
    instants: dict[int, tuple[list[View], list[View]]] = defaultdict(lambda: ([], []))
    for side, views in enumerate((train, test)):
        for view in views:
            instants[view.frame][side].append(view)
    shared = [instant for instant in instants.values() if all(instant)]
    if not shared:
        return None, None
    samples = math.ceil(_COVISIBILITY_SAMPLES / sum(len(targets) for _, targets in shared))

    def lift(view: View, place: int) -> np.ndarray:
        depth_z = read_checked(view, "depth")
        pixels = pick_pixels(np.ones(depth_z.shape, bool), samples, seed=(view.frame << 20) + place)
        return view.camera.lift(pixels, nearest(depth_z, pixels))

    def shares(instant: tuple[list[View], list[View]]) -> list[tuple[float, float]]:
        sources, targets = instant
        points = [lift(view, place) for place, view in enumerate(targets)]
        all_points = np.concatenate(points)
        seen_by = sum(
            sees(view.camera, read_checked(view, "depth"), all_points).astype(int) for view in sources
        )
        by_view = np.split(np.asarray(seen_by), np.cumsum([len(each) for each in points])[:-1])
        return [(counts.mean() / len(sources), (counts > 0).mean()) for counts in by_view]

    found = []
    with progress(f"Co-visibility of {name}", len(shared)) as advance:
        for views_shares in map_threaded(shares, shared):
            found += views_shares
            advance()
    mean, with_any = np.mean(found, axis=0).tolist()
    return mean, with_any
