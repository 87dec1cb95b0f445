"""A suite's methods and static models. Importing one may load torch, which takes seconds."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from charge.methods import registry
from charge.methods.settings import PRESETS, resolve_settings
from charge.methods.source_code import source_files
from charge.methods.static import registry as static_registry
from charge.scoring.protocol import require_choice
from charge.workflows.bench.jobs import RunJob
from charge.workflows.bench.suite_file import SuiteFile


def check_method(file: SuiteFile, job: RunJob) -> None:
    preset, settings = job.options["preset"], job.options["settings"]
    if _is_built_in(job) and preset in PRESETS and not settings:
        return
    if str(file.folder) not in sys.path:
        sys.path.append(str(file.folder))  # where the jobs, too, look for plug-ins
    with file.at(f"{job.key}.{'models' if job.static else 'methods'}"), redirect_stdout(sys.stderr):
        kind = _find(job)
    with file.at(f"{job.key}.preset"):
        names = [name for name in getattr(kind, "presets", None) or PRESETS if "/" not in name]
        require_choice(preset, names, f"preset of {job.method} named")
    with file.at(f"{job.key}.settings"):
        resolve_settings(kind, preset, job.task, settings, seed=0)


def code_files(job: RunJob) -> list[Path]:
    """Of a plug-in. The module that the suite names may only pass on another's class."""
    if _is_built_in(job):
        return []
    files = source_files(_find(job))
    named = getattr(sys.modules.get(job.method.partition(":")[0]), "__file__", None)
    return [*files, Path(named)] if named else files


def _is_built_in(job: RunJob) -> bool:
    return job.method in (static_registry if job.static else registry).BUILT_IN


def _find(job: RunJob) -> type:
    return static_registry.find_model(job.method) if job.static else registry.find_method(job.method)
