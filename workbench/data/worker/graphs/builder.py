"""Write a graph's folder from numbered entities and edges, whatever they were read from."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.files import Json, write_json
from workbench.graphs.layout import FORMAT, SPLITS, GraphFolder, Partitioning
from workbench.maps.folder import ENTITY, LIVE_POINTS
from workbench.worker.graphs.edges import EdgeFile, EdgeSource, count_uses, write_edges
from workbench.worker.graphs.named import LABEL_PREFIX, NamedGraph

HASHES_AT_ONCE = 21_000_000


@dataclass
class Bags:
    """The features of one featurized type: entity i has `members[offsets[i] : offsets[i + 1]]`."""

    features: list[str]
    offsets: np.ndarray
    members: np.ndarray


@dataclass
class GraphParts:
    """Entities are in their stored order, type by type, and edges refer to them by that order."""

    name: str
    names: pa.Array
    positions: np.ndarray  # of each entity in the user's own order
    type_names: list[str]
    partitioning: Partitioning
    partitions_given: bool
    relations: list[Json]  # name, and the numbers of the head and tail types
    splits: dict[str, EdgeSource]
    weighted: bool
    report: Json  # files, notes, doubts
    labels: dict[str, pa.Array] = field(default_factory=dict)
    bags: dict[int, Bags] = field(default_factory=dict)
    facts: Json = field(default_factory=dict)  # more for the manifest
    sample: np.ndarray | None = None  # the entities for live maps, if not a fair share of those with edges


def write_graph(path: Path, parts: GraphParts) -> None:
    folder = GraphFolder(path)
    files, buckets = {}, {}
    for split in (split for split in SPLITS if split in parts.splits):
        buckets[split] = write_edges(folder.edges_file(split), parts.splits[split], parts.partitioning, parts.weighted)
        files[split] = EdgeFile(folder.edges_file(split))
    with ThreadPoolExecutor(1) as other_thread:
        repeats = {split: other_thread.submit(_count_repeats, file) for split, file in files.items()}
        train = files["train"].blocks() if files else ()
        degrees, relation_counts = count_uses(train, len(parts.names), len(parts.relations))
        labels = {LABEL_PREFIX + title: column for title, column in parts.labels.items()}
        entities = pa.table({"name": parts.names, "degree": degrees, "position": parts.positions, **labels})
        pq.write_table(entities, folder.entities_file, row_group_size=250_000, use_dictionary=list(labels))
    splits = {}
    for split, file in files.items():
        blocks = () if split == "train" else file.blocks()
        unseen = sum(int(np.count_nonzero((degrees[e.head] == 0) | (degrees[e.tail] == 0))) for e in blocks)
        facts = {**repeats[split].result(), "unseen": unseen}
        splits[split] = {"edges": file.size, "buckets": buckets[split].tolist(), **facts}
    types: list[Json] = [
        {"name": name, "sizes": sizes} for name, sizes in zip(parts.type_names, parts.partitioning.sizes, strict=True)
    ]
    for type_, bags in parts.bags.items():
        types[type_]["features"] = len(bags.features)
        with h5py.File(folder.bags_file, "a", locking=False) as stored:
            stored.create_dataset(f"{type_}/features", data=bags.features, dtype=h5py.string_dtype())
            stored[f"{type_}/offsets"], stored[f"{type_}/members"] = bags.offsets, bags.members
    manifest = {
        "format": FORMAT,
        "name": parts.name,
        "types": types,
        "relations": [{**r, "edges": int(count)} for r, count in zip(parts.relations, relation_counts, strict=True)],
        "partitions_given": parts.partitions_given,
        "weighted": parts.weighted,
        "splits": splits,
        "labels": list(parts.labels),
        # Entry k counts the entities whose degree has k binary digits: 0, 1, 2 to 3, 4 to 7 and so on.
        "degrees": np.bincount(np.frexp(degrees)[1]).tolist(),
        "report": parts.report,
        **parts.facts,
    }
    write_json(folder.manifest_file, manifest)
    graph = NamedGraph(path)
    sample = np.sort(_fair_sample(graph) if parts.sample is None else parts.sample)
    np.save(graph.sample_file, sample)
    pq.write_table(graph.describe(sample).append_column(ENTITY, pa.array(sample)), graph.sample_table)


def _fair_sample(graph: NamedGraph) -> np.ndarray:
    """A small type gets more than its share, so that it can be seen."""
    rng, chosen = np.random.default_rng(0), []
    trained = np.flatnonzero(graph.degrees)
    for type_ in range(len(graph.type_names)):
        members = trained[graph.types_of(trained) == type_]
        share = max(len(members) / max(1, len(trained)), 0.2 / len(graph.type_names))
        chosen.append(rng.choice(members, min(len(members), round(LIVE_POINTS * share)), replace=False))
    return rng.permutation(np.concatenate(chosen))[:LIVE_POINTS]


def _count_repeats(file: EdgeFile) -> Json:
    """Self-loops, and rows that repeat an earlier triple, in as many passes as keep memory bounded."""
    passes, duplicates, loops = 1 + file.size // HASHES_AT_ONCE, 0, 0
    for index in range(passes):
        parts = []
        for block in file.blocks():
            edges = block.take(block.head % passes == index) if passes > 1 else block
            loops += int(np.count_nonzero(edges.head == edges.tail))
            parts.append(edges.hashes())
        hashes = np.concatenate(parts or [np.zeros(0)])
        del parts
        hashes.sort()
        duplicates += int(np.count_nonzero(hashes[1:] == hashes[:-1]))
    return {"duplicates": duplicates, "self_loops": loops}
