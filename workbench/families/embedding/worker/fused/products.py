"""The three matrix products of a group.

At these sizes BLAS spends half its time repacking operands that are in cache already. Here a tile of the result
stays in registers, and is computed straight from the operands. Shapes too small or large for that go to BLAS.
Ragged edges need no special case: the last tile moves back to overlap its neighbour.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from workbench.families.embedding.worker.fused import tables
from workbench.families.embedding.worker.fused.compiling import kernel
from workbench.families.embedding.worker.fused.simd import (
    FAST,
    FLOATS,
    INTS,
    LANES,
    emit_address,
    emit_load,
    emit_splat,
    emit_store,
)

TILE_ROWS = 5
TILE_VECTORS = 4 if LANES == 16 else 2  # as many as the registers allow
LARGEST_SIDE = 640
UNROLLED = 2
INDEX = ir.IntType(64)


def _tile(vectors: int, height: int = TILE_ROWS) -> Any:
    """out[row:, column:] for `height` rows and `vectors` vectors, with A[i, k] at a[i * down + k * across]."""

    @intrinsic
    def tile(_: Any, a: Any, down: Any, across: Any, b: Any, out: Any, row: Any, column: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            left, right, result = (
                emit_address(context, builder, signature.args[i], arguments[i], INDEX(0)) for i in (0, 3, 4)
            )
            _, down, across, _, _, row, column = arguments
            depth, width = cgutils.unpack_tuple(builder, context.make_array(b)(context, builder, arguments[3]).shape)
            rows = [builder.add(row, INDEX(i)) for i in range(height)]
            columns = [builder.add(column, INDEX(v * LANES)) for v in range(vectors)]
            last = builder.sub(width, INDEX(LANES))
            columns[-1] = builder.select(builder.icmp_signed(">", columns[-1], last), last, columns[-1])
            sums = [[cgutils.alloca_once_value(builder, FLOATS(None)) for _ in columns] for _ in rows]

            def accumulate(k: Any) -> None:
                line = builder.gep(right, [builder.mul(k, width)])
                loaded = [emit_load(builder, builder.gep(line, [place])) for place in columns]
                for i, row_sums in zip(rows, sums, strict=True):
                    place = builder.add(builder.mul(i, down), builder.mul(k, across))
                    factor = emit_splat(builder, builder.load(builder.gep(left, [place])))
                    for vector, total in zip(loaded, row_sums, strict=True):
                        product = builder.fmul(factor, vector, flags=FAST)
                        builder.store(builder.fadd(builder.load(total), product, flags=FAST), total)

            unrolled = builder.and_(depth, INDEX(-UNROLLED))
            with cgutils.for_range_slice(builder, INDEX(0), unrolled, INDEX(UNROLLED)) as (k, _):
                for more in range(UNROLLED):
                    accumulate(builder.add(k, INDEX(more)))
            with cgutils.for_range_slice(builder, unrolled, depth, INDEX(1)) as (k, _):
                accumulate(k)
            for i, row_sums in zip(rows, sums, strict=True):
                for place, total in zip(columns, row_sums, strict=True):
                    address = builder.gep(result, [builder.add(builder.mul(i, width), place)])
                    emit_store(builder, address, builder.load(total))

        return numba.void(a, numba.intp, numba.intp, b, out, numba.intp, numba.intp), generate

    return tile


_tile_1, _tile_2, _tile_3, _tile_4 = map(_tile, (1, 2, 3, 4))
_tall_tile = _tile(1, 2 * TILE_ROWS)  # with a single vector, five sums would keep the processor waiting


@intrinsic
def _transpose_block(_: Any, source: Any, out: Any, row: Any, column: Any) -> Any:
    """One square of LANES × LANES, in registers: each round interleaves row i with row i + LANES / 2."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(which: int, down: Any, offset: int, across: Any) -> Any:
            array = context.make_array(signature.args[which])(context, builder, arguments[which])
            start = builder.mul(builder.add(down, INDEX(offset)), builder.extract_value(array.shape, 1))
            return builder.gep(array.data, [builder.add(start, across)])

        half, (row, column) = LANES // 2, arguments[2:]
        lines = [emit_load(builder, address(0, row, i, column)) for i in range(LANES)]
        masks = [INTS([start + lane // 2 + LANES * (lane % 2) for lane in range(LANES)]) for start in (0, half)]
        for _ in range(half.bit_length()):
            lines = [builder.shuffle_vector(lines[i], lines[i + half], mask) for i in range(half) for mask in masks]
        for i, line in enumerate(lines):
            emit_store(builder, address(1, column, i, row), line)

    return numba.void(source, out, numba.intp, numba.intp), generate


@kernel
def _multiply(
    a: np.ndarray,
    down: int | np.int64,
    across: int | np.int64,
    b: np.ndarray,
    out: np.ndarray,
    table: np.ndarray,
    coming: np.ndarray,
) -> None:
    """Pass a stride of one as np.int64(1): for a bare literal, numba would compile all this again.

    Between tiles, the `coming` rows of `table` are fetched from memory, which the arithmetic leaves idle.
    """
    rows, column, remaining, fetched = len(out), 0, -(-out.shape[1] // LANES), 0
    while remaining:
        vectors = -(-remaining // -(-remaining // TILE_VECTORS))  # even strips: 7 is 4 + 3, and 5 is 3 + 2
        height = TILE_ROWS * (1 + (vectors == 1 and rows >= 2 * TILE_ROWS))
        for start in range(0, rows, height):
            row = min(start, rows - height)
            if fetched < len(coming):
                tables.prefetch_row(table, coming[fetched])
                fetched += 1
            if height > TILE_ROWS:
                _tall_tile(a, down, across, b, out, row, column)
            elif vectors == 4:
                _tile_4(a, down, across, b, out, row, column)
            elif vectors == 3:
                _tile_3(a, down, across, b, out, row, column)
            elif vectors == 2:
                _tile_2(a, down, across, b, out, row, column)
            else:
                _tile_1(a, down, across, b, out, row, column)
        column, remaining = column + vectors * LANES, remaining - vectors


@kernel
def _suits_tiles(queries: np.ndarray, candidates: np.ndarray) -> bool:
    sides = len(candidates), queries.shape[1]
    return LANES > 4 and len(queries) >= TILE_ROWS and min(sides) >= LANES and max(sides) <= LARGEST_SIDE


@kernel
def forward(
    queries: np.ndarray,
    candidates: np.ndarray,
    scores: np.ndarray,
    spare: np.ndarray,
    table: np.ndarray,
    coming: np.ndarray,
) -> None:
    """scores = Q Cᵀ. `spare` is flat, and has room for the candidates."""
    if not _suits_tiles(queries, candidates):
        np.dot(queries, candidates.T, scores)
        return
    count, dim = candidates.shape
    transposed = spare[: dim * count].reshape(dim, count)
    for row in range(0, count, LANES):
        for column in range(0, dim, LANES):
            _transpose_block(candidates, transposed, min(row, count - LANES), min(column, dim - LANES))
    _multiply(queries, dim, np.int64(1), transposed, scores, table, coming[:0])


@kernel
def backward(
    gradient: np.ndarray,
    queries: np.ndarray,
    candidates: np.ndarray,
    d_queries: np.ndarray,
    d_candidates: np.ndarray,
    table: np.ndarray,
    coming: np.ndarray,
) -> None:
    """dQ = G C and dC = Gᵀ Q."""
    if _suits_tiles(queries, candidates):
        _multiply(gradient, len(candidates), np.int64(1), candidates, d_queries, table, coming[: len(coming) // 3])
        _multiply(gradient, np.int64(1), len(candidates), queries, d_candidates, table, coming[len(coming) // 3 :])
    else:
        np.dot(gradient, candidates, d_queries)
        np.dot(gradient.T, queries, d_candidates)
