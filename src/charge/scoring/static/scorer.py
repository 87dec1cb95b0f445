"""The one static scorer, behind `charge score-static`, `charge run-static` and `charge.score_static`."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from charge.data.predictions import read_prediction
from charge.data.scene import Task
from charge.data.static_results import STATIC_KEYS, StaticProtocol, StaticResult
from charge.geometry.alignment import is_recovered
from charge.metrics.pose import auc, pair_errors_deg
from charge.runtime.progress import progress
from charge.scoring.protocol import parse_names
from charge.scoring.static.depth import depth_scores
from charge.scoring.static.inputs import Inputs, Predicted, read_inputs
from charge.scoring.static.instants import cameras_digest, instants_of, true_poses
from charge.scoring.static.rules import STATIC_PROTOCOL_VERSION, VIEW_METRICS, rules_of
from charge.scoring.static.targets import by_second_pass, by_sources
from charge.scoring.summary import means, provenance, view_set

if TYPE_CHECKING:
    from charge.scoring.static.novel_views import NovelViews

Row = dict[str, Any]

_AUC_LIMITS_DEG = 5, 15, 30
_FAILURES = (
    "unrecovered_cameras",
    "coincident_pairs",
    "pixels_without_depth",
    "failed_alignments",
    "unrecovered_test_cameras",
    "unusable_intrinsics",
    "invalid_gaussians",
)


def score_static(
    task: Task,
    predictions: str | os.PathLike[str],
    *,
    protocol: str = "charge",
    metrics: str | Iterable[str] = VIEW_METRICS,
    lpips_weights: str | os.PathLike[str] | None = None,
    device: str | None = None,
    renders: str | os.PathLike[str] | None = None,
) -> StaticResult:
    """Score a folder of `frame_0416.npz` files. `metrics` are the novel views', which `renders` may keep."""
    scorer = StaticScorer(task, protocol, metrics, lpips_weights, device)
    return scorer.score(Path(predictions), Path(renders) if renders else None)


class StaticScorer:
    def __init__(
        self,
        task: Task,
        protocol: str,
        metrics: str | Iterable[str],
        lpips_weights: str | os.PathLike[str] | None,
        device: str | None,
    ) -> None:
        self._task, self._protocol, self._rules = task, protocol, rules_of(protocol)
        self.metrics = parse_names(metrics, VIEW_METRICS, "metric of novel views")
        self._weights, self._device = Path(lpips_weights) if lpips_weights else None, device
        self.instants, self._coverage = instants_of(task, self._rules)

    @cached_property
    def novel_views(self) -> "NovelViews":
        from charge.scoring.static.novel_views import NovelViews  # Here, because it loads torch.

        return NovelViews(self._rules, self.metrics, self._weights, self._device)

    def score(
        self, folder: Path, renders: Path | None = None, lpips_cache: Path | None = None
    ) -> StaticResult:
        started = monotonic()
        inputs = read_inputs(folder, self.instants, self._task.downscale, with_views=bool(self.metrics))
        failures = Counter(dict.fromkeys(_FAILURES, 0))
        rows = self._geometry_rows(inputs, failures)
        views: list[Row] = []
        if inputs.scores_views:
            self.novel_views.keep_lpips_in(lpips_cache)
            with progress("Scoring novel views", len(rows)) as advance:
                for predicted, row in zip(inputs.predicted, rows, strict=True):
                    own = self._view_rows(predicted, renders, failures)
                    row |= _means(own)
                    views += own
                    advance()
        return self._result(folder, rows, views, failures, inputs.notes, monotonic() - started)

    def _geometry_rows(self, inputs: Inputs, failures: Counter[str]) -> list[Row]:
        rows = []
        with progress("Scoring cameras and depth", len(inputs.predicted)) as advance:
            for predicted in inputs.predicted:
                row: Row = {"frame": predicted.instant.frame, **self._pose_scores(predicted, failures)}
                if inputs.scores_depth:
                    row |= self._depth_scores(predicted, failures)
                rows.append(row)
                advance()
        return rows

    def _pose_scores(self, predicted: Predicted, failures: Counter[str]) -> dict[str, float]:
        true, found = true_poses(predicted.instant.sources), predicted.first.world_from_camera
        if self._rules.pair == "i from j":
            true, found = true[::-1], found[::-1]
        errors_deg, coincident = pair_errors_deg(true, found)
        failures["unrecovered_cameras"] += int(np.count_nonzero(~is_recovered(found)))
        failures["coincident_pairs"] += coincident
        extra_bins = self._rules.extra_auc_bins
        return {f"auc_{limit}": auc(errors_deg, limit, limit + extra_bins) for limit in _AUC_LIMITS_DEG}

    def _depth_scores(self, predicted: Predicted, failures: Counter[str]) -> dict[str, float | None]:
        instant = predicted.instant
        depths_z = read_prediction(predicted.files.cameras, instant.names()).depth
        assert depths_z is not None
        return depth_scores(instant.sources, depths_z, self._task.downscale, self._rules, failures)

    def _view_rows(self, predicted: Predicted, renders: Path | None, failures: Counter[str]) -> list[Row]:
        instant, first, factor = predicted.instant, predicted.first, self._task.downscale
        cameras = {"nvs_umeyama": by_sources(instant, first, factor, failures)}
        if second := predicted.second:
            cameras["nvs_targets"] = by_second_pass(instant, first, second, factor, self._rules, failures)
        return self.novel_views.scores(predicted.files.gaussians, instant.targets, cameras, renders, failures)

    def _result(
        self,
        folder: Path,
        rows: list[Row],
        views: list[Row],
        failures: Counter[str],
        notes: list[str],
        seconds: float,
    ) -> StaticResult:
        task, rules = self._task, self._rules
        if empty := sum(row.get("abs_rel", 0) is None for row in rows):
            notes = [
                *notes,
                f"{empty} of {len(rows)} instants have no true depth within 20 m, and no depth scores.",
            ]
        lpips = self.novel_views.lpips if views else None
        return StaticResult(
            scene=task.scene.name,
            task=task.name,
            data_set=task.scene.imported.format if task.scene.imported else "",
            summary=_means(rows),
            failures=dict(failures),
            protocol=StaticProtocol(
                id=rules.protocol_id(task.downscale),
                version=STATIC_PROTOCOL_VERSION,
                name=self._protocol,
                downscale=task.downscale,
                rules=rules.described(),
                image_sizes=[rules.scored_size(*size) for size in task.test.image_sizes],
                view_set=view_set(task.scene, cameras_digest(self.instants)),
                lpips_network=lpips.description if lpips else None,
            ),
            coverage=self._coverage,
            notes=notes,
            provenance=provenance(task, folder, str(self.novel_views.device) if views else "cpu", seconds),
            instants=rows,
            views=views,
        )


def _means(rows: list[Row]) -> dict[str, float | None]:
    return means(rows, [key for key in STATIC_KEYS if key in rows[0]])
