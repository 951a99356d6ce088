"""How runs that were planned without `validation_version` validate, so that resuming one keeps its meaning.

Such a run must not validate on edges that it has trained on, and its epochs must stay comparable with each other.
"""

from collections.abc import Iterator

import numpy as np

from workbench.families.embedding.graph_statistics import trained_edges
from workbench.families.embedding.settings import Settings
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.store import StoredGraph

LOTS = 2**22


def hold_out_triples(graph: StoredGraph, count: int) -> EdgeSource:
    """Each triple draws a lot. The highest at each entity and relation stays, and the lowest others are held out."""
    blocks = graph.edge_file("train").blocks

    def lots_of(edges: Edges) -> np.ndarray:
        return (edges.from_lower_end().hashes() >> np.uint64(42)).astype(np.int32)

    at_entity, at_relation = np.zeros(graph.num_entities, np.int32), np.zeros(len(graph.relation_names), np.int32)
    for edges in blocks():
        for highest, index in ((at_entity, edges.head), (at_entity, edges.tail), (at_relation, edges.relation)):
            np.maximum.at(highest, index, lots_of(edges))

    def spare_lots(edges: Edges) -> np.ndarray:
        lowest_top = np.minimum(np.minimum(at_entity[edges.head], at_entity[edges.tail]), at_relation[edges.relation])
        return np.where(lots_of(edges) < lowest_top, lots_of(edges), LOTS)

    histogram = sum(np.bincount(spare_lots(edges), minlength=LOTS + 1) for edges in blocks())
    spare_below = np.cumsum(np.asarray(histogram)[:-1])
    wanted = np.ceil(count * min(1, spare_below[-1] / count))
    cut = min(int(np.searchsorted(spare_below, wanted)) + 1, LOTS)

    def held_out() -> Iterator[Edges]:
        return (edges.take(spare_lots(edges) < cut) for edges in blocks())

    return held_out


def sample_for(graph: StoredGraph, settings: Settings, rng: np.random.Generator) -> tuple[int, np.ndarray | None]:
    """How many edges to rank; and, above 100,000 entities, the sorted sample of entities to rank them among."""
    sample = None
    if graph.num_entities > 100_000:
        shares = [min(count, max(1000, 20_000 * count // graph.num_entities)) for count in graph.counts]
        drawn = zip(graph.starts, graph.counts, shares, strict=False)
        sample = np.sort(np.concatenate([start + rng.choice(count, share, False) for start, count, share in drawn]))
    candidates = graph.num_entities if sample is None else len(sample)
    negatives = candidates if settings.all_negatives is True else settings.candidates
    return int(min(max(0.1 * 3 * trained_edges(graph) * negatives / candidates, 500), 5000)), sample
