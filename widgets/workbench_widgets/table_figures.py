"""Bars, tables and confusion matrices as matplotlib figures, for the views that show them as HTML while live."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from workbench_widgets import markup
from workbench_widgets.colors import CATEGORIES
from workbench_widgets.figures import Picture

LONGEST_LABEL, MOST_BARS, MOST_LABELLED = 40, 40, 60


def bars_figure(panels: Mapping[str, Sequence[tuple[str, float]]]) -> Picture:
    """A panel of labelled bars for each title."""
    rows = min(MOST_BARS, max(map(len, panels.values())))
    figure = Picture(4.8 * len(panels), 0.7 + 0.24 * rows)
    for axes, (title, bars) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        labels, values = [_label(name) for name, _ in bars[:rows]], [value for _, value in bars[:rows]]
        drawn = axes.barh(range(len(values)), np.nan_to_num(values), color=CATEGORIES[0])
        axes.bar_label(drawn, list(map(markup.number, values)), padding=3, fontsize=8)
        axes.set_yticks(range(len(labels)), labels, fontsize=9, parse_math=False)
        axes.set(ylim=(rows - 0.4, -0.6), xticks=[])
        axes.margins(x=0.2)
        axes.set_title(_label(title), fontsize=10, loc="left", parse_math=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def table_figure(title: str, rows: Sequence[Sequence[object]]) -> Picture:
    cells = [list(map(_label, row)) for row in rows[:MOST_BARS]]
    widths = [max(map(len, column)) + 3 for column in zip(*cells, strict=True)]
    figure = Picture(max(3, 0.2 + 0.076 * sum(widths)), 0.5 + 0.2 * len(cells))
    lines = ("".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells)
    look: dict[str, Any] = {"va": "top", "parse_math": False, "transform": figure.dpi_scale_trans}
    figure.text(0.1, figure.get_figheight() - 0.08, title, fontsize=10, weight="bold", **look)
    figure.text(0.1, figure.get_figheight() - 0.35, "\n".join(lines), fontsize=9, family="monospace", **look)
    return figure


def confusion_figure(counts: pd.DataFrame) -> Picture:
    """Each square is shaded by its share of the row."""
    (rows, columns), values = counts.shape, counts.to_numpy()
    figure = Picture(min(11, 3 + 0.45 * columns), min(11, 2 + 0.4 * rows))
    axes, shares = figure.add_subplot(), values / np.maximum(1, values.sum(axis=1, keepdims=True))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set(xlabel="predicted", ylabel="true")
    if max(rows, columns) <= MOST_LABELLED:
        size = 9 if max(rows, columns) <= 20 else 6
        axes.set_xticks(range(columns), [*map(_label, counts.columns)], rotation=90, fontsize=size, parse_math=False)
        axes.set_yticks(range(rows), [*map(_label, counts.index)], fontsize=size, parse_math=False)
        for row, column in np.argwhere(values):
            color = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, markup.short(values[row, column]), ha="center", va="center", c=color, size=size)
    return figure


def _label(value: object) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"
