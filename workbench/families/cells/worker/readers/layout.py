"""Work out, from a table's first rows, which columns hold names and which hold counts."""

import re
from collections.abc import Callable, Sequence
from itertools import product

import pyarrow as pa

from workbench.errors import InputError
from workbench.families.cells.worker.readers import names
from workbench.io.missing import is_missing
from workbench.io.worker.header import is_counting
from workbench.io.worker.labels import read_columns
from workbench.io.worker.numbers import is_number
from workbench.io.worker.table import Table

ROWS_SEEN = 200
MAX_LONG_WIDTH = 12  # columns in a table with a row for each count


class Layout:
    """`header` has a name for each column, or "". `sample` has each column's first values.

    `texts` are the positions of the columns that hold names or descriptions, and `numbers` those of the others.
    """

    def __init__(self, table: Table) -> None:
        if not table.sample or table.width < 2:
            raise InputError(f"{table.label} must have a header of names, and rows of a name followed by counts.")
        self.label, self._rows = table.label, table.sample
        self.header = table.header or [""] * table.width
        self.top = [table.header, *table.sample] if table.header else table.sample  # for a Question to show
        self.used = table.used_columns
        rows = table.sample[:ROWS_SEEN]
        # A second header says nothing about what the columns hold.
        rows = [row for row in rows if not are_words([row[index] for index in self.used[-50:]], 0.9)] or rows
        self.sample = list(zip(*rows, strict=True))
        self.texts = list(filter(self._is_text, self.used))
        first = self.used[0]
        if first not in self.texts and (table.has_index or self._are_row_names(first)):
            self.texts.insert(0, first)
        self.numbers = sorted(set(self.used) - set(self.texts))

    def _is_text(self, index: int) -> bool:
        """Return whether a column holds words. Under a cell's name they are faulty counts, unless they name cells."""
        values = self.sample[index]
        return are_words(values) and (not names.CELL.search(self.header[index]) or names.cell_likeness(values) > 0)

    def _are_row_names(self, index: int) -> bool:
        """Return whether a first column that is not plainly text names the rows, as Entrez ids or row numbers do."""
        name, values = self.header[index], self.sample[index]
        are_ids = all(map(str.isdecimal, values)) and not self._repeats(index) and not names.is_cell_or_gene(name)
        return are_ids or names.is_column_name(name) or not all(map(is_number, values))

    def likeness(self, index: int) -> int:
        """Return a number above zero for a column of cells, and below for one of genes. Its values count most."""
        return 2 * names.cell_likeness(self.sample[index]) + names.column_likeness(self.header[index])

    def orientation(self, reopen: Callable[[], Table]) -> str:
        """Return where a matrix has its cells: by the names of cells and genes, or else by those of other columns."""
        across = names.cell_likeness([self.header[index] for index in self.numbers])
        down = names.cell_likeness([row[index] for row in self._rows for index in self.texts])
        if down == across and self.texts:  # so look at all the rows
            down = names.cell_likeness(pa.concat_arrays(read_columns(reopen(), self.texts)).to_pylist())
        corner = next(filter(None, (names.column_likeness(self.header[index]) for index in self.texts)), 0)
        has_lengths = any(re.fullmatch(r"(gene.?)?length|strand", name.lower()) for name in self.header[:12])
        problem = f"Cannot tell whether the rows of {self.label} or its columns are the cells."
        return names.which_way((down - across) or (corner - has_lengths), problem, self.top)

    def long_columns(self) -> list[int]:
        """If each row has a cell, a gene and a count, return the two columns of names, in order, and the counts'."""
        if len(self.used) > MAX_LONG_WIDTH:
            return []
        has_row_numbers = len(self.used) > 3 and is_counting(self.sample[self.used[0]])
        used = self.used[1:] if has_row_numbers else self.used
        if len(used) == 3 and used[2] in self.numbers:
            first, second, _ = used
            are_names = {first, second} <= set(self.texts) or self.header[second] in names.KEYS
            are_cell_and_gene = self.likeness(first) * self.likeness(second) < 0
            if are_names and (are_cell_and_gene or (self._repeats(first) and self._repeats(second))):
                return used

        texts = [index for index in used if are_words(self.sample[index])]
        numbers = [index for index in used if index not in texts]
        amounts = numbers if len(numbers) == 1 else [index for index in numbers if self.header[index] in names.AMOUNTS]
        if not amounts or len(numbers) > 3 or names.cell_likeness([self.header[index] for index in numbers]):
            return []
        cells = sorted((index for index in texts if self.likeness(index) > 0), key=self.likeness, reverse=True)
        genes = [index for index in texts if self.likeness(index) < 0]
        genes.sort(key=lambda index: bool(names.GENE_ID.match(self.sample[index][0])))  # symbols go first
        for cell, gene in product(cells, genes):
            if (self._repeats(cell) or self._repeats(gene)) and not self._repeats(cell, gene):
                return [*sorted((cell, gene)), amounts[0]]
        return []

    def _repeats(self, *indices: int) -> bool:
        """Return whether a tenth or more of the rows repeat another row in these columns."""
        rows = list(zip(*(self.sample[index] for index in indices), strict=True))
        return len(set(rows)) <= 0.9 * len(rows)


def are_words(values: Sequence[str], share: float = 2 / 3) -> bool:
    """Return whether more than that share is text, and neither numbers nor attempts at them such as `1 200`."""
    if all(map(str.isdecimal, values)):
        return False
    present = [value for value in values if not is_missing(value)]
    words = sum(not is_number(value) and not re.fullmatch(r"[\d\s.,'%]*\d[\s%]*", value) for value in present)
    return words > share * len(present)
