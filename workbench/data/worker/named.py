"""Find the entities of imported data by name or display name, and describe them.

Entities are numbered type by type. A name is unique within its type, and is given as text or as `(type, name)`.
A label is a column of the user's metadata. A display name is the value of one such column, and need not be unique.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data.calls import PlainName
from workbench.data.layout import LABEL_PREFIX
from workbench.data.worker.store import StoredData
from workbench.errors import InputError, suggest
from workbench.store.checksums import checked

MOST_COMPARED = 60_000  # names that a misspelt one is compared with
MOST_LISTED = 10  # of the entities that share a display name
ROWS_AT_ONCE = 250_000
ANY_TYPE = -1
# What a look-up returns in place of an entity's number.
NO_ENTITY = -1
SEVERAL_ENTITIES = -2


class NamedData(StoredData):
    """Imported data together with its table of entities, which has their names, labels and degrees."""

    def column(self, name: str) -> pa.ChunkedArray:
        """Read one column of the table of entities."""
        with pq.ParquetFile(checked(self.entities_file)) as file:
            return file.read([name], use_threads=False)[name]

    @cached_property
    def names(self) -> pa.Array:
        return self.column("name").combine_chunks()

    @cached_property
    def display_names(self) -> pa.Array | None:
        return None if self.display_name is None else self.label(self.display_name)

    def displayed(self, entities: np.ndarray, column_name: str = "display_name") -> dict[str, pa.Array]:
        """Return a column of these entities' display names to add to a table, or no column if the data has none."""
        if self.display_names is None:
            return {}
        return {column_name: self.display_names.take(entities)}

    @cached_property
    def degrees(self) -> np.ndarray:
        """How many training edges each entity has."""
        return self.column("degree").to_numpy()

    def type_column(self, entities: np.ndarray) -> pa.Array:
        """Return the name of each entity's type."""
        return pa.array(self.type_names).take(self.types_of(entities))

    def in_source_order(self, span: range) -> np.ndarray:
        """Return these entities in the order in which the user's data had them."""
        return span.start + np.argsort(self.column("position").to_numpy()[span.start : span.stop])

    def label(self, name: str) -> pa.Array:
        """Read a label: one of the columns that the user gave with the entities."""
        if name not in self.manifest["labels"]:
            raise InputError(f"The data has no column {name!r}. {suggest(name, self.manifest['labels'])}")
        return self.column(LABEL_PREFIX + name).combine_chunks()

    def classes(self, label: str, span: range) -> tuple[np.ndarray, list[str]]:
        """Encode a label as classes. Return each entity's class, or -1 if it has none, and the sorted class names."""
        column = self.label(label)[span.start : span.stop]
        class_names = sorted(pc.unique(column).drop_null().to_pylist(), key=_numbers_first)
        codes = pc.index_in(column, pa.array(class_names, column.type)).fill_null(-1)
        return codes.to_numpy().astype(np.int64), class_names

    def type_number(self, name: str) -> int:
        if name not in self.type_names:
            raise InputError(f"There is no entity type {name!r}. {suggest(name, self.type_names)}")
        return self.type_names.index(name)

    def look_up(self, names: pa.Array, type_: int) -> np.ndarray:
        """Return the entity of this type that has each name, or NO_ENTITY."""
        return _find_rows(names, self.names, self.span(type_))

    def look_up_displayed(self, names: pa.Array, type_: int) -> np.ndarray:
        """Return the entity of this type that has each display name, or NO_ENTITY, or SEVERAL_ENTITIES."""
        if self.display_names is None:
            return np.full(len(names), NO_ENTITY)
        return _find_rows(names, self.display_names, self.span(type_), may_repeat=True)

    def match(self, names: Sequence[PlainName], types: np.ndarray | int = ANY_TYPE) -> np.ndarray:
        """Return the entity that each name or, failing that, display name stands for; or NO_ENTITY or SEVERAL_ENTITIES.

        types: the type that the entities must have, for all names or for each.
        """
        texts, is_allowed = self._texts_and_allowed_types(names, types)
        entities = np.full(len(names), NO_ENTITY)
        for look_up in (self.look_up, self.look_up_displayed):
            rows = np.flatnonzero(entities == NO_ENTITY)
            if not len(rows):
                break
            by_type = np.stack([look_up(texts.take(rows), type_) for type_ in range(len(self.type_names))], axis=1)
            is_match = (by_type != NO_ENTITY) & is_allowed[rows]
            num_matches = is_match.sum(axis=1)
            entities[rows[num_matches > 1]] = SEVERAL_ENTITIES
            has_one = num_matches == 1
            entities[rows[has_one]] = by_type[has_one][is_match[has_one]]
        return entities

    def find(self, names: Sequence[PlainName], types: np.ndarray | int = ANY_TYPE) -> np.ndarray:
        """Return the entity of each name, as `match` does, but raise InputError unless each stands for exactly one."""
        entities = self.match(names, types)
        failed = np.flatnonzero(entities < 0)
        if len(failed):
            first = int(failed[0])
            raise self._look_up_error(names[first], np.broadcast_to(types, len(names))[first])
        return entities

    def _texts_and_allowed_types(
        self, names: Sequence[PlainName], types: np.ndarray | int
    ) -> tuple[pa.Array, np.ndarray]:
        """Return the names without their types, and a [names, types] array of the types that each may have."""
        texts = pa.array([name if isinstance(name, str) else name[1] for name in names], pa.large_string())
        stated_types = np.array(
            [ANY_TYPE if isinstance(name, str) else self.type_number(name[0]) for name in names], int
        )
        required_types = np.broadcast_to(types, stated_types.shape)
        all_types = np.arange(len(self.type_names))
        is_allowed = np.ones((len(names), len(all_types)), bool)
        for constraint in (stated_types[:, None], required_types[:, None]):
            is_allowed &= (constraint < 0) | (constraint == all_types)
        return texts, is_allowed

    def _look_up_error(self, name: PlainName, required_type: int) -> InputError:
        """Make an error that says why a name does not stand for exactly one entity."""
        texts, allowed_types = self._texts_and_allowed_types([name], required_type)
        text = texts[0].as_py()
        is_allowed = allowed_types[0]
        if not is_allowed.any():
            return InputError(
                f"{name[1]!r} is of type {name[0]!r}, and here {self.type_names[required_type]!r} is "
                "needed. Give it as the other end of the edge, or with another relation."
            )

        with_name = _rows_equal_to(text, self.names)
        if is_allowed[self.types_of(with_name)].any():
            options = " or ".join(repr((type_, text)) for type_ in self.type_column(with_name).to_pylist())
            return InputError(f"Several types have an entity named {text!r}. Say which: {options}.")

        with_display_name = _rows_equal_to(text, self.display_names)
        candidates = with_display_name[is_allowed[self.types_of(with_display_name)]]
        if len(candidates):
            options = self._list_options(candidates)
            return InputError(f"{len(candidates):,} entities have the display name {text!r}. Say which: {options}.")

        wrong_types = self.type_column(np.union1d(with_name, with_display_name)).unique().to_pylist()
        if wrong_types:
            return InputError(f"{text!r} is of type {' or '.join(map(repr, wrong_types))}, which does not fit here.")
        return InputError(f"There is no entity named {text!r}. {self._suggest_names(text)}")

    def _list_options(self, entities: np.ndarray) -> str:
        """List the first few entities as the user could name them: with their type if the name alone is ambiguous."""
        typed_names = zip(self.type_column(entities).to_pylist(), self.names.take(entities).to_pylist(), strict=True)
        options = []
        for type_, name in sorted(typed_names)[:MOST_LISTED]:
            is_ambiguous = self.match([name])[0] < 0
            options.append(repr((type_, name)) if is_ambiguous else repr(name))
        text = " or ".join(options)
        if len(entities) > MOST_LISTED:
            text += f", or one of {len(entities) - MOST_LISTED:,} more"
        return text

    def _suggest_names(self, unknown: str) -> str:
        """Suggest names that start with an unknown one, or else those that are spelt like it."""
        known = self.names
        if self.display_names is not None:
            known = pa.concat_arrays([known, self.display_names.drop_null().cast(known.type)]).unique()
        completions = known.filter(pc.starts_with(known, unknown, ignore_case=True))
        if len(completions):
            shortest = sorted(set(completions[:MOST_COMPARED].to_pylist()), key=lambda name: (len(name), name))
            return f"Did you mean {' or '.join(map(repr, shortest[:3]))}?"
        if len(known) > MOST_COMPARED:
            # There are too many to compare, but a single typo leaves one half of a name intact.
            half = len(unknown) // 2
            similar = known.filter(pc.or_(pc.starts_with(known, unknown[:half]), pc.ends_with(known, unknown[half:])))
            if len(similar):
                known = similar
        return suggest(unknown, known[:MOST_COMPARED].to_pylist())

    def describe(self, entities: np.ndarray) -> pa.Table:
        """Return a table of these entities: name, any display name, labels, type if there are several, and degree."""
        table = self._read_rows(entities)
        columns = {"name": table["name"]}
        if self.display_name is not None:
            columns["display_name"] = table[LABEL_PREFIX + self.display_name]

        # A label must not take the name of a column that this table has, or that a map adds to it.
        reserved = {*columns, "degree", "partition", "x", "y"}
        if self.is_typed:
            reserved.add("type")
        for column_name in table.column_names:
            label = column_name.removeprefix(LABEL_PREFIX)
            if column_name.startswith(LABEL_PREFIX) and label != self.display_name:
                columns[f"{label} (label)" if label in reserved else label] = table[column_name]

        if self.is_typed:
            columns["type"] = self.type_column(entities)
        if "degree" in table.column_names:
            columns["degree"] = table["degree"]
        return pa.table(columns)

    def _read_rows(self, entities: np.ndarray) -> pa.Table:
        """Read these rows of the table of entities, in their order, with only a part of it in memory at a time."""
        order = np.argsort(entities, kind="stable")
        ascending = entities[order]
        parts = []
        start = 0
        with pq.ParquetFile(checked(self.entities_file)) as file:
            for batch in file.iter_batches(ROWS_AT_ONCE, use_threads=False):
                low, high = np.searchsorted(ascending, [start, start + len(batch)])
                parts.append(batch.take(ascending[low:high] - start))
                start += len(batch)
        return pa.Table.from_batches(parts).take(np.argsort(order))


