"""The result files that the user names, or that lie below the folders named."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from charge.data.files import read_json, read_versioned_json
from charge.data.results import HOLES_NAME, RESULT_FORMAT_VERSION, Hole, Holes
from charge.errors import ChargeError
from charge.report.site.runs import Run, read_run
from charge.runtime.progress import progress

_RESULT_NAME, _RECORD_NAME = "result.json", "run.json"
_BULK = {"renders", "predictions", "model", "checkpoint"}  # of a run: a million files, and no result
_HEAD_BYTES = 1 << 16


@dataclass
class Found:
    runs: list[Run] = field(default_factory=list)
    holes: list[Hole] = field(default_factory=list)
    left_out: list[tuple[Path, str]] = field(default_factory=list)  # each with its reason


class _Outline(msgspec.Struct):
    summary: msgspec.Raw = msgspec.Raw()
    protocol: msgspec.Raw = msgspec.Raw()
    benchmark: Any = None


def find_results(paths: Iterable[Path]) -> Found:
    found = Found()
    files: dict[Path, tuple[Path, bool]] = {}  # by real path: the path, and whether the user named it
    for path in paths:
        if path.is_dir():
            for file in _json_files(path, set(), found):
                files.setdefault(file.resolve(), (file, False))
        elif path.is_file():
            files[path.resolve()] = path, True
        else:
            raise ChargeError(f"{path} is not a file or a folder. Name a result, or a folder above some.")
    with progress("Reading results", len(files)) as advance:
        for path, named in files.values():
            _read(path, named, found)
            advance()
    return found


def _json_files(folder: Path, visited: set[Path], found: Found) -> Iterator[Path]:
    if folder.resolve() in visited:  # links may lead in a circle
        return
    visited.add(folder.resolve())
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing if not entry.name.startswith(".")}
    is_run = _RECORD_NAME in entries
    if is_run and _RESULT_NAME not in entries:
        found.left_out.append((folder, "the run has not finished"))
    for name, entry in sorted(entries.items()):
        if entry.is_dir():
            if not (is_run and name in _BULK):
                yield from _json_files(folder / name, visited, found)
        elif name.lower().endswith(".json") and not name.startswith("transforms_") and entry.is_file():
            yield folder / name


def _read(path: Path, named: bool, found: Found) -> None:
    if path.name == HOLES_NAME:
        found.holes += read_versioned_json(path, Holes, RESULT_FORMAT_VERSION).holes
        return
    expected = named or path.name == _RESULT_NAME
    try:
        outline = read_json(path, _Outline)
    except ChargeError:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"")
        # A damaged result must stop the report, and another tool's JSON must not.
        if expected or (b'"summary"' in head and b'"task"' in head):
            raise
        if not head.lstrip().startswith(b"["):
            found.left_out.append((path, "it is not valid JSON"))
        return
    if outline.summary and outline.protocol:
        found.runs.append(read_run(path.absolute(), static=outline.benchmark == "static"))
    elif expected:
        raise ChargeError(
            f"{path} is not a Charge result: it lacks `summary` or `protocol`. "
            "Use the result.json of `charge run`, or what `charge score --out` writes."
        )
