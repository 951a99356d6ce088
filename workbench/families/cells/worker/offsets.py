"""Estimate each batch's offset for each gene: the log ratio by which it detects more of the gene than others do.

Whole batches also differ by the cell types that they hold. So the ratio is taken between mutual nearest neighbours
(Haghverdi et al. 2018), and a type that only one batch has does not count.
"""

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from workbench.families.cells.worker.preprocessing import variability

MAX_CELLS = 12_000
NUM_VARIABLE_GENES = 2000
NUM_NEIGHBORS = 15
MATCHING_ROUNDS = 3
FITTING_ROUNDS = 12
SIMILARITIES_AT_ONCE = 5_000_000
PSEUDOCOUNT = 3  # for each gene, in edge weight; it keeps the offsets of rare genes and of small batches near 0


def sample_each_batch(batches: np.ndarray, max_cells: int) -> np.ndarray:
    """Return the indices of a random sample of cells, in which each batch has the same quota."""
    rng = np.random.default_rng(0)
    num_batches = batches.max() + 1
    quota = max_cells // num_batches
    return np.concatenate([rng.permutation(np.flatnonzero(batches == batch))[:quota] for batch in range(num_batches)])


def find_offsets(
    pairs: sparse.csr_array, weights: sparse.csr_array, batches: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Return [batches, genes] offsets, such that corrected cells have the gene shares of their mutual neighbours.

    pairs: what `mutual_neighbors` gives for some cells.
    weights: [cells, genes], the weights of their edges in one modality.
    known: the offsets of the first batches, which stay fixed. If there are none, the offsets average 0 over the cells.
    """
    num_batches = batches.max() + 1
    membership = sparse.csr_array((np.ones(len(batches)), (batches, np.arange(len(batches)))))  # [batches, cells]
    overall_shares = (weights.sum(axis=0) + 1e-3) / weights.sum()

    # [batches, cells]: each cell's number of pairs as a member of the batch, and as the partner of a member.
    as_member = membership * pairs.sum(axis=1)
    as_partner = membership @ pairs
    member_shares = _log_gene_shares(as_member, weights, overall_shares)
    batch_of_entry = np.repeat(batches, np.diff(weights.indptr))

    offsets = np.vstack([known, np.zeros((num_batches - len(known), len(overall_shares)))])
    for _ in range(FITTING_ROUNDS):
        corrected = weights.copy()
        corrected.data = weights.data * np.exp(-offsets[batch_of_entry, weights.indices])
        partner_shares = _log_gene_shares(as_partner, corrected, overall_shares)
        offsets = (offsets + member_shares - partner_shares) / 2  # halfway to the new estimate
        if len(known):
            offsets[: len(known)] = known
        else:
            offsets -= np.average(offsets, axis=0, weights=membership.sum(axis=1))
    return offsets.astype(np.float32)


def _log_gene_shares(uses: sparse.csr_array, weights: sparse.csr_array, overall_shares: np.ndarray) -> np.ndarray:
    """Return [batches, genes]: the log of each gene's share of the weight, with each cell counted `uses` times."""
    # Counting a cell many times adds no evidence, so the sums are scaled to the effective sample size.
    scale = uses.sum(axis=1) / (uses * uses).sum(axis=1).clip(1)
    sums = (uses @ weights).toarray() * scale[:, None]
    return np.log((sums + PSEUDOCOUNT) / (sums.sum(axis=1, keepdims=True) + PSEUDOCOUNT / overall_shares))


def principal_components(values: sparse.csr_array, count: int) -> np.ndarray:
    """Run PCA on the most variable genes, standardised and clipped."""
    variable_genes = np.argsort(-variability(values))[:NUM_VARIABLE_GENES]
    dense = values[:, variable_genes].toarray()
    dense -= dense.mean(axis=0)
    dense /= dense.std(axis=0) + 1e-9
    with np.errstate(all="ignore"):
        dense.clip(max=10, out=dense)
        return PCA(min(count, *dense.shape), random_state=0).fit_transform(dense)


def mutual_neighbors(points: np.ndarray, batches: np.ndarray) -> sparse.csr_array:
    """Return a symmetric [cells, cells] matrix, with a 1 for each pair of mutual nearest neighbours in two batches.

    After each matching the batches are shifted onto each other, which improves the next.
    """
    one_hot = sparse.csr_array((np.ones(len(batches)), (np.arange(len(batches)), batches)))
    for _ in range(MATCHING_ROUNDS):
        centred = points - points.mean(axis=0)
        directions = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)
        neighbors = _nearest_in_other_batches(directions, batches)
        pairs = neighbors * neighbors.T

        # Solve for the shift of each batch that minimises the squared distances within the pairs.
        laplacian = sparse.diags_array(pairs.sum(axis=1)) - pairs
        batch_laplacian = (one_hot.T @ laplacian @ one_hot).toarray()
        shifts = np.linalg.lstsq(batch_laplacian, one_hot.T @ (laplacian @ points), rcond=1e-9)[0]
        points = points - shifts[batches].astype(np.float32)
    return pairs


def _nearest_in_other_batches(directions: np.ndarray, batches: np.ndarray) -> sparse.csr_array:
    """Return [cells, cells], in which a cell's row marks its nearest neighbours, by cosine, in each other batch."""
    rows = []
    columns = []
    for batch in range(batches.max() + 1):
        members = np.flatnonzero(batches == batch)
        outsiders = np.flatnonzero(batches != batch)
        k = min(NUM_NEIGHBORS, max(1, len(members) // 10))
        for block in np.array_split(outsiders, 1 + len(outsiders) * len(members) // SIMILARITIES_AT_ONCE):
            top_k = np.argpartition(directions[block] @ -directions[members].T, k - 1, axis=1)[:, :k]
            rows.append(np.repeat(block, k))
            columns.append(members[top_k].ravel())
    all_rows = np.concatenate(rows, dtype=np.int32)
    all_columns = np.concatenate(columns, dtype=np.int32)
    ones = np.ones(len(all_rows), np.float32)
    return sparse.csr_array((ones, (all_rows, all_columns)), (len(directions), len(directions)))
