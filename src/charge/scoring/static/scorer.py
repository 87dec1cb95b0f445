"""The one static scorer, behind `charge score-static`, `charge run-static` and `charge.score_static`."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from charge.data.modalities import require_whole
from charge.data.predictions import InstantFiles, Prediction, read_prediction, stored_keys
from charge.data.results import Provenance
from charge.data.scene import Task
from charge.data.splats import map_columns
from charge.data.static_results import STATIC_KEYS, StaticProtocol, StaticResult
from charge.errors import ChargeError
from charge.geometry.alignment import is_recovered
from charge.geometry.camera import Camera
from charge.metrics.pose import auc, pair_errors_deg
from charge.runtime.parallel import usable_cores
from charge.runtime.progress import progress
from charge.scoring.protocol import parse_names
from charge.scoring.static.depth import depth_scores
from charge.scoring.static.instants import Instant, instants_of
from charge.scoring.static.rules import STATIC_PROTOCOL_VERSION, VIEW_METRICS, rules_of
from charge.scoring.static.targets import by_second_pass, by_sources, require_full_size_K, true_poses
from charge.scoring.summary import means, peak_memory_mb, versions
from charge.scoring.truth import has_modality

if TYPE_CHECKING:
    from charge.scoring.static.novel_views import NovelViews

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
        parts, notes = self._parts_to_score(folder)
        # All that is quick goes first, so that a bad file does not waste hours of LPIPS.
        passes = [self._read_cameras(folder, instant, "with_targets" in parts) for instant in self.instants]
        failures = Counter(dict.fromkeys(_FAILURES, 0))
        rows: list[dict[str, Any]] = []
        with progress("Scoring cameras and depth", len(self.instants)) as advance:
            for instant, (first, _) in zip(self.instants, passes, strict=True):
                rows.append({"frame": instant.frame, **self._pose_scores(instant, first, failures)})
                if "depth" in parts:
                    rows[-1] |= self._depth_scores(folder, instant, failures)
                advance()
        views = []
        if "gaussians" in parts:
            self.novel_views.keep_lpips_in(lpips_cache)
            with progress("Scoring novel views", len(self.instants)) as advance:
                for instant, (first, second), row in zip(self.instants, passes, rows, strict=True):
                    ply = InstantFiles.of(folder, instant.frame).gaussians
                    cameras = self._test_cameras(instant, first, second, failures)
                    own = self.novel_views.scores(ply, instant.targets, cameras, renders, failures)
                    row |= means(own, [key for key in STATIC_KEYS if key in own[0]])
                    views += own
                    advance()
        if empty := sum(row.get("abs_rel", 0) is None for row in rows):
            notes.append(
                f"{empty} of {len(rows)} instants have no true depth within 20 m, and no depth scores."
            )
        return self._result(folder, rows, views, failures, notes, monotonic() - started)

    def _parts_to_score(self, folder: Path) -> tuple[set[str], list[str]]:
        parts, notes = _predicted_parts(folder, self.instants), []
        if "depth" in parts and not has_modality([v for i in self.instants for v in i.sources], "depth"):
            parts.remove("depth")
            notes.append("The task has no true depth, so the depth scores are left out.")
        if not self.metrics:
            parts -= {"gaussians", "with_targets"}
        if "gaussians" in parts:
            for instant in self.instants:
                map_columns(InstantFiles.of(folder, instant.frame).gaussians)
                for view in instant.targets:
                    require_whole(view.path("rgb"))
            if "K" not in parts:
                notes.append("No K was predicted for the source cameras, so the true one stands in.")
        return parts, notes

    def _read_cameras(
        self, folder: Path, instant: Instant, with_targets: bool
    ) -> tuple[Prediction, Prediction | None]:
        def read(path: Path, with_targets: bool) -> Prediction:
            prediction = read_prediction(path, instant.names(with_targets), with_depth=False)
            if self.metrics and files.gaussians.exists():  # nothing else uses K
                views = instant.sources + instant.targets * with_targets
                require_full_size_K(path, prediction, views, self._task.downscale)
            return prediction

        files = InstantFiles.of(folder, instant.frame)
        return read(files.cameras, False), read(files.with_targets, True) if with_targets else None

    def _pose_scores(self, instant: Instant, first: Prediction, failures: Counter[str]) -> dict[str, float]:
        order = slice(None, None, 1 if self._rules.pair == "j from i" else -1)
        errors_deg, coincident = pair_errors_deg(
            true_poses(instant.sources)[order], first.world_from_camera[order]
        )
        failures["unrecovered_cameras"] += int(np.count_nonzero(~is_recovered(first.world_from_camera)))
        failures["coincident_pairs"] += coincident
        return {
            f"auc_{limit}": auc(errors_deg, limit, limit + self._rules.extra_auc_bins)
            for limit in (5, 15, 30)
        }

    def _depth_scores(
        self, folder: Path, instant: Instant, failures: Counter[str]
    ) -> dict[str, float | None]:
        depths_z = read_prediction(InstantFiles.of(folder, instant.frame).cameras, instant.names()).depth
        assert depths_z is not None
        return depth_scores(instant.sources, depths_z, self._task.downscale, self._rules, failures)

    def _test_cameras(
        self, instant: Instant, first: Prediction, second: Prediction | None, failures: Counter[str]
    ) -> dict[str, list[Camera | None]]:
        factor = self._task.downscale
        cameras = {"nvs_umeyama": by_sources(instant, first, factor, failures)}
        if second:
            cameras["nvs_targets"] = by_second_pass(instant, first, second, factor, self._rules, failures)
        return cameras

    def _view_set(self) -> str:
        """The sources' order counts, since most models anchor on the first."""
        digest = hashlib.sha256()
        for instant in self.instants:
            for side in (instant.sources, sorted(instant.targets, key=lambda view: view.name)):
                digest.update(repr([(view.name, view.stored_size) for view in side]).encode())
                for matrices in (true_poses(side), [view.camera.K for view in side]):
                    digest.update((np.round(matrices, 6) + 0.0).astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def _result(
        self,
        folder: Path,
        rows: list[dict[str, Any]],
        views: list[dict[str, Any]],
        failures: Counter[str],
        notes: list[str],
        seconds: float,
    ) -> StaticResult:
        task, rules = self._task, self._rules
        lpips = self.novel_views.lpips if views else None
        return StaticResult(
            scene=task.scene.name,
            task=task.name,
            summary=means(rows, [key for key in STATIC_KEYS if key in rows[0]]),
            failures=dict(failures),
            protocol=StaticProtocol(
                id=rules.protocol_id(task.downscale),
                version=STATIC_PROTOCOL_VERSION,
                name=self._protocol,
                downscale=task.downscale,
                rules=asdict(rules),
                image_sizes=[rules.scored_size(*size) for size in task.test.image_sizes],
                view_set=self._view_set(),
                lpips_network=lpips.description if lpips else None,
            ),
            coverage=self._coverage,
            notes=notes,
            provenance=Provenance(
                created=datetime.now(UTC).isoformat(timespec="seconds"),
                versions=versions(),
                scene_path=str(task.scene.root.absolute()),
                renders_path=str(folder.absolute()),
                device=str(self.novel_views.device) if views else "cpu",
                threads=usable_cores(),
                score_s=round(seconds, 3),
                peak_memory_mb=peak_memory_mb(),
            ),
            instants=rows,
            views=views,
        )


def _predicted_parts(folder: Path, instants: list[Instant]) -> set[str]:
    """What every instant has. A part that only some have is an error, or its failures would drop out."""
    if not folder.is_dir():
        raise ChargeError(f"{folder} is not a folder. Name the one that holds frame_0416.npz files.")
    if not any(folder.glob("frame_*.npz")) and (below := min(folder.glob("*/frame_*.npz"), default=None)):
        raise ChargeError(f"{folder} is a folder above the predictions. Name one such as {below.parent}.")
    found: dict[str, dict[Path, bool]] = {}
    for instant in instants:
        files = InstantFiles.of(folder, instant.frame)
        keys, has_second = stored_keys(files.cameras), files.with_targets.exists()
        if has_second and not files.gaussians.exists():
            raise ChargeError(
                f"{files.gaussians} is missing, and {files.with_targets.name} needs it. Write it."
            )
        for part, path, present in [
            ("depth", files.cameras, "depth" in keys),
            ("K", files.cameras, "K" in keys),
            ("gaussians", files.gaussians, files.gaussians.exists()),
            ("with_targets", files.with_targets, has_second),
            ("K for the targets", files.with_targets, has_second and "K" in stored_keys(files.with_targets)),
        ]:
            found.setdefault(part, {})[path] = present
    for part, present_in in found.items():
        if len(set(present_in.values())) > 1:
            path = next(path for path, present in present_in.items() if not present)
            raise ChargeError(
                f"{path} {f'has no {part}' if path.exists() else 'is missing'}, unlike other instants'. "
                "Give every instant the same parts: where the model failed, NaN or no Gaussians."
            )
    return {part for part, present_in in found.items() if all(present_in.values())}
