"""Read PyTorch-BigGraph's entity and bucket files. Each fault names its file. Nothing is unpickled."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from workbench.data.calls import Files
from workbench.data.layout import SPLITS, Partitioning
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import PbgOptions
from workbench.graphs.layout import DEFAULT_RELATION
from workbench.graphs.worker.builder import Bags, GraphParts, write_graph
from workbench.graphs.worker.edges import BLOCK_EDGES, Edges
from workbench.graphs.worker.leakage import drop_leaked_edges, refuse_emptied_splits
from workbench.graphs.worker.listed import ListedSplits
from workbench.io.worker.streams import TextStream
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once
from workbench.store.files import Json

COLUMNS = ("lhs", "rel", "rhs")
SIDES = {"head": "lhs", "tail": "rhs"}


@calls.import_pbg.implementation
def import_pbg(folders: dict[str, list[Path]], files: Files, options: PbgOptions, output: Output) -> None:
    this_job().phase("reading buckets")
    reader = PbgReader(folders, options)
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
        raise InputError(f"{path} is cut short, damaged or not HDF5 ({error}). Copy it again.") from None


def dataset(file: h5py.File, name: str, kinds: str = "iuf") -> h5py.Dataset:
    found = file.get(name) if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
    if not isinstance(found, h5py.Dataset) or found.dtype.kind not in kinds or found.external or found.is_virtual:
        what = "whole numbers" if "f" not in kinds else "numbers"
        raise InputError(f"{file.filename} has no dataset {name!r} of {what}.")
    return found


class PbgReader:
    def __init__(self, folders: dict[str, list[Path]], options: PbgOptions) -> None:
        self._edge_folders, self._name, self._schema = dict(folders), options["name"], options["schema"]
        self._folder = self._edge_folders.pop("entities")[0]
        self._encoding = options.get("encoding")
        self._warnings: list[str] = []
        self.stored_sizes = self._read_counts()  # for a featurized type, these count features
        self.type_names = list(self.stored_sizes)
        self.relations = self._read_relations()
        self._types = {end: np.array([relation[end] for relation in self.relations]) for end in SIDES}
        entities = self._schema.get("entities", {})
        featurized = (n for n, name in enumerate(self.type_names) if entities.get(name, {}).get("featurized"))
        self._bags: dict[int, dict[tuple[int, ...], int]] = {number: {} for number in featurized}
        self._weighted = False
        self.notes: list[str] = []

    def parts(self) -> GraphParts:
        folders = {"train": [], **self._edge_folders}
        counts = {split: sum(edges.size for edges in self._local_edges(paths)) for split, paths in folders.items()}
        sizes = [[len(self._bags[t])] if t in self._bags else s for t, s in enumerate(self.stored_sizes.values())]
        self._partitioning, names, bags = Partitioning(sizes), [], {}
        for type_, name in enumerate(self.type_names):
            own = [n for part, size in enumerate(self.stored_sizes[name]) for n in self._read_names(name, part, size)]
            if type_ in self._bags:
                members = list(self._bags[type_])
                offsets = np.cumsum([0, *map(len, members)])
                bags[type_] = Bags(own, offsets, np.array([feature for bag in members for feature in bag], np.int64))
                own = [",".join(own[feature] for feature in bag) for bag in members]
            if len(set(own)) < len(own):
                raise InputError(f"The entity_names_{name}_*.json files in {self._folder} list a name twice.")
            names.append(pa.array(own, pa.large_string()))
        if not counts["train"] and folders["train"]:
            raise InputError(f"The bucket files in {folders['train'][0]} hold no edges.")
        form = {"form": "PyTorch-BigGraph buckets", "columns": {}, "first": {}, "notes": []}
        labels = {split: ", ".join(path.name for path in paths) for split, paths in folders.items() if paths}
        files = [{"split": split, "label": label, "rows": counts[split], **form} for split, label in labels.items()]
        self.splits = splits = self._cleaned_splits(folders, counts)
        return GraphParts(
            name=self._name,
            names=pa.concat_arrays(names),
            positions=np.arange(sum(map(len, names))),
            type_names=self.type_names,
            partitioning=self._partitioning,
            partitions_given=self._partitioning.count > 1,
            relations=self.relations,
            splits={split: edges for split, edges in splits.sources.items() if splits.sizes[split] or split == "train"},
            weighted=self._weighted,
            report={
                "files": files,
                "notes": [*dict.fromkeys(self.notes), *splits.notes],
                "warnings": self._warnings + splits.warnings,
            },
            bags=bags,
        )

    def _cleaned_splits(self, folders: dict[str, list[Path]], counts: dict[str, int]) -> ListedSplits:
        """Without rows of weight 0 and leaked edges. A checkpoint may come with no training edges."""
        sizes = {split: counts[split] for split in SPLITS if split == "train" or counts.get(split)}
        splits = ListedSplits({split: partial(self._edges, folders[split]) for split in sizes}, sizes)
        if self._weighted:
            splits.drop_zero_weights()
        drop_leaked_edges(splits, "unknown" if len(self.relations) == 1 else "different")
        return splits

    def _text(self, path: Path, encoding: str | None) -> str:
        stream = TextStream(path, str(path), encoding, may_be_json=True)
        text = b"".join(stream.pieces()).decode().strip()
        self._warnings = self._warnings or stream.warnings()
        return text

    def _read_counts(self) -> dict[str, list[int]]:
        found: dict[str, dict[int, int]] = {name: {} for name in self._schema.get("entities", {})}
        for path in sorted(self._folder.glob("entity_count_*.txt")):
            match = re.fullmatch(r"entity_count_(.+)_(\d+)\.txt", path.name)
            text = self._text(path, None)
            if not match or not text.isdigit():
                raise InputError(f"{path} must be named by a type and a partition, and hold one whole number.")
            if match[1] in found or not self._schema.get("entities"):
                found.setdefault(match[1], {})[int(match[2])] = int(text)
        for name, parts in found.items():
            facts = self._schema.get("entities", {}).get(name, {})
            for part in set(range(facts.get("num_partitions", max(parts, default=0) + 1))) ^ parts.keys():
                problem = "is beyond the config's num_partitions" if part in parts else "is missing"
                raise InputError(f"{self._folder / f'entity_count_{name}_{part}.txt'} {problem}.")
            if facts.get("featurized") and len(parts) > 1:
                raise InputError(f"The featurized type {name!r} has several partitions. Import it in PBG with one.")
        if len({len(parts) for parts in found.values()} - {1}) > 1:
            raise InputError(f"The types in {self._folder} have different numbers of partitions, which PBG forbids.")
        return {name: [parts[part] for part in sorted(parts)] for name, parts in found.items()}

    def _read_list(self, name: str) -> list[str] | None:
        if not (path := self._folder / name).exists():
            return None
        try:
            content = json.loads(self._text(path, self._encoding))
        except json.JSONDecodeError as error:
            raise InputError(f"{path} is not whole JSON ({error}). Copy it again.") from None
        if not isinstance(content, list):
            raise InputError(f"{path} must hold a list of names.")
        return [str(entry) for entry in content]

    def _read_names(self, type_name: str, part: int, size: int) -> list[str]:
        file = f"entity_names_{type_name}_{part}.json"
        if (names := self._read_list(file)) is None:
            self.notes.append(f"Entities of type {type_name!r} have no names file, and are named by their rows.")
            return [f"{part}:{row}" if len(self.stored_sizes[type_name]) > 1 else str(row) for row in range(size)]
        if len(names) != size:
            raise InputError(f"{self._folder / file} lists {len(names):,} names, and its count file says {size:,}.")
        return names

    def _read_relations(self) -> list[Json]:
        names, declared = self._read_list("dynamic_rel_names.json"), self._schema.get("relations") or []
        count_file = self._folder / "dynamic_rel_count.txt"
        count = self._text(count_file, None) if names is None and count_file.exists() else ""
        if count.isdigit():
            names = [str(number) for number in range(int(count))]
        if not declared:
            if len(self.type_names) > 1:
                raise InputError(
                    f"{self._folder} has the types {', '.join(self.type_names)}, and PBG's files do not say which of "
                    'them a relation joins. Pass config=, or types= as in {"buys": ("user", "item")}.'
                )
            return [{"name": name, "head": 0, "tail": 0} for name in names or [DEFAULT_RELATION]]
        by_name = {relation.get("name"): relation for relation in declared}
        if self._schema.get("dynamic_relations", count_file.exists() and len(declared) == 1):
            by_name = dict.fromkeys(names or [], declared[0])
        elif names and set(names) == by_name.keys():
            by_name = {name: by_name[name] for name in names}
        for relation in by_name.values():
            if not {relation.get("lhs"), relation.get("rhs")} <= set(self.type_names):
                raise InputError(f"The relation {relation.get('name')!r} must join two of the types {self.type_names}.")
        if not by_name:
            raise InputError(f"{count_file} is missing, and dynamic relations need it.")
        ends = ({end: self.type_names.index(r[side]) for end, side in SIDES.items()} for r in by_name.values())
        return [{"name": name, **own} for name, own in zip(by_name, ends, strict=True)]

    def _edges(self, folders: list[Path]) -> Iterator[Edges]:
        starts = np.array([self._partitioning.span(type_, 0).start for type_ in range(len(self.type_names))])
        for edges in self._local_edges(folders):
            ends = {end: getattr(edges, end) + starts[self._types[end][edges.relation]] for end in SIDES}
            yield edges._replace(**ends)

    def _local_edges(self, folders: list[Path]) -> Iterator[Edges]:
        """Entities are numbered within their type. A missing bucket is an empty one."""
        partitions = max(map(len, self.stored_sizes.values()))
        for path in (path for folder in folders for path in sorted(Path(folder).glob("edges_*_*.h5"))):
            match = re.fullmatch(r"edges_(\d+)_(\d+)\.h5", path.name)
            if not match or max(bucket := (int(match[1]), int(match[2]))) >= partitions:
                raise InputError(f"{path} is not a bucket of a graph whose entities are in {partitions} partition(s).")
            with pbg_file(path) as file:
                yield from self._read_bucket(file, bucket)

    def _read_bucket(self, file: h5py.File, bucket: tuple[int, int]) -> Iterator[Edges]:
        if not len(file):
            return
        columns = {name: dataset(file, name, "iu") for name in COLUMNS if name not in file or file[name].size}
        if "weight" in file and file["weight"].size:
            columns["weight"], self._weighted = dataset(file, "weight"), True
        shapes = {name: file[name].shape for name in (*COLUMNS, *columns)}
        if len(set(shapes.values())) > 1 or len(shapes["rel"]) != 1:
            raise InputError(f"{file.filename} must have columns of one length, and their shapes are {shapes}.")
        for start in range(0, shapes["rel"][0], BLOCK_EDGES):
            rows = slice(start, min(start + BLOCK_EDGES, shapes["rel"][0]))
            relation = columns["rel"][rows].astype(np.int64)
            _check_range(file, "rel", start, relation, len(self.relations))
            head = self._read_end(file, "head", bucket[0], rows, relation)
            tail = self._read_end(file, "tail", bucket[1], rows, relation)
            weight = (columns["weight"][rows] if "weight" in columns else np.ones(len(head))).astype(np.float32)
            for row in np.flatnonzero(~(np.isfinite(weight) & (weight >= 0)))[:1]:
                raise InputError(
                    f"{file.filename}, edge {start + row}: the weight {weight[row]} is negative or not finite."
                )
            yield Edges(head, relation, tail, weight)

    def _read_end(self, file: h5py.File, end: str, partition: int, rows: slice, relation: np.ndarray) -> np.ndarray:
        side, types = SIDES[end], self._types[end][relation]
        parts = [(sizes, partition if len(sizes) > 1 else 0) for sizes in self.stored_sizes.values()]
        limits, starts = np.array([(sizes[part], sum(sizes[:part])) for sizes, part in parts]).T
        is_bag = np.isin(types, list(self._bags))
        entities = np.where(is_bag, 0, file[side][rows].astype(np.int64))
        _check_range(file, side, rows.start, entities, limits[types])
        entities += starts[types]
        if is_bag.any():
            offsets = dataset(file, f"{side}d_offsets", "iu")[rows.start : rows.stop + 1].astype(np.int64)
            if len(offsets) != len(types) + 1 or (np.diff(offsets) < 0).any():
                raise InputError(f"{file.filename}: {side}d_offsets must rise, and have one entry more than the edges.")
            data = dataset(file, f"{side}d_data", "iu")[offsets[0] : offsets[-1]].astype(np.int64)
            if len(data) != offsets[-1] - offsets[0]:
                raise InputError(f"{file.filename}: {side}d_data is shorter than {side}d_offsets says.")
            _check_range(file, f"{side}d_data", int(offsets[0]), data, np.repeat(limits[types], np.diff(offsets)))
            for row in np.flatnonzero(is_bag):
                known = self._bags[types[row]]
                bag = tuple(data[offsets[row] - offsets[0] : offsets[row + 1] - offsets[0]].tolist())
                entities[row] = known.setdefault(bag, len(known))
        return entities


def _check_range(file: h5py.File, name: str, start: int, ids: np.ndarray, limits: np.ndarray | int) -> None:
    for row in np.flatnonzero((ids < 0) | (ids >= limits))[:1]:
        limit = np.broadcast_to(limits, ids.shape)[row]
        raise InputError(
            f"{file.filename}: {name}[{start + row}] is {ids[row]}, outside the range 0 to {limit - 1}. "
            "The edges and the entity files do not belong together, or the relations' types are wrong."
        )
