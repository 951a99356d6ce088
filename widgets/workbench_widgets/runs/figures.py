"""A run's curves and map as matplotlib figures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from workbench.errors import Damaged
from workbench.jobs.progress import Progress, axis_in_words
from workbench.jobs.run import Run
from workbench.maps.sources import RunMap, color_columns
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.sweeps.trials import leading
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.core.family_views import contribution
from workbench_widgets.core.figures import Picture, add_legend
from workbench_widgets.map.drawing import draw_map
from workbench_widgets.map.frames import MapFrames
from workbench_widgets.map.scene import Scene
from workbench_widgets.runs.baselines import BASELINE_COLOR, baselines

MOST_CHARTS = 48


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
