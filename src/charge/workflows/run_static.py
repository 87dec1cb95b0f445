"""Run a static model on a scene's instants, and score it. Running it again resumes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any, overload

from charge.data.files import locked, write_json
from charge.data.predictions import InstantFiles, Prediction, checked, is_whole_npz, write_prediction
from charge.data.results import MethodRun
from charge.data.scene import Scene, Task, open_scene
from charge.data.splats import Splats, is_whole_ply, write_splats
from charge.data.static_results import StaticResult
from charge.data.view import View
from charge.errors import ChargeError
from charge.methods.guard import hidden_from_method
from charge.methods.settings import as_json, class_name, resolve_settings, seed_generators
from charge.methods.static.registry import find_model, require_model
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import notify, progress
from charge.scoring.renders import as_array
from charge.scoring.static.instants import Instant
from charge.scoring.static.rules import VIEW_METRICS
from charge.scoring.static.scorer import StaticScorer
from charge.workflows.run_record import PREDICTIONS_NAME, RunRecord, fingerprint, resume_record, save_record

Folder = str | os.PathLike[str]


@overload
def run_static(
    model: str | type, scene: Scene | Folder, task: str, out: Folder, **options: Any
) -> StaticResult: ...
@overload
def run_static(
    model: str | type, scene: Scene | Folder, task: list[str], out: Folder, **options: Any
) -> list[StaticResult]: ...
def run_static(  # type: ignore[misc]
    model: str | type,
    scene: Scene | Folder,
    task: str | list[str],
    out: Folder,
    *,
    preset: str = "quick",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    frames: slice | None = None,
    downscale: int = 1,
    protocol: str = "charge",
    metrics: str | Iterable[str] = VIEW_METRICS,
    lpips_weights: Folder | None = None,
    device: str | None = None,
) -> StaticResult | list[StaticResult]:
    """Write `out/predictions/` and `out/result.json`, or for a list of tasks those in `out/<task>/`."""
    name = model if isinstance(model, str) else class_name(model)
    kind = find_model(model) if isinstance(model, str) else require_model(model, name)
    opened = scene if isinstance(scene, Scene) else open_scene(scene)
    folders = {task: Path(out)} if isinstance(task, str) else {each: Path(out) / each for each in task}
    metrics = metrics if isinstance(metrics, str) else list(metrics)
    # Every task is checked before any model is loaded.
    tasks = [opened.task(each, frames, downscale) for each in folders]
    scorers = [StaticScorer(each, protocol, metrics, lpips_weights, device) for each in tasks]
    results, instances = [], {}
    with ExitStack() as stack:
        for views, scorer in zip(tasks, scorers, strict=True):
            arguments = resolve_settings(kind, preset, views.kind, settings or {}, seed)
            if device and "device" in arguments:
                arguments["device"] = device
            if (key := repr(arguments)) not in instances:
                seed_generators(seed)
                instances[key] = kind(**arguments)
                stack.callback(getattr(instances[key], "close", lambda: None))
            recorded = as_json(arguments | getattr(instances[key], "identity", {}))
            method = MethodRun(name=name, preset=preset, settings=recorded, seed=seed, side_inputs=[])
            results.append(_run_task(instances[key], method, views, scorer, folders[views.name].absolute()))
    return results[0] if isinstance(task, str) else results


def _run_task(model: Any, method: MethodRun, task: Task, scorer: StaticScorer, folder: Path) -> StaticResult:
    instants = scorer.instants
    frames = [instant.frame for instant in instants]
    wanted = RunRecord(
        method=method,
        task=task.name,
        frames=frames,
        downscale=task.downscale,
        data=fingerprint(task, [], frames),
        fps=task.scene.fps,
        tour=[],
    )
    with locked(folder):
        record = resume_record(folder, wanted)
        predictor = _Predictor(model, record, folder)
        notify(f"Running {method.name} on {task.name}: {len(instants)} instant{'s' * (len(instants) > 1)}")
        # Every first pass is made before the model has seen any test image.
        predictor.first_passes(instants, task.test)
        with_gaussians = [instant for instant in instants if predictor.files(instant).gaussians.exists()]
        if scorer.metrics:
            predictor.second_passes(with_gaussians)
        result = scorer.score(folder / PREDICTIONS_NAME, folder / "renders", folder / ".lpips-cache")
        result.method = record.method
        if sizes := [predictor.files(instant).gaussians.stat().st_size for instant in with_gaussians]:
            result.method.model_size_mb = round(sum(sizes) / len(sizes) / 1e6, 3)
        result.notes += getattr(model, "notes", [])
        write_json(folder / "result.json", result)
    return result


class _Predictor:
    def __init__(self, model: Any, record: RunRecord, folder: Path) -> None:
        self._model, self._record, self._folder = model, record, folder

    def files(self, instant: Instant) -> InstantFiles:
        return InstantFiles.of(self._folder / PREDICTIONS_NAME, instant.frame)

    def first_passes(self, instants: list[Instant], test: Sequence[View]) -> None:
        missing = [instant for instant in instants if not self._has_first_pass(instant)]
        with progress("Predicting", len(missing)) as advance:
            for instant in missing:
                files = self.files(instant)
                # The cameras go first and come last, so they never stand beside another pass's Gaussians.
                for path in (files.cameras, files.gaussians):
                    path.unlink(missing_ok=True)
                with hidden_from_method(test):
                    prediction, seconds = self._predict(self._model.predict, instant.sources)
                self._record.method.fit_s = round(self._record.method.fit_s + seconds, 3)
                self._save_record()
                if prediction.gaussians is not None:
                    write_splats(files.gaussians, prediction.gaussians)
                write_prediction(files.cameras, instant.names(), prediction)
                advance()

    def second_passes(self, instants: list[Instant]) -> None:
        missing = [instant for instant in instants if not is_whole_npz(self.files(instant).with_targets)]
        predict = getattr(self._model, "predict_cameras", self._model.predict)
        with progress("Predicting with the test images", len(missing)) as advance:
            for instant in missing:
                prediction, seconds = self._predict(predict, instant.sources + instant.targets)
                self._record.method.render_s += seconds
                self._save_record()
                path = self.files(instant).with_targets
                write_prediction(path, instant.names(with_targets=True), replace(prediction, depth=None))
                advance()

    def _has_first_pass(self, instant: Instant) -> bool:
        files = self.files(instant)
        if files.gaussians.exists():
            return is_whole_npz(files.cameras) and is_whole_ply(files.gaussians)
        return is_whole_npz(files.cameras) and not files.with_targets.exists()

    def _predict(self, predict: Any, views: list[View]) -> tuple[Prediction, float]:
        (self._folder / "result.json").unlink(missing_ok=True)
        images = list(map_threaded(View.rgb, views))
        seed_generators(self._record.method.seed)  # so that a resumed run equals an unbroken one
        started = monotonic()
        found = predict(images)
        seconds = monotonic() - started
        source = f"The prediction of {self._record.method.name} for frame {views[0].frame}"
        return _as_stored(found, len(views), self._record.downscale, source), seconds

    def _save_record(self) -> None:
        method = self._record.method
        if elsewhere := getattr(self._model, "worker_usage", None):
            method.device, method.peak_memory_mb = elsewhere
        save_record(self._record, self._folder)


def _as_stored(found: object, count: int, factor: int, source: str) -> Prediction:
    """What a model returned as checked arrays, with K in pixels of the images before their reduction."""
    if not isinstance(found, Prediction) or not isinstance(found.gaussians, Splats | None):
        raise ChargeError(
            f"{source} is of the wrong type. Return a charge.Prediction, with any charge.Splats."
        )
    try:
        K, depth = (None if a is None else as_array(a) for a in (found.K, found.depth))
        poses = as_array(found.world_from_camera)
    except ValueError:
        raise ChargeError(f"{source} has rows of different shapes. Give every image's the same.") from None
    prediction = checked(Prediction(poses, K, depth), count, source)
    if prediction.K is not None:
        prediction = replace(prediction, K=prediction.K * [[factor], [factor], [1]])
    if found.gaussians is None:
        return prediction
    splats = Splats(*map(as_array, vars(found.gaussians).values()))
    splats.require_activated(source)
    return replace(prediction, gaussians=splats)
