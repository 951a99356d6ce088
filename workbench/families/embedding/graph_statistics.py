"""What a graph is like, as far as the defaults depend on it. All of it comes from the manifest."""

from dataclasses import dataclass
from statistics import fmean
from typing import Self

from workbench.graphs.layout import GraphFolder

FEW_ENTITIES = 1000  # up to here all entities are negatives, since a sample would repeat the answer


def trained_edges(graph: GraphFolder) -> int:
    """In an epoch. An undirected edge within one type is trained both ways."""
    mirrored = (r["edges"] for r in graph.manifest["relations"] if r["head"] == r["tail"] and not graph.directed)
    return graph.num_edges["train"] + sum(mirrored)


@dataclass(frozen=True)
class Traits:
    entities: int
    linked: int  # the entities that have a training edge
    edges: int  # in an epoch
    degree: float  # the mean of those that are linked
    relations: int
    has_two_sides: bool  # one relation, between two types
    rivals_itself: bool  # an entity is among the candidates for its own edges
    loops: float  # the share of edges that join an entity to itself
    given_away: float  # the share of held-out edges whose ends a training edge joins
    weights: list[float]  # the means of equal groups of edges, the heaviest last
    is_split_by_pairs: bool = False  # then `given_away` describes only the training edges

    @classmethod
    def of(cls, graph: GraphFolder) -> Self:
        """A graph that was imported without a survey counts as having even weights, and giving nothing away."""
        survey, relations = graph.manifest.get("survey", {}), graph.manifest["relations"]
        linked = max(1, sum(graph.manifest["degrees"][1:]))
        alike = any(relation["head"] == relation["tail"] for relation in relations)
        # Where every split is one that we make, it keeps pairs of entities together, and so nothing can leak.
        is_split_by_pairs = "valid" not in graph.num_edges and not any(
            file.get("split") == "test" for file in graph.manifest["report"]["files"]
        )
        return cls(
            entities=graph.num_entities,
            linked=linked,
            edges=max(1, trained_edges(graph)),
            degree=2 * max(1, graph.num_edges["train"]) / linked,
            relations=len(relations),
            has_two_sides=len(relations) == 1 and not alike,
            rivals_itself=alike and graph.directed and not graph.num_features,
            loops=graph.manifest["splits"]["train"]["self_loops"] / max(1, graph.num_edges["train"]),
            given_away=survey.get("given_away", 0.0),
            is_split_by_pairs=is_split_by_pairs,
            weights=survey["weights"] if any(survey.get("weights", ())) else [1.0],
        )

    @property
    def is_small(self) -> bool:
        return self.entities <= FEW_ENTITIES

    def mean_weight(self, power: float) -> float:
        return fmean(weight**power * (weight > 0) for weight in self.weights)

    def heaviest_share(self, power: float) -> float:
        """Of all weight, that of the heaviest hundredth of the edges."""
        return self.weights[-1] ** power / self.mean_weight(power) / 100
