"""Split lines into fields with Python's `csv` module, and tell from a file's first lines which delimiter it has."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workbench.io.questions import Question, option_offer
from workbench.io.source import Source
from workbench.io.worker.table import Expected, Row

SPACES = " "  # stands for any run of blanks
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACES: "spaces", "::": "double colons"}
PADDING = " \t\xa0"
UNIT_SEPARATOR = "\x1f"  # stands in for a delimiter of several characters, which parsers do not take
MOST_LINES_IN_A_ROW = 1000
_BLANKS = re.compile(r"[ \t]+")

csv.field_size_limit(2**31 - 1)  # lines have a limit of their own


class Record(NamedTuple):
    """A row as the file has it."""

    place: int  # the number of its first line
    cells: Row
    text: str


@dataclass(frozen=True)
class Dialect:
    """Quotes count only if they enclose a whole field, so `5" disk` and `"Weird Al" Yankovic` stay as they are.

    Spaces around an unquoted field are not part of it.
    """

    delimiter: str
    quotes: bool = True
    # Many programs write tabs and never quote. If lines have this many fields as they stand, quotes do not join them.
    unquoted_width: int | None = None

    @property
    def name(self) -> str:
        return DELIMITERS.get(self.delimiter, repr(self.delimiter))

    def split(self, line: str) -> Row:
        return next(self.records([line])).cells if '"' in line else self._split_plainly(line)

    def records(self, lines: Sequence[str], first_place: int = 1, more_follows: bool = False) -> Iterator[Record]:
        """Yield the rows in these lines. If `more_follows`, stop before a row whose quote may close further on."""
        index = 0
        tried_until = 0  # these lines were read ahead in vain, so they stand alone. That keeps the work linear
        while index < len(lines):
            line = lines[index]
            if self.quotes and '"' in line:
                most_lines = 1 if index < tried_until else MOST_LINES_IN_A_ROW
                cells, num_lines = self._split_quoted(lines, range(index, min(index + most_lines, len(lines) + 1)))
                if cells is not None:
                    yield Record(first_place + index, cells, "\n".join(lines[index : index + num_lines]))
                    index += num_lines
                    continue
                if more_follows and index + num_lines > len(lines):
                    return
                tried_until = max(tried_until, index + num_lines - 1)
            yield Record(first_place + index, self._split_plainly(line), line)
            index += 1

    def _split_plainly(self, line: str) -> Row:
        """Split at every delimiter, whether or not it is between quotes."""
        if self.delimiter == SPACES:
            cells = _BLANKS.split(line.strip(PADDING))
        else:
            cells = line.split(self.delimiter)
            if any(blank in line for blank in PADDING.replace(self.delimiter, "")):
                cells = [cell.strip(PADDING) for cell in cells]
        if self.quotes and '"' in line:
            return [re.sub(r'^"([^"]*)"$', r"\1", cell) for cell in cells]
        return cells

    def _split_quoted(self, lines: Sequence[str], span: range) -> tuple[Row | None, int]:
        """Return the first row in the span, or None if it is not valid CSV, and how many lines were read."""
        delimiter = self.delimiter if len(self.delimiter) == 1 else UNIT_SEPARATOR
        # An empty line past the end shows, in the count, that a quote was still open there.
        ahead = (lines[i] if i < len(lines) else "" for i in span)
        prepared = (self._prepared(line, delimiter) for line in ahead)
        reader = csv.reader(prepared, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            return None, reader.line_num
        used = lines[span.start : span.start + reader.line_num]
        has_joined_fields = len(used) > 1 or len(cells) != self.unquoted_width
        if has_joined_fields and all(line.count(delimiter) + 1 == self.unquoted_width for line in used):
            return None, 1
        text = "\n".join(used)
        return [_unpadded(cell.replace(delimiter, self.delimiter), text) for cell in cells], len(used)

    def _prepared(self, line: str, delimiter: str) -> str:
        """Return a line as `csv` wants it: with a delimiter of one character, and no blanks after a closing quote."""
        if self.delimiter == SPACES:
            return line.strip(PADDING).replace("\t", " ") + "\n"
        line = line.replace(self.delimiter, delimiter)
        if '" ' in line:
            line = re.sub(rf'(?<=[^"{re.escape(delimiter)}]") +(?={re.escape(delimiter)}|$)', "", line)
        return line + "\n"


def _unpadded(cell: str, text: str) -> str:
    """Return the cell without the blanks around it, unless it is quoted in the row's text."""
    stripped = cell.strip(PADDING)
    return cell if stripped == cell or '"' + cell.replace('"', '""') + '"' in text else stripped


