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


@dataclass(frozen=True)
class LearningRates:
    lr: float
    relation_lr: float
    relation_lr_reason: str  # for the user, if the graph decided `relation_lr`
    lr_decay: bool
    # Whether the rates fall over the default number of epochs, whatever `epochs` is. Then a run that is resumed with
    # more epochs is the very run that had them from the start. Otherwise they fall over `epochs`.
    decays_over_default_epochs: bool


def choose_learning_rates(given: Json, settings: Json, graph: GraphStatistics) -> LearningRates:
    """Decide the learning rates and their decay.

    `given` has the user's settings. `settings` has those and the chosen operator, comparator and loss.

    A given value is always kept. A given `lr` is also taken as it stands, even if it equals the default: it does not
    decay, and it is the operators' learning rate too, unless those are not trained at all.
    """
    regime = regime_of(settings, graph)
    is_thorough = has_thorough_tuning(settings, graph)
    lr = given.get("lr", 0.3 if is_thorough else _default_lr(regime, settings, graph))

    reason = ""
    if "relation_lr" in given:
        relation_lr = given["relation_lr"]
    elif is_thorough:
        relation_lr = lr
    elif regime is Regime.WALKS:
        relation_lr = 0.0
    elif regime is Regime.BIPARTITE:
        relation_lr = 0.0
        if settings["operator"] != "none":
            reason = "The graph is bipartite with one relation, so the vectors can say all that an operator could."
    elif regime is Regime.RELATIONAL and "lr" not in given and (graph.relations == 1 or graph.is_dense):
        relation_lr = 0.05
        reason = "Many entities share each operator, which overfits less if it moves more slowly than they do."
    else:
        relation_lr = lr

    decays_over_default_epochs = False
    if "lr_decay" in given:
        lr_decay = given["lr_decay"]
    elif "preset" in given or regime is Regime.WALKS:
        lr_decay = True
    else:
        lr_decay = regime.is_tuned_dot_product and "lr" not in given
        decays_over_default_epochs = lr_decay
    return LearningRates(lr, relation_lr, reason, lr_decay, decays_over_default_epochs)


def _default_lr(regime: Regime, settings: Json, graph: GraphStatistics) -> float:
    if regime is Regime.WALKS:
        return 0.05
    if regime is Regime.RELATIONAL and graph.relations > 1 and graph.is_dense:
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
