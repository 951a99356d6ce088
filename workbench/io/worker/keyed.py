"""A table in which one column names things that are known from elsewhere: nodes, cells or sequences."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.io.worker.account import file_account
from workbench.io.worker.dialect import is_number
from workbench.io.worker.file_kinds import open_table
from workbench.io.worker.table import Row, Table
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json

NAME_TITLES = {"", "id", "name", "node", "entity", "key", "node_id", "nodeid", "barcode", "cell"}

Spelling = Callable[[pa.Array], pa.Array]


@dataclass
class Keyed:
    table: Table
    listed: pa.Array  # the column of names
    cells: dict[str, pa.Array]  # the others, as text
    places: np.ndarray
    notes: list[str] = field(default_factory=list)
    title: str = ""  # of the names

    def rows_of(self, names: pa.Array) -> pa.Array:
        """The row of each name, or null."""
        return pc.index_in(names, self.listed.cast(names.type))

    def labels(self, rows: pa.Array) -> dict[str, pa.Array]:
        return {title: pc.if_else(pc.equal(own, ""), None, own).take(rows) for title, own in self.cells.items()}

    def account(self, role: str, notes: list[str]) -> Json:
        """Its entry in the report on how the data was read."""
        table, first = self.table, {"name": self.listed[0].as_py()}
        notes = [*table.notes(), *self.notes, *notes]
        return file_account(role, table.label, len(self.listed), table.reading, notes, first)


def read_keyed(
    source: Json,
    names: pa.Array,
    known_from: str,
    scratch: Path,
    options: TextOptions | None = None,
    typed: bool = False,
    loosely: Spelling | None = None,
) -> Keyed:
    """`known_from` is where `names` come from, as in "the edges". If `typed`, a type column is part of the key.

    The first column holds the names if it has any, and otherwise the one with the most. With `loosely`, it is always
    the one with the most, and a name also counts if it is the same in that spelling.
    """
    known = _Known(names, loosely)
    table = open_table(source, options or TextOptions(), known.is_header, scratch)
    if not table.sample:
        raise InputError(f"{table.label} has no rows. Its first column must hold the names in {known_from}.")
    header, used = table.header or [""] * table.width, _used_columns(table, names)
    blocks = list(table.blocks(used))
    columns = [pa.concat_arrays([block.columns[position] for block in blocks]) for position in range(len(used))]
    places = np.concatenate([np.asarray(block.places, int) for block in blocks])
    if (key := known.column_among(columns)) is None:
        raise InputError(
            f"No name in the first column of {table.label} is in {known_from}, and no other column names them: it has "
            f"{columns[0][0].as_py()!r}, and they have {names[0].as_py()!r}. Spell the names as in {known_from}."
        )
    listed, own = columns.pop(key), used.pop(key)
    notes = [f"matched by the column {repr(header[own]) if header[own] else own + 1}"] * bool(key)
    if key and table.header and not header[used[0]] and all(row[used[0]].isdecimal() for row in table.sample):
        del columns[0], used[0]  # the row numbers that pandas or R wrote
    cells: dict[str, pa.Array] = {}
    for position, (index, column) in enumerate(zip(used, columns, strict=True), 1):
        title = header[index] or ("label" if len(used) == 1 else f"label {position}")
        cells[f"{title} ({position + 1})" if title in (header[own] or "name", *cells) else title] = column
    _check_names(table, listed, cells, places, by_type=typed and "type" in cells)
    return Keyed(table, listed, cells, places, notes, header[own])


def shape_of(name: str) -> str:
    """What names that a program made have in common: `AACGTG-1` and `TTGCAA-2`, or `cell7` and `cell12`."""
    return re.sub(r"\d+|[ACGT]{6,}", "0", name)


class _Known:
    """The names that a table is matched against."""

    def __init__(self, names: pa.Array, loosely: Spelling | None) -> None:
        self._names, self._loosely = names, loosely
        self._loose_names = loosely(names) if loosely else None

    def column_among(self, columns: list[pa.Array]) -> int | None:
        scores: list[int] = []
        for column in columns:
            own = pc.unique(column).cast(self._names.type)
            # Labels may equal some names by chance, as when both are small numbers. But labels repeat.
            if scores and 2 * len(own) <= len(column):
                scores.append(0)
                continue
            found = _count_in(self._names, own)
            if self._loosely:
                scores.append(found + _count_in(self._loose_names, self._loosely(own)))
            elif found and not scores:
                return 0
            else:
                scores.append(found * (2 * found > min(len(own), len(self._names))))
        return int(np.argmax(scores)) if any(scores) else None

    def is_header(self, first: Row, body: list[Row]) -> bool:
        if first[0].lower() in NAME_TITLES:
            return bool(first[0]) or any(row[0] for row in body)
        if len(first) < 2 or self._has(first[0]):
            return False
        rows = [row for row in body if len(row) == len(first)]
        key = self.column_among([pa.array(column) for column in zip(first, *rows, strict=True)]) or 0
        if is_number(name := first[key]) or (key and self._has(name)):
            return False
        # A name that is not known may still be one, if it or else its labels are like those below.
        shapes = {shape_of(row[key]) for row in rows}
        if all("0" in shape for shape in shapes) or shape_of(name) in shapes:
            return shape_of(name) not in shapes
        labels = [index for index, cell in enumerate(first) if cell and index != key]
        return not labels or not all(any(row[index] == first[index] for row in rows) for index in labels)

    def _has(self, name: str) -> bool:
        return pc.index(self._names, pa.scalar(name, self._names.type)).as_py() >= 0


def _count_in(names: pa.Array, others: pa.Array) -> int:
    return pc.sum(pc.is_in(names, others)).as_py() or 0


def _used_columns(table: Table, names: pa.Array) -> list[int]:
    """Without empty ones, and row numbers that could pass for names."""
    header = table.header or [""] * table.width
    used = [index for index in range(table.width) if header[index] or any(row[index] for row in table.sample)]
    is_row_number = all(row[used[0]] in (str(number), str(number + 1)) for number, row in enumerate(table.sample))
    if table.header and len(used) > 1 and not header[used[0]] and is_row_number:
        next_column = pa.array([row[used[1]] for row in table.sample], names.type)
        return used[pc.mean(pc.is_in(next_column, names)).as_py() > 0.5 :]
    return used


def _check_names(table: Table, listed: pa.Array, cells: dict[str, pa.Array], places: np.ndarray, by_type: bool) -> None:
    table.check_filled(listed, places, "the name")
    keys = pc.binary_join_element_wise(cells["type"], listed, "\0") if by_type else listed
    first = pc.index_in(keys, keys)
    for column in cells.values():
        if (index := pc.index(pc.not_equal(column, column.take(first)), True).as_py()) >= 0:
            earlier = f"{table.unit} {places[first[index].as_py()]:,}"
            problem = f"{listed[index].as_py()!r} is also on {earlier}, with other labels. Keep one of the two."
            raise table.fault(places[index], problem)
