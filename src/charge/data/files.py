"""Files that appear whole or not at all, typed JSON and TOML, and one writer per folder."""

import os
import secrets
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from charge.errors import ChargeError

T = TypeVar("T")

# The release's largest transforms file, indented, is about 20 MiB.
MAX_TEXT_BYTES = 512 << 20
LOCK_NAME = ".charge-lock"
_PARTIAL_SUFFIX = ".charge-partial"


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


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > max_bytes:
                raise ChargeError(
                    f"{path} holds {size >> 20} MiB, over the limit of {max_bytes >> 20} MiB. "
                    "Check that it is the right file."
                )
            return file.read()
    except FileNotFoundError:
        raise ChargeError(f"{path} is missing. Check the path, or restore the file.") from None


def read_json(path: Path, type: type[T]) -> T:
    try:
        return msgspec.json.decode(_read_text(path), type=type)
    except msgspec.ValidationError as error:
        raise _wrong_field(path, error) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise ChargeError(f"{path} is not valid JSON: {error}. Repair or restore the file.") from None


class _Versioned(msgspec.Struct):
    format_version: int = 1


def read_versioned_json(path: Path, type: type[T], newest_version: int) -> T:
    # The version is read alone first, because a newer format need not fit this schema.
    require_known_version(path, read_json(path, _Versioned).format_version, newest_version)
    return read_json(path, type)


def require_known_version(path: Path, version: int, newest_version: int) -> None:
    if version > newest_version:
        raise ChargeError(
            f"{path} has format version {version}, and this Charge reads up to {newest_version}. "
            "Upgrade charge-bench."
        )


def read_toml(path: Path, type: type[T]) -> T:
    try:
        return msgspec.convert(tomllib.loads(_read_text(path)), type=type, str_keys=True)
    except msgspec.ValidationError as error:
        raise _wrong_field(path, error) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ChargeError(f"{path} is not valid TOML: {error}. Correct that line.") from None


def encode_json(obj: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(obj), indent=1) + b"\n"


def write_json(path: Path, obj: Any) -> None:
    write_atomically(path, encode_json(obj))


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
                for partial in folder.rglob(f".*{_PARTIAL_SUFFIX}"):
                    partial.unlink()
            yield
        finally:
            if os.name == "posix":  # Windows cannot remove an open file; filelock does it on release.
                lock_path.unlink(missing_ok=True)


def _read_text(path: Path) -> str:
    try:
        return read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ChargeError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def _wrong_field(path: Path, error: msgspec.ValidationError) -> ChargeError:
    return ChargeError(f"{path}: {error}. Correct that field.")
