"""The job that imports a graph in one of DeepGNN's text formats, a line at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from workbench.data import calls
from workbench.data.calls import DeepGnnOptions, Files
from workbench.data.layout import DEFAULT_TYPE
from workbench.data.worker.graphs.edges import Edges
from workbench.data.worker.graphs.features import row_blocks
from workbench.data.worker.graphs.numbered import NumberedGraph
from workbench.data.worker.graphs.spill import Spill
from workbench.data.worker.tables.keyed import file_account
from workbench.data.worker.tables.streams import TextStream
from workbench.errors import InputError
from workbench.files import Json
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job

DTYPES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)?|double|binary")


class Sparse(NamedTuple):
    coordinates: np.ndarray
    values: np.ndarray


Features = dict[int, list | str | Sparse]


class Item(NamedTuple):
    """A node if it has no `tail`."""

    head: int
    tail: int | None
    type: int
    weight: float
    features: Features


def parse_edge_list(line: str) -> Iterator[Item]:
    fields = [field.replace("\\,", ",") for field in re.split(r"(?<!\\),", line)] if "\\" in line else line.split(",")
    features: Features = {}
    position = 4
    for number in range(len(fields)):
        if position >= len(fields):
            break
        dtype, (count, is_sparse, dims) = fields[position], fields[position + 1].partition("/")
        skipped = int(count) * max(1, int(dims)) if is_sparse else 0
        start, position = position + 2 + skipped, position + 2 + skipped + int(count)
        if not DTYPES.fullmatch(dtype) or position > len(fields):
            raise ValueError(f"feature {number} must be a type, a length and that many values")
        if values := fields[start:position]:
            coordinates = np.array(fields[start - skipped : start], int)
            dense = values[0] if dtype == "binary" else values
            features[number] = Sparse(coordinates, np.array(values, float)) if is_sparse else dense
    is_node = fields[1] == "-1"
    tail, type_ = (None, fields[2]) if is_node else (int(fields[2]), fields[1])
    yield Item(int(fields[0]), tail, int(type_), float(fields[3]), features)


def parse_json(line: str) -> Iterator[Item]:
    def features(owner: Json) -> Features:
        return {
            int(number): Sparse(np.ravel(value["coordinates"]), np.array(value["values"]))
            if isinstance(value, dict)
            else value
            for key, group in owner.items()
            if key.endswith("_feature")
            for number, value in (group or {}).items()
        }

    node = json.loads(line)
    yield Item(node["node_id"], None, node["node_type"], 1, features(node))
    for edge in node.get("edge") or ():
        yield Item(edge["src_id"], edge["dst_id"], edge["edge_type"], edge.get("weight", 1), features(edge))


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

    def blocks(self) -> Iterator[np.ndarray]:
        self._file.close()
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
    context, scratch = this_job(), this_job().folder.inputs
    numbers: dict[int, int] = {}  # of each id, in order of first mention
    declared: dict[int, int] = {}  # the type of each node that has a line, by its number
    relations: dict[int, int] = {}
    labels, edges, accounts, is_weighted = [], Spill(scratch / "train"), [], False
    features = FeatureSpill(scratch / "features", options["features"], "features")
    edge_features = FeatureSpill(scratch / "edge_features", options["edge_features"], "edge_features")
    context.phase("reading")
    for source in files["files"]:
        stream = TextStream(Path(source["path"]), source["label"], None, may_be_json=True)
        before, parse = edges.size, None
        for first, block in stream.blocks():
            rows = []
            for place, line in enumerate(block.decode().split("\n"), first):
                if not (line := line.strip()):
                    continue
                parse = parse or (parse_json if line.startswith("{") else parse_edge_list)
                try:
                    for item in parse(line):
                        head = numbers.setdefault(item.head, len(numbers))
                        if item.tail is not None:
                            if not 0 <= item.weight < np.inf:
                                raise ValueError("the weight is negative or not finite")
                            relation = relations.setdefault(item.type, len(relations))
                            rows.append((head, relation, numbers.setdefault(item.tail, len(numbers)), item.weight))
                            edge_features.add(item.features)
                            is_weighted |= item.weight != 1
                        elif head in declared:
                            raise ValueError(f"node {item.head} has a line already")
                        else:
                            declared[head] = item.type
                            features.add(item.features)
                            labels.append(None if options["label"] is None else item.features.get(options["label"]))
                except (ValueError, KeyError, IndexError, TypeError) as error:
                    raise InputError(
                        f"{source['label']}, line {place:,} is not a DeepGNN node or edge ({error}): {line[:80]!r}. "
                        "An EdgeList must have its type and weight columns."
                    ) from None
            edges.add(Edges(*np.array(rows).reshape(-1, 4).T))
            context.advance(stream.position, source["size"], "bytes")
        form = f"DeepGNN's {'JSON' if parse is parse_json else 'EdgeList'}"
        accounts.append(file_account("train", source["label"], edges.size - before, form, []))

    graph, nodes = NumberedGraph(options["name"], output, {DEFAULT_TYPE: len(numbers)}), np.array(list(declared), int)
    graph.spills["train"] = edges
    for type_ in relations:
        graph.relation(str(type_), DEFAULT_TYPE, DEFAULT_TYPE)
    if len(declared) < len(numbers):
        graph.notes.append(f"{len(numbers) - len(declared):,} nodes are named by edges alone, and have no features.")
    if options["label"] is not None:
        _set_labels(graph, nodes, labels, options["label"])
    graph.set_label("node type", nodes, pa.array(declared.values(), pa.int64()))
    if options["split"]:
        splits = [options["split"].get(str(type_)) for type_ in declared.values()]
        graph.set_label("split", nodes, pa.array(splits, pa.string()))
    if features.number is not None:
        graph.set_features(features.blocks(), nodes, f"Feature {features.number}")
    if edge_features.number is not None:
        graph.set_edge_features(edge_features.blocks(), 1, f"Edge feature {edge_features.number}")
    graph.publish(accounts, pa.array(map(str, numbers), pa.string()), is_weighted)


def _set_labels(graph: NumberedGraph, nodes: np.ndarray, labels: list, number: int) -> None:
    known = [label for label in labels if label is not None]
    if known and all(isinstance(label, str) for label in known):
        graph.set_label("label", nodes, pa.array(labels, pa.string()))
    elif known and all(isinstance(label, list) and len(label) == len(known[0]) for label in known):
        graph.set_targets(nodes, np.array([label or [np.nan] * len(known[0]) for label in labels], np.float32))
    else:
        raise InputError(f"label={number} must name a node feature that is text, or a dense one of a fixed length.")
