"""Write the folder of imported data from numbered entities and any edges, whatever they were read from."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.checksums import publish_once
from workbench.data import calls
from workbench.data.calls import Files
from workbench.data.label_types import infer_type, settle_types
from workbench.data.layout import (
    DEFAULT_TYPE,
    ENTITY,
    FORMAT,
    LIVE_POINTS,
    SPLITS,
    STORED_WARNINGS,
    GraphFolder,
    Partitioning,
)
from workbench.data.worker.graphs.edges import EdgeFile, EdgeSource, count_uses, write_edges
from workbench.data.worker.graphs.named import LABEL_PREFIX, NamedData
from workbench.data.worker.graphs.survey import survey
from workbench.files import Json, write_json
from workbench.jobs.calls import Output

HASHES_AT_ONCE = 21_000_000
ODD_FACTOR = np.uint64(0xD1342543DE82EF95)


@dataclass
class Bags:
    """The features of one featurized type: entity i has `members[offsets[i] : offsets[i + 1]]`."""

    features: list[str]
    offsets: np.ndarray
    members: np.ndarray


@dataclass
class DataParts:
    """Entities are in their stored order, type by type."""

    name: str
    names: pa.Array
    positions: np.ndarray  # of each entity in the user's own order
    type_names: list[str]
    partitioning: Partitioning
    report: Json  # files, notes, warnings
    labels: dict[str, pa.Array] = field(default_factory=dict)
    label_types: dict[str, str] = field(default_factory=dict)  # of those labels whose source declares them
    facts: Json = field(default_factory=dict)  # more for the manifest
    sample: np.ndarray | None = None  # the entities for live maps, if not a fair share of those with edges

    @staticmethod
    def in_order(name: str, names: pa.Array, type_: str, report: Json) -> "DataParts":
        """Of one type, and stored as the user has them."""
        return DataParts(name, names, np.arange(len(names)), [type_], Partitioning([[len(names)]]), report)

    def types(self) -> list[Json]:
        return [{"name": n, "sizes": sizes} for n, sizes in zip(self.type_names, self.partitioning.sizes, strict=True)]


@dataclass(kw_only=True)
class GraphParts(DataParts):
    relations: list[Json]  # name, and the numbers of the head and tail types
    splits: dict[str, EdgeSource]
    weighted: bool
    partitions_given: bool = False
    sizes: dict[str, int] = field(default_factory=dict)  # of those splits that have been counted
    bags: dict[int, Bags] = field(default_factory=dict)


@calls.import_arrays.implementation
def import_arrays(files: Files, options: dict[str, str], output: Output) -> None:
    table, arrays = pq.read_table(files.pop("")[0]["path"]).combine_chunks(), list(files)
    names, *labels = (column.chunk(0).cast(pa.large_string()) for column in table.columns)
    parts = DataParts.in_order(options["name"], names, DEFAULT_TYPE, {"files": [], "notes": [], "warnings": []})
    parts.labels = dict(zip(table.column_names[1:], labels, strict=True))
    parts.label_types = {name: infer_type(table[name]) for name in parts.labels}
    parts.facts[options["key"]] = {"arrays": arrays}
    write_data(output.staged, parts)
    for name in arrays:
        shutil.copyfile(files[name][0]["path"], output.staged / f"array-{name}.npy")
    publish_once(output.staged, output.target)


def write_data(path: Path, parts: DataParts, degrees: np.ndarray | None = None) -> None:
    path.mkdir(exist_ok=True)
    labels = {LABEL_PREFIX + title: column for title, column in parts.labels.items()}
    columns = {"name": parts.names, **({} if degrees is None else {"degree": degrees}), "position": parts.positions}
    data, report = NamedData(path), dict(parts.report)
    pq.write_table(pa.table(columns | labels), data.entities_file, row_group_size=250_000, use_dictionary=list(labels))
    report[STORED_WARNINGS] = report.pop("warnings")
    manifest = {"format": FORMAT, "name": parts.name, "types": parts.types(), "relations": [], "splits": {}}
    manifest["label_types"] = settle_types(parts.labels, parts.label_types)
    write_json(data.manifest_file, {**manifest, "report": report, "labels": list(parts.labels), **parts.facts})
    eligible = np.arange(len(parts.names)) if degrees is None else np.flatnonzero(degrees)
    sample = np.sort(_fair_sample(data, eligible) if parts.sample is None else parts.sample)
    np.save(data.sample_file, sample)
    pq.write_table(data.describe(sample).append_column(ENTITY, pa.array(sample)), data.sample_table)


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


def _fair_sample(graph: NamedData, trained: np.ndarray) -> np.ndarray:
    """A small type gets more than its share, so that it can be seen."""
    rng, chosen = np.random.default_rng(0), []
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
            parts.append(own := edges.head.astype(np.uint64))
            for column in (edges.relation, edges.tail):  # they need only differ, so they are not mixed well
                own *= ODD_FACTOR
                np.add(own, column, out=own, dtype=np.uint64, casting="unsafe")
        hashes = np.concatenate(parts or [np.zeros(0, np.uint64)])
        del parts
        hashes.sort()
        duplicates += int(np.count_nonzero(hashes[1:] == hashes[:-1]))
    return {"duplicates": duplicates, "self_loops": loops}
