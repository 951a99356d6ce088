"""Weigh the readings of a plain table: which two columns are the ends, and which are the relation and the weight.

A reading's score is a sum of points. Each 2 points stand for odds of roughly ten to one.
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, pairwise, product, takewhile

from workbench.graphs.worker.readers import column_names
from workbench.io.worker.dialect import is_number
from workbench.io.worker.table import Row, Table

Roles = dict[str, int]  # the column of each role

ENOUGH_ROWS = 20  # for counts of distinct values to mean something
NEVER = -math.inf
_UNIX_SECONDS = (3e8, 2.2e9)  # from 1979 to 2039


@dataclass
class Column:
    index: int
    title: str
    cells: list[str]

    @cached_property
    def values(self) -> set[str]:
        return set(self.cells) - {""}

    @cached_property
    def words(self) -> set[str]:
        return {value for value in self.values if not is_number(value) or value.count(".") + value.count(",") > 1}

    @cached_property
    def numbers(self) -> list[float]:
        """The distinct ones in order, if there is nothing else but a stray such as NaN."""
        if len(self.words) > 2 or sum(cell in self.words for cell in self.cells) * ENOUGH_ROWS > len(self.cells):
            return []
        return sorted(float(value.replace(",", ".")) for value in self.values - self.words)

    @cached_property
    def is_whole(self) -> bool:
        return bool(self.numbers) and all(value.lstrip("+-").isdigit() for value in self.values - self.words)

    @cached_property
    def is_time(self) -> bool:
        if column_names.is_time(self.title) or all(map(column_names.DATE.fullmatch, self.values)):
            return True
        if all(map(column_names.DATE_IN_DIGITS.fullmatch, self.values)):
            return True
        (low, high), numbers = _UNIX_SECONDS, self.numbers or [0]
        return any(low * unit < numbers[0] and numbers[-1] < high * unit for unit in (1, 1e3, 1e6, 1e9))

    @cached_property
    def only_rises(self) -> bool:
        """As the seconds since the start of a log do."""
        if len(self.numbers) < ENOUGH_ROWS or self.words or "" in self.cells:
            return False
        return all(a <= b for a, b in pairwise(float(cell.replace(",", ".")) for cell in self.cells))

    @property
    def holds_ratings(self) -> bool:
        return len(self.numbers) > 1 and self.numbers[0] >= 0.5 and self.numbers[-1] <= 10

    @cached_property
    def counts_rows(self) -> bool:
        start = self.cells[:1000]
        return len(start) > 4 and self.is_whole and start == [str(n + int(self.numbers[0])) for n in range(len(start))]

    @property
    def is_constant(self) -> bool:
        return len(self.values) == 1 and len(self.cells) >= ENOUGH_ROWS

    @property
    def is_filler(self) -> bool:
        """Such as the dot that ends each row."""
        return len(self.values) == 1 and not re.search(r"\w", self.cells[0])

    @property
    def holds_years(self) -> bool:
        return self.is_whole and self.numbers[0] >= 1800 and self.numbers[-1] <= 2100

    def is_alias(self, other: "Column") -> bool:
        """As a name and its id."""
        are_as_many = len(self.values) == len(other.values) and 0 < self.variety < 0.9 and len(self.values) > 4
        return are_as_many and len(set(zip(self.cells, other.cells, strict=True))) == len(self.values)

    def lies_within(self, other: "Column") -> bool:
        return not self.numbers and len(self.values & other.values) > len(self.values) / 2

    @property
    def is_patchy(self) -> bool:
        return self.cells.count("") > max(1, len(self.cells) / 5)

    @property
    def variety(self) -> float:
        """The share of its cells that are new values, or 0 if there are too few to tell."""
        return len(self.values) / len(self.cells) * (len(self.cells) >= ENOUGH_ROWS)

    def likeness(self, other: "Column") -> float:
        """Points for holding the same kind of names. Small numbers meet by chance, so those go by their range."""
        shared = len(self.values & other.values) / min(len(self.values), len(other.values))
        if self.is_whole and other.is_whole:
            low, high = sorted(column.numbers[-1] for column in (self, other))
            return 2 * (low >= 0.75 * high or (shared > 0.1 and min(self.numbers[0], other.numbers[0]) > 1000))
        if self.numbers or other.numbers:
            return 0
        return 4 if shared > 0.1 else 2 * (bool(self.prefix) and self.prefix == other.prefix)

    def could_share_names(self, other: "Column") -> bool:
        are_names = all(
            len(c.values) > 10 and not c.is_time and not column_names.is_measure(c.title) for c in (self, other)
        )
        are_ids = column_names.names_things(self.title) or not self.numbers
        return are_names and are_ids and self.likeness(other) > 0

    @cached_property
    def prefix(self) -> str:
        """What all its values start with, up to any number."""
        pairs = zip(min(self.values), max(self.values), strict=False)
        return "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1] and not pair[0].isdigit(), pairs))


def _starts_with_strangers(rows: list[Row]) -> bool:
    """Whether the first row is words that no other has, although some column mostly repeats itself."""
    first, *others = rows
    if len(others) < ENOUGH_ROWS / 2 or any(map(is_number, first)) or not set(first).isdisjoint(chain(*others)):
        return False
    return any(len(set(column)) < 0.3 * len(others) for column in zip(*others, strict=True))


class Evidence:
    def __init__(self, table: Table, may_have_header: bool) -> None:
        rows, self.titles = table.spread(), column_names.titles_of(table)
        self.doubts_header = may_have_header and not table.header and _starts_with_strangers(rows)
        rows = rows[self.doubts_header :]
        self.rows, self.named = len(rows), column_names.named_roles(table.header or [])
        untitled = {i for i, title in enumerate(table.header or []) if not title or title.startswith("Unnamed: ")}
        self.used = [i for i in range(table.width) if i not in untitled and any(row[i] for row in rows)]
        kept = {*self.used[: column_names.MOST_COLUMNS], *self.named.values()}.intersection(self.used)
        self.columns = {i: Column(i, self.titles[i], [row[i] for row in rows]) for i in sorted(kept)}

    def ranked(self) -> list[tuple[float, Roles]]:
        """The readings that are possible at all, best first."""
        pairs = sorted(combinations(self.columns.values(), 2), key=lambda pair: -self._as_ends(*pair))
        found = []
        for first, second in pairs[:4]:
            is_turned = first.index == self.named.get("tail") or second.index == self.named.get("head")
            head, tail = (second.index, first.index) if is_turned else (first.index, second.index)
            others = [None, *(index for index in self.columns if index not in (head, tail))]
            ends = self._as_ends(first, second)
            relations = {i: 0 if i is None else self._as_relation(self.columns[i], first, second) for i in others}
            weights = {i: 0 if i is None else self._as_weight(self.columns[i], first, second) for i in others}
            for relation, weight in product(others, others):
                score = ends + relations[relation] + weights[weight]
                if score > NEVER and (relation is None or relation != weight):
                    roles = {"head": head, "relation": relation, "tail": tail, "weight": weight}
                    found.append((score, {role: index for role, index in roles.items() if index is not None}))
        return sorted(found, key=lambda scored: -scored[0])

    def is_dated_rating(self, column: Column) -> bool:
        return column.holds_ratings and any(other.is_time for other in self.columns.values())

    def _are_named(self, first: Column, second: Column) -> bool:
        return {first.index, second.index} == {self.named.get("head"), self.named.get("tail")}

    def _are_titled(self, first: Column, second: Column) -> bool:
        return self._are_named(first, second) or column_names.are_twins(first.title, second.title)

    @cached_property
    def _has_titled_ends(self) -> bool:
        pairs = combinations(self.columns.values(), 2)
        return any(self._are_titled(first, second) and first.could_share_names(second) for first, second in pairs)

    def _as_ends(self, first: Column, second: Column) -> float:
        likeness, is_titled = first.likeness(second), self._are_titled(first, second)
        if self._are_named(first, second) and not self._is_provenance(first, second):
            return 100
        points = (9.0 if is_titled else likeness) - 10 * first.is_alias(second)
        if is_titled and self._has_titled_ends:
            points += 20  # more than the variety of a row's id or a free text can make up
        for column in (first, second):
            is_things = column_names.names_things(column.title)
            is_vouched = is_titled or is_things or (likeness > 0 and not column.counts_rows)
            variety = 1.5 * math.log2(len(column.values))
            if column.numbers and not is_vouched and (self.used.index(column.index) > 1 or not column.is_whole):
                variety = min(variety, 3) - (1 if column.is_whole else 3)  # a quantity has many values too
            if column.counts_rows and len(self.used) > 2 + is_things and not is_titled:
                variety = min(variety, 3)
            points += variety + 2 * is_things - 6 * column_names.is_measure(column.title) - 6 * column.is_patchy
            points -= 8 * (column.is_time and not is_vouched) + (column.variety > 0 and len(column.values) < 5)
            points -= 30 * (column.index in (self.named.get("relation"), self.named.get("weight")))
        return points

    def _is_provenance(self, first: Column, second: Column) -> bool:
        """As in `drug, target, source`, where the source is a database."""
        before = self.columns.get(first.index - 1)
        is_last = second.index == self.named["head"] and not first.likeness(second)
        return is_last and before is not None and before.variety > 0 and len(before.values) > 2 * len(second.values)

    def _has_one_spare(self, first: Column, second: Column) -> bool:
        """One column of words or of numbers with no plain purpose may well have a role. More are likelier notes."""
        known = {first.index, second.index, *self.named.values()}
        others = (column for index, column in self.columns.items() if index not in known)
        kinds = [
            bool(c.numbers) for c in others if not (c.is_time or c.counts_rows or column_names.is_measure(c.title))
        ]
        return len(kinds) == len(set(kinds))

    def _as_relation(self, column: Column, first: Column, second: Column) -> float:
        if column.index == self.named.get("relation"):
            return 8
        is_between = first.index < column.index < second.index
        if self._are_named(first, second) and is_between and len(self.used) == 3:
            return 8
        if column.is_patchy or column.is_time or column.counts_rows or (column.numbers and not column.is_whole):
            return NEVER
        is_entity = column.is_alias(first) or column.is_alias(second) or column_names.names_things(column.title)
        if column.index == self.named.get("weight") or column_names.is_measure(column.title) or column.is_filler:
            return 2.5 if column.is_filler and is_between else -3
        if column.is_constant and not is_between and (column.numbers or len(self.used) > 3):
            return -1
        is_middle = is_between and len(self.used) == 3
        if (is_entity and not is_middle) or sum(map(column.lies_within, (first, second))) > (
            first.likeness(second) > 0
        ):
            return -3 + 2.5 * is_middle
        if column.holds_years:
            return -0.25
        crowding = 6 * max(0, column.variety - 0.1)
        if self._are_titled(first, second):
            return (1 if self._has_one_spare(first, second) and len(column.values) > 1 else -3) - crowding
        if column.is_whole:
            return (2 if is_between or column.numbers[0] <= 0 else 1) - crowding + is_between
        return 3 - crowding + 2.5 * (is_between and len(self.used) < 5)

    def _as_weight(self, column: Column, first: Column, second: Column) -> float:
        if column.index == self.named.get("weight"):
            return 8
        if not column.numbers or column.is_patchy or column.counts_rows or column.index == self.named.get("relation"):
            return NEVER
        is_entity = column_names.names_things(column.title) or column.is_alias(first) or column.is_alias(second)
        if is_entity or (column.is_time and not column_names.is_measure(column.title)):
            return -4
        if self._are_titled(first, second):
            return 1 if column_names.is_measure(column.title) or self._has_one_spare(first, second) else -3
        if column.only_rises and not column_names.is_measure(column.title) and column.numbers[-1] > 1:
            return -0.5
        if column_names.is_measure(column.title) or not column.is_whole:
            return 4
        if column.holds_years or (column.is_constant and column.numbers != [1]):
            return -0.5
        if column.index < second.index:
            return 1
        are_all_numbers = first.is_whole and second.is_whole and not self.is_dated_rating(column)
        if column.numbers[0] <= 0 and len(column.values) == column.numbers[-1] + 1:  # as relations are numbered
            return 1.5
        return 2.5 if are_all_numbers or column.numbers[0] <= 0 else 3.5
