"""The three matrix multiplications for a group of edges that share negatives: the scores, and two gradients.

A tile of the result stays in registers. It is computed from a strip of the right operand that stays in the L1 cache,
and straight from the left one, which BLAS would spend much of its time repacking at these sizes. The depth of a
multiplication is the length of the axis that is summed over. Q is [queries, dim], and C is [candidates, dim].

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    cases(x, xs)     a compiled switch: the body is compiled once for each of xs, and the one that equals x runs
    span(n)          a compiled `range(n)`
    padded_lanes(n)  a loop over whole SIMD vectors, which may run past n into padding
    when(x)          a compiled `if`
    as_long_as(f)    a compiled `while`
    @kernel          compiles a function on its own, where others are inlined
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.train.fused import bfloat16, blas
from workbench.families.embedding.worker.train.fused.buffers import CACHE_LINE, padded
from workbench.families.embedding.worker.train.fused.tables import Prefetcher
from workbench.jit.arrays import Array, Lanes
from workbench.jit.compiling import Traced
from workbench.jit.control import as_long_as, cases, kernel, padded_lanes, span, when
from workbench.jit.processor import LANES, REGISTERS
from workbench.jit.values import Value, Variable, divide_rounding_up, maximum, minimum, shuffled, vector, where

# A tile's rows, by its width in vectors: enough sums to keep the CPU busy, and no more than it has registers for.
TILE_ROWS = {1: 10, 2: 5, 3: 5, 4: 5} if REGISTERS == 32 else {1: 10, 2: 5, 3: 4}
STRIP_WIDTH = max(TILE_ROWS) * LANES
STRIP_DEPTH = 112 if LANES == 16 else 256  # a multiple of CACHE_LINE
BLOCK_ROWS = 300  # of the left operand, which stay in the L2 cache; a multiple of every TILE_ROWS
NO_LIMIT = 2**62
# BLAS takes over if a matrix has a longer side than this, which depends on LANES, the floats in a SIMD vector.
# Tiles have not been timed with vectors of four floats.
LONGEST_SIDE = {16: NO_LIMIT, 8: 640, 4: 0}[LANES]
LARGEST_READ_IN_PLACE = 25_000  # in floats; a larger right operand has each strip copied to a contiguous buffer


class Workspace(NamedTuple):
    """What one thread needs for its multiplications."""

    strip: np.ndarray  # [STRIP_DEPTH, STRIP_WIDTH]: a copy of some of the right operand
    packed: np.ndarray  # [2, flat]: both operands, in bfloat16
    sgemm: int  # the address of BLAS's function, or 0 if it will not be needed

    @classmethod
    def for_sizes(cls, queries: int, candidates: int, dim: int, precision: str) -> "Workspace":
        sides = sorted(side + 2 * CACHE_LINE for side in (queries, candidates, dim))
        largest_operand = sides[1] * sides[2]
        words = largest_operand // 2 if precision == "bfloat16" else 0
        sgemm = blas.sgemm_address() if max(queries, candidates, dim) > LONGEST_SIDE else 0
        return cls(padded(STRIP_DEPTH, STRIP_WIDTH), padded(2, words), sgemm)


class Strided(NamedTuple):
    """A matrix or its transpose: element (i, k) is `flat[i * row_stride + k * column_stride]`."""

    flat: Array
    row_stride: Value | int
    column_stride: Value | int


def forward(
    precision: str, queries: Array, candidates: Array, scores: Array, workspace: Traced, prefetcher: Prefetcher
) -> None:
    """Write scores = Q Cᵀ."""
    _multiply(precision, queries, candidates, (1, 1), scores, workspace, prefetcher)


def backward(
    precision: str,
    d_scores: Array,
    queries: Array,
    candidates: Array,
    d_queries: Array,
    d_candidates: Array,
    workspace: Traced,
    prefetcher: Prefetcher,
) -> None:
    """Write dQ = G C and dC = Gᵀ Q, where G is the gradient of the scores."""
    _multiply(precision, d_scores, candidates, (1, 0), d_queries, workspace, prefetcher)
    _multiply(precision, d_scores, queries, (0, 0), d_candidates, workspace, prefetcher)


def _multiply(
    precision: str,
    left: Array,
    right: Array,
    axes: tuple[int, int],
    out: Array,
    workspace: Traced,
    prefetcher: Prefetcher,
) -> None:
    """Multiply two matrices by BLAS or by tiles. `axes` are the left's and the right's axis to sum over."""
    left_axis, right_axis = axes
    longest = maximum(maximum(out.rows, out.width), left.shape[left_axis])
    is_for_blas = longest > (LONGEST_SIDE if precision == "float32" else NO_LIMIT)
    with when(is_for_blas):
        blas.multiply(workspace.sgemm, left, right, axes, out)
    with when(~is_for_blas):
        if precision == "bfloat16":
            left = bfloat16.packed(left, left_axis, workspace.packed[0])
            right = bfloat16.packed(right, right_axis, workspace.packed[1])
        strides = (left.strides[0], 1) if left_axis == 1 else (1, left.strides[0])
        _multiply_by_strips(precision, right_axis == 1, Strided(left[0], *strides), right, out, workspace, prefetcher)


@kernel
def _multiply_by_strips(
    precision: str,
    transpose_right: bool,
    left: Strided,
    right: Array,
    out: Array,
    workspace: Traced,
    prefetcher: Prefetcher,
) -> None:
    """Write out = left · right, or left · rightᵀ."""
    depth = right.width if transpose_right else right.rows
    for top, bottom in _blocks(out.rows, BLOCK_ROWS, math.lcm(*TILE_ROWS.values())):
        for first, last in _blocks(depth, STRIP_DEPTH, CACHE_LINE):
            column = Variable(0)
            for _ in as_long_as(lambda: column < out.width):
                width = minimum(_even_size(out.width - column, STRIP_WIDTH, LANES), out.width - column)
                columns = slice(column.get(), column + width)
                strip = workspace.strip[: last - first, :width]
                if transpose_right:
                    _transpose(right[columns, first:last], strip)
                else:
                    source = right[first:last, columns]
                    strip = _copied_if(right.rows * right.width > LARGEST_READ_IN_PLACE, source, strip)
                block = left._replace(flat=left.flat[top * left.row_stride + first * left.column_stride :])
                _multiply_strip(precision, block, strip, out[top:bottom, columns], first > 0, prefetcher)
                column += width


def _blocks(total: Value, largest: int, unit: int) -> Iterator[tuple[Value, Value]]:
    """Split `range(total)` into blocks of about equal size, and loop over the start and stop of each."""
    size = _even_size(total, largest, unit)
    for start in span(total, step=size):
        yield start, minimum(start + size, total)


def _even_size(total: Value, largest: int, unit: int) -> Value:
    """Return the multiple of `unit` that splits `total` most evenly into the fewest parts of at most `largest`.

    With `largest` 4 and `unit` 1, a total of 7 gives 4 (4 + 3), and 5 gives 3 (3 + 2).
    """
    parts = divide_rounding_up(total, largest)
    return divide_rounding_up(total, parts * unit) * unit


def _copied_if(condition: Value, source: Array, buffer: Array) -> Array:
    """Return a copy of the source in the buffer if the condition holds, or else the source itself."""
    for k in span(where(condition, source.rows, 0)):
        for j in padded_lanes(source.width):
            buffer[k, j] = source[k, j]
    return buffer.or_else(condition, source)


@kernel
def _transpose(source: Array, out: Array) -> None:
    """Transpose a square at a time, in registers: each round interleaves row i with row i + LANES / 2."""
    half = LANES // 2
    interleavings = [[start + lane // 2 + LANES * (lane % 2) for lane in range(LANES)] for start in (0, half)]
    for rows in padded_lanes(source.rows):
        source_rows = [source[minimum(source.rows - 1, rows.start + i)] for i in range(LANES)]
        for columns in padded_lanes(source.width):
            square = [row[columns] for row in source_rows]
            for _ in range(half.bit_length()):
                square = [shuffled(square[i], square[i + half], order) for i in range(half) for order in interleavings]
            for i, row in enumerate(square):
                out[columns.start + i, rows] = row


@kernel
def _multiply_strip(
    precision: str, left: Strided, strip: Array, out: Array, accumulate: Value, prefetcher: Prefetcher
) -> None:
    """Write left · strip to `out`, or add it, a tile at a time."""
    for vectors in cases(divide_rounding_up(out.width, LANES), TILE_ROWS):
        height = TILE_ROWS[vectors]
        for number in span(divide_rounding_up(out.rows, height)):
            prefetcher.fetch(1 + (number & 1))  # three of the next group's vectors for every two tiles
            _multiply_tile(precision, left, strip, out, number * height, (height, vectors), accumulate)


def _multiply_tile(
    precision: str, left: Strided, strip: Array, out: Array, top: Value, shape: tuple[int, int], accumulate: Value
) -> None:
    """Compute the tile that starts at row `top`, whose shape is in rows and vectors. Rows past the last repeat it."""
    height, vectors = shape
    rows = [minimum(top + i, out.rows - 1) for i in range(height)]
    columns = range(0, vectors * LANES, LANES)
    sums = {(i, column): Variable(vector(0.0)) for i in range(height) for column in columns}
    for i, column in sums:
        if column % CACHE_LINE == 0:
            out.prefetch((rows[i], column))
    left_rows = [left.flat[row * left.row_stride :] for row in rows]
    for k in span(strip.rows):
        right = {column: strip[k, Lanes(column)] for column in columns}
        position = k * left.column_stride
        for i in range(height):
            factor = vector(left_rows[i][position])
            for column in columns:
                total = sums[i, column]
                if precision == "bfloat16":
                    total.set(bfloat16.multiply_add(total, right[column], factor))
                else:
                    total += factor * right[column]
    with when(accumulate):
        for (i, column), total in sums.items():
            total += out[rows[i], Lanes(column)]
    for (i, column), total in sums.items():
        out[rows[i], Lanes(column)] = total
