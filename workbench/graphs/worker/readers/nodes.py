"""Join a table of nodes to an edge list: the first column names them, and the others label them."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError, suggest
from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.edge_lists import TYPE_DIGITS, EdgeListReader
from workbench.io.worker.keyed import Keyed, read_keyed
from workbench.store.files import Json
from workbench.units import counted


def read_nodes(source: Json, reader: EdgeListReader, scratch: Path) -> tuple[Keyed, pa.Array]:
    """The table, and the row of each name in the reader's vocabulary, to which nodes without edges are added."""
    names, _ = reader.names_and_types()
    options = replace(reader.text_options, header=None, delimiter=None, is_adjustable=False)
    nodes = read_keyed(source, names, "the edges", scratch, options, typed=reader.is_prefixed)
    rows = _rows_of_entities(reader, nodes.listed, nodes.cells)
    notes: list[str] = []
    if len(pc.unique(rows.drop_null())) < len(rows) - rows.null_count:
        rows = _for_one_type(reader, nodes, rows, notes)
    if added := len(reader.entities.names) - len(names):
        notes.append(f"kept {counted(added, 'node')} with no edges")
    if rows.null_count:
        notes.append(f"has no row for {counted(rows.null_count, 'entity', 'entities')}")
    if (unplaced := len(pc.unique(nodes.listed)) - len(pc.unique(rows.drop_null()))) > 0:
        notes.append(f"left out {counted(unplaced, 'node')} with no edges, whose type is unknown")
    reader.files.append(nodes.account("nodes", notes))
    reader.warnings += nodes.table.warnings()
    return nodes, rows


def _for_one_type(reader: EdgeListReader, nodes: Keyed, rows: pa.Array, notes: list[str]) -> pa.Array:
    """Some rows fit entities of several types. The title of the names, or of the file, may say which is meant."""
    type_names, label = reader.schema.type_names, nodes.table.label
    for title in (nodes.title, label.partition(".")[0]):
        exact = [name for name in type_names if name.lower() in (title.lower(), column_names.noun_of(title))]
        if len(fitting := exact or [name for name in type_names if column_names.are_one_kind(name, title)]) == 1:
            notes.append(f"describes the type {fitting[0]!r}")
            return pc.if_else(reader.names_and_types()[1] == type_names.index(fitting[0]), rows, None)
    raise InputError(
        f"Several types share names that {label} lists, and it does not say which it describes. If that is one type, "
        f"give its first column that type's name as a title. {suggest('', type_names)} Otherwise add a column 'type'."
    )


def _rows_of_entities(reader: EdgeListReader, listed: pa.Array, cells: dict[str, pa.Array]) -> pa.Array:
    """For each entity, its row in the table or null. A `type` column tells same-named entities apart."""
    if reader.is_prefixed:
        type_names = reader.schema.type_names
        types = pc.index_in(cells["type"], pa.array(type_names)) if "type" in cells else None
        if types is None or types.null_count:
            names, _ = reader.names_and_types()
            return pc.index_in(names, listed.cast(names.type))
        del cells["type"]
        prefixes = pa.array([f"{number:0{TYPE_DIGITS}}" for number in range(len(type_names))])
        listed = pc.binary_join_element_wise(prefixes.take(types.to_numpy()), listed, "")
    reader.entities.encode(listed)
    return pc.index_in(reader.entities.names, listed.cast(pa.large_string()))
