"""Which column of a plain table has which role: by the column names, and else by the usual order.

First the head and the tail are found, and then the roles that each other column may have. A table is read only if
that leaves one layout. Otherwise the values put the layouts in order, for a question.
"""

import re
from collections.abc import Iterable
from itertools import combinations, permutations, product
from typing import TypeVar

from workbench.graphs.worker.readers.column_names import are_twins, are_two_kinds, has_word, is_plural, kind_of, noun_of
from workbench.graphs.worker.readers.columns import ENOUGH_ROWS, FEW_VALUES, Column, Roles

MOST_PAIRS = 3  # of heads and tails, that are offered
ROW_WORDS = ("edge", "pair", "row", "record")  # as in edge_id

T = TypeVar("T")
Pair = tuple[Column, Column]  # the head and the tail
Choices = dict[Column, list[str | None]]  # the roles that each column may have, the likeliest first. None is no role


def find_layouts(columns: list[Column]) -> tuple[list[Roles], bool]:
    """Return the ways to read these columns, the likeliest first, and whether the first is sure."""
    usable = list(filter(_may_be_end, columns))
    by_name = _pairs_by_name(columns, usable)
    usable = _without_counters(usable) if len(usable) > 1 else columns
    found = by_name or _pair_by_order(usable)
    pairs = found or _likely_pairs(usable)
    if not any(head.role or head.is_like(tail) for head, tail in found):
        pairs = list(dict.fromkeys(_hierarchies(columns) + pairs))
    layouts = by_rank(_layouts_with(pair, columns, is_pair_named=bool(by_name)) for pair in pairs[:MOST_PAIRS])
    return layouts, bool(found) and len(layouts) == 1


def by_rank(rankings: Iterable[list[T]], breadth_first: bool = False) -> list[T]:
    """Merge lists that are in order of likelihood, as the items of each are. `breadth_first` decides ties."""
    ranked = [(position, rank, item) for position, items in enumerate(rankings) for rank, item in enumerate(items)]
    ranked.sort(key=lambda entry: (entry[0] + entry[1], entry[1] if breadth_first else 0))
    return [item for *_, item in ranked]


def _may_be_end(column: Column) -> bool:
    is_measure = column.is_fractional or (bool(column.numbers) and column.meaning in ("amount", "size"))
    is_named_otherwise = column.role in ("relation", "weight") or column.meaning == "time"
    is_row_id = column.is_unique and noun_of(column.name) in ROW_WORDS
    is_blank = column.is_filler or (column.is_patchy and not kind_of(column.name))
    return not (is_measure or is_named_otherwise or is_row_id or is_blank)


def _pairs_by_name(columns: list[Column], usable: list[Column]) -> list[Pair]:
    """Return the pairs that the names point to: as `source` and `target` do, or twins, or nouns for things."""
    by_noun: dict[str, Column] = {}  # an id and its name are one thing, so the first counts
    for column in usable:
        if column.meaning == "thing":
            by_noun.setdefault(noun_of(column.name), column)
    things = list(by_noun.values())
    pairs = list(combinations(things, 2))
    of_two_kinds = [(a, b) for a, b in pairs if are_two_kinds(a.name, b.name) and not (a.is_patchy or b.is_patchy)]

    named = {column.role: column for column in columns}
    if "head" in named and "tail" in named:
        head, tail = ends = named["head"], named["tail"]
        others = [column for column in usable if column not in ends]
        if things and things[0].index < tail.index < head.index and len(head.values) < len(things[0].values) / 2:
            return [(things[0], tail)]  # in `drug, target, source`, the source is a database
        if not (pairs and (head.holds_times or head.is_fractional)):
            if len(others) > 1 and all(end.holds_years or end.holds_times for end in ends):
                return [(others[0], others[1]), ends]  # `from` and `to` may be a period
            may_be_labels = head.values.isdisjoint(tail.values) and not (head.is_varied and tail.is_varied)
            return [*of_two_kinds[:1], ends] if may_be_labels else [ends]

    twins = [(a, b) for a, b in permutations(usable, 2) if are_twins(a.name, b.name)]
    most = max((len(head.values) for head, _ in twins), default=0)
    twins = [(head, tail) for head, tail in twins if len(head.values) > most / 2]
    are_the_only_ones = len(pairs) == 1 and not any(thing.counts_rows for thing in things)
    return of_two_kinds or twins or (pairs if are_the_only_ones and not _may_have_row_id(pairs[0], usable) else [])


