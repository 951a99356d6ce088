"""Which columns of a table are the vector, and which one names it."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench.errors import InputError, suggest
from workbench.families.vectors.calls import ColumnKey, VectorOptions
from workbench.io.questions import Offer, Question
from workbench.io.worker.joins import KEY_NAMES, is_key_name
from workbench.io.worker.numbers import rough_values
from workbench.io.worker.totals import find_total, is_total_name

LABEL_NAMES = ("label", "class", "target", "cluster")
ROW_NUMBER_NAMES = ("", "index", "Unnamed: 0")  # as pandas writes them
LARGEST_RATIO = 20  # a column whose values are so many times the others' is unlikely to be a dimension
MOST_STRAY_COLUMNS = 3
END_OF_A_LIST = re.compile(r"[\[{] *[-\d.e]+$|^[-\d.e]+[\]}]")  # as in a list that was split into columns


@dataclass(eq=False)
class Column:
    position: int
    name: str  # its position, if the table has no header
    key: ColumnKey  # how an argument refers to it
    cells: list[str]  # the first ones
    holds: Literal["text", "numbers", "lists"] = "text"
    has_fractions: bool = False
    length: int = 0  # of its lists
    may_be_text: bool = False  # as lists without brackets may, such as "48.1,11.5"
    is_index: bool = False  # of a DataFrame

    @property
    def is_distinct(self) -> bool:
        return len(set(self.cells)) == len(self.cells)


def is_vector_name(name: str) -> bool:
    return bool(re.search(r"(?i)embed|vector|(^|[\W_])(embs?|vecs?)($|[\W_])", name))


class Columns:
    """Decides by the user's arguments, then the column names, then what the columns hold. Otherwise it asks."""

    def __init__(self, label: str, columns: list[Column]) -> None:
        self.label, self.all = label, columns
        self._has_header = isinstance(columns[0].key, str)
        self._by_name = {column.name: column for column in columns}

    def choose(self, options: VectorOptions) -> tuple[list[Column], Column | None]:
        """Return the vector's columns, and the column of names if there is one."""
        asked = options["names"]
        named = self._by_name.get(asked) if isinstance(asked, str) else None  # else it may be in the metadata
        if isinstance(asked, int) and asked is not False:
            named = self._find(asked)
        candidates = [column for column in self.all if column is not named and not column.is_index]
        if options["key"] is not None:
            vector = self._by_key(options["key"], candidates)
        else:
            vector = self._list_column(candidates) or self._number_columns(candidates, may_have_ids=asked is None)
        for column in self.all:
            if column.may_be_text and column not in vector:
                column.holds = "text"
        return vector, named or self._name_column(self.labels_beside(vector))

    def labels_beside(self, vector: list[Column]) -> list[Column]:
        """Return the columns that become names and metadata."""
        taken = set(vector)
        others = [column for column in self.all if column not in taken and column.holds != "lists"]
        return [column for column in others if self._has_header or any(column.cells)]

    def _find(self, key: ColumnKey) -> Column:
        if str(key) in self._by_name:
            return self._by_name[str(key)]
        if isinstance(key, int) and 0 <= key < len(self.all):
            return self.all[key]
        raise InputError(f"{self.label} has no column {key!r}. {suggest(key, self._by_name)}")

    def _by_key(self, key: ColumnKey | list[ColumnKey], candidates: list[Column]) -> list[Column]:
        if isinstance(key, list):
            return [self._find(one) for one in key or [""]]
        is_start = isinstance(key, str) and key not in self._by_name
        starting = [column for column in candidates if column.name.startswith(str(key)) and column.holds != "text"]
        return starting if is_start and starting else [self._find(key)]

    def _list_column(self, candidates: list[Column]) -> list[Column]:
        """Return the one column whose lists are the vectors, or nothing if the columns of numbers are."""
        numbers = [column for column in candidates if column.holds == "numbers"]
        num_fractional = sum(column.has_fractions for column in numbers)

        def outweighs_numbers(column: Column) -> bool:
            if column.has_fractions:
                return column.length >= num_fractional
            return num_fractional < 2 and (column.length >= len(numbers) or not column.may_be_text or not column.length)

        lists = [column for column in candidates if column.holds == "lists"]
        named = [column for column in lists if is_vector_name(column.name)]
        certain = [column for column in lists if not column.may_be_text]
        lists = named or certain or list(filter(outweighs_numbers, lists))
        if not lists or (len(lists) == 1 and outweighs_numbers(lists[0])):
            return lists
        lists.sort(key=lambda column: (column.has_fractions, column.length), reverse=True)
        offers = [Offer(f"if its lists of {one.length:,} numbers are the vectors", {"key": one.key}) for one in lists]
        if not outweighs_numbers(lists[0]):
            offers.insert(0, self._offer(f"if the {len(numbers):,} columns of numbers are the vectors", numbers))
        raise self._question("has several columns that could be the vectors", offers)

    def _number_columns(self, candidates: list[Column], may_have_ids: bool) -> list[Column]:
        """Return the columns that are the dimensions."""
        numbers = [column for column in candidates if column.holds == "numbers"]
        if not numbers:
            raise self._question("has no column of numbers. Give a row of numbers for each vector", [])
        vector = self._series(candidates) if self._has_header else []
        if not vector:
            ids = [
                column for column in numbers if is_key_name(column.name) or (not column.name and not column.position)
            ]
            vector = _without_total([column for column in numbers if column not in ids] or numbers)
            vector = self._without_labels(vector, may_have_ids)
            self._check_no_text_within(vector, candidates)
        if len(vector) == 1 < len(self.all):
            offer = Offer("if each vector is that one number", {"key": vector[0].key})
            raise self._question("has just one column of numbers. Give a row of numbers, or a list, for each", [offer])
        self._check_scales(vector)
        return vector

    def _series(self, candidates: list[Column]) -> list[Column]:
        """Return the columns that are named alike, as `dim_0` and `dim_1` are, if they are most of the numbers."""
        by_pattern = defaultdict(list)
        for column in candidates:
            name = column.name.removesuffix(f" ({column.position + 1})")  # which tells a repeated name apart
            by_pattern[re.sub(r"\d+", "0", name)].append(column)
        by_pattern.pop("", None)
        series = [group for group in by_pattern.values() if sum(column.holds == "numbers" for column in group) > 1]
        series.sort(key=len, reverse=True)
        numbers = [column for column in candidates if column.holds == "numbers"]
        if len(series) > 1:
            offers = [self._offer(f"if those {len(group):,} columns are the vectors", group) for group in series[:3]]
            offers.append(self._offer("if all the columns of numbers are", numbers))
            raise self._question("has several series of columns that could be the vectors", offers)
        longest = series[0] if series else []
        return longest if sum(column.has_fractions for column in {*numbers} - {*longest}) < len(longest) else []

    def _without_labels(self, numbers: list[Column], may_have_ids: bool) -> list[Column]:
        """Return the columns without a first one of ids. Raise a Question if whole numbers may be ids or labels."""
        first = self.all[0]
        whole = [column for column in numbers if not column.has_fractions]
        starts_with_ids = may_have_ids and first in whole and first.is_distinct and len(numbers) > 1
        # Our export of several types has a name, which may repeat, and then a type.
        has_types = len(self.all) > 1 and self.all[1].holds == "text"
        if (starts_with_ids or has_types) and whole == [first] and len(numbers) > 2 and not self._has_header:
            return numbers[1:]
        doubtful = [column for column in whole if rough_values(column.cells).any()]  # a dimension may always be 0
        if 0 < len(doubtful) < len(numbers) - len(whole):
            problem = f"has whole numbers in {_listed(doubtful)}, beside fractions in the others"
            raise self._stray_question(problem, "names or labels", doubtful, numbers)
        labels = [column for column in whole if column.name.lower() in LABEL_NAMES]
        if 0 < len(labels) < len(numbers):
            raise self._stray_question(f"may have labels in {_listed(labels)}", "labels", labels, numbers)
        if starts_with_ids:
            offers = [
                Offer("if the first column has the names", {"names": first.key}),
                Offer("if it is part of the vector", {"names": False}),
            ]
            raise self._question("starts with a column of distinct whole numbers", offers)
        return numbers

    def _check_no_text_within(self, vector: list[Column], candidates: list[Column]) -> None:
        """Raise InputError for a column of text that must be a faulty dimension, lest the vectors lose it."""
        for column in candidates:
            if column.holds != "text" or not any(column.cells):
                continue
            problem = f"{self.label} has {column.cells[0]!r:.60} among its numbers."
            if all(map(END_OF_A_LIST.search, column.cells)):
                raise InputError(f"{problem} Put each list in double quotes, or keep only the names and lists.")
            if vector[0].position < column.position < vector[-1].position and not self._has_header:
                raise InputError(f"{problem} Fix column {column.position + 1}.")

    def _check_scales(self, vector: list[Column]) -> None:
        """Raise a Question if a few columns, such as a price or an id, would drown all the others."""
        if len(vector[0].cells) < 5:  # so few rows may differ that much by chance
            return
        sizes = {column: np.abs(rough_values(column.cells)).mean() for column in vector}
        ranked = sorted((column for column in vector if sizes[column]), key=sizes.__getitem__, reverse=True)
        for count in range(min(MOST_STRAY_COLUMNS, (len(ranked) - 1) // 2), 0, -1):
            if sizes[ranked[count - 1]] > LARGEST_RATIO * sizes[ranked[count]]:
                strays = ranked[:count]
                problem = f"has far larger numbers in {_listed(strays)}, which would decide which vectors are near"
                raise self._stray_question(problem, "ids or measurements", strays, vector)

    def _name_column(self, labels: list[Column]) -> Column | None:
        """Return the column that has the names. In our export of several types, also name the column of types."""
        first = self.all[0]
        has_types = not self._has_header and len(labels) == 2 and labels == self.all[:2]
        if has_types and (first.holds == "text" or not labels[1].is_distinct):
            labels[1].name = "type"
            return first
        index = [column for column in labels if column.is_index and column.name != "type"]
        if index and index[0].name:
            return index[0]
        if self._by_name.get("custom_id") in labels:  # in the replies to a batch of requests, `id` is the service's
            return self._by_name["custom_id"]
        if first in labels and first.holds == "text" and any(first.cells):
            return first
        called_names = [column for column in labels if column.name.lower() in KEY_NAMES]
        first_if_whole = [] if first.has_fractions else [first]
        may_name = [one for one in labels if one.holds == "text" or is_key_name(one.name) or one in first_if_whole]
        distinct = [column for column in may_name if column.is_distinct and any(column.cells)]
        distinct.sort(key=lambda column: column.name in ROW_NUMBER_NAMES)
        return next(iter(called_names + distinct), None)

    def _offer(self, meaning: str, vector: list[Column]) -> Offer:
        """Offer these columns as `key=`: by the start that only their names have, or else as a list."""
        start = re.sub(r"\d.*", "", vector[0].name)
        starting = [column for column in self.all if column.name.startswith(start)]
        is_start_enough = start and start not in self._by_name and starting == vector
        return Offer(meaning, {"key": start if is_start_enough else [column.key for column in vector]})

    def _stray_question(self, problem: str, what: str, strays: list[Column], numbers: list[Column]) -> Question:
        others = [column for column in numbers if column not in strays]
        offers = [self._offer(f"if those numbers are {what}", others)]
        return self._question(problem, [*offers, self._offer("if they are part of the vector", numbers)])

    def _question(self, problem: str, offers: list[Offer]) -> Question:
        shown = [[column.name, *column.cells] if self._has_header else column.cells for column in self.all]
        return Question(f"{self.label} {problem}.", offers, list(zip(*shown, strict=True)))


def _without_total(numbers: list[Column]) -> list[Column]:
    """Return the columns without a first or last one that is the total of the others."""
    names = [column.name for column in numbers]
    if not is_total_name(names[0]) and not is_total_name(names[-1]):
        return numbers
    total = find_total(names, np.array([rough_values(column.cells) for column in numbers]))
    return [column for position, column in enumerate(numbers) if position != total]


def _listed(columns: list[Column]) -> str:
    keys = ", ".join(repr(column.key) for column in columns[:5])
    return f"the column {keys}" if len(columns) == 1 else f"the columns {keys}"
