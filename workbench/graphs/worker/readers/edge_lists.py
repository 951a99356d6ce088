"""Read files of edges into spills, and keep an account of how each was read."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.graphs.calls import EdgeOptions
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.readers import offers
from workbench.graphs.worker.readers.columns import ROLES, Roles
from workbench.graphs.worker.readers.declared import check_count
from workbench.graphs.worker.readers.formats import open_edges
from workbench.graphs.worker.readers.formats.reading import UNDIRECTED, EdgeFile, EdgeRows, Reading
from workbench.graphs.worker.schema import Schema
from workbench.graphs.worker.spill import Spill, Vocabulary
from workbench.io.questions import Question
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.io.worker.numbers import as_numbers
from workbench.io.worker.read_ahead import read_ahead
from workbench.io.worker.splits import split_numbers
from workbench.io.worker.table import Block
from workbench.io.worker.times import TimeReader
from workbench.store.files import Json

TYPE_DIGITS = 4  # where there are several types, the vocabulary holds each name behind its type's number
FIRST_ROWS = 5
MOST_SIGNS = 25  # distinct values of a column with negative numbers, for it to be offered as the relation


class EdgeListReader:
    """Reads the files of one import. `files` has the import's sources by argument, such as "test" and "nodes"."""

    def __init__(self, options: EdgeOptions, files: dict[str, list[Source]], scratch: Path) -> None:
        self._options, self._sources, self._scratch = options, files, scratch
        types = options["types"]
        self.schema = Schema(types if isinstance(types, dict) else None)
        self.is_prefixed = len(set(types) if isinstance(types, list) else self.schema.type_names) > 1
        self.entities = Vocabulary()
        self.spills: dict[str, Spill] = {}  # by split
        self.weighted = False
        self.times = TimeReader()
        self.readings: list[Reading] = []  # of the files that have edges
        self.files: list[Json] = []
        self.warnings: list[str] = []
        self._held_out = {*files, *options["shares"]} & {"valid", "test"}
        self._bytes_read = 0
        self._has_directed_edges = False  # that a file declares so
        self._undirected: list[tuple[str, int, np.ndarray]] = []  # a block's split and start, and a bit for each edge

    def read(self, split: str, advance: Callable[[float], None]) -> None:
        """Read the files of a split. `advance` is told how many bytes of all splits have been read."""
        for source in self._sources[split]:
            reading = self._open(split, source)
            table, num_rows = reading.table, 0
            if table.sample:
                self._add_numbered_nodes(reading)
                for block in read_ahead(table.blocks(list(reading.roles.values()))):
                    if len(block.places):
                        self._add_block(split, reading, block)
                        num_rows += len(block.places)
                    advance(self._bytes_read + table.share_read() * source["size"])
            self._bytes_read += source["size"]
            if isinstance(table, EdgeRows) and table.nodes and not self.is_prefixed:
                self.entities.encode(pa.array(table.nodes))
            if reading.declared_edges is not None:
                check_count(table.label, reading.declared_edges, num_rows, "edges")
            self._account(split, reading, num_rows)
        if split == "train":
            self._check_split_column()
        if split not in self.spills:
            labels = ", ".join(source["label"] for source in self._sources[split][:3])
            raise InputError(f"{labels} holds no edges. Each row needs a head and a tail, and may have a relation.")

    def _open(self, split: str, source: Source) -> Reading:
        earlier, types = self.readings[0] if self.readings else None, self._options["types"]
        file = EdgeFile(
            source,
            self._options["columns"],
            has_types=types is not None,
            scratch=self._scratch,
            earlier=earlier,
            side_tables=[*self._sources.get("nodes", []), *self._sources.get("features", [])],
            format=self._options["format"],
            has_held_out=bool(self._held_out),
            time=self._options["time"],
            may_lack_time=split != "train",
        )
        reading = open_edges(file)
        if split != "train":
            reading.roles.pop("split", None)
        if not reading.table.sample:
            return reading
        self._add_time_role(file, reading)
        if types is not None:
            reading.types = (types[0], types[1]) if isinstance(types, list) else None
        elif not earlier:
            self.is_prefixed = bool(reading.types) or "head_type" in reading.roles
        elif not self.is_prefixed or (reading.is_plain and "head_type" not in earlier.roles):
            reading.types = None  # the first file has settled them
        are_tables = earlier and not isinstance(earlier.table, EdgeRows) and not isinstance(reading.table, EdgeRows)
        if earlier and are_tables and ("relation" in earlier.roles) != ("relation" in reading.roles):
            raise InputError(
                f"Of {earlier.table.label} and {file.label}, only one has a relation column. "
                "Give them the same columns, or say which is which with columns=."
            )
        self.readings.append(reading)
        return reading

    def _add_time_role(self, file: EdgeFile, reading: Reading) -> None:
        reading.roles.pop("time", None)  # an earlier file's
        if (column := file.time_column(reading.table)) is None:
            return
        if taken := [role for role, index in reading.roles.items() if index == column]:
            raise InputError(
                f"time={file.time!r} is the column of {file.label} that holds the {taken[0]}. Positions count from 0. "
                "Give another, or say which column is which with columns=."
            )
        reading.roles["time"] = column
        sample = reading.columns.get(column)
        self.times.look_at(sample.cells if sample else [row[column] for row in reading.table.sample])

    def _add_numbered_nodes(self, reading: Reading) -> None:
        """Add the heads and tails that a file declares, which may have no edges."""
        if not self.is_prefixed or "relation" not in reading.roles or reading.has_defaults:
            for end, numbers in reading.numbered_nodes.items():
                relation = self.schema.relation("", reading.types, reading.table.label) if self.is_prefixed else 0
                names = pa.array(np.arange(numbers.start, numbers.stop)).cast(pa.string())
                self._encode_end(names, np.full(len(names), relation), end)

    def _add_block(self, split: str, reading: Reading, block: Block) -> None:
        cells, count = dict(zip(reading.roles, block.columns, strict=True)), len(block.places)
        for role, column in cells.items():
            if role not in ("direction", "time") and not (reading.has_defaults and role in ("relation", "weight")):
                reading.table.check_filled(column, block.places, f"the {role}")
        relations, weights = self._relations(reading, cells, count), np.ones(count, np.float32)
        if "weight" in cells:
            weights = self._weights(reading, block, cells["weight"])
            self.weighted |= not reading.has_defaults or bool((weights != 1).any())
        is_undirected = np.full(count, reading.directed is False)
        if "direction" in cells:
            is_undirected = pc.equal(pc.utf8_lower(cells["direction"]), UNDIRECTED).to_numpy(zero_copy_only=False)
        self._has_directed_edges |= bool(reading.directed or ("direction" in cells and not is_undirected.all()))
        heads, tails = (self._encode_end(cells[end], relations, end) for end in ("head", "tail"))
        edges = Edges(heads, relations, tails, weights)
        times = np.broadcast_to(np.nan, count)
        if "time" in cells:
            times = self.times.read(reading.table, cells["time"], block.places)
        if "split" not in cells:
            self._spill(split, edges, times, is_undirected)
            return
        numbers = split_numbers(cells["split"])
        if numbers.min() < 0:
            row = int(numbers.argmin())
            problem = f"the split {cells['split'][row].as_py()!r} is not train, valid or test. Fix or remove the row."
            raise reading.table.fault(block.places[row], problem)
        for number in np.unique(numbers):
            rows = numbers == number
            self._spill(SPLITS[number], edges.take(rows), times[rows], is_undirected[rows])

    def _spill(self, split: str, edges: Edges, times: np.ndarray, is_undirected: np.ndarray) -> None:
        if split not in self.spills:
            self.spills[split] = Spill(self._scratch / f"{split}-{len(self.spills)}")
        if is_undirected.any():
            self._undirected.append((split, self.spills[split].size, np.packbits(is_undirected)))
        self.spills[split].add(edges, None if self._options["time"] is None else times)

    def _check_split_column(self) -> None:
        """Check the splits that a column of the training files gave against those that the call gives."""
        if len(self.spills) == 1:  # the column divides nothing
            self.spills = {"train": self.spills.popitem()[1]}
            self._undirected = [("train", start, bits) for _, start, bits in self._undirected]
        if self.spills and "train" not in self.spills:
            raise InputError(f"The split column of {self.readings[0].table.label} has no 'train' row. Add those rows.")
        if twice := sorted(self._held_out.intersection(self.spills)):
            reading = next(reading for reading in self.readings if "split" in reading.roles)
            roles = {role: index for role, index in reading.roles.items() if role != "split"}
            problem = (
                f"{reading.table.label} has a column that marks its {twice[0]} edges, and {twice[0]}= gives others. "
                f"To follow the column, leave {twice[0]}= out. Or have it ignored."
            )
            raise self._question(problem, reading, [roles])

    def _question(self, problem: str, reading: Reading, layouts: list[Roles]) -> Question:
        found = offers.layout_offers(reading.table, layouts, reading.columns, self._options["types"] is not None)
        return offers.question(reading.table, problem, found)

    def _relations(self, reading: Reading, cells: dict[str, pa.Array], count: int) -> np.ndarray:
        """Return the number of each row's relation."""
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

    def _weights(self, reading: Reading, block: Block, column: pa.Array) -> np.ndarray:
        table = reading.table
        if reading.has_defaults:
            column = pc.if_else(pc.equal(column, ""), "1", column)
        has_columns = not isinstance(table, EdgeRows)
        remedy = "Fix it, or leave the column out with columns=" if has_columns else "Fix it"
        weights = as_numbers(table, column, block.places, "the weight", remedy)
        if weights.min() >= 0:
            return weights
        row = int(np.argmax(weights < 0))
        problem = f"the weight {column[row].as_py()!r} is negative, and a weight says how much an edge counts."
        if not has_columns:
            raise table.fault(block.places[row], f"{problem} Remove such edges, or their weights.")
        layouts = [{role: index for role, index in reading.roles.items() if role != "weight"}]
        if "relation" not in reading.roles and len(pc.unique(column)) <= MOST_SIGNS:
            layouts.insert(0, layouts[0] | {"relation": reading.roles["weight"]})
        raise self._question(str(table.fault(block.places[row], problem)), reading, layouts)

    def _encode_end(self, names: pa.Array, relations: np.ndarray, end: str) -> np.ndarray:
        """Return the numbers of the heads or the tails of edges with these relations."""
        if not self.is_prefixed:
            return self.entities.encode(names)
        types = np.array([relation[end] for relation in self.schema.relations.values()], np.int16)
        return self.encode_typed(names, types[relations])

    def encode_typed(self, names: pa.Array, types: np.ndarray) -> np.ndarray:
        """Return the number of each entity in a graph of several types, given its name and the number of its type."""
        prefixes = pa.array([f"{number:0{TYPE_DIGITS}}" for number in range(len(self.schema.type_names))], names.type)
        return self.entities.encode(pc.binary_join_element_wise(prefixes.take(types), names, pa.scalar("", names.type)))

    def blocks(self) -> Iterator[Edges]:
        """Yield the edges of all splits."""
        return (edges for spill in self.spills.values() for edges in spill.blocks())

    def names_and_types(self) -> tuple[pa.Array, np.ndarray]:
        """Return each entity's name, and the number of its type."""
        keys = self.entities.names
        if not self.is_prefixed:
            return keys, np.zeros(len(keys), np.int16)
        types = pc.utf8_slice_codeunits(keys, 0, TYPE_DIGITS).cast(pa.int16())
        return pc.utf8_slice_codeunits(keys, TYPE_DIGITS), types.to_numpy()

    def rename(self, keys: pa.Array) -> None:
        """Give each entity another key in the vocabulary. Those that get the same key become one."""
        self.entities = Vocabulary()
        numbers = self.entities.encode(keys)
        for spill in self.spills.values():
            spill.renumber(numbers, numbers)

    def separate(self, types: tuple[str, str], is_used: np.ndarray) -> None:
        """Make the heads and the tails these two types. `is_used` has a row for each, that says which entities are."""
        names, relation_names = self.entities.names, self.schema.listed_names()
        self.schema, self.entities, self.is_prefixed = Schema(), Vocabulary(), True
        for name in relation_names:
            self.schema.relation(name, types, "")
        numbers = np.zeros((2, len(names)), np.int32)
        for type_, is_of_type in enumerate(is_used):
            numbers[type_, is_of_type] = self.encode_typed(names.filter(is_of_type), np.full(is_of_type.sum(), type_))
        for spill in self.spills.values():
            spill.renumber(*numbers)

    def settle_direction(self) -> bool:
        """Return whether the files make a directed graph. If it has undirected edges too, those get their reverses."""
        if not self._has_directed_edges:
            return not self._undirected and not self._is_symmetric_matrix()
        is_within_type = np.array([relation["head"] == relation["tail"] for relation in self.schema.relations.values()])
        for split, start, bits in self._undirected:
            spill, chosen = self.spills[split], np.flatnonzero(np.unpackbits(bits))
            edges = spill.read(start, chosen[-1] + 1)
            chosen = chosen[((edges.head != edges.tail) & is_within_type[edges.relation])[chosen]]
            spill.add(
                edges.take(chosen).reversed(), spill.times.read(start, edges.size)[chosen] if spill.times else None
            )
        if self._undirected:
            self.schema.notes.append("Some edges are directed, so each undirected one is listed both ways.")
        return True

    def _is_symmetric_matrix(self) -> bool:
        """Return whether the edges are a matrix's entries, and the hashes of their mirror images add up to theirs."""
        if self.is_prefixed or not all(reading.is_matrix for reading in self.readings):
            return False
        entries = (edges._replace(relation=edges.weight.view(np.uint32)) for edges in self.blocks())
        difference = sum(int((block.hashes() - block.reversed().hashes()).sum()) for block in entries)
        return difference % 2**64 == 0

    def _account(self, split: str, reading: Reading, num_rows: int) -> None:
        table = reading.table
        names = table.header or [f"column {index + 1}" for index in range(table.width)]
        filled = [index for index in range(table.width) if any(row[index] for row in table.sample)]
        unused = [names[index] for index in filled if names[index] and index not in reading.roles.values()]
        notes = table.notes() + ([f"left out {', '.join(map(repr, unused))}"] if unused else [])
        roles = {role: reading.roles[role] for role in (*ROLES, "time") if reading.roles.get(role) in filled}
        first = [{role: row[index] for role, index in roles.items()} for row in table.sample[:FIRST_ROWS]]
        columns = {role: names[roles[role]] for role in sorted(roles, key=roles.__getitem__)}
        account = file_account(split, table.label, num_rows, table.reading, notes, first[0] if first else None)
        self.files.append({**account, "columns": columns, "first_rows": first})
