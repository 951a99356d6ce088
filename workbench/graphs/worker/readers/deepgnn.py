"""The job that imports a graph in one of DeepGNN's text formats, a line at a time."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.data.calls import Files
from workbench.data.layout import DEFAULT_TYPE
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import DeepGnnOptions
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers.declared import check_declared_nodes
from workbench.graphs.worker.readers.deepgnn_lines import EdgeListParser, Features, Item, JsonParser, Sparse
from workbench.graphs.worker.readers.features import row_blocks
from workbench.graphs.worker.readers.numbered import NumberedGraph
from workbench.graphs.worker.spill import Spill
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.io.worker.lines import Line, ragged_delimiter, read_lines
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.files import Json
from workbench.units import MB, counted

LONGEST_LINE = 128 * MB  # JSON has a node and all its edges on one
EDGES_AT_ONCE = 100_000
TAILS_COUNTED = 1000  # enough to tell them from types
TIMES = "ignored the times, so each node and edge counts, with the latest value of each feature"


@calls.import_deepgnn.implementation
def import_deepgnn(files: Files, options: DeepGnnOptions, output: Output) -> None:
    this_job().phase("reading")
    with closing(DeepGnnReader(options, this_job().folder.inputs)) as reader:
        accounts = [reader.read(source) for source in files["files"]]
    reader.publish(accounts, output)


class FeatureSpill:
    """One feature of each node or edge in turn, kept on disk as (row, column, value). `argument` chose its `number`."""

    ENTRY = np.dtype([("row", np.int64), ("column", np.int64), ("value", np.float32)])

    def __init__(self, scratch: Path, argument: str, number: int | None) -> None:
        self._path, self._argument, self.number = scratch / argument, argument, number
        self.file = self._path.open("wb")
        self._rows, self.width, self._numbers_seen = 0, 0, set[int]()

    def add(self, features: Features) -> None:
        self._numbers_seen |= features.keys()
        if self.number in features:
            value = features[self.number]
            columns, values = value if isinstance(value, Sparse) else (np.arange(len(value)), value)
            if isinstance(values, str) or len(columns) != len(values) or columns.min(initial=0) < 0:
                raise ValueError(f"feature {self.number} is not one row of numbers, so {self._argument}= cannot use it")
            values = np.asarray(values, np.float32)
            entries = np.empty(np.count_nonzero(values), self.ENTRY)
            entries["row"], entries["column"], entries["value"] = self._rows, columns[values != 0], values[values != 0]
            self.file.write(entries.data)
            self.width = max(self.width, int(columns.max(initial=-1)) + 1)
        self._rows += 1

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield the dense rows, once the file is closed."""
        if not self.width:
            there = sorted(self._numbers_seen)
            raise InputError(f"{self._argument}={self.number} names a feature that is not there. There are {there}.")
        entries = np.memmap(self._path, self.ENTRY, "r") if self._path.stat().st_size else np.zeros(0, self.ENTRY)
        rows, done = np.array(entries["row"]), 0
        for zeros in row_blocks(np.broadcast_to(np.float32(0), (self._rows, self.width))):
            block, part = zeros.copy(), entries[slice(*np.searchsorted(rows, [done, done + len(zeros)]))]
            block[part["row"] - done, part["column"]] = part["value"]
            done += len(block)
            yield block


