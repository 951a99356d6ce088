"""Read and write the float32 tables of a checkpoint or an exported model, which are plain .npy files."""

import io
import math
import re
import threading
import weakref
from pathlib import Path
from typing import IO, Self

import numpy as np
from numpy.lib import format as npy

from workbench.errors import InputError
from workbench.store.checksums import WIDER_HEADER, checked
from workbench.store.damage import damaged
from workbench.units import MB

LARGEST_MAPPED = 512 * MB  # a larger file is read, not memory-mapped, when it is indexed


def write_table(folder: Path, name: str, table: np.ndarray) -> None:
    with RowFile.create(folder, name, table.shape) as file:
        file.write(0, table)


def read_table(folder: Path, name: str) -> np.ndarray:
    checked(folder / f"{name}.npy")
    with RowFile(folder, name) as file:
        return file.read_into(0, np.empty(file.shape, np.float32))


def _header(shape: tuple[int, ...]) -> bytes:
    """Return a .npy header. NumPy pads it so that its length does not depend on the number of rows.

    It is WIDER_HEADER bytes longer than NumPy's, so the size of a file shows whether a user has saved over ours.
    """
    buffer = io.BytesIO()
    npy.write_array_header_1_0(buffer, {"descr": "<f4", "fortran_order": False, "shape": shape})
    numpy_header = buffer.getvalue()  # 8 bytes of magic, 2 of length, and text that ends in a newline
    text = numpy_header[10:-1] + b" " * WIDER_HEADER + b"\n"
    return numpy_header[:8] + len(text).to_bytes(2, "little") + text


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool]:
    """Return the shape, and whether the file holds float32 in C order.

    NumPy's own reader compiles the text, which fails now and then in threads before Python 3.11.8.
    """
    npy.read_magic(file)
    text = file.read(int.from_bytes(file.read(2), "little"))
    shape = re.search(rb"'shape': *\(([\d, ]*)\)", text)
    if not shape or not text.endswith(b"\n"):
        raise ValueError
    is_float32 = bool(re.search(rb"'descr': *'<f4'", text))
    is_c_order = bool(re.search(rb"'fortran_order': *False", text))
    return tuple(map(int, re.findall(rb"\d+", shape[1]))), is_float32 and is_c_order


class RowFile:
    """A float32 .npy file that is read and written by ranges of rows, so that it may be larger than memory."""

    def __init__(self, folder: Path, name: str, mode: str = "rb") -> None:
        self.path = folder / f"{name}.npy"
        self._lock = threading.Lock()
        self.is_always_mapped = False  # set it to memory-map even a large file, to read many scattered rows
        try:
            self._file = self.path.open(mode)
            weakref.finalize(self, self._file.close)  # a stored model keeps its table open for as long as it lives
            self.shape, is_float32_by_row = _read_header(self._file)
        except (FileNotFoundError, ValueError):
            raise self._damaged() from None
        if not is_float32_by_row:
            raise InputError(f"{self.path} must hold float32 rows. Save numpy.ascontiguousarray(array, 'float32').")
        self._start = self._file.tell()  # the offset of the first row
        self._row_bytes = 4 * math.prod(self.shape[1:])
        self._mapped: np.ndarray | None = None
        if self.path.stat().st_size < self._start + self.shape[0] * self._row_bytes:
            raise self._damaged()

    @classmethod
    def create(cls, folder: Path, name: str, shape: tuple[int, ...]) -> Self:
        with (folder / f"{name}.npy").open("wb") as file:
            file.write(_header(shape))
            file.truncate(file.tell() + 4 * math.prod(shape))
        return cls(folder, name, "r+b")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._mapped = None
        self._file.close()

    def write(self, row: int, values: np.ndarray) -> None:
        with self._lock:
            self._file.seek(self._start + row * self._row_bytes)
            self._file.write(np.ascontiguousarray(values, np.float32).reshape(-1).data)
            self._file.flush()

    def declare_rows(self, count: int) -> None:
        """Set the number of rows in the header, for a file that was written without knowing it."""
        self.shape = (count, *self.shape[1:])
        self._file.seek(0)
        self._file.write(_header(self.shape))

    def read_into(self, row: int, out: np.ndarray) -> np.ndarray:
        """Fill `out` with the rows from `row` on, and return it."""
        with self._lock:
            self._file.seek(self._start + row * self._row_bytes)
            if self._file.readinto(out.reshape(-1).data) != out.nbytes:  # type: ignore[attr-defined]
                raise self._damaged()
        return out

    def __getitem__(self, rows: range | np.ndarray) -> np.ndarray:
        """Return these rows. The result may be a read-only view of the file."""
        if self.is_always_mapped or self.shape[0] * self._row_bytes <= LARGEST_MAPPED:
            if self._mapped is None:
                self._mapped = np.asarray(np.memmap(self._file, np.float32, "r", self._start, self.shape))
            return self._mapped[rows.start : rows.stop] if isinstance(rows, range) else self._mapped[rows]
        out = np.empty((len(rows), *self.shape[1:]), np.float32)
        if isinstance(rows, range):
            return self.read_into(rows.start, out)
        for position in np.argsort(rows):
            self.read_into(int(rows[position]), out[position])
        return out

    def _damaged(self) -> InputError:
        return damaged(self.path)
