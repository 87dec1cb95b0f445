"""Which runs are one row of a table, and what that row is called.

Runs share a label only if they differ in nothing but scene, task and seed. In doubt they are kept apart.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from charge.data.results import MethodRun
from charge.errors import ChargeError
from charge.methods.settings import MACHINE_SETTINGS
from charge.report.site.grouping import grouped
from charge.report.site.path_names import label_by_path, separate_rivals
from charge.report.site.runs import Run

_NOT_THE_METHOD = "seed", *MACHINE_SETTINGS
_MOST_SETTINGS_NAMED = 3


def label_runs(runs: Sequence[Run], names: Mapping[Path, str]) -> None:
    """`names` are the user's own, each for the results at or below a path."""
    given = _given_names(runs, names)
    for run in runs:
        run.label = given.get(run, run.method_name)
    ours = {run: run.result.method for run in runs if run.result.method}
    for namesakes in grouped(ours, lambda run: run.label).values():
        _separate_variants({run: ours[run] for run in namesakes})
    label_by_path([run for run in runs if not run.label], taken={run.label for run in runs if run.label})
    for run in runs:
        if run.side_inputs:
            run.label += f" + true {', '.join(run.side_inputs)}"
    for row in grouped(runs, lambda run: (run.static, run.task, run.label)).values():
        separate_rivals(row)


def _given_names(runs: Sequence[Run], names: Mapping[Path, str]) -> dict[Run, str]:
    given: dict[Run, str] = {}
    real_paths = {run: run.path.resolve() for run in runs}
    for path in sorted(names, key=lambda path: len(path.resolve().parts)):  # the nearest path wins
        place = path.resolve()
        if not (below := [run for run in runs if real_paths[run].is_relative_to(place)]):
            raise ChargeError(f"--name {names[path]}={path}: none of the results is there. Check the path.")
        given |= dict.fromkeys(below, names[path])
    return given


def _separate_variants(methods: dict[Run, MethodRun]) -> None:
    """Runs of one name gain the preset and the settings in which they differ."""
    several_presets = len({method.preset for method in methods.values()}) > 1

    def family_of(run: Run) -> tuple[object, ...]:
        """Only runs that could share a row are compared, because a method's defaults depend on the task."""
        return run.static, run.task, run.convention, methods[run].preset, *run.side_inputs

    for family in grouped(methods, family_of).values():
        for run, details in zip(family, _differences([methods[run] for run in family]), strict=True):
            if len(details) > _MOST_SETTINGS_NAMED:
                run.unnamed_settings = details
                details = [f"settings {hashlib.sha256(str(details).encode()).hexdigest()[:6]}"]
            if several_presets:
                details = [methods[run].preset, *details]
            if details:
                run.label += f" ({', '.join(details)})"


def _differences(methods: Sequence[MethodRun]) -> list[list[str]]:
    """For each method, its value of every setting on which they do not all agree."""
    settings = [
        {key: json.dumps(value, sort_keys=True, ensure_ascii=False) for key, value in method.settings.items()}
        for method in methods
    ]
    keys = sorted(set().union(*settings).difference(_NOT_THE_METHOD))
    differing = [key for key in keys if len({own.get(key) for own in settings}) > 1]
    return [[f"{key}={own[key]}" if key in own else f"no {key}" for key in differing] for own in settings]
