"""A table in delimited text.

Blocks of regular lines are parsed by pyarrow. A block with anything else in it (a comment, a blank row, a
quoted delimiter, a fault) goes line by line, which is the definition that the fast path must agree with.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from workbench.errors import InputError
from workbench.io.questions import Offer, question
from workbench.io.worker.dialect import PADDING, SPACES, Dialect, detect, is_number
from workbench.io.worker.streams import LONGEST_LINE, TextStream
from workbench.io.worker.table import SAMPLE_ROWS, Block, HeaderTest, Row, Table
from workbench.units import counted

MARKERS = ("#", "%")
UNIT_SEPARATOR = "\x1f"  # stands in for a delimiter of several characters, which pyarrow does not take
MOST_TITLE_LINES = 10
MOST_LINES_IN_A_FIELD, MOST_LINES_IN_AN_ARRAY = 50, 1000
_ARRAY = re.compile(r'"\[[-+\d\s.eEnaif]*+\]"')  # as numpy prints one, over many lines


@dataclass(frozen=True)
class TextOptions:
    """What the user said about a file. None means that it is to be detected."""

    delimiter: str | None = None
    header: bool | None = None
    comment: str | None = None
    quotes: bool = True
    encoding: str | None = None
    longest_line: int = LONGEST_LINE
    is_adjustable: bool = False  # whether the user's call takes delimiter= and comment=, so that advice may name them
    skip: int = 0  # lines that a format puts above its table


class TextTable(Table):
    def __init__(self, stream: TextStream, options: TextOptions, is_header: HeaderTest) -> None:
        self.label, self._stream, self._options = stream.label, stream, options
        self._size = max(1, stream.path.stat().st_size)
        self._blocks = stream.blocks()
        self._passed: Counter[str] = Counter()
        self._marked_name: tuple[int, str] | None = None
        self._titles: list[str] = []
        self._header_line: str | None = None
        self._numbered = False  # whether the first column holds numbers alone
        self._lines: list[str] = []
        for _, block in self._blocks:  # at least one, and on past a long preamble or a long header
            self._lines += block.decode().split("\n")[:-1]
            if sum(bool(line.strip()) and not line.startswith(MARKERS) for line in self._lines[-1000:]) > 2:
                break
        self._written, self._lines = self._lines, _unwrapped(self._lines) if options.quotes else self._lines
        self._first = options.skip
        self._dialect = self._choose_dialect()
        self.decimal_comma = self._dialect.delimiter == ";"
        self.decimal_point = not self.decimal_comma
        self._find_header(is_header)
        always_filled = [index for index in range(self._width) if all(row[index] for row in self.sample)]
        self._least_width = 1 + max(always_filled, default=0)
        self.form = f"separated by {self._dialect.name}" + (f", in {stream.encoding}" if stream.encoding else "")

    def _choose_dialect(self) -> Dialect:
        delimiter = self._options.delimiter
        if self._lines and (declared := re.fullmatch(r'"?sep=(.)"?', self._lines[0])):  # Excel's convention
            self._first, delimiter = 1, delimiter or declared[1]
        if delimiter:
            return Dialect(delimiter, self._options.quotes)
        lines = enumerate(self._lines[self._first :], self._first)
        start = next((i for i, line in lines if line and not line.startswith(MARKERS)), self._first)
        return detect(
            self._lines[start : start + SAMPLE_ROWS], self.label, self._options.quotes, self._options.is_adjustable
        )

    def _find_header(self, is_header: HeaderTest) -> None:
        """Settle the width, and move `_first` past comments, titles and the header."""
        rows: list[tuple[int, Row]] = []
        for index in range(self._first, len(self._lines)):
            if any(fields := self._dialect.split(self._lines[index])):
                rows.append((index, fields))
            if len(rows) > SAMPLE_ROWS and not self._lines[rows[-SAMPLE_ROWS // 2][0]].startswith(MARKERS):
                break
        plain = [row for _, row in rows if not row[0].startswith(MARKERS)] or [row for _, row in rows]
        widths = Counter(len(row) for row in plain if len(row) > 1) or Counter(map(len, plain))
        self._width = widths.most_common(1)[0][0] if widths else 0
        self._numbered = len(plain) > 1 and all(is_number(row[0]) for row in plain[-len(plain) // 2 :])
        marked = [(i, row) for i, row in rows if self._is_comment(self._lines[i], row)]
        rows = [(i, row) for i, row in rows if not self._is_comment(self._lines[i], row)]
        top = self._skip_titles(rows, is_header)
        self.sample = [row for _, row in rows[top:] if len(row) == self._width]
        if top == len(rows):
            return
        index, first = rows[top]
        body = [row for _, row in rows[top + 1 :] if len(row) == self._width]
        bare = [first[0].lstrip("#% "), *first[1:]]
        above = [self._lines[i] for i, _ in marked if i < index]
        names = self._dialect.split(above[-1].lstrip("#% ")) if above else []  # "# source  target  weight"
        if self._options.header is False:
            return
        if len(names) == self._width and self._is_header_above(names, bare, body, is_header):
            self.header = names
        elif self._options.header or is_header(bare, body):
            self.header, self.sample, self._first = self._fit(bare, body), body, index + 1
            self._header_line = self._lines[index]

    def _is_header_above(self, names: Row, first: Row, body: list[Row], is_header: HeaderTest) -> bool:
        """Whether the comment above the first row is the header."""
        if not self._options.header:
            return not is_header(first, body) and is_header(names, [])
        is_like_body = bool(body) and list(map(is_number, first)) == list(map(is_number, body[0]))
        return self._dialect.delimiter != SPACES and is_like_body and is_number(first[-1]) and not is_number(names[-1])

    def _skip_titles(self, rows: list[tuple[int, Row]], is_header: HeaderTest) -> int:
        """A title is a lone cell above the table, or anything short of a row above a header or numbers."""
        top = 0
        for position, (index, row) in enumerate(rows[: min(MOST_TITLE_LINES, len(rows) - 1)]):
            if row[-1].startswith('"') and self._lines[index].count('"') % 2:
                break  # the start of a field that spans lines
            below = [other for _, other in rows[position + 1 : position + 50]]
            is_short = len(row) != self._width or sum(map(bool, row)) < min(2, self._width)
            over_numbers = self._numbered and not is_number(row[0])
            over_header = self._options.header is not False and is_header(below[0], below[1:])
            if len(row) == self._width == 2 and not row[0] and not over_header:
                break  # as pandas heads an index and one column
            is_lone = sum(map(bool, row)) == 1 < self._width
            is_over_row_names = len(row) == self._width - 1 and not over_header  # as R writes a header
            if is_over_row_names and not is_lone and (self._options.header or self._lines[index].startswith('"')):
                break
            if (is_short and (is_lone or over_numbers or over_header)) or (over_numbers and over_header):
                top = position + 1
            elif not is_short:
                break
        if top:
            self._titles = [self._lines[index].strip(PADDING + ",;") for index, _ in rows[:top]]
            self._first = rows[top - 1][0] + 1
        return top

    def _fit(self, header: Row, body: list[Row]) -> Row:
        ends_in_delimiter = bool(body) and not any(row[-1] for row in body)
        if len(header) == self._width - 1 and self._width > 2 and not ends_in_delimiter:  # R leaves row names unnamed
            return ["", *header]
        return (header + [""] * self._width)[: self._width]

    def _is_comment(self, line: str, fields: Row) -> bool:
        """By default, a line that starts with # or % is a comment unless it reads as a row, like `#python`."""
        line = line.lstrip()
        if self._options.comment is not None:
            return bool(self._options.comment) and line.startswith(self._options.comment)
        if not line.startswith(MARKERS):
            return False
        is_row = len(fields) == self._width and sum(map(bool, fields)) > 1
        return not is_row or self._numbered or line[1:2] in (" ", *MARKERS)

    def _rows_at(self, indices: range) -> Iterator[tuple[int, Row]]:
        for index in indices:
            fields = self._dialect.split(line := self._lines[index])
            if any(fields) and line != self._header_line and not self._is_comment(line, fields):
                yield index, fields

    def spread(self) -> list[Row]:
        rest = range(self._first + SAMPLE_ROWS, len(self._lines), 1 + len(self._lines) // SAMPLE_ROWS)
        return self.sample + [row for _, row in self._rows_at(rest) if len(row) == self._width]

    def misfits(self) -> list[InputError]:
        first = range(self._first, min(self._first + SAMPLE_ROWS, len(self._lines)))
        if self._dialect.quotes and any(self._lines[index].count('"') % 2 for index in first):
            return []  # a field may span lines
        found = ((index, row) for index, row in self._rows_at(first) if not self._fits(row))
        return [self._misfit(row, i + 1, self._lines[i]) for i, row in found if '"' not in self._lines[i]]

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        start = "".join(f"{line}\n" for line in self._written[self._first :]).encode()
        self._lines = self._written = []
        held = b""
        for line, text in chain([(self._first + 1, start)], self._blocks):
            line, text = line - held.count(b"\n"), held + text
            block, held = self._parse_quickly(text, line, wanted), b""
            if block is None:
                block, held = self._parse_slowly(text, line, wanted, more_follows=True)
            yield block
        if held:
            yield self._parse_slowly(held, line + text.count(b"\n") - held.count(b"\n"), wanted, more_follows=False)[0]

    def _parse_quickly(self, text: bytes, line: int, wanted: Sequence[int]) -> Block | None:
        delimiter = self._dialect.delimiter
        if self._repeats_header(text):
            return None
        if len(delimiter) > 1 and UNIT_SEPARATOR.encode() not in text:
            text, delimiter = text.replace(delimiter.encode(), UNIT_SEPARATOR.encode()), UNIT_SEPARATOR
        if len(delimiter.encode()) > 1 or (delimiter == SPACES and b"\t" in text) or text.startswith(b"\xef\xbb\xbf"):
            return None
        names = [str(index) for index in range(self._width)]
        try:
            parsed = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in parsed.columns]
        if b" " in text or b"\xc2\xa0" in text or (delimiter != "\t" and b"\t" in text):
            columns = [pc.utf8_trim(column, PADDING) for column in columns]
        markers = [m for m in (*MARKERS, self._options.comment) if m and m.encode() in text]
        if any(pc.any(pc.starts_with(columns[0], marker)).as_py() for marker in markers):
            return None
        if self._dialect.quotes and b'"' in text:
            columns = list(map(_unquoted, columns))
        if any(column is None for column in columns):
            return None
        filled = columns if delimiter == SPACES else [columns[index] for index in wanted]
        if pc.min(pc.binary_length(pa.chunked_array(filled, pa.string()))).as_py() == 0:
            return None
        return Block([columns[index] for index in wanted], range(line, line + len(parsed)))

    def _repeats_header(self, text: bytes) -> bool:
        return self._header_line is not None and f"{self._header_line}\n".encode() in text

    def _parse_slowly(
        self, text: bytes, first_line: int, wanted: Sequence[int], *, more_follows: bool
    ) -> tuple[Block, bytes]:
        """The block's rows, and any last lines whose quoted field may end in the next block."""
        lines = text.decode().split("\n")[:-1]
        rows, places, index = [], [], 0
        while index < len(lines):
            line, place = lines[index].removeprefix("\ufeff"), first_line + index
            fields, used = self._dialect.split(line), 1
            if not any(fields):
                self._passed["blank line"] += 1
            elif self._is_comment(line, fields):
                self._passed["comment line"] += 1
            elif line == self._header_line and len(fields) > 1:  # a list of words may well have "word"
                self._passed["repeat of the header"] += 1
            else:
                if self._dialect.quotes and '"' in line:
                    most = MOST_LINES_IN_AN_ARRAY if '"[' in line else MOST_LINES_IN_A_FIELD
                    if more_follows and line.count('"') % 2 and len(lines) - index < most:
                        break
                    fields, used = self._split_quoted(lines[index : index + most], fields)
                if line.startswith(MARKERS) and self._options.comment is None:
                    self._marked_name = self._marked_name or (place, fields[0])
                if not self._fits(fields):
                    raise self._misfit(fields, place, line)
                rows.append(fields + [""] * (self._width - len(fields)))
                places.append(place)
            index += used
        columns = [pa.array([row[column] for row in rows], pa.string()) for column in wanted]
        return Block(columns, places), "".join(f"{line}\n" for line in lines[index:]).encode()

    def _split_quoted(self, lines: list[str], fields: Row) -> tuple[Row, int]:
        """A row with quotes in it may span lines, or hold quotes that merely look like a pair."""
        if lines[0].count('"') % 2:
            for count in range(2, len(lines) + 1):
                if lines[count - 1].count('"') % 2:
                    joined = self._dialect.split("\n".join(lines[:count]))
                    are_rows = all(len(self._dialect.split(line)) == self._width for line in lines[:count])
                    if len(joined) == self._width and not are_rows:
                        return joined, count
                    break
        literal = self._dialect.split_literally(lines[0])
        is_pair_by_chance = len(fields) < self._width == len(literal) and self._dialect.delimiter == "\t"
        return (literal if is_pair_by_chance else fields), 1

    def _fits(self, fields: Row) -> bool:
        """Empty cells at the end of a row may be there or not."""
        return len(fields) >= self._least_width and not any(fields[self._width :])

    def _misfit(self, fields: Row, place: int, line: str) -> InputError:
        return self.fault(
            place,
            f"found {counted(len(fields), 'field')} where other rows have {self._width}, in {line[:120]!r}. "
            f"The file was read as {self.form}. Mend or remove the line"
            f"{', or pass the right delimiter=' * self._options.is_adjustable}.",
        )

    def share_read(self) -> float:
        return self._stream.position / self._size

    def notes(self) -> list[str]:
        notes = [f"passed over the title {title[:80]!r}" for title in self._titles]
        plurals = {"repeat of the header": "repeats of the header"}
        return notes + [f"passed over {counted(n, what, plurals.get(what))}" for what, n in self._passed.items()]

    def warnings(self) -> list[str]:
        warnings = list(self._stream.warnings())
        if self._marked_name:
            place, name = self._marked_name
            problem = f"{self.label}, line {place:,} reads as a row, so {name[:40]!r} was taken as a name."
            offers = [Offer("such lines are comments", {"comment": name[0]}), Offer("they are rows", {"comment": ""})]
            is_adjustable = self._options.is_adjustable
            warnings.append(
                question(problem, [], offers) if is_adjustable else f"{problem} Remove it if it is a comment."
            )
        if self._titles and not self.header and not self._numbered:
            warnings.append(f"{self.label} starts with {self._titles[0][:80]!r}, which was passed over as a title.")
        return warnings


def _unwrapped(lines: list[str]) -> list[str]:
    """Each printed array on the first of its lines, with blank ones in place of the others."""
    if '"[' not in (text := "\n".join(lines)):
        return lines
    records = _ARRAY.sub(lambda found: found[0].replace("\n", "\0"), text).split("\n")
    return [line for record in records for line in (record.replace("\0", " "), *[""] * record.count("\0"))]


def _unquoted(column: pa.Array) -> pa.Array | None:
    """The column without its enclosing quotes, or None if some field needs a closer look."""
    opens = pc.starts_with(column, '"')
    if not pc.all(pc.equal(opens, pc.match_substring_regex(column, '^"[^"]*"$'))).as_py():
        return None
    return pc.if_else(opens, pc.utf8_slice_codeunits(column, 1, -1), column)
