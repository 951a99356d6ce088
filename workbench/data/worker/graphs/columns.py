"""Decide whether an edge list has a header, and which of its columns is which."""

import re

from workbench.data.worker.tables.dialect import is_number
from workbench.data.worker.tables.table import Row, Table
from workbench.errors import InputError, suggest

ROLES = ("head", "relation", "tail", "weight")
WORDS = {
    "head": "head source src from subject subj lhs left start origin",
    "relation": "relation rel relationship predicate pred property type interaction label edge kind",
    "tail": "tail target dst dest destination to object obj rhs right end",
    "weight": "weight weights",
}
LETTERS = {"h": "head", "s": "head", "r": "relation", "p": "relation", "t": "tail", "o": "tail", "w": "weight"}
PAIRED = re.compile(r"(node|vertex|entity|gene|protein|user|drug|word|id)([12ab])")
MISSING_WORDS = {"na", "n/a", "nan", "null", "none", "inf"}

Choice = list[str | int | None] | dict[str, str | int] | None


def named_roles(header: Row) -> dict[str, int]:
    """The columns whose names say what they are. Of several names for a role, the one listed first wins."""
    names = [re.sub(r"[\W_]", "", name.lower()) for name in header]
    if all(name in LETTERS for name in names if name):
        return {LETTERS[name]: index for index, name in enumerate(names) if name}
    stems = [re.sub(r"^(node|entity|edge)(?=.{2})|(?<=.{2})(node|entity|type)?(ids?|name)?$", "", n) for n in names]
    roles = {}
    for role, words in WORDS.items():
        matches = (among.index(word) for among in (names, stems) for word in words.split() if word in among)
        for index in matches:
            if role == "relation" or not names[index].endswith("type"):  # head_type is not the head
                roles[role] = index
                break
    for index, name in enumerate(names):
        if paired := PAIRED.fullmatch(name):
            roles.setdefault("head" if paired[2] in "1a" else "tail", index)
    return roles


def is_header(first: Row, body: list[Row], chosen: Choice = None) -> bool:
    cells = [cell for cell in first if cell]
    wanted = list(chosen.values() if isinstance(chosen, dict) else chosen or ())
    if any(name in cells for name in wanted):
        return True
    if len(cells) < 2 or any(is_number(cell) or cell.lower() in MISSING_WORDS for cell in cells):
        return cells == [str(index) for index in range(len(cells))] and not first[0]  # pandas' own names
    values = {cell for row in body if row != first for cell in row}
    if {"head", "tail"} <= named_roles(first).keys():
        stems = {paired[1] for cell in cells if (paired := PAIRED.fullmatch(cell.lower()))}
        continues_series = any(value.lower().startswith(stem) for stem in stems for value in values)
        return not continues_series and not values.issuperset(cells) and (len(cells[0]) > 1 or values.isdisjoint(cells))
    numbered = (all(is_number(row[i]) for row in body if i < len(row)) for i, cell in enumerate(first) if cell)
    return len(body) >= 2 and values.isdisjoint(cells) and (any(numbered) or not first[0])


def assign_roles(table: Table, chosen: Choice) -> dict[str, int]:
    """The column of each role: as the user chose, else as the header says, else by position and content."""
    if chosen is not None:
        return _chosen_roles(table, chosen)
    rows = table.sample or [table.header or []]
    used = [index for index in range(table.width) if any(row[index] for row in rows)]
    if table.header:
        used = [index for index in used if table.header[index] and not table.header[index].startswith("Unnamed: ")]
    roles = named_roles(table.header or [])
    if {"head", "tail"} <= roles.keys():
        rest = [index for index in used if index not in roles.values()]
        if len(used) == 3 and rest and roles["head"] < rest[0] < roles["tail"]:
            roles["relation"] = rest[0]
        return {role: index for role, index in roles.items() if index in used or role in ("head", "tail")}
    if len(used) < 2:
        raise InputError(
            f"{table.label} has one column, as in {rows[0]!r}, and an edge needs two. If its fields are "
            "separated by something unusual, pass delimiter=."
        )
    return _roles_by_content(table, used, roles)


