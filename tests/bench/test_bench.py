"""`charge bench` on its own local cluster: what is redone, what is kept, and what a failure leaves."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest
from local_hub import hub  # noqa: F401 (a fixture)
from loopback_cluster import wait_until
from made_results import read_table
from PIL import Image
from tiny_scene import FIRST, FRAMES, TEST, truth, write_scene

import charge
from charge import ChargeError
from charge.workflows.bench.stamps import Stamps

pytestmark = pytest.mark.cluster

PLUG_INS = """
import os, pathlib, time
import numpy as np
import offset_of_the_study

print("imported")

class Flat:
    def __init__(self, level: int = 100, seed=0):
        self.level = level + seed + offset_of_the_study.OFFSET

    def fit(self, train):
        with open("fits", "a") as fits:
            print(self.level, file=fits)

    def render(self, camera, seconds):
        return np.full((camera.height, camera.width, 3), self.level, np.uint8)

    def save(self, folder):
        (folder / "weights.json").write_text("not JSON, whatever its name")

    def load(self, folder): ...

class Broken(Flat):
    def fit(self, train):
        super().fit(train)
        print("the last words")
        assert os.path.exists("mended"), "a bug"

class Patient(Flat):
    def fit(self, train):
        super().fit(train)
        while not os.path.exists("go"):
            time.sleep(0.05)
