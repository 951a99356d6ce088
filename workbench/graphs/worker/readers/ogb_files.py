"""The arrays of an OGB data set, in any of its four layouts: CSV or binary, with one type of node or several."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.data.layout import DEFAULT_TYPE
from workbench.errors import InputError
from workbench.graphs.layout import DEFAULT_RELATION
from workbench.graphs.worker.readers.features import row_blocks
from workbench.io.source import Source
from workbench.io.worker.archives import Archive
from workbench.io.worker.arrays import StoredArray, open_npz
from workbench.io.worker.limits import check_expansion
from workbench.io.worker.lines import read_lines
from workbench.io.worker.number_files import number_blocks
from workbench.io.worker.read_ahead import read_ahead

# The files that hold arrays, by whether the layout is binary and whether it has types.
ARRAY_FILES = {
    (False, False): r"raw/[\w-]+\.csv\.gz",
    (False, True): r"raw/(relations|node-feat|node-label)/[^/]+/[\w-]+\.csv\.gz",
    (True, False): r"raw/(data|node-label)\.npz",
    (True, True): r"raw/[\w-]+\.npz",
}
# Where the layouts have different names for an array.
OUR_NAMES = {
    **dict.fromkeys(("edge", "edge_index_dict"), "edge_index"),
    **dict.fromkeys(("num_node_list", "num_nodes_list", "num_nodes_dict"), "num_nodes"),
    **dict.fromkeys(("num_edge_list", "num_edges_list", "num_edges_dict"), "num_edges"),
    "species": "node_species",
}


class Array(NamedTuple):
    label: str
    blocks: Callable[[type], Iterator[np.ndarray]]  # yields the rows in two-dimensional blocks, of the given dtype

    def whole(self, dtype: type) -> np.ndarray:
        return np.concatenate(list(self.blocks(dtype)) or [np.zeros((0, 1), dtype)])


class OgbFiles:
    """A folder or a zip file. Of its schemes of splits, such as split/time/, only the first is read.

    The limit on expansion holds for the data set as a whole, since a file of one repeated number is usual in it.
    """

    def __init__(self, name: str, sources: list[Source], is_zip: bool, scratch: Path) -> None:
        self.whole: Source = {**sources[0], "label": name, "size": sum(source["size"] for source in sources)}
        openers = _members(sources[0], scratch) if is_zip else {source["label"]: source.copy for source in sources}
        self.paths = {re.sub(r"\.csv$", ".csv.gz", path): opener for path, opener in openers.items()}  # if unpacked
        self.is_binary = bool(self.paths.keys() & {"raw/data.npz", "raw/edge_index_dict.npz"})
        self.is_typed = bool(self.paths.keys() & {"raw/triplet-type-list.csv.gz", "raw/edge_index_dict.npz"})
        self.scheme = min((found[0] for path in self.paths if (found := re.match("split/[^/]+", path))), default="")
        self._arrays: dict[tuple[str, str], Array] = {}
        self._bytes_read = 0
        splits = rf"{re.escape(self.scheme)}/{'[^/]+/' if self.is_typed else ''}(train|valid|test)\.csv\.gz"
        for path in filter(re.compile(f"{ARRAY_FILES[self.is_binary, self.is_typed]}|{splits}").fullmatch, self.paths):
            *_, folder, file = path.split("/")
            stem = file.partition(".")[0]
            if file.endswith(".npz"):
                members = open_npz(self.source(path), scratch)
                for key in members:
                    array = Array(f"{path}[{key}]", partial(self._npz_blocks, members, key, "edge_index" in stem + key))
                    self._arrays[self._key(stem if self.is_typed else key, key)] = array
            else:
                self._arrays[self._key(stem, folder)] = Array(path, partial(self._csv_blocks, path))

    def get(self, name: str, owner: str) -> Array | None:
        """Return an array such as "node_feat" or "train" of a type, or "edge_feat" of a "head___relation___tail"."""
        return self._arrays.get(self._key(name, owner))

    def source(self, path: str) -> Source:
        if path not in self.paths:
            raise self.fault(f"lacks {path}")
        return {**self.paths[path](), "label": path, "size": self.whole["size"], "options": self.whole["options"]}

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.whole['label']} {problem}. Download the data set again.")

    def node_counts(self) -> dict[str, list[int]]:
        """Return the number of nodes of each type, in each graph."""
        if self.is_typed and not self.is_binary:
            types, *rows = self._rows("raw/num-node-dict.csv.gz")
            if not all(len(row) == len(types) and all(map(str.isdecimal, row)) for row in rows):
                raise self.fault("must have a count under each type in raw/num-node-dict.csv.gz")
            return {type_: [int(row[index]) for row in rows] for index, type_ in enumerate(types)}
        counts = {owner: array for (name, owner), array in self._arrays.items() if name == "num_nodes"}
        return {owner or DEFAULT_TYPE: array.whole(np.int64).ravel().tolist() for owner, array in counts.items()}

    def triplets(self) -> list[list[str]]:
        """Return the head type, the name and the tail type of each relation."""
        if not self.is_typed:
            return [[DEFAULT_TYPE, DEFAULT_RELATION, DEFAULT_TYPE]]
        if self.is_binary:
            return [owner.split("___") for name, owner in self._arrays if name == "edge_index"]
        return self._rows("raw/triplet-type-list.csv.gz")

    def _key(self, name: str, owner: str) -> tuple[str, str]:
        name = name.replace("-", "_")
        return OUR_NAMES.get(name, name), owner if self.is_typed else ""

    def _rows(self, path: str) -> list[list[str]]:
        return [line.fields(",") for line in read_lines(self.source(path))] or [[]]

    def _csv_blocks(self, path: str, dtype: type) -> Iterator[np.ndarray]:
        for block in read_ahead(number_blocks(self.source(path), dtype)):
            self._bytes_read += block.nbytes
            check_expansion(self.whole["label"], self.whole["size"], self._bytes_read)
            yield block

    def _npz_blocks(
        self, members: dict[str, StoredArray], key: str, is_by_column: bool, dtype: type
    ) -> Iterator[np.ndarray]:
        array = members[key].mapped()
        if not array.shape or array.dtype.kind not in "biuf":
            raise self.fault(f"has no array of numbers named {key!r}")
        self._bytes_read += array.nbytes
        check_expansion(self.whole["label"], self.whole["size"], self._bytes_read)
        return (block.astype(dtype, copy=False) for block in row_blocks(array.T if is_by_column else array))


def _members(zip_file: Source, scratch: Path) -> dict[str, Callable[[], Source]]:
    """Return a function that unpacks each member, by its path within the folder that has raw/."""
    archive = Archive(zip_file, scratch)
    roots = [name.partition("raw/")[0] for name in archive.names if "/raw/" in f"/{name}"]
    if not roots:
        raise InputError(f"{zip_file['label']} has no raw/ folder, so it is not an OGB data set.")
    root = min(roots, key=len)
    return {name.removeprefix(root): partial(archive.member, name) for name in archive.names if name.startswith(root)}
