"""Reading a suite file into its jobs. Whatever can be known to be wrong without working is refused here."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from charge.data.files import read_toml, require_known_version
from charge.data.layout import TASKS
from charge.runtime.parsing import parse_frames
from charge.scoring.protocol import (
    LPIPS_VARIANTS,
    METRIC_KEYS,
    SSIM_VARIANTS,
    parse_names,
    require_choice,
)
from charge.scoring.static.rules import VIEW_METRICS, rules_of
from charge.workflows.bench.jobs import Job, RunJob
from charge.workflows.bench.methods import as_setting_texts, check_method, code_of
from charge.workflows.bench.scenes import Source, read_sources
from charge.workflows.bench.schema import (
    SUITE_FORMAT_VERSION,
    Keys,
    RunsTable,
    StaticTable,
    SuiteTable,
    path_in,
)
from charge.workflows.cluster.slurm import Slurm

MAX_JOBS = 100_000


@dataclass(frozen=True)
class Suite:
    path: Path
    out: Path
    title: str
    retries: int
    slurm: Slurm | None
    sources: dict[Path, Source]  # by the scene's folder
    jobs: list[Job]  # each scene's comes before its runs

    @property
    def runs(self) -> list[RunJob]:
        return [job for job in self.jobs if isinstance(job, RunJob)]


def read_suite(path: Path, out: Path) -> Suite:
    """Paths in the file are relative to it."""
    keys, document = Keys(path), read_toml(path, dict[str, Any])
    version = keys.convert("format_version", document.get("format_version", 1), int)
    require_known_version(path, version, SUITE_FORMAT_VERSION)
    table, base = keys.convert("", document, SuiteTable), path.absolute().parent
    sources = read_sources(table, keys, base, out)
    _check_shared("", table, keys, base)
    runs: dict[str, RunJob] = {}
    for key, group in _groups(table, keys):
        for job in _Group(key, group, keys, base).jobs(sources, out, room=MAX_JOBS - len(runs)):
            if twin := runs.get(job.place.casefold()):
                remedy = (
                    "Remove one." if twin.key == key else "Remove one, or give one of the tables a `label`."
                )
                raise keys.error(key, f"It repeats the job {twin.name} of `{twin.key}`. {remedy}")
            runs[job.place.casefold()] = job
    if not runs:
        raise keys.error("runs", "The suite has nothing to run. Add a [[runs]] or [[static]] table.")
    jobs: list[Job] = []
    for source in sources.values():
        if own := [job for job in runs.values() if job.scene == source.root]:
            jobs += [*filter(None, [source.job(own)]), *own]
    by_root = {source.root: source for source in sources.values()}
    return Suite(path, out, table.title or path.stem, table.retries, table.slurm, by_root, jobs)


def _groups(table: SuiteTable, keys: Keys) -> Iterator[tuple[str, RunsTable | StaticTable]]:
    shared = table.shared()
    for index, given in enumerate(table.runs):
        yield f"runs[{index}]", keys.convert(f"runs[{index}]", shared | given, RunsTable)
    metrics = parse_names(table.metrics, tuple(METRIC_KEYS), "metric")
    shared["metrics"] = [name for name in metrics if name in VIEW_METRICS] or ["psnr"]
    for index, given in enumerate(table.static):
        yield f"static[{index}]", keys.convert(f"static[{index}]", shared | given, StaticTable)


def _check_shared(
    prefix: str, table: SuiteTable | RunsTable | StaticTable, keys: Keys, base: Path
) -> dict[str, Any]:
    with keys.at(f"{prefix}metrics"):
        choices = VIEW_METRICS if isinstance(table, StaticTable) else tuple(METRIC_KEYS)
        metrics = parse_names(table.metrics, choices, "metric")
    if not metrics:
        raise keys.error(f"{prefix}metrics", f"No metric is named. Choose from: {', '.join(choices)}.")
    weights = path_in(base, table.lpips_weights) if table.lpips_weights else None
    if weights and not weights.exists():
        raise keys.error(f"{prefix}lpips_weights", f"{weights} is missing. Name the weights' folder.")
    return {
        "metrics": metrics,
        "lpips_weights": weights,
        "preset": table.preset,
        "downscale": table.downscale,
    }


def _side_inputs(names: list[str]) -> tuple[str, ...]:
    from charge.workflows.run import SIDE_INPUTS  # Here, because it loads Numba.

    return parse_names(names, SIDE_INPUTS, "side input")


@dataclass(frozen=True)
class _Group:
    key: str
    table: RunsTable | StaticTable
    keys: Keys
    base: Path

    def jobs(self, sources: dict[str, Source], out: Path, room: int) -> Iterator[RunJob]:
        table, static = self.table, isinstance(self.table, StaticTable)
        methods = table.models if isinstance(table, StaticTable) else table.methods
        scenes = table.scenes or list(sources)
        if len(scenes) * len(table.tasks) * len(methods) * len(table.seeds) > room:
            raise self.keys.error(self.key, f"The suite has over {MAX_JOBS:,} jobs. Split it into several.")
        options = self._options()
        self._check_scenes(scenes, sources, options)
        for method, task in product(methods, table.tasks):
            check_method(self.keys, self.key, method, static, task, options, self.base)
        codes = {method: code_of(method, static) for method in methods}
        for scene, task, method, seed in product(scenes, table.tasks, methods, table.seeds):
            folder = "+".join(filter(None, [method.replace(":", "."), table.label]))
            place = f"{'static' if static else 'runs'}/{scene}/{task}/{folder}/seed-{seed}"
            yield RunJob(
                name=place,
                key=self.key,
                out=out,
                place=place,
                needs=table.needs,
                static=static,
                method=method,
                code=codes[method],
                scene=sources[scene].root,
                task=task,
                seed=seed,
                options=options,
                after=sources[scene].job_name,
            )

    def _at(self, name: str) -> Any:
        return self.keys.at(f"{self.key}.{name}")

    def _options(self) -> dict[str, Any]:
        table = self.table
        options = _check_shared(f"{self.key}.", table, self.keys, self.base)
        options["settings"] = as_setting_texts(table.settings)
        with self._at("frames"):
            options["frames"] = parse_frames(table.frames)
        if isinstance(table, StaticTable):
            with self._at("protocol"):
                rules_of(table.protocol)
            return options | {"protocol": table.protocol}
        with self._at("ssim"):
            require_choice(table.ssim, SSIM_VARIANTS, "SSIM variant")
        with self._at("lpips"):
            require_choice(table.lpips, LPIPS_VARIANTS, "LPIPS variant")
        with self._at("side_inputs"):
            side_inputs = _side_inputs(table.side_inputs) if table.side_inputs else ()
        return options | {"ssim": table.ssim, "lpips": table.lpips, "side_inputs": side_inputs}

    def _check_scenes(self, scenes: list[str], sources: dict[str, Source], options: dict[str, Any]) -> None:
        for scene, task in product(scenes, self.table.tasks):
            with self._at("scenes"):
                require_choice(scene, sources, "scene")
            with self._at("tasks"):
                require_choice(task, TASKS, "task")
                sources[scene].require_task(task)
