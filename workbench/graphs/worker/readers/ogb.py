"""The job that imports a node or link task of the Open Graph Benchmark (Hu et al. 2020)."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.data.calls import Files
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import OgbOptions
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers.declared import check_count, check_declared_nodes
from workbench.graphs.worker.readers.numbered import MISMATCH, NumberedGraph
from workbench.graphs.worker.readers.ogb_files import OgbFiles, Triplet
from workbench.graphs.worker.readers.ogb_splits import read_splits
from workbench.io.worker.account import file_account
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

    job.phase("reading edges")
    edges = EdgeReader(ogb, graph, reverse)
    num_rows = sum(map(edges.read, edges.triplets))
    job.phase("reading features and labels")
    _read_node_features(ogb, graph)
    _read_labels(ogb, graph)
    features = [array for triplet in edges.triplets if (array := ogb.of_edges("edge_feat", triplet))]
    if num_rows and len(features) == len(edges.triplets):
        blocks = (block for array in features for block in array.blocks(np.float32))
        graph.set_edge_features(blocks, 2 if reverse else 1, features[0].label)
    read_splits(ogb, graph, edges.relation_of_reltype)

    job.phase("writing the graph")
    graph.facts |= {"metric": options["metric"] or usual_metric, "symmetric": reverse}
    form = f"OGB's {'heterogeneous ' if ogb.is_typed else ''}{'binary' if ogb.is_binary else 'CSV'} layout"
    graph.publish([file_account("train", name, num_rows, form, [])], weighted=edges.is_weighted)


def _count_nodes(ogb: OgbFiles) -> dict[str, int]:
    counts = ogb.node_counts()
    num_graphs = max(map(len, counts.values()), default=0)
    if num_graphs > 1 or any(path.startswith("raw/graph-label") for path in ogb.paths):
        raise InputError(
            f"{ogb.whole['label']} is for graph classification: it holds {num_graphs:,} graphs with a label each. The "
            "workbench takes OGB's node tasks (ogbn) and link tasks (ogbl)."
        )
    if not counts or not all(len(values) and values[0] >= 0 for values in counts.values()):
        raise InputError(f"{ogb.whole['label']} does not say how many nodes it has. Download it again.")
    check_declared_nodes(ogb.whole, sum(int(values[0]) for values in counts.values()))
    return {type_: int(values[0]) for type_, values in counts.items()}


class EdgeReader:
    """Adds the training edges to the graph. With `reverse`, each is followed by its reverse."""

    def __init__(self, ogb: OgbFiles, graph: NumberedGraph, reverse: bool) -> None:
        self._ogb, self._graph, self._reverse = ogb, graph, reverse
        self.triplets = ogb.triplets()
        self._name_uses = Counter(name for _, name, _ in self.triplets)
        self.relation_of_reltype: dict[int, int] = {}  # from OGB's numbers of relations to ours
        self.is_weighted = False

    def read(self, triplet: Triplet) -> int:
        """Add the edges of one triplet, and return how many the files list."""
        graph, (head_type, name, tail_type) = self._graph, triplet
        name = "___".join(triplet) if self._name_uses[name] > 1 else name
        array = self._ogb.of_edges("edge_index", triplet)
        if not array:
            raise InputError(f"{self._ogb.whole['label']} lacks the edges of {name!r}. Download it again.")
        relations, weights, done = self._add_relations(triplet, name), self._weights(triplet), 0
        has_reverse_relation = self._reverse and head_type != tail_type
        reverse_relation = graph.add_relation(f"reverse_{name}", tail_type, head_type) if has_reverse_relation else None
        for block in array.blocks(np.int64):
            rows, done = slice(done, done + len(block)), done + len(block)
            heads, tails = block[:, 0], block[:, -1]
            relation = np.full(len(block), relations) if isinstance(relations, int) else relations[rows]
            weight = np.ones(len(block), np.float32) if weights is None else weights[rows]
            if block.shape[1] != 2 or not len(block) == len(relation) == len(weight):
                raise InputError(
                    f"{array.label} must have two columns, and as many rows as any edge_* file. {MISMATCH}"
                )
            heads, tails = graph.nodes(head_type, heads, array.label), graph.nodes(tail_type, tails, array.label)
            edges = Edges(heads, relation, tails, weight)
            graph.add_edges("train", _with_reverses(edges, reverse_relation) if self._reverse else edges)
            this_job().phase(f"reading edges: {done // 10**6} million")
        if declared := self._ogb.of_edges("num_edges_list", triplet):
            check_count(array.label, int(declared.whole(np.int64).sum()), done, "edges")
        return done

    def _add_relations(self, triplet: Triplet, name: str) -> int | np.ndarray:
        """Add the triplet's relation, and return its number. If each edge has its own, return them all."""
        head_type, _, tail_type = triplet
        array = self._ogb.of_edges("edge_reltype", triplet)
        if array and not self._ogb.is_typed:
            reltypes = array.whole(np.int64).ravel()
            if reltypes.min(initial=0) < 0:
                raise InputError(f"{array.label} has a negative relation. Number the relations from 0.")
            check_declared_nodes(self._ogb.whole, int(reltypes.max(initial=0)) + 1, "relations")
            for reltype in range(reltypes.max(initial=0) + 1):
                self.relation_of_reltype[reltype] = self._graph.add_relation(str(reltype), head_type, tail_type)
            return reltypes
        relation = self._graph.add_relation(name, head_type, tail_type)
        if array:
            self.relation_of_reltype |= dict.fromkeys(array.whole(np.int64).ravel()[:1].tolist(), relation)
        return relation

    def _weights(self, triplet: Triplet) -> np.ndarray | None:
        if self._ogb.of_edges("edge_year", triplet):
            self._graph.notes.append("The edges' years were left out.")
        array = self._ogb.of_edges("edge_weight", triplet)
        if not array:
            return None
        weights, self.is_weighted = array.whole(np.float32).ravel(), True
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(f"{array.label} has a weight that is negative, missing or infinite. Download it again.")
        return weights


