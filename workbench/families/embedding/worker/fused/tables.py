"""Read rows from the shared tables, and apply Adagrad to them."""

import numpy as np

from workbench.data.worker.prefetching import prefetch
from workbench.families.embedding.worker.fused.compiling import F, kernel

EPSILON = F(1e-10)
FLOATS_PER_CACHE_LINE = 16


@kernel
def prefetch_row(table: np.ndarray, row: int) -> None:
    for k in range(0, table.shape[1] + FLOATS_PER_CACHE_LINE - 1, FLOATS_PER_CACHE_LINE):
        prefetch(table, row * table.shape[1] + k)


@kernel
def gather(table: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        if i + 4 < len(rows):
            prefetch_row(table, rows[i + 4])
        row = rows[i]
        for k in range(out.shape[1]):
            out[i, k] = table[row, k]


@kernel
def shrink(table: np.ndarray, rows: np.ndarray, max_norm: np.float32) -> None:
    for row in rows:
        squared = F(0)
        for k in range(table.shape[1]):
            squared += table[row, k] * table[row, k]
        if squared > max_norm * max_norm:
            scale = max_norm / np.sqrt(squared)
            for k in range(table.shape[1]):
                table[row, k] *= scale


@kernel
def add_row(source: np.ndarray, row: int, out: np.ndarray) -> None:
    for i in range(len(out)):
        for k in range(out.shape[1]):
            out[i, k] += source[row, k]


@kernel
def add_rows(source: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(source)):
        for k in range(out.shape[1]):
            out[i, k] += source[i, k]


@kernel
def merge_repeats(rows: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Add the gradients of a repeated row onto its first occurrence. Returns the positions of first occurrences."""
    mask = 63
    while mask < 4 * len(rows):
        mask = 2 * mask + 1
    seen, firsts, count = np.full(mask + 1, -1, np.int32), np.empty(len(rows), np.int64), 0
    for i in range(len(rows)):
        slot = (rows[i] * 2654435761 >> 7) & mask
        while seen[slot] >= 0 and rows[seen[slot]] != rows[i]:
            slot = (slot + 1) & mask
        if seen[slot] < 0:
            seen[slot], firsts[count] = i, i
            count += 1
        else:
            kept, repeat = gradient[seen[slot]], gradient[i]
            for k in range(len(kept)):
                kept[k] += repeat[k]
    return firsts[:count]


@kernel
def update_by_row(table: np.ndarray, sums: np.ndarray, rows: np.ndarray, gradient: np.ndarray, lr: np.float32) -> None:
    dim = gradient.shape[1]
    for i in merge_repeats(rows, gradient):
        row, squared = rows[i], F(0)
        for k in range(dim):
            squared += gradient[i, k] * gradient[i, k]
        total = sums[row] + squared / F(dim)
        sums[row] = total
        rate = lr / (np.sqrt(total) + EPSILON)
        for k in range(dim):
            table[row, k] -= rate * gradient[i, k]


@kernel
def update_by_element(
    table: np.ndarray, sums: np.ndarray, rows: np.ndarray, gradient: np.ndarray, lr: np.float32
) -> None:
    for i in merge_repeats(rows, gradient):
        row = rows[i]
        for k in range(gradient.shape[1]):
            total = sums[row, k] + gradient[i, k] * gradient[i, k]
            sums[row, k] = total
            table[row, k] -= lr * gradient[i, k] / np.sqrt(total + EPSILON * EPSILON)
