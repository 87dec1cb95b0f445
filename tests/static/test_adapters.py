import http.server
import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from splat_scene import SIZE, moved_poses, random_splats, similarity, write_splat_scene

import charge
from charge.data.splats import read_splats
from charge.data.transforms import write_transforms

HERE = Path(__file__).parent
MODULES = {
    "vggt": ["vggt/models/vggt", "vggt/utils/pose_enc", "vggt/utils/load_fn"],
    "pi3": ["pi3/models/pi3", "pi3/utils/basic"],
    "anysplat": ["src/model/model/anysplat", "src/model/encoder/vggt/utils/load_fn"],
    "worldmirror": ["src/models/models/worldmirror", "src/utils/inference_utils"],
}
TERMS = {"anysplat": 25, "worldmirror": 1}


@pytest.fixture(autouse=True)
def no_settings_file(monkeypatch, tmp_path):
    monkeypatch.delenv("CHARGE_MODELS", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))


def set_up(root, name, **config):
    """A scene, and a stand-in that knows it. The scene's world is a similarity of the stand-in's."""
    splats = random_splats(TERMS.get(name, 1))
    task = charge.open_scene(write_splat_scene(root / "scene", splats)).task("dense")
    views, weights, checkout = [*task.train, *task.test], root / "the weights", root / "check out"
    for module in MODULES[name]:
        (checkout / module).parent.mkdir(parents=True, exist_ok=True)
        (checkout / f"{module}.py").write_text("from stand_in import *")
    shutil.copy(HERE / "stand_in.py", checkout)
    weights.mkdir()
    np.savez(
        weights / "truth.npz",
        paths=[str(view.path()) for view in views],
        poses=[view.camera.world_from_camera for view in views],
        unit_K=[view.camera.K / [[SIZE[0]], [SIZE[1]], [1]] for view in views],
        is_target=np.arange(len(views)) >= len(task.train),
        scale=0.25,
        **vars(splats),
    )
    save_file({"weight": np.zeros(1)}, weights / "model.safetensors")
    (weights / "config.json").write_text(json.dumps(config))
    (root / "scene/Sparse").mkdir()
    for file, side in [
        ("Dense/transforms_train", task.train),
        ("Dense/transforms_test", task.test),
        ("Sparse/transforms_train_3views", task.train[:3]),
        ("Sparse/transforms_test", task.test),
    ]:
        records = {}
        for view in side:
            view.camera.world_from_camera[:] = moved_poses(view.camera.world_from_camera, similarity(5))
            records[view.camera_name] = [(view.frame, view.camera, f"../Dense/{view.name}")]
        write_transforms(root / "scene" / f"{file}.json", records)
    return {"python": sys.executable, "checkout": str(checkout), "weights": str(weights)}


def run(root, name, settings, task="dense"):
    return charge.run_static(
        name, root / "scene", task, root / "run", settings=settings, metrics="psnr", device="cpu"
    )


@pytest.mark.parametrize("name", MODULES)
def test_the_truth_in_a_models_own_conventions_is_perfect(tmp_path, name):
    settings = set_up(tmp_path, name)
    for result in run(tmp_path, name, settings, ["sparse-3", "dense"]):
        summary = result.summary
        assert (summary["auc_5"], summary["delta_1_25"]) == (1, 1) and summary["abs_rel"] < 1e-5
        views = [value for key, value in summary.items() if key.startswith("nvs")]
        assert len(views) == 2 * (name in TERMS) and all(psnr > 65 for psnr in views)
        assert "Licence" in result.notes[-1] and 0 < result.method.peak_memory_mb < 200
    assert (Path(settings["weights"]) / "loads").read_text() == "x"
    stored = np.load(tmp_path / "run/dense/predictions/frame_0007.npz")
    if name != "pi3":
        true_K = charge.open_scene(tmp_path / "scene").task("dense").train[0].camera.K
        assert stored["K"][0] == pytest.approx(true_K, rel=1e-5)


