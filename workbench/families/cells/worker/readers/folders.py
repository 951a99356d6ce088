"""A sparse matrix with its lists of cells and genes, as Cell Ranger, STARsolo, bustools, alevin and Parse write it."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.readers import names
from workbench.families.cells.worker.readers.features import feature_types
from workbench.io.questions import Question
from workbench.io.source import Source
from workbench.io.worker.labels import as_labels, read_columns
from workbench.io.worker.masked_rows import read_masked_rows
from workbench.io.worker.matrices import MatrixMarket
from workbench.io.worker.table import Table
from workbench.io.worker.tables import Expected, open_table
from workbench.store.files import Json
from workbench.units import counted

# Where the usual programs put the cells, by what they call their list of cells.
CELLS_IN = {"rows": r"cells_x_|\.barcodes\.txt|cell_metadata|quants_mat|_samples\.tsv", "columns": r"barcodes.*\.tsv"}
ALEVIN_REMEDY = "Run alevin with --dumpMtx, and give quants_mat.mtx.gz"
SPLICING = "SUA"  # alevin-fry's columns: spliced, unspliced and ambiguous
LIST = Expected(
    ragged=True,
    may_be_one_column=True,
    is_column_name=lambda name: name in ("x", "V1") or names.is_column_name(name),  # R makes up those two
    is_value=names.is_cell_or_gene,
)


class NameList:
    """A table with a row for each cell or gene. `first` is its first column, which need not name them in the end."""

    def __init__(self, table: Table) -> None:
        if not table.sample:
            raise InputError(f"{table.label} lists no names. Copy it again.")
        columns = zip(table.used_columns, read_columns(table, table.used_columns), strict=True)
        self.columns = [names.Annotation(table.column_names[index], column.to_pylist()) for index, column in columns]
        self.label, self.first, self.notes = table.label, self.columns[0].values, table.notes()
        if table.header:
            self.notes.append(f"took the first line of {self.label}, {' '.join(table.header)[:40]!r}, as a header")

    def as_genes(self) -> tuple[list[str], list[str] | None]:
        """Return the features' names, and their types if the list has them."""
        values = [column.values for column in self.columns]
        has_positions = len(values) > 2 and all(value.isdecimal() for value in values[1][:100] + values[2][:100])
        if has_positions and (".bed" in self.label or len(set(self.first)) < len(self.first)):
            return list(map("{}:{}-{}".format, *values[:3])), ["Peaks"] * len(self.first)
        # Cell Ranger ARC puts each feature's place after its type, and a place names no gene.
        is_arc = len(values) == 6 and not any(column.name for column in self.columns) and feature_types(values[2:3])
        return names.gene_names(self.columns[:3] if is_arc else self.columns)[1], feature_types(values[1:])


def read_folder(files: dict[str, Source], options: Json, scratch: Path) -> Counts:
    source, cells_in = files["matrix"], options["cells_in"]
    if "barcodes" in files:
        of_cells, of_genes = _readings(files["barcodes"], scratch), _readings(files["features"], scratch)
    else:
        rows, columns = _readings(files["rows"], scratch), _readings(files["columns"], scratch)
        cells_in = cells_in or _which_lists_cells(rows[0], columns[0])
        of_cells, of_genes = (rows, columns) if cells_in == "rows" else (columns, rows)

    if source["label"].endswith("quants_mat.gz"):
        cells, genes = of_cells[0], of_genes[0]
        matrix = read_masked_rows(source, (len(cells.first), len(genes.first)), scratch, ALEVIN_REMEDY)
        form, notes = "alevin's matrix", []
    else:
        file = MatrixMarket(source)
        shape = file.shape or (entries := file.read()).shape  # a declared shape is checked before the long read
        cells, genes, ways = _fit(source["label"], shape, of_cells, of_genes, is_declared=bool(file.shape))
        cells_in = ways[0] if len(ways) == 1 else cells_in or _usual_way(source["label"], cells)
        entries = file.read() if file.shape else entries
        entries = entries if cells_in == "rows" else entries.T
        entries.resize((len(cells.first), len(genes.first)))
        matrix, form, notes = entries.tocsr(), f"Matrix Market, cells in {cells_in}", file.notes

    key = names.cell_names(cells.columns)
    obs = as_labels({name: values for name, values in cells.columns if name and name != key.name})
    symbols, types = genes.as_genes()
    counts = Counts(matrix, key.values, symbols, form, obs, types)
    counts.notes = [f"named by {cells.label} and {genes.label}", *notes, *cells.notes, *genes.notes]
    _sum_splicing(counts, source["label"], options["layer"])
    if "symbols" in files:
        table = _readings(files["symbols"], scratch)[0]
        symbol_of = dict(zip(table.first, table.columns[-1].values, strict=True))
        counts.genes = [symbol_of.get(gene) or gene for gene in counts.genes]
        counts.notes.append(f"took the genes' symbols from {table.label}")
    return counts


