"""PNG files. Decoding them is most of the cost of reading a scene, and of scoring without LPIPS."""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs
import numpy as np

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_END = b"\0\0\0\0IEND\xaeB`\x82"
PNG_HEADER_BYTES = len(_START) + 8  # as far as the size
_SECOND_CHUNK_AT = len(_START) + 17  # after the header's 13 bytes and its checksum
_PLAIN_RGB = bytes([8, 2, 0, 0, 0])  # the header's other fields, for 8-bit RGB that is not interlaced


def encode_png(pixels: np.ndarray) -> bytes:
    # On rendered frames, run-length matching is both smaller and several times faster than zlib's default.
    png = imagecodecs.PNG
    return bytes(
        imagecodecs.png_encode(np.ascontiguousarray(pixels), strategy=png.STRATEGY.RLE, filter=png.FILTER.UP)
    )


def png_size(header: bytes) -> tuple[int, int] | None:
    """None if this is not how a PNG starts."""
    if len(header) < PNG_HEADER_BYTES or not header.startswith(_START):
        return None
    return struct.unpack_from(">II", header, len(_START))


def png_is_whole(file: BinaryIO) -> bool:
    if png_size(file.read(PNG_HEADER_BYTES)) is None:
        return False
    file.seek(-len(_END), os.SEEK_END)
    return file.read() == _END


def decode_png(data: bytes) -> np.ndarray:
    """A damaged file raises ValueError."""
    try:
        return imagecodecs.png_decode(_uncompressed(data) or data)
    except (imagecodecs.PngError, ValueError) as error:
        raise ValueError("the PNG does not decode" if data.endswith(_END) else "no PNG end") from error


def _uncompressed(data: bytes) -> bytes | None:
    """The same image for libpng to finish, since libdeflate inflates three times as fast as its zlib does.

    None for anything but a sound file of plain RGB.
    """
    size = png_size(data)
    if not (size and data.startswith(_PLAIN_RGB, PNG_HEADER_BYTES) and data.endswith(_END)):
        return None
    parts = []
    for chunk, checksum in _chunks(data):
        if chunk[:4] == b"tRNS" or imagecodecs.deflate_crc32(chunk) != checksum:  # tRNS adds transparency
            return None
        if chunk[:4] == b"IDAT":
            parts.append(chunk[4:])
    try:
        rows = imagecodecs.deflate_decode(b"".join(parts), out=size[1] * (1 + 3 * size[0]))
    except imagecodecs.DeflateError:
        return None
    stored = imagecodecs.deflate_encode(rows, level=0)
    checksum = imagecodecs.deflate_crc32(stored, imagecodecs.deflate_crc32(b"IDAT"))
    length = len(stored).to_bytes(4, "big")
    return b"".join([data[:_SECOND_CHUNK_AT], length, b"IDAT", stored, checksum.to_bytes(4, "big"), _END])


def _chunks(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Each later chunk's name and content, and the checksum that the file states for them."""
    at = _SECOND_CHUNK_AT
    while at + 12 <= len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4], "big")
        yield data[at + 4 : end], int.from_bytes(data[end : end + 4], "big")
        at = end + 4
