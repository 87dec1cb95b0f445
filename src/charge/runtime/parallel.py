"""Threaded mapping whose memory does not grow with the number of items."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from charge.runtime.hardware import core_ids

Item = TypeVar("Item")
Output = TypeVar("Output")


def usable_cores() -> int:
    return len(core_ids())


def map_threaded(
    function: Callable[[Item], Output], items: Iterable[Item], threads: int | None = None
) -> Iterator[Output]:
    """Like `map`, with at most two items per thread in flight. The caller's thread reads `items`."""
    threads = threads or usable_cores()
    pending: deque[Future[Output]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (len(pending) >= 2 * threads or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