def _hierarchies(columns: list[Column]) -> list[Pair]:
    """Return the pairs in which a row names another row by its key, as under `id, name, parent_id`."""
    above = [column for column in columns[1:] if has_word(column.name, "parent manager boss supervisor")]
    keys = [key for key in columns[:1] if key.is_unique]
    return [(key, up) for key, up in product(keys, above) if 2 * len(up.values & key.values) > len(up.values)]


def _without_counters(usable: list[Column]) -> list[Column]:
    """Leave out times, and row numbers in front. Ids may look like either, but then another column is like them."""
    first, *others = usable
    if not (first.holds_times and any(map(first.is_like, others))):
        others = [column for column in others if not column.holds_times] or others
    is_counter = (first.counts_rows or first.holds_times) and not any(map(first.is_like, others))
    return others if is_counter and sum(column.is_varied for column in others) > 1 else [first, *others]


def _pair_by_order(usable: list[Column]) -> list[Pair]:
    """Return the head and the tail if the values leave no doubt, and else nothing."""
    pair = _evident_pair(usable) if len(usable) > 2 else next(combinations(usable, 2), None)
    if not pair or _may_have_row_id(pair, usable):
        return []
    return [pair[::-1] if pair[0].role == "tail" or pair[1].role == "head" else pair]


def _evident_pair(usable: list[Column]) -> Pair | None:
    """Among three or more columns, find the two that share names, or else the ends in one of the usual orders."""
    first, second, third, *rest = usable
    alike = [(a, b) for a, b in combinations(usable, 2) if a.is_like(b)]
    if len(alike) == 1:
        head, tail = alike[0]
        before = [column for column in usable if column.index < tail.index and column is not head]
        if head.numbers and any(2 * len(c.values) >= min(len(head.values), len(tail.values)) for c in before):
            return None
        is_usual = head is first and (third.numbers if tail is second else tail is third and not second.numbers)
        if is_usual or first.has_enough_rows:
            return head, tail
    if len(rest) > 1 or (rest and not rest[0].numbers):
        return None
    if _is_triple(first, second, third):
        return first, third
    if alike or not first.has_enough_rows:
        return None
    # Two columns that share no names are the ends, if the other plainly holds weights or relations.
    fewest, middle, most = sorted((first, second, third), key=lambda column: len(column.values))
    if third.numbers and second.is_varied and (first.is_varied or not second.numbers):
        may_be_relation = first.numbers and second is fewest and 2 * len(second.values) < len(most.values)
        return None if may_be_relation else (first, second)
    is_far_fewer = not fewest.is_varied and len(middle.values) > max(FEW_VALUES, 3 * len(fewest.values) - 1)
    if is_far_fewer and not fewest.numbers and fewest is not second:
        return (second, third) if fewest is first else (first, second)
    return None


def _is_triple(head: Column, relation: Column, tail: Column) -> bool:
    """Return whether nothing contradicts head, relation, tail. Relations are few, and are not names of entities."""
    is_very_few = len(relation.values) <= FEW_VALUES / 2
    if len(relation.values) == 1:
        return True
    if relation.numbers:
        return False
    if tail.numbers:  # which may be weights, unless they are also heads
        is_varied = tail.is_varied or not tail.has_enough_rows
        return is_very_few and is_varied and not relation.is_like(head) and not head.values.isdisjoint(tail.values)
    if relation.is_like(head) or relation.is_like(tail):  # as it may be in RDF
        return is_very_few and head.is_like(tail) and head.is_varied and tail.is_varied
    is_fewest = not head.has_enough_rows or len(relation.values) <= min(len(head.values), len(tail.values))
    return is_very_few or (is_fewest and not relation.name)


