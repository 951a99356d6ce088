"""Choose what a GNN's spec leaves open, from the graph's sizes alone.

`room` is the bytes of host memory that the run may use, and `init` is the model that it starts from, if any.
"""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from workbench import extras
from workbench.errors import SpecError, suggest
from workbench.families.gnn.link_model import LinkModel
from workbench.families.gnn.link_plan import plan_links
from workbench.families.gnn.settings import BASE_MEMORY, FEW_NODES, Settings, steps_that_fit
from workbench.families.gnn.spec import GNN
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.models.model import Model
from workbench.models.plans import Plan, completed, disk_for_network, random_seed
from workbench.models.spec import constant_defaults
from workbench.store.files import Json
from workbench.units import MB

LOADER_MEMORY = 80 * MB  # of each process that samples batches
MOST_FULL_BATCH_EDGES = 2_000_000  # beyond this, one update an epoch is too slow a way to learn
PATH_SIZES = ((32, 256), (32, 128), (16, 128), (16, 64), (8, 64), (8, 32))  # the most paths and their width
PATHS_ONLY = ("most_paths", "width")
KERNELS_MEMORY = 250 * MB  # of the regression that weighs the paths
MOST_AVERAGED_VALUES = 500_000_000


class FeatureShape(NamedTuple):
    dim: int
    is_sparse: bool


def with_model(spec: GNN, data: Graph, init: Model | None) -> GNN:
    """Choose the layers. Settings that only a GAT or a sampling network has are taken as a wish for one."""
    if spec.model:
        return spec
    is_typed = data._folder.is_typed or data.num_relations > 1
    suits_paths = (is_typed or spec.task == "links") and not (spec.heads or spec.fanouts or spec.loaders)
    return replace(spec, model="paths" if suits_paths else "gat")


def make_plan(spec: GNN, data: Graph, room: int, init: Model | None) -> Plan:
    graph = data._folder
    extras.require("gnn", "A graph neural network")
    features = _feature_shape(graph, init)
    given: Json = {**spec._given(), "model": spec.model if isinstance(spec.model, str) else "custom"}
    if spec.task == "links":
        given = {name: value for name, value in given.items() if name != "loaders"}
        return plan_links(spec, graph, given, has_features=features.dim > 0)
    given = {name: value for name, value in given.items() if name not in ("task", "holdout")}
    if not features.dim and spec.model != "paths":
        raise SpecError(
            "The nodes have no features. Pass features= to the reader, or train an embedding of this graph first "
            'and pass it as wb.train(graph, wb.GNN(), init=model). wb.GNN("paths") needs neither.'
        )
    settings = choose(spec, given, graph, features, room)
    weights = _count_weights(settings, features.dim)
    disk = disk_for_network(weights, 2 * weights, settings.epochs)  # Adam has two moments for each weight
    if init:
        disk += graph.num_entities * 4 * features.dim  # the run keeps a copy of the embedding's vectors
    remedy = "lower batch_size=, fanouts= or hidden="
    if settings.model == "paths":
        remedy = 'use wb.GNN("sage"), which samples neighbours and ignores types'
    return {
        "settings": {name: value for name, value in vars(settings).items() if value or name not in PATHS_ONLY},
        "estimate": memory_estimate(settings, graph, features),
        "disk": disk,
        "remedy": remedy,
    }


def _feature_shape(graph: GraphFolder, init: Model | None) -> FeatureShape:
    """Describe the nodes' features, which are the vectors of `init` if that is given."""
    if init:
        if not (isinstance(init, LinkModel) or (init.family.has_vectors and "dim" in init.settings)):
            raise SpecError("For a GNN, init= must be a graph embedding, whose vectors become the nodes' features.")
        return FeatureShape(init.settings["dim"], is_sparse=False)
    shapes = [graph.manifest["features"]] if "features" in graph.manifest else graph.feature_shapes.values()
    return FeatureShape(sum(shape["dim"] for shape in shapes), any(shape["sparse"] for shape in shapes))


def choose(spec: GNN, given: Json, graph: GraphFolder, features: FeatureShape, room: int) -> Settings:
    """Complete the spec. The run trains on the full graph if that is small enough and fits, and else on samples."""
    given.setdefault("label", graph.manifest.get("targets", ["label"]))
    for name in given["label"] or [""]:
        _check_column(graph, name, "label")
    if spec.split:
        _check_column(graph, spec.split, "split")

    defaults = _full_batch_defaults(spec, graph, features)
    if spec.model == "paths":
        return _choose_for_paths(defaults, given, graph, features, room)
    full_batch = Settings(**completed(defaults, given))
    asks_for_sampling = spec.fanouts or spec.batch_size or spec.loaders
    may_be_full_batch = graph.num_edges["train"] <= MOST_FULL_BATCH_EDGES and not asks_for_sampling
    if may_be_full_batch and memory_estimate(full_batch, graph, features) <= room:
        return full_batch
    defaults |= {"fanouts": [10] * full_batch.layers, "batch_size": 512}
    if graph.num_entities > FEW_NODES:
        defaults |= {"epochs": 20, "patience": 5}
    return Settings(**completed(defaults, given))


def _choose_for_paths(defaults: Json, given: Json, graph: GraphFolder, features: FeatureShape, room: int) -> Settings:
    """Take the most and the widest paths whose averages fit."""
    defaults = defaults | {"layers": 4, "dropout": 0.5, "lr": 0.003, "batch_size": 512, "epochs": 200, "patience": 30}
    if graph.num_entities > FEW_NODES:
        defaults |= {"dropout": 0.2, "hidden": 256, "epochs": 50, "patience": 5}
    for most_paths, width in PATH_SIZES:
        settings = Settings(**completed(defaults, given), most_paths=most_paths, width=width)
        is_quick = graph.num_entities * most_paths * width <= MOST_AVERAGED_VALUES
        if is_quick and memory_estimate(settings, graph, features) <= room:
            break
    return settings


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
    constants = {name: value for name, value in constant_defaults(GNN).items() if name != "task"}
    return constants | {
        "seed": random_seed(),
        "split": "split" if "split" in graph.manifest["labels"] else None,  # the worker looks for one of another name
        "layers": len(spec.fanouts) if spec.fanouts else 2,
        "hidden": (heads or 8) * (8 if is_small else 16),
        "heads": heads,
        "dropout": 0.6 if is_small and features.is_sparse else 0.1,
        "weight_decay": 5e-4 if is_small else 0.0,
        "fanouts": None,
        "batch_size": None,
        "lr": 0.01,
        "epochs": 500,
        "patience": 100,
    }


def memory_estimate(settings: Settings, graph: GraphFolder, features: FeatureShape) -> int:
    """Estimate the peak memory of a run, in bytes. Each constant is in bytes for each item that it multiplies."""
    if settings.most_paths and settings.width:
        averages = (settings.most_paths + len(graph.counts)) * (
            settings.width + 32
        )  # a path may also have 32 columns of labels
        steps = min(2 * len(graph.relation_names), steps_that_fit(graph.num_entities))
        per_node = 4 * (averages + 4 * settings.width + 3 * settings.hidden) + 8 * steps
        rows = 24 * averages * min(settings.batch_size or 0, graph.num_entities)
        fitting = 24 * features.dim * settings.width
        return (
            BASE_MEMORY
            + graph.num_entities * per_node
            + 200 * graph.num_edges["train"]
            + rows
            + fitting
            + KERNELS_MEMORY
        )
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
