"""The defaults that follow from a graph's statistics, each with its reason. All were chosen on validation edges.

Rules are applied in order, from the general to the special, and a later one overrides an earlier one. No rule
overrides what the user gave. The learning rates are decided in `learning_rates`.

A setting that is given changes no other. So a default depends only on the graph, the preset and the way in which an
edge is scored: the model, with its operator, comparator, loss and global embedding. The two exceptions each come with
a reason: the penalty follows `weight_power`, and given `epochs` are all run.

A regime is the set of tuned defaults that applies, by the kind of model and of graph: for random walks, a bipartite
graph, a relational graph and so on. The preset "thorough" has values of its own for some models.
"""

from typing import Any

from workbench.families.embedding.graph_statistics import GraphStatistics
from workbench.families.embedding.learning_rates import default_learning_rates
from workbench.families.embedding.regimes import Regime, has_thorough_tuning, is_softmax_of_dot_product, regime_of
from workbench.families.embedding.settings import MODELS, SCALING_OPERATORS, WALKS, usual_loss
from workbench.store.files import Json
from workbench.units import counted

EDGES_IN_A_RUN = 3_300_000  # epochs × edges, within 10 to 100 epochs
EDGES_IN_A_WIDE_RUN = 4_400_000
FEWEST_EDGES_IN_A_RUN = 150_000  # more than 30 epochs only overfit, unless they are very short
FEW_LOOPS = 0.001  # a share of the edges
FEW_LEAKS = 0.05  # a share of the validation edges
MOST_EDGES_FOR_WIDE_VECTORS = 550_000  # with more, the time of a run matters more
SELF_MARGIN = 3.0  # added to the score of an entity with itself, where it is its own negative
# The size of an operator that scales, at the start. It is about what training ends with. From 1, the identity, a slow
# operator never comes to turn any coordinate round, and each entity then ranks itself above its true answers.
OPERATOR_SCALE = 0.4
WIDE_OPERATOR_SCALE = 0.25  # with wide vectors, training ends with smaller operators
# Shares of all weight that lie on the heaviest hundredth of the edges:
HEAVY_SHARE = 0.1  # above this, the weights are evened out
EVEN_SHARE = 0.02  # until they are down to this
WALKS_IN_AN_EPOCH = 10_000  # the aim, within 1 to 10 walks from each node


class Choices:
    """The settings so far: those that were given, and the rules' defaults for the others."""

    def __init__(self, given: Json) -> None:
        self.given = given
        self.settings = dict(given)
        self.defaults: Json = {}  # the latest that a rule has proposed, also for the settings that were given
        self.reasons: dict[str, str] = {}

    def propose(self, name: str, value: Any, reason: str = "") -> None:
        """Take a default, unless the setting was given. `reason` is for the user, where the graph decided it."""
        self.defaults[name] = value
        if name not in self.given:
            self.settings[name] = value
            self.reasons[name] = reason

    def propose_all(self, **values: Any) -> None:
        for name, value in values.items():
            self.propose(name, value)


def apply(given: Json, graph: GraphStatistics) -> Json:
    """Return the given settings with the defaults that the rules choose, and with their `reasons`."""
    choices = Choices(given)
    _even_out_weights(choices, graph)
    is_walks = given["model"] == WALKS
    if is_walks:
        _for_walks(choices, graph)
    else:
        _choose_scoring(choices)
    rates = default_learning_rates(choices.settings, graph)
    choices.propose_all(lr=rates.lr, lr_decay=rates.lr_decay)
    choices.propose("relation_lr", rates.relation_lr, rates.relation_lr_reason)
    if not is_walks:
        _for_any_model(choices, graph)
        _for_dot_products(choices, graph)
        _for_presets(choices, graph)
        _scale_penalty(choices, graph)
    if rates.decays_over_default_epochs:
        choices.propose("decay_epochs", choices.defaults["epochs"])
    _choose_patience(choices, graph)
    return {**choices.settings, "reasons": {name: reason for name, reason in choices.reasons.items() if reason}}


