"""From the lines of DeepGNN's EdgeList and JSON formats to nodes and edges."""

import csv
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from workbench.errors import InputError
from workbench.io.worker.streams import TextStream
from workbench.store.files import Json
from workbench.units import MB, show_bytes

DTYPES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)?|double|binary")
TIME = re.compile(r"(-?\d+)?")
LONGEST_LINE = 128 * MB  # JSON has a node and all its edges on one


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


class EdgeListParser:
    form = "EdgeList"
    shape = (
        "Its lines are id,-1,type,weight for a node and source,type,target,weight for an edge, and then any features"
    )

    def __init__(self, first_line: str) -> None:
        found = re.search(r"[,;\t| ]", first_line)
        self._delimiter, self.has_times = found[0] if found else ",", False
        self.cut_lines = 0  # those with something after an empty field, at which DeepGNN stops reading

    def parse(self, line: str) -> Iterator[Item]:
        fields = self._split(line)
        is_node, start = fields[1] == "-1", 4
        if len(times := fields[4:6]) == 2 and all(map(TIME.fullmatch, times)):
            self.has_times, start = self.has_times or any(times), 6
        tail, type_ = (None, fields[2]) if is_node else (int(fields[2]), fields[1])
        yield Item(int(fields[0]), tail, int(type_), float(fields[3]), self._features(fields, start))

    def _split(self, line: str) -> list[str]:
        if line.startswith('"'):
            return next(csv.reader([line], delimiter=self._delimiter))
        if "\\" not in line:
            return line.split(self._delimiter)
        fields = re.split(rf"(?<!\\){re.escape(self._delimiter)}", line)
        return [field.replace(f"\\{self._delimiter}", self._delimiter) for field in fields]

    def _features(self, fields: list[str], position: int) -> Features:
        features: Features = {}
        for number in range(len(fields)):
            if position >= len(fields) or not (dtype := fields[position].strip()):
                self.cut_lines += any(map(str.strip, fields[position:]))
                break
            if not DTYPES.fullmatch(dtype):
                raise ValueError(f"feature {number} starts with {dtype[:20]!r}, and not with a type such as float32")
            count, is_sparse, dims = fields[position + 1].partition("/")
            skipped = int(count) * max(1, int(dims)) if is_sparse else 0
            start, position = position + 2 + skipped, position + 2 + skipped + int(count)
            if not start <= position <= len(fields):
                raise ValueError(f"feature {number} must be a type, a length and that many values")
            if values := fields[start:position]:
                coordinates = np.array(fields[start - skipped : start], int)
                dense = values[0] if dtype == "binary" else values
                features[number] = Sparse(coordinates, np.array(values, float)) if is_sparse else dense
        return features


class JsonParser:
    form = "JSON"
    shape = "Each line holds one whole object, with node_id, node_type and a list of its edges"

    def __init__(self) -> None:
        self.has_times, self.cut_lines = False, 0

    def parse(self, line: str) -> Iterator[Item]:
        node = json.loads(line)
        self.has_times |= '"created_at"' in line or '"removed_at"' in line
        yield Item(int(node["node_id"]), None, int(node["node_type"]), 1, self._features(node))
        for edge in node.get("edge") or ():
            head, tail, type_ = (int(edge[key]) for key in ("src_id", "dst_id", "edge_type"))
            yield Item(head, tail, type_, float(edge.get("weight", 1)), self._features(edge))

    def _features(self, owner: Json) -> Features:
        groups = ((key, group) for key, group in owner.items() if key.endswith("_feature") and group)
        return {int(number): _latest(value, key) for key, group in groups for number, value in group.items()}


def _latest(value: Any, key: str) -> list | str | Sparse:
    """A temporal feature is a list of its values, each with its times."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = max(reversed(value), key=lambda version: version.get("created_at") or 0)
        if "coordinates" not in value:
            values = value["values"]
            return "".join(values) if key == "binary_feature" else values
    return Sparse(np.ravel(value["coordinates"]), np.array(value["values"])) if isinstance(value, dict) else value


def line_blocks(stream: TextStream) -> Iterator[list[str]]:
    held: list[bytes] = []
    for piece in stream.pieces():
        whole, end, rest = piece.rpartition(b"\n")
        if sum(map(len, held)) + len(piece.partition(b"\n")[0]) > LONGEST_LINE:
            raise InputError(
                f"{stream.label} has a line longer than the limit of {show_bytes(LONGEST_LINE)}. Write the graph as "
                "an EdgeList, in which each edge has its own line."
            )
        if end:
            yield b"".join([*held, whole]).decode().split("\n")
            held = []
        held.append(rest)
    yield [b"".join(held).decode().rstrip("\x1a")]
