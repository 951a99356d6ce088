"""Which columns of a table are the vector, and which one names it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError, suggest
from workbench.families.vectors.calls import ColumnKey, VectorOptions
from workbench.io.missing import is_missing
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.io.worker.joins import KEY_NAMES, is_key_name
from workbench.io.worker.number_lists import BRACKETED, as_lists, holds_lists, is_list, is_numeric_type
from workbench.io.worker.numbers import resembles_number, rough_values
from workbench.io.worker.table import Table
from workbench.io.worker.totals import find_total
from workbench.io.worker.typed_tables import TypedTable, as_text
from workbench.io.worker.vector_blocks import VectorBlock

ROWS_SEEN, LISTS_SEEN = 200, 10
FEWEST_ROWS = 5  # in fewer, a column may differ from the others by chance
VECTOR_NAME = re.compile(r"(?i)embed|vector|(^|[\W_])(embs?|vecs?)($|[\W_])")
LABEL_NAME = re.compile(r"(?i)labels?|class|target|cluster|category")
MADE_UP_NAME = re.compile(
    r"(V|X|_c|[cC]olumn_?)?\d+"
)  # by pandas, R, Spark, Polars or Excel, for a file with no header
ROW_NUMBER_NAMES = ("", "index", "Unnamed: 0")  # as pandas writes them
LARGEST_RATIO = 20  # a column whose values are so many times the others' is unlikely to be a dimension
MOST_STRAY_COLUMNS = 3
END_OF_A_LIST = re.compile(r"[\[{] *[-\d.e]+$|^[-\d.e]+[\]}]")  # as in a list that was split into columns


class Column:
    """What a column holds. That goes by most of its first cells, so that a faulty one is reported and not left out."""

    holds: Literal["text", "numbers", "lists"] = "text"
    has_fractions = False
    length = 0  # of its lists
    may_be_text = False  # as lists without brackets may, such as "48.1,11.5"

    def __init__(self, source: Source, position: int, key: ColumnKey, sample: pa.Array, is_typed: bool) -> None:
        self.position, self.key, self.name = position, key, str(key)  # with no header, the key is the position
        self.cells: list[str] = ["[…]"] * len(sample) if holds_lists(sample.type) else as_text(sample).to_pylist()
        self.is_distinct = len(set(self.cells)) == len(self.cells)
        filled = [cell for cell in self.cells if not is_missing(cell)]
        first_cells = filled[:LISTS_SEEN]
        if is_numeric_type(sample.type):
            self.holds = "numbers"
            self.has_fractions = pa.types.is_floating(sample.type) or pa.types.is_decimal(sample.type)
        elif holds_lists(sample.type) or 2 * sum(map(is_list, first_cells)) > len(first_cells):
            lists = as_lists(source, sample[:LISTS_SEEN] if holds_lists(sample.type) else pa.array(first_cells))
            items = lists.flatten()[:1000]
            self.holds, self.length = "lists", pc.max(pc.list_value_length(lists)).as_py() or 0
            self.has_fractions = pa.types.is_floating(items.type) or "." in "".join(as_text(items).to_pylist())
            self.may_be_text = not self.length or not any(map(BRACKETED.fullmatch, first_cells))
        elif not is_typed:
            numbers = list(filter(resembles_number, filled))
            self.holds = "numbers" if numbers and 2 * len(numbers) >= len(filled) else "text"
            self.has_fractions = not all(cell.lstrip("+-").isdecimal() for cell in numbers)

    @cached_property
    def values(self) -> np.ndarray:
        return rough_values(self.cells)


def is_column_name(name: str) -> bool:
    return is_key_name(name) or bool(VECTOR_NAME.search(name))


class Columns:
    """Decides by the user's arguments, then the column names, then what the columns hold. Otherwise it asks."""

    def __init__(self, source: Source, table: Table) -> None:
        self._label, self._header = table.label, table.header
        if isinstance(table, TypedTable):
            samples, self._index = [column[:ROWS_SEEN] for column in table.typed_sample], table.index_columns
        else:
            samples, self._index = [pa.array(cells) for cells in zip(*table.sample[:ROWS_SEEN], strict=True)], []
        if not samples or not len(samples[0]):
            raise InputError(f"There are no vectors in {table.label}. Give a row of numbers for each.")
        self._by_name: dict[str, Column] = {}
        for position, sample in enumerate(samples):
            key = table.header[position] if table.header else position
            key = f"{key} ({position + 1})" if key in self._by_name else key
            self._by_name[str(key)] = Column(source, position, key, sample, isinstance(table, TypedTable))
        self.all = list(self._by_name.values())

    def choose(self, options: VectorOptions) -> tuple[list[Column], Column | None]:
        """Return the vector's columns, and the column of names if there is one."""
        asked = options["names"]
        named = self._by_name.get(asked) if isinstance(asked, str) else None  # else it may be in the metadata
        if isinstance(asked, int) and asked is not False:
            named = self._find(asked)
        candidates = [column for column in self.all if column is not named and column.position not in self._index]
        if options["key"] is not None:
            vector = self._by_key(options["key"], candidates)
        elif vector := self._exported_dimensions():
            for column in self.all[: vector[0].position]:
                column.may_be_text = column.holds == "lists"
        else:
            vector = self._list_column(candidates) or self._number_columns(candidates, may_have_ids=asked is None)
        for column in self.all:
            if column.may_be_text and column not in vector:
                column.holds = "text"
        return vector, named or self._name_column(self.labels_beside(vector))

    def labels_beside(self, vector: list[Column]) -> list[Column]:
        """Return the columns that become names and metadata."""
        return [one for one in _without(self.all, vector) if one.holds != "lists" and (self._header or any(one.cells))]

    def checked_for_classes(self, vector: list[Column], blocks: Iterator[VectorBlock]) -> Iterator[VectorBlock]:
        """Pass the blocks on, and then ask if a first or last dimension that has no name may number classes.

        That takes all the rows, since they may be sorted by class.
        """
        ends = []
        for block in blocks:
            if len(vector) > 2:
                ends.append(block.values[:, [0, 1, -1, -2]])
            yield block
        values = np.concatenate(ends).T if ends else ()
        for end, its_values, beside in zip((vector[0], vector[-1]), values[::2], values[1::2], strict=False):
            if MADE_UP_NAME.fullmatch(end.name) and _are_classes(its_values, beside):
                raise self._stray_question("may have the numbers of classes in {}", [end], vector)

    def _find(self, key: ColumnKey) -> Column:
        if str(key) in self._by_name:
            return self._by_name[str(key)]
        if isinstance(key, int) and 0 <= key < len(self.all):
            return self.all[key]
        raise InputError(f"{self._label} has no column {key!r}. {suggest(key, self._by_name)}")

    def _by_key(self, key: ColumnKey | list[ColumnKey], candidates: list[Column]) -> list[Column]:
        """Return the columns that `key=` lists, names, spans as in "1 to 784", or gives the start of."""
        if isinstance(key, list):
            return [self._find(one) for one in key or [""]]
        if isinstance(key, int) or key in self._by_name:
            return [self._find(key)]
        first, is_span, last = key.partition(" to ")
        if is_span:
            found = self.all[self._find(first).position : self._find(last).position + 1]
        else:
            found = [column for column in candidates if column.name.startswith(key) and column.holds != "text"]
        return found or [self._find(key)]

    def _exported_dimensions(self) -> list[Column]:
        """Return the last columns if this is laid out as our exports are: `name`, any metadata, numbered dimensions."""
        numbered = re.fullmatch(r"(dim_)?(\d+)", self.all[-1].name)
        if not numbered or not self._header or self.all[0].name != "name":
            return []
        last = self.all[-1 - int(numbered[2]) :]
        is_series = [column.name for column in last] == [f"{numbered[1] or ''}{index}" for index in range(len(last))]
        has_typed_lists = any(column.cells[0] == "[…]" for column in self.all)
        return last if is_series and len(last) > 1 and not has_typed_lists else []

    def _list_column(self, candidates: list[Column]) -> list[Column]:
        """Return the one column whose lists are the vectors, or nothing if the columns of numbers are."""
        numbers = [column for column in candidates if column.holds == "numbers"]
        num_fractional = sum(column.has_fractions for column in numbers)

        def outweighs_numbers(column: Column) -> bool:
            if column.has_fractions:
                return column.length >= num_fractional
            return num_fractional < 2 and (column.length >= len(numbers) or not column.may_be_text or not column.length)

        lists = [column for column in candidates if column.holds == "lists"]
        named = [column for column in lists if VECTOR_NAME.search(column.name)]
        certain = [column for column in lists if not column.may_be_text]
        lists = named or certain or list(filter(outweighs_numbers, lists))
        if not lists or (len(lists) == 1 and outweighs_numbers(lists[0])):
            return lists
        lists.sort(key=lambda column: (column.has_fractions, column.length), reverse=True)
        offers = [Offer(f"if its lists of {one.length:,} numbers are the vectors", {"key": one.key}) for one in lists]
        if not outweighs_numbers(lists[0]):
            offers.insert(0, _offer(f"if the {len(numbers):,} columns of numbers are the vectors", numbers))
        raise self._question("has several columns that could be the vectors", offers)

    def _number_columns(self, candidates: list[Column], may_have_ids: bool) -> list[Column]:
        """Return the columns that are the dimensions."""
        numbers = [column for column in candidates if column.holds == "numbers"]
        if not numbers:
            raise self._question("has no column of numbers. Give a row of numbers for each vector", [])
        vector = self._series(candidates, numbers) if self._header else []
        if not vector:
            vector = [one for one in numbers if not is_key_name(one.name) and (one.name or one.position)] or numbers
            total = find_total([one.name for one in vector], np.array([one.values for one in vector]))
            vector = self._without_labels([one for index, one in enumerate(vector) if index != total], may_have_ids)
            self._check_no_text_within(vector, candidates)
        if len(vector) == 1 < len(self.all):
            offer = _offer("if each vector is that one number", vector)
            raise self._question("has just one column of numbers. Give a row of numbers, or a list, for each", [offer])
        if strays := _far_larger(vector):
            problem = "has far larger numbers in {}, which would decide which vectors are near"
            raise self._stray_question(problem, strays, vector)
        return vector

    def _series(self, candidates: list[Column], numbers: list[Column]) -> list[Column]:
        """Return the columns that are named alike, as `dim_0` and `dim_1` are, if they are most of the numbers."""
        by_pattern = defaultdict(list)
        for column in candidates:
            name = column.name.removesuffix(f" ({column.position + 1})")  # which tells a repeated name apart
            by_pattern[re.sub(r"\d+", "0", name)].append(column)
        by_pattern.pop("", None)
        series = [group for group in by_pattern.values() if sum(column.holds == "numbers" for column in group) > 1]
        series.sort(key=len, reverse=True)
        if len(series) > 1:
            offers = [_offer(f"if those {len(group):,} columns are the vectors", group) for group in series[:3]]
            offers.append(_offer("if all the columns of numbers are", numbers))
            raise self._question("has several series of columns that could be the vectors", offers)
        longest = series[0] if series else []
        return longest if sum(column.has_fractions for column in _without(numbers, longest)) < len(longest) else []

    def _without_labels(self, numbers: list[Column], may_have_ids: bool) -> list[Column]:
        """Return the columns without a first one of ids. Raise a Question if whole numbers may be ids or labels."""
        first = self.all[0]
        whole = [column for column in numbers if not column.has_fractions]
        starts_with_ids = may_have_ids and first in whole and first.is_distinct
        # Our export of several types has a name, which may repeat, and then a type.
        has_types = len(self.all) > 1 and self.all[1].holds == "text"
        if (starts_with_ids or has_types) and whole == [first] and len(numbers) > 2 and not self._header:
            return numbers[1:]
        strays = [column for column in whole if column.values.any()]  # a dimension may always be 0
        if 0 < len(strays) < len(numbers) - len(whole):
            raise self._stray_question("has whole numbers in {}, beside fractions in the others", strays, numbers)
        strays = [one for one in numbers if LABEL_NAME.fullmatch(one.name) or (starts_with_ids and one is first)]
        if 0 < len(strays) < len(numbers):
            raise self._stray_question("may have ids or labels in {}", strays, numbers)
        return numbers

    def _check_no_text_within(self, vector: list[Column], candidates: list[Column]) -> None:
        """Raise InputError for a column of text that must be a faulty dimension, lest the vectors lose it."""
        for column in candidates:
            is_within = not self._header and vector[0].position < column.position < vector[-1].position
            is_text = column.holds == "text" and any(column.cells)
            if is_text and (is_within or all(map(END_OF_A_LIST.search, column.cells))):
                raise InputError(
                    f"{self._label} has {column.cells[0]!r:.60} among its numbers. Fix column {column.position + 1}. "
                    "If it starts or ends a list, put each list in double quotes."
                )

    def _name_column(self, labels: list[Column]) -> Column | None:
        """Return the column that has the names. In our export of several types, also name the column of types."""
        first = self.all[0]
        has_types = not self._header and len(labels) == 2 and labels == self.all[:2]
        if has_types and (first.holds == "text" or not labels[1].is_distinct):
            labels[1].name = "type"
            return first
        index = [column for column in labels if column.position in self._index and column.name != "type"]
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

    def _stray_question(self, problem: str, strays: list[Column], numbers: list[Column]) -> Question:
        """Ask whether some of the columns of numbers are dimensions. `problem` has {} where it names them."""
        keys = ", ".join(repr(column.key) for column in strays[:5])
        offers = [
            _offer("if those numbers are ids, labels or measurements", _without(numbers, strays)),
            _offer("if they are part of the vector", numbers),
        ]
        return self._question(problem.format(f"the column{'s' if len(strays) > 1 else ''} {keys}"), offers)

    def _question(self, problem: str, offers: list[Offer]) -> Question:
        shown = [[column.name, *column.cells] if self._header else column.cells for column in self.all]
        return Question(f"{self._label} {problem}.", offers, list(zip(*shown, strict=True)))


