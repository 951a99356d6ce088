"""The defaults that follow from what a graph is like, each with its reason. All were chosen on validation edges."""

import math
from collections.abc import Iterator
from typing import Any

from workbench.families.embedding.graph_statistics import Traits
from workbench.families.embedding.settings import MODELS, WALKS, usual_loss
from workbench.store.files import Json
from workbench.units import counted

EDGES_IN_A_RUN = 3_300_000  # epochs × edges, within 10 to 100 epochs
FEWEST_EDGES_IN_A_RUN = 150_000  # more than 30 epochs only overfit, unless they are very short
SAMPLING = {"batch_negatives", "uniform_negatives"}
DENSE_DEGREE = 20  # from here on, there are edges enough for more epochs and negatives to pay
FEW_LOOPS, SELF_MARGIN = 0.001, 3.0
MOST_GIVEN_AWAY = 0.6
HEAVY_SHARE, EVEN_SHARE = 0.1, 0.02  # of all weight, on a hundredth of the edges
WALKS_IN_AN_EPOCH = 10_000  # at least, as far as ten from each node give so many

Choices = Iterator[tuple[str, Any, str]]  # a setting, its value, and a reason if the graph decided it


def apply(given: Json, graph: Traits) -> Json:
    """The settings that the rules choose and `given` leaves open, with `reasons`. A later rule overrides."""
    chosen, reasons = dict(given), dict[str, str]()
    for rule in (_weights, _walks) if given["model"] == WALKS else (_weights, _any_model, _products, _presets, _scale):
        for name, value, reason in rule(chosen, given, graph):
            if name not in given:
                earlier = reasons.get(name, "") if rule is _scale else ""
                chosen[name], reasons[name] = value, f"{earlier} {reason}".strip()
    return {**chosen, "reasons": {name: reason for name, reason in reasons.items() if reason}}


def _within(value: float, least: int, most: int) -> int:
    return min(max(round(value), least), most)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _has_product(chosen: Json) -> bool:
    return chosen["comparator"] == "dot" and chosen["loss"] == "softmax"


def _weights(chosen: Json, given: Json, graph: Traits) -> Choices:
    yield "weight_power", 1.0, ""
    if (share := graph.heaviest_share(1)) > HEAVY_SHARE:
        power = next((power for power in (0.5, 0.25) if graph.heaviest_share(power) <= EVEN_SHARE), 0.125)
        reason = f"A hundredth of the edges has {share:.0%} of the weight, and would drown the others."
        yield "weight_power", power, reason


def _any_model(chosen: Json, given: Json, graph: Traits) -> Choices:
    operator, comparator = MODELS[given["model"]]
    yield "operator", operator, ""
    yield "comparator", comparator, ""
    is_cosine = chosen["comparator"] == "cos"
    yield "loss", usual_loss(chosen["comparator"]), ""
    yield "margin", (0.2 if is_cosine else 1.0) if chosen["loss"] == "ranking" else None, ""
    yield "dim", 200 if graph.entities <= 100_000 and chosen["operator"] != "none" else 100, ""
    yield "epochs", _within(EDGES_IN_A_RUN / graph.edges, 10, 100), ""
    yield "lr", 0.1 if is_cosine else 0.5 if graph.is_small else 0.2, ""
    yield "relation_lr", chosen["lr"], ""
    yield "regularization", (0.01 if graph.is_small else 0.05) * _has_product(chosen), ""
    yield "global_embedding", False, ""
    yield "batch_negatives", 100, ""
    yield "uniform_negatives", 100, ""
    yield "cross_negatives", False, ""
    yield "lr_decay", False, ""
    has_all = graph.is_small and not SAMPLING & given.keys()
    yield "all_negatives", has_all, "The graph is small, so every entity serves as a negative." * has_all


def _products(chosen: Json, given: Json, graph: Traits) -> Choices:
    """For a dot product under the softmax, as in the default model. A given rate or sample is taken as it stands."""
    if not _has_product(chosen) or (chosen["operator"] == "none" and not graph.has_two_sides):
        return
    yield "lr_decay", "lr" not in given, ""
    if graph.rivals_itself and not SAMPLING & given.keys():
        yield "cross_negatives", True, "An entity is a candidate for its own links, so it serves as its own negative."
        if chosen["cross_negatives"] and graph.relations == 1 and graph.loops < FEW_LOOPS:
            yield "self_margin", SELF_MARGIN, "Next to no edge is a loop, so an entity must lose to others by a margin."
    if graph.is_small and graph.relations > 1:
        return
    yield "lr", 0.3, ""
    yield "relation_lr", chosen["lr"], ""
    yield "epochs", _within(EDGES_IN_A_RUN / graph.edges, 10, _within(FEWEST_EDGES_IN_A_RUN / graph.edges, 30, 100)), ""
    is_plain = chosen["operator"] in ("none", "diagonal", "complex_diagonal") and not chosen["global_embedding"]
    yield from (_two_sides if graph.has_two_sides and is_plain else _relations)(chosen, given, graph)


