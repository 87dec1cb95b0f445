"""What a job needs, and what a cluster's workers offer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct

from charge.errors import ChargeError

Cores = Annotated[int, Meta(ge=1, le=4096)]
Gigabytes = Annotated[float, Meta(gt=0, le=1e6)]


class Needs(Struct, frozen=True, forbid_unknown_fields=True):
    """What is left out is a thread's share of its worker, and a GPU if there are any."""

    cores: Cores | None = None
    memory_gb: Gigabytes | None = None
    gpu: bool | None = None


@dataclass(frozen=True)
class Grant:
    """What a job gets."""

    cores: int
    gpu: bool | None  # None where the workers do not say whether they have any
    resources: dict[str, float]  # Dask's
    slots: float  # how many of the cluster's threads it keeps from other jobs
    # Where each worker runs one job at a time and any will do, Dask need not be told the resources. It can
    # then keep jobs in one queue by priority, and not deal them out at once to wait behind longer ones.
    restricted: bool = True

    def describe(self) -> str:
        memory = f"{self.resources['MEMORY'] / 1e9:.3g} GB" if "MEMORY" in self.resources else ""
        parts = f"{self.cores} core{'s' * (self.cores > 1)}", memory, "GPU" if self.gpu else ""
        return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class WorkerShape:
    threads: int  # the most jobs that it runs at once
    resources: Mapping[str, float]  # those of CPU, MEMORY (in bytes) and GPU that it declares


@dataclass(frozen=True)
class Capacity:
    workers: Sequence[WorkerShape]

    @property
    def slots(self) -> int:
        return sum(worker.threads for worker in self.workers)

    def grant(self, needs: Needs, asker: str = "A job") -> Grant:
        """A resource that no worker declares is not asked of Dask, or the job would wait for ever."""
        cores = needs.cores or max(1, int(self._share("CPU")))
        memory = round(needs.memory_gb * 1e9) if needs.memory_gb else int(self._share("MEMORY"))
        gpu = needs.gpu
        if gpu is None and self._offers("GPU"):
            gpu = max(self._offers("GPU")) >= 1
        wanted = {"CPU": cores, "MEMORY": memory, "GPU": int(bool(gpu))}
        resources = {name: float(amount) for name, amount in wanted.items() if amount and self._offers(name)}
        if not (at_once := sum(_fitting(worker, resources) for worker in self.workers)):
            most = Grant(
                int(max(self._offers("CPU"), default=cores)),
                max(self._offers("GPU"), default=0) >= 1,
                {"MEMORY": max(self._offers("MEMORY"))} if self._offers("MEMORY") else {},
                1,
            )
            raise ChargeError(
                f"{asker} asks for {Grant(cores, gpu, resources, 1).describe()}, and no worker has more than "
                f"{most.describe()}. Ask for less, or use larger workers."
            )
        is_a_slot = at_once == self.slots == len(self.workers)
        return Grant(cores, gpu, resources, self.slots / at_once, restricted=not is_a_slot)

    def _offers(self, name: str) -> list[float]:
        return [worker.resources[name] for worker in self.workers if name in worker.resources]

    def _share(self, name: str) -> float:
        return min(
            (it.resources[name] / it.threads for it in self.workers if name in it.resources), default=0
        )


def _fitting(worker: WorkerShape, resources: Mapping[str, float]) -> int:
    fits = (math.floor(worker.resources.get(name, 0) / amount) for name, amount in resources.items())
    return min([worker.threads, *fits])
