"""Colours for light and dark backgrounds. Readers with any common colour blindness can tell the first ten apart."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from workbench_widgets.core import markup

# Okabe and Ito's palette without its black, then three of Paul Tol's.
OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#d8c92e")
CATEGORIES = (*OKABE_ITO, "#7a5fd0", "#a8325e", "#8fc7a3")
OTHER = "#999999"
ABSENT = ("#b4b4b4", "#a39383", "#8394a3")  # for points that have no value
RAMP = ("#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#e5d91f")  # viridis, short of both its ends
LEVELS, MOST_CATEGORIES = 32, 50
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")  # as pandas' infer_dtype names them
MEASURES = ("degree", "overlap")  # on a scale, whatever their values
LONGEST_TEXT = 300  # characters of a value that a map holds


def on_ramp(share: float) -> str:
    stops = np.array([[int(color[i : i + 2], 16) for i in (1, 3, 5)] for color in RAMP])
    return "#" + "".join(f"{round(np.interp(share, np.linspace(0, 1, len(RAMP)), channel)):02x}" for channel in stops.T)


@cache
def category_colors() -> list[str]:
    """`CATEGORIES`, and then each time the colour of middling lightness that is farthest from all before it."""
    steps = range(16, 256, 17)
    colors = [*CATEGORIES, OTHER, *(f"#{r:02x}{g:02x}{b:02x}" for r in steps for g in steps for b in steps)]
    red, green, blue = np.array([list(bytes.fromhex(color[1:])) for color in colors]).T / 255
    light = 0.3 * red + 0.59 * green + 0.11 * blue
    places = np.stack([1.5 * light, 0.8 * (red - green), 0.5 * ((red + green) / 2 - blue)], axis=1)
    spread = np.ptp([red, green, blue], axis=0)
    is_fit = (light > 0.3) & (light < 0.74) & (spread > 0.25) & (spread < 0.72)
    taken = list(range(len(CATEGORIES) + 1))
    while len(taken) <= MOST_CATEGORIES:
        taken.append(int(np.argmax(is_fit * np.linalg.norm(places[:, None] - places[taken], axis=2).min(axis=1))))
    return [colors[index] for index in taken if colors[index] != OTHER]


@dataclass(frozen=True)
class Coloring:
    """The palette has the steps of any scale, and then a colour for each label."""

    codes: np.ndarray  # for each point, an index into the palette
    palette: list[str]
    labels: list[str]
    absent: int  # the first code of those that stand for no value of their own
    ends: tuple[str, str] | None = None  # of the scale

    @property
    def is_ramp(self) -> bool:
        return self.ends is not None


class Palette:
    """Deals colours, and remembers them: a value has one colour in every frame, and in every column where it can."""

    def __init__(self) -> None:
        self._dealt: dict[object, dict[str, str]] = {}

    def color_by(self, column: pd.Series, types: pd.Series | None = None) -> Coloring:
        """Numbers go on a scale. Of other values, the commonest fifty get a colour each and the rest grey.

        With `types`, a type that the column says nothing about is not mixed up with values that are missing.
        """
        labels: list[str] = []
        if (numbers := as_numbers(column)) is not None:
            is_known = np.isfinite(numbers)
            codes, ends = _on_scale(numbers, is_known, column.name)
            palette = [*map(on_ramp, np.linspace(0, 1, LEVELS))]
            absent = LEVELS
        else:
            is_known, ends = column.notna().to_numpy(), None
            codes, labels = _in_categories(column)
            palette, absent = self._deal(column.name, labels), len(labels)
            if (is_other := is_known & (codes < 0)).any():
                codes[is_other], palette, labels = absent, [*palette, OTHER], [*labels, "other"]
        for index, (label, rows) in enumerate(_absences(is_known, types).items()):
            codes[rows] = len(palette)
            palette, labels = [*palette, ABSENT[index % len(ABSENT)]], [*labels, label]
        return Coloring(codes.astype(np.uint8), palette, labels, absent, ends)

    def _deal(self, column: object, labels: list[str]) -> list[str]:
        own = self._dealt.setdefault(column, {})
        kin = [dealt for dealt in self._dealt.values() if not dealt.keys().isdisjoint(labels)]
        kin.sort(key=lambda dealt: (dealt is not own, -len(dealt.keys() & labels)))
        colors: dict[str, str] = {}
        for dealt in kin:
            for label in labels:
                if label not in colors and label in dealt and dealt[label] not in colors.values():
                    colors[label] = dealt[label]
        reserved = {color for dealt in (own, *kin) for color in dealt.values()}
        free = sorted((color for color in category_colors() if color not in colors.values()), key=reserved.__contains__)
        colors |= zip([label for label in labels if label not in colors], free, strict=False)
        own |= colors
        return [colors[label] for label in labels]


def color_by(column: pd.Series) -> Coloring:
    return Palette().color_by(column)


def as_numbers(column: pd.Series) -> np.ndarray | None:
    """The values of a column that belongs on a scale. Text never does, and a few whole numbers are classes."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if (
        not column.count()
        or pd.api.types.infer_dtype(column.cat.categories if is_categorical else column) not in NUMBERS
    ):
        return None
    values = (column.astype(object) if is_categorical else column).to_numpy(float, na_value=np.nan)
    finite = values[np.isfinite(values)]
    # Integers beside missing values become float64 in pandas. What is float32, like a gene's counts, was measured.
    if column.name in MEASURES or column.dtype == np.float32 or (finite % 1).any():
        return values
    return None if is_categorical or len(np.unique(finite)) <= MOST_CATEGORIES else values


