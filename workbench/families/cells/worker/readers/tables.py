"""Counts in a table: a matrix either way round, with what describes its cells and genes, or a row for each count."""

import re
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.inputs import ENDINGS, STRANDS
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers import doubts, features, names
from workbench.families.cells.worker.readers.layout import Layout, are_words
from workbench.families.cells.worker.readers.lists import columns_of
from workbench.families.cells.worker.readers.names import Annotation
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.worker.header import is_counting
from workbench.io.worker.matrices import sparse_from_blocks
from workbench.io.worker.numbers import as_matrix, as_numbers, is_number, without_point_zero
from workbench.io.worker.table import Block, Table
from workbench.io.worker.tables import Expected, open_table
from workbench.units import MB

LONGEST_LINE = 16 * MB  # a header of 850,000 barcodes
EXPECTED = Expected(is_column_name=names.is_column_name, longest_line=LONGEST_LINE, allows_second_header=True)
REMEDY = "Fix it, with 0 for none"


def read_table(source: Source, cells_in: str | None, layer: str | None, scratch: Path) -> Counts:
    table = open_table(source, scratch, EXPECTED)
    layout = Layout(table)
    if _is_from_star(table, layout):
        counts = _one_strand(table, layout, layer)
    elif layer is not None:
        raise InputError(f"layer={layer!r} does not apply to {table.label}, which is a table. Leave it out.")
    elif columns := layout.long_columns():
        counts = _read_long(table, layout, columns, cells_in)
    else:
        counts = _Matrix(table, layout, cells_in or _orientation(table, layout, source, scratch)).read()
        doubts.check_ends(counts)
    counts.notes[:0] = table.notes()
    return counts


def _orientation(table: Table, layout: Layout, source: Source, scratch: Path) -> str:
    """Return where the cells are: by the names of cells and genes, or else by the names of the other columns."""
    across = names.cell_likeness([layout.header[index] for index in layout.numbers])
    down = names.cell_likeness([row[index] for row in table.sample for index in layout.texts])
    if down == across and layout.texts:  # so look at all the rows
        columns = columns_of(open_table(source, scratch, EXPECTED), layout.texts)
        down = names.cell_likeness([name for column in columns for name in column.values])
    corner = next(filter(None, (names.column_likeness(layout.header[index]) for index in layout.texts)), 0)
    has_lengths = any(re.fullmatch(r"(gene.?)?length|strand", name.lower()) for name in layout.header[:12])
    likeness = (down - across) or (corner - has_lengths)
    if not likeness:
        problem = f"Cannot tell whether the rows of {table.label} or its columns are the cells."
        raise Question(problem, names.ORIENTATIONS, layout.top)
    return "rows" if likeness > 0 else "columns"


def _is_from_star(table: Table, layout: Layout) -> bool:
    """Return whether it is a ReadsPerGene.out.tab, or one with a header added, whose N_unmapped is the same thrice."""
    unmapped = [{row[index] for index in layout.numbers} for row in table.sample[:5] if "N_unmapped" in row[:2]]
    if table.header:
        return len(layout.numbers) == 3 and list(map(len, unmapped)) == [1]
    return len(layout.numbers) == 3 and bool(unmapped or "ReadsPerGene" in table.label)


def _one_strand(table: Table, layout: Layout, layer: str | None) -> Counts:
    """Keep the one of STAR's three columns that `layer` names, as the counts of one cell."""
    counts = _Matrix(table, layout, "columns").read()
    if layer not in STRANDS:
        _, forward, reverse = counts.matrix.sum(axis=1)
        offers = [
            Offer("column 2: reads from either strand, as Smart-seq2 gives", {"layer": "unstranded"}),
            Offer("column 3: the first read is from the gene's strand", {"layer": "forward"}),
            Offer("column 4: the first read is from the opposite strand", {"layer": "reverse"}),
        ]
        if max(forward, reverse) > 3 * min(forward, reverse):
            offers.insert(0, offers.pop(1 if forward > reverse else 2))
        problem = (
            f"{table.label} is STAR's count of one sample, in three ways, and the library's strandedness decides which "
            "is right. For several cells, give a list of such files. If these are three cells, name them in a header."
        )
        raise Question(problem, offers, layout.top)
    name = "cell1" if table.label.startswith("ReadsPerGene") else ENDINGS.sub("", table.label)
    return Counts(counts.matrix[[STRANDS.index(layer)]], [name], counts.genes, f"STAR's counts of genes, {layer}")


