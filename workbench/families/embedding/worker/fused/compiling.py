"""How the fused step is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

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
