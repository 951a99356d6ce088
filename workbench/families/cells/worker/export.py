"""Write a model of cells as AnnData."""

from pathlib import Path

import anndata
import h5py
import pandas as pd
from scipy import sparse

from workbench.families.cells.calls import EXPRESSION
from workbench.graphs.layout import CSR_PARTS
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import checked

MAX_NUMBERED_CATEGORIES = 50  # a column with this few distinct numbers holds clusters, not a measurement


def write_anndata(files: ModelFiles, path: Path) -> None:
    """Write the prepared matrix, the metadata, the gene metrics and the vectors, in the order of the user's data."""
    graph, model = open_vectors(files)
    cells = graph.in_source_order(model.cells)
    genes = graph.in_source_order(model.genes)
    with h5py.File(checked(graph.path / EXPRESSION), "r", locking=False) as file:
        values = sparse.csr_matrix(tuple(file[name][:] for name in CSR_PARTS), (len(cells), len(genes)))

    obs = pd.DataFrame(index=pd.Index(graph.names.take(cells).to_pylist(), dtype=object))
    for column in graph.manifest["labels"]:
        text = pd.Series(graph.label(column).take(cells).to_pylist(), obs.index, object)
        obs[_hdf5_name(column, taken={*graph.manifest["labels"], *obs.columns})] = _as_numbers_or_categories(text)

    metrics = {name: by_gene[genes - model.genes.start] for name, by_gene in model.gene_metrics.items()}
    var = pd.DataFrame(metrics, pd.Index(graph.names.take(genes).to_pylist(), dtype=object))
    varm = {"workbench": model.vectors(genes), "workbench_placed": model.placed(genes)}
    obsm = {"X_workbench": model.integrated(cells)}
    anndata.AnnData(values, obs, var, obsm=obsm, varm=varm).write_h5ad(path)


def _hdf5_name(column: str, taken: set[str]) -> str:
    """Replace the slashes in a column name, which HDF5 forbids, without taking another column's name."""
    if "/" not in column:
        return column
    name = column.replace("/", "_")
    while name in taken:
        name += "_"
    return name


def _as_numbers_or_categories(text: pd.Series) -> pd.Series | pd.Categorical:
    numbers = pd.to_numeric(text, errors="coerce")
    all_are_numbers = numbers.count() == text.count()
    if all_are_numbers and text.nunique() > MAX_NUMBERED_CATEGORIES:
        return numbers
    return pd.Categorical(text)
