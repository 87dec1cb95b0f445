"""How busy 256 worker slots stay on the paper's job graph, with jobs that only wait.

    python benchmarks/bench_slots.py [--slots 256] [--cores 2] [--seconds 360]

The graph is that of suites/paper.toml, with eight shots of the release's lengths rendered in place of its
downloads: 185,600 views. Each job sleeps for its expected time, scaled, and off by up to a factor of 1.5 that
the scheduler does not know. As under SLURM, each slot is a Dask worker of one thread.
They are all in this process.
"""

import argparse
import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import dask
from distributed import Client, LocalCluster

from charge.workflows.bench.planning import make_plan
from charge.workflows.bench.scenes import RELEASE_FRAMES
from charge.workflows.bench.suite import read_suite
from charge.workflows.cluster import dispatch
from charge.workflows.cluster.board import whole_s
from charge.workflows.cluster.connection import LOOPBACK_PORT, OWN_CLUSTER_CONFIG, quiet_dask
from charge.workflows.cluster.slurm import Slurm

PAPER = Path(__file__).parents[1] / "suites/paper.toml"


def rendered_paper_suite(folder: Path) -> Path:
    (folder / "film.blend").touch()
    lines = [line for line in PAPER.read_text().splitlines() if not line.startswith("download")]
    lines += [
        f'[shots.{name}]\nsource = "film.blend"\nframes = "0:{n}"' for name, n in RELEASE_FRAMES.items()
    ]
    (folder / "suite.toml").write_text("\n".join(lines))
    return folder / "suite.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--slots", type=int, default=256)
    parser.add_argument("--cores", type=int, default=2, help="of each slot, which also has a GPU")
    parser.add_argument("--seconds", type=float, default=360, help="that the whole would take at best")
    options = parser.parse_args()
    capacity = Slurm(workers=options.slots, cores=options.cores, memory_gb=32, gpu=True).capacity()
    with tempfile.TemporaryDirectory() as scratch:
        suite = read_suite(rendered_paper_suite(Path(scratch)), Path(scratch, "out"))
        steps = make_plan(suite, suite.jobs, capacity).graph
    best_s = whole_s(steps, options.slots, lambda step: step.expected_s)
    steps = [replace(step, expected_s=step.expected_s * options.seconds / best_s) for step in steps]
    spans: list[tuple[float, float]] = []

    def wait(step, command_id, more, check, tell):
        started = time.monotonic()
        tell("started")
        asked_s = step.expected_s * 1.5 ** random.Random(step.name).uniform(-1, 1)
        time.sleep(asked_s)
        tell("finished")
        spans.append((started, asked_s))

    quiet = {"distributed.admin.tick.interval": "1h", "distributed.admin.system-monitor.interval": "1h"}
    with (
        quiet_dask(),
        dask.config.set(OWN_CLUSTER_CONFIG | quiet),
        mock.patch.object(dispatch, "execute", wait),
        LocalCluster(
            n_workers=options.slots,
            threads_per_worker=1,
            resources=capacity.workers[0].resources,
            memory_limit=0,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": LOOPBACK_PORT},
        ) as cluster,
        Client(cluster) as client,
    ):
        started, cpu_s = time.monotonic(), time.process_time()
        outcome = dispatch.dispatch(client, steps, options.slots)
        wall_s, cpu_s = time.monotonic() - started, time.process_time() - cpu_s
    assert len(outcome.answers) == len(spans) == len(steps)
    busy = sum(seconds for _, seconds in spans) / options.slots / wall_s
    moments = (started + wall_s * (index + 0.5) / 20 for index in range(20))
    print("Busy slots, by twentieths:", *(sum(a <= at < a + s for a, s in spans) for at in moments))
    print(f"{len(steps)} jobs, {best_s / 3600:.1f} h played in {wall_s:.0f} s, with {cpu_s:.0f} s of CPU")
    print(f"{options.slots} slots were {busy:.1%} busy, from the first submission to the last job's end")


if __name__ == "__main__":
    main()
