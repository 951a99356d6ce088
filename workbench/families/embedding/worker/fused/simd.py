"""Explicit vectors of float32 lanes, for the two places where the compiler's own vectorising falls far short.

Addresses are `(array, position)`, where the position counts elements from the array's first, unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, config
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
FLOATS, INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
FAST = ("fast",)


class VectorType(numba.types.Type):
    def __init__(self) -> None:
        super().__init__(f"Vector{LANES}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, FLOATS)


Vector = VectorType()


def emit_address(context: Any, builder: Any, array_type: Any, array: Any, position: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [position])


def emit_load(builder: Any, address: Any, kind: Any = FLOATS) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=4, typ=kind)


def emit_store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, FLOATS.as_pointer()), align=4)


def emit_splat(builder: Any, scalar: Any, kind: Any = FLOATS) -> Any:
    first = builder.insert_element(kind(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, INTS([0] * LANES))


def _emit_call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, fastmath=FAST)


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_load(builder, emit_address(context, builder, array, *arguments))

    return Vector(array, numba.intp), generate


@intrinsic
def store(_: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit_store(builder, emit_address(context, builder, array, *arguments[:2]), arguments[2])

    return numba.void(array, numba.intp, Vector), generate


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    return Vector(numba.float32), lambda context, builder, signature, arguments: emit_splat(builder, arguments[0])


@intrinsic
def where_negative(_: Any, ids: Any, position: Any, answer: Any, value: Any, otherwise: Any) -> Any:
    """`value` in the lanes whose int32 id is neither `answer` nor -1."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own = emit_load(builder, emit_address(context, builder, ids, *arguments[:2]), INTS)
        differs = builder.icmp_signed("!=", own, emit_splat(builder, arguments[2], INTS))
        return builder.select(builder.and_(differs, builder.icmp_signed(">=", own, INTS(None))), *arguments[3:])

    return Vector(ids, numba.intp, numba.int32, Vector, Vector), generate


def _lanewise(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return Vector(Vector, Vector), lambda context, builder, signature, arguments: emit(builder, *arguments)

    return operation


def _across_lanes(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_: Any, value: Any) -> Any:
        return numba.float32(Vector), lambda context, builder, signature, arguments: emit(builder, *arguments)

    return operation


def _overload(symbol: Any, instruction: str) -> None:
    operation = _lanewise(lambda builder, left, right: getattr(builder, instruction)(left, right, flags=FAST))
    overload(symbol)(
        lambda left, right: (lambda left, right: operation(left, right)) if left == right == Vector else None
    )


for _symbol, _instruction in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _overload(_symbol, _instruction)

maximum = _lanewise(lambda builder, left, right: _emit_call(builder, "maxnum", FLOATS, left, right))
largest = _across_lanes(lambda builder, value: _emit_call(builder, "vector.reduce.fmax", ir.FloatType(), value))
total = _across_lanes(
    lambda builder, value: _emit_call(builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0), value)
)


@intrinsic
def exp_negative(_: Any, value: Any) -> Any:
    """exp(x) for x <= 0, within 1e-6: a power of two, put together bit by bit, times a polynomial."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def constant(number: float) -> Any:
            return emit_splat(builder, ir.FloatType()(number))

        # Stopping at -40 keeps slow, denormal floats out of the gradients.
        bounded = _emit_call(builder, "maxnum", FLOATS, arguments[0], constant(-40))
        power = builder.fmul(bounded, constant(1.4426950408889634))
        whole = builder.fptosi(builder.fsub(power, constant(0.5)), INTS)
        fraction, series = builder.fsub(power, builder.sitofp(whole, FLOATS)), constant(EXP2_SERIES[0])
        for coefficient in EXP2_SERIES[1:]:
            series = _emit_call(builder, "fmuladd", FLOATS, series, fraction, constant(coefficient))
        bits = builder.shl(builder.add(whole, INTS([127] * LANES)), INTS([23] * LANES))
        return builder.fmul(series, builder.bitcast(bits, FLOATS))

    return Vector(Vector), generate


EXP2_SERIES = (0.00015403530, 0.0013333558, 0.0096181291, 0.055504109, 0.24022651, 0.69314718, 1.0)
