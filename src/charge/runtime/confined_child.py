"""The process that `confined.py` starts. It forks the job, and stays behind to watch the caller.

The watcher is a process, since a thread would not run while a job's C code holds the interpreter.
"""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from typing import Any, BinaryIO

from charge.errors import ChargeError


def main() -> None:
    if (cores := [int(core) for core in sys.argv[1:]]) and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    folder, packed = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)
        if job := os.fork():
            _watch(job, replies)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _send(replies, *_work(folder, packed))
    gc.freeze()  # which spares the exit a search of all that torch and Numba made


def _watch(job: int, replies: BinaryIO) -> None:
    def end_all() -> None:
        os.killpg(0, signal.SIGKILL)

    def end_with_caller() -> None:
        sys.stdin.buffer.read()
        end_all()

    threading.Thread(target=end_with_caller, daemon=True).start()
    try:
        _send(replies, "status", os.waitstatus_to_exitcode(os.waitpid(job, 0)[1]))
    finally:
        end_all()


def _work(folder: str, packed: list[bytes]) -> tuple[str, Any]:
    faulthandler.enable()
    gc.set_threshold(50_000)
    try:
        os.chdir(folder)
        sys.path.append(folder)  # last, so that a stray file cannot replace an installed library
        function, *arguments = map(pickle.loads, packed)
        return "answer", function(*arguments)
    except ChargeError as error:
        return "error", str(error)
    except Exception as error:
        with suppress(OSError):  # the log's disk may be the full one
            traceback.print_exc()
        return "error", f"{type(error).__name__}: {error}"


def _send(replies: BinaryIO, kind: str, value: Any) -> None:
    replies.write(f"\n{kind} {pickle.dumps(value).hex()}.\n".encode())
    replies.flush()


if __name__ == "__main__":
    main()
