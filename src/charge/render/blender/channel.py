"""The worker's side of the pipe: JSON requests in, and messages of JSON with raw arrays out.

A message is one marked line that describes its arrays, followed by their bytes. A full pipe makes the
worker wait, so rendering cannot run ahead of writing.
"""

import faulthandler
import importlib.util
import json
import os
import queue
import sys
import threading
import traceback
from typing import Any

import numpy as np

MARK = b"\x01charge "
OLDEST_BLENDER = (4, 2)


class Refusal(Exception):
    """The shot cannot be rendered rightly as asked. The message says why, and what to do."""


class Channel:
    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # Blender prints freely, and all of that belongs in the log

    def send(self, kind: str, **values: Any) -> None:
        arrays = {name: values.pop(name) for name in list(values) if isinstance(values[name], np.ndarray)}
        layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
        self._pipe.write(b"\n" + MARK + json.dumps([kind, values, layout]).encode() + b"\n")
        for array in arrays.values():
            self._pipe.write(np.ascontiguousarray(array).reshape(-1).data)
        self._pipe.flush()


def _read_requests(requests: "queue.Queue[bytes]") -> None:
    for line in sys.stdin.buffer:
        requests.put(line)
    os._exit(0)  # the parent has finished or died: never outlive it, even in mid-render


def serve() -> None:
    channel = Channel()
    requests: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    try:
        if "bpy" not in sys.modules and importlib.util.find_spec("bpy") is None:
            raise Refusal(f"{sys.executable} has no bpy. Install it there, or correct --blender.")
        import bpy

        faulthandler.enable()  # so that the log of a crash says what we had asked for
        if bpy.app.version < OLDEST_BLENDER:
            raise Refusal(f"Blender {bpy.app.version_string} is too old. Use 4.2 or later.")
        session = importlib.import_module(".session", __package__).Session(channel)
        while True:
            name, arguments = json.loads(requests.get())
            channel.send("done", **(getattr(session, name)(**arguments) or {}))
    except Refusal as refusal:
        channel.send("refused", message=str(refusal))
    except Exception:
        traceback.print_exc()
    sys.stderr.flush()
    os._exit(1)
