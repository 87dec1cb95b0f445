"""LPIPS values kept on disk, so that an interrupted run need not spend its hours on them again."""

import hashlib
import struct
from collections.abc import Callable
from pathlib import Path
from threading import Lock

import numpy as np

_ENTRY = struct.Struct("<32sd")  # a hash of the network and both images, and their distance


class CachedLpips:
    """Entries are named by the pixels themselves, so a changed render can never meet a stale value."""

    def __init__(self, lpips: Callable[[np.ndarray, np.ndarray], float], network: str, path: Path) -> None:
        self._lpips, self._network, self._path = lpips, network, path
        self._writing = Lock()
        with path.open("a+b") as file:
            file.truncate(file.tell() // _ENTRY.size * _ENTRY.size)  # A kill may have torn the last entry.
            file.seek(0)
            self._known: dict[bytes, float] = dict(_ENTRY.iter_unpack(file.read()))

    def __call__(self, truth: np.ndarray, render: np.ndarray) -> float:
        digest = hashlib.sha256(f"{self._network} {truth.shape}".encode())
        digest.update(truth.tobytes())
        digest.update(render.tobytes())
        key = digest.digest()
        if key not in self._known:
            self._known[key] = self._lpips(truth, render)
            with self._writing, self._path.open("ab") as file:
                file.write(_ENTRY.pack(key, self._known[key]))
        return self._known[key]
