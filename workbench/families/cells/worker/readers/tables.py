"""Counts in a table: a matrix either way round, with what describes its cells and genes, or a row for each count."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers import doubts, features, measures, names
from workbench.families.cells.worker.readers.layout import Layout, are_words
from workbench.families.cells.worker.readers.names import Annotation
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.worker.header import is_counting
from workbench.io.worker.labels import as_labels
from workbench.io.worker.lines import first_text
from workbench.io.worker.matrices import sparse_from_blocks
from workbench.io.worker.numbers import as_matrix, as_numbers, is_number, without_point_zero
from workbench.io.worker.table import Table
from workbench.io.worker.tables import Expected, open_table
from workbench.store.files import Json
from workbench.units import MB

LONGEST_LINE = 16 * MB  # a header of 850,000 barcodes
EXPECTED = Expected(is_column_name=names.is_column_name, longest_line=LONGEST_LINE, allows_second_header=True)
SERIES_MATRIX = replace(EXPECTED, header=True, delimiter="\t", skip_prefixes=("!",))  # as GEO writes it
REMEDY = "Fix it, with 0 for none"


def read_table(source: Source, options: Json, scratch: Path) -> Counts:
    expected = SERIES_MATRIX if first_text(source).startswith(("!Series_", "!Sample_")) else EXPECTED
    table = open_table(source, scratch, expected)
    if expected is SERIES_MATRIX and not table.sample:
        raise InputError(
            f"{table.label} is GEO's series matrix, which for sequencing describes the samples and has no values. "
            "Download the counts from the series' supplementary files, and give those."
        )
    layout = Layout(table)
    measures.set_aside_statistics(layout)
    if measures.is_from_star(layout):
        counts = measures.one_strand(_read_matrix(table, layout, "columns"), layout, options["layer"])
    elif columns := layout.long_columns():
        counts = _read_long(table, layout, columns, options["cells_in"])
        measures.keep_one_measure(counts, layout, options)
    else:
        reopen = partial(open_table, source, scratch, expected)
        counts = _read_matrix(table, layout, options["cells_in"] or layout.orientation(reopen))
        measures.keep_one_measure(counts, layout, options)
        doubts.check_ends(counts)
    counts.notes[:0] = table.notes()
    return counts


def _read_matrix(table: Table, layout: Layout, cells_in: str) -> Counts:
    """Rows and columns of text, and those named as no cell or gene is, are set aside as annotations."""
    header = layout.header
    about_rows, about_columns = names.ABOUT_GENES, names.ABOUT_CELLS
    if cells_in == "rows":
        about_rows, about_columns = about_columns, about_rows
    counted = [i for i in layout.numbers if header[i] not in about_rows and header[i] not in names.SUMMARIES]
    others = sorted(set(layout.used) - set(counted))
    aside = [header[index] for index in others]
    if not counted or any(aside.count(name) > 1 for name in aside if "count" in name.lower()):
        raise InputError(
            f"{table.label} has no column of counts under a cell's name, but {listing(aside)}. Give one measure, "
            "below one header, with a row for each gene and a column for each cell, or the other way round."
        )
    columns = [Annotation(header[index], []) for index in others]
    rows = [Annotation(header[layout.used[0]], [header[index] for index in counted])] if table.header else []

    def blocks_of_counts() -> Iterator[np.ndarray]:
        for block in table.blocks(others + counted):
            texts = [without_point_zero(column).to_pylist() for column in block.columns[: len(others)]]
            numbers, places = block.columns[len(others) :], np.asarray(block.places)
            is_counts = np.ones(len(places), bool)
            for row, annotation in _annotation_rows(texts, numbers, about_columns):
                is_counts[row] = False
                rows.append(annotation)
            for annotation, values in zip(columns, texts, strict=True):
                annotation.values.extend(compress(values, is_counts))
            numbers = numbers if is_counts.all() else [column.filter(is_counts) for column in numbers]
            yield as_matrix(table, numbers, places[is_counts], "the count", REMEDY)

    matrix = sparse_from_blocks(blocks_of_counts())
    if not matrix.shape[0]:
        raise InputError(f"{table.label} has no row of counts. Give rows of a name followed by numbers.")
    counts = Counts(matrix if cells_in == "rows" else matrix.T.tocsr(), [], [], f"{table.reading}, cells in {cells_in}")
    _name_cells(counts, *(("column", columns) if cells_in == "rows" else ("row", rows)))
    _name_genes(counts, *(("row", rows) if cells_in == "rows" else ("column", columns)))
    for noun, found in (("Cell", counts.cells), ("Gene", counts.genes)):
        if "" in found:
            raise InputError(f"{noun} {found.index('') + 1:,} of {table.label} has no name. Fill it in.")
    features.leave_out_unassigned(counts)
    return counts


def _annotation_rows(
    texts: list[list[str]], numbers: list[pa.Array], about_columns: names.Vocabulary
) -> Iterator[tuple[int, Annotation]]:
    """Yield the rows of a block that describe the columns, each after its position."""
    for row, (*its_texts, first) in enumerate(zip(*texts, numbers[0].to_pylist(), strict=True)):
        name = next((text for text in its_texts if text and not is_number(text)), "")
        is_index_name = not first and names.is_column_name(name)  # pandas puts it below a header of several rows
        is_known = is_index_name or name in about_columns or name in names.SUMMARIES
        if is_known or not is_number(first):
            values = [column[row].as_py() for column in numbers]
            if is_known or (len(values) > 1 and are_words(values)):
                yield row, Annotation(name, values)


def _name_cells(counts: Counts, line: str, annotations: list[Annotation]) -> None:
    """Name the cells by one annotation, and make the others metadata. `line` is "row" or "column"."""
    key = names.cell_names(_possible_names(counts, "cell", annotations))
    others = [other for other in annotations if other is not key and other.name and any(other.values)]
    kept = [other for other in others if other.name not in names.SUMMARIES and not is_counting(other.values)]
    counts.cells, counts.obs = key.values, as_labels(dict(kept))
    _note(counts, "took {} as metadata", line, [other.name for other in kept])
    _note(counts, "left out {}", line, [other.name for other in others if other not in kept])


def _name_genes(counts: Counts, line: str, annotations: list[Annotation]) -> None:
    """Name the genes by one annotation, or peaks by three, and leave out the others."""
    if re.fullmatch(r"(chr\w*|seqnames) \w*start \w*end", " ".join(name.lower() for name, _ in annotations)):
        counts.genes = list(map("{}:{}-{}".format, *(values for _, values in annotations)))
        return
    candidates = _possible_names(counts, "gene", annotations)
    key, counts.genes = names.gene_names(candidates)
    counts.kinds = features.feature_types(other.values for other in annotations if other is not key)
    _note(counts, "named the genes by {}", line, [] if key is candidates[0] else [key.name])
    _note(counts, "left out {}", line, [other.name for other in annotations if other is not key and any(other.values)])


def _possible_names(counts: Counts, noun: str, annotations: list[Annotation]) -> list[Annotation]:
    """Return those that may hold names. Numbers are names only in the first one, or if its own name says so."""
    if not annotations:
        counts.notes.append(f"has no names for its {noun}s, which were numbered from {noun}1")
        count = counts.matrix.shape[0 if noun == "cell" else 1]
        return [Annotation("", [f"{noun}{number + 1}" for number in range(count)])]
    return annotations[:1] + [one for one in annotations[1:] if one.name in names.KEYS or are_words(one.values[:200])]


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
