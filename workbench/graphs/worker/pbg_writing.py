"""Write a graph in PyTorch-BigGraph's layout: entities/, edges/SPLIT/ and config.json."""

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


@calls.export_graph.implementation
def export_graph(graph: Path, output: Output) -> None:
    this_job().phase("writing")
    config = write_graph(named := NamedGraph(graph), output.staged, dynamic=can_be_dynamic(named))
    (output.staged / "config.json").write_text(json.dumps(config, indent=2))
    output.publish()


def pbg_parts(graph: NamedGraph) -> list[tuple[str, int, range]]:
    """Each table that PBG keeps: its type's name, its partition, and its rows in a model of ours."""
    for name in graph.type_names:
        if not name or any(character in name for character in '/\\:*?"<>|\0'):
            raise InputError(f"PBG names files after types, and {name!r} cannot be in a file name. Rename the type.")
    return [
        (name, part, graph.feature_span(type_) or graph.partitioning.span(type_, part))
        for type_, name in enumerate(graph.type_names)
        for part in range(len(graph.partitioning.sizes[type_]))
    ]


def can_be_dynamic(graph: NamedGraph) -> bool:
    return len({(relation["head"], relation["tail"]) for relation in graph.manifest["relations"]}) == 1


def write_graph(graph: NamedGraph, folder: Path, *, dynamic: bool) -> Json:
    """Returns the config, to which a model adds its own keys. Its paths are relative to `folder`."""
    (entities := folder / "entities").mkdir(parents=True)
    for name, part, span in pbg_parts(graph):
        names = graph.features(graph.type_number(name)) or graph.names[span.start : span.stop].to_pylist()
        (entities / f"entity_count_{name}_{part}.txt").write_text(f"{len(names)}\n")
        (entities / f"entity_names_{name}_{part}.json").write_text(json.dumps(names))
    (entities / "dynamic_rel_names.json").write_text(json.dumps(graph.relation_names))
    if dynamic:
        (entities / "dynamic_rel_count.txt").write_text(f"{len(graph.relation_names)}\n")
    for split in graph.num_edges:
        _write_split(graph, graph.edge_file(split), folder / "edges" / split)
    relations = [
        {"name": r["name"], "lhs": graph.type_names[r["head"]], "rhs": graph.type_names[r["tail"]], "operator": "none"}
        for r in graph.manifest["relations"]
    ]
    return {
        "entities": {
            type_["name"]: {"num_partitions": len(type_["sizes"]), "featurized": bool(type_.get("features"))}
            for type_ in graph.manifest["types"]
        },
        "relations": [{**relations[0], "name": "all_edges"}] if dynamic else relations,
        "dynamic_relations": dynamic,
        "global_emb": False,
        "dimension": 100,
        "entity_path": "entities",
        "edge_paths": ["edges/train"],
        "checkpoint_path": "model",
    }


def _write_split(graph: NamedGraph, stored: EdgeFile, folder: Path) -> None:
    """PBG's edges are directed, so an undirected one is written both ways."""
    folder.mkdir(parents=True)
    copy = folder / "both-ways.h5"
    if not graph.directed:
        write_edges(copy, lambda: graph.both_ways(stored.blocks()), graph.partitioning, graph.manifest["weighted"])
    _write_buckets(graph, stored if graph.directed else EdgeFile(copy), folder)
    copy.unlink(missing_ok=True)


def _write_buckets(graph: NamedGraph, source: EdgeFile, folder: Path) -> None:
    for i, j in np.ndindex(source.counts.shape):  # PBG needs the empty ones too
        with h5py.File(folder / f"edges_{i}_{j}.h5", "w", locking=False) as file:
            file.attrs["format_version"] = 1
            for name in ("lhs", "rel", "rhs"):
                file.create_dataset(name, (source.counts[i, j],), np.int64)
            start = 0
            for edges in source.blocks((i, j)):
                _write_block(graph, file, (i, j), edges, slice(start, start := start + edges.size))


def _write_block(graph: NamedGraph, file: h5py.File, bucket: tuple[int, int], edges: Edges, rows: slice) -> None:
    total = len(file["rel"])
    file["rel"][rows] = edges.relation
    if graph.manifest["weighted"]:
        file.require_dataset("weight", (total,), np.float32)[rows] = edges.weight
    for side, ends, partition in (("lhs", edges.head, bucket[0]), ("rhs", edges.tail, bucket[1])):
        types = graph.types_of(ends)
        local = ends - np.array([graph.partitioning.span(t, partition).start for t in range(len(graph.counts))])[types]
        file[side][rows] = np.where(np.isin(types, list(graph.bags)), -1, local)
        if graph.bags:
            members = [
                graph.bags[t][1][graph.bags[t][0][n] : graph.bags[t][0][n + 1]] if t in graph.bags else np.zeros(0, int)
                for t, n in zip(types.tolist(), local.tolist(), strict=True)
            ]
            if f"{side}d_data" not in file:
                file.create_dataset(f"{side}d_data", (0,), np.int64, maxshape=(None,), chunks=(8192,))
            data, flat = file[f"{side}d_data"], np.concatenate(members)
            offsets = file.require_dataset(f"{side}d_offsets", (total + 1,), np.int64)
            offsets[rows.start : rows.stop + 1] = len(data) + np.cumsum([0, *map(len, members)])
            data.resize((len(data) + len(flat),))
            data[len(data) - len(flat) :] = flat
