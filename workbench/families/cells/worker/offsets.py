"""How much more of each gene each batch finds, as the logarithm of a ratio.

Whole batches also differ by the cell types that they hold. So the ratio is taken between mutual nearest neighbours
(Haghverdi et al. 2018), and a type that only one batch has does not count.
"""

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from workbench.families.cells.worker.preprocessing import variability

MOST_CELLS, GENES, COMPONENTS, NEIGHBORS = 12_000, 2000, 30, 15
MATCHINGS, ROUNDS = 3, 12
PRIOR = 3  # of each gene, in the weights of edges; it keeps the offsets of rare genes and of small batches near 0


def some_of_each(batches: np.ndarray, most: int) -> np.ndarray:
    rng, count = np.random.default_rng(0), batches.max() + 1
    return np.concatenate([rng.permutation(np.flatnonzero(batches == n))[: most // count] for n in range(count)])


def find_offsets(
    values: sparse.csr_array, weights: sparse.csr_array, batches: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """[batches, genes], from some cells' logged values and their edges' weights. `known` is of the first batches."""
    pairs, count = _mutual_neighbors(_components(values), batches), batches.max() + 1
    members = sparse.csr_array((np.ones(len(batches)), (batches, np.arange(len(batches)))))
    usual = (weights.sum(axis=0) + 1e-3) / weights.sum()
    own = _log_shares(members * pairs.sum(axis=1), weights, usual)
    partners, of_entries = members @ pairs, np.repeat(batches, np.diff(weights.indptr))
    offsets = np.vstack([known, np.zeros((count - len(known), len(usual)))])
    for _ in range(ROUNDS):
        corrected = weights.copy()
        corrected.data = weights.data * np.exp(-offsets[of_entries, weights.indices])
        offsets = (offsets + own - _log_shares(partners, corrected, usual)) / 2
        offsets[: len(known)] = known
        offsets -= 0 if len(known) else np.average(offsets, axis=0, weights=members.sum(axis=1))
    return offsets.astype(np.float32)


def _log_shares(uses: sparse.csr_array, weights: sparse.csr_array, usual: np.ndarray) -> np.ndarray:
    """Of each gene, among the cells that each row uses. A cell that is used often is no more evidence for that."""
    worth = uses.sum(axis=1) / (uses * uses).sum(axis=1).clip(1)
    sums = (uses @ weights).toarray() * worth[:, None]
    return np.log((sums + PRIOR) / (sums.sum(axis=1, keepdims=True) + PRIOR / usual))


def _components(values: sparse.csr_array) -> np.ndarray:
    dense = values[:, np.argsort(-variability(values))[:GENES]].toarray()
    dense -= dense.mean(axis=0)
    dense /= dense.std(axis=0) + 1e-9
    with np.errstate(all="ignore"):
        return PCA(min(COMPONENTS, *dense.shape), random_state=0).fit_transform(dense.clip(max=10, out=dense))


def _mutual_neighbors(points: np.ndarray, batches: np.ndarray) -> sparse.csr_array:
    """[cells, cells]. After each matching the batches are shifted onto each other, which improves the next."""
    one_hot = sparse.csr_array((np.ones(len(batches)), (np.arange(len(batches)), batches)))
    for _ in range(MATCHINGS):
        centred = points - points.mean(axis=0)
        near = _nearest_in_other_batches(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9), batches)
        pairs = near * near.T
        laplacian = sparse.diags_array(pairs.sum(axis=1)) - pairs
        shifts = np.linalg.lstsq((one_hot.T @ laplacian @ one_hot).toarray(), one_hot.T @ (laplacian @ points), 1e-9)[0]
        points = points - shifts[batches].astype(np.float32)
    return pairs


def _nearest_in_other_batches(units: np.ndarray, batches: np.ndarray) -> sparse.csr_array:
    rows, columns = [], []
    for batch in range(batches.max() + 1):
        own, others = np.flatnonzero(batches == batch), np.flatnonzero(batches != batch)
        count = min(NEIGHBORS, max(1, len(own) // 10))
        for part in np.array_split(others, 1 + len(others) * len(own) // 5_000_000):
            rows.append(np.repeat(part, count))
            columns.append(own[np.argpartition(units[part] @ -units[own].T, count - 1, axis=1)[:, :count]].ravel())
    places = np.concatenate(rows, dtype=np.int32), np.concatenate(columns, dtype=np.int32)
    return sparse.csr_array((np.ones(len(places[0]), np.float32), places), (len(units), len(units)))
