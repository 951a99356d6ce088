"""Join the table of `nodes=` to the entities of an edge list. Its nodes that have no edges become entities too."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError, suggest
from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.edge_lists import EdgeListReader
from workbench.io.source import Source
from workbench.io.worker.joins import Join, Known, SideRows, numbers_as_names
from workbench.io.worker.labels import labels_of
from workbench.io.worker.totals import is_sum, is_total_name
from workbench.units import counted

FEWEST_FEATURES = 20  # unnamed columns of numbers, for those to be no labels


class NodeTable(NamedTuple):
    labels: dict[str, pa.Array]  # each with a value, or null, for every entity of the reader
    rows: pa.Array  # the row of each entity, or null
    num_rows: int
    key_name: str  # of the column that names the nodes, if it has a name


def read_nodes(source: Source, reader: EdgeListReader, scratch: Path) -> NodeTable:
    """Join the table, add its other nodes to the reader's entities, and add its account to the reader's files."""
    known = _entities_of(reader)
    side = SideRows(source, known, scratch)
    joined = _join(side)
    key_name = "" if joined.key is None else side.header[joined.key]
    notes = []
    if (classes := class_column(side)) is not None:
        notes.append(f"left out {counted(len(joined.columns) - 1, 'column')} of numbers, which features= can take")
        joined.columns = {"label": classes}
    if _ends_with_totals(joined):
        notes.append(f"left out the row {joined.keys[-1].as_py()!r}")
        joined.keys = joined.keys[:-1]
        joined.types = None if joined.types is None else joined.types[:-1]
    if not reader.is_prefixed:
        reader.entities.encode(joined.keys)
    elif joined.types is not None:  # only a row with a type can be a node that has no edges
        types = pc.index_in(joined.types, pa.array(reader.schema.type_names))
        reader.encode_typed(joined.keys.filter(types.is_valid()), types.drop_null().to_numpy())
    entities = _entities_of(reader)
    rows = joined.rows_of(entities.names, entities.types)

    if entities.types is not None and len(rows.drop_null().unique()) < len(rows) - rows.null_count:
        type_name = _described_type(key_name, source["label"], reader.schema.type_names)
        rows = pc.if_else(pc.equal(entities.types, type_name), rows, None)
        notes.append(f"describes the type {type_name!r}")
    if len(entities.names) > len(known.names):
        notes.append(f"kept {counted(len(entities.names) - len(known.names), 'node')} with no edges")
    if rows.null_count:
        notes.append(f"has no row for {counted(rows.null_count, 'entity', 'entities')}")
    num_unplaced = 0 if entities.types is None else len(joined.keys.unique()) - len(rows.drop_null().unique())
    if num_unplaced > 0:
        notes.append(f"left out {counted(num_unplaced, 'node')} with no edges, whose type is unknown")
    reader.files.append(joined.account("nodes", notes))
    return NodeTable(labels_of(joined, rows), rows, len(joined.keys), key_name)


def class_column(side: SideRows) -> int | None:
    """Return the last column of a table like cora.content: with no header, it has a name, many numbers and a class."""
    *numbers, last = side.used[1:] or side.used
    is_wide = not side.table.header and len(numbers) >= FEWEST_FEATURES
    return last if is_wide and side.is_text(last) and not any(map(side.is_text, numbers)) else None


def _entities_of(reader: EdgeListReader) -> Known:
    names, types = reader.names_and_types()
    return Known(names, "node", pa.array(reader.schema.type_names).take(types) if reader.is_prefixed else None)


def _join(side: SideRows) -> Join:
    """Join by the key. Only nodes that are numbered, from 0 or from 1, can take the rows in order."""
    key, names = side.find_key(), side.known.names
    are_numbered = side.known.types is None and pc.all(pc.ascii_is_decimal(names)).as_py()
    if not are_numbered or (side.is_key_given and key is not None):
        return side.join(key)
    start = 0 if pc.index(names, "0").as_py() >= 0 else 1
    in_order, one_off = numbers_as_names(len(side), start), numbers_as_names(len(side), 1 - start)
    if side.is_key_given:
        return side.join_in_order(in_order)
    fits_only_in_order = side.known.count_in(in_order) == len(names) > side.known.count_in(one_off)
    if key is not None and fits_only_in_order and side.keys(key).cast(pa.string()).equals(one_off):
        problem = f"The edges number the nodes from {start}, and {side.table.label} numbers them from {1 - start}."
        raise side.question(problem, [side.order_offer(f"the nodes' numbers, from {start}"), side.key_offer(key)])
    return side.join(key)


def _ends_with_totals(joined: Join) -> bool:
    """Return whether the last row is called Total or the like, has no edges, and sums a column of numbers."""
    name = joined.keys[-1].as_py()
    if not is_total_name(name) or joined.side.known.has(name):
        return False
    for column in joined.labels().values():
        with suppress(pa.ArrowInvalid):  # it has text
            numbers = column.cast(pa.float64()).fill_null(0).to_numpy()
            if is_sum(numbers[-1:], numbers[:-1].sum()):
                return True
    return False


def _described_type(key_name: str, label: str, type_names: list[str]) -> str:
    """Return the type that the name of the key column, or else of the file, says the table is about."""
    for name in (key_name, label.partition(".")[0]):
        exact = [type_ for type_ in type_names if type_.lower() in (name.lower(), column_names.noun_of(name))]
        fitting = exact or [type_ for type_ in type_names if column_names.are_one_kind(type_, name)]
        if len(fitting) == 1:
            return fitting[0]
    raise InputError(
        f"Several types share names that {label} lists, and it does not say which it describes. If that is one type, "
        f"give its first column that type's name. {suggest('', type_names)} Otherwise add a column 'type'."
    )
