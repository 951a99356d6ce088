"""Read rows from the shared tables, and apply Adagrad to them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.train.fused.buffers import LINE, padded
from workbench.jit.arrays import Array
from workbench.jit.compiling import Traced
from workbench.jit.control import as_long_as, kernel, lanes, padded_lanes, span, when
from workbench.jit.functions import inverse_sqrt, sqrt
from workbench.jit.values import Value, Variable, across, maximum, minimum, vector

EPSILON = 1e-10
SLOTS_PER_ROW, ROWS_AHEAD = 4, 3


class Repeats(NamedTuple):
    """Room to find the repeated ones among some rows."""

    seen: np.ndarray  # a hash table of positions
    firsts: np.ndarray

    @classmethod
    def among(cls, rows: int) -> "Repeats":
        return cls(padded(LINE + 2 * SLOTS_PER_ROW * rows, dtype=np.int32), padded(rows, dtype=np.int32))


def prefetch_row(table: Array, row: Value, *, to_write: bool = False) -> None:
    for k in span(table.width + LINE - 1, step=LINE):
        table.prefetch((row, k), to_write=to_write)


class Coming(NamedTuple):
    """Rows that are fetched from memory while arithmetic leaves it idle."""

    table: Array
    rows: Array
    fetched: Array  # holds how many

    def fetch(self, count: Value) -> None:
        start = self.fetched[0]
        self.fetched[0] = stop = minimum(start + count, self.rows.width)
        for i in span(stop, start=start):
            prefetch_row(self.table, self.rows[i])


def squared_length(row: Array) -> Value:
    total = Variable(vector(0.0))
    for k in lanes(row.width):
        total += row[k] * row[k]
    return across(total)


@kernel
def gather(table: Array, rows: Array, out: Array) -> None:
    for i in span(rows.width):
        source = table[rows[i]]
        for k in lanes(out.width):
            out[i, k.whole] = source[k]


@kernel
def shrink(table: Array, rows: Array, max_norm: Value) -> None:
    for i in span(rows.width):
        row = table[rows[i]]
        with when((length := sqrt(squared_length(row))) > max_norm):
            for k in lanes(row.width):
                row[k] *= max_norm / length


@kernel
def clear(out: Array) -> None:
    for i in span(out.rows):
        for k in padded_lanes(out.width):
            out[i, k] = 0.0


@kernel
def add_rows(source: Array, scale: Value | float, out: Array) -> None:
    for i in span(source.rows):
        for k in lanes(out.width):
            out[i, k] += scale * source[i, k]


def _merge_repeats(rows: Array, gradient: Array, repeats: Traced) -> Array:
    """Add the gradients of a repeated row onto its first occurrence. Returns the positions of first occurrences."""
    seen, firsts, slots, count = repeats.seen, repeats.firsts, Variable(LINE), Variable(0)
    for _ in as_long_as(lambda: slots < SLOTS_PER_ROW * rows.width):
        slots += slots
    for k in padded_lanes(slots):
        seen[k] = -1
    for i in span(rows.width):
        row = rows[i]
        slot = Variable((row * 2654435761 >> 7) & (slots - 1))
        for _ in as_long_as(lambda: (seen[slot] >= 0) & (rows[maximum(seen[slot], 0)] != row)):
            slot.set((slot + 1) & (slots - 1))
        first = seen[slot]
        with when(first < 0):
            seen[slot] = firsts[count] = i
            count += 1
        with when(first >= 0):
            for k in padded_lanes(gradient.width):
                gradient[first, k] += gradient[i, k]
    return firsts[: count.get()]


def _in_turn(firsts: Array, rows: Array, gradient: Array, *tables: Array) -> Iterator[tuple[Value, Array]]:
    """Each row with its gradient. Those that follow are claimed meanwhile, since another core may have them."""
    for n in span(firsts.width):
        for table in tables:
            prefetch_row(table, rows[firsts[minimum(n + ROWS_AHEAD, firsts.width - 1)]], to_write=True)
        yield rows[firsts[n]], gradient[firsts[n]]


@kernel
def update_by_row(table: Array, sums: Array, rows: Array, gradient: Array, lr: Value, repeats: Traced) -> None:
    firsts, share = _merge_repeats(rows, gradient, repeats), 1.0 / gradient.width
    for row, change in _in_turn(firsts, rows, gradient, table):
        sums[row] = total = sums[row] + squared_length(change) * share
        rate = lr / (sqrt(total) + EPSILON)
        for k in lanes(change.width):
            table[row, k] -= rate * change[k]


@kernel
def update_by_element(table: Array, sums: Array, rows: Array, gradient: Array, lr: Value, repeats: Traced) -> None:
    firsts = _merge_repeats(rows, gradient, repeats)
    for row, change in _in_turn(firsts, rows, gradient, table, sums):
        for k in lanes(change.width):
            slope = change[k]
            sums[row, k] = total = sums[row, k] + slope * slope
            table[row, k] -= lr * slope * inverse_sqrt(total + EPSILON * EPSILON)
