"""Join a side table, such as `nodes=` or `metadata=`, to names that are known from a reader's main source.

    side = SideRows(source, Known(names, "cell"), scratch)
    joined = side.join(side.find_key())
    labels = joined.labels(joined.rows_of(names))

The key column is the one that `wb.table` names, or else the one that holds the known names. If that leaves two ways
to join that give different results, a Question offers both.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError, suggest
from workbench.io.questions import Offer, Question, option_offer
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.io.worker.dialect import is_number
from workbench.io.worker.table import Block
from workbench.io.worker.tables import Expected, open_table
from workbench.store.files import Json

KEY_NAMES = {"id", "name", "names", "key", "node", "nodeid", "entity", "barcode", "cell", "word", "token", "term"}
INDEX_NAMES = {"", "index", "Unnamed: 0", "X"}  # what pandas and R call the row numbers that they wrote
TYPE = "type"  # the column that tells apart things of one name


@dataclass(frozen=True)
class Known:
    """What a side table describes."""

    names: pa.Array
    noun: str  # for one of them, in messages
    types: pa.Array | None = None  # of each name, if names count only within a type
    respell: Callable[[pa.Array], pa.Array] | None = None  # turns each key into the name that it means, if any

    def spelled(self, keys: pa.Array) -> pa.Array:
        """Return the keys as the names are spelled. Those that mean no name are kept."""
        keys = keys.cast(self.names.type)
        # pandas writes 7.0 for 7 throughout a column that has ever had a missing value.
        if _all_match(keys, r"^(-?\d+\.0)?$") and not self.count_in(keys):
            keys = pc.utf8_slice_codeunits(keys, 0, -2)
        elif _all_match(self.names, r"^-?\d+\.0$"):
            keys = pc.replace_substring_regex(keys, r"^(-?\d+)$", r"\1.0")
        return self.respell(keys).cast(self.names.type) if self.respell else keys

    def count_in(self, keys: pa.Array) -> int:
        """Return how many of the names are among the keys."""
        return pc.sum(pc.is_in(self.names, keys), min_count=0).as_py()

    def has(self, cell: str) -> bool:
        """Whether a cell is one of the names. A number says nothing, since pandas also numbers its columns."""
        return bool(cell) and not is_number(cell) and self.count_in(self.spelled(pa.array([cell]))) > 0


def is_key_name(column_name: str) -> bool:
    """Whether a column's name says that it identifies the rows, as `name`, `paper_id` and `movieId` do."""
    return column_name.lower() in KEY_NAMES or bool(re.search(r"[_. :-](?i:id)$|[a-z]I[dD]$", column_name))


