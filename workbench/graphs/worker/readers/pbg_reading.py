"""The job that imports a graph from PyTorch-BigGraph's files. Each error names its file. Nothing is unpickled."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from workbench.data.calls import Files
from workbench.data.layout import SPLITS, Partitioning
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import PbgOptions
from workbench.graphs.worker.builder import Bags, GraphParts, write_graph
from workbench.graphs.worker.edges import BLOCK_EDGES, Edges
from workbench.graphs.worker.leakage import drop_leaked_edges, refuse_emptied_splits
from workbench.graphs.worker.listed import ListedSplits
from workbench.graphs.worker.readers.declared import check_range, check_weights
from workbench.graphs.worker.readers.pbg_entities import SIDES, PbgEntities
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.io.worker.limits import check_declared
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once

COLUMNS = ("lhs", "rel", "rhs")


@calls.import_pbg.implementation
def import_pbg(folders: dict[str, list[Path]], files: Files, options: PbgOptions, output: Output) -> None:
    this_job().phase("reading buckets")
    reader = PbgReader(folders, files, options)
    parts = reader.parts()
    refuse_emptied_splits(reader.splits, "Give train= a folder without the {split} edges, or move their folder away.")
    write_graph(output.staged, parts)
    publish_once(output.staged, output.target)


@contextmanager
def pbg_file(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            if (version := file.attrs.get("format_version")) is None or not np.array_equal(version, 1):
                raise InputError(f"{path} has format_version {version}, and PBG's files have 1. Write it again.")
            yield file
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Copy the whole folder that PBG wrote.") from None
    except OSError as error:
        raise InputError(f"{path} is truncated, damaged or not HDF5 ({error}). Copy it again.") from None


def dataset(file: h5py.File, name: str, kinds: str = "iuf") -> h5py.Dataset:
    """Return a dataset that the file itself stores, and whose dtype is of one of these kinds."""
    found = file.get(name) if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
    if not isinstance(found, h5py.Dataset) or found.dtype.kind not in kinds or found.external or found.is_virtual:
        what = "whole numbers" if "f" not in kinds else "numbers"
        raise InputError(f"{file.filename} has no dataset {name!r} of {what}.")
    return found


class PbgReader:
    """`folders` and `files` have the entities, and each split's buckets. A checkpoint may come with no edges."""

    def __init__(self, folders: dict[str, list[Path]], files: Files, options: PbgOptions) -> None:
        self._name = options["name"]
        self._folders, self._files = {split: folders[split] for split in SPLITS if folders.get(split)}, files
        self._entities = entities = PbgEntities(folders["entities"][0], files, options["schema"])
        self._types = {end: np.array([relation[end] for relation in entities.relations]) for end in SIDES}
        self._bags: dict[int, dict[tuple[int, ...], int]] = {type_: {} for type_ in entities.featurized}  # as met
        self._weighted = False

    def parts(self) -> GraphParts:
        """Check all buckets, and return what `write_graph` needs. Rows of weight 0 and leaked edges are left out."""
        entities = self._entities
        counts = {split: sum(edges.size for edges in self._local_edges(split)) for split in SPLITS}
        if "train" in self._folders and not counts["train"]:
            raise InputError(f"The bucket files in {self._folders['train'][0]} hold no edges.")
        sizes = [[len(self._bags[t])] if t in self._bags else s for t, s in enumerate(entities.sizes.values())]
        self._partitioning = Partitioning(sizes)
        names, bags = self._names_and_bags()
        filled = {split: count for split, count in counts.items() if count or split == "train"}
        self.splits = splits = ListedSplits({split: partial(self._edges, split) for split in filled}, filled)
        if self._weighted:
            splits.drop_zero_weights()
        drop_leaked_edges(splits, "unknown" if len(entities.relations) == 1 else "different")
        accounts = [
            file_account(split, ", ".join(path.name for path in paths), counts[split], "PyTorch-BigGraph buckets", [])
            for split, paths in self._folders.items()
        ]
        notes = [*dict.fromkeys(entities.notes), *splits.notes]
        return GraphParts(
            name=self._name,
            names=names,
            positions=np.arange(len(names)),
            type_names=entities.type_names,
            partitioning=self._partitioning,
            partitions_given=self._partitioning.count > 1,
            relations=entities.relations,
            splits={split: edges for split, edges in splits.sources.items() if splits.sizes[split] or split == "train"},
            weighted=self._weighted,
            report={"files": accounts, "notes": notes, "warnings": splits.warnings},
            bags=bags,
        )

    def _names_and_bags(self) -> tuple[pa.Array, dict[int, Bags]]:
        """An entity of a featurized type is a bag of features, and is named by them."""
        arrays, bags = [], {}
        for type_, type_name in enumerate(self._entities.type_names):
            names = self._entities.names(type_name)
            if type_ in self._bags:
                members = list(self._bags[type_])
                offsets = np.cumsum([0, *map(len, members)])
                bags[type_] = Bags(names, offsets, np.fromiter(chain.from_iterable(members), np.int64))
                names = [",".join(names[feature] for feature in bag) for bag in members]
            if len(set(names)) < len(names):
                raise self._entities.fault(f"entity_names_{type_name}_*.json", "list a name twice")
            arrays.append(pa.array(names, pa.large_string()))
        return pa.concat_arrays(arrays), bags

    def _edges(self, split: str) -> Iterator[Edges]:
        starts = np.array([self._partitioning.span(type_, 0).start for type_ in range(len(self._entities.sizes))])
        for edges in self._local_edges(split):
            ends = {end: getattr(edges, end) + starts[self._types[end][edges.relation]] for end in SIDES}
            yield edges._replace(**ends)

    def _local_edges(self, split: str) -> Iterator[Edges]:
        """Yield edges whose entities are numbered within their type. A missing bucket is an empty one."""
        partitions = max(map(len, self._entities.sizes.values()))
        for source in self._files.get(split, []):
            path = Path(source["path"])
            bucket = [int(number) for number in re.findall(r"_(\d+)(?=[_.])", path.name)]
            if len(bucket) != 2 or max(bucket) >= partitions:
                raise InputError(f"{path} is not a bucket of a graph whose entities are in {partitions} partition(s).")
            with pbg_file(path) as file:
                if len(file):
                    yield from self._read_bucket(source, file, bucket)

    def _read_bucket(self, source: Source, file: h5py.File, bucket: list[int]) -> Iterator[Edges]:
        columns = {name: dataset(file, name, "iu") for name in COLUMNS if name not in file or file[name].size}
        if "weight" in file and file["weight"].size:
            columns["weight"], self._weighted = dataset(file, "weight"), True
        shapes = {name: file[name].shape for name in (*COLUMNS, *columns)}
        if len(set(shapes.values())) > 1 or len(shapes["rel"]) != 1:
            raise InputError(f"{file.filename} must have columns of one length, and their shapes are {shapes}.")
        (count,) = shapes["rel"]
        check_declared(source, sum(getattr(member, "nbytes", 0) for member in file.values()), f"{count:,} edges")
        for start in range(0, count, BLOCK_EDGES):
            rows = slice(start, min(start + BLOCK_EDGES, count))
            relation = columns["rel"][rows].astype(np.int64)
            check_range(f"{file.filename}: rel", relation, len(self._entities.relations), start)
            head = self._read_end(file, "head", bucket[0], rows, relation)
            tail = self._read_end(file, "tail", bucket[1], rows, relation)
            weight = (columns["weight"][rows] if "weight" in columns else np.ones(len(head))).astype(np.float32)
            check_weights(file.filename, weight, start)
            yield Edges(head, relation, tail, weight)

    def _read_end(self, file: h5py.File, end: str, partition: int, rows: slice, relation: np.ndarray) -> np.ndarray:
        """Return the number, within its type, of the head or the tail of these rows."""
        side, types = SIDES[end], self._types[end][relation]
        parts = [(sizes, partition if len(sizes) > 1 else 0) for sizes in self._entities.sizes.values()]
        limits, starts = np.array([(sizes[part], sum(sizes[:part])) for sizes, part in parts]).T
        is_bag = np.isin(types, list(self._bags))
        entities = np.where(is_bag, 0, file[side][rows].astype(np.int64))
        check_range(f"{file.filename}: {side}", entities, limits[types], rows.start)
        entities += starts[types]
        if is_bag.any():
            offsets = dataset(file, f"{side}d_offsets", "iu")[rows.start : rows.stop + 1].astype(np.int64)
            features, sizes = dataset(file, f"{side}d_data", "iu"), np.diff(offsets)
            if len(sizes) != len(types) or (sizes < 0).any() or not 0 <= offsets[0] <= offsets[-1] <= len(features):
                raise InputError(f"{file.filename}: {side}d_offsets must mark each edge's part of {side}d_data.")
            data = features[offsets[0] : offsets[-1]].astype(np.int64)
            check_range(f"{file.filename}: {side}d_data", data, np.repeat(limits[types], sizes), int(offsets[0]))
            for row in np.flatnonzero(is_bag):
                known = self._bags[types[row]]
                bag = tuple(data[offsets[row] - offsets[0] : offsets[row + 1] - offsets[0]].tolist())
                entities[row] = known.setdefault(bag, len(known))
        return entities
