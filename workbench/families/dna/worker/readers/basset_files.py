"""Read Basset's HDF5 files, in any of the types and layouts in which they were written."""

from collections.abc import Callable, Iterator

import h5py
import numpy as np

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.families.dna.worker.codes import UNKNOWN
from workbench.families.dna.worker.readers.activity import Activity, compact

TARGET_ROWS_AT_ONCE = 20_000
# Each turns a block into [sequences, 4, length].
LAYOUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bases first": lambda block: block.reshape(len(block), 4, -1),
    "positions first": lambda block: block.reshape(len(block), -1, 4).transpose(0, 2, 1),
}


class BassetFile:
    """`splits` has the number of each sequence's split, and `form` says in words how the file is read."""

    def __init__(self, file: h5py.File, label: str) -> None:
        self._file, self._label = file, label
        self._inputs = {split: file[f"{split}_in"] for split in SPLITS if np.size(file.get(f"{split}_in", []))}
        if not self._inputs:
            problem = f"{label} has no train_in, valid_in or test_in, so it is not Basset's."
            raise InputError(f"{problem} It holds {list(file)[:8]}.")
        self._layouts = {split: self._layout_of(inputs) for split, inputs in self._inputs.items()}
        self.splits = np.repeat(list(map(SPLITS.index, self._inputs)), list(map(len, self._inputs.values())))
        first = next(iter(self._inputs))
        self.form = f"Basset's HDF5, {self._inputs[first].dtype}, {self._layouts[first]}"

    def names(self) -> list[str]:
        """Return the sequences' names."""
        parts = (self._texts(f"{split}_headers", len(inputs), f"{split}-") for split, inputs in self._inputs.items())
        return [name for names in parts for name in names]

    def activity(self) -> Activity:
        """Return the targets."""
        blocks: list[np.ndarray] = []
        for split, inputs in self._inputs.items():
            outputs, where = self._file.get(f"{split}_out"), f"{self._label}: {split}_out"
            fits = outputs is not None and outputs.shape[:1] == (len(inputs),)
            if not fits or (blocks and outputs.size != len(inputs) * blocks[0].shape[1]):
                raise InputError(f"{where} must have a row of all targets for each row of {split}_in.")
            for start in range(0, len(outputs), TARGET_ROWS_AT_ONCE):
                block = outputs[start : start + TARGET_ROWS_AT_ONCE]
                blocks.append(compact(block.reshape(len(block), -1), where))
        return Activity(self._texts("target_labels", blocks[0].shape[1], "target "), np.concatenate(blocks))

    def code_blocks(self) -> Iterator[np.ndarray]:
        """Yield the bases as [sequences, length] codes."""
        for split, inputs in self._inputs.items():
            num_rows = max(1, 2**22 * len(inputs) // inputs.size)
            if inputs.chunks and inputs.chunks[0] <= 8 * num_rows:  # so that no chunk is decompressed twice
                num_rows += -num_rows % inputs.chunks[0]
            for start in range(0, len(inputs), num_rows):
                block = LAYOUTS[self._layouts[split]](inputs[start : start + num_rows].astype(np.float32))
                is_valid = _is_one_hot(block)
                if not is_valid.all():
                    where = f"{self._label}: row {start + is_valid.argmin():,} of {split}_in"
                    raise InputError(f"{where} is not one-hot, so the file is damaged.")
                is_base = (block > 0.9).view(np.uint8)
                yield UNKNOWN - (4 * is_base[:, 0] + 3 * is_base[:, 1] + 2 * is_base[:, 2] + is_base[:, 3])

    def _layout_of(self, inputs: h5py.Dataset) -> str:
        """Return the layout that gives each position one base. Basset's writer of 2020 stated the wrong one."""
        where = f"{self._label}: {inputs.name[1:]}"
        sizes = [size for size in inputs.shape[1:] if size > 1]
        if inputs.dtype.kind not in "biuf" or len(sizes) != 2 or 4 not in sizes:
            raise InputError(f"{where} has shape {inputs.shape}, and one-hot DNA has (sequences, 4, 1, length).")
        sample = inputs[:200].astype(np.float32)
        for name in LAYOUTS if sizes[0] == 4 else reversed(LAYOUTS):
            if _is_one_hot(LAYOUTS[name](sample)).all():
                return name
        raise InputError(f"{where} is not one-hot in either order of its axes. Import the FASTA instead.")

    def _texts(self, name: str, count: int, prefix: str) -> list[str]:
        """Return a dataset of text, or numbered names if there is none of that size."""
        dataset = self._file.get(name)
        if dataset is None or dataset.size != count:
            return [f"{prefix}{index}" for index in range(count)]
        is_text = h5py.check_string_dtype(dataset.dtype)
        return list(map(str, np.ravel((dataset.asstr("utf-8", "replace") if is_text else dataset)[...])))


def _is_one_hot(block: np.ndarray) -> np.ndarray:
    """Return whether each sequence has, at every position, shares that add up to 1 or to 0."""
    sums = block.sum(axis=1)
    return (((np.abs(sums - 1) < 0.02) | (sums == 0)) & (block.min(axis=1) >= 0)).all(axis=1)
