"""Reading and planning a suite. Nothing here runs a job."""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import charge
from charge import ChargeError
from charge.methods.registry import find_method
from charge.methods.settings import resolve_settings
from charge.render.blender.shots import SHOTS
from charge.workflows.bench import costs
from charge.workflows.bench.scenes import RELEASE_FRAMES
from charge.workflows.bench.suite import read_suite
from charge.workflows.cluster.splitting import part_count

SUITES = Path(__file__).parents[2] / "suites"
SHOT = "[shots.robot]\n"
RUNS = '[[runs]]\ntasks = ["dense"]\nmethods = ["nearest"]\n'
STATIC = '[[static]]\ntasks = ["dense"]\nmodels = ["colmap"]\n'
SLURM = "[slurm]\nworkers = 4\ncores = 8\nmemory_gb = 32\n"


@pytest.fixture
def plan(tmp_path):
    def plan(text, dry_run=True):
        (tmp_path / "suite.toml").write_text(text)
        return charge.bench(tmp_path / "suite.toml", tmp_path / "out", dry_run=dry_run)

    return plan


@pytest.mark.parametrize(
    ("text", "key", "cause"),
    [
        ("retrys = 1\n" + SHOT + RUNS, "retrys", "no such key.*retries"),
        ('metrics = ["psnr", "fid"]\n' + SHOT + RUNS, "metrics", "no metric 'fid'"),
        ("seeds = [-1]\n" + SHOT + RUNS, "seeds[0]", ">= 0"),
        ('lpips_weights = "nowhere"\n' + SHOT + RUNS, "lpips_weights", "missing"),
        ('download = ["050_013"]\n' + RUNS, "download[0]", "050_0130"),
        ('folders = ["nowhere"]\n' + RUNS, "folders[0]", "not a folder"),
        (
            'download = ["050_0130"]\n[shots.050_0130]\nsource = "robot"\n' + RUNS,
            "shots.050_0130",
            "also named",
        ),
        ('[shots."../up"]\nsource = "robot"\n' + RUNS, "shots.../up", "regex"),
        ("[shots.robbot]\n" + RUNS, "shots.robbot.source", "no shot"),
        (SHOT + 'size = "big"\n' + RUNS, "shots.robot.size", "WIDTHxHEIGHT"),
        ("[render]\nsamples = 0\n" + SHOT + RUNS, "render.samples", "from 1"),
        (SHOT + 'samples = "8"\n' + RUNS, "shots.robot.samples", "Expected `int`"),
        (SHOT + 'frames = "144:150"\n' + RUNS, "shots.robot.frames", "within 0:144"),
        (SHOT + 'cameras = "Sparse*"\n' + RUNS, "shots.robot.cameras", "matches no camera"),
        (SHOT + 'cameras = "DenseTest*"\n' + RUNS, "runs[0].tasks", "lacks training"),
        (SHOT + 'rig = "rig.toml"\n' + RUNS, "shots.robot.rig", "missing"),
        (SHOT + "at = [1, 2]\n" + RUNS, "shots.robot.at", "set"),
        (SHOT, "runs", "nothing to run"),
        (RUNS, "shots", "no scene"),
        (SHOT + '[[runs]]\ntasks = ["dense"]\n', "runs[0].methods", "missing"),
        (SHOT + RUNS + RUNS.replace("nearest", "4gds"), "runs[1].methods", "no method '4gds'"),
        (SHOT + RUNS.replace("dense", "sparse"), "runs[0].tasks", "sparse-3"),
        (SHOT + RUNS.replace("dense", "default"), "runs[0].tasks", "no task in robot"),
        (SHOT + RUNS + 'scenes = ["meadow"]\n', "runs[0].scenes", "Choose from: robot"),
        (SHOT + RUNS + 'preset = "best"\n', "runs[0].preset", "quick, paper"),
        (SHOT + RUNS + "settings = {steps = 5}\n", "runs[0].settings", "no setting 'steps'"),
        (SHOT + RUNS.replace("nearest", "stg") + "settings = {steps = 0}\n", "runs[0].settings", "steps=0"),
        (SHOT + RUNS + 'settings = {device = "cuda:1"}\n', "runs[0].settings.device", "`gpu`"),
        (SHOT + RUNS + 'frames = "200:300"\n', "runs[0].frames", "within 0:144"),
        (SHOT + RUNS + "downscale = 900\n", "runs[0].downscale", "1 to 858"),
        (SHOT + RUNS + 'side_inputs = ["rgb"]\n', "runs[0].side_inputs", "depth"),
        (SHOT + RUNS + RUNS, "runs[1]", "repeats.*label"),
        (SHOT + RUNS + f"seeds = {list(range(100_001))}\n", "runs[0]", "over 100,000"),
        (SHOT + RUNS + "cores = 9\n" + SLURM, "runs[0]", "9 cores.*more than 8 cores"),
        (SHOT + RUNS + "gpu = true\n" + SLURM, "runs[0]", "GPU, and no worker"),
        (SHOT + RUNS + SLURM + 'queue = "a"\n', "slurm.queue", "partition"),
        (SHOT + RUNS + SLURM + 'partition = "a\\nb"\n', "slurm.partition", "regex"),
        (SHOT + STATIC + 'protocol = "mine"\n', "static[0].protocol", "off-the-grid"),
        (SHOT + STATIC.replace("colmap", "stg"), "static[0].models", "vggt"),
    ],
    ids=lambda value: value if len(value) < 30 and "\n" not in value else "",
)
def test_a_mistake_is_named_by_its_key_before_anything_is_written(plan, tmp_path, text, key, cause):
    with pytest.raises(ChargeError, match=rf"suite\.toml: `{re.escape(key)}`: .*{cause}"):
        plan(text, dry_run=False)
    assert not (tmp_path / "out").exists()


