"""Add a model's vectors, clusters and map to a user's own AnnData, as scanpy's tools add theirs."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import InputError
from workbench.families.cells.cell_selection import CellNames
from workbench.maps.sources import places_of
from workbench.models.model import Model

VECTORS, MAP, CLUSTERS, KEPT = "X_workbench", "X_workbench_umap", "workbench_cluster", "workbench_kept"


def annotate(model: Model, adata: Any, batch: object) -> None:
    if not all(hasattr(adata, part) for part in ("obs", "obsm", "varm")):
        raise InputError(f"annotate takes an AnnData, and got a {type(adata).__name__}. Use anndata.read_h5ad(path).")
    cells = CellNames(model.data)
    places = cells.places(adata.obs_names, adata.obs, batch)
    if not (is_kept := places >= 0).any():
        theirs = f"are named like {adata.obs_names[0]!r}" if len(places) else "number 0"
        raise InputError(
            f"The AnnData has none of the model's cells: its own {theirs}, and the model's like {cells.names[0]!r}. "
            "To place other cells, call model.embed(adata).result().annotate(adata)."
        )
    vectors, clusters, layout = model.vectors(type="cell").to_numpy(), clusters_of_cells(model), _map_of_cells(model)
    genes = model.vectors(type="gene").reindex(adata.var_names).to_numpy()
    adata.obsm[VECTORS] = np.vstack([vectors, _far_from(vectors)])[places]
    adata.obsm[MAP] = np.vstack([layout.reindex(cells.names), np.full(2, np.nan)]).astype(np.float32)[places]
    adata.obs[CLUSTERS] = clusters.array.take(places, allow_fill=True).remove_unused_categories()
    adata.obs[KEPT], adata.varm["workbench"] = is_kept, genes
    adata.uns.pop(f"{CLUSTERS}_colors", None)  # scanpy's, for earlier clusters
    if not is_kept.all():
        warnings.warn(
            f"The model lacks {(~is_kept).sum():,} of these {len(places):,} cells, such as "
            f"{adata.obs_names[~is_kept][0]!r}: they were filtered out, or not read. They have no cluster and no "
            f"place on the map, and share one vector far from all others. To drop them: adata[adata.obs[{KEPT!r}]].",
            stacklevel=3,
        )


def clusters_of_cells(model: Model) -> pd.Series:
    return model.clusters().iloc[: model.data._folder.counts[0]]


def _map_of_cells(model: Model) -> pd.DataFrame:
    places = places_of(model)
    return places[places["type"] == "cell"].set_index("name")[["x", "y"]]


def _far_from(vectors: np.ndarray) -> np.ndarray:
    """By distance and by angle, so that it is no cell's neighbour. scanpy refuses NaN."""
    least_used = np.linalg.eigh(vectors.T @ vectors)[1][:, 0]
    return 10 * np.linalg.norm(vectors, axis=1).max() * least_used