def _numbers_first(text: str) -> tuple[int, str]:
    """Return a sort key that puts whole numbers first, with "2" before "10", and then other text."""
    return (len(text) if text.isdigit() else 99), text


def _find_rows(names: pa.Array, column: pa.Array, span: range, *, may_repeat: bool = False) -> np.ndarray:
    """Return the row within `span` at which `column` has each name, or NO_ENTITY.

    may_repeat: whether the column may have a name in several rows. Such a name gets SEVERAL_ENTITIES.
    """
    stored = column.slice(span.start, len(span))
    if len(names) == 1 and not may_repeat:
        index = pc.index(stored, names[0].cast(stored.type)).as_py()
        return np.array([span.start + index if index >= 0 else NO_ENTITY])
    # Hash the wanted names and scan the stored ones, which may be millions.
    wanted = names.cast(stored.type).dictionary_encode()
    wanted_index_of_row = pc.index_in(stored, wanted.dictionary).fill_null(-1).to_numpy()
    matching_rows = np.flatnonzero(wanted_index_of_row >= 0)
    matched_names = wanted_index_of_row[matching_rows]
    rows = np.full(len(wanted.dictionary), NO_ENTITY)
    rows[matched_names] = span.start + matching_rows
    if may_repeat:
        rows[np.bincount(matched_names, minlength=len(rows)) > 1] = SEVERAL_ENTITIES
    return rows[wanted.indices.to_numpy()]


def _rows_equal_to(name: str, column: pa.Array | None) -> np.ndarray:
    if column is None:
        return np.zeros(0, np.int64)
    return np.asarray(pc.indices_nonzero(pc.equal(column, name)).to_numpy(), np.int64)
