"""OGB's splits: of the nodes, or of held-out edges with the negatives to rank them against."""

from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers.numbered import MISMATCH, NumberedGraph
from workbench.graphs.worker.readers.ogb_files import OgbFiles
from workbench.io.worker.torch_files import load_torch_file
from workbench.jobs import limits
from workbench.jobs.context import this_job

IDS_AT_ONCE = 1_000_000
ENDS = {"edge", "head", "tail", "source_node", "target_node"}
NEGATIVES = {"edge_neg": "pairs", "head_neg": "head", "tail_neg": "tail", "target_node_neg": "tail"}  # our names


def read_splits(ogb: OgbFiles, graph: NumberedGraph, relation_of_reltype: dict[int, int]) -> None:
    """Add the splits of the data set's first scheme, such as split/time/, to the graph."""
    scheme = min(
        (path.split("/")[1] for path in ogb.paths if path.startswith("split/") and path.count("/") > 1), default=""
    )
    together = _load(ogb, f"split/{scheme}/split_dict.pt") or {}
    for split in SPLITS:
        given = together.get(split)
        if given is None and split != "train":  # train.pt has the graph's own edges
            given = _load(ogb, f"split/{scheme}/{split}.pt")
        if not (isinstance(given, dict) and given.keys() & ENDS):
            _add_nodes(ogb, graph, scheme, split, given)
        elif split != "train":
            _add_links(graph, split, {key: np.asarray(given.pop(key)) for key in list(given)}, relation_of_reltype)


def _load(ogb: OgbFiles, path: str) -> Any:
    if path not in ogb.paths:
        return None
    memory = this_job().attempt.read_request()["memory"] or limits.memory().available
    return load_torch_file(ogb.source(path), this_job().folder.inputs, memory)


def _add_nodes(ogb: OgbFiles, graph: NumberedGraph, scheme: str, split: str, given: Any) -> None:
    """Label the nodes of a split. `given` has their numbers, perhaps by type, or is None if CSV files have them."""
    for type_ in graph.counts:
        ids = given.get(type_) if isinstance(given, dict) else given
        path = f"split/{scheme}/{type_}/{split}.csv.gz" if ogb.is_typed else f"split/{scheme}/{split}.csv.gz"
        if ids is None and path in ogb.paths:
            ids = ogb.required(path).whole(np.int64)
        if ids is not None:
            nodes = graph.nodes(type_, np.ravel(ids), path)
            graph.set_label("split", nodes, pa.repeat(split, len(nodes)))


def _add_links(graph: NumberedGraph, split: str, given: dict[str, np.ndarray], relation_of: dict[int, int]) -> None:
    label = f"{split}.pt"

    def nodes(ids: np.ndarray, end: str, rows: slice = slice(None)) -> np.ndarray:
        ids, types = ids[rows], given.get(f"{end}_type")
        found = np.empty(ids.shape, np.int32)
        for type_ in graph.counts:
            of_type = slice(None) if types is None else types[rows] == type_
            found[of_type] = graph.nodes(type_, ids[of_type], label)
        return found

    for key in sorted(given.keys() & {*ENDS, *NEGATIVES}):
        ids = given[key]
        if ids.dtype.kind not in "iuf" or (ids.dtype.kind == "f" and (ids % 1).any()):
            raise InputError(f"{key!r} in {label} must hold the whole numbers of nodes. Save it again.")
        if key.startswith("edge") and ids.shape[1:] != (2,):
            raise InputError(f"{key!r} in {label} has shape {ids.shape}. Save it with a row for each edge: (n, 2).")
    ends = ("head", "tail") if "head" in given else ("source_node", "target_node")
    heads, tails = given["edge"].T if "edge" in given else (given[end] for end in ends)
    relations = np.zeros(len(heads), int)
    if "relation" in given:
        relations = np.array([relation_of.get(reltype, -1) for reltype in given["relation"].tolist()])
    if -1 in relations:
        raise InputError(f"{label} has a relation that no edge_reltype file has. {MISMATCH}")
    graph.add_edges(split, Edges.unweighted(nodes(heads, "head"), relations, nodes(tails, "tail")))
    with h5py.File(graph.folder.negatives_file, "a", locking=False) as file:
        for key in given.keys() & NEGATIVES.keys():
            ids = given.pop(key)  # so that only one mapped array is resident
            stored = file.create_dataset(f"{split}/{NEGATIVES[key]}", ids.shape, np.int32)
            step = max(1, IDS_AT_ONCE * len(ids) // max(1, ids.size))
            for start in range(0, len(ids), step):
                rows = slice(start, min(start + step, len(ids)))
                stored[rows] = graph.stored_number[nodes(ids, NEGATIVES[key], rows)]
