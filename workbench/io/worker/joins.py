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
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError, suggest
from workbench.io.missing import missing_in
from workbench.io.questions import Offer, Question, option_offer
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.io.worker.numbers import is_number, without_point_zero
from workbench.io.worker.table import Block, Table
from workbench.io.worker.tables import Expected, open_table
from workbench.store.files import Json
from workbench.units import counted

KEY_NAMES = {"id", "name", "names", "key", "node", "nodeid", "entity", "barcode", "cell", "word", "token", "term"}
INVISIBLE = r"[\x{200b}\x{200e}\x{200f}\x{2060}\x{feff}\x{ad}]"  # such as a zero-width space and a soft hyphen
TYPE = "type"  # the column that tells apart things of one name


@dataclass(frozen=True)
class Known:
    """What a side table describes."""

    names: pa.Array
    noun: str  # for one of them, in messages
    types: pa.Array | None = None  # of each name, if names count only within a type
    respell: Callable[[pa.Array], pa.Array] | None = None  # turns each key into the name that it means, if any

    def spelled(self, keys: pa.Array) -> pa.Array:
        """Return the keys as the names are spelled. Those that mean no name are spelled plainly."""
        keys = keys.cast(self.names.type)
        if _has_point_zero(keys) and not _has_point_zero(self.names):  # pandas writes 7.0 for 7 beside a gap
            are_whole = pc.all(pc.or_(missing_in(keys), pc.match_substring_regex(keys, r"^-?\d+(\.0)?$"))).as_py()
            keys = without_point_zero(keys) if are_whole else keys
        plain = plain_spelling(keys)
        if len(self._odd_names):
            alike = self._odd_names.take(pc.index_in(plain, plain_spelling(self._odd_names)))
            plain = pc.if_else(are_among(keys, self.names), keys, pc.coalesce(alike, plain))
        return self.respell(plain).cast(self.names.type) if self.respell else plain

    @cached_property
    def _odd_names(self) -> pa.Array:
        return self.names.filter(pc.not_equal(self.names, plain_spelling(self.names)))

    def count_in(self, keys: pa.Array) -> int:
        """Return how many of the names are among the keys."""
        return pc.sum(pc.is_in(self.names, keys), min_count=0).as_py()

    def has(self, cell: str) -> bool:
        """Return whether a cell is one of the names. A number says nothing, since pandas also numbers its columns."""
        return not is_number(cell) and pc.index(self.names, self.spelled(pa.array([cell]))[0]).as_py() >= 0


def plain_spelling(names: pa.Array) -> pa.Array:
    """Return the names without invisible characters, with ordinary spaces, and with accents in one form."""
    is_odd = pc.invert(pc.string_is_ascii(names))
    if not is_odd.true_count:
        return names
    plain = pc.replace_substring_regex(pc.replace_substring_regex(names.filter(is_odd), INVISIBLE, ""), r"\p{Zs}", " ")
    return pc.replace_with_mask(names, is_odd, pc.utf8_normalize(pc.utf8_trim(plain, " "), "NFC"))


def empty_as_null(column: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(column, ""), None, column)


def are_among(few: pa.Array, many: pa.Array) -> pa.Array:
    """As `pc.is_in`, but quick for a few values, since it makes no hash table of the many."""
    return pc.is_in(few, many.filter(pc.is_in(many, few)))


def is_key_name(column_name: str) -> bool:
    """Return whether a column's name says that it identifies the rows, as `name`, `paper_id` and `movieId` do."""
    return column_name.lower() in KEY_NAMES or bool(re.search(r"[_. :-](?i:id)$|[a-z]I[dD]$", column_name))


