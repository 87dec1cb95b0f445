"""A hub that is busy, refuses or garbles, a folder that is in use, and the command."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download
from huggingface_hub.utils import _http
from local_hub import TOKEN, release_files
from local_hub import hub as hub

import charge
from charge import ChargeError
from charge.convert.download import client
from charge.data.files import locked
from charge.data.manifest import Manifest, write_manifest

SCENE = "050_0130"
IMAGE = "Dense/DenseTest_00_00/frame_0404.png"
COMMAND = sys.executable, "-P", "-m", "charge", "download", SCENE, "--task", "dense", "--frames", "0:1"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits that were asked for, none of which is sat out."""
    asked = []
    for module in (client, _http, file_download):
        monkeypatch.setattr(module, "time", SimpleNamespace(**vars(time) | {"sleep": asked.append}))
    return asked


@pytest.fixture(autouse=True)
def shard(hub, tiny_scene):
    return hub.add_scene(SCENE, tiny_scene)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "out" / SCENE


def download(root, **options):
    return charge.download(SCENE, root.parent, tasks="dense", **{"frames": slice(1)} | options)


def assert_sound(root, shard, count=10):
    """Every file in the folder is the release's: nothing is damaged, and nothing temporary is left."""
    held = release_files(SCENE, root)
    del held[f"Charge_v1_0/{SCENE}/download.json"]
    assert held.items() <= shard.files.items()
    assert len(held) == count


@pytest.mark.parametrize(
    "request_line", ["/api/models", "/api/datasets$", "tree.*Side_00", "HEAD.*png", "GET /cdn"]
)
@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_is_waited_out(hub, shard, root, pauses, request_line, status):
    hub.fail(request_line, status, times=2 if request_line in ("/api/models", "GET /cdn") else 9)
    download(root, threads=1, views="test", modalities="rgb")
    assert_sound(root, shard, 4)
    assert not hub.faults[0].times and max(pauses) >= 2


def test_the_wait_that_the_hub_names_is_kept(hub, root, pauses):
    hub.fail("GET /cdn", 429, times=1, RateLimit='"resolvers";r=0;t=120')
    download(root)
    assert len(pauses) == 1 and pauses[0] >= 120


def test_an_endless_limit_ends_after_its_window_and_the_next_run_resumes(hub, shard, root, pauses):
    hub.fail("Side_00/frame", 429)
    with pytest.raises(ChargeError, match=r"Side_00/frame_0404.png: .*HTTP 429.* same command"):
        download(root, threads=1)
    assert sum(pauses) > 300
    assert_sound(root, shard, 6)
    with pytest.raises(ChargeError, match="not a scene"):
        charge.open_scene(root)
    hub.faults.clear()
    hub.requests.clear()
    assert download(root).fetched_files == len(hub.fetched()) == 2
    assert_sound(root, shard)


@pytest.mark.parametrize("link", [False, True])
@pytest.mark.parametrize("kind", ["cut", "corrupt"])
def test_a_spoilt_transfer_is_repeated(hub, shard, root, kind, link):
    hub.fail(f"GET /cdn.*{IMAGE}", kind, times=9 if kind == "cut" else 2)
    hub.fail("tree.*Side_00", "cut", times=1)
    hub.fail("GET /datasets.*transforms_test", kind, times=1)
    download(root, link=link)
    assert_sound(root, shard)
    assert not any(fault.times for fault in hub.faults)


@pytest.mark.parametrize(
    ("kind", "message"), [("corrupt", "another checksum"), (404, "does not deliver"), ("cut", "failed")]
)
def test_a_file_that_never_arrives_is_named_and_never_appears(hub, shard, root, kind, message):
    hub.fail("GET /cdn.*Dense_00_01/frame_0404.png", kind)
    with pytest.raises(ChargeError, match=f"Dense_00_01/frame_0404.png.*{message}"):
        download(root, threads=1)
    # A broken connection stops everything. One bad file does not.
    assert_sound(root, shard, 2 if kind == "cut" else 7)


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[::-1]])
def test_a_rerun_repairs_only_what_is_damaged(hub, shard, root, damage):
    download(root)
    for name in (IMAGE, "Dense/transforms_test.json"):
        (root / name).write_bytes(damage((root / name).read_bytes()))
    hub.requests.clear()
    download(root)
    assert hub.fetched() == [f"{SCENE}/{IMAGE}"]
    assert_sound(root, shard)


def test_a_rerun_touches_no_sound_file(root):
    def stamps():
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in root.rglob("*.*")}

    download(root)
    before = stamps()
    download(root)
    assert stamps() == before


def test_two_versions_of_the_release_are_never_mixed(hub, shard, root):
    download(root)
    hub.upload("Charge-shard", {"README.md": b"A new commit, with the same images."})
    assert download(root).fetched_files == 0
    before = release_files(SCENE, root)
    hub.upload("Charge-shard", {f"Charge_v1_0/{SCENE}/{IMAGE}": b"rendered again"})
    with pytest.raises(ChargeError, match=f"{IMAGE} differs .* the release has changed"):
        download(root, frames=slice(2, 3))
    assert release_files(SCENE, root) == before


def test_another_repositorys_version_is_not_taken_for_a_repair(hub, shard, root):
    download(root)
    before = release_files(SCENE, root)
    hub.upload("Charge-again", shard.files | {f"Charge_v1_0/{SCENE}/{IMAGE}": b"rendered again"})
    with pytest.raises(ChargeError, match=f"{IMAGE} differs .* other repositories"):
        download(root, without="Charge-shard")
    assert release_files(SCENE, root) == before


