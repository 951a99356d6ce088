"""Count matrices in HDF5: AnnData, loom and 10x's own."""

import html
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.inputs import check_layer
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.readers.names import NAMES, SYMBOLS, cell_names, gene_names
from workbench.graphs.layout import CSR_PARTS
from workbench.io.column_types import types_of_frame
from workbench.io.questions import Offer, Question
from workbench.io.worker.matrices import sparse_from_blocks

LOOM_CELLS = ("CellID", "obs_names", "cell_names", "_index")
LOOM_GENES = ("Gene", "var_names", "gene_names", "_index")


def read_hdf5(path: Path, label: str, layer: str | None) -> Counts:
    with _opened(path, label) as file:
        if "obs" in file:
            return _read_h5ad(file, path, label, layer)
        return (_read_loom if "row_attrs" in file else _read_tenx)(file, label, layer)


def from_dense(stored: Any) -> sparse.csr_array:
    """Of a data set or a mapped array, some rows at a time."""
    rows, chunk = max(1, 2**22 // max(1, stored.shape[1])), (getattr(stored, "chunks", None) or [1])[0]
    rows = min(max(rows, chunk), 8 * rows)  # a compressed chunk is unpacked whole for each part of it that is read
    return sparse_from_blocks(stored[start : start + rows] for start in range(0, max(1, len(stored)), rows))


@contextmanager
def _opened(path: Path, label: str) -> Iterator[h5py.File]:
    try:
        # Through a Python file, HDF5 takes no lock, and lets anndata open the same file in its own way.
        with path.open("rb") as raw, h5py.File(raw) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # anndata's, about old layouts and repeated names
            yield file
    except (OSError, KeyError) as error:
        raise InputError(f"{label} is cut short or damaged ({error}). Copy it again.") from None


def _read_h5ad(file: h5py.File, path: Path, label: str, layer: str | None) -> Counts:
    places = {None: "X", "raw": "raw.X" if "raw.X" in file else "raw/X"}
    places = {**places, **{name: f"layers/{name}" for name in file.get("layers", ())}}
    others = check_layer(label, layer, [name for name, place in places.items() if place in file])
    is_raw = places[layer].startswith("raw")
    if "encoding-type" in file["obs"].attrs:
        obs, var = (anndata.io.read_elem(file[name]) for name in ("obs", "raw/var" if is_raw else "var"))
    else:
        old = anndata.read_h5ad(path, backed="r")
        obs, var = old.obs, (old.raw if is_raw else old).var
    if isinstance(stored := file[places[layer]], h5py.Dataset):
        matrix = from_dense(stored)
    else:
        is_csc = "csc" in str(stored.attrs.get("encoding-type", stored.attrs.get("h5sparse_format")))
        matrix = _compressed(stored, sparse.csc_array if is_csc else sparse.csr_array, (len(obs), len(var)))
    return from_anndata(matrix, obs, var, layer, others)


def from_anndata(
    matrix: sparse.csr_array, obs: pd.DataFrame, var: pd.DataFrame, layer: str | None, others: list[str]
) -> Counts:
    kinds = var["feature_types"].tolist() if "feature_types" in var else None
    form = f"AnnData, {f'layer {layer!r}' if layer else 'X'}"
    cells, genes = list(map(str, obs.index)), list(map(str, var.index))
    return Counts(matrix, cells, genes, form, obs, kinds, others, column_types=types_of_frame(obs))


def _read_loom(file: h5py.File, label: str, layer: str | None) -> Counts:
    others = check_layer(label, layer, [None, *file.get("layers", ())])
    stored = file[f"layers/{layer}" if layer else "matrix"]
    var, obs = _attributes(file["row_attrs"], stored.shape[0]), _attributes(file["col_attrs"], stored.shape[1])
    for_genes, for_cells = _naming(var, LOOM_GENES), _naming(obs, LOOM_CELLS)
    if not for_genes or not for_cells:
        lacking = "col_attrs/CellID" if for_genes else "row_attrs/Gene"
        raise InputError(f"{label} is a loom file without names. Add them as {lacking}.")
    best, genes = gene_names(for_genes, [var[title] for title in for_genes])
    usual = [title for title in for_cells if title in LOOM_CELLS] or for_cells
    cells = obs.pop(key := usual[cell_names(usual, [obs[title] for title in usual])])
    form = f"loom{f', layer {layer!r}' if layer else ''}, named by row_attrs/{for_genes[best]} and col_attrs/{key}"
    return Counts(from_dense(stored).T.tocsr(), cells, genes, form, pd.DataFrame(obs, dtype=object), elsewhere=others)


def _attributes(group: h5py.Group, length: int) -> dict[str, list[str]]:
    """Those with one value for each row or column. Loom writes what is not ASCII as XML's entities."""
    return {
        title: [html.unescape(v.decode(errors="replace")) if isinstance(v, bytes) else str(v) for v in stored[:]]
        for title, stored in group.items()
        if getattr(stored, "shape", None) == (length,)
    }


def _naming(attributes: dict[str, list[str]], usual: tuple[str, ...]) -> list[str]:
    others = [title for title in attributes if (title in NAMES or title in SYMBOLS) and title not in usual]
    return [title for title in usual if title in attributes] + others


def _compressed(group: h5py.Group, kind: type, shape: tuple[int, int]) -> sparse.csr_array:
    index = np.int32 if len(group["data"]) < 2**31 else np.int64
    parts = (group[name].astype(np.float32 if name == "data" else index)[:] for name in CSR_PARTS)
    try:
        matrix = kind(tuple(parts), shape)
        matrix.check_format()
    except ValueError as error:
        raise OSError(error) from None
    return matrix.tocsr()


def _read_tenx(file: h5py.File, label: str, layer: str | None) -> Counts:
    groups = [name for name in file if isinstance(file[name], h5py.Group) and "barcodes" in file[name]]
    if not groups:
        raise InputError(
            f"{label} is HDF5, but not AnnData, loom or a 10x matrix: it holds {', '.join(list(file)[:8])}. "
            "Have the program that wrote it save .h5ad, or an .mtx file with its lists of cells and genes."
        )
    if (layer or len(groups) > 1) and layer not in groups:
        offers = [Offer(f"the genome {name}", {"layer": name}) for name in groups]
        raise Question(f"{label} holds the genomes {groups}, and layer= chooses one.", offers)
    group = file[layer or groups[0]]
    names = ["barcodes", *(["features/name", "features/feature_type"] if "features" in group else ["gene_names"])]
    cells, genes, *kinds = (group[name].asstr("utf-8")[:].tolist() for name in names)
    matrix = _compressed(group, sparse.csr_array, (len(cells), len(genes)))
    return Counts(matrix, cells, genes, "10x HDF5", kinds=next(iter(kinds), None))
