"""Fit a method, render the test views and score them. Running it again resumes."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from charge.data.files import locked, write_json
from charge.data.images import read_rgb
from charge.data.modalities import MODALITIES, is_whole, modality_path, write_modality
from charge.data.results import MethodRun, Result
from charge.data.scene import Scene, Task, open_scene
from charge.data.view import View
from charge.errors import ChargeError
from charge.methods.guard import hidden_from_method
from charge.methods.interface import Checkpointing, Method, Resumable
from charge.methods.registry import find_method, require_method
from charge.methods.settings import as_json, class_name, resolve_settings, seed_generators
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import describe_duration, notify, progress
from charge.scoring.protocol import METRICS, Settings, parse_names
from charge.scoring.renders import call_renderer, conform_depth, depth_path
from charge.scoring.scorer import Scorer
from charge.workflows.run_record import (
    CHECKPOINT_NAME,
    MODEL_NAME,
    RunRecord,
    fingerprint,
    resume_record,
    save_record,
    size_mb,
    tour_of,
)

SIDE_INPUTS = (*(name for name in MODALITIES if name != "rgb"), "flow")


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
    frames: slice | None = None,
    downscale: int = 1,
    metrics: str | Iterable[str] = METRICS,
    ssim: str = "standard",
    lpips: str = "vgg",
    lpips_weights: str | os.PathLike[str] | None = None,
    device: str | None = None,
) -> Result:
    """Write `out/renders/` and `out/result.json`. `method` is a name, `package.module:Class` or a class."""
    scoring = Settings.checked(metrics, ssim, lpips)
    name = method if isinstance(method, str) else class_name(method)
    method_class = find_method(method) if isinstance(method, str) else require_method(method, name)
    views = (scene if isinstance(scene, Scene) else open_scene(scene)).task(task, frames, downscale)
    arguments = resolve_settings(method_class, preset, views.kind, settings or {}, seed)
    if device and "device" in arguments:
        arguments["device"] = device
    if not views.train:
        raise ChargeError(
            f"{views.scene.root} has no training views of {task} here. Render its training cameras."
        )
    # Made before any data is read, since that is when a method refuses its settings or its device.
    seed_generators(seed)
    with hidden_from_method(views.test):
        model = method_class(**arguments)
    with_depth = "depth_error" in scoring.metrics
    if with_depth and not hasattr(model, "render_depth"):
        raise ChargeError(f"{name} has no render_depth(camera, time). Leave depth_error out of --metrics.")
    side = _side_inputs(side_inputs, views)
    scorer = Scorer(views, scoring, lpips_weights, device)
    wanted = RunRecord(
        method=MethodRun(
            name=name,
            reimplementation=getattr(method_class, "reimplementation", False),
            preset=preset,
            settings=as_json(arguments),
            seed=seed,
            side_inputs=side,
        ),
        task=task,
        frames=views.frames,
        downscale=downscale,
        data=fingerprint(views, side),
        fps=views.scene.fps,
        times_s=[
            time_s for _, time_s in sorted({v.frame: v.time for v in chain(views.train, views.test)}.items())
        ],
        tour=tour_of(views.train),
    )
    folder = Path(out).absolute()
    with locked(folder):
        record = resume_record(folder, wanted)
        notify(
            f"Running {name} on {len(views.train)} training and {len(views.test)} test views, "
            f"expected to take about {describe_duration(scorer.expected_s())} beyond the method's own time"
        )
        if _missing(views, folder, with_depth):
            (folder / "result.json").unlink(missing_ok=True)
            # Guarded apart, so that a fit which tried a test file is stopped before it renders anything.
            with hidden_from_method(views.test):
                _fit_or_load(model, views, record, folder)
            with hidden_from_method(views.test):
                _render_missing(model, views, record, folder, with_depth)
        result = scorer.score(folder / "renders", lpips_cache=folder / ".lpips-cache")
        result.method = record.method
        result.method.model_size_mb = size_mb((folder / MODEL_NAME).rglob("*"))
        write_json(folder / "result.json", result)
    return result


def _side_inputs(names: str | Iterable[str], task: Task) -> list[str]:
    chosen = set(parse_names(names, SIDE_INPUTS, "side input"))
    if "flow" in chosen:
        chosen = chosen - {"flow"} | {"flow_forward", "flow_backward"}
    for name in sorted(chosen):
        task.train[0].read(name)  # which names the file if it is absent, or of an unknown form
    return sorted(chosen)


def _fit_or_load(model: Method, task: Task, record: RunRecord, folder: Path) -> None:
    saved, checkpoints = folder / MODEL_NAME, folder / CHECKPOINT_NAME
    if isinstance(model, Resumable) and saved.is_dir():
        model.load(saved)
        return
    started = monotonic() - (record.method.fit_s if checkpoints.exists() else 0)

    def record_progress() -> None:
        record.method.fit_s = round(monotonic() - started, 3)
        save_record(record, folder)

    if isinstance(model, Checkpointing):
        save_record(record, folder)
        model.checkpoint_to(checkpoints, record_progress)
    model.fit(task.train.for_method(record.method.side_inputs))
    record_progress()
    _discard_renders_of_another_fit(model, task, record, folder)
    if isinstance(model, Resumable):
        unfinished = folder / ".model-partial"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        model.save(unfinished)
        unfinished.rename(saved)
        shutil.rmtree(checkpoints, ignore_errors=True)


def _discard_renders_of_another_fit(model: Method, task: Task, record: RunRecord, folder: Path) -> None:
    """A result must come from one model, and fitting twice need not give the same one."""
    kept = [view for view in task.test if is_whole(folder / "renders" / view.name)]
    if not kept:
        return
    again = call_renderer(model.render, kept[-1], task.downscale)
    if not np.array_equal(again, read_rgb(folder / "renders" / kept[-1].name)):
        notify("This fit differs from the one that made the earlier renders, so all are made again")
        record.method.render_s = 0.0
        for view in kept:
            (folder / "renders" / view.name).unlink()
            depth_path(folder / "renders", view).unlink(missing_ok=True)


def _missing(task: Task, folder: Path, with_depth: bool) -> list[tuple[View, str]]:
    wanted = [(view, modality) for view in task.test for modality in ("rgb", "depth")[: 1 + with_depth]]
    return [
        (view, name)
        for view, name in wanted
        if not is_whole(modality_path(folder / "renders" / view.name, name))
    ]


def _render_missing(model: Any, task: Task, record: RunRecord, folder: Path, with_depth: bool) -> None:
    missing = _missing(task, folder, with_depth)

    def renders() -> Iterator[tuple[Path, str, np.ndarray]]:
        for view, modality in missing:
            started = monotonic()
            if modality == "rgb":
                array = call_renderer(model.render, view, task.downscale)
                record.method.render_s += monotonic() - started
            else:
                depth_z = model.render_depth(view.camera, view.time)
                array = conform_depth(depth_z, view, task.downscale, f"The depth of {view.name}")
            yield folder / "renders" / view.name, modality, array

    # The method renders on this thread while others compress.
    with progress("Rendering", len(missing)) as advance:
        for _ in map_threaded(lambda job: write_modality(*job), renders()):
            advance()
    save_record(record, folder)
