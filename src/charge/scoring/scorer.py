"""The one scorer, behind `charge score`, `charge run` and `charge.score`."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import Any

from charge.data.results import Protocol, Provenance, Result
from charge.data.scene import Task
from charge.metrics.beyond import depth_error
from charge.runtime.parallel import usable_cores
from charge.runtime.progress import describe_duration, notify, progress
from charge.scoring.comparison import Comparison, Distance
from charge.scoring.cost import scoring_s
from charge.scoring.keys import available_keys
from charge.scoring.lpips_cache import CachedLpips
from charge.scoring.protocol import METRICS, PROTOCOL_VERSION, Settings, compares_images, parse_background
from charge.scoring.render_sources import Renders, StatedRenders, render_source
from charge.scoring.renders import RenderFunction
from charge.scoring.slices import Slice, SliceScores, in_order
from charge.scoring.summary import coverage_of, means, means_by_camera_kind, peak_memory_mb, versions
from charge.scoring.truth import positive_depth, true_fov_overlap


def score(
    task: Task,
    renders: Renders,
    *,
    metrics: str | Iterable[str] = METRICS,
    ssim: str = "standard",
    lpips: str = "vgg",
    lpips_weights: str | os.PathLike[str] | None = None,
    device: str | None = None,
    render_depth: RenderFunction | None = None,
    export: str | os.PathLike[str] | None = None,
    background: str | Iterable[int] | None = None,
) -> Result:
    """Score a folder of `<camera>/frame_0416.png` renders, or a function `(camera, time) -> image`.

    `export` is the export that other code made the renders from. Translucent renders go over `background`.
    """
    stated = StatedRenders(renders, export, parse_background(background))
    scorer = Scorer(task, Settings.checked(metrics, ssim, lpips), lpips_weights, device)
    return scorer.score(stated, render_depth=render_depth)


class Scorer:
    """Creating one checks the task's files, so that a fault is found before any long work.

    `score` is `split`, `score_slice` and `combine` in one process. A scorer can be sent to others.
    """

    def __init__(
        self, task: Task, settings: Settings, lpips_weights: str | os.PathLike[str] | None, device: str | None
    ) -> None:
        self._task, self._settings, self._device = task, settings, device
        self._weights = Path(lpips_weights) if lpips_weights else None
        self._lpips: Any = None
        self._keys, self._notes = available_keys(task, settings.metrics)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lpips": None}  # Each process loads its own network, on its own device.

    def expected_s(self) -> float:
        sizes = self._task.test.image_sizes
        megapixels = len(self._task.test) * sum(w * h for w, h in sizes) / len(sizes) / 1e6
        on_gpu = "lpips" in self._keys and self._network().device != "cpu"
        return scoring_s(megapixels, self._task.downscale, self._keys, usable_cores(), on_gpu)

    def score(
        self,
        renders: Renders | StatedRenders,
        lpips_cache: Path | None = None,
        render_depth: RenderFunction | None = None,
    ) -> Result:
        started = monotonic()
        count = len(self._task.test)
        (whole,) = self.split(renders, count, render_depth)
        notify(f"Scoring {count} views, expected to take about {describe_duration(self.expected_s())}")
        return self.combine([self.score_slice(whole, lpips_cache)], renders, monotonic() - started)

    def split(
        self, renders: Renders | StatedRenders, size: int, render_depth: RenderFunction | None = None
    ) -> list[Slice]:
        """Slices of at most `size` views. Every render file is found and checked first."""
        test = self._task.test
        source = render_source(
            StatedRenders.of(renders), self._task, render_depth, compares_images(self._keys)
        )
        return [
            Slice(range(len(test))[start : start + size], source.of(test[max(start - 1, 0) : start + size]))
            for start in range(0, len(test), size)
        ]

    def score_slice(self, part: Slice, lpips_cache: Path | None = None) -> SliceScores:
        views = self._task.test[part.rows.start : part.rows.stop]
        scores: list[dict[str, Any]] = [{} for _ in part.rows]
        # The quick metrics go first, so that a bad depth file does not waste hours of LPIPS.
        if "fov_overlap" in self._keys:
            for row, overlap in zip(scores, true_fov_overlap(self._task, part.rows).tolist(), strict=True):
                row["fov_overlap"] = overlap
        if "depth_error" in self._keys:
            for row, view in zip(scores, views, strict=True):
                depth_z = part.renders.depth(view, self._task.downscale)
                row["depth_error"] = depth_error(depth_z, positive_depth(view))
        remarks: Counter[str] = Counter()
        if compares_images(self._keys):
            comparison = Comparison(self._task, self._keys, self._settings.ssim, self._distance(lpips_cache))
            with progress("Scoring", len(views)) as advance:
                for row, (compared, own_remarks) in zip(scores, comparison.of_slice(part), strict=True):
                    row.update(compared)
                    remarks.update(own_remarks)
                    advance()
        return SliceScores(
            rows=part.rows,
            views=[
                {"name": view.name, "camera": view.camera_name, "frame": view.frame}
                | part.renders.whereabouts(view)
                | {key: row[key] for key in self._keys}
                for view, row in zip(views, scores, strict=True)
            ],
            remarks=dict(remarks),
            side_inputs=list(part.renders.side_inputs),
            lpips_network=self._lpips.description if self._lpips else None,
            device=self._lpips.device if self._lpips else "cpu",
            versions=versions(),
            peak_memory_mb=peak_memory_mb(),
        )

    def combine(
        self, parts: Sequence[SliceScores], renders: Renders | StatedRenders, seconds: float
    ) -> Result:
        """The result of all the slices, in any order. `seconds` is how long the whole took."""
        task, settings, stated = self._task, self._settings, StatedRenders.of(renders)
        parts = in_order(parts, len(task.test))
        rows = [row for part in parts for row in part.views]
        remarks = sum((Counter(part.remarks) for part in parts), Counter[str]())
        notes = [f"{count} of {len(rows)} renders {remark}." for remark, count in remarks.items()]
        return Result(
            scene=task.scene.name,
            task=task.name,
            data_set=task.scene.imported.format if task.scene.imported else "",
            side_inputs=parts[0].side_inputs,
            summary=means(rows, self._keys),
            null_views={key: sum(row[key] is None for row in rows) for key in self._keys},
            by_camera_kind=means_by_camera_kind(rows, self._keys, task.name),
            protocol=Protocol(
                id=settings.protocol_id(task.downscale),
                version=PROTOCOL_VERSION,
                downscale=task.downscale,
                ssim=settings.ssim,
                lpips=settings.lpips,
                metrics=list(settings.metrics),
                image_sizes=task.test.image_sizes,
                view_set=task.test.digest(),
                train_view_set=task.train.digest(),
                lpips_network=parts[0].lpips_network,
            ),
            coverage=coverage_of(task),
            notes=[*(task.scene.imported.notes if task.scene.imported else []), *self._notes, *notes],
            provenance=Provenance(
                created=datetime.now(UTC).isoformat(timespec="seconds"),
                versions=parts[0].versions,
                scene_path=str(task.scene.root.absolute()),
                renders_path=str(stated.folder) if stated.folder else None,
                background=stated.background,
                device=", ".join(sorted({part.device for part in parts})),
                threads=usable_cores(),
                score_s=round(seconds, 3),
                peak_memory_mb=max(filter(None, (part.peak_memory_mb for part in parts)), default=None),
            ),
            views=rows,
        )

    def _network(self) -> Any:
        if self._lpips is None:
            from charge.metrics.lpips import Lpips  # Here, because it loads torch.

            self._lpips = Lpips(self._settings.lpips, self._weights, self._device)
        return self._lpips

    def _distance(self, cache_path: Path | None) -> Distance | None:
        if "lpips" not in self._keys:
            return None
        network = self._network()
        return CachedLpips(network, str(network.description), cache_path) if cache_path else network
