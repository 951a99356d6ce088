"""Write a graph in the layout of PyTorch-BigGraph (PBG): entities/, edges/SPLIT/ and config.json.

PBG calls an edge's head "lhs" and its tail "rhs", and numbers entities from 0 within each type and partition.

A bucket is the edges from one partition of the entities to another.

An entity of a featurized type has no vector of its own. It is a bag of features, and takes the mean of their vectors.
"""

import json
from pathlib import Path

import h5py
import numpy as np

from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.worker.edges import EdgeFile, Edges, write_edges
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.files import Json

NOT_IN_FILE_NAMES = '/\\:*?"<>|\0'


@calls.export_graph.implementation
def export_graph(graph: Path, output: Output) -> None:
    this_job().phase("writing")
    named = NamedGraph(graph)
    config = write_graph(named, output.staged, dynamic=can_be_dynamic(named))
    (output.staged / "config.json").write_text(json.dumps(config, indent=2))
    output.publish()


def entity_partitions(graph: NamedGraph) -> list[tuple[str, int, range]]:
    """List PBG's tables of embeddings, each as (its type's name, its partition, its rows in a model of ours).

    The table of a featurized type has a row for each feature, and none for its entities.
    """
    tables = []
    for type_, name in enumerate(graph.type_names):
        if not name or any(character in name for character in NOT_IN_FILE_NAMES):
            raise InputError(f"PBG names files after types, and {name!r} cannot be in a file name. Rename the type.")
        feature_rows = graph.feature_span(type_)
        for partition in range(len(graph.partitioning.sizes[type_])):
            rows = feature_rows if feature_rows else graph.partitioning.span(type_, partition)
            tables.append((name, partition, rows))
    return tables


def can_be_dynamic(graph: NamedGraph) -> bool:
    """Return whether PBG's dynamic relations can hold this graph: all relations must join the same two types."""
    return len({(relation["head"], relation["tail"]) for relation in graph.manifest["relations"]}) == 1


def write_graph(graph: NamedGraph, folder: Path, *, dynamic: bool) -> Json:
    """Write the entities and edges. Return the config, whose paths are relative to `folder`, for a model to add to."""
    _write_entities(graph, folder / "entities", dynamic)
    for split in graph.num_edges:
        _write_split(graph, graph.edge_file(split), folder / "edges" / split)
    return _graph_config(graph, dynamic)


def _write_entities(graph: NamedGraph, folder: Path, dynamic: bool) -> None:
    folder.mkdir(parents=True)
    for type_name, partition, rows in entity_partitions(graph):
        features = graph.features(graph.type_number(type_name))
        names = features if features else graph.names[rows.start : rows.stop].to_pylist()
        (folder / f"entity_count_{type_name}_{partition}.txt").write_text(f"{len(names)}\n")
        (folder / f"entity_names_{type_name}_{partition}.json").write_text(json.dumps(names))
    (folder / "dynamic_rel_names.json").write_text(json.dumps(graph.relation_names))
    if dynamic:
        (folder / "dynamic_rel_count.txt").write_text(f"{len(graph.relation_names)}\n")


def _graph_config(graph: NamedGraph, dynamic: bool) -> Json:
    entities = {
        type_["name"]: {"num_partitions": len(type_["sizes"]), "featurized": bool(type_.get("features"))}
        for type_ in graph.manifest["types"]
    }
    relations = [
        {
            "name": relation["name"],
            "lhs": graph.type_names[relation["head"]],
            "rhs": graph.type_names[relation["tail"]],
            "operator": "none",
        }
        for relation in graph.manifest["relations"]
    ]
    if dynamic:  # one entry stands for all
        relations = [{**relations[0], "name": "all_edges"}]
    return {
        "entities": entities,
        "relations": relations,
        "dynamic_relations": dynamic,
        "global_emb": False,
        "dimension": 100,
        "entity_path": "entities",
        "edge_paths": ["edges/train"],
        "checkpoint_path": "model",
    }


def _write_split(graph: NamedGraph, stored: EdgeFile, folder: Path) -> None:
    """Write a split's buckets. PBG's edges are directed, so an undirected one is written both ways."""
    folder.mkdir(parents=True)
    if graph.directed:
        _write_buckets(graph, stored, folder)
        return
    temporary = folder / "both-ways.h5"
    write_edges(temporary, lambda: graph.both_ways(stored.blocks()), graph.partitioning, graph.manifest["weighted"])
    _write_buckets(graph, EdgeFile(temporary), folder)
    temporary.unlink(missing_ok=True)


def _write_buckets(graph: NamedGraph, source: EdgeFile, folder: Path) -> None:
    for i, j in np.ndindex(source.counts.shape):  # PBG needs the empty ones too
        with h5py.File(folder / f"edges_{i}_{j}.h5", "w", locking=False) as file:
            file.attrs["format_version"] = 1
            for name in ("lhs", "rel", "rhs"):
                file.create_dataset(name, (source.counts[i, j],), np.int64)
            start = 0
            for edges in source.blocks((i, j)):
                _write_block(graph, file, (i, j), edges, slice(start, start + edges.size))
                start += edges.size


def _write_block(graph: NamedGraph, file: h5py.File, bucket: tuple[int, int], edges: Edges, rows: slice) -> None:
    """Write some edges of a bucket into these rows of its file."""
    file["rel"][rows] = edges.relation
    if graph.manifest["weighted"]:
        file.require_dataset("weight", (len(file["rel"]),), np.float32)[rows] = edges.weight
    for side, entities, partition in (("lhs", edges.head, bucket[0]), ("rhs", edges.tail, bucket[1])):
        types = graph.types_of(entities)
        starts = np.array([graph.partitioning.span(type_, partition).start for type_ in range(len(graph.counts))])
        numbers_in_partition = entities - starts[types]
        is_featurized = np.isin(types, list(graph.bags))
        file[side][rows] = np.where(is_featurized, -1, numbers_in_partition)
        if graph.bags:
            typed_numbers = zip(types.tolist(), numbers_in_partition.tolist(), strict=True)
            _append_bags(file, side, rows, [_bag_of(graph, type_, number) for type_, number in typed_numbers])


def _bag_of(graph: NamedGraph, type_: int, number: int) -> np.ndarray:
    """Return the features of the entity that has this number within its type. Without features, the bag is empty."""
    if type_ not in graph.bags:
        return np.zeros(0, int)
    offsets, members = graph.bags[type_]
    return members[offsets[number] : offsets[number + 1]]


def _append_bags(file: h5py.File, side: str, rows: slice, bags: list[np.ndarray]) -> None:
    """Write the bag of each row's entity. PBG keeps one side's bags as all their features, and where each starts."""
    if f"{side}d_data" not in file:
        file.create_dataset(f"{side}d_data", (0,), np.int64, maxshape=(None,), chunks=(8192,))
    features = file[f"{side}d_data"]
    num_written = len(features)
    offsets = file.require_dataset(f"{side}d_offsets", (len(file["rel"]) + 1,), np.int64)
    offsets[rows.start : rows.stop + 1] = num_written + np.cumsum([0, *map(len, bags)])
    new_features = np.concatenate(bags)
    features.resize((num_written + len(new_features),))
    features[num_written:] = new_features
