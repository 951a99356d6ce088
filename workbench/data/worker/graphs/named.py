"""Find the entities of imported data by name, and describe them."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.checksums import checked
from workbench.data.calls import PlainName
from workbench.data.layout import DataFolder
from workbench.data.worker.graphs.store import StoredData, StoredGraph
from workbench.errors import InputError, suggest

LABEL_PREFIX = "label:"
MOST_COMPARED = 60_000  # names that a misspelt one is compared with


class NamedData(StoredData):
    def column(self, name: str) -> pa.ChunkedArray:
        with pq.ParquetFile(checked(self.entities_file)) as file:
            return file.read([name], use_threads=False)[name]

    @cached_property
    def names(self) -> pa.Array:
        return self.column("name").combine_chunks()

    @cached_property
    def degrees(self) -> np.ndarray:
        """How many training edges each entity has."""
        return self.column("degree").to_numpy()

    def type_column(self, entities: np.ndarray) -> pa.Array:
        return pa.array(self.type_names).take(self.types_of(entities))

    def in_own_order(self, span: range) -> np.ndarray:
        """These entities, in the order in which the user's data had them."""
        return span.start + np.argsort(self.column("position").to_numpy()[span.start : span.stop])

    def label(self, title: str) -> pa.Array:
        if title not in self.manifest["labels"]:
            raise InputError(f"The data has no column {title!r}. {suggest(title, self.manifest['labels'])}")
        return self.column(LABEL_PREFIX + title).combine_chunks()

    def classes(self, title: str, span: range) -> tuple[np.ndarray, list[str]]:
        """Each entity's place among the sorted values of a label, or -1 if it has none; and those values."""
        column = self.label(title)[span.start : span.stop]
        values = sorted(pc.unique(column).drop_null().to_pylist(), key=lambda v: (len(v) if v.isdigit() else 99, v))
        return pc.index_in(column, pa.array(values, column.type)).fill_null(-1).to_numpy().astype(np.int64), values

    def type_number(self, name: str) -> int:
        if name not in self.type_names:
            raise InputError(f"There is no entity type {name!r}. {suggest(name, self.type_names)}")
        return self.type_names.index(name)

    def look_up(self, names: pa.Array, type_: int) -> np.ndarray:
        """The number of each name within one type, or -1."""
        span = self.span(type_)
        ours = self.names.slice(span.start, len(span))
        if len(names) == 1:
            position = pc.index(ours, names[0].cast(ours.type)).as_py()
            return np.array([position + span.start if position >= 0 else -1])
        # Hash the wanted names and scan ours, which may be millions.
        wanted = names.cast(ours.type).dictionary_encode()
        matches = pc.index_in(ours, wanted.dictionary).fill_null(-1).to_numpy()
        found = np.full(len(wanted.dictionary), -1)
        found[matches[matches >= 0]] = span.start + np.flatnonzero(matches >= 0)
        return found[wanted.indices.to_numpy()]

    def find(self, names: Sequence[PlainName], types: np.ndarray | int = -1) -> np.ndarray:
        """The entity of each name, or an InputError. `types` is what context demands of each; -1 is any."""
        bare = pa.array([name if isinstance(name, str) else name[1] for name in names], pa.large_string())
        said = np.array([-1 if isinstance(name, str) else self.type_number(name[0]) for name in names], int)
        found = np.stack([self.look_up(bare, type_) for type_ in range(len(self.type_names))], axis=1)
        fits = found >= 0
        for demand in (said, np.broadcast_to(types, said.shape)):
            fits &= (demand[:, None] < 0) | (demand[:, None] == np.arange(len(self.type_names)))
        for index in np.flatnonzero(fits.sum(axis=1) != 1):
            raise self._name_error(bare[index].as_py(), found[index] >= 0, int(fits[index].sum()))
        return found[fits]

    def _name_error(self, name: str, exists_as: np.ndarray, fitting: int) -> InputError:
        types = [type_ for type_, exists in zip(self.type_names, exists_as, strict=True) if exists]
        if fitting:
            options = " or ".join(repr((type_, name)) for type_ in types)
            return InputError(f"Several types have an entity named {name!r}. Say which: {options}.")
        if types:
            return InputError(f"{name!r} is of type {' or '.join(map(repr, types))}, which does not fit here.")
        return InputError(f"There is no entity named {name!r}. {self._suggestion(name)}")

    def _suggestion(self, name: str) -> str:
        longer = self.names.filter(pc.starts_with(self.names, name, ignore_case=True))
        if len(longer):
            shortest = sorted(longer[:MOST_COMPARED].to_pylist(), key=lambda other: (len(other), other))
            return f"Did you mean {' or '.join(map(repr, shortest[:3]))}?"
        pool = self.names
        if len(pool) > MOST_COMPARED:
            half = len(name) // 2
            pool = pool.filter(pc.or_(pc.starts_with(pool, name[:half]), pc.ends_with(pool, name[half:])))
        return suggest(name, (pool if len(pool) else self.names)[:MOST_COMPARED].to_pylist())

    def describe(self, entities: np.ndarray) -> pa.Table:
        """Name, type where there are several, degree and labels of the given entities, read group by group."""
        order = np.argsort(entities, kind="stable")
        ascending, parts, start = entities[order], [], 0
        with pq.ParquetFile(checked(self.entities_file)) as file:
            for batch in file.iter_batches(250_000, use_threads=False):
                low, high = np.searchsorted(ascending, [start, start + len(batch)])
                parts.append(batch.take(ascending[low:high] - start))
                start += len(batch)
        table = pa.Table.from_batches(parts).take(np.argsort(order))
        columns = {"name": table["name"]}
        for name in table.column_names:
            if name.startswith(LABEL_PREFIX):
                label = name.removeprefix(LABEL_PREFIX)
                is_taken = label in ("name", "degree", "partition", "x", "y") or (label == "type" and self.is_typed)
                columns[f"{label} (label)" if is_taken else label] = table[name]
        if self.is_typed:
            columns["type"] = self.type_column(entities)
        return pa.table(columns | ({"degree": table["degree"]} if "degree" in table.column_names else {}))


class NamedGraph(NamedData, StoredGraph):
    def relation_number(self, name: str | None) -> int:
        if name is None and len(self.relation_names) == 1:
            return 0
        if name is None:
            raise InputError(f"Name the relation: this graph has several. {suggest('', self.relation_names)}")
        if name not in self._relation_numbers:
            raise InputError(f"There is no relation {name!r}. {suggest(name, self.relation_names)}")
        return self._relation_numbers[name]

    @cached_property
    def _relation_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.relation_names)}


def open_data(path: Path) -> NamedData:
    """A NamedGraph if it has edges. The time of writing is part of the key, since an export may be written again."""
    return _open(path, checked(DataFolder(path).manifest_file).stat().st_mtime_ns)


def open_graph(path: Path) -> NamedGraph:
    return cast(NamedGraph, open_data(path))


@lru_cache(2)
def _open(path: Path, _written: int) -> NamedData:
    return NamedGraph(path) if DataFolder(path).manifest["splits"] else NamedData(path)
