"""Running a kernel's tasks on as many threads as PyTorch is set to use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import torch

_ROWS_PER_TASK = 2048  # a whole number of vectors, so that no two tasks write one row


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, because a fork inherits no threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="rasteriser")


def for_each(count: int, task: Callable[..., None], *arguments: Any) -> None:
    """Call `task(index, *arguments)` for every index below `count`, in any order."""
    indices = iter(range(count))

    def work() -> None:
        for index in indices:
            task(index, *arguments)

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(torch.get_num_threads(), count) - 1)]
    try:
        work()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()


def for_rows(count: int, task: Callable[..., None], *arguments: Any) -> None:
    """Call `task(start, stop, *arguments)` for ranges that cover `count` rows, whatever the thread count."""
    starts = range(0, count, _ROWS_PER_TASK)
    for_each(len(starts), lambda i: task(starts[i], min(starts[i] + _ROWS_PER_TASK, count), *arguments))