def _may_have_row_id(pair: Pair, usable: list[Column]) -> bool:
    """Return whether one end may only name the rows, as the id of an order does, and two other columns be the ends."""
    (head, tail), most = pair, max(len(end.values) for end in pair)
    if sum(len(column.values) > 1 for column in usable) < 3:
        return False
    if head.name:
        return most > max(4, 0.9 * len(head.cells)) and head.values.isdisjoint(tail.values)
    # In a sample of a large knowledge graph all heads may differ, but they look like its tails.
    head_shapes, tail_shapes = ({re.sub(r"\d+", "0", value) for value in end.values} for end in pair)
    return head.has_enough_rows and most == len(head.cells) and head_shapes.isdisjoint(tail_shapes)


def _likely_pairs(usable: list[Column]) -> list[Pair]:
    """Return the pairs to offer. Ends are varied, neither follows from the other, and they are named for things."""

    def oddity(pair: Pair) -> tuple[int, ...]:
        a, b = pair
        one_follows = len(set(zip(a.cells, b.cells, strict=True))) == max(len(set(a.cells)), len(set(b.cells)))
        naming = sum((end.meaning == "thing") + bool(kind_of(end.name)) for end in pair)
        is_odd = one_follows and not a.is_like(b) and (a.has_enough_rows or not naming)
        return is_odd, -naming, bool(a.numbers) != bool(b.numbers), not a.is_like(b)

    pairs = [(b, a) if kind_of(b.name) == "user" != kind_of(a.name) else (a, b) for a, b in combinations(usable, 2)]
    return sorted([(a, b) for a, b in pairs if a.is_varied and b.is_varied] or pairs, key=oddity)


def _layouts_with(pair: Pair, columns: list[Column], is_pair_named: bool) -> list[Roles]:
    """Return each way to give the other columns their roles, the likeliest first."""
    choices: Choices = {column: _possible_roles(column, pair, columns) for column in columns if column not in pair}
    for role in ("relation", "weight"):
        # A name that says the role beats those that do not, and several unknown names are mere attributes.
        rivals = [column for column, roles in choices.items() if role in roles]
        named = [column for column in rivals if column.role == role and choices[column] == [role]]
        amounts = [column for column in rivals if column.meaning == "amount"]
        if named or (is_pair_named and len(rivals) > 1) or (amounts and role == "weight"):
            for column in set(rivals).difference(named or amounts):
                choices[column] = [other for other in choices[column] if other != role] or [None]
    layouts = _combinations(choices) or _combinations({column: [*roles, None] for column, roles in choices.items()})
    return [{"head": pair[0].index, "tail": pair[1].index} | roles for roles in layouts]


def _combinations(choices: Choices) -> list[Roles]:
    """Return the layouts in which each column takes one of its choices, and no role is taken twice."""
    open_columns = sorted((column for column in choices if any(choices[column])), key=lambda c: not c.role)[:4]
    layouts = []
    for roles in product(*(dict.fromkeys(choices[column]) for column in open_columns)):
        taken = {role: column.index for role, column in zip(roles, open_columns, strict=True) if role}
        if len(taken) == len(roles) - roles.count(None):
            layouts.append(taken)
    return layouts


