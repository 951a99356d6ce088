"""Assign colours to the values of a column: a continuous scale for numbers, and a colour each for categories.

The colours suit light and dark backgrounds. Readers with any common colour blindness can tell the first ten apart.
"""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from workbench_widgets.core import markup

# Okabe and Ito's palette without its black, then three of Paul Tol's.
OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#d8c92e")
CATEGORIES = (*OKABE_ITO, "#7a5fd0", "#a8325e", "#8fc7a3")
OTHER = "#999999"  # for the categories that are too rare to get a colour
MISSING_COLORS = ("#b4b4b4", "#a39383", "#8394a3")  # for points that have no value
RAMP = ("#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#e5d91f")  # viridis, without its extremes
LEVELS = 32  # colours on a continuous scale
MAX_CATEGORIES = 50
NUMERIC_DTYPES = ("integer", "floating", "mixed-integer-float", "decimal")  # as pandas' infer_dtype names them
CONTINUOUS_COLUMNS = ("degree", "overlap")  # numeric columns that go on a scale even with few distinct values
LONGEST_TEXT = 300  # characters of a value that a map holds


def on_ramp(share: float) -> str:
    """Return the hex colour at a position from 0 to 1 on the continuous scale."""
    stops = np.array([[int(color[i : i + 2], 16) for i in (1, 3, 5)] for color in RAMP])
    positions = np.linspace(0, 1, len(RAMP))
    red, green, blue = (round(np.interp(share, positions, channel)) for channel in stops.T)
    return f"#{red:02x}{green:02x}{blue:02x}"


@cache
def category_colors() -> list[str]:
    """Return `MAX_CATEGORIES` colours, starting with `CATEGORIES`.

    Each further one is the colour of medium lightness and saturation that is farthest from all before it.
    """
    steps = range(16, 256, 17)
    candidates = [f"#{r:02x}{g:02x}{b:02x}" for r in steps for g in steps for b in steps]
    colors = [*CATEGORIES, OTHER, *candidates]
    red, green, blue = np.array([list(bytes.fromhex(color[1:])) for color in colors]).T / 255
    lightness = 0.3 * red + 0.59 * green + 0.11 * blue
    chroma = np.ptp([red, green, blue], axis=0)
    is_usable = (lightness > 0.3) & (lightness < 0.74) & (chroma > 0.25) & (chroma < 0.72)
    # Distances are measured along lightness, red against green, and yellow against blue.
    coordinates = np.stack([1.5 * lightness, 0.8 * (red - green), 0.5 * ((red + green) / 2 - blue)], axis=1)
    chosen = list(range(len(CATEGORIES) + 1))
    while len(chosen) <= MAX_CATEGORIES:
        distances = np.linalg.norm(coordinates[:, None] - coordinates[chosen], axis=2).min(axis=1)
        chosen.append(int(np.argmax(np.where(is_usable, distances, 0))))
    return [colors[index] for index in chosen if colors[index] != OTHER]


@dataclass(frozen=True)
class Coloring:
    """The colour of each point, and what a legend needs to explain it."""

    codes: np.ndarray  # for each point, an index into the palette
    palette: list[str]  # the levels of the scale, if there is one, and then a colour for each label
    labels: list[str]  # of the categories, and then of any "other" and missing groups
    absent: int  # codes from this one on mean "other" or "missing"
    ends: tuple[str, str] | None = None  # the lowest and highest value of the scale, as text

    @property
    def is_ramp(self) -> bool:
        return self.ends is not None


class Palette:
    """Assigns colours and remembers them: a value keeps its colour in every frame, and across columns if it can."""

    def __init__(self) -> None:
        self._colors_by_column: dict[object, dict[str, str]] = {}

    def color_by(self, column: pd.Series, types: pd.Series | None = None) -> Coloring:
        """Put numbers on a scale. Of other values, the commonest fifty get a colour each and the rest grey.

        `types` is each point's entity type. A type that has no values at all is labelled apart from missing values.
        """
        labels: list[str] = []
        limits = None
        numbers = continuous_values(column)
        if numbers is not None:
            has_value = np.isfinite(numbers)
            codes, limits = _scale_codes(numbers, has_value, column.name)
            palette = [on_ramp(position) for position in np.linspace(0, 1, LEVELS)]
            first_absent_code = LEVELS
        else:
            has_value = column.notna().to_numpy()
            codes, labels = _category_codes(column)
            palette = self._assign_colors(column.name, labels)
            first_absent_code = len(labels)
            is_rare = has_value & (codes < 0)
            if is_rare.any():
                codes[is_rare] = first_absent_code
                palette.append(OTHER)
                labels.append("other")
        for index, (label, in_group) in enumerate(_missing_groups(has_value, types).items()):
            codes[in_group] = len(palette)
            palette.append(MISSING_COLORS[index % len(MISSING_COLORS)])
            labels.append(label)
        return Coloring(codes.astype(np.uint8), palette, labels, first_absent_code, limits)

    def _assign_colors(self, column_name: object, labels: list[str]) -> list[str]:
        """Return a distinct colour for each label, reusing the one that it had before where possible."""
        this_column = self._colors_by_column.setdefault(column_name, {})
        # This column's earlier colours come first, then those of the columns that share the most labels with it.
        related = [earlier for earlier in self._colors_by_column.values() if not earlier.keys().isdisjoint(labels)]
        related.sort(key=lambda earlier: (earlier is not this_column, -len(earlier.keys() & labels)))
        colors: dict[str, str] = {}
        for earlier in related:
            for label in labels:
                if label not in colors and label in earlier and earlier[label] not in colors.values():
                    colors[label] = earlier[label]

        # A new label gets a colour that once meant something else only when no other is left.
        used_before = {color for earlier in (this_column, *related) for color in earlier.values()}
        free_colors = [color for color in category_colors() if color not in colors.values()]
        free_colors.sort(key=lambda color: color in used_before)
        new_labels = [label for label in labels if label not in colors]
        colors.update(zip(new_labels, free_colors, strict=False))
        this_column.update(colors)
        return [colors[label] for label in labels]


