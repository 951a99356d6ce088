"""Write the folder of a graph from its numbered entities and edges, whatever they were read from."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py
import numpy as np

from workbench.data.layout import SPLITS
from workbench.data.worker.writer import DataParts, write_data
from workbench.graphs.layout import GraphFolder
from workbench.graphs.worker.edges import EdgeFile, EdgeSource, count_uses, write_edges
from workbench.graphs.worker.survey import survey
from workbench.store.files import Json

HASHES_AT_ONCE = 21_000_000
ODD_FACTOR = np.uint64(0xD1342543DE82EF95)


@dataclass
class Bags:
    """The features of one featurized type: entity i has `members[offsets[i] : offsets[i + 1]]`."""

    features: list[str]
    offsets: np.ndarray
    members: np.ndarray


@dataclass(kw_only=True)
class GraphParts(DataParts):
    relations: list[Json]  # name, and the numbers of the head and tail types
    splits: dict[str, EdgeSource]
    weighted: bool
    partitions_given: bool = False
    sizes: dict[str, int] = field(default_factory=dict)  # of those splits that have been counted
    bags: dict[int, Bags] = field(default_factory=dict)


def write_graph(path: Path, parts: GraphParts) -> None:
    path.mkdir(parents=True, exist_ok=True)
    folder, files, buckets = GraphFolder(path), {}, {}
    for split in (split for split in SPLITS if split in parts.splits):
        target, size = folder.edges_file(split), parts.sizes.get(split)
        buckets[split] = write_edges(target, parts.splits[split], parts.partitioning, parts.weighted, size)
        files[split] = EdgeFile(target)
    with ThreadPoolExecutor(1) as other_thread:
        repeats = {split: other_thread.submit(_count_repeats, file) for split, file in files.items()}
        train = files["train"].blocks()
        degrees, relation_counts = count_uses(train, len(parts.names), len(parts.relations))
        surveyed = survey(files, parts.weighted)
    splits = {}
    for split, file in files.items():
        blocks = () if split == "train" else file.blocks()
        unseen = sum(int(np.count_nonzero((degrees[e.head] == 0) | (degrees[e.tail] == 0))) for e in blocks)
        facts = {**repeats[split].result(), "unseen": unseen}
        if split != "train" and not relation_counts.all():
            uses = count_uses(file.blocks(), len(parts.names), len(parts.relations))[1] * (relation_counts == 0)
            facts["unseen_relations"] = {parts.relations[n]["name"]: int(uses[n]) for n in np.flatnonzero(uses)}
        splits[split] = {"edges": file.size, "buckets": buckets[split].tolist(), **facts}
    types = parts.types()
    for type_, bags in parts.bags.items():
        types[type_]["features"] = len(bags.features)
        with h5py.File(folder.bags_file, "a", locking=False) as stored:
            stored.create_dataset(f"{type_}/features", data=bags.features, dtype=h5py.string_dtype())
            stored[f"{type_}/offsets"], stored[f"{type_}/members"] = bags.offsets, bags.members
    relations = [{**r, "edges": int(count)} for r, count in zip(parts.relations, relation_counts, strict=True)]
    more = {"types": types, "relations": relations, "splits": splits, "partitions_given": parts.partitions_given}
    # Entry k counts the entities whose degree has k binary digits: 0, 1, 2 to 3, 4 to 7 and so on.
    more |= {"weighted": parts.weighted, "degrees": np.bincount(np.frexp(degrees)[1]).tolist(), "survey": surveyed}
    write_data(path, replace(parts, facts=more | parts.facts), degrees)


def _count_repeats(file: EdgeFile) -> Json:
    """Self-loops, and rows that repeat an earlier triple, in as many passes as keep memory bounded."""
    passes, duplicates, loops = 1 + file.size // HASHES_AT_ONCE, 0, 0
    for index in range(passes):
        parts = []
        for block in file.blocks():
            edges = block.take(block.head % passes == index) if passes > 1 else block
            loops += int(np.count_nonzero(edges.head == edges.tail))
            parts.append(own := edges.head.astype(np.uint64))
            for column in (edges.relation, edges.tail):  # they need only differ, so they are not mixed well
                own *= ODD_FACTOR
                np.add(own, column, out=own, dtype=np.uint64, casting="unsafe")
        hashes = np.concatenate(parts or [np.zeros(0, np.uint64)])
        del parts
        hashes.sort()
        duplicates += int(np.count_nonzero(hashes[1:] == hashes[:-1]))
    return {"duplicates": duplicates, "self_loops": loops}
