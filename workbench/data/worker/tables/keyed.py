"""A table whose first column names things that are known from elsewhere: nodes, cells or sequences."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.worker.tables.dialect import is_number
from workbench.data.worker.tables.opening import open_table
from workbench.data.worker.tables.table import Row, Table
from workbench.data.worker.tables.text import TextOptions
from workbench.errors import InputError
from workbench.files import Json

NAME_TITLES = {"", "id", "name", "node", "entity", "key", "node_id", "nodeid", "barcode", "cell"}


@dataclass
class Keyed:
    table: Table
    listed: pa.Array  # the first column
    cells: dict[str, pa.Array]  # the others, as text
    places: np.ndarray

    def rows_of(self, names: pa.Array) -> pa.Array:
        """The row of each name, or null."""
        return pc.index_in(names, self.listed.cast(names.type))

    def labels(self, rows: pa.Array) -> dict[str, pa.Array]:
        return {title: pc.if_else(pc.equal(own, ""), None, own).take(rows) for title, own in self.cells.items()}

    def account(self, role: str, notes: list[str]) -> Json:
        """Its entry in the report on how the data was read."""
        table, first = self.table, {"name": self.listed[0].as_py()}
        return file_account(role, table.label, len(self.listed), table.reading, [*table.notes(), *notes], first)


def file_account(role: str, label: str, rows: int, form: str, notes: list[str], first: Json | None = None) -> Json:
    source = {"split": role, "label": label, "rows": rows}
    return {**source, "form": form, "notes": notes, "columns": {}, "first": first or {}}


def read_keyed(
    source: Json,
    names: pa.Array,
    known_from: str,
    scratch: Path,
    options: TextOptions | None = None,
    typed: bool = False,
) -> Keyed:
    """`known_from` is where `names` come from, as in "the edges". If `typed`, a type column is part of the key."""

    def is_header(first: Row, body: list[Row]) -> bool:
        name = next(filter(None, first), "")
        if first[0].lower() in NAME_TITLES:
            return bool(first[0]) or not all(not row[0] for row in body)
        return pc.index(names, pa.scalar(name, names.type)).as_py() < 0 and not is_number(name) and len(first) > 1

    table = open_table(source, options or TextOptions(), is_header, scratch)
    if not table.sample:
        raise InputError(f"{table.label} has no rows. Its first column must hold the names in {known_from}.")
    cells, places = _read_columns(table, names)
    listed = cells.pop(next(iter(cells)))
    if not pc.any(pc.is_in(names, listed.cast(names.type))).as_py():
        raise InputError(
            f"No name in the first column of {table.label} is in {known_from}: it has {listed[0].as_py()!r}, and they "
            f"have {names[0].as_py()!r}. Put the column of names first, spelt as in {known_from}."
        )
    _check_names(table, listed, cells, places, by_type=typed and "type" in cells)
    return Keyed(table, listed, cells, places)


def _read_columns(table: Table, names: pa.Array) -> tuple[dict[str, pa.Array], np.ndarray]:
    header = table.header or [""] * table.width
    used = [index for index in range(table.width) if header[index] or any(row[index] for row in table.sample)]
    is_row_number = all(row[used[0]] in (str(number), str(number + 1)) for number, row in enumerate(table.sample))
    if table.header and len(used) > 1 and not header[used[0]] and is_row_number:
        next_column = pa.array([row[used[1]] for row in table.sample], names.type)
        used = used[pc.mean(pc.is_in(next_column, names)).as_py() > 0.5 :]  # an index that pandas or R wrote
    titles: list[str] = []
    for position, index in enumerate(used):
        title = header[index] or ("name" if position == 0 else "label" if len(used) == 2 else f"label {position}")
        titles.append(f"{title} ({position + 1})" if title in titles else title)
    blocks = list(table.blocks(used))
    columns = {title: pa.concat_arrays([block.columns[i] for block in blocks]) for i, title in enumerate(titles)}
    return columns, np.concatenate([np.asarray(block.places, int) for block in blocks])


def _check_names(table: Table, listed: pa.Array, cells: dict[str, pa.Array], places: np.ndarray, by_type: bool) -> None:
    table.check_filled(listed, places, "the name")
    keys = pc.binary_join_element_wise(cells["type"], listed, "\0") if by_type else listed
    first = pc.index_in(keys, keys)
    for column in cells.values():
        if (index := pc.index(pc.not_equal(column, column.take(first)), True).as_py()) >= 0:
            earlier = f"{table.unit} {places[first[index].as_py()]:,}"
            problem = f"{listed[index].as_py()!r} is also on {earlier}, with other labels. Keep one of the two."
            raise table.fault(places[index], problem)
