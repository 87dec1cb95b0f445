"""Decoding the next views' files on other cores while a loop works on the present one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from threading import get_native_id

import numpy as np

from charge.runtime.parallel import usable_cores

Read = Callable[[str], np.ndarray]  # one view's array of a modality
_MOST_THREADS = 8


class Lookahead:
    """One view's arrays that are on their way, and the modalities that the loop has asked it for."""

    def __init__(self, read: Read) -> None:
        self.asked: set[str] = set()
        self._read = read
        self._coming: dict[str, Future[np.ndarray]] = {}
        # Only the loop's own thread takes part. In a forked child the pool's threads are gone.
        self._thread = get_native_id()

    def start(self, modalities: Iterable[str], pool: ThreadPoolExecutor) -> None:
        for modality in modalities:
            if modality not in self._coming:
                self._coming[modality] = pool.submit(self._read, modality)

    def take(self, modality: str) -> np.ndarray:
        if self._thread != get_native_id():
            return self._read(modality)
        self.asked.add(modality)
        coming = self._coming.pop(modality, None)
        return coming.result() if coming else self._read(modality)


def looking_ahead(reads: Iterable[Read]) -> Iterator[Lookahead]:
    """Whatever the loop has read from two views in a row is read early from the next few.

    A loop that reads nothing starts no thread, and one that skips views wastes little.
    """
    threads = min(usable_cores(), _MOST_THREADS)
    upcoming = map(Lookahead, reads)
    queue: deque[Lookahead] = deque()
    asked_before: set[str] = set()
    pool = ThreadPoolExecutor(threads)
    try:
        while present := queue.popleft() if queue else next(upcoming, None):
            yield present
            if wanted := present.asked & asked_before:
                queue.extend(islice(upcoming, 2 * threads - len(queue)))
                for later in queue:
                    later.start(wanted, pool)
            asked_before = present.asked
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
