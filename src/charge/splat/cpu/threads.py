"""Running a kernel on all of PyTorch's threads at once, which share out its rows among themselves."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from charge.splat.cpu.lanes import intrinsic

ROWS_PER_TASK = 512  # of Gaussians
_MOST_LOOPS = 8  # in one kernel, each with a counter of its own
# After each of its operations PyTorch's OpenMP threads spin for a while, and would take the cores from any
# threads of ours. So ours are theirs, wherever its runtime has this entry point.
_openmp_parallel: Any = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def in_parallel(kernel: Any, *arguments: Any) -> None:
    """Call `kernel(counter, *arguments)` on each thread. It passes the counter to `shared_range`."""
    counter, threads = np.zeros(_MOST_LOOPS, np.int64), torch.get_num_threads()
    if threads == 1 or not kernel.overloads:
        return kernel(counter, *arguments)  # The first call compiles, and must stay interruptible.
    if _openmp_parallel is None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: kernel(counter, *arguments), range(threads)))
        return None
    errors: list[BaseException] = []
    finished: list[None] = []

    def work(_: object) -> None:
        try:
            finished.append(kernel(counter, *arguments))
        except BaseException as error:  # which cannot pass through C
            errors.append(error)

    _openmp_parallel(_Callback(work), None, threads, 0)
    if errors or not finished:
        raise errors[0] if errors else KeyboardInterrupt
    return None


class _SharedRange(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("SharedRange", types.int64)


@register_model(_SharedRange)
class _SharedRangeModel(models.StructModel):
    def __init__(self, manager: Any, kind: _SharedRange) -> None:
        pointers = [("counter", types.CPointer(types.int64)), ("next", types.EphemeralPointer(types.int64))]
        super().__init__(
            manager, kind, pointers + [(name, types.int64) for name in ("stop", "step", "block")]
        )


@intrinsic
def shared_range(typing: Any, counter: Any, stop: Any, step: Any, block: Any) -> Any:
    """This thread's blocks of `range(0, stop, step)`. `block` is a power of two and a multiple of `step`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        state = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        state.counter = context.make_array(counter)(context, builder, values[0]).data
        state.next = cgutils.alloca_once_value(builder, values[1].type(0))
        state.stop, state.step, state.block = values[1:]
        return state._getvalue()

    return _SharedRange()(counter, types.int64, types.int64, types.int64), emit


@lower_builtin("iternext", _SharedRange)
@iternext_impl(RefType.UNTRACKED)
def _next_of_shared_range(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    state = cgutils.create_struct_proxy(signature.args[0])(context, builder, values[0])
    in_block = builder.and_(builder.load(state.next), builder.sub(state.block, state.block.type(1)))
    with builder.if_then(cgutils.is_null(builder, in_block)):
        builder.store(builder.atomic_rmw("add", state.counter, state.block, "monotonic"), state.next)
    index = builder.load(state.next)
    builder.store(builder.add(index, state.step), state.next)
    result.set_valid(builder.icmp_signed("<", index, state.stop))
    result.yield_(index)
