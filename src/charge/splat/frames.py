"""Training images, decoded ahead of their step and kept up to a fixed number of bytes."""

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from charge.data.view import View
from charge.geometry.camera import Camera
from charge.runtime.parallel import usable_cores
from charge.splat.clip import Clip

_MOST_THREADS = 16


@dataclass(frozen=True, eq=False)
class Frame:
    camera: Camera  # in the clip's space
    time: float  # in the clip's time
    rgb: Tensor  # uint8 (H, W, 3), on the device


class Frames:
    def __init__(self, views: Sequence[View], clip: Clip, device: torch.device, cache_bytes: int) -> None:
        self._views, self._clip, self._device = views, clip, device
        self.times = np.array([clip.time(view.time) for view in views])
        self.camera_names = np.array([view.camera_name for view in views])
        # Views are drawn at random, so keeping the first that fit serves as well as any rule of eviction.
        self._cache: dict[int, Frame] = {}
        self._free_bytes = cache_bytes

    def stream(self, batches: Iterable[Sequence[int]]) -> Generator[list[Frame], None, None]:
        threads = min(usable_cores(), _MOST_THREADS)
        pending: deque[list[tuple[int, Future[Tensor] | None]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for rows in batches:
                pending.append(
                    [(row, None if row in self._cache else pool.submit(self._decode, row)) for row in rows]
                )
                if len(pending) * len(rows) > 2 * threads:
                    yield [self._frame(*job) for job in pending.popleft()]
            while pending:
                yield [self._frame(*job) for job in pending.popleft()]

    def read(self, row: int) -> Frame:
        return self._frame(row, None)

    def _decode(self, row: int) -> Tensor:
        rgb = self._views[row].rgb()
        if self._device.type == "cpu":
            return torch.from_numpy(rgb)
        # NumPy copies on this thread alone, where torch would start a team of threads for each of ours.
        pinned = torch.empty(rgb.shape, dtype=torch.uint8, pin_memory=True)
        np.copyto(pinned.numpy(), rgb)
        return pinned

    def _frame(self, row: int, decoding: Future[Tensor] | None) -> Frame:
        if row in self._cache:
            return self._cache[row]
        view = self._views[row]
        rgb = (decoding.result() if decoding else self._decode(row)).to(self._device, non_blocking=True)
        frame = Frame(self._clip.camera(view.camera), float(self.times[row]), rgb)
        if rgb.nbytes <= self._free_bytes:
            self._cache[row] = frame
            self._free_bytes -= rgb.nbytes
        return frame
