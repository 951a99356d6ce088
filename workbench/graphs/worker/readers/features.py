"""Node features: from a user's file into a graph's folder, and from there by rows. Sparse ones stay sparse."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.graphs.layout import CSR_PARTS
from workbench.io.worker.matrices import sparse_from_blocks
from workbench.store.checksums import checked, was_stored
from workbench.store.files import Json

DENSEST_SPARSE = 0.1


def row_blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    """An array, which may be mapped, as two-dimensional blocks of bounded size."""
    rows = max(1, 2**21 * len(array) // max(1, array.size))
    for start in range(0, len(array), rows):
        yield np.asarray(block := array[start : start + rows]).reshape(len(block), -1)


def write_features(
    folder: Path, rows: Iterable[np.ndarray] | sparse.sparray, entities: np.ndarray, count: int, label: str
) -> Json:
    """Row i belongs to entity `entities[i]`, or to none if that is -1. Others of the `count` get zeros."""
    folder.mkdir()

    def check(values: np.ndarray, rows_so_far: int, is_last: bool) -> None:
        if not np.isfinite(values).all():
            raise InputError(f"{label} holds a value that is missing or infinite. Fill it in.")
        if rows_so_far > len(entities) or (is_last and rows_so_far < len(entities)):
            found = f"{rows_so_far:,}" if is_last else "more"
            raise InputError(f"{label} must have a row for each of the {len(entities):,} nodes, and it has {found}.")

    if not sparse.issparse(rows):
        blocks = iter(rows)
        first = next(blocks, np.zeros((0, 1)))
        rows = chain([first], blocks)
        if first.shape[1] >= 32 and np.count_nonzero(first) < DENSEST_SPARSE * first.size:
            rows = sparse_from_blocks(rows)
    if sparse.issparse(rows):
        entries = sparse.coo_array(rows, dtype=np.float32)
        check(entries.data, entries.shape[0], True)
        kept = entities[entries.row] >= 0
        places = entities[entries.row[kept]], entries.col[kept]
        matrix = sparse.csr_array((entries.data[kept], places), (count, entries.shape[1]))
        for name in CSR_PARTS:
            np.save(folder / name, getattr(matrix, name))
        return {"dim": matrix.shape[1], "sparse": True}
    table, done = np.lib.format.open_memmap(folder / "dense.npy", "w+", np.float32, (count, first.shape[1])), 0
    for block in rows:
        own = entities[done : (done := done + len(block))]
        check(block, done, False)
        table[own[own >= 0]] = block[own >= 0]
    check(np.zeros(0), done, True)
    table.flush()
    return {"dim": table.shape[1], "sparse": False}


def open_features(folder: Path, dim: int) -> np.ndarray | sparse.csr_array:
    """Mapped, so that only the rows that are asked for are read."""
    if not any(was_stored(folder / f"{name}.npy") for name in CSR_PARTS):
        return np.load(checked(folder / "dense.npy"), mmap_mode="r")
    data, indices, bounds = (np.load(checked(folder / f"{name}.npy"), mmap_mode="r") for name in CSR_PARTS)
    return sparse.csr_array((data, indices, bounds), (len(bounds) - 1, dim))
