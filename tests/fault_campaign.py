"""Disturb `charge bench` at random moments, and check that it always ends with an undisturbed run's files.

    python tests/fault_campaign.py WORK [--faults 112] [--seed 0]

The disk is filled only if WORK/disk is a small file system of its own:

    unshare -rm sh -c 'mount -t tmpfs -o size=64m none WORK/disk && python tests/fault_campaign.py WORK'
"""

import argparse
import json
import os
import random
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from loopback_cluster import TAG, LoopbackCluster, tagged, wait_until

SUITE = """
metrics = ["psnr"]
[shots.banner]
size = "48x20"
samples = 1
frames = "0:3"
cameras = "Sparse_Train_0[012],Sparse_Test_0[01]"
[[runs]]
tasks = ["sparse-3"]
methods = ["nearest", "tinted:Tinted"]
seeds = [0, 1]
"""
PLUG_IN = """
import time
import numpy as np

class Tinted:
    def fit(self, train):
        self.image = np.mean([view.rgb() for view in train], axis=0) / 255 * np.random.uniform(0.5, 1, 3)
        time.sleep(0.2)

    def render(self, camera, seconds):
        time.sleep(0.05)
        return self.image + seconds

    def save(self, folder):
        np.save(folder / "image.npy", self.image)

    def load(self, folder):
        self.image = np.load(folder / "image.npy")
"""
KINDS = "blender", "worker", "job", "scheduler", "command", "ctrl-c", "disk", "cut"
_LARGEST_DISK_BYTES = 256 << 20
_VICTIMS = {"blender": "blender/main.py", "job": "confined_child"}


def content(path: Path) -> object:
    """What must repeat exactly. Times, memory and paths need not."""
    if path.name not in ("result.json", "run.json", "charge.json"):
        return path.read_bytes()
    record = json.loads(path.read_text())
    for key in ("provenance", "method", "render"):
        record.pop(key, None)
    return record


def products(out: Path) -> dict[Path, Path]:
    paths = (path for top in ("scenes", "runs") for path in (out / top).rglob("*") if path.is_file())
    found = {path.relative_to(out): path for path in paths if path.suffix != ".superseded"}
    return {name: path for name, path in found.items() if not any(it[0] == "." for it in name.parts)}


