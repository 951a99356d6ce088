"""Read edge lists into spills, and keep an account of how each was read."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.graphs.calls import EdgeOptions
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers.columns import ROLES, as_choice
from workbench.graphs.worker.readers.formats import open_edges
from workbench.graphs.worker.readers.formats.reading import UNDIRECTED, EdgeRows, Reading, Source
from workbench.graphs.worker.schema import Schema
from workbench.graphs.worker.spill import Spill, Vocabulary
from workbench.io.questions import Offer, question
from workbench.io.worker.account import file_account
from workbench.io.worker.numbers import as_numbers
from workbench.io.worker.read_ahead import read_ahead
from workbench.io.worker.table import Block
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json

TYPE_DIGITS = 4  # where names count within a type, the vocabulary holds each behind its type's number
FIRST_ROWS = 5


class EdgeListReader:
    def __init__(self, options: EdgeOptions, scratch: Path) -> None:
        self.text_options = TextOptions(**options["text"], is_adjustable=True)
        self._options, self._scratch, types = options, scratch, options["types"]
        self.schema = Schema(types if isinstance(types, dict) else None)
        self.is_prefixed = len(set(types) if isinstance(types, list) else self.schema.type_names) > 1
        self.entities = Vocabulary()
        self.weighted = False
        self.readings: list[tuple[str, Reading]] = []  # of the files that have edges, with their splits
        self.files: list[Json] = []
        self.warnings: list[str] = []
        self._has_one_way = False  # whether a file says so of any edge
        self._both_ways: list[tuple[Spill, int, np.ndarray]] = []  # the start of a block, and a bit for each edge

    @property
    def relations(self) -> dict[str, Json]:
        return self.schema.relations

    def read(self, split: str, sources: list[Json], advance: Callable[[Json, float], None]) -> Spill:
        spill = Spill(self._scratch / split)
        for source in sources:
            reading, before = self._open(split, source), spill.size
            table = reading.table
            for block in read_ahead(table.blocks(list(reading.roles.values())) if table.sample else ()):
                self._add(spill, reading, block)
                advance(source, table.share_read())
            if isinstance(table, EdgeRows) and table.nodes and not self.is_prefixed:
                self.entities.encode(pa.array(table.nodes))
            self._account(split, reading, spill.size - before)
        if not spill.size:
            labels = ", ".join(source["label"] for source in sources[:3])
            raise InputError(f"{labels} holds no edges. Each row needs a head and a tail, and may have a relation.")
        return spill

    def _open(self, split: str, file: Json) -> Reading:
        earlier, types = self.readings[0][1] if self.readings else None, self._options["types"]
        source = Source(file, self._options["columns"], types is not None, self._scratch, earlier)
        reading = open_edges(source, self._options.get("format"))
        if not reading.table.sample:
            return reading
        if types is not None:
            reading.types = (types[0], types[1]) if isinstance(types, list) else None
        elif not earlier:
            self.is_prefixed = bool(reading.types) or "head_type" in reading.roles
        elif not self.is_prefixed:
            reading.types = None  # the first file has one set of names
        are_tables = earlier and not isinstance(earlier.table, EdgeRows) and not isinstance(reading.table, EdgeRows)
        if earlier and are_tables and ("relation" in earlier.roles) != ("relation" in reading.roles):
            raise InputError(
                f"Of {earlier.table.label} and {source.label}, only one has a relation column. "
                "Give them the same columns, or say which is which with columns=."
            )
        self.readings.append((split, reading))
        return reading

    def _add(self, spill: Spill, reading: Reading, block: Block) -> None:
        cells, count = dict(zip(reading.roles, block.columns, strict=True)), len(block.places)
        if not count:
            return
        for role, column in cells.items():
            if role != "direction" and not (reading.has_defaults and role in ("relation", "weight")):
                reading.table.check_filled(column, block.places, f"the {role}")
        relations, weights = self._relations(reading, cells, count), np.ones(count, np.float32)
        if "weight" in cells:
            weights = _weights(reading, block, cells["weight"])
            self.weighted |= not reading.has_defaults or bool((weights != 1).any())
        is_both_ways = np.full(count, reading.directed is False)
        if "direction" in cells:
            is_both_ways = pc.equal(pc.utf8_lower(cells["direction"]), UNDIRECTED).to_numpy(zero_copy_only=False)
        if is_both_ways.any():
            self._both_ways.append((spill, spill.size, np.packbits(is_both_ways)))
        self._has_one_way |= bool(reading.directed or ("direction" in cells and not is_both_ways.all()))
        heads, tails = (self.entities.encode(self._keys(cells[end], relations, end)) for end in ("head", "tail"))
        spill.add(Edges(heads, relations, tails, weights))

    def _relations(self, reading: Reading, cells: dict[str, pa.Array], count: int) -> np.ndarray:
        label, names = reading.table.label, cells.get("relation")
        if "head_type" in cells:
            parts = "" if names is None else names, cells["head_type"], cells["tail_type"]
            encoded = pc.binary_join_element_wise(*parts, "\0").dictionary_encode()
            kinds = (kind.rsplit("\0", 2) for kind in encoded.dictionary.to_pylist())
            known = [self.schema.relation(name, tuple(types), label) for name, *types in kinds]
        elif names is not None:
            encoded = names.dictionary_encode()
            known = [self.schema.relation(name, reading.types, label) for name in encoded.dictionary.to_pylist()]
        else:
            return np.full(count, self.schema.relation("", reading.types, label), np.int32)
        return np.array(known, np.int32)[encoded.indices.to_numpy()]

    def _keys(self, names: pa.Array, relations: np.ndarray, end: str) -> pa.Array:
        if not self.is_prefixed:
            return names
        prefixes = pa.array([f"{relation[end]:0{TYPE_DIGITS}}" for relation in self.relations.values()])
        return pc.binary_join_element_wise(prefixes.take(relations), names, "")

    def names_and_types(self) -> tuple[pa.Array, np.ndarray]:
        keys = self.entities.names
        if not self.is_prefixed:
            return keys, np.zeros(len(keys), np.int16)
        types = pc.utf8_slice_codeunits(keys, 0, TYPE_DIGITS).cast(pa.int16())
        return pc.utf8_slice_codeunits(keys, TYPE_DIGITS), types.to_numpy()

    def settle_direction(self) -> bool:
        """Whether the files make a directed graph. If it has undirected edges too, those get their reverses."""
        if not self._has_one_way:
            return not self._both_ways
        is_within_type = np.array([relation["head"] == relation["tail"] for relation in self.relations.values()])
        for spill, start, bits in self._both_ways:
            chosen = np.flatnonzero(np.unpackbits(bits))
            edges = spill.read(start, chosen[-1] + 1).take(chosen)
            edges = edges.take((edges.head != edges.tail) & is_within_type[edges.relation])
            spill.add(edges._replace(head=edges.tail, tail=edges.head))
        if self._both_ways:
            self.schema.notes.append("Some edges are directed, so each undirected one is listed both ways.")
        return True

    def _account(self, split: str, reading: Reading, rows: int) -> None:
        table = reading.table
        if reading.declared_edges not in (None, rows):
            self.warnings.append(
                f"{table.label} says that it has {reading.declared_edges:,} edges, and it has {rows:,}. "
                "If it was cut short, copy or download it again."
            )
        titles = table.header or [f"column {index + 1}" for index in range(table.width)]
        filled = [index for index in range(table.width) if any(row[index] for row in table.sample)]
        unused = [titles[index] for index in filled if titles[index] and index not in reading.roles.values()]
        notes = table.notes() + ([f"left out {', '.join(map(repr, unused))}"] if unused else [])
        roles = {role: reading.roles[role] for role in ROLES if reading.roles.get(role) in filled}
        first = [{role: row[index] for role, index in roles.items()} for row in table.sample[:FIRST_ROWS]]
        columns = {role: titles[index] for role, index in sorted(roles.items(), key=lambda r: r[1])}
        account = file_account(split, table.label, rows, table.reading, notes, first[0] if first else None)
        self.files.append({**account, "columns": columns, "first_rows": first})
        self.warnings += table.warnings() + reading.warnings


def _weights(reading: Reading, block: Block, column: pa.Array) -> np.ndarray:
    table = reading.table
    if reading.has_defaults:
        column = pc.if_else(pc.equal(column, ""), "1", column)
    can_choose = not isinstance(table, EdgeRows)
    remedy = "Mend it, or leave the column out with columns=" if can_choose else "Mend it"
    weights = as_numbers(table, column, block.places, "the weight", remedy)
    for index in np.flatnonzero(weights < 0)[:1]:
        problem = f"the weight {column[index].as_py()!r} is negative, and a weight says how much an edge counts."
        if not can_choose:
            raise table.fault(block.places[index], f"{problem} Remove such edges, or their weights.")
        others = {role: at for role, at in reading.roles.items() if role != "weight"}
        offers = [Offer("the edges without that column", {"columns": as_choice(table, others)})]
        if "relation" not in others and len(pc.unique(column)) <= 25:
            as_kinds = as_choice(table, others | {"relation": reading.roles["weight"]})
            offers.insert(0, Offer("each value, such as a sign, is a relation", {"columns": as_kinds}))
        raise table.fault(block.places[index], question(problem, [], offers))
    return weights
