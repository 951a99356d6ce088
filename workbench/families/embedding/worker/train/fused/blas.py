"""SciPy's BLAS, called from compiled code."""

import ctypes
from functools import cache

from threadpoolctl import threadpool_limits

from workbench.jit.arrays import Array
from workbench.jit.control import call_by_reference
from workbench.jit.values import Value

AS_IT_IS, TRANSPOSED = ord("N"), ord("T")


@cache
def sgemm_address() -> int:
    """Return the address of BLAS's float32 matrix multiplication, which SciPy exports for Cython in a capsule."""
    from scipy.linalg import cython_blas

    threadpool_limits(1, "blas")  # each training thread makes its own calls
    capsule = cython_blas.__pyx_capi__["sgemm"]
    get_name_type = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer_type = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    get_name = get_name_type(("PyCapsule_GetName", ctypes.pythonapi))
    get_pointer = get_pointer_type(("PyCapsule_GetPointer", ctypes.pythonapi))
    return int(get_pointer(capsule, get_name(capsule)))


def multiply(sgemm: Value, left: Array, right: Array, axes: tuple[int, int], out: Array) -> None:
    """Multiply two matrices, summing over these axes of them.

    BLAS is column-major and sees each matrix as its transpose, so the operands change places.
    """
    left_form = TRANSPOSED if axes[0] == 0 else AS_IT_IS
    right_form = TRANSPOSED if axes[1] == 1 else AS_IT_IS
    sizes = out.width, out.rows, left.shape[axes[0]]
    alpha, beta = 1.0, 0.0  # out = alpha * product + beta * out
    operands = right, right.strides[0], left, left.strides[0]
    call_by_reference(sgemm, right_form, left_form, *sizes, alpha, *operands, beta, out, out.strides[0])
