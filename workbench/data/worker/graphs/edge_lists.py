"""Read edge lists into spills, and keep an account of how each was read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.calls import EdgeOptions
from workbench.data.layout import DEFAULT_RELATION, DEFAULT_TYPE
from workbench.data.worker.graphs import columns
from workbench.data.worker.graphs.edges import Edges
from workbench.data.worker.graphs.spill import Spill, Vocabulary
from workbench.data.worker.read_ahead import read_ahead
from workbench.data.worker.tables.keyed import file_account
from workbench.data.worker.tables.numbers import as_numbers
from workbench.data.worker.tables.opening import open_table
from workbench.data.worker.tables.table import Block, Table
from workbench.data.worker.tables.text import TextOptions
from workbench.errors import InputError, suggest
from workbench.files import Json

TYPE_DIGITS = 4  # in a graph with several types, the vocabulary holds each name behind its type's number


class EdgeListReader:
    def __init__(self, options: EdgeOptions, scratch: Path) -> None:
        self.text_options = TextOptions(**options["text"])
        self._columns, self._scratch = options["columns"], scratch
        self._declared: dict[str, list[str]] | None = options["types"]
        self.type_names = list(dict.fromkeys(t for ends in (self._declared or {}).values() for t in ends))
        self.type_names = self.type_names or [DEFAULT_TYPE]
        self.entities = Vocabulary()
        self.relations: dict[str, Json] = {}
        self.weighted = False
        self.files: list[Json] = []
        self.warnings: list[str] = []
        self.unsure_first_rows: list[tuple[str, list[str]]] = []  # of files in which no header was recognised
        self._has_relations: tuple[bool, str] | None = None

    def read(self, split: str, sources: list[Json], advance: Callable[[Json, float], None]) -> Spill:
        spill = Spill(self._scratch / split)
        for source in sources:
            is_header = partial(columns.is_header, chosen=self._columns)
            table, before = open_table(source, self.text_options, is_header, self._scratch), spill.size
            roles = self._roles(table)
            for block in read_ahead(table.blocks(list(roles.values())) if roles else ()):
                self._add(spill, table, block, list(roles))
                advance(source, table.share_read())
            self._account(split, table, roles, spill.size - before)
        if not spill.size:
            labels = ", ".join(source["label"] for source in sources[:3])
            raise InputError(f"{labels} holds no edges. Each row needs a head and a tail, and may have a relation.")
        return spill

    def _roles(self, table: Table) -> dict[str, int]:
        if not table.sample:
            return {}
        roles = columns.assign_roles(table, self._columns)
        self._has_relations = self._has_relations or ("relation" in roles, table.label)
        if self._has_relations[0] != ("relation" in roles):
            raise InputError(
                f"Of {self._has_relations[1]} and {table.label}, only one has a relation column. "
                "Give them the same columns, or say which is which with columns=."
            )
        self.weighted |= "weight" in roles
        return roles

    def _add(self, spill: Spill, table: Table, block: Block, roles: list[str]) -> None:
        cells, count = dict(zip(roles, block.columns, strict=True)), len(block.places)
        for role, column in cells.items():
            table.check_filled(column, block.places, f"the {role}")
        if "relation" in cells:
            encoded = cells["relation"].dictionary_encode()
            known = np.array([self._relation(name, table) for name in encoded.dictionary.to_pylist()], np.int32)
            relations = known[encoded.indices.to_numpy()]
        else:
            only = next(iter(self._declared)) if self._declared and len(self._declared) == 1 else DEFAULT_RELATION
            relations = np.full(count, self._relation(only, table), np.int32)
        weights = _weights(table, block, cells["weight"]) if "weight" in cells else np.ones(count, np.float32)
        heads, tails = (self.entities.encode(self._keys(cells[end], relations, end)) for end in ("head", "tail"))
        spill.add(Edges(heads, relations, tails, weights))

    def _relation(self, name: str, table: Table) -> int:
        if name not in self.relations:
            if self._declared and name not in self._declared:
                raise InputError(
                    f"{table.label} has the relation {name!r}, which types= does not list. "
                    f"Add it with its head and tail types. {suggest(name, self._declared)}"
                )
            head, tail = map(self.type_names.index, self._declared[name]) if self._declared else (0, 0)
            self.relations[name] = {"name": name, "head": head, "tail": tail, "number": len(self.relations)}
        return self.relations[name]["number"]

    def _keys(self, names: pa.Array, relations: np.ndarray, end: str) -> pa.Array:
        if len(self.type_names) == 1:
            return names
        prefixes = pa.array([f"{relation[end]:0{TYPE_DIGITS}}" for relation in self.relations.values()])
        return pc.binary_join_element_wise(prefixes.take(relations), names, "")

    def names_and_types(self) -> tuple[pa.Array, np.ndarray]:
        keys = self.entities.names
        if len(self.type_names) == 1:
            return keys, np.zeros(len(keys), np.int16)
        types = pc.utf8_slice_codeunits(keys, 0, TYPE_DIGITS).cast(pa.int16())
        return pc.utf8_slice_codeunits(keys, TYPE_DIGITS), types.to_numpy()

    def _account(self, split: str, table: Table, roles: dict[str, int], rows: int) -> None:
        titles = table.header or [f"column {index + 1}" for index in range(table.width)]
        others = (index for index in range(table.width) if index not in roles.values())
        unused = [titles[index] for index in others if titles[index] and any(row[index] for row in table.sample)]
        notes = table.notes() + ([f"left out {', '.join(map(repr, unused))}"] if unused else [])
        first = {role: table.sample[0][index] for role, index in roles.items()}
        columns = {role: titles[index] for role, index in sorted(roles.items(), key=lambda r: r[1])}
        self.files.append({**file_account(split, table.label, rows, table.reading, notes, first), "columns": columns})
        self.warnings += table.warnings()
        if roles and not table.header and self.text_options.header is None and split == "train":
            self.unsure_first_rows.append((table.label, [first["head"], first.get("relation", ""), first["tail"]]))


def _weights(table: Table, block: Block, column: pa.Array) -> np.ndarray:
    weights = as_numbers(table, column, block.places, "the weight", "Mend it, or leave the column out with columns=")
    for index in np.flatnonzero(weights < 0)[:1]:
        problem = "is negative. If this column holds kinds of edge, say so with columns=."
        raise table.fault(block.places[index], f"the weight {column[index].as_py()!r} {problem}")
    return weights
