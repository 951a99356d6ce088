"""A sparse matrix with its lists of cells and genes, as Cell Ranger, STARsolo, bustools, alevin and Parse write it."""

import re
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.readers.lists import NameList
from workbench.families.cells.worker.readers.names import WAYS_ROUND
from workbench.io.questions import Question, question
from workbench.io.worker.decompression import unpacked
from workbench.io.worker.matrices import MatrixMarket
from workbench.io.worker.streams import BLOCK_BYTES
from workbench.store.files import Json

# The names of the lists of cells that go with a matrix of cells by genes, and of genes by cells.
BY_CELL = re.compile(r"cells_x_|\.barcodes\.txt|cell_metadata|quants_mat|_samples\.tsv")
BY_GENE = re.compile(r"barcodes.*\.tsv")
SPLICING = "SUA"  # alevin-fry's columns: spliced, unspliced and ambiguous


def read_folder(files: Json, options: Json) -> Counts:
    source, label, encoding = files["matrix"], files["matrix"]["label"], options["encoding"]
    cells, genes, cells_in = _lists(files, options)
    warnings = cells.warnings + genes.warnings
    if label.endswith("quants_mat.gz"):
        matrix, form, notes = _read_alevin(source, len(cells), len(genes)), "alevin's matrix", []
    else:
        file = MatrixMarket(source, encoding)
        shape = file.shape or (entries := file.read()).shape  # a declared one is checked before the long read
        ways = _ways_round(label, shape, cells, genes, is_declared=bool(file.shape))
        usual = "rows" if BY_CELL.search(cells.label) else "columns"
        way = next(way for way in (cells_in, usual, *ways) if way in ways)
        if ways[1:] and not cells_in and not BY_CELL.search(cells.label) and not BY_GENE.search(cells.label):
            problem = f"{label} fits its lists either way round. Its columns were taken as the cells."
            warnings.append(question(problem, [], WAYS_ROUND))
        entries = file.read() if file.shape else entries
        entries = entries if way == "rows" else entries.T
        entries.resize((len(cells), len(genes)))
        matrix, form, notes = entries.tocsr(), f"Matrix Market, cells in {way}", file.notes
    (barcodes, obs), (symbols, kinds) = cells.as_cells(), genes.as_genes()
    notes = [f"named by {cells.label} and {genes.label}", *notes, *cells.notes, *genes.notes]
    counts = Counts(matrix, barcodes, symbols, form, obs, kinds, notes=notes, warnings=warnings)
    _sum_splicing(counts, label, options["layer"])
    if "symbols" in files:
        table = NameList(files["symbols"], encoding)
        symbol_of = dict(zip(table.columns[0], table.columns[-1], strict=True))
        counts.genes = [symbol_of.get(gene) or gene for gene in counts.genes]
        counts.notes.append(f"took the genes' symbols from {table.label}")
        counts.warnings += table.warnings
    return counts


def _lists(files: Json, options: Json) -> tuple[NameList, NameList, str | None]:
    """Those of the cells and of the genes, and where the cells are if that is known."""
    roles, cells_in = ("barcodes", "features") if "barcodes" in files else ("rows", "columns"), options["cells_in"]
    first, second = (NameList(files[role], options["encoding"]) for role in roles)
    if "barcodes" in files:
        return first, second, cells_in
    if not cells_in:
        if not (evidence := bool(BY_CELL.search(first.label)) or first.likeness() - second.likeness()):
            problem = f"Cannot tell whether {first.label} or {second.label} lists the cells."
            rows = [[own.label, *own.columns[0][:4]] for own in (first, second)]
            raise Question(problem, WAYS_ROUND, rows)
        cells_in = "rows" if evidence > 0 else "columns"
    return (first, second, cells_in) if cells_in == "rows" else (second, first, cells_in)


def _ways_round(label: str, shape: tuple[int, ...], cells: NameList, genes: NameList, is_declared: bool) -> list[str]:
    """Where the cells can be. A list that is one line too long loses its header."""
    shapes = {"columns": shape[::-1], "rows": shape}
    for lengths in product(cells.lengths(), genes.lengths()):
        if ways := [way for way, own in shapes.items() if own == lengths]:
            for names, length in zip((cells, genes), lengths, strict=True):
                if length < len(names):
                    names.take_header()
            return ways
    ways = [way for way, own in shapes.items() if own[0] <= len(cells) and own[1] <= len(genes)]
    if ways and not is_declared:  # the last cells or genes may have no entry
        return ways
    is_one_over = any((len(cells) - own[0], len(genes) - own[1]) in {(0, 1), (1, 0), (1, 1)} for own in shapes.values())
    raise InputError(
        f"{label} has shape {shape}, but {genes.size_in_words('gene')}, and {cells.size_in_words('cell')}. "
        + ("If a list starts with a header, remove that line. Otherwise they" if is_one_over else "They")
        + " do not belong together."
    )


def _read_alevin(source: Json, cells: int, genes: int) -> sparse.csr_array:
    """For each cell, a bit for each gene, and then a float for each bit that is set."""
    flags, held = -(-genes // 8), b""
    indices: list[np.ndarray] = []
    values: list[np.ndarray] = []
    for piece, _ in unpacked(Path(source["path"]), source["label"], BLOCK_BYTES):
        held, start = held + piece, 0
        while len(indices) < cells and len(held) - start >= flags:
            found = np.flatnonzero(np.unpackbits(np.frombuffer(held, np.uint8, flags, start)))
            if len(held) < (end := start + flags + 4 * len(found)):
                break
            indices.append(found.astype(np.int32))
            values.append(np.frombuffer(held[start + flags : end], "<f4"))
            start = end
        if (held := held[start:]) and len(indices) == cells:
            break
    if held or len(indices) < cells or (columns := np.concatenate(indices)).max(initial=0) >= genes:
        raise InputError(
            f"{source['label']} does not hold the {cells:,} cells and {genes:,} genes of its lists, in the form that "
            "alevin has written since salmon 0.14. Run alevin with --dumpMtx, and give quants_mat.mtx.gz."
        )
    return sparse.csr_array((np.concatenate(values), columns, np.cumsum([0, *map(len, indices)])), (cells, genes))


def _sum_splicing(counts: Counts, label: str, layer: str | None) -> None:
    """In its USA mode, alevin-fry lists all genes, then all again with -U, and then with -A."""
    genes = counts.genes[: len(counts.genes) // 3]
    if counts.genes != [gene + ending for ending in ("", "-U", "-A") for gene in genes]:
        if layer is not None:
            raise InputError(f"{label} has no layer {layer!r}. Leave layer= out, and give the matrix that you mean.")
        return
    states = sorted(set((layer or "S+U+A").split("+")), key=SPLICING.find)
    if not set(states) <= set(SPLICING):
        raise InputError(f'{label} has no layer {layer!r}. Join any of S, U and A, as in layer="S+A".')
    starts = [SPLICING.index(state) * len(genes) for state in states]
    parts = [counts.matrix[:, start : start + len(genes)] for start in starts]
    counts.matrix, counts.genes = sum(parts[1:], parts[0]), genes
    whole = 'summed the spliced, unspliced and ambiguous counts; layer="S+A" leaves out the unspliced'
    counts.notes.append(f"took the counts {layer}" if layer else whole)
