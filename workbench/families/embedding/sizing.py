"""Estimate the memory and disk that a run will need, and cut it into as many partitions as fit."""

import math
from dataclasses import replace

from workbench.families.embedding.graph_statistics import FEW_ENTITIES, trained_edges
from workbench.families.embedding.settings import WALKS, Settings
from workbench.families.embedding.spec import Embedding
from workbench.graphs.layout import MOST_PARTITIONS, GraphFolder
from workbench.units import MB, counted

EDGES_AT_ONCE = 4_000_000
EDGES_PER_UPDATE = {"cpu": 1000, "cuda": 20_000}  # of the torch step
SCORES_PER_UPDATE = {"cpu": 4_000_000, "cuda": 100_000_000}
RESIDENT_PARTITIONS = 3  # two in training, and one on its way in or out
BASE_MEMORY = {"fused": 330 * MB, "torch": 520 * MB}  # interpreter, libraries, compiler and validation
BYTES_PER_EDGE = 72  # in memory while its bucket is trained, and the next is shuffled
BYTES_PER_WALKED_EDGE = 80  # while the lists of neighbours are built
FLOPS_FOR_A_VISIT, FLOPS_FOR_AN_EPOCH = 5e7, 2e9  # arithmetic that takes as long as their fixed costs
WALK_TABLES = 4  # the nodes' own vectors, those as contexts, and two while they are smoothed
FEWEST_VALIDATED, MOST_VALIDATED = 500, 5000  # edges that are ranked after each epoch
MANY_ENTITIES = 100_000  # with more, MRR is low, and twice the fewest edges are needed to estimate it
VALIDATED_SCORES_PER_EDGE = 100  # of an epoch, which is about a tenth of the epoch's own arithmetic
BYTES_PER_FILTERED_ANSWER, BYTES_PER_CANDIDATE = 20, 6  # while validation edges are ranked


