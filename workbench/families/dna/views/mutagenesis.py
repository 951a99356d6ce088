"""The map of a mutagenesis. Of a long sequence it shows a window, whose scales are those of the whole."""

from functools import partial

import ipywidgets as w
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from workbench.families.dna.views.logos import draw_logo
from workbench.families.dna.views.panel import BASES
from workbench_widgets.core.adjustable import AdjustablePicture
from workbench_widgets.core.colors import CATEGORIES

LONGEST_WHOLE, WINDOW = 120, 80  # bases


def mutagenesis(table: pd.DataFrame, window: tuple[int, int] | None) -> AdjustablePicture:
    start, stop = window or _most_telling(table)
    figure, width = _figure(table, start, stop), stop - start
    if width < len(table):
        look = {"description": "Window starts at", "continuous_update": False, "layout": {"width": "800px"}}
        figure.control = partial(w.IntSlider, start, 0, len(table) - width, **look)
        figure.redraw = lambda first: _figure(table, first, first + width)
    return figure


def _most_telling(table: pd.DataFrame) -> tuple[int, int]:
    if len(table) <= LONGEST_WHOLE:
        return 0, len(table)
    effects = table[["loss", "gain"]].max(axis=1).to_numpy() ** 2
    start = int(np.convolve(effects, np.hanning(WINDOW), "valid").argmax())
    return start, start + WINDOW


def _figure(table: pd.DataFrame, start: int, stop: int) -> AdjustablePicture:
    part, is_whole = table.iloc[start:stop], stop - start == len(table)
    figure = AdjustablePicture(min(16, max(10, len(part) / 9)), 3.2 if is_whole else 4.4)
    places = figure.add_gridspec(3 - is_whole, height_ratios=(1.6, 3, 2)[is_whole:])
    logo = figure.add_subplot(places[-2], ylabel="loss")
    heat = figure.add_subplot(places[-1], sharex=logo, xlabel="position")
    is_own_base = part["base"].to_numpy()[:, None] == np.array(list(BASES), object)
    draw_logo(logo, is_own_base * (part[["loss"]].to_numpy(float) + 1e-9), start)
    logo.set_ylim(0, 1.05 * table["loss"].max() or 1)
    logo.tick_params(labelbottom=False)
    limit, extent = np.abs(table[list(BASES)].to_numpy()).max() or 1, (start - 0.5, stop - 0.5, 3.5, -0.5)
    image = heat.imshow(part[list(BASES)].T, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", extent=extent)
    heat.set(xlim=extent[:2], yticks=range(4), yticklabels=list(BASES))
    top = logo if is_whole else _draw_whole(figure.add_subplot(places[0]), table, start, stop)
    figure.colorbar(image, ax=[logo, heat], pad=0.01)
    figure.set_label(title := f"Change in {table['target'][0]} for each substitution")
    top.set_title(title, fontsize=10, loc="left", parse_math=False)
    return figure


def _draw_whole(axes: Axes, table: pd.DataFrame, start: int, stop: int) -> Axes:
    axes.axvspan(start - 0.5, stop - 0.5, color="#e69f00", alpha=0.2, linewidth=0)
    axes.fill_between(table.index, table["gain"], color="#b2182b", step="mid", linewidth=0)
    axes.fill_between(table.index, -table["loss"], color=CATEGORIES[0], step="mid", linewidth=0)
    axes.set(xlim=(-0.5, len(table) - 0.5), ylabel="loss, gain")
    axes.spines[["top", "right"]].set_visible(False)
    return axes
