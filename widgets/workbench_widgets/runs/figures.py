"""A run's curves and map as matplotlib figures."""

import math

from matplotlib.lines import Line2D

from workbench.errors import Damaged
from workbench.jobs.progress import Progress
from workbench.jobs.run import Run
from workbench.maps.color_menu import color_columns
from workbench.maps.run_map import RunMap
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.sweeps.trials import leading
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.core.family_views import contribution
from workbench_widgets.core.figures import Picture, add_legend
from workbench_widgets.map.drawing import draw_map
from workbench_widgets.map.frames import MapFrames
from workbench_widgets.map.scene import Scene
from workbench_widgets.runs.charts.drawing import draw_chart
from workbench_widgets.runs.charts.metrics import chart_of, groups_of

MAX_CHARTS = 48


def curves_figure(runs: list[Progress], labels: list[str], first: int = 0, max_charts: int = MAX_CHARTS) -> Picture:
    """Draw the charts from the index `first` on, two to a row. Several runs get a legend of their `labels`."""
    groups = groups_of(runs)[first : first + max_charts]
    num_rows = max(1, math.ceil(len(groups) / 2))
    figure = Picture(9, 2.6 * num_rows)
    for index, group in enumerate(groups):
        draw_chart(figure.add_subplot(num_rows, 2, index + 1), chart_of(group, runs, labels))
    if groups and len(labels) > 1:
        samples = [Line2D([], [], color=CATEGORIES[index % len(CATEGORIES)]) for index in range(len(labels))]
        add_legend(figure, samples, labels, loc="outside right upper")
    return figure


def run_figure(run: Run, color: str | None = None, scene: Scene | None = None) -> Picture | None:
    """Draw a run's map beside its first two charts and its family's inset. Return None if it has reported nothing.

    The inset is an extra panel that the run's model family may draw.
    `color` is the column to colour the map by. `scene` is that of a live map, whose colours the figure then has.
    """
    if isinstance(run, Sweep):
        return _sweep_figure(run)
    scene = scene or Scene()
    progress = run.progress
    charts = [chart_of(group, [progress], []) for group in groups_of([progress])[:2]]
    try:
        frame = MapFrames(RunMap(run), Scene()).newest()
    except Damaged:
        frame = None
    if not frame:
        return curves_figure([progress], [], max_charts=8) if charts else None

    figure = Picture(10, 5.2)
    draw_inset = contribution("run_inset", run)
    num_rows = len(charts) + 1 if draw_inset else max(1, len(charts))
    grid = figure.add_gridspec(num_rows, 2, width_ratios=(2.1, 1))
    if color not in frame.points:
        color = next(iter(color_columns(frame.points)), None)
    draw_map(figure.add_subplot(grid[:, 0]), frame, color, scene)
    for index, chart in enumerate(charts):
        draw_chart(figure.add_subplot(grid[index, 1]), chart)
    if draw_inset:
        draw_inset(figure.add_subplot(grid[num_rows - 1, 1]))
    return figure


def _sweep_figure(sweep: Sweep) -> Picture | None:
    """Draw the curves of the best trials, as many as there are colours."""
    best_trials = leading(sweep.trials, len(CATEGORIES))
    progresses = [trial.progress for trial in best_trials.values()]
    if not any(progress.curves for progress in progresses):
        return None
    return curves_figure(progresses, labels=list(best_trials))
