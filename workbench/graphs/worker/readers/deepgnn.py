"""The job that imports a graph in one of DeepGNN's text formats, a line at a time."""

import csv
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.data.calls import Files
from workbench.data.layout import DEFAULT_TYPE
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import DeepGnnOptions
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers.deepgnn_lines import (
    EdgeListParser,
    Features,
    Item,
    JsonParser,
    Sparse,
    line_blocks,
)
from workbench.graphs.worker.readers.features import row_blocks
from workbench.graphs.worker.readers.numbered import NumberedGraph
from workbench.graphs.worker.spill import Spill
from workbench.io.worker.account import file_account
from workbench.io.worker.streams import TextStream
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.files import Json
from workbench.units import counted

TIMES = "ignored the times, so each node and edge counts, with the latest value of each feature"
FEW_TAILS = 1000


class FeatureSpill:
    """One feature of each node or edge in turn, kept on disk as (row, column, value)."""

    ENTRY = np.dtype([("row", np.int64), ("column", np.int64), ("value", np.float32)])

    def __init__(self, path: Path, number: int | None, argument: str) -> None:
        self._path, self._file, self.number, self._argument = path, path.open("wb"), number, argument
        self._rows, self._width, self._seen = 0, 0, set[int]()

    def add(self, features: Features) -> None:
        self._seen |= features.keys()
        if self.number in features:
            value = features[self.number]
            if isinstance(value, str) or (isinstance(value, Sparse) and len(value.coordinates) != len(value.values)):
                raise ValueError(
                    f"feature {self.number} is text or has several axes, so {self._argument}= cannot use it"
                )
            values = value.values if isinstance(value, Sparse) else np.array(value, np.float32)
            columns = value.coordinates if isinstance(value, Sparse) else np.arange(len(values))
            entries = np.empty(np.count_nonzero(values), self.ENTRY)
            entries["row"], entries["column"], entries["value"] = self._rows, columns[values != 0], values[values != 0]
            self._file.write(entries.data)
            self._width = max(self._width, int(columns.max(initial=-1)) + 1)
        self._rows += 1

    def close(self) -> None:
        self._file.close()

    def blocks(self) -> Iterator[np.ndarray]:
        if not self._width:
            raise InputError(
                f"{self._argument}={self.number} names a feature that is not there. There are {sorted(self._seen)}."
            )
        entries = np.memmap(self._path, self.ENTRY, "r") if self._path.stat().st_size else np.zeros(0, self.ENTRY)
        done = 0
        rows = np.array(entries["row"])
        for zeros in row_blocks(np.broadcast_to(np.float32(0), (self._rows, self._width))):
            block, own = zeros.copy(), entries[slice(*np.searchsorted(rows, [done, done + len(zeros)]))]
            block[own["row"] - done, own["column"]] = own["value"]
            done += len(block)
            yield block


@calls.import_deepgnn.implementation
def import_deepgnn(files: Files, options: DeepGnnOptions, output: Output) -> None:
    this_job().phase("reading")
    with closing(DeepGnnReader(options, this_job().folder.inputs)) as reader:
        accounts = [reader.read(source) for source in files["files"]]
    reader.publish(accounts, output)


