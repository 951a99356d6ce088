"""Read a table of nodes: the first column names them, and the others label them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.files import Json
from workbench.units import counted
from workbench.worker.graphs.edge_lists import TYPE_DIGITS, EdgeListReader
from workbench.worker.tables.dialect import is_number
from workbench.worker.tables.opening import open_table
from workbench.worker.tables.table import Row, Table

NAME_TITLES = {"", "id", "name", "node", "entity", "key", "node_id", "nodeid"}


def read_labels(source: Json, reader: EdgeListReader, scratch: Path) -> dict[str, pa.Array]:
    """Label columns in the order of the reader's vocabulary, to which nodes without edges are added."""
    names, _ = reader.names_and_types()

    def is_header(first: Row, body: list[Row]) -> bool:
        name = next(filter(None, first), "")
        if first[0].lower() in NAME_TITLES:
            return bool(first[0]) or not all(not row[0] for row in body)
        return pc.index(names, pa.scalar(name, names.type)).as_py() < 0 and not is_number(name) and len(first) > 1

    options = replace(reader.text_options, header=None, delimiter=None)
    table = open_table(source, options, is_header, scratch)
    if not table.sample:
        raise InputError(f"{table.label} lists no nodes. Its first column must hold their names.")
    cells, places = _read_columns(table, names)
    listed = cells.pop(next(iter(cells)))
    if not pc.any(pc.is_in(names, listed.cast(names.type))).as_py():
        raise InputError(
            f"No name in the first column of {table.label} is in the edges: it has {listed[0].as_py()!r}, and they "
            f"have {names[0].as_py()!r}. Put the column that names the nodes first, spelt as in the edges."
        )
    _check_names(table, listed, cells, places, by_type=len(reader.type_names) > 1 and "type" in cells)
    before = len(names)
    rows, notes = _rows_of_entities(reader, listed, cells), table.notes()
    if added := len(reader.entities.names) - before:
        notes.append(f"kept {counted(added, 'node')} with no edges")
    if rows.null_count:
        notes.append(f"has no row for {counted(rows.null_count, 'entity', 'entities')}")
    if (unplaced := len(pc.unique(listed)) - len(pc.unique(rows.drop_null()))) > 0:
        notes.append(f"left out {counted(unplaced, 'node')} with no edges, whose type is unknown")
    form = f"{table.form}, {'with a' if table.header else 'no'} header"
    facts = {"split": "nodes", "label": table.label, "rows": len(listed), "form": form, "notes": notes}
    reader.files.append({**facts, "columns": {}, "first": {"name": listed[0].as_py()}})
    reader.doubts += table.doubts()
    return {title: pc.if_else(pc.equal(column, ""), None, column).take(rows) for title, column in cells.items()}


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
    if (empty := pc.index(listed, "").as_py()) >= 0:
        raise table.fault(places[empty], "the name is empty. Fill it in, or remove the row.")
    keys = pc.binary_join_element_wise(cells["type"], listed, "\0") if by_type else listed
    first = pc.index_in(keys, keys)
    for column in cells.values():
        if (index := pc.index(pc.not_equal(column, column.take(first)), True).as_py()) >= 0:
            earlier = f"{table.unit} {places[first[index].as_py()]:,}"
            problem = f"{listed[index].as_py()!r} is also on {earlier}, with other labels. Keep one of the two."
            raise table.fault(places[index], problem)


def _rows_of_entities(reader: EdgeListReader, listed: pa.Array, cells: dict[str, pa.Array]) -> pa.Array:
    """For each entity, its row in the table or null. A `type` column tells same-named entities apart."""
    if len(reader.type_names) > 1:
        types = pc.index_in(cells["type"], pa.array(reader.type_names)) if "type" in cells else None
        if types is None or types.null_count:
            names, _ = reader.names_and_types()
            return pc.index_in(names, listed.cast(names.type))
        del cells["type"]
        prefixes = pa.array([f"{number:0{TYPE_DIGITS}}" for number in range(len(reader.type_names))])
        listed = pc.binary_join_element_wise(prefixes.take(types.to_numpy()), listed, "")
    reader.entities.encode(listed)
    return pc.index_in(reader.entities.names, listed.cast(pa.large_string()))
