"""Count matrices in HDF5: AnnData, loom and 10x's own."""

import html
import re
import warnings
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pyarrow as pa
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.inputs import FEATURE_TYPE_COLUMN, other_layers
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.readers import names
from workbench.families.cells.worker.readers.features import feature_types
from workbench.families.cells.worker.readers.names import Annotation
from workbench.graphs.layout import CSR_PARTS
from workbench.io.column_types import types_of_frame
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.sources import stage
from workbench.io.worker.file_kinds import wrong_kind
from workbench.io.worker.hdf5 import open_hdf5, plain_path
from workbench.io.worker.labels import as_labels, frame_as_text, read_columns
from workbench.io.worker.matrices import read_matrix, sparse_from_blocks
from workbench.io.worker.tables import open_table
from workbench.store.files import Json

LOOM_CELLS = ("CellID", "obs_names", "cell_names", "_index")
LOOM_GENES = ("Gene", "var_names", "gene_names", "_index")

Columns = dict[str, pa.Array]  # of text, with the index under the name ""


def read_hdf5(source: Source, layer: str | None, scratch: Path) -> Counts:
    path, label = plain_path(source, scratch), source["label"]
    with open_hdf5({**source, "path": str(path)}, scratch) as file:
        if "obs" in file:
            with warnings.catch_warnings(action="ignore"):  # anndata's, about old layouts and repeated names
                return read_h5ad(file, path, label, layer)
        return _read_loom(file, label, layer) if "row_attrs" in file else _read_tenx(file, label, layer)


def staged_columns(source: Source, scratch: Path) -> Columns:
    table = open_table(source, scratch)
    return dict(zip(table.header or (), read_columns(table, range(table.width)), strict=True))


def read_staged_anndata(files: dict[str, Source], options: Json, scratch: Path) -> Counts:
    """Read the parts of an AnnData object, as `inputs` wrote them."""
    if "form" in files["matrix"]:
        values = read_matrix(files["matrix"], scratch)
        matrix = sparse.csr_array(values, dtype=np.float32) if sparse.issparse(values) else _from_dense(values)
    else:
        matrix = read_hdf5(files["matrix"], options["layer"], scratch).matrix
    obs, var = (staged_columns(files[role], scratch) for role in ("obs", "var"))
    counts = _from_anndata(matrix, obs, var, options["layer"])
    counts.elsewhere, counts.column_types = options["elsewhere"], dict(files["obs"]["column_types"])
    return counts


def obs_of(source: Source, scratch: Path) -> Source:
    """Return the table of cells in an .h5ad file, as a source of its own."""
    with open_hdf5(source, scratch) as file:
        if "obs" not in file or file["obs"].attrs.get("encoding-type") != "dataframe":
            raise wrong_kind(source, "a table, or an .h5ad file whose obs is one")
        obs = anndata.io.read_elem(file["obs"])
    staged = stage(obs, scratch / "metadata-obs.arrow", source["label"], with_index=True)
    return source | staged | {"options": source["options"], "form": "its obs"}


