"""Tables that say what their columns are: KONECT's, OpenKE's, Neo4j's and Gephi's."""

import re

from workbench.errors import InputError
from workbench.graphs.worker.readers.column_names import named_roles
from workbench.graphs.worker.readers.formats.reading import UNDIRECTED, EdgeFile, Reading
from workbench.io.worker.numbers import is_number

# Where a pattern allows quotes, commas and semicolons, it is for files that a spreadsheet saved again.
KONECT_KIND = re.compile(r'"?%[\s",;]*(sym|asym|bip)[\s",;]+\w*(weighted|signed|positive|dynamic)', re.IGNORECASE)
KONECT_SIZES = re.compile(r'"?%[\s",;]*(\d{1,18})([\s",;]+\d+){2}[\s",;]*')  # edges, heads and tails
OPENKE_COUNT = re.compile(r'"?(\d{1,18})[",;\t]*')
NEO4J_END = re.compile(r"[^:]*:(START|END)_ID(?:\((.*?)\))?(\{.*\})?", re.IGNORECASE)


def is_konect(file: EdgeFile) -> bool:
    return bool(file.lines and KONECT_KIND.match(file.lines[0]))


def read_konect(file: EdgeFile) -> Reading:
    """The columns are head, tail, and perhaps a weight and a time. Tabs and spaces may be mixed on a line."""
    first, second = [*file.lines, "", ""][:2]
    kind, sizes = KONECT_KIND.match(first.lower()), KONECT_SIZES.fullmatch(second)
    if not kind:
        raise InputError(f"{file.label} does not start like '% sym unweighted', as KONECT's do. Leave format= out.")
    has_other_delimiter = "delimiter" in file.source["options"] or file.starts(".*[,;|]")
    table = file.open(header=False, delimiter=None if has_other_delimiter else " ")
    has_weights = table.width > 2 and file.time != 2 and all(row[2] for row in table.sample)
    return Reading(
        table,
        file.roles(table, {"head": 0, "tail": 1, **({"weight": 2} if has_weights else {})}),
        directed=kind[1] != "sym",
        types=("left", "right") if kind[1] == "bip" else None,
        has_defaults=file.columns is None,
        declared_edges=int(sizes[1]) if sizes else None,
    )


def is_openke(file: EdgeFile) -> bool:
    """Other lists start with a count too, and end in weights. OpenKE's end in relations, which count from 0."""
    if not file.starts(OPENKE_COUNT.pattern + r'\n("?\d+"?([ \t,;]+|\n|$)){3}(?<![ \t,;])'):
        return False
    (count,), *rows = (re.findall(r"\d+", line) for line in file.body)
    return "2id" in file.label or (int(count) >= len(rows) and any(row[-1:] == ["0"] for row in rows))


def read_openke(file: EdgeFile) -> Reading:
    count = OPENKE_COUNT.fullmatch(file.body[0]) if file.body else None
    if not count:
        raise InputError(f"{file.label} does not start with a count of triples, as OpenKE's do. Leave format= out.")
    table = file.open(header=False, skip_lines=file.lines.index(file.body[0]) + 1)
    if table.sample and table.width != 3:
        raise InputError(f"{file.label} does not have OpenKE's three columns. Leave format= out.")
    return Reading(table, file.roles(table, {"head": 0, "tail": 1, "relation": 2}), declared_edges=int(count[1]))


def read_neo4j(file: EdgeFile) -> Reading:
    """Ids count within the space that their column names in brackets, and each space becomes a type."""
    table = file.open(header=True)
    usual, spaces = {}, {}
    for index, column_name in enumerate(table.header or []):
        name, _, kind = column_name.lower().partition(":")
        if end := NEO4J_END.fullmatch(column_name):
            usual["head" if end[1].upper() == "START" else "tail"], spaces[index] = index, end[2]
        elif kind == "type" or name == "weight":
            usual.setdefault("relation" if kind == "type" else "weight", index)
    if not {"head", "tail"} <= usual.keys():
        raise InputError(f'{file.label} lacks a column :START_ID or :END_ID. For other tables, pass format="table".')
    roles = file.roles(table, usual)
    has_spaces = any(spaces.values()) and {roles["head"], roles["tail"]} <= spaces.keys()
    types = (spaces[roles["head"]] or "node", spaces[roles["tail"]] or "node") if has_spaces else None
    return Reading(table, roles, directed=True, types=types)


def gephi_column(file: EdgeFile) -> int | None:
    """Return the position of the column `Type`, if it says of each edge whether it is directed."""
    table = file.table
    if table.sample and {"head", "tail"} <= named_roles(table.header or []).keys():
        for index, name in enumerate(table.header or []):
            if name.lower() == "type" and {row[index].lower() for row in table.sample} <= {"directed", UNDIRECTED}:
                return index
    return None


def read_gephi(file: EdgeFile) -> Reading:
    """`Type` gives each edge's direction. `Label` is its relation, unless it is a caption that few edges share."""
    table, direction = file.table, gephi_column(file)
    if direction is None:
        raise InputError(f"{file.label} lacks Gephi's columns Source, Target and Type. Leave format= out.")
    header = list(table.header or [])
    for index, name in enumerate(header):
        values = {row[index] for row in table.sample}
        is_caption = "" in values or len(values) > len(table.sample) / 2 or all(map(is_number, values))
        if index == direction or values == {""} or (is_caption and is_relation_name(name)):
            header[index] = "unused"
    return Reading(table, file.roles(table, named_roles(header)) | {"direction": direction})


def is_relation_name(name: str) -> bool:
    return "relation" in named_roles([name, "unused"])
