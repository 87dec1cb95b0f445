"""docs/your-method.md, run from top to bottom as its reader would."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from export_readers import READERS

GUIDE = Path(__file__).parents[1] / "docs" / "your-method.md"


def stand_in_for_4dgs(export):
    """Its code needs a GPU. This leaves a perfect render of each test view where it would."""
    for view in READERS["4dgs"](export)[1]:
        (path := export / "model" / view.render).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(view.image, path)


@pytest.mark.blender
def test_the_guide(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", GUIDE.read_text(), re.DOTALL):
        if language == "python":
            (tmp_path / block.split()[1]).write_text(block)
            continue
        done = subprocess.run(
            ["sh", "-ec", block], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        if block.startswith("charge export"):
            assert done.stdout == (tmp_path / "export/commands.txt").read_text()
            stand_in_for_4dgs(tmp_path / "export")
    saved, run, exported = (
        json.loads((tmp_path / "results" / name).read_text())["summary"]
        for name in ("saved.json", "first-camera/result.json", "exported.json")
    )
    assert saved == run and 5 < saved["psnr"] < 40 and exported["psnr"] == 100
    assert "FirstCamera" in (tmp_path / "report/index.html").read_text()
