"""Operands of matrix products in bfloat16, two to a 32-bit word, so that one instruction does twice the work.

Along the axis that is summed over, element k shares a word with the one half of that axis further on.
"""

from workbench.jit.arrays import Array, Lanes
from workbench.jit.control import kernel, padded_lanes, span
from workbench.jit.processor import HAS_BFLOAT16
from workbench.jit.values import (
    FLOATS,
    Value,
    bits_of,
    from_bits,
    intrinsic,
    minimum,
    where,
)

UPPER, HALF_OF_LOWER = -(2**16), 2**15


def _paired(low: Value, high: Value) -> Value:
    return from_bits((bits_of(low) + HALF_OF_LOWER) >> 16 | (bits_of(high) + HALF_OF_LOWER) & UPPER)


@kernel
def _pair_rows(x: Array, out: Array) -> None:
    for i in span(out.rows):
        partner = i + out.rows
        for k in padded_lanes(x.width):
            out[i, k] = _paired(x[i, k], where(partner < x.rows, x[minimum(partner, x.rows - 1), k], 0.0))


@kernel
def _pair_columns(x: Array, out: Array) -> None:
    for i in span(x.rows):
        for k in padded_lanes(out.width):
            partner = k + out.width
            out[i, k] = _paired(x[i, k], x[i, Lanes(partner.start, partner.positions < x.width)])


def paired(x: Array, axis: int, room: Array) -> Array:
    """`x` with half as many rows or columns, in the flat array `room`."""
    rows, width = ((size + 1) // 2 if own == axis else size for own, size in enumerate(x.shape))
    (_pair_columns if axis else _pair_rows)(x, out := room.as_matrix(rows, width))
    return out


def add_products(total: Value, left: Value, right: Value) -> Value:
    """Add both products of each lane's pairs. A processor without the instruction gets the same, more slowly."""
    left, right = bits_of(left), bits_of(right)
    if HAS_BFLOAT16:
        return Value(intrinsic("x86.avx512bf16.dpbf16ps.512", FLOATS, total.raw, left.raw, right.raw))
    return total + from_bits(left & UPPER) * from_bits(right & UPPER) + from_bits(left << 16) * from_bits(right << 16)
