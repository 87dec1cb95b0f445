"""The ordinary habits and mistakes of a plug-in's author must neither spoil a result nor lose work."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import charge
from charge import ChargeError
from charge.methods.settings import as_json, resolve_settings, restored_settings
from charge.methods.source_code import source_files
from charge.workflows import fitting

PLAIN = """
import numpy as np
from shades import LEVEL

class Method:
    def fit(self, train):
        self.level = LEVEL

    def render(self, camera, time):
        assert time < 4.22  # the last frame
        return np.full((camera.height, camera.width, 3), self.level, np.uint8)
"""
SAVING = """
    def save(self, folder):
        np.save(folder / "level", self.level)

    def load(self, folder):
        self.level = np.load(folder / "level.npy")
"""


class Learning:
    level = 0

    def fit(self, train):
        self.level = 77

    def render(self, camera, time):
        return np.full((camera.height, camera.width, 3), self.level, np.uint8)

    def save(self, folder):
        (folder / "level").write_text(str(self.level))

    @classmethod
    def load(cls, folder):
        loaded = cls()
        loaded.level = int((folder / "level").read_text())
        return loaded


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def run(tiny_scene, out):
    return lambda method, **options: charge.run(method, tiny_scene, "dense", out, metrics="psnr", **options)


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Write a plug-in and the module that it imports, as if for a new process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source, level):
        Path("edited.py").write_text(source)
        Path("shades.py").write_text(f"LEVEL = {level}")
        for name in ("edited", "shades"):
            sys.modules.pop(name, None)
        return "edited:Method"

    return write


def levels(out):
    return {Image.open(path).getpixel((0, 0))[0] for path in out.glob("renders/*/*.png")}


def mended(source):
    return source.replace("4.22", "9")


def test_edited_code_is_never_given_the_old_codes_renders_or_result(run, out, written):
    with pytest.raises(AssertionError):
        run(written(PLAIN, 10))
    assert levels(out) == {10}
    first = run(written(mended(PLAIN), 20))
    assert levels(out) == {20}
    assert run(written(mended(PLAIN).replace("\n", "\r\n"), 20)).views == first.views
    with pytest.raises(ChargeError, match=r"code of edited:Method has changed.*result\.json"):
        run(written(mended(PLAIN), 30))
    assert levels(out) == {20} and (out / "result.json").exists()


def test_a_model_that_older_code_fitted_is_kept_only_on_request(run, out, written):
    with pytest.raises(AssertionError):
        run(written(PLAIN + SAVING, 10))
    with pytest.raises(ChargeError, match="--keep-model"):
        run(written(mended(PLAIN) + SAVING, 20))
    assert run("edited:Method", keep_model=True).coverage.complete and levels(out) == {10}
    assert run("edited:Method").coverage.complete


def test_a_plug_ins_files_are_its_package_and_what_it_imports_beside_it(tmp_path, monkeypatch):
    files = {
        "lab/__init__.py": "",
        "lab/method.py": "class Method:\n  def fit(self):\n    import os, helper\n    from tools import io",
        "lab/layers.py": "",
        "helper.py": "import json as j, deeper",
        "deeper.py": "",
        "tools/io.py": "",
    }
    for name, text in (files | {"plots.py": "", "tools/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert source_files(importlib.import_module("lab.method").Method) == sorted(tmp_path / f for f in files)


def test_a_file_that_a_library_hides_is_named(run, written):
    Path("random.py").write_text(PLAIN)
    with pytest.raises(ChargeError, match=r"hides your random\.py"):
        run("random:Method")


def test_a_load_that_returns_a_new_model_is_used(run, out):
    first = run(Learning)
    for path in out.glob("renders/*/*"):
        path.unlink()
    assert run(Learning).views == first.views and levels(out) == {77}
    camera = charge.Camera(np.eye(3), np.eye(4), 2, 2)
    assert (charge.load_run(out, Learning).render(camera, 0) == 77).all()


def test_a_saved_models_grey_image_is_filmed_and_a_transposed_one_is_named(run, out):
    run(Learning)
    trained, camera = charge.load_run(out, Learning), charge.Camera(np.eye(3), np.eye(4), 8, 6)
    trained.method.render = lambda *_: torch.full((6, 8), 0.2)
    np.testing.assert_array_equal(trained.render(camera, 0), np.full((6, 8, 3), 51))
    trained.method.render = lambda *_: torch.zeros(3, 6, 8)
    with pytest.raises(ChargeError, match=r"shape \(3, 6, 8\)"):
        trained.render(camera, 0)


def test_a_load_that_forgets_something_is_refused(run, out):
    forgetful = type("Forgetful", (Learning,), {"load": lambda self, folder: None})
    run(forgetful)
    min(out.glob("renders/*/*")).unlink()
    with pytest.raises(ChargeError, match="Make save and load cover"):
        run(forgetful)
    assert levels(out) == {77}


def test_a_failing_save_does_not_lose_the_fit(run, out, capsys):
    result = run(type("Careless", (Learning,), {"save": lambda self, path: path.write_text("77")}))
    assert levels(out) == {77} and result.method.model_size_mb is None
    assert "IsADirectoryError" in capsys.readouterr().err and not (out / "model").exists()


def test_an_interrupted_noisy_method_ends_as_an_unbroken_one_with_all_its_time(run, out, monkeypatch):
    clock, stop_at = [0.0], [3.0]
    monkeypatch.setattr(fitting, "monotonic", lambda: clock[0])

    class Noisy(Learning):
        def render(self, camera, time):
            if clock == stop_at:
                stop_at.clear()
                raise KeyboardInterrupt
            clock[0] += 1
            return torch.rand(camera.height, camera.width, 3)

    with pytest.raises(KeyboardInterrupt):
        run(Noisy)
    resumed = run(Noisy)
    out.rename(out.with_name("resumed"))
    assert run(Noisy).views == resumed.views and resumed.method.render_s == 6


def test_a_method_may_change_the_working_directory(tiny_scene, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    moving = type("Moving", (Learning,), {"__init__": lambda self: os.chdir(tmp_path / "elsewhere")})
    result = charge.run(moving, tiny_scene.name, "dense", "run", metrics="psnr")
    assert levels(tmp_path / "run") == {77} and result.provenance.scene_path == str(tiny_scene)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports it")
def test_a_runs_peak_of_memory_is_its_own(tiny_scene, tmp_path):
    class Hungry(Learning):
        def __init__(self):
            self.weights = np.ones(50_000_000, np.uint8)

        def fit(self, train):
            np.ones(100_000_000, np.uint8)

    peaks_mb = [
        charge.run(
            method, tiny_scene, "dense", tmp_path / method.__name__, metrics="psnr"
        ).method.peak_memory_mb
        for method in (Hungry, Learning)
    ]
    assert peaks_mb == pytest.approx([150, 0], abs=20)


@pytest.mark.parametrize(("used", "device"), [(0, "cpu"), (1, "card 1")])
def test_the_device_is_the_card_that_the_method_itself_used(run, monkeypatch, used, device):
    allocations = [40, 0]  # LPIPS has been on the first
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "memory_stats", lambda i: {"allocation.all.allocated": allocations[i]})
    monkeypatch.setattr(torch.cuda, "get_device_name", "card {}".format)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda _: None)
    method = type("Using", (Learning,), {"fit": lambda self, train: allocations.__setitem__(1, used)})
    assert run(method).method.device == device


def test_torch_is_seeded_although_it_is_imported_late(tiny_scene, tmp_path):
    source = mended(PLAIN).replace(
        "self.level = LEVEL", "import torch; print(torch.initial_seed()); self.level = 1"
    )
    (tmp_path / "late.py").write_text(source.replace("from shades import LEVEL", ""))
    options = ["--task", "dense", "--metrics", "psnr", "--seed", "4711", "--out", "run", "--json"]
    command = [sys.executable, "-m", "charge", "run", "late:Method", tiny_scene, *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "4711" in done.stderr.split() and json.loads(done.stdout)["method"]["seed"] == 4711


class Configurable:
    def __init__(
        self, flag=None, far=np.inf, sizes=(1, 2), folder: Path | None = None, name="a", device="cpu"
    ):
        pass


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("flag", "False", False),
        ("flag", "None", None),
        ("flag", ".5", 0.5),
        ("flag", "a b", "a b"),
        ("far", "inf", np.inf),
        ("sizes", "(3, 4)", (3, 4)),
        ("folder", "a/b", Path("a/b")),
        ("name", "1_0", "1_0"),
    ],
)
def test_a_setting_may_be_written_as_in_python_and_is_restored_from_its_record(key, text, value):
    settings = resolve_settings(Configurable, "quick", "dense", {key: text}, seed=0, device="cuda")
    assert settings[key] == value and type(settings[key]) is type(value)
    assert restored_settings(Configurable, as_json(settings), None) == settings | {"device": "cpu"}


def test_a_recorded_setting_that_the_class_has_lost_is_named():
    with pytest.raises(ChargeError, match="Learning has no setting 'width'"):
        restored_settings(Learning, {"width": 3}, None)
