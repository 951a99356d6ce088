"""Choose what a spec leaves open, from a graph's sizes alone, and estimate what the run will need."""

import math
import secrets
from collections.abc import Mapping
from dataclasses import replace

from workbench.embedding.settings import Settings
from workbench.embedding.spec import MODELS, Embedding
from workbench.errors import SpecError, suggest
from workbench.graphs.layout import MOST_PARTITIONS, GraphFolder, Partitioning
from workbench.units import MB, memory_argument, show_bytes

FEW_ENTITIES = 1000  # up to here all entities are negatives, since a sample would repeat the answer
EDGES_IN_A_RUN = 3_300_000  # epochs × edges, within 10 to 100 epochs
EDGES_AT_ONCE = 4_000_000
RESIDENT_PARTITIONS = 3  # two in training, and one on its way in or out
BASE_MEMORY = {"fused": 330 * MB, "torch": 520 * MB}  # interpreter, libraries, compiler and validation
BYTES_PER_EDGE = 56  # in memory while its bucket is shuffled and trained


def plan(spec: Embedding, graph: GraphFolder, cap: int | None = None) -> Settings:
    """Complete `spec` for a run. Given a memory cap, take as few partitions as fit it, or refuse."""
    settings = complete(spec, graph)
    _check(settings, graph)
    settings = replace(settings, step=_choose_step(settings, graph, spec.step))
    settings = with_partitions(settings, graph, graph.partitioning.count, spec)
    return settings if cap is None else fit(settings, graph, cap, spec)


