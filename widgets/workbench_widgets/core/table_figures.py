"""Draw bar charts and tables with matplotlib, for the snapshots of views that show them as HTML while live."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from workbench_widgets.core import markup
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.core.figures import Picture

MAX_LABEL_LENGTH = 40
MAX_BARS = 40
MAX_TABLE_ROWS = 40


def bars_figure(panels: Mapping[str, Sequence[tuple[str, float]]]) -> Picture:
    """Draw horizontal bar charts side by side. `panels` maps each one's title to its labels and values."""
    num_rows = min(MAX_BARS, max(map(len, panels.values())))
    figure = Picture(4.8 * len(panels), 0.7 + 0.24 * num_rows)
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, bars) in zip(all_axes, panels.items(), strict=True):
        labels = [short_label(name) for name, _ in bars[:num_rows]]
        values = [value for _, value in bars[:num_rows]]
        container = axes.barh(range(len(values)), np.nan_to_num(values), color=CATEGORIES[0])
        axes.bar_label(container, list(map(markup.number, values)), padding=3, fontsize=8)
        axes.set_yticks(range(len(labels)), labels, fontsize=9, parse_math=False)
        axes.set(ylim=(num_rows - 0.4, -0.6), xticks=[])
        axes.margins(x=0.2)
        axes.set_title(short_label(title), fontsize=10, loc="left", parse_math=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def table_figure(title: str, rows: Sequence[Sequence[object]]) -> Picture:
    """Draw the first rows of a table as monospaced text."""
    cells = [list(map(short_label, row)) for row in rows[:MAX_TABLE_ROWS]]
    widths = [max(map(len, column)) + 3 for column in zip(*cells, strict=True)]
    figure = Picture(max(3, 0.2 + 0.076 * sum(widths)), 0.5 + 0.2 * len(cells))
    lines = ("".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells)
    style: dict[str, Any] = {"va": "top", "parse_math": False, "transform": figure.dpi_scale_trans}
    figure.text(0.1, figure.get_figheight() - 0.08, title, fontsize=10, weight="bold", **style)
    figure.text(0.1, figure.get_figheight() - 0.35, "\n".join(lines), fontsize=9, family="monospace", **style)
    return figure


def short_label(value: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Return the value as one line of text, truncated with an ellipsis if it is too long."""
    text = " ".join(str(value).split())
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
