"""The questions about an edge list. Each offer says all that the file needs, so that one answer settles it."""

import numpy as np
import pyarrow as pa

from workbench.graphs.worker.readers.bipartite import ONE_TYPE, Types, Usage, as_numbers
from workbench.graphs.worker.readers.columns import Column, Roles, as_choice
from workbench.graphs.worker.readers.layouts import by_rank
from workbench.io.questions import Offer, Question
from workbench.io.worker.table import Table


def question(table: Table, problem: str, offers: list[Offer]) -> Question:
    header = [table.header] if table.header and any(table.column_names) else []
    return Question(problem, offers, header + table.sample)


def describe(table: Table, roles: Roles, types: Types = ONE_TYPE) -> str:
    """Return a layout in words, such as "column 1 is a user, column 2 an item, column 3 a rating"."""
    words = {"head": "where a link starts", "tail": "where it ends", "relation": "the kind of link"}
    words |= {"weight": "its weight", "split": "its split"}
    if types != ONE_TYPE:
        head, tail = (f"{'an' if noun[0] in 'aeio' else 'a'} {noun}" for noun in types)
        words |= {"head": head, "tail": tail, "weight": "a rating or other weight"}
    parts: list[str] = []
    for index, role in sorted((index, role) for role, index in roles.items() if role in words):
        name = table.column_names[index]
        parts.append(f"{repr(name) if name else f'column {index + 1}'} {'' if parts else 'is '}{words[role]}")
    return ", ".join(parts)


def type_offer(table: Table, roles: Roles, types: Types) -> Offer:
    name = table.sample[0][roles["head"]][:20]
    two = f"{types[0]} {name} is not {types[1]} {name}"
    meaning = f"{name} is the same node at either end" if types == ONE_TYPE else two
    return Offer(f"{describe(table, roles, types)}; {meaning}", {"types": types})


def doubts_about_types(table: Table, roles: Roles, columns: dict[int, Column], is_asking: bool = False) -> list[Offer]:
    """Return the offers of types that the sample calls for, if any. For `is_asking`, see `Usage.possible_types`."""
    if "head_type" in roles or not {roles["head"], roles["tail"]} <= columns.keys():
        return []
    head, tail = columns[roles["head"]], columns[roles["tail"]]
    cells = [cell for pair in zip(head.cells, tail.cells, strict=True) if all(pair) for cell in pair]
    numbers = as_numbers(pa.array(cells, pa.string()))
    names, codes = np.unique(np.array(cells, object) if numbers is None else numbers, return_inverse=True)
    usage = Usage(len(names), None if numbers is None else names, [(codes[::2], codes[1::2])])
    possible = usage.possible_types(head.name, tail.name, columns.get(roles.get("weight", -1)), is_asking)
    return [type_offer(table, roles, types) for types in possible] if len(possible) > 1 else []


def layout_offers(table: Table, layouts: list[Roles], columns: dict[int, Column], has_types: bool) -> list[Offer]:
    """Return an offer for each layout, or two where its types are in doubt. The likeliest come first."""

    def offers_of(roles: Roles) -> list[Offer]:
        doubts = [] if has_types else doubts_about_types(table, roles, columns, is_asking=True)
        choice = {"columns": as_choice(table, roles)}
        return [Offer(one.meaning, choice | one.arguments) for one in doubts] or [Offer(describe(table, roles), choice)]

    return by_rank(map(offers_of, layouts), breadth_first=True)
