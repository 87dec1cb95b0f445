"""A Dask scheduler that the user has started."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from charge import __version__
from charge.errors import ChargeError
from charge.runtime.progress import notify
from charge.workflows.cluster.capacity import Capacity, WorkerShape
from charge.workflows.cluster.connection import lost_scheduler, quiet_dask, require_dask

if TYPE_CHECKING:
    from distributed import Client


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
                with _noticing_loss():
                    if not client.nthreads():
                        notify(f"{self.address} has no workers yet. Waiting for one.")
                        client.wait_for_workers(1)
                yield client

    def _require_sound_workers(self, client: "Client", shared: Path) -> None:
        with _noticing_loss():
            answers = client.run(_look_around, shared.absolute(), on_error="ignore")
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
    with _noticing_loss():
        workers: dict[str, Any] = client.scheduler_info(n_workers=-1)["workers"]
    shapes = [WorkerShape(worker["nthreads"], worker["resources"]) for worker in workers.values()]
    return Capacity(shapes or [WorkerShape(1, {})])


@contextmanager
def _noticing_loss() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise lost_scheduler() from None


def _look_around(shared: Path) -> tuple[str, bool]:
    return __version__, shared.is_dir()
