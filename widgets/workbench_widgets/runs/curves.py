"""A chart for every reported metric, of one run or of several overlaid."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets as w

from workbench.errors import InputError
from workbench.jobs.progress import Progress
from workbench.jobs.run import Run
from workbench_widgets.core import markup
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.core.folder_watch import folders_of
from workbench_widgets.core.live_view import View, row, show_if
from workbench_widgets.core.markup import Markup
from workbench_widgets.runs.baselines import baselines
from workbench_widgets.runs.charts.metrics import Group, chart_of, groups_of
from workbench_widgets.runs.charts.widget import Charts

if TYPE_CHECKING:
    from workbench_widgets.core.figures import Picture

CHARTS_PER_PAGE = 24
POINTS_PER_SECOND = 20_000  # that are sent to the browser, at most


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
        self._charts = Charts()
        self._outline: object = None  # all that was last drawn but the points
        self._points: object = None
        self._next_draw_time = 0.0
        self._legend = w.HTML()
        self._labels: list[str] | None = None  # for the legend, in place of the runs' names
        # A page's value is the index of its first chart.
        self._page = w.Dropdown(description="Metrics", layout={"width": "100%", "max_width": "420px"})
        super().__init__(self._legend, row(self._page), self._charts)
        self._on_page = self.act(self.refresh)
        self._page.observe(self._on_page, "value")
        self.follow()

    def figure(self) -> "Picture":
        """The curves as a matplotlib figure: up to 48 charts, from the first that is on display.

        >>> view.figure().savefig("curves.png")
        """
        from workbench_widgets.runs.figures import curves_figure

        runs = [run for run in self._runs if run.path.exists()]
        return curves_figure([run.progress for run in runs], self._labels_of(runs), self._page.value or 0)

    def _draw_snapshot(self) -> Markup:
        return self.figure().as_html("Curves") if self._charts.shown else markup.text("Nothing was reported yet.")

    def _snapshot_state(self) -> tuple[object, bool]:
        runs = [run for run in self._runs if run.path.exists()]
        state = runs, [run.progress.last_row for run in runs], self._outline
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

    def _labels_of(self, runs: list[Run]) -> list[str]:
        return [self._labels[self._runs.index(run)] for run in runs] if self._labels else labels_of(runs)

    def _watched_folders(self) -> list[Path]:
        return folders_of(self._runs)

    def refresh(self) -> bool:
        runs = [run for run in self._runs if run.path.exists()]
        progresses = [run.progress for run in runs]
        labels = self._labels_of(runs)
        groups = self._paginate(groups_of(progresses))
        is_behind = not self._draw(groups, progresses, labels)
        if not groups:
            self._legend.value = markup.faint("Curves appear once a metric is printed or reported.")
        else:
            self._legend.value = _legend(labels) if len(runs) > 1 else ""
        return is_behind or any(not run.state.is_over for run in runs)

    def _draw(self, groups: list[Group], runs: list[Progress], labels: list[str]) -> bool:
        """Bring the charts up to date, or return False if that is put off.

        Long curves are redrawn less often: the browser takes longer, and they change less.
        """
        names = [name for group in groups for name in group.names]
        outline = groups, labels, baselines(runs), [run.marks for run in runs]
        points = [curves.get(name, []) for run in runs for curves in (run.curves, run.gaps) for name in names]
        if outline == self._outline:
            if points == self._points:
                return True
            if time.monotonic() < self._next_draw_time:
                return False
        self._charts.show([chart_of(group, runs, labels) for group in groups])
        self._outline, self._points = outline, points
        lengths = [0, *map(len, points)]
        self._next_draw_time = time.monotonic() + max(min(1.5, max(lengths) / 200), sum(lengths) / POINTS_PER_SECOND)
        return True

    def _paginate(self, groups: list[Group]) -> list[Group]:
        """Update the dropdown of pages, which shows only if there are several, and return the chosen page's charts."""
        starts = range(0, len(groups), CHARTS_PER_PAGE)
        options = tuple((f"{start + 1} on: {groups[start].title[:40]}, …", start) for start in starts)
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
        return groups[first : first + CHARTS_PER_PAGE]


def _legend(labels: list[str]) -> Markup:
    swatches = [markup.swatch(CATEGORIES[index % len(CATEGORIES)], label) for index, label in enumerate(labels)]
    return markup.tag("div", *swatches, cls="legend")


def labels_of(runs: list[Run]) -> list[str]:
    """Return the runs' names. A name that several share is followed by the end of the run's id."""
    names = [run.name for run in runs]
    return [f"{run.name} ({run.id[-6:]})" if names.count(run.name) > 1 else run.name for run in runs]
