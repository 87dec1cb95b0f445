"""Comparing renders with their true images, on all cores, holding only a few at a time."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

import numpy as np

from charge.data.scene import Task
from charge.metrics.image import compare_images, mask_box, masked_psnr
from charge.metrics.lpips import Distances
from charge.runtime.parallel import map_threaded
from charge.scoring.extras import EXTRAS, measure_of
from charge.scoring.keys import MASK_KEYS
from charge.scoring.pairs import Pair
from charge.scoring.protocol import Settings
from charge.scoring.render_sources import RenderSource

Scores = dict[str, float | None]


class Comparison:
    """However many methods there are, a view's truth is decoded once, and its features are computed once."""

    def __init__(
        self, task: Task, settings: Settings, keys: Collection[str], lpips: Distances | None
    ) -> None:
        self._task, self._settings, self._keys, self._lpips = task, settings, keys, lpips
        self._extras = [measure_of(name, task) for name in settings.metrics if name in EXTRAS]

    def of_rows(
        self, rows: range, sources: Sequence[RenderSource]
    ) -> Iterator[list[tuple[Scores, list[str]]]]:
        """For each test view and then each source, the scores and the remarks on the render."""
        return map_threaded(self._of_view, self._pairs(rows, sources))

    def _pairs(self, rows: range, sources: Sequence[RenderSource]) -> Iterator[list[Pair]]:
        def at(row: int) -> list[Pair]:
            view = self._task.test[row]
            truth = cache(view.rgb)
            return [source.pair(view, truth, self._task.downscale) for source in sources]

        earlier = at(rows.start - 1) if rows.start and self._extras else None
        for pairs in map(at, rows):
            yield list(map(Pair.after, pairs, earlier)) if earlier else pairs
            earlier = pairs if self._extras else None

    def _of_view(self, pairs: list[Pair]) -> list[tuple[Scores, list[str]]]:
        scores = self._paper_scores(pairs) if "rgb" in self._settings.judged else [{} for _ in pairs]
        for own, pair in zip(scores, pairs, strict=True):
            for measure in self._extras:
                own |= measure(pair)
        remarks = (pair.render_with_remarks()[1] if "rgb" in self._settings.judged else [] for pair in pairs)
        return list(zip(scores, remarks, strict=True))

    def _paper_scores(self, pairs: list[Pair]) -> list[Scores]:
        renders = [pair.render() for pair in pairs]
        view, truth = pairs[0].view, pairs[0].truth()
        mask = None if MASK_KEYS.isdisjoint(self._keys) else view.dynamic_mask()
        ssim, zero_padded = "ssim" in self._keys, self._settings.ssim == "zero-padded"
        scores = [compare_images(truth, each, mask, ssim=ssim, zero_padded=zero_padded) for each in renders]
        if "psnr_covisible" in self._keys:
            covisible = view.covisibility()
            for own, render in zip(scores, renders, strict=True):
                own["psnr_covisible"] = masked_psnr(truth, render, covisible)
        if self._lpips:
            whole = self._lpips(truth, renders)
            in_box = _lpips_in_box(self._lpips, truth, renders, mask, whole)
            for own, lpips, lpips_d in zip(scores, whole, in_box, strict=True):
                own |= {"lpips": lpips, "lpips_d": lpips_d}
        return scores


def _lpips_in_box(
    lpips: Distances,
    truth: np.ndarray,
    renders: list[np.ndarray],
    mask: np.ndarray | None,
    whole: list[float],
) -> Sequence[float | None]:
    if mask is None or (box := mask_box(mask)) is None:
        return [None] * len(renders)
    return whole if truth[box].shape == truth.shape else lpips(truth[box], [each[box] for each in renders])
