"""Number the entity types and the relations of a graph that is being read.

Each stored relation has one type of head and one type of tail. A relation that the source lists between several pairs
of types is stored as one relation for each pair.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.layout import DEFAULT_TYPE
from workbench.errors import InputError, suggest
from workbench.graphs.layout import DEFAULT_RELATION
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.store.files import Json

MOST_TYPES = 1000


class Schema:
    """The types and relations that have been met so far, numbered in that order.

    declared: the user's `types=`, which gives each relation's [head type, tail type].
    """

    def __init__(self, declared: dict[str, list[str]] | None = None) -> None:
        self._declared = declared or {}
        self.type_names = list(dict.fromkeys(type_ for types in self._declared.values() for type_ in types))
        self.relations: dict[str, Json] = {}  # by stored name: that "name", and the "head" and "tail" types' numbers
        self.notes: list[str] = []
        self._numbers: dict[tuple[str, str, str], int] = {}  # by (name in the source, head type, tail type)

    def relation(self, name: str, types: tuple[str, ...] | None, label: str) -> int:
        """Return the number of a relation, and add it if it is new.

        name: what the source calls it, or "" if the source names no relations.
        types: its head and tail types, if the source gives them.
        label: what an error calls the source.
        """
        if not name:
            name = next(iter(self._declared)) if len(self._declared) == 1 else DEFAULT_RELATION
        if self._declared and name not in self._declared:
            raise InputError(
                f"{label} has the relation {name!r}, which types= does not list. "
                f"Add it with its head and tail types. {suggest(name, self._declared)}"
            )
        head, tail = self._declared.get(name) or types or self._default_types(name)
        if (name, head, tail) not in self._numbers:
            self._add_relation(name, head, tail)
        return self._numbers[name, head, tail]

    def listed_names(self) -> list[str]:
        """Return what the source calls each stored relation. A name repeats if it joins several pairs of types."""
        return [name for name, _, _ in self._numbers]

    def has_reversed_relations(self) -> bool:
        """Return whether the source lists a relation between two types in both directions."""
        return any(head != tail and (name, tail, head) in self._numbers for name, head, tail in self._numbers)

    def _add_relation(self, name: str, head: str, tail: str) -> None:
        stored_name = name
        if name in self.relations:
            stored_name = f"{name} ({head} → {tail})"
            self.notes.append(f"A relation joins one pair of types, so some edges of {name!r} became {stored_name!r}.")
        self._numbers[name, head, tail] = len(self.relations)
        head_number = self._type_number(head)
        tail_number = self._type_number(tail)
        self.relations[stored_name] = {"name": stored_name, "head": head_number, "tail": tail_number}

    def _default_types(self, name: str) -> tuple[str, str]:
        """Choose types for a relation in a file that gives none, though an earlier file may have given some.

        They are those that the relation already has, or else those of the first relation.
        """
        if not self.relations:
            return DEFAULT_TYPE, DEFAULT_TYPE
        first_relation = next(iter(self.relations.values()))
        known = self.relations.get(name, first_relation)
        return self.type_names[known["head"]], self.type_names[known["tail"]]

    def _type_number(self, name: str) -> int:
        """Return the number of a type, and add it if it is new."""
        if name not in self.type_names:
            _check_type_count(len(self.type_names) + 1)
            self.type_names.append(name)
        return self.type_names.index(name)


def _check_type_count(count: int) -> None:
    if count > MOST_TYPES:
        raise InputError(f"The graph has more than {MOST_TYPES:,} types, which is the limit. Give fewer in types=.")


def types_from_label(names: pa.Array, label: pa.Array) -> tuple[list[str], np.ndarray]:
    """Take the entities' types from a column of their table. Return the types' names, and each entity's type."""
    if label.null_count:
        raise InputError(
            f"types= names a column of nodes=, which gives no type to {label.null_count:,} of the entities, such as "
            f"{names.filter(pc.is_null(label))[0].as_py()!r}. Add them."
        )
    encoded = label.dictionary_encode()
    _check_type_count(len(encoded.dictionary))
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int16)


def by_listed_relation(schema: Schema, splits: dict[str, EdgeSource]) -> dict[str, EdgeSource]:
    """Give one number to all relations that the source calls by one name. `with_types` separates them again."""
    listed_names = schema.listed_names()
    first_number_of_name: dict[str, int] = {}
    for number, name in enumerate(listed_names):
        first_number_of_name.setdefault(name, number)
    new_numbers = np.array([first_number_of_name[name] for name in listed_names], np.int32)

    def renumbered(source: EdgeSource) -> Iterator[Edges]:
        return (edges._replace(relation=new_numbers[edges.relation]) for edges in source())

    return {split: partial(renumbered, source) for split, source in splits.items()}


def with_types(
    untyped: Schema, type_names: list[str], types: np.ndarray, splits: dict[str, EdgeSource], directed: bool
) -> tuple[Schema, dict[str, EdgeSource]]:
    """Separate the relations by the types of the entities that they join. Return the new schema and splits.

    types: each entity's type, as an index into `type_names`.
    """
    schema = Schema()
    schema.type_names = list(type_names)
    listed_names = untyped.listed_names()
    num_types = len(type_names)
    new_numbers: dict[tuple[int, int, int], int] = {}  # by (old relation, head type, tail type)

    def new_relation(key: int) -> tuple[int, bool]:
        """Return the new relation for an encoded (old relation, head type, tail type), and whether to reverse it."""
        relation_and_head, tail = divmod(key, num_types)
        relation, head = divmod(relation_and_head, num_types)
        if (relation, head, tail) not in new_numbers:
            if not directed and (relation, tail, head) in new_numbers:
                return new_numbers[relation, tail, head], True
            head_and_tail = schema.type_names[head], schema.type_names[tail]
            new_numbers[relation, head, tail] = schema.relation(listed_names[relation], head_and_tail, "")
        return new_numbers[relation, head, tail], False

    def retyped(source: EdgeSource) -> Iterator[Edges]:
        for edges in source():
            keys = (edges.relation.astype(np.int64) * num_types + types[edges.head]) * num_types + types[edges.tail]
            encoded = pa.array(keys).dictionary_encode()  # which keeps the order of first appearance
            by_distinct_key = np.array([new_relation(key) for key in encoded.dictionary.to_pylist()], np.int32)
            relation, is_reversed = by_distinct_key.reshape(-1, 2)[encoded.indices.to_numpy()].T
            head = np.where(is_reversed, edges.tail, edges.head)
            tail = np.where(is_reversed, edges.head, edges.tail)
            yield Edges(head, relation, tail, edges.weight)

    # Read all edges once now, so that the schema has every relation when it is returned.
    for source in splits.values():
        for _ in retyped(source):
            pass
    return schema, {split: partial(retyped, source) for split, source in splits.items()}
