"""Which column of a plain table has which role: by the column names, and else by the usual order.

First the head and the tail are found, and then the roles that each other column may have. A layout is sure only if
both steps leave one choice. Otherwise the values only put the choices in order, for a question.
"""

from itertools import combinations, islice, permutations, product
from typing import NamedTuple

from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.columns import ENOUGH_ROWS, Column, Roles

FEW_VALUES = 10  # a column with no more is hardly one of entities, if it may be something else
MOST_PAIRS = 3  # of heads and tails, that are offered

Pair = tuple[Column, Column]  # the head and the tail


class Layouts(NamedTuple):
    candidates: list[Roles]  # the likeliest first
    is_sure: bool


def find_layouts(columns: list[Column], named: Roles) -> Layouts:
    """Return the ways to read these columns. `named` has the roles that their names give."""
    by_name = _named_pairs(columns, named)
    pairs, are_sure = by_name or _pairs_by_order(columns, named)
    ranked = []
    for position, pair in enumerate(pairs[:MOST_PAIRS]):
        for rank, roles in enumerate(_layouts_with(pair, columns, named, is_pair_named=by_name is not None)):
            ranked.append(((position + rank, position), roles))
    ranked.sort(key=lambda entry: entry[0])
    return Layouts([roles for _, roles in ranked], are_sure and len(ranked) == 1)


def _may_hold_entities(column: Column, named: Roles) -> bool:
    has_other_role = column.index in (named.get("relation"), named.get("weight"))
    is_described = column_names.is_measure(column.name) or column_names.is_time(column.name)
    return not (has_other_role or is_described or column.is_fractional or column.is_patchy or column.is_filler)


def _named_pairs(columns: list[Column], named: Roles) -> tuple[list[Pair], bool] | None:
    """Return the pairs that the names point to, and whether there is no doubt. Return None if they point to none."""
    usable = [column for column in columns if _may_hold_entities(column, named)]
    things = [column for column in usable if column_names.names_things(column.name) and not _is_row_id(column, usable)]
    at = {column.index: column for column in columns}
    if named.get("head") in at and named.get("tail") in at:
        head, tail = at[named["head"]], at[named["tail"]]
        if things[:1] and things[0].index < tail.index < head.index and _is_provenance(head, tail, things[0]):
            return [(things[0], tail)], True
        if head.is_like(tail) or len(things) < 2 or not (head.holds_times or head.is_fractional):
            return [(head, tail)], True
    twins = [(a, b) for a, b in permutations(usable, 2) if column_names.are_twins(a.name, b.name)]
    twins = [pair for pair in twins if not pair[0].holds_times or column_names.names_things(pair[0].name)] or twins
    if twins:
        twins.sort(key=lambda pair: -len(pair[0].values | pair[1].values))
        most = len(twins[0][0].values | twins[0][1].values)
        twins = [(a, b) for a, b in twins if len(a.values | b.values) > most / 2]
        return twins, len(twins) == 1 and (len(things) < 2 or twins[0][0].is_like(twins[0][1]) or twins[0][0] in things)
    # An id and its name are one thing, so only the first column of each noun counts.
    things = sorted({column_names.noun_of(c.name): c for c in reversed(things)}.values(), key=lambda c: c.index)
    pairs = list(combinations(things, 2))
    pairs.sort(key=lambda pair: not column_names.are_two_kinds(pair[0].name, pair[1].name))
    of_two_kinds = [pair for pair in pairs if column_names.are_two_kinds(pair[0].name, pair[1].name)]
    if of_two_kinds or (
        len(pairs) == 1 and not any(a.is_like(b) for a, b in combinations(usable, 2) if b not in things)
    ):
        return (of_two_kinds[:1], True) if len(of_two_kinds) == 1 else (pairs, len(pairs) == 1)
    return None


def _is_provenance(source: Column, target: Column, before: Column) -> bool:
    """Return whether `source` says where a row came from, as in `drug, target, source`."""
    return not source.is_like(target) and len(before.values) > 2 * len(source.values)


def _is_row_id(column: Column, others: list[Column]) -> bool:
    """Return whether a column only tells the rows apart, as `order_id` does beside a customer and a product."""
    is_numbering = column.counts_rows or (column.is_unique and len(column.cells) >= ENOUGH_ROWS)
    repeating = [other for other in others if not other.is_unique and not other.holds_times]
    repeating = [c for c in repeating if len(c.values) > FEW_VALUES or column_names.names_things(c.name)]
    return is_numbering and len(repeating) >= 2 and not any(map(column.is_like, set(others) - {column}))


