"""Fit a method, render the test views and score them. Running it again resumes."""

import gc
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from charge.data.files import write_json
from charge.data.results import MethodRun, Result
from charge.data.scene import Scene, Task
from charge.errors import ChargeError
from charge.methods.finding import name_of
from charge.methods.guard import Guard
from charge.methods.making import make
from charge.methods.registry import find_method
from charge.methods.settings import SIDE_INPUTS, as_json, resolve_settings
from charge.methods.source_code import code_digest
from charge.runtime.progress import describe_duration, notify
from charge.scoring.protocol import METRICS, Settings, parse_names
from charge.scoring.scorer import Scorer
from charge.workflows.fitting import Fitting
from charge.workflows.run_folder import anchored, opened_run
from charge.workflows.run_record import RunRecord, size_mb

_WORTH_COLLECTING_S = 2.0  # A quicker fit leaves little, and a search for cycles takes 0.2 s.


def run(
    method: str | type,
    scene: Scene | str | os.PathLike[str],
    task: str,
    out: str | os.PathLike[str],
    *,
    preset: str = "quick",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    side_inputs: str | Iterable[str] = (),
    keep_model: bool = False,
    frames: slice | None = None,
    downscale: int = 1,
    metrics: str | Iterable[str] = METRICS,
    ssim: str = "standard",
    lpips: str = "vgg",
    lpips_weights: str | os.PathLike[str] | None = None,
    device: str | None = None,
) -> Result:
    """Write `out/renders/` and `out/result.json`. `method` is a name, `package.module:Class` or a class.

    `keep_model` goes on with the saved model or checkpoint although a plug-in's code has changed.
    """
    root, weights = Path(out).absolute(), lpips_weights and Path(lpips_weights).absolute()
    scoring, views = Settings.checked(metrics, ssim, lpips), anchored(scene).task(task, frames, downscale)
    if not views.train:
        raise ChargeError(f"{views.scene.root} has no training views of {task}. Render its training cameras.")
    name, kind = name_of(method), find_method(method)
    with_depth = "depth" in scoring.judged
    if with_depth and not hasattr(kind, "render_depth"):
        raise ChargeError(f"{name} has no render_depth(camera, time). Leave depth_error out of --metrics.")
    arguments = resolve_settings(kind, preset, views.kind, settings or {}, seed, device)
    described = MethodRun(
        name=name,
        reimplementation=getattr(kind, "reimplementation", False),
        preset=preset,
        settings=as_json(arguments),
        seed=seed,
        side_inputs=_side_inputs(side_inputs, views),
        code=code_digest(kind),
    )
    # Made before any image is read, since that is when a method refuses its settings or its device.
    guard = Guard(views.test)
    made = make(kind, arguments, seed, guard)
    scorer = Scorer(views, scoring, weights, device)
    scoring_s = scorer.expected_s()
    with opened_run(root, RunRecord.of_method(described, views), keep_model) as folder:
        fitting = Fitting(made, views, folder, guard, with_depth)
        notify(_forecast(name, views, fitting, scoring_s))
        fitting.finish()
        del made, fitting  # so that scoring, and any later run, can have the model's memory
        if folder.record.method.fit_s > _WORTH_COLLECTING_S:
            gc.collect()
        result = scorer.score(folder.renders, lpips_cache=folder.lpips_cache)
        result.method = folder.record.method
        result.method.model_size_mb = size_mb(folder.model.rglob("*"))
        write_json(folder.result, result)
    return result


def _side_inputs(names: str | Iterable[str], task: Task) -> list[str]:
    chosen = set(parse_names(names, SIDE_INPUTS, "side input"))
    if "flow" in chosen:
        chosen = chosen - {"flow"} | {"flow_forward", "flow_backward"}
    for name in sorted(chosen):
        task.train[0].read(name)  # which names the file if it is absent, or of an unknown form
    return sorted(chosen)


def _forecast(name: str, task: Task, fitting: Fitting, scoring_s: float) -> str:
    if not fitting.missing:
        return f"{name} has already made every render here, so it is not run again"
    start = f"Running {name} on {len(task.train)} training and {len(task.test)} test views, expected to take"
    if (fit_s := fitting.expected_s()) is None:
        return f"{start} about {describe_duration(scoring_s)} beyond the method's own time"
    return f"{start} about {describe_duration(fit_s + scoring_s)}"