def validated_edges(graph: GraphFolder) -> int:
    """The size of the validation sample. It depends on no setting, so that all runs on a graph can be compared."""
    if graph.num_entities <= FEW_ENTITIES:
        return MOST_VALIDATED
    fewest = FEWEST_VALIDATED * (2 if graph.num_entities > MANY_ENTITIES else 1)
    return min(max(VALIDATED_SCORES_PER_EDGE * trained_edges(graph) // graph.num_entities, fewest), MOST_VALIDATED)


def with_partitions(settings: Settings, graph: GraphFolder, partitions: int, spec: Embedding) -> Settings:
    """Buckets are visited several times an epoch where swapping is cheap, so that no partition is forgotten."""
    edges = trained_edges(graph)
    chunks = math.ceil(_largest_bucket(graph, partitions) / EDGES_AT_ONCE)
    if partitions > 1:
        chunks = max(chunks, min(4, edges // (graph.num_entities * partitions), edges // (2000 * partitions**2)))
    return replace(settings, partitions=partitions, edge_chunks=spec.edge_chunks or max(1, chunks))


def fit(settings: Settings, graph: GraphFolder, cap: int, spec: Embedding, gpu: int = 0) -> tuple[Settings, str]:
    """These settings in as few partitions as fit the cap and any GPU. Or else the nearest; and what would help."""
    if settings.model == WALKS:
        return settings, 'lower dim=, or use a model that can be partitioned, such as "dot"'
    finer = range(settings.partitions + 1, min(MOST_PARTITIONS, max(graph.counts)) + 1)
    # Cutting finer than this saves little beside the worker's fixed needs, and costs much.
    useful = (n for n in finer if graph.num_entities * settings.dim * 4 / n >= 4 * MB)
    options = [settings]
    while memory_estimate(options[-1], graph) > cap or (gpu and device_estimate(options[-1], graph) > gpu):
        if not (count := next(useful, 0)):
            return min(options, key=lambda option: memory_estimate(option, graph)), "lower dim="
        options.append(with_partitions(settings, graph, count, spec))
    remedy = f"import the graph with partitions={options[-1].partitions}"
    return settings if graph.manifest["partitions_given"] else options[-1], remedy


def copy_for_checkpoints(settings: Settings, graph: GraphFolder, room: int) -> int:
    """The memory for a copy of a whole table, if that still leaves a quarter of the room. Else 0."""
    copy = resident_rows(graph, settings.partitions) * 4 * (settings.dim + 1)
    is_useful = settings.partitions == 1 and settings.model != WALKS and settings.epochs > 1
    return copy if is_useful and memory_estimate(settings, graph) + copy <= 0.75 * room else 0


def warning_on_partitions(settings: Settings, graph: GraphFolder, room: int, spec: Embedding) -> str:
    """If visiting the buckets would take most of an epoch, and fewer would do."""
    count, edges = settings.partitions, trained_edges(graph)
    if count == 1 or settings.model == WALKS:
        return ""
    buckets = count**2
    if count == graph.partitioning.count:
        buckets = sum(size > 0 for row in graph.manifest["splits"]["train"]["buckets"] for size in row)
    arithmetic = 12 * edges * settings.candidates * settings.dim
    if buckets * settings.edge_chunks * FLOPS_FOR_A_VISIT < 2 * (arithmetic + FLOPS_FOR_AN_EPOCH):
        return ""
    fitting = (
        n for n in range(1, count // 2 + 1) if memory_estimate(with_partitions(settings, graph, n, spec), graph) <= room
    )
    if not (fewest := next(fitting, 0)):
        return ""
    each = counted(max(1, round(edges / buckets)), "edge")
    return (
        f"In {count} partitions, this graph has {buckets:,} buckets with about {each} in each. "
        "Moving between them makes an epoch several times slower, and the model may learn less. "
        f"It fits in {fewest}: import it with partitions={fewest}."
    )


def _largest_bucket(graph: GraphFolder, partitions: int) -> float:
    if partitions == graph.partitioning.count:
        largest = max(map(max, graph.manifest["splits"]["train"]["buckets"]))
        return largest + min(largest, trained_edges(graph) - graph.num_edges["train"])
    return trained_edges(graph) / (partitions if graph.is_typed else partitions**2) * 1.2


def resident_rows(graph: GraphFolder, partitions: int) -> int:
    sizes = graph.cut_into(partitions).sizes
    return sum(max(parts) * min(len(parts), RESIDENT_PARTITIONS) for parts in sizes) + graph.num_features


def memory_estimate(settings: Settings, graph: GraphFolder) -> int:
    validation = _validation_bytes(graph) if settings.holdout or "valid" in graph.num_edges else 0
    if settings.model == WALKS:
        tables = graph.num_entities * (WALK_TABLES * 4 * settings.dim + 80)
        return BASE_MEMORY["fused"] + validation + tables + graph.num_edges["train"] * BYTES_PER_WALKED_EDGE
    edges = _largest_bucket(graph, settings.partitions) / settings.edge_chunks
    working = _torch_bytes(settings, graph, "cpu") if settings.step == "torch" else _group_bytes(settings, graph)
    fixed = BASE_MEMORY[settings.step] + validation
    return int(fixed + _table_bytes(settings, graph) + edges * BYTES_PER_EDGE + working)


def _validation_bytes(graph: GraphFolder) -> int:
    """The other edges at the ends of each sampled edge are kept, to be filtered out. Hubs have many."""
    chance_of_an_edge, answers = validated_edges(graph) / max(1, graph.num_edges["train"]), 0.0
    for digits, entities in enumerate(graph.manifest["degrees"][1:]):
        degree = 1.5 * 2**digits
        answers += entities * degree * min(1, degree * chance_of_an_edge)
    return int(answers * BYTES_PER_FILTERED_ANSWER) + graph.num_entities * BYTES_PER_CANDIDATE


def device_estimate(settings: Settings, graph: GraphFolder) -> int:
    """On a GPU, which has its own copy of the partitions that are in memory."""
    return _table_bytes(settings, graph) + _torch_bytes(settings, graph, "cuda")


def _table_bytes(settings: Settings, graph: GraphFolder) -> int:
    return resident_rows(graph, settings.partitions) * (4 * settings.dim + 24) + 2 * _relation_bytes(settings, graph)


def _group_bytes(settings: Settings, graph: GraphFolder) -> int:
    return 64 * _negatives(settings, graph) * (settings.group_size + 2 * settings.dim)


def _negatives(settings: Settings, graph: GraphFolder) -> int:
    return resident_rows(graph, settings.partitions) if settings.all_negatives else settings.candidates


def _torch_bytes(settings: Settings, graph: GraphFolder, device: str) -> int:
    """For one update: its scores, its vectors and their gradients, and several copies of the relations' parameters."""
    negatives, wanted = _negatives(settings, graph), settings.batch_size or EDGES_PER_UPDATE[device]
    edges = min(wanted, SCORES_PER_UPDATE[device] // negatives, trained_edges(graph))
    each = 32 * negatives + 4 * settings.dim * (24 + 12 * negatives // settings.group_size)
    return 10 * _group_bytes(settings, graph) + edges * each + 6 * _relation_bytes(settings, graph)


def disk_estimate(settings: Settings, graph: GraphFolder) -> int:
    """The best checkpoint, the latest and the one being written; a copy of the edges; and the map's frames."""
    checkpoint = (graph.num_entities + graph.num_features) * 4 * (settings.dim + 1)
    checkpoint *= 3 if settings.model == WALKS else 1
    checkpoint += 2 * _relation_bytes(settings, graph)
    frames = min(settings.epochs, 40) * min(graph.num_entities, 5000) * 2 * settings.dim
    return min(settings.epochs, 3) * checkpoint + 16 * trained_edges(graph) + frames + MB


def _relation_bytes(settings: Settings, graph: GraphFolder) -> int:
    return 8 * len(graph.relation_names) * settings.parameter_width(graph.relation_names)
