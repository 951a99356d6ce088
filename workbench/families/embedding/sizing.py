"""Estimate the memory and disk that a run will need, and choose the fewest partitions in which it fits.

`room` and `cap` are the bytes of host memory that the run may use, and `gpu` is the bytes on a GPU, or 0 for none.
The training step is "fused", the compiled one for CPUs, or "torch".
A bucket is the edges from one partition of the entities to another.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from workbench.families.embedding.graph_statistics import FEW_ENTITIES, trained_edges
from workbench.families.embedding.settings import WALKS, Settings
from workbench.families.embedding.spec import Embedding
from workbench.graphs.layout import MOST_PARTITIONS, GraphFolder
from workbench.units import MB, counted

EDGES_AT_ONCE = 4_000_000  # of a bucket; a larger one is trained in several chunks
EDGES_PER_UPDATE = {"cpu": 1000, "cuda": 20_000}  # of the torch step
SCORES_PER_UPDATE = {"cpu": 4_000_000, "cuda": 100_000_000}
RESIDENT_PARTITIONS = 3  # two in training, and one on its way in or out
SMALLEST_PARTITION = 4 * MB  # cutting finer saves little beside the worker's fixed needs, and costs much

BASE_MEMORY = {"fused": 330 * MB, "torch": 520 * MB}  # interpreter, libraries, compiler and validation
BYTES_PER_EDGE = 72  # in memory while its bucket is trained, and the next is shuffled
BYTES_PER_WALKED_EDGE = 80  # while the lists of neighbours are built
WALK_TABLES = 4  # the nodes' own vectors, those as contexts, and two while they are smoothed
# While validation edges are ranked:
BYTES_PER_FILTERED_ANSWER = 20
BYTES_PER_CANDIDATE = 6

# The fixed costs of visiting a bucket and of an epoch, as the arithmetic that takes as long.
FLOPS_FOR_A_VISIT = 5e7
FLOPS_FOR_AN_EPOCH = 2e9

# The validation edges that are ranked after each epoch.
FEWEST_VALIDATED = 500
MOST_VALIDATED = 5000
MANY_ENTITIES = 100_000  # with more, MRR is low, and twice the fewest edges are needed to estimate it
VALIDATED_SCORES_PER_EDGE = 100  # for each training edge, which is about a tenth of an epoch's arithmetic


def validated_edges(graph: GraphFolder) -> int:
    """Return the size of the validation sample. It depends on no setting, so all runs on a graph can be compared."""
    if graph.num_entities <= FEW_ENTITIES:
        return MOST_VALIDATED
    fewest = 2 * FEWEST_VALIDATED if graph.num_entities > MANY_ENTITIES else FEWEST_VALIDATED
    affordable = VALIDATED_SCORES_PER_EDGE * trained_edges(graph) // graph.num_entities
    return min(max(affordable, fewest), MOST_VALIDATED)


def with_partitions(settings: Settings, graph: GraphFolder, partitions: int, spec: Embedding) -> Settings:
    """Return the settings for so many partitions, with the `edge_chunks` that suit them unless `spec` gives those."""
    edges = trained_edges(graph)
    chunks = math.ceil(_largest_bucket(graph, partitions) / EDGES_AT_ONCE)
    if partitions > 1:
        # Buckets are visited several times an epoch where swapping is cheap, so that no partition is forgotten.
        cheap_visits = min(4, edges // (graph.num_entities * partitions), edges // (2000 * partitions**2))
        chunks = max(chunks, cheap_visits)
    return replace(settings, partitions=partitions, edge_chunks=spec.edge_chunks or max(1, chunks))


def fit(settings: Settings, graph: GraphFolder, cap: int, spec: Embedding, gpu: int = 0) -> tuple[Settings, str]:
    """Return the settings in as few partitions as fit the cap and any GPU, and a remedy in case they do not fit.

    If no number of partitions is enough, the settings that need the least memory are returned. If the user gave the
    graph too few partitions, those are kept, so the settings do not fit either.
    """
    if settings.model == WALKS:
        return settings, 'lower dim=, or use a model that can be partitioned, such as "dot"'
    too_large = []
    for option in _with_ever_more_partitions(settings, graph, spec):
        if memory_estimate(option, graph) <= cap and (not gpu or device_estimate(option, graph) <= gpu):
            remedy = f"import the graph with partitions={option.partitions}"
            return (settings if graph.manifest["partitions_given"] else option), remedy
        too_large.append(option)
    return min(too_large, key=lambda option: memory_estimate(option, graph)), "lower dim="


def _with_ever_more_partitions(settings: Settings, graph: GraphFolder, spec: Embedding) -> Iterator[Settings]:
    yield settings
    table_bytes = graph.num_entities * settings.dim * 4
    for count in range(settings.partitions + 1, min(MOST_PARTITIONS, max(graph.counts)) + 1):
        if table_bytes / count >= SMALLEST_PARTITION:
            yield with_partitions(settings, graph, count, spec)


def copy_for_checkpoints(settings: Settings, graph: GraphFolder, room: int) -> int:
    """Return the bytes for a copy of all vectors, if one is of use and leaves a quarter of the room free. Else 0.

    With a copy, a checkpoint is written while the next epoch trains.
    """
    copy = resident_rows(graph, settings.partitions) * 4 * (settings.dim + 1)  # float32, with Adagrad sums
    is_useful = settings.partitions == 1 and settings.model != WALKS and settings.epochs > 1
    return copy if is_useful and memory_estimate(settings, graph) + copy <= 0.75 * room else 0


def warning_on_partitions(settings: Settings, graph: GraphFolder, room: int, spec: Embedding) -> str:
    """Return a warning if moving between buckets would take most of an epoch, and fewer partitions would do."""
    count, edges = settings.partitions, trained_edges(graph)
    if count == 1 or settings.model == WALKS:
        return ""
    buckets = count**2
    if count == graph.partitioning.count:  # then it is known which buckets are empty
        buckets = sum(size > 0 for row in graph.manifest["splits"]["train"]["buckets"] for size in row)
    arithmetic = 12 * edges * settings.candidates * settings.dim  # FLOPs in an epoch
    if buckets * settings.edge_chunks * FLOPS_FOR_A_VISIT < 2 * (arithmetic + FLOPS_FOR_AN_EPOCH):
        return ""
    for fewer in range(1, count // 2 + 1):
        if memory_estimate(with_partitions(settings, graph, fewer, spec), graph) <= room:
            each = counted(max(1, round(edges / buckets)), "edge")
            return (
                f"In {count} partitions, this graph has {buckets:,} buckets with about {each} in each. "
                "Moving between them makes an epoch several times slower, and the model may learn less. "
                f"It fits in {fewer}: import it with partitions={fewer}."
            )
    return ""


def _largest_bucket(graph: GraphFolder, partitions: int) -> float:
    """Estimate the edges in the largest bucket, with the reverses of undirected edges."""
    if partitions == graph.partitioning.count:
        largest = max(map(max, graph.manifest["splits"]["train"]["buckets"]))
        reverses = trained_edges(graph) - graph.num_edges["train"]
        return largest + min(largest, reverses)
    buckets = partitions if graph.is_typed else partitions**2
    return trained_edges(graph) / buckets * 1.2


def resident_rows(graph: GraphFolder, partitions: int) -> int:
    """Return the most vectors that are in memory at once."""
    sizes_by_type = graph.cut_into(partitions).sizes
    return sum(max(sizes) * min(len(sizes), RESIDENT_PARTITIONS) for sizes in sizes_by_type) + graph.num_features


def memory_estimate(settings: Settings, graph: GraphFolder) -> int:
    """Estimate the bytes that a run needs on the host."""
    validation = _validation_bytes(graph) if settings.holdout or "valid" in graph.num_edges else 0
    if settings.model == WALKS:
        tables = graph.num_entities * (WALK_TABLES * 4 * settings.dim + 80)
        return BASE_MEMORY["fused"] + validation + tables + graph.num_edges["train"] * BYTES_PER_WALKED_EDGE
    edges = _largest_bucket(graph, settings.partitions) / settings.edge_chunks
    step = _torch_bytes(settings, graph, "cpu") if settings.step == "torch" else _group_bytes(settings, graph)
    fixed = BASE_MEMORY[settings.step] + validation
    return int(fixed + _table_bytes(settings, graph) + edges * BYTES_PER_EDGE + step)


def _validation_bytes(graph: GraphFolder) -> int:
    """Estimate what validation holds: for each sampled edge, the other edges of its head and tail, to filter them."""
    chance_of_being_sampled = validated_edges(graph) / max(1, graph.num_edges["train"])
    answers = 0.0
    # The manifest counts the entities by powers of two of their degree. Hubs have many edges, and are mostly sampled.
    for power, entities in enumerate(graph.manifest["degrees"][1:]):
        degree = 1.5 * 2**power  # the middle of the bin
        answers += entities * degree * min(1, degree * chance_of_being_sampled)
    return int(answers * BYTES_PER_FILTERED_ANSWER) + graph.num_entities * BYTES_PER_CANDIDATE


def device_estimate(settings: Settings, graph: GraphFolder) -> int:
    """Estimate the bytes that a run needs on a GPU, which has its own copy of the partitions that are in memory."""
    return _table_bytes(settings, graph) + _torch_bytes(settings, graph, "cuda")


def _table_bytes(settings: Settings, graph: GraphFolder) -> int:
    """Estimate the resident vectors and the relations' parameters, with their Adagrad sums."""
    return resident_rows(graph, settings.partitions) * (4 * settings.dim + 24) + 2 * _relation_bytes(settings, graph)


