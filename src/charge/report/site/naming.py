"""Which runs are one row of a table, and what that row is called.

Runs share a label only if they differ in nothing but scene, task and seed. In doubt they are kept apart.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, count
from pathlib import Path, PurePath, PureWindowsPath
from typing import TypeVar

from charge.data.results import MethodRun
from charge.errors import ChargeError
from charge.report.site.runs import Run

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Words = tuple[str, ...]

_NOT_THE_METHOD = "seed", "device"
_MOST_SETTINGS_NAMED = 3
_GENERIC = re.compile(r"(renders?|predictions?|results?|scores?|metrics|out(puts?)?|test|images|rgb|runs?)?")
_SAME_SCORE = 2e-4  # two scorings of the same renders may each be off by the protocol's tolerance
_SEPARATORS = "-_. "


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def label_runs(runs: Sequence[Run], names: Mapping[Path, str]) -> None:
    """`names` are the user's own, each for the results at or below a path."""
    given = _given_names(runs, names)
    ours = [(run, run.result.method) for run in runs if run.result.method]
    for name, namesakes in grouped(ours, lambda pair: given.get(pair[0], pair[1].name)).items():
        _label_variants(name, namesakes)
    taken = {run.label for run, _ in ours} | set(given.values())
    for run in given:
        run.label = run.label or given[run]
    _label_by_path([run for run in runs if not run.label], taken)
    for run in runs:
        run.label += f" + true {', '.join(run.side_inputs)}" if run.side_inputs else ""
    for row in grouped(runs, lambda run: (run.static, run.result.task, run.label)).values():
        _separate_rivals(row)


def without_repeats(runs: Sequence[Run]) -> tuple[list[Run], list[tuple[Path, str]]]:
    """A copy, or a second scoring, is not another sample. The fullest and then the newest one stays."""
    kept, left_out = [], []
    for repeats in grouped(runs, lambda run: (run.contest, run.label, run.seed)).values():
        best = max(repeats, key=lambda run: (len(run.result.summary), run.result.provenance.created))
        kept.append(best)
        reason = f"another result has the same method ({best.label}), seed and views, and other scores"
        left_out += [(run.path, reason) for run in repeats if _disagree(run, best)]
    return kept, left_out


def _given_names(runs: Sequence[Run], names: Mapping[Path, str]) -> dict[Run, str]:
    given: dict[Run, str] = {}
    for path in sorted(names, key=lambda path: len(path.resolve().parts)):  # the nearest path wins
        below = [run for run in runs if run.path.resolve().is_relative_to(path.resolve())]
        if not below:
            raise ChargeError(f"--name {names[path]}={path}: none of the results is there. Check the path.")
        given |= dict.fromkeys(below, names[path])
    return given


def _label_variants(name: str, runs: list[tuple[Run, MethodRun]]) -> None:
    several_presets = len({method.preset for _, method in runs}) > 1
    # Only among runs that could share a row, because a method's defaults depend on the task.
    families = grouped(
        runs, lambda p: (p[0].static, p[0].result.task, p[0].convention, p[1].preset, *p[1].side_inputs)
    )
    for family in families.values():
        settings = [_settings(method) for _, method in family]
        keys = sorted(key for key in set().union(*settings) if len({s.get(key) for s in settings}) > 1)
        for (run, method), own in zip(family, settings, strict=True):
            changed = [f"{key}={own[key]}" if key in own else f"no {key}" for key in keys]
            if len(changed) > _MOST_SETTINGS_NAMED:
                run.unnamed_settings = changed
                changed = [f"settings {hashlib.sha256(str(changed).encode()).hexdigest()[:6]}"]
            details = [method.preset] * several_presets + changed
            run.label = f"{name} ({', '.join(details)})" if details else name


def _settings(method: MethodRun) -> dict[str, str]:
    return {
        key: json.dumps(value, sort_keys=True, ensure_ascii=False)
        for key, value in method.settings.items()
        if key not in _NOT_THE_METHOD
    }


def _separate_rivals(runs: list[Run]) -> None:
    """One name, seed and settings with two scores: the code has changed, and the folders name each."""
    if _conflict(runs):
        groups = grouped(runs, _words_of_file)
        for ending, group in zip(_unique_endings(list(groups)), groups.values(), strict=True):
            for run in group:
                run.label += f" [{ending}]" if len(groups) > 1 else ""


def _label_by_path(runs: list[Run], taken: set[str]) -> None:
    """Renders made elsewhere are one method's if their paths differ only by scene and task."""
    methods: dict[Words, list[Run]] = {}
    for words, group in grouped(runs, _words_of_renders).items():
        # A folder that was overwritten between scorings says nothing, and then the files' names must.
        reused = _conflict(group)
        for run in group:
            methods.setdefault(_words_of_file(run) if reused else words, []).append(run)
    names = _unique_endings([_with_file_name(words, group) for words, group in methods.items()])
    for name, group in zip(names, methods.values(), strict=True):
        numbered = chain([name], (f"{name} ({number})" for number in count(2)))
        taken.add(label := next(each for each in numbered if each not in taken))
        for run in group:
            run.label = label


def _unique_endings(paths: list[Words]) -> Iterator[str]:
    """The shortest of each path that no other ends with, where there is one."""
    endings = Counter(words[start:] for words in paths for start in range(len(words)))
    for words in paths:
        unique = (words[start:] for start in reversed(range(len(words))) if endings[words[start:]] == 1)
        yield "/".join(next(unique, words[-2:])) or "unnamed"


def _with_file_name(words: Words, runs: list[Run]) -> Words:
    """`score scene renders --out ours.json` is called ours."""
    folder = PureWindowsPath(runs[0].result.provenance.renders_path or "").name
    stems = {_words(PurePath(run.path.stem), run) for run in runs}
    if len(stems) > 1 or not _GENERIC.fullmatch(folder.lower()) or words[-1:] in stems:
        return words
    return words + stems.pop()


def _words_of_renders(run: Run) -> Words:
    folder = run.result.provenance.renders_path
    return _words(PureWindowsPath(folder), run) if folder else _words_of_file(run)  # either kind of slash


def _words_of_file(run: Run) -> Words:
    return _words(run.path.with_suffix(""), run)


def _words(path: PurePath, run: Run) -> Words:
    """The parts of a path that may name a method."""
    seed = [] if run.seed is None else [f"seed-{run.seed}"]
    names = sorted((run.result.scene, run.result.task, *seed), key=len, reverse=True)
    spellings = "|".join("[-_]?".join(map(re.escape, re.split("[-_]", name))) for name in names)
    own = re.compile(rf"(?:^|[{_SEPARATORS}])(?:{spellings})(?=$|[{_SEPARATORS}])", re.IGNORECASE)
    parts = (own.sub("", part).strip(_SEPARATORS) for part in path.parts[bool(path.anchor) :])
    return tuple(part for part in parts if not _GENERIC.fullmatch(part.lower()))


def _conflict(runs: list[Run]) -> bool:
    repeats = grouped(runs, lambda run: (run.contest, run.seed)).values()
    return any(_disagree(a, b) for same in repeats for a, b in combinations(same, 2))


def _disagree(a: Run, b: Run) -> bool:
    first, second = a.result.summary, b.result.summary
    pairs = ((first[key], second[key]) for key in first.keys() & second.keys())
    return any(abs(x - y) > _SAME_SCORE for x, y in pairs if x is not None and y is not None)
