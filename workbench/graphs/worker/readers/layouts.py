"""Which column of a plain table has which role: by the column names, and else by the usual order.

First the head and the tail are found, and then the roles that each other column may have. A layout is sure only if
both steps leave one choice. Otherwise the values only put the choices in order, for a question.
"""

from itertools import combinations, permutations, product

from workbench.graphs.worker.readers import column_names
from workbench.graphs.worker.readers.columns import ENOUGH_ROWS, Column, Roles
from workbench.io.worker.numbers import is_date

FEW_VALUES = 10  # a column with no more is hardly one of entities, if it may be something else
MOST_PAIRS = 3  # of heads and tails, that are offered
ROW_WORDS = ("edge", "pair", "row", "record")  # as in edge_id

Pair = tuple[Column, Column]  # the head and the tail


def find_layouts(columns: list[Column], named: Roles) -> tuple[list[Roles], bool]:
    """Return the ways to read these columns, the likeliest first, and whether the first is sure.

    named: the roles that the column names give.
    """
    usable = [column for column in columns if _may_hold_entities(column, named)]
    by_name = _named_pairs(columns, usable, named)
    pairs, are_sure = by_name or _pairs_by_order(usable if len(usable) > 1 else columns, named)
    ranked = []
    for position, pair in enumerate(pairs[:MOST_PAIRS]):
        for rank, roles in enumerate(_layouts_with(pair, columns, named, is_pair_named=by_name is not None)):
            ranked.append(((position + rank, position), roles))
    ranked.sort(key=lambda entry: entry[0])
    return [roles for _, roles in ranked], are_sure and len(ranked) == 1


def _may_hold_entities(column: Column, named: Roles) -> bool:
    has_other_role = column.index in (named.get("relation"), named.get("weight"))
    is_described = (column.numbers and column_names.is_measure(column.name)) or column_names.is_time(column.name)
    is_row_id = column.is_unique and column_names.noun_of(column.name) in ROW_WORDS
    return not (
        has_other_role or is_described or is_row_id or column.is_fractional or column.is_patchy or column.is_filler
    )


def _named_pairs(columns: list[Column], usable: list[Column], named: Roles) -> tuple[list[Pair], bool] | None:
    """Return the pairs that the names point to, and whether there is no doubt. Return None if they point to none."""
    by_noun: dict[str, Column] = {}  # an id and its name are one thing, so the first counts
    for column in usable:
        if column_names.names_things(column.name):
            by_noun.setdefault(column_names.noun_of(column.name), column)
    things = list(by_noun.values())
    at = {column.index: column for column in columns}
    if named.get("head") in at and named.get("tail") in at:
        head, tail = at[named["head"]], at[named["tail"]]
        if things and things[0].index < tail.index < head.index and len(head.values) < len(things[0].values) / 2:
            return [(things[0], tail)], True  # in `drug, target, source`, the source is a database
        if len(things) < 2 or not (head.holds_times or head.is_fractional):
            if rivals := _rival_ends((head, tail), usable):
                return [rivals, (head, tail)], False
            return [(head, tail)], True
    twins = [(a, b) for a, b in permutations(usable, 2) if column_names.are_twins(a.name, b.name)]
    pairs = list(combinations(things, 2))
    of_two_kinds = [(a, b) for a, b in pairs if column_names.are_two_kinds(a.name, b.name)]
    if twins and not of_two_kinds:
        most = max(len(head.values) for head, _ in twins)
        twins = [(head, tail) for head, tail in twins if len(head.values) > most / 2]
        return twins, len(twins) == 1
    if of_two_kinds:
        return of_two_kinds, len(of_two_kinds) == 1
    are_the_only_ones = len(things) == 2 and not any(column.counts_rows for column in things)
    return (pairs, True) if are_the_only_ones else None


def _rival_ends(ends: Pair, usable: list[Column]) -> Pair | None:
    """Return two other columns, if `from` and `to` may be a period, or `source` and `target` a channel and a label."""
    others = [column for column in usable if column not in ends]
    if all(end.holds_years or all(map(is_date, end.values)) for end in ends):
        return (others[0], others[1]) if len(others) > 1 else None
    if ends[0].values.isdisjoint(ends[1].values) and min(len(end.values) for end in ends) <= FEW_VALUES:
        return next((p for p in combinations(others, 2) if column_names.are_two_kinds(p[0].name, p[1].name)), None)
    return None


def _pairs_by_order(usable: list[Column], named: Roles) -> tuple[list[Pair], bool]:
    """Return the pairs that may be the head and the tail, the likeliest first, and whether there is no doubt."""
    if len(usable) > 2:
        # Ids may look like times or row numbers, but then another column is like them.
        first, *others = usable
        if not (first.holds_times and any(map(first.is_like, others))):
            others = [column for column in others if not column.holds_times] or others
        is_spare = (first.counts_rows or first.holds_times) and not any(map(first.is_like, others))
        has_rivals = sum(len(column.values) > FEW_VALUES for column in others) > 1
        usable = others if is_spare and has_rivals else [first, *others]
    pairs = list(combinations(usable, 2))
    evident = _evident_pair(usable) if len(usable) > 2 else next(iter(pairs), None)
    if evident:
        head, tail = evident
        is_turned = head.index == named.get("tail") or tail.index == named.get("head")
        return [(tail, head) if is_turned else evident], True
    varied = [(a, b) for a, b in pairs if min(len(a.values), len(b.values)) > FEW_VALUES] or pairs
    return sorted(varied, key=lambda p: (bool(p[0].numbers) != bool(p[1].numbers), not p[0].is_like(p[1]))), False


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
    is_very_few = len(relation.values) <= FEW_VALUES / 2
    joins_many = head.is_like(tail) and min(len(head.values), len(tail.values)) > FEW_VALUES
    if is_very_few and joins_many and not (relation.numbers or tail.numbers):
        return True  # even if a relation is an entity too, as it may be in RDF
    if relation.numbers or relation.is_like(head) or relation.is_like(tail):
        return False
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
    if any(column.numbers and roles == ["relation"] for column, roles in choices.items()):
        # After a triple of numbers, whole numbers that rise or start at 0 may be steps in time, as in ICEWS.
        choices |= {c: [None, "weight"] for c in choices if _may_be_steps(c) and c.index > tail.index}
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
    open_columns = [column for column, roles in choices.items() if any(roles)][:4]
    layouts = []
    for roles in product(*(dict.fromkeys(choices[column]) for column in open_columns)):
        taken = {role: column.index for role, column in zip(roles, open_columns, strict=True) if role}
        if len(taken) == len(roles) - roles.count(None):
            layouts.append(settled | taken)
    return layouts


def _may_be_steps(column: Column) -> bool:
    is_from_zero = column.is_whole and column.numbers[0] == 0 and len(column.numbers) > 1
    return not column.name and (is_from_zero or (column.is_whole and len(column.numbers) > 2 and column.only_rises))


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
    if column_names.has_word(column.name, "title description") and not is_between:
        return [None]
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
