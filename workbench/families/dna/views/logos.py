"""Sequence logos, drawn by logomaker."""

import warnings

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from workbench.families.dna.views.panel import BASES
from workbench_widgets.core.figures import Picture


def draw_logo(axes: Axes, heights: np.ndarray, first: int = 0) -> None:
    import logomaker

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        table = pd.DataFrame(heights, range(first, first + len(heights)), list(BASES))
        logomaker.Logo(table, color_scheme=BASES, ax=axes, show_spines=None)
    axes.spines[["top", "right"]].set_visible(False)


def logos_figure(matrices: dict[str, list[list[float]]]) -> Picture:
    columns = min(3, len(matrices))
    rows = -(-len(matrices) // columns)
    figure = Picture(3.2 * columns, 1.35 * rows)
    for index, (title, matrix) in enumerate(matrices.items(), 1):
        shares, axes = np.array(matrix), figure.add_subplot(rows, columns, index)
        draw_logo(axes, shares * np.maximum(2 + (shares * np.log2(shares)).sum(axis=1, keepdims=True), 1e-6))
        axes.set(ylim=(0, 2), xticks=[], ylabel="bits" if index % columns == 1 % columns else "")
        axes.set_title(title, fontsize=10, loc="left")
    return figure
