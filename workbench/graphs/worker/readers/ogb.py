"""The job that imports a node or link task of the Open Graph Benchmark (Hu et al. 2020)."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from workbench.data.calls import Files
from workbench.data.layout import DEFAULT_TYPE, SPLITS
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import OgbOptions
from workbench.graphs.layout import DEFAULT_RELATION
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers.numbered import NumberedGraph
from workbench.graphs.worker.readers.ogb_files import Array, Place, keys_of, text_rows
from workbench.graphs.worker.readers.ogb_splits import load_split
from workbench.io.worker.account import file_account
from workbench.jobs import limits
from workbench.jobs.calls import Output
from workbench.jobs.context import Context, this_job

# Whether OGB adds reverse edges, and its metric. Its folders record neither.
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
Triplet = tuple[str, str, str]


@calls.import_ogb.implementation
def import_ogb(path: Path, files: Files, options: OgbOptions, output: Output) -> None:
    OgbReader(_root(path), options, output).read()


def _room(context: Context) -> int:
    return context.attempt.read_request()["memory"] or limits.memory().available


def _root(path: Path) -> Place:
    if path.is_dir():
        return path
    try:
        top = zipfile.Path(path)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a whole zip file. Download it again.") from None
    for folder in (top, *top.iterdir()):
        if (folder / "raw").exists():
            return folder
    raise InputError(f"{path} has no raw/ folder, so it is not an OGB data set.")


class OgbReader:
    def __init__(self, root: Place, options: OgbOptions, output: Output) -> None:
        self._context = this_job()
        self._raw, self._name = root / "raw", options["name"]
        schemes: list[Place] = (
            [p for p in (root / "split").iterdir() if p.is_dir()] if (root / "split").exists() else []
        )
        self._scheme = min(schemes, key=str) if schemes else None
        self._is_binary = any((self._raw / name).exists() for name in ("data.npz", "edge_index_dict.npz"))
        self._is_typed = any((self._raw / n).exists() for n in ("triplet-type-list.csv.gz", "edge_index_dict.npz"))
        plain = re.sub(r"[-_]v2\b", "2", self._name.lower()).replace("ppassoc", "ppa")  # from the archives' names
        known = next((KNOWN[word] for word in re.split(r"[\W_]", plain) if word in KNOWN), None)
        self._is_weighted = False
        self._reverse = options["reverse"] if options["reverse"] is not None else bool(known and known[0])
        self._metric = options["metric"] or (known and known[1])
        self._graph = NumberedGraph(self._name, output, self._count_nodes())
        self._by_reltype: dict[int, int] = {}  # from OGB's relation numbers to ours
        if self._reverse:
            self._graph.notes.append("Each edge is followed by its reverse.")
        elif not known and options["reverse"] is None:
            self._graph.notes.append("No OGB data set has this name, so no reverse edges were added. See reverse=.")

    def _array(self, *path: str, key: str | None = None) -> Array:
        return Array(self._raw.joinpath(*path), self._context.folder.inputs, key)

    def _of_nodes(self, name: str, type_: str) -> Array:
        """`name` is as in the binary layout: node_feat, node_label, node_year and so on."""
        dashed = name.replace("_", "-") if name in ("node_feat", "node_label") else name
        if self._is_binary:
            file = "node-label" if name == "node_label" else name if self._is_typed else "data"
            return self._array(f"{file}.npz", key=type_ if self._is_typed else name)
        folder = ("node-label" if name == "node_label" else "node-feat", type_) if self._is_typed else ()
        array = self._array(*folder, f"{dashed}.csv.gz")  # OGB's loader renames species.csv.gz when it first runs
        return array if array.exists() or name != "node_species" else self._array(*folder, "species.csv.gz")

    def _of_edges(self, name: str, triplet: Triplet) -> Array:
        joined = "___".join(triplet)
        if self._is_binary and self._is_typed:
            return self._array(f"{name}{'_dict' * (name == 'edge_index')}.npz", key=joined)
        if self._is_binary:
            return self._array("data.npz", key=name)
        file = {"edge_index": "edge", "edge_feat": "edge-feat"}.get(name, name)
        return self._array(*(("relations", joined) if self._is_typed else ()), f"{file}.csv.gz")

    def _count_nodes(self) -> dict[str, int]:
        counts: dict[str, Any]
        if not self._is_typed:
            name, key = ("data.npz", "num_nodes_list") if self._is_binary else ("num-node-list.csv.gz", None)
            array = self._array(name, key=key)
            counts = {DEFAULT_TYPE: array.whole(np.int64).ravel()}
        elif self._is_binary:
            types = keys_of(self._raw / "num_nodes_dict.npz")
            counts = {name: self._array("num_nodes_dict.npz", key=name).whole(np.int64).ravel() for name in types}
        else:
            columns = zip(*text_rows(self._raw / "num-node-dict.csv.gz"), strict=True)
            counts = {name: values for name, *values in columns}
        graphs = len(next(iter(counts.values())))
        if graphs != 1 or any(p.name.startswith("graph-label") for p in self._raw.iterdir()):
            raise InputError(
                f"{self._name} is for graph classification: it holds {graphs:,} graphs with a label each. The "
                "workbench takes OGB's node tasks (ogbn) and link tasks (ogbl)."
            )
        return {name: int(values[0]) for name, values in counts.items()}

    def _triplets(self) -> list[Triplet]:
        if not self._is_typed:
            return [(DEFAULT_TYPE, DEFAULT_RELATION, DEFAULT_TYPE)]
        rows = (
            [key.split("___") for key in keys_of(self._raw / "edge_index_dict.npz")]
            if self._is_binary
            else text_rows(self._raw / "triplet-type-list.csv.gz")
        )
        return [(head, relation, tail) for head, relation, tail in rows]

    def read(self) -> None:
        graph, triplets = self._graph, self._triplets()
        self._context.phase("reading edges")
        for triplet in triplets:
            is_shared = sum(other[1] == triplet[1] for other in triplets) > 1
            self._read_edges(triplet, "___".join(triplet) if is_shared else triplet[1])
        self._context.phase("reading features and labels")
        self._read_nodes()
        features = [self._of_edges("edge_feat", triplet) for triplet in triplets]
        if all(array.exists() for array in features) and "train" in graph.spills:
            blocks = (block for array in features for block in array.blocks(np.float32))
            graph.set_edge_features(blocks, 1 + self._reverse, features[0].label)
        self._read_splits()
        graph.facts |= {"metric": self._metric, "symmetric": self._reverse}
        self._context.phase("writing the graph")
        form = f"OGB's {'heterogeneous ' * self._is_typed}{'binary' if self._is_binary else 'CSV'} layout"
        rows = graph.spills["train"].size // (1 + self._reverse) if "train" in graph.spills else 0
        graph.publish([file_account("train", self._name, rows, form, [])], weighted=self._is_weighted)

    def _read_edges(self, triplet: Triplet, name: str) -> None:
        graph, (head, _, tail), done = self._graph, triplet, 0
        array, reltypes = self._of_edges("edge_index", triplet), self._of_edges("edge_reltype", triplet)
        kinds = reltypes.whole(np.int64).ravel() if reltypes.exists() else None
        has_several = kinds is not None and not self._is_typed
        names = map(str, range(kinds.max(initial=0) + 1)) if kinds is not None and has_several else [name]
        numbers = np.array([graph.relation(own, head, tail) for own in names])
        if kinds is not None:
            found = enumerate(numbers) if has_several else ((kind, numbers[0]) for kind in kinds[:1].tolist())
            self._by_reltype.update(found)
        back = graph.relation(f"reverse_{name}", tail, head) if self._reverse and head != tail else None
        weights = self._weights(triplet)
        for block in array.blocks(np.int64):
            if block.shape[1] != 2 or (kinds is not None and len(kinds) < done + len(block)):
                raise InputError(f"{array.label} must have two columns, and as many rows as any edge_reltype.")
            relation = np.full(len(block), numbers[0])
            if kinds is not None and has_several:
                relation = kinds[done : done + len(block)]
            columns = [
                graph.nodes(head, block[:, 0], array.label),
                relation,
                graph.nodes(tail, block[:, 1], array.label),
            ]
            if self._reverse:
                reverse = columns[2], relation if back is None else np.full(len(block), back), columns[0]
                columns = [np.stack(pair, axis=1).ravel() for pair in zip(columns, reverse, strict=True)]
            edges = Edges.unweighted(*columns)
            if weights is not None:
                if len(own := weights[done : done + len(block)]) < len(block):
                    raise InputError(f"edge_weight has fewer rows than {array.label}. Download the data set again.")
                edges = edges._replace(weight=np.repeat(own, 1 + self._reverse))
            graph.add("train", edges)
            done += len(block)
            self._context.phase(f"reading edges: {done // 10**6} million")

    def _weights(self, triplet: Triplet) -> np.ndarray | None:
        if self._of_edges("edge_year", triplet).exists():
            self._graph.notes.append("The edges' years were left out.")
        if not (array := self._of_edges("edge_weight", triplet)).exists():
            return None
        if not ((weights := array.whole(np.float32).ravel()) >= 0).all() or np.isinf(weights).any():
            raise InputError(f"{array.label} has a weight that is negative, missing or infinite. Download it again.")
        self._is_weighted = True
        return weights

    def _read_nodes(self) -> None:
        graph = self._graph
        spans = {name: graph.starts[name] + np.arange(count) for name, count in graph.counts.items()}
        featured = {name: array for name in spans if (array := self._of_nodes("node_feat", name)).exists()}
        if featured:
            width = max(next(array.blocks(np.float32)).shape[1] for array in featured.values())

            def padded() -> Iterator[np.ndarray]:
                for array in featured.values():
                    yield from (np.pad(b, ((0, 0), (0, width - b.shape[1]))) for b in array.blocks(np.float32))

            nodes = np.concatenate([spans[name] for name in featured])
            graph.set_features(padded(), nodes, next(iter(featured.values())).label)
        for name, nodes in spans.items():
            for title in ("label", "year", "species"):
                if (array := self._of_nodes(f"node_{title}", name)).exists():
                    values = array.whole(np.float32 if title == "label" else np.float64)
                    if len(values) != len(nodes):
                        raise InputError(f"{array.label} has {len(values):,} rows, and there are {len(nodes):,} nodes.")
                    if title == "label":
                        graph.set_targets(nodes, np.where(values < 0, np.nan, values))
                    else:
                        graph.set_label(title, nodes, pa.array(values[:, 0], from_pandas=True))

    def _read_splits(self) -> None:
        graph, scheme = self._graph, self._scheme
        if not scheme:
            return
        load = partial(load_split, scratch=self._context.folder.inputs, room=_room(self._context))
        together = load(scheme / "split_dict.pt") if (scheme / "split_dict.pt").exists() else {}
        for split in SPLITS:
            given = together.get(split)
            if given is None and split != "train" and (scheme / f"{split}.pt").exists():
                given = load(scheme / f"{split}.pt")
            if isinstance(given, dict) and given.keys() & {"edge", "source_node", "head"}:
                if split != "train":  # those are the graph's own edges
                    self._add_links(split, {key: np.asarray(given.pop(key)) for key in list(given)})
                continue
            for type_ in graph.counts:
                place = scheme.joinpath(*[type_] * self._is_typed, f"{split}.csv.gz")
                array = Array(place, self._context.folder.inputs)
                ids = given.get(type_) if isinstance(given, dict) else given
                if ids is not None or array.exists():
                    nodes = graph.nodes(type_, np.ravel(array.whole(np.int64) if ids is None else ids), array.label)
                    graph.set_label("split", nodes, pa.repeat(split, len(nodes)))

    def _add_links(self, split: str, given: dict[str, np.ndarray]) -> None:
        graph, label = self._graph, f"{split}.pt"

        def nodes(ids: np.ndarray, end: str, part: slice = slice(None)) -> np.ndarray:
            ids, types = ids[part], given.get(f"{end}_type")
            found = np.empty(ids.shape, np.int32)
            for name in graph.counts:
                rows = slice(None) if types is None else types[part] == name
                found[rows] = graph.nodes(name, ids[rows], label)
            return found

        for key, ids in given.items():
            is_numbers = key in ("edge", "head", "tail", "source_node", "target_node") or key.endswith("_neg")
            if is_numbers and (ids.dtype.kind not in "iuf" or (ids.dtype.kind == "f" and (ids % 1).any())):
                raise InputError(f"{key!r} in {label} must hold the whole numbers of nodes. Save it again.")
            if key in ("edge", "edge_neg") and ids.shape[1:] != (2,):
                raise InputError(f"{key!r} in {label} has shape {ids.shape}. Save it with a row for each edge: (n, 2).")
        ends = ("head", "tail") if "head" in given else ("source_node", "target_node")
        heads, tails = given["edge"].T if "edge" in given else (given[end] for end in ends)
        relations = [0] * len(heads)
        if "relation" in given:
            relations = [self._by_reltype.get(kind, -1) for kind in given["relation"].tolist()]
        if -1 in relations:
            raise InputError(f"{label} has a relation that no edge_reltype file has. The files do not belong together.")
        graph.add(split, Edges.unweighted(nodes(heads, "head"), np.array(relations), nodes(tails, "tail")))
        kinds = {"edge_neg": "pairs", "head_neg": "head", "tail_neg": "tail", "target_node_neg": "tail"}
        with h5py.File(graph.folder.negatives_file, "a", locking=False) as file:
            for key in given.keys() & kinds.keys():
                ids = given.pop(key)  # so that only one mapped array is resident
                stored = file.create_dataset(f"{split}/{kinds[key]}", ids.shape, np.int32)
                for start in range(0, len(ids), step := max(1, IDS_AT_ONCE * len(ids) // max(1, ids.size))):
                    part = slice(start, min(start + step, len(ids)))
                    stored[part] = graph.number[nodes(ids, kinds[key], part)]
