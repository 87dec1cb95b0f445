"""The opt-in metrics, from a task's files."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from charge.data.scene import Task
from charge.data.view import View
from charge.errors import ChargeError
from charge.metrics.beyond import flicker
from charge.metrics.image import masked_psnr
from charge.metrics.statistics import sees
from charge.scoring.truth import has_modality, positive_depth

_OTHER_TIMES = 32
_NEEDS = {
    "psnr_seen": (("train", "depth"), ("test", "depth"), ("test", "dynamic_mask")),
    "flicker": (("test", "flow_forward"), ("test", "flow_backward")),
    "depth_error": (("test", "depth"),),
}


def require_truth(task: Task, metrics: tuple[str, ...]) -> None:
    """These are asked for by name, so a task that cannot give one is an error."""
    for metric in metrics:
        for side, modality in _NEEDS.get(metric, ()):
            if not (views := getattr(task, side)) or not has_modality(views, modality):
                raise ChargeError(
                    f"{task.scene.root} has no {modality} for the {side} views of {task.name}, which "
                    f"{metric} needs. Leave it out of --metrics."
                )


class SeenPixels:
    def __init__(self, task: Task) -> None:
        train = self._train = task.train
        self._rows_by_frame = defaultdict(list)
        for row, view in enumerate(train):
            self._rows_by_frame[view.frame].append(row)
        self._spread = np.unique(np.linspace(0, len(train) - 1, _OTHER_TIMES).round().astype(int)).tolist()
        self._depth = lru_cache(2 * _OTHER_TIMES)(lambda row: positive_depth(train[row]))

    def scores(self, view: View, truth: np.ndarray, render: np.ndarray) -> dict[str, float | None]:
        points = view.camera.lift(view.camera.pixel_centres(), positive_depth(view))
        seen, static = np.zeros(points.shape[:2], bool), ~view.dynamic_mask()
        for rows, region in ((self._rows_by_frame[view.frame], True), (self._spread, static)):
            for row in rows:
                if (asked := ~seen & region).any():
                    seen[asked] = sees(self._train[row].camera, self._depth(row), points[asked])
        return {
            "psnr_seen": masked_psnr(truth, render, seen),
            "seen_share": float(seen.mean()),
        }


def flicker_between(
    view: View, render: np.ndarray, earlier: View, earlier_render: np.ndarray
) -> float | None:
    if (earlier.camera_name, earlier.frame + 1) != (view.camera_name, view.frame):
        return None
    error, earlier_error = (
        (image.astype(np.float32) - v.rgb()) / 255 for v, image in ((view, render), (earlier, earlier_render))
    )
    return flicker(error, view.flow_backward(), earlier_error, earlier.flow_forward())
