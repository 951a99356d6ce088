"""A run's curves and map as matplotlib figures."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from workbench.errors import Damaged
from workbench.jobs.progress import Progress, axis_in_words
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
from workbench_widgets.runs.baselines import BASELINE_COLOR, Baseline, baselines

MAX_CHARTS = 48


def curves_figure(runs: list[Progress], labels: list[str], first: int = 0, max_charts: int = MAX_CHARTS) -> Picture:
    """Draw a chart for each metric from the index `first` on, two to a row, with a line for each run."""
    all_metrics = list(dict.fromkeys(name for progress in runs for name in progress.curves))
    metrics = all_metrics[first : first + max_charts]
    num_rows = max(1, math.ceil(len(metrics) / 2))
    figure = Picture(9, 2.6 * num_rows)
    for index, metric in enumerate(metrics):
        axes = figure.add_subplot(num_rows, 2, index + 1)
        draw_curves(axes, metric, runs)
        if index == 0 and len(labels) > 1:
            add_legend(axes, axes.lines[: len(labels)], labels)
    return figure


def run_figure(run: Run, color: str | None = None, scene: Scene | None = None) -> Picture | None:
    """Draw a run's map beside its first two curves and its family's inset. Return None if it has reported nothing.

    The inset is an extra panel that the run's model family may draw.
    `color` is the column to colour the map by. `scene` is that of a live map, whose colours the figure then has.
    """
    if isinstance(run, Sweep):
        return _sweep_figure(run)
    scene = scene or Scene()
    progress = run.progress
    metrics = list(progress.curves)[:2]
    try:
        frame = MapFrames(RunMap(run), Scene()).newest()
    except Damaged:
        frame = None
    if not frame:
        return curves_figure([progress], [], max_charts=8) if metrics else None

    figure = Picture(10, 5.2)
    draw_inset = contribution("run_inset", run)
    num_rows = len(metrics) + 1 if draw_inset else max(1, len(metrics))
    grid = figure.add_gridspec(num_rows, 2, width_ratios=(2.1, 1))
    if color not in frame.points:
        color = next(iter(color_columns(frame.points)), None)
    draw_map(figure.add_subplot(grid[:, 0]), frame, color, scene)
    for index, metric in enumerate(metrics):
        draw_curves(figure.add_subplot(grid[index, 1]), metric, [progress])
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


def draw_curves(axes: Axes, metric: str, runs: list[Progress]) -> None:
    for index, progress in enumerate(runs):
        points = np.array(progress.curves.get(metric, []), float).reshape(-1, 2)
        axes.plot(*points.T, color=CATEGORIES[index % len(CATEGORIES)], marker="." if len(points) <= 30 else None)
    if baseline := baselines(runs).get(metric):
        _draw_baseline(axes, baseline)
    axes.set_title(f"{metric[:60]} {axis_in_words(metric, runs)}", fontsize=10, loc="left", parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)


def _draw_baseline(axes: Axes, baseline: Baseline) -> None:
    """Draw a dashed line, with its label on the side that has more room."""
    axes.axhline(baseline.value, color=BASELINE_COLOR, linestyle="--", linewidth=1)
    is_in_upper_half = baseline.value > np.mean(axes.get_ylim())
    axes.annotate(
        f"{baseline.method} {baseline.value:.3f}",
        (1, baseline.value),
        (0, -10 if is_in_upper_half else 3),
        xycoords=axes.get_yaxis_transform(),
        textcoords="offset points",
        ha="right",
        fontsize=8,
        color=BASELINE_COLOR,
        parse_math=False,
    )
