"""The figure of an in silico mutagenesis: a logo above a heat map of each substitution's effect.

For a long sequence it shows a window, with the scales of the whole sequence, under an overview of all of it.

The table has a row for each position. `base` is the base there, and `A`, `C`, `G` and `T` are the change in the
prediction for `target` if that base is put in its place. `loss` and `gain` are the largest fall and rise, both >= 0.
"""

from functools import partial

import ipywidgets as w
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from workbench.families.dna.views.logos import draw_logo
from workbench.families.dna.views.panel import BASE_COLORS
from workbench_widgets.core.adjustable import AdjustablePicture
from workbench_widgets.core.colors import CATEGORIES

BASES = list(BASE_COLORS)
MAX_LENGTH_SHOWN_WHOLE = 120  # bases
WINDOW_LENGTH = 80


def mutagenesis(table: pd.DataFrame, window: tuple[int, int] | None) -> AdjustablePicture:
    """Draw a window of the table that `model.mutagenesis` returns. A slider moves the window, in a notebook."""
    start, stop = window or _strongest_window(table)
    width = stop - start
    figure = _figure(table, start, stop)
    if width < len(table):
        figure.control = partial(
            w.IntSlider,
            value=start,
            min=0,
            max=len(table) - width,
            description="Window starts at",
            continuous_update=False,
            layout={"width": "800px"},
        )
        figure.redraw = lambda new_start: _figure(table, new_start, new_start + width)
    return figure


def _strongest_window(table: pd.DataFrame) -> tuple[int, int]:
    """Return the start and stop of the window that is centred on the largest effects, or all of a short sequence."""
    if len(table) <= MAX_LENGTH_SHOWN_WHOLE:
        return 0, len(table)
    effects = table[["loss", "gain"]].max(axis=1).to_numpy() ** 2
    start = int(np.convolve(effects, np.hanning(WINDOW_LENGTH), "valid").argmax())
    return start, start + WINDOW_LENGTH


def _figure(table: pd.DataFrame, start: int, stop: int) -> AdjustablePicture:
    window = table.iloc[start:stop]
    has_overview = stop - start != len(table)
    figure = AdjustablePicture(min(16, max(10, len(window) / 9)), 4.4 if has_overview else 3.2)
    height_ratios = (1.6, 3, 2) if has_overview else (3, 2)
    grid = figure.add_gridspec(len(height_ratios), height_ratios=height_ratios)
    logo = figure.add_subplot(grid[-2], ylabel="loss")
    heat_map = figure.add_subplot(grid[-1], sharex=logo, xlabel="position")

    one_hot = window["base"].to_numpy()[:, None] == np.array(BASES, object)
    draw_logo(logo, one_hot * (window[["loss"]].to_numpy(float) + 1e-9), start)
    logo.set_ylim(0, (1.05 * table["loss"].max()) or 1)
    logo.tick_params(labelbottom=False)

    limit = np.abs(table[BASES].to_numpy()).max() or 1
    extent = (start - 0.5, stop - 0.5, 3.5, -0.5)
    image = heat_map.imshow(window[BASES].T, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", extent=extent)
    heat_map.set(xlim=extent[:2], yticks=range(4), yticklabels=BASES)

    top_axes = logo
    if has_overview:
        top_axes = figure.add_subplot(grid[0])
        _draw_overview(top_axes, table, start, stop)
    figure.colorbar(image, ax=[logo, heat_map], pad=0.01)
    title = f"Change in {table['target'][0]} for each substitution"
    figure.set_label(title)
    top_axes.set_title(title, fontsize=10, loc="left", parse_math=False)
    return figure


def _draw_overview(axes: Axes, table: pd.DataFrame, start: int, stop: int) -> None:
    """Draw the gain and loss along the whole sequence, with the window shaded."""
    axes.axvspan(start - 0.5, stop - 0.5, color="#e69f00", alpha=0.2, linewidth=0)
    axes.fill_between(table.index, table["gain"], color="#b2182b", step="mid", linewidth=0)
    axes.fill_between(table.index, -table["loss"], color=CATEGORIES[0], step="mid", linewidth=0)
    axes.set(xlim=(-0.5, len(table) - 0.5), ylabel="loss, gain")
    axes.spines[["top", "right"]].set_visible(False)
