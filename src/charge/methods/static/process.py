"""A model's process, in its makers' environment. `worker/main.py` is the other side."""

import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from charge.data.modalities import write_numbered
from charge.errors import ChargeError
from charge.methods.static.installation import Installation, Release
from charge.runtime.piped import PipedProcess

_SCRIPT = Path(__file__).with_name("worker") / "main.py"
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


class ModelProcess(PipedProcess):
    def __init__(self, release: Release, installation: Installation) -> None:
        # In the checkout, where the makers' code expects to be and no other `src` can shadow theirs.
        super().__init__([installation.python, _SCRIPT, release.name], installation.checkout)
        self._release, self._installation = release, installation

    def call(self, name: str, **arguments: Any) -> dict[str, Any]:
        self._send(name, arguments)
        if (reply := self._next_reply()) is None:
            status = self._process.wait()
            if status == -signal.SIGKILL:
                raise self._failure("memory", "it was killed, as happens when memory runs out")
            raise self._failure("other", f"it ended with the status {status}")
        if "failure" in reply:
            raise self._failure(reply["failure"], reply["cause"])
        return dict(reply)

    def predict(
        self, images: Sequence[np.ndarray], cameras_only: bool
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The network's outputs as they are, and what it used. The makers' loaders read images from files."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            paths = write_numbered(Path(name), images)
            out = Path(name) / "outputs.npz"
            usage = self.call("predict", paths=list(map(str, paths)), out=str(out), cameras_only=cameras_only)
            with np.load(out, allow_pickle=False) as file:
                return dict(file), usage

    def _failure(self, kind: str, cause: str) -> ChargeError:
        release = self._release
        log = self._keep_log(release.name)
        remedy = _REMEDIES[kind].format(
            python=self._installation.python, repository=release.repository, commit=release.tested_commit[:7]
        )
        return ChargeError(f"{release.name} failed: {cause.rstrip('.')}. {remedy} Its log is in {log}.")
