"""The job that imports the arrays of a torch_geometric Data or HeteroData object."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from workbench.data.calls import Files
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import PygOptions
from workbench.graphs.worker.cleaning import clean
from workbench.graphs.worker.edges import BLOCK_EDGES, Edges
from workbench.graphs.worker.leakage import Reverses
from workbench.graphs.worker.listed import ListedSplits
from workbench.graphs.worker.readers.declared import check_range
from workbench.graphs.worker.readers.features import row_blocks
from workbench.graphs.worker.readers.numbered import NumberedGraph
from workbench.graphs.worker.splitting import split_by_shares
from workbench.io.worker.account import file_account
from workbench.io.worker.matrices import read_matrix
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.units import counted

MASKS = {"train_mask": "train", "val_mask": "valid", "valid_mask": "valid", "test_mask": "test"}

Triplet = tuple[str, ...]  # the type of the heads, the relation and the type of the tails


class Arrays:
    """The object's arrays, by their role, such as "x", and their owner: a type or a triplet."""

    def __init__(self, files: Files) -> None:
        self._sources = {(role, source["entry"]): source for role, group in files.items() for source in group}

    def label(self, role: str, owner: str | Triplet) -> str:
        return self._sources[role, repr(owner)]["label"]

    def get(self, role: str, owner: str | Triplet, rows: int | None = None) -> Any:
        """Return an array, or None if there is none. Raise InputError unless it has this many `rows`."""
        if (role, repr(owner)) not in self._sources:
            return None
        array, label = read_matrix(self._sources[role, repr(owner)], this_job().folder.inputs), self.label(role, owner)
        if role.endswith("_index") and (array.ndim != 2 or len(array) != 2 or (array.size and array.dtype.kind == "f")):
            raise InputError(f"{label} must be integers of shape [2, edges], and is {array.dtype} of {array.shape}.")
        if not array.ndim or (rows is not None and array.shape[0] != rows):
            noun = "nodes" if isinstance(owner, str) else "edges"
            raise InputError(f"{label} must have a row for each of its {noun}, and has the shape {array.shape}.")
        return array


@calls.import_pyg.implementation
def import_pyg(files: Files, options: PygOptions, output: Output) -> None:
    arrays, triplets = Arrays(files), list(map(tuple, options["triplets"]))
    counts = {type_: count or _count_nodes(arrays, type_, triplets) for type_, count in options["counts"].items()}
    is_used = {type_: count or any(type_ in triplet[::2] for triplet in triplets) for type_, count in counts.items()}
    graph = NumberedGraph(options["name"], output, {type_: counts[type_] for type_ in counts if is_used[type_]})
    mirrors = _find_mirrors(arrays, triplets, graph) if options["name"] == "HeteroData" else {}
    kept = [triplet for triplet in triplets if triplet not in mirrors or mirrors[triplet] == triplet]
    name_uses = Counter(name for _, name, _ in kept)
    for head, name, tail in kept:
        stored_name = f"{name} ({head} → {tail})" if name_uses[name] > 1 else name
        _read_edges(arrays, (head, name, tail), stored_name, graph, options["time"])
    graph.check_edges(options["name"])
    _read_features(arrays, kept[0], graph)
    _read_labels(arrays, graph)

    is_both_ways = all(mirrors.get(t) == t if t[0] == t[2] else t in mirrors.values() for t in kept)
    directed = not is_both_ways if options["directed"] is None else options["directed"]
    reverses: Reverses = "different" if options["directed"] or len(graph.relations) > 1 else "unknown"
    splits, shares = ListedSplits.of(graph.spills), options["shares"]
    notes = [f"left out {', '.join(map(repr, options['unread']))}"] if options["unread"] else []
    account = file_account("train", options["name"], splits.sizes["train"], "torch_geometric's arrays", notes)
    joined_in_training = clean(splits, shares, reverses if directed else "same", is_weighted=False)
    if shares and not splits.times:
        split_by_shares(splits, shares, graph.size, len(graph.relations), joined_in_training)
    graph.facts |= {"directed": directed, "time": "number" if splits.times else None}
    graph.facts["is_valid_by_pair"] = "valid" in shares and not splits.times
    graph.publish([account], splits=splits)


def _count_nodes(arrays: Arrays, type_: str, triplets: list[Triplet]) -> int:
    """Return the number of rows of a type's features or labels, or else as many nodes as its edges need."""
    for role in ("x", "y", *MASKS):
        if (array := arrays.get(role, type_)) is not None:
            return array.shape[0]
    ends = (arrays.get("edge_index", one)[end] for one in triplets for end in (0, 1) if one[2 * end] == type_)
    return max((int(ids.max()) + 1 for ids in ends if len(ids)), default=0)


def _find_mirrors(arrays: Arrays, triplets: list[Triplet], graph: NumberedGraph) -> dict[Triplet, Triplet]:
    """Return the relations that only list another one backwards, each with that other. A symmetric one is its own.

    One that ToUndirected named counts even if it has more edges: those were held out from the other, and would leak.
    """

    def pairs(triplet: Triplet, head: int) -> np.ndarray:
        ids = arrays.get("edge_index", triplet).astype(np.int64)
        return np.unique(ids[head] << 32 | ids[1 - head])

    mirrors: dict[Triplet, Triplet] = {}
    for position, triplet in enumerate(triplets):
        head, name, tail = triplet
        original = tail, name.removeprefix("rev_"), head
        if name.startswith("rev_") and original in triplets:
            mirrors[triplet] = original
            if extra := len(np.setdiff1d(pairs(triplet, 1), pairs(original, 0), assume_unique=True)):
                graph.warnings.append(f"Left out {counted(extra, 'edge')} of {name!r} that {original[1]!r} lacks.")
        elif original in triplets[: position + 1] and np.array_equal(pairs(triplet, 1), pairs(original, 0)):
            mirrors[triplet] = original
    if names := ", ".join(str(triplet) for triplet, original in mirrors.items() if triplet != original):
        graph.notes.append(f"Left out the relations that list another backwards: {names}.")
    return mirrors


