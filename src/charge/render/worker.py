"""A Blender process, and our side of the pipe to it. `blender/channel.py` is the other."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from charge.errors import ChargeError
from charge.render.environment import blender_command, explain_missing_library, last_line
from charge.runtime.confined import describe_status
from charge.runtime.piped import PipedProcess

_SCRIPT = Path(__file__).with_name("blender") / "main.py"


class Worker(PipedProcess):
    def __init__(self, shot_name: str, blender: str | Path | None) -> None:
        super().__init__(blender_command(_SCRIPT, blender))
        self._shot_name = shot_name

    def call(self, name: str, **arguments: Any) -> dict[str, Any]:
        (answer,) = self.stream(name, **arguments)
        return answer

    def stream(self, name: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        """Yield each message that the request sends, and last of all its answer."""
        self._send(name, arguments)
        while True:
            kind, values = self._receive()
            if kind == "refused":
                raise ChargeError(f"Cannot render {self._shot_name}: {values['message']}")
            yield values
            if kind == "done":
                return

    def _receive(self) -> tuple[str, dict[str, Any]]:
        if (reply := self._next_reply()) is None:
            raise self._crash()
        kind, values, layout = reply
        for name, (dtype, shape) in layout.items():
            values[name] = array = np.empty(shape, dtype)
            if self._replies.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:  # type: ignore[attr-defined]
                raise self._crash()
        return kind, values

    def _crash(self) -> ChargeError:
        status = self._process.wait()
        tail = self._log_tail()
        if remedy := explain_missing_library(tail):
            return ChargeError(remedy)
        cause = describe_status(status) + (f": {last_line(tail)}" if status >= 0 else "")
        return ChargeError(
            f"Blender crashed on {self._shot_name} ({cause}). Its log is in {self._keep_log('blender')}. "
            "Finished views are kept: run the same command again to go on."
        )
