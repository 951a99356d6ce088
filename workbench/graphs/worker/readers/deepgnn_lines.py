"""From the lines of DeepGNN's EdgeList and JSON formats to nodes and edges."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from workbench.io.worker.lines import Line
from workbench.store.files import Json

DTYPES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)?|double|binary")
TIME = re.compile(r"(-?\d+)?")
ESCAPED_DELIMITER = "\0"  # stands in for one while a line is split, since no text has it


class Sparse(NamedTuple):
    coordinates: np.ndarray
    values: np.ndarray


Features = dict[int, list | str | Sparse]


class Item(NamedTuple):
    """An edge, or a node if it has no `tail`."""

    head: int
    tail: int | None
    type: int
    weight: float
    features: Features


class EdgeListParser:
    form = "EdgeList"
    rule = "Its lines are id,-1,type,weight for a node and source,type,target,weight for an edge, and then any features"

    def __init__(self, delimiter: str) -> None:
        self._delimiter, self.has_times = delimiter, False

    def parse(self, line: Line) -> Iterator[Item]:
        fields = Line(line.number, line.text.replace(f"\\{self._delimiter}", ESCAPED_DELIMITER)).fields(self._delimiter)
        if not any(fields):
            return
        times = fields[4:6]
        has_time_fields = len(times) == 2 and all(map(TIME.fullmatch, times))
        self.has_times |= has_time_fields and any(times)
        features = self._features(fields, 6 if has_time_fields else 4)
        tail, type_ = (None, fields[2]) if fields[1] == "-1" else (int(fields[2]), fields[1])
        yield Item(int(fields[0]), tail, int(type_), float(fields[3]), features)

    def _features(self, fields: list[str], position: int) -> Features:
        """Read the features from `position` on. Each has a type, a length, any coordinates, and its values."""
        features: Features = {}
        number = 0
        while position < len(fields) and fields[position]:
            dtype = fields[position]
            if not DTYPES.fullmatch(dtype):
                raise ValueError(f"feature {number} starts with {dtype[:20]!r}, and not with a type such as float32")
            length, is_sparse, axes = fields[position + 1].partition("/")
            start = position + 2 + (int(length) * max(1, int(axes)) if is_sparse else 0)
            end = start + int(length)
            if not position < start <= end <= len(fields):
                raise ValueError(f"feature {number} must be a type, a length and that many values")
            values = fields[start:end]
            if values and is_sparse:
                features[number] = Sparse(np.array(fields[position + 2 : start], int), np.array(values, float))
            elif values:
                features[number] = (
                    values[0].replace(ESCAPED_DELIMITER, self._delimiter) if dtype == "binary" else values
                )
            number, position = number + 1, end
        if any(fields[position:]):
            raise ValueError(f"field {position + 1} is empty, and more follow: remove the empty field")
        return features


class JsonParser:
    form = "JSON"
    rule = "Each line holds one whole object, with node_id, node_type and a list of its edges"
    has_times = False

    def parse(self, line: Line) -> Iterator[Item]:
        node = json.loads(line.text)
        self.has_times |= '"created_at"' in line.text or '"removed_at"' in line.text
        yield Item(int(node["node_id"]), None, int(node["node_type"]), 1, self._features(node))
        for edge in node.get("edge") or ():
            head, tail, type_ = (int(edge[key]) for key in ("src_id", "dst_id", "edge_type"))
            yield Item(head, tail, type_, float(edge.get("weight", 1)), self._features(edge))

    def _features(self, owner: Json) -> Features:
        groups = ((kind, group) for kind, group in owner.items() if kind.endswith("_feature") and group)
        return {int(number): _latest(value, kind) for kind, group in groups for number, value in group.items()}


def _latest(value: Any, kind: str) -> list | str | Sparse:
    """Return a feature's value. A temporal feature lists its values with their times, and the latest is taken."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = max(reversed(value), key=lambda version: version.get("created_at") or 0)
        if "coordinates" not in value:
            return "".join(value["values"]) if kind == "binary_feature" else value["values"]
    return Sparse(np.ravel(value["coordinates"]), np.array(value["values"])) if isinstance(value, dict) else value
