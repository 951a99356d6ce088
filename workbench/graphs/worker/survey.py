"""What a graph's edges are like, from samples of them. Training chooses its defaults by this."""

from collections.abc import Mapping

import numpy as np

from workbench.graphs.worker.edges import EdgeFile, Edges
from workbench.store.files import Json

SAMPLED_EDGES = 200_000
WEIGHT_GROUPS = 100


def survey(files: Mapping[str, EdgeFile], is_weighted: bool) -> Json:
    """`given_away` is the share of validation edges whose ends another training edge joins, in either direction.

    Without validation edges it is that of the training edges, where a copy or a reverse does not count. `weights` are
    the means of equal groups of the training edges, from the lightest to the heaviest.
    """
    stride = 1 + files["train"].size // SAMPLED_EDGES
    train = _sample(files["train"], stride)
    if "valid" in files:
        is_given_away = np.isin(_sample(files["valid"], stride).pair_hashes(), train.pair_hashes())
    else:
        _, firsts = np.unique(train.from_lower_end().hashes(), return_index=True)
        _, pairs, counts = np.unique(train.pair_hashes()[firsts], return_inverse=True, return_counts=True)
        is_given_away = counts[pairs] > 1
    found: Json = {"given_away": float(is_given_away.sum() / max(1, len(is_given_away)))}
    if is_weighted and train.size:
        groups = np.array_split(np.sort(train.weight), min(train.size, WEIGHT_GROUPS))
        found["weights"] = [float(group.mean(dtype=np.float64)) for group in groups]
    return found


def _sample(file: EdgeFile, stride: int) -> Edges:
    """All edges between some pairs of entities, which are numbered at random."""
    return Edges.join(edges.take(np.flatnonzero((edges.head ^ edges.tail) % stride == 0)) for edges in file.blocks())
