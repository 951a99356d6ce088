"""Read Basset's HDF5 files, in any of the types and layouts in which they were written."""

from collections.abc import Callable, Iterator

import h5py
import numpy as np
import pyarrow as pa

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.families.dna.worker.readers.activity import Activity, Records, compact

TARGET_ROWS_AT_ONCE = 20_000
LETTERS = b"NACGT".ljust(256)  # for bytes.translate
# Each turns a block into [sequences, 4, length].
LAYOUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bases first": lambda block: block.reshape(len(block), 4, -1),
    "positions first": lambda block: block.reshape(len(block), -1, 4).transpose(0, 2, 1),
}


def read_basset(file: h5py.File, label: str) -> Records:
    """Read all but the bases, for which the file must stay open."""
    inputs = {split: file[f"{split}_in"] for split in SPLITS if np.size(file.get(f"{split}_in", []))}
    if not inputs:
        raise InputError(
            f"{label} has no train_in, valid_in or test_in, so it is not Basset's. It has {list(file)[:8]}."
        )
    layouts = {split: _layout_of(dataset, label) for split, dataset in inputs.items()}
    names, widths, blocks = [], [], list[np.ndarray]()
    for split, dataset in inputs.items():
        names += _texts(file, f"{split}_headers", len(dataset), f"{split}-")
        widths += [dataset[0].size // 4] * len(dataset)
        outputs = file.get(f"{split}_out", np.zeros(0))
        for start in range(0, len(dataset), TARGET_ROWS_AT_ONCE):
            fits = outputs.shape[:1] == (len(dataset),) and (not blocks or outputs[0].size == blocks[0].shape[1])
            if not fits or not np.isfinite(block := outputs[start : start + TARGET_ROWS_AT_ONCE]).all():
                raise InputError(f"{label}: {split}_out must have a number for each target and row of {split}_in.")
            blocks.append(compact(block.reshape(len(block), -1)))
    splits = pa.array(split for split, dataset in inputs.items() for _ in range(len(dataset)))
    activity = Activity(_texts(file, "target_labels", blocks[0].shape[1], "target "), np.concatenate(blocks), splits)
    bases = (text for split, dataset in inputs.items() for text in _bases(dataset, layouts[split], label))
    first = next(iter(inputs))
    return Records(f"Basset's HDF5, {inputs[first].dtype}, {layouts[first]}", names, widths, bases, activity)


def _bases(inputs: h5py.Dataset, layout: str, label: str) -> Iterator[bytes]:
    num_rows = max(1, 2**22 * len(inputs) // inputs.size)
    if inputs.chunks and inputs.chunks[0] <= 8 * num_rows:  # so that no chunk is decompressed twice
        num_rows += -num_rows % inputs.chunks[0]
    for start in range(0, len(inputs), num_rows):
        block = LAYOUTS[layout](inputs[start : start + num_rows].astype(np.float32))
        if not (is_valid := _is_one_hot(block)).all():
            where = f"{label}: row {start + is_valid.argmin():,} of {inputs.name[1:]}"
            raise InputError(f"{where} is not one-hot, so the file is damaged.")
        is_base = (block > 0.9).view(np.uint8)
        for row in is_base[:, 0] + 2 * is_base[:, 1] + 3 * is_base[:, 2] + 4 * is_base[:, 3]:
            yield row.tobytes().translate(LETTERS)


def _layout_of(inputs: h5py.Dataset, label: str) -> str:
    """Return the layout that gives each position one base. Basset's writer of 2020 stated the wrong one."""
    sizes = [size for size in inputs.shape[1:] if size > 1]
    if inputs.dtype.kind in "biuf" and len(sizes) == 2 and 4 in sizes:
        for name in LAYOUTS if sizes[0] == 4 else reversed(LAYOUTS):
            if _is_one_hot(LAYOUTS[name](inputs[:200].astype(np.float32))).all():
                return name
    raise InputError(
        f"{label}: {inputs.name[1:]}, of shape {inputs.shape}, is not one-hot DNA of shape (sequences, 4, 1, length) "
        "in either order of its axes. Import the FASTA instead."
    )


def _texts(file: h5py.File, name: str, count: int, prefix: str) -> list[str]:
    """Return a dataset of text, or numbered names if there is none of that size."""
    dataset = file.get(name)
    if dataset is None or dataset.size != count:
        return [f"{prefix}{index}" for index in range(count)]
    is_text = h5py.check_string_dtype(dataset.dtype)
    return list(map(str, np.ravel((dataset.asstr("utf-8", "replace") if is_text else dataset)[...])))


def _is_one_hot(block: np.ndarray) -> np.ndarray:
    """Return whether each sequence has, at every position, shares that add up to 1 or to 0."""
    sums = block.sum(axis=1)
    return (((np.abs(sums - 1) < 0.02) | (sums == 0)) & (block.min(axis=1) >= 0)).all(axis=1)