def test_the_command_takes_the_settings_file_and_refuses_other_weights(tmp_path):
    set_up(tmp_path, "pi3")
    (tmp_path / "charge").mkdir()
    text = f"[pi3]\npython = '{sys.executable}'\ncheckout = '../check out'\nweights = '../the weights'\n"
    (tmp_path / "charge/models.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    command = [sys.executable, "-m", "charge", "run-static", "pi3", tmp_path / "scene", "--task", "dense"]
    command += ["--out", tmp_path / "run", "--json"]
    assert (
        json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["summary"]["auc_5"] == 1
    )
    save_file({"weight": np.ones(1)}, tmp_path / "the weights/model.safetensors")
    assert "its --set weights was" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_wrong_set_up_gets_its_remedy(tmp_path):
    settings = set_up(tmp_path, "vggt")
    for changes, message in [
        ({"python": None}, r"not set up.*\[vggt\].*44b3afb.*non-commercial"),
        ({"python": str(tmp_path)}, "not a program"),
        ({"python": "~envs/vggt/bin/python"}, "~envs.*not a program"),
        ({"checkout": str(tmp_path)}, "has no vggt/models/vggt.py"),
        ({"weights": str(tmp_path)}, "config.json is missing.*--weights"),
    ]:
        with pytest.raises(charge.ChargeError, match=message):
            run(tmp_path, "vggt", settings | changes)
    save_file({"other": np.zeros(1)}, tmp_path / "the weights/model.safetensors")
    with pytest.raises(charge.ChargeError, match="lacks 100% of this network's parameters"):
        run(tmp_path, "vggt", settings)
    (tmp_path / "check out/vggt/utils/load_fn.py").write_text("import absent_library")
    with pytest.raises(charge.ChargeError, match=r"absent_library.*Finish installing"):
        run(tmp_path, "vggt", settings)


@pytest.mark.parametrize("fault", ["gpu", "killed"])
def test_too_little_memory_gets_its_remedy(tmp_path, fault):
    with pytest.raises(charge.ChargeError, match=r"memory.*fewer views"):
        run(tmp_path, "vggt", set_up(tmp_path, "vggt", fault=fault))


class GatedHub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(403)
        self.send_header("X-Error-Code", "GatedRepo")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_HEAD


@pytest.mark.parametrize(
    ("offline", "message"), [("0", "Accept its terms"), ("1", "Connect to huggingface.co")]
)
def test_weights_that_cannot_be_fetched_get_their_remedy(tmp_path, monkeypatch, offline, message):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), GatedHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_OFFLINE", offline)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with pytest.raises(charge.ChargeError, match=message):
            run(tmp_path, "vggt", set_up(tmp_path, "vggt") | {"weights": None})
        hub.shutdown()


@pytest.mark.parametrize("name", MODULES)
def test_the_makers_code_with_a_tiny_random_network(tmp_path, name):
    path = os.environ.get("CHARGE_TEST_MODELS")
    entry = tomllib.loads(Path(path).read_text()).get(name) if path else None
    if not entry:
        pytest.skip(f"set CHARGE_TEST_MODELS to a models.toml with the absolute paths of {name}")
    tiny, python = [entry["python"], str(HERE / "tiny_networks.py")], tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {shlex.join(tiny)} "$@"\n')
    python.chmod(0o755)
    subprocess.run([*tiny, "--save", tmp_path, name], cwd=entry["checkout"], check=True)
    write_splat_scene(tmp_path / "scene", random_splats(), sources=[(-9, 8), (9, 14)], size=(400, 30))
    result = run(
        tmp_path, name, {"python": str(python), "checkout": entry["checkout"], "weights": str(tmp_path)}
    )
    assert len(result.summary) == 5 + 2 * (name in TERMS) and np.isfinite(list(result.summary.values())).all()
    assert not result.failures["unrecovered_cameras"] and not result.failures["unusable_intrinsics"]
    stored = np.load(tmp_path / "run/predictions/frame_0007.npz")
    size = {"pi3": (126, 1848), "anysplat": (28, 448)}.get(name, (42, 518))
    assert stored["depth"].shape[1:] == size
    if name in TERMS:
        # Even at random, its Gaussians are its pixels, lifted by its own cameras. That tests our conventions.
        camera = charge.Camera(stored["K"][0], stored["world_from_camera"][0], 400, 30)
        pixels, depth_z = camera.project(read_splats(tmp_path / "run/predictions/frame_0007.ply").means)
        own_pixels = pixels / [400, 30] * size[::-1]
        on_grid = np.abs(own_pixels - own_pixels.round()).max(axis=1) < 0.01
        assert on_grid.sum() > (0.9 if name == "anysplat" else 0.05) * np.prod(size)
        if name == "anysplat":
            assert depth_z[: np.prod(size)] == pytest.approx(stored["depth"][0].ravel(), rel=1e-3)
