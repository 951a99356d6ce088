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


def write_anndata(files: ModelFiles, path: Path) -> None:
    graph, model = open_vectors(files)
    cells, genes = graph.in_own_order(model.cells), graph.in_own_order(model.genes)
    with h5py.File(checked(graph.path / EXPRESSION), "r", locking=False) as file:
        values = sparse.csr_matrix(tuple(file[name][:] for name in CSR_PARTS), (len(cells), len(genes)))
    obs = pd.DataFrame(index=pd.Index(graph.names.take(cells).to_pylist(), dtype=object))
    for title in graph.manifest["labels"]:
        text = pd.Series(graph.label(title).take(cells).to_pylist(), obs.index, object)
        numbers = pd.to_numeric(text, errors="coerce")
        is_measure = numbers.count() == text.count() and text.nunique() > 50  # else clusters, which may be numbered
        obs[title.replace("/", "_")] = numbers if is_measure else pd.Categorical(text)
    metrics = {name: column[genes - model.genes.start] for name, column in model.gene_metrics.items()}
    var = pd.DataFrame(metrics, pd.Index(graph.names.take(genes).to_pylist(), dtype=object))
    varm = {"workbench": model.vectors(genes), "workbench_placed": model.placed(genes)}
    anndata.AnnData(values, obs, var, obsm={"X_workbench": model.integrated(cells)}, varm=varm).write_h5ad(path)
