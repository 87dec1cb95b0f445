"""The one scorer, behind `charge score`, `charge run` and `charge.score`."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any, overload

from charge.data.results import Protocol, Result
from charge.data.scene import Task
from charge.errors import ChargeError
from charge.metrics.lpips import Distances, Lpips
from charge.runtime.memory import peak_memory_mb
from charge.runtime.parallel import usable_cores
from charge.runtime.progress import describe_duration, notify, progress
from charge.scoring.comparison import Comparison
from charge.scoring.cost import scoring_s
from charge.scoring.keys import available_keys
from charge.scoring.lpips_cache import CachedLpips
from charge.scoring.protocol import METRICS, PROTOCOL_VERSION, Settings, parse_background
from charge.scoring.render_sources import Renders, RenderSource, StatedRenders, render_source
from charge.scoring.renders import RenderFunction
from charge.scoring.slices import Slice, SliceScores, in_order
from charge.scoring.summary import coverage_of, means, means_by_camera_kind, provenance, versions, view_set
from charge.scoring.truth import true_fov_overlap


@overload
def score(task: Task, renders: Renders, **options: Any) -> Result: ...
@overload
def score(task: Task, renders: Mapping[str, Renders], **options: Any) -> dict[str, Result]: ...
def score(  # type: ignore[misc]
    task: Task,
    renders: Renders | Mapping[str, Renders],
    *,
    metrics: str | Iterable[str] = METRICS,
    ssim: str = "standard",
    lpips: str = "vgg",
    lpips_weights: str | os.PathLike[str] | None = None,
    device: str | None = None,
    render_depth: RenderFunction | None = None,
    export: str | os.PathLike[str] | None = None,
    background: str | Iterable[int] | None = None,
) -> Result | dict[str, Result]:
    """Score a folder of `<camera>/frame_0416.png` renders, or a function `(camera, time) -> image`.

    A dict of several, by name, gives a dict of results, and does the work on the true images only once.
    `export` is the export that other code made the renders from. Translucent renders go over `background`.
    """
    colour = parse_background(background)
    scorer = Scorer(task, Settings.checked(metrics, ssim, lpips), lpips_weights, device)
    if not isinstance(renders, Mapping):
        return scorer.score(StatedRenders(renders, export, colour, render_depth))
    if render_depth or not renders:
        raise ChargeError("Several methods need at least one entry, and cannot share one render_depth.")
    results = scorer.score_each([StatedRenders(each, export, colour) for each in renders.values()])
    return dict(zip(renders, results, strict=True))


class Scorer:
    """Creating one checks the task's files, so that a fault is found before any long work.

    `score` is `split`, `score_slice` and `combine` in one process. A scorer can be sent to others.
    """

    def __init__(
        self, task: Task, settings: Settings, lpips_weights: str | os.PathLike[str] | None, device: str | None
    ) -> None:
        self._task, self._settings, self._device = task, settings, device
        self._weights = Path(lpips_weights) if lpips_weights else None
        self._keys, self._notes = available_keys(task, settings)

    def expected_s(self) -> float:
        """This also proves that LPIPS's weights load, and does not keep them."""
        return self._expected_s(self._load_lpips(), methods=1)

    def score(self, renders: Renders | StatedRenders, lpips_cache: Path | None = None) -> Result:
        return self.score_each([renders], lpips_cache)[0]

    def score_each(
        self, methods: Sequence[Renders | StatedRenders], lpips_cache: Path | None = None
    ) -> list[Result]:
        started, rows = monotonic(), range(len(self._task.test))
        sources = list(map(self._source, methods))
        lpips = self._load_lpips()
        what = f"{len(rows)} views" + (f" of {len(methods)} methods" if len(methods) > 1 else "")
        duration = describe_duration(self._expected_s(lpips, len(methods)))
        notify(f"Scoring {what}, expected to take about {duration}")
        parts = self._score_rows(rows, sources, lpips, lpips_cache)
        each_s = (monotonic() - started) / len(methods)
        return [self.combine([part], renders, each_s) for part, renders in zip(parts, methods, strict=True)]

    def split(self, renders: Renders | StatedRenders, size: int) -> list[Slice]:
        """Slices of at most `size` views. Every render file is found and checked first."""
        test, source = self._task.test, self._source(renders)
        return [
            Slice(range(len(test))[start : start + size], source.of(test[max(start - 1, 0) : start + size]))
            for start in range(0, len(test), size)
        ]

    def score_slice(self, part: Slice) -> SliceScores:
        return self._score_rows(part.rows, [part.renders], self._load_lpips(), None)[0]

    def combine(
        self, parts: Sequence[SliceScores], renders: Renders | StatedRenders, seconds: float
    ) -> Result:
        """The result of all the slices, in any order. `seconds` is how long the whole took."""
        task, stated, origin = self._task, StatedRenders.of(renders), self._task.scene.imported
        parts = in_order(parts, len(task.test))
        rows = [row for part in parts for row in part.views]
        remarks = sum((part.remarks for part in parts), Counter[str]())
        notes = [f"{count} of {len(rows)} renders {remark}." for remark, count in remarks.items()]
        return Result(
            scene=task.scene.name,
            task=task.name,
            data_set=origin.format if origin else "",
            side_inputs=parts[0].side_inputs,
            summary=means(rows, self._keys),
            null_views={key: sum(row[key] is None for row in rows) for key in self._keys},
            by_camera_kind=means_by_camera_kind(rows, self._keys, task.name),
            protocol=self._protocol(parts[0].lpips_network),
            coverage=coverage_of(task),
            notes=[*(origin.notes if origin else []), *self._notes, *notes],
            provenance=provenance(
                task,
                stated.folder,
                ", ".join(sorted({part.device for part in parts})),
                seconds,
                versions=parts[0].versions,
                background=stated.background,
                peak_memory_mb=max(filter(None, (part.peak_memory_mb for part in parts)), default=None),
            ),
            views=rows,
        )

    def _source(self, renders: Renders | StatedRenders) -> RenderSource:
        return render_source(StatedRenders.of(renders), self._task, self._settings.judged)

    def _load_lpips(self) -> Lpips | None:
        return Lpips(self._settings.lpips, self._weights, self._device) if "lpips" in self._keys else None

    def _expected_s(self, lpips: Lpips | None, methods: int) -> float:
        sizes = self._task.test.image_sizes
        megapixels = len(self._task.test) * sum(w * h for w, h in sizes) / len(sizes) / 1e6
        on_gpu = lpips is not None and lpips.device != "cpu"
        pair_s = scoring_s(megapixels, self._task.downscale, self._settings.metrics, usable_cores(), on_gpu)
        return pair_s * (1 + methods) / 2

    def _score_rows(
        self, rows: range, sources: Sequence[RenderSource], lpips: Lpips | None, lpips_cache: Path | None
    ) -> list[SliceScores]:
        # This goes first, so that a bad depth file does not waste hours of LPIPS.
        overlaps = true_fov_overlap(self._task, rows).tolist() if "fov_overlap" in self._keys else None
        comparison = Comparison(self._task, self._settings, self._keys, _distances(lpips, lpips_cache))
        parts = [SliceScores(rows, list(source.side_inputs)) for source in sources]
        with progress("Scoring", len(rows)) as advance:
            for row, compared in zip(rows, comparison.of_rows(rows, sources), strict=True):
                view = self._task.test[row]
                name = {"name": view.name, "camera": view.camera_name, "frame": view.frame}
                for part, source, (scores, remarks) in zip(parts, sources, compared, strict=True):
                    scores["fov_overlap"] = overlaps[row - rows.start] if overlaps else None
                    part.views.append(name | source.whereabouts(view) | {k: scores[k] for k in self._keys})
                    part.remarks.update(remarks)
                advance()
        for part in parts:
            part.versions, part.peak_memory_mb = versions(), peak_memory_mb()
            if lpips:
                part.lpips_network, part.device = lpips.description, lpips.device
        return parts

    def _protocol(self, lpips_network: dict[str, Any] | None) -> Protocol:
        task, settings = self._task, self._settings
        return Protocol(
            id=settings.protocol_id(task.downscale),
            version=PROTOCOL_VERSION,
            downscale=task.downscale,
            ssim=settings.ssim,
            lpips=settings.lpips,
            metrics=list(settings.metrics),
            image_sizes=task.test.image_sizes,
            view_set=view_set(task.scene, task.test.digest()),
            train_view_set=task.train.digest(),
            lpips_network=lpips_network,
        )


def _distances(lpips: Lpips | None, cache_path: Path | None) -> Distances | None:
    if lpips is None:
        return None
    return CachedLpips(lpips.of_each, str(lpips.description), cache_path) if cache_path else lpips.of_each