class SideRows:
    """A side table that is open, and not yet joined.

    Its columns are read at once, unless it is `streamed`. Then only those that may be the key are held in memory.
    """

    def __init__(
        self, source: Source, known: Known, scratch: Path, *, streamed: bool = False, expected: Expected | None = None
    ) -> None:
        self.source, self.known, self._scratch = source, known, scratch
        self._expected = expected or Expected(is_column_name=is_key_name, is_value=cache(known.has))
        self.table = open_table(source, scratch, self._expected)
        if not self.table.sample:
            raise InputError(f"{self.table.label} has no rows. It needs one for each {known.noun}.")
        self.header, self.used = self.table.column_names, self.table.used_columns
        self.is_key_given = "key" in source["options"]
        key = source["options"].get("key", False)
        self._given_key = None if key is False else position_of(self.table, key, "key")
        self._is_read = False
        self._keys: dict[int, pa.Array] = {}
        self.columns, self.places = self.read([i for i in self.used if not streamed or self._may_be_key(i)])
        # pandas and R write row numbers under no name, or under these once they have read them again.
        has_index = self.table.has_index or self.header[0] in ("index", "X")
        is_numbered = has_index and self.used[0] == 0 and pc.all(pc.ascii_is_decimal(self.columns[0])).as_py()
        self.index = 0 if is_numbered and len(self.used) > 1 else None  # the column of row numbers
        self.first = self.used[0 if self.index is None else 1]  # the usual place of the key

    def __len__(self) -> int:
        return len(self.places)

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        """Read these columns from the top. `table` is the table that is being read, so take it after this call."""
        if self._is_read:
            self.table = open_table(self.source, self._scratch, self._expected)
        self._is_read = True
        return self.table.blocks(wanted)

    def read(self, wanted: list[int]) -> tuple[dict[int, pa.Array], np.ndarray]:
        """Return whole columns by their positions, and the line of each row."""
        blocks = list(self.blocks(wanted))
        parts = zip(*(block.columns for block in blocks), strict=True)
        places = np.concatenate([np.asarray(block.places, int) for block in blocks])
        return dict(zip(wanted, map(pa.concat_arrays, parts), strict=True)), places

    def keys(self, column: int) -> pa.Array:
        """Return a column, spelled as the known names are."""
        if column not in self._keys:
            self._keys[column] = self.known.spelled(self.columns[column])
        return self._keys[column]

    def num_found(self, column: int) -> int:
        """Return how many of the known names a column has."""
        return self.known.count_in(self.keys(column))

    def is_text(self, column: int) -> bool:
        """Return whether a column starts with words. Unlike numbers, those do not equal a name by chance."""
        return not any(is_number(row[column]) for row in self.table.sample[:10])

    def find_key(self, is_eligible: Callable[[int], bool] = lambda _: True) -> int | None:
        """Return the key column, or None if no column holds the known names, or the user said that none does."""
        if self.is_key_given:
            return self._given_key
        found = {}  # the number of known names in each column
        for column in filter(is_eligible, filter(self._may_be_key, self.columns)):
            # A few numbers may equal names by chance, so they count only where a key is expected.
            is_expected = column in (self.index, self.first) or is_key_name(self.header[column])
            enough = 0 if is_expected or self.is_text(column) else min(len(self), len(self.known.names)) / 2
            count = self.num_found(column)
            if count > enough:
                found[column] = count
        if not found:
            return None
        best, *others = sorted(found, key=lambda column: (-found[column], column == self.index))
        others = [column for column in others if 2 * found[column] > found[best]]
        named = [column for column in (best, *others) if is_key_name(self.header[column])]
        if len(named) == 1 and found[named[0]] == found[best]:
            return named[0]
        others = [column for column in others if not self.keys(column).equals(self.keys(best))]
        is_usual = best == self.first and (best in named or not named or self.is_text(best))
        if not others or (is_usual and found[best] > found[others[0]]):
            return best
        problem = f"More than one column of {self.table.label} could say which {self.known.noun} a row is about."
        raise self.question(problem, [self.key_offer(column) for column in [best, *others]])

    def join(self, key: int | None) -> "Join":
        """Join by this column. Raise InputError if it is None, has a gap, or holds none of the known names."""
        label = self.table.label
        if key is None and self.is_key_given:
            raise InputError(f"The rows of {label} cannot be taken in order. Give its column of names as key=.")
        if key is None or not pc.any(pc.is_in(self.keys(key), self.known.names)).as_py():
            raise InputError(self.mismatch(key))
        column = self.columns[key]
        if is_number(self.known.names[0].as_py()):  # among words, "NA" may be a name
            column = pc.if_else(missing_in(column), "", column)
        self.table.check_filled(column, self.places, "the name")
        return Join(self, key, self.keys(key))

    def join_in_order(self, names: pa.Array) -> "Join":
        """Give the first row to the first of these names, and so on."""
        if len(self) != len(names):
            noun = self.known.noun
            raise InputError(
                f"There are {counted(len(names), noun)}, and {counted(len(self), 'row')} in {self.table.label} "
                f"({self.table.reading}). Give a row for each {noun}, in order, or match the rows by a column of names."
            )
        return Join(self, None, names)

    def value_columns(self, key: int | None) -> dict[str, int]:
        """Return the position of each column by its name, but for the key and the row numbers."""
        others = [column for column in self.used if column not in (key, self.index)]
        header = self.table.header or self.header
        columns: dict[str, int] = {}
        for number, column in enumerate(others, 1):
            name = header[column] or ("label" if len(others) == 1 else f"label {number}")
            columns[f"{name} ({column + 1})" if name in columns else name] = column
        return columns

    def describe(self, column: int) -> str:
        """Return what messages call a column."""
        if self.header[column]:
            return f"the column {self.header[column]!r}"
        return "the index" if self.table.has_index and column == 0 else f"column {column + 1}"

    def mismatch(self, key: int | None) -> str:
        """Return the message for a key column that has none of the names, or for a table with no such column."""
        label, noun = self.table.label, self.known.noun
        where = f"the first column of {label}, or in any other," if key is None else f"{self.describe(key)} of {label}"
        example = self.table.sample[0][self.first if key is None else key]
        return (
            f"No name in {where} is that of a {noun}: it has {example!r}, and the {noun}s have names such as "
            f"{self.known.names[0].as_py()!r}. Spell the names alike."
        )

    def key_offer(self, column: int) -> Offer:
        name = self.header[column]
        key = name if name and self.header.count(name) == 1 else column
        return option_offer(self.source, f"{self.describe(column)} names the {self.known.noun}s", key=key)

    def order_offer(self, order: str) -> Offer:
        return option_offer(self.source, f"the rows are in the order of {order}", key=False)

    def question(self, problem: str, offers: list[Offer]) -> Question:
        header = [self.table.header] if self.table.header else []
        return Question(problem, offers, header + self.table.sample)

    def _may_be_key(self, column: int) -> bool:
        """Return whether a column may be part of the key. Labels repeat, and measurements have fractions."""
        if column in self.used[:2] or column == self._given_key or self.header[column] == TYPE:
            return True
        cells = [row[column] for row in self.table.sample]
        has_fractions = any(is_number(cell) and re.search(r"[.,]\d*[1-9]", cell) for cell in cells[:10])
        return is_key_name(self.header[column]) or (not has_fractions and not are_labels(pa.array(cells)))


