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

MAX_POINTS_WITH_MARKERS = 30
CHARTS_PER_PAGE = 24


class Chart(w.VBox):
    """The live chart of one metric, with a line for each run and a dashed line for the baseline."""

    def __init__(self, metric: str) -> None:
        self._scales = {"x": bq.LinearScale(), "y": bq.LinearScale()}
        style = {"grid_color": "#88888830", "color": "#888888"}
        self._x_axis = bq.Axis(scale=self._scales["x"], tick_format=",~g", grid_lines="none", **style)
        self._y_axis = bq.Axis(scale=self._scales["y"], side="left", tick_format=".4~g", grid_lines="solid", **style)
        self.figure = bq.Figure(
            axes=[self._x_axis, self._y_axis],
            fig_margin={"top": 6, "bottom": 22, "left": 50, "right": 14},
            layout={"height": "112px", "width": "auto"},
            background_style={"fill": "none"},
            padding_y=0.08,
            display_toolbar=False,
        )
        self._shown: list[Curve] = []
        self._next_draw_time = 0.0
        self.is_behind = False  # whether the last call of `draw` was put off
        self._lines: list[bq.Lines] = []
        self._baseline: Baseline | None = None
        self._baseline_line: bq.Lines | None = None
        self._metric = metric
        self._title = w.HTML()
        super().__init__([self._title, self.figure])

    def draw(self, curves: list[Curve], baseline: Baseline | None = None, axis: str = "by epoch") -> None:
        """Show the curves, each a list of [x, value] pairs. `axis` says what x counts, for the title.

        Long curves are redrawn less often: the browser takes longer, and they change less.
        """
        is_too_soon = len(curves) == len(self._shown) and time.monotonic() < self._next_draw_time
        was_drawn = bool(self._title.value)
        if was_drawn and baseline == self._baseline and (curves == self._shown or is_too_soon):
            self.is_behind = curves != self._shown
            return
        self.is_behind = False
        most_points = max(map(len, curves), default=0)
        self._next_draw_time = time.monotonic() + min(1.5, most_points / 200)
        self._shown = curves
        self._baseline = baseline

        self._update_lines(curves)
        legend = markup.faint(f" · dashed: {baseline.method}, {baseline.value:.3f}") if baseline else ""
        self._title.value = markup.join(markup.tag("b", self._metric), markup.faint(f" {axis}"), legend)
        marks = list(self._lines)
        if all_points := [point for curve in curves for point in curve]:
            epochs, values = np.array(all_points).T
            if baseline:
                marks.append(self._update_baseline_line(baseline, epochs))
                values = np.append(values, baseline.value)
            self._x_axis.tick_values = round_ticks(epochs, 4, integers=bool((epochs % 1 == 0).all()))
            self._y_axis.tick_values = round_ticks(values, 3, integers=False)
        self.figure.marks = marks  # last: the browser misses points that arrive while it sets a line up

    def _update_lines(self, curves: list[Curve]) -> None:
        """Give each curve a line, and empty the lines that are left over."""
        for index in range(len(self._lines), len(curves)):
            color = CATEGORIES[index % len(CATEGORIES)]
            self._lines.append(bq.Lines(scales=self._scales, colors=[color], marker_size=16))
        for index, line in enumerate(self._lines):
            curve = curves[index] if index < len(curves) else []
            points = np.array(curve, float).reshape(-1, 2)
            with line.hold_sync():
                line.x, line.y = points.T.copy()
                line.marker = "circle" if len(points) <= MAX_POINTS_WITH_MARKERS else None

    def _update_baseline_line(self, baseline: Baseline, epochs: np.ndarray) -> bq.Lines:
        if self._baseline_line is None:
            self._baseline_line = bq.Lines(
                scales=self._scales, colors=[BASELINE_COLOR], line_style="dashed", stroke_width=1.5
            )
        line = self._baseline_line
        with line.hold_sync():
            line.x = np.array([epochs.min(), epochs.max()])
            line.y = np.full(2, float(baseline.value))
        return line


def round_ticks(values: np.ndarray, count: int, *, integers: bool) -> np.ndarray:
    """Return about `count` round numbers within the range of the values."""
    low, high = values.min(), values.max()
    span = high - low
    if not span > max(1e-300, 1e-12 * abs(high)):
        return np.array([low])
    power_of_ten = 10 ** np.floor(np.log10(span / count))
    best_factor = min((1, 2, 5, 10), key=lambda factor: abs(np.log(factor * power_of_ten * count / span)))
    step = power_of_ten * best_factor
    if integers:
        step = max(1, step)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step


