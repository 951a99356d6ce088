"""Store node features in a graph's folder, and open them again. Sparse ones stay sparse."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.graphs.layout import CSR_PARTS, GraphFolder
from workbench.io.worker.matrices import sparse_from_blocks
from workbench.store.checksums import checked, was_stored
from workbench.store.files import Json

DENSEST_SPARSE = 0.1  # the share of values that are not zero, below which a wide table is stored sparse
FEWEST_SPARSE_COLUMNS = 32
VALUES_AT_ONCE = 2**21


def row_blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Yield an array, which may be mapped, as two-dimensional blocks of bounded size."""
    num_rows = max(1, VALUES_AT_ONCE * len(array) // max(1, array.size))
    for start in range(0, len(array), num_rows):
        block = np.asarray(array[start : start + num_rows])
        yield block.reshape(len(block), -1)


def write_features(
    folder: Path,
    rows: Iterable[np.ndarray] | sparse.sparray,
    entities: np.ndarray,
    count: int,
    label: str,
    nouns: str = "nodes",
) -> Json:
    """Store the features of `count` entities, and return their entry in the manifest.

    Row i belongs to the entity `entities[i]`, or to none if that is -1. Entities with no row get zeros.
    """
    folder.mkdir()

    def check(values: np.ndarray, rows_so_far: int, is_last: bool) -> None:
        if not np.isfinite(values).all():
            raise InputError(f"{label} holds a value that is missing or infinite. Fill it in.")
        if rows_so_far > len(entities) or (is_last and rows_so_far < len(entities)):
            found = f"{rows_so_far:,}" if is_last else "more"
            raise InputError(f"{label} must have a row for each of the {len(entities):,} {nouns}, and it has {found}.")

    if not sparse.issparse(rows):
        blocks = iter(rows)
        first = next(blocks, np.zeros((0, 1)))
        if not first.shape[1]:
            raise InputError(f"{label} has no columns. Give it some, or leave it out.")
        rows = chain([first], blocks)
        if first.shape[1] >= FEWEST_SPARSE_COLUMNS and np.count_nonzero(first) < DENSEST_SPARSE * first.size:
            rows = sparse_from_blocks(rows)
    if sparse.issparse(rows):
        entries = sparse.coo_array(rows, dtype=np.float32)
        check(entries.data, entries.shape[0], is_last=True)
        kept = entities[entries.row] >= 0
        places = entities[entries.row[kept]], entries.col[kept]
        matrix = sparse.csr_array((entries.data[kept], places), (count, entries.shape[1]))
        for name in CSR_PARTS:
            np.save(folder / name, getattr(matrix, name))
        return {"dim": matrix.shape[1], "sparse": True}

    stored = np.lib.format.open_memmap(folder / "dense.npy", "w+", np.float32, (count, first.shape[1]))
    num_rows = 0
    for block in rows:
        owners = entities[num_rows : num_rows + len(block)]
        num_rows += len(block)
        check(block, num_rows, is_last=False)
        stored[owners[owners >= 0]] = block[owners >= 0]
    check(np.zeros(0), num_rows, is_last=True)
    stored.flush()
    return {"dim": stored.shape[1], "sparse": False}


def open_features(folder: Path, dim: int) -> np.ndarray | sparse.csr_array:
    """Return the stored features, mapped, so that only the rows that are asked for are read."""
    if not any(was_stored(folder / f"{name}.npy") for name in CSR_PARTS):
        return np.load(checked(folder / "dense.npy"), mmap_mode="r")
    data, indices, bounds = (np.load(checked(folder / f"{name}.npy"), mmap_mode="r") for name in CSR_PARTS)
    return sparse.csr_array((data, indices, bounds), (len(bounds) - 1, dim))


def features_by_type(graph: GraphFolder) -> dict[int, np.ndarray | sparse.csr_array]:
    """Return the features of each type that has some, by its number. Row i is of the entity `graph.span(type_)[i]`."""
    if "features" not in graph.manifest:
        shapes = graph.feature_shapes
        return {type_: open_features(graph.features_folder_of(type_), shapes[type_]["dim"]) for type_ in shapes}
    whole = open_features(graph.features_folder, graph.manifest["features"]["dim"])
    if not graph.is_typed:
        return {0: whole}  # a slice of sparse rows would be a copy
    return {type_: whole[graph.starts[type_] : graph.starts[type_ + 1]] for type_ in graph.feature_shapes}
