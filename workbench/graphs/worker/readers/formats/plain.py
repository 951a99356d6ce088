"""A table that does not say what it is: its roles come from `columns=`, its column names or the usual order."""

import re

import pyarrow as pa

from workbench.errors import InputError
from workbench.graphs.worker.readers import column_names, offers
from workbench.graphs.worker.readers.columns import Column, Roles, chosen_roles, sampled_columns
from workbench.graphs.worker.readers.formats import lists
from workbench.graphs.worker.readers.formats.matrices import could_be_matrix
from workbench.graphs.worker.readers.formats.reading import EdgeFile, Reading
from workbench.graphs.worker.readers.layouts import find_layouts
from workbench.io.missing import is_missing
from workbench.io.questions import Offer, Question
from workbench.io.worker import splits
from workbench.io.worker.typed_tables import TypedTable

LARGEST_WEIGHT = 3.4e38  # of a float32
ATTRIBUTES = f"{column_names.MEANINGS['label']} {column_names.MEANINGS['attribute']}".split()
AS_MATRIX = Offer("an adjacency matrix: each number that is not 0 links its row to its column", {"format": "matrix"})
AS_ADJACENCY_LIST = Offer("an adjacency list: the first name on a line links to each other", {"format": "adjlist"})
AS_SIF = Offer("SIF: a name, a relation, and the names that it links to", {"format": "sif"})


def read_plain(file: EdgeFile) -> Reading:
    table = file.table
    if not table.sample:
        return Reading(table, {})
    if misfits := table.misfits():
        raise _ragged(file, misfits)
    columns = sampled_columns(table)
    if (time := file.time_column(table)) is not None and time in columns:
        columns[time].role, columns[time].meaning, columns[time].holds_times = "", "time", True
    if file.columns is None:
        roles = _detected_roles(file, columns)
    else:
        roles = chosen_roles(table, file.columns)
        is_listed_in_full = isinstance(file.columns, list) and None in file.columns
        if not file.has_held_out and not is_listed_in_full:
            roles = _split_role([column for column in columns.values() if column.index not in roles.values()]) | roles
    if _has_nested_end(file, roles):
        raise InputError(
            f"{table.label} has lists where the heads or the tails should be. Give a row for each edge, as "
            "DataFrame.explode makes them, or networkx.from_dict_of_lists(neighbors)."
        )
    reading = Reading(table, roles | _type_roles(file, roles, columns), columns=columns)
    if column_names.are_two_kinds(*reading.end_names) and "head_type" not in reading.roles:
        reading.types = column_names.nouns_of(*reading.end_names)
    if file.lines and re.match(r"#\s*undirected graph", file.lines[0], re.IGNORECASE):  # as SNAP's files say
        reading.directed = False
    reading.is_plain = file.source.get("form") != "NetworkX graph"
    return reading


def _has_nested_end(file: EdgeFile, roles: Roles) -> bool:
    table = file.table
    return isinstance(table, TypedTable) and any(pa.types.is_nested(table.types[roles[e]]) for e in ("head", "tail"))


def _detected_roles(file: EdgeFile, columns: dict[int, Column]) -> Roles:
    """Return the roles, or raise a Question if they are in doubt."""
    table, earlier = file.table, file.earlier
    split = _split_role(list(columns.values()))
    set_aside = {*split.values(), *(column_names.type_columns(table.column_names) or ())}
    if table.has_index and (len(columns) > 2 or table.has_row_numbers):
        set_aside.add(0)
    content = [column for column in columns.values() if column.index not in set_aside]
    if file.source.get("form") == "NetworkX graph":  # other attributes have no role
        content = [column for column in content if column.role or column.meaning in ("amount", "size")]
    layouts, is_sure = find_layouts(content)
    if not layouts:
        raise InputError(
            f"{table.label} has one column, as in {table.sample[0]!r:.200}, and an edge needs two. If its fields are "
            "separated by something unusual, pass delimiter=."
        )
    roles, head, tail = layouts[0] | split, columns[layouts[0]["head"]], columns[layouts[0]["tail"]]
    # A later file with the same columns follows the first, unless its own values plainly show the head and tail.
    if earlier and earlier.is_plain and earlier.table.column_names == table.column_names:
        is_evident = is_sure and not head.name and head.has_enough_rows and head.is_like(tail)
        if not is_evident or {earlier.roles["head"], earlier.roles["tail"]} == {head.index, tail.index}:
            return {role: index for role, index in earlier.roles.items() if not role.endswith("_type")} | split
    are_names = file.format or file.source.get("form") == "NetworkX graph"
    is_of_nodes = len(content) > 2 and _may_be_node_table(content[0], head, tail)
    if not (are_names or is_of_nodes or _has_nested_end(file, roles)):
        lists.check_single_names(table.label, head, tail)
    if doubt := _doubt(file, head, tail, content, is_sure):
        raise offers.question(table, f"{table.label} {doubt}", _offers(file, [one | split for one in layouts], columns))
    if earlier and column_names.are_turned([head.name, tail.name], earlier.end_names):
        return roles | {"head": tail.index, "tail": head.index}
    return roles


