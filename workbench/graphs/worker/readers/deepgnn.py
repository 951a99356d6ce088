"""The job that imports a graph in DeepGNN's EdgeList or JSON format, a line at a time."""

import json
import re
from array import array
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from workbench.data.calls import Files
from workbench.data.layout import DEFAULT_TYPE
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import DeepGnnOptions
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers.declared import check_declared_nodes
from workbench.graphs.worker.readers.features import VALUES_AT_ONCE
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
DTYPES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)?|double|binary")
TIME = re.compile(r"(-?\d+)?")
ESCAPED_DELIMITER = "\0"  # stands in for one while a line is split, since no text has it
TIMES = "ignored the times, so each node and edge counts, with the latest value of each feature"
RULES = {
    "EdgeList": "A node is id,-1,type,weight and an edge is source,type,target,weight, and any features follow",
    "JSON": "Each line holds one whole object, with node_id, node_type and a list of its edges",
}

Features = dict[int, Any]  # each is text, a list of values, or a dict of "coordinates" and "values"


@calls.import_deepgnn.implementation
def import_deepgnn(files: Files, options: DeepGnnOptions, output: Output) -> None:
    this_job().phase("reading")
    reader = DeepGnnReader(options)
    reader.publish([reader.read(source) for source in files["files"]], output)