def _readings(source: Source, scratch: Path) -> list[NameList]:
    """Return the list; or, if its header is in doubt, the list without and with one, for the matrix to choose from."""
    with suppress(Question):  # one about anything but the header is raised again below
        table = open_table(source, scratch, LIST)
        is_named = table.has_index or any(map(LIST.is_column_name, table.column_names))
        first = [row[0] for row in table.sample]
        starts_oddly = bool(first) and (first[0] == "0" or names.is_named_unlike(first[0], first[1:]))  # 0 is pandas'
        is_in_doubt = not is_named if table.header else starts_oddly
        if not is_in_doubt or "header" in source["options"]:
            return [NameList(table)]
    return [NameList(open_table(source, scratch, replace(LIST, header=header))) for header in (False, True)]


def _which_lists_cells(rows: NameList, columns: NameList) -> str:
    """Return "rows" or "columns", as the program or the names show."""
    if re.search(CELLS_IN["rows"], rows.label):
        return "rows"
    of_rows, of_columns = (names.cell_likeness(names.cell_names(listed.columns).values) for listed in (rows, columns))
    problem = f"Cannot tell whether {rows.label} or {columns.label} lists the cells."
    return names.which_way(of_rows - of_columns, problem, [[one.label, *one.first[:4]] for one in (rows, columns)])


def _usual_way(label: str, cells: NameList) -> str:
    """Return where the program that wrote a square matrix puts the cells."""
    for way, pattern in CELLS_IN.items():
        if re.search(pattern, cells.label):
            return way
    raise Question(f"{label} fits its lists of cells and genes either way round.", names.ORIENTATIONS)


def _fit(
    label: str, shape: tuple[int, ...], of_cells: list[NameList], of_genes: list[NameList], is_declared: bool
) -> tuple[NameList, NameList, list[str]]:
    """Return the readings of the two lists that fit the matrix's shape, and where the cells can then be."""
    sizes = {"columns": shape[::-1], "rows": shape}  # the numbers of cells and of genes
    for cells, genes in product(of_cells, of_genes):
        if ways := [way for way, size in sizes.items() if size == (len(cells.first), len(genes.first))]:
            return cells, genes, ways
    cells, genes = of_cells[0], of_genes[0]
    ways = [way for way, size in sizes.items() if size[0] <= len(cells.first) and size[1] <= len(genes.first)]
    if ways and not is_declared and len(of_cells) == len(of_genes) == 1:  # the last ones may have no entry
        return cells, genes, ways
    raise InputError(
        f"{label} has shape {shape}, but {genes.label} lists {counted(len(genes.first), 'gene')}, from "
        f"{genes.first[0]!r}, and {cells.label} lists {counted(len(cells.first), 'cell')}, from {cells.first[0]!r}. "
        "If one of those names is a header, remove its line. Otherwise the files do not belong together."
    )


def _sum_splicing(counts: Counts, label: str, layer: str | None) -> None:
    """Add up each gene's counts from alevin-fry's USA mode, which lists all genes, then with -U, and then with -A."""
    genes, states = counts.genes[: len(counts.genes) // 3], set((layer or "S+U+A").split("+"))
    has_states = counts.genes == [gene + ending for ending in ("", "-U", "-A") for gene in genes]
    if layer and not (has_states and states <= set(SPLICING)):
        remedy = 'Join any of S, U and A, as in layer="S+A"' if has_states else "Give the matrix that you mean"
        raise InputError(f"{label} has no layer {layer!r}. {remedy}.")
    if has_states:
        starts = [index * len(genes) for index, state in enumerate(SPLICING) if state in states]
        parts = [counts.matrix[:, start : start + len(genes)] for start in starts]
        counts.matrix, counts.genes = sum(parts[1:], parts[0]), genes
        summed = 'summed the spliced, unspliced and ambiguous counts; layer="S+A" leaves out the unspliced'
        counts.notes.append(f"took the counts {layer}" if layer else summed)
