"""Draw a chart with matplotlib, for pictures and reports."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatter, MaxNLocator

from workbench_widgets.core.figures import add_legend
from workbench_widgets.runs.baselines import BASELINE_COLOR, Baseline
from workbench_widgets.runs.charts.chart import Chart

LINE_STYLES: dict[str, Literal["-", "--", ":"]] = {"solid": "-", "dash": "--", "dot": ":"}
FAULT_COLOR = "#d55e00"
MOST_POINTS_WITH_DOTS = 30
MOST_LABELLED_MARKS = 3
LOG_LIMITS = (1e-100, 1e100)  # beyond these, the ticks of a log scale overflow


class _PlainLogFormatter(LogFormatter):
    """Labels the ticks that matplotlib would, as 0.2 and 1000."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def draw_chart(axes: Axes, chart: Chart) -> None:
    samples = {}  # for the legend, by name
    for index, line in enumerate(chart.lines):
        x, y = np.asarray(line.x, float), np.asarray(line.y, float)
        color, style = chart.color_of(index), LINE_STYLES[line.dash]
        shown = y.clip(*LOG_LIMITS) if chart.is_log else y
        axes.plot(x, shown, color=color, linestyle=style, marker="." if len(x) <= MOST_POINTS_WITH_DOTS else None)
        samples[line.name] = Line2D([], [], color=BASELINE_COLOR if line.run else color, linestyle=style)
        if chart.flags_gaps and len(gaps := x[np.isnan(y)]):
            axes.plot(
                gaps, np.ones(len(gaps)), "x", color=FAULT_COLOR, transform=axes.get_xaxis_transform(), clip_on=False
            )
            samples["NaN or ∞"] = Line2D([], [], color=FAULT_COLOR, linestyle="", marker="x")
    if chart.is_log:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(_PlainLogFormatter())
        axes.yaxis.set_minor_formatter(_PlainLogFormatter())
    if len(samples) > 1:
        add_legend(axes, samples.values(), list(samples), loc="best")
    _draw_marks(axes, chart)
    if chart.baseline:
        _draw_baseline(axes, chart.baseline)
    axes.set_title(f"{chart.title[:60]} {chart.axis_in_words}", fontsize=10, loc="left", parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)


def _draw_marks(axes: Axes, chart: Chart) -> None:
    """Draw a dotted line for each mark, and label the latest."""
    for mark in chart.marks:
        axes.axvline(mark.x, color=BASELINE_COLOR, linestyle=":", linewidth=1)
    for row, mark in enumerate(chart.marks[-MOST_LABELLED_MARKS:], 1):
        is_on_the_right = mark.x > np.mean(axes.get_xlim())
        axes.annotate(
            mark.text,
            (mark.x, 1),
            (-3 if is_on_the_right else 3, -11 * row),
            xycoords=axes.get_xaxis_transform(),
            textcoords="offset points",
            ha="right" if is_on_the_right else "left",
            bbox={"color": "white", "alpha": 0.8, "pad": 1},
            fontsize=8,
            parse_math=False,
        )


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
