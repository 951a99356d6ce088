"""The arrays in an OGB folder or zip file, in blocks, whichever of its two encodings they have."""

import csv
import gzip
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from workbench.errors import InputError
from workbench.graphs.worker.readers.features import row_blocks
from workbench.io.worker.read_ahead import read_ahead
from workbench.io.worker.streams import BLOCK_BYTES

Place = Path | zipfile.Path


@dataclass(frozen=True)
class Array:
    """A .csv.gz file, or the member `key` of an .npz file."""

    place: Place
    scratch: Path
    key: str | None = None

    @property
    def label(self) -> str:
        return f"{self.place.name}[{self.key}]" if self.key else "/".join(Path(str(self.place)).parts[-2:])

    def exists(self) -> bool:
        return self.place.exists() and (self.key is None or self.key in keys_of(self.place))

    def blocks(self, dtype: type) -> Iterator[np.ndarray]:
        """Rows. Those of `edge_index`, which is stored the other way round, are edges too."""
        try:
            yield from self._binary(dtype) if self.key else read_ahead(self._text(dtype))
        except (OSError, EOFError, KeyError, ValueError, zlib.error, zipfile.BadZipFile) as error:
            if getattr(error, "errno", None) and not isinstance(error, FileNotFoundError):
                raise
            raise InputError(f"{self.label} is missing, cut short or damaged ({error}). Download it again.") from None

    def whole(self, dtype: type) -> np.ndarray:
        return np.concatenate(list(self.blocks(dtype)) or [np.zeros((0, 1), dtype)])

    def _text(self, dtype: type) -> Iterator[np.ndarray]:
        with self.place.open("rb") as packed, gzip.open(packed) as file:
            while text := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES):
                names = [str(index) for index in range(text.partition(b"\n")[0].count(b",") + 1)]
                table = pyarrow.csv.read_csv(
                    pa.BufferReader(text),
                    pyarrow.csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
                    pyarrow.csv.ParseOptions(ignore_empty_lines=False),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.from_numpy_dtype(dtype))),
                )
                if dtype is np.int64 and any(column.null_count for column in table.columns):
                    raise ValueError("a number is missing")
                yield np.stack([column.to_numpy() for column in table.columns]).T

    def _binary(self, dtype: type) -> Iterator[np.ndarray]:
        unpacked = self.scratch / f"{self.place.name}-{abs(hash(self.key))}.npy"
        if not unpacked.exists():
            with (
                self.place.open("rb") as file,
                zipfile.ZipFile(file).open(f"{self.key}.npy") as member,
                unpacked.open("wb") as out,
            ):
                shutil.copyfileobj(member, out, BLOCK_BYTES)
        array = np.load(unpacked, mmap_mode="r")
        return (block.astype(dtype) for block in row_blocks(array.T if "edge_index" in self.label else array))


def keys_of(place: Place) -> list[str]:
    with place.open("rb") as file:
        return [name.removesuffix(".npy") for name in zipfile.ZipFile(file).namelist()]


def text_rows(place: Place) -> list[list[str]]:
    if not place.exists():
        raise InputError(f"{place} is missing. Download the data set again.")
    try:
        return list(csv.reader(gzip.decompress(place.read_bytes()).decode("utf-8-sig").strip().splitlines()))
    except (gzip.BadGzipFile, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"{place} is cut short or damaged ({error}). Download the data set again.") from None
