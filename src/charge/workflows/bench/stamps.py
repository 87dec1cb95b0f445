"""Hashes of the names, sizes and times of files, which change whenever a file does."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path


class Stamps:
    """It looks at each folder once, so one of these serves for one moment."""

    def __init__(self) -> None:
        self._folders: dict[str, bytes] = {}

    def of(self, paths: Iterable[str | Path]) -> str:
        return hashlib.sha256(b"".join(self._path(os.fspath(path)) for path in paths)).hexdigest()

    def _path(self, path: str) -> bytes:
        try:
            if os.path.isdir(path):  # noqa: PTH112
                return self._folder(path)
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            return b"missing;"
        return b"%d %d;" % (status.st_size, status.st_mtime_ns)

    def _folder(self, path: str) -> bytes:
        """A full study has over a million files, and asking relative to an open folder is quicker."""
        if path not in self._folders:
            folder = os.open(path, os.O_RDONLY)
            try:
                visible = [entry for entry in os.scandir(folder) if entry.name[0] != "."]
                entries = [self._entry(path, entry) for entry in visible]
            finally:
                os.close(folder)
            self._folders[path] = hashlib.sha256(os.fsencode("\0".join(sorted(entries)))).digest()
        return self._folders[path]

    def _entry(self, folder: str, entry: "os.DirEntry[str]") -> str:
        name = entry.name
        try:
            if entry.is_dir():
                return f"{name}/{self._folder(f'{folder}/{name}').hex()}"
            if name.startswith("transforms_"):  # written anew whenever a scene is extended
                return f"{name}/{hashlib.sha256(Path(folder, name).read_bytes()).hexdigest()}"
            status = entry.stat()
        except OSError:  # a broken link, or not ours to read
            return name
        return f"{name}/{status.st_size}/{status.st_mtime_ns}"