class _Matrix:
    """Reads a matrix. Rows and columns of text, and those named as no cell or gene is, are set aside as annotations."""

    def __init__(self, table: Table, layout: Layout, cells_in: str) -> None:
        self._table, self._cells_in = table, cells_in
        self._about_columns = names.ABOUT_GENES if cells_in == "rows" else names.ABOUT_CELLS
        about_rows = names.ABOUT_CELLS if cells_in == "rows" else names.ABOUT_GENES
        header = layout.header
        self._counted = [i for i in layout.numbers if header[i] not in about_rows and header[i] not in names.SUMMARIES]
        self._texts = sorted(set(layout.used) - set(self._counted))
        if not self._counted:
            raise InputError(
                f"{table.label} has no column of counts, only {listing([header[index] for index in self._texts])}. "
                "Give a table with a row for each gene and a column for each cell, or the other way round."
            )
        self._columns = [Annotation(header[index], []) for index in self._texts]
        self._rows = [Annotation(header[layout.used[0]], [header[i] for i in self._counted])] if table.header else []

    def read(self) -> Counts:
        table = self._table
        blocks = table.blocks(self._texts + self._counted)
        matrix = sparse_from_blocks(self._numbers(block) for block in blocks if len(block.places))
        if not matrix.shape[0]:
            raise InputError(f"{table.label} has no row of counts. Give rows of a name followed by numbers.")
        counts = Counts(matrix, [], [], f"{table.reading}, cells in {self._cells_in}")
        if self._cells_in == "rows":
            _name_cells(counts, "column", self._columns)
            _name_genes(counts, "row", self._rows)
        else:
            counts.matrix = matrix.T.tocsr()
            _name_cells(counts, "row", self._rows)
            _name_genes(counts, "column", self._columns)
        for noun, found in (("Cell", counts.cells), ("Gene", counts.genes)):
            if "" in found:
                raise InputError(f"{noun} {found.index('') + 1:,} of {table.label} has no name. Fill it in.")
        features.leave_out_unassigned(counts)
        return counts

    def _numbers(self, block: Block) -> np.ndarray:
        """Return a block's counts, after taking out its annotations."""
        texts = [without_point_zero(column).to_pylist() for column in block.columns[: len(self._texts)]]
        columns, places = block.columns[len(self._texts) :], np.asarray(block.places)
        is_counts = np.ones(len(places), bool)
        for row, (*its_texts, first) in enumerate(zip(*texts, columns[0].to_pylist(), strict=True)):
            name = next((text for text in its_texts if text and not is_number(text)), "")
            is_index_name = not first and names.is_column_name(name)  # pandas puts it below a header of several rows
            is_known = is_index_name or name in self._about_columns or name in names.SUMMARIES
            if is_known or not is_number(first):
                values = [column[row].as_py() for column in columns]
                if is_known or (len(values) > 1 and are_words(values)):
                    self._rows.append(Annotation(name, values))
                    is_counts[row] = False
        for annotation, values in zip(self._columns, texts, strict=True):
            annotation.values.extend(compress(values, is_counts))
        if not is_counts.all():
            columns = [column.filter(is_counts) for column in columns]
        return as_matrix(self._table, columns, places[is_counts], "the count", REMEDY)


