"""Rendering, scoring and suites on a real scheduler, and the sharing of cores and cards."""

import json
import os
import shlex
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import dask
import pytest
from fault_campaign import KINDS, content
from loopback_cluster import TAG, LoopbackCluster, tagged, wait_until
from tiny_scene import FIRST

import charge
from charge import ChargeError
from charge.runtime import hardware
from charge.runtime.confined import Call, call_confined, unpack
from charge.workflows.cluster import score_on_cluster
from charge.workflows.cluster.board import Board, whole_s
from charge.workflows.cluster.capacity import Capacity, Grant, Needs, WorkerShape
from charge.workflows.cluster.slurm import Slurm
from charge.workflows.cluster.steps import Step, execute

pytestmark = pytest.mark.cluster
CAMERAS = "Sparse_Train_0[012],Sparse_Test_00"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LoopbackCluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def own_claims(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


class WouldWaitError(Exception):
    pass


def give_up():
    raise WouldWaitError


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "charge", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_a_split_scoring_equals_a_whole_one(cluster, tiny_scene, tiny_renders):
    metrics = "psnr,ssim,fov_overlap"
    options = "--task", "dense", "--metrics", metrics, "--json", "--scheduler", cluster.address
    done = command("score", tiny_scene, tiny_renders, *options)
    task = charge.open_scene(tiny_scene).task("dense")
    whole, split = charge.score(task, tiny_renders, metrics=metrics), json.loads(done.stdout)
    assert "in 2 parts" in done.stderr
    assert (split["views"], split["summary"]) == (whole.views, whole.summary)

    (tiny_renders / FIRST).unlink()
    with pytest.raises(ChargeError, match=r"frame_0404\.png is missing"):
        score_on_cluster(task, tiny_renders, cluster.address, metrics="psnr")


@pytest.mark.blender
def test_a_split_render_has_the_bytes_of_a_whole_one(cluster, tmp_path):
    """Three frames in two parts, so that one frame is shared."""
    options = "--size=48x20", "--samples=1", "--frames=0:3", "--setup=sparse", f"--cameras={CAMERAS}"
    command("render", "banner", "--out", tmp_path / "whole", *options)
    command("render", "banner", "--out", tmp_path / "split", *options, "--scheduler", cluster.address)
    whole, split = (
        {path.relative_to(root): content(path) for path in root.rglob("*") if path.is_file()}
        for root in (tmp_path / "whole", tmp_path / "split")
    )
    assert len(whole) > 3 * 4 * 8 and split == whole


@pytest.mark.blender
def test_a_shot_follows_its_settings_and_its_runs_follow_the_shot(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(charge, "write_report", lambda *_, **__: None, raising=False)

    def bench(frames, samples=1):
        (tmp_path / "suite.toml").write_text(
            f'[shots.banner]\nsize = "48x20"\nsamples = {samples}\n'
            f'frames = "{frames}"\ncameras = "{CAMERAS}"\n'
            '[[runs]]\ntasks = ["sparse-3"]\nmethods = ["nearest"]\nmetrics = ["psnr"]\n'
        )
        (result,) = charge.bench(tmp_path / "suite.toml", tmp_path / "out", scheduler=cluster.address).results
        return {view["frame"]: view["psnr"] for view in json.loads(result.read_text())["views"]}

    image = tmp_path / "out/scenes/banner/Sparse/Sparse_Test_00/frame_0001.png"
    both, written = bench("0:2"), image.stat().st_mtime_ns
    assert bench("1:2") == {1: both[1]} and image.stat().st_mtime_ns == written
    assert bench("1:2", samples=2)[1] != both[1]
    assert len(list((tmp_path / "out/superseded/scenes").rglob(image.name))) == 4


@pytest.mark.blender
def test_each_kind_of_fault_once(tmp_path):
    """The script checks the files and the processes. Filling a disk needs leave to mount one."""
    (tmp_path / "disk").mkdir()
    script = [
        sys.executable,
        str(Path(__file__).parents[1] / "fault_campaign.py"),
        str(tmp_path),
        "--faults=0",
    ]
    mount = f"mount -t tmpfs -o size=64m none {shlex.quote(str(tmp_path / 'disk'))}"
    if subprocess.run(f"unshare -rm {mount}", shell=True, capture_output=True).returncode == 0:
        script = ["unshare", "-rm", "sh", "-c", f"{mount} && exec {shlex.join(script)}"]
    done = subprocess.run(script, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {"scheduler", "cut"} <= json.loads(done.stdout).keys() <= set(KINDS)


def test_an_address_with_no_scheduler_is_named(tiny_scene, tiny_renders):
    task = charge.open_scene(tiny_scene).task("dense")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ChargeError, match=f"Cannot reach a Dask scheduler at {address}"):
            score_on_cluster(task, tiny_renders, address, metrics="psnr")


def test_no_core_or_card_is_given_twice(own_claims, monkeypatch):
    monkeypatch.setattr(hardware, "core_ids", lambda: [4, 5, 6, 7, 8])
    monkeypatch.setattr(hardware, "card_ids", lambda: ["2", "MIG-GPU-a/1/0"])
    with ExitStack() as stack:
        claims = [stack.enter_context(hardware.claim(2, gpu, give_up)) for gpu in (True, None)]
        with pytest.raises(WouldWaitError):
            stack.enter_context(hardware.claim(1, True, give_up))
        with pytest.raises(WouldWaitError):
            stack.enter_context(hardware.claim(2, False, give_up))
        claims.append(stack.enter_context(hardware.claim(1, False, give_up)))
    assert sorted(core for cores, _ in claims for core in cores) == [4, 5, 6, 7, 8]
    assert [cards for _, cards in claims] == [["2"], ["MIG-GPU-a/1/0"], []]
    with hardware.claim(5, True, give_up), pytest.raises(ChargeError, match="asks for 6 cores"):
        stack.enter_context(hardware.claim(6, False, give_up))


def confined(tmp_path, function, *arguments, cores=(), cards=()):
    with (tmp_path / "log").open("ab") as log:
        return unpack(call_confined(Call.of(function, *arguments), (), cores, cards, log, lambda: None))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can hold a process to cores")
def test_a_job_and_its_children_see_only_their_own_cores_and_card(tmp_path):
    core = hardware.core_ids()[-1]
    line = "echo $OMP_NUM_THREADS $CUDA_VISIBLE_DEVICES $(grep Cpus_allowed_list /proc/self/status)"
    said = confined(tmp_path, subprocess.getoutput, line, cores=[core], cards=["3"])
    assert said == f"1 3 Cpus_allowed_list: {core}"
    assert confined(tmp_path, os.getenv, "CUDA_VISIBLE_DEVICES") == ""


def test_a_crash_is_named_and_what_a_job_left_running_is_ended(tmp_path):
    with pytest.raises(ChargeError, match="signal 6"):
        confined(tmp_path, os.abort)
    with pytest.raises(ChargeError, match="exit status 3"):
        confined(tmp_path, sys.exit, 3)
    tag = str(tmp_path)
    assert confined(tmp_path, os.system, f"export {TAG}={shlex.quote(tag)}; sleep 1000 & sleep 0.1") == 0
    wait_until(lambda: not tagged(tag), "the sleeper to end")


def test_a_step_that_dask_repeats_is_done_once_and_never_overlaps_itself(tmp_path, own_claims):
    call = Call.of(os.system, "sleep 0.3; echo done >> count", folder=tmp_path)
    step = Step("step", "kind", call, None, 1, log=tmp_path / "log")
    run = partial(execute, step, more=(), check=lambda: None, tell=lambda state: None)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, ["first", "first"]))
    run("second")
    assert (tmp_path / "count").read_text() == "done\n" * 2


