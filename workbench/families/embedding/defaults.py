"""Complete a spec for a graph, and check that the two suit each other."""

from collections.abc import Mapping
from dataclasses import replace

from workbench.errors import SpecError, suggest
from workbench.families.embedding import rules
from workbench.families.embedding.graph_statistics import GraphStatistics
from workbench.families.embedding.settings import COMPLEX_OPERATORS, DEFAULT_MODEL, MATRIX_OPERATORS, WALKS, Settings
from workbench.families.embedding.sizing import with_partitions
from workbench.families.embedding.spec import Embedding
from workbench.graphs.layout import GraphFolder
from workbench.models.plans import random_seed
from workbench.models.spec import constant_defaults
from workbench.store.files import Json

UNUSED_FEATURES = 'An embedding does not use the features of nodes. wb.GNN(task="links") predicts links from them.'


def choose(spec: Embedding, graph: GraphFolder) -> Settings:
    """Complete and check `spec` for a run in the graph's own partitions. DeepWalk always trains in one partition."""
    settings = complete(spec, graph)
    _check(settings, graph)
    if settings.model == WALKS:
        return settings
    settings = replace(settings, step=_choose_step(settings, graph, spec.step))
    return with_partitions(settings, graph, graph.partitioning.count, spec)


def complete(spec: Embedding, graph: GraphFolder) -> Settings:
    """Give every setting that `spec` leaves open its default, for a run in one partition."""
    given: Json = {"model": DEFAULT_MODEL} | spec._given()
    _check_relation_names(given, graph)
    chosen = rules.apply(given, GraphStatistics.of(graph))
    if graph.feature_shapes:
        chosen["reasons"]["features"] = UNUSED_FEATURES
    holdout = spec._holdout(graph)
    has_validation = holdout > 0 or "valid" in graph.num_edges
    if not has_validation and spec.patience is None:
        chosen["patience"] = None
        chosen["reasons"].pop("patience", None)
    other_defaults: Json = {
        "seed": random_seed(),
        "step": "fused",
        "edge_chunks": 1,
        "partitions": 1,
    }
    values: Json = {**constant_defaults(Embedding), **other_defaults, **chosen, "holdout": holdout}
    return Settings(**values)


def _check_relation_names(given: Json, graph: GraphFolder) -> None:
    """Raise SpecError if a setting that is a dict by relation names a relation that the graph lacks."""
    for name, value in given.items():
        if not isinstance(value, Mapping):
            continue
        known = set(graph.relation_names)
        unknown = [relation for relation in value if relation not in known]
        if unknown:
            raise SpecError(
                f"{name}= names {unknown[0]!r}, which is no relation. {suggest(unknown[0], graph.relation_names)}"
            )


def _check(settings: Settings, graph: GraphFolder) -> None:
    """Raise SpecError if the settings cannot be trained on this graph."""
    if settings.model == WALKS and graph.num_features:
        raise SpecError('"deepwalk" cannot train entities that are bags of features. Use another model, such as "dot".')
    if settings.holdout >= graph.num_edges["train"]:
        raise SpecError(
            f"holdout={settings.holdout} leaves none of the {graph.num_edges['train']:,} edges to train on."
        )
    if settings.patience and not settings.holdout and "valid" not in graph.num_edges:
        raise SpecError(
            "patience= needs validation edges, and there are none. Set some training edges aside with holdout=, "
            "which takes their number."
        )
    if settings.dim % 2 and set(COMPLEX_OPERATORS) & set(settings.operators(graph.relation_names)):
        raise SpecError(f"dim={settings.dim} must be even for a complex operator. Try dim={settings.dim + 1}.")


def _choose_step(settings: Settings, graph: GraphFolder, wanted: str | None) -> str:
    """Choose the training step: "fused", the fast compiled one for CPUs, or "torch", which supports all settings.

    `wanted` is the user's choice. Without one, the fused step is taken wherever it supports the settings.
    """
    beyond_fused = {
        "a linear or affine operator": set(MATRIX_OPERATORS) & set(settings.operators(graph.relation_names)),
        "bias=True": settings.bias,
        "batch_size=": settings.batch_size,
        "featurized entities": graph.num_features,
    }
    reasons = [reason for reason, applies in beyond_fused.items() if applies]
    if reasons and wanted == "fused":
        raise SpecError(f"The fused step does not cover {reasons[0]}. Leave step= out, and the torch step is used.")
    return wanted or ("torch" if reasons else "fused")
