"""The three kinds of cluster: this machine, an existing scheduler, and SLURM."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from charge import __version__
from charge.errors import ChargeError
from charge.runtime.hardware import card_ids, core_ids
from charge.runtime.progress import notify
from charge.workflows.cluster.capacity import Capacity, WorkerShape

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
_MOST_LOCAL_JOBS, _BYTES_PER_LOCAL_JOB = 8, 4e9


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


@dataclass(frozen=True)
class ThisMachine:
    """One worker, within this process, owns the whole machine. The work is done by the jobs' processes."""

    jobs: int | None = None  # at once

    def capacity(self) -> Capacity:
        require_dask()
        from dask.system import CPU_COUNT  # These two know a container's limits.
        from distributed.system import MEMORY_LIMIT

        cores, cards = min(len(core_ids()), CPU_COUNT), len(card_ids())
        jobs = self.jobs or cards or min(cores, _MOST_LOCAL_JOBS, int(MEMORY_LIMIT // _BYTES_PER_LOCAL_JOB))
        resources = {"CPU": cores, "MEMORY": MEMORY_LIMIT, "GPU": cards}
        return Capacity([WorkerShape(max(1, min(jobs, cores)), resources)])

    @contextmanager
    def connect(self, shared: Path) -> Iterator["Client"]:
        (worker,) = self.capacity().workers
        import dask
        from distributed import Client, LocalCluster

        with (
            quiet_dask(),
            tempfile.TemporaryDirectory(prefix="charge-") as scratch,
            dask.config.set(OWN_CLUSTER_CONFIG | {"temporary-directory": scratch}),
            LocalCluster(
                n_workers=1,
                threads_per_worker=worker.threads,
                resources=worker.resources,
                memory_limit=0,
                processes=False,
                host="127.0.0.1",
                security=True,  # Whoever reaches a scheduler can run code, and others may share loopback.
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": LOOPBACK_PORT},
                silence_logs=False,
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client


@dataclass(frozen=True)
class Existing:
    address: str

    def capacity(self) -> Capacity:
        with self._client() as client:
            return capacity_of(client)

    @contextmanager
    def connect(self, shared: Path) -> Iterator["Client"]:
        with self._client() as client:
            self._require_sound_workers(client, shared)
            yield client

    @contextmanager
    def _client(self) -> Iterator["Client"]:
        require_dask()
        from distributed import Client

        with quiet_dask():
            try:
                client = Client(self.address, set_as_default=False)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise ChargeError(
                    f"Cannot reach a Dask scheduler at {self.address}: {error}. Give the address that "
                    "`dask scheduler` prints, such as tcp://127.0.0.1:8786. For tls://, put the certificates "
                    "in Dask's configuration."
                ) from None
            with client:
                try:
                    if not client.nthreads():
                        notify(f"{self.address} has no workers yet. Waiting for one.")
                        client.wait_for_workers(1)
                except OSError:
                    raise lost_scheduler() from None
                yield client

    def _require_sound_workers(self, client: "Client", shared: Path) -> None:
        try:
            answers = client.run(_look_around, shared.absolute(), on_error="ignore")
        except OSError:
            raise lost_scheduler() from None
        for worker, (version, sees) in answers.items():
            if version != __version__:
                raise ChargeError(f"The worker {worker} has Charge {version}. Install {__version__} there.")
            if not sees:
                raise ChargeError(
                    f"The worker {worker} cannot see {shared.absolute()}. Use a folder on a file system "
                    "that all workers share, under the same path."
                )
        if not answers:
            raise ChargeError(
                f"No worker of {self.address} can run Charge. Start them from an environment that has it."
            )


def capacity_of(client: "Client") -> Capacity:
    try:
        workers: dict[str, Any] = client.scheduler_info(n_workers=-1)["workers"]
    except OSError:
        raise lost_scheduler() from None
    shapes = [WorkerShape(worker["nthreads"], worker["resources"]) for worker in workers.values()]
    return Capacity(shapes or [WorkerShape(1, {})])


def lost_scheduler() -> ChargeError:
    return ChargeError("The Dask scheduler was lost. Finished work is kept: run the same command to go on.")


def _look_around(shared: Path) -> tuple[str, bool]:
    return __version__, shared.is_dir()
