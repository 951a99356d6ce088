"""A table as people lay it out, with titles, comments, blank rows and a header, whether in text or in a workbook."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import pyarrow as pa

from workbench.errors import InputError
from workbench.io.questions import Question, option_offer
from workbench.io.source import Source
from workbench.io.worker.delimiters import PADDING, SPACES, Record, usual_width
from workbench.io.worker.header import FirstRow
from workbench.io.worker.numbers import is_number
from workbench.io.worker.table import SAMPLE_ROWS, Block, Expected, Row, Table
from workbench.units import counted

MARKERS = ("#", "%")  # which start a comment, unless the line reads as a row
MOST_TITLES = 10
REPEAT = "repeat of the header"
CELLS_AT_ONCE = 2**20


class RecordTable(Table):
    """Finds the table among the first records of a file, and tells its rows from the records that are passed over."""

    def __init__(self, source: Source, expected: Expected, top: list[Record]) -> None:
        self.label, self._source, self._expected = source["label"], source, expected
        self._comment = source["options"].get("comment", expected.comment)
        self._has_header = source["options"].get("header") if expected.header is None else expected.header
        self._titles: list[Record] = []
        self._header_record: Record | None = None
        self._passed_over: Counter[str] = Counter()

        top = [record for record in top if any(record.cells) and not record.text.startswith(expected.skip_prefixes)]
        unmarked = [record for record in top if not record.text.startswith(self._comment or MARKERS)] or top
        self._width = usual_width(len(record.cells) for record in unmarked)
        lower_half = unmarked[len(unmarked) // 2 :]
        self._is_numbered = len(unmarked) > 1 and all(is_number(record.cells[0]) for record in lower_half)
        records = [record for record in top if not self._is_comment(record)]
        records = self._take_header(self._take_titles(records), top) if records else []
        self._records = [record for record in records if not self._why_no_row(record)]
        self.sample = self._full_rows(self._records)
        self._refuse_second_header()

        # The rows above this place are not part of the table.
        self._start = max((record.place for record in [*self._titles, self._header_record] if record), default=0)
        self._least_width = self._width  # that a row must have: empty cells at its end may be left out
        while self._least_width > 1 and not all(row[self._least_width - 1] for row in self.sample):
            self._least_width -= 1
        marked = {record.cells[0] for record in self._records if record.text.startswith(MARKERS)}
        is_named_elsewhere = bool(marked) and any(not marked.isdisjoint(row[1:]) for row in self.sample)
        are_all_marked = len(marked) > 1 and all(record.text.startswith(MARKERS) for record in self._records)
        self._has_marked_names = is_named_elsewhere or are_all_marked

    def _is_comment(self, record: Record) -> bool:
        """Return whether this is surely a comment. A line such as `#python,tags,x` may be a row."""
        text = record.text.lstrip()
        if text.startswith(self._expected.skip_prefixes):
            return True
        if self._comment is not None:
            return bool(self._comment) and text.startswith(self._comment)
        if not text.startswith(MARKERS):
            return False
        is_like_a_row = len(record.cells) == self._width and sum(map(bool, record.cells)) > 1
        return not is_like_a_row or self._is_numbered or text[1:2] in (" ", *MARKERS)

    def _full_rows(self, records: Iterable[Record]) -> list[Row]:
        if self._expected.ragged:
            return [self._resized(record.cells) for record in records]
        return [record.cells for record in records if len(record.cells) == self._width]

    def _resized(self, cells: Row) -> Row:
        return cells[: self._width] + [""] * (self._width - len(cells))

    def _first_row(self, cells: Row, below: list[Record]) -> FirstRow:
        rows = self._full_rows(below)
        is_marked_name = cells[0].startswith(MARKERS) and any(cells[0] in row[1:] for row in rows)
        if self._comment == "" and cells[0] in MARKERS:  # the word "#" with its vector, and no empty corner of a header
            is_marked_name |= any("." in cell and is_number(cell) for cell in cells[1:])
        first = cells[0] if is_marked_name else cells[0].lstrip("#% ")
        return FirstRow(self._resized([first, *cells[1:]]), rows, self._expected)

    def _take_titles(self, records: list[Record]) -> list[Record]:
        """Return the records below the titles. A title is a lone cell, or some other row above a header or numbers."""
        for position, record in enumerate(records[: min(MOST_TITLES, len(records) - 1)]):
            cells, below = record.cells, records[position + 1 :]
            row, next_row = self._first_row(cells, below), self._first_row(below[0].cells, below[1:])
            is_lone = sum(map(bool, cells)) == 1 < self._width
            is_full = not is_lone and len(cells) >= self._width and not any(cells[self._width :])
            is_above_numbers = self._is_numbered and not is_number(cells[0])
            if is_full:
                may_be_title = is_above_numbers or (next_row.has_only_known_names() and not row.looks_like_data)
                if not may_be_title or any(map(self._expected.is_column_name, cells)):
                    break
            is_above_header = self._has_header is not False and next_row.is_header()
            if not is_above_header:
                heads_a_series = self._width == len(cells) == 2 and not cells[0]  # as pandas writes one
                may_lack_labels = len(cells) == self._width and next_row.looks_like_data and 0 in row.above_values
                may_be_row = is_full or row.looks_like_data or (may_lack_labels and below[0].place == record.place + 1)
                if may_be_row or heads_a_series or self._is_short_header(record, below):
                    break
            if is_lone or is_above_numbers or is_above_header:
                self._titles = records[: position + 1]
        return records[len(self._titles) :]

    def _is_short_header(self, record: Record, below: list[Record]) -> bool:
        """Return whether this is a header that is one name short, as R writes it above row names."""
        rows = self._full_rows(below)
        if len(record.cells) != self._width - 1 or self._has_header is False or not rows:
            return False
        if not any(row[-1] for row in rows):  # no, the rows end in a delimiter
            return self._width > 2
        is_quoted = record.text.startswith('"')
        has_known_name = any(map(self._expected.is_column_name, record.cells))
        if self._width == 2:  # a lone cell, which is more often a title
            return has_known_name or (is_quoted and " " not in record.text)
        if is_quoted or self._has_header:
            return True
        may_be_prose = self.delimiter == SPACES and self._is_numbered and not has_known_name
        has_row_names = len({row[0] for row in rows}) == len(rows)
        if not has_row_names or may_be_prose:
            return False
        are_ids = len({cell for cell in record.cells if cell.isdecimal()}) == len(record.cells)
        return (are_ids and not self._is_numbered) or self._first_row(["", *record.cells], below).names_columns()

    def _take_header(self, records: list[Record], top: list[Record]) -> list[Record]:
        """Set `header`, and return the records below it."""
        if self._has_header is False:
            return records
        first, below = records[0], records[1:]
        cells = first.cells
        if self._is_short_header(first, below) and any(row[-1] for row in self._full_rows(below)):
            self.header, self._header_record = ["", *cells], first
            return below
        row = self._first_row(cells, below)
        is_header = self._source["options"].get("key") in cells or row.is_header()  # key= may name one of the columns
        if not is_header and (not self._has_header or row.quantities):
            self.header = self._names_in_comment(top[: top.index(first)], records)
        if self.header:
            return records
        if is_header is None and not self._has_header and len(cells) == self._width:
            raise self._header_question(records)
        if not is_header and not self._has_header:
            return records
        self.header, self._header_record = self._resized([cells[0].lstrip("#% "), *cells[1:]]), first
        return below

    def _names_in_comment(self, above: list[Record], records: list[Record]) -> Row | None:
        """Return the column names in the last comment above the table, as in `# source target weight`."""
        if not above or not self._is_comment(above[-1]):
            return None
        first, *others = above[-1].cells
        first = first.lstrip("#% ")
        names = [first, *others] if first or len(others) < self._width else others
        if len(names) != self._width:
            return None
        if 2 * sum(map(self._expected.is_column_name, names)) > len(names):
            return names
        may_be_prose = self.delimiter == SPACES or (self.delimiter == "," and " " in "".join(names))
        return names if not may_be_prose and self._first_row(names, records).names_columns() else None

    def _header_question(self, records: list[Record]) -> Question:
        problem = (
            f"{self.label}, {self.unit} {records[0].place:,} may be a header, or a row like those below it. "
            "Say which with header=."
        )
        offers = [
            option_offer(self._source, "the first row has the names of the columns", header=True),
            option_offer(self._source, "the first row is data, like the others", header=False),
        ]
        return Question(problem, offers, [record.cells for record in records])

    def _refuse_second_header(self) -> None:
        if not self._header_record or not self.sample or self._expected.allows_second_header:
            return
        second, *below = self._records
        if len(second.cells) == self._width and self._first_row(second.cells, below).is_second_header():
            raise self.fault(
                second.place,
                f"{second.text[:80]!r} is a second row of column names or units. Keep one row of names above the "
                "data, and remove the other.",
            )

    def _why_no_row(self, record: Record) -> str | None:
        """Return what the notes call a record that is passed over, or None if it is a row."""
        if not any(record.cells):
            return "blank line"
        if self._is_comment(record):
            return "comment line"
        header = self._header_record  # a lone "word" may be a word again
        return REPEAT if header and len(header.cells) > 1 and record.cells == header.cells else None

    def _block(self, records: Iterable[Record], wanted: Sequence[int]) -> Block:
        """Return the rows among these records, and count the others."""
        rows, places = [], []
        for record in records:
            if record.place <= self._start:
                continue
            if reason := self._why_no_row(record):
                self._passed_over[reason] += 1
            else:
                self._check_row(record)
                rows.append(record.cells)
                places.append(record.place)
        cells = pa.array([row[i] if i < len(row) else "" for i in wanted for row in rows], pa.string())
        return Block([cells.slice(position * len(rows), len(rows)) for position in range(len(wanted))], places)

    def _check_row(self, record: Record) -> None:
        if not self._fits(record.cells):
            raise self._misfit(record)
        if self._comment is not None or self._has_marked_names or not record.text.startswith(MARKERS):
            return
        name = record.cells[0]
        if self._expected.is_value(name):
            return
        problem = f"{self.label}, {self.unit} {record.place:,} may be a comment, or a row with the name {name[:40]!r}."
        if not self._expected.has_comment_argument:
            raise InputError(f"{problem} Remove it if it is a comment, or else put the name in double quotes.")
        offers = [
            option_offer(self._source, f"names may start with {name[0]}, and no line is a comment", comment=""),
            option_offer(self._source, f"lines that start with {name[0]} are comments", comment=name[0]),
        ]
        raise Question(f"{problem} Say which with comment=.", offers, [record.cells])

    def _fits(self, cells: Row) -> bool:
        return self._expected.ragged or (len(cells) >= self._least_width and not any(cells[self._width :]))

    def _misfit(self, record: Record) -> InputError:
        return self.fault(
            record.place,
            f"found {counted(len(record.cells), 'field')} where other rows have {self._width}, in "
            f"{record.text[:120]!r}. The file was read as {self.form}. Fix or remove the {self.unit}"
            + (", or pass the right delimiter=." if self.delimiter else "."),
        )

    def misfits(self) -> list[InputError]:
        return [self._misfit(record) for record in self._records if not self._fits(record.cells)]

    def notes(self) -> list[str]:
        titles = [record.text.strip(PADDING + ",;")[:80] for record in self._titles]
        plurals = {REPEAT: "repeats of the header"}
        counts = [counted(count, what, plurals.get(what)) for what, count in self._passed_over.items()]
        return [f"passed over the title {title!r}" for title in titles] + [f"passed over {text}" for text in counts]


class RowTable(RecordTable):
    """Rows that are split into cells already, each after its number. They may lack empty cells at their ends."""

    unit = "row"

    def __init__(self, source: Source, rows: Iterable[tuple[int, Row]], expected: Expected, form: str) -> None:
        self.form = form
        stripped = ((place, [cell.strip(PADDING) for cell in cells]) for place, cells in rows)
        records = (Record(place, cells, "\t".join(cells)) for place, cells in stripped if place > expected.skip_lines)
        top = list(islice(records, SAMPLE_ROWS))
        self._all_records = chain(top, records)
        width = max((len(record.cells) for record in top), default=1)
        top = top[: max(2 * MOST_TITLES, CELLS_AT_ONCE // max(1, width))]
        super().__init__(source, expected, _padded(top, width))
        self._least_width = 0

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        while records := list(islice(self._all_records, 1 + CELLS_AT_ONCE // (10 + self._width))):
            yield self._block(_padded(records, self._width), wanted)


def _padded(records: list[Record], width: int) -> list[Record]:
    return [record._replace(cells=record.cells + [""] * (width - len(record.cells))) for record in records]
