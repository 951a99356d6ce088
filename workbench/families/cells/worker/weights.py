"""Choose how much each modality counts in training, by cross-validation over features. No label is used.

Each modality's features are split in two. Cells find their neighbours by the components of one half, and the
neighbours predict the components of the other half; then the halves change places. The lead is the first modality that
predicts itself well. Each other gets the largest share of the lead's weight at which it can be predicted at all, and
the lead's prediction is no worse than alone. So noise gets the least share, and so does what blurs the lead's groups.
"""

import numpy as np
from scipy import sparse

from workbench.families.cells.worker.components import correspondence_components
from workbench.families.cells.worker.mixing import NUM_NEIGHBORS, neighbors_of, unit_vectors

MAX_CELLS = 3000
SHARES = (1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # a modality's total edge weight, over the lead's
UNMEASURED_SHARE = 1 / 16  # where there are too few cells or features to measure
MIN_FEATURES = 4
NUM_COMPONENTS = 20
NUM_PREDICTED = 10  # components
WELL_PREDICTED = 0.5  # of the best modality's correlation
MOST_HARM = 0.01  # as a share of the lead's correlation
LEAST_SIGNAL = 2  # of a modality's own correlation, in units of 1 / sqrt(cells), by which it varies by chance


def choose_shares(weights: list[sparse.csr_array], batches: np.ndarray) -> tuple[int, list[float]]:
    """Return the number of the lead modality, and the share of each. `weights` has the edges of some cells."""
    shares = [UNMEASURED_SHARE] * len(weights)
    can_be_measured = len(batches) >= 4 * NUM_NEIGHBORS
    halves = {
        number: _halves(matrix, batches)
        for number, matrix in enumerate(weights)
        if can_be_measured and matrix.shape[1] >= MIN_FEATURES
    }
    alone = {number: _predict({number: halves[number]}, {number: 1})[number] for number in halves}
    enough = WELL_PREDICTED * max(alone.values(), default=0)
    lead = next((number for number in halves if alone[number] >= enough), 0)
    shares[lead] = 1
    chosen, chance = {lead: 1.0}, len(batches) ** -0.5
    for number in halves if lead in halves else ():
        if number != lead:
            shares[number] = SHARES[0]
            for share in SHARES[1:]:
                correlations = _predict(halves, chosen | {number: share})
                if correlations[lead] < (1 - MOST_HARM) * alone[lead]:
                    break
                if correlations[number] >= LEAST_SIGNAL * chance:
                    shares[number] = share
            chosen[number] = shares[number]
    return lead, shares


def _halves(weights: sparse.csr_array, batches: np.ndarray) -> list[np.ndarray]:
    """Return the components of two random halves of the features, without what depth and batch explain."""
    depths = np.log1p(weights.sum(axis=1))
    nuisance = np.column_stack([depths, np.eye(batches.max() + 1)[batches]])
    halves = []
    for columns in np.array_split(np.random.default_rng(0).permutation(weights.shape[1]), 2):
        components = correspondence_components(weights[:, np.sort(columns)], NUM_COMPONENTS)
        halves.append((components - nuisance @ np.linalg.lstsq(nuisance, components)[0]).astype(np.float32))
    return halves


def _predict(halves: dict[int, list[np.ndarray]], shares: dict[int, float]) -> dict[int, float]:
    """Return, for each modality that has a share, the correlation of its components with those of the neighbours."""
    correlations = dict.fromkeys(shares, 0.0)
    for seen, hidden in ((0, 1), (1, 0)):
        points = np.hstack([share**0.5 * halves[number][seen] for number, share in shares.items()])
        neighbors = neighbors_of(unit_vectors(points), np.arange(len(points)))
        for number in shares:
            truth = unit_vectors(halves[number][hidden][:, :NUM_PREDICTED])
            guess = unit_vectors(truth[neighbors].mean(axis=1))
            correlations[number] += float(np.vdot(truth, guess)) / len(truth) / 2
    return correlations
