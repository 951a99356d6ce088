"""The three matrix products of a group.

A tile of the result stays in registers. It is computed from a strip of the right operand that stays in the nearest
cache, and straight from the left one, which BLAS would spend much of its time repacking at these sizes.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.train.fused import bfloat16, blas
from workbench.families.embedding.worker.train.fused.buffers import LINE, padded
from workbench.families.embedding.worker.train.fused.tables import Coming
from workbench.jit.arrays import Array, Lanes
from workbench.jit.compiling import Traced
from workbench.jit.control import as_long_as, cases, kernel, padded_lanes, span, when
from workbench.jit.processor import LANES, REGISTERS
from workbench.jit.values import Value, Variable, maximum, minimum, shuffled, vector, where

# A tile's rows, by the vectors in each: sums enough to keep the processor busy, and no more than it has registers for.
TILE_ROWS = {1: 10, 2: 5, 3: 5, 4: 5} if REGISTERS == 32 else {1: 10, 2: 5, 3: 4}
STRIP_DEPTH = 112 if LANES == 16 else 256  # a multiple of LINE
BLOCK_ROWS = 300  # a multiple of each tile's; so much of the left operand stays in the second cache
NO_LIMIT = 2**62
# BLAS takes over beyond so many candidates or dimensions. Tiles have not been raced with vectors of four floats.
LONGEST_SIDE = {16: NO_LIMIT, 8: 640, 4: 0}[LANES]
IN_PLACE_FLOATS = 25_000  # a larger operand has each strip copied together


class Room(NamedTuple):
    strip: np.ndarray
    pairs: np.ndarray  # [2, flat]: both operands, in bfloat16
    sgemm: int  # its address, if it will be needed

    @classmethod
    def for_sizes(cls, queries: int, candidates: int, dim: int, precision: str) -> "Room":
        sides = sorted(side + 2 * LINE for side in (queries, candidates, dim))
        words = math.prod(sides[1:]) // 2 if precision == "bfloat16" else 0
        sgemm = blas.sgemm_address() if max(queries, candidates, dim) > LONGEST_SIDE else 0
        return cls(padded(STRIP_DEPTH, max(TILE_ROWS) * LANES), padded(2, words), sgemm)


class Left(NamedTuple):
    """A matrix or its transpose: element (i, k) is `flat[i * down + k * across]`."""

    flat: Array
    down: Value | int
    across: Value | int


def _tile(
    precision: str, left: Left, strip: Array, out: Array, top: Value, shape: tuple[int, int], adds: Value
) -> None:
    """Rows past the last one repeat it."""
    rows, columns = [minimum(top + i, out.rows - 1) for i in range(shape[0])], range(0, shape[1] * LANES, LANES)
    sums = [(i, column, Variable(vector(0.0))) for i in range(len(rows)) for column in columns]
    for i, column, _ in sums:
        if not column % LINE:
            out.prefetch((rows[i], column))
    lines = [left.flat[row * left.down :] for row in rows]
    for k in span(strip.rows):
        right, place = {column: strip[k, Lanes(column)] for column in columns}, k * left.across
        for i, column, total in sums:
            if not column:
                factor = vector(lines[i][place])
            if precision == "bfloat16":
                total.set(bfloat16.add_products(total, right[column], factor))
            else:
                total += factor * right[column]
    with when(adds):
        for i, column, total in sums:
            total += out[rows[i], Lanes(column)]
    for i, column, total in sums:
        out[rows[i], Lanes(column)] = total


@kernel
def _tiles(precision: str, left: Left, strip: Array, out: Array, adds: Value, coming: Coming) -> None:
    for vectors in cases((out.width + LANES - 1) // LANES, TILE_ROWS):
        height = TILE_ROWS[vectors]
        for number in span((out.rows + height - 1) // height):
            coming.fetch(1 + (number & 1))
            _tile(precision, left, strip, out, number * height, (height, vectors), adds)


@kernel
def _transpose(source: Array, out: Array) -> None:
    """A square at a time, in registers: each round interleaves row i with row i + LANES / 2."""
    half = LANES // 2
    orders = [[start + lane // 2 + LANES * (lane % 2) for lane in range(LANES)] for start in (0, half)]
    for rows in padded_lanes(source.rows):
        starts = [source[minimum(source.rows - 1, rows.start + i)] for i in range(LANES)]
        for columns in padded_lanes(source.width):
            lines = [start[columns] for start in starts]
            for _ in range(half.bit_length()):
                lines = [shuffled(lines[i], lines[i + half], order) for i in range(half) for order in orders]
            for i, line in enumerate(lines):
                out[columns.start + i, rows] = line


@kernel
def _multiply(
    precision: str, transposes: bool, left: Left, right: Array, out: Array, room: Traced, coming: Coming
) -> None:
    """out = left · right, or left · rightᵀ."""
    depth = right.shape[transposes]
    blocks = _blocks(out.rows, BLOCK_ROWS, math.lcm(*TILE_ROWS.values()))
    for rows, (first, last) in ((rows, part) for rows in blocks for part in _blocks(depth, STRIP_DEPTH, LINE)):
        column = Variable(0)
        for _ in as_long_as(lambda: column < out.width):
            width = minimum(_even_share(out.width - column, max(TILE_ROWS) * LANES, LANES), out.width - column)
            columns, strip = slice(column.get(), column + width), room.strip[: last - first, :width]
            if transposes:
                _transpose(right[columns, first:last], strip)
            else:
                strip = _together(right[first:last, columns], strip, right.rows * right.width > IN_PLACE_FLOATS)
            part = left._replace(flat=left.flat[rows[0] * left.down + first * left.across :])
            _tiles(precision, part, strip, out[slice(*rows), columns], first > 0, coming)
            column += width


def _blocks(total: Value, most: int, unit: int) -> Iterator[tuple[Value, Value]]:
    size = _even_share(total, most, unit)
    return ((start, minimum(start + size, total)) for start in span(total, step=size))


def _even_share(total: Value, most: int, unit: int) -> Value:
    """The size of each of as few parts as will do, in whole units: 7 with at most 4 is 4 + 3, and 5 is 3 + 2."""
    size = (total + most - 1) // most * unit
    return (total + size - 1) // size * unit


def _together(source: Array, copy: Array, is_wanted: Value) -> Array:
    for k in span(where(is_wanted, source.rows, 0)):
        for j in padded_lanes(source.width):
            copy[k, j] = source[k, j]
    return copy.or_else(is_wanted, source)


def _product(
    precision: str, left: Array, right: Array, axes: tuple[int, int], out: Array, room: Traced, coming: Coming
) -> None:
    """`axes` are those of the two operands that are summed over."""
    longest = maximum(maximum(out.rows, out.width), left.shape[axes[0]])
    with when(is_for_blas := longest > (LONGEST_SIDE if precision == "float32" else NO_LIMIT)):
        blas.multiply(room.sgemm, left, right, axes, out)
    with when(~is_for_blas):
        if precision == "bfloat16":
            left, right = bfloat16.paired(left, axes[0], room.pairs[0]), bfloat16.paired(right, axes[1], room.pairs[1])
        steps = (left.strides[0], 1) if axes[0] else (1, left.strides[0])
        _multiply(precision, bool(axes[1]), Left(left[0], *steps), right, out, room, coming)


def forward(precision: str, queries: Array, candidates: Array, scores: Array, room: Traced, coming: Coming) -> None:
    """scores = Q Cᵀ."""
    _product(precision, queries, candidates, (1, 1), scores, room, coming)


def backward(
    precision: str, gradient: Array, queries: Array, candidates: Array, d_queries: Array, d_candidates: Array,
    room: Traced, coming: Coming,
) -> None:  # fmt: skip
    """dQ = G C and dC = Gᵀ Q."""
    _product(precision, gradient, candidates, (1, 0), d_queries, room, coming)
    _product(precision, gradient, queries, (0, 0), d_candidates, room, coming)
