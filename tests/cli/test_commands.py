import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tiny_scene as tiny
from hypothesis import given
from hypothesis import strategies as st

import charge
from charge.cli.options import parse_frames
from charge.report.terminal import format_results

QUICK = "--task", "dense", "--metrics", "psnr,ssim"


def command(*arguments, cwd=None, python_options=()):
    # -P keeps the current directory off the path, as it is for the installed command.
    line = [sys.executable, "-P", *python_options, "-m", "charge", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=cwd)


def imported_by(*arguments):
    done = command(*arguments, python_options=["-X", "importtime"])
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_heavy_libraries_load_only_when_needed(tiny_scene, tiny_renders):
    assert not imported_by("--help") & {"numpy", "numba", "torch", "bpy"}
    assert not imported_by("score", tiny_scene, tiny_renders, *QUICK) & {"torch", "bpy", "OpenEXR"}


def test_version():
    assert command("--version").stdout == f"charge {charge.__version__}\n"


def test_json_stands_alone_and_equals_the_file(tiny_scene, tiny_renders, tmp_path):
    out = tmp_path / "new" / "result.json"
    done = command("score", tiny_scene, tiny_renders, *QUICK, "--frames", "1:", "--json", "--out", out)
    result = json.loads(done.stdout)
    assert result == json.loads(out.read_text())
    assert (result["coverage"]["frames"], result["scene"]) == ([2, 3], tiny_scene.name)
    assert "expected to take" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "renders [v2]/DenseTest_00_00/frame_0404.png is cut off"),
        (["--task", "dens"], "unknown task 'dens'"),
        (["--metrics", "psnr,mse"], "no metric 'mse'"),
        (["--frames", "3"], "not START:STOP"),
        (["--downscale", "0"], "--downscale is 0"),
        (["--out", "."], "is a folder"),
    ],
)
def test_a_mistake_is_one_message_and_no_result(tiny_scene, tiny_renders, tmp_path, arguments, cause):
    path = tiny_renders / tiny.FIRST
    path.write_bytes(path.read_bytes()[:500])
    done = command("score", tiny_scene, tiny_renders, *QUICK, "--out", "r.json", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert cause in done.stderr and not (tmp_path / "r.json").exists()


def test_a_system_error_is_one_message(tiny_scene, tmp_path):
    (tmp_path / "file").touch()
    done = command("run", "nearest", tiny_scene, *QUICK, "--out", tmp_path / "file" / "run")
    assert done.returncode == 1 and done.stderr.startswith(f"Error: {tmp_path / 'file'}")


def test_the_manuals_plug_in_runs_from_the_current_directory(tiny_scene, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
    code = re.search(r"```python\n(# my_method\.py.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "my_method.py").write_text(code + "\nimport os\nprint('chatter')\nos.write(1, b'more')\n")
    options = "--out", "run", "--set", "gain=0.9", "--json"
    done = command("run", "my_method:MeanColour", tiny_scene, *QUICK, *options, cwd=tmp_path)
    assert json.loads(done.stdout)["method"]["settings"]["gain"] == 0.9
    assert "chatter" in done.stderr


def test_entry_points_and_unknown_methods(tiny_scene, tmp_path, monkeypatch):
    info = tmp_path / "site" / "plug-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[charge.methods]\nmine = charge.methods.nearest:Nearest\n")
    monkeypatch.syspath_prepend(info.parent)
    assert charge.run("mine", tiny_scene, "dense", tmp_path / "run", metrics="psnr").method.name == "mine"
    causes = {
        "mien": "nearest.*mine",
        "absent:A": "Cannot import",
        "json:A": "defines no",
        "json:loads": "not a",
    }
    for name, cause in causes.items():
        with pytest.raises(charge.ChargeError, match=cause):
            charge.run(name, tiny_scene, "dense", tmp_path / "other")


def test_the_table_marks_side_inputs_and_partial_coverage(tiny_scene, tiny_renders, tmp_path):
    whole = charge.score(charge.open_scene(tiny_scene).task("dense"), tiny_renders, metrics="psnr")
    options = {"metrics": "ssim", "frames": slice(1), "side_inputs": "depth"}
    table = format_results(whole, charge.run("nearest", tiny_scene, "dense", tmp_path / "run", **options))
    assert re.search(r"renders \[v2\] +dense +6 +\S+ +28\.13 +34\.15 +- +-\n", table)
    assert "nearest* on dense: Coverage is partial: 1 of 3 frames" in table
    assert "true depth as side inputs" in table


@given(st.text("0123456789:- x", max_size=6))
def test_frames_parse_as_python_slices_or_are_refused(text):
    try:
        frames = parse_frames(text)
    except charge.ChargeError as error:
        assert "--frames" in str(error)
    else:
        assert frames == slice(*(int(part) if part.strip() else None for part in text.split(":")))
        assert range(10**6)[frames]
