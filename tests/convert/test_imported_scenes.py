"""The other commands, on imported scenes."""

import json
import subprocess
import sys

import numpy as np
import other_data_sets as other
import pytest
from PIL import Image

import charge
from charge.data.modalities import write_modality


def command(*arguments):
    line = [sys.executable, "-m", "charge", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


def test_dycheck_from_import_to_its_masked_psnr(tmp_path):
    source, scene = other.write_dycheck(tmp_path / "apple"), tmp_path / "scene"
    assert "task default, 64x48" in command("import", source, "--out", scene).stdout
    expected, rng = [], np.random.default_rng(0)
    for id_ in json.loads((source / "splits/val.json").read_text())["frame_names"]:
        truth = np.array(Image.open(source / f"rgb/2x/{id_}.png")).astype(int)
        mask = np.array(Image.open(source / f"covisible/2x/val/{id_}.png"))[..., None] / 255
        render = (truth + rng.normal(size=truth.shape) * (40 - 37 * mask)).clip(0, 255).astype(np.uint8)
        other.save(tmp_path / f"renders/cam{id_[0]}/frame_{id_[3:]}.png", render)
        squares = ((render - truth) / 255) ** 2 * mask
        expected.append(-10 * np.log10(squares.sum() / (3 * mask.sum())))
    done = command("score", scene, tmp_path / "renders", "--task", "default", "--metrics", "psnr", "--json")
    result = json.loads(done.stdout)
    assert result["summary"]["psnr_covisible"] == pytest.approx(np.mean(expected), abs=1e-4)
    assert result["summary"]["psnr"] < np.mean(expected) - 10 and result["coverage"]["complete"]


def test_a_part_is_marked_as_one(tmp_path):
    source = other.write_nerfies(tmp_path / "source", 13)
    for out, frames, complete in (("whole", None, True), ("part", slice(0, 3), False)):
        scene = charge.import_scene(source, tmp_path / out, frames=frames)
        result = charge.run("nearest", scene, "default", tmp_path / f"{out} run", metrics="psnr,fov_overlap")
        assert result.coverage.complete == complete and "fov_overlap" not in result.summary


def test_holes_in_depth_are_no_fault_but_a_wrong_unit_is(tmp_path):
    source = other.write_nerfstudio(tmp_path / "source", size=(128, 96))
    scene = charge.import_scene(source, tmp_path / "scene")
    task = scene.task("default")
    noise = np.random.default_rng(0).uniform(0.97, 1.03, len(task.train))  # as a sensor's
    for view, gain in zip(task.train, noise, strict=True):
        write_modality(view.path(), "depth", gain * view.depth())
    report = charge.check_scene(scene)
    assert report.ok and report.rules["depth-across-cameras"] == "passed"
    assert charge.describe(scene).scenes[0].tasks["default"].fov_overlap is None
    result = charge.score(task, lambda camera, time: np.zeros((96, 128, 3)), metrics="psnr,fov_overlap")
    assert list(result.summary) == ["psnr"]

    other.edit(source / "transforms.json", lambda file: file.update(applied_scale=0.5))
    report = charge.check_scene(charge.import_scene(source, tmp_path / "halved"))
    assert report.rules["depth-across-cameras"] == "failed"


def test_check_wants_each_side_to_have_only_its_own_annotations(tmp_path):
    scene = charge.import_scene(other.write_dycheck(tmp_path / "source"), tmp_path / "scene")
    assert charge.check_scene(scene).ok
    (lost := scene.task("default").test[1].path("covisibility")).unlink()
    assert [problem.files for problem in charge.check_scene(scene).problems] == [[str(lost)]]
    with pytest.raises(charge.ChargeError, match=r"unknown task 'dense'.*tasks: default"):
        scene.task("dense")