def test_dask_is_asked_only_for_what_its_workers_declare():
    node = Capacity([WorkerShape(4, {"CPU": 16, "MEMORY": 64e9, "GPU": 2})])
    assert node.grant(Needs()) == Grant(4, True, {"CPU": 4, "MEMORY": 16e9, "GPU": 1}, slots=2)
    assert node.grant(Needs(1, 40, False)) == Grant(1, False, {"CPU": 1, "MEMORY": 40e9}, slots=4)
    assert Capacity([WorkerShape(2, {})]).grant(Needs(memory_gb=8)) == Grant(1, None, {}, slots=1)
    mixed = Capacity([WorkerShape(1, {"GPU": 1}), WorkerShape(1, {})])
    assert mixed.grant(Needs()).restricted and not mixed.grant(Needs(gpu=False)).restricted


def test_the_time_left_is_that_of_the_slots_or_of_the_longest_chain():
    call, grant = Call.of(print), Grant(1, False, {}, 1)
    parts = [Step(f"part {n}", "render", call, grant, 600) for n in range(4)]
    steps = [*parts, Step("run", "stg", call, grant, 1200, [part.name for part in parts])]
    assert [whole_s(steps, slots, lambda step: step.expected_s) for slots in (1, 100)] == [3600, 1800]
    board = Board(steps, 1, retries=0)
    board.ended("part 0", None)
    board.note("part 1", "started")
    heading, running = board.lines()
    assert heading.startswith("1 of 5 steps done, 1 running, about ") and running.startswith("  part 1  ")


def test_the_slurm_job_asks_for_its_share_and_speaks_only_tls(tmp_path):
    slurm = Slurm(workers=3, cores=8, memory_gb=64, gpu=True, partition="gpu", interface="lo")
    with slurm.cluster(tmp_path) as cluster:
        script = cluster.job_script()
        (key,) = tmp_path.glob(".keys-*/key.pem")
        assert key.parent.stat().st_mode & 0o077 == 0
    assert not key.exists()
    for line in ("-p gpu", "--cpus-per-task=8", "--mem=60G", "--gres=gpu:1"):
        assert f"#SBATCH {line}\n" in script
    assert " tls://127.0.0.1:" in script and "--nthreads 1 " in script and f"--tls-key {key}" in script
