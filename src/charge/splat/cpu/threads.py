"""Running a kernel on all of PyTorch's threads at once, which share out its rows among themselves."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import FunctionType
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from charge.metrics.compiled import kernel
from charge.runtime.lanes import intrinsic

Arrays = tuple[np.ndarray, ...]

ROWS_PER_TASK = 512  # of Gaussians
_MOST_LOOPS = 8  # in one kernel, each with a counter of its own
# After each of its operations PyTorch's OpenMP threads spin for a while, and would take the cores from any
# threads of ours. So ours are theirs, wherever its runtime has this entry point. Otherwise it is None.
_OPENMP_ENTRY = ctypes.cast(
    getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0), ctypes.c_void_p
).value
_task: Any = None  # `_launch` is copied for each kernel, with that kernel in this place


def team_kernel(task: Any) -> Callable[..., None]:
    """Compile `task(counter, *arguments)`, to be called without the counter and run on every thread.

    The task passes the counter to `shared_range`.
    """
    # Numba keeps compiled code only of a function without closure, and files it under its source and name.
    origin = task.__code__
    code = _launch.__code__.replace(co_filename=origin.co_filename, co_firstlineno=origin.co_firstlineno)
    copy = FunctionType(code, globals() | {"_task": kernel(task)})
    copy.__qualname__ = f"{task.__qualname__}_team"
    launch = kernel(copy)

    def run(*arguments: Any) -> None:
        threads, arguments = torch.get_num_threads(), (np.zeros(_MOST_LOOPS, np.int64), *arguments)
        if _OPENMP_ENTRY:
            return launch(_OPENMP_ENTRY, threads, arguments)
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: launch(0, 1, arguments), range(threads)))

    return run


def _launch(entry: int, threads: int, arguments: Any) -> None:
    if _call_on_team(entry, threads, _task, arguments):
        raise MemoryError  # the only way in which a kernel can fail


def _borrowed(builder: Any, kind: Any, value: Any) -> Any:
    """Arrays without their owner, whose reference count the threads would otherwise fight over."""
    if isinstance(kind, types.Array):
        return builder.insert_value(value, value.type.elements[0](None), 0)
    for index, part in enumerate(getattr(kind, "types", ())):
        value = builder.insert_value(
            value, _borrowed(builder, part, builder.extract_value(value, index)), index
        )
    return value


@intrinsic
def _call_on_team(typing: Any, entry: Any, threads: Any, task: Any, arguments: Any) -> Any:
    """Whether `task(*arguments)` failed on any thread. With an `entry` of 0 it runs on this one alone."""
    call = typing.resolve_function_type(task, tuple(arguments), {})
    compiled = task.dispatcher.overloads[call.args]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = cgutils.make_anonymous_struct(
            builder, [cgutils.false_bit, _borrowed(builder, arguments, values[3])]
        )
        shared = cgutils.alloca_once_value(builder, given)
        member = ir.Function(builder.module, ir.FunctionType(ir.VoidType(), [shared.type]), "team_member")
        member.linkage = "internal"
        inner = ir.IRBuilder(member.append_basic_block())
        unpacked = cgutils.unpack_tuple(inner, inner.extract_value(inner.load(member.args[0]), 1))
        context.add_linking_libs([compiled.library])
        status, _ = context.call_internal_no_propagate(inner, compiled.fndesc, call, unpacked)
        with inner.if_then(status.is_error):
            inner.store(cgutils.true_bit, cgutils.gep_inbounds(inner, member.args[0], 0, 0))
        inner.ret_void()

        with builder.if_else(cgutils.is_null(builder, values[0])) as (alone, together):
            with alone:
                builder.call(member, [shared])
            with together:
                parameters = [member, shared, builder.trunc(values[1], cgutils.int32_t), cgutils.int32_t(0)]
                kind = ir.FunctionType(ir.VoidType(), [parameter.type for parameter in parameters])
                builder.call(builder.inttoptr(values[0], kind.as_pointer()), parameters)
        return builder.extract_value(builder.load(shared), 0)

    return types.boolean(types.int64, types.int64, task, arguments), emit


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
