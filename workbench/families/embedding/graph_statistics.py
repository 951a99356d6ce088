"""The statistics of a graph that an embedding's defaults depend on. All of them come from the graph's manifest.

Its "survey" holds what the import estimated from a sample of the edges: their weights, and how many of them leak.
A held-out edge leaks if a training edge joins the same two entities.
"""

from dataclasses import dataclass
from statistics import fmean
from typing import Self

from workbench.graphs.layout import GraphFolder

FEW_ENTITIES = 1000  # up to here a graph is "small"
DENSE_DEGREE = 20  # from here on, wider vectors and more negatives improve the model


def trained_edges(graph: GraphFolder) -> int:
    """Count the edges of an epoch. An undirected edge within one type counts twice, since it is trained both ways."""
    edges = graph.num_edges["train"]
    if not graph.directed:
        relations = graph.manifest["relations"]
        edges += sum(relation["edges"] for relation in relations if relation["head"] == relation["tail"])
    return edges


@dataclass(frozen=True)
class GraphStatistics:
    entities: int
    linked: int  # the entities that have a training edge
    edges: int  # in an epoch
    degree: float  # the mean degree of the linked entities
    relations: int
    is_bipartite: bool  # it has one relation, between two types
    is_own_candidate: bool  # a head may be ranked as a tail of its own edges, and the reverse
    loop_share: float  # the share of edges that join an entity to itself
    leaked_share: float  # the share of held-out edges whose head and tail a training edge joins too
    weights: list[float]  # the mean weights of up to 100 equally large groups of edges, the heaviest last
    is_split_by_pairs: bool = False  # no pair is in two splits; `leaked_share` is then of the training edges
    is_cells: bool = False

    @classmethod
    def of(cls, graph: GraphFolder) -> Self:
        """Read the statistics. A graph imported without a survey counts as having even weights and no leaks."""
        survey, relations = graph.manifest["survey"], graph.manifest["relations"]
        linked = max(1, sum(graph.manifest["degrees"][1:]))  # a histogram, whose first bin is the degree 0
        training_edges = max(1, graph.num_edges["train"])
        has_relation_within_a_type = any(relation["head"] == relation["tail"] for relation in relations)
        # Where every split is one that we make, it keeps pairs of entities together, and so nothing can leak.
        is_split_by_pairs = "valid" not in graph.num_edges and not any(
            file.get("split") == "test" for file in graph.manifest["report"]["files"]
        )
        return cls(
            entities=graph.num_entities,
            linked=linked,
            edges=max(1, trained_edges(graph)),
            degree=2 * training_edges / linked,
            relations=len(relations),
            is_bipartite=len(relations) == 1 and not has_relation_within_a_type,
            is_own_candidate=has_relation_within_a_type and graph.directed and not graph.num_features,
            loop_share=graph.manifest["splits"]["train"]["self_loops"] / training_edges,
            leaked_share=survey.get("given_away", 0.0),
            is_split_by_pairs=is_split_by_pairs,
            is_cells="cells" in graph.manifest,
            weights=survey["weights"] if any(survey.get("weights", ())) else [1.0],
        )

    @property
    def is_small(self) -> bool:
        return self.entities <= FEW_ENTITIES

    @property
    def is_dense(self) -> bool:
        return self.degree >= DENSE_DEGREE

    def mean_weight(self, power: float) -> float:
        """Return the mean of the weights raised to a power. A weight of 0 stays 0, even to the power 0."""
        return fmean(weight**power if weight > 0 else 0.0 for weight in self.weights)

    def heaviest_share(self, power: float) -> float:
        """Return the share of all weight that the heaviest hundredth of the edges has, with weights to a power."""
        return self.weights[-1] ** power / self.mean_weight(power) / 100
