"""Moving lanes to and from C-contiguous arrays. As everywhere in Numba, no bounds are checked."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from charge.runtime.lanes import Lanes, broadcast, intrinsic

ROWS = 8  # Gaussians in a vector of float64
_INT32 = ir.IntType(32)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    """The address, as one of a vector, of a flat offset (the second argument) in an array (the first)."""
    if signature.args[0].layout != "C" or signature.args[0].dtype != types.float32:
        raise TypeError(f"Lanes need a C-contiguous array of float32, not {signature.args[0]}")
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


def _masked(builder: Any, verb: str, vector: Any, count: Any, before: list[Any], after: list[Any]) -> Any:
    """Load or store only the first `count` lanes."""
    lanes = ir.Constant(ir.VectorType(_INT32, vector.count), list(range(vector.count)))
    mask = builder.icmp_signed("<", lanes, broadcast(builder, builder.trunc(count, _INT32), vector.count))
    arguments = [*before, _INT32(4), mask, *after]
    kind = ir.FunctionType(vector if verb == "load" else ir.VoidType(), [value.type for value in arguments])
    name = f"llvm.masked.{verb}.v{vector.count}f32.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _float32_lanes(width: Any) -> Lanes:
    return Lanes(types.float32, width.literal_value)


@intrinsic
def fill(typing: Any, value: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(builder, values[0], width.literal_value)

    return _float32_lanes(width)(types.float32, width), emit


@intrinsic
def load(typing: Any, array: Any, offset: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_pointer(context, builder, signature, values, vector), align=4, typ=vector)

    return _float32_lanes(width)(array, types.intp, width), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values, values[2].type), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arguments = [_pointer(context, builder, signature, values, ir.IntType(8)), *map(_INT32, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)

    return types.void(array, types.intp), emit


@intrinsic
def load_first(typing: Any, array: Any, offset: Any, count: Any, width: Any) -> Any:
    """`count` values, and zero in the other lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        pointer = _pointer(context, builder, signature, values, vector)
        return _masked(builder, "load", vector, values[2], [pointer], [ir.Constant(vector, None)])

    return _float32_lanes(width)(array, types.intp, types.int64, width), emit


@intrinsic
def store_first(typing: Any, array: Any, offset: Any, count: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, signature, values, values[3].type)
        _masked(builder, "store", values[3].type, values[2], [values[3], pointer], [])

    return types.void(array, types.intp, types.int64, lanes), emit


def _column_pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """One address a lane. Lanes beyond the array repeat its last row, so its length needs no padding."""
    kind, (_, first_row, column, *_) = signature.args[0], values
    array = context.make_array(kind)(context, builder, values[0])
    last = builder.sub(builder.extract_value(array.shape, 0), first_row.type(1))
    pointers = []
    for lane in range(ROWS):
        row = builder.add(first_row, first_row.type(lane))
        row = builder.select(builder.icmp_signed("<", row, last), row, last)
        pointers.append(cgutils.get_item_pointer(context, builder, kind, array, [row, column][: kind.ndim]))
    return pointers


@intrinsic
def load_column(typing: Any, array: Any, first_row: Any, column: Any) -> Any:
    """`array[first_row : first_row + ROWS, column]` as float64. A 1D array is a single column."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for lane, pointer in enumerate(_column_pointers(context, builder, signature, values)):
            scalar = context.cast(builder, builder.load(pointer), array.dtype, types.float64)
            vector = builder.insert_element(vector, scalar, _INT32(lane))
        return vector

    return Lanes(types.float64, ROWS)(array, types.intp, types.intp), emit


@intrinsic
def store_column(typing: Any, array: Any, first_row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for lane, pointer in enumerate(_column_pointers(context, builder, signature, values)):
            scalar = builder.extract_element(values[3], _INT32(lane))
            builder.store(context.cast(builder, scalar, lanes.element, array.dtype), pointer)

    return types.void(array, types.intp, types.intp, lanes), emit
