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
from itertools import accumulate
from pathlib import Path
from typing import Any

from charge.data.view import View
from charge.errors import ChargeError

# For each method that is running: its guard, and the files that it has been refused.
_active: list[tuple["Guard", list[Path]]] = []


class Guard:
    def __init__(self, test: Iterable[View]) -> None:
        real_folder = cache(os.path.realpath)
        self._folders_by_stem: dict[str, set[str]] = defaultdict(set)
        for view in test:
            path = view.path("rgb")
            self._folders_by_stem[path.stem].add(real_folder(path.parent))

    @contextmanager
    def test_files_hidden(self) -> Iterator[None]:
        refused: list[Path] = []
        _install_hook()
        _active.append((self, refused))
        try:
            yield
        finally:
            _active.pop()
        if refused:  # The method caught the refusal and went on, with who knows what in the file's place.
            raise _refusal(refused[0])

    def hides(self, path: Path) -> bool:
        # `frame_0416_dyn_mask` belongs to `frame_0416`.
        stems = accumulate(path.stem.split("_"), "{}_{}".format)
        known = (self._folders_by_stem[stem] for stem in stems if stem in self._folders_by_stem)
        return any(os.path.realpath(path.parent) in folders for folders in known)


@cache
def _install_hook() -> None:
    sys.addaudithook(_check_open)  # A hook cannot be removed, so it idles while no method runs.


def _check_open(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _active or isinstance(arguments[0], int):
        return
    path = Path(os.fsdecode(arguments[0]))
    for guard, refused in _active:
        if guard.hides(path):
            refused.append(path)
            raise _refusal(path)


def _refusal(path: Path) -> ChargeError:
    return ChargeError(
        f"The method tried to open {path}, which belongs to a test view. "
        "Make it read only the training views that it is given."
    )