class Join:
    """A side table whose rows have their keys. `key` is the column that has those, or None if they go by order."""

    def __init__(self, side: SideRows, key: int | None, keys: pa.Array) -> None:
        self.side, self.key, self.keys = side, key, keys
        self.columns = side.value_columns(key)
        self.types: pa.Array | None = None  # of each row, if that is part of its key
        if side.known.types is not None and key is not None and TYPE in self.columns:
            types = side.columns[self.columns[TYPE]]
            if pc.any(pc.is_in(types, side.known.types.unique().cast(types.type))).as_py():
                self.types = types
                del self.columns[TYPE]

    def rows_of(self, names: pa.Array, types: pa.Array | None = None) -> pa.Array:
        """Return the row of each name, or null. Raise InputError if a name has several rows that differ."""
        keys = self.keys
        if self.types is not None:
            keys, names = with_types(self.types, keys), with_types(types, names)
        rows = pc.index_in(names, keys.cast(names.type))
        if len(keys.unique()) < len(keys):
            firsts = pc.index_in(keys, keys).to_numpy()
            is_repeat = (firsts != np.arange(len(keys))) & np.isin(firsts, rows.drop_null().to_numpy())
            self._check_copies(np.flatnonzero(is_repeat), firsts[is_repeat])
        return rows

    def labels(self, rows: pa.Array | None = None) -> dict[str, pa.Array]:
        """Return these rows, or all, of each column but the key. They are text, and an empty cell is null."""
        labels = {}
        for name, index in self.columns.items():
            column = self.side.columns[index] if rows is None else self.side.columns[index].take(rows)
            labels[name] = empty_as_null(column)
        return labels

    def account(self, role: str, more_notes: Sequence[str] = ()) -> Json:
        """Return the table's entry in the report on how the data was read."""
        table, notes = self.side.table, list(self.side.table.notes())
        if self.key is None:
            notes.append(f"took the rows of {table.label} in order")
        elif self.key != self.side.used[0]:
            notes.append(f"matched by {self.side.describe(self.key)}")
        first = {"name": self.keys[0].as_py()}
        return file_account(role, table.label, len(self.side), table.reading, [*notes, *more_notes], first)

    def _check_copies(self, repeats: np.ndarray, firsts: np.ndarray) -> None:
        """Raise InputError unless each of the rows `repeats` equals the first row with its key."""
        side, wanted = self.side, list(self.columns.values())
        columns = side.columns if set(wanted) <= set(side.columns) else side.read(wanted)[0]
        differs = np.zeros(len(repeats), bool)
        for index in wanted:
            differs |= np.asarray(pc.not_equal(columns[index].take(repeats), columns[index].take(firsts)))
        if differs.any():
            row, first = repeats[differs][0], firsts[differs][0]
            problem = f"{self.keys[row].as_py()!r} is also on {side.table.unit} {side.places[first]:,}"
            raise side.table.fault(side.places[row], f"{problem}, with other values. Keep one of the two.")