def _split_role(columns: list[Column]) -> Roles:
    """Find the column that says train, valid or test. If it has no other value, its name must say so too."""
    for column in columns:
        words = {value.lower() for value in column.values}
        is_named = column_names.has_word(column.name, "split set subset partition fold")
        if words <= splits.WORDS.keys() and (is_named or any(word.startswith("train") for word in words)):
            return {"split": column.index}
    return {}


def _type_roles(file: EdgeFile, roles: Roles, columns: dict[int, Column]) -> Roles:
    """Find the columns like `head_type` and `tail_type`, unless the types are settled otherwise."""
    typed = column_names.type_columns(file.table.column_names)
    if not typed or file.has_types or (file.earlier and "head_type" not in file.earlier.roles):
        return {}
    if any(index in roles.values() or index not in columns or "" in columns[index].cells for index in typed):
        return {}
    head_type, tail_type = sorted(typed, reverse=roles["head"] > roles["tail"])
    return {"head_type": head_type, "tail_type": tail_type}


def _doubt(file: EdgeFile, head: Column, tail: Column, content: list[Column], is_sure: bool) -> str | None:
    """Return a reason to ask about the table, as the rest of a sentence about it."""
    if _may_be_matrix(file, head, tail):
        return "may be an adjacency matrix, or a list of edges."
    if _may_be_node_table(content[0], head, tail):
        return f"looks like a table of nodes, with a row for each {content[0].name!r}. Pass it as nodes=, beside edges."
    for column in content:
        if column.meaning == "split" and not column.is_varied and column not in (head, tail):
            return (
                f"has a column {column.name!r} that may hold a split. To follow it, call it 'split' and write train, "
                "valid or test in it. Each offer reads all rows as training edges."
            )
    unclear = f"has {len(content)} columns, and their roles are not clear. Say which is which with columns=."
    return None if is_sure else unclear


def _may_be_matrix(file: EdgeFile, head: Column, tail: Column) -> bool:
    is_named = column_names.is_column_name(tail.name) or column_names.are_twins(head.name, tail.name)
    patterns = [re.sub(r"\d+", "0", name) for name in file.table.column_names]
    is_in_series = patterns.count(patterns[tail.index]) > 2  # item1 and item2 are no twins beside item3
    return (is_in_series or not is_named) and could_be_matrix(file.table)


def _may_be_node_table(first: Column, head: Column, tail: Column) -> bool:
    """Return whether each row describes another thing, as under `id, label` or `movieId, title`."""
    is_key = column_names.noun_of(first.name) in ("", *column_names.NODE_WORDS.split())
    if not first.name or not first.is_unique or column_names.are_twins(head.name, tail.name):
        return False
    has_attribute = any(end.name.lower() in ATTRIBUTES for end in {head, tail} - {first})
    is_keyed = is_key and head is first and not head.is_like(tail) and tail.meaning != "thing"
    return (has_attribute or is_keyed) if len(first.cells) > 4 else (has_attribute and is_keyed)


def _offers(file: EdgeFile, layouts: list[Roles], columns: dict[int, Column]) -> list[Offer]:
    table, readable = file.table, []
    for roles in layouts:
        kept = {role: index for role, index in roles.items() if _can_be_read_as(role, columns[index])}
        kept |= _type_roles(file, kept, columns)
        if kept not in readable:
            readable.append(kept)
    found = offers.layout_offers(table, readable, columns, file.has_types)
    head, tail = (columns[layouts[0][end]] for end in ("head", "tail"))
    if _may_be_matrix(file, head, tail):
        found.insert(0 if table.width > 3 or len(table.sample) <= 3 else 3, AS_MATRIX)
    first, *others = columns.values()
    is_like_lists = len(others) > 1 and not any(first.values.isdisjoint(column.values) for column in others[:2])
    if is_like_lists and first.is_unique and file.lines and not table.header:
        found.insert(0 if others[-1].is_patchy or all(map(first.is_like, others)) else 3, _list_offers(file)[0])
    return found


def _can_be_read_as(role: str, column: Column) -> bool:
    if role != "weight":
        return role != "relation" or "" not in column.cells
    is_complete = bool(column.numbers) and not any(map(is_missing, column.cells))
    return is_complete and column.numbers[0] >= 0 and 0 < column.numbers[-1] <= LARGEST_WEIGHT


def _list_offers(file: EdgeFile) -> list[Offer]:
    rows = [row for row in lists.first_rows(file) if len(row) > 1]
    seconds = {row[1] for row in rows}
    others = {cell for row in rows for cell in (row[0], *row[2:])}
    may_be_sif = all(len(row) > 2 for row in rows) and seconds.isdisjoint(others)
    return [AS_SIF, AS_ADJACENCY_LIST] if may_be_sif else [AS_ADJACENCY_LIST]


def _ragged(file: EdgeFile, misfits: list[InputError]) -> InputError:
    """Return the error for rows of other lengths. If they are many, it offers the formats that have such rows."""
    if file.columns is not None or len(misfits) < max(2, len(file.table.sample) / 10) or not file.lines:
        return misfits[0]
    problem = f"{misfits[0]} Many lines differ in length, as those of an adjacency list do."
    return Question(problem, _list_offers(file), lists.first_rows(file))
