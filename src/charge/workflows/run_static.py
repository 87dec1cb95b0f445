"""Run a static model on a scene's instants, and score it. Running it again resumes."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, overload

from charge.data.files import write_json
from charge.data.results import MethodRun
from charge.data.scene import Scene
from charge.data.static_results import StaticResult
from charge.methods.finding import name_of
from charge.methods.guard import Guard
from charge.methods.making import make
from charge.methods.settings import as_json, resolve_settings
from charge.methods.source_code import code_digest
from charge.methods.static.registry import find_model
from charge.scoring.static.rules import VIEW_METRICS
from charge.scoring.static.scorer import StaticScorer
from charge.workflows.predicting import Predicting
from charge.workflows.run_folder import anchored, opened_run
from charge.workflows.run_record import RunRecord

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
    opened, root = anchored(scene), Path(out).absolute()
    folders = {task: root} if isinstance(task, str) else {each: root / each for each in task}
    metrics = metrics if isinstance(metrics, str) else list(metrics)
    weights = lpips_weights and Path(lpips_weights).absolute()
    # Every task is checked before any model is loaded.
    tasks = [opened.task(each, frames, downscale) for each in folders]
    scorers = [StaticScorer(each, protocol, metrics, weights, device) for each in tasks]
    kind, guard = find_model(model), Guard(view for each in tasks for view in each.test)
    code, runs, instances = code_digest(kind), [], {}
    with ExitStack() as stack:
        for views, scorer in zip(tasks, scorers, strict=True):
            arguments = resolve_settings(kind, preset, views.kind, settings or {}, seed, device)
            recorded = as_json(arguments)
            if (key := repr(recorded)) not in instances:
                instances[key] = make(kind, arguments, seed, guard)
                stack.callback(getattr(instances[key].model, "close", lambda: None))
            recorded |= as_json(getattr(instances[key].model, "identity", {}))
            method = MethodRun(
                name=name_of(model), preset=preset, settings=recorded, seed=seed, side_inputs=[], code=code
            )
            record = RunRecord.of_model(method, views, [instant.frame for instant in scorer.instants])
            folder = stack.enter_context(opened_run(folders[views.name], record))
            runs.append(Predicting(instances[key], scorer.instants, folder))
        # Tasks share test cameras, so every task's first passes come before the model sees a test image.
        for run in runs:
            run.first_passes(guard)
        for run, scorer in zip(runs, scorers, strict=True):
            if scorer.metrics:
                run.second_passes()
        # Each scorer is let go after its task, with its network.
        results = [_scored(run, scorers.pop(0)) for run in runs]
    return results[0] if isinstance(task, str) else results


def _scored(run: Predicting, scorer: StaticScorer) -> StaticResult:
    folder = run.folder
    result = scorer.score(folder.predictions, folder.renders, folder.lpips_cache)
    result.method = folder.record.method
    result.method.model_size_mb = run.model_size_mb()
    result.notes += getattr(run.model, "notes", [])
    write_json(folder.result, result)
    return result
