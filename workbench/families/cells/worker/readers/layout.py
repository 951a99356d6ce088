"""Work out, from a table's first rows, which columns hold counts and which way round it lies."""

import re
from collections.abc import Sequence
from itertools import product

from workbench.errors import InputError
from workbench.families.cells.worker.readers import names
from workbench.io.worker.dialect import is_number
from workbench.io.worker.keyed import shape_of
from workbench.io.worker.table import Row, Table

ROWS_SEEN = 200
WIDEST_LONG = 12  # columns in a table with a row for each count


class Layout:
    """`titles` is the header, or empty text throughout. If the first row is no header, it is `first_row`.

    `texts` are the columns that hold names or descriptions, whichever way round the table lies.
    """

    def __init__(self, table: Table) -> None:
        if not table.header or not table.sample or table.width < 2:
            raise InputError(f"{table.label} must have a header of names, and rows of a name followed by counts.")
        header, self._rows = table.header, table.sample[:ROWS_SEEN]
        self.used = [index for index in range(table.width) if header[index] or any(self.column(index))]
        # A further row of titles says nothing about the columns.
        self._rows = [row for row in self._rows if not are_words([row[i] for i in self.used[-50:]], 0.9)] or self._rows
        self.texts = [i for i in self.used if self._is_text(self.column(i), header[i])]
        self.first_row = header if self._is_data(header, table) else None
        self.titles = [""] * len(header) if self.first_row else header
        if self.used[0] not in self.texts and self._names_rows(self.used[0]):
            self.texts.insert(0, self.used[0])

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self._rows]

    def others(self, taken: Sequence[int]) -> list[int]:
        return sorted(set(self.used) - set(taken))

    def evidence(self, down: Sequence[str]) -> int:
        """Above zero if the cells are the rows. Names weigh more than the titles above them."""
        across = [self.titles[index] for index in self.others(self.texts)]
        corner = next(filter(None, (names.title_likeness(self.titles[index]) for index in self.texts)), 0)
        has_lengths = any(re.fullmatch(r"(gene.?)?length|strand", title.lower()) for title in self.titles[:12])
        return 2 * (names.cell_likeness(down) - names.cell_likeness(across)) + corner - has_lengths

    def long_columns(self) -> list[int]:
        """If each row has a cell, a gene and one count: the columns of the two names, in order, and of the count."""
        if len(self.used) > WIDEST_LONG:
            return []
        is_numbered = len(self.used) > 3 and names.is_counting(self.column(self.used[0]))
        if self._are_long(used := self.used[is_numbered:]):
            return used
        texts = [index for index in used if are_words(self.column(index))]
        numbers = [index for index in used if index not in texts]
        if len(numbers) > 3 or names.cell_likeness([self.titles[index] for index in numbers]):
            return []
        amounts = [index for index in numbers if self.titles[index] in names.AMOUNTS]
        cells, genes = ([index for index in texts if sign * self.likeness(index) > 0] for sign in (1, -1))
        cells.sort(key=lambda index: -self.likeness(index))
        genes.sort(key=lambda index: bool(names.GENE_ID.match(self.column(index)[0])))  # symbols go first
        for pair in product(cells, genes) if amounts or len(numbers) == 1 else ():
            columns = list(map(self.column, pair))
            if (
                min(len(set(column)) for column in columns)
                < 0.9 * len(self._rows)
                < len(set(zip(*columns, strict=True)))
            ):
                return [*sorted(pair), (amounts or numbers)[0]]
        return []

    @staticmethod
    def _is_text(column: list[str], title: str) -> bool:
        """Under a cell's name, words are faulty counts, unless they name cells too."""
        return are_words(column) and (not names.CELL.search(title) or names.cell_likeness(column) > 0)

    def _are_long(self, used: list[int]) -> bool:
        """Whether these are two columns of names, which may be numbers, and then one of counts."""
        if len(used) != 3 or used[2] in self.texts:
            return False
        if not (set(used[:2]) <= set(self.texts) or self.titles[used[1]] in names.NAMES):
            return False
        first, second = map(self.likeness, used[:2])
        return first * second < 0 or all(len(set(self.column(i))) < 0.9 * len(self._rows) for i in used[:2])

    def likeness(self, index: int) -> int:
        """Above zero for a column of cells, and below for one of genes."""
        return 2 * names.cell_likeness(self.column(index)) + names.title_likeness(self.titles[index])

    def _is_data(self, first: Row, table: Table) -> bool:
        """HTSeq writes no header. But a header may be numbers too: those of pandas, or Entrez ids."""
        numbers, corner = [first[index] for index in self.others([*self.texts, self.used[0]])], first[self.used[0]]
        if table.unit != "line" and not table.form.startswith("sheet"):
            return False
        if not numbers or not all(map(is_number, numbers)) or not corner or names.is_title(corner):
            return False
        if is_number(corner):
            return not names.is_counting([corner, *numbers])
        is_like_those_below = shape_of(corner) in map(shape_of, self.column(self.used[0]))
        if is_like_those_below or names.cell_likeness([corner]):
            return True
        is_two_rows = are_words([table.sample[0][index] for index in self.used], 0.9)
        return not is_two_rows and (len(set(numbers)) < len(numbers) or not _may_be_ids(numbers))

    def _names_rows(self, index: int) -> bool:
        """Of a first column that is not plainly text."""
        title, column = self.titles[index], self.column(index)
        if not all(map(is_number, column)) or names.is_title(title) or not (title or self.first_row):
            return True
        is_distinct = len(set(column)) > 0.9 * len(column) and all(map(str.isdecimal, column))
        return is_distinct and not names.cell_likeness([title])


def are_words(cells: Sequence[str], share: float = 2 / 3) -> bool:
    """Whether more than that share is text, rather than numbers or attempts at them such as `1 200`."""
    if share < 0.9 and all(map(str.isdecimal, cells)):
        return False
    filled = [cell for cell in cells if cell not in names.MISSING]
    words = sum(not is_number(cell) and not re.fullmatch(r"[\d\s.,'%]*\d[\s%]*", cell) for cell in filled)
    return words > share * len(filled)


def _may_be_ids(numbers: list[str]) -> bool:
    return len(numbers) > 2 and all(map(str.isdecimal, numbers)) and (names.is_counting(numbers) or "0" not in numbers)
