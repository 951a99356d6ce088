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
