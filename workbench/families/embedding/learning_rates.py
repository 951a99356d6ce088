"""The one place that decides an embedding's learning rates, and whether they decay.

`lr` is for the entities' vectors, and `relation_lr` for the operators and global embeddings. In each epoch the trainer
multiplies both by `Settings.rate_factor`. All defaults were chosen on validation edges.

A regime is the set of tuned defaults that applies, by the kind of model and of graph: for random walks, a bipartite
graph, a relational graph and so on. The preset "thorough" has values of its own for some models.
"""

from dataclasses import dataclass

from workbench.families.embedding.graph_statistics import GraphStatistics
from workbench.families.embedding.regimes import Regime, has_thorough_tuning, regime_of
from workbench.families.embedding.settings import Settings
from workbench.models.advice import lowered
from workbench.store.files import Json

SAFE_LR = 0.1  # at most this is advised after diverging
# Adagrad's first update moves each parameter by the whole rate. At a rate near the operators' own size, that would
# erase the start that all relations share, through which each learns from the edges of the others.
RELATION_LR = 0.05


@dataclass(frozen=True)
class LearningRates:
    lr: float
    relation_lr: float
    relation_lr_reason: str  # for the user, if the graph decided `relation_lr`
    lr_decay: bool
    # Whether the rates fall over the default number of epochs, whatever `epochs` is. Then a run that is resumed with
    # more epochs is the very run that had them from the start. Otherwise they fall over `epochs`.
    decays_over_default_epochs: bool


def default_learning_rates(settings: Json, graph: GraphStatistics) -> LearningRates:
    """Decide the default rates and their decay from the graph, the preset and the way in which an edge is scored."""
    regime = regime_of(settings, graph)
    is_thorough = has_thorough_tuning(settings, graph)
    lr = 0.3 if is_thorough else _default_lr(regime, settings, graph)

    relation_lr, reason = lr, ""
    if regime is Regime.WALKS:
        relation_lr = 0.0
    elif regime is Regime.BIPARTITE and not is_thorough:
        relation_lr = 0.0
        if settings["operator"] != "none":
            reason = "The graph is bipartite with one relation, so the vectors can say all that an operator could."
    elif regime is Regime.RELATIONAL and not is_thorough:
        relation_lr = RELATION_LR

    has_preset = "preset" in settings
    lr_decay = has_preset or regime is not Regime.GENERAL
    return LearningRates(lr, relation_lr, reason, lr_decay, regime.is_tuned_dot_product and not has_preset)


def _default_lr(regime: Regime, settings: Json, graph: GraphStatistics) -> float:
    if regime is Regime.WALKS:
        return 0.05
    if regime is Regime.RELATIONAL and graph.relations > 1:
        return 0.5
    if regime in (Regime.RELATIONAL, Regime.BIPARTITE):
        return 0.3
    if settings["comparator"] == "cos":
        return 0.1
    return 0.5 if graph.is_small else 0.2


def relation_lr_in_proportion(settings: Settings, new_lr: float) -> float:
    """Return the `relation_lr` for a run that is resumed with another `lr`, if the user never gave one."""
    return settings.relation_lr / settings.lr * new_lr


def after_diverging(settings: Json) -> Json:
    """Return lower learning rates to resume with. `relation_lr` is left out where it will follow `lr` anyway."""
    changes = {"lr": lowered(settings["lr"], SAFE_LR)}
    if settings["relation_lr"] not in (0, settings["lr"]):
        changes["relation_lr"] = lowered(settings["relation_lr"], SAFE_LR)
    return changes
