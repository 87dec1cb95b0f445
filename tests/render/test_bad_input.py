"""Each mistake gets one message with its cause, and leaves nothing behind."""

import shutil
import subprocess
import sys

import pytest

from charge import ChargeError, Shot
from charge.render.job import as_rig_settings


@pytest.fixture
def refused(tmp_path):
    def refused(*arguments):
        command = [sys.executable, "-m", "charge", "render", "--out", tmp_path / "scene", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (1, ""), done.stderr
        assert "Traceback" not in done.stderr and done.stderr.count("Error") == 1, done.stderr
        assert not (tmp_path / "scene").exists()
        return done.stderr

    return refused


@pytest.mark.parametrize("name", ["card.blend", "two clips [é].glb", "two_clips.gltf"])
def test_a_cut_file(refused, shots, tmp_path, name):
    whole = (shots / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    assert f"Blender cannot open {name}" in refused(tmp_path / name)


def test_a_gltf_without_its_buffer(refused, shots, tmp_path):
    assert "two_clips.bin" in refused(shutil.copy(shots / "two_clips.gltf", tmp_path))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing.blend"], "There is no shot nothing.blend"),
        ([__file__], "not a kind of file"),
        (["robot", "--size", "big"], "WIDTHxHEIGHT"),
        (["robot", "--size", "99999x10"], "--size takes"),
        (["robot", "--samples", "0"], "--samples takes"),
        (["robot", "--setup", "dense,stereo"], "--setup takes"),
        (["robot", "--height", "nan"], "--height must"),
        (["robot", "--at", "1,2"], "Give --set too"),
        (["robot", "--set", "moon"], "There is no set moon"),
        (["robot", "--rig", "none.toml"], "none.toml is missing"),
        (["robot", "--blender", "no-such-blender"], "no-such-blender is not a program"),
        (["robot", "--blender", sys.executable], "has no bpy"),
    ],
)
def test_a_wrong_option(refused, arguments, cause):
    assert cause in refused(*arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--frames", "33:40"], "within 0:33"),
        (["--cameras", "dense*"], "matches no camera"),
        (["--scene", "Other"], "Give --scene one of: Scene"),
        (["--clip", "Other"], "no clip 'Other'"),
    ],
)
def test_an_option_that_does_not_fit_the_shot(refused, shots, arguments, cause):
    assert cause in refused(shots / "card.blend", *arguments)


def test_a_missing_system_library_is_named_with_the_line_that_installs_it(refused, tmp_path):
    blender = tmp_path / "blender"
    blender.write_text("#!/bin/sh\necho 'libXi.so.6: cannot open shared object file' >&2\nexit 127\n")
    blender.chmod(0o755)
    message = refused("robot", "--blender", blender)
    assert "libXi.so.6" in message and "apt-get install -y libx11-6" in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("radios = 3", "radios"),
        ("radius = -1", "radius"),
        ("radius = nan", "radius"),
        ("centre = [0, 0]", "centre"),
        ("[dense]\nrows = 2.5", "dense.rows"),
        ("[sparse]\nazimuth_offset = inf", "sparse.azimuth_offset"),
        ("radius = 3,5", "not valid TOML"),
    ],
)
def test_a_wrong_rig_file(tmp_path, text, cause):
    (tmp_path / "rig.toml").write_text(text)
    with pytest.raises(ChargeError, match=rf"rig\.toml.*{cause}"):
        as_rig_settings(tmp_path / "rig.toml")


def test_a_sky_that_is_no_image(render, shots, tmp_path):
    (tmp_path / "sky.hdr").write_text("not an image")
    with pytest.raises(ChargeError, match=r"sky\.hdr"):
        render(Shot(shots / "card.blend", sky=tmp_path / "sky.hdr"))