def _group_bytes(settings: Settings, graph: GraphFolder) -> int:
    """Estimate the working memory for one group of edges that share their negatives."""
    return 64 * _negatives(settings, graph) * (settings.group_size + 2 * settings.dim)


def _negatives(settings: Settings, graph: GraphFolder) -> int:
    return resident_rows(graph, settings.partitions) if settings.all_negatives else settings.candidates


def _torch_bytes(settings: Settings, graph: GraphFolder, device: str) -> int:
    """Estimate one update of the torch step: its scores, vectors and gradients, and copies of the relations."""
    negatives = _negatives(settings, graph)
    batch_size = settings.batch_size or EDGES_PER_UPDATE[device]
    edges = min(batch_size, SCORES_PER_UPDATE[device] // negatives, trained_edges(graph))
    bytes_per_edge = 32 * negatives + 4 * settings.dim * (24 + 12 * negatives // settings.group_size)
    return 10 * _group_bytes(settings, graph) + edges * bytes_per_edge + 6 * _relation_bytes(settings, graph)


def disk_estimate(settings: Settings, graph: GraphFolder) -> int:
    """Estimate the best checkpoint, the latest and the one being written; a copy of the edges; and the map's frames."""
    checkpoint = (graph.num_entities + graph.num_features) * 4 * (settings.dim + 1)
    if settings.model == WALKS:
        checkpoint *= 3  # the nodes' own vectors, those as contexts, and the smoothed ones
    checkpoint += 2 * _relation_bytes(settings, graph)
    frames = min(settings.epochs, 40) * min(graph.num_entities, 5000) * 2 * settings.dim
    return min(settings.epochs, 3) * checkpoint + 16 * trained_edges(graph) + frames + MB


def _relation_bytes(settings: Settings, graph: GraphFolder) -> int:
    """Return the size of the relations' parameters: a float32 row for each relation and each of its two sides."""
    return 8 * len(graph.relation_names) * settings.parameter_width(graph.relation_names)
