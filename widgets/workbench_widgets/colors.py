"""Colours that readers with any common colour blindness can tell apart, on light and dark backgrounds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench_widgets import markup

# Okabe and Ito's palette without its black, then three of Paul Tol's.
OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#d8c92e")
CATEGORIES = (*OKABE_ITO, "#7a5fd0", "#a8325e", "#8fc7a3")
OTHER = "#999999"
RAMP = ("#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#e5d91f")  # viridis, short of both its ends
LEVELS = 32


def on_ramp(share: float) -> str:
    stops = np.array([[int(color[i : i + 2], 16) for i in (1, 3, 5)] for color in RAMP])
    return "#" + "".join(f"{round(np.interp(share, np.linspace(0, 1, len(RAMP)), channel)):02x}" for channel in stops.T)


@dataclass(frozen=True)
class Coloring:
    codes: np.ndarray  # for each point, an index into the palette
    palette: list[str]
    labels: list[str]  # one for each colour or, on a ramp, for its two ends
    is_ramp: bool = False

    def legend(self) -> markup.Markup:
        if self.is_ramp:
            return markup.ramp(RAMP, *self.labels)
        return markup.tag("div", *map(markup.swatch, self.palette, self.labels), cls="legend")


def color_by(column: pd.Series) -> Coloring:
    """Many distinct numbers go on a ramp. Of other values, the commonest get a colour each and the rest grey."""
    counts = column.value_counts()
    if column.name == "degree" or len(counts) > len(CATEGORIES):
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if (known := np.isfinite(numbers)).sum() == column.count() > 0:
            scaled = np.log1p(numbers) if column.name == "degree" else numbers
            low, high = scaled[known].min(), scaled[known].max()
            shares = np.nan_to_num(scaled - low) / ((high - low) or 1)
            codes = np.where(known, shares * (LEVELS - 1), LEVELS).astype(int)
            ends = [markup.number(float(extreme(numbers[known]))) for extreme in (np.min, np.max)]
            return Coloring(codes, [*map(on_ramp, np.linspace(0, 1, LEVELS)), OTHER], ends, is_ramp=True)
    shown = sorted(counts.index[: len(CATEGORIES)])
    codes = pd.Index(shown).get_indexer(column)
    rest = ["other" if len(counts) > len(shown) else "none"] if (codes < 0).any() else []
    palette = [*CATEGORIES[: len(shown)], *[OTHER] * len(rest)]
    return Coloring(np.where(codes < 0, len(shown), codes), palette, [*map(str, shown), *rest])
