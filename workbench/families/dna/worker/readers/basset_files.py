"""Read Basset's HDF5 files, in any of the types and layouts in which they were written."""

from collections.abc import Callable, Iterator

import h5py
import numpy as np

from workbench.errors import InputError
from workbench.families.dna.worker.codes import UNKNOWN

# Each gives [n, 4, length].
LAYOUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bases first": lambda block: block.reshape(len(block), 4, -1),
    "positions first": lambda block: block.reshape(len(block), -1, 4).transpose(0, 2, 1),
}


def _is_one_hot(block: np.ndarray) -> np.ndarray:
    sums = block.sum(axis=1)
    return ((np.abs(sums - 1) < 0.02) | (sums == 0)) & (block.min(axis=1) >= 0)


def layout_of(inputs: h5py.Dataset, label: str) -> str:
    """The order under which each position holds one base. Basset's writer of 2020 stated one and used the other."""
    if inputs.dtype.kind not in "biuf" or 4 not in inputs.shape[1:] or sum(size > 1 for size in inputs.shape[1:]) != 2:
        raise InputError(
            f"{label}: {inputs.name[1:]} has shape {inputs.shape}, and one-hot DNA has (sequences, 4, 1, length)."
        )
    start, stated = inputs[:200].astype(np.float32), next(size for size in inputs.shape[1:] if size > 1) == 4
    for name in list(LAYOUTS)[:: 1 if stated else -1]:
        if _is_one_hot(LAYOUTS[name](start)).all():
            return name
    raise InputError(
        f"{label}: {inputs.name[1:]} is not one-hot in either order of its axes. Import the FASTA instead."
    )


def code_blocks(inputs: h5py.Dataset, layout: str, label: str) -> Iterator[np.ndarray]:
    rows = max(1, 2**22 * len(inputs) // inputs.size)
    rows = -(-rows // inputs.chunks[0]) * inputs.chunks[0] if inputs.chunks and inputs.chunks[0] <= 8 * rows else rows
    for start in range(0, len(inputs), rows):
        block = LAYOUTS[layout](inputs[start : start + rows].astype(np.float32))
        for row in np.flatnonzero(~_is_one_hot(block).all(axis=1))[:1]:
            raise InputError(
                f"{label}: row {start + row:,} of {inputs.name[1:]} is not one-hot, so the file is damaged."
            )
        is_base = (block > 0.9).view(np.uint8)
        yield UNKNOWN - (4 * is_base[:, 0] + 3 * is_base[:, 1] + 2 * is_base[:, 2] + is_base[:, 3])


def texts(file: h5py.File, name: str, count: int, default: str) -> list[str]:
    """A dataset of bytes or text, or numbered names if there is none of that length."""
    if name not in file or file[name].size != count:
        return [f"{default}{index}" for index in range(count)]
    return [text.decode(errors="replace") if isinstance(text, bytes) else str(text) for text in file[name][...].ravel()]
