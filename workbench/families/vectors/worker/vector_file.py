"""The file that an import writes its vectors to. They pass through a block at a time."""

from collections import defaultdict
from collections.abc import Iterator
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

    def blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield these rows. The file is opened anew for each block, so that its pages do not stay in memory."""
        for part in row_slices(len(rows), self.dim):
            with RowFile(self._folder, "vectors") as file:
                yield file[rows[part]]

    def keep(self, rows: np.ndarray) -> None:
        """Keep only these rows, in this order."""
        with RowFile.create(self._folder, "kept", (len(rows), self.dim)) as file:
            for part, block in zip(row_slices(len(rows), self.dim), self.blocks(rows), strict=True):
                file.write(part.start, block)
        file.path.replace(self._folder / "vectors.npy")
        self.places, self.is_zero = self.places[rows], self.is_zero[rows]
        self.labels = {name: column.take(rows) for name, column in self.labels.items()}


def _largest_values(stream: VectorStream, block: VectorBlock, dim: int) -> np.ndarray:
    """Return the largest magnitude in each row. Raise InputError for a row that cannot be stored."""
    values = block.values
    if values.shape[1] != dim:
        found = counted(values.shape[1], "value")
        raise InputError(f"{stream.place(block.places[0])} has {found} where others have {dim}. Fix or remove it.")
    sizes = np.abs(values.astype(np.float64 if values.itemsize > 4 else np.float32, copy=False)).max(axis=1)
    if (sizes <= LARGEST).all():
        return sizes
    row = int(np.argmin(sizes <= LARGEST))
    problem = "has a value that is not finite (NaN, missing or infinite). Leave such rows out, or fill them in."
    if np.isfinite(sizes[row]):
        problem = f"has a value of size {sizes[row]:.3g}, and the limit is {LARGEST:g}. Scale the vectors down."
    if stream.name_column in block.labels:
        problem = f"({block.labels[stream.name_column][row].as_py()!r:.80}) {problem}"
    raise InputError(f"{stream.place(block.places[row])} {problem}")
