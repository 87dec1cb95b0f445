"""A real Dask scheduler and worker processes, started as a user would, and listening on loopback only."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
TAG = "CHARGE_TEST_TAG"


def wait_until(condition: Callable[[], object], what: str, limit_s: float = 180) -> None:
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def tagged(tag: str) -> dict[psutil.Process, str]:
    """The living processes that were started with this tag in their environment, and their command lines."""
    processes = psutil.process_iter(["environ", "cmdline"])
    return {
        it: " ".join(it.info["cmdline"] or [])
        for it in processes
        if (it.info["environ"] or {}).get(TAG) == tag
    }


class LoopbackCluster:
    def __init__(self, folder: Path, workers: int = 2, environment: dict[str, str] | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._environment = folder, os.environ | (environment or {})
        file = folder / "scheduler.json"
        file.unlink(missing_ok=True)
        self.scheduler = self._start("dask_scheduler", "--port", "0", "--scheduler-file", file)
        self.workers: list[subprocess.Popen] = []
        try:
            wait_until(lambda: file.exists() and file.read_text().endswith("}"), "the scheduler")
            self.address = json.loads(file.read_text())["address"]
            for _ in range(workers):
                self.add_worker()
            wait_until(lambda: self._log().count("Registered to") >= workers, "the workers")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "LoopbackCluster":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def add_worker(self) -> None:
        options = "--nthreads", "1", "--no-nanny", "--local-directory", self._folder
        self.workers.append(self._start("dask_worker", self.address, *options))

    def close(self) -> None:
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
        (self._folder / "dask.log").unlink(missing_ok=True)

    def _log(self) -> str:
        return (self._folder / "dask.log").read_text()

    def _start(self, program: str, *arguments: object) -> subprocess.Popen:
        command = [sys.executable, "-m", f"distributed.cli.{program}", *map(str, arguments), *_LOOPBACK]
        with (self._folder / "dask.log").open("ab") as log:
            return subprocess.Popen(command, env=self._environment, stdout=log, stderr=log)
