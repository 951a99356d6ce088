"""Find the entities of imported data by name or display name, and describe them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data.calls import PlainName
from workbench.data.worker.store import StoredData
from workbench.errors import InputError, suggest
from workbench.store.checksums import checked

LABEL_PREFIX = "label:"
MOST_COMPARED = 60_000  # names that a misspelt one is compared with
MOST_LISTED = 10  # of the entities that share a display name
NONE, SEVERAL = -1, -2  # in place of the entity that a name stands for


class NamedData(StoredData):
    def column(self, name: str) -> pa.ChunkedArray:
        with pq.ParquetFile(checked(self.entities_file)) as file:
            return file.read([name], use_threads=False)[name]

    @cached_property
    def names(self) -> pa.Array:
        return self.column("name").combine_chunks()

    @cached_property
    def display_names(self) -> pa.Array | None:
        return None if self.display_name is None else self.label(self.display_name)

    def displayed(self, entities: np.ndarray, title: str = "display_name") -> dict[str, pa.Array]:
        """The column that a table has beside these entities' names, if the data has display names."""
        return {} if self.display_names is None else {title: self.display_names.take(entities)}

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
        """The number of each name within one type, or NONE."""
        return _positions(names, self.names, self.span(type_))

    def look_up_displayed(self, names: pa.Array, type_: int) -> np.ndarray:
        """The entity of one type that has each display name, or NONE, or SEVERAL."""
        if self.display_names is None:
            return np.full(len(names), NONE)
        return _positions(names, self.display_names, self.span(type_), may_repeat=True)

    def match(self, names: Sequence[PlainName], types: np.ndarray | int = -1) -> np.ndarray:
        """The entity of each name, or NONE, or SEVERAL. `types` is what context demands of each; -1 is any."""
        bare, allowed = self._demands(names, types)
        entities = np.full(len(names), NONE)
        for look_up in (self.look_up, self.look_up_displayed):
            if len(rows := np.flatnonzero(entities == NONE)):
                found = np.stack([look_up(bare.take(rows), type_) for type_ in range(len(self.type_names))], axis=1)
                fits = (found != NONE) & allowed[rows]
                entities[rows] = np.choose(fits.sum(axis=1).clip(max=2), [NONE, (found * fits).sum(axis=1), SEVERAL])
        return entities

    def find(self, names: Sequence[PlainName], types: np.ndarray | int = -1) -> np.ndarray:
        """As `match`, with an InputError for a name that does not stand for one entity."""
        entities = self.match(names, types)
        for index in np.flatnonzero(entities < 0)[:1].tolist():
            bare, allowed = self._demands([names[index]], needed := np.broadcast_to(types, len(names))[index])
            if not allowed.any():
                raise InputError(
                    f"{names[index][1]!r} is of type {names[index][0]!r}, and here {self.type_names[needed]!r} is "
                    "needed. Give it as the other end of the edge, or with another relation."
                )
            raise self._name_error(bare[0].as_py(), allowed[0])
        return entities

    def _demands(self, names: Sequence[PlainName], types: np.ndarray | int) -> tuple[pa.Array, np.ndarray]:
        """The bare names, and [names, types]: which types each may have."""
        bare = pa.array([name if isinstance(name, str) else name[1] for name in names], pa.large_string())
        said = np.array([-1 if isinstance(name, str) else self.type_number(name[0]) for name in names], int)
        allowed = np.ones((len(names), len(self.type_names)), bool)
        for demand in (said, np.broadcast_to(types, said.shape)):
            allowed &= (demand[:, None] < 0) | (demand[:, None] == np.arange(len(self.type_names)))
        return bare, allowed

    def _name_error(self, name: str, allowed: np.ndarray) -> InputError:
        by_name, by_display = _rows_equal_to(name, self.names), _rows_equal_to(name, self.display_names)
        if allowed[self.types_of(by_name)].any():
            options = " or ".join(repr((type_, name)) for type_ in self.type_column(by_name).to_pylist())
            return InputError(f"Several types have an entity named {name!r}. Say which: {options}.")
        if len(fitting := by_display[allowed[self.types_of(by_display)]]):
            ids, types = self.names.take(fitting).to_pylist(), self.type_column(fitting).to_pylist()
            pairs = sorted(zip(types, ids, strict=True))[:MOST_LISTED]
            options = " or ".join(repr(pair if self.match([pair[1]])[0] < 0 else pair[1]) for pair in pairs)
            more = f", or one of {len(ids) - MOST_LISTED:,} more" * (len(ids) > MOST_LISTED)
            return InputError(f"{len(ids):,} entities have the display name {name!r}. Say which: {options}{more}.")
        if types := self.type_column(np.union1d(by_name, by_display)).unique().to_pylist():
            return InputError(f"{name!r} is of type {' or '.join(map(repr, types))}, which does not fit here.")
        return InputError(f"There is no entity named {name!r}. {self._suggestion(name)}")

    def _suggestion(self, name: str) -> str:
        pool = known = self.names
        if self.display_names is not None:
            pool = known = pa.concat_arrays([known, self.display_names.drop_null().cast(known.type)]).unique()
        longer = known.filter(pc.starts_with(known, name, ignore_case=True))
        if len(longer):
            shortest = sorted(set(longer[:MOST_COMPARED].to_pylist()), key=lambda other: (len(other), other))
            return f"Did you mean {' or '.join(map(repr, shortest[:3]))}?"
        if len(pool) > MOST_COMPARED:
            half = len(name) // 2
            pool = pool.filter(pc.or_(pc.starts_with(pool, name[:half]), pc.ends_with(pool, name[half:])))
        return suggest(name, (pool if len(pool) else known)[:MOST_COMPARED].to_pylist())

    def describe(self, entities: np.ndarray) -> pa.Table:
        """Name, any display name, labels, type if there are several, and degree of entities, read group by group."""
        order = np.argsort(entities, kind="stable")
        ascending, parts, start = entities[order], [], 0
        with pq.ParquetFile(checked(self.entities_file)) as file:
            for batch in file.iter_batches(250_000, use_threads=False):
                low, high = np.searchsorted(ascending, [start, start + len(batch)])
                parts.append(batch.take(ascending[low:high] - start))
                start += len(batch)
        table = pa.Table.from_batches(parts).take(np.argsort(order))
        columns = {"name": table["name"]}
        if self.display_name is not None:
            columns["display_name"] = table[LABEL_PREFIX + self.display_name]
        taken = (*columns, "degree", "partition", "x", "y", *["type"] * self.is_typed)
        for name in table.column_names:
            if name.startswith(LABEL_PREFIX) and (label := name.removeprefix(LABEL_PREFIX)) != self.display_name:
                columns[f"{label} (label)" if label in taken else label] = table[name]
        if self.is_typed:
            columns["type"] = self.type_column(entities)
        return pa.table(columns | ({"degree": table["degree"]} if "degree" in table.column_names else {}))


def _positions(names: pa.Array, column: pa.Array, span: range, *, may_repeat: bool = False) -> np.ndarray:
    """The row within `span` at which `column` has each name, or NONE, or SEVERAL."""
    ours = column.slice(span.start, len(span))
    if len(names) == 1 and not may_repeat:
        position = pc.index(ours, names[0].cast(ours.type)).as_py()
        return np.array([position + span.start if position >= 0 else NONE])
    # Hash the wanted names and scan ours, which may be millions.
    wanted = names.cast(ours.type).dictionary_encode()
    matches = pc.index_in(ours, wanted.dictionary).fill_null(-1).to_numpy()
    found = np.full(len(wanted.dictionary), NONE)
    found[matches[matches >= 0]] = span.start + np.flatnonzero(matches >= 0)
    if may_repeat:
        found[np.bincount(matches[matches >= 0], minlength=len(found)) > 1] = SEVERAL
    return found[wanted.indices.to_numpy()]


def _rows_equal_to(name: str, column: pa.Array | None) -> np.ndarray:
    rows = [] if column is None else pc.indices_nonzero(pc.equal(column, name)).to_numpy()
    return np.asarray(rows, np.int64)