def _roles_by_content(table: Table, used: list[int], named: dict[str, int]) -> dict[str, int]:
    known = {role: index for role, index in named.items() if role in ("relation", "weight")}
    ends = [index for index in used if index not in known.values()]
    if len(ends) == 2:
        ends.sort(key=lambda index: index == named.get("tail") or (index != named.get("head", index)))
        return {"head": ends[0], "tail": ends[1], **known}
    values = [{row[index] for row in table.sample} for index in used]
    numeric = [all(is_number(value) for value in column if value) for column in values]
    if len(used) == 4 and numeric[3] and len(values[1]) <= min(len(values[0]), len(values[2])) and not numeric[1]:
        return dict(zip(ROLES, used, strict=True))
    if len(used) != 3:
        raise _ambiguous(table, f"has {len(used)} columns, and their roles are not clear", ["head", "tail"], used)
    first, middle, last = values
    middle_is_entity = len(middle & first) > len(last & first) or len(middle) > 3 * len(last) + 5
    has_fractions = numeric[2] and not all(value.isdigit() for value in last)
    if numeric[2] and not numeric[1] and not numeric[0]:
        is_weight = bool(middle & first) or (has_fractions and len(middle) > len(table.sample) / 4) or middle_is_entity
    else:
        is_weight = has_fractions and numeric[1]
    if is_weight or (has_fractions and middle_is_entity):
        return dict(zip(("head", "tail", "weight"), used, strict=True))
    clearly = len(middle & first) > max(2 * len(last & first), len(middle) / 4) and len(middle) > len(last)
    if all(numeric) and not (len(middle) < min(len(first), len(last)) / 2 or len(middle) == 1):
        raise _ambiguous(table, "has three columns of whole numbers", ["head", "tail", "weight"], used)
    if clearly or len(middle) > 10 * len(last) + 50:
        raise _ambiguous(table, "seems to have entities in its second column", ["head", "tail", "relation"], used)
    if len(middle & last) > max(2 * len(first & last), len(middle) / 4) and len(middle) > len(first):
        raise _ambiguous(table, "seems to have relations in its first column", ["relation", "head", "tail"], used)
    return dict(zip(("head", "relation", "tail"), used, strict=True))


def _ambiguous(table: Table, problem: str, likely: list[str], used: list[int]) -> InputError:
    if table.header:
        example = repr({role: table.header[index] for role, index in zip(likely, used, strict=False)})
    else:
        example = repr([dict(zip(used, likely, strict=False)).get(index) for index in range(table.width)])
    return InputError(
        f"{table.label} {problem}, as in {table.header or table.sample[0]!r}. Say which column is which, for "
        f"example columns={example}. The roles are head, relation, tail and weight."
    )


def _chosen_roles(table: Table, chosen: list[str | int | None] | dict[str, str | int]) -> dict[str, int]:
    if isinstance(chosen, list):
        if all(role is None or role in ROLES for role in chosen):
            is_names = table.header and len(chosen) != table.width and set(chosen) <= set(table.header)
            chosen = {str(role): str(role) if is_names else index for index, role in enumerate(chosen) if role}
        elif 2 <= len(chosen) <= 4 and None not in chosen:
            order = ("head", "tail") if len(chosen) == 2 else ROLES
            chosen = {role: name for role, name in zip(order, chosen, strict=False) if name is not None}
        else:
            raise InputError(f"columns={chosen!r} must list roles (head, relation, tail, weight) or None.")
    if not {"head", "tail"} <= chosen.keys() <= set(ROLES):
        raise InputError(f"columns= needs head and tail, and may have relation and weight. It has {list(chosen)}.")
    roles = {role: _position(table, column) for role, column in chosen.items()}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"columns={chosen!r} gives one column two roles.")
    return roles


def _position(table: Table, column: str | int) -> int:
    if isinstance(column, int):
        if not 0 <= column < table.width:
            raise InputError(f"columns= asks for column {column}, counted from 0, and {table.label} has {table.width}.")
        return column
    names = table.header or (table.sample[0] if table.sample else [])
    if not table.header or column not in names:
        raise InputError(f"{table.label} has no column {column!r}. {suggest(column, [*names, *ROLES])}")
    return names.index(column)
