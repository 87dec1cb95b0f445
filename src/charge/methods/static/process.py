"""A model's process, in its makers' environment. `worker/main.py` is the other side."""

import json
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from charge.data.modalities import write_modality
from charge.errors import ChargeError
from charge.methods.static.installation import Installation, Release
from charge.runtime.parallel import map_threaded

_SCRIPT = Path(__file__).with_name("worker") / "main.py"
_MARK = b"\x01charge "
_LOG_TAIL_CHARACTERS = 20_000
_MORE_MEMORY = "Close other programs, use a larger GPU or --device cpu, or choose a task with fewer views."
_FROM_A_FOLDER = "or name a folder that holds its model.safetensors and config.json with --weights"
_REMEDIES = {
    "import": "Finish installing its requirements into {python}, by the instructions at {repository}.",
    "gated": "Accept its terms on huggingface.co, and log in with `hf auth login` or set HF_TOKEN.",
    "network": f"Connect to huggingface.co and unset HF_HUB_OFFLINE, {_FROM_A_FOLDER}.",
    "weights": f"Check the weights' name, and log in if they are private, {_FROM_A_FOLDER}.",
    "memory": _MORE_MEMORY,
    "device": "Choose another --device, or install PyTorch for CUDA into {python}.",
    "other": "Check the installation with its makers' own demo. It was tested at commit {commit}.",
}


class ModelProcess:
    def __init__(self, release: Release, installation: Installation) -> None:
        self._release, self._installation = release, installation
        self._scratch = tempfile.TemporaryDirectory(prefix="charge-")
        self._log = Path(self._scratch.name) / "model.log"
        with self._log.open("wb") as log:
            # In the checkout, where the makers' code expects to be and no other `src` can shadow theirs.
            self._process = subprocess.Popen(
                [installation.python, _SCRIPT, release.name],
                cwd=installation.checkout,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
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
        with suppress(BrokenPipeError):  # what it said before it ended is still in the pipe
            self._requests.write(json.dumps([name, arguments]).encode() + b"\n")
            self._requests.flush()
        line = next((line for line in self._replies if line.startswith(_MARK)), b"")
        if not line.endswith(b"\n"):
            status = self._process.wait()
            if status == -signal.SIGKILL:
                raise self._failure("memory", "it was killed, as happens when memory runs out")
            raise self._failure("other", f"it ended with the status {status}")
        reply = json.loads(line.removeprefix(_MARK))
        if "failure" in reply:
            raise self._failure(reply["failure"], reply["cause"])
        return dict(reply)

    def predict(
        self, images: Sequence[np.ndarray], cameras_only: bool
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The network's outputs as they are, and what it used. The makers' loaders read images from files."""
        with tempfile.TemporaryDirectory(dir=self._scratch.name) as name:
            paths = [Path(name) / f"{index:05d}.png" for index in range(len(images))]
            list(
                map_threaded(
                    lambda job: write_modality(job[0], "rgb", job[1]), zip(paths, images, strict=True)
                )
            )
            out = Path(name) / "outputs.npz"
            usage = self.call("predict", paths=list(map(str, paths)), out=str(out), cameras_only=cameras_only)
            with np.load(out, allow_pickle=False) as file:
                return dict(file), usage

    def _failure(self, kind: str, cause: str) -> ChargeError:
        release = self._release
        with tempfile.NamedTemporaryFile(
            "w", prefix=f"charge-{release.name}-", suffix=".log", delete=False
        ) as kept:
            kept.write(self._log.read_text(errors="replace")[-_LOG_TAIL_CHARACTERS:])
        remedy = _REMEDIES[kind].format(
            python=self._installation.python, repository=release.repository, commit=release.tested_commit[:7]
        )
        return ChargeError(f"{release.name} failed: {cause.rstrip('.')}. {remedy} Its log is in {kept.name}.")
