"""Linear summaries of a sparse matrix of cells, which never make it dense."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd


def correspondence_components(weights: sparse.csr_array, count: int) -> np.ndarray:
    """Return the cells' [cells, count] coordinates in a correspondence analysis: a linear kin of the embedding."""
    # With the mean added to each total, rare features and shallow cells cannot take components of their own.
    of_cells, of_features = (totals + totals.mean() + 1e-9 for totals in (weights.sum(axis=1), weights.sum(axis=0)))
    scaled = sparse.csr_array(weights * (of_cells**-0.5)[:, None] * of_features**-0.5, dtype=np.float32)
    left, values, _ = randomized_svd(scaled, min(count + 1, *weights.shape), n_iter=4, random_state=0)
    return (left * values)[:, 1:]  # the first says only how much a cell has of all


def lsi(present: sparse.csr_array, count: int) -> np.ndarray:
    """Return latent semantic indexing as Signac does it: an SVD of logged TF-IDF, without the first component."""
    term_frequencies = present * (1 / present.sum(axis=1).clip(1))[:, None]
    tf_idf = sparse.csr_array(term_frequencies * (1e4 * present.shape[0] / present.sum(axis=0).clip(1))).log1p()
    left, values, _ = randomized_svd(tf_idf.astype(np.float32), min(count + 1, *present.shape), random_state=0)
    return (left * values)[:, 1:]
