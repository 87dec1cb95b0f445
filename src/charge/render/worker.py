"""A Blender process, and our side of the pipe to it. `blender/channel.py` is the other."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from charge.errors import ChargeError
from charge.render.blender.channel import MARK
from charge.render.environment import blender_command, explain_missing_library, last_line
from charge.runtime.confined import describe_status

_SCRIPT = Path(__file__).with_name("blender") / "main.py"
_LOG_TAIL_BYTES = 20_000


class Worker:
    def __init__(self, shot_name: str, blender: str | Path | None) -> None:
        command = blender_command(_SCRIPT, blender)
        self._shot_name = shot_name
        self._scratch = tempfile.TemporaryDirectory(prefix="charge-")
        self._log = Path(self._scratch.name) / "blender.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | dict.fromkeys(("TMPDIR", "TEMP"), self._scratch.name),
            )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        with suppress(BrokenPipeError):
            self._requests.close()
        self._scratch.cleanup()

    def call(self, name: str, **arguments: Any) -> dict[str, Any]:
        (answer,) = self.stream(name, **arguments)
        return answer

    def stream(self, name: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        """Yield each message that the request sends, and last of all its answer."""
        with suppress(BrokenPipeError):  # what it said before it ended is still in the pipe
            self._requests.write(json.dumps([name, arguments]).encode() + b"\n")
            self._requests.flush()
        while True:
            kind, values = self._receive()
            if kind == "refused":
                raise ChargeError(f"Cannot render {self._shot_name}: {values['message']}")
            yield values
            if kind == "done":
                return

    def _receive(self) -> tuple[str, dict[str, Any]]:
        line = next((line for line in self._replies if line.startswith(MARK)), b"")
        if not line.endswith(b"\n"):
            raise self._crash()
        kind, values, layout = json.loads(line.removeprefix(MARK))
        for name, (dtype, shape) in layout.items():
            values[name] = array = np.empty(shape, dtype)
            if self._replies.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:  # type: ignore[attr-defined]
                raise self._crash()
        return kind, values

    def _crash(self) -> ChargeError:
        status = self._process.wait()
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - _LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace")
        if remedy := explain_missing_library(tail):
            return ChargeError(remedy)
        with tempfile.NamedTemporaryFile("w", prefix="charge-blender-", suffix=".log", delete=False) as kept:
            kept.write(tail)
        cause = describe_status(status) + (f": {last_line(tail)}" if status >= 0 else "")
        return ChargeError(
            f"Blender crashed on {self._shot_name} ({cause}). Its log is in {kept.name}. "
            "Finished views are kept: run the same command again to go on."
        )
