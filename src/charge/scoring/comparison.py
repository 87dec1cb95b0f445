"""Comparing renders with their true images, on all cores, holding only a few at a time."""

from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import chain, pairwise
from typing import Any

import numpy as np

from charge.data.scene import Task
from charge.data.view import View
from charge.metrics.image import compare_images, mask_box, masked_psnr
from charge.runtime.parallel import map_threaded
from charge.scoring.beyond import SeenPixels, flicker_between
from charge.scoring.keys import MASK_KEYS
from charge.scoring.render_sources import Loader
from charge.scoring.slices import Slice

Distance = Callable[[np.ndarray, np.ndarray], float]
_Scores = tuple[dict[str, float | None], list[str]]  # with remarks on the render


class Comparison:
    def __init__(self, task: Task, keys: Collection[str], ssim: str, distance: Distance | None) -> None:
        self._task, self._keys, self._distance = task, keys, distance
        self._zero_padded = ssim == "zero-padded"
        self._seen = SeenPixels(task) if "psnr_seen" in keys else None

    def of_slice(self, part: Slice) -> Iterator[_Scores]:
        def job(row: int) -> tuple[View, Loader]:
            view = self._task.test[row]
            return view, cache(part.renders.loader(view, self._task.downscale))

        before = job(part.rows.start - 1) if part.rows.start and "flicker" in self._keys else None
        pairs: Iterator[Any] = pairwise(chain([before], map(job, part.rows)))
        return map_threaded(lambda pair: self._of_view(pair[1][0], pair[1][1], pair[0]), pairs)

    def _of_view(self, view: View, load_render: Loader, earlier: tuple[View, Loader] | None) -> _Scores:
        render, remarks = load_render()
        truth = view.rgb()
        mask = None if MASK_KEYS.isdisjoint(self._keys) else view.dynamic_mask()
        scores = compare_images(truth, render, mask, ssim="ssim" in self._keys, zero_padded=self._zero_padded)
        if "psnr_covisible" in self._keys:
            scores["psnr_covisible"] = masked_psnr(truth, render, view.covisibility())
        if self._distance:
            scores |= _lpips_scores(self._distance, truth, render, mask)
        if self._seen:
            scores |= self._seen.scores(view, truth, render)
        if "flicker" in self._keys:
            scores["flicker"] = (
                flicker_between(view, render, earlier[0], earlier[1]()[0]) if earlier else None
            )
        return scores, remarks


def _lpips_scores(
    distance: Distance, truth: np.ndarray, render: np.ndarray, mask: np.ndarray | None
) -> dict[str, float | None]:
    whole = distance(truth, render)
    box = None if mask is None else mask_box(mask)
    if box is None:
        return {"lpips": whole, "lpips_d": None}
    is_whole = truth[box].shape == truth.shape
    return {"lpips": whole, "lpips_d": whole if is_whole else distance(truth[box], render[box])}
