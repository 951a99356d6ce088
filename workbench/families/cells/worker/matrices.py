"""Read a count matrix from any of its usual files, without ever making it dense."""

import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from workbench.data.layout import CSR_PARTS
from workbench.data.worker.tables.matrices import read_matrix_market, sparse_from_blocks
from workbench.data.worker.tables.numbers import as_numbers
from workbench.data.worker.tables.opening import open_table
from workbench.data.worker.tables.streams import TextStream
from workbench.data.worker.tables.text import TextOptions
from workbench.errors import InputError, suggest
from workbench.files import Json

BARCODE = re.compile(r"[ACGT]{10,}|^cell[ _.-]?\d", re.IGNORECASE)
GENE = re.compile(r"^(ENS[A-Z]*G\d{6}|MT-|RP[LS]\d|ACTB$|GAPDH$|gene[ _.-]?\d|chr\w+[:_-]\d)", re.IGNORECASE)


@dataclass
class Counts:
    matrix: sparse.csr_array  # [cells, genes]
    cells: list[str]
    genes: list[str]
    form: str
    obs: pd.DataFrame = field(default_factory=pd.DataFrame)
    kinds: list[str] | None = None  # 10x's type of each feature
    elsewhere: list[str] = field(default_factory=list)  # other values for layer=
    notes: list[str] = field(default_factory=list)


def read_counts(files: Json, options: Json, scratch: Path) -> Counts:
    source, layer = files["matrix"], options["layer"]
    if not h5py.is_hdf5(source["path"]):
        if layer is not None:
            raise InputError(f"layer={layer!r} applies to .h5ad and .h5 files, and {source['label']} is neither.")
        return _read_folder(files) if "barcodes" in files else _read_table(source, options["cells_in"], scratch)
    try:
        # Through a Python file, HDF5 takes no lock, and lets anndata open the same file in its own way.
        with Path(source["path"]).open("rb") as raw, h5py.File(raw) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # anndata's, about old layouts and repeated names
            return (_read_h5ad if "obs" in file else _read_tenx)(file, source, layer)
    except (OSError, KeyError) as error:
        raise InputError(f"{source['label']} is cut short or damaged ({error}). Copy it again.") from None


