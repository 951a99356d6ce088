"""Build a graph whose source numbers its nodes, and may give them features, labels and a split."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, chain

import numpy as np
import pyarrow as pa
from scipy import sparse

from workbench.arrays.worker.rows import RowFile
from workbench.data.layout import Partitioning
from workbench.errors import InputError
from workbench.graphs.layout import GraphFolder
from workbench.graphs.worker.builder import GraphParts, write_graph
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.listed import ListedSplits
from workbench.graphs.worker.readers.declared import check_count, check_range
from workbench.graphs.worker.readers.features import row_blocks, write_features
from workbench.graphs.worker.readers.summary import summary
from workbench.graphs.worker.spill import Spill
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once
from workbench.store.files import Json


class NumberedGraph:
    """Callers number the nodes type by type, in the source's order. They are stored shuffled within each type."""

    def __init__(self, name: str, output: Output, counts: dict[str, int]) -> None:
        self._name, self._output, self.counts = name, output, counts
        self.folder = GraphFolder(output.staged)
        self.folder.path.mkdir()
        self._starts = dict(zip(counts, accumulate(counts.values(), initial=0), strict=False))
        self.size = sum(counts.values())
        rng = np.random.default_rng(0)
        self._order = np.concatenate([rng.permutation(self.all_nodes(type_)) for type_ in counts])
        self.stored_number = np.argsort(self._order).astype(np.int32)  # of each node
        self.relations: list[Json] = []
        self.spills: dict[str, Spill] = {}
        self.is_weighted = False
        self.labels: dict[str, pa.Array] = {}
        self.facts: Json = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []

    def add_relation(self, name: str, head_type: str, tail_type: str) -> int:
        """Return the new relation's number."""
        types = list(self.counts)
        self.relations.append({"name": name, "head": types.index(head_type), "tail": types.index(tail_type)})
        return len(self.relations) - 1

    def all_nodes(self, type_: str) -> np.ndarray:
        return self._starts[type_] + np.arange(self.counts[type_])

    def nodes(self, type_: str, ids: np.ndarray, label: str, start: int = 0) -> np.ndarray:
        """Turn numbers within a type, from row `start` of the file `label`, into numbers within the graph."""
        check_range(label, ids, self.counts[type_], start)
        return ids + self._starts[type_]

    def add_edges(self, split: str, edges: Edges, times: np.ndarray | None = None) -> None:
        if split not in self.spills:
            self.spills[split] = Spill(this_job().folder.inputs / split)
        self.spills[split].add(edges, times)

    def check_edges(self, label: str) -> None:
        if "train" not in self.spills or not self.spills["train"].size:
            raise InputError(f"{label} holds no edges.")

    def set_features(self, blocks: Iterable[np.ndarray] | sparse.sparray, nodes: np.ndarray, label: str) -> None:
        stored = self.stored_number[nodes]
        self.facts["features"] = write_features(self.folder.features_folder, blocks, stored, self.size, label)

    def set_features_of(self, type_: str, blocks: Iterable[np.ndarray] | sparse.sparray, label: str) -> None:
        """Store a row of features for each node of a type, whatever the other types have."""
        if len(self.counts) == 1:
            self.set_features(blocks, self.all_nodes(type_), label)
            return
        folder = self.folder.features_folder_of(list(self.counts).index(type_))
        stored = self.stored_number[self.all_nodes(type_)] - self._starts[type_]
        shape = write_features(folder, blocks, stored, self.counts[type_], label)
        self.facts.setdefault("features_by_type", {})[type_] = shape

    def set_edge_features(self, blocks: Iterator[np.ndarray], stride: int, label: str) -> None:
        """Store a row for every `stride` training edges. If the nodes have no features, each gets its edges' mean."""
        spill, first = self.spills["train"], next(blocks, np.zeros((0, 1)))
        num_edges, dim, done = spill.size // stride, first.shape[1], 0
        file = RowFile.create(self.folder.path, self.folder.edge_features_file.stem, (num_edges, dim))
        sums, degrees = np.zeros((dim, self.size)), np.zeros(self.size)
        for block in chain([first], blocks):
            if done + len(block) <= num_edges:
                file.write(done, block)
                edges = spill.read(stride * done, stride * len(block)).take(slice(None, None, stride))
                for ends in (edges.head, edges.tail):
                    degrees += np.bincount(ends, minlength=self.size)
                    sums += [np.bincount(ends, column, self.size) for column in block.T]
            done += len(block)
        file.close()
        check_count(label, num_edges, done, "rows")
        self.facts["edge_features"] = dim
        if not self.facts.keys() & {"features", "features_by_type"}:
            self.set_features(row_blocks((sums / np.maximum(degrees, 1)).T), np.arange(self.size), label)
            self.facts["features"]["from_edges"] = True

    def set_label(self, name: str, nodes: np.ndarray, values: pa.Array) -> None:
        """Give these nodes a value of the label. The others keep the value that they had, or none."""
        rows = np.arange(self.size)
        rows[nodes] = self.size + np.arange(len(nodes))
        before = self.labels.get(name, pa.nulls(self.size, pa.string()))
        self.labels[name] = pa.concat_arrays([before, values.cast(pa.string())]).take(rows)

    def set_targets(self, nodes: np.ndarray, values: np.ndarray, name: str = "label") -> None:
        """Set what is to be predicted: one column of classes, or several of zeros and ones. NaN is unknown.

        Under another name than "label", they are predicted only if the user asks for that.
        """
        names = [name] if values.shape[1] == 1 else [f"{name} {index + 1}" for index in range(values.shape[1])]
        for column_name, column in zip(names, values.T, strict=True):
            self.set_label(column_name, nodes, pa.array(column, from_pandas=True))
        if name == "label":
            self.facts["targets"] = names

    def publish(self, accounts: list[Json], names: pa.Array | None = None, splits: ListedSplits | None = None) -> None:
        """Write the graph's folder. Without `names`, a node is named by its number within its type.

        splits: the edges, if the caller has cleaned or divided those that it added.
        """
        self.check_edges(accounts[0]["label"])
        if names is None:
            names = pa.array(np.concatenate([np.arange(count) for count in self.counts.values()]))
        splits = splits or ListedSplits.of(self.spills)
        if self.is_weighted:
            splits.drop_zero_weights()
        for name, column in self.labels.items():  # one at a time, to save memory
            self.labels[name] = column.take(self._order)
        parts = GraphParts(
            name=self._name,
            names=names.cast(pa.large_string()).take(self._order),
            positions=self._order,
            type_names=list(self.counts),
            partitioning=Partitioning([[count] for count in self.counts.values()]),
            relations=self.relations,
            splits={split: partial(self._as_stored, source) for split, source in splits.sources.items()},
            weighted=self.is_weighted,
            report={"files": accounts, "notes": self.notes + splits.notes, "warnings": self.warnings + splits.warnings},
            times=splits.times,
            labels=self.labels,
            facts=self.facts,
        )
        if "directed" in self.facts:
            parts.report["summary"] = summary(parts, sum(splits.sizes.values()), {})
        write_graph(self.folder.path, parts)
        publish_once(self.folder.path, self._output.target)

    def _as_stored(self, source: EdgeSource) -> Iterator[Edges]:
        for edges in source():
            yield edges._replace(head=self.stored_number[edges.head], tail=self.stored_number[edges.tail])