def color_by(column: pd.Series) -> Coloring:
    """Colour one column, without regard to any that was coloured before."""
    return Palette().color_by(column)


def continuous_values(column: pd.Series) -> np.ndarray | None:
    """Return the column as floats if it belongs on a scale, or else None.

    Text never belongs on one, and a few distinct integers are taken for classes.
    """
    if not column.count():
        return None
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if pd.api.types.infer_dtype(column.cat.categories if is_categorical else column) not in NUMERIC_DTYPES:
        return None
    plain_column = column.astype(object) if is_categorical else column
    values = plain_column.to_numpy(float, na_value=np.nan)
    finite = values[np.isfinite(values)]
    # Integers beside missing values become float64 in pandas. What is float32, like a gene's counts, was measured.
    if column.name in CONTINUOUS_COLUMNS or column.dtype == np.float32 or (finite % 1).any():
        return values
    if is_categorical or len(np.unique(finite)) <= MAX_CATEGORIES:
        return None
    return values


def _scale_codes(numbers: np.ndarray, has_value: np.ndarray, column_name: object) -> tuple[np.ndarray, tuple[str, str]]:
    """Return each number's level on the scale, and the scale's limits as text.

    A map's "trust" and "overlap" are fractions, so their scale is from 0 to 1. That of "degree" is logarithmic.
    """
    finite = numbers[has_value] if has_value.any() else np.zeros(1)
    low, high = float(finite.min()), float(finite.max())
    if column_name in ("trust", "overlap") and 0 <= low <= high <= 1:
        low, high = 0.0, 1.0
    half_range = high / 2 - low / 2  # a difference of halves cannot overflow
    positions = (np.where(has_value, numbers, low) / 2 - low / 2) / (half_range or 1)
    if column_name == "degree" and high > low:
        positions = np.log1p(positions * (high - low)) / np.log1p(high - low)
    codes = np.rint(positions * (LEVELS - 1)).astype(np.int16)
    return codes, (markup.number(low), markup.number(high))


def _category_codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's index among the commonest values, or -1, and the sorted labels of those values."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    codes = column.cat.codes.to_numpy() if is_categorical else _factorize(column)
    counts = np.bincount(codes[codes >= 0])
    commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    kept_codes = sorted(code for code in commonest if counts[code])
    first_rows = [int(np.argmax(codes == code)) for code in kept_codes]
    labels = dict(zip(kept_codes, as_text(column.iloc[first_rows]).tolist(), strict=True))
    if not (is_categorical and column.cat.ordered):
        kept_codes.sort(key=lambda code: _natural_sort_key(labels[code]))
    index_of_code = np.full(len(counts) + 1, -1, np.int16)  # the extra last entry is for the code -1
    index_of_code[kept_codes] = range(len(kept_codes))
    return index_of_code[codes], [labels[code] for code in kept_codes]


def _natural_sort_key(label: str) -> str:
    """Pad numbers with zeros, so that "class 2" comes before "class 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label)


def _factorize(column: pd.Series) -> np.ndarray:
    """Return a code for each distinct value, and -1 for a missing one. Long texts are hashed to avoid copying them."""
    sample = column.iloc[:: 1 + len(column) // 1_000].dropna()
    characters = sum(len(value) for value in sample if isinstance(value, str))
    if characters <= 50 * len(sample):
        return pd.factorize(column)[0]
    hashes = np.fromiter(map(hash, column), np.int64, len(column))
    return np.where(column.notna(), pd.factorize(hashes)[0], -1)


def as_text(column: pd.Series, longest: int | None = LONGEST_TEXT) -> pd.Series:
    """Return the values as strings. One with over `longest` characters is truncated, and ends in an ellipsis."""
    texts = column.astype("string")
    if longest is None:
        return texts
    is_too_long = texts.str.len().gt(longest).fillna(False)
    if not is_too_long.any():
        return texts
    return texts.mask(is_too_long, texts.str[:longest] + "…")


def _missing_groups(has_value: np.ndarray, types: pd.Series | None) -> dict[str, np.ndarray]:
    """Group the rows without a value, as masks by label: "missing", and one for each type that has no values."""
    groups = {}
    is_missing = ~has_value
    if types is not None and is_missing.any() and has_value.any():
        for type_name in types[is_missing].dropna().unique()[:MAX_CATEGORIES]:
            is_of_type = types.isin([type_name]).to_numpy()
            if not has_value[is_of_type].any():
                groups[f"{type_name} (no value)"] = is_of_type
                is_missing = is_missing & ~is_of_type
    if is_missing.any():
        return {"missing": is_missing, **groups}
    return groups
