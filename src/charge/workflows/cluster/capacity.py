"""What a job needs, and what a cluster's workers offer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct

from charge.errors import ChargeError
from charge.report.wording import count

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
        return _describe(self.cores, self.resources.get("MEMORY", 0), bool(self.gpu))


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

    def grant(self, needs: Needs) -> Grant:
        """A resource that no worker declares is not asked of Dask, or the job would wait for ever."""
        cores = needs.cores or max(1, int(self._share("CPU")))
        memory = round(needs.memory_gb * 1e9) if needs.memory_gb else int(self._share("MEMORY"))
        gpu = needs.gpu
        if gpu is None and self._offers("GPU"):
            gpu = max(self._offers("GPU")) >= 1
        wanted = {"CPU": cores, "MEMORY": memory, "GPU": int(bool(gpu))}
        resources = {name: float(amount) for name, amount in wanted.items() if amount and self._offers(name)}
        if not (at_once := sum(_fitting(worker, resources) for worker in self.workers)):
            asked = _describe(cores, resources.get("MEMORY", 0), bool(gpu))
            most = {name: max(self._offers(name), default=0) for name in wanted}
            largest = _describe(most["CPU"] or cores, most["MEMORY"], most["GPU"] >= 1)
            raise ChargeError(
                f"A job asks for {asked}, and no worker has more than {largest}. "
                "Ask for less, or use larger workers."
            )
        is_a_slot = at_once == self.slots == len(self.workers)
        return Grant(cores, gpu, resources, self.slots / at_once, restricted=not is_a_slot)

    def at_once(self, grant: Grant) -> int:
        """How many such jobs fit."""
        return round(self.slots / grant.slots)

    def _offers(self, name: str) -> list[float]:
        return [worker.resources[name] for worker in self.workers if name in worker.resources]

    def _share(self, name: str) -> float:
        """One thread's, on the worker where that is least."""
        shares = (
            worker.resources[name] / worker.threads for worker in self.workers if name in worker.resources
        )
        return min(shares, default=0)


def _describe(cores: float, memory_bytes: float, gpu: bool) -> str:
    memory = f"{memory_bytes / 1e9:.3g} GB" if memory_bytes else ""
    return ", ".join(filter(None, [count(int(cores), "core"), memory, "GPU" if gpu else ""]))


def _fitting(worker: WorkerShape, resources: Mapping[str, float]) -> int:
    fits = (math.floor(worker.resources.get(name, 0) / amount) for name, amount in resources.items())
    return min([worker.threads, *fits])
