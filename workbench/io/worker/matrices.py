"""Sparse matrices from Matrix Market files and from dense blocks."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import io, sparse

from workbench.errors import InputError
from workbench.io.worker.decompression import FREE_EXPANSION, MOST_EXPANSION
from workbench.io.worker.streams import PiecesAsFile, TextStream, count_lines
from workbench.store.files import Json

BANNER = b"%%MatrixMarket"
ENTRIES_SEEN = 1000  # to tell the line of sizes from an entry
LARGEST_INDEX = 2**31 - 2


def read_matrix_market(source: Json, encoding: str | None = None) -> sparse.coo_array:
    file = MatrixMarket(source, encoding)
    if not file.shape:
        raise InputError(f"{file.label} lacks its line of sizes. Add one: the numbers of rows, columns and entries.")
    return file.read()


def sparse_from_blocks(blocks: Iterable[np.ndarray]) -> sparse.csr_array:
    return sparse.vstack([sparse.csr_array(block.astype(np.float32)) for block in blocks], "csr")


class MatrixMarket:
    """scipy reads the entries. Scripts often leave out the banner or the line of sizes, which are then supplied.

    `shape` is what the file declares, if anything. Without it, `read` gives the least matrix that holds the entries.
    """

    def __init__(self, source: Json, encoding: str | None) -> None:
        self.label, self._path, self._encoding = source["label"], Path(source["path"]), encoding
        self.notes: list[str] = []
        banner, self._skipped, (first, *entries) = self._top()
        self._banner = self._mended(banner, entries)
        try:
            sizes = [int(float(word)) for word in first]
            is_dense = b"array" in self._banner
            is_overrun = not is_dense and any(int(row[0]) > sizes[0] or int(row[1]) > sizes[1] for row in entries)
            is_overrun |= not banner and sizes[-1] < len(entries)
        except (ValueError, IndexError, OverflowError):
            raise self._fault(f"line {self._skipped + 1} and those below are not rows, columns and values") from None
        self.shape: tuple[int, ...] | None = tuple(sizes[:2])
        if is_overrun and [(count := self._count_entries()) - 1] != sizes[2:]:
            self.shape, self._sizes = None, [LARGEST_INDEX, LARGEST_INDEX, count]
            self.notes.append("has no line of sizes, so it cannot be checked for being cut short")
        else:
            self._sizes, self._skipped = sizes, self._skipped + 1
        declared = sizes[0] * sizes[-1] if is_dense else self._sizes[-1]
        if declared > max(FREE_EXPANSION, MOST_EXPANSION * self._path.stat().st_size):
            raise self._fault(f"it declares {declared:,} entries", "It is cut short: copy or download it again")

    def read(self) -> sparse.coo_array:
        # Comments stand in for the lines passed over, so that scipy's line numbers are the file's.
        top = [self._banner, *[b"%"] * (self._skipped - 2), " ".join(map(str, self._sizes)).encode(), b""]
        reader = PiecesAsFile(chain([b"\n".join(top)], self._body()))
        try:
            matrix = sparse.coo_array(io.mmread(reader), dtype=np.float32)
        except (ValueError, OverflowError) as error:
            if "truncated" in str(error).lower():
                raise reader.error or self._fault(error, "It is cut short: copy or download it again") from None
            shift = max(0, 2 - self._skipped)
            problem = re.sub(r"Line (\d+)", lambda found: f"line {int(found[1]) - shift}", str(error))
            raise reader.error or self._fault(problem) from None
        if reader.error:
            raise reader.error
        return matrix if self.shape else sparse.coo_array((matrix.data, matrix.coords))

    def _top(self) -> tuple[bytes, int, list[list[bytes]]]:
        """The banner, the number of lines above the first numbers, and the first lines of those."""
        banner, skipped = b"", 0
        for _, block in self._stream().blocks():
            lines = block.split(b"\n", ENTRIES_SEEN)
            while lines[1:] and not re.match(rb"\s*\d", lines[0]):
                if lines[0].strip(b"% \t").lower().startswith(BANNER[2:].lower()):
                    banner = banner or lines[0]
                elif skipped >= 10 and lines[0].strip()[:1] not in b"%#":
                    raise self._fault("it does not start with numbers")
                lines[-1:] = lines[-1].split(b"\n", 1)
                del lines[0]
                skipped += 1
            if rows := [row for line in lines[:-1] if (row := line.split())]:
                return banner, skipped, rows
        raise self._fault("it holds no numbers")

    def _mended(self, banner: bytes, entries: list[list[bytes]]) -> bytes:
        width = len(entries[0]) if entries else 3
        if not banner:
            self.notes.append(f"has no {BANNER.decode()} line")
        kind = banner.lower().split()[1:] or [b"matrix", b"coordinate", b"pattern" if width == 2 else b"real"]
        if width > 3 or b"complex" in kind:
            raise self._fault("its entries have several values", "Keep the row, the column and one value on each line")
        # scipy would cut the fractions off values that are declared to be integers.
        kind = [b"real" if word == b"integer" else word for word in kind]
        return b" ".join([BANNER, *kind, *[b"general"] * (len(kind) == 3)])

    def _body(self) -> Iterator[bytes]:
        for line, block in self._stream().blocks():
            if line <= self._skipped:
                block, line = b"".join(block.split(b"\n", self._skipped - line + 1)[self._skipped - line + 1 :]), 0
            if (comma := block.find(b",")) >= 0:  # where scipy would end the number in silence
                place = (line or self._skipped + 1) + block.count(b"\n", 0, comma)
                raise self._fault(f"line {place} has a comma", "Write numbers with a decimal point and no grouping")
            yield block

    def _count_entries(self) -> int:
        return sum(count_lines(block) - len(re.findall(rb"(?m)^[ \t]*\n", block)) for block in self._body())

    def _stream(self) -> TextStream:
        return TextStream(self._path, self.label, self._encoding)

    def _fault(self, problem: object, remedy: str = "Mend it; rows and columns count from 1") -> InputError:
        return InputError(f"{self.label} is not a whole Matrix Market file ({str(problem).rstrip('.')}). {remedy}.")
