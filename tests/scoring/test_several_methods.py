"""Several methods at once score as each does alone, and share the work on the truth."""

import json
import shutil
from collections import Counter

import pytest
import tiny_scene as tiny
from typer.testing import CliRunner

import charge
from charge import ChargeError
from charge.cli.main import app
from charge.data.view import View
from charge.metrics.lpips.on_cpu import CpuVgg


def test_the_truth_is_decoded_and_run_through_the_network_once(tiny_scene, tiny_renders, monkeypatch):
    task = charge.open_scene(tiny_scene).task("dense")
    methods = {
        "files": tiny_renders,
        "one image": lambda *_: tiny.render("Side_00", 404),
        "again": tiny_renders,
    }
    alone = {name: charge.score(task, renders, device="cpu") for name, renders in methods.items()}
    decoded, batches, rgb, distances = Counter(), [], View.rgb, CpuVgg.distances
    monkeypatch.setattr(View, "rgb", lambda view: decoded.update([view.name]) or rgb(view))
    monkeypatch.setattr(
        CpuVgg, "distances", lambda net, images: batches.append(len(images)) or distances(net, images)
    )
    together = charge.score(task, methods, device="cpu")
    assert decoded == {view.name: 1 for view in task.test}
    assert batches == [1 + len(methods)] * 2 * len(task.test)  # the whole image, and the mask's box
    for name, result in together.items():
        assert result.provenance.renders_path == alone[name].provenance.renders_path
        result.provenance = alone[name].provenance
    assert together == alone and alone["files"].summary != alone["one image"].summary


def test_one_bad_folder_is_found_before_any_work(tiny_scene, tmp_path):
    task = charge.open_scene(tiny_scene).task("dense")
    with pytest.raises(ChargeError, match="absent is not a folder"):
        charge.score(task, {"a": lambda *_: pytest.fail("rendered first"), "b": tmp_path / "absent"})
    with pytest.raises(ChargeError, match="a dict of those by name"):
        charge.score(task, [tmp_path, tmp_path])


def test_the_command_names_each_result_by_what_differs_in_its_path(tiny_scene, tiny_renders, tmp_path):
    first, second = (
        shutil.copytree(tiny_renders, tmp_path / "runs" / name / "renders") for name in ("a.1", "b")
    )
    shutil.copy(tiny_scene / "Dense" / tiny.FIRST, second / tiny.FIRST)

    def score(*arguments):
        line = ["score", tiny_scene, *arguments, "--task", "dense", "--metrics", "psnr"]
        return CliRunner().invoke(app, list(map(str, line)), catch_exceptions=False).stdout

    printed = json.loads(score(first, second, "--json", "--out", tmp_path / "out"))
    assert printed == {name: json.loads((tmp_path / f"out/{name}.json").read_text()) for name in ("a.1", "b")}
    assert printed["b"]["views"][0]["psnr"] == 100 > printed["a.1"]["views"][0]["psnr"]
    with pytest.raises(ChargeError, match="one file, for 2 results"):
        score(first, second, "--out", tmp_path / "both.json")
    with pytest.raises(ChargeError, match="named twice"):
        score(first, first / ".." / "renders")
