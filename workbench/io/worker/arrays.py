"""Arrays in NumPy's files, .npy and .npz."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.archives import Archive
from workbench.io.worker.decompression import plain_path, reporting_damage
from workbench.io.worker.limits import check_declared


class StoredArray:
    """An array in an .npy file. Indexing it copies those rows, and leaves no pages of the file in memory.

    `unpack` gives the file's path, and is called when the array is first used.
    """

    def __init__(self, unpack: Callable[[], Path | str], label: str) -> None:
        self._unpack, self.label = cache(unpack), label

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mapped().shape

    @property
    def dtype(self) -> np.dtype:
        return self.mapped().dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        return np.array(self.mapped()[rows])

    def mapped(self) -> np.ndarray:
        """Return the whole array, mapped into memory. Mapping fails if the file is shorter than it declares."""
        path = Path(self._unpack())
        with reporting_damage(self.label), path.open("rb") as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            if not read_header(file)[2].hasobject:
                return npy.open_memmap(path, mode="r")
        raise InputError(
            f"{self.label} holds pickled objects, which can run code. If you trust it, load it with "
            "numpy.load(path, allow_pickle=True), and give what it holds."
        )


def open_npy(source: Source, scratch: Path) -> StoredArray:
    array = StoredArray(lambda: plain_path(source, scratch), source["label"])
    if not array.dtype.itemsize or not math.prod(array.shape):  # the file's length does not limit such a shape
        check_shape(source, array.shape)
    return array


def open_npz(source: Source, scratch: Path) -> dict[str, StoredArray]:
    archive = Archive({**source, "path": str(plain_path(source, scratch))}, scratch)

    def array(name: str) -> StoredArray:
        return StoredArray(lambda: archive.member(f"{name}.npy")["path"], f"{name!r} in {source['label']}")

    return {name: array(name) for name in (member.removesuffix(".npy") for member in archive.names)}


def is_sparse(arrays: Mapping[str, StoredArray]) -> bool:
    """Return whether these arrays are the parts of a matrix that scipy.sparse.save_npz wrote."""
    return {"format", "shape", "data"} <= set(arrays)


def array_as_text(source: Source, name: str, values: np.ndarray) -> pa.Array:
    """Return the values of the source's array of this name as text. Bytes are decoded with the source's encoding."""
    encoding = source["options"].get("encoding", "utf-8")
    try:
        return pa.array([cell.decode(encoding) if isinstance(cell, bytes) else str(cell) for cell in values])
    except UnicodeError:
        raise InputError(f"{name!r} in {source['label']} is not {encoding} text. Pass its encoding=.") from None


def check_shape(source: Source, shape: tuple[int, ...]) -> None:
    """Refuse a shape that the file merely declares, and that is beyond the limit."""
    if "form" not in source:  # else it is our own copy of something in memory
        check_declared(source, max(shape, default=0), f"the shape {shape}")
