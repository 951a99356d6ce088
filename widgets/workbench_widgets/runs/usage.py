"""Charts of what a run uses over time."""

from contextlib import suppress

import ipywidgets as w
import pandas as pd

from workbench.jobs.job import State
from workbench.jobs.progress import Progress
from workbench.jobs.run import Run
from workbench.store.files import stamp_of
from workbench.units import GB, MB
from workbench_widgets.core import markup
from workbench_widgets.runs.baselines import Baseline
from workbench_widgets.runs.charts.chart import Chart, Line
from workbench_widgets.runs.charts.widget import Charts

NEAR_THE_CAP = 0.4  # from this share on, the chart shows the cap; a far one would flatten the line


class Usage(w.VBox):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._version: object = None
        self._note = w.HTML()
        self._charts = Charts(smoothing=False)
        super().__init__([self._note, self._charts])

    def show(self, state: State, progress: Progress) -> None:
        version: object = state.status
        with suppress(OSError):
            version = state.status, stamp_of(state.attempt.usage)
        if version == self._version:
            return
        self._version = version
        charts = charts_of(self._run.usage, state.report.get("cap", 0))
        self._charts.show(charts)
        note = "This run has no record of its usage." if state.is_over else "Its usage appears once it has started."
        self._note.value = "" if charts else markup.faint(note)


def charts_of(usage: pd.DataFrame, cap: int) -> list[Chart]:
    """Return a chart for each column that was measured."""
    if usage.empty:
        return []
    unit, size = ("GB", GB) if usage["memory"].max() >= GB else ("MB", MB)
    baseline = Baseline("cap", cap / size) if cap and usage["memory"].max() >= NEAR_THE_CAP * cap else None
    columns = {
        "CPU": (usage["cpu"], "% of a core"),
        "Memory": (usage["memory"] / size, unit),
        "GPU": (usage["gpu"], "%"),
        "GPU memory": (usage["gpu_memory"] / GB, "GB"),
        "Steps": (usage["steps_per_second"], "a second"),
        "Waiting for data": (100 * usage["waiting_for_data"], "% of the time"),
    }
    return [
        Chart(
            title,
            [Line(title, usage["seconds"], values)],
            x_name="seconds",
            unit=unit,
            from_zero=True,
            baseline=baseline if title == "Memory" else None,
        )
        for title, (values, unit) in columns.items()
        if values.notna().any()
    ]
