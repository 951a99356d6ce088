"""Which set of tuned defaults applies to a model on a graph. The learning rates and the other defaults depend on it."""

from enum import Enum, auto

from workbench.families.embedding.graph_statistics import GraphStatistics
from workbench.families.embedding.settings import SCALING_OPERATORS, WALKS
from workbench.store.files import Json


class Regime(Enum):
    WALKS = auto()  # trained on random walks
    GENERAL = auto()  # any model that none of the others covers
    # The others are for a dot product under the softmax, as in the default model.
    SMALL_MULTI_RELATIONAL = auto()  # a small graph with several relations
    BIPARTITE = auto()  # one relation between two types, no global embedding, and at most a diagonal operator
    RELATIONAL = auto()  # any other graph

    @property
    def is_tuned_dot_product(self) -> bool:
        return self not in (Regime.WALKS, Regime.GENERAL)


def is_softmax_of_dot_product(settings: Json) -> bool:
    return settings["comparator"] == "dot" and settings["loss"] == "softmax"


def regime_of(settings: Json, graph: GraphStatistics) -> Regime:
    """Classify settings that have their `model`, `operator`, `comparator`, `loss` and `global_embedding`."""
    if settings["model"] == WALKS:
        return Regime.WALKS
    if graph.is_cells:  # their family has tuned defaults of its own
        return Regime.GENERAL
    if not is_softmax_of_dot_product(settings) or (settings["operator"] == "none" and not graph.is_bipartite):
        return Regime.GENERAL
    if graph.is_small and graph.relations > 1:
        return Regime.SMALL_MULTI_RELATIONAL
    only_scales = settings["operator"] in ("none", *SCALING_OPERATORS)
    if graph.is_bipartite and only_scales and not settings["global_embedding"]:
        return Regime.BIPARTITE
    return Regime.RELATIONAL


def has_thorough_tuning(settings: Json, graph: GraphStatistics) -> bool:
    """Say whether the preset "thorough" is given, and has tuned learning rates and regularization for this model."""
    if settings.get("preset") != "thorough" or not is_softmax_of_dot_product(settings):
        return False
    return graph.relations > 1 or settings["operator"] == "none"