class Campaign:
    def __init__(self, work: Path, seed: int, longest_delay_s: float) -> None:
        self.work, self.out = work, work / "disk" / "out"
        self.hits: Counter[str] = Counter()
        self._random, self._longest_delay_s = random.Random(seed), longest_delay_s
        self._tag, self._cut = secrets.token_hex(8), {}
        for folder in ("disk", "tmp"):
            (work / folder).mkdir(parents=True, exist_ok=True)
        (work / "suite.toml").write_text(SUITE)
        (work / "tinted.py").write_text(PLUG_IN)
        self._environment = {TAG: self._tag, "TMPDIR": str(work / "tmp")}
        self.cluster = LoopbackCluster(work / "dask", environment=self._environment)
        self._reference: dict[Path, object] = {}

    def kinds(self) -> list[str]:
        is_small = shutil.disk_usage(self.out.parent).total <= _LARGEST_DISK_BYTES
        return [kind for kind in KINDS if kind != "disk" or (is_small and os.path.ismount(self.out.parent))]

    def take_reference(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        assert self._end(self._start(local=True)) == 0
        self._reference = {name: content(path) for name, path in products(self.out).items()}
        assert sum(name.name == "result.json" for name in self._reference) == 4

    def round(self, kinds: list[str]) -> None:
        """From an empty folder. One command meets faults until one ends it, and then the next goes on."""
        shutil.rmtree(self.out, ignore_errors=True)
        command = None
        for kind in kinds:
            if command and command.poll() is not None:
                self._end(command)
                command = None
            if kind == "cut":
                if command:
                    self._end(command)
                    command = None
                self._cut_a_file()
                continue
            needs_cluster = {"worker", "scheduler"} & set(kinds[kinds.index(kind) : kinds.index(kind) + 2])
            command = command or self._start(local=not needs_cluster and self._random.random() < 0.6)
            if self._strike(kind, command):
                self.hits[kind] += 1
        if command:
            self._end(command)
        assert self._end(self._start(local=self._random.random() < 0.5)) == 0, self._said()
        assert products(self.out).keys() == self._reference.keys()
        assert all(not path.exists() or path.stat().st_size != size for path, size in self._cut.items())
        self._cut.clear()
        self._require_only_right_files()
        assert (self.out / "report/index.html").read_text().rstrip().endswith("</html>")
        assert json.loads((self.out / "holes.json").read_text())["holes"] == []

    def _start(self, local: bool) -> subprocess.Popen:
        command = [sys.executable, "-m", "charge", "bench", self.work / "suite.toml", "--out", self.out]
        command += [] if local else ["--scheduler", self.cluster.address]
        with (self.work / "said").open("wb") as said:
            environment = os.environ | self._environment
            return subprocess.Popen(
                command, env=environment, stdout=said, stderr=said, start_new_session=True
            )

    def _said(self) -> str:
        return (self.work / "said").read_text()

    def _end(self, command: subprocess.Popen) -> int:
        status = command.wait(600)
        assert "Traceback" not in self._said(), self._said()
        own = {process.pid for process in (self.cluster.scheduler, *self.cluster.workers)}
        wait_until(lambda: {it.pid for it in tagged(self._tag)} <= own, "the last process to end", 60)
        self._require_only_right_files()
        return status

    def _require_only_right_files(self) -> None:
        """Whatever has its final name must be whole and right, so nothing wrong can ever have been read."""
        for name, path in products(self.out).items() if self._reference else ():
            assert path in self._cut or content(path) == self._reference[name], f"{path} is wrong"

    def _strike(self, kind: str, command: subprocess.Popen) -> bool:
        """False if the command ended before the moment came."""

        def victims(text: str) -> list[psutil.Process]:
            return [process for process, line in tagged(self._tag).items() if text in line]

        def await_one(text: str) -> None:
            wait_until(lambda: command.poll() is not None or victims(text), "a job")

        await_one(_VICTIMS.get(kind, "confined_child"))
        time.sleep(self._random.uniform(0, self._longest_delay_s))
        if kind in _VICTIMS:
            await_one(_VICTIMS[kind])
            with suppress(psutil.NoSuchProcess, IndexError):
                self._random.choice(victims(_VICTIMS[kind])).kill()
                return True
            return False
        if command.poll() is not None or (
            kind in ("worker", "scheduler") and "--scheduler" not in command.args
        ):
            return False
        getattr(self, f"_{kind.replace('-', '_')}")(command)
        return True

    def _worker(self, command: subprocess.Popen) -> None:
        """A busy one, if there is one."""
        workers = self.cluster.workers
        worker = self._random.choice([it for it in workers if psutil.Process(it.pid).children()] or workers)
        workers.remove(worker)
        worker.kill()
        worker.wait()
        self.cluster.add_worker()

    def _scheduler(self, command: subprocess.Popen) -> None:
        self.cluster.scheduler.kill()
        self._end(command)
        self.cluster.close()
        self.cluster = LoopbackCluster(self.work / "dask", environment=self._environment)

    def _command(self, command: subprocess.Popen) -> None:
        command.kill()
        command.wait()

    def _ctrl_c(self, command: subprocess.Popen) -> None:
        os.killpg(command.pid, signal.SIGINT)
        command.wait(600)

    def _disk(self, command: subprocess.Popen) -> None:
        """For a moment, or until the command gives up. A little room makes a write fail in its middle."""
        ballast = self.out.parent / "ballast"
        room = self._random.choice([0, 0, 4096, 20_000])
        with ballast.open("wb") as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(ballast).free - room - 50_000)
            while shutil.disk_usage(ballast).free > room:
                os.posix_fallocate(file.fileno(), ballast.stat().st_size, 4096)
        with suppress(subprocess.TimeoutExpired):
            command.wait(self._random.choice([2 * self._longest_delay_s, 600]))
        ballast.unlink()

    def _cut_a_file(self) -> None:
        """Each kind of file is as likely as any other, however few there are of it."""
        by_kind: dict[tuple[str, str], list[Path]] = {}
        for path in sorted(self.out.rglob("*")):
            top = path.relative_to(self.out).parts[0]
            if (
                path.is_file()
                and path.stat().st_size
                and top not in ("superseded", "logs")
                and path.name[0] != "."
            ):
                by_kind.setdefault(
                    (top, path.name if top != "report" and path.suffix == ".json" else path.suffix), []
                ).append(path)
        if by_kind:
            path = self._random.choice(by_kind[self._random.choice(sorted(by_kind))])
            os.truncate(path, self._random.randrange(path.stat().st_size))
            self._cut[path] = path.stat().st_size
            self.hits["cut"] += 1
            print(f"Cut {path.relative_to(self.out)}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "--faults", type=int, default=112, help="at least this many, or 0 for one of each kind"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    campaign = Campaign(options.work.absolute(), options.seed, longest_delay_s=2.0 if options.faults else 0.1)
    chance, kinds = random.Random(options.seed), campaign.kinds()
    try:
        campaign.take_reference()
        if not options.faults:
            campaign.round(sorted(kinds, key=lambda kind: kind != "scheduler"))  # the first is sure to land
        while campaign.hits.total() < options.faults:
            # The rarest kinds go first, since a round's last faults may come after its work is done.
            order = sorted(kinds, key=lambda kind: campaign.hits[kind] + 3 * chance.random())
            order.remove("cut")
            order.insert(chance.randrange(2, len(kinds) + 2), "cut")  # when there are files to cut
            campaign.round(order)
            print(dict(campaign.hits), file=sys.stderr)
    finally:
        for process in tagged(campaign._tag):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    print(json.dumps(campaign.hits))


if __name__ == "__main__":
    main()