"""


class Study:
    def __init__(self, folder, name):
        self.folder, self.out, self.module = folder, folder / "out", name
        self.scene = write_scene(folder / "wall [1]")
        (folder / f"{name}.py").write_text(PLUG_INS)
        (folder / "offset_of_the_study.py").write_text("OFFSET = 0")

    def write(self, *classes, more=""):
        methods = json.dumps([f"{self.module}:{name}" for name in classes])
        text = f'folders = ["wall [1]"]\nretries = 1\n[[runs]]\ntasks = ["dense"]\nmethods = {methods}\n'
        (self.folder / "suite.toml").write_text(
            text + (more if "metrics" in more else f'metrics = ["psnr"]\n{more}')
        )

    def bench(self, **options):
        return charge.bench(self.folder / "suite.toml", self.out, **options)

    def start(self, *python_options):
        python = [sys.executable, *python_options]
        command = [*python, "-m", "charge", "bench", self.folder / "suite.toml", "--out", self.out]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def fits(self):
        """The levels that were fitted since the last call."""
        path = self.folder / "fits"
        levels = sorted(map(int, path.read_text().split())) if path.exists() else []
        path.unlink(missing_ok=True)
        return levels


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return Study(tmp_path, f"plug_ins_{tmp_path.name}")


@pytest.fixture
def reports(monkeypatch):
    """The pages take seconds to draw, and another test draws them. This lists what each was asked to hold."""
    calls = []
    monkeypatch.setattr(
        charge, "write_report", lambda results, out, **_: calls.append(results), raising=False
    )
    return calls


def psnr_of(summary):
    return [json.loads(path.read_text())["summary"]["psnr"] for path in summary.results]


def flat_psnr(level):
    errors = [np.mean((truth(camera, frame) - float(level)) ** 2) for camera in TEST for frame in FRAMES]
    return pytest.approx(np.mean(10 * np.log10(255**2 / np.array(errors))), abs=1e-6)


def states(summary):
    return [job.state for job in summary.jobs]


def test_only_what_is_new_or_changed_is_fitted_and_nothing_is_lost(study, reports):
    study.write("Flat")
    assert (psnr_of(study.bench()), study.fits()) == ([flat_psnr(100)], [100])
    assert states(study.bench()) == states(study.bench(dry_run=True)) == ["done before"]
    assert len(reports) == 1

    study.write("Flat", more="seeds = [0, 7]")
    assert states(study.bench(dry_run=True)) == ["done before", "to do"]
    assert (psnr_of(study.bench()), study.fits()) == ([flat_psnr(100), flat_psnr(107)], [107])

    study.write("Flat", more='metrics = ["psnr", "ssim"]')
    assert "ssim" in json.loads(study.bench().results[0].read_text())["summary"]
    assert study.fits() == []

    study.write("Flat", more="settings = {level = 50}")
    assert (psnr_of(study.bench()), study.fits()) == ([flat_psnr(50)], [50])
    (earlier,) = (study.out / "superseded").rglob("result.superseded")
    assert json.loads(earlier.read_text())["summary"]["psnr"] == flat_psnr(100)

    (study.folder / "offset_of_the_study.py").write_text("OFFSET = 10")
    assert (psnr_of(study.bench()), study.fits()) == ([flat_psnr(60)], [60])


def test_changed_data_and_cut_files_are_noticed_and_mere_dates_cost_no_fit(study, reports):
    study.write("Flat")
    run = study.bench().results[0].parent
    study.fits()

    os.utime(study.scene / "Dense" / FIRST)
    os.truncate(run / "renders" / FIRST, 50)
    os.truncate(run / "result.json", 50)
    assert (psnr_of(study.bench()), study.fits()) == ([flat_psnr(100)], [])

    os.truncate(run / "model/weights.json", 5)
    assert (states(study.bench()), study.fits()) == (["done"], [100])

    Image.fromarray(truth("another", 0)).save(study.scene / "Dense" / FIRST)
    assert psnr_of(study.bench()) != [flat_psnr(100)]
    assert study.fits() == [100]


def test_a_stamp_sees_through_links_and_past_what_it_cannot_read(tmp_path):
    (tmp_path / "scene").mkdir()
    (tmp_path / "blob").write_text("one")
    for name, target in (("image.png", "../blob"), ("broken", "nowhere"), ("circle", "circle")):
        (tmp_path / "scene" / name).symlink_to(target)
    before = Stamps().of([tmp_path / "scene"])
    (tmp_path / "scene/.charge-lock").touch()
    assert Stamps().of([tmp_path / "scene"]) == before
    (tmp_path / "blob").write_text("another")
    assert Stamps().of([tmp_path / "scene"]) != before


def test_a_failure_is_retried_and_shown_while_the_rest_finish(study, reports):
    study.write("Broken", "Flat")
    command = study.start()
    _, said = command.communicate()
    assert command.returncode == 1
    assert study.fits() == [100] * 3
    assert "Broken/seed-0 failed: AssertionError: a bug" in said and "| the last words" in said
    assert "1 of 2 jobs did not finish" in said.splitlines()[-1]
    (hole,) = json.loads((study.out / "holes.json").read_text())["holes"]
    assert (hole["method"], hole["scene"], hole["seed"]) == (f"{study.module}:Broken", "wall [1]", 0)
    assert "a bug" in (study.out / "report/index.html").read_text()

    (study.folder / "mended").touch()
    assert (states(study.bench()), study.fits()) == (["done", "done before"], [100])
    assert json.loads((study.out / "holes.json").read_text())["holes"] == []

    _, said = study.start("-X", "importtime").communicate()
    assert "All 2 jobs are already done" in said
    assert not re.search(r"^imported$|\| +(distributed|matplotlib|numba|scipy|torch)$", said, re.MULTILINE)


def test_a_labelled_job_that_fails_is_a_hole_beside_its_namesake(study):
    more = f'[[runs]]\ntasks = ["dense"]\nmethods = ["{study.module}:Flat"]\nmetrics = ["psnr"]\n'
    study.write("Flat", more=f'metrics = ["psnr"]\n{more}label = "loud"\nsettings = {{level = 300}}')
    assert states(study.bench()) == ["done", "failed"]
    rows = [(row["method"].partition(":")[2], row["status"]) for row in read_table(study.out / "report")]
    assert rows[:2] == [("Flat", "ranked"), ("Flat+loud", "incomplete")]


def test_a_running_command_keeps_others_out_and_listens_only_on_loopback(study):
    study.write("Patient")
    command = study.start()
    try:
        wait_until(lambda: (study.folder / "fits").exists() or command.poll() is not None, "the fit")
        with pytest.raises(ChargeError, match="Another command"):
            study.bench()
        processes = [psutil.Process(command.pid), *psutil.Process(command.pid).children(recursive=True)]
        assert {link.laddr.ip for it in processes for link in it.net_connections()} == {"127.0.0.1"}
    finally:
        command.terminate()
        _, said = command.communicate()
    assert command.returncode == 130 and "Traceback" not in said
    assert len(processes) == 3
    wait_until(lambda: not any(map(is_alive, processes)), "the job to end")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_release_is_downloaded_and_a_scene_that_fails_blocks_only_its_own_runs(study, reports, hub):  # noqa: F811
    hub.add_scene("050_0130", study.scene)
    shutil.rmtree(study.scene)
    study.write("Flat")
    suite = study.folder / "suite.toml"
    text = suite.read_text().replace('folders = ["wall [1]"]', 'download = ["010_0050", "050_0130"]')
    suite.write_text(text.replace("retries = 1", "retries = 0"))
    summary = study.bench()
    assert states(summary) == ["failed", "blocked", "done", "done"]
    assert "release/010_0050 failed: The release has no scene" in summary.jobs[1].reason
    assert psnr_of(summary) == [flat_psnr(100)] and reports == [summary.results]
    assert not any("depth" in path for path in hub.fetched())


def test_a_static_model_runs_beside_the_methods(study, reports):
    (study.folder / f"{study.module}.py").write_text(
        "import numpy as np, charge\n"
        "class Poses:\n"
        "    def predict(self, images):\n"
        "        poses = np.stack([np.eye(4)] * len(images))\n"
        "        poses[:, 0, 3] = 3 * np.arange(len(images))\n"
        "        return charge.Prediction(world_from_camera=poses)\n"
    )
    text = f'folders = ["wall [1]"]\n[[static]]\ntasks = ["dense"]\nmodels = ["{study.module}:Poses"]'
    (study.folder / "suite.toml").write_text(text)
    (result,) = study.bench().results
    assert json.loads(result.read_text())["summary"]["auc_5"] == 1
    assert states(study.bench()) == ["done before"]
