"""`charge export` and `charge.export_task`."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from charge.convert.exporting.cloud import Clouds
from charge.convert.exporting.folder import claim, write_files
from charge.convert.exporting.job import Job, Plan
from charge.convert.exporting.layouts import LAYOUTS
from charge.convert.exporting.requirements import require_no_skew
from charge.data.download_record import require_downloaded
from charge.data.export_index import ExportIndex, data_digest, frame_positions
from charge.data.files import locked, require_writable, write_atomically
from charge.data.modalities import require_whole
from charge.data.scene import Task
from charge.errors import ChargeError
from charge.scoring.protocol import parse_names, require_choice

COMMANDS_NAME = "commands.txt"
_POINTS = range(1000, 10_000_001)


@dataclass(frozen=True)
class Export:
    folder: Path
    renders: Path  # where the commands leave the other code's output
    commands: list[str]  # to train, render and score, from the root of the other code


def export_task(
    task: Task,
    format: str,
    out: str | os.PathLike[str],
    *,
    points: int = 100_000,
    side_inputs: str | Iterable[str] = (),
    seed: int = 0,
    copy: bool = False,
) -> Export:
    """Write `task` in the layout that other code reads, with at most `points` initial points a model."""
    require_choice(format, LAYOUTS, "format")
    side = list(parse_names(side_inputs, ("depth",), "side input for an export"))
    if points not in _POINTS or seed < 0:
        raise ChargeError(f"Choose --points from {_POINTS[0]:,} to {_POINTS[-1]:,}, and a --seed from 0.")
    if not (task.train and task.test):
        raise ChargeError(f"{task.scene.root} lacks the training or the test views of {task.name}. Add them.")
    folder = Path(os.path.abspath(out))  # noqa: PTH100 (it also folds `..`, and keeps links)
    require_writable(folder / COMMANDS_NAME)
    clouds = Clouds(task.train.for_method(side), points, seed)
    job = Job(format, list(task.train), list(task.test), folder, clouds, with_depth=bool(side))
    require_no_skew(job)
    plan: Plan = import_module(f"charge.convert.exporting.layouts.{LAYOUTS[format]}").plan(job)
    require_downloaded(task)
    _require_files(job)
    index = ExportIndex(
        format=format,
        scene=str(task.scene.root.absolute()),
        task=task.name,
        frames=task.frames,
        downscale=task.downscale,
        data=data_digest(task),
        points=points,
        seed=seed,
        side_inputs=side,
        outputs=plan.outputs,
        alpha_is_coverage=plan.alpha_is_coverage,
    )
    commands = [*plan.commands, _score_command(task, folder, folder / plan.renders)]
    with locked(folder):
        claim(folder, index)
        write_files(folder, plan.files, copy)
        write_atomically(folder / COMMANDS_NAME, "".join(f"{line}\n" for line in commands).encode())
    return Export(folder, folder / plan.renders, commands)


def _require_files(job: Job) -> None:
    if both := {view.name for view in job.train} & {view.name for view in job.test}:
        raise ChargeError(f"{min(both)} names a training and a test view. Rename one of the two cameras.")
    for view in job.views:
        require_whole(view.path())
    if job.with_depth:
        if not any(view.has("depth") for view in job.train):
            raise ChargeError(f"{job.train[0].path().parent} has no true depth. Leave out --side-inputs.")
        for view in job.train:
            require_whole(view.path("depth"))


def _score_command(task: Task, export: Path, renders: Path) -> str:
    words = ["charge", "score", task.scene.root.absolute(), renders, "--task", task.name, "--export", export]
    if len(task.frames) < task.stored_frames:
        part = frame_positions(task, task.frames)
        words += ["--frames", f"{part.start}:{part.stop}"]
    if task.downscale > 1:
        words += ["--downscale", task.downscale]
    return shlex.join(map(str, words))
