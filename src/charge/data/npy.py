"""NumPy files that hold one image. The header is judged first, and nothing is ever unpickled."""

import io
import math
import os
import threading
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from charge.data.files import open_bounded
from charge.data.limits import MAX_IMAGE_BYTES, check_image_size, damaged
from charge.errors import ChargeError

# NumPy parses the header as a Python literal, so a damaged one fails in any of these ways.
HEADER_ERRORS = ValueError, SyntaxError, TypeError, TokenError
# In some releases of Python 3.11, two threads in that parser at once raise SystemError.
_PARSER_LOCK = threading.Lock()
_MAX_CHANNELS = 4


def encode_npy(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, np.ascontiguousarray(array), allow_pickle=False)
    return file.getvalue()


def npy_is_whole(file: BinaryIO) -> bool:
    try:
        shape, _, dtype = _read_header(file)
    except HEADER_ERRORS:
        return False
    return file.tell() + math.prod(shape) * dtype.itemsize <= file.seek(0, os.SEEK_END)


def read_npy(path: Path) -> np.ndarray:
    """A numeric array of two or three dimensions, in this machine's byte order."""
    with open_bounded(path, MAX_IMAGE_BYTES) as file:
        try:
            shape, by_columns, dtype = _read_header(file)
        except HEADER_ERRORS:
            raise damaged(path, "it has no .npy header; pickles and archives are never loaded") from None
        _require_image(path, shape, dtype)
        if file.tell() + math.prod(shape) * dtype.itemsize > os.fstat(file.fileno()).st_size:
            raise damaged(path, f"it is too short for its shape {shape}")
        values = np.fromfile(file, dtype, math.prod(shape)).reshape(shape, order="F" if by_columns else "C")
    return np.ascontiguousarray(values, dtype.newbyteorder("="))


def _require_image(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.kind not in "fiub":
        content = "pickled objects, which are never loaded" if dtype.hasobject else f"{dtype} values"
        raise ChargeError(f"{path} holds {content}. Save a plain numeric array with numpy.save.")
    if len(shape) not in (2, 3) or min(shape) < 1 or (len(shape) == 3 and min(shape) > _MAX_CHANNELS):
        raise ChargeError(f"{path} has the shape {shape}. Save one image in each file.")
    check_image_size(path, *sorted(shape, reverse=True)[:2])


def _read_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype]:
    version = npy_format.read_magic(file)
    if version not in ((1, 0), (2, 0)):
        raise ValueError(f"version {version}")
    read = npy_format.read_array_header_1_0 if version == (1, 0) else npy_format.read_array_header_2_0
    with _PARSER_LOCK:
        return read(file)
