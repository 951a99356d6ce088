"""The types and relations of a graph that is being read. Each relation has one type of head and one type of tail."""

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
    def __init__(self, declared: dict[str, list[str]] | None = None) -> None:
        self._declared = declared or {}
        self.type_names = list(dict.fromkeys(type_ for ends in self._declared.values() for type_ in ends))
        self.relations: dict[str, Json] = {}
        self.notes: list[str] = []
        self._numbers: dict[tuple[str, str, str], int] = {}

    def relation(self, name: str, types: tuple[str, ...] | None, label: str) -> int:
        """Its number. One that joins several pairs of types becomes a relation for each pair."""
        name = name or (next(iter(self._declared)) if len(self._declared) == 1 else DEFAULT_RELATION)
        if self._declared and name not in self._declared:
            raise InputError(
                f"{label} has the relation {name!r}, which types= does not list. "
                f"Add it with its head and tail types. {suggest(name, self._declared)}"
            )
        head, tail = self._declared.get(name) or types or self._usual_types(name)
        if (key := (name, head, tail)) not in self._numbers:
            if name in self.relations:
                name = f"{name} ({head} → {tail})"
                self.notes.append(f"A relation joins one pair of types, so some edges of {key[0]!r} became {name!r}.")
            self._numbers[key] = len(self.relations)
            self.relations[name] = {"name": name, "head": self._type(head), "tail": self._type(tail)}
        return self._numbers[key]

    def listed_names(self) -> list[str]:
        """What the source calls each relation. One that joins several pairs of types is there once for each."""
        return [name for name, _, _ in self._numbers]

    def has_reversed_relations(self) -> bool:
        """Whether the source lists a relation between two types from both of them."""
        return any(head != tail and (name, tail, head) in self._numbers for name, head, tail in self._numbers)

    def _usual_types(self, name: str) -> tuple[str, str]:
        """For a file that gives none, after one that may have."""
        known = self.relations.get(name) or next(iter(self.relations.values()), None)
        return (self.type_names[known["head"]], self.type_names[known["tail"]]) if known else (DEFAULT_TYPE,) * 2

    def _type(self, name: str) -> int:
        if name not in self.type_names:
            _check_count(len(self.type_names) + 1)
            self.type_names.append(name)
        return self.type_names.index(name)


def _check_count(types: int) -> None:
    if types > MOST_TYPES:
        raise InputError(f"The graph has more than {MOST_TYPES:,} types, which is the limit. Give fewer in types=.")


def types_from_label(names: pa.Array, label: pa.Array) -> tuple[list[str], np.ndarray]:
    """The names of the types, and each entity's type."""
    if label.null_count:
        raise InputError(
            f"types= names a column of nodes=, which gives no type to {label.null_count:,} of the entities, such as "
            f"{names.filter(pc.is_null(label))[0].as_py()!r}. Add them."
        )
    encoded = label.dictionary_encode()
    _check_count(len(encoded.dictionary))
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int16)


def by_listed_relation(schema: Schema, splits: dict[str, EdgeSource]) -> dict[str, EdgeSource]:
    """The edges with one number for all relations that the source calls by one name. `with_types` parts them again."""
    first_numbers: dict[str, int] = {}
    numbers = np.array([first_numbers.setdefault(name, n) for n, name in enumerate(schema.listed_names())], np.int32)

    def renumbered(source: EdgeSource) -> Iterator[Edges]:
        return (edges._replace(relation=numbers[edges.relation]) for edges in source())

    return {split: partial(renumbered, source) for split, source in splits.items()}


def with_types(
    untyped: Schema, type_names: list[str], types: np.ndarray, splits: dict[str, EdgeSource], directed: bool
) -> tuple[Schema, dict[str, EdgeSource]]:
    """The schema for entities of these types, and the edges with the relations' new numbers."""
    schema, old_names, count = Schema(), untyped.listed_names(), len(type_names)
    schema.type_names = list(type_names)
    numbers: dict[tuple[int, int, int], tuple[int, bool]] = {}

    def number(relation: int, head: int, tail: int) -> tuple[int, bool]:
        """And whether the edge must be turned round."""
        if not directed and (relation, head, tail) not in numbers and (relation, tail, head) in numbers:
            return numbers[relation, tail, head][0], True
        ends = schema.type_names[head], schema.type_names[tail]
        return numbers.setdefault((relation, head, tail), (schema.relation(old_names[relation], ends, ""), False))

    def retyped(source: EdgeSource) -> Iterator[Edges]:
        for edges in source():
            keys = (edges.relation.astype(np.int64) * count + types[edges.head]) * count + types[edges.tail]
            kinds = pa.array(keys).dictionary_encode()
            found = [number(k // count**2, k // count % count, k % count) for k in kinds.dictionary.to_pylist()]
            relation, is_turned = np.array(found, np.int32).reshape(-1, 2)[kinds.indices.to_numpy()].T
            head, tail = np.where(is_turned, edges.tail, edges.head), np.where(is_turned, edges.head, edges.tail)
            yield Edges(head, relation, tail, edges.weight)

    for source in splits.values():
        for _ in retyped(source):  # so that the schema is whole
            pass
    return schema, {split: partial(retyped, source) for split, source in splits.items()}
