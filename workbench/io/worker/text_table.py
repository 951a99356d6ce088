"""A table in delimited text.

pyarrow parses each block in which every line is a plain row. A block with anything else in it, such as a comment, a
field of several lines or a fault, goes through Python's `csv` module, which tells on which line each row starts.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from workbench.io.source import Source
from workbench.io.worker.decoding import TextStream
from workbench.io.worker.delimiters import PADDING, SPACES, UNIT_SEPARATOR, Record, dialect_of
from workbench.io.worker.row_table import MARKERS, RecordTable
from workbench.io.worker.table import SAMPLE_ROWS, Block, Expected, Row

MOST_TOP_BLOCKS = 8  # in which the first rows are looked for
LINES_AT_ONCE = 200_000  # that Python splits; also the most comment lines above a table
MOST_ARROW_COLUMNS = 30_000  # pyarrow takes 10 KB for each
DETECTION_CHARACTERS = 2**18
BOM = "\ufeff"  # which files that were joined have in their middle


class TextTable(RecordTable):
    def __init__(self, source: Source, expected: Expected) -> None:
        self._stream = TextStream(source, expected.longest_line)
        self._blocks = self._stream.blocks()
        prefixes = (source["options"].get("comment") or "#", *MARKERS, *expected.skip_prefixes)
        self._lines: list[str] = []
        for _, block in islice(self._blocks, MOST_TOP_BLOCKS):  # go on past a long preamble, or a long header
            self._lines += _lines_of(block)
            last_lines = self._lines[max(expected.skip_lines, len(self._lines) - 1000) :]
            num_rows = sum(bool(line.strip()) and not line.startswith(prefixes) for line in last_lines)
            if num_rows > 2 or len(self._lines) > expected.skip_lines + 10 * LINES_AT_ONCE:
                break

        declared = re.fullmatch(r'"?sep=(.)"?', self._lines[0]) if self._lines else None  # Excel's convention
        self._num_skipped = 1 if declared else expected.skip_lines
        del self._lines[: self._num_skipped]
        self._dialect = dialect_of(source, expected, declared and declared[1], _first_rows(self._lines, prefixes))
        self.delimiter = self._dialect.delimiter
        self.decimal_comma = self.delimiter == ";"
        self.decimal_point = not self.decimal_comma
        self.form = self._stream.reading(f"separated by {self._dialect.name}")

        preamble = next((i for i, line in enumerate(self._lines) if line and not line.startswith(prefixes)), 0)
        records = self._dialect.records(self._lines, self._num_skipped + 1, more_follows=self.share_read() < 1)
        filled = (record for record in records if any(record.cells))
        super().__init__(source, expected, list(islice(filled, min(preamble, LINES_AT_ONCE) + SAMPLE_ROWS + 1)))

    def spread(self) -> list[Row]:
        if not self._records or any("\n" in record.text for record in self._records):
            return self.sample
        further = self._lines[self._records[-1].place - self._num_skipped :: 1 + len(self._lines) // SAMPLE_ROWS]
        records = (Record(0, self._dialect.split(line), line) for line in further if line.count('"') % 2 == 0)
        return self.sample + self._full_rows(record for record in records if not self._why_no_row(record))

    def share_read(self) -> float:
        return self._stream.share_read()

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        # The preamble is a block of its own, so that the rows below it can be parsed quickly.
        first_row = self._records[0].place if self._records else self._num_skipped + 1
        num_above = first_row - self._num_skipped - 1
        self._block(self._dialect.records(self._lines[:num_above], self._num_skipped + 1), [])
        top = "".join(f"{line}\n" for line in self._lines[num_above:]).encode()
        self._lines = []

        open_row: list[str] = []  # the last lines so far, if a quote is still open in them
        for place, text in chain([(first_row, top)], self._blocks, [(0, b"")]):
            self.form = self._stream.reading(f"separated by {self._dialect.name}")
            if columns := None if open_row else self._plain_columns(text, wanted):
                yield Block(columns, range(place, place + len(columns[0])))
                continue
            first_row = first_row if open_row else place
            lines, num_used = open_row + _lines_of(text), 0
            records = self._dialect.records(lines, first_row, more_follows=bool(text))
            while some := list(islice(records, LINES_AT_ONCE)):
                yield self._block(some, wanted)
                num_used = some[-1].place + some[-1].text.count("\n") + 1 - first_row
            open_row, first_row = lines[num_used:], first_row + num_used

    def _plain_columns(self, text: bytes, wanted: Sequence[int]) -> list[pa.Array] | None:
        """Return the wanted columns of a block, or None unless each of its lines is a plain row."""
        columns = self._split_by_arrow(text) if text and self._width <= MOST_ARROW_COLUMNS else None
        if columns is None or (self._header_record and f"{self._header_record.text}\n".encode() in text):
            return None
        has_padding = b" " in text or b"\xa0" in text or (self.delimiter != "\t" and b"\t" in text)
        first = pc.utf8_trim(columns[0], PADDING) if has_padding else columns[0]
        markers = MARKERS if self._comment is None else (self._comment,)
        for prefix in filter(None, map(str.strip, (*markers, *self._expected.skip_prefixes, BOM))):
            if prefix.encode()[:1] in text and pc.any(pc.starts_with(first, prefix)).as_py():
                return None
        if pc.min(pc.binary_length(pa.chunked_array(columns if self.delimiter == SPACES else [first]))).as_py() == 0:
            return None  # a blank row, or a run of blanks
        columns = [columns[index] for index in wanted]
        if not has_padding or not columns:
            return columns
        cells = pc.utf8_trim(pa.concat_arrays(columns), PADDING)  # one call for each column is slow in a wide table
        return [cells.slice(position * len(first), len(first)) for position in range(len(columns))]

    def _split_by_arrow(self, text: bytes) -> list[pa.Array] | None:
        """Return all columns, or None if a line has too many or too few fields, or unusual quotes."""
        delimiter = self._dialect.delimiter
        has_quotes = self._dialect.quotes and b'"' in text
        if (has_quotes and not _has_plain_quotes(text, delimiter)) or (delimiter == SPACES and b"\xc2\xa0" in text):
            return None
        if len(delimiter.encode()) > 1:
            text, delimiter = text.replace(delimiter.encode(), UNIT_SEPARATOR.encode()), UNIT_SEPARATOR
        if delimiter == SPACES:
            text = text.replace(b"\t", b" ")
        names = [str(index) for index in range(self._width)]
        try:
            parsed = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=has_quotes and '"', ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        return [column.chunk(0) for column in parsed.combine_chunks().columns]


def _has_plain_quotes(text: bytes, delimiter: str) -> bool:
    """Return whether each quote that opens a field also ends it, on the same line and with no padding inside."""
    if len(delimiter.encode()) > 1 or (delimiter == SPACES and b"\t" in text):
        return False
    end = rf"\x{ord(delimiter):02x}\n"
    inner, outer = r'([^"\n]|"")', rf'([^"\n{PADDING}]|"")'
    field = rf'"({outer}({inner}*{outer})?)?"|[^"{end}]*|[^"{PADDING}{end}][^{end}]*'
    return bool(pc.match_substring_regex(pa.scalar(text, pa.string()), rf"^(({field})[{end}])*$").as_py())


def _lines_of(block: bytes) -> list[str]:
    return block.decode().removeprefix(BOM).replace("\n" + BOM, "\n").split("\n")[:-1]


def _first_rows(lines: list[str], comment_prefixes: tuple[str, ...]) -> list[str]:
    """Return enough lines to tell the delimiter by, without blank lines and comments."""
    rows = list(islice((line for line in lines if line.strip() and not line.startswith(comment_prefixes)), SAMPLE_ROWS))
    rows = rows or [line for line in lines[:SAMPLE_ROWS] if line.strip()]
    while len(rows) > 20 and sum(map(len, rows)) > DETECTION_CHARACTERS:
        del rows[len(rows) // 2 :]
    return rows
