"""Compressed OpenEXR files, whose channels R, G[, B] hold a vector's x, y[, z]."""

import io
import os
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from charge.data.files import open_bounded
from charge.data.limits import MAX_IMAGE_BYTES, check_image_size, damaged

_CHANNELS = "RGB"
_MAGIC = b"v/1\x01"
_MAX_HEADER_BYTES = 4096  # ours takes about 350


def encode_exr(vectors: np.ndarray, *, lossless: bool) -> bytes:
    """Encode (H, W, 2) or (H, W, 3) float16 or float32 values.

    Unless `lossless`, float32 values keep 16 significant bits (PXR24), in a half to a tenth of the space.
    """
    import OpenEXR  # Here, because scoring needs no EXR file.

    planes = {_CHANNELS[i]: np.ascontiguousarray(vectors[..., i]) for i in range(vectors.shape[2])}
    compression = OpenEXR.ZIP_COMPRESSION if lossless else OpenEXR.PXR24_COMPRESSION
    header = {"compression": compression, "type": OpenEXR.scanlineimage}
    file = io.BytesIO()
    OpenEXR.File(header, planes).write(file)
    return file.getvalue()


def exr_is_whole(file: BinaryIO) -> bool:
    """Whether the last block of scan lines, which the offset table points to, ends inside the file."""
    head = file.read(_MAX_HEADER_BYTES)
    if not head.startswith(_MAGIC):
        return False
    try:
        at = 8
        while head[at]:  # Each attribute is a name, a type, a length and a value. A zero byte ends them.
            at = head.index(0, head.index(0, at) + 1) + 1
            at += 4 + struct.unpack_from("<I", head, at)[0]
        (first_block,) = struct.unpack_from("<Q", head, at + 1)
        file.seek(first_block - 8)  # The table ends where the first block starts.
        (last_block,) = struct.unpack("<Q", file.read(8))
        file.seek(last_block)
        _, length = struct.unpack("<iI", file.read(8))
    except (IndexError, ValueError, OverflowError, OSError, struct.error):
        return False
    return last_block + 8 + length <= file.seek(0, os.SEEK_END)


def read_exr(path: Path, channels: int) -> np.ndarray:
    """(H, W, channels) float32 values."""
    import OpenEXR

    with open_bounded(path, MAX_IMAGE_BYTES) as file:
        if not exr_is_whole(file):
            raise damaged(path, "it is not a whole OpenEXR file")
        try:
            file.seek(0)
            low, high = OpenEXR.File(file, header_only=True).header()["dataWindow"]
            check_image_size(path, *(int(b) - int(a) + 1 for a, b in zip(low, high, strict=True)))
            file.seek(0)
            planes = OpenEXR.File(io.BytesIO(file.read()), separate_channels=True).channels()
        except (RuntimeError, ValueError) as error:
            raise damaged(path, "the OpenEXR file does not decode") from error
    names = _CHANNELS[:channels]
    if set(planes) != set(names):
        raise damaged(path, f"its channels are {', '.join(planes)}, not {', '.join(names)}")
    return np.stack([planes[name].pixels for name in names], axis=-1, dtype=np.float32)
