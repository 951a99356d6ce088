"""Sequence logos, drawn by logomaker."""

import math
import warnings

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from workbench.families.dna.views.panel import BASE_COLORS
from workbench_widgets.core.figures import Picture


def draw_logo(axes: Axes, heights: np.ndarray, first_position: int = 0) -> None:
    """Draw a logo from the letters' heights, which have a row for each position and columns for A, C, G and T."""
    import logomaker

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        positions = range(first_position, first_position + len(heights))
        table = pd.DataFrame(heights, index=positions, columns=list(BASE_COLORS))
        logomaker.Logo(table, color_scheme=BASE_COLORS, ax=axes, show_spines=None)
    axes.spines[["top", "right"]].set_visible(False)


def logos_figure(matrices: dict[str, list[list[float]]]) -> Picture:
    """Draw a logo for each [width, 4] position probability matrix, three to a row, with its key as the title."""
    num_columns = min(3, len(matrices))
    num_rows = math.ceil(len(matrices) / num_columns)
    figure = Picture(3.2 * num_columns, 1.35 * num_rows)
    for index, (title, matrix) in enumerate(matrices.items()):
        probabilities = np.array(matrix)
        bits = 2 + (probabilities * np.log2(probabilities)).sum(axis=1, keepdims=True)  # information content
        axes = figure.add_subplot(num_rows, num_columns, index + 1)
        draw_logo(axes, probabilities * np.maximum(bits, 1e-6))
        axes.set(ylim=(0, 2), xticks=[], ylabel="bits" if index % num_columns == 0 else "")
        axes.set_title(title, fontsize=10, loc="left")
    return figure
