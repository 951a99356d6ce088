"""The job that imports a node or link task of the Open Graph Benchmark (Hu et al. 2020)."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from workbench.data.calls import Files
from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import OgbOptions
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers.declared import check_count, check_declared_nodes, check_range, check_weights
from workbench.graphs.worker.readers.numbered import NumberedGraph
from workbench.graphs.worker.readers.ogb_files import OgbFiles
from workbench.io.worker.account import file_account
from workbench.io.worker.torch_files import load_torch_file
from workbench.jobs import limits
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job

# Whether OGB adds reverse edges to a data set, and its metric. Its folders record neither.
KNOWN = {
    **dict.fromkeys(("arxiv", "mag", "papers100m"), (False, "accuracy")),
    **dict.fromkeys(("citation2", "wikikg2", "biokg"), (False, "mrr")),
    "proteins": (True, "auc"),
    "products": (True, "accuracy"),
    "ppa": (True, "hits@100"),
    "collab": (True, "hits@50"),
    "ddi": (True, "hits@20"),
    "vessel": (False, "auc"),
}
IDS_AT_ONCE = 1_000_000
ENDS = {"edge", "head", "tail", "source_node", "target_node"}
NEGATIVES = {"edge_neg": "pairs", "head_neg": "head", "tail_neg": "tail", "target_node_neg": "tail"}  # our names


@calls.import_ogb.implementation
def import_ogb(path: Path, files: Files, options: OgbOptions, output: Output) -> None:
    job, name = this_job(), options["name"]
    ogb = OgbFiles(name, files["files"], path.is_file(), job.folder.inputs)
    graph = NumberedGraph(name, output, _count_nodes(ogb))
    words = re.split(r"[\W_]", re.sub(r"[-_]v2\b", "2", name.lower()).replace("ppassoc", "ppa"))  # as downloaded
    usual_reverse, usual_metric = next((KNOWN[word] for word in words if word in KNOWN), (False, None))
    reverse = usual_reverse if options["reverse"] is None else options["reverse"]
    if reverse:
        graph.notes.append("Each edge is followed by its reverse.")
    elif not usual_metric and options["reverse"] is None:
        graph.notes.append("No OGB data set has this name, so no reverse edges were added. See reverse=.")

    reader = OgbReader(ogb, graph, reverse)
    job.phase("reading edges")
    num_rows = sum(map(reader.read_edges, reader.triplets))
    job.phase("reading features and labels")
    reader.read_features()
    reader.read_labels()
    reader.read_splits()
    job.phase("writing the graph")
    graph.facts |= {"metric": options["metric"] or usual_metric, "symmetric": reverse}
    form = f"OGB's {'heterogeneous ' if ogb.is_typed else ''}{'binary' if ogb.is_binary else 'CSV'} layout"
    graph.publish([file_account("train", name, num_rows, form, [])])


def _count_nodes(ogb: OgbFiles) -> dict[str, int]:
    counts = ogb.node_counts()
    num_graphs = max(map(len, counts.values()), default=0)
    if num_graphs > 1 or any(path.startswith("raw/graph-label") for path in ogb.paths):
        raise InputError(
            f"{ogb.whole['label']} is for graph classification: it holds {num_graphs:,} graphs with a label each. The "
            "workbench takes OGB's node tasks (ogbn) and link tasks (ogbl)."
        )
    if not counts or not all(values and values[0] >= 0 for values in counts.values()):
        raise ogb.fault("does not say how many nodes it has")
    check_declared_nodes(ogb.whole, sum(count for (count,) in counts.values()))
    return {type_: count for type_, (count,) in counts.items()}


class OgbReader:
    """Adds the data set's arrays to the graph. With `reverse`, each training edge is followed by its reverse."""

    def __init__(self, ogb: OgbFiles, graph: NumberedGraph, reverse: bool) -> None:
        self._ogb, self._graph, self._reverse = ogb, graph, reverse
        self.triplets = ogb.triplets()
        if not all(len(row) == 3 and {row[0], row[2]} <= graph.counts.keys() for row in self.triplets):
            raise ogb.fault(f"must list relations between the types {list(graph.counts)}")
        self._name_uses = Counter(name for _, name, _ in self.triplets)
        self._relation_of: dict[int, int] = {}  # from OGB's numbers of relations to ours

    def read_edges(self, triplet: list[str]) -> int:
        """Add the training edges of one triplet, and return how many the files list."""
        ogb, graph, owner, (head_type, name, tail_type) = self._ogb, self._graph, "___".join(triplet), triplet
        name = owner if self._name_uses[name] > 1 else name
        array = ogb.get("edge_index", owner)
        if not array:
            raise ogb.fault(f"lacks the edges of {name!r}")
        relations, weights, done = self._add_relations(owner, name, head_type, tail_type), None, 0
        if listed := ogb.get("edge_weight", owner):
            weights, graph.is_weighted = listed.whole(np.float32).ravel(), True
            check_weights(listed.label, weights)
        if ogb.get("edge_year", owner):
            graph.notes.append("The edges' years were left out.")
        has_reverse_relation = self._reverse and head_type != tail_type
        reverse_relation = graph.add_relation(f"reverse_{name}", tail_type, head_type) if has_reverse_relation else None
        for block in array.blocks(np.int64):
            rows, done = slice(done, done + len(block)), done + len(block)
            relation = np.full(len(block), relations) if isinstance(relations, int) else relations[rows]
            weight = np.ones(len(block), np.float32) if weights is None else weights[rows]
            if block.shape[1] != 2 or not len(block) == len(relation) == len(weight):
                raise ogb.fault(f"must have two columns in {array.label}, and as many rows as in any edge_* file")
            heads = graph.nodes(head_type, block[:, 0], array.label, rows.start)
            edges = Edges(heads, relation, graph.nodes(tail_type, block[:, 1], array.label, rows.start), weight)
            graph.add_edges("train", _with_reverses(edges, reverse_relation) if self._reverse else edges)
            this_job().phase(f"reading edges: {done // 10**6} million")
        if declared := ogb.get("num_edges", owner):
            check_count(array.label, int(declared.whole(np.int64).sum()), done, "edges")
        return done

    def _add_relations(self, owner: str, name: str, head_type: str, tail_type: str) -> int | np.ndarray:
        """Add a triplet's relation, and return its number. If each edge has its own, return them all."""
        array = self._ogb.get("edge_reltype", owner)
        reltypes = array.whole(np.int64).ravel() if array else np.zeros(0, int)
        if not array or self._ogb.is_typed:
            relation = self._graph.add_relation(name, head_type, tail_type)
            self._relation_of |= dict.fromkeys(reltypes[:1].tolist(), relation)
            return relation
        count = int(reltypes.max(initial=0)) + 1
        check_declared_nodes(self._ogb.whole, count, "relations")
        check_range(array.label, reltypes, count)
        self._relation_of = {n: self._graph.add_relation(str(n), head_type, tail_type) for n in range(count)}
        return reltypes

    def read_features(self) -> None:
        """Add the features of the nodes, padded with zeros to one width, and those of the edges if all have some."""
        ogb, graph = self._ogb, self._graph
        if of_types := {type_: array for type_ in graph.counts if (array := ogb.get("node_feat", type_))}:
            arrays = list(of_types.values())
            width = max(next(array.blocks(np.float32), np.zeros((0, 1))).shape[1] for array in arrays)
            blocks = (block for array in arrays for block in array.blocks(np.float32))
            padded = (np.pad(block, ((0, 0), (0, width - block.shape[1]))) for block in blocks)
            graph.set_features(padded, np.concatenate(list(map(graph.all_nodes, of_types))), arrays[0].label)
        arrays = [array for triplet in self.triplets if (array := ogb.get("edge_feat", "___".join(triplet)))]
        if "train" in graph.spills and len(arrays) == len(self.triplets):
            blocks = (block for array in arrays for block in array.blocks(np.float32))
            graph.set_edge_features(blocks, 2 if self._reverse else 1, arrays[0].label)

    def read_labels(self) -> None:
        for type_, count in self._graph.counts.items():
            for name in ("label", "year", "species"):
                if array := self._ogb.get(f"node_{name}", type_):
                    values = array.whole(np.float32 if name == "label" else np.float64)
                    check_count(array.label, count, len(values), "rows")
                    nodes = self._graph.all_nodes(type_)
                    if name == "label":
                        self._graph.set_targets(nodes, np.where(values < 0, np.nan, values))
                    else:
                        self._graph.set_label(name, nodes, pa.array(values[:, 0], from_pandas=True))

    def read_splits(self) -> None:
        """Add the splits: of the nodes, or of held-out edges with the negatives to rank them against."""
        together = self._load("split_dict") or {}
        for split in SPLITS:
            given = together.get(split)
            if given is None and split != "train":  # train.pt has the graph's own edges
                given = self._load(split)
            if not (isinstance(given, dict) and given.keys() & ENDS):
                self._add_split_nodes(split, given)
            elif split != "train":
                self._add_split_edges(split, {key: np.asarray(given.pop(key)) for key in list(given)})

    def _load(self, name: str) -> Any:
        if (path := f"{self._ogb.scheme}/{name}.pt") not in self._ogb.paths:
            return None
        memory = this_job().attempt.read_request()["memory"] or limits.memory().available
        return load_torch_file(self._ogb.source(path), this_job().folder.inputs, memory)

    def _add_split_nodes(self, split: str, given: Any) -> None:
        """`given` has the numbers of the nodes, perhaps by type, or is None if CSV files have them."""
        for type_ in self._graph.counts:
            ids = given.get(type_) if isinstance(given, dict) else given
            if ids is None and (array := self._ogb.get(split, type_)):
                ids = array.whole(np.int64)
            if ids is not None:
                nodes = self._graph.nodes(type_, np.ravel(ids), f"{self._ogb.scheme}/{split}")
                self._graph.set_label("split", nodes, pa.repeat(split, len(nodes)))

    def _add_split_edges(self, split: str, given: dict[str, np.ndarray]) -> None:
        graph, label = self._graph, f"{split}.pt"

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
            relations = np.array([self._relation_of.get(reltype, -1) for reltype in given["relation"].tolist()])
        if -1 in relations:
            raise self._ogb.fault(f"has a relation in {label} that no edge_reltype file has")
        graph.add_edges(split, Edges.unweighted(nodes(heads, "head"), relations, nodes(tails, "tail")))
        with h5py.File(graph.folder.negatives_file, "a", locking=False) as file:
            for key in given.keys() & NEGATIVES.keys():
                ids = given.pop(key)  # so that only one mapped array is resident
                stored = file.create_dataset(f"{split}/{NEGATIVES[key]}", ids.shape, np.int32)
                step = max(1, IDS_AT_ONCE * len(ids) // max(1, ids.size))
                for start in range(0, len(ids), step):
                    rows = slice(start, min(start + step, len(ids)))
                    stored[rows] = graph.stored_number[nodes(ids, NEGATIVES[key], rows)]


def _with_reverses(edges: Edges, reverse_relation: int | None) -> Edges:
    relation = edges.relation if reverse_relation is None else np.full(edges.size, reverse_relation)
    reverses = Edges(edges.tail, relation, edges.head, edges.weight)
    return Edges(*(np.stack(pair, axis=1).ravel() for pair in zip(edges, reverses, strict=True)))
