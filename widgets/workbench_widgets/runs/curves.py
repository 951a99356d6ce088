"""A chart for every reported metric, of one run or of several overlaid."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import bqplot as bq
import ipywidgets as w
import numpy as np

from workbench.errors import InputError
from workbench.jobs.progress import Curve, axis_in_words
from workbench.jobs.run import Run
from workbench_widgets.core import markup
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.core.folder_watch import folders_of
from workbench_widgets.core.live_view import View, close_all, row, show_if
from workbench_widgets.core.markup import Markup
from workbench_widgets.runs.baselines import BASELINE_COLOR, Baseline, baselines

if TYPE_CHECKING:
    from workbench_widgets.core.figures import Picture

FEW_POINTS = 30  # up to here each point is marked
CHARTS_AT_ONCE = 24


class Chart(w.VBox):
    def __init__(self, metric: str) -> None:
        self._scales = {"x": bq.LinearScale(), "y": bq.LinearScale()}
        look = {"grid_lines": "solid", "grid_color": "#88888830", "color": "#888888"}
        self._x_axis = bq.Axis(scale=self._scales["x"], tick_format=",~g", **{**look, "grid_lines": "none"})
        self._y_axis = bq.Axis(scale=self._scales["y"], orientation="vertical", tick_format=".4~g", **look)
        self.figure = bq.Figure(
            axes=[self._x_axis, self._y_axis],
            fig_margin={"top": 6, "bottom": 22, "left": 50, "right": 14},
            layout={"height": "112px", "width": "auto"},
            background_style={"fill": "none"},
            padding_y=0.08,
            display_toolbar=False,
        )
        self._shown: list[Curve] = []
        self._not_before = 0.0
        self.is_behind = False  # whether the last call of `draw` was put off
        self._lines: list[bq.Lines] = []
        self._baseline: Baseline | None = None
        self._level: bq.Lines | None = None  # the baseline's line
        self._name, self._title = markup.tag("b", metric), w.HTML()
        super().__init__([self._title, self.figure])

    def draw(self, curves: list[Curve], baseline: Baseline | None = None, axis: str = "by epoch") -> None:
        """Long curves are redrawn less often: the browser takes longer over them, and they change less."""
        is_early = len(curves) == len(self._shown) and time.monotonic() < self._not_before
        if self._title.value and baseline == self._baseline and (curves == self._shown or is_early):
            self.is_behind = curves != self._shown
            return
        self.is_behind = False
        self._not_before = time.monotonic() + min(1.5, max(map(len, curves), default=0) / 200)
        self._shown, self._baseline, marks = curves, baseline, self._lines
        colors = (CATEGORIES[index % len(CATEGORIES)] for index in range(len(marks), len(curves)))
        marks = [*marks, *(bq.Lines(scales=self._scales, colors=[color], marker_size=16) for color in colors)]
        for index, mark in enumerate(marks):
            points = np.array(curves[index] if index < len(curves) else [], float).reshape(-1, 2)
            with mark.hold_sync():
                mark.x, mark.y = points.T.copy()
                mark.marker = "circle" if len(points) <= FEW_POINTS else None
        self._lines = marks
        legend = markup.faint(f" · dashed: {baseline.method}, {baseline.value:.3f}") if baseline else ""
        self._title.value = markup.join(self._name, markup.faint(f" {axis}"), legend)
        if points_shown := [point for curve in curves for point in curve]:
            epochs, values = np.array(points_shown).T
            if baseline:
                marks, values = [*marks, self._draw_level(baseline, epochs)], np.append(values, baseline.value)
            self._x_axis.tick_values = round_ticks(epochs, 4, whole=bool((epochs % 1 == 0).all()))
            self._y_axis.tick_values = round_ticks(values, 3, whole=False)
        self.figure.marks = marks  # last: the browser misses points that arrive while it sets a line up

    def _draw_level(self, baseline: Baseline, epochs: np.ndarray) -> bq.Lines:
        look = {"colors": [BASELINE_COLOR], "line_style": "dashed", "stroke_width": 1.5}
        level = self._level = self._level or bq.Lines(scales=self._scales, **look)
        with level.hold_sync():
            level.x, level.y = np.array([epochs.min(), epochs.max()]), np.full(2, float(baseline.value))
        return level


def round_ticks(values: np.ndarray, count: int, *, whole: bool) -> np.ndarray:
    """About `count` round numbers within the range of the values."""
    low, high = values.min(), values.max()
    if not high - low > max(1e-300, 1e-12 * abs(high)):
        return np.array([low])
    unit = 10 ** np.floor(np.log10((high - low) / count))
    step = max(whole, unit * min((1, 2, 5, 10), key=lambda factor: abs(np.log(factor * unit * count / (high - low)))))
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step


class Curves(View):
    """The metrics of a run, or of several runs overlaid, as they are reported.

    runs: one, or several.

    >>> view = wb.widgets.Curves([run])
    """

    def __init__(self, runs: Run | Iterable[Run]) -> None:
        self._runs = [runs] if isinstance(runs, Run) else list(runs) if isinstance(runs, Iterable) else [runs]
        if not all(isinstance(run, Run) for run in self._runs):
            raise InputError("Curves takes a run, or a list of runs.")
        self._charts: dict[str, Chart] = {}
        self._legend, self._box = w.HTML(), row(cls="side-by-side")
        self._labels: list[str] | None = None
        self._page = w.Dropdown(description="Metrics", layout={"width": "100%", "max_width": "420px"})
        super().__init__(self._legend, row(self._page), self._box)
        self._on_page = self.act(self.refresh)
        self._page.observe(self._on_page, "value")
        self.follow()

    def figure(self) -> "Picture":
        """The curves as a matplotlib figure: up to 48 metrics, from the first that is on display.

        >>> view.figure().savefig("curves.png")
        """
        from workbench_widgets.runs.figures import curves_figure

        reported = [run.progress for run in self._runs]
        return curves_figure(reported, self._labels or labels_of(self._runs), self._page.value or 0)

    def _draw_still(self) -> Markup:
        return self.figure().as_html("Curves") if self._charts else markup.text("Nothing was reported yet.")

    def _still_state(self) -> tuple[object, bool]:
        runs = [run for run in self._runs if run.path.exists()]
        state = runs, [run.progress.last_row for run in runs], list(self._charts)
        return state, any(not run.state.is_over for run in runs)

    def _overlay(self, runs: Sequence[Run], labels: list[str] | None = None) -> None:
        with self._guard:
            are_other_runs = self._runs != list(runs)
            self._runs, self._labels = list(runs), labels
            self._refresh_safely()
        if are_other_runs:
            self._wake()

    def _watched_folders(self) -> list[Path]:
        return folders_of(self._runs)

    def refresh(self) -> bool:
        runs = [run for run in self._runs if run.path.exists()]
        reported = [run.progress for run in runs]
        curves, levels = [own.curves for own in reported], baselines(reported)
        metrics = self._turn_page(list(dict.fromkeys(name for own in curves for name in own)))
        for metric in metrics:
            if metric not in self._charts:
                self._charts[metric] = Chart(metric)
            lines = [own.get(metric, []) for own in curves]
            self._charts[metric].draw(lines, levels.get(metric), axis_in_words(metric, reported))
        self._box.children = [self._charts[metric] for metric in metrics]
        for metric in self._charts.keys() - metrics:
            close_all(self._charts.pop(metric))
        labels = self._labels or labels_of(runs)
        swatches = (markup.swatch(CATEGORIES[i % len(CATEGORIES)], label) for i, label in enumerate(labels))
        legend = markup.tag("div", *swatches, cls="legend") if len(runs) > 1 else ""
        self._legend.value = legend if metrics else markup.faint("Curves appear once a metric is printed or reported.")
        is_behind = any(chart.is_behind for chart in self._charts.values())
        return is_behind or any(not run.state.is_over for run in runs)

    def _turn_page(self, metrics: list[str]) -> list[str]:
        """Those to chart now. Where there are many, a list offers the others."""
        starts = range(0, len(metrics), CHARTS_AT_ONCE)
        options = tuple((f"{start + 1} on: {metrics[start][:40]}, …", start) for start in starts)
        if options != self._page.options:
            self._page.unobserve(self._on_page, "value")
            chosen, self._page.options = self._page.value, options
            self._page.index = starts.index(chosen) if chosen in starts else 0 if options else None
            self._page.observe(self._on_page, "value")
        show_if(self._page, len(options) > 1)
        return metrics[self._page.value or 0 :][:CHARTS_AT_ONCE]


def labels_of(runs: list[Run]) -> list[str]:
    """Names, with the end of the id where runs share one."""
    names = [run.name for run in runs]
    return [f"{run.name} ({run.id[-6:]})" if names.count(run.name) > 1 else run.name for run in runs]