def _from_dense(stored: Any) -> sparse.csr_array:
    """Return an HDF5 dataset or a mapped array as a sparse matrix, reading some rows at a time."""
    if not stored.shape[1]:  # it may declare any number of rows, at no cost
        raise InputError("The matrix has no columns. Check that it is the right file.")
    rows = max(1, 2**22 // stored.shape[1])
    if getattr(stored, "chunks", None):  # a compressed chunk is unpacked whole for each part of it that is read
        rows = min(max(rows, stored.chunks[0]), 8 * rows)
    return sparse_from_blocks(stored[start : start + rows] for start in range(0, max(1, len(stored)), rows))


def _from_anndata(matrix: sparse.csr_array, obs: Columns, var: Columns, layer: str | None) -> Counts:
    cells, genes = (table.pop("").fill_null("").to_pylist() for table in (obs, var))
    if matrix.shape != (len(cells), len(genes)):
        raise InputError(f"The AnnData's matrix has shape {matrix.shape}, unlike obs and var. Read or save it again.")
    types = feature_types(column.to_pylist() for column in var.values())
    return Counts(matrix, cells, genes, f"AnnData, layer {layer!r}" if layer else "AnnData, X", as_labels(obs), types)


def read_h5ad(file: h5py.Group, path: Path, label: str, layer: str | None) -> Counts:
    paths = {None: "X", "raw": "raw.X" if "raw.X" in file else "raw/X"}
    paths |= {name: f"layers/{name}" for name in file.get("layers", ())}
    elsewhere = other_layers(label, layer, [name for name in paths if paths[name] in file])
    is_raw = paths[layer].startswith("raw")
    if "encoding-type" in file["obs"].attrs:
        obs, var = anndata.io.read_elem(file["obs"]), anndata.io.read_elem(file["raw/var" if is_raw else "var"])
    else:  # from before anndata 0.7
        old = anndata.read_h5ad(path, backed="r")
        obs, var = old.obs, (old.raw if is_raw else old).var
    stored = file[paths[layer]]
    if isinstance(stored, h5py.Dataset):
        matrix = _from_dense(stored)
    else:
        is_csc = "csc" in str(stored.attrs.get("encoding-type", stored.attrs.get("h5sparse_format")))
        matrix = _from_sparse(stored, sparse.csc_array if is_csc else sparse.csr_array, (len(obs), len(var)))
    counts = _from_anndata(matrix, frame_as_text(obs), frame_as_text(var.filter(regex=FEATURE_TYPE_COLUMN)), layer)
    counts.elsewhere, counts.column_types = elsewhere, types_of_frame(obs)
    return counts


def _read_loom(file: h5py.File, label: str, layer: str | None) -> Counts:
    elsewhere = other_layers(label, layer, [None, *file.get("layers", ())])
    stored = file[f"layers/{layer}" if layer else "matrix"]
    var, obs = _attributes(file["row_attrs"], stored.shape[0]), _attributes(file["col_attrs"], stored.shape[1])
    for_genes = [name for name in LOOM_GENES if name in var] + [n for n in var if n in names.KEYS or n in names.SYMBOLS]
    for_cells = [name for name in LOOM_CELLS if name in obs] or [name for name in obs if name in names.KEYS]
    if not for_genes or not for_cells:
        lacking = "col_attrs/CellID" if for_genes else "row_attrs/Gene"
        raise InputError(f"{label} is a loom file without names. Add them as {lacking}.")
    gene_key, genes = names.gene_names([var[name] for name in dict.fromkeys(for_genes)])
    cell_key = obs.pop(names.cell_names([obs[name] for name in for_cells]).name)
    types = feature_types(var[name].values for name in var if re.match(FEATURE_TYPE_COLUMN, name))
    form = f"loom, layer {layer!r}" if layer else "loom"
    form += f", named by row_attrs/{gene_key.name} and col_attrs/{cell_key.name}"
    matrix = _from_dense(stored).T.tocsr()
    return Counts(matrix, cell_key.values, genes, form, as_labels(dict(obs.values())), types, elsewhere)


def _attributes(group: h5py.Group, length: int) -> dict[str, Annotation]:
    """Return loom's attributes that have one value for each row or column. It writes all but ASCII as XML entities."""
    attributes = {}
    for name, stored in group.items():
        if getattr(stored, "shape", None) == (length,):
            values = stored.asstr("utf-8", "replace") if h5py.check_string_dtype(stored.dtype) else stored
            attributes[name] = Annotation(name, [html.unescape(str(value)) for value in values[:]])
    return attributes


def _from_sparse(group: h5py.Group, kind: type, shape: tuple[int, int]) -> sparse.csr_array:
    index_type = np.int32 if len(group["data"]) < 2**31 else np.int64
    parts = (group[name].astype(np.float32 if name == "data" else index_type)[:] for name in CSR_PARTS)
    try:
        matrix = kind(tuple(parts), shape)
        matrix.check_format()
    except ValueError as error:
        raise OSError(error) from None  # `open_hdf5` reports it as damage to the file
    return matrix.tocsr()


def _read_tenx(file: h5py.File, label: str, layer: str | None) -> Counts:
    genomes = [name for name in file if isinstance(file[name], h5py.Group) and "barcodes" in file[name]]
    if not genomes:
        raise InputError(
            f"{label} is HDF5, but not AnnData, loom or a 10x matrix: it holds {', '.join(list(file)[:8])}. "
            "Have the program that wrote it save .h5ad, or an .mtx file with its lists of cells and genes."
        )
    if (layer or len(genomes) > 1) and layer not in genomes:
        offers = [Offer(f"the genome {name}", {"layer": name}) for name in genomes]
        raise Question(f"{label} holds the genomes {genomes}, and layer= chooses one.", offers)
    group = file[layer or genomes[0]]

    def texts(path: str) -> list[str]:
        return group[path].asstr("utf-8", "replace")[:].tolist()

    cells, genes = texts("barcodes"), texts("features/name" if "features" in group else "gene_names")
    matrix = _from_sparse(group, sparse.csr_array, (len(cells), len(genes)))
    types = texts("features/feature_type") if "features" in group else None
    return Counts(matrix, cells, genes, "10x HDF5", kinds=types)
