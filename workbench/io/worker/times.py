"""Read a column of times: numbers as they are, and dates as seconds since 1970. A doubtful one is named by its line."""

import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.io.missing import missing_in
from workbench.io.worker.numbers import Places, as_numbers, is_number
from workbench.io.worker.table import Table

YEAR_FIRST = r"^\d{4}[-/.]\d\d?([-/.]\d\d?([T ].*)?)?$|^\d{8}T"
YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}),?([T ].*)?$"
YEAR_LAST_IN_DIGITS = r"^([0-3]?\d[0-3]\d|[01]?\d[.,])(19|20)\d\d$"  # such as 25032020 and 03.2020
YEAR_FIRST_IN_DIGITS = r"^(19|20)\d\d[01]\d[0-3]\d$"
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
MONTH_IN_WORDS = rf"(?i){MONTH}.*(^|[^\d+:])\d{{4}}\b|^\d{{4}}\W{MONTH}"
HAS_ZONE = r"[T ]\d\d?:?\d\d.*(Z|UTC|GMT|[+-]\d\d?(:?\d\d)?)\b"
CONVERT = "Write it as 2020-03-04 or 2020-03-04T15:30, or give a DataFrame, after pandas.to_datetime with its format="


class TimeReader:
    """Reads the times of all the files of one import, which must be of one `kind`."""

    def __init__(self) -> None:
        self.kind = ""  # "number", "date" or "date with a time zone"
        self._example = ""  # the first time that was read
        self._is_day_first: bool | None = None

    def look_at(self, cells: list[str]) -> None:
        """Learn from some cells of a file whether the day or the month comes first, as 25/03/2020 shows."""
        parts = pc.extract_regex(pa.array(cells, pa.string()), r"^(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.]\d{4}").drop_null()
        is_day = [pc.any(pc.greater(part.cast(pa.int8()), 12)).as_py() for part in parts.flatten()]
        if any(is_day):
            self._is_day_first = is_day[0]

    def read(self, table: Table, column: pa.Array, places: Places) -> np.ndarray:
        """Return a column of a block as float64 values."""

        def refuse(is_wrong: pa.Array, problem: str) -> None:
            if (row := pc.index(is_wrong, True).as_py()) >= 0:
                raise table.fault(places[row], f"the time {column[row].as_py()!r} {problem}.")

        is_missing = pc.or_(missing_in(column), pc.or_(pc.equal(column, "NaT"), pc.starts_with(column, "0000-")))
        if (row := pc.index(is_missing, True).as_py()) >= 0:
            raise table.fault(places[row], "the time is missing. Fill it in, or remove the row.")
        if not self.kind:
            self._example = column[0].as_py()
            has_zone = _matches(column[:1], HAS_ZONE).true_count
            is_plain_number = is_number(self._example) and self._example.count(".") < 2
            self.kind = "number" if is_plain_number else "date with a time zone" if has_zone else "date"
            if _all_match(column, YEAR_LAST_IN_DIGITS) and not _all_match(column, YEAR_FIRST_IN_DIGITS):
                refuse(pc.is_valid(column), f"may be a date that ends in its year, which is out of order. {CONVERT}")
        if self.kind == "number":
            remedy = f"The first time is {self._example!r}, so write all as numbers, or all as dates"
            return as_numbers(table, column, places, "the time", remedy, np.float64)

        zone = None if self.kind == "date" else "UTC"
        with suppress(pa.ArrowInvalid):  # Arrow is quick, and takes ISO 8601 only
            text = pc.replace_substring_regex(column, r"(\.\d{6})\d+", r"\1") if "." in self._example else column
            return text.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy() / 1e6
        if self._is_day_first is None:
            doubt = f"may have the day or the month first, and no date near it shows which. {CONVERT}"
            refuse(_matches(column, YEAR_LAST), doubt)
        text = pc.replace_substring_regex(column, YEAR_LAST, r"\3-\2-\1\4" if self._is_day_first else r"\3-\1-\2\4")
        is_date = pc.or_(_matches(text, YEAR_FIRST), _matches(text, MONTH_IN_WORDS))
        refuse(pc.invert(is_date), f"is not a date with a year of four digits. {CONVERT}")
        has_other_zone = pc.not_equal(_matches(text, HAS_ZONE), bool(zone))
        refuse(has_other_zone, f"and {self._example!r} cannot be compared: only one has a time zone. Give all one")
        refuse(_matches(text, r"^\d{4}[-/.](1[3-9]|[2-9]\d)"), f"has its day and month the other way round. {CONVERT}")
        seconds = _parsed_by_pandas(pc.replace_substring_regex(text, r"(GMT|UTC)([+-])", r"\2"))
        refuse(pa.array(np.isnan(seconds)), f"is not a date, or has a time zone other than UTC or an offset. {CONVERT}")
        return seconds


def _parsed_by_pandas(column: pa.Array) -> np.ndarray:
    """Return seconds since 1970, or NaN for a text that is no date."""
    import pandas as pd

    # A name such as EST has several meanings, and pandas would drop it or take this machine's.
    has_zone_name = pc.and_not(_matches(column, r":\d\d.*\b[A-Z]{3,5}\b"), _matches(column, r"\b(UTC|GMT)\b"))
    distinct = pc.if_else(has_zone_name, "", column).dictionary_encode()
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(distinct.dictionary.to_pylist(), format="mixed", utc=True, errors="coerce")
    seconds = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)
    return np.asarray(seconds)[distinct.indices.to_numpy()]


def _matches(column: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(column, pattern)


def _all_match(column: pa.Array, pattern: str) -> bool:
    return bool(_matches(column[:1], pattern).true_count) and not _matches(column, pattern).false_count
