"""How well cell vectors tell cell types apart and mix batches, and the usual vectors to compare them with."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from workbench.families.cells.worker import components as linear
from workbench.families.cells.worker.preprocessing import variability


def neighbour_accuracy(vectors: pd.DataFrame, labels: Path) -> dict[str, float]:
    """Of 15 cosine neighbours in 5 folds: in all labelled cells, the half that chose the defaults, and the other."""
    types = pd.read_csv(labels, sep="\t", index_col=0).iloc[:, 0].dropna()
    parts = {"all": types, "tuning half": types.iloc[::2], "other half": types.iloc[1::2]}
    return {name: accuracy_by_type(vectors, part) for name, part in parts.items()}


def accuracy_by_type(vectors: pd.DataFrame, types: pd.Series) -> float:
    classifier, folds = KNeighborsClassifier(15, metric="cosine"), StratifiedKFold(5, shuffle=True, random_state=0)
    truth = types.to_numpy(object)
    return float((cross_val_predict(classifier, vectors.loc[types.index], truth, cv=folds) == truth).mean())


def lsi(data) -> pd.DataFrame:
    """30 components of the peaks' logged TF-IDF, without the first, as in Signac."""
    return pd.DataFrame(linear.lsi(sparse.csr_array(data.X > 0, dtype=np.float32), 30), data.obs_names)


def components(data) -> pd.DataFrame:
    """50 principal components of the 2,000 most variable genes, logged and scaled, as in Seurat and scanpy."""
    values = sparse.csr_array(data.X, dtype=np.float32, copy=True)
    if not (values.data % 1).any():
        values = sparse.csr_array(values * (1e4 / values.sum(axis=1))[:, None]).log1p()
    values = values[:, values.count_nonzero(axis=0) >= 3]
    dense = values[:, np.argsort(-variability(values))[:2000]].toarray()
    scaled = ((dense - dense.mean(axis=0)) / (dense.std(axis=0) + 1e-9)).clip(max=10)
    return pd.DataFrame(PCA(50, random_state=0).fit_transform(scaled), data.obs_names)


def with_harmony(data, column: str) -> pd.DataFrame:
    from harmonypy import run_harmony

    return pd.DataFrame(run_harmony(components(data), data.obs, column, verbose=False).Z_corr, data.obs_names)


def _like_neighbours(vectors: pd.DataFrame, values: pd.Series) -> pd.Series:
    nearest = NearestNeighbors(n_neighbors=15, metric="cosine").fit(vectors).kneighbors(return_distance=False)
    own = values[vectors.index].to_numpy(object)
    return pd.Series((own[nearest] == own[:, None]).mean(axis=1), vectors.index)


def purity(vectors: pd.DataFrame, types: pd.Series, type_: str) -> float:
    """The share of the 15 neighbours of a type's cells that are of that type."""
    return float(_like_neighbours(vectors, types)[types == type_].mean())


def mixing_and_transfer(vectors: pd.DataFrame, batches: pd.Series, types: pd.Series) -> tuple[float, float]:
    """Over the cells of the types that several batches have.

    Mixing is the share of a cell's 15 neighbours that are of another batch, over that share among the cells of its
    type. Transfer is the accuracy of labelling each batch from the others, by 15 neighbours.
    """
    batches, types = (column[vectors.index].astype(object) for column in (batches, types))
    chance = 1 - types.groupby([types, batches]).transform("size") / types.groupby(types).transform("size")
    is_right = pd.Series(False, vectors.index)
    for own in (batches == batch for batch in batches.unique()):
        classifier = KNeighborsClassifier(15, metric="cosine").fit(vectors[~own], types[~own].to_numpy())
        is_right[own] = classifier.predict(vectors[own]) == types[own].to_numpy()
    mixing = (1 - _like_neighbours(vectors, batches)) / chance
    return float(mixing[chance > 0].mean()), float(is_right[chance > 0].mean())