class DeepGnnReader:
    def __init__(self, options: DeepGnnOptions, scratch: Path) -> None:
        self._options, self._spill, self._is_weighted = options, Spill(scratch / "train"), False
        self._pending: list[tuple[int, int, int, float]] = []  # edges that are not spilled yet
        self._numbers: dict[int, int] = {}  # of each id, in order of first mention
        self._node_types: dict[int, int] = {}  # of each node that has a line, by its number
        self._relations: dict[int, int] = {}  # the number of each edge type
        self._tails: set[int] = set()
        self._labels: list = []
        self._features = FeatureSpill(scratch, "features", options["features"])
        self._edge_features = FeatureSpill(scratch, "edge_features", options["edge_features"])

    def read(self, source: Source) -> Json:
        """Read one file, and return the account of it."""
        lines, edges_before = read_lines(source, longest_line=LONGEST_LINE), self._spill.size
        if source["options"].get("header"):
            next(lines, None)
        first = next(lines, Line(1, ""))
        is_json = first.text.startswith(("{", "["))
        parser = JsonParser() if is_json else EdgeListParser(ragged_delimiter(source, [first.text[:12]]))
        for line in chain([first], lines):
            try:
                for item in parser.parse(line):
                    self._add(item)
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
                problem = f"{line.text[:80]!r} is not a node or edge of DeepGNN's {parser.form} ({cause})"
                raise lines.fault(line.number, f"{problem}. {parser.rule}.") from None
            if len(self._pending) >= EDGES_AT_ONCE:
                self._spill_pending()
                this_job().advance(int(lines.share_read() * source["size"]), source["size"], "bytes")
        self._spill_pending()
        check_declared_nodes(source, max(self._features.width, self._edge_features.width), "columns of features")
        form, notes = lines.reading(f"DeepGNN's {parser.form}"), [TIMES] if parser.has_times else []
        return file_account("train", source["label"], self._spill.size - edges_before, form, notes)

    def close(self) -> None:
        self._features.file.close()
        self._edge_features.file.close()

    def _add(self, item: Item) -> None:
        head = self._numbers.setdefault(item.head, len(self._numbers))
        if item.tail is None:
            if head in self._node_types:
                raise ValueError(f"node {item.head} has a line already")
            self._node_types[head] = item.type
            self._features.add(item.features)
            self._labels.append(None if self._options["label"] is None else item.features.get(self._options["label"]))
            return
        if not 0 <= item.weight < np.inf:
            raise ValueError("the weight is negative or not finite")
        self._edge_features.add(item.features)
        self._is_weighted |= item.weight != 1
        if len(self._tails) < TAILS_COUNTED:
            self._tails.add(item.tail)
        relation = self._relations.setdefault(item.type, len(self._relations))
        self._pending.append((head, relation, self._numbers.setdefault(item.tail, len(self._numbers)), item.weight))

    def _spill_pending(self) -> None:
        self._spill.add(Edges(*np.array(self._pending).reshape(-1, 4).T))
        self._pending.clear()

    def _check_order_of_fields(self, label: str) -> None:
        """Refuse the files of early releases of DeepGNN, which have an edge's target before its type."""
        types, tails = len(self._relations), len(self._tails)
        if types > 4 * tails and 2 * types > len(self._numbers) and self._relations.keys() <= self._numbers.keys():
            raise InputError(
                f"{label} has {types:,} types of edge and only {counted(tails, 'target')}, so it seems to have the "
                "target before the type. An edge's line must be source,type,target,weight: swap those two fields."
            )

    def publish(self, accounts: list[Json], output: Output) -> None:
        if not self._spill.size:
            raise InputError(f"{accounts[0]['label']} holds no edges.")
        self._check_order_of_fields(accounts[0]["label"])
        options, nodes = self._options, np.array(list(self._node_types), int)
        graph = NumberedGraph(options["name"], output, {DEFAULT_TYPE: len(self._numbers)})
        graph.spills["train"] = self._spill
        for type_ in self._relations:
            graph.add_relation(str(type_), DEFAULT_TYPE, DEFAULT_TYPE)
        if len(nodes) < graph.size:
            graph.notes.append(f"{graph.size - len(nodes):,} nodes are named by edges alone, and have no features.")
        if options["label"] is not None:
            _set_labels(graph, nodes, self._labels, options["label"])
        graph.set_label("node type", nodes, pa.array(self._node_types.values(), pa.int64()))
        if options["split"]:
            splits = [options["split"].get(str(type_)) for type_ in self._node_types.values()]
            graph.set_label("split", nodes, pa.array(splits, pa.string()))
        if options["features"] is not None:
            graph.set_features(self._features.blocks(), nodes, f"Feature {options['features']}")
        if options["edge_features"] is not None:
            graph.set_edge_features(self._edge_features.blocks(), 1, f"Edge feature {options['edge_features']}")
        graph.publish(accounts, pa.array(map(str, self._numbers), pa.string()), self._is_weighted)


def _set_labels(graph: NumberedGraph, nodes: np.ndarray, labels: list, number: int) -> None:
    known = [label for label in labels if label is not None]
    if known and all(isinstance(label, str) for label in known):
        graph.set_label("label", nodes, pa.array(labels, pa.string()))
    elif known and all(isinstance(label, list) and len(label) == len(known[0]) for label in known):
        graph.set_targets(nodes, np.array([label or [np.nan] * len(known[0]) for label in labels], np.float32))
    else:
        raise InputError(f"label={number} must name a node feature that is text, or a dense one of a fixed length.")