def position_of(table: Table, column: str | int, argument: str) -> int:
    """Return the position of a column that the user names in an argument, or raise InputError."""
    if isinstance(column, int):
        if column in table.used_columns:
            return column
        remedy = f"Its columns count from 0 to {table.used_columns[-1]}."
    elif table.header:
        if column in table.header:
            return table.header.index(column)
        remedy = suggest(column, filter(None, table.header))
    else:
        remedy = "It was read with no header. Add header=True, or give the column's position from 0."
    raise InputError(f"{argument}={column!r} is not a column of {table.label}. {remedy}")


def are_labels(column: pa.Array) -> bool:
    """Return whether a column repeats too often to hold names, which may do so by mistake."""
    return len(column.unique()) <= 0.8 * len(column)


def with_types(types: pa.Array, names: pa.Array) -> pa.Array:
    """Return keys that differ if either the types or the names do."""
    return pc.binary_join_element_wise(types.cast(pa.string()).fill_null(""), names.cast(pa.string()), "\0")


def owners_of_rows(rows: pa.Array, num_rows: int) -> np.ndarray:
    """Return the position of each row's name, or -1, given the row of each name."""
    owners = np.full(num_rows, -1)
    owners[rows.drop_null().to_numpy()] = np.flatnonzero(rows.is_valid())
    return owners


def numbers_as_names(count: int, start: int = 0) -> pa.Array:
    return pa.array(np.arange(start, start + count)).cast(pa.string())


def _has_point_zero(column: pa.Array) -> bool:
    return bool(pc.any(pc.ends_with(column, ".0")).as_py())
