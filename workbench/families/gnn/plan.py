"""Choose what a GNN's spec leaves open, from the graph's sizes alone."""

import math
from itertools import pairwise

from workbench import extras
from workbench.errors import SpecError, suggest
from workbench.families.gnn.spec import GNN
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.models.model import Model
from workbench.models.plans import Plan, completed, disk_for_network, random_seed
from workbench.models.spec import constant_defaults
from workbench.store.files import Json
from workbench.units import MB

BASE_MEMORY, LOADER_MEMORY = 500 * MB, 80 * MB
MOST_FULL_BATCH_EDGES = 2_000_000  # beyond this, one update an epoch is too slow a way to learn


def make_plan(spec: GNN, data: Graph, room: int, init: Model | None) -> Plan:
    graph = data._folder
    extras.require("gnn", "A graph neural network")
    if init and not (init.family.has_vectors and "dim" in init.settings):
        raise SpecError("For a GNN, init= must be a graph embedding, whose vectors become the nodes' features.")
    if not init and "features" not in graph.manifest:
        raise SpecError(
            "The nodes have no features. Pass features= to the reader, or train an embedding of this graph first "
            "and pass it as wb.train(graph, wb.GNN(), init=model)."
        )
    features = {"dim": init.settings["dim"], "sparse": False} if init else graph.manifest["features"]
    settings = choose(spec, graph, features, room)
    weights, copied = _weights(settings, features["dim"]), bool(init) * graph.num_entities * 4 * features["dim"]
    return {
        "settings": settings,
        "estimate": memory_estimate(settings, graph, features),
        "disk": disk_for_network(weights, 2 * weights, settings["epochs"]) + copied,
        "remedy": "lower batch_size=, fanouts= or hidden=",
    }


def choose(spec: GNN, graph: GraphFolder, features: Json, room: int) -> Json:
    given: Json = {**spec._given(), "model": spec.model if isinstance(spec.model, str) else "custom"}
    columns = graph.manifest["labels"]
    given.setdefault("label", graph.manifest.get("targets", ["label"]))
    labels = [("label", name) for name in given["label"] or [""]]
    for argument, name in labels + [("split", spec.split)] * bool(spec.split):
        if name not in columns:
            raise SpecError(
                f"The nodes have no column {name!r}. Pass a table as nodes=, and name its column with {argument}=. "
                f"{suggest(name, columns)}"
            )
    is_small, is_gat = graph.num_entities <= 50_000, spec.model == "gat"
    layers = given.get("layers", len(spec.fanouts or (0, 0)))
    heads = given.get("heads", math.gcd(8, spec.hidden or 8)) if is_gat else None
    chosen = constant_defaults(GNN) | {
        "seed": random_seed(),
        "split": "split" if "split" in columns else None,  # the worker looks for one under another title
        "layers": layers,
        "hidden": (heads or 8) * (8 if is_small else 16),
        "heads": heads,
        "dropout": 0.6 if is_small and features["sparse"] else 0.1,
        "weight_decay": 5e-4 * is_small,
        "fanouts": None,
        "batch_size": None,
        "epochs": 500,
        "patience": 100,
    }
    whole = completed(chosen, given)
    is_sampled = spec.fanouts or spec.batch_size or spec.loaders
    may_be_whole = graph.num_edges["train"] <= MOST_FULL_BATCH_EDGES and not is_sampled
    if may_be_whole and memory_estimate(whole, graph, features) <= room:
        return whole
    sampled = {"fanouts": [10] * layers, "batch_size": 512, **({} if is_small else {"epochs": 20, "patience": 5})}
    return completed({**chosen, **sampled}, given)


def memory_estimate(settings: Json, graph: GraphFolder, features: Json) -> int:
    nodes, edges = graph.num_entities, 2 * graph.num_edges["train"]
    if settings["fanouts"]:
        frontier, reached = settings["batch_size"], 0
        for fanout in settings["fanouts"]:
            frontier *= fanout if fanout > 0 else 4 * edges / nodes
            reached += frontier
        nodes, edges = min(nodes, reached), min(edges, reached)
    is_sparse = features["sparse"] and settings["model"] != "custom"
    activations = settings["layers"] * (nodes + edges) * (20 * settings["hidden"] + 60)
    batch = nodes * features["dim"] * (4 if is_sparse else 16) + activations
    fixed = graph.num_entities * (40 + 12 * len(settings["label"])) + 24 * features["dim"] * settings["hidden"]
    return int(BASE_MEMORY + fixed + batch + settings["loaders"] * LOADER_MEMORY)


def _weights(settings: Json, features: int) -> int:
    """At least: the classes are not counted yet, and a user's own network is not built yet."""
    sizes = [features, *[settings["hidden"]] * (settings["layers"] - 1), len(settings["label"])]
    matrices = {"custom": 0, "sage": 2}.get(settings["model"], 1)
    return matrices * sum(inputs * outputs for inputs, outputs in pairwise(sizes))
