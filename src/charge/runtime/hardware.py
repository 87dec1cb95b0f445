"""Sharing out one machine's cores and GPUs, so that no two jobs get the same one.

A claim is a lock on a file. It therefore holds between workers and between commands, and ends with its
process.
"""

import os
import random
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import takewhile
from pathlib import Path
from time import sleep
from typing import BinaryIO
from urllib.parse import quote_plus

from charge.errors import ChargeError

POLL_S = 0.1
Check = Callable[[], None]  # called while waiting; it raises to give up


def core_ids() -> list[int]:
    """The cores that this process may use, which under a batch system is not all of the machine's."""
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


@cache
def card_ids() -> list[str]:
    """The NVIDIA cards that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        names = (name.strip() for name in visible.split(","))
        return list(takewhile(lambda name: name.isdigit() or name.startswith(("GPU-", "MIG-")), names))
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return [str(index) for index in range(sum(line.startswith("GPU ") for line in listing.splitlines()))]


def try_lock(file: BinaryIO) -> bool:
    """The lock lasts until every process that inherited this open file has closed it."""
    import fcntl  # Here, because Windows has none, and needs only the rest of this module.

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_lock(file: BinaryIO, check: Check) -> None:
    while not try_lock(file):
        check()
        sleep(POLL_S)


@contextmanager
def claim(cores: int, gpu: bool | None, check: Check) -> Iterator[tuple[list[int], list[str]]]:
    """Wait for that many cores and for a card, and yield their ids. `gpu=None` takes one if there are any."""
    all_cores, all_cards = core_ids(), card_ids()
    if cores > len(all_cores):
        raise ChargeError(f"It asks for {cores} cores, and its worker has {len(all_cores)}. Lower `cores`.")
    if gpu and not all_cards:
        raise ChargeError("It asks for a GPU, and its worker has none. Start workers with --resources GPU=1.")
    # Containers on one host do not see each other's claims, and must not all begin at core 0.
    first = random.SystemRandom().randrange(len(all_cores))
    # Within each SLURM allocation, cards are numbered from 0 again.
    allocation = os.environ.get("SLURM_JOB_ID", "")
    with ExitStack() as held:
        wanted_cards = int(gpu is not False and bool(all_cards))
        cards = _take(held, f"{allocation}card", all_cards, wanted_cards, check)
        ids = [str(core) for core in all_cores[first:] + all_cores[:first]]
        yield [int(core) for core in _take(held, f"{allocation}core", ids, cores, check)], cards


def _take(held: ExitStack, kind: str, ids: Sequence[str], count: int, check: Check) -> list[str]:
    taken: list[str] = []
    if not count:
        return taken
    folder = Path(tempfile.gettempdir()) / f"charge-claims-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    # One job gathers at a time. Otherwise two could each hold half of what both need, for ever.
    with (folder / quote_plus(f"{kind}s-{min(ids)}")).open("ab") as turn:
        wait_for_lock(turn, check)
        while True:
            for name in (name for name in ids if name not in taken):
                with ExitStack() as attempt:
                    if try_lock(attempt.enter_context((folder / quote_plus(f"{kind}-{name}")).open("ab"))):
                        held.enter_context(attempt.pop_all())
                        taken.append(name)
                if len(taken) == count:
                    return taken
            check()
            sleep(POLL_S)
