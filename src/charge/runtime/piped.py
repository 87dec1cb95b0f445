"""A program in another environment, which takes lines of JSON and answers in marked ones."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

_MARK = b"\x01charge "
_LOG_TAIL_BYTES = 20_000


class PipedProcess:
    def __init__(self, command: Sequence[str | Path], folder: Path | None = None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="charge-")
        # It is also the program's temporary folder, so that a crash leaves nothing.
        self.scratch = Path(self._scratch.name)
        self._log = self.scratch / "output.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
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

    def _send(self, name: str, arguments: dict[str, Any]) -> None:
        with suppress(BrokenPipeError):  # what it said before it ended is still in the pipe
            self._requests.write(json.dumps([name, arguments]).encode() + b"\n")
            self._requests.flush()

    def _next_reply(self) -> Any:
        """None if the program has ended."""
        line = next((line for line in self._replies if line.startswith(_MARK)), b"")
        return json.loads(line.removeprefix(_MARK)) if line.endswith(b"\n") else None

    def _log_tail(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - _LOG_TAIL_BYTES))
            return log.read().decode(errors="replace")

    def _keep_log(self, name: str) -> str:
        with tempfile.NamedTemporaryFile("w", prefix=f"charge-{name}-", suffix=".log", delete=False) as kept:
            kept.write(self._log_tail())
        return kept.name
