"""Choose what the spec of a link predictor leaves open, from the graph's sizes alone."""

import math

from workbench.errors import SpecError
from workbench.families.embedding.settings import OWN_EDGES
from workbench.families.gnn.settings import BASE_MEMORY, FEW_NODES, LinkSettings
from workbench.families.gnn.spec import GNN
from workbench.graphs.layout import GraphFolder
from workbench.models.plans import Plan, completed, disk_for_network, random_seed
from workbench.store.files import Json

FEWEST_STEPS = 5  # in an epoch, so that four fifths of the edges still carry messages
LARGEST_BATCH = 16_384


def plan_links(spec: GNN, graph: GraphFolder, given: Json, has_features: bool) -> Plan:
    nodes, edges = graph.num_entities, graph.num_edges["train"]
    is_small = nodes <= FEW_NODES
    heads = spec.heads or math.gcd(8, spec.hidden or 8) if spec.model == "gat" else None
    width = 256 if is_small and has_features else 128 if is_small else 64
    holdout = spec._holdout(graph)
    has_validation = bool(holdout or graph.num_edges.get("valid"))
    defaults: Json = {
        "layers": 2,
        "hidden": 2 * (heads or 1) * max(1, width // (2 * (heads or 1))),
        "heads": heads,
        "dropout": 0.3,
        "weight_decay": 0.0,
        "batch_size": min(math.ceil((edges - holdout) / FEWEST_STEPS), LARGEST_BATCH),
        "directed": False,
        "epochs": 100 if has_validation else 20,
        "patience": 10 if has_validation else None,
        "lr": 0.01,
        "lr_decay": False,
        "seed": random_seed(),
    }
    settings = LinkSettings(**completed(defaults, given | {"holdout": holdout}))
    _check(settings, graph, has_validation)
    weights = 2 * nodes * settings.hidden  # each node's own input, and its vector
    return {
        "settings": vars(settings),
        "estimate": _memory_estimate(settings, graph),
        "disk": disk_for_network(weights, 2 * weights, settings.epochs),
        "remedy": "lower hidden= or layers=; or train a wb.Embedding, which can be partitioned",
        "scratch": [OWN_EDGES],
    }


def _check(settings: LinkSettings, graph: GraphFolder, has_validation: bool) -> None:
    edges = graph.num_edges["train"]
    if settings.holdout >= edges:
        raise SpecError(f"holdout={settings.holdout} leaves none of the {edges:,} edges to train on. Lower it.")
    if settings.patience and not has_validation:
        raise SpecError("patience= needs validation edges, and there are none. Set some aside with holdout=.")
    if settings.batch_size >= edges - settings.holdout > 1:
        raise SpecError(
            f"batch_size={settings.batch_size} puts all edges in the loss at once, so none would carry a message. "
            "Lower it, or leave it out."
        )
    if graph.directed and settings.hidden % 2:
        raise SpecError(f"hidden={settings.hidden} must be even: a directed graph is scored with complex numbers.")


def _memory_estimate(settings: LinkSettings, graph: GraphFolder) -> int:
    """Estimate the peak memory of a run, in bytes."""
    nodes, messages = graph.num_entities, 2 * graph.num_edges["train"]
    rows = messages  # for which a layer keeps a vector
    if settings.model == "paths":  # there, one for each node and channel that has messages
        sizes = (
            (graph.counts[each[side]], each["edges"])
            for each in graph.manifest["relations"]
            for side in ("head", "tail")
        )
        rows = sum(map(min, sizes))
    vectors = 16 * nodes + settings.layers * 4 * (nodes + rows) + 16 * settings.batch_size
    return BASE_MEMORY + 4 * settings.hidden * vectors + 150 * messages + 20_000 * settings.batch_size
