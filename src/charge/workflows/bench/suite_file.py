"""A suite's file: its paths, and errors that name its keys."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from charge.errors import ChargeError

T = TypeVar("T")


@dataclass(frozen=True)
class SuiteFile:
    path: Path

    @property
    def folder(self) -> Path:
        """Where its paths start, and its jobs run."""
        return self.path.absolute().parent

    def path_of(self, text: str) -> Path:
        """The file may have been written on Windows."""
        return Path(os.path.normpath(self.folder / Path(text.replace("\\", "/")).expanduser()))

    def error(self, key: str, message: object) -> ChargeError:
        return ChargeError(f"{self.path}: `{key}`: {message}")

    @contextmanager
    def at(self, key: str) -> Iterator[None]:
        """Lays any mistake that is found within it to this key."""
        try:
            yield
        except ChargeError as error:
            raise self.error(key, error) from None

    def convert(self, key: str, value: object, kind: type[T]) -> T:
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise self._wrong_value(key, kind, str(error)) from None

    def _wrong_value(self, key: str, kind: Any, message: str) -> ChargeError:
        cause, _, within = message.partition(" - at `$")
        key += within.rstrip("`")
        if field := re.fullmatch(r"Object missing required field `(.*)`", cause):
            key, problem = f"{key}.{field[1]}", "It is missing. Add it."
        elif field := re.fullmatch(r"Object contains unknown field `(.*)`", cause):
            choices = ", ".join(sorted(kind.__struct_fields__))
            key, problem = f"{key}.{field[1]}", f"There is no such key. Choose from: {choices}."
        else:
            problem = f"{cause}. Correct that value."
        return self.error(key.lstrip("."), problem)
