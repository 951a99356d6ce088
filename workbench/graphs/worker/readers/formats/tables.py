"""Tables that say what their columns are: KONECT's, OpenKE's, Neo4j's and Gephi's."""

import re

from workbench.errors import InputError
from workbench.graphs.worker.readers.column_names import named_roles
from workbench.graphs.worker.readers.columns import Column
from workbench.graphs.worker.readers.formats.reading import UNDIRECTED, Reading, Source
from workbench.io.worker.dialect import SPACES
from workbench.io.worker.table import Row, Table

_KONECT = re.compile(r'"?%[\s",;]*(sym|asym|bip)[\s",;]+\w*(weighted|signed|positive|dynamic)', re.IGNORECASE)
_NEO4J_END = re.compile(r"[^:]*:(START|END)_ID(?:\((.*?)\))?(\{.*\})?", re.IGNORECASE)


def is_konect(source: Source) -> bool:
    return bool(source.lines and _KONECT.match(source.lines[0]))


def read_konect(source: Source) -> Reading:
    """From, to, and perhaps a weight and a time. Tabs and spaces may be mixed on a line."""
    if not source.lines or not (declared := _KONECT.match(source.lines[0])):
        raise InputError(f"{source.label} does not start like '% sym unweighted', as KONECT's do. Leave format= out.")
    delimiter = source.options.delimiter or (None if source.starts(".*[,;|]") else SPACES)
    table, kind = source.open(header=False, delimiter=delimiter), declared[1].lower()
    has_weights = table.width > 2 and all(row[2] for row in table.sample)
    roles = source.roles(table, {"head": 0, "tail": 1, **({"weight": 2} if has_weights else {})})
    sides = ("left", "right") if kind == "bip" else None
    return Reading(table, roles, directed=kind != "sym", types=sides, has_defaults=source.columns is None)


def is_openke(source: Source) -> bool:
    """Other lists start with a count too, and end in weights. These number their relations from 0."""
    if not source.starts(r'"?\d+[",;\t]*\n("?\d+"?([ \t,;]+|\n|$)){3}(?<![ \t,;])'):
        return False
    count, *rows = (re.findall(r"\d+", line) for line in source.body)
    is_counted = int(count[0]) == len(rows) or (int(count[0]) > len(rows) and len(rows) > 2000)
    return "2id" in source.label or (is_counted and any(row[-1:] == ["0"] for row in rows))


def read_openke(source: Source) -> Reading:
    if not (count := source.body and re.match(r'"?(\d+)[",;\t]*$', source.body[0])):
        raise InputError(f"{source.label} does not start with a count of triples, as OpenKE's do. Leave format= out.")
    table = source.open(header=False, skip_lines=source.lines.index(source.body[0]) + 1)
    if table.sample and table.width != 3:
        raise InputError(f"{source.label} does not have OpenKE's three columns. Leave format= out.")
    return Reading(table, source.roles(table, {"head": 0, "tail": 1, "relation": 2}), declared_edges=int(count[1]))


def _neo4j_ends(header: Row) -> dict[str, tuple[int, str | None]]:
    found = ((index, _NEO4J_END.fullmatch(title)) for index, title in enumerate(header))
    return {end[1].upper(): (index, end[2]) for index, end in found if end}


def is_neo4j(source: Source) -> bool:
    return any(":START_ID" in line.upper() for line in source.body[:10])


def read_neo4j(source: Source) -> Reading:
    """Ids count within the space that is named in brackets."""
    table = source.open(header=True)
    if len(ends := _neo4j_ends(header := table.header or [])) < 2:
        raise InputError(f'{source.label} lacks a column :START_ID or :END_ID. For other tables, pass format="table".')
    (head, head_space), (tail, tail_space) = ends["START"], ends["END"]
    own = {"head": head, "tail": tail}
    for index, (name, _, kind) in enumerate(title.lower().partition(":") for title in header):
        if kind == "type" or name == "weight":
            own.setdefault("relation" if kind == "type" else "weight", index)
    roles, spaces = source.roles(table, own), {head: head_space or "node", tail: tail_space or "node"}
    has_spaces = (head_space or tail_space) and {roles["head"], roles["tail"]} == {head, tail}
    sides = (spaces[roles["head"]], spaces[roles["tail"]]) if has_spaces else None
    return Reading(table, roles, directed=True, types=sides)


def _direction_column(table: Table) -> int | None:
    for index, title in enumerate(table.header or []):
        if title.lower() == "type" and {row[index].lower() for row in table.sample} <= {"directed", UNDIRECTED}:
            return index
    return None


def is_gephi(source: Source) -> bool:
    has_ends = {"head", "tail"} <= named_roles(source.table.header or []).keys()
    return has_ends and bool(source.table.sample) and _direction_column(source.table) is not None


def read_gephi(source: Source) -> Reading:
    """`Type` gives each edge's direction. `Label` is its relation, unless it is a caption that few edges share."""
    table = source.table
    if not is_gephi(source) or (direction := _direction_column(table)) is None:
        raise InputError(f"{source.label} lacks Gephi's columns Source, Target and Type. Leave format= out.")
    header = list(table.header or [])
    for index, title in enumerate(header):
        column, role = Column(index, title, [row[index] for row in table.sample]), named_roles([title, "_x"])
        is_unfit = "relation" in role and (
            "" in column.cells or len(column.values) > max(20, len(column.cells) / 2) or column.numbers
        )
        header[index] = "unused" if index == direction or is_unfit or not column.values else title
    return Reading(table, source.roles(table, named_roles(header)) | {"direction": direction})