def _two_sides(chosen: Json, given: Json, graph: Traits) -> Choices:
    reason = "One relation joins two sides, so the vectors can say all that an operator could."
    yield "relation_lr", 0.0, reason * (chosen["operator"] != "none")
    yield _penalty(graph, 1.0, 0.35)


def _relations(chosen: Json, given: Json, graph: Traits) -> Choices:
    yield _penalty(graph, 0.3 if "preset" in given else 0.25, 0.1)
    if graph.relations > 1 and graph.given_away > MOST_GIVEN_AWAY and not graph.is_split_by_pairs:
        reason = (
            f"For {graph.given_away:.0%} of the edges, another joins the same two entities: that is worth learning."
        )
        yield "regularization", _rounded(chosen["regularization"] / 10), reason
    if graph.relations > 1 and graph.degree >= DENSE_DEGREE:
        reason = f"{_degree(graph)}, which is enough for longer training against more negatives to pay."
        yield "lr", 0.5, ""
        if "batch_negatives" not in given:
            yield "uniform_negatives", 400 if graph.edges < EDGES_IN_A_RUN / 6 else 200, reason
        yield "epochs", _within(1.8 * EDGES_IN_A_RUN / graph.edges, 10, 30), ""
    if "lr" not in given and (graph.relations == 1 or graph.degree >= DENSE_DEGREE):
        reason = "Many entities share each operator, which overfits less if it moves more slowly than they do."
        yield "relation_lr", 0.05, reason


def _penalty(graph: Traits, strength: float, most: float) -> tuple[str, float, str]:
    reason = f"{_degree(graph)}, and the fewer it has, the more its vector must be held back."
    return "regularization", _rounded(min(most, strength / math.sqrt(graph.degree))), reason


def _degree(graph: Traits) -> str:
    return f"An entity has {graph.degree:,.{int(graph.degree < 10)}f} edges on average"


def _presets(chosen: Json, given: Json, graph: Traits) -> Choices:
    values: Json = {"lr_decay": True, "cross_negatives": True} if "preset" in given else {}
    if given.get("preset") == "thorough":
        values |= {"dim": 400, "epochs": _within(2 * EDGES_IN_A_RUN / graph.edges, 14, 30)}
        values |= {"batch_negatives": 200, "uniform_negatives": 1000}
        if _has_product(chosen) and (graph.relations > 1 or chosen["operator"] == "none"):
            values |= {
                "lr": 0.3,
                "relation_lr": given.get("lr", 0.3),
                "regularization": 0.01 if graph.is_small else 0.09,
            }
    if given.get("preset") == "best":
        values |= {"dim": 1000, "epochs": _within(1.8 * EDGES_IN_A_RUN / graph.edges, 14, 50)}
        values |= {"uniform_negatives": 1200 if graph.degree >= DENSE_DEGREE else 300}
    yield from ((name, value, "") for name, value in values.items())


def _scale(chosen: Json, given: Json, graph: Traits) -> Choices:
    """Adagrad takes no notice of the weights' scale, but the penalty must keep its share of the loss."""
    if chosen["regularization"] and abs((mean := graph.mean_weight(chosen["weight_power"])) - 1) > 0.05:
        reason = f"It is multiplied by the mean weight in training, {mean:.3g}, to keep its share of the loss."
        yield "regularization", _rounded(chosen["regularization"] * mean), reason


def _walks(chosen: Json, given: Json, graph: Traits) -> Choices:
    values: Json = {"dim": 100, "epochs": 10, "lr": 0.05, "lr_decay": True, "regularization": 0.02, "init_scale": 0.01}
    values |= {"walk_length": 40, "window": 5, "p": 1.0, "q": 1.0, "batch_negatives": 0, "uniform_negatives": 16}
    values |= {"loss": "logistic", "margin": None, "relation_lr": 0.0, "all_negatives": False}
    values |= dict(zip(("operator", "comparator"), MODELS[WALKS], strict=True))
    yield from ((name, value, "") for name, value in values.items())
    yield "walks_per_node", (walks := _within(WALKS_IN_AN_EPOCH / graph.linked, 1, 10)), ""
    yield "epochs", 10, f"The graph has few nodes, so each epoch starts {walks} walks from every one." * (walks > 1)
    if alone := graph.entities - graph.linked:
        reason = f"No walk reaches the {counted(alone, 'node')} without a training edge: their vectors are zero."
        yield "comparator", "dot", reason