def _possible_roles(column: Column, pair: Pair, columns: list[Column]) -> list[str | None]:
    """Return the roles that a column beside the head and the tail may have, by its name and else by its values."""
    head, tail = pair
    is_between = head.index < column.index < tail.index
    all_differ = column.is_unique and column.has_enough_rows  # as ids and captions do, unlike relations
    if column.name.lower() == "label" and column.numbers == [0, 1]:  # 0 may mark the pairs that are not linked
        return ["weight", "relation"]
    if column.role == "weight" or (column.role == "relation" and not (all_differ and column.index > tail.index)):
        return [column.role]
    if column.meaning == "amount" and not column.holds_times:
        if column.numbers:
            return [None, "weight"] if _describes_an_end(column, pair) else ["weight"]
        has_units = column.is_varied and all(re.search(r"\d", value) for value in column.values)  # as "$1,234.50" has
        return [None] if column.is_patchy else [None, "relation"] if has_units else ["relation", None]
    has_no_role = column.meaning not in (("", "size") if column.numbers else ("", "size", "label"))
    if has_no_role or column.holds_times or column.counts_rows or column.is_patchy:
        return [None]
    if column.numbers:
        is_rating = column.holds_ratings and column.index == tail.index + 1  # and then a time, as in MovieLens
        roles = _roles_of_numbers(column, pair)
        if re.fullmatch(r"(?i)(.?|col|column)[ _]?\d*", column.name):  # a name such as `x` or `V3` is none
            return ["weight"] if is_rating and any(other.holds_times for other in columns[2:]) else roles
        roles = [*roles, None] if "weight" in roles else roles  # its name would have to say that it is a weight
        return sorted(roles, key=lambda role: role == "relation" and is_plural(column.name))  # `votes` are counted
    if column.is_filler:
        return ["relation" if is_between else None]
    repeats = len(column.values) <= len(column.cells) / 2 or not column.has_enough_rows
    if not column.name:
        return ["relation"] if repeats or (is_between and not all_differ) else [None, "relation"]
    if column.role == "head" or (is_between and tail.index - head.index == 2 and not (column.meaning or all_differ)):
        return ["relation"]
    if not repeats or len(column.values) < 2:
        return [None]
    return [None, "relation"] if column.is_unique and column.meaning else ["relation", None]


def _describes_an_end(column: Column, pair: Pair) -> bool:
    """Return whether a column is the same in all edges of each head, or of each tail, as a film's mean rating is."""
    num_edges = len(set(zip(pair[0].cells, pair[1].cells, strict=True)))
    repeated = [end for end in pair if num_edges - len(end.values) >= FEW_VALUES]
    return len(column.values) > 3 and any(
        len(set(zip(end.cells, column.cells, strict=True))) == len(set(end.cells)) for end in repeated
    )


def _roles_of_numbers(column: Column, pair: Pair) -> list[str | None]:
    """Return the roles that the values of a column of numbers allow."""
    head, tail = pair
    numbers, are_ends_numbers = column.numbers, bool(head.numbers and tail.numbers)
    may_be_steps = column.only_rises and len(numbers) > 2 and numbers[-1] > 1  # in time, as in a log
    is_long_log = may_be_steps and len(numbers) >= ENOUGH_ROWS
    may_be_row_id = column.is_whole and column.is_unique and column.is_varied and column.index < tail.index
    if column.meaning == "size" or column.holds_years or is_long_log or may_be_row_id:
        return [None, "weight"]
    if column.is_fractional or (numbers == [1] and column.index > tail.index):
        return ["weight"]
    if column.index < tail.index:
        is_few = 2 * len(numbers) < min(len(head.values), len(tail.values)) or len(numbers) == 1
        return ["relation"] if is_few and column.index > head.index else ["relation", "weight"]
    if len(numbers) == 1 and column.has_enough_rows:
        return [None, "weight"]
    if may_be_steps and are_ends_numbers:
        return [None, "weight", "relation"]
    is_consecutive = len(numbers) > 0.7 * (numbers[-1] - numbers[0] + 1)
    if numbers[0] <= 0 and (is_consecutive or are_ends_numbers):  # as relations and steps in time are numbered
        return ["relation", "weight", None] if is_consecutive else ["weight", "relation", None]
    return ["weight", "relation"] if are_ends_numbers and (is_consecutive or not column.is_varied) else ["weight"]