def test_a_newer_suite_and_a_folder_of_other_things_are_refused(plan, tmp_path):
    with pytest.raises(ChargeError, match="format version 2"):
        plan("format_version = 2\nnew = 1\n")
    (tmp_path / "out/runs").mkdir(parents=True)
    with pytest.raises(ChargeError, match="did not make"):
        plan(SHOT + RUNS, dry_run=False)


def test_the_paper_suite_has_each_cell_of_tables_3_to_5_on_all_eight_scenes(tmp_path):
    runs = read_suite(SUITES / "paper.toml", tmp_path).runs
    rows = Counter((run.static, run.task, run.method) for run in runs)
    assert set(rows.values()) == {8}
    kinds = Counter("static" if static else task.partition("-")[0] for static, task, _ in rows)
    assert kinds == {"dense": 3, "mono": 16, "sparse": 9, "static": 16}
    assert {run.options["preset"] for run in runs} == {"paper"}
    assert sum(RELEASE_FRAMES.values()) * 80 == 185_600


@pytest.mark.parametrize(("name", "jobs"), [("paper", 8 + 224 + 128), ("small", 5 + 29)])
def test_a_dry_run_writes_nothing_and_loads_neither_torch_nor_numba(tmp_path, name, jobs):
    command = [sys.executable, "-X", "importtime", "-m", "charge", "bench", SUITES / f"{name}.toml"]
    done = subprocess.run([*command, "--dry-run", "--json"], cwd=tmp_path, capture_output=True, text=True)
    summary = json.loads(done.stdout)
    assert [job["state"] for job in summary["jobs"]] == ["to do"] * jobs
    assert summary["expected_s"] >= sum(job["expected_s"] for job in summary["jobs"]) / (summary["slots"] + 1)
    assert not re.search(r"\| +(torch|numba)$", done.stderr, re.MULTILINE)
    assert not any(tmp_path.iterdir())


def test_the_forecast_matches_the_measured_full_size_view(plan):
    """141 s on two cores, and 17.7 MB."""
    scene, _ = plan(SHOT + 'frames = "0:100"\ncores = 2\n' + RUNS + SLURM).jobs
    assert scene.expected_s / 4100 == pytest.approx(141, rel=0.05)
    assert scene.expected_bytes / 4100 == pytest.approx(17.7e6, rel=0.05)


def test_the_tables_that_spare_the_plan_an_import_agree_with_their_sources():
    for name, schedule in costs.PAPER_SCHEDULES.items():
        method, _, kind = name.partition("/")
        settings = resolve_settings(find_method(method), "paper", kind or "dense", {}, 0)
        assert (settings["steps"], settings.get("batch", find_method(method).batch)) == schedule, name
    assert find_method("stg").chunk_frames == costs.STG_CHUNK_FRAMES


def test_a_built_in_shot_that_does_not_state_its_length_is_planned_by_a_guess(plan, monkeypatch):
    monkeypatch.setitem(SHOTS, "courtyard", "A module without FRAMES")
    assert "length of courtyard is not known" in plan("[shots.courtyard]\n" + RUNS).notes[0]


def test_a_suite_saved_on_windows_finds_its_scene(tiny_scene, tmp_path):
    text = f"folders = ['.\\{tiny_scene.name}\\']\n{RUNS}".replace("\n", "\r\n")
    (tmp_path / "suite.toml").write_bytes(text.encode("utf-8-sig"))
    assert [run.scene for run in read_suite(tmp_path / "suite.toml", tmp_path / "out").runs] == [tiny_scene]


def test_without_dask_the_remedy_is_named(plan, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ChargeError, match=r"pip install .charge-bench\[cluster\]"):
        plan(SHOT + RUNS)


@given(st.integers(1, 10**6), st.floats(0, 1e8), st.integers(1, 1000))
def test_parts_fill_whole_rounds_and_none_is_empty(views, seconds, at_once):
    count = part_count(views, seconds, at_once)
    assert 1 <= count <= views
    assert count == views or count % at_once == 0
