"""Refusing to open a task's test files while a method runs.

A method is given nothing that leads to them. This catches the accident of its own loader globbing the
scene. It sees only files opened through Python, and is no defence against code that means to cheat.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from charge.data.view import View
from charge.errors import ChargeError

# For each running method: a test image's stem -> the real folders that hold one, and the files it tried.
_active: list[tuple[dict[str, set[str]], list[str]]] = []


@contextmanager
def hidden_from_method(test: Iterable[View]) -> Iterator[None]:
    real_folder = cache(os.path.realpath)
    folders_by_stem = defaultdict(set)
    for view in test:
        path = view.path("rgb")
        folders_by_stem[path.stem].add(real_folder(path.parent))
    attempts: list[str] = []
    _install_hook()
    _active.append((dict(folders_by_stem), attempts))
    try:
        yield
    finally:
        _active.pop()
    if attempts:  # The method caught the refusal and went on, with who knows what in the file's place.
        raise _refusal(attempts[0])


@cache
def _install_hook() -> None:
    sys.addaudithook(_check_open)  # A hook cannot be removed, so it idles while no method runs.


def _check_open(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _active or isinstance(arguments[0], int):
        return
    path = Path(os.fsdecode(arguments[0]))
    # `frame_0416_dyn_mask` belongs to `frame_0416`.
    words = path.stem.split("_")
    stems = ["_".join(words[:count]) for count in range(1, len(words) + 1)]
    for folders_by_stem, attempts in _active:
        if any(os.path.realpath(path.parent) in folders_by_stem[s] for s in stems if s in folders_by_stem):
            attempts.append(str(path))
            raise _refusal(str(path))


def _refusal(path: str) -> ChargeError:
    return ChargeError(
        f"The method tried to open {path}, which belongs to a test view. "
        "Make it read only the training views that fit() is given."
    )
