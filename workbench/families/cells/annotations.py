"""Add a model's vectors, clusters and map to a user's own AnnData, as scanpy's tools add theirs."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import InputError
from workbench.families.cells.cell_selection import CellNames
from workbench.families.cells.inputs import FEATURE_TYPE_COLUMN
from workbench.families.cells.modalities import GENE, MARKS, likeliest_modality, modality_of
from workbench.maps.model_map import places_of
from workbench.models.model import Model

VECTORS_KEY = "X_workbench"
MAP_KEY = "X_workbench_umap"
CLUSTER_KEY = "workbench_cluster"
KEPT_KEY = "workbench_kept"


def annotate(model: Model, adata: Any, batch: object) -> None:
    """Write the model's results into `adata`. Nothing is written until all of them have been computed."""
    if not all(hasattr(adata, part) for part in ("obs", "obsm", "varm")):
        raise InputError(f"annotate takes an AnnData, and got a {type(adata).__name__}. Use anndata.read_h5ad(path).")
    cells = CellNames(model.data)
    rows = cells.indices(adata.obs_names, adata.obs, batch)
    is_kept = rows >= 0
    if not is_kept.any():
        their_cells = f"are named like {adata.obs_names[0]!r}" if len(rows) else "number 0"
        raise InputError(
            f"The AnnData has none of the model's cells: its own {their_cells}, and the model's like "
            f"{cells.names[0]!r}. To place other cells, call model.embed(adata).result().annotate(adata)."
        )

    cell_vectors = model.vectors(type="cell").to_numpy()
    clusters = clusters_of_cells(model)
    coordinates = _map_coordinates(model).reindex(cells.names)
    gene_vectors = _feature_vectors(model, adata)

    # A cell that the model lacks has the row -1, which picks the placeholder that is stacked last.
    adata.obsm[VECTORS_KEY] = np.vstack([cell_vectors, _far_from(cell_vectors)])[rows]
    adata.obsm[MAP_KEY] = np.vstack([coordinates, np.full(2, np.nan)]).astype(np.float32)[rows]
    adata.obs[CLUSTER_KEY] = clusters.array.take(rows, allow_fill=True).remove_unused_categories()
    adata.obs[KEPT_KEY] = is_kept
    adata.varm["workbench"] = gene_vectors
    adata.uns.pop(f"{CLUSTER_KEY}_colors", None)  # scanpy may have stored colours for earlier clusters

    if not is_kept.all():
        warnings.warn(
            f"The model lacks {(~is_kept).sum():,} of these {len(rows):,} cells, such as "
            f"{adata.obs_names[~is_kept][0]!r}: they were filtered out, or not read. They have no cluster and no place "
            f"on the map, and share one vector far from all others. To drop them: adata[adata.obs[{KEPT_KEY!r}]].",
            stacklevel=3,
        )


def _feature_vectors(model: Model, adata: Any) -> np.ndarray:
    """Return a vector for each of the AnnData's features, or NaN. Its type tells a protein from a gene of its name."""
    by_type = {type_: model.vectors(type=type_) for type_ in model.data._folder.type_names[1:]}
    types = _declared_types(adata)
    if list(by_type) == [GENE] and GENE not in types:  # the model may have been given peaks or proteins as genes
        types[:] = GENE
    is_open = pd.isna(types)
    types[is_open] = likeliest_modality(adata.var_names[is_open], {key: one.index for key, one in by_type.items()})
    vectors = np.full((adata.n_vars, model.settings["dim"]), np.nan, np.float32)
    for type_, of_type in by_type.items():
        vectors[types == type_] = of_type.reindex(adata.var_names[types == type_]).to_numpy()
    return vectors


def _declared_types(adata: Any) -> np.ndarray:
    """Return each feature's modality or None. As in reading, a mark in its name or a MuData's key overrides "gene"."""
    types = np.full(adata.n_vars, None)
    columns = adata.var.filter(regex=FEATURE_TYPE_COLUMN)
    hints = [[modality_of(str(kind)) for kind in kinds] for _, kinds in columns.items()]
    hints.append([modality_of(str(mark.lastgroup)) if mark else None for mark in map(MARKS.search, adata.var_names)])
    if hasattr(adata, "mod"):  # a MuData
        hints += [[modality_of(key) if row else None for row in np.ravel(rows)] for key, rows in adata.varmap.items()]
    for hint in (np.array(each, object) for each in hints):
        is_taken = pd.notna(hint) & (pd.isna(types) | (types == GENE))
        types[is_taken] = hint[is_taken]
    return types


def clusters_of_cells(model: Model) -> pd.Series:
    """Return each cell's cluster. `model.clusters()` lists the cells and then the genes, which are left out here."""
    num_cells = model.data._folder.counts[0]
    return model.clusters().iloc[:num_cells]


def _map_coordinates(model: Model) -> pd.DataFrame:
    points = places_of(model)
    return points[points["type"] == "cell"].set_index("name")[["x", "y"]]


def _far_from(vectors: np.ndarray) -> np.ndarray:
    """Return a vector that is no cell's neighbour, by distance or by angle. NaN would not do: scanpy refuses it."""
    _, eigenvectors = np.linalg.eigh(vectors.T @ vectors)
    least_used_direction = eigenvectors[:, 0]
    return 10 * np.linalg.norm(vectors, axis=1).max() * least_used_direction