class SideRows:
    """A side table that is open, and not yet joined.

    Its columns are read at once, unless it is `streamed`. Then only those that may be the key are held in memory.
    """

    def __init__(
        self, source: Source, known: Known, scratch: Path, *, streamed: bool = False, expected: Expected | None = None
    ) -> None:
        self.source, self.known, self._scratch = source, known, scratch
        self._expected = expected or Expected(is_column_name=is_key_name, is_value=known.has)
        self.table = open_table(source, scratch, self._expected)
        if not self.table.sample:
            raise InputError(f"{self.table.label} has no rows. It needs one for each {known.noun}.")
        self.header = self.table.header or [""] * self.table.width
        self.used = [index for index, name in enumerate(self.header) if name or any(self._sample(index))]
        self._is_read = False
        self._keys: dict[int, pa.Array] = {}
        self._given_key = self._checked_key()
        held = [index for index in self.used if not streamed or self._may_be_key(index)]
        self.columns, self.places = self._read(held)

    def __len__(self) -> int:
        return len(self.places)

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        """Read these columns from the top. `table` is the table that is being read, so take it after this call."""
        if self._is_read:
            self.table = open_table(self.source, self._scratch, self._expected)
        self._is_read = True
        return self.table.blocks(wanted)

    def keys(self, index: int) -> pa.Array:
        """Return a column, spelled as the known names are."""
        if index not in self._keys:
            self._keys[index] = self.known.spelled(self.columns[index])
        return self._keys[index]

    @cached_property
    def index(self) -> int | None:
        """The column of row numbers that pandas or R wrote, if there is one. They may be filtered or shuffled."""
        first = self.used[0]
        is_unnamed = self.table.header and self.header[first] in INDEX_NAMES and len(self.used) > 1
        return first if is_unnamed and _all_match(self.columns[first], r"^\d+$") else None

    @property
    def first(self) -> int:
        """The first column that is not of row numbers, which is the usual place of the key."""
        return self.used[0] if self.index is None else self.used[1]

    def find_key(self) -> int | None:
        """Return the key column, or None if no column holds the known names, or the user said that none does."""
        if "key" in self.source["options"]:
            return self._given_key
        candidates = [index for index in self.columns if index == self.first or self._may_be_key(index)]
        found = {index: self.known.count_in(self.keys(index)) for index in candidates}
        # Labels may equal a few of the names by chance, as when both are small numbers.
        enough = min(len(self), len(self.known.names)) / 2
        found = {i: count for i, count in found.items() if count > enough or (count and self._is_likely_key(i))}
        if not found:
            return None
        most = max(found.values())
        rivals = sorted((index for index in found if found[index] > most / 2), key=lambda index: -found[index])
        for is_preferred in (self._can_be_key, self._is_distinct_enough):
            rivals = list(filter(is_preferred, rivals)) or rivals
        named = [index for index in rivals if is_key_name(self.header[index])]
        if len(named) == 1 and found[named[0]] == found[rivals[0]]:
            return named[0]
        best, *others = rivals
        others = [index for index in others if not self.keys(index).equals(self.keys(best))]
        if not others:
            return self.first if self.first in rivals else best
        if best == self.first and found[best] > found[others[0]] and (best in named or not named):
            return best
        problem = f"More than one column of {self.table.label} could say which {self.known.noun} a row is about."
        raise self.question(problem, [self.key_offer(index) for index in [best, *others]])

    def join(self, key: int | None) -> "Join":
        """Join by this column. Raise InputError if it is None, or holds none of the known names."""
        column = self.first if key is None else key
        if key is None and self.source["options"].get("key") is False:
            raise InputError(
                f"The rows of {self.table.label} cannot be taken in order. In place of key=False, give the column "
                f"that names each {self.known.noun}."
            )
        if key is None or not self.known.count_in(self.keys(key)):
            where = "the first column, or any other," if key is None else self.describe(key)
            raise InputError(
                f"No name in {where} of {self.table.label} is that of a {self.known.noun}: it has "
                f"{self._sample(column)[0]!r}, and the {self.known.noun}s have names such as "
                f"{self.known.names[0].as_py()!r}. Spell the names alike."
            )
        self.table.check_filled(self.columns[key], self.places, "the name")
        return Join(self, key)

    def value_columns(self, key: int | None) -> dict[str, int]:
        """Return the position of each column by its name, but for the key and the row numbers."""
        indexes = [index for index in self.used if index not in (key, self.index)]
        columns: dict[str, int] = {}
        for number, index in enumerate(indexes, 1):
            name = self.header[index] or ("label" if len(indexes) == 1 else f"label {number}")
            columns[f"{name} ({index + 1})" if name in columns else name] = index
        return columns

    def describe(self, index: int) -> str:
        """Return what messages call a column."""
        if self.header[index]:
            return f"the column {self.header[index]!r}"
        return "the index" if self.table.header and index == 0 else f"column {index + 1}"

    def key_offer(self, index: int) -> Offer:
        name = self.header[index]
        key = name if name and self.header.count(name) == 1 else index
        return option_offer(self.source, f"{self.describe(index)} names the {self.known.noun}s", key=key)

    def order_offer(self, order: str) -> Offer:
        return option_offer(self.source, f"the rows are in the order of {order}", key=False)

    def question(self, problem: str, offers: list[Offer]) -> Question:
        header = [self.table.header] if self.table.header else []
        return Question(problem, offers, header + self.table.sample)

    def _checked_key(self) -> int | None:
        """Return the position of the column that `wb.table` names, if it names one."""
        key = self.source["options"].get("key", False)
        if key is False:
            return None
        if isinstance(key, str) and key in self.header:
            return self.header.index(key)
        if isinstance(key, int) and key in self.used:
            return key
        if isinstance(key, int):
            remedy = f"Its columns count from 0 to {self.used[-1]}."
        elif self.table.header:
            remedy = suggest(key, filter(None, self.header))
        else:
            remedy = "It was read with no header. Add header=True, or give the column's position from 0."
        raise InputError(f"key={key!r} is not a column of {self.table.label}. {remedy}")

    def _read(self, wanted: list[int]) -> tuple[dict[int, pa.Array], np.ndarray]:
        """Return whole columns by their positions, and the line of each row."""
        blocks = list(self.blocks(wanted))
        parts = zip(*(block.columns for block in blocks), strict=True)
        places = np.concatenate([np.asarray(block.places, int) for block in blocks])
        return dict(zip(wanted, map(pa.concat_arrays, parts), strict=True)), places

    def _sample(self, index: int) -> list[str]:
        return [row[index] for row in self.table.sample]

    def _may_be_key(self, index: int) -> bool:
        """Whether a column is worth matching against the names. Labels repeat, and measurements have fractions."""
        if index in self.used[:2] or index == self._given_key or is_key_name(self.header[index]):
            return True
        cells = self._sample(index)
        has_fractions = any(is_number(cell) and re.search(r"[.,]\d*[1-9]", cell) for cell in cells[:10])
        return not has_fractions and 2 * len(set(cells)) > len(cells)

    def _is_likely_key(self, index: int) -> bool:
        """Whether a few matches are enough: by the column's place or name, or since no number matches by chance."""
        if index == self.first or (self.index is None and index == self.used[0]):
            return True
        is_text = not any(map(is_number, self._sample(index)[:10]))
        return self._is_distinct_enough(index) and (is_text or is_key_name(self.header[index]) or index == self.index)

    def _is_distinct_enough(self, index: int) -> bool:
        """Names may repeat by mistake, but not as often as labels do."""
        return index not in self.columns or not are_labels(self.columns[index]) or is_key_name(self.header[index])

    def _can_be_key(self, index: int) -> bool:
        """Whether a column has no repeats, or is where a key would be, so that its repeats should be reported."""
        is_expected = index == self.first or is_key_name(self.header[index])
        return is_expected or len(self.columns[index].unique()) == len(self)


