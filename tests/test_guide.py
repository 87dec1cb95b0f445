"""Each guide, run from top to bottom as its reader would, but on smaller images and with fewer steps."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from export_readers import READERS
from plyfile import PlyData

pytestmark = pytest.mark.blender

GUIDES = Path(__file__).parents[1] / "docs" / "guides"
SHRINKING = {
    r"--size \S+": "--size 64x28",
    r"--samples \d+": "--samples 1",
    r"--frames 0:4": "--frames 0:3",
    r"charge run (spark|stg) .*": r"\g<0> --set steps=20 --metrics psnr",
    r"charge run-static .*": r"\g<0> --set steps=20 --metrics psnr",
    r"charge video .*": r"\g<0> --seconds 0.1",
}


def follow(guide, folder):
    """Saves each script under the name in its first line, and yields each shell block with its output."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (GUIDES / guide).read_text(), re.DOTALL):
        if language == "python":
            (folder / block.split()[1]).write_text(block)
            continue
        for pattern, smaller in SHRINKING.items():
            block = re.sub(pattern, smaller, block)
        done = subprocess.run(
            ["sh", "-ec", block], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        yield block, done.stdout


def summary(path):
    return json.loads(path.read_text())["summary"]


def stand_in_for_4dgs(export):
    """Its code needs a GPU. This leaves a perfect render of each test view where it would."""
    for view in READERS["4dgs"](export)[1]:
        (path := export / "model" / view.render).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(view.image, path)


def test_your_method(tmp_path):
    for block, printed in follow("your-method.md", tmp_path):
        if block.startswith("charge export"):
            assert printed == (tmp_path / "export/commands.txt").read_text()
            stand_in_for_4dgs(tmp_path / "export")
    saved, run, exported = (
        summary(tmp_path / "results" / name)
        for name in ("saved.json", "first-camera/result.json", "exported.json")
    )
    assert saved == run and 5 < saved["psnr"] < 40 and exported["psnr"] == 100
    assert "FirstCamera" in (tmp_path / "report/index.html").read_text()


def test_your_scene(tmp_path):
    _, rendered, read = (printed for _, printed in follow("your-scene.md", tmp_path))
    assert (tmp_path / "rig.preview.png").exists() and "no problems" in rendered
    middle_of_the_robots = np.array(re.search(r"\[(.*?)\]", read)[1].split(), float)
    assert np.linalg.norm(middle_of_the_robots - (0, 0, 0.6)) < 0.6


def test_baselines(tmp_path):
    *_, (_, static_table) = follow("baselines.md", tmp_path)
    assert min(summary(tmp_path / "runs" / name / "result.json")["psnr"] for name in ("spark", "stg")) > 12
    assert "stg" in (tmp_path / "report/index.html").read_text() and "AUC@30" in static_table
    assert PlyData.read(tmp_path / "instant.ply")["vertex"].count > 1000
    assert (tmp_path / "loop.mp4").read_bytes()[4:8] == b"ftyp"
