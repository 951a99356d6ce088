"""Choose what a GNN's spec leaves open, from the graph's sizes alone, and make the run's request."""

import math

from workbench import extras
from workbench.embedding.model import EmbeddingModel
from workbench.errors import SpecError, suggest
from workbench.files import Json
from workbench.gnn.spec import GNN
from workbench.graphs.layout import GraphFolder
from workbench.jobs.folder import JobFolder
from workbench.jobs.job import Request
from workbench.model import Model
from workbench.model_run import Resources
from workbench.networks import checked_request, completed
from workbench.units import MB

BASE_MEMORY, LOADER_MEMORY = 500 * MB, 80 * MB
MOST_FULL_BATCH_EDGES = 2_000_000  # beyond this, one update an epoch is too slow a way to learn


def first_request(
    job: JobFolder, graph: GraphFolder, spec: GNN, resources: Resources, init: Model | None, freeze: bool
) -> Request:
    extras.require("gnn", "A graph neural network")
    if init and not isinstance(init, EmbeddingModel):
        raise SpecError("For a GNN, init= must be a graph embedding, whose vectors become the nodes' features.")
    if not init and "features" not in graph.manifest:
        raise SpecError(
            "The nodes have no features. Pass features= to the reader, or train an embedding of this graph first "
            "and pass it as wb.train(graph, wb.GNN(), init=model)."
        )
    features = (
        {"dim": init._settings.dim, "sparse": False} if isinstance(init, EmbeddingModel) else graph.manifest["features"]
    )
    settings = plan(spec, graph, features, resources.room)
    params = {
        "graph": job.refer_to(graph.path),
        "settings": settings,
        "init": init and {key: job.refer_to(path) for key, path in init._paths.items()},
        "estimate": memory_estimate(settings, graph, features),
    }
    request = checked_request(params, resources, "lower batch_size=, fanouts= or hidden=")
    if callable(spec.model):
        from workbench.functions import parcels

        parcels.pack(job.inputs, {"model": spec.model})
        parcels.note_origin(job.inputs)
    return request


def plan(spec: GNN, graph: GraphFolder, features: Json, room: int) -> Json:
    given, columns = (
        {**spec._given(), "model": spec.model if isinstance(spec.model, str) else "custom"},
        graph.manifest["labels"],
    )
    given.setdefault("label", graph.manifest.get("targets", ["label"]))
    for argument, name in [
        *(("label", name) for name in given["label"] or [""]),
        *[("split", spec.split)] * bool(spec.split),
    ]:
        if name not in columns:
            raise SpecError(
                f"The nodes have no column {name!r}. Pass a table as nodes=, and name its column with {argument}=. "
                f"{suggest(name, columns)}"
            )
    is_small, is_gat = graph.num_entities <= 50_000, spec.model == "gat"
    layers = given.get("layers", len(spec.fanouts or (0, 0)))
    heads = given.get("heads", math.gcd(8, spec.hidden or 8)) if is_gat else None
    chosen = {
        "split": "split" if "split" in columns else None,
        "layers": layers,
        "hidden": (heads or 8) * (8 if is_small else 16),
        "heads": heads,
        "dropout": 0.6 if is_small and features["sparse"] else 0.1,
        "weight_decay": 5e-4 * is_small,
        "fanouts": None,
        "batch_size": None,
        "loaders": 0,
        "directed": False,
        "epochs": 500,
        "patience": 100,
        "lr": 0.01,
        "lr_decay": False,
    }
    whole = completed(chosen, given)
    may_be_whole = graph.num_edges["train"] <= MOST_FULL_BATCH_EDGES and not (
        spec.fanouts or spec.batch_size or spec.loaders
    )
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
    batch = nodes * features["dim"] * (4 if is_sparse else 16) + settings["layers"] * (nodes + edges) * (
        20 * settings["hidden"] + 60
    )
    fixed = graph.num_entities * (40 + 12 * len(settings["label"])) + 24 * features["dim"] * settings["hidden"]
    return int(BASE_MEMORY + fixed + batch + settings["loaders"] * LOADER_MEMORY)
