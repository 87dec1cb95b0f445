"""The vertices of PLY files, as structured arrays. The usual library, plyfile, is GPL, and Charge is not."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

MAX_VERTICES = 50_000_000
_MAX_HEADER_BYTES = 1 << 16
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
# The format also allows NumPy's own names, such as float32.
_TYPES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "float": "float32",
    "double": "float64",
}


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[list[str]]  # each one's words: a type, and a name

    def dtype(self, byte_order: str) -> np.dtype:
        fields = []
        for kind, *_, name in self.properties:
            if (number := _TYPES.get(kind, kind)) not in _TYPES.values():
                raise ValueError(f"the property {name} is of the type {kind}, which is not a number")
            fields.append((name, byte_order + np.dtype(number).str[1:]))
        return np.dtype(fields)


def encode_ply(vertices: np.ndarray, comments: Sequence[str] = ()) -> bytes:
    """Binary and little-endian. Comments become single lines of ASCII, as some readers demand."""
    type_names = {number: name for name, number in _TYPES.items()}
    lines = ["ply", "format binary_little_endian 1.0"]
    lines += [f"comment {comment.encode('unicode_escape').decode()}" for comment in comments]
    lines += [f"element vertex {len(vertices)}"]
    lines += [
        f"property {type_names[vertices.dtype[name].name]} {name}" for name in vertices.dtype.names or ()
    ]
    rows = np.ascontiguousarray(vertices, vertices.dtype.newbyteorder("<"))
    return b"".join(["\n".join([*lines, "end_header\n"]).encode(), rows.data])


def map_vertices(path: Path) -> np.ndarray:
    """Of a binary file, only the header is read now. One that is not sound raises ValueError."""
    with path.open("rb") as file:
        start = file.read(_MAX_HEADER_BYTES)
    if not (header := re.match(rb"ply\s.*?^end_header[ \t]*\r?\n", start, re.DOTALL | re.MULTILINE)):
        raise ValueError("it has no PLY header")
    form, (*before, vertex) = _parse_header(header[0])
    dtype = vertex.dtype(_BYTE_ORDERS[form])
    if not vertex.rows or not dtype.names:
        return np.empty(0, dtype)
    if form == "ascii":
        skipped = header[0].count(b"\n") + sum(element.rows for element in before)
        rows = np.loadtxt(path, dtype, skiprows=skipped, max_rows=vertex.rows, ndmin=1, encoding="latin-1")
        if len(rows) < vertex.rows:
            raise ValueError("it is cut short")
        return rows
    offset = header.end() + sum(element.rows * element.dtype("=").itemsize for element in before)
    if offset + vertex.rows * dtype.itemsize > path.stat().st_size:
        raise ValueError("it is cut short")
    return np.memmap(path, dtype, "r", offset, (vertex.rows,))


def _parse_header(header: bytes) -> tuple[str, list[_Element]]:
    """The format, and the elements as far as the vertices."""
    form, elements = "", list[_Element]()
    for line in header.splitlines():
        match [word.decode("latin-1") for word in line.split()]:
            case ["format", name, _]:
                form = name
            case ["element", name, count] if count.isdecimal():
                if float(count) > MAX_VERTICES:
                    raise ValueError(f"it claims more than the limit of {MAX_VERTICES:,} points")
                elements.append(_Element(name, int(count), []))
            case ["property", *words] if elements and len(words) > 1:
                elements[-1].properties.append(words)
            case [] | ["ply"] | ["end_header"] | ["comment" | "obj_info", *_]:
                pass
            case _:
                raise ValueError(f"its header has the line {line[:60]!r}")
    names = [element.name for element in elements]
    if form not in _BYTE_ORDERS or "vertex" not in names:
        raise ValueError("its header states no known format, or no vertices")
    return form, elements[: names.index("vertex") + 1]