def complete(spec: Embedding, graph: GraphFolder) -> Settings:
    given = spec._given()
    for name, value in given.items():
        for relation in value.keys() - set(graph.relation_names) if isinstance(value, Mapping) else ():
            raise SpecError(
                f"{name}= names {relation!r}, which is no relation. {suggest(relation, graph.relation_names)}"
            )
    entities, edges = graph.num_entities, max(1, graph.num_edges["train"])
    operator, comparator = MODELS[given["model"]]
    comparator = given.get("comparator", comparator)
    loss = given.get("loss", "ranking" if comparator == "cos" else "softmax")
    is_small = entities <= FEW_ENTITIES
    sampling_is_given = {"batch_negatives", "uniform_negatives"} & given.keys()
    usual_holdout = 0 if graph.is_cells or edges < 1000 else min(edges // 50, 2000)
    holdout = 0 if "valid" in graph.num_edges else given.get("holdout", usual_holdout)
    can_validate = holdout > 0 or "valid" in graph.num_edges
    epochs = min(max(round(EDGES_IN_A_RUN / edges), 10), 100)
    lr = given.get("lr", 0.1 if comparator == "cos" else 0.5 if is_small else 0.2)
    has_product = comparator == "dot" and loss == "softmax"
    chosen = {
        "dim": 200 if entities <= 100_000 and given.get("operator", operator) != "none" else 100,
        "epochs": epochs,
        "patience": None if "epochs" in given or not can_validate else max(4, epochs // 4),
        "lr": lr,
        "loss": loss,
        "margin": (0.2 if comparator == "cos" else 1.0) if loss == "ranking" else None,
        "batch_negatives": 100,
        "uniform_negatives": 100,
        "all_negatives": is_small and not sampling_is_given,
        "regularization": (0.01 if is_small else 0.05) * has_product,
        "seed": secrets.randbelow(10**6),
        "operator": operator,
        "comparator": comparator,
        "dynamic": True,
        "bias": False,
        "global_embedding": False,
        "max_norm": None,
        "init_scale": 0.001,
        "relation_weight": 1.0,
        "corrupt": "both",
        "bucket_order": "affinity",
        "step": "fused",
        "edge_chunks": 1,
        "partitions": 1,
    }
    if given.get("preset") == "thorough":
        chosen |= {"dim": 400, "epochs": min(max(round(2 * EDGES_IN_A_RUN / edges), 14), 30), "patience": None}
        chosen |= {"lr": 0.3 if has_product else lr, "lr_decay": True}
        chosen |= {"batch_negatives": 200, "uniform_negatives": 1000, "cross_negatives": True}
        chosen |= {"regularization": 0.09 * has_product} if not is_small else {}
    elif graph.is_cells:
        chosen |= {"dim": 48, "epochs": min(max(round(4 * EDGES_IN_A_RUN / edges), 5), 50), "patience": None}
        chosen |= {"lr": 0.3, "lr_decay": True, "regularization": 0.2 * has_product, "all_negatives": False}
        chosen |= {"batch_negatives": 50, "uniform_negatives": 50}
    chosen["relation_lr"] = given.get("lr", chosen["lr"])
    return Settings(**{**chosen, **given, "holdout": holdout})


def _check(settings: Settings, graph: GraphFolder) -> None:
    if settings.holdout >= graph.num_edges["train"]:
        raise SpecError(
            f"holdout={settings.holdout} leaves none of the {graph.num_edges['train']:,} edges to train on."
        )
    if settings.patience and not settings.holdout and "valid" not in graph.num_edges:
        raise SpecError(
            "patience= needs validation edges, and this graph has none. Pass valid= to wb.read_edges, "
            "or set holdout= to a number of edges."
        )
    if settings.dim % 2 and {"complex_diagonal", "rotation"} & set(settings.operators(graph.relation_names)):
        raise SpecError(f"dim={settings.dim} must be even for a complex operator. Try dim={settings.dim + 1}.")


def _choose_step(settings: Settings, graph: GraphFolder, wanted: str | None) -> str:
    beyond_fused = {
        "a linear or affine operator": {"linear", "affine"} & set(settings.operators(graph.relation_names)),
        "bias=True": settings.bias,
        "batch_size=": settings.batch_size,
        "bfloat16": settings.precision == "bfloat16",
        "featurized entities": graph.num_features,
    }
    reasons = [reason for reason, applies in beyond_fused.items() if applies]
    if reasons and wanted == "fused":
        raise SpecError(f"The fused step does not cover {reasons[0]}. Leave step= out, and the torch step is used.")
    return wanted or ("torch" if reasons else "fused")


def partitioning(graph: GraphFolder, partitions: int) -> Partitioning:
    """The graph's own partitions, or another number of even ones. Featurized types stay whole."""
    if partitions == graph.partitioning.count:
        return graph.partitioning
    even = Partitioning.even(graph.counts, partitions).sizes
    types = zip(graph.manifest["types"], even, strict=True)
    return Partitioning([[sum(sizes)] if type_.get("features") else sizes for type_, sizes in types])


def with_partitions(settings: Settings, graph: GraphFolder, partitions: int, spec: Embedding) -> Settings:
    """Buckets are visited several times an epoch where swapping is cheap, so that no partition is forgotten."""
    edges = graph.num_edges["train"]
    chunks = math.ceil(_largest_bucket(graph, partitions) / EDGES_AT_ONCE)
    if partitions > 1:
        chunks = max(chunks, min(4, edges // (graph.num_entities * partitions), edges // (2000 * partitions**2)))
    return replace(settings, partitions=partitions, edge_chunks=spec.edge_chunks or max(1, chunks))


def fit(settings: Settings, graph: GraphFolder, cap: int, spec: Embedding) -> Settings:
    """These settings if they fit under the cap, else the same with more partitions, else a SpecError."""
    if (need := memory_estimate(settings, graph)) <= cap:
        return settings
    finer = range(settings.partitions + 1, min(MOST_PARTITIONS, max(graph.counts)) + 1)
    options = (with_partitions(settings, graph, count, spec) for count in finer)
    # Cutting finer than this saves little beside the worker's fixed needs, and costs much.
    useful = (s for s in options if graph.num_entities * s.dim * 4 / s.partitions >= 4 * MB)
    least, fitting = need, None
    for option in useful:
        least = min(least, memory_estimate(option, graph))
        if least <= cap:
            fitting = option
            break
    if fitting and not graph.manifest["partitions_given"]:
        return fitting
    need = need if fitting else least
    remedy = f"import the graph with partitions={fitting.partitions}" if fitting else "lower dim="
    raise SpecError(
        f"This run needs about {show_bytes(need)} of memory, and {show_bytes(cap)} is all that it may use. "
        f"Nothing was started. If the machine has room, pass {memory_argument(need)}; or {remedy}.",
        cause="out_of_memory",
    )


def _largest_bucket(graph: GraphFolder, partitions: int) -> float:
    if partitions == graph.partitioning.count:
        return max(map(max, graph.manifest["splits"]["train"]["buckets"]))
    return graph.num_edges["train"] / (partitions if graph.is_typed else partitions**2) * 1.2


def resident_rows(graph: GraphFolder, partitions: int) -> int:
    sizes = partitioning(graph, partitions).sizes
    return sum(max(parts) * min(len(parts), RESIDENT_PARTITIONS) for parts in sizes) + graph.num_features


def memory_estimate(settings: Settings, graph: GraphFolder) -> int:
    rows = resident_rows(graph, settings.partitions)
    edges = _largest_bucket(graph, settings.partitions) / settings.edge_chunks
    negatives = rows if settings.all_negatives else settings.candidates
    working = 64 * negatives * (settings.group_size + 2 * settings.dim)
    if settings.step == "torch":
        working = 10 * working + 16_000 * settings.parameter_width(graph.relation_names)
    tables = rows * (4 * settings.dim + 24) + 2 * _relation_bytes(settings, graph)
    return int(BASE_MEMORY[settings.step] + tables + edges * BYTES_PER_EDGE + working)


def disk_estimate(settings: Settings, graph: GraphFolder) -> int:
    """The best checkpoint, the latest and the one being written; a copy of the edges; and the map's frames."""
    checkpoint = (graph.num_entities + graph.num_features) * 4 * (settings.dim + 1)
    checkpoint += 2 * _relation_bytes(settings, graph)
    frames = min(settings.epochs, 40) * min(graph.num_entities, 5000) * 2 * settings.dim
    return min(settings.epochs, 3) * checkpoint + 16 * graph.num_edges["train"] + frames + MB


def _relation_bytes(settings: Settings, graph: GraphFolder) -> int:
    return 8 * len(graph.relation_names) * settings.parameter_width(graph.relation_names)
