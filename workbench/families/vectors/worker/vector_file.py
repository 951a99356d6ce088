"""The file that an import writes its vectors to. They pass through a block at a time."""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.arrays.worker.rows import RowFile
from workbench.errors import InputError
from workbench.families.vectors.arrays import row_slices
from workbench.io.worker.vector_blocks import VectorBlock, VectorStream
from workbench.jobs.context import this_job
from workbench.units import counted

LARGEST = 1e15  # beyond this, a vector's squared length may not fit in a float32


class VectorFile:
    """Copies a stream to `vectors.npy`, and holds each row's place in the source, labels, and whether it is zero."""

    def __init__(self, stream: VectorStream, folder: Path) -> None:
        self._folder = folder
        block = next(stream.blocks, None)
        if block is None:
            raise InputError(f"There are no vectors in {stream.label}.")
        self.dim: int = block.values.shape[1]
        num_rows, places, is_zero, labels = 0, [], [], defaultdict(list)
        with RowFile.create(folder, "vectors", (0, self.dim)) as file:
            while block is not None:
                is_zero.append(_largest_values(stream, block, self.dim) == 0)
                file.write(num_rows, block.values)
                num_rows += len(block.values)
                places.append(np.asarray(block.places))
                for name, column in block.labels.items():
                    labels[name].append(column.cast(pa.large_string()))
                this_job().advance(round(100 * block.share_read), 100, "percent")
                block = next(stream.blocks, None)
            file.declare_rows(num_rows)
        self.places, self.is_zero = np.concatenate(places), np.concatenate(is_zero)
        self.labels: dict[str, pa.Array] = {name: pa.concat_arrays(parts) for name, parts in labels.items()}

    def sum_of(self, rows: range) -> np.ndarray:
        with RowFile(self._folder, "vectors") as file:
            parts = (self._read(file, rows[part]) for part in row_slices(len(rows), self.dim))
            return np.sum([part.sum(axis=0, dtype=np.float64) for part in parts], axis=0)

    def keep(self, is_kept: np.ndarray) -> None:
        """Remove the other rows, in place."""
        num_kept = 0
        with RowFile(self._folder, "vectors", "r+b") as file:
            for rows in row_slices(len(is_kept), self.dim):
                kept = self._read(file, range(rows.start, rows.stop))[is_kept[rows]]
                file.write(num_kept, kept)
                num_kept += len(kept)
            file.declare_rows(num_kept)
        os.truncate(file.path, file.path.stat().st_size - 4 * self.dim * (len(is_kept) - num_kept))
        self.places, self.is_zero = self.places[is_kept], self.is_zero[is_kept]
        self.labels = {name: column.filter(is_kept) for name, column in self.labels.items()}

    def reorder(self, order: np.ndarray) -> None:
        """Store the vectors in this order. What is held about the rows stays as it is."""
        (self._folder / "vectors.npy").rename(self._folder / "unsorted.npy")
        with RowFile(self._folder, "unsorted") as old, RowFile.create(self._folder, "vectors", old.shape) as new:
            for rows in row_slices(len(order), self.dim):
                new.write(rows.start, old[order[rows]])
        old.path.unlink()

    def _read(self, file: RowFile, rows: range) -> np.ndarray:
        return file.read_into(rows.start, np.empty((len(rows), self.dim), np.float32))


def _largest_values(stream: VectorStream, block: VectorBlock, dim: int) -> np.ndarray:
    """Return the largest magnitude in each row. Raise InputError for a row that cannot be stored."""
    values = block.values
    if values.shape[1] != dim:
        found = counted(values.shape[1], "value")
        raise stream.fault(block.places[0], f"has {found} where others have {dim}. Fix or remove it.")
    sizes = np.abs(values.astype(np.float64 if values.itemsize > 4 else np.float32, copy=False)).max(axis=1)
    if (sizes <= LARGEST).all():
        return sizes
    row = int(np.argmin(sizes <= LARGEST))
    problem = "has a value that is not finite (NaN, missing or infinite). Leave such rows out, or fill them in."
    if np.isfinite(sizes[row]):
        problem = f"has a value of size {sizes[row]:.3g}, and the limit is {LARGEST:g}. Scale the vectors down."
    if stream.name_column in block.labels:
        problem = f"({block.labels[stream.name_column][row].as_py()!r:.80}) {problem}"
    raise stream.fault(block.places[row], problem)
