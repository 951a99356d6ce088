"""Read a Matrix Market file, whole or a block of entries at a time."""

import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.io import mmread

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decoding import TextStream
from workbench.io.worker.limits import check_declared
from workbench.io.worker.lines import first_text, read_lines

LINES_SEEN = 1000  # to tell the line of sizes from an entry
LARGEST_INDEX = 2**31 - 2
BANNER = re.compile(r"(?i)%+ ?MatrixMarket(.*)")
COMMENT = re.compile(rb'(?m)^[ \t"]*[%#].*')
SEPARATORS = {";": bytes.maketrans(b';",', b"  ."), ",": bytes.maketrans(b',"', b"  ")}  # as spreadsheets save it


class MatrixMarket:
    """A Matrix Market file. scipy parses its entries a block at a time, so they need not fit in memory together.

    Scripts often leave out the banner or the line of sizes. Without the latter, `shape` is None.
    """

    def __init__(self, source: Source) -> None:
        self.label, self._source = source["label"], source
        self._stream = TextStream(source)
        top = [line for line in islice(read_lines(source, ("%", "#")), LINES_SEEN) if re.match(r'"?\d', line.text)]
        if not top:
            raise self._fault("it has no numbers at its top")
        self._first_line = top[0].number
        mark = top[0].text.lstrip('0123456789"')[:1]  # what follows the first number
        self._separators = SEPARATORS.get(mark)
        sizes, *entries = (self._cleaned(line.text.encode()).split() for line in top)
        banner = BANNER.search(first_text(source))
        words = re.findall(r"[a-z-]+", banner[1].lower()) if banner else []
        self.notes = [] if banner else ["has no %%MatrixMarket line"]
        self._is_dense, self._is_skew = "array" in words, "skew-symmetric" in words
        self.is_symmetric = self._is_skew or "symmetric" in words or "hermitian" in words
        self._width = len(entries[0]) if entries else 1 if self._is_dense else 3
        if self._width > 3 or "complex" in words:
            raise self._fault("its entries have several values", "Keep the row, the column and one value on each line")
        self.has_values = self._is_dense or (self._width == 3 and "pattern" not in words)
        self.shape: tuple[int, int] | None = None
        try:
            self._read_sizes([int(float(word)) for word in sizes], entries, has_banner=bool(banner))
        except InputError:
            raise
        except (ValueError, IndexError, OverflowError):
            raise self._fault(f"line {self._first_line:,} and those below are not rows, columns and values") from None

    def read(self) -> sparse.coo_array:
        """Return the whole matrix, as float32. If it declares no shape, it has the least that holds the entries."""
        size, end = self._num_entries, 0
        rows, columns, values = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.float32)
        for block in self.entries():
            start, end = end, end + block.nnz
            rows[start:end], columns[start:end], values[start:end] = block.row, block.col, block.data
        rows, columns, values = rows[:end], columns[:end], values[:end]
        if self.is_symmetric:
            is_off = rows != columns
            rows, columns = np.append(rows, columns[is_off]), np.append(columns, rows[is_off])
            values = np.append(values, -values[is_off] if self._is_skew else values[is_off])
        matrix = sparse.coo_array((values, (rows, columns)), self.shape)
        check_declared(self._source, max(matrix.shape), "{:,} rows and {:,} columns".format(*matrix.shape))
        return matrix

    def entries(self) -> Iterator[sparse.coo_array]:
        """Yield the entries as they are stored, which is one triangle of a symmetric matrix. They count from 0."""
        num_read = 0
        for line, text in self._blocks():
            count = self._count_entries(line, text)
            if num_read + count > self._num_entries:
                raise self._fault(f"it has more than the {self._num_entries:,} entries that it declares", "Fix that")
            if count:
                parsed = self._parse(line, text, count)
                yield self._placed(parsed.ravel(), num_read) if self._is_dense else parsed
            num_read += count
        if num_read < self._num_entries:
            problem = f"it declares {self._num_entries:,} entries, and has {num_read:,}"
            raise self._fault(problem, "It is cut short: copy or download it again")

    def share_read(self) -> float:
        return self._stream.share_read()

    def _read_sizes(self, sizes: list[int], entries: list[list[bytes]], has_banner: bool) -> None:
        """Take the first numbers as the sizes, unless the entries below show that they are an entry too."""
        if self._is_dense:
            num_rows, num_columns = sizes
            triangle = num_rows * (num_rows + (-1 if self._is_skew else 1)) // 2
            num_entries = triangle if self.is_symmetric else num_rows * num_columns
        else:
            is_overrun = any(int(row[0]) > sizes[0] or int(row[1]) > sizes[1] for row in entries if len(row) > 1)
            is_doubtful = is_overrun or len(sizes) == 2 or (not has_banner and sizes[-1] < len(entries))
            if is_doubtful and len(sizes) == self._width:
                self._num_entries = sum(self._count_entries(line, text) for line, text in self._blocks())
                if sizes[2:] != [self._num_entries - 1]:
                    self.notes.append("has no line of sizes, so it cannot be checked for being cut short")
                    return
            num_rows, num_columns, num_entries = sizes
        check_declared(self._source, num_entries, f"{num_entries:,} entries")
        check_declared(self._source, max(num_rows, num_columns), f"{num_rows:,} rows and {num_columns:,} columns")
        if min(sizes) < 0 or max(num_rows, num_columns) > LARGEST_INDEX:
            raise ValueError("these are no sizes")
        if self.is_symmetric and num_rows != num_columns:
            raise self._fault("it is declared symmetric, and is not square", 'Write "general" in its first line')
        self.shape, self._num_entries = (num_rows, num_columns), num_entries
        self._first_line += 1

    def _blocks(self) -> Iterator[tuple[int, bytes]]:
        """Yield the text from `_first_line` on, each block with the number of its first line."""
        self._stream = TextStream(self._source)
        for line, text in self._stream.blocks():
            if line < self._first_line:
                lines_above = self._first_line - line
                line, text = self._first_line, b"".join(text.split(b"\n", lines_above)[lines_above:])
            yield line, self._cleaned(text)

    def _cleaned(self, text: bytes) -> bytes:
        """Return the same lines, with comments left blank and with blanks between the fields."""
        text = COMMENT.sub(b"", text) if b"%" in text or b"#" in text else text
        return text.translate(self._separators) if self._separators else text

    def _count_entries(self, line: int, text: bytes) -> int:
        """Return the number of entries in a block. Raise InputError for what scipy would pass over in silence."""
        is_blank = np.frombuffer(text, np.uint8) <= ord(" ")
        num_fields = int(np.count_nonzero(is_blank[1:] > is_blank[:-1]))  # each ends before a blank
        count, rest = divmod(num_fields, self._width)
        if rest or b"," in text:
            self._check_lines(line, text)
        return count

    def _check_lines(self, line: int, text: bytes) -> None:
        for place, fields in enumerate(map(bytes.split, text.split(b"\n")), line):
            if any(b"," in field for field in fields):
                raise self._fault(f"line {place:,} has a comma", "Write numbers with a decimal point and no grouping")
            if fields and len(fields) != self._width:
                problem = f"line {place:,} has {len(fields)} of an entry's {self._width} numbers"
                raise self._fault(problem, "Fix that line, or if the file is cut short, copy or download it again")

    def _parse(self, line: int, text: bytes, count: int) -> np.ndarray | sparse.coo_array:
        """Parse a block as a file of its own. Values are read as real, or scipy would cut off their fractions."""
        if self._is_dense:
            top = f"array real general\n{count} 1"
        else:
            num_rows, num_columns = self.shape or (LARGEST_INDEX, LARGEST_INDEX)
            top = f"coordinate {'real' if self.has_values else 'pattern'} general\n{num_rows} {num_columns} {count}"
        try:
            return mmread(io.BytesIO(f"%%MatrixMarket matrix {top}\n".encode() + text), spmatrix=False)
        except (ValueError, OverflowError) as error:
            self._check_lines(line, text)
            problem = re.sub(r"Line (\d+)", lambda found: f"line {line + int(found[1]) - 3:,}", str(error))
            raise self._fault(problem.rstrip(".")) from None

    def _placed(self, values: np.ndarray, num_before: int) -> sparse.coo_array:
        """Return the values that are not zero. A dense file lists each column, from the diagonal if it is symmetric."""
        assert self.shape is not None
        num_rows, num_columns = self.shape
        first_rows = np.arange(num_columns) + self._is_skew if self.is_symmetric else np.zeros(num_columns, int)
        ends = np.cumsum(num_rows - first_rows)
        filled = np.flatnonzero(values)
        columns = np.searchsorted(ends, filled + num_before, side="right")
        rows = num_rows - (ends[columns] - filled - num_before)
        return sparse.coo_array((values[filled], (rows, columns)), self.shape)

    def _fault(self, problem: str, remedy: str = "Fix it; rows and columns count from 1") -> InputError:
        return InputError(f"{self.label} is a malformed Matrix Market file ({problem}). {remedy}.")
