"""The roles of an edge list's columns as the user chose them, or as their titles and order usually have them."""

from workbench.errors import InputError, suggest
from workbench.graphs.worker.readers.column_names import named_roles, titles_of
from workbench.graphs.worker.readers.evidence import Roles
from workbench.io.worker.dialect import is_number
from workbench.io.worker.table import Table

ROLES = ("head", "relation", "tail", "weight")

Choice = list[str | int | None] | dict[str, str | int] | None


def as_choice(table: Table, roles: Roles) -> Choice:
    """What to pass as `columns=` for these roles."""
    titles, by_column = titles_of(table), {roles[role]: role for role in ROLES if role in roles}
    if all(titles[index] and titles.count(titles[index]) == 1 for index in by_column):
        return {role: titles[index] for index, role in by_column.items()}
    if table.width > 8:
        return {role: index for index, role in by_column.items()}
    return [by_column.get(index) for index in range(table.width)]


def usual_roles(table: Table, used: list[int]) -> Roles | None:
    """The reading that titles and order give, if any. Programs rely on it, so it stands unless it is clearly wrong."""
    named = named_roles(table.header or [])
    if {"head", "tail"} <= named.keys():
        rest = [index for index in used if index not in named.values()]
        if len(used) == 3 and rest and named["head"] < rest[0] < named["tail"]:
            named["relation"] = rest[0]
        return {role: index for role, index in named.items() if index in used or role in ("head", "tail")}
    known = {role: index for role, index in named.items() if role in ("relation", "weight")}
    ends = [index for index in used if index not in known.values()]
    if len(ends) == 2:
        ends.sort(key=lambda index: index == named.get("tail") or (index != named.get("head", index)))
        return {"head": ends[0], "tail": ends[1], **known}
    order = _usual_order([{row[index] for row in table.sample} for index in used], len(table.sample))
    return dict(zip(order, used, strict=True)) if order else None


def _usual_order(values: list[set[str]], rows: int) -> tuple[str, ...] | None:
    numeric = [all(is_number(value) for value in column if value) for column in values]
    if len(values) == 4 and numeric[3] and len(values[1]) <= min(len(values[0]), len(values[2])) and not numeric[1]:
        return ROLES
    if len(values) != 3:
        return None
    first, middle, last = values
    middle_is_entity = len(middle & first) > len(last & first) or len(middle) > 3 * len(last) + 5
    has_fractions = numeric[2] and not all(value.isdigit() for value in last)
    if numeric[2] and not numeric[1] and not numeric[0]:
        is_weight = bool(middle & first) or (has_fractions and len(middle) > rows / 4) or middle_is_entity
    else:
        is_weight = has_fractions and numeric[1]
    if is_weight or (has_fractions and middle_is_entity):
        return "head", "tail", "weight"
    are_ids = all(numeric) and not (len(middle) < min(len(first), len(last)) / 2 or len(middle) == 1)
    joins_first = len(middle & first) > max(2 * len(last & first), len(middle) / 4) and len(middle) > len(last)
    joins_last = len(middle & last) > max(2 * len(first & last), len(middle) / 4) and len(middle) > len(first)
    return None if are_ids or joins_first or joins_last or len(middle) > 10 * len(last) + 50 else ROLES[:3]


def chosen_roles(table: Table, chosen: list[str | int | None] | dict[str, str | int]) -> Roles:
    if isinstance(chosen, list):
        if all(role is None or role in ROLES for role in chosen):
            is_names = table.header and len(chosen) != table.width and set(chosen) <= set(table.header)
            chosen = {str(role): str(role) if is_names else index for index, role in enumerate(chosen) if role}
        elif {"head", "tail"} <= set(chosen) and not set(chosen) & set(table.header or []):
            stray = next(role for role in chosen if role is not None and role not in ROLES)
            raise InputError(f"{stray!r} in columns= is no role (head, relation, tail, weight). Put None in its place.")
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
