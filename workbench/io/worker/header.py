"""The one rule that tells a header from a first row of data, where neither the format nor the user has said which."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain

from workbench.io.missing import is_missing
from workbench.io.worker.numbers import is_date, is_number
from workbench.io.worker.table import Expected, Row

MOST_COLUMNS = 40  # that are looked at, from each side of a wide table
MOST_ROWS = 200  # that say what a column holds
ENOUGH_ROWS = 10  # to call a row unusual, if fewer than one in so many are like it


def shape_of(name: str) -> str:
    """Return what names that a program made have in common, such as `AACGTG-1` and `TTGCAA-2`, or `c7` and `c12`."""
    return re.sub(r"\d+|[ACGT]{6,}", "0", name)


def is_counting(cells: Sequence[str]) -> bool:
    """Return whether these are whole numbers, each one more than the last."""
    if not cells or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    return list(map(int, cells)) == list(range(int(cells[0]), int(cells[0]) + len(cells)))


class FirstRow:
    """A row that may be a header, with the rows of the same width that are below it."""

    def __init__(self, cells: Row, body: list[Row], expected: Expected) -> None:
        self._cells, self._expected = cells, expected
        self._body = [row for row in body if row != cells]  # files that were joined repeat their header
        self._seen = [i for i in range(len(cells)) if i < MOST_COLUMNS or i >= len(cells) - MOST_COLUMNS]
        self._filled = [i for i in self._seen if cells[i]]
        self._words = [i for i in self._filled if not _is_quantity(cells[i]) and not _is_gap(cells[i])]
        self._below = {i: [row[i] for row in self._body[:MOST_ROWS] if not _is_gap(row[i])] for i in self._seen}

    def is_header(self) -> bool | None:
        """Return whether the row is a header, or None if that must be asked."""
        if self.has_empty_corner() or self.names_columns():
            return True
        return None if self._is_unusual() else False

    def has_empty_corner(self) -> bool:
        """Return whether only this row lacks its first cell, as above pandas' index or R's row names."""
        return not self._cells[0] and bool(self._filled and self._body) and all(row[0] for row in self._body)

    def names_columns(self) -> bool:
        """Return whether the cells show that they are column names. The stronger evidence comes first."""
        if self._repeats_row_names():
            return True
        num_above_numbers = sum(self._holds_mostly(i, _is_quantity) for i in self._words)
        num_values = sum(self._expected.is_value(self._cells[i]) for i in self._words)
        num_others = len(self._filled) - len(self._words)  # numbers, dates and missing values
        if num_above_numbers > max(num_values, num_others) and num_above_numbers >= len(self._recurring):
            return True
        if num_others:
            return self._has_numbers_as_names()
        if num_values:
            return False
        return self._has_known_names() or (not self.looks_like_data() and self._is_above_names())

    def is_second_header(self) -> bool:
        """Return whether a row below the header has column names too, or units. A doubt means that it has not."""
        if len(self._body) < 2 or not self.has_no_quantities() or self.looks_like_data():
            return False
        is_above_numbers = any(self._below[i] and all(map(_is_quantity, self._below[i])) for i in self._words)
        return is_above_numbers or len(self._known_names) > 1

    def has_no_quantities(self) -> bool:
        return not any(_is_quantity(self._cells[i]) for i in self._filled)

    def looks_like_data(self) -> bool:
        """Return whether a cell is a known value, occurs again below, or is an id like those below it."""
        is_known = any(self._expected.is_value(self._cells[i]) for i in self._filled)
        return is_known or bool(self._recurring) or any(map(self._is_id_like_those_below, self._words))

    @cached_property
    def _counts(self) -> Counter[str]:
        """How often each text occurs below."""
        return Counter(row[i] for row in self._body for i in self._seen)

    @cached_property
    def _recurring(self) -> list[int]:
        return [i for i in self._words if self._cells[i] in self._counts]

    @cached_property
    def _known_names(self) -> list[int]:
        return [i for i in self._words if self._expected.is_column_name(self._cells[i])]

    def _holds_mostly(self, column: int, is_kind: Callable[[str], bool]) -> bool:
        return 3 * sum(map(is_kind, self._below[column])) > 2 * len(self._below[column])

    def _is_id_like_those_below(self, column: int) -> bool:
        shape = shape_of(self._cells[column])
        return "0" in shape and shape in map(shape_of, self._below[column])

    def _repeats_row_names(self) -> bool:
        """Return whether this is the top of a square matrix, whose columns have the names of its rows."""
        names, row_names = self._cells[1:], [row[0] for row in self._body]
        if len(row_names) < 2 or len(set(names)) < max(len(names), len(set(row_names))):
            return False
        is_labelled = not is_number(self._cells[0]) and self._cells[0] not in names
        holds_numbers = all(is_number(cell) or not cell for cell in self._body[0][1:])
        return is_labelled and holds_numbers and len(set(row_names)) == len(row_names) and {*row_names} <= {*names}

    def _has_numbers_as_names(self) -> bool:
        """Return whether the numbers are pandas' 0, 1, 2, or years, or ids beside a known column name."""
        if any(self._expected.is_value(self._cells[i]) or self._is_id_like_those_below(i) for i in self._words):
            return False
        numbers = [cell for cell in self._cells if is_number(cell)]
        columns = [i for i in self._filled if is_number(self._cells[i])]
        if not all(map(str.isdecimal, numbers)) or len(set(numbers)) < len(numbers) or not numbers:
            return False
        has_known_names = bool(self._words) and self._known_names == self._words and not self._recurring
        if has_known_names and (len(numbers) > 1 or numbers == ["0"]):
            return True
        # Two or three small numbers may be data as well, as in the edge from node 0 to node 1.
        is_unlike_below = not all(cell.lstrip("-").isdecimal() for cell in self._below[columns[0]])
        is_above_words = any(self._holds_mostly(i, lambda cell: not is_number(cell)) for i in columns)
        return is_counting(numbers) and (
            len(numbers) > 3 or (numbers[0] == "0" and (is_above_words or (is_unlike_below and len(numbers) > 1)))
        )

    def _has_known_names(self) -> bool:
        """Return whether the reader knows these column names, and the rest of the row does not speak against them."""
        known = [i for i in self._known_names if not self._is_id_like_those_below(i)]
        others = [i for i in self._words if i not in known]
        if all(i in self._recurring for i in known):
            return False
        if len(known) == 1:
            return not self.looks_like_data()
        return not any(self._cells[i] in self._below[i] for i in others)  # as in "drug treats disease"

    def _is_above_names(self) -> bool:
        """Return whether a column holds known values, or ids of one shape, while this row has no such thing."""
        for column, below in self._below.items():
            shapes = set(map(shape_of, below))
            if len(below) > 2 and len(shapes) == 1 and "0" in shapes.pop() and column in self._words:
                return True
            if 2 * sum(map(self._expected.is_value, below)) > len(below):
                return True
        return False

    def _is_unusual(self) -> bool:
        """Return whether the row stands out from those below, although nothing shows that it is a header."""
        if len(self._body) < ENOUGH_ROWS or len(self._cells) < 2:
            return False
        is_pandas_default = self._cells[0] == "0" and is_counting(self._cells)
        if is_pandas_default:
            if any(cell in self._counts for cell in self._cells):
                return False
        elif len(self._words) < len(self._filled) or self.looks_like_data():
            return False
        # None of its cells occurs again, which is seldom so for other rows.
        num_alike = sum(all(self._counts[row[i]] == 1 for i in self._filled) for row in self._body)
        return (num_alike + 1) * ENOUGH_ROWS <= len(self._body) or all(map(self._is_spelt_unlike_below, self._filled))

    def _is_spelt_unlike_below(self, column: int) -> bool:
        """Return whether all below have a trait that this cell lacks, such as a blank, a digit or an @."""
        own = _traits(self._cells[column])
        shared = set.intersection(*map(_traits, self._below[column] or [""]))
        return not shared <= own


def _traits(cell: str) -> set[str]:
    traits = set(chain(re.findall(r"\W", cell), re.findall("0", shape_of(cell))))
    return traits | {"capital" if cell[:1].isupper() else "no capital"}


def _is_quantity(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_gap(cell: str) -> bool:
    return is_missing(cell) or cell.lower() in ("inf", "-inf", ".", "-", "?")
