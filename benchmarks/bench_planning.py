"""How long `charge bench` takes to plan the paper's suite, and to find that all of it is done.

    python benchmarks/bench_planning.py WORK

WORK gets as many files as the finished study has, over a million. They are empty, since only their sizes and
times are looked at, except the transforms files, which are read.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import charge
from charge.data.layout import TASKS
from charge.geometry.rig_settings import RigSettings
from charge.workflows.bench.jobs import RunJob
from charge.workflows.bench.receipts import begin, seal
from charge.workflows.bench.reporting import report
from charge.workflows.bench.scenes import RELEASE_FRAMES, unplaced_rig
from charge.workflows.bench.suite import read_suite

PAPER = Path(__file__).parents[1] / "suites/paper.toml"
RIG = unplaced_rig(RigSettings())
RECORD_BYTES = 900


def touch_views(folder: Path, frames: int, suffixes: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for frame in range(frames):
        for suffix in suffixes:
            os.close(os.open(f"{folder}/frame_{frame:04d}{suffix}", os.O_CREAT))


def fake_scene(root: Path) -> None:
    frames, tested = RELEASE_FRAMES[root.name], {name for _, test in RIG.tasks.values() for name in test}
    for name, camera in RIG.cameras.items():
        suffixes = [".png", "_depth.npy", *["_dyn_mask.png"] * (name in tested)]
        touch_views(root / camera.setup / name, frames, suffixes)
    for task, sides in RIG.tasks.items():
        for name, cameras in zip((TASKS[task].train, TASKS[task].test), sides, strict=True):
            (root / TASKS[task].setup / name).write_bytes(b" " * RECORD_BYTES * frames * len(cameras))


def fake_study(out: Path) -> None:
    suite = read_suite(PAPER, out)
    for job in suite.jobs:
        if isinstance(job, RunJob):
            frames = RELEASE_FRAMES[job.scene.name]
            for name in RIG.tasks[job.task][1]:
                touch_views(job.folder / "renders" / name, frames // 10 if job.static else frames, [".png"])
            job.result.touch()
        else:
            fake_scene(job.folder)
        seal(job, begin(job, job.inputs() if isinstance(job, RunJob) else []), lambda: None)
    with mock.patch.object(charge, "write_report"):
        report(suite, {})


def timed(title: str, *options: object) -> None:
    started = time.monotonic()
    command = [sys.executable, "-m", "charge", "bench", PAPER, *map(str, options)]
    last = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
    print(f"{title}: {time.monotonic() - started:.1f} s. {last}")


if __name__ == "__main__":
    work = Path(sys.argv[1]).absolute()
    if not (work / "done").exists():
        fake_study(work / "done")
    print(sum(len(files) for _, _, files in os.walk(work / "done")), "files")
    timed("Planning", "--out", work / "new", "--dry-run")
    timed("Nothing to do", "--out", work / "done", "--dry-run")
    timed("Nothing to do, without --dry-run", "--out", work / "done")
