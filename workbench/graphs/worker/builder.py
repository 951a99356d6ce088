"""Write the folder of a graph from its numbered entities and edges, whatever they were read from.

An entity of a featurized type has no vector of its own. It is a bag of features, and takes the mean of their vectors.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py
import numpy as np

from workbench.data.layout import SPLITS
from workbench.data.worker.writer import DataParts, write_data
from workbench.graphs.layout import GraphFolder
from workbench.graphs.worker.edges import EdgeFile, Edges, EdgeSource, count_uses, write_edges, write_times
from workbench.graphs.worker.spill import Times
from workbench.graphs.worker.survey import survey
from workbench.store.files import Json

HASHES_AT_ONCE = 21_000_000
HASH_MULTIPLIER = np.uint64(0xD1342543DE82EF95)  # odd, so that multiplying by it loses no bits


@dataclass
class Bags:
    """The features of one featurized type, whose entities are bags of features.

    Entity i has those at the indices `members[offsets[i] : offsets[i + 1]]`.
    """

    features: list[str]
    offsets: np.ndarray
    members: np.ndarray


@dataclass(kw_only=True)
class GraphParts(DataParts):
    """Everything that a reader hands over for a graph to be written: the entities of DataParts, and the edges."""

    relations: list[Json]  # each has a "name", and the numbers of its "head" and "tail" types
    splits: dict[str, EdgeSource]
    weighted: bool
    partitions_given: bool = False
    sizes: dict[str, int] = field(default_factory=dict)  # the number of edges, for the splits that have been counted
    times: dict[str, Times] = field(default_factory=dict)  # of the edges of each split, if they have any
    bags: dict[int, Bags] = field(default_factory=dict)  # by the number of the type


def write_graph(path: Path, parts: GraphParts) -> None:
    """Write the edges, any bags of features, the entities, and a manifest with statistics of the edges."""
    path.mkdir(parents=True, exist_ok=True)
    folder = GraphFolder(path)
    files = {}
    for split in SPLITS:
        if split in parts.splits:
            edges_path = folder.edges_file(split)
            write_edges(edges_path, parts.splits[split], parts.partitioning, parts.weighted, parts.sizes.get(split))
            if split in parts.times:
                write_times(edges_path, parts.times[split].beside(parts.splits[split]()), parts.partitioning)
            files[split] = EdgeFile(edges_path)

    with ThreadPoolExecutor(1) as other_thread:
        repeats = {split: other_thread.submit(_count_duplicates_and_loops, file) for split, file in files.items()}
        degrees, relation_counts = count_uses(files["train"].blocks(), len(parts.names), len(parts.relations))
        surveyed = survey(files, parts.weighted)

    splits = {}
    for split, file in files.items():
        splits[split] = {"edges": file.size, "buckets": file.counts.tolist(), **repeats[split].result(), "unseen": 0}
        if split in parts.times and (period := parts.times[split].period()):
            splits[split]["period"] = period
        if split != "train":
            splits[split] |= _count_unseen(file, parts, degrees, relation_counts)

    types = parts.types()
    for type_, bags in parts.bags.items():
        types[type_]["features"] = len(bags.features)
        _write_bags(folder.bags_file, type_, bags)

    relations = zip(parts.relations, relation_counts, strict=True)
    _, binary_digits = np.frexp(degrees)
    manifest_entries = {
        "types": types,
        "relations": [{**relation, "edges": int(count)} for relation, count in relations],
        "splits": splits,
        "partitions_given": parts.partitions_given,
        "weighted": parts.weighted,
        "is_valid_by_pair": False,
        # Entry k counts the entities whose degree has k binary digits: 0, 1, 2 to 3, 4 to 7 and so on.
        "degrees": np.bincount(binary_digits).tolist(),
        "survey": surveyed,
    }
    write_data(path, replace(parts, facts=manifest_entries | parts.facts), degrees)


def _write_bags(path: Path, type_: int, bags: Bags) -> None:
    with h5py.File(path, "a", locking=False) as file:
        file.create_dataset(f"{type_}/features", data=bags.features, dtype=h5py.string_dtype())
        file[f"{type_}/offsets"] = bags.offsets
        file[f"{type_}/members"] = bags.members


def _count_unseen(file: EdgeFile, parts: GraphParts, degrees: np.ndarray, relation_counts: np.ndarray) -> Json:
    """Count the entities without training edges (newcomers), their edges, and those of each relation that has none."""
    unseen, is_used = 0, np.zeros(len(degrees), bool)
    for edges in file.blocks():
        unseen += int(np.count_nonzero((degrees[edges.head] == 0) | (degrees[edges.tail] == 0)))
        is_used[edges.head] = is_used[edges.tail] = True
    counts = {"unseen": unseen, "newcomers": int(np.count_nonzero(degrees[is_used] == 0))}
    if relation_counts.all():
        return counts
    _, counts_in_split = count_uses(file.blocks(), len(parts.names), len(parts.relations))
    unseen_relations = np.flatnonzero((counts_in_split > 0) & (relation_counts == 0))
    by_name = {parts.relations[relation]["name"]: int(counts_in_split[relation]) for relation in unseen_relations}
    return {**counts, "unseen_relations": by_name}


def _count_duplicates_and_loops(file: EdgeFile) -> Json:
    """Count the rows that repeat an earlier triple, and the self-loops, in as many passes as keep memory bounded."""
    passes = 1 + file.size // HASHES_AT_ONCE
    duplicates = 0
    self_loops = 0
    for index in range(passes):
        block_hashes = [np.zeros(0, np.uint64)]
        for block in file.blocks():
            edges = block.take(block.head % passes == index) if passes > 1 else block
            self_loops += int(np.count_nonzero(edges.head == edges.tail))
            block_hashes.append(_quick_hashes(edges))
        hashes = np.concatenate(block_hashes)
        del block_hashes  # to free their memory
        hashes.sort()
        duplicates += int(np.count_nonzero(hashes[1:] == hashes[:-1]))
    return {"duplicates": duplicates, "self_loops": self_loops}


def _quick_hashes(edges: Edges) -> np.ndarray:
    """Hash each triple. The hashes need only differ, so no time is spent on mixing their bits well."""
    hashes = edges.head.astype(np.uint64)
    for column in (edges.relation, edges.tail):
        hashes *= HASH_MULTIPLIER
        np.add(hashes, column, out=hashes, dtype=np.uint64, casting="unsafe")
    return hashes
