"""A sparse matrix with its lists of cells and genes, as Cell Ranger, STARsolo, bustools, alevin and Parse write it."""

import re
from itertools import product
from pathlib import Path

import pandas as pd

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.readers import names
from workbench.families.cells.worker.readers.lists import NameList, readings_of
from workbench.io.questions import Question
from workbench.io.source import Source
from workbench.io.worker.masked_rows import read_masked_rows
from workbench.io.worker.matrices import MatrixMarket
from workbench.store.files import Json
from workbench.units import counted

# Where the usual programs put the cells, by what they call their list of cells.
CELLS_IN = {"rows": r"cells_x_|\.barcodes\.txt|cell_metadata|quants_mat|_samples\.tsv", "columns": r"barcodes.*\.tsv"}
ALEVIN_REMEDY = "Run alevin with --dumpMtx, and give quants_mat.mtx.gz"
SPLICING = "SUA"  # alevin-fry's columns: spliced, unspliced and ambiguous


def read_folder(files: dict[str, Source], options: Json, scratch: Path) -> Counts:
    source, cells_in = files["matrix"], options["cells_in"]
    if "barcodes" in files:
        of_cells, of_genes = readings_of(files["barcodes"], scratch), readings_of(files["features"], scratch)
    else:
        rows, columns = readings_of(files["rows"], scratch), readings_of(files["columns"], scratch)
        cells_in = cells_in or _which_lists_cells(rows[0], columns[0])
        of_cells, of_genes = (rows, columns) if cells_in == "rows" else (columns, rows)

    if source["label"].endswith("quants_mat.gz"):
        cells, genes = of_cells[0], of_genes[0]
        matrix = read_masked_rows(source, (len(cells.names), len(genes.names)), scratch, ALEVIN_REMEDY)
        form, notes = "alevin's matrix", []
    else:
        file = MatrixMarket(source)
        shape = file.shape or (entries := file.read()).shape  # a declared shape is checked before the long read
        cells, genes, fitting = _fit(source["label"], shape, of_cells, of_genes, is_declared=bool(file.shape))
        cells_in = _orientation(source["label"], fitting, cells_in, cells.label)
        entries = file.read() if file.shape else entries
        entries = entries if cells_in == "rows" else entries.T
        entries.resize((len(cells.names), len(genes.names)))
        matrix, form, notes = entries.tocsr(), f"Matrix Market, cells in {cells_in}", file.notes

    key = names.cell_names(cells.columns)
    obs = pd.DataFrame({name: values for name, values in cells.columns if name and name != key.name}, dtype=object)
    symbols, types = genes.as_genes()
    counts = Counts(matrix, key.values, symbols, form, obs, types)
    counts.notes = [f"named by {cells.label} and {genes.label}", *notes, *cells.notes, *genes.notes]
    _sum_splicing(counts, source["label"], options["layer"])
    if "symbols" in files:
        table = readings_of(files["symbols"], scratch)[0]
        symbol_of = dict(zip(table.names, table.columns[-1].values, strict=True))
        counts.genes = [symbol_of.get(gene) or gene for gene in counts.genes]
        counts.notes.append(f"took the genes' symbols from {table.label}")
    return counts


def _which_lists_cells(rows: NameList, columns: NameList) -> str:
    """Return "rows" or "columns", as the program or the names show."""
    if re.search(CELLS_IN["rows"], rows.label):
        return "rows"
    of_rows, of_columns = (names.cell_likeness(names.cell_names(listed.columns).values) for listed in (rows, columns))
    if of_rows == of_columns:
        problem = f"Cannot tell whether {rows.label} or {columns.label} lists the cells."
        raise Question(problem, names.ORIENTATIONS, [[listed.label, *listed.names[:4]] for listed in (rows, columns)])
    return "rows" if of_rows > of_columns else "columns"


def _fit(
    label: str, shape: tuple[int, ...], of_cells: list[NameList], of_genes: list[NameList], is_declared: bool
) -> tuple[NameList, NameList, list[str]]:
    """Return the readings of the two lists that fit the matrix's shape, and where the cells can then be."""
    sizes = {"columns": shape[::-1], "rows": shape}  # the numbers of cells and of genes
    for cells, genes in product(of_cells, of_genes):
        if fitting := [way for way, size in sizes.items() if size == (len(cells.names), len(genes.names))]:
            return cells, genes, fitting
    cells, genes = of_cells[0], of_genes[0]
    fitting = [way for way, size in sizes.items() if size[0] <= len(cells.names) and size[1] <= len(genes.names)]
    if fitting and not is_declared and len(of_cells) == len(of_genes) == 1:  # the last ones may have no entry
        return cells, genes, fitting
    raise InputError(
        f"{label} has shape {shape}, but {genes.label} lists {counted(len(genes.names), 'gene')}, from "
        f"{genes.names[0]!r}, and {cells.label} lists {counted(len(cells.names), 'cell')}, from {cells.names[0]!r}. "
        "If one of those names is a header, remove its line. Otherwise the files do not belong together."
    )


def _orientation(label: str, fitting: list[str], given: str | None, list_of_cells: str) -> str:
    """Return where the cells are: by the matrix's shape, the user's argument, or the program that wrote it."""
    if len(fitting) == 1:
        return fitting[0]
    usual = [way for way, pattern in CELLS_IN.items() if re.search(pattern, list_of_cells)]
    if not given and not usual:
        raise Question(f"{label} fits its lists of cells and genes either way round.", names.ORIENTATIONS)
    return given or usual[0]


def _sum_splicing(counts: Counts, label: str, layer: str | None) -> None:
    """Add up each gene's counts from alevin-fry's USA mode, which lists all genes, then with -U, and then with -A."""
    genes = counts.genes[: len(counts.genes) // 3]
    if counts.genes != [gene + ending for ending in ("", "-U", "-A") for gene in genes]:
        if layer is not None:
            raise InputError(f"{label} has no layer {layer!r}. Leave layer= out, and give the matrix that you mean.")
        return
    states = set((layer or "S+U+A").split("+"))
    if not states <= set(SPLICING):
        raise InputError(f'{label} has no layer {layer!r}. Join any of S, U and A, as in layer="S+A".')
    starts = [index * len(genes) for index, state in enumerate(SPLICING) if state in states]
    parts = [counts.matrix[:, start : start + len(genes)] for start in starts]
    counts.matrix, counts.genes = sum(parts[1:], parts[0]), genes
    summed = 'summed the spliced, unspliced and ambiguous counts; layer="S+A" leaves out the unspliced'
    counts.notes.append(f"took the counts {layer}" if layer else summed)
