import subprocess
from functools import partial
from pathlib import Path

import pytest

import charge
from charge.render.environment import blender_command


def pytest_collection_modifyitems(items):
    for item in items:
        if {"shots", "render"} & set(item.fixturenames):
            item.add_marker(pytest.mark.blender)


@pytest.fixture(scope="session")
def build_shots(tmp_path_factory):
    """Runs a script beside this file in Blender, and gives the folder of the scenes that it saves."""
    return partial(_build_shots, tmp_path_factory)


@pytest.fixture(scope="session")
def shots(build_shots):
    return build_shots("blender_scenes.py")


def _build_shots(tmp_path_factory, script):
    folder = tmp_path_factory.mktemp("shots")
    command = blender_command(Path(__file__).with_name(script))
    done = subprocess.run([*command, "--", folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def render(shots, tmp_path):
    """Renders little, unless told otherwise, and opens the scene."""

    def render(shot, out="scene", **options):
        if isinstance(shot, str):
            shot = shots / f"{shot}.blend"
        small = {
            "size": (128, 54),
            "samples": 1,
            "frames": slice(0, 1),
            "cameras": "Dense_02_02,DenseTest_01_01",
        }
        return charge.open_scene(charge.render_scene(shot, tmp_path / out, **small | options))

    return render
