"""The built wheel, installed and used away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs Python with the wheel's files ahead of the checkout's, and the dependencies at hand."""
    folder = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, ROOT], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--target", folder / "site", *folder.glob("*.whl")], check=True
    )

    def python(*arguments, **environment):
        environment = os.environ | {"PYTHONPATH": str(folder / "site")} | environment
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert python("-c", "import charge; print(charge.__file__)").startswith(str(folder))
    return python


@pytest.mark.blender
def test_the_readmes_chain_runs_from_the_wheel_and_scoring_needs_no_blender(installed):
    def charge(command, **environment):
        return installed("site/bin/charge", *command.split(), **environment)

    charge("render robot --out scene --size 96x40 --frames 0:1 --samples 1 --setup dense")
    charge("run nearest scene --task dense --out run", CHARGE_BLENDER="absent")
    result = json.loads(charge("score scene run/renders --task dense --json", CHARGE_BLENDER="absent"))
    assert len(result["views"]) == 16
    assert 10 < result["summary"]["psnr"] < 35 and 0 < result["summary"]["lpips_d"] < 1
    assert 0.5 < result["summary"]["fov_overlap"] < 1