def _with_reverses(edges: Edges, reverse_relation: int | None) -> Edges:
    relation = edges.relation if reverse_relation is None else np.full(edges.size, reverse_relation)
    reverses = Edges(edges.tail, relation, edges.head, edges.weight)
    return Edges(*(np.stack(pair, axis=1).ravel() for pair in zip(edges, reverses, strict=True)))


def _read_node_features(ogb: OgbFiles, graph: NumberedGraph) -> None:
    """The features of several types are padded with zeros to one width."""
    arrays = {type_: array for type_ in graph.counts if (array := ogb.of_nodes("node_feat", type_))}
    if not arrays:
        return
    width = max(next(array.blocks(np.float32), np.zeros((0, 1))).shape[1] for array in arrays.values())

    def padded() -> Iterator[np.ndarray]:
        for array in arrays.values():
            yield from (np.pad(block, ((0, 0), (0, width - block.shape[1]))) for block in array.blocks(np.float32))

    nodes = np.concatenate([graph.starts[type_] + np.arange(graph.counts[type_]) for type_ in arrays])
    graph.set_features(padded(), nodes, next(iter(arrays.values())).label)


def _read_labels(ogb: OgbFiles, graph: NumberedGraph) -> None:
    for type_, count in graph.counts.items():
        nodes = graph.starts[type_] + np.arange(count)
        for name in ("label", "year", "species"):
            if array := ogb.of_nodes(f"node_{name}", type_):
                values = array.whole(np.float32 if name == "label" else np.float64)
                if len(values) != count:
                    raise InputError(f"{array.label} has {len(values):,} rows for {count:,} nodes. {MISMATCH}")
                if name == "label":
                    graph.set_targets(nodes, np.where(values < 0, np.nan, values))
                else:
                    graph.set_label(name, nodes, pa.array(values[:, 0], from_pandas=True))