def _pairs_by_order(columns: list[Column], named: Roles) -> tuple[list[Pair], bool]:
    """Return the pairs that may be the head and the tail, the likeliest first, and whether there is no doubt."""
    usable = [column for column in columns if _may_hold_entities(column, named)]
    if len(usable) < 2:
        return list(combinations(columns, 2)), len(columns) == 2
    # Long ids look like times, so a column of times is set aside only after two others.
    usable = usable[:2] + [
        c for c in usable[2:] if not c.holds_times or (usable[0].holds_times and c.is_like(usable[0]))
    ]
    while len(usable) > 2 and (spare := [column for column in usable if _is_spare(column, usable)]):
        usable.remove(spare[-1])
    evident = (usable[0], usable[1]) if len(usable) == 2 else _evident_pair(usable)
    if evident:
        head, tail = evident
        is_turned = head.index == named.get("tail") or tail.index == named.get("head")
        return [(tail, head) if is_turned else evident], True

    def unlikeliness(pair: Pair) -> tuple[bool, bool, bool]:
        has_few = min(len(column.values) for column in pair) <= FEW_VALUES < max(len(c.values) for c in usable)
        return has_few, bool(pair[0].numbers) != bool(pair[1].numbers), not pair[0].is_like(pair[1])

    pairs = sorted(combinations(usable, 2), key=unlikeliness)
    return [pair for pair in pairs if unlikeliness(pair)[0] == unlikeliness(pairs[0])[0]], False


def _is_spare(column: Column, usable: list[Column]) -> bool:
    """Return whether a column numbers the rows or has their times, while others look more like entities."""
    others = [other for other in usable if other is not column]
    has_rivals = sum(len(other.values) > FEW_VALUES or not other.numbers for other in others) >= 2
    is_like_another = any(map(column.is_like, others))
    return (column.counts_rows or column.holds_times) and has_rivals and not is_like_another and column is usable[0]


def _evident_pair(usable: list[Column]) -> Pair | None:
    """Return the head and the tail among three or more columns, if the values leave no doubt."""
    first, second, third = usable[:3]
    has_enough_rows = len(first.cells) >= ENOUGH_ROWS
    alike = [(a, b) for a, b in combinations(usable, 2) if a.is_like(b)]
    if len(alike) == 1:
        head, tail = alike[0]
        before = [column for column in usable if column.index < tail.index and column is not head]
        is_usual = head is first and (third.numbers if tail is second else tail is third and not second.numbers)
        if head.numbers and any(2 * len(c.values) >= min(len(head.values), len(tail.values)) for c in before):
            return None
        if is_usual or has_enough_rows:
            return head, tail
    if len(usable) > 4 or (len(usable) == 4 and not usable[3].numbers):
        return None
    if _fits_usual_order(first, second, third, has_enough_rows):
        return first, third
    return _bipartite_pair(first, second, third) if has_enough_rows and not alike else None


def _fits_usual_order(head: Column, relation: Column, tail: Column, has_enough_rows: bool) -> bool:
    """Return whether nothing contradicts head, relation, tail. Relations are few, and are not names of entities."""
    if len(relation.values) == 1:
        return True
    if relation.numbers or relation.is_like(head) or relation.is_like(tail):
        return False
    is_very_few = len(relation.values) <= FEW_VALUES / 2
    if tail.numbers:  # which may be weights, unless they are also heads
        is_varied = len(tail.values) > FEW_VALUES or not has_enough_rows
        return is_very_few and is_varied and not head.values.isdisjoint(tail.values)
    return is_very_few or not has_enough_rows or len(relation.values) <= min(len(head.values), len(tail.values))


def _bipartite_pair(first: Column, second: Column, third: Column) -> Pair | None:
    """Return two columns of entities that share no names, if the other plainly holds weights or relations."""
    fewest, middle, most = sorted((first, second, third), key=lambda column: len(column.values))
    if third.numbers and len(second.values) > FEW_VALUES and (len(first.values) > FEW_VALUES or not second.numbers):
        may_be_relation = first.numbers and second is fewest and 2 * len(second.values) < len(most.values)
        return None if may_be_relation else (first, second)
    is_far_fewer = len(fewest.values) <= FEW_VALUES < len(middle.values) >= 3 * len(fewest.values)
    if is_far_fewer and not fewest.numbers and fewest is not second:
        return (second, third) if fewest is first else (first, second)
    return None