class Curves(View):
    """The metrics of a run, or of several runs overlaid, as they are reported.

    runs: one, or several.

    >>> view = wb.widgets.Curves([run])
    """

    def __init__(self, runs: Run | Iterable[Run]) -> None:
        if isinstance(runs, Run) or not isinstance(runs, Iterable):
            runs = [runs]
        self._runs = list(runs)
        if not all(isinstance(run, Run) for run in self._runs):
            raise InputError("Curves takes a run, or a list of runs.")
        self._charts: dict[str, Chart] = {}
        self._legend = w.HTML()
        self._box = row(cls="side-by-side")
        self._labels: list[str] | None = None  # for the legend, in place of the runs' names
        # A page's value is the index of its first metric.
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

        progresses = [run.progress for run in self._runs]
        return curves_figure(progresses, self._labels or labels_of(self._runs), self._page.value or 0)

    def _draw_snapshot(self) -> Markup:
        return self.figure().as_html("Curves") if self._charts else markup.text("Nothing was reported yet.")

    def _snapshot_state(self) -> tuple[object, bool]:
        runs = [run for run in self._runs if run.path.exists()]
        state = runs, [run.progress.last_row for run in runs], list(self._charts)
        return state, any(not run.state.is_over for run in runs)

    def _overlay(self, runs: Sequence[Run], labels: list[str] | None = None) -> None:
        """Show these runs in place of the present ones."""
        with self._guard:
            runs_changed = self._runs != list(runs)
            self._runs = list(runs)
            self._labels = labels
            self._refresh_safely()
        if runs_changed:
            self._wake()

    def _watched_folders(self) -> list[Path]:
        return folders_of(self._runs)

    def refresh(self) -> bool:
        runs = [run for run in self._runs if run.path.exists()]
        progresses = [run.progress for run in runs]
        curves_of_runs = [progress.curves for progress in progresses]
        baseline_by_metric = baselines(progresses)
        all_metrics = list(dict.fromkeys(name for curves in curves_of_runs for name in curves))
        metrics = self._paginate(all_metrics)
        for metric in metrics:
            if metric not in self._charts:
                self._charts[metric] = Chart(metric)
            lines = [curves.get(metric, []) for curves in curves_of_runs]
            self._charts[metric].draw(lines, baseline_by_metric.get(metric), axis_in_words(metric, progresses))
        self._box.children = [self._charts[metric] for metric in metrics]
        for metric in self._charts.keys() - metrics:
            close_all(self._charts.pop(metric))

        labels = self._labels or labels_of(runs)
        if not metrics:
            self._legend.value = markup.faint("Curves appear once a metric is printed or reported.")
        else:
            self._legend.value = _legend(labels) if len(runs) > 1 else ""
        is_behind = any(chart.is_behind for chart in self._charts.values())
        return is_behind or any(not run.state.is_over for run in runs)

    def _paginate(self, metrics: list[str]) -> list[str]:
        """Update the dropdown of pages, which shows only if there are several, and return the chosen page's metrics."""
        starts = range(0, len(metrics), CHARTS_PER_PAGE)
        options = tuple((f"{start + 1} on: {metrics[start][:40]}, …", start) for start in starts)
        if options != self._page.options:
            self._page.unobserve(self._on_page, "value")
            chosen = self._page.value
            self._page.options = options
            if chosen in starts:
                self._page.index = starts.index(chosen)
            else:
                self._page.index = 0 if options else None
            self._page.observe(self._on_page, "value")
        show_if(self._page, len(options) > 1)
        first = self._page.value or 0
        return metrics[first : first + CHARTS_PER_PAGE]


def _legend(labels: list[str]) -> Markup:
    swatches = [markup.swatch(CATEGORIES[index % len(CATEGORIES)], label) for index, label in enumerate(labels)]
    return markup.tag("div", *swatches, cls="legend")


def labels_of(runs: list[Run]) -> list[str]:
    """Return the runs' names. A name that several share is followed by the end of the run's id."""
    names = [run.name for run in runs]
    return [f"{run.name} ({run.id[-6:]})" if names.count(run.name) > 1 else run.name for run in runs]
