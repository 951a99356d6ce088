"""What every kind of table offers: a sample to look at, then its rows in blocks of text columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.errors import InputError

SAMPLE_ROWS = 2000
PANDAS_INDEX = "__index_level_"

Row = list[str]
HeaderTest = Callable[[Row, list[Row]], bool]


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
    decimal_comma = False  # whether "1,234" is known to be a fraction
    decimal_point = True  # the same for "1.234"

    @abstractmethod
    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        """The wanted columns of all rows below the header."""

    @abstractmethod
    def share_read(self) -> float: ...

    def spread(self) -> list[Row]:
        """The sample, and as many rows from further on, since files are often sorted. Ask before `blocks`."""
        return self.sample

    def misfits(self) -> list[InputError]:
        """The faults that the first rows with too many or too few fields will raise. Ask before `blocks`."""
        return []

    def notes(self) -> list[str]:
        """What was passed over or assumed while reading."""
        return []

    def warnings(self) -> list[str]:
        """Assumptions that the user should hear of even without looking."""
        return []

    @property
    def width(self) -> int:
        return len(self.header or (self.sample[0] if self.sample else ()))

    @property
    def reading(self) -> str:
        return f"{self.form}, {'with a' if self.header else 'no'} header"

    def check_filled(self, column: pa.Array, places: Sequence[int] | np.ndarray, what: str) -> None:
        if pc.min(pc.binary_length(column)).as_py() == 0:
            raise self.fault(places[pc.index(column, "").as_py()], f"{what} is empty. Fill it in, or remove the row.")

    def fault(self, place: int, problem: str) -> InputError:
        return InputError(f"{self.label}, {self.unit} {place:,}: {problem}")


class ParquetTable(Table):
    """A Parquet file, which is also how a DataFrame reaches the worker."""

    unit = "row"

    def __init__(self, path: str, label: str, form: str) -> None:
        self.label, self.form = label, form
        self._rows_read = 0
        try:
            self._file = pq.ParquetFile(path)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{label} is not a whole Parquet file ({error}). Write it again.") from None
        fields = self._file.schema_arrow
        self._names = [field.name for field in fields if not field.name.startswith(PANDAS_INDEX)]
        self.header = list(self._names)
        for field in fields:  # an index of names comes first and has no title, as in a CSV file
            if field.name == f"{PANDAS_INDEX}0__" and field.type in (pa.string(), pa.large_string()):
                self._names, self.header = [field.name, *self._names], ["", *self.header]
        self.sample = []
        for batch in self._file.iter_batches(SAMPLE_ROWS, columns=self._names):
            self.sample = _rows_of(batch)
            break

    def spread(self) -> list[Row]:
        if len(self.sample) < SAMPLE_ROWS:
            return self.sample
        rest = next(self._file.iter_batches(100 * SAMPLE_ROWS, columns=self._names)).slice(SAMPLE_ROWS)
        return self.sample + _rows_of(rest.take(np.arange(0, len(rest), 1 + len(rest) // SAMPLE_ROWS)))

    @property
    def reading(self) -> str:
        return self.form

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        names = [self._names[index] for index in wanted]
        for batch in self._file.iter_batches(250_000, columns=names):
            first, self._rows_read = self._rows_read + 1, self._rows_read + len(batch)
            yield Block([as_text(batch[name]) for name in names], range(first, self._rows_read + 1))

    def share_read(self) -> float:
        return self._rows_read / max(1, self._file.metadata.num_rows)


def _rows_of(batch: pa.RecordBatch) -> list[Row]:
    return [list(row) for row in zip(*(as_text(column).to_pylist() for column in batch.columns), strict=True)]


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        # Whole numbers turn into floats beside a missing value, and are still the same names.
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        whole = pc.if_else(is_whole, column, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(whole, column.cast(pa.string())).fill_null("")
    try:
        return column.cast(pa.string()).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array(["" if value is None else str(value) for value in column.to_pylist()], pa.string())
