"""The offers of a question about an edge list. Each says all that the file needs, so that one answer settles it."""

from workbench.data.layout import DEFAULT_TYPE
from workbench.graphs.worker.readers import bipartite, column_names
from workbench.graphs.worker.readers.columns import Column, Roles, as_choice
from workbench.io.questions import Offer
from workbench.io.worker.table import Row, Table

UNNAMED_TYPES = ("user", "item")
ONE_TYPE = (DEFAULT_TYPE, DEFAULT_TYPE)


def top_rows(table: Table) -> list[Row]:
    """Return the rows that a question shows."""
    return [table.header, *table.sample[:3]] if table.header and any(table.column_names) else table.sample[:4]


def describe(table: Table, roles: Roles, types: tuple[str, str] | None = None) -> str:
    """Return a layout in words, such as "column 1 is a user, column 2 an item, column 3 a rating"."""
    words = {"head": "where a link starts", "tail": "where it ends", "relation": "the kind of link"}
    words |= {"weight": "its weight", "split": "its split"}
    if types and types != ONE_TYPE:
        head, tail = (f"{'an' if noun[0] in 'aeio' else 'a'} {noun}" for noun in types)
        words |= {"head": head, "tail": tail, "weight": "a rating or other weight"}
    parts: list[str] = []
    for index, role in sorted((index, role) for role, index in roles.items() if role in words):
        name = table.column_names[index]
        parts.append(f"{repr(name) if name else f'column {index + 1}'} {'' if parts else 'is '}{words[role]}")
    return ", ".join(parts)


def type_offers(table: Table, roles: Roles, verdict: bipartite.Verdict) -> list[Offer]:
    """Return the offers of one type and of two, the likelier first."""
    names = table.column_names
    types = column_names.nouns_of(names[roles["head"]], names[roles["tail"]]) or UNNAMED_TYPES
    example = table.sample[0][roles["head"]][:20]
    two = f"{describe(table, roles, types)}; {types[0]} {example} is not {types[1]} {example}"
    one = f"{describe(table, roles)}; {example} is the same node at either end"
    offers = [Offer(two, {"types": types}), Offer(one, {"types": ONE_TYPE})]
    return offers if verdict.endswith("two") else offers[::-1]


def doubts_about_types(table: Table, roles: Roles, columns: dict[int, Column], is_asking: bool = False) -> list[Offer]:
    """Return the offers of types that the sample calls for, if any.

    is_asking: the roles are asked about, so two types are also offered for unnamed numbers that merely allow them.
    """
    if "head_type" in roles or not {roles["head"], roles["tail"]} <= columns.keys():
        return []
    head, tail = columns[roles["head"]], columns[roles["tail"]]
    usage = bipartite.Usage.of_sample(head, tail)
    verdict = bipartite.judge(usage, head.name, tail.name, are_rated(roles, columns))
    is_open = is_asking and not head.name and usage.numbers is not None and usage.num_shared > 0
    if verdict.startswith("probably") or (is_open and not usage.obeys_a_rule(2 * bipartite.TELLING)):
        return type_offers(table, roles, verdict)
    return []


def are_rated(roles: Roles, columns: dict[int, Column]) -> bool:
    """Return whether an unnamed column of weights looks like ratings."""
    weights = columns.get(roles.get("weight", -1))
    return weights is not None and not weights.name and weights.holds_ratings


def layout_offers(table: Table, layouts: list[Roles], columns: dict[int, Column], has_types: bool) -> list[Offer]:
    """Return an offer for each layout, or two where its types are in doubt. The likeliest come first."""
    ranked = []
    for position, roles in enumerate(layouts):
        doubts = [] if has_types else doubts_about_types(table, roles, columns, is_asking=True)
        for rank, offer in enumerate(doubts or [Offer(describe(table, roles), {})]):
            arguments = {"columns": as_choice(table, roles), **offer.arguments}
            ranked.append(((position + rank, rank), Offer(offer.meaning, arguments)))
    return [offer for _, offer in sorted(ranked, key=lambda entry: entry[0])]