def test_a_scene_is_not_fetched_again_inside_itself(root):
    download(root)
    with pytest.raises(ChargeError, match="the folder above it"):
        download(root / SCENE)


def test_a_folder_from_another_tool_is_adopted_and_a_users_files_are_kept(hub, root, tiny_scene):
    shutil.copytree(tiny_scene, root)
    (root / IMAGE).write_bytes(b"my own")
    with pytest.raises(ChargeError, match=f"{IMAGE} differs .* not fetched here"):
        download(root)
    assert (root / IMAGE).read_bytes() == b"my own"
    (root / IMAGE).unlink()
    assert download(root).fetched_files == 1
    write_manifest(root, Manifest(charge_version="0.1.0", fps=24, shot_frames=3))
    with pytest.raises(ChargeError, match="rendered or imported"):
        download(root)


def test_a_folder_in_use_or_a_file_in_the_way_is_refused(root, tmp_path):
    with locked(root), pytest.raises(ChargeError, match="Another command"):
        download(root)
    (tmp_path / "file").touch()
    with pytest.raises(ChargeError, match="not a writable folder"):
        download(tmp_path / "file" / SCENE)


@pytest.mark.parametrize(("link", "remedy"), [(False, "--out"), (True, "HF_HUB_CACHE")])
def test_too_little_space_is_found_first(hub, root, monkeypatch, link, remedy):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=20_000))
    with pytest.raises(ChargeError, match=f"has 20.0 kB free, .* choose another {remedy}"):
        download(root, link=link)
    assert not root.exists() and len(hub.fetched()) == 2
    assert download(root, link=link, dry_run=True).fetched_bytes > 20_000


def test_the_hubs_cache_is_shared(hub, shard, root, tmp_path):
    download(root, link=True)
    assert (root / IMAGE).resolve().is_relative_to(Path(constants.HF_HUB_CACHE).resolve())
    assert charge.open_scene(root).task("dense").test[0].rgb().any()
    hub.requests.clear()
    download(tmp_path / "copy" / SCENE)
    assert not hub.fetched()
    # A damaged cache is not believed, and a cleared one is filled again.
    (root / IMAGE).write_bytes((root / IMAGE).read_bytes()[::-1])
    download(tmp_path / "second" / SCENE)
    shutil.rmtree(constants.HF_HUB_CACHE)
    assert download(root, link=True).fetched_files == 8
    for folder in (root, tmp_path / "copy" / SCENE, tmp_path / "second" / SCENE):
        assert_sound(folder, shard)


@pytest.mark.parametrize(
    ("access", "message"), [("gated", "gated.* HF_TOKEN"), ("private", "Check .*HF_TOKEN")]
)
def test_a_token_opens_a_closed_repository(shard, root, monkeypatch, access, message):
    setattr(shard, access, True)
    with pytest.raises(ChargeError, match=message):
        download(root)
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    with pytest.raises(ChargeError, match="refused access") as refusal:
        download(root)
    assert "hf_expired" not in str(refusal.value)
    monkeypatch.delenv("HF_TOKEN")
    Path(constants.HF_TOKEN_PATH).write_text(TOKEN)
    download(root)
    assert_sound(root, shard)


def test_another_closed_repository_or_a_missing_index_does_not_block(hub, shard, root):
    hub.upload("closed", {})
    hub.fail("closed/tree", 403)
    hub.fail("/api/models", 401)
    shard.tags = ["license:other"]
    assert download(root).licences == ["other"]


def test_offline_mode_and_a_wrong_endpoint_are_named(hub, root, monkeypatch, pauses):
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(ChargeError, match="Unset HF_HUB_OFFLINE"):
            download(root)
    assert not hub.requests
    hub.fail("/api/", 404)
    with pytest.raises(ChargeError, match=r"HTTP 404. Check HF_ENDPOINT"):
        download(root)
    assert not pauses


def test_the_command_is_interrupted_and_resumed(hub, shard, root):
    hub.fail("GET /cdn.*Side_00/frame_0404.png", 429, times=1, RateLimit='"resolvers";r=0;t=3000')
    line = [*COMMAND, "--out", root.parent, "--threads", "1", "--json"]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job's children would ignore it.
    with subprocess.Popen(line, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as first:
        said = list(takewhile(lambda text: "Rate limited" not in text, first.stderr))
        first.send_signal(signal.SIGINT)
        try:
            assert first.wait(60) != 0 and "Traceback" not in first.stderr.read()
        finally:
            first.kill()
    assert "Licence: cc-by-4.0" in "".join(said) and "To fetch: 8 files" in "".join(said)
    assert_sound(root, shard, 6)

    done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    summary = json.loads(done.stdout)
    assert (summary["scenes"], summary["fetched_files"]) == ({SCENE: str(root)}, 2)
    assert "--task dense --frames 0:1" in done.stderr
    assert_sound(root, shard)


def test_the_command_asks_on_a_terminal(root):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    done = subprocess.run([*COMMAND, "--out", root.parent], stdin=terminal, stderr=terminal, timeout=120)
    assert b"Download?" in os.read(keyboard, 1 << 16)
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode != 0 and not root.exists()
