"""Counts in a table: a matrix either way round, with what describes its cells and genes, or a row for each count."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers import names
from workbench.families.cells.worker.readers.layout import Layout, are_words
from workbench.families.cells.worker.readers.summary_rows import leave_out_counters, leave_out_strays
from workbench.io.questions import Offer, Question
from workbench.io.worker.dialect import is_number
from workbench.io.worker.file_kinds import open_table
from workbench.io.worker.matrices import sparse_from_blocks
from workbench.io.worker.numbers import as_numbers
from workbench.io.worker.table import Block, Row, Table
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json
from workbench.units import MB

LONGEST_LINE = 16 * MB  # a header of 850,000 barcodes
REMEDY = "Mend it, with 0 for none"

Labels = list[tuple[str, list[str]]]  # the title and the text of rows or columns that hold no counts


def read_table(source: Json, options: Json, scratch: Path) -> Counts:
    text = TextOptions(header=True, encoding=options["encoding"], longest_line=LONGEST_LINE)
    opener = partial(open_table, source, text, lambda *_: False, scratch)
    layout = Layout(table := opener())
    if columns := layout.long_columns():
        counts = _read_long(table, layout, columns, options["cells_in"])
    else:
        cells_in = options["cells_in"] or _way_round(table, layout, opener)
        counts = _Wide(table, layout, cells_in).read()
        if layout.first_row and len(counts.cells) == 3 and "N_unmapped" in counts.genes:
            counts.warnings.append(
                f"The three columns of {table.label} were taken as cells, but STAR's ReadsPerGene.out.tab counts one "
                "sample in three ways. Join the column for your strand from each cell's file, under the cells' names."
            )
        leave_out_counters(counts)
        leave_out_strays(counts, table.label, cells_in)
    if layout.first_row and any("title" in note for note in table.notes()):
        counts.warnings.append(
            f"{table.label} was read without a header, since its first line is shorter than the others. If that line "
            "is the header, give the first column a title too, as write.table does with col.names=NA."
        )
    counts.notes[:0], counts.warnings[:0] = table.notes(), table.warnings()
    return counts


def _way_round(table: Table, layout: Layout, opener: Callable[[], Table]) -> str:
    down = [row[index] for row in table.sample for index in layout.texts]
    if (evidence := layout.evidence(down)) in (0, 1) and layout.texts:  # so see all the names
        columns = (column for block in opener().blocks(layout.texts) for column in block.columns)
        evidence = layout.evidence([name for column in columns for name in column.to_pylist()])
    if not evidence:
        problem = (
            f"Cannot tell whether the rows of {table.label} or its columns are the cells, which "
            'cells_in="rows" or cells_in="columns" says.'
        )
        raise Question(problem, names.WAYS_ROUND, [table.header or [], *table.sample])
    return "rows" if evidence > 0 else "columns"


def _blocks(table: Table, layout: Layout, wanted: list[int]) -> Iterator[Block]:
    first = [Block([pa.array([layout.first_row[index]]) for index in wanted], [1])] if layout.first_row else []
    return (block for block in chain(first, table.blocks(wanted)) if len(block.places))


class _Wide:
    """A matrix. Rows and columns of text, and those with a title that no cell or gene has, are set aside."""

    def __init__(self, table: Table, layout: Layout, cells_in: str) -> None:
        self._table, self._layout, self._cells_in = table, layout, cells_in
        self._by_cell = cells_in == "rows"
        across, self._down = (names.OF_CELLS, names.OF_GENES) if self._by_cell else (names.OF_GENES, names.OF_CELLS)
        titled = [index for index in layout.used if _describes(layout.titles[index], across)]
        self._texts = sorted({*layout.texts, *titled})
        self._counted = layout.others(self._texts)
        if not self._counted:
            raise InputError(
                f"{table.label} has no column of counts, only {listing([layout.titles[i] for i in self._texts])}. "
                "Give a table with a row for each gene and a column for each cell, or the other way round."
            )
        self._columns: Labels = [(layout.titles[index], []) for index in self._texts]
        self._rows: Labels = []
        if not layout.first_row:
            self._rows.append((layout.titles[layout.used[0]], [layout.titles[index] for index in self._counted]))

    def read(self) -> Counts:
        table = self._table
        blocks = map(self._numbers, _blocks(table, self._layout, self._texts + self._counted))
        matrix = sparse_from_blocks(blocks)
        if not matrix.shape[0]:
            raise InputError(f"{table.label} has no row of counts. Give rows of a name followed by numbers.")
        matrix = matrix if self._by_cell else matrix.T.tocsr()
        counts = Counts(matrix, [], [], f"{table.form}, cells in {self._cells_in}")
        sides = [("column", self._columns), ("row", self._rows)][:: 1 if self._by_cell else -1]
        _name_cells(counts, *sides[0])
        _name_genes(counts, *sides[1])
        for own, noun in ((counts.cells, "cell"), (counts.genes, "gene")):
            if "" in own:
                raise InputError(f"{noun.title()} {own.index('') + 1:,} of {table.label} has no name. Fill it in.")
        if self._rows and self._is_header_in_doubt(*self._rows[0]):
            counts.warnings.append(
                f"The first row of {table.label}, {self._rows[0][0]!r}, was taken as the header, though it holds "
                "numbers. If those are counts, add a header above it."
            )
        return counts

    def _is_header_in_doubt(self, corner: str, header: Row) -> bool:
        is_plain = not corner or names.is_title(corner) or names.is_counting(header) or self._rows[1:]
        return not is_plain and all(map(is_number, header)) and self._table.unit == "line"

    def _numbers(self, block: Block) -> np.ndarray:
        texts = [column.to_pylist() for column in block.columns[: len(self._texts)]]
        columns, places = block.columns[len(self._texts) :], np.asarray(block.places)
        values, kept = pa.concat_arrays(columns), np.ones(len(places), bool)
        for row, (*own, first) in enumerate(zip(*texts, columns[0].to_pylist(), strict=True)):
            title = next((cell for cell in own if cell and not is_number(cell)), "")
            is_titled = _describes(title, self._down) or (not first and names.is_title(title))
            if is_titled or not is_number(first):
                cells = values.take(np.arange(row, len(values), len(places))).to_pylist()
                if is_titled or (len(cells) > 1 and are_words(cells)):
                    self._rows.append((title, cells))
                    kept[row] = False
        for (_, column), own in zip(self._columns, texts, strict=True):
            column.extend(cell for cell, is_kept in zip(own, kept, strict=True) if is_kept)
        if not kept.all():
            values, places = values.filter(np.tile(kept, len(columns))), places[kept]
        numbers = as_numbers(self._table, values, np.tile(places, len(columns)), "the count", REMEDY)
        return numbers.reshape(len(columns), -1).T


def _describes(title: str, titles: names.Titles) -> bool:
    return title in titles or title in names.SUMS


def _name_cells(counts: Counts, line: str, labels: Labels) -> None:
    """The other labels become metadata."""
    key = None
    if naming := _naming(labels):
        key = naming[names.cell_names(*zip(*(labels[index] for index in naming), strict=True))]
    counts.cells = _numbered(counts, "cell", counts.matrix.shape[0]) if key is None else labels[key][1]
    others = [(title, text) for index, (title, text) in enumerate(labels) if index != key and any(text)]
    kept = {title: text for title, text in others if title and title not in names.SUMS and not names.is_counting(text)}
    counts.obs = pd.DataFrame(kept, dtype=object)
    counts.notes += [f"took the {line}{'s' * (len(kept) > 1)} {listing(list(kept))} as metadata"] * bool(kept)
    _note_left_out(counts, line, [title for title, _ in others if title not in kept])


def _name_genes(counts: Counts, line: str, labels: Labels) -> None:
    key, titles = None, " ".join(title.lower() for title, _ in labels)
    if re.fullmatch(r"(chr\w*|seqnames) \w*start \w*end", titles):  # peaks
        counts.genes = list(map("{}:{}-{}".format, *(text for _, text in labels)))
        return
    if naming := _naming(labels):
        best, counts.genes = names.gene_names(*zip(*(labels[index] for index in naming), strict=True))
        if key := naming[best]:
            counts.notes.append(f"named the genes by the {line} {repr(labels[key][0]) if labels[key][0] else key + 1}")
    else:
        counts.genes = _numbered(counts, "gene", counts.matrix.shape[1])
    _note_left_out(counts, line, [title for index, (title, text) in enumerate(labels) if index != key and any(text)])


def _naming(labels: Labels) -> list[int]:
    """Numbers are names only in the first place, or under a title that says so."""
    return [i for i, (title, text) in enumerate(labels) if not i or title in names.NAMES or are_words(text[:200])]


def _numbered(counts: Counts, noun: str, count: int) -> list[str]:
    counts.notes.append(f"has no names for its {noun}s, which were numbered from {noun}1")
    return [f"{noun}{number + 1}" for number in range(count)]


def _note_left_out(counts: Counts, line: str, titles: list[str]) -> None:
    if named := list(filter(None, titles)):
        counts.notes.append(f"left out the {line}{'s' * (len(named) > 1)} {listing(named)}")
    if len(named) < len(titles):
        counts.notes.append(f"left out a {line} with no title and no counts")


def _read_long(table: Table, layout: Layout, columns: list[int], cells_in: str | None) -> Counts:
    """As UMI-tools writes it. The first column of names counts as the matrix's rows, and the second as its columns."""
    first, second = map(layout.likeness, columns[:2])
    if not cells_in and first == second:
        offers = [Offer("the second does", {"cells_in": "columns"}), Offer("the first does", {"cells_in": "rows"})]
        problem = f"{table.label} has a row for each count. Cannot tell which of its columns names the cells."
        raise Question(problem, offers, [table.header or [], *table.sample])
    wanted = columns[:2][:: 1 if (cells_in == "rows" if cells_in else first > second) else -1]
    ends: tuple[list[pa.Array], ...] = ([], [])
    values = []
    for block in _blocks(table, layout, [*wanted, columns[2]]):
        for end, column in zip(ends, block.columns, strict=False):
            table.check_filled(column, block.places, "the name")
            end.append(column.dictionary_encode())
        values.append(as_numbers(table, block.columns[2], block.places, "the count", REMEDY))
    cells, genes = (pa.chunked_array(end).unify_dictionaries().combine_chunks() for end in ends)
    matrix = sparse.csr_array((np.concatenate(values), (cells.indices.to_numpy(), genes.indices.to_numpy())))
    counts = Counts(matrix, cells.dictionary.to_pylist(), genes.dictionary.to_pylist(), f"{table.form}, a row a count")
    counts.notes += ["summed the counts of repeated pairs"] * (matrix.nnz < len(cells))
    _note_left_out(counts, "column", [layout.titles[index] for index in layout.others(columns)])
    return counts
