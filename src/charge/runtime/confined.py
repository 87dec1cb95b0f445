"""Calling a function in a fresh process, which keeps to its cores and GPU and never outlives its caller.

`confined_child.py` is the other side. Calls and answers are pickled, as all of Dask's messages are. They only
ever travel between our own processes, and are never stored.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from charge.errors import ChargeError
from charge.runtime.hardware import POLL_S, Check

# Libraries that would count the machine's cores, or inherit a limit that was meant for the worker.
_THREAD_LIMITS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"


@dataclass(frozen=True)
class Call:
    """It is packed where it is made, so that whoever passes it on need import none of its libraries."""

    packed: bytes
    folder: str  # to work in

    @classmethod
    def of(cls, function: Callable[..., Any], *arguments: Any, folder: Path = Path()) -> "Call":
        return cls(pack(partial(function, *arguments)), str(folder.absolute()))


def pack(value: Any) -> bytes:
    return pickle.dumps(value)


def unpack(packed: bytes) -> Any:
    return pickle.loads(packed)


def call_confined(
    call: Call, more: Sequence[bytes], cores: Sequence[int], cards: Sequence[str], log: BinaryIO, check: Check
) -> bytes:
    """The packed answer. `more` are further packed arguments. All that is printed goes to `log`.

    With no `cores`, it may use any.
    """
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ",".join(cards), "PYTHONUNBUFFERED": "1"}
    environment |= dict.fromkeys(_THREAD_LIMITS if cores else (), str(len(cores)))
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask's nanny sets it, and it slows every large array
    command = [sys.executable, "-P", "-m", "charge.runtime.confined_child", *map(str, cores)]
    theirs, ours = os.pipe()
    with os.fdopen(ours, "wb", buffering=0) as lifeline:
        with os.fdopen(theirs, "rb") as stdin:
            process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                process_group=0,  # out of reach of Ctrl-C, and one signal ends it all
            )
        with process:
            try:
                with suppress(BrokenPipeError):  # its status will say why
                    lifeline.write(pack((call.folder, [call.packed, *more])))
                return _answer(_wait(process, check), process.returncode)
            finally:
                _kill_group(process)


def describe_status(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    hint = ", as happens when memory runs out" if -status == signal.SIGKILL else ""
    return f"signal {-status}, {signal.strsignal(-status)}{hint}"


def _wait(process: "subprocess.Popen[bytes]", check: Check) -> bytes:
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=2 * POLL_S)[0]
        check()
        if process.poll() is not None:
            _kill_group(process)


def _kill_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _answer(output: bytes, status: int) -> bytes:
    # A kill may have torn the last line.
    reply = dict(line.split(b" ", 1) for line in output.split(b"\n")[:-1] if line.endswith(b"."))
    said = {kind.decode(): bytes.fromhex(text[:-1].decode()) for kind, text in reply.items()}
    if "answer" in said:
        return said["answer"]
    if "error" in said:
        raise ChargeError(unpack(said["error"]))
    status = unpack(said["status"]) if "status" in said else status
    raise ChargeError(f"Its process ended with {describe_status(status)}.")