def usual_width(widths: Iterable[int]) -> int:
    """Return the commonest number of fields in the rows that have several, or 1 if none has."""
    counts = Counter(width for width in widths if width > 1)
    return counts.most_common(1)[0][0] if counts else 1


def dialect_of(source: Source, expected: Expected, declared: str | None, lines: list[str]) -> Dialect:
    """Go by the format, the user, the file's own `declared` delimiter, and then by what splits the lines evenly."""
    quotes, given = source["options"].get("quotes", expected.quotes), source["options"].get("delimiter")
    delimiter = expected.delimiter or given or declared
    if not delimiter:
        delimiter = _detect(source, lines, quotes, least_share=0.9 if expected.may_be_one_column else 0.5)
        if expected.may_be_one_column and _is_inside_names(delimiter, lines[1:] or lines, expected):
            delimiter = "\t"
    elif delimiter == given and not expected.may_be_one_column:
        widths = [len(record.cells) for record in Dialect(given, quotes).records(lines)]
        found = Dialect(_detect(source, lines, quotes), quotes) if 2 * widths.count(1) > len(widths) else None
        if found and found.delimiter != given and len(row := found.split(lines[-1])) > 1:
            problem = f"{source['label']} is separated by {found.name}, and not by {given!r}. Leave delimiter= out."
            raise Question(problem, [option_offer(source, f"rows like {row!r:.90}", delimiter=found.delimiter)])
    unquoted_width = usual_width(line.count("\t") + 1 for line in lines) if delimiter == "\t" else 1
    return Dialect(delimiter, quotes, unquoted_width if unquoted_width > 1 else None)


def _is_inside_names(delimiter: str, lines: list[str], expected: Expected) -> bool:
    """Return whether the delimiter is only part of the names in a list, as in `Sample 1` or `CD3E|NM_000733`."""
    if delimiter != SPACES:
        return delimiter in ("|", "::")
    first_words = (line.split()[0] for line in lines)
    return not all(word.startswith('"') or word.isdecimal() or expected.is_value(word) for word in first_words)


def _detect(source: Source, lines: list[str], quotes: bool, least_share: float = 0.5) -> str:
    """Return the delimiter that gives most rows the same number of fields, or raise a Question if two do.

    A delimiter must split `least_share` of the rows. If none does, the table has one column, and this returns a tab.
    """
    rows, widths, shares = {}, {}, {}
    for delimiter in DELIMITERS:
        dialect = Dialect(delimiter, quotes)
        closed = list(dialect.records(lines, more_follows=True))  # the lines may end inside a quoted field
        rows[delimiter] = [record.cells for record in (closed if len(closed) > 1 else dialect.records(lines))]
        lengths = list(map(len, rows[delimiter]))
        widths[delimiter] = usual_width(lengths)
        splits_enough = lengths.count(1) <= (1 - least_share) * len(lengths) or 1 not in lengths[1:]
        is_possible = splits_enough and widths[delimiter] > 1
        shares[delimiter] = lengths.count(widths[delimiter]) / len(lengths) if is_possible else 0

    if shares[SPACES] == 1 > shares["\t"] and widths[SPACES] == widths["\t"]:
        return SPACES  # tabs on some lines and spaces on others
    if shares["\t"] >= 0.5:
        return "\t"
    if shares["::"] > max(shares[";"], shares[","]) and all(re.match(r"\d+::", line) for line in lines):
        return "::"  # MovieLens, whose titles hold spaces, and whose genres hold bars
    best = max(shares[delimiter] for delimiter in ";,|")
    if shares["::"] == shares[SPACES] > best and not all("::" in row[0] for row in rows[SPACES]):
        return "::"  # and not names such as Gene::7 between spaces
    if any(shares[other] >= shares[","] and _commas_are_decimal(rows[other]) for other in (";", SPACES)):
        shares[","] = 0
    rivals = [delimiter for delimiter in ";,|" if shares[delimiter] == best >= 0.5]
    if len(rivals) > 1:
        problem = f"{source['label']} splits evenly at {DELIMITERS[rivals[0]]} and at {DELIMITERS[rivals[1]]}."
        offers = [option_offer(source, f"rows like {rows[one][-1]!r:.90}", delimiter=one) for one in rivals]
        raise Question(f"{problem} Say which with delimiter=.", offers)
    return rivals[0] if rivals else max(shares, key=shares.__getitem__)


def _commas_are_decimal(rows: list[Row]) -> bool:
    """Return whether each cell that has a comma is a number."""
    return all(re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", cell) for row in rows for cell in row if "," in cell)