def _read_edges(arrays: Arrays, triplet: Triplet, name: str, graph: NumberedGraph, time: object) -> None:
    """Add a triplet's relation, or those of `edge_type`, with their training edges and any that are held out."""
    ids, (head_type, _, tail_type) = arrays.get("edge_index", triplet), triplet
    count = ids.shape[1]
    if (relations := arrays.get("edge_type", triplet, count)) is None:
        relations = np.broadcast_to(graph.add_relation(name, head_type, tail_type), count)
    else:
        relations = relations.astype(np.int64).reshape(count)
        for number in range(relations.max(initial=0) + 1):
            graph.add_relation(str(number), head_type, tail_type)
        check_range(arrays.label("edge_type", triplet), relations, len(graph.relations))

    def edges_of(ids: np.ndarray, relations: np.ndarray, role: str, start: int = 0) -> Edges:
        label = arrays.label(role, triplet)
        heads, tails = (graph.nodes(triplet[2 * end], ids[end].astype(np.int64), label, start) for end in (0, 1))
        return Edges.unweighted(heads, relations, tails)

    times = arrays.get("time", triplet, count)
    if time is not None and (times is None or times.size != count or not np.isfinite(times).all()):
        raise InputError(
            f"time={time!r} must name an attribute with a number for each edge, and {name!r} has none. Give edges that "
            "always held the earliest time of the graph, which keeps them in training."
        )
    for start in range(0, count, BLOCK_EDGES):
        rows = slice(start, start + BLOCK_EDGES)
        edges = edges_of(ids[:, rows], relations[rows], "edge_index", start)
        graph.add_edges("train", edges, None if times is None else times[rows].ravel())
    for split in ("valid", "test"):
        for role, held_out in _held_out(arrays, triplet, split):
            edges = edges_of(held_out, np.full(held_out.shape[1], len(graph.relations) - 1), role)
            graph.add_edges(split, edges, None if times is None else np.full(edges.size, np.nan))


def _held_out(arrays: Arrays, triplet: Triplet, split: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the role and the [2, edges] array of a triplet's edges in this split, without the sampled non-edges."""
    for role in (f"{split} edge_label_index", f"{split} pos_edge_label_index"):
        if (ids := arrays.get(role, triplet)) is None or not ids.size:
            continue
        labels = arrays.get(f"{split} edge_label", triplet, ids.shape[1])
        may_be_class = labels is not None and labels.min() == 0 and labels.max() > 1
        if may_be_class or arrays.get("edge_type", triplet) is not None:
            doubt = "whether the edge_label 0 means no edge" if may_be_class else "which relation each edge has"
            raise InputError(f"{split}= does not say {doubt}. Pass the whole graph, and a share such as {split}=0.1.")
        yield role, ids if labels is None else ids[:, labels > 0]


def _read_features(arrays: Arrays, triplet: Triplet, graph: NumberedGraph) -> None:
    for type_, count in graph.counts.items():
        if (x := arrays.get("x", type_, count)) is not None and 0 not in x.shape:
            rows = x if sparse.issparse(x) else (block.astype(np.float32) for block in row_blocks(x))
            graph.set_features_of(type_, rows, arrays.label("x", type_))
    if (attributes := arrays.get("edge_attr", triplet, graph.spills["train"].size)) is not None:
        blocks = (block.astype(np.float32) for block in row_blocks(attributes))
        graph.set_edge_features(blocks, 1, arrays.label("edge_attr", triplet))


def _read_labels(arrays: Arrays, graph: NumberedGraph) -> None:
    """Class 1 of one type is not class 1 of another, so only one type's are the `label`, and others bear their type."""
    with_masks = set()
    for type_, count in graph.counts.items():
        taken: dict[str, np.ndarray] = {}  # the nodes of each mask so far
        for role, split in MASKS.items():
            if (mask := arrays.get(role, type_, count)) is not None and count:
                if not np.isin(mask, (0, 1)).all():
                    raise InputError(f"{arrays.label(role, type_)} must be True or False for each node.")
                nodes = graph.all_nodes(type_)[mask.reshape(count, -1)[:, 0] != 0]  # of several splits, the first
                for other, earlier in taken.items():
                    if MASKS[other] != split and (shared := len(np.intersect1d(nodes, earlier))):
                        first, second = arrays.label(other, type_), arrays.label(role, type_)
                        raise InputError(
                            f"{first} and {second} share {counted(shared, 'node')}, and a node can be in one split "
                            f"only. To keep them in the first, set {second} = {second} & ~{first}."
                        )
                taken[role] = nodes
                graph.set_label("split", nodes, pa.repeat(split, len(nodes)))
                with_masks.add(type_)
    found = {type_: arrays.get("y", type_, count) for type_, count in graph.counts.items() if count}
    labels = {type_: y.reshape(len(y), -1).astype(np.float32) for type_, y in found.items() if y is not None}
    targets = [type_ for type_ in labels if type_ in with_masks] or list(labels)
    for type_, values in labels.items():
        name = "label" if targets == [type_] else f"{type_} label"
        graph.set_targets(graph.all_nodes(type_), np.where(values < 0, np.nan, values), name)
    if len(targets) > 1:
        graph.notes.append(f'Several types have labels. Choose one for a GNN, as in label="{targets[0]} label".')