def _offer(meaning: str, vector: list[Column]) -> Offer:
    """Offer these columns as `key=`: as a span if they are next to each other, or else as a list."""
    first, last = vector[0], vector[-1]
    is_span = last.position - first.position + 1 == len(vector) > 1 and " to " not in first.name
    return Offer(meaning, {"key": f"{first.name} to {last.name}" if is_span else [column.key for column in vector]})


def _without(columns: list[Column], others: list[Column]) -> list[Column]:
    unwanted = set(others)
    return [column for column in columns if column not in unwanted]


def _far_larger(vector: list[Column]) -> list[Column]:
    """Return the few columns, such as a price or an id, that would drown all the others."""
    sizes = {column: np.abs(column.values).mean() for column in vector if len(column.cells) >= FEWEST_ROWS}
    ranked = sorted(filter(sizes.get, vector), key=sizes.__getitem__, reverse=True)
    for count in range(min(MOST_STRAY_COLUMNS, (len(ranked) - 1) // 2), 0, -1):
        if sizes[ranked[count - 1]] > LARGEST_RATIO * sizes[ranked[count]]:
            return ranked[:count]
    return []


def _are_classes(values: np.ndarray, beside: np.ndarray) -> bool:
    """Return whether these are a few small whole numbers that recur, unlike the values in the column beside them."""
    classes = np.unique(values)
    are_few = len(values) >= FEWEST_ROWS and 1 < len(classes) < len(values)
    if not are_few or (classes % 1).any() or classes[0] < -1 or classes[-1] > max(10, 2 * len(classes)):
        return False
    low, high = sorted((classes[-1], beside.max()))
    return bool((beside % 1).any() or high >= 1.5 * low)
