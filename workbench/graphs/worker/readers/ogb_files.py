"""Where an OGB data set keeps each array. There are four layouts: CSV or binary, with one type of node or several."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.data.layout import DEFAULT_TYPE
from workbench.errors import InputError
from workbench.graphs.layout import DEFAULT_RELATION
from workbench.graphs.worker.readers.features import row_blocks
from workbench.io.source import Source
from workbench.io.worker.archives import Archive
from workbench.io.worker.arrays import open_npz
from workbench.io.worker.limits import check_expansion
from workbench.io.worker.lines import read_lines
from workbench.io.worker.number_files import number_blocks
from workbench.io.worker.read_ahead import read_ahead

Triplet = tuple[str, str, str]  # head type, relation and tail type
CSV_NAMES = {"edge_index": "edge", "edge_feat": "edge-feat", "node_feat": "node-feat", "node_label": "node-label"}


class Array(NamedTuple):
    label: str
    blocks: Callable[[type], Iterator[np.ndarray]]  # yields the rows in two-dimensional blocks, of the given dtype

    def whole(self, dtype: type) -> np.ndarray:
        return np.concatenate(list(self.blocks(dtype)) or [np.zeros((0, 1), dtype)])


class OgbFiles:
    """A folder or a zip file. Arrays go by their names in the binary layout, and one that is absent is None.

    The limit on expansion holds for the data set as a whole, since a file of one repeated number is usual in it.
    """

    def __init__(self, name: str, sources: list[Source], is_zip: bool, scratch: Path) -> None:
        self.whole: Source = {**sources[0], "label": name, "size": sum(source["size"] for source in sources)}
        self._bytes_read = 0
        openers = _members(sources[0], scratch) if is_zip else {source["label"]: source.copy for source in sources}
        self._openers = {re.sub(r"\.csv$", ".csv.gz", path): opener for path, opener in openers.items()}  # if unpacked
        self._npz = cache(lambda path: open_npz(self.source(path), scratch))
        self.paths = self._openers.keys()
        self.is_binary = bool(self.paths & {"raw/data.npz", "raw/edge_index_dict.npz"})
        self.is_typed = bool(self.paths & {"raw/triplet-type-list.csv.gz", "raw/edge_index_dict.npz"})

    def source(self, path: str) -> Source:
        if path not in self.paths:
            raise InputError(f"{self.whole['label']} lacks {path}. Download the data set again.")
        return {**self._openers[path](), "label": path, "size": self.whole["size"], "options": self.whole["options"]}

    def node_counts(self) -> dict[str, np.ndarray]:
        """Return the number of nodes of each type, in each graph."""
        if self.is_typed and self.is_binary:
            path = "raw/num_nodes_dict.npz"
            return {type_: self.required(path, type_).whole(np.int64).ravel() for type_ in self._npz(path)}
        if self.is_typed:
            types, *rows = self._rows("raw/num-node-dict.csv.gz")
            if not all(len(row) == len(types) and all(map(str.isdecimal, row)) for row in rows):
                raise InputError("raw/num-node-dict.csv.gz must have a count under each type. Download it again.")
            return {type_: np.array([int(row[index]) for row in rows]) for index, type_ in enumerate(types)}
        place = ("raw/data.npz", "num_nodes_list") if self.is_binary else ("raw/num-node-list.csv.gz",)
        return {DEFAULT_TYPE: self.required(*place).whole(np.int64).ravel()}

    def triplets(self) -> list[Triplet]:
        if not self.is_typed:
            return [(DEFAULT_TYPE, DEFAULT_RELATION, DEFAULT_TYPE)]
        path = "raw/edge_index_dict.npz" if self.is_binary else "raw/triplet-type-list.csv.gz"
        rows = [key.split("___") for key in self._npz(path)] if self.is_binary else self._rows(path)
        types = self.node_counts()
        if not all(len(row) == 3 and row[0] in types and row[2] in types for row in rows):
            raise InputError(f"{path} must list relations between the types {list(types)}. Download it again.")
        return [(head, relation, tail) for head, relation, tail in rows]

    def of_nodes(self, name: str, type_: str) -> Array | None:
        if self.is_binary:
            file = "node-label" if name == "node_label" else name if self.is_typed else "data"
            return self.array(f"raw/{file}.npz", type_ if self.is_typed else name)
        folder = f"raw/node-{'label' if name == 'node_label' else 'feat'}/{type_}" if self.is_typed else "raw"
        array = self.array(f"{folder}/{CSV_NAMES.get(name, name)}.csv.gz")
        if name == "node_species":  # OGB's loader renames this file when it first runs
            return array or self.array(f"{folder}/species.csv.gz")
        return array

    def of_edges(self, name: str, triplet: Triplet) -> Array | None:
        joined = "___".join(triplet)
        if self.is_binary and self.is_typed:
            file = {"edge_index": "edge_index_dict", "num_edges_list": "num_edges_dict"}.get(name, name)
            return self.array(f"raw/{file}.npz", joined)
        if self.is_binary:
            return self.array("raw/data.npz", name)
        folder = f"raw/relations/{joined}" if self.is_typed else "raw"
        return self.array(
            f"{folder}/{'num-edge-list' if name == 'num_edges_list' else CSV_NAMES.get(name, name)}.csv.gz"
        )

    def array(self, path: str, key: str | None = None) -> Array | None:
        """Return a .csv.gz file, or the member `key` of an .npz file."""
        is_there = path in self.paths and (key is None or key in self._npz(path))
        return self.required(path, key) if is_there else None

    def required(self, path: str, key: str | None = None) -> Array:
        return Array(f"{path}[{key}]" if key else path, partial(self._blocks, path, key))

    def _blocks(self, path: str, key: str | None, dtype: type) -> Iterator[np.ndarray]:
        if key is None:
            blocks = read_ahead(number_blocks(self.source(path), dtype))
        elif key in self._npz(path) and self._npz(path)[key].shape and self._npz(path)[key].dtype.kind in "biuf":
            array = self._npz(path)[key].mapped()
            blocks = row_blocks(array.T if "edge_index" in path + key else array)  # that has an edge in each column
        else:
            raise InputError(f"{path} has no array of numbers named {key!r}. Download the data set again.")
        for block in blocks:
            self._bytes_read += block.nbytes
            check_expansion(self.whole["label"], self.whole["size"], self._bytes_read)
            yield block.astype(dtype, copy=False)

    def _rows(self, path: str) -> list[list[str]]:
        return [line.fields(",") for line in read_lines(self.source(path))] or [[]]


def _members(zip_file: Source, scratch: Path) -> dict[str, Callable[[], Source]]:
    """Return a function that unpacks each member, by its path within the folder that has raw/."""
    archive = Archive(zip_file, scratch)
    roots = [name.partition("raw/")[0] for name in archive.names if "/raw/" in f"/{name}"]
    if not roots:
        raise InputError(f"{zip_file['label']} has no raw/ folder, so it is not an OGB data set.")
    root = min(roots, key=len)
    inside = (name for name in archive.names if name.startswith(root))
    return {name.removeprefix(root): cache(partial(archive.member, name)) for name in inside}