class FeatureRows:
    """One feature of each node or edge in turn, kept without its zeros. `argument` chose its `number`."""

    def __init__(self, argument: str, number: int | None) -> None:
        self._choice, self._number = f"{argument}={number}", number
        self._values, self._columns, self._ends = array("f"), array("i"), array("q", [0])
        self.width, self._numbers_seen = 0, set[int]()

    def add(self, features: Features) -> None:
        if self._number is None:
            return
        self._numbers_seen |= features.keys()
        if values := features.get(self._number):
            columns = np.ravel(values["coordinates"]) if isinstance(values, dict) else np.arange(len(values))
            values = values["values"] if isinstance(values, dict) else values
            if isinstance(values, str) or len(columns) != len(values) or columns.min(initial=0) < 0:
                raise ValueError(f"{self._choice} names a feature that is not one row of numbers")
            values = np.asarray(values, np.float32)
            self._values.frombytes(values[values != 0].tobytes())
            self._columns.frombytes(columns[values != 0].astype(np.int32).tobytes())
            self.width = max(self.width, int(columns.max(initial=-1)) + 1)
        self._ends.append(len(self._values))

    def blocks(self) -> Iterator[np.ndarray]:
        if not self.width:
            there = sorted(self._numbers_seen)
            raise InputError(f"{self._choice} names a feature that is not there. There are {there}.")
        ends = np.asarray(self._ends, np.int32 if len(self._values) < 2**31 else np.int64)  # else scipy would copy
        rows = sparse.csr_array((self._values, self._columns, ends), (len(ends) - 1, self.width))
        step = max(1, VALUES_AT_ONCE // self.width)
        return (rows[start : start + step].toarray() for start in range(0, rows.shape[0], step))


class DeepGnnReader:
    def __init__(self, options: DeepGnnOptions) -> None:
        self._options, self._spill = options, Spill(this_job().folder.inputs / "train")
        self._is_weighted = self._has_times = False
        self._pending: list[tuple[int, int, int, float]] = []  # edges that are not spilled yet
        self._numbers: dict[int, int] = {}  # of each id, in order of first mention
        self._node_types: dict[int, int] = {}  # of each node that has a line, by its number
        self._relations: dict[int, int] = {}  # the number of each edge type
        self._tails: set[int] = set()
        self._labels: list = []
        self._features = FeatureRows("features", options["features"])
        self._edge_features = FeatureRows("edge_features", options["edge_features"])

    def read(self, source: Source) -> Json:
        """Read one file, and return the account of it."""
        lines, edges_before, self._has_times = read_lines(source, longest_line=LONGEST_LINE), self._spill.size, False
        if source["options"].get("header"):
            next(lines, None)
        first = next(lines, Line(1, ""))
        form = "JSON" if first.text.startswith(("{", "[")) else "EdgeList"
        delimiter = ragged_delimiter(source, [first.text[:12]])
        for number, text in chain([first], lines):
            try:
                if form == "JSON":
                    self._add_json(text)
                else:
                    self._add_fields(text, delimiter)
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
                problem = f"{text[:80]!r} is not a node or edge of DeepGNN's {form} ({cause})"
                raise lines.fault(number, f"{problem}. {RULES[form]}.") from None
            if len(self._pending) >= EDGES_AT_ONCE:
                self._spill_pending()
                this_job().advance(int(lines.share_read() * source["size"]), source["size"], "bytes")
        self._spill_pending()
        check_declared_nodes(source, max(self._features.width, self._edge_features.width), "columns of features")
        reading, notes = lines.reading(f"DeepGNN's {form}"), [TIMES] if self._has_times else []
        return file_account("train", source["label"], self._spill.size - edges_before, reading, notes)

    def _add_json(self, text: str) -> None:
        node = json.loads(text)
        self._has_times |= '"created_at"' in text or '"removed_at"' in text
        self._add_node(int(node["node_id"]), int(node["node_type"]), _json_features(node))
        for edge in node.get("edge") or ():
            head, type_, tail = (int(edge[key]) for key in ("src_id", "edge_type", "dst_id"))
            self._add_edge(head, type_, tail, float(edge.get("weight", 1)), _json_features(edge))

    def _add_fields(self, text: str, delimiter: str) -> None:
        fields = Line(0, text.replace(f"\\{delimiter}", ESCAPED_DELIMITER)).fields(delimiter)
        if not any(fields):
            return
        times = fields[4:6]
        has_time_fields = len(times) == 2 and all(map(TIME.fullmatch, times))
        self._has_times |= has_time_fields and any(times)
        features, weight = _listed_features(fields, 6 if has_time_fields else 4, delimiter), float(fields[3])
        if fields[1] == "-1":
            self._add_node(int(fields[0]), int(fields[2]), features)
        else:
            self._add_edge(int(fields[0]), int(fields[1]), int(fields[2]), weight, features)

    def _add_node(self, id_: int, type_: int, features: Features) -> None:
        number = self._numbers.setdefault(id_, len(self._numbers))
        if number in self._node_types:
            raise ValueError(f"node {id_} has a line already")
        self._node_types[number] = type_
        self._features.add(features)
        self._labels.append(None if self._options["label"] is None else features.get(self._options["label"]))

    def _add_edge(self, head: int, type_: int, tail: int, weight: float, features: Features) -> None:
        if not 0 <= weight < np.inf:
            raise ValueError("the weight is negative or not finite")
        self._edge_features.add(features)
        self._is_weighted |= weight != 1
        if len(self._tails) < TAILS_COUNTED:
            self._tails.add(tail)
        head = self._numbers.setdefault(head, len(self._numbers))
        tail = self._numbers.setdefault(tail, len(self._numbers))
        self._pending.append((head, self._relations.setdefault(type_, len(self._relations)), tail, weight))

    def _spill_pending(self) -> None:
        self._spill.add(Edges(*np.array(self._pending).reshape(-1, 4).T))
        self._pending.clear()

    def publish(self, accounts: list[Json], output: Output) -> None:
        label, types, tails = accounts[0]["label"], len(self._relations), len(self._tails)
        if not self._spill.size:
            raise InputError(f"{label} holds no edges.")
        if types > 4 * tails and 2 * types > len(self._numbers) and self._relations.keys() <= self._numbers.keys():
            raise InputError(  # early releases of DeepGNN wrote such files
                f"{label} has {types:,} types of edge and only {counted(tails, 'target')}, so it seems to have the "
                "target before the type. An edge's line must be source,type,target,weight: swap those two fields."
            )
        options, nodes = self._options, np.array(list(self._node_types), int)
        graph = NumberedGraph(options["name"], output, {DEFAULT_TYPE: len(self._numbers)})
        graph.spills["train"], graph.is_weighted = self._spill, self._is_weighted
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
        graph.publish(accounts, pa.array(map(str, self._numbers), pa.string()))


def _listed_features(fields: list[str], position: int, delimiter: str) -> Features:
    """Read an EdgeList's features from `position` on. Each has a type, a length, any coordinates, and its values."""
    features: Features = {}
    number = 0
    while position < len(fields) and (dtype := fields[position]):
        if not DTYPES.fullmatch(dtype):
            raise ValueError(f"feature {number} starts with {dtype[:20]!r}, and not with a type such as float32")
        length, is_sparse, axes = fields[position + 1].partition("/")
        start = position + 2 + (int(length) * max(1, int(axes)) if is_sparse else 0)
        end = start + int(length)
        if not position < start <= end <= len(fields):
            raise ValueError(f"feature {number} must be a type, a length and that many values")
        values = fields[start:end]
        if values and is_sparse:
            features[number] = {"coordinates": np.array(fields[position + 2 : start], int), "values": values}
        elif values:
            features[number] = values[0].replace(ESCAPED_DELIMITER, delimiter) if dtype == "binary" else values
        number, position = number + 1, end
    if any(fields[position:]):
        raise ValueError(f"field {position + 1} is empty, and more follow: remove the empty field")
    return features


def _json_features(owner: Json) -> Features:
    groups = ((kind, group) for kind, group in owner.items() if kind.endswith("_feature") and group)
    return {int(number): _latest(value, kind) for kind, group in groups for number, value in group.items()}


def _latest(value: Any, kind: str) -> Any:
    """Return a feature's value. A temporal feature lists its values with their times, and the latest is taken."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = max(reversed(value), key=lambda version: version.get("created_at") or 0)
        if "coordinates" not in value:
            return "".join(value["values"]) if kind == "binary_feature" else value["values"]
    return value


def _set_labels(graph: NumberedGraph, nodes: np.ndarray, labels: list, number: int) -> None:
    known = [label for label in labels if label is not None]
    if known and all(isinstance(label, str) for label in known):
        graph.set_label("label", nodes, pa.array(labels, pa.string()))
    elif known and all(isinstance(label, list) and len(label) == len(known[0]) for label in known):
        graph.set_targets(nodes, np.array([label or [np.nan] * len(known[0]) for label in labels], np.float32))
    else:
        raise InputError(f"label={number} must name a node feature that is text, or a dense one of a fixed length.")
