"""Validation for runs that were planned without a `validation_version`, so that resuming one keeps its meaning.

Such a run must not validate on edges that it has trained on, and its epochs must stay comparable with each other.
So nothing here may change what it chooses.
"""

from collections.abc import Iterator

import numpy as np

from workbench.families.embedding.graph_statistics import trained_edges
from workbench.families.embedding.settings import Settings
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.store import StoredGraph

PRIORITY_BITS = 22
NUM_PRIORITIES = 2**PRIORITY_BITS
MOST_UNSAMPLED_ENTITIES = 100_000


def hold_out_triples(graph: StoredGraph, count: int) -> EdgeSource:
    """Choose about `count` training edges to hold out.

    Each triple gets a pseudo-random priority from its hash. The one with the highest priority at each entity and
    relation stays in training. The others are spare, and those of them with the lowest priorities are held out.
    """
    blocks = graph.edge_file("train").blocks
    highest_of_entity = np.zeros(graph.num_entities, np.int32)
    highest_of_relation = np.zeros(len(graph.relation_names), np.int32)
    for edges in blocks():
        priorities = _priorities(edges)
        np.maximum.at(highest_of_entity, edges.head, priorities)
        np.maximum.at(highest_of_entity, edges.tail, priorities)
        np.maximum.at(highest_of_relation, edges.relation, priorities)

    def spare_priorities(edges: Edges) -> np.ndarray:
        """Return each edge's priority, or NUM_PRIORITIES, which is above all, if it must stay in training."""
        priorities = _priorities(edges)
        limits = np.minimum(highest_of_entity[edges.head], highest_of_entity[edges.tail])
        limits = np.minimum(limits, highest_of_relation[edges.relation])
        return np.where(priorities < limits, priorities, NUM_PRIORITIES)

    histogram = np.zeros(NUM_PRIORITIES + 1, np.int64)
    for edges in blocks():
        histogram += np.bincount(spare_priorities(edges), minlength=NUM_PRIORITIES + 1)
    spare_up_to = np.cumsum(histogram[:-1])  # for each priority, the spare edges that have it or a lower one
    wanted = np.ceil(count * min(1, spare_up_to[-1] / count))
    cutoff = min(int(np.searchsorted(spare_up_to, wanted)) + 1, NUM_PRIORITIES)

    def held_out() -> Iterator[Edges]:
        return (edges.take(spare_priorities(edges) < cutoff) for edges in blocks())

    return held_out


def _priorities(edges: Edges) -> np.ndarray:
    return (edges.lower_entity_first().hashes() >> np.uint64(64 - PRIORITY_BITS)).astype(np.int32)


def sample_candidates(graph: StoredGraph, rng: np.random.Generator) -> np.ndarray | None:
    """Draw the sorted sample of entities that a large graph's edges are ranked among. None means all entities."""
    if graph.num_entities <= MOST_UNSAMPLED_ENTITIES:
        return None
    samples = []
    for type_start, type_size in zip(graph.starts, graph.counts, strict=False):
        sample_size = min(type_size, max(1000, 20_000 * type_size // graph.num_entities))
        samples.append(type_start + rng.choice(type_size, sample_size, replace=False))
    return np.sort(np.concatenate(samples))


def edges_to_rank(graph: StoredGraph, settings: Settings, sample: np.ndarray | None) -> int:
    """Return how many edges can be ranked in about a tenth of an epoch's work, within 500 to 5,000."""
    candidates = graph.num_entities if sample is None else len(sample)
    negatives = candidates if settings.all_negatives is True else settings.candidates
    affordable = 0.1 * 3 * trained_edges(graph) * negatives / candidates
    return int(min(max(affordable, 500), 5000))
