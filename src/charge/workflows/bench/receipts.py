"""Knowing at a glance that a job is done: its settings, inputs and outputs are as they were.

Files are compared by size and time. A difference only means that the job runs again, and it then keeps
whatever it finds to be sound by content.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec

from charge.data.files import read_json, require_known_version, write_json
from charge.errors import ChargeError
from charge.workflows.bench.jobs import Job, RunJob
from charge.workflows.bench.stamps import Stamps

_FORMAT_VERSION = 1


class Receipt(msgspec.Struct, kw_only=True):
    format_version: int = _FORMAT_VERSION
    settings: str
    inputs: list[str]
    inputs_stamp: str  # as the job began
    outputs_stamp: str | None = None  # once it is done
    sizes: dict[str, int] = {}  # of a saved model's files, which may be of any form


def unfinished(jobs: Sequence[Job]) -> list[Job]:
    """A run whose scene has work to do is among them. Once that is done, it may find nothing to redo."""
    stamps, pending = Stamps(), dict[str, Job]()
    for job in jobs:
        if (isinstance(job, RunJob) and job.after in pending) or not is_done(job, stamps):
            pending[job.name] = job
    return list(pending.values())


def read_receipt(job: Job) -> Receipt | None:
    try:
        receipt = read_json(job.receipt, Receipt)
    except ChargeError:
        return None
    require_known_version(job.receipt, receipt.format_version, _FORMAT_VERSION)
    return receipt


def is_done(job: Job, stamps: Stamps) -> bool:
    receipt = read_receipt(job)
    return (
        receipt is not None
        and receipt.outputs_stamp is not None
        and receipt.settings == job.digest()
        and receipt.outputs_stamp == stamps.of([job.folder])
        and receipt.inputs_stamp == stamps.of(receipt.inputs)
    )


def begin(job: Job, inputs: Iterable[Path], sizes: dict[str, int] | None = None) -> Receipt:
    paths = [str(path) for path in inputs]
    receipt = Receipt(settings=job.digest(), inputs=paths, inputs_stamp=Stamps().of(paths), sizes=sizes or {})
    write_json(job.receipt, receipt)
    return receipt


def seal(job: Job, receipt: Receipt, verify: Callable[[], object]) -> None:
    """The files are stamped first and verified after, so that no damage can slip in between unseen."""
    receipt.outputs_stamp = Stamps().of([job.folder])
    verify()
    write_json(job.receipt, receipt)
