"""Operands of matrix multiplication in bfloat16, two to a 32-bit word, so that one instruction does twice the work.

Along the axis that is summed over, element k shares a word with the one half of that axis further on. The words are
kept in float32 arrays.

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    span(n)          a compiled `range(n)`
    padded_lanes(n)  a loop over whole SIMD vectors, which may run past n into padding
    @kernel          compiles a function on its own, where others are inlined
"""

from workbench.jit.arrays import Array, Lanes
from workbench.jit.control import kernel, padded_lanes, span
from workbench.jit.processor import HAS_BFLOAT16
from workbench.jit.values import (
    FLOATS,
    Value,
    bits_of,
    divide_unsigned,
    from_bits,
    intrinsic,
    minimum,
    shift_right_unsigned,
    where,
)

UPPER_HALF = -(2**16)  # a mask: a bfloat16 is the upper half of a float32
ROUNDING = 2**15  # added before the lower half is dropped


def _pack(low: Value, high: Value) -> Value:
    """Round two vectors to bfloat16, and put them in the lower and upper halves of one."""
    lower_half = shift_right_unsigned(bits_of(low) + ROUNDING, 16)
    upper_half = (bits_of(high) + ROUNDING) & UPPER_HALF
    return from_bits(lower_half | upper_half)


@kernel
def _pack_rows(x: Array, out: Array) -> None:
    for i in span(out.rows):
        partner = i + out.rows
        for k in padded_lanes(x.width):
            out[i, k] = _pack(x[i, k], where(partner < x.rows, x[minimum(partner, x.rows - 1), k], 0.0))


@kernel
def _pack_columns(x: Array, out: Array) -> None:
    for i in span(x.rows):
        for k in padded_lanes(out.width):
            partner = k + out.width
            out[i, k] = _pack(x[i, k], x[i, Lanes(partner.start, mask=partner.positions < x.width)])


def packed(x: Array, axis: int, buffer: Array) -> Array:
    """Write `x` into the flat buffer with half as many rows (axis 0) or columns (axis 1), and return that matrix."""
    if axis == 0:
        out = buffer.as_matrix(divide_unsigned(x.rows + 1, 2), x.width)
        _pack_rows(x, out)
    else:
        out = buffer.as_matrix(x.rows, divide_unsigned(x.width + 1, 2))
        _pack_columns(x, out)
    return out


def multiply_add(total: Value, left: Value, right: Value) -> Value:
    """Add both products of each lane's pairs to the total. A CPU without the instruction gets the same, more slowly."""
    left, right = bits_of(left), bits_of(right)
    if HAS_BFLOAT16:
        return Value(intrinsic("x86.avx512bf16.dpbf16ps.512", FLOATS, total.raw, left.raw, right.raw))
    with_upper = total + from_bits(left & UPPER_HALF) * from_bits(right & UPPER_HALF)
    return with_upper + from_bits(left << 16) * from_bits(right << 16)
