"""The file that an import writes its vectors to. They pass through a block at a time."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.arrays.worker.rows import RowFile
from workbench.errors import InputError
from workbench.families.vectors.arrays import row_slices
from workbench.io.worker.totals import is_sum, is_total_name
from workbench.io.worker.vector_blocks import VectorBlock, VectorStream
from workbench.jobs.context import this_job
from workbench.units import counted

LARGEST = 1e15  # beyond this, a vector's squared length may not fit in a float32


class VectorFile:
    """Copies a stream to `vectors.npy`, and holds each row's place in the source, labels, and whether it is zero."""

    def __init__(self, stream: VectorStream, folder: Path) -> None:
        self.stream, self._folder = stream, folder
        first = next(stream.blocks, None)
        if first is None:
            raise InputError(f"There are no vectors in {stream.label}.")
        self.dim: int = first.values.shape[1]
        num_rows, places, is_zero, parts = 0, [], [], defaultdict(list)
        with RowFile.create(folder, "vectors", (0, self.dim)) as file:
            for block in chain([first], stream.blocks):
                is_zero.append(self._largest_values(block) == 0)
                file.write(num_rows, block.values)
                num_rows += len(block.values)
                places.append(np.asarray(block.places))
                for name, column in block.labels.items():
                    parts[name].append(column.cast(pa.large_string()))
                this_job().advance(round(100 * block.share_read), 100, "percent")
            file.declare_rows(num_rows)
        self.places, self.is_zero = np.concatenate(places), np.concatenate(is_zero)
        self.num_source_rows, self.source_rows = num_rows, np.arange(num_rows)
        self.labels = {name: column.cast(pa.large_string()) for name, column in stream.labels.items()}
        self.labels |= {name: pa.concat_arrays(pieces) for name, pieces in parts.items()}

    def keep(self, rows: np.ndarray) -> None:
        """Keep only these rows, in this order."""
        with RowFile.create(self._folder, "kept", (len(rows), self.dim)) as file:
            for part, block in zip(row_slices(len(rows), self.dim), self._blocks(rows), strict=True):
                file.write(part.start, block)
        file.path.replace(self._folder / "vectors.npy")
        self.places, self.is_zero, self.source_rows = self.places[rows], self.is_zero[rows], self.source_rows[rows]
        self.labels = {name: column.take(rows) for name, column in self.labels.items()}

    def leave_out_total(self) -> None:
        """Remove a table's last or first row if it is the total of the others."""
        rows = np.arange(len(self.places))
        for row, others in (rows[-1:], rows[:-1]), (rows[:1], rows[1:]):
            called = list(filter(is_total_name, (column[row[0]].as_py() for column in self.labels.values())))
            if called and len(others) > 1:
                sums = np.sum([block.sum(axis=0, dtype=np.float64) for block in self._blocks(others)], axis=0)
                if is_sum(next(self._blocks(row))[0], sums):
                    which = f"the row {called[0]!r} of {self.stream.label}"
                    self.stream.warnings.append(f"Left out {which}, which is the sum of the others.")
                    self.keep(others)
                    return

    def leave_out_repeats(self) -> None:
        """Keep only the first vector of each word, as gensim does."""
        words, stream = self.labels["name"], self.stream
        is_first = pc.index_in(words, words).to_numpy() == np.arange(len(words))
        repeats = np.flatnonzero(~is_first)
        if 0 < len(repeats) < len(words) / 2:  # more are labels and no words, which is asked about later
            example = f"{words[repeats[0]].as_py()!r:.80} on {stream.unit} {self.places[repeats[0]]:,}"
            which = f"{counted(len(repeats), 'repeat')} of a word in {stream.label}, such as {example}"
            stream.warnings.append(f"Left out {which}. Each word has its first vector.")
            self.keep(np.flatnonzero(is_first))

    def _blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield these rows. The file is opened anew for each block, so that its pages do not stay in memory."""
        for part in row_slices(len(rows), self.dim):
            with RowFile(self._folder, "vectors") as file:
                yield file[rows[part]]

    def _largest_values(self, block: VectorBlock) -> np.ndarray:
        """Return the largest magnitude in each row. Raise InputError for a row that cannot be stored."""
        values, stream = block.values, self.stream
        if values.shape[1] != self.dim:
            problem = f"has {counted(values.shape[1], 'value')} where others have {self.dim}"
            raise InputError(f"{stream.place(block.places[0])} {problem}. Fix or remove it.")
        sizes = np.abs(values.astype(np.float64 if values.itemsize > 4 else np.float32, copy=False)).max(axis=1)
        if (sizes <= LARGEST).all():
            return sizes
        row = int(np.argmin(sizes <= LARGEST))
        name = f" ({block.labels[stream.name_column][row].as_py()!r:.80})" if stream.name_column in block.labels else ""
        raise InputError(
            f"{stream.place(block.places[row])}{name} has a value that is not finite (NaN, missing or infinite), or is "
            f"over {LARGEST:g}: {sizes[row]:.3g}. Leave such rows out, or correct them."
        )
