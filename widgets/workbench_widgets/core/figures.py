"""Curves and the map as matplotlib figures. They avoid pyplot, so any thread can draw them."""

import base64
import io
import warnings
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench.errors import Damaged
from workbench.jobs.progress import Progress, axis_in_words
from workbench.jobs.run import Run
from workbench.models.maps.sources import RunMap, color_columns
from workbench.models.sweeps import Sweep
from workbench.models.trials import leading
from workbench_widgets.baselines import BASELINE_COLOR, baselines
from workbench_widgets.colors import CATEGORIES
from workbench_widgets.family_views import contribution
from workbench_widgets.map_drawing import draw_map
from workbench_widgets.map_frames import MapFrames
from workbench_widgets.markup import Markup
from workbench_widgets.scene import Scene, Shown

MOST_CHARTS = 48


class Picture(Figure):
    """A figure that a notebook can display whether or not pyplot has been imported."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def _repr_png_(self) -> bytes:
        with io.BytesIO() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about glyphs that the font lacks
            self.savefig(file, format="png", dpi=100)
            return file.getvalue()

    def as_html(self, description: str) -> Markup:
        source = f"data:image/png;base64,{base64.b64encode(self._repr_png_()).decode()}"
        return Markup(f'<img src="{source}" alt="{escape(description)}" style="max-width:100%">')


def map_figure(shown: Shown, column: str | None, scene: Scene, most: int | None = None) -> Picture:
    figure = Picture(9.5, 6.5)
    draw_map(figure.add_subplot(), shown, column, scene, most)
    return figure


def curves_figure(runs: list[Progress], labels: list[str], first: int = 0, most: int = MOST_CHARTS) -> Picture:
    metrics = list(dict.fromkeys(name for own in runs for name in own.curves))[first : first + most]
    rows = max(1, -(-len(metrics) // 2))
    figure = Picture(9, 2.6 * rows)
    for index, metric in enumerate(metrics):
        axes = figure.add_subplot(rows, 2, index + 1)
        draw_curves(axes, metric, runs)
        if index == 0 and len(labels) > 1:
            add_legend(axes, axes.lines[: len(labels)], labels)
    return figure


def run_figure(run: Run, color: str | None = None, scene: Scene | None = None) -> Picture | None:
    """The map beside the first curves and what its family adds, or None if the run has reported nothing.

    `scene` is that of a live map, whose colours the picture then has.
    """
    if isinstance(run, Sweep):
        best = {title: trial.progress for title, trial in leading(run.trials, len(CATEGORIES)).items()}
        return curves_figure(list(best.values()), list(best)) if any(own.curves for own in best.values()) else None
    scene, progress = scene or Scene(), run.progress
    curves = list(progress.curves)
    try:
        shown = MapFrames(RunMap(run), Scene()).newest()
    except Damaged:
        shown = None
    if not shown:
        return curves_figure([progress], [], most=8) if curves else None
    figure, inset = Picture(10, 5.2), contribution("run_inset", run)
    side = max(1, len(curves[:2]) + bool(inset))
    places = figure.add_gridspec(side, 2, width_ratios=(2.1, 1))
    color = color if color in shown.points else next(iter(color_columns(shown.points)), None)
    draw_map(figure.add_subplot(places[:, 0]), shown, color, scene)
    for index, metric in enumerate(curves[:2]):
        draw_curves(figure.add_subplot(places[index, 1]), metric, [progress])
    if inset:
        inset(figure.add_subplot(places[side - 1, 1]))
    return figure


def draw_curves(axes: Axes, metric: str, runs: list[Progress]) -> None:
    for index, own in enumerate(runs):
        points = np.array(own.curves.get(metric, []), float).reshape(-1, 2)
        axes.plot(*points.T, color=CATEGORIES[index % len(CATEGORIES)], marker="." if len(points) <= 30 else None)
    if baseline := baselines(runs).get(metric):
        axes.axhline(baseline.value, color=BASELINE_COLOR, linestyle="--", linewidth=1)
        is_high = baseline.value > np.mean(axes.get_ylim())
        axes.annotate(
            f"{baseline.method} {baseline.value:.3f}",
            (1, baseline.value),
            (0, -10 if is_high else 3),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            ha="right",
            fontsize=8,
            color=BASELINE_COLOR,
            parse_math=False,
        )
    axes.set_title(f"{metric[:60]} {axis_in_words(metric, runs)}", fontsize=10, loc="left", parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)


def add_legend(axes: Axes | Figure, marks: Iterable[Artist], labels: list[str], **options: Any) -> None:
    legend = axes.legend(marks, [" " + label[:40] for label in labels], frameon=False, fontsize=9, **options)
    for text in (*legend.get_texts(), legend.get_title()):
        text.set_parse_math(False)
