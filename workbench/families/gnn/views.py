"""What a GNN shows: a classifier its confusion matrix on the validation nodes, and a link predictor the explorer."""

import numpy as np
import pandas as pd

from workbench.families.embedding.views import Explorer
from workbench.families.gnn.link_model import LinkModel
from workbench.families.gnn.model import QUICK_EDGES, NodeModel
from workbench_widgets.core import markup
from workbench_widgets.core.figures import Picture
from workbench_widgets.core.live_view import View
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.core.network_results import result_view
from workbench_widgets.core.table_figures import short_label

MAX_TABLE_CLASSES = 100
MAX_LABELLED_CLASSES = 60  # with more, the figure has no class names and no counts


def model_view(model: NodeModel | LinkModel) -> View:
    if isinstance(model, LinkModel):
        return Explorer(model)

    def baseline_metrics(_confusion: pd.DataFrame) -> dict[str, float]:
        if model.data.num_edges["train"] > QUICK_EDGES:
            return {}
        table = model.baselines("valid").iloc[1:]  # the first row is the model itself
        return {f"{metric} of {method}": value for metric in table for method, value in table[metric].items()}

    return result_view(model, model.confusion, baseline_metrics, _confusion_table, _confusion_figure)


def _confusion_table(confusion: pd.DataFrame) -> Markup:
    shown = confusion.iloc[:MAX_TABLE_CLASSES, :MAX_TABLE_CLASSES]
    is_wide = len(shown.columns) > 12
    padding = 2 if is_wide else 8
    header = ["true ↓, predicted →", *(tag("span", name) for name in shown.columns)]
    rows = []
    for true_class, *counts in shown.itertuples():
        row_total = sum(counts)
        rows.append([true_class, *(_shaded_cell(count, row_total, padding) for count in counts)])
    table = tag("div", markup.table(header, rows), cls="matrix upright" if is_wide else "matrix")
    if len(confusion) > MAX_TABLE_CLASSES:
        return markup.join(table, markup.faint(f"The first {MAX_TABLE_CLASSES} of {len(confusion):,} rows."))
    return table


def _shaded_cell(count: int, row_total: int, padding: int) -> Markup:
    shade = f"background:rgba(0,114,178,{0.6 * count / max(1, row_total):.2f})" if count else "opacity:0.35"
    return tag("span", markup.number(count), style=f"{shade};padding:0 {padding}px;display:block")


def _confusion_figure(confusion: pd.DataFrame) -> Picture:
    """Draw the matrix as a heat map, with each square shaded by its share of the row."""
    num_rows, num_columns = confusion.shape
    counts = confusion.to_numpy()
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    figure = Picture(min(11, 3 + 0.45 * num_columns), min(11, 2 + 0.4 * num_rows))  # width and height, in inches
    axes = figure.add_subplot()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set(xlabel="predicted", ylabel="true")
    num_classes = max(num_rows, num_columns)
    if num_classes <= MAX_LABELLED_CLASSES:
        size = 9 if num_classes <= 20 else 6
        predicted_labels = [short_label(name) for name in confusion.columns]
        true_labels = [short_label(name) for name in confusion.index]
        axes.set_xticks(range(num_columns), predicted_labels, rotation=90, fontsize=size, parse_math=False)
        axes.set_yticks(range(num_rows), true_labels, fontsize=size, parse_math=False)
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, markup.short(counts[row, column]), ha="center", va="center", c=color, size=size)
    return figure
