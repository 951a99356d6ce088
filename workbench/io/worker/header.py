"""The one rule that tells a header from a first row of data, where neither the format nor the user has said which."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from workbench.io.missing import is_missing
from workbench.io.worker.numbers import is_date, is_number
from workbench.io.worker.table import Expected, Row

MOST_COLUMNS = 40  # that are looked at, from each side of a wide table
MOST_ROWS = 200  # that say what a column holds
FEWEST_ROWS = 5  # among which one can stand out
RARE_SHARE = 0.1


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
        # Lists of columns, by what this row has in them.
        self._seen = [i for i in range(len(cells)) if i < MOST_COLUMNS or i >= len(cells) - MOST_COLUMNS]
        self._filled = [i for i in self._seen if cells[i]]
        self._quantities = [i for i in self._filled if _is_quantity(cells[i])]
        self._words = [i for i in self._filled if i not in self._quantities and not _is_gap(cells[i])]
        self._known_names = [i for i in self._words if expected.is_column_name(cells[i])]
        self._below = {i: [row[i] for row in self._body[:MOST_ROWS] if not _is_gap(row[i])] for i in self._seen}

    def is_header(self) -> bool | None:
        """Return whether the row is a header, or None if that must be asked."""
        if self.is_surely_header():
            return True
        return None if self._is_unusual() else False

    def is_surely_header(self) -> bool:
        # A header has no name for pandas' index or R's row names.
        has_empty_corner = not self._cells[0] and all(row[0] for row in self._body)
        return (has_empty_corner and bool(self._filled and self._body)) or self.names_columns()

    def names_columns(self) -> bool:
        """Return whether the cells show that they are column names. The stronger evidence comes first."""
        if self._has_words_above_numbers() or self._repeats_row_names():
            return True
        if len(self._words) < len(self._filled):
            return self._has_numbers_as_names()
        if self._values:
            return any(self._would_repeat_a_key(i) for i in self._values if i in self._known_names)
        return self._has_known_names() or (not self.looks_like_data() and self._is_above_names())

    def is_second_header(self) -> bool:
        """Return whether a row below the header has column names too, or units. A doubt means that it has not."""
        if len(self._body) < 2 or self.has_quantities() or self.looks_like_data():
            return False
        is_above_numbers = any(self._below[i] and all(map(_is_quantity, self._below[i])) for i in self._words)
        return is_above_numbers or len(self._known_names) > 1

    def has_only_known_names(self) -> bool:
        is_long_enough = len(self._filled) > 1 and len(self._body) > 1
        return is_long_enough and self._known_names == self._filled and not self.looks_like_data()

    def has_quantities(self) -> bool:
        return bool(self._quantities)

    def looks_like_data(self) -> bool:
        """Return whether a word is a known value, occurs again below, or is an id like those below it."""
        return bool(self._values or self._recurring or self._ids)

    @cached_property
    def _counts(self) -> Counter[str]:
        """In how many of the rows below each text occurs."""
        return Counter(cell for row in self._body for cell in {row[i] for i in self._seen})

    @cached_property
    def _recurring(self) -> list[int]:
        return [i for i in self._words if self._cells[i] in self._counts]

    @cached_property
    def _values(self) -> list[int]:
        return [i for i in self._words if self._expected.is_value(self._cells[i])]

    @cached_property
    def _ids(self) -> list[int]:
        """The columns in which this row has an id of the same shape as one below."""
        shapes = {i: shape_of(self._cells[i]) for i in self._words}
        return [i for i, shape in shapes.items() if "0" in shape and shape in map(shape_of, self._below[i])]

    def _holds_mostly(self, column: int, is_kind: Callable[[str], bool]) -> bool:
        return 3 * sum(map(is_kind, self._below[column])) > 2 * len(self._below[column])

    def _holds_ids(self, column: int) -> bool:
        shapes = set(map(shape_of, self._below[column]))
        return len(self._below[column]) > 2 and len(shapes) == 1 and "0" in shapes.pop()

    def _holds_values(self, column: int) -> bool:
        top = self._below[column][:20]  # since a reader may search all its names for each
        return 2 * sum(map(self._expected.is_value, top)) > len(top)

    def _holds_whole_numbers(self, column: int) -> bool:
        return all(cell.lstrip("-").isdecimal() for cell in self._below[column])

    def _has_words_above_numbers(self) -> bool:
        """Return whether words above numbers or dates outnumber the cells that look like data."""
        count = sum(self._holds_mostly(i, _is_quantity) for i in self._words)
        if count <= len(self._filled) - len(self._words):
            return False
        # In a vocabulary, "word" and "count" are values too.
        return bool(self._known_names) or (count > len(self._values) and count >= len(self._recurring))

    def _repeats_row_names(self) -> bool:
        """Return whether this is the top of a square matrix, whose columns have the names of its rows."""
        corner, *names = self._cells
        row_names = {row[0] for row in self._body}
        are_distinct = len({corner, *names}) == len(self._cells) and len(row_names) == len(self._body) > 1
        if not are_distinct or is_number(corner) or not row_names.issubset(names):
            return False
        return all(is_number(cell) or not cell for cell in self._body[0][1:])

    def _has_numbers_as_names(self) -> bool:
        """Return whether the numbers are pandas' 0, 1, 2, or years, or ids beside a known column name."""
        numbers = [cell for cell in self._cells if is_number(cell)]
        if not self._quantities or len(set(numbers)) < len(numbers) or self._ids:
            return False
        if not set(self._values).issubset(self._known_names):
            return False
        if self._words and self._known_names == self._words and not self.looks_like_data():
            are_ids = all(map(str.isdecimal, numbers)) or all(map(self._holds_whole_numbers, self._quantities))
            if numbers == ["0"] or (are_ids and len(numbers) > 1):
                return True
        if not is_counting(numbers) or len(numbers) > 3:
            return is_counting(numbers)
        # Two or three small numbers may be data as well, as in the edge from node 0 to node 1.
        if numbers[0] != "0" or not set(self._recurring).issubset(self._known_names):
            return False
        is_above_words = any(self._holds_mostly(i, lambda cell: not is_number(cell)) for i in self._quantities)
        is_above_fractions = len(numbers) > 1 and not self._holds_whole_numbers(self._quantities[0])
        return is_above_fractions or (is_above_words and not self._words)

    def _would_repeat_a_key(self, column: int) -> bool:
        """Return whether the cell is also in a column whose cells all differ, so that it cannot be one of them."""
        below = {row[column] for row in self._body}
        has_recurring_labels = any(self._cells[i] in self._below[i] for i in self._words if i != column)
        return len(below) == len(self._body) and self._cells[column] in below and not has_recurring_labels

    def _has_known_names(self) -> bool:
        """Return whether the reader knows these column names, and the rest of the row does not speak against them."""
        known = [i for i in self._known_names if i not in self._ids]
        if all(i in self._recurring for i in known):
            return False
        if len(known) == 1:
            return not self.looks_like_data()
        others = [i for i in self._words if i not in known]
        return not any(self._cells[i] in self._below[i] for i in others)  # as in "drug treats disease"

    def _is_above_names(self) -> bool:
        """Return whether a column holds ids of one shape, or known values."""
        is_list = len(self._cells) == 1  # whose first name may merely be one that is not known
        return any(map(self._holds_ids, self._words)) or (not is_list and any(map(self._holds_values, self._seen)))

    def _is_unusual(self) -> bool:
        """Return whether the row stands out from those below, although nothing shows that it is a header."""
        if len(self._cells) == 1:
            return bool(self._words) and not self.looks_like_data() and self._holds_values(0)
        if len(set(self._cells)) < len(self._cells) or self._recurring or self._ids:
            return False
        if not set(self._values).issubset(self._known_names):
            return False
        if self._words == [0] and len(self._cells) > 3 and all(map(str.isdecimal, self._cells[1:])):
            return self._holds_ids(0) and "0" not in self._cells  # the numbers may be the ids of the columns
        is_pandas_default = self._cells[0] == "0" and is_counting(self._cells)
        may_be_names = self._counts.keys().isdisjoint(self._cells) if is_pandas_default else self._words == self._filled
        if not may_be_names or len(self._body) < FEWEST_ROWS:
            return False
        # None of its cells occurs again. Is that seldom so for other rows?
        num_alike = sum(all(self._counts[row[i]] == 1 for i in self._filled) for row in self._body)
        return num_alike < RARE_SHARE * len(self._body) or all(map(self._is_spelt_unlike_below, self._filled))

    def _is_spelt_unlike_below(self, column: int) -> bool:
        """Return whether all cells below have a trait that this one lacks, such as a blank, a digit or an @."""
        shared = set.intersection(*map(_traits, self._below[column] or [self._cells[column]]))
        return not shared.issubset(_traits(self._cells[column]))


def _traits(cell: str) -> set[str]:
    return {*re.findall(r"[\W0]", shape_of(cell)), "capital" if cell[:1].isupper() else "no capital"}


def _is_quantity(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_gap(cell: str) -> bool:
    return is_missing(cell) or cell.lower() in ("inf", "-inf", ".", "-", "?")