def _layouts_with(pair: Pair, columns: list[Column], named: Roles, is_pair_named: bool) -> list[Roles]:
    """Return each way to give the other columns their roles, the likeliest first."""
    head, tail = pair
    others = [column for column in columns if column not in pair]
    settled = {"head": head.index, "tail": tail.index}
    for column in others:
        is_caption = column.is_unique and len(column.cells) >= ENOUGH_ROWS and column.index > tail.index
        if column.index == named.get("weight"):
            settled["weight"] = column.index
        elif column.index == named.get("relation") and not _is_flag(column) and not is_caption:
            settled["relation"] = column.index
    choices = {c: _possible_roles(c, pair, named) for c in others if c.index not in settled.values()}
    if any(column.holds_times for column in others):  # as MovieLens has them
        choices |= {c: ["weight"] for c in choices if c.holds_ratings and c.index == tail.index + 1 and not c.name}
    for role in ("relation", "weight"):
        rivals = [column for column, roles in choices.items() if role in roles]
        measures = [column for column in rivals if column_names.is_measure(column.name)]
        # A name that says the role beats those that do not, and several unknown names are mere attributes.
        for column in rivals:
            if role in settled or (is_pair_named and column not in measures and len(rivals) > 1):
                choices[column] = [other for other in choices[column] if other != role] or [None]
    layouts = _combinations(settled, choices)
    return layouts or _combinations(settled, {column: [*roles, None] for column, roles in choices.items()})


def _combinations(settled: Roles, choices: dict[Column, list[str | None]]) -> list[Roles]:
    """Return the layouts in which each column takes one of its choices, and no role is taken twice."""
    open_columns = [column for column, roles in choices.items() if any(roles)][:6]
    layouts = []
    for roles in product(*(dict.fromkeys(choices[column]) for column in open_columns)):
        taken = {role: column.index for role, column in zip(roles, open_columns, strict=True) if role}
        if len(taken) == len(roles) - roles.count(None):
            layouts.append(settled | taken)
    return list(islice(layouts, 8))


def _is_flag(column: Column) -> bool:
    """Return whether a column may mark links with 1, and pairs that are not linked with 0."""
    return column.name.lower() == "label" and column.numbers == [0, 1]


def _possible_roles(column: Column, pair: Pair, named: Roles) -> list[str | None]:
    """Return the roles that a column beside the head and tail may have, the likeliest first. None is no role."""
    is_between = pair[0].index < column.index < pair[1].index
    if column_names.is_measure(column.name):
        return ["weight"] if column.numbers else [None] if column.is_patchy else ["relation", None]
    if _is_flag(column):
        return ["weight", "relation"]
    is_attribute = column_names.has_word(column.name, f"{column_names.ATTRIBUTE_WORDS} p q")
    is_described = column_names.is_time(column.name) or column_names.names_things(column.name)
    if is_described or column.holds_times or column.counts_rows or column.is_patchy:
        return [None]
    if column.numbers:
        return [None] if is_attribute else _roles_of_numbers(column, pair)
    if column.is_filler:
        return ["relation" if is_between else None]
    repeats = len(column.values) <= len(column.cells) / 2 or len(column.cells) < ENOUGH_ROWS
    if not column.name:
        return ["relation"] if is_between or repeats else [None, "relation"]
    if (is_between and pair[1].index - pair[0].index == 2 and not is_attribute) or column.index == named.get("head"):
        return ["relation"]
    return ["relation", None] if repeats and len(column.values) > 1 else [None]


def _roles_of_numbers(column: Column, pair: Pair) -> list[str | None]:
    """Return the roles that a column of numbers may have, where its name does not say."""
    head, tail = pair
    if column.may_hold_times:
        return [None, "weight"]
    if column.is_fractional or (column.numbers == [1] and column.index > tail.index):
        return ["weight"]
    if column.index < tail.index:
        is_few = 2 * len(column.values) < min(len(head.values), len(tail.values)) or len(column.values) == 1
        return ["relation"] if is_few and column.index > head.index else ["relation", "weight"]
    is_consecutive = len(column.numbers) > 0.7 * (column.numbers[-1] - column.numbers[0] + 1)
    if len(column.numbers) == 1 and len(column.cells) >= ENOUGH_ROWS:
        return [None, "weight"]
    if column.numbers[0] <= 0 and (is_consecutive or (head.numbers and tail.numbers)):  # as relations are numbered
        return ["relation", "weight"] if is_consecutive else ["weight", "relation"]
    if head.numbers and tail.numbers and (is_consecutive or len(column.values) <= FEW_VALUES):
        return ["weight", "relation"]
    return ["weight"]
