"""One network's weights and device, for as many predictions as are asked."""

import hashlib
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from .networks import NETWORKS

_FILES = "config.json", "model.safetensors"
_SAMPLES, _SAMPLE_BYTES = 256, 4096
_MOST_UNLOADED = 0.01


class Failure(Exception):
    """Its arguments are the kind of failure and its cause."""


class Session:
    def __init__(self, name: str) -> None:
        self._network = NETWORKS[name]()
        self._model: Any = None
        self._libraries_mb = _take_peak_mb()
        defined_in = Path(sys.modules[self._network.kind.__module__].__file__ or "").resolve()
        if Path.cwd().resolve() not in defined_in.parents:
            raise Failure(
                "other", f"{defined_in} is imported in place of the checkout's code. Uninstall that"
            )

    def check(self, weights: str, device: str) -> dict[str, str]:
        try:
            self._device = torch.device(
                device.replace("auto", "cuda" if torch.cuda.is_available() else "cpu")
            )
            torch.empty(1, device=self._device)
        except (RuntimeError, AssertionError) as error:
            raise Failure("device", f"its PyTorch cannot use the device {device!r}") from error
        self._folder = _weights_folder(weights)
        if self._device.type == "cuda" and self._device.index is not None:
            torch.cuda.set_device(self._device)
        name = torch.cuda.get_device_name(self._device) if self._device.type == "cuda" else str(self._device)
        return {"weights": _fingerprint(self._folder), "device": name}

    @torch.no_grad()
    def predict(self, paths: list[str], out: str, cameras_only: bool) -> dict[str, Any]:
        if self._model is None:
            model = self._network.kind.from_pretrained(str(self._folder))
            _require_loaded(model, self._folder / "model.safetensors")
            self._model = model.to(self._device).eval()
            self._network.prepare(self._model, self._device)
        images = self._network.read(paths).to(self._device)
        cameras, rest = self._network.call(self._model, images)
        arrays = {
            name: t.float().cpu().numpy() for name, t in (cameras if cameras_only else cameras | rest).items()
        }
        np.savez(out, size=[images.shape[-1], images.shape[-2]], **arrays)
        return {"peak_memory_mb": max(_take_peak_mb() - self._libraries_mb, 0)}


def _weights_folder(weights: str) -> Path:
    folder = Path(weights)
    if folder.is_absolute():
        if lacking := [name for name in _FILES if not (folder / name).is_file()]:
            raise Failure("weights", f"{folder / lacking[0]} is missing")
        return folder
    # These two alone, so that no pickled checkpoint is ever opened.
    return [Path(hf_hub_download(weights, name)).parent for name in _FILES][-1]


def _fingerprint(folder: Path) -> str:
    """Of samples, since the file has 5 GB, and training changes all of it."""
    digest = hashlib.sha256((folder / "config.json").read_bytes())
    with (folder / "model.safetensors").open("rb") as file:
        size = file.seek(0, 2)
        for index in range(_SAMPLES):
            file.seek(size * index // _SAMPLES)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def _require_loaded(model: Any, path: Path) -> None:
    """`from_pretrained` leaves whatever the file lacks at random, without a word."""
    with safe_open(str(path), "pt") as file:
        stored = set(file.keys())
    named = [(name, p) for name, p in model.named_parameters(remove_duplicate=False) if "distill" not in name]
    sizes, loaded = {id(p): p.numel() for _, p in named}, {id(p) for name, p in named if name in stored}
    share = sum(size for key, size in sizes.items() if key not in loaded) / sum(sizes.values())
    if share > _MOST_UNLOADED:
        raise Failure("weights", f"{path} lacks {share:.0%} of this network's parameters, so it is another's")


def _take_peak_mb() -> float:
    """Since the last call, so that a task with few views does not inherit the peak of one with many."""
    if sys.platform != "linux":
        return 0
    found = re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes())
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    return int(found[1]) * 1024 / 1e6 if found else 0
