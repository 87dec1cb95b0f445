"""Names for results that only their paths tell apart."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, count
from pathlib import PurePath, PureWindowsPath

from charge.report.site.grouping import grouped
from charge.report.site.repeats import have_rivals
from charge.report.site.runs import Run

Words = tuple[str, ...]  # the parts of a path that may name a method

_GENERIC = re.compile(r"(renders?|predictions?|results?|scores?|metrics|out(puts?)?|test|images|rgb|runs?)?")
_SEPARATORS = "-_. "


def label_by_path(runs: list[Run], taken: set[str]) -> None:
    """Renders made elsewhere are one method's if their paths differ only by scene and task."""
    methods: dict[Words, list[Run]] = {}
    for words, group in grouped(runs, _words_of_renders).items():
        # A folder that was overwritten between scorings says nothing, and then the files' names must.
        reused = have_rivals(group)
        for run in group:
            methods.setdefault(_words_of_file(run) if reused else words, []).append(run)
    names = _unique_endings([_with_file_name(words, group) for words, group in methods.items()])
    for name, group in zip(names, methods.values(), strict=True):
        numbered = chain([name], (f"{name} ({number})" for number in count(2)))
        label = next(each for each in numbered if each not in taken)
        taken.add(label)
        for run in group:
            run.label = label


def separate_rivals(runs: list[Run]) -> None:
    """One name, seed and settings with two scores: the code has changed, and the folders name each."""
    if have_rivals(runs) and len(versions := grouped(runs, _words_of_file)) > 1:
        for ending, version in zip(_unique_endings(list(versions)), versions.values(), strict=True):
            for run in version:
                run.label += f" [{ending}]"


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
    """Without the run's own scene, task and seed, however they are spelt, and without generic words."""
    seed = [] if run.seed is None else [f"seed-{run.seed}"]
    names = sorted((run.scene, run.task, *seed), key=len, reverse=True)
    spellings = "|".join("[-_]?".join(map(re.escape, re.split("[-_]", name))) for name in names)
    own = re.compile(rf"(?:^|[{_SEPARATORS}])(?:{spellings})(?=$|[{_SEPARATORS}])", re.IGNORECASE)
    parts = (own.sub("", part).strip(_SEPARATORS) for part in path.parts[bool(path.anchor) :])
    return tuple(part for part in parts if not _GENERIC.fullmatch(part.lower()))
