"""Knowing at a glance that a job is done: its settings, inputs and outputs are as they were.

Files are compared by size and time. A difference only means that the job runs again, and it then keeps
whatever it finds to be sound by content.
"""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from charge.data.files import read_json, require_known_version, write_json
from charge.errors import ChargeError
from charge.workflows.bench.jobs import Job

_FORMAT_VERSION = 1


class Receipt(msgspec.Struct, kw_only=True):
    format_version: int = _FORMAT_VERSION
    settings: str
    inputs: list[str]
    inputs_stamp: str  # as the job began
    outputs_stamp: str | None = None  # once it is done
    code: str = ""  # of the plug-in that made the folder's files
    sizes: dict[str, int] = {}  # of a saved model's files, which may be of any form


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
                entries = [
                    self._entry(path, entry) for entry in list(os.scandir(folder)) if entry.name[0] != "."
                ]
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


def read_receipt(job: Job) -> Receipt | None:
    try:
        receipt = read_json(job.receipt, Receipt)
    except ChargeError:
        return None
    require_known_version(job.receipt, receipt.format_version, _FORMAT_VERSION)
    return receipt


def is_done(job: Job, stamps: Stamps) -> bool:
    receipt = read_receipt(job)
    return (
        receipt is not None
        and receipt.outputs_stamp is not None
        and receipt.settings == job.digest()
        and receipt.outputs_stamp == stamps.of([job.folder])
        and receipt.inputs_stamp == stamps.of(receipt.inputs)
    )


def begin(job: Job, inputs: Iterable[Path], code: str = "", sizes: dict[str, int] | None = None) -> Receipt:
    paths = [str(path) for path in inputs]
    receipt = Receipt(
        settings=job.digest(), inputs=paths, inputs_stamp=Stamps().of(paths), code=code, sizes=sizes or {}
    )
    write_json(job.receipt, receipt)
    return receipt


def seal(job: Job, receipt: Receipt, verify: Callable[[], object]) -> None:
    """The files are stamped first and verified after, so that no damage can slip in between unseen."""
    receipt.outputs_stamp = Stamps().of([job.folder])
    verify()
    write_json(job.receipt, receipt)
