"""Read rows from the shared tables of parameters, and apply Adagrad to them.

The argument `rows` is a 1-D array of row numbers, whose length is `rows.width`. `gradient[i]` goes with `rows[i]`.

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    span(n)          a compiled `range(n)`
    lanes(n)         a loop over n elements, one SIMD vector at a time
    padded_lanes(n)  a loop over whole SIMD vectors, which may run past n into padding
    when(x)          a compiled `if`
    as_long_as(f)    a compiled `while`
    across(v)        reduces a SIMD vector to one number, by default its sum
    @kernel          compiles a function on its own, where others are inlined
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.train.fused.buffers import CACHE_LINE, padded
from workbench.jit.arrays import Array
from workbench.jit.compiling import Traced
from workbench.jit.control import as_long_as, kernel, lanes, padded_lanes, span, when
from workbench.jit.functions import inverse_sqrt, sqrt
from workbench.jit.values import Value, Variable, across, maximum, minimum, shift_right_unsigned, vector

EPSILON = 1e-10  # Adagrad's
ROWS_AHEAD = 3  # how far prefetching runs ahead of the updates
SLOTS_PER_ROW = 4  # at least, in the hash table that finds repeated rows
HASH_MULTIPLIER = 2654435761  # Knuth's


class Repeats(NamedTuple):
    """Buffers for finding the row numbers that occur more than once in an update."""

    seen: np.ndarray  # a hash table of positions among the rows, with -1 in its empty slots
    firsts: np.ndarray  # the positions of first occurrences

    @classmethod
    def among(cls, rows: int) -> "Repeats":
        return cls(padded(CACHE_LINE + 2 * SLOTS_PER_ROW * rows, dtype=np.int32), padded(rows, dtype=np.int32))


def prefetch_row(table: Array, row: Value, *, to_write: bool = False) -> None:
    for k in span(table.width + CACHE_LINE - 1, step=CACHE_LINE):
        table.prefetch((row, k), to_write=to_write)


class Prefetcher(NamedTuple):
    """Fetches rows that will be needed next, a few at a time, while arithmetic leaves the memory idle."""

    table: Array
    rows: Array
    fetched: Array  # its one element counts the rows that are done

    def fetch(self, count: Value) -> None:
        start = self.fetched[0]
        stop = minimum(start + count, self.rows.width)
        self.fetched[0] = stop
        for i in span(stop, start=start):
            prefetch_row(self.table, self.rows[i])


def squared_norm(row: Array) -> Value:
    total = Variable(vector(0.0))
    for k in lanes(row.width):
        total += row[k] * row[k]
    return across(total)


@kernel
def gather(table: Array, rows: Array, out: Array) -> None:
    """Copy `table[rows]` to `out`, with zeros in the padding."""
    for i in span(rows.width):
        source = table[rows[i]]
        for k in lanes(out.width):
            out[i, k.unmasked] = source[k]


@kernel
def clip_norms(table: Array, rows: Array, max_norm: Value) -> None:
    """Scale down, in the table, those of the rows whose norm is above `max_norm`."""
    for i in span(rows.width):
        row = table[rows[i]]
        norm = sqrt(squared_norm(row))
        with when(norm > max_norm):
            for k in lanes(row.width):
                row[k] *= max_norm / norm


@kernel
def clear(out: Array) -> None:
    for i in span(out.rows):
        for k in padded_lanes(out.width):
            out[i, k] = 0.0


@kernel
def add_rows(source: Array, scale: Value | float, out: Array) -> None:
    """Add `scale * source` to the first rows of `out`."""
    for i in span(source.rows):
        for k in lanes(out.width):
            out[i, k] += scale * source[i, k]


def _merge_repeats(rows: Array, gradient: Array, repeats: Traced) -> Array:
    """Add the gradients of a repeated row onto its first occurrence, and return the positions of first occurrences."""
    seen, firsts = repeats
    slots = Variable(CACHE_LINE)
    count = Variable(0)
    for _ in as_long_as(lambda: slots < SLOTS_PER_ROW * rows.width):
        slots += slots
    for k in padded_lanes(slots):
        seen[k] = -1
    for i in span(rows.width):
        row = rows[i]
        slot = Variable(shift_right_unsigned(row * HASH_MULTIPLIER, 7) & (slots - 1))
        for _ in as_long_as(lambda: (seen[slot] >= 0) & (rows[maximum(seen[slot], 0)] != row)):
            slot.set((slot + 1) & (slots - 1))
        first = seen[slot]
        with when(first < 0):
            seen[slot] = i
            firsts[count] = i
            count += 1
        with when(first >= 0):
            for k in padded_lanes(gradient.width):
                gradient[first, k] += gradient[i, k]
    return firsts[: count.get()]


def _rows_to_update(firsts: Array, rows: Array, gradient: Array, *tables: Array) -> Iterator[tuple[Value, Array]]:
    """Loop over each distinct row and its gradient. Later rows are prefetched, since another core may have them."""
    for n in span(firsts.width):
        for table in tables:
            prefetch_row(table, rows[firsts[minimum(n + ROWS_AHEAD, firsts.width - 1)]], to_write=True)
        yield rows[firsts[n]], gradient[firsts[n]]


@kernel
def update_by_row(table: Array, sums: Array, rows: Array, gradient: Array, lr: Value, repeats: Traced) -> None:
    """Apply Adagrad with one sum of squares for each row."""
    firsts = _merge_repeats(rows, gradient, repeats)
    inverse_width = 1.0 / gradient.width
    for row, d_row in _rows_to_update(firsts, rows, gradient, table):
        total = sums[row] + squared_norm(d_row) * inverse_width
        sums[row] = total
        step_size = lr / (sqrt(total) + EPSILON)
        for k in lanes(d_row.width):
            table[row, k] -= step_size * d_row[k]


@kernel
def update_by_element(table: Array, sums: Array, rows: Array, gradient: Array, lr: Value, repeats: Traced) -> None:
    """Apply Adagrad with a sum of squares for each element."""
    firsts = _merge_repeats(rows, gradient, repeats)
    for row, d_row in _rows_to_update(firsts, rows, gradient, table, sums):
        for k in lanes(d_row.width):
            slope = d_row[k]
            total = sums[row, k] + slope * slope
            sums[row, k] = total
            table[row, k] -= lr * slope * inverse_sqrt(total + EPSILON * EPSILON)