def _even_out_weights(choices: Choices, graph: GraphStatistics) -> None:
    """Choose `weight_power`: below 1 if the heaviest edges would dominate the loss."""
    choices.propose("weight_power", 1.0)
    share = graph.heaviest_share(1)
    if share > HEAVY_SHARE:
        power = next((power for power in (0.5, 0.25) if graph.heaviest_share(power) <= EVEN_SHARE), 0.125)
        reason = f"A hundredth of the edges has {share:.0%} of the weight, and would drown the others."
        choices.propose("weight_power", power, reason)


def _choose_scoring(choices: Choices) -> None:
    """Choose how an edge is scored, and the loss. The other rules depend on these."""
    settings = choices.settings
    operator, comparator = MODELS[settings["model"]]
    choices.propose_all(operator=operator, comparator=comparator, global_embedding=False, margin=None)
    choices.propose("loss", usual_loss(settings["comparator"]))
    if settings["loss"] == "ranking":
        choices.propose("margin", 0.2 if settings["comparator"] == "cos" else 1.0)


def _for_any_model(choices: Choices, graph: GraphStatistics) -> None:
    settings = choices.settings
    choices.propose("dim", 200 if graph.entities <= 100_000 and settings["operator"] != "none" else 100)
    choices.propose("epochs", _clamped(EDGES_IN_A_RUN / graph.edges, 10, 100))
    choices.propose("regularization", 0.0)
    if is_softmax_of_dot_product(settings):
        choices.propose("regularization", 0.01 if graph.is_small else 0.05)
    choices.propose_all(batch_negatives=100, uniform_negatives=100, cross_negatives=False, all_negatives=False)


def _for_dot_products(choices: Choices, graph: GraphStatistics) -> None:
    """Tune a dot product under the softmax, as in the default model."""
    regime = regime_of(choices.settings, graph)
    if not regime.is_tuned_dot_product:
        return
    if graph.is_own_candidate:
        reason = "An entity is a candidate for its own links, so it serves as its own negative."
        choices.propose("cross_negatives", True, reason)
        if choices.settings["cross_negatives"] and graph.relations == 1 and graph.loop_share < FEW_LOOPS:
            reason = "Next to no edge is a loop, so an entity must lose to others by a margin."
            choices.propose("self_margin", SELF_MARGIN, reason)
    if regime is Regime.SMALL_MULTI_RELATIONAL:
        return
    most_epochs = _clamped(FEWEST_EDGES_IN_A_RUN / graph.edges, 30, 100)
    choices.propose("epochs", _clamped(EDGES_IN_A_RUN / graph.edges, 10, most_epochs))
    if regime is Regime.BIPARTITE:
        _penalty_by_degree(choices, graph, strength=2.1, power=2 / 3, most=0.4)
        return
    _penalty_by_degree(choices, graph, strength=0.3 if "preset" in choices.given else 0.25, power=1 / 2, most=0.1)
    scale = OPERATOR_SCALE
    if graph.relations > 1 and graph.is_dense:
        reason = f"{_degree_in_words(graph)}, which is enough for a larger model to pay."
        choices.propose("uniform_negatives", 200, reason)
        if graph.edges <= MOST_EDGES_FOR_WIDE_VECTORS and choices.settings["operator"] in SCALING_OPERATORS:
            choices.propose("dim", 400, reason)
            choices.propose("epochs", _clamped(EDGES_IN_A_WIDE_RUN / graph.edges, 10, most_epochs))
            scale = WIDE_OPERATOR_SCALE
    if choices.settings["model"] in ("complex", "distmult"):  # a config of PyTorch-BigGraph's starts as it does there
        choices.propose("operator_scale", scale)


