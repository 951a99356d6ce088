"""Choose what a GNN's spec leaves open, from the graph's sizes alone.

`room` is the bytes of host memory that the run may use, and `init` is the model that it starts from, if any.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from workbench import extras
from workbench.errors import SpecError, suggest
from workbench.families.gnn.settings import Settings
from workbench.families.gnn.spec import GNN
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.models.model import Model
from workbench.models.plans import Plan, completed, disk_for_network, random_seed
from workbench.models.spec import constant_defaults
from workbench.store.files import Json
from workbench.units import MB

BASE_MEMORY = 500 * MB
LOADER_MEMORY = 80 * MB  # of each process that samples batches
FEW_NODES = 50_000  # up to here a graph counts as small
MOST_FULL_BATCH_EDGES = 2_000_000  # beyond this, one update an epoch is too slow a way to learn


class FeatureShape(NamedTuple):
    dim: int
    is_sparse: bool


def make_plan(spec: GNN, data: Graph, room: int, init: Model | None) -> Plan:
    graph = data._folder
    extras.require("gnn", "A graph neural network")
    features = _feature_shape(graph, init)
    settings = choose(spec, graph, features, room)
    weights = _count_weights(settings, features.dim)
    disk = disk_for_network(weights, 2 * weights, settings.epochs)  # Adam has two moments for each weight
    if init:
        disk += graph.num_entities * 4 * features.dim  # the run keeps a copy of the embedding's vectors
    return {
        "settings": vars(settings),
        "estimate": memory_estimate(settings, graph, features),
        "disk": disk,
        "remedy": "lower batch_size=, fanouts= or hidden=",
    }


def _feature_shape(graph: GraphFolder, init: Model | None) -> FeatureShape:
    """Describe the nodes' features, which are the vectors of `init` if that is given."""
    if init:
        if not (init.family.has_vectors and "dim" in init.settings):
            raise SpecError("For a GNN, init= must be a graph embedding, whose vectors become the nodes' features.")
        return FeatureShape(init.settings["dim"], is_sparse=False)
    if "features" not in graph.manifest:
        raise SpecError(
            "The nodes have no features. Pass features= to the reader, or train an embedding of this graph first "
            "and pass it as wb.train(graph, wb.GNN(), init=model)."
        )
    return FeatureShape(graph.manifest["features"]["dim"], graph.manifest["features"]["sparse"])


def choose(spec: GNN, graph: GraphFolder, features: FeatureShape, room: int) -> Settings:
    """Complete the spec. The run trains on the full graph if that is small enough and fits, and else on samples."""
    given: Json = {**spec._given(), "model": spec.model if isinstance(spec.model, str) else "custom"}
    given.setdefault("label", graph.manifest.get("targets", ["label"]))
    for name in given["label"] or [""]:
        _check_column(graph, name, "label")
    if spec.split:
        _check_column(graph, spec.split, "split")

    defaults = _full_batch_defaults(spec, graph, features)
    full_batch = Settings(**completed(defaults, given))
    asks_for_sampling = spec.fanouts or spec.batch_size or spec.loaders
    may_be_full_batch = graph.num_edges["train"] <= MOST_FULL_BATCH_EDGES and not asks_for_sampling
    if may_be_full_batch and memory_estimate(full_batch, graph, features) <= room:
        return full_batch
    defaults |= {"fanouts": [10] * full_batch.layers, "batch_size": 512}
    if graph.num_entities > FEW_NODES:
        defaults |= {"epochs": 20, "patience": 5}
    return Settings(**completed(defaults, given))


def _check_column(graph: GraphFolder, name: str, argument: str) -> None:
    columns = graph.manifest["labels"]
    if name not in columns:
        raise SpecError(
            f"The nodes have no column {name!r}. Pass a table as nodes=, and name its column with {argument}=. "
            f"{suggest(name, columns)}"
        )


def _full_batch_defaults(spec: GNN, graph: GraphFolder, features: FeatureShape) -> Json:
    is_small = graph.num_entities <= FEW_NODES
    heads = None
    if spec.model == "gat":
        heads = spec.heads or math.gcd(8, spec.hidden or 8)
    return constant_defaults(GNN) | {
        "seed": random_seed(),
        "split": "split" if "split" in graph.manifest["labels"] else None,  # the worker looks for one of another name
        "layers": len(spec.fanouts) if spec.fanouts else 2,
        "hidden": (heads or 8) * (8 if is_small else 16),
        "heads": heads,
        "dropout": 0.6 if is_small and features.is_sparse else 0.1,
        "weight_decay": 5e-4 if is_small else 0.0,
        "fanouts": None,
        "batch_size": None,
        "epochs": 500,
        "patience": 100,
    }


def memory_estimate(settings: Settings, graph: GraphFolder, features: FeatureShape) -> int:
    """Estimate the peak memory of a run, in bytes. Each constant is in bytes for each item that it multiplies."""
    nodes, edges = _batch_size(settings, graph)
    stays_sparse = features.is_sparse and settings.model != "custom"
    activations = settings.layers * (nodes + edges) * (20 * settings.hidden + 60)
    batch = nodes * features.dim * (4 if stays_sparse else 16) + activations
    fixed = graph.num_entities * (40 + 12 * len(settings.label)) + 24 * features.dim * settings.hidden
    return int(BASE_MEMORY + fixed + batch + settings.loaders * LOADER_MEMORY)


def _batch_size(settings: Settings, graph: GraphFolder) -> tuple[float, float]:
    """Estimate the nodes and the edges of one batch."""
    nodes, edges = graph.num_entities, 2 * graph.num_edges["train"]
    if not settings.fanouts or not settings.batch_size:
        return nodes, edges
    frontier: float = settings.batch_size
    reached: float = 0
    for fanout in settings.fanouts:
        frontier *= fanout if fanout > 0 else 4 * edges / nodes  # -1 takes all neighbours
        reached += frontier
    return min(nodes, reached), min(edges, reached)


def _count_weights(settings: Settings, features: int) -> int:
    """Return a lower bound on the weights: the classes are not counted yet, and a user's network is not built yet."""
    sizes = [features, *[settings.hidden] * (settings.layers - 1), len(settings.label)]
    matrices_per_layer = {"custom": 0, "sage": 2}.get(settings.model, 1)
    return matrices_per_layer * sum(inputs * outputs for inputs, outputs in pairwise(sizes))
