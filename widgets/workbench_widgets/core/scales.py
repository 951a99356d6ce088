"""Put a column of numbers or dates on a scale that shows their spread, and tell such columns from those of classes."""

import re

import numpy as np
import pandas as pd

from workbench_widgets.core import markup

NUMERIC_DTYPES = ("integer", "floating", "mixed-integer-float", "decimal")  # as pandas' infer_dtype names them
MOST_NUMBERED_CLASSES = 50  # unless the column's name says that they are classes
# A scale goes by rank if most values would lie within so small a part of an even one.
CROWDED_SHARE, CROWDED_WIDTH = 0.75, 0.2
SAMPLED_VALUES = 100_000
SHARES = ("trust", "overlap")  # columns that a map adds, whose scale is from 0 to 1

_ISO_DATE = r"\d{4}[-/]\d\d([-/]\d\d([T ]\d\d:\d\d.*)?)?"
_ZONE = r"(?<=:\d\d)(\.\d+)?\s*(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_CLASSES = re.compile(r"(?i)label|class|cluster|categor|digit|target|predicted|topic|leiden|louvain|batch|partition")
_AMOUNTS = re.compile(r"(?i)count|degree|overlap|year|rating|score|stars|length|(\b|_)(n|num|age|size|day)s?(\b|_)")


def dates_in(column: pd.Series) -> pd.Series | None:
    """Return a column of dates, or of text such as "2021-03-04", as times by their own clocks. Else return None."""
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None)
    first = column.iloc[:: 1 + len(column) // 100].dropna()
    if column.dtype.kind != "O" or not first.size or not first.astype("string").str.fullmatch(_ISO_DATE).all():
        return None
    texts = column.astype("string[python]").str.replace(_ZONE, "", regex=True)
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)
    return dates if dates.count() == column.count() else None


def is_numeric(column: pd.Series) -> bool:
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    return pd.api.types.infer_dtype(column.cat.categories if is_categorical else column) in NUMERIC_DTYPES


class Amounts:
    """A column's numbers or dates as floats, with NaN where one is missing. Dates are milliseconds since 1970."""

    def __init__(self, column: pd.Series, values: np.ndarray, *, are_dates: bool) -> None:
        self._column = column
        self.values = values
        self.are_dates = are_dates
        self.has_value = np.isfinite(values)
        self._finite = values[self.has_value] if self.has_value.any() else np.zeros(1)

    @classmethod
    def of(cls, column: pd.Series) -> "Amounts | None":
        """Return None for a column that cannot go on a scale."""
        if not column.count():
            return None
        if is_numeric(column):
            plain = column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column
            return cls(column, plain.to_numpy(float, na_value=np.nan), are_dates=False)
        dates = dates_in(column)
        if dates is None:
            return None
        return cls(
            column, (dates.to_numpy("M8[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "ms"), are_dates=True
        )

    @property
    def are_classes(self) -> bool:
        """Whether they seem to number classes, and not to measure something. The legend can switch either way."""
        column, name = self._column, str(self._column.name)
        # Integers beside missing values become float64 in pandas. What is float32, like a gene's counts, was measured.
        if self.are_dates or column.dtype == np.float32 or (self._finite % 1).any():
            return False
        if isinstance(column.dtype, pd.CategoricalDtype):
            return True
        values, counts = np.unique(self._finite, return_counts=True)
        if _CLASSES.search(name) and not _AMOUNTS.search(name):
            return len(values) <= max(MOST_NUMBERED_CLASSES, min(1000, counts.sum() / 5))
        if _AMOUNTS.search(name) or len(values) > MOST_NUMBERED_CLASSES:
            return False
        # Classes are numbered from the start without gaps, and their sizes do not tail off as those of counts do.
        is_numbered = -1 <= values[0] <= 1 and values[-1] - values[0] < len(values) + 1
        return len(values) <= 2 or bool(is_numbered and counts[-1] > counts.max() / 20)

    def scale(self) -> tuple[np.ndarray, list[str], bool]:
        """Return each value's position from 0 to 1, the values at the ends and the middle, and if it goes by rank."""
        low, high = float(self._finite.min()), float(self._finite.max())
        is_share = self._column.name in SHARES and 0 <= low <= high <= 1
        if is_share:
            low, high = 0.0, 1.0
        values = np.where(self.has_value, self.values, low)
        half_range = high / 2 - low / 2 or 1  # a difference of halves cannot overflow
        # The lowest value is left out, so that the many zeros of a gene or a count take up no part of the scale.
        above = self._finite[self._finite > low]
        above = np.sort(above[:: 1 + len(above) // SAMPLED_VALUES])
        if is_share or not _are_crowded((above / 2 - low / 2) / half_range):
            middle = low / 2 + high / 2
            return (values / 2 - low / 2) / half_range, self._texts(low, middle, high), False
        ranks = (np.searchsorted(above, values, "left") + np.searchsorted(above, values, "right")) / (2 * len(above))
        return np.where(values == high, 1, ranks), self._texts(low, float(above[len(above) // 2]), high), True

    def _texts(self, *values: float) -> list[str]:
        if self.are_dates:
            is_brief = 0 < values[-1] - values[0] < 3 * 86_400_000 and (self._finite % 86_400_000).any()
            times = np.array(values).astype("M8[ms]")
            return [text.replace("T", " ") for text in np.datetime_as_string(times, "m" if is_brief else "D").tolist()]
        are_years = values[0] >= 1000 and values[-1] <= 2200 and not (self._finite % 1).any()
        return [f"{value:g}" if are_years else markup.number(value) for value in values]


def _are_crowded(positions: np.ndarray) -> bool:
    """Return whether most of these ascending positions on an even scale would get nearly one colour."""
    most = int(CROWDED_SHARE * len(positions))
    if most < 5 or positions[0] == positions[-1]:
        return False
    return bool((positions[most:] - positions[:-most]).min() < CROWDED_WIDTH)
