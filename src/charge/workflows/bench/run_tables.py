"""A `[[runs]]` or `[[static]]` table as jobs."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from charge.data.layout import TASKS
from charge.methods.settings import SIDE_INPUTS
from charge.runtime.parsing import parse_frames
from charge.scoring.protocol import LPIPS_VARIANTS, METRIC_KEYS, SSIM_VARIANTS, parse_names, require_choice
from charge.scoring.static.rules import VIEW_METRICS, rules_of
from charge.workflows.bench.jobs import RunJob
from charge.workflows.bench.scenes import Source
from charge.workflows.bench.schema import RunsTable, StaticTable, SuiteTable
from charge.workflows.bench.suite_file import SuiteFile

_MAX_JOBS = 100_000


def read_runs(file: SuiteFile, top: SuiteTable, sources: dict[str, Source], out: Path) -> list[RunJob]:
    runs: dict[str, RunJob] = {}
    for table in _tables(file, top):
        for job in table.jobs(sources, out, room=_MAX_JOBS - len(runs)):
            twin = runs.setdefault(job.name.casefold(), job)  # Some file systems ignore case.
            if twin is not job:
                other_way = "" if twin.key == job.key else ", or give one of the tables a `label`"
                raise file.error(
                    job.key, f"It repeats the job {twin.name} of `{twin.key}`. Remove one{other_way}."
                )
    if not runs:
        raise file.error("runs", "The suite has nothing to run. Add a [[runs]] or [[static]] table.")
    return list(runs.values())


def _tables(file: SuiteFile, top: SuiteTable) -> Iterator["_Table"]:
    metrics = _shared_options(file, "", top)["metrics"]
    for index, given in enumerate(top.runs):
        key = f"runs[{index}]"
        yield _Table(file, key, file.convert(key, top.shared() | given, RunsTable))
    for_static = top.shared() | {"metrics": [name for name in metrics if name in VIEW_METRICS] or ["psnr"]}
    for index, given in enumerate(top.static):
        key = f"static[{index}]"
        yield _Table(file, key, file.convert(key, for_static | given, StaticTable))


def _shared_options(
    file: SuiteFile, prefix: str, table: SuiteTable | RunsTable | StaticTable
) -> dict[str, Any]:
    choices = VIEW_METRICS if isinstance(table, StaticTable) else tuple(METRIC_KEYS)
    with file.at(f"{prefix}metrics"):
        metrics = parse_names(table.metrics, choices, "metric")
    if not metrics:
        raise file.error(f"{prefix}metrics", f"No metric is named. Choose from: {', '.join(choices)}.")
    weights = file.path_of(table.lpips_weights) if table.lpips_weights else None
    if weights and not weights.exists():
        raise file.error(f"{prefix}lpips_weights", f"{weights} is missing. Name the weights' folder.")
    return {
        "metrics": metrics,
        "lpips_weights": weights,
        "preset": table.preset,
        "downscale": table.downscale,
    }


@dataclass(frozen=True)
class _Table:
    file: SuiteFile
    key: str
    given: RunsTable | StaticTable

    def jobs(self, sources: dict[str, Source], out: Path, room: int) -> Iterator[RunJob]:
        given, static = self.given, isinstance(self.given, StaticTable)
        methods = given.models if isinstance(given, StaticTable) else given.methods
        scenes = given.scenes or list(sources)
        if len(scenes) * len(given.tasks) * len(methods) * len(given.seeds) > room:
            raise self.file.error(self.key, f"The suite has over {_MAX_JOBS:,} jobs. Split it into several.")
        options = self._options()
        self._check_scenes(scenes, sources)
        for scene, task, method, seed in product(scenes, given.tasks, methods, given.seeds):
            title = f"{method}+{given.label}" if given.label else method
            yield RunJob(
                name=f"{'static' if static else 'runs'}/{scene}/{task}/{title.replace(':', '.')}/seed-{seed}",
                key=self.key,
                out=out,
                needs=given.needs,
                static=static,
                method=method,
                title=title,
                working_folder=self.file.folder,
                scene=sources[scene].root,
                task=task,
                seed=seed,
                options=options,
                after=sources[scene].job_name,
            )

    def _options(self) -> dict[str, Any]:
        given = self.given
        options = _shared_options(self.file, f"{self.key}.", given) | {"settings": self._settings()}
        with self._at("frames"):
            options["frames"] = parse_frames(given.frames)
        if isinstance(given, StaticTable):
            with self._at("protocol"):
                rules_of(given.protocol)
            return options | {"protocol": given.protocol}
        with self._at("ssim"):
            require_choice(given.ssim, SSIM_VARIANTS, "SSIM variant")
        with self._at("lpips"):
            require_choice(given.lpips, LPIPS_VARIANTS, "LPIPS variant")
        with self._at("side_inputs"):
            side_inputs = parse_names(given.side_inputs, SIDE_INPUTS, "side input")
        return options | {"ssim": given.ssim, "lpips": given.lpips, "side_inputs": side_inputs}

    def _settings(self) -> dict[str, str]:
        """As `--set` would give them, so that each is checked against its setting's type."""
        if "device" in self.given.settings:
            key = f"{self.key}.settings.device"
            raise self.file.error(key, "Each job is given its device. Set `gpu` instead.")
        return {
            name: value if isinstance(value, str) else json.dumps(value, default=str)
            for name, value in self.given.settings.items()
        }

    def _check_scenes(self, scenes: list[str], sources: dict[str, Source]) -> None:
        for scene, task in product(scenes, self.given.tasks):
            with self._at("scenes"):
                require_choice(scene, sources, "scene")
            with self._at("tasks"):
                require_choice(task, TASKS, "task")
                sources[scene].require_task(task)

    def _at(self, name: str) -> AbstractContextManager[None]:
        return self.file.at(f"{self.key}.{name}")
