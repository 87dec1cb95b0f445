"""A cluster of one worker, within this process, which owns the whole machine."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from charge.runtime.hardware import card_ids, core_ids
from charge.workflows.cluster.capacity import Capacity, WorkerShape
from charge.workflows.cluster.connection import LOOPBACK_PORT, OWN_CLUSTER_CONFIG, quiet_dask, require_dask

if TYPE_CHECKING:
    from distributed import Client

_MOST_LOCAL_JOBS, _BYTES_PER_LOCAL_JOB = 8, 4e9


@dataclass(frozen=True)
class ThisMachine:
    """Its threads only wait: the work is done by the jobs' own processes."""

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
