"""Draw a map with matplotlib, with the colours, titles and marks that it has on the screen.

A `Shown` is one frame of a map: its points, their 2-D `places`, its clusters' `titles`, and the `pins` that mark
chosen points. A `Scene` assigns the colours, so that they can match those of a live map.
"""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patheffects import withStroke

from workbench.maps.shown import Shown
from workbench_widgets.core.colors import CATEGORIES, LEVELS, Coloring
from workbench_widgets.core.figures import Picture
from workbench_widgets.map.scene import Scene

MOST_IN_A_SNAPSHOT = 50_000  # points in the picture that a saved notebook keeps
LONGEST_LABEL = 32  # characters
LEGEND_ROWS = 26
LETTERS_ACROSS, LINES_DOWN = 80, 36  # about how many characters and lines of text fit on a map


def draw_map(axes: Axes, shown: Shown, column: str | None, scene: Scene, most: int | None = None) -> None:
    """Draw a frame, coloured by a column. With `most`, only a sample of that many points is drawn."""
    rows = np.random.default_rng(0).permutation(len(shown.points))[:most]
    colors = to_rgba_array(CATEGORIES[0])
    if column:
        coloring = scene.coloring(shown, column)
        rows = rows[np.argsort(coloring.codes[rows] < coloring.absent, kind="stable")]  # those with no value go behind
        colors = to_rgba_array(coloring.palette)[coloring.codes[rows]]
    size = float(np.clip(25_000 / len(rows), 0.3, 40))
    axes.scatter(
        shown.places[rows, 0], shown.places[rows, 1], s=size, c=colors, linewidths=0, alpha=0.85, rasterized=True
    )
    axes.set_aspect("equal")
    axes.set_axis_off()
    axes.set_title(shown.caption, fontsize=10, parse_math=False)
    axes.text(0.5, 0, shown.trust, transform=axes.transAxes, ha="center", va="top", size=8, alpha=0.7)
    _write_titles(axes, shown)
    if column:
        _add_legend(axes, coloring, column)


def _write_titles(axes: Axes, shown: Shown) -> None:
    """Label the pins, and then the clusters from the largest down. A title that would cover another is left out."""
    top_level = sorted((title for title in shown.titles if not title["level"]), key=lambda title: -title["size"])
    letter_size = np.ptp(shown.places, axis=0).max() / np.array([LETTERS_ACROSS, LINES_DOWN])
    boxes: list[tuple[np.ndarray, np.ndarray]] = []  # the centre and the half size of each label so far
    for item in (*shown.pins, *top_level):
        lines = textwrap.wrap(item.get("text") or item["title"], 20) or [""]
        place = np.array([item["x"], item["y"]])
        half_size = letter_size * [max(map(len, lines)) + 1, len(lines) + 0.3] / 2
        is_pin = "title" in item
        if is_pin:
            axes.scatter(place[0], place[1], s=45, facecolors="none", edgecolors="black")
            place[1] += 1.5 * half_size[1]
        is_clear = all((np.abs(place - centre) > half_size + half).any() for centre, half in boxes)
        if is_pin or is_clear:
            boxes.append((place, half_size))
            halo = [withStroke(linewidth=2.5, foreground="white", alpha=0.85)]
            text = "\n".join(lines)
            axes.text(place[0], place[1], text, ha="center", va="center", size=8, path_effects=halo, parse_math=False)


def _add_legend(axes: Axes, coloring: Coloring, title: str) -> None:
    colors, labels = coloring.palette, coloring.labels
    if coloring.ends:  # a scale is shown by its lowest and its highest colour
        colors = [colors[0], *colors[LEVELS - 1 :]]
        labels = [*coloring.ends, *labels]
    marks = [axes.scatter([], [], s=30, c=color) for color in colors]
    legend = axes.legend(
        marks,
        [f" {label[: LONGEST_LABEL - 1]}…" if len(label) > LONGEST_LABEL else f" {label}" for label in labels],
        title=title[:LONGEST_LABEL],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize=9 if len(labels) <= 15 else 7,
        ncols=math.ceil(len(labels) / LEGEND_ROWS),
    )
    for text in (*legend.get_texts(), legend.get_title()):
        text.set_parse_math(False)


def map_figure(shown: Shown, column: str | None, scene: Scene, most: int | None = None) -> Picture:
    figure = Picture(9.5, 6.5)
    draw_map(figure.add_subplot(), shown, column, scene, most)
    return figure
