import errno
from pathlib import Path

import msgspec
import pytest

from charge import ChargeError
from charge.data import files


class Lens(msgspec.Struct):
    focal_mm: float


@pytest.mark.parametrize(
    ("read", "text"), [(files.read_json, '{\r\n"focal_mm": 35\r\n}'), (files.read_toml, "focal_mm = 35\r\n")]
)
def test_text_as_windows_saves_it(tmp_path, read, text):
    (tmp_path / "lens").write_bytes(text.encode("utf-8-sig"))
    assert read(tmp_path / "lens", Lens) == Lens(35)


@pytest.mark.parametrize(
    ("read", "data", "cause"),
    [
        (files.read_json, b'{"focal_mm": "wide"}', "focal_mm"),
        (files.read_json, b'{"focal_mm": 3', "not valid JSON"),
        (files.read_json, '{"é": 1}'.encode("latin-1"), "not UTF-8"),
        (files.read_toml, b"focal_mm = true", "focal_mm"),
        (files.read_toml, b"\nfocal_mm 35", "line 2"),
    ],
)
def test_bad_text_names_the_file_and_the_cause(tmp_path, read, data, cause):
    (tmp_path / "lens").write_bytes(data)
    with pytest.raises(ChargeError, match=f"lens.*{cause}"):
        read(tmp_path / "lens", Lens)


def test_a_full_disk_leaves_the_old_file_alone(tmp_path, monkeypatch):
    path = tmp_path / "new" / "file"
    files.write_atomically(path, b"old")

    def write_half(self, data):
        self.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError) as caught:
        files.write_atomically(path, b"newer")
    assert caught.value.filename == str(path)
    assert [(p.name, p.read_bytes()) for p in path.parent.iterdir()] == [("file", b"old")]


def test_a_lock_excludes_others_and_leaves_nothing(tmp_path):
    with files.locked(tmp_path):
        for _ in range(2):  # being refused must not release the holder's lock
            with pytest.raises(ChargeError, match="Another command"), files.locked(tmp_path):
                pass
    with files.locked(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_the_next_writer_clears_what_a_killed_one_left(tmp_path):
    (tmp_path / "camera").mkdir()
    for name in (files.LOCK_NAME, "camera/.0123.charge-partial", "camera/frame.png"):
        (tmp_path / name).touch()
    with files.locked(tmp_path):
        pass
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["camera", "frame.png"]
