"""Workers that are SLURM jobs, through dask-jobqueue. Each runs one of our jobs at a time."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct

from charge.errors import ChargeError
from charge.runtime.progress import notify
from charge.workflows.cluster.capacity import Capacity, Cores, Gigabytes, WorkerShape
from charge.workflows.cluster.connection import LOOPBACK_PORT, OWN_CLUSTER_CONFIG, quiet_dask, require_dask

if TYPE_CHECKING:
    from distributed import Client

_Word = Annotated[str, Meta(pattern=r"^[\w.,:@+-]+\Z")]
_Line = Annotated[str, Meta(pattern=r"^[^\r\n]*\Z")]


class Slurm(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A suite's `[slurm]` table."""

    workers: Annotated[int, Meta(ge=1, le=10_000)]  # the most at once
    cores: Cores
    memory_gb: Gigabytes
    gpu: bool = False
    walltime: Annotated[str, Meta(pattern=r"^([0-9]+-)?[0-9]+(:[0-9]{2}){0,2}\Z")] = "24:00:00"
    partition: _Word | None = None
    account: _Word | None = None
    interface: _Word | None = None  # the network that this machine and the nodes share, such as ib0
    directives: list[_Line] = []  # more options for sbatch
    prologue: list[str] = []  # shell lines that run before the worker

    def capacity(self) -> Capacity:
        return Capacity([WorkerShape(1, self._resources())] * self.workers)

    @contextmanager
    def connect(self, shared: Path) -> Iterator["Client"]:
        require_dask()
        if not shutil.which("sbatch"):
            raise ChargeError("The suite has [slurm], but there is no sbatch. Run it on a login node.")
        logs = shared.absolute() / "slurm"
        if not re.fullmatch(r"[\w./+=,@:-]+", str(logs)):  # dask-jobqueue writes it into a script, unquoted
            raise ChargeError(
                f"SLURM cannot use {shared}. Choose an --out with no spaces or signs in its path."
            )
        logs.mkdir(exist_ok=True)
        import dask
        from distributed import Client

        with (
            quiet_dask(),
            dask.config.set(OWN_CLUSTER_CONFIG),
            self.cluster(logs) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            _require_accepted(cluster.job_script())
            notify(f"Asking SLURM for up to {self.workers} workers. Their own logs are in {logs}.")
            # This also replaces the workers that reach the wall time, and frees those with nothing to do.
            cluster.adapt(minimum=0, maximum=self.workers, interval="2s", wait_count=15)
            yield client

    @contextmanager
    def cluster(self, logs: Path) -> Iterator[Any]:
        """With no workers yet. Its keys are made for it, and only their owner can read them."""
        from dask_jobqueue import SLURMCluster

        with tempfile.TemporaryDirectory(prefix=".keys-", dir=logs) as keys:
            try:
                cluster = SLURMCluster(security=_security_in(Path(keys)), **self._options(logs))
            except (ValueError, RuntimeError) as error:
                raise ChargeError(f"Cannot start Dask for [slurm]: {error.__cause__ or error}") from None
            with cluster:
                yield cluster

    def _options(self, logs: Path) -> dict[str, Any]:
        resources = ",".join(f"{name}={amount:.0f}" for name, amount in self._resources().items())
        return {
            "job_name": "charge",
            "queue": self.partition,
            "account": self.account,
            "walltime": self.walltime,
            "cores": 1,
            "processes": 1,
            "job_cpu": self.cores,
            "memory": f"{self.memory_gb}GB",
            "job_extra_directives": self._directives(),
            "job_script_prologue": self.prologue,
            "worker_extra_args": [
                "--resources",
                resources,
                "--no-dashboard",
                "--dashboard-address",
                LOOPBACK_PORT,
            ],
            "interface": self.interface,
            "python": shlex.quote(sys.executable),
            "log_directory": str(logs),
            "scheduler_options": {"dashboard": False, "dashboard_address": LOOPBACK_PORT},
            "silence_logs": False,
        }

    def _directives(self) -> list[str]:
        names_a_gpu = any(line.startswith(("--gres", "--gpus", "-G")) for line in self.directives)
        return ["--gres=gpu:1", *self.directives] if self.gpu and not names_a_gpu else [*self.directives]

    def _resources(self) -> dict[str, float]:
        return {"CPU": self.cores, "MEMORY": round(self.memory_gb * 1e9), "GPU": int(self.gpu)}


def _security_in(folder: Path) -> Any:
    from distributed import Security

    made, key, certificate = Security.temporary(), folder / "key.pem", folder / "certificate.pem"
    key.write_text(made.tls_worker_key)
    certificate.write_text(made.tls_worker_cert)
    files = {
        f"tls_{role}_{kind}": str(path)
        for role in ("client", "scheduler", "worker")
        for kind, path in (("key", key), ("cert", certificate))
    }
    return Security(require_encryption=True, tls_ca_file=str(certificate), **files)


def _require_accepted(script: str) -> None:
    """Dask would only log a refusal, and then wait for ever."""
    trial = subprocess.run(["sbatch", "--test-only"], input=script, capture_output=True, text=True)
    if trial.returncode:
        raise ChargeError(f"SLURM refuses the workers: {' '.join(trial.stderr.split())}. Correct [slurm].")
