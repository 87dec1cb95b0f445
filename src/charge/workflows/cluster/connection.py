"""What the three kinds of cluster share: this machine, an existing scheduler, and SLURM."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from charge.errors import ChargeError
from charge.workflows.cluster.capacity import Capacity

if TYPE_CHECKING:
    from distributed import Client

# Dask always opens an HTTP port, which TLS does not cover. Ours serves nothing, and only on loopback.
LOOPBACK_PORT = "127.0.0.1:0"
OWN_CLUSTER_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.diagnostics.nvml": False,
    "distributed.scheduler.unknown-task-duration": "1h",
    # Queue every job on the scheduler, whatever it depends on, until a worker is free.
    "distributed.scheduler.rootish-taskgroup": 10**9,
    "distributed.scheduler.rootish-taskgroup-dependencies": 10**9,
    "distributed.scheduler.worker-saturation": 1.0,
    # A job has a process of its own, so a worker's death is not its fault. The wall time ends many workers.
    "distributed.scheduler.allowed-failures": 50,
}


class Cluster(Protocol):
    def capacity(self) -> Capacity: ...

    def connect(self, shared: Path) -> AbstractContextManager["Client"]:
        """`shared` is a folder that every worker must see."""


def require_dask() -> None:
    if os.name != "posix":
        raise ChargeError("Suites and clusters need Linux or macOS. On Windows, run Charge under WSL.")
    if not all(map(find_spec, ("distributed", "dask_jobqueue", "cryptography"))):
        raise ChargeError('This needs Dask, which is not installed. Run: pip install "charge-bench[cluster]"')


@contextmanager
def quiet_dask() -> Iterator[None]:
    """Dask logs a traceback for each failed job and lost connection. We report those in our own words."""
    import distributed  # noqa: F401 (which sets the levels as it loads)

    names = [name for name in logging.root.manager.loggerDict if name.startswith(("distributed", "tornado"))]
    levels = {name: logging.getLogger(name).level for name in names}
    for name in names:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)


def lost_scheduler() -> ChargeError:
    return ChargeError("The Dask scheduler was lost. Finished work is kept: run the same command to go on.")
