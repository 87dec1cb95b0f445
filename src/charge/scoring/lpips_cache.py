"""LPIPS values kept on disk, so that an interrupted run need not spend its hours on them again."""

import hashlib
import struct
from collections.abc import Sequence
from pathlib import Path
from threading import Lock

import numpy as np

from charge.metrics.lpips import Distances

_ENTRY = struct.Struct("<32sd")  # a hash of the network and both images, and their distance


class CachedLpips:
    """Entries are named by the pixels themselves, so a changed render can never meet a stale value."""

    def __init__(self, lpips: Distances, network: str, path: Path) -> None:
        self._lpips, self._network, self._path = lpips, network, path
        self._writing = Lock()
        with path.open("a+b") as file:
            file.truncate(file.tell() // _ENTRY.size * _ENTRY.size)  # A kill may have torn the last entry.
            file.seek(0)
            self._known: dict[bytes, float] = dict(_ENTRY.iter_unpack(file.read()))

    def __call__(self, truth: np.ndarray, renders: Sequence[np.ndarray]) -> list[float]:
        keys = [self._key(truth, render) for render in renders]
        if new := {key: render for key, render in zip(keys, renders, strict=True) if key not in self._known}:
            found = dict(zip(new, self._lpips(truth, list(new.values())), strict=True))
            with self._writing, self._path.open("ab") as file:
                file.writelines(_ENTRY.pack(*entry) for entry in found.items())
                self._known.update(found)
        return [self._known[key] for key in keys]

    def _key(self, truth: np.ndarray, render: np.ndarray) -> bytes:
        digest = hashlib.sha256(f"{self._network} {truth.shape}".encode())
        digest.update(truth.tobytes())
        digest.update(render.tobytes())
        return digest.digest()
