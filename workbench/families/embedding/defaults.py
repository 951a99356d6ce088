"""Complete a spec for a graph, and check that the two suit each other."""

from collections.abc import Mapping
from dataclasses import replace

from workbench.errors import SpecError, suggest
from workbench.families.embedding import rules
from workbench.families.embedding.graph_statistics import Traits
from workbench.families.embedding.settings import DEFAULT_MODEL, MATRIX_OPERATORS, WALKS, Settings
from workbench.families.embedding.sizing import with_partitions
from workbench.families.embedding.spec import Embedding
from workbench.graphs.layout import GraphFolder
from workbench.models.plans import random_seed
from workbench.models.spec import constant_defaults
from workbench.store.files import Json


def choose(spec: Embedding, graph: GraphFolder) -> Settings:
    """Complete `spec` for a run in the graph's own partitions. Walks cross them all, and so need the graph whole."""
    settings = complete(spec, graph)
    _check(settings, graph)
    if settings.model == WALKS:
        return settings
    settings = replace(settings, step=_choose_step(settings, graph, spec.step))
    return with_partitions(settings, graph, graph.partitioning.count, spec)


def complete(spec: Embedding, graph: GraphFolder) -> Settings:
    given: Json = {"model": DEFAULT_MODEL} | spec._given()
    for name, value in given.items():
        for relation in value.keys() - set(graph.relation_names) if isinstance(value, Mapping) else ():
            raise SpecError(
                f"{name}= names {relation!r}, which is no relation. {suggest(relation, graph.relation_names)}"
            )
    chosen, holdout = rules.apply(given, traits := Traits.of(graph)), spec._holdout(graph)
    # A falling learning rate gains most in its last epochs, so a pause before them is no reason to stop.
    can_stop = (holdout or "valid" in graph.num_edges) and "epochs" not in given and not chosen["lr_decay"]
    usual: Json = {
        "patience": max(4, chosen["epochs"] // 4) if can_stop else None,
        "seed": random_seed(),
        "step": "fused",
    }
    usual |= {"edge_chunks": 1, "partitions": 1}
    if chosen["lr_decay"] and not given.keys() & {"lr_decay", "preset"} and given["model"] != WALKS:
        # It does not follow `epochs`, so a run that is resumed with more is the very run that had them from the start.
        usual["decay_epochs"] = rules.apply({n: v for n, v in given.items() if n != "epochs"}, traits)["epochs"]
    values: Json = {**constant_defaults(Embedding), **usual, **chosen, "holdout": holdout}
    return Settings(**values)


def _check(settings: Settings, graph: GraphFolder) -> None:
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
    if settings.dim % 2 and {"complex_diagonal", "rotation"} & set(settings.operators(graph.relation_names)):
        raise SpecError(f"dim={settings.dim} must be even for a complex operator. Try dim={settings.dim + 1}.")


def _choose_step(settings: Settings, graph: GraphFolder, wanted: str | None) -> str:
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