def _on_scale(numbers: np.ndarray, is_known: np.ndarray, name: object) -> tuple[np.ndarray, tuple[str, str]]:
    known = numbers[is_known] if is_known.any() else np.zeros(1)
    low, high = float(known.min()), float(known.max())
    if name in ("trust", "overlap") and 0 <= low <= high <= 1:
        low, high = 0.0, 1.0
    shares = (np.where(is_known, numbers, low) / 2 - low / 2) / ((high / 2 - low / 2) or 1)  # halves cannot overflow
    if name == "degree" and high > low:
        shares = np.log1p(shares * (high - low)) / np.log1p(high - low)
    return np.rint(shares * (LEVELS - 1)).astype(np.int16), (markup.number(low), markup.number(high))


def _in_categories(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's place among the commonest values, or -1; and those values, in their own order."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    codes = column.cat.codes.to_numpy() if is_categorical else _numbered(column)
    counts = np.bincount(codes[codes >= 0])
    shown = sorted(code for code in np.argsort(-counts, kind="stable")[:MOST_CATEGORIES] if counts[code])
    examples = column.iloc[[int(np.argmax(codes == code)) for code in shown]]
    labels = dict(zip(shown, as_text(examples).tolist(), strict=True))
    if not (is_categorical and column.cat.ordered):
        shown.sort(key=lambda code: re.sub(r"\d+", lambda digits: digits[0].zfill(20), labels[code]))
    places = np.full(len(counts) + 1, -1, np.int16)
    places[shown] = range(len(shown))
    return places[codes], [labels[code] for code in shown]


def _numbered(column: pd.Series) -> np.ndarray:
    """A number for each distinct value, and -1 for a missing one. Long texts are hashed, so they are not copied."""
    sample = column.iloc[:: 1 + len(column) // 1_000].dropna()
    if sum(len(value) for value in sample if isinstance(value, str)) <= 50 * len(sample):
        return pd.factorize(column)[0]
    codes = pd.factorize(np.fromiter(map(hash, column), np.int64, len(column)))[0]
    return np.where(column.notna(), codes, -1)


def as_text(column: pd.Series, longest: int | None = LONGEST_TEXT) -> pd.Series:
    """The values as a map writes them. One that is cut ends in an ellipsis."""
    texts = column.astype("string")
    if longest is None:
        return texts
    is_cut = texts.str.len().gt(longest).fillna(False)
    return texts.mask(is_cut, texts.str[:longest] + "…") if is_cut.any() else texts


def _absences(is_known: np.ndarray, types: pd.Series | None) -> dict[str, np.ndarray]:
    found, rest = {}, ~is_known
    if types is not None and rest.any() and is_known.any():
        for name in types[rest].dropna().unique()[:MOST_CATEGORIES]:
            if not is_known[rows := types.isin([name]).to_numpy()].any():
                found[f"{name} (no value)"], rest = rows, rest & ~rows
    return {"missing": rest, **found} if rest.any() else found
