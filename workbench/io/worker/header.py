"""The one rule that tells a header from a first row of data, where neither the format nor the user has said which.

A row is a header if its cells cannot be values of their columns, or are known as names of columns. It is data if its
cells are like those below. A row of words of which neither can be said is a question.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from workbench.io.missing import is_missing
from workbench.io.worker.numbers import is_date, is_number
from workbench.io.worker.table import Expected, Row

MOST_COLUMNS = 40  # that are looked at, from each side of a wide table
MOST_ROWS = 200  # that say what a column holds
FEWEST_ROWS = 5  # that can show a row to be like the others
SHORT_TABLE_ROWS = 1000  # so few are all in the sample, which then shows that a name occurs nowhere else
RARE_SHARE = 0.1
# What people call a column of names, and the columns beside it. A thing may also be a label, as in "ann,person".
THINGS = re.compile(r"(?i)(who|person|user|item|author|paper|gene|protein|sample|cell|node|vertex|tag|index|x)s?(_.*)?")
TRAITS = re.compile(r"(?i)(\w*[_. ])?(id|name|label|(cell)?type|class|category|group|cluster|batch|split|description)")
BASES = re.compile("[ACGTN]{6}|[acgtn]{12}")  # a barcode or a sequence, which no word is
PLAIN_NAME = re.compile(r"[^\W\d][\w .:/()%-]{0,40}")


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
        self._cells, self._num_below, self._expected = cells, len(body), expected
        self._body = [row for row in body if row != cells]  # files that were joined repeat their header
        seen = [i for i in range(len(cells)) if i < MOST_COLUMNS or i >= len(cells) - MOST_COLUMNS]
        self._below = {i: [row[i] for row in self._body[:MOST_ROWS] if not _is_gap(row[i])] for i in seen}
        self._counts = Counter(cell for row in self._body for cell in {row[i] for i in seen})  # of rows that have it
        # Lists of columns, by what this row has in them.
        self._filled = [i for i in seen if cells[i]]
        self.quantities = [i for i in self._filled if _is_quantity(cells[i])]
        self._words = [i for i in self._filled if i not in self.quantities and not _is_gap(cells[i])]
        self._known_names = [i for i in self._words if expected.is_column_name(cells[i])]
        self._values = [i for i in self._words if expected.is_value(cells[i])]
        self._recurring = [i for i in self._words if cells[i] in self._counts]
        self._ids = [i for i in self._words if _is_id_among(cells[i], self._below[i])]
        self.looks_like_data = bool(self._values or self._recurring or self._ids)

    def is_header(self) -> bool | None:
        """Return whether the row is a header, or None if that must be asked."""
        has_empty_corner = not self._cells[0] and all(row[0] for row in self._body)  # above an index, or row names
        if (has_empty_corner and self._filled and self._body) or self.names_columns():
            return True
        return None if self._is_in_doubt() else False

    def names_columns(self) -> bool:
        """Return whether the cells show that they are column names. The stronger evidence comes first."""
        if self._has_words_above_numbers() or self._repeats_row_names():
            return True
        if len(self._words) < len(self._filled):
            return self._has_numbers_as_names()
        if self._values:
            return any(self._would_repeat_a_key(i) for i in self._values if i in self._known_names)
        if self.looks_like_data:  # one known name is then too little, and none may be a label: "drug treats disease"
            known = {*self._known_names} - {*self._ids}
            has_label = any(self._cells[i] in self._below[i] for i in self._words if i not in known)
            return len(known) > 1 and not known.issubset(self._recurring) and not has_label
        return bool(self._known_names) or self._has_usual_names()

    def is_second_header(self) -> bool:
        """Return whether a row below the header has column names too, or units. A doubt means that it has not."""
        if len(self._body) < 2 or self.quantities or self.looks_like_data:
            return False
        is_above_numbers = any(self._below[i] and all(map(_is_quantity, self._below[i])) for i in self._words)
        return is_above_numbers or len(self._known_names) > 1

    def has_only_known_names(self) -> bool:
        is_long_enough = len(self._filled) > 1 and len(self._body) > 1
        return is_long_enough and self._known_names == self._filled and not self.looks_like_data

    @cached_property
    def above_values(self) -> list[int]:
        """The columns that mostly hold known values. Few are tried, since a reader may search all its names."""
        tops = {i: cells[:20] for i, cells in self._below.items()}
        return [i for i, top in tops.items() if 2 * sum(map(self._expected.is_value, top)) > len(top)]

    @cached_property
    def _above_ids(self) -> list[int]:
        """The columns that have a word above ids of one shape."""
        shapes = {i: set(map(shape_of, self._below[i])) for i in self._words if len(self._below[i]) > 2}
        return [i for i, found in shapes.items() if len(found) == 1 and "0" in min(found)]

    def _holds_mostly(self, column: int, is_kind: Callable[[str], object]) -> bool:
        return 3 * len(list(filter(is_kind, self._below[column]))) > 2 * len(self._below[column])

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
        if len(set(numbers)) < len(numbers) or self._ids or not set(self._values).issubset(self._known_names):
            return False
        if self._words and self._known_names == self._words and not self.looks_like_data:
            are_ids = all(map(str.isdecimal, numbers)) or all(map(self._holds_whole_numbers, self.quantities))
            if numbers == ["0"] or (are_ids and len(numbers) > 1):
                return True
        if not is_counting(numbers) or len(numbers) > 3:
            return is_counting(numbers)
        # Two or three small numbers may be data as well, as in the edge from node 0 to node 1.
        if numbers[0] != "0" or not self.quantities or not set(self._recurring).issubset(self._known_names):
            return False
        is_above_words = any(self._holds_mostly(i, lambda cell: not is_number(cell)) for i in self.quantities)
        is_above_fractions = len(numbers) > 1 and not self._holds_whole_numbers(self.quantities[0])
        return is_above_fractions or (is_above_words and not self._words)

    def _would_repeat_a_key(self, column: int) -> bool:
        """Return whether the cell is also in a column whose cells all differ, so that it cannot be one of them."""
        below = {row[column] for row in self._body}
        has_recurring_labels = any(self._cells[i] in self._below[i] for i in self._words if i != column)
        return len(below) == len(self._body) and self._cells[column] in below and not has_recurring_labels

    def _has_usual_names(self) -> bool:
        """Return whether words above names are a header. That they are not among the names does not show it."""
        if any(self._holds_mostly(i, BASES.match) and not BASES.match(self._cells[i]) for i in self._words):
            return True
        above_names = self._above_ids + (self.above_values if len(self._cells) > 1 else [])
        has_trait = any(TRAITS.fullmatch(self._cells[i]) for i in self._words)
        has_only_ids = len(self._above_ids) == len(self._cells) > 1
        if has_only_ids or any(has_trait or THINGS.fullmatch(self._cells[i]) for i in above_names):
            return True
        # As data, this row would be the only one with a strange name, and the only one with its label too.
        has_key = any(len(set(self._below[i])) == len(self._below[i]) for i in above_names)
        return has_key and any(1 < len(set(self._below[i])) <= len(self._below[i]) / FEWEST_ROWS for i in self._words)

    def _is_in_doubt(self) -> bool:
        """Return whether the row may be a header, although nothing shows that it is."""
        is_pandas_default = self._cells[0] == "0" and len(self._cells) > 1 and is_counting(self._cells)
        is_all_words = bool(self._words) and self._words == self._filled
        if is_all_words and not self.looks_like_data and (self._above_ids or self.above_values):
            return True
        if not 1 < len(set(self._cells)) == len(self._cells) or self._recurring or self._ids:
            return False
        if not set(self._values).issubset(self._known_names):
            return False
        if self._words == [0] and len(self._cells) > 3 and all(map(str.isdecimal, self._cells[1:])):
            return bool(self._above_ids) and "0" not in self._cells  # the numbers may be the ids of the columns
        may_be_names = is_all_words and not self._values and all(map(PLAIN_NAME.fullmatch, self._cells))
        most_rows = SHORT_TABLE_ROWS if "".join(self._cells).isascii() else FEWEST_ROWS  # headers seldom have accents
        if may_be_names and 0 < len(self._body) == self._num_below < most_rows:
            return True
        if len(self._body) < FEWEST_ROWS:
            return False
        if not is_all_words and not (is_pandas_default and self._counts.keys().isdisjoint(self._cells)):
            return False
        # None of its cells occurs again. Is that seldom so for other rows?
        num_alike = sum(all(self._counts[row[i]] == 1 for i in self._filled) for row in self._body)
        return num_alike < RARE_SHARE * len(self._body) or all(map(self._is_spelt_unlike_below, self._filled))

    def _is_spelt_unlike_below(self, column: int) -> bool:
        """Return whether all cells below have a mark that this one lacks, such as a blank, a digit or an @."""
        shared = set.intersection(*map(_marks, self._below[column] or [self._cells[column]]))
        return not shared.issubset(_marks(self._cells[column]))


def _is_id_among(cell: str, others: list[str]) -> bool:
    """Return whether the cell has the shape of an id among the others, or is a single letter as they all are."""
    shape = shape_of(cell)
    are_letters = bool(others) and all(len(one) == 1 and one.isalpha() for one in [cell, *others])
    return are_letters or ("0" in shape and shape in map(shape_of, others))


def _marks(cell: str) -> set[str]:
    return {*re.findall(r"[\W0]", shape_of(cell)), "capital" if cell[:1].isupper() else "no capital"}


def _is_quantity(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_gap(cell: str) -> bool:
    return is_missing(cell) or cell.lower() in ("inf", "-inf", ".", "-", "?")