class Join:
    """A side table with its key column."""

    def __init__(self, side: SideRows, key: int) -> None:
        self.side, self.key = side, key
        self.keys = side.keys(key)
        self.columns = side.value_columns(key)
        self.types: pa.Array | None = None  # of each row, if that is part of its key
        known_types = side.known.types
        if known_types is not None and TYPE in self.columns:
            types = side.columns.get(self.columns[TYPE])
            if types is not None and pc.all(pc.is_in(types, known_types.unique().cast(types.type))).as_py():
                self.types = types
                del self.columns[TYPE]

    def rows_of(self, names: pa.Array, types: pa.Array | None = None) -> pa.Array:
        """Return the row of each name, or null. Raise InputError if a name has several rows that differ."""
        keys = self.keys
        if self.types is not None:
            keys, names = with_types(self.types, keys), with_types(types, names)
        rows = pc.index_in(names, keys.cast(names.type))
        firsts = pc.index_in(keys, keys).to_numpy()
        repeats = np.flatnonzero(firsts != np.arange(len(keys)))
        repeats = repeats[np.isin(firsts[repeats], rows.drop_null().to_numpy())]
        if len(repeats):
            self._check_copies(repeats, firsts[repeats])
        return rows

    def labels(self, rows: pa.Array) -> dict[str, pa.Array]:
        """Return these rows of each column but the key, as text. An empty cell is null."""
        return {name: empty_as_null(self.side.columns[index]).take(rows) for name, index in self.columns.items()}

    def notes(self) -> list[str]:
        """Return what the user may want to know of how the table was read and joined."""
        if self.key == self.side.used[0]:
            return self.side.table.notes()
        return [*self.side.table.notes(), f"matched by {self.side.describe(self.key)}"]

    def account(self, role: str, notes: Sequence[str] = ()) -> Json:
        """Return the table's entry in the report on how the data was read."""
        table, first = self.side.table, {"name": self.side.columns[self.key][0].as_py()}
        return file_account(role, table.label, len(self.side), table.reading, [*self.notes(), *notes], first)

    def _check_copies(self, repeats: np.ndarray, firsts: np.ndarray) -> None:
        """Raise InputError unless each of the rows `repeats` equals the first row with its key."""
        side, indexes = self.side, list(self.columns.values())
        columns = side.columns if set(indexes) <= set(side.columns) else side._read(indexes)[0]
        for column in (columns[index] for index in indexes):
            differing = pc.index(pc.not_equal(column.take(repeats), column.take(firsts)), True).as_py()
            if differing >= 0:
                row, first = repeats[differing], firsts[differing]
                problem = f"{self.keys[row].as_py()!r} is also on {side.table.unit} {side.places[first]:,}"
                raise side.table.fault(side.places[row], f"{problem}, with other values. Keep one of the two.")


def are_labels(column: pa.Array) -> bool:
    """Whether a column repeats too often to hold names, which may do so by mistake."""
    return len(column.unique()) <= 0.8 * len(column)


def with_types(types: pa.Array, names: pa.Array) -> pa.Array:
    """Return keys that differ if either the types or the names do."""
    return pc.binary_join_element_wise(types.cast(pa.string()).fill_null(""), names.cast(pa.string()), "\0")


def empty_as_null(column: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(column, ""), None, column)


def _all_match(column: pa.Array, pattern: str) -> bool:
    return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (column[:1], column))
