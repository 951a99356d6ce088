"""Which columns of a table are the vector, which one names it, and whether its first row is a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from workbench.errors import InputError, suggest
from workbench.families.vectors.calls import Column, VectorOptions
from workbench.families.vectors.worker.lists import printed_length
from workbench.io.questions import Offer, Question, question

NUMBER = r"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
MISSING = {"", "NA", "N/A", "#N/A", "null", "NULL", "None"}
NAME_TITLES = {"name", "names", "id", "word", "token", "term", "key", "node", "entity", "barcode", "cell"}
ROW_TITLES = ("", "index", "Unnamed: 0")  # as pandas heads its row numbers
TEXT, WHOLE, REAL, LIST = "text", "whole", "real", "list"  # what a column holds
_NUMBER, _NUMBERISH = re.compile(NUMBER), re.compile(r"[-+−(]?[\d.,][\d.,' \xa0\u202f]*([eE][-+−]?\d+)?[-)%]?")


def is_numeric(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def kind_of(cells: Sequence[str]) -> str:
    """A column that is mostly numbers counts as numbers, so that a fault in it is reported and not passed over."""
    filled = [cell for cell in cells if cell not in MISSING]
    if 2 * sum(map(bool, map(printed_length, filled[:20]))) > len(filled[:20]):
        return LIST
    numbers = [cell for cell in filled if is_numeric(cell) or _NUMBERISH.fullmatch(cell)]
    if 2 * len(numbers) < max(1, len(filled)):
        return TEXT
    if all(cell.lstrip("+-").isdecimal() for cell in numbers):
        return WHOLE
    return REAL


def is_header(first: list[str], body: list[list[str]]) -> bool:
    """Words above numbers; or 0, 1, 2 and so on, as pandas titles the columns of an array."""
    kinds = [kind_of(cells) for cells in zip(*(row for row in body[:50] if len(row) == len(first)), strict=True)]
    if not kinds:
        return not any(map(is_numeric, first))
    above = [cell for cell, kind in zip(first, kinds, strict=True) if kind != TEXT]
    words = sum(kind_of([cell]) == TEXT and cell not in MISSING for cell in above)
    if 2 * words > len(above) - (above[:1] == first[:1] == [""]):  # pandas gives its index no title
        return True
    counting = [cell for cell in above if is_numeric(cell)]
    if not any(counting == [str(n + start) for n in range(len(counting))] for start in (0, 1)) or len(counting) < 2:
        return False
    is_titled = first[0].lower() in ("", *NAME_TITLES) or len(counting) < len(above)
    return is_titled or len(counting) > 3 or (REAL in kinds and counting[0] == "0")


@dataclass
class Columns:
    label: str
    titles: list[str]  # their positions, if there is no header
    kinds: list[str]
    sample: list[list[str]]
    has_header: bool
    lengths: dict[int, int]  # of the lists, by column
    index_levels: int = 0  # the first so many were a DataFrame's index
    warnings: list[str] = field(default_factory=list)

    def choose(self, options: VectorOptions) -> tuple[list[int], int | None]:
        """The vector's columns, and the one that has the names."""
        asked = options["names"]
        named = None if asked is None or asked is False else self._find(asked)
        if options["key"] is not None:
            vector = self._by_key(options["key"], named)
        else:
            vector = self._by_content([i for i in range(self.index_levels, len(self.kinds)) if i != named], asked)
            self._check_scales(vector)
        if named is None:
            named = self._names_among([i for i in range(len(self.kinds)) if i not in vector and self.kinds[i] != LIST])
        return vector, named

    def _find(self, column: Column) -> int | None:
        if str(column) in self.titles:
            return self.titles.index(str(column))
        return column if isinstance(column, int) and 0 <= column < len(self.titles) else None

    def _by_key(self, key: Column | list[Column], named: int | None) -> list[int]:
        if isinstance(key, str) and key not in self.titles:
            starting = (i for i, title in enumerate(self.titles) if title.startswith(key) and self.kinds[i] != TEXT)
            if found := [i for i in starting if i != named and i >= self.index_levels]:
                return found
        columns = []
        for column in (key or [""]) if isinstance(key, list) else [key]:
            if (index := self._find(column)) is None:
                raise InputError(f"{self.label} has no column {column!r}. {suggest(column, self.titles)}")
            columns.append(index)
        return columns

    def _by_content(self, free: list[int], asked: Column | None) -> list[int]:
        lists = [i for i in free if self.kinds[i] == LIST]
        numbers = [i for i in free if self.kinds[i] in (WHOLE, REAL)]
        if len(lists) > 1:
            offers = [Offer("if those are the vectors", {"key": self._spelt(i)}) for i in lists]
            raise self._ask("has several columns of vectors", offers)
        if lists and self.lengths[lists[0]] < sum(self.kinds[i] == REAL for i in numbers):
            offers = [Offer("if the other columns of numbers are the vectors", {"key": self._key_for(numbers)})]
            offers.append(Offer("if the lists are", {"key": self._spelt(lists[0])}))
            raise self._ask(f"has short lists in the column {self._spelt(lists[0])!r}, beside more numbers", offers)
        if lists:
            return lists
        if not numbers:
            raise self._ask("has no column of numbers. Give a row of numbers for each vector", [])
        if self.has_header and (series := self._series(free)):
            return series
        if self.has_header:
            numbers = [i for i in numbers if self.titles[i].lower() not in ("", *NAME_TITLES)] or numbers
        first, whole = numbers[0], [i for i in numbers if self.kinds[i] == WHOLE]
        may_name = first == 0 and first in whole and asked is None and self._is_distinct(0) and len(numbers) > 1
        is_typed = first == 0 and self.kinds[1:2] == [TEXT]  # as in our export of several types, whose names may repeat
        if (may_name or is_typed) and whole == [0] and len(numbers) > 2 and not self.has_header:
            return numbers[1:]
        # A dimension that is always 0 is no label.
        doubtful = [i for i in whole if any(row[i].strip("-0") for row in self.sample)]
        real = [i for i in numbers if i not in doubtful]
        if doubtful and len(doubtful) < len(numbers) - len(whole):
            which = ", ".join(repr(self._spelt(i)) for i in doubtful[:5])
            offers = [Offer("if they are names or labels", {"key": self._key_for(real)})]
            offers.append(Offer("if they are part of the vector", {"key": self._key_for(numbers)}))
            raise self._ask(f"has whole numbers in the column {which}, beside fractions in the others", offers)
        if may_name:
            offers = [Offer("if the first column has the names", {"names": self._spelt(0)})]
            offers.append(Offer("if it is part of the vector", {"names": False}))
            raise self._ask("starts with a column of distinct whole numbers", offers)
        return numbers

    def _check_scales(self, vector: list[int]) -> None:
        """A stray column of counts, prices or ids must not pass for the vector, or drown it."""
        if len(vector) == 1 < len(self.kinds) and vector[0] not in self.lengths:
            offer = Offer("if each vector is that one number", {"key": self._spelt(vector[0])})
            raise self._ask("has just one column of numbers. Give a row of numbers, or a list, for each", [offer])
        if len(vector) < 4:
            return
        cells = {i: [row[i].replace(",", ".") for row in self.sample if is_numeric(row[i])] for i in vector}
        sizes = {i: fmean([abs(float(cell)) for cell in own] or [0]) for i, own in cells.items()}
        *others, largest = sorted(vector, key=sizes.__getitem__)
        if sizes[largest] > 20 * sizes[others[-1]] > 0 and len(self.sample) >= 10:
            problem = (
                f"In {self.label}, the column {self._spelt(largest)!r} has far larger numbers than the others, "
                "and all but decides which vectors are near. It was read as part of the vector."
            )
            offer = Offer("if it is an id or a measurement", {"key": self._key_for(sorted(others))})
            self.warnings.append(question(problem, [], [offer]))

    def _series(self, free: list[int]) -> list[int]:
        """Columns that are titled alike, as `dim_0` and `dim_1` are, if they are most of the numbers."""
        shapes = {i: re.sub(r"\d+", "0", self.titles[i]) for i in free}
        numbers = [i for i in free if self.kinds[i] != TEXT]
        counts = Counter(shapes[i] for i in numbers if "0" in shapes[i])
        rivals = [[i for i in free if shapes[i] == shape] for shape, count in counts.most_common() if count > 1]
        if len(rivals) > 1:
            offers = [Offer(f"{len(own)} numbers", {"key": self._key_for(own)}) for own in rivals[:8]]
            offers.append(Offer("all of them", {"key": self._key_for(numbers)}))
            raise self._ask("has several series of columns that could be the vectors", offers)
        others = [i for i in numbers if self.kinds[i] == REAL and rivals and i not in rivals[0]]
        return rivals[0] if rivals and len(others) < len(rivals[0]) else []

    def _names_among(self, beside: list[int]) -> int | None:
        titled = [i for i in beside if self.titles[i].lower() in NAME_TITLES]
        texts = [i for i in beside if self.kinds[i] == TEXT and any(row[i] for row in self.sample)]
        is_typed = not self.has_header and beside == [0, 1] and self.kinds[0] == WHOLE and not self._is_distinct(1)
        if 0 in beside and (0 in texts or 0 in titled or is_typed or (self.index_levels and self.titles[0])):
            return 0
        distinct = [i for i in beside if (i in texts or (i == 0 and self.kinds[0] == WHOLE)) and self._is_distinct(i)]
        return next(iter(titled or sorted(distinct, key=lambda i: self.titles[i] in ROW_TITLES)), None)

    def _is_distinct(self, index: int) -> bool:
        return len({row[index] for row in self.sample}) == len(self.sample)

    def _spelt(self, index: int) -> Column:
        return self.titles[index] if self.has_header else index

    def _key_for(self, columns: list[int]) -> object:
        """The start that only their titles have, or else a list."""
        start = re.sub(r"\d.*", "", self.titles[columns[0]])
        if start and start not in self.titles and columns == self._by_key(start, None):
            return start
        return list(map(self._spelt, columns))

    def _ask(self, problem: str, offers: list[Offer]) -> InputError:
        return Question(f"{self.label} {problem}.", offers, [self.titles] * self.has_header + self.sample)
