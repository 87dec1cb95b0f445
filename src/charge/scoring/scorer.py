"""The one scorer, behind `charge score`, `charge run` and `charge.score`."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import cache, partial
from itertools import chain, pairwise
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from charge.data.modalities import require_whole
from charge.data.npy import read_npy
from charge.data.results import Protocol, Provenance, Result
from charge.data.scene import Task
from charge.data.view import View
from charge.errors import ChargeError
from charge.metrics.beyond import depth_error
from charge.metrics.image import compare_images, mask_box
from charge.runtime.parallel import map_threaded, usable_cores
from charge.runtime.progress import describe_duration, notify, progress
from charge.scoring.beyond import SeenPixels, flicker_between, require_truth
from charge.scoring.lpips_cache import CachedLpips
from charge.scoring.protocol import METRIC_KEYS, METRICS, PROTOCOL_VERSION, Settings
from charge.scoring.renders import (
    RenderFunction,
    call_renderer,
    conform_depth,
    depth_path,
    find_renders,
    read_render,
)
from charge.scoring.summary import coverage_of, means, means_by_camera_kind, peak_memory_mb, versions
from charge.scoring.truth import has_modality, positive_depth, refuse_zero_one_masks, true_fov_overlap

Renders = str | os.PathLike[str] | RenderFunction
_Loader = Callable[[], tuple[np.ndarray, str | None]]
_Distance = Callable[[np.ndarray, np.ndarray], float]

# Core-seconds per megapixel on a recent x86 core, only to tell minutes from hours. LPIPS includes -D.
_DECODE_AND_COMPARE_S = 0.04
_FOV_OVERLAP_S = 0.01
_LPIPS_CPU_S = 12.0
_LPIPS_GPU_WALL_S = 0.05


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
) -> Result:
    """Score a folder of `<camera>/frame_0416.png` renders, or a function `(camera, time) -> image`."""
    scorer = Scorer(task, Settings.checked(metrics, ssim, lpips), lpips_weights, device)
    return scorer.score(renders, render_depth=render_depth)


class Scorer:
    """Creating one checks the task's files, so that a fault is found before any long work."""

    def __init__(
        self, task: Task, settings: Settings, lpips_weights: str | os.PathLike[str] | None, device: str | None
    ) -> None:
        self._task, self._settings, self._device = task, settings, device
        self._weights = Path(lpips_weights) if lpips_weights else None
        self._lpips: Any = None
        self._notes: list[str] = []
        if not task.test:
            raise ChargeError(
                f"{task.scene.root} has no test views of {task.name} here. Render its test cameras."
            )
        require_truth(task, settings.metrics)
        self._seen = SeenPixels(task) if "psnr_seen" in settings.metrics else None
        self._compares_images = not {"fov_overlap", "depth_error"}.issuperset(settings.metrics)
        self._has_masks = self._compares_images and self._check_images()
        has_overlap = "fov_overlap" in settings.metrics and self._check_depth()
        self._keys = [
            key
            for metric in settings.metrics
            for key in METRIC_KEYS[metric]
            if (has_overlap if key == "fov_overlap" else self._has_masks or key == metric)
        ]
        if not self._keys:
            raise ChargeError(f"{task.scene.root}: {self._notes[-1]} Choose another metric.")

    def expected_s(self) -> float:
        sizes = self._task.test.image_sizes
        megapixels = len(self._task.test) * sum(w * h for w, h in sizes) / len(sizes) / 1e6
        core_s = megapixels * self._task.downscale**2 * _DECODE_AND_COMPARE_S * self._compares_images
        core_s += megapixels * _FOV_OVERLAP_S * ("fov_overlap" in self._keys)
        if "lpips" not in self._keys:
            return core_s / usable_cores()
        if self._network().device == "cpu":
            return (core_s + megapixels * _LPIPS_CPU_S) / usable_cores()
        return core_s / usable_cores() + megapixels * _LPIPS_GPU_WALL_S

    def score(
        self, renders: Renders, lpips_cache: Path | None = None, render_depth: RenderFunction | None = None
    ) -> Result:
        started = monotonic()
        test = self._task.test
        rows = [{"name": view.name, "camera": view.camera_name, "frame": view.frame} for view in test]
        loaders = self._loaders(renders) if self._compares_images else None
        notify(f"Scoring {len(test)} views, expected to take about {describe_duration(self.expected_s())}")
        # The quick metric goes first, so that a bad depth file does not waste hours of LPIPS.
        overlaps = true_fov_overlap(self._task) if "fov_overlap" in self._keys else None
        if "depth_error" in self._keys:
            for row, view in zip(rows, test, strict=True):
                row["depth_error"] = depth_error(
                    self._depth_of(view, renders, render_depth), positive_depth(view)
                )
        lossy_formats: Counter[str | None] = Counter()
        if loaders is not None:
            distance = self._network() if "lpips" in self._keys else None
            if distance and lpips_cache:
                distance = CachedLpips(distance, str(distance.description), lpips_cache)
            jobs: Iterator[Any] = pairwise(chain([None], zip(test, map(cache, loaders), strict=True)))
            compared = map_threaded(lambda job: self._compare(job[1][0], job[1][1], job[0], distance), jobs)
            with progress("Scoring", len(test)) as advance:
                for row, (scores, lossy_format) in zip(rows, compared, strict=True):
                    row.update((key, scores[key]) for key in self._keys if key in scores)
                    lossy_formats[lossy_format] += 1
                    advance()
        if overlaps is not None:
            for row, overlap in zip(rows, overlaps.tolist(), strict=True):
                row["fov_overlap"] = overlap
        notes = [
            f"{count} of {len(test)} renders were {name}, whose compression changes the scores."
            for name, count in lossy_formats.items()
            if name
        ]
        return self._result(rows, renders, notes, monotonic() - started)

    def _check_images(self) -> bool:
        for view in self._task.test:
            require_whole(view.path("rgb"))
        if not has_modality(self._task.test, "dynamic_mask"):
            self._notes.append("The task has no dynamic masks, so the -D and -S forms are left out.")
            return False
        refuse_zero_one_masks(self._task.test)
        return True

    def _check_depth(self) -> bool:
        if self._task.train and has_modality(self._task.test, "depth"):
            return True
        lacking = "depth" if self._task.train else "training cameras"
        self._notes.append(f"The task has no {lacking}, so fov_overlap is left out.")
        return False

    def _network(self) -> Any:
        if self._lpips is None:
            from charge.metrics.lpips import Lpips  # Here, because it loads torch.

            self._lpips = Lpips(self._settings.lpips, self._weights, self._device)
        return self._lpips

    def _loaders(self, renders: Renders) -> Iterator[_Loader]:
        test, factor = self._task.test, self._task.downscale
        if not callable(renders):
            paths = find_renders(Path(renders), test)
            return (partial(read_render, path, view, factor) for path, view in zip(paths, test, strict=True))

        def render_now(view: View) -> _Loader:
            rgb = call_renderer(renders, view, factor)  # on the caller's thread: few are thread-safe
            return lambda: (rgb, None)

        return map(render_now, test)

    def _compare(
        self,
        view: View,
        load_render: _Loader,
        earlier: tuple[View, _Loader] | None,
        distance: _Distance | None,
    ) -> tuple[dict[str, float | None], str | None]:
        render, lossy_format = load_render()
        truth = view.rgb()
        mask = view.dynamic_mask() if self._has_masks else None
        zero_padded = self._settings.ssim == "zero-padded"
        scores = compare_images(truth, render, mask, ssim="ssim" in self._keys, zero_padded=zero_padded)
        if distance:
            scores["lpips"] = distance(truth, render)
        if distance and mask is not None:
            box = mask_box(mask)
            if box and truth[box].shape == truth.shape:
                scores["lpips_d"] = scores["lpips"]
            else:
                scores["lpips_d"] = distance(truth[box], render[box]) if box else None
        if self._seen:
            scores |= self._seen.scores(view, truth, render)
        if "flicker" in self._keys:
            scores["flicker"] = (
                flicker_between(view, render, earlier[0], earlier[1]()[0]) if earlier else None
            )
        return scores, lossy_format

    def _depth_of(self, view: View, renders: Renders, render_depth: RenderFunction | None) -> np.ndarray:
        factor = self._task.downscale
        if render_depth:
            return conform_depth(
                render_depth(view.camera, view.time), view, factor, f"The depth of {view.name}"
            )
        if callable(renders):
            raise ChargeError("depth_error needs depth. Give render_depth, a function of camera and time.")
        path = depth_path(Path(renders), view)
        return conform_depth(read_npy(path), view, factor, path)

    def _result(
        self, rows: list[dict[str, Any]], renders: Renders, notes: list[str], seconds: float
    ) -> Result:
        task, settings = self._task, self._settings
        return Result(
            scene=Path(os.path.abspath(task.scene.root)).name,  # noqa: PTH100 (a link keeps its own name)
            task=task.name,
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
                lpips_network=self._lpips.description if self._lpips else None,
            ),
            coverage=coverage_of(task),
            notes=self._notes + notes,
            provenance=Provenance(
                created=datetime.now(UTC).isoformat(timespec="seconds"),
                versions=versions(),
                scene_path=str(task.scene.root.absolute()),
                renders_path=None if callable(renders) else str(Path(renders).absolute()),
                device=self._lpips.device if self._lpips else "cpu",
                threads=usable_cores(),
                score_s=round(seconds, 3),
                peak_memory_mb=peak_memory_mb(),
            ),
            views=rows,
        )