def _name_cells(counts: Counts, line: str, annotations: list[Annotation]) -> None:
    """Name the cells by one annotation, and make the others metadata. `line` is "row" or "column"."""
    candidates = _possible_names(annotations)
    key = names.cell_names(candidates) if candidates else _numbered(counts, "cell", counts.matrix.shape[0])
    others = [other for other in annotations if other is not key and other.name and any(other.values)]
    kept = [other for other in others if other.name not in names.SUMMARIES and not is_counting(other.values)]
    counts.cells, counts.obs = key.values, pd.DataFrame(dict(kept), dtype=object)
    _note(counts, "took {} as metadata", line, [other.name for other in kept])
    _note(counts, "left out {}", line, [other.name for other in others if other not in kept])


def _name_genes(counts: Counts, line: str, annotations: list[Annotation]) -> None:
    """Name the genes by one annotation, or peaks by three, and leave out the others."""
    if re.fullmatch(r"(chr\w*|seqnames) \w*start \w*end", " ".join(name.lower() for name, _ in annotations)):
        counts.genes = list(map("{}:{}-{}".format, *(values for _, values in annotations)))
        return
    candidates = _possible_names(annotations) or [_numbered(counts, "gene", counts.matrix.shape[1])]
    key, counts.genes = names.gene_names(candidates)
    counts.kinds = features.feature_types(other.values for other in annotations if other is not key)
    _note(counts, "named the genes by {}", line, [] if key is candidates[0] else [key.name])
    _note(counts, "left out {}", line, [other.name for other in annotations if other is not key and any(other.values)])


def _possible_names(annotations: list[Annotation]) -> list[Annotation]:
    """Return those that may hold names. Numbers are names only in the first one, or if its own name says so."""
    return annotations[:1] + [one for one in annotations[1:] if one.name in names.KEYS or are_words(one.values[:200])]


def _numbered(counts: Counts, noun: str, count: int) -> Annotation:
    counts.notes.append(f"has no names for its {noun}s, which were numbered from {noun}1")
    return Annotation("", [f"{noun}{number + 1}" for number in range(count)])


def _note(counts: Counts, template: str, line: str, found: list[str]) -> None:
    """Note what became of these rows or columns, if any of them has a name."""
    if named := list(filter(None, found)):
        counts.notes.append(template.format(f"the {line}{'s' if len(named) > 1 else ''} {listing(named)}"))


def _read_long(table: Table, layout: Layout, columns: list[int], cells_in: str | None) -> Counts:
    """Read a row for each count, as UMI-tools writes it. For `cells_in`, the first column of names is the rows."""
    first, second, amount = columns
    if not cells_in and layout.likeness(first) == layout.likeness(second):
        offers = [
            Offer(f"column {first + 1} is a gene, column {second + 1} a cell", {"cells_in": "columns"}),
            Offer(f"column {first + 1} is a cell, column {second + 1} a gene", {"cells_in": "rows"}),
        ]
        problem = f"{table.label} has a row for each count. Cannot tell which of its columns names the cells."
        raise Question(problem, offers, layout.top)
    is_cell_first = cells_in == "rows" if cells_in else layout.likeness(first) > layout.likeness(second)
    name_parts: tuple[list[pa.Array], ...] = ([], [])  # of the cells, and of the genes
    values = []
    for block in table.blocks(columns if is_cell_first else [second, first, amount]):
        for parts, column in zip(name_parts, block.columns[:2], strict=True):
            table.check_filled(column, block.places, "the name")
            parts.append(column.dictionary_encode())
        values.append(as_numbers(table, block.columns[2], block.places, "the count", REMEDY))
    cells, genes = (pa.chunked_array(parts).unify_dictionaries().combine_chunks() for parts in name_parts)
    matrix = sparse.csr_array((np.concatenate(values), (cells.indices.to_numpy(), genes.indices.to_numpy())))
    form = f"{table.reading}, a row for each count"
    counts = Counts(matrix, cells.dictionary.to_pylist(), genes.dictionary.to_pylist(), form)
    if matrix.nnz < len(cells):
        counts.notes.append("summed the counts of repeated pairs")
    _note(counts, "left out {}", "column", [layout.header[index] for index in layout.used if index not in columns])
    return counts
