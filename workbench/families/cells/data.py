"""`wb.read_cells`: a count matrix becomes a graph of cells and genes."""

import os
import sys
from pathlib import Path
from typing import Any

from workbench import extras
from workbench.data import sources
from workbench.data.graph import Graph
from workbench.data.importing import Import
from workbench.errors import InputError
from workbench.families.cells import calls
from workbench.families.cells.spec import Preparing
from workbench.files import Json, user_path
from workbench.jobs.tasks import task
from workbench.models.spec import settings_of
from workbench.units import parse_memory

TENX_FILES = {"barcodes": ("barcodes.tsv",), "features": ("features.tsv", "genes.tsv", "peaks.bed")}


class Cells(Graph):
    """A graph whose types are cells and then genes, and whose relations are levels of expression."""

    _key = "cells"

    def _files(self) -> list[str]:
        return [*super()._files(), calls.EXPRESSION]


def read_cells(
    source: Any,
    *,
    metadata: Any = None,
    layer: str | None = None,
    cells_in: str | None = None,
    min_genes: int | None = None,
    min_cells: int | None = None,
    max_mito: float | None = None,
    normalize: bool | None = None,
    variable_genes: int | None = None,
    levels: int | None = None,
    memory: str | int | None = None,
) -> Cells:
    """Import a count matrix. Display the graph to see what was kept, and the bin edges.

    source: an .h5ad file, a 10x folder or .h5 file, a table (text, Parquet or DataFrame), or an AnnData object.
    metadata: a table whose first column names cells. Its other columns colour the map.
    layer: a layer of an AnnData, or "raw"; or a genome of a 10x file that has several.
    cells_in: "rows" or "columns" of a table, where its names do not show that.
    min_genes, min_cells: keep cells with so many genes (1), and genes in so many cells (3; 1 under 300 cells).
    max_mito: drop cells with a larger share of counts in MT- genes, such as 0.05.
    normalize: whether to scale cells to 10,000 counts and take log1p. By default, unless that has been done.
    variable_genes: keep this many of the most variable genes. By default all are kept.
    levels: the number of bins for expression (5).
    memory: a cap for the import, such as "2GB".

    >>> import numpy as np, pandas as pd
    >>> counts = pd.DataFrame(np.random.default_rng(0).poisson(2, (40, 12)))
    >>> counts = counts.add_prefix("gene").add_prefix("cell", axis=0)
    >>> wb.read_cells(counts).num_entities
    52
    """
    given = locals()
    preparing = Preparing(**{name: given[name] for name in settings_of(Preparing)})
    return import_cells(source, metadata, {**vars(preparing), "layer": layer}, memory)


def import_cells(source: Any, metadata: Any, options: Json, memory: object) -> Cells:
    extras.require("cells", "Reading cells")
    cap = parse_memory(memory)
    with task("The import") as job:
        files, name = _locate(source, job.folder.inputs)
        if metadata is not None:
            files["metadata"] = sources.gather_one(metadata, "metadata", job.folder.inputs)
        listed = {role: [file] for role, file in files.items()}
        return Cells._imported(job, Import("import_cells", calls.import_cells, listed, {**options, "name": name}, cap))


def _locate(source: Any, inputs: Path) -> tuple[dict[str, Json], str]:
    if (anndata := sys.modules.get("anndata")) and isinstance(source, anndata.AnnData):
        inputs.mkdir(exist_ok=True)
        source.write_h5ad(inputs / "cells.h5ad", convert_strings_to_categoricals=False)
        return {"matrix": sources.describe(inputs / "cells.h5ad", "the AnnData")}, "AnnData"
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "columns"):
        raise InputError(f"read_cells takes a path, an AnnData or a DataFrame, and got {type(source).__name__}.")
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        if path.is_dir() or (path.is_file() and ".mtx" in path.suffixes):
            return _tenx_files(path)
    file = sources.gather_one(source, "source", inputs)
    return {"matrix": file}, sources.name_of(file)


def _tenx_files(path: Path) -> tuple[dict[str, Json], str]:
    """The three files may have a prefix, as in GEO's archives, or lie one folder down, under a genome's name."""
    matrices = [path] if path.is_file() else sorted(path.glob("*matrix.mtx*")) or sorted(path.glob("*/*matrix.mtx*"))
    if len(matrices) != 1:
        found = ", ".join(str(matrix.relative_to(path)) for matrix in matrices[:6]) or "none"
        raise InputError(f"{path} must hold one matrix.mtx, and it holds {found}. Give the file that you mean.")
    folder, prefix = matrices[0].parent, matrices[0].name.partition("matrix.mtx")[0]
    files = {"matrix": sources.describe(matrices[0], matrices[0].name)}
    for role in ("barcodes", "features"):
        choices = (folder / f"{prefix}{name}{ending}" for name in TENX_FILES[role] for ending in ("", ".gz"))
        if not (file := next((choice for choice in choices if choice.is_file()), None)):
            raise InputError(
                f"{folder} has no {prefix}{TENX_FILES[role][0]}. Copy the whole folder that Cell Ranger wrote."
            )
        files[role] = sources.describe(file, file.name)
    return files, folder.parent.name if "_bc_matri" in folder.name else folder.name
