"""How the fused step is compiled, and the few machine-level helpers that it needs."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
F = np.float32
OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a piece of the step. It can be called from compiled code only, which makes compiling quicker."""
    return cast(Function, numba.njit(**OPTIONS, no_cpython_wrapper=True)(function))


def inlined(function: Function) -> Function:
    """For a piece that calls others: compiled on its own, it would have them all optimised once more."""
    return cast(Function, numba.njit(**OPTIONS, inline="always")(function))


def sources_digest() -> str:
    """numba's cache notices changes to one file only, so the entry point's key includes this digest of all."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parent.parent / "chunks.py"]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@kernel
def exp_negative(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, within 1e-6, as a polynomial that vectorises. It stops short of slow, denormal floats."""
    power = max(x, F(-40)) * F(1.4426950408889634)
    whole = np.int32(power - F(0.5))
    f = power - F(whole)
    series = F(0.0013333558) + f * F(0.00015403530)
    series = F(0.055504109) + f * (F(0.0096181291) + f * series)
    series = F(1) + f * (F(0.69314718) + f * (F(0.24022651) + f * series))
    return series * np.int32((whole + np.int32(127)) << np.int32(23)).view(np.float32)


@kernel
def log1p_unit(x: np.float32) -> np.float32:
    """log(1 + x) for x in [0, 1], from the series of artanh."""
    s = x / (F(2) + x)
    q = s * s
    return F(2) * s * (F(1) + q * (F(1 / 3) + q * (F(1 / 5) + q * (F(1 / 7) + q * (F(1 / 9) + q * F(1 / 11))))))


@intrinsic
def prefetch(_: Any, table: Any, row: Any, column: Any) -> Any:
    """Ask the processor to start loading table[row, column] into its second-level cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        pointer = cgutils.get_item_pointer(context, builder, signature.args[0], array, arguments[1:])
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), flag(0), flag(2), flag(1)])
        return context.get_dummy_value()

    return numba.void(table, numba.intp, numba.intp), generate
