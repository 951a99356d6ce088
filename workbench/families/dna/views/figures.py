"""Figures of a model of DNA. Logos are drawn by logomaker."""

import warnings

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from workbench.families.dna.views.panel import BASES
from workbench_widgets.colors import CATEGORIES
from workbench_widgets.figures import Picture, add_legend

CURVES = {"roc": ("false positive rate", "true positive rate"), "precision": ("recall", "precision")}


def curves_figure(points: pd.DataFrame) -> Picture:
    figure, targets = Picture(9, 3.8), list(dict.fromkeys(points.get("target", ())))
    is_crowded = len(targets) > len(CATEGORIES)
    for index, (curve, (across, up)) in enumerate(CURVES.items(), 1):
        axes = figure.add_subplot(1, 2, index, xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1.02))
        for number, line in enumerate(points[points["curve"] == curve].itertuples() if targets else ()):
            axes.plot(line.x, line.y, color=CATEGORIES[0 if is_crowded else number], alpha=0.25 if is_crowded else 1)
        axes.spines[["top", "right"]].set_visible(False)
    if targets and not is_crowded:
        add_legend(figure, axes.lines, targets, loc="outside right center")
    return figure


def _draw_logo(axes: Axes, heights: np.ndarray) -> None:
    import logomaker

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        logomaker.Logo(pd.DataFrame(heights, columns=list(BASES)), color_scheme=BASES, ax=axes, show_spines=None)
    axes.spines[["top", "right"]].set_visible(False)


def logos_figure(matrices: dict[str, list[list[float]]]) -> Picture:
    columns = min(3, len(matrices))
    rows = -(-len(matrices) // columns)
    figure = Picture(3.2 * columns, 1.35 * rows)
    for index, (title, matrix) in enumerate(matrices.items(), 1):
        shares, axes = np.array(matrix), figure.add_subplot(rows, columns, index)
        _draw_logo(axes, shares * np.maximum(2 + (shares * np.log2(shares)).sum(axis=1, keepdims=True), 1e-6))
        axes.set(ylim=(0, 2), xticks=[], ylabel="bits" if index % columns == 1 % columns else "")
        axes.set_title(title, fontsize=10, loc="left")
    return figure


def mutagenesis_figure(table: pd.DataFrame) -> Picture:
    figure, changes = Picture(min(16, max(8, len(table) / 9)), 3.2), table[list(BASES)].to_numpy().T
    logo, heat = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    is_own_base = table["base"].to_numpy()[:, None] == np.array(list(BASES), object)
    _draw_logo(logo, is_own_base * (table[["loss"]].to_numpy(float) + 1e-9))
    logo.set_title(f"Change in {table['target'][0]} for each substitution", fontsize=10, loc="left", parse_math=False)
    logo.set_ylabel("loss")
    limit = np.abs(changes).max() or 1
    image = heat.imshow(changes, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    figure.colorbar(image, ax=[logo, heat], pad=0.01)
    heat.set(yticks=range(4), yticklabels=list(BASES), xlabel="position")
    return figure