class DeepGnnReader:
    def __init__(self, options: DeepGnnOptions, scratch: Path) -> None:
        self._options, self._edges, self._is_weighted = options, Spill(scratch / "train"), False
        self._numbers: dict[int, int] = {}  # of each id, in order of first mention
        self._declared: dict[int, int] = {}  # the type of each node that has a line, by its number
        self._relations: dict[int, int] = {}
        self._tails: set[int] = set()  # the first few
        self._labels: list = []
        self._warnings: list[str] = []
        self._features = FeatureSpill(scratch / "features", options["features"], "features")
        self._edge_features = FeatureSpill(scratch / "edge_features", options["edge_features"], "edge_features")

    def read(self, source: Json) -> Json:
        """The file's entry in the report."""
        stream = TextStream(Path(source["path"]), label := source["label"], self._options["encoding"], may_be_json=True)
        parser: JsonParser | EdgeListParser | None = None
        before, places = self._edges.size, count(1)
        for block in line_blocks(stream):
            rows: list[tuple[int, int, int, float]] = []
            for line, place in zip(map(str.strip, block), places, strict=False):
                if not line.strip(',;"'):
                    continue
                parser = parser or (JsonParser() if line.startswith(("{", "[")) else EdgeListParser(line))
                try:
                    rows += filter(None, map(self._add, parser.parse(line)))
                except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
                    raise InputError(
                        f"{label}, line {place:,} is not a node or edge of DeepGNN's {parser.form} ({error}): "
                        f"{line[:80]!r}. {parser.shape}."
                    ) from None
            self._edges.add(Edges(*np.array(rows).reshape(-1, 4).T))
            this_job().advance(stream.position, source["size"], "bytes")
        parser = parser or EdgeListParser("")
        self._warnings += stream.warnings()
        if parser.cut_lines:
            self._warnings.append(
                f"{label} has {counted(parser.cut_lines, 'line')} with more after an empty field, where the features "
                "end. To have the rest read, remove the empty field."
            )
        notes = [TIMES] * parser.has_times
        return file_account("train", label, self._edges.size - before, f"DeepGNN's {parser.form}", notes)

    def close(self) -> None:
        self._features.close()
        self._edge_features.close()

    def _add(self, item: Item) -> tuple[int, int, int, float] | None:
        """An edge's row. A node has none."""
        head = self._numbers.setdefault(item.head, len(self._numbers))
        if item.tail is None:
            if head in self._declared:
                raise ValueError(f"node {item.head} has a line already")
            self._declared[head] = item.type
            self._features.add(item.features)
            self._labels.append(None if self._options["label"] is None else item.features.get(self._options["label"]))
            return None
        if not 0 <= item.weight < np.inf:
            raise ValueError("the weight is negative or not finite")
        self._edge_features.add(item.features)
        self._is_weighted |= item.weight != 1
        if len(self._tails) < FEW_TAILS:
            self._tails.add(item.tail)
        relation = self._relations.setdefault(item.type, len(self._relations))
        return head, relation, self._numbers.setdefault(item.tail, len(self._numbers)), item.weight

    def _doubt_the_order(self, label: str) -> list[str]:
        """Early releases of DeepGNN wrote an edge's target before its type."""
        types, tails = len(self._relations), len(self._tails)
        is_swapped = (
            types > 4 * tails and 2 * types > len(self._numbers) and self._relations.keys() <= self._numbers.keys()
        )
        warning = (
            f"{label} has {types:,} types of edge and only {counted(tails, 'target')}, since an edge's line was read "
            "as source,type,target,weight. If it has the target before the type, swap those two fields."
        )
        return [warning] * is_swapped

    def publish(self, accounts: list[Json], output: Output) -> None:
        if not self._edges.size:
            raise InputError(f"{accounts[0]['label']} holds no edges.")
        options, numbers, declared = self._options, self._numbers, self._declared
        graph, nodes = NumberedGraph(options["name"], output, {DEFAULT_TYPE: len(numbers)}), np.array([*declared], int)
        graph.spills["train"] = self._edges
        graph.warnings = [*self._warnings, *self._doubt_the_order(accounts[0]["label"])]
        for type_ in self._relations:
            graph.relation(str(type_), DEFAULT_TYPE, DEFAULT_TYPE)
        if len(declared) < len(numbers):
            graph.notes.append(
                f"{len(numbers) - len(declared):,} nodes are named by edges alone, and have no features."
            )
        if options["label"] is not None:
            _set_labels(graph, nodes, self._labels, options["label"])
        graph.set_label("node type", nodes, pa.array(declared.values(), pa.int64()))
        if options["split"]:
            splits = [options["split"].get(str(type_)) for type_ in declared.values()]
            graph.set_label("split", nodes, pa.array(splits, pa.string()))
        if (features := self._features).number is not None:
            graph.set_features(features.blocks(), nodes, f"Feature {features.number}")
        if (features := self._edge_features).number is not None:
            graph.set_edge_features(features.blocks(), 1, f"Edge feature {features.number}")
        graph.publish(accounts, pa.array(map(str, numbers), pa.string()), self._is_weighted)


def _set_labels(graph: NumberedGraph, nodes: np.ndarray, labels: list, number: int) -> None:
    known = [label for label in labels if label is not None]
    if known and all(isinstance(label, str) for label in known):
        graph.set_label("label", nodes, pa.array(labels, pa.string()))
    elif known and all(isinstance(label, list) and len(label) == len(known[0]) for label in known):
        graph.set_targets(nodes, np.array([label or [np.nan] * len(known[0]) for label in labels], np.float32))
    else:
        raise InputError(f"label={number} must name a node feature that is text, or a dense one of a fixed length.")
