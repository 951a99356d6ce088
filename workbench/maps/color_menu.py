"""The columns that a map can be coloured by, in the order of its menu. The first is the default colour."""

import pandas as pd

from workbench.data.layout import ENTITY

UNCOLORED = ("name", "display_name", ENTITY)  # columns that the menu never offers

# Columns are sorted by these ranks. Metadata with a few classes comes first, and what makes one colour comes last.
FEW_VALUES_RANK, MANY_VALUES_RANK, ONE_COLOR_RANK = 0, 2, 7
RANKS_BY_NAME = {"cluster": 1, "type": 3, "degree": 4, "trust": 5, "partition": 6}

SAMPLED_ROWS = 5000
MOST_CLASSES = 120  # so many values that recur are classes, and each gets a colour
MOST_COLORS = 50  # categories beyond the commonest so many share one colour


def color_columns(points: pd.DataFrame) -> list[str]:
    """List the columns that can colour a map, the most informative first."""
    names = [name for name in points.columns if name not in UNCOLORED]
    return sorted(names, key=lambda name: _rank(points, name))


def _rank(points: pd.DataFrame, name: str) -> int:
    if name in RANKS_BY_NAME:
        return RANKS_BY_NAME[name]
    column = points[name]
    sample = column.iloc[:: 1 + len(column) // SAMPLED_ROWS].dropna()
    shares = sample.value_counts(normalize=True)
    is_number = column.dtype.kind in "iufM"
    seldom_repeats = len(shares) > max(12, len(sample) / 2) or (
        len(shares) > MOST_CLASSES and shares.iloc[:MOST_COLORS].sum() < 0.6
    )
    if len(shares) < 2 or (seldom_repeats and not is_number):
        return ONE_COLOR_RANK
    are_classes = not is_number and len(shares) <= min(MOST_CLASSES, len(sample) / 5)
    if name == "split" or (len(shares) > MOST_COLORS and not are_classes):
        return MANY_VALUES_RANK
    return FEW_VALUES_RANK
