"""Files that appear whole or not at all, typed JSON and TOML, and one writer per folder."""

import json
import os
import secrets
import stat
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from charge.data.limits import MAX_JSON_BYTES, MAX_TEXT_BYTES
from charge.errors import ChargeError

T = TypeVar("T")

LOCK_NAME = ".charge-lock"
_PARTIAL_SUFFIX = ".charge-partial"
_SYSTEM_FILES = "Thumbs.db", "desktop.ini"


def visible_entries(folder: Path) -> list[Path]:
    """Without hidden entries and those that a file manager leaves behind. Empty if the folder is absent."""
    return sorted(path for path in folder.glob("[!.]*") if path.name not in _SYSTEM_FILES)


def require_writable(path: Path) -> None:
    """Refuse an output file now that could not be written after the work."""
    if path.exists() and not path.is_file():
        raise ChargeError(f"{path} is a folder or a device. Name a file to write.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ChargeError(
            f"{path} cannot be written: {folder} is not a writable folder. Choose another path."
        )


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{_PARTIAL_SUFFIX}")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        # A full disk names no file, and the temporary name would mean nothing to the user.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def open_bounded(path: Path, max_bytes: int) -> BinaryIO:
    try:
        status = path.stat()
    except FileNotFoundError:
        raise ChargeError(f"{path} is missing. Check the path, or restore the file.") from None
    if not stat.S_ISREG(status.st_mode):
        raise ChargeError(f"{path} is a folder, a pipe or a device. Name a file.")
    if status.st_size > max_bytes:
        raise ChargeError(
            f"{path} holds {status.st_size / 2**20:.1f} MiB, over the limit of {max_bytes >> 20} MiB. "
            "Check that it is the right file."
        )
    return path.open("rb")


def read_bytes(path: Path, max_bytes: int) -> bytes:
    with open_bounded(path, max_bytes) as file:
        return file.read()


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """UTF-8 with or without a byte-order mark, or the UTF-16 that Windows PowerShell writes."""
    data = read_bytes(path, max_bytes)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise ChargeError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def read_json(path: Path, type: type[T]) -> T:
    return _decode_json(path, read_text(path, MAX_JSON_BYTES), type)


def _decode_json(path: Path, text: str, type: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=type)
    except msgspec.ValidationError as error:
        raise _wrong_field(path, error) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise ChargeError(f"{path} is not valid JSON: {error}. Repair or restore the file.") from None


class _Versioned(msgspec.Struct):
    format_version: int = 1


def read_versioned_json(path: Path, type: type[T], newest_version: int) -> T:
    # The version is read alone first, because a newer format need not fit this schema.
    text = read_text(path, MAX_JSON_BYTES)
    require_known_version(path, _decode_json(path, text, _Versioned).format_version, newest_version)
    return _decode_json(path, text, type)


def require_known_version(path: Path, version: int, newest_version: int) -> None:
    if version > newest_version:
        raise ChargeError(
            f"{path} has format version {version}, and this Charge reads up to {newest_version}. "
            "Upgrade charge-bench."
        )


def read_toml(path: Path, type: type[T]) -> T:
    text = read_text(path)
    try:
        return msgspec.convert(tomllib.loads(text), type=type, str_keys=True)
    except msgspec.ValidationError as error:
        raise _wrong_field(path, error) from None
    except (ValueError, RecursionError) as error:
        hint = " A path with backslashes goes in single quotes." if "\\" in text else ""
        raise ChargeError(f"{path} is not valid TOML: {error}. Correct that line.{hint}") from None


def encode_json(obj: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(obj), indent=1) + b"\n"


def write_json(path: Path, obj: Any) -> None:
    write_atomically(path, encode_json(obj))


def remove_partial_files(folder: Path) -> None:
    for partial in folder.rglob(f".*{_PARTIAL_SUFFIX}"):
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create `folder` and keep other commands out of it. The lock ends with the process, however it ends."""
    from filelock import FileLock, Timeout  # Here, because only commands that write need its 30 ms.

    folder.mkdir(parents=True, exist_ok=True)
    lock_path = folder / LOCK_NAME
    last_writer_was_killed = lock_path.exists()
    try:
        lock = FileLock(lock_path).acquire(blocking=False)
    except Timeout:
        raise ChargeError(
            f"Another command is writing to {folder}. Wait for it to end, or choose another folder."
        ) from None
    with lock:
        try:
            if last_writer_was_killed:
                remove_partial_files(folder)
            yield
        finally:
            if os.name == "posix":  # Windows cannot remove an open file; filelock does it on release.
                lock_path.unlink(missing_ok=True)


def _wrong_field(path: Path, error: msgspec.ValidationError) -> ChargeError:
    return ChargeError(f"{path}: {error}. Correct that field.")
