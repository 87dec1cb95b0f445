"""The independent reference is plyfile."""

import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement

from charge.data.ply import encode_ply, map_vertices

VERTICES = np.array(
    [(0.5, -2.25, 7, -3), (1e-3, 4.0, 255, 9)], [("x", "f4"), ("y", ">f8"), ("r", "u1"), ("n", "i2")]
)


def theirs(**form):
    before = PlyElement.describe(np.zeros(3, [("k", "f4"), ("j", "u1")]), "camera")
    faces = PlyElement.describe(np.array([([0, 1, 0],)], [("vertex_indices", "i4", (3,))]), "face")
    file = io.BytesIO()
    PlyData([before, PlyElement.describe(VERTICES, "vertex"), faces], comments=["note"], **form).write(file)
    return file.getvalue()


def test_what_we_write_is_read_by_others():
    read = PlyData.read(io.BytesIO(encode_ply(VERTICES, ["scène\nend_header"])))
    assert read["vertex"].data.tolist() == VERTICES.tolist()
    assert read.comments == [r"sc\xe8ne\nend_header"]


@pytest.mark.parametrize("form", [{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("comment", ["© Zoë, Å …".encode(), "Zoë".encode("latin-1"), b"before end_header"])
def test_what_others_write_is_read(tmp_path, form, newline, comment):
    header, end, body = theirs(**form).partition(b"end_header\n")
    (path := tmp_path / "a.ply").write_bytes(
        (header + end).replace(b"\n", newline).replace(b"note", comment) + body
    )
    assert map_vertices(path).tolist() == VERTICES.tolist()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"ply", b"obj", "no PLY header"),
        (b"vertex 2", b"vertex 3", "cut short"),
        (b"vertex 2", b"vertex " + b"9" * 5000, "limit"),
        (b"vertex 2", b"vertex -2", "has the line"),
        (b"float x", b"list uchar float x", "not a number"),
        (b"vertex", b"point", "no vertices"),
    ],
)
def test_an_unsound_file_names_its_fault(tmp_path, old, new, cause):
    (path := tmp_path / "a.ply").write_bytes(encode_ply(VERTICES).replace(old, new))
    with pytest.raises(ValueError, match=cause):
        map_vertices(path)


@pytest.mark.filterwarnings("ignore:.*no data")
@given(st.booleans(), st.integers(0, 300), st.binary(max_size=4))
def test_damage_raises_nothing_but_value_errors(tmp_path_factory, text, at, damage):
    data, path = theirs(text=text), tmp_path_factory.getbasetemp() / "damaged.ply"
    path.write_bytes(data[:at] + damage + data[at + 2 :])
    with contextlib.suppress(ValueError):
        assert len(map_vertices(path)) < 100_000
