"""A model's process: requests of JSON in, and marked lines of JSON out. It starts in the makers' checkout."""

import importlib
import json
import os
import queue
import sys
import threading
import traceback
from pathlib import Path

_MARK = b"\x01charge "
# By the names of a failure's classes, since the libraries that define them may be absent. The first wins.
_KINDS = {
    "gated": {"GatedRepoError"},
    "memory": {"OutOfMemoryError", "MemoryError"},
    "network": {"LocalEntryNotFoundError", "OfflineModeIsEnabled", "ConnectionError", "TransportError"},
    "weights": {"HfHubHTTPError", "EntryNotFoundError", "HFValidationError", "SafetensorError"},
    "import": {"ImportError"},
}


def _described(error: Exception) -> dict[str, str]:
    names = {kind.__name__ for kind in type(error).__mro__}
    if "Failure" in names:
        return {"failure": error.args[0], "cause": error.args[1]}
    if "can't allocate memory" in str(error):  # PyTorch's plain RuntimeError on a CPU
        names.add("MemoryError")
    kind = next((kind for kind, classes in _KINDS.items() if names & classes), "other")
    return {"failure": kind, "cause": f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"}


def _read_requests(requests: "queue.Queue[bytes]") -> None:
    for line in sys.stdin.buffer:
        requests.put(line)
    os._exit(0)  # the parent has finished or died: never keep a GPU for it


def serve(name: str) -> None:
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # the models print freely
    requests: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    sys.path[0] = str(Path(__file__).parents[1])
    importlib.import_module("worker")
    sys.path[0] = str(Path.cwd())
    session = None
    while True:
        call, arguments = json.loads(requests.get())
        try:
            session = session or importlib.import_module("worker.session").Session(name)
            reply = getattr(session, call)(**arguments)
        except Exception as error:
            traceback.print_exc()
            reply = _described(error)
        sys.stderr.flush()
        replies.write(b"\n" + _MARK + json.dumps(reply).encode() + b"\n")


if __name__ == "__main__":
    serve(sys.argv[1])
