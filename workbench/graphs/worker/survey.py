"""Estimate statistics of a graph's edges from samples, for its manifest. Training chooses its defaults by them."""

from collections.abc import Mapping

import numpy as np

from workbench.graphs.worker.edges import EdgeFile, Edges
from workbench.store.files import Json

SAMPLED_EDGES = 200_000
WEIGHT_GROUPS = 100


def survey(files: Mapping[str, EdgeFile], is_weighted: bool) -> Json:
    """Return the statistics of a graph whose splits are in these files.

    given_away: the share of validation edges that leak, because a training edge joins their entities in either
        direction. Without validation edges, it is the share of training edges whose entities another relation joins.
    weights: if the graph has any, the mean weights of equal groups of training edges, from the lightest group.
    """
    stride = 1 + files["train"].size // SAMPLED_EDGES
    train = _sample_pairs(files["train"], stride)
    if "valid" in files:
        is_leaked = np.isin(_sample_pairs(files["valid"], stride).pair_hashes(), train.pair_hashes())
    else:
        is_leaked = _shares_its_pair(train)
    statistics: Json = {"given_away": float(is_leaked.sum() / max(1, len(is_leaked)))}
    if is_weighted and train.size:
        groups = np.array_split(np.sort(train.weight), min(train.size, WEIGHT_GROUPS))
        statistics["weights"] = [float(group.mean(dtype=np.float64)) for group in groups]
    return statistics


def _shares_its_pair(edges: Edges) -> np.ndarray:
    """Return, for each distinct edge, whether another joins the same entities. Copies and reverses count as one."""
    _, distinct = np.unique(edges.lower_entity_first().hashes(), return_index=True)
    _, pair_of_edge, edges_of_pair = np.unique(edges.pair_hashes()[distinct], return_inverse=True, return_counts=True)
    return edges_of_pair[pair_of_edge] > 1


def _sample_pairs(file: EdgeFile, stride: int) -> Edges:
    """Return all edges of about one in `stride` pairs of entities, and the same pairs in every file.

    Entities are numbered at random, so choosing pairs by their numbers gives a random sample.
    """
    return Edges.join(edges.take(np.flatnonzero((edges.head ^ edges.tail) % stride == 0)) for edges in file.blocks())
