"""A task's true test files: the checks made before any long work, and the difficulty that they give."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from charge.data.images import read_mask, read_mask_levels
from charge.data.modalities import require_whole
from charge.data.scene import Task
from charge.data.view import View
from charge.errors import ChargeError
from charge.metrics.difficulty import fov_overlap


def has_modality(views: Sequence[View], modality: str) -> bool:
    """True if every view has the modality and False if none does. Anything between is an error."""
    lacking = [view for view in views if not view.has(modality)]
    if len(lacking) == len(views):
        return False
    if lacking:
        raise ChargeError(
            f"{lacking[0].path(modality)} is missing: {len(lacking)} of {len(views)} views lack the "
            f"{modality.replace('_', ' ')} that the others have. Render or download the missing files."
        )
    for view in views:
        require_whole(view.path(modality))
    return True


def refuse_zero_one_masks(views: Iterable[View], modality: str = "dynamic_mask") -> None:
    """Masks saved as 0/1 would read as empty, and every masked score would silently vanish."""
    faint = None
    for view in views:
        path = view.path(modality)
        if read_mask(path).any():
            return
        if faint is None and read_mask_levels(path).any():
            faint = path
    if faint:
        raise ChargeError(
            f"{faint} is not all zero, yet no mask of this task has a pixel above half of full scale: "
            "they seem to be saved as 0/1. Save them as 0/255."
        )


def true_fov_overlap(task: Task, rows: range | None = None) -> np.ndarray:
    """Of all test views, or of those at `rows`, which then draw the samples that they draw among all."""
    rows = rows or range(len(task.test))
    test = [(view.camera, partial(positive_depth, view)) for view in task.test[rows.start : rows.stop]]
    return fov_overlap(test, [view.camera for view in task.train], rows.start)


def positive_depth(view: View) -> np.ndarray:
    depth_z = view.depth()
    if not depth_z.min() > 0:
        raise ChargeError(
            f"{view.path('depth')} holds depth that is NaN, zero or negative. "
            "Give the sky infinite depth, or leave what needs depth out of --metrics."
        )
    return depth_z
