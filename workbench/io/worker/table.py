"""What every kind of table offers: a sample to look at, then its rows in blocks of text columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.io.worker.decoding import LONGEST_LINE

SAMPLE_ROWS = 2000

Row = list[str]


def _never(cell: str) -> bool:
    return False


@dataclass(frozen=True)
class Expected:
    """What a reader knows about a table before it is opened. What the user said is in the source's options."""

    # What the file's format lays down, if it has one.
    header: bool | None = None
    delimiter: str | None = None
    comment: str | None = None  # what starts a comment line; "" for none
    quotes: bool = True
    skip_lines: int = 0  # above the table
    skip_prefixes: tuple[str, ...] = ()  # of lines that are no rows, wherever they are
    ragged: bool = False  # whether rows may have more or fewer fields than most, and are then cut or padded
    may_be_one_column: bool = False  # a list of names, which may hold blanks, bars and the odd comma
    allows_second_header: bool = False
    longest_line: int = LONGEST_LINE
    # The reader's vocabulary, for the one rule that tells a header from a first row of data.
    is_column_name: Callable[[str], bool] = _never  # such as "source" or "gene_id"
    is_value: Callable[[str], bool] = _never  # surely data, such as the name of a known node, or a DNA sequence
    has_comment_argument: bool = False  # whether a question may offer comment=


@dataclass(frozen=True)
class Block:
    columns: list[pa.Array]  # of text; a missing value is empty
    places: Sequence[int]  # the line, or row, that each came from


class Table(ABC):
    label: str  # how messages name it
    unit = "line"
    header: Row | None = None
    sample: list[Row]  # the first rows below the header
    form: str  # how it is read, in words
    delimiter: str | None = None  # if it is text
    decimal_comma = False  # whether "1,234" is known to be a fraction
    decimal_point = True  # the same for "1.234"

    @abstractmethod
    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        """Yield the wanted columns of all rows below the header."""

    def share_read(self) -> float:
        return 0.0  # where it is not known

    def spread(self) -> list[Row]:
        """Return the sample and as many rows from further on, since files are often sorted. Call it before `blocks`."""
        return self.sample

    def misfits(self) -> list[InputError]:
        """Return the errors that the first rows with too many or too few fields will raise. Call it before `blocks`."""
        return []

    def notes(self) -> list[str]:
        """Return what was passed over while reading."""
        return []

    @property
    def width(self) -> int:
        return len(self.header or (self.sample[0] if self.sample else ()))

    @property
    def column_names(self) -> Row:
        """The name of each column. It is empty if there is none, or if pandas made it up, as 0 or "Unnamed: 0"."""
        header = self.header or [""] * self.width
        numbers = [name for name in header if name.isdecimal()]
        are_positions = numbers == list(map(str, range(len(numbers))))
        return ["" if name.startswith("Unnamed: ") or (are_positions and name.isdecimal()) else name for name in header]

    @property
    def used_columns(self) -> list[int]:
        """The positions of the columns that have a name, or a value in the sample."""
        return [i for i, name in enumerate(self.column_names) if name or any(row[i] for row in self.sample)]

    @property
    def has_index(self) -> bool:
        """Whether the first column is pandas' index or R's row names, which the header leaves unnamed."""
        return self.header is not None and self.header[:1] in ([""], ["Unnamed: 0"]) and self.width > 1

    @property
    def has_row_numbers(self) -> bool:
        """Whether that index is whole numbers that do not repeat, which may well only count the rows."""
        return self.has_index and len({row[0] for row in self.sample if row[0].isdecimal()}) == len(self.sample)

    @property
    def reading(self) -> str:
        return f"{self.form}, {'with a' if self.header else 'no'} header"

    def check_filled(self, column: pa.Array, places: Sequence[int] | np.ndarray, what: str) -> None:
        if pc.min(pc.binary_length(column)).as_py() == 0:
            raise self.fault(places[pc.index(column, "").as_py()], f"{what} is empty. Fill it in, or remove the row.")

    def fault(self, place: int, problem: str) -> InputError:
        return InputError(f"{self.label}, {self.unit} {place:,}: {problem}")
