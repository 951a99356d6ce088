"""What a node classifier shows: its confusion matrix on the validation nodes."""

import numpy as np
import pandas as pd

from workbench.families.gnn.model import NodeModel
from workbench_widgets.core import markup
from workbench_widgets.core.figures import Picture
from workbench_widgets.core.live_view import View
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.core.network_results import result_view
from workbench_widgets.core.table_figures import short_label

MOST_ROWS, MOST_LABELLED = 100, 60


def model_view(model: NodeModel) -> View:
    def beside(_: pd.DataFrame) -> dict[str, float]:
        table = model.baselines("valid").iloc[1:]
        return {f"{name} of {method}": value for name in table for method, value in table[name].items()}

    return result_view(model, model.confusion, beside, _matrix, _figure)


def _matrix(counts: pd.DataFrame) -> Markup:
    def cell(count: int, total: int) -> Markup:
        shade = f"background:rgba(0,114,178,{0.6 * count / max(1, total):.2f})" if count else "opacity:0.35"
        return tag("span", markup.number(count), style=f"{shade};padding:0 {padding}px;display:block")

    more = markup.faint(f"The first {MOST_ROWS} of {len(counts):,} rows.") if len(counts) > MOST_ROWS else ""
    counts = counts.iloc[:MOST_ROWS, :MOST_ROWS]
    is_wide = len(counts.columns) > 12
    padding = 2 if is_wide else 8
    rows = ([name, *(cell(count, sum(row)) for count in row)] for name, *row in counts.itertuples())
    header = ["true ↓, predicted →", *(tag("span", title) for title in counts.columns)]
    return markup.join(tag("div", markup.table(header, rows), cls="matrix upright" if is_wide else "matrix"), more)


def _figure(counts: pd.DataFrame) -> Picture:
    """Each square is shaded by its share of the row."""
    (rows, columns), values = counts.shape, counts.to_numpy()
    figure = Picture(min(11, 3 + 0.45 * columns), min(11, 2 + 0.4 * rows))
    axes, shares = figure.add_subplot(), values / np.maximum(1, values.sum(axis=1, keepdims=True))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set(xlabel="predicted", ylabel="true")
    if max(rows, columns) <= MOST_LABELLED:
        size = 9 if max(rows, columns) <= 20 else 6
        titles = list(map(short_label, counts.columns))
        axes.set_xticks(range(columns), titles, rotation=90, fontsize=size, parse_math=False)
        axes.set_yticks(range(rows), [*map(short_label, counts.index)], fontsize=size, parse_math=False)
        for row, column in np.argwhere(values):
            color = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, markup.short(values[row, column]), ha="center", va="center", c=color, size=size)
    return figure
