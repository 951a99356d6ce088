"""The barcode plot of a cell model: each gene's softmax over the cells, from the highest down."""

import numpy as np
import pandas as pd

from workbench_widgets.core.colors import CATEGORIES, color_by
from workbench_widgets.core.figures import Picture, add_legend


def barcode_figure(shares: dict[str, pd.DataFrame]) -> Picture:
    """Draw a panel for each gene, with a vertical line for each cell.

    A gene's table has a row for each cell, in descending order of `share`, which is the line's height. If it has a
    `label` column, that gives the line's colour.
    """
    figure = Picture(9, 0.8 + 1.7 * len(shares))
    for index, (gene, table) in enumerate(shares.items()):
        axes = figure.add_subplot(len(shares), 1, index + 1)
        coloring = color_by(table["label"]) if "label" in table else None
        colors = np.array(coloring.palette)[coloring.codes] if coloring else CATEGORIES[0]
        width = max(0.4, 400 / len(table))
        axes.vlines(np.arange(len(table)), 0, table["share"], colors=colors, linewidths=width, rasterized=True)
        axes.set_title(gene, fontsize=10, loc="left", parse_math=False)
        axes.set(ylabel="probability", xlabel="cells, by rank" if index == len(shares) - 1 else "", ylim=0)
        axes.spines[["top", "right"]].set_visible(False)
        if coloring and not coloring.is_ramp and index == 0:
            marks = [axes.scatter([], [], s=30, c=color) for color in coloring.palette]
            add_legend(figure, marks, coloring.labels, loc="outside right center")
    return figure
