"""SciPy's BLAS, called from compiled code."""

import ctypes
from functools import cache

from threadpoolctl import threadpool_limits

from workbench.jit.arrays import Array
from workbench.jit.control import call_by_reference
from workbench.jit.values import Value


@cache
def sgemm_address() -> int:
    from scipy.linalg import cython_blas

    threadpool_limits(1, "blas")  # each training thread makes its own calls
    capsule = cython_blas.__pyx_capi__["sgemm"]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    kind = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(kind(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))


def multiply(sgemm: Value, left: Array, right: Array, axes: tuple[int, int], out: Array) -> None:
    """BLAS sees each matrix as its transpose, so the operands change places."""
    transposes = ord("NT"[axes[1]]), ord("TN"[axes[0]])
    sizes = out.width, out.rows, left.shape[axes[0]]
    call_by_reference(
        sgemm, *transposes, *sizes, 1.0, right, *right.strides, left, *left.strides, 0.0, out, *out.strides
    )