def _read_h5ad(file: h5py.File, source: Json, layer: str | None) -> Counts:
    label = source["label"]
    places = {None: "X", "raw": "raw.X" if "raw.X" in file else "raw/X"}
    places = {**places, **{name: f"layers/{name}" for name in file.get("layers", ())}}
    places = {name: place for name, place in places.items() if place in file}
    others = [name for name in places if name and name != layer]
    if layer not in places:
        raise InputError(
            f"{label} has no {f'layer {layer!r}' if layer else 'X, so pass layer='}. {suggest(layer, others)}"
        )
    is_raw = places[layer].startswith("raw")
    if "encoding-type" in file["obs"].attrs:
        obs, var = (anndata.io.read_elem(file[name]) for name in ("obs", "raw/var" if is_raw else "var"))
    else:
        old = anndata.read_h5ad(source["path"], backed="r")
        obs, var = old.obs, (old.raw if is_raw else old).var
    stored, shape = file[places[layer]], (len(obs), len(var))
    if isinstance(stored, h5py.Dataset):
        rows = max(1, 2**22 // shape[1])
        matrix = sparse_from_blocks(stored[start : start + rows] for start in range(0, shape[0], rows))
    else:
        is_csc = "csc" in str(stored.attrs.get("encoding-type", stored.attrs.get("h5sparse_format")))
        matrix = _compressed(stored, sparse.csc_array if is_csc else sparse.csr_array, shape)
    kinds = var["feature_types"].tolist() if "feature_types" in var else None
    form = f"AnnData, {f'layer {layer!r}' if layer else 'X'}"
    return Counts(matrix, list(map(str, obs.index)), list(map(str, var.index)), form, obs, kinds, others)


def _compressed(group: h5py.Group, kind: type, shape: tuple[int, int]) -> sparse.csr_array:
    index = np.int32 if len(group["data"]) < 2**31 else np.int64
    parts = (group[name].astype(np.float32 if name == "data" else index)[:] for name in CSR_PARTS)
    try:
        matrix = kind(tuple(parts), shape)
        matrix.check_format()
    except ValueError as error:
        raise OSError(error) from None
    return matrix.tocsr()


def _read_tenx(file: h5py.File, source: Json, layer: str | None) -> Counts:
    label = source["label"]
    groups = [name for name in file if isinstance(file[name], h5py.Group) and "barcodes" in file[name]]
    if not groups:
        raise InputError(
            f"{label} is HDF5, but neither AnnData nor a 10x matrix: it holds {', '.join(list(file)[:8])}."
        )
    if (layer or len(groups) > 1) and layer not in groups:
        raise InputError(f"{label} holds the genomes {groups}. Choose one, as in layer={groups[0]!r}.")
    group = file[layer or groups[0]]
    names = ["barcodes", *(["features/name", "features/feature_type"] if "features" in group else ["gene_names"])]
    cells, genes, *kinds = (group[name].asstr("utf-8")[:].tolist() for name in names)
    matrix = _compressed(group, sparse.csr_array, (len(cells), len(genes)))
    return Counts(matrix, cells, genes, "10x HDF5", kinds=next(iter(kinds), None))


def _read_folder(files: Json) -> Counts:
    def rows(source: Json) -> list[list[str]]:
        text = b"".join(block for _, block in TextStream(Path(source["path"]), source["label"], None).blocks())
        return [line.split("\t") for line in text.decode().splitlines() if line.strip()]

    cells, features, kinds = [row[0] for row in rows(files["barcodes"])], rows(files["features"]), None
    if ".bed" in files["features"]["label"]:
        genes, kinds = ["{}:{}-{}".format(*row) for row in features], ["Peaks"] * len(features)
    else:
        genes = [row[min(1, len(row) - 1)] for row in features]
        kinds = [row[2] for row in features] if all(len(row) > 2 for row in features) else None
    matrix = read_matrix_market(files["matrix"])
    if matrix.shape not in ((len(genes), len(cells)), (len(cells), len(genes))):
        raise InputError(
            f"{files['matrix']['label']} has shape {matrix.shape}, and the files beside it list {len(genes):,} genes "
            f"and {len(cells):,} barcodes. They do not belong together."
        )
    by_cell = matrix.T if matrix.shape[0] == len(genes) else matrix
    return Counts(by_cell.tocsr(), cells, genes, "10x folder", kinds=kinds)


def _read_table(source: Json, cells_in: str | None, scratch: Path) -> Counts:
    table = open_table(source, TextOptions(header=True), lambda *_: False, scratch)
    if not table.header or not table.sample or table.width < 2:
        raise InputError(f"{table.label} must have a header of names, and rows of a name followed by counts.")
    used = [index for index in range(table.width) if table.header[index] or any(row[index] for row in table.sample)]
    across, down = [table.header[index] for index in used[1:]], []

    def values(names: pa.Array, columns: list[pa.Array], places: np.ndarray) -> np.ndarray:
        table.check_filled(names, places, "the name")
        down.extend(names.to_pylist())
        numbers = as_numbers(table, pa.concat_arrays(columns), np.tile(places, len(columns)), "the count")
        return numbers.reshape(len(columns), -1).T

    matrix = sparse_from_blocks(values(b.columns[0], b.columns[1:], np.asarray(b.places)) for b in table.blocks(used))
    notes = table.notes()
    if _ends_in_totals(matrix, down):
        matrix = matrix[:-1]
        notes.append(f"passed over the row of sums, {down.pop()!r}")
    if _ends_in_totals(matrix.T, across):
        matrix = matrix[:, :-1]
        notes.append(f"passed over the column of sums, {across.pop()!r}")
    if not cells_in:
        corner = table.header[used[0]].lower()
        evidence = bool(re.search("cell|barcode", corner)) - bool(re.search("gene|symbol|feature|peak", corner))
        for names, sign in ((down, 1), (across, -1)):
            evidence += sign * (any(map(BARCODE.search, names)) - any(map(GENE.search, names)))
        if not evidence:
            raise InputError(
                f"Cannot tell whether the rows of {table.label} ({down[0]!r}, ...) or its columns ({across[0]!r}, "
                '...) are the cells. Pass cells_in="rows" or cells_in="columns".'
            )
        cells_in = "rows" if evidence > 0 else "columns"
    form = f"{table.form}, cells in {cells_in}"
    if cells_in == "columns":
        matrix, down, across = matrix.T.tocsr(), across, down
    return Counts(matrix, down, across, form, notes=notes)


def _ends_in_totals(matrix: sparse.sparray, names: list[str]) -> bool:
    """Whether the last row is a spreadsheet's sum of the others."""
    if len(names) < 2 or not re.search(r"\b(total|sum)", names[-1], re.IGNORECASE):
        return False
    return np.allclose(2 * matrix[[-1]].toarray()[0], matrix.sum(axis=0), rtol=1e-3)
