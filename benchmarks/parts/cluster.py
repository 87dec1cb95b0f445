"""How well work spreads over Dask workers."""

import random
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import dask
from distributed import Client, LocalCluster

from benchmarks.inputs import FULL, LONG, TASK
from benchmarks.measuring import Bench, Job, print_row, seconds
from charge.workflows.bench.planning import make_plan
from charge.workflows.bench.scenes import RELEASE_FRAMES
from charge.workflows.bench.suite import read_suite
from charge.workflows.cluster import dispatch
from charge.workflows.cluster.board import whole_s
from charge.workflows.cluster.connection import LOOPBACK_PORT, OWN_CLUSTER_CONFIG, quiet_dask
from charge.workflows.cluster.slurm import Slurm

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from loopback_cluster import LoopbackCluster

_PAPER = Path(__file__).parents[2] / "suites/paper.toml"
_SLOTS, _PLAYED_S = 256, 360
_NO_MONITORS = {"distributed.admin.tick.interval": "1h", "distributed.admin.system-monitor.interval": "1h"}


def time_workers(bench: Bench) -> None:
    """Two workers of one thread against one, as whole commands, with the scheduler on the same machine."""
    scene = bench.inputs.scene(FULL, LONG, 2)
    files = {"scene": scene, "renders": bench.inputs.renders(scene)}
    commands = {
        (
            "`render`",
            "Small, 228 views",
        ): "render banner --out new --setup sparse --size 256x108 --samples 8 --frames 0:12",
        (
            "`score`: PSNR, SSIM",
            f"Full, {2 * LONG:,} views",
        ): f"score scene renders --task {TASK} --metrics psnr,ssim",
    }
    for (work, input), command in commands.items():
        times_s = []
        for workers in (2, 1):
            with bench.scratch() as folder, LoopbackCluster(folder, workers) as cluster:
                times_s.append(bench.measure(Job(files, f"{command} --scheduler {cluster.address}")).wall_s)
        alone = f"One worker: {seconds(times_s[1])}, **{times_s[1] / times_s[0]:.2f}×**"
        print_row(f"{work} on two workers", input, seconds(times_s[0]), "", "", alone)


def time_slots(bench: Bench) -> None:
    """How busy 256 workers stay on the paper's suite, with its views rendered, when jobs only wait.

    Each job sleeps for its expected time, scaled, and off by up to a factor of 1.5 that the scheduler does
    not know. As under SLURM, each slot is a worker of one thread. They are all in this process.
    """
    capacity = Slurm(workers=_SLOTS, cores=2, memory_gb=32, gpu=True).capacity()
    with bench.scratch() as folder:
        suite = read_suite(_rendered_paper_suite(folder), folder / "out")
        steps = make_plan(suite, suite.jobs, capacity).graph
    best_s = whole_s(steps, _SLOTS, lambda step: step.expected_s)
    steps = [replace(step, expected_s=step.expected_s * _PLAYED_S / best_s) for step in steps]
    waited_s = []

    def wait(step, command_id, more, check, tell):
        tell("started")
        waited_s.append(asked_s := step.expected_s * 1.5 ** random.Random(step.name).uniform(-1, 1))
        time.sleep(asked_s)
        tell("finished")

    with (
        mock.patch.object(dispatch, "execute", wait),
        mock.patch("charge.workflows.cluster.steps.execute", wait),
        _threads_as_workers(capacity.workers[0].resources) as client,
    ):
        started = time.monotonic()
        dispatch.dispatch(client, steps, _SLOTS)
        wall_s = time.monotonic() - started
    assert len(waited_s) == len(steps)
    input = f"{len(steps):,} steps, {best_s / 3600:.0f} h played in {seconds(wall_s)}"
    print_row(f"`bench` on {_SLOTS} workers", input, "", f"{sum(waited_s) / _SLOTS / wall_s:.0%} busy")


@contextmanager
def _threads_as_workers(resources: dict[str, float]) -> Iterator[Client]:
    with (
        quiet_dask(),
        dask.config.set(OWN_CLUSTER_CONFIG | _NO_MONITORS),
        LocalCluster(
            n_workers=_SLOTS,
            threads_per_worker=1,
            resources=resources,
            memory_limit=0,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": LOOPBACK_PORT},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _rendered_paper_suite(folder: Path) -> Path:
    (folder / "film.blend").touch()
    lines = [line for line in _PAPER.read_text().splitlines() if not line.startswith("download")]
    lines += [
        f'[shots.{name}]\nsource = "film.blend"\nframes = "0:{n}"' for name, n in RELEASE_FRAMES.items()
    ]
    (folder / "suite.toml").write_text("\n".join(lines))
    return folder / "suite.toml"
