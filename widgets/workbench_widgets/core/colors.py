"""Assign colours to the values of a column: a continuous scale for numbers and dates, and a colour each for categories.

The colours suit light and dark backgrounds. Readers with any common colour blindness can tell the first ten apart.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from workbench_widgets.core.scales import Amounts

# Okabe and Ito's palette without its black, then three of Paul Tol's.
OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#d8c92e")
CATEGORIES = (*OKABE_ITO, "#7a5fd0", "#a8325e", "#8fc7a3")
OTHER = "#999999"  # for the categories that are too rare to get a colour
MISSING_COLORS = ("#b4b4b4", "#a39383", "#8394a3")  # for points that have no value
# From blue to amber, ever lighter. It has neither dark nor pale colours, so both ends show on white and on black.
RAMP = ("#3d5bdb", "#7d55d6", "#b44fbd", "#dd548f", "#f16b5c", "#f38d2c", "#e6b000")
SHADES = ((0.58, 0.16), (0.76, 0.14), (0.67, 0.17))  # the lightness and chroma of further categories
LEVELS = 32  # colours on a continuous scale
MAX_CATEGORIES = 50
MAX_CLASSES = 120  # a column with up to so many values, which recur, has a colour for each
FEWEST_BY_PLACE = 21  # so many classes cannot all be told apart, and take their hues from where they lie
LONGEST_TEXT = 300  # characters of a value that a map holds


def on_ramp(share: float) -> str:
    """Return the hex colour at a position from 0 to 1 on the continuous scale."""
    stops = np.array([[int(color[i : i + 2], 16) for i in (1, 3, 5)] for color in RAMP])
    positions = np.linspace(0, 1, len(RAMP))
    red, green, blue = (round(np.interp(share, positions, channel)) for channel in stops.T)
    return f"#{red:02x}{green:02x}{blue:02x}"


def _from_oklch(lightness: float, chroma: float, hue: float) -> str:
    """Return the hex colour with these coordinates in Ottosson's Oklab space. The hue is a share of the full circle."""
    a, b = chroma * np.cos(2 * np.pi * hue), chroma * np.sin(2 * np.pi * hue)
    cones = (lightness + np.array([[0.3963, 0.2158], [-0.1056, -0.0639], [-0.0895, -1.2915]]) @ [a, b]) ** 3
    linear = np.array([[4.0767, -3.3077, 0.231], [-1.2684, 2.6098, -0.3413], [-0.0042, -0.7034, 1.7076]]) @ cones
    return "#" + bytes(np.rint(255 * linear.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)).hex()


@cache
def category_colors() -> list[str]:
    """Return `MAX_CLASSES` colours, starting with `CATEGORIES`. Each further one is the farthest from all before it."""
    candidates = [_from_oklch(*shade, hue / 60) for shade in SHADES for hue in range(60)]
    colors = [*CATEGORIES, *candidates]
    red, green, blue = np.array([list(bytes.fromhex(color[1:])) for color in colors]).T / 255
    lightness = 0.3 * red + 0.59 * green + 0.11 * blue
    # Distances are measured along lightness, red against green, and yellow against blue.
    coordinates = np.stack([1.5 * lightness, 0.8 * (red - green), 0.5 * ((red + green) / 2 - blue)], axis=1)
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2)
    chosen = list(range(len(CATEGORIES)))
    while len(chosen) < MAX_CLASSES:
        chosen.append(int(distances[chosen].min(axis=0).argmax()))
    return [colors[index] for index in chosen]


def _colors_by_place(codes: np.ndarray, count: int, places: np.ndarray) -> list[str]:
    """Give classes hues that go round the map as they do, in shades that alternate so that neighbours differ."""
    step = 1 + len(codes) // 20_000
    centres = pd.DataFrame(places[::step]).groupby(codes[::step]).median().reindex(range(count)).to_numpy()
    x, y = np.nan_to_num(centres - np.median(places[::step], axis=0)).T
    ranks = np.argsort(np.argsort(np.arctan2(y, x), kind="stable")).tolist()
    return [_from_oklch(*SHADES[rank % len(SHADES)], (rank + 3 * (rank % 2)) / count) for rank in ranks]


@dataclass(frozen=True)
class Coloring:
    """The colour of each point, and what a legend needs to explain it."""

    codes: np.ndarray  # for each point, an index into the palette
    palette: list[str]  # the levels of the scale, if there is one, and then a colour for each label
    labels: list[str]  # of the categories, and then of any "other" and missing groups
    absent: int  # codes from this one on mean "other" or "missing"
    ends: tuple[str, str] | None = None  # the lowest and highest value of the scale, as text
    middle: str = ""  # the value halfway along it
    is_by_rank: bool = False  # whether equal parts of it hold equally many points, and not equal ranges

    @property
    def is_ramp(self) -> bool:
        return self.ends is not None


class Palette:
    """Assigns colours and remembers them: a value keeps its colour in every frame, and across columns if it can."""

    def __init__(self) -> None:
        self._colors_by_column: dict[object, dict[str, str]] = {}

    def color_by(
        self,
        column: pd.Series,
        types: pd.Series | None = None,
        places: np.ndarray | None = None,
        *,
        is_switched: bool = False,
    ) -> Coloring:
        """Put numbers and dates on a scale. Of other values, the commonest get a colour each and the rest grey.

        types: each point's entity type. A type that has no values at all is labelled apart from missing values.
        places: each point's coordinates.
        is_switched: take numbers for classes if they would go on a scale, and the other way round.
        """
        labels: list[str] = []
        scale: tuple[Any, ...] = ()
        amounts = Amounts.of(column)
        if amounts is not None and amounts.are_classes == is_switched:
            has_value = amounts.has_value
            positions, (low, middle, high), is_by_rank = amounts.scale()
            codes = np.rint(positions * (LEVELS - 1)).astype(np.int16)
            scale = (low, high), middle, is_by_rank
            palette = [on_ramp(position) for position in np.linspace(0, 1, LEVELS)]
            first_absent_code = LEVELS
        else:
            has_value = column.notna().to_numpy()
            codes, labels = _category_codes(column)
            preferred = []
            if places is not None and len(labels) >= FEWEST_BY_PLACE:
                preferred = _colors_by_place(codes, len(labels), places)
            palette = self._assign_colors(column.name, labels, preferred)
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
        return Coloring(codes.astype(np.uint8), palette, labels, first_absent_code, *scale)

    def _assign_colors(self, column_name: object, labels: list[str], preferred: list[str]) -> list[str]:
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
        for label, color in zip(labels, preferred, strict=False):
            if label not in colors and color not in colors.values():
                colors[label] = color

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


def _category_codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's index among the commonest values, or -1, and the sorted labels of those values."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    codes = column.cat.codes.to_numpy() if is_categorical else _factorize(column)
    counts = np.bincount(codes[codes >= 0])
    are_classes = np.count_nonzero(counts) <= min(MAX_CLASSES, counts.sum() / 5)
    commonest = np.argsort(-counts, kind="stable")[: MAX_CLASSES if are_classes else MAX_CATEGORIES]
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
