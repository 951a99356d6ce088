"""Build a graph whose source numbers its nodes, and may give them features, labels and a split."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate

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
from workbench.graphs.worker.readers.features import row_blocks, write_features
from workbench.graphs.worker.spill import Spill
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once
from workbench.store.files import Json


class NumberedGraph:
    """Callers number nodes type by type, in the source's order. `number` is where each is stored."""

    def __init__(self, name: str, output: Output, counts: dict[str, int]) -> None:
        self._name, self._output, self.counts = name, output, counts
        self.folder = GraphFolder(output.staged)
        self.folder.path.mkdir()
        self.starts = dict(zip(counts, accumulate(counts.values(), initial=0), strict=False))
        self.size, rng = sum(counts.values()), np.random.default_rng(0)
        self._order = np.concatenate([self.starts[name] + rng.permutation(count) for name, count in counts.items()])
        self.number = np.argsort(self._order).astype(np.int32)
        self.relations: list[Json] = []
        self.spills: dict[str, Spill] = {}
        self.labels: dict[str, pa.Array] = {}
        self.facts: Json = {}
        self.notes: list[str] = []
        self.warnings: list[str] = []

    def relation(self, name: str, head: str, tail: str) -> int:
        types = list(self.counts)
        self.relations.append({"name": name, "head": types.index(head), "tail": types.index(tail)})
        return len(self.relations) - 1

    def nodes(self, type_: str, ids: np.ndarray, label: str) -> np.ndarray:
        """From numbers within a type to numbers within the graph."""
        if ids.size and not 0 <= ids.min() <= ids.max() < self.counts[type_]:
            wrong = ids.min() if ids.min() < 0 else ids.max()
            raise InputError(
                f"{label} names node {wrong}, and there are {self.counts[type_]:,}. The files do not belong together."
            )
        return ids + self.starts[type_]

    def add(self, split: str, edges: Edges) -> None:
        if split not in self.spills:
            self.spills[split] = Spill(this_job().folder.inputs / split)
        self.spills[split].add(edges)

    def set_features(self, rows: Iterable[np.ndarray] | sparse.sparray, nodes: np.ndarray, label: str) -> None:
        self.facts["features"] = write_features(self.folder.features_folder, rows, self.number[nodes], self.size, label)

    def set_edge_features(self, blocks: Iterable[np.ndarray], stride: int, label: str) -> None:
        """A row for every `stride` training edges. Nodes without features of their own get the mean of them."""
        edges, done, file = self.spills["train"], 0, None
        sums, degrees = np.zeros((0, 0)), np.zeros(self.size)
        for block in blocks:
            if not file:
                shape = edges.size // stride, block.shape[1]
                file = RowFile.create(self.folder.path, self.folder.edge_features_file.stem, shape)
                sums = np.zeros((block.shape[1], self.size))
            own = edges.read(stride * done, stride * len(block)).take(slice(None, None, stride))
            file.write(done, block)
            done += len(block)
            for ends in (own.head, own.tail) if own.size == len(block) else ():
                degrees += np.bincount(ends, minlength=self.size)
                sums += [np.bincount(ends, column, self.size) for column in block.T]
        if not file or done != edges.size // stride:
            raise InputError(
                f"{label} has {done:,} rows for {edges.size // stride:,} edges. The files do not belong together."
            )
        file.close()
        self.facts["edge_features"] = len(sums)
        if "features" not in self.facts:
            self.set_features(row_blocks((sums / np.maximum(degrees, 1)).T), np.arange(self.size), label)
            self.facts["features"]["from_edges"] = True

    def set_label(self, title: str, nodes: np.ndarray, values: pa.Array) -> None:
        """Other nodes keep the value that they had, or none."""
        rows = np.arange(self.size)
        rows[nodes] = self.size + np.arange(len(nodes))
        before = self.labels.get(title, pa.nulls(self.size, pa.string()))
        self.labels[title] = pa.concat_arrays([before, values.cast(pa.string())]).take(rows)

    def set_targets(self, nodes: np.ndarray, values: np.ndarray) -> None:
        """[nodes, 1] classes, or [nodes, labels] zeros and ones. NaN is unknown."""
        titles = ["label"] if values.shape[1] == 1 else [f"label {index + 1}" for index in range(values.shape[1])]
        for title, column in zip(titles, values.T, strict=True):
            self.set_label(title, nodes, pa.array(column, from_pandas=True))
        self.facts["targets"] = titles

    def publish(self, files: list[Json], names: pa.Array | None = None, weighted: bool = False) -> None:
        if "train" not in self.spills or not self.spills["train"].size:
            raise InputError(f"{files[0]['label']} holds no edges.")
        if names is None:
            names = pa.array(np.concatenate([np.arange(count) for count in self.counts.values()]))

        splits = ListedSplits.of(self.spills)
        if weighted:
            splits.drop_zero_weights()

        def renumbered(source: EdgeSource) -> Iterator[Edges]:
            return (e._replace(head=self.number[e.head], tail=self.number[e.tail]) for e in source())

        for title, column in self.labels.items():
            self.labels[title] = column.take(self._order)
        parts = GraphParts(
            name=self._name,
            names=names.cast(pa.large_string()).take(self._order),
            positions=self._order,
            type_names=list(self.counts),
            partitioning=Partitioning([[count] for count in self.counts.values()]),
            relations=self.relations,
            splits={split: partial(renumbered, source) for split, source in splits.sources.items()},
            weighted=weighted,
            report={"files": files, "notes": self.notes + splits.notes, "warnings": self.warnings},
            labels=self.labels,
            facts=self.facts,
        )
        write_graph(self.folder.path, parts)
        publish_once(self.folder.path, self._output.target)