def _penalty_by_degree(choices: Choices, graph: GraphStatistics, strength: float, power: float, most: float) -> None:
    """Propose a regularization of `strength` / degree ** `power`, capped at `most`, and less where edges leak."""
    reason = f"{_degree_in_words(graph)}, and the fewer it has, the more its vector must be held back."
    if graph.relations > 1 and graph.leaked_share >= FEW_LEAKS and not graph.is_split_by_pairs:
        unleaked = 1 - graph.leaked_share
        strength *= max(0.1, unleaked**2 if graph.is_dense else unleaked)
        reason += f" For {graph.leaked_share:.0%} of the edges, another joins the same pair: that is worth learning."
    choices.propose("regularization", _two_digits(min(most, strength / graph.degree**power)), reason)


def _for_presets(choices: Choices, graph: GraphStatistics) -> None:
    preset = choices.given.get("preset")
    if preset == "thorough":
        epochs = _clamped(2 * EDGES_IN_A_RUN / graph.edges, 14, 30)
        choices.propose_all(dim=400, epochs=epochs, cross_negatives=True, batch_negatives=200, uniform_negatives=1000)
        if has_thorough_tuning(choices.settings, graph):
            choices.propose("regularization", 0.01 if graph.is_small else 0.09)
    elif preset == "best":
        epochs = _clamped(1.8 * EDGES_IN_A_RUN / graph.edges, 14, 50)
        negatives = 1200 if graph.is_dense else 300
        choices.propose_all(dim=1000, epochs=epochs, cross_negatives=True, uniform_negatives=negatives)


def _scale_penalty(choices: Choices, graph: GraphStatistics) -> None:
    """Multiply the regularization by the mean edge weight, so that it keeps its share of the loss.

    The learning rate needs no such change, since Adagrad ignores the scale of the loss.
    """
    penalty = choices.settings["regularization"]
    if not penalty:
        return
    mean = graph.mean_weight(choices.settings["weight_power"])
    if abs(mean - 1) > 0.05:
        earlier = choices.reasons.get("regularization", "")
        reason = (
            f"{earlier} It is multiplied by the mean weight in training, {mean:.3g}, to keep its share of the loss."
        )
        choices.propose("regularization", _two_digits(penalty * mean), reason.strip())


def _choose_patience(choices: Choices, graph: GraphStatistics) -> None:
    """Stop early, except under a falling rate: that gains most in its last epochs, so a pause is no reason to stop."""
    if choices.defaults["lr_decay"] or graph.is_cells:
        choices.propose("patience", None)
    elif "epochs" in choices.given:
        choices.propose("patience", None, "Since epochs= is given, all of them are run.")
    else:
        choices.propose("patience", max(4, choices.settings["epochs"] // 4))


def _for_walks(choices: Choices, graph: GraphStatistics) -> None:
    choices.propose_all(dim=100, epochs=10, regularization=0.02, init_scale=0.01)
    choices.propose_all(walk_length=40, window=5, p=1.0, q=1.0)
    choices.propose_all(batch_negatives=0, uniform_negatives=16, all_negatives=False)
    operator, comparator = MODELS[WALKS]
    choices.propose_all(operator=operator, comparator=comparator, global_embedding=False, loss="logistic", margin=None)
    walks = _clamped(WALKS_IN_AN_EPOCH / graph.linked, 1, 10)
    choices.propose("walks_per_node", walks)
    if walks > 1:
        choices.propose("epochs", 10, f"The graph has few nodes, so each epoch starts {walks} walks from every one.")
    if isolated := graph.entities - graph.linked:
        reason = f"No walk reaches the {counted(isolated, 'node')} without a training edge: their vectors are zero."
        choices.propose("comparator", comparator, reason)


def _clamped(value: float, least: int, most: int) -> int:
    return min(max(round(value), least), most)


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _degree_in_words(graph: GraphStatistics) -> str:
    decimals = 1 if graph.degree < 10 else 0
    return f"An entity has {graph.degree:,.{decimals}f} edges on average"
