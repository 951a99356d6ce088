"""Write a model of cells as AnnData."""

from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from workbench.families.cells.calls import EXPRESSION
from workbench.families.cells.modalities import FEATURE_TYPES, GENE
from workbench.families.cells.worker.expression import feature_labels
from workbench.graphs.layout import CSR_PARTS
from workbench.models.calls import ModelFiles
from workbench.models.metadata import Metadata, as_pandas
from workbench.models.worker.export_metadata import labels_of
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import checked

MAX_NUMBERED_CATEGORIES = 50  # a column with this few distinct numbers holds clusters, not a measurement


def write_anndata(files: ModelFiles, path: Path) -> None:
    """Write the prepared matrix, the metadata, the gene metrics and the vectors, in the order of the user's data."""
    graph, model = open_vectors(files)
    cells = graph.in_source_order(model.cells)
    genes = graph.in_source_order(model.features)
    with h5py.File(checked(graph.path / EXPRESSION), "r", locking=False) as file:
        values = sparse.csr_matrix(tuple(file[name][:] for name in CSR_PARTS), (len(cells), len(genes)))

    obs = pd.DataFrame(index=pd.Index(graph.names.take(cells).to_pylist(), dtype=object))
    metrics = {name: by_gene[genes - model.features.start] for name, by_gene in model.gene_metrics.items()}
    var = pd.DataFrame(metrics, pd.Index(feature_labels(graph, genes), dtype=object))
    if list(model.modalities) != [GENE]:
        types = np.repeat([FEATURE_TYPES[name] for name in model.modalities], graph.counts[1:])
        var["feature_types"] = pd.Categorical(types, pd.Index(np.unique(types), dtype=object))
    metadata = Metadata(labels_of(files))
    for column in metadata.columns:
        texts = metadata.text(column)
        is_of_genes = texts.take(genes).null_count < len(genes) and column not in var
        if is_of_genes:
            _add_column(var, metadata, column, genes)
        if not is_of_genes or texts.take(cells).null_count < len(cells):
            _add_column(obs, metadata, column, cells)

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


def _add_column(table: pd.DataFrame, metadata: Metadata, column: str, entities: np.ndarray) -> None:
    """Add a column in its own type. Text, dates and a few whole numbers become categories, as scanpy likes them."""
    typed = metadata.typed(column)
    values = as_pandas((metadata.text(column) if pa.types.is_timestamp(typed.type) else typed).take(entities))
    if values.dtype.kind == "O":
        values = pd.Series(pd.Categorical(values, pd.Index(sorted(values.dropna().unique()), dtype=object)))
    elif values.dtype.kind == "i" and values.nunique() <= MAX_NUMBERED_CATEGORIES:
        values = pd.Series(pd.Categorical(values, np.unique(values.dropna().to_numpy(np.int64))))
    table[_hdf5_name(column, taken={*metadata.columns, *table.columns})] = values.array
