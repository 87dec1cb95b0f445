"""A SIMD vector type for Numba kernels, with arithmetic that reads like a scalar's.

LLVM vectorises a loop only when it can prove that safe and thinks it worthwhile, and it keeps no vector in
a register between loops. Explicit vectors need neither, and LLVM splits them to fit any processor.

Numba notices a change only in a kernel's own file: after editing this one, delete `__pycache__`.
"""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

# Left unmarked, instructions would take a kernel's licence to reassociate, which breaks `exp2`.
_FLAGS = ("contract",)
# 2**x on [-0.5, 0.5], highest power first, to a relative error of 2e-7.
_EXP2_POLYNOMIAL = (0.00132186978, 0.00967174403, 0.0555089347, 0.240222373, 0.693146855, 1.0)

# For helpers that take or return lanes, which must stay in registers.
inlined: Any = numba.njit(forceinline=True, error_model="numpy")
# A function that emits code is called without its first argument, which no type checker can know.
intrinsic: Callable[[Any], Any] = numba.extending.intrinsic(prefer_literal=True)


class Lanes(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(name=f"Lanes({element}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def shuffle(builder: Any, vector: Any, indices: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)
    return builder.shuffle_vector(vector, vector, order)


def broadcast(builder: Any, scalar: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, scalar, ir.IntType(32)(0)), [0] * width)


def _lanewise(emit: Callable[..., Any], arity: int, key: Any = None, compares: bool = False) -> Any:
    """Teach Numba an operation on lanes, in which any scalar stands for itself in every lane."""

    def only_in_kernels(*arguments: Any) -> Any:
        raise TypeError("Lanes exist only in compiled code")

    def common(kinds: Any) -> Lanes | None:
        lanes = {kind for kind in kinds if isinstance(kind, Lanes)}
        numeric = {kind for kind in lanes if kind.element != types.boolean} or lanes
        known = all(isinstance(kind, Lanes | types.Number) for kind in kinds)
        return numeric.pop() if known and len(numeric) == 1 else None

    def result(*kinds: Any) -> Lanes | None:
        lanes = common(kinds)
        return Lanes(types.boolean, lanes.width) if lanes and compares else lanes

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes: Any = common(signature.args)
        vectors = [
            value
            if isinstance(kind, Lanes)
            else broadcast(builder, context.cast(builder, value, kind, lanes.element), lanes.width)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *vectors)

    key = key or only_in_kernels
    # Numba reads the number of arguments from the typing function's own signature.
    typers = (lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c))
    type_callable(key)(lambda context: typers[arity - 1])
    for kinds in product((Lanes, types.Number), repeat=arity):
        if Lanes in kinds:
            lower_builtin(key, *kinds)(lower)
    return key


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, *vectors: getattr(builder, instruction)(*vectors, flags=_FLAGS)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        suffix = f"v{vector.type.count}{vector.type.element.intrinsic_name}"
        kind = ir.FunctionType(vector.type, [vector.type])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
        return builder.call(function, [vector])

    return emit


def _emit_exp2(builder: Any, x: Any) -> Any:
    def constant(value: float) -> Any:
        return ir.Constant(x.type, [value] * x.type.count)

    # Adding this rounds to a whole number, and leaves that number in the lowest bits.
    rounder = constant(1.5 * 2**23)
    shifted = builder.fadd(x, rounder, flags=_FLAGS)
    fraction = builder.fsub(x, builder.fsub(shifted, rounder, flags=_FLAGS), flags=_FLAGS)
    power = constant(_EXP2_POLYNOMIAL[0])
    for coefficient in _EXP2_POLYNOMIAL[1:]:
        power = builder.fadd(builder.fmul(power, fraction, flags=_FLAGS), constant(coefficient), flags=_FLAGS)
    bits = ir.VectorType(ir.IntType(32), x.type.count)
    exponent = builder.shl(builder.bitcast(shifted, bits), ir.Constant(bits, [23] * bits.count))
    return builder.bitcast(builder.add(builder.bitcast(power, bits), exponent), x.type)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _lanewise(_arithmetic(_instruction), 2, getattr(operator, _name))
    _lanewise(_arithmetic(_instruction), 2, getattr(operator, f"i{_name}"))
for _name, _symbol in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "==")):
    _lanewise(_comparison(_symbol), 2, getattr(operator, _name), compares=True)
_lanewise(_arithmetic("fneg"), 1, operator.neg)
_lanewise(lambda builder, a, b: builder.and_(a, b), 2, operator.and_)

where = _lanewise(lambda builder, mask, a, b: builder.select(mask, a, b), 3)
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), 2)
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), 2)
absolute, ceil, log, sqrt = (_lanewise(_llvm_function(name), 1) for name in ("fabs", "ceil", "log", "sqrt"))
exp2 = _lanewise(_emit_exp2, 1)  # of float32 lanes within ±125


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (width := vector.type.count) % 2 == 0:
            low, high = (list(range(first, first + width // 2)) for first in (0, width // 2))
            vector = builder.fadd(shuffle(builder, vector, low), shuffle(builder, vector, high), flags=_FLAGS)
        scalars = [builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(width)]
        return reduce(lambda a, b: builder.fadd(a, b, flags=_FLAGS), scalars)

    return lanes.element(lanes), emit


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(mask.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), emit
