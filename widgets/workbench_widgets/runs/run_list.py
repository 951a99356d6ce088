"""The view that lists, filters, compares and manages the runs in the workbench's home folder."""

import math
import time
from contextlib import suppress
from pathlib import Path

import ipywidgets as w

from workbench.errors import WorkbenchError
from workbench.jobs.job import State
from workbench.jobs.metric_names import direction
from workbench.jobs.run import Run
from workbench.runs import registry
from workbench.runs.sweeps.sweep import Sweep
from workbench.store import home
from workbench.units import counted, show_bytes
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View, button, row, show_if
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.runs.curves import Curves
from workbench_widgets.runs.dashboard import dashboard_of
from workbench_widgets.runs.differences import differences
from workbench_widgets.runs.run_row import RunInfo, RunRow

PAGE_SIZE = 15
MAX_SORT_METRICS = 30
STATUSES = ("any", "queued", "running", "stopped", "finished", "failed")
ACTIVE_STATUSES = ("queued", "running")
# Labels and values. The list can also be sorted by a metric, whose name is then the value.
ORDERS = (("newest", "/new"), ("oldest", "/old"), ("name", "/name"), ("disk use", "/size"))
SWEEP_SECONDS = 5  # between reads of a sweep that has ended, while one of its trials may be running again


class RunBrowser(View):
    """Every run, with its state, main metric, size and notes. Tick several to compare curves, settings and code.

    >>> view = wb.widgets.RunBrowser()
    """

    def __init__(self) -> None:
        self._rows: dict[str, RunRow] = {}  # by run id
        self._limit = PAGE_SIZE
        self._info_cache: dict[str, tuple[object, RunInfo]] = {}  # by run id, with the version that was read
        self._heading = w.HTML()
        self._words = w.Text(description="Filter", placeholder="words, or lr=0.1")
        self._status = w.Dropdown(description="Status", options=STATUSES, layout={"width": "170px"})
        self._order = w.Dropdown(description="Sort by", options=ORDERS, layout={"width": "250px"})
        self._list = w.VBox()
        self._show_more_button = button("Show more runs", self.act(self._show_more))
        self._curves = Curves([])
        self._differences = w.HTML()
        controls = row(self._words, self._status, self._order).add_class("labels")
        parts = [self._heading, controls, self._list, row(self._show_more_button), self._curves, self._differences]
        super().__init__(*parts, refresh_seconds=1)
        self._on_choice = self.act(lambda: self.refresh(is_asked_for=True))
        for control in controls.children:
            control.observe(self._on_choice, "value")
        self.follow()

    def close(self) -> None:
        for run_row in getattr(self, "_rows", {}).values():
            run_row.close()
        super().close()

    def refresh(self, is_asked_for: bool = False) -> bool:
        """Update the list. While a run is open, rows move only if the user asks: a row that moves loses the focus."""
        all_runs = registry.runs()
        sweep_by_trial = registry.sweeps_by_trial(all_runs)
        # A run that is ticked or open stays in the list, whatever the filter and the limit.
        pinned_ids = {run_id for run_id, run_row in self._rows.items() if run_row.tick.value or run_row.is_open}
        infos = self._read_infos(all_runs)
        self._update_sort_options(infos)

        readable = [run for run in all_runs if run.id in infos]
        matching_ids = {run.id for run in readable if self._matches(run, infos[run.id])}
        listed = self._sorted([run for run in readable if run.id in matching_ids or run.id in pinned_ids], infos)
        shown = {run.id: run for index, run in enumerate(listed) if index < self._limit or run.id in pinned_ids}
        if not is_asked_for and any(run_row.is_open for run_row in self._rows.values()):
            in_present_order = [run_row.run for run_row in self._list.children]
            shown = {run.id: run for run in in_present_order if run.id in infos} | shown
        self._show_rows(shown, infos, sweep_by_trial)
        show_if(self._show_more_button, len(listed) > len(shown))

        if all_runs:
            disk_bytes = sum(infos[run_id].size for run_id in matching_ids)
            hint = _list_summary(len(matching_ids), len(readable), disk_bytes)
        else:
            hint = "There are none yet. Start one with wb.train or wb.submit."
        self._heading.value = markup.join(tag("span", "Runs", cls="title"), markup.faint(hint))
        self._compare([run for run in all_runs if run.id in shown and self._rows[run.id].tick.value])
        return any(info.status in ACTIVE_STATUSES for info in infos.values())

    def _show_rows(self, runs: dict[str, Run], infos: dict[str, RunInfo], sweep_by_trial: dict[str, Sweep]) -> None:
        """Show an up-to-date row for each of these runs, and close all other rows."""
        for run_id, run in runs.items():
            if run_id not in self._rows:
                self._rows[run_id] = RunRow(run, self, infos[run_id])
                self._rows[run_id].tick.observe(self.act(self.refresh), "value")
            with suppress(WorkbenchError):  # it was deleted just now
                self._rows[run_id].refresh(sweep_by_trial.get(run_id), infos[run_id], self._order.value)
        self._list.children = [self._rows[run_id] for run_id in runs]
        for run_id in self._rows.keys() - runs.keys():
            self._rows.pop(run_id).close()

    def _compare(self, ticked_runs: list[Run]) -> None:
        self._curves._overlay(ticked_runs)
        show_if(self._curves, ticked_runs)
        self._differences.value = differences(ticked_runs) if len(ticked_runs) > 1 else ""

    def _watched_folders(self) -> list[Path]:
        """Return the folders of all runs, including those that are still being created and so are not listed yet."""
        runs_folder = home.locate() / "runs"
        folders = [runs_folder]
        for run_folder in runs_folder.glob("[!.]*"):
            folders += [run_folder, run_folder / "attempts"]
        return folders

    def _read_infos(self, runs: list[Run]) -> dict[str, RunInfo]:
        """Return the info of each run that can be read, by id. That of an ended run is cached until it is resumed."""
        old_cache = self._info_cache
        self._info_cache = {}
        states: dict[Run, State] = {}
        for run in runs:
            with suppress(WorkbenchError):  # it was deleted just now
                states[run] = run.state
        versions = {run.id: (state.attempt.number, state.status) for run, state in states.items()}
        # Any run may be a sweep's trial. So a sweep is read again when any run's version changes, and every few
        # seconds while any run is active.
        is_any_active = not all(state.is_over for state in states.values())
        time_slot = time.monotonic() // SWEEP_SECONDS if is_any_active else None
        for run, state in states.items():
            version = (versions, time_slot) if isinstance(run, Sweep) else versions[run.id]
            cached = old_cache.get(run.id)
            if state.is_over and cached and cached[0] == version:
                self._info_cache[run.id] = cached
            else:
                with suppress(WorkbenchError):
                    self._info_cache[run.id] = (version, RunInfo.of(run))
        return {run_id: info for run_id, (_, info) in self._info_cache.items()}

    def _update_sort_options(self, infos: dict[str, RunInfo]) -> None:
        """Offer to sort by each metric that the runs have, best first."""
        all_metrics = list(dict.fromkeys(name for info in infos.values() for name in info.metrics))
        metric_orders = []
        for name in sorted(all_metrics[:MAX_SORT_METRICS]):
            best = "lowest" if direction(name) < 0 else "highest"
            metric_orders.append((f"{best} {name[:40]}", name))
        options = (*ORDERS, *metric_orders)
        if options != self._order.options:
            self._order.unobserve(self._on_choice, "value")
            chosen = self._order.value
            self._order.options = options
            self._order.value = chosen if chosen in dict(options).values() else "/new"
            self._order.observe(self._on_choice, "value")

    def _matches(self, run: Run, info: RunInfo) -> bool:
        """Say whether a run has the chosen status and every word of the filter."""
        words = self._words.value.lower().split()
        if words:
            text = f" {run.name} {run.id} {run.notes} {info.status} {info.settings} ".lower()
            if not all(_contains_word(text, word) for word in words):
                return False
        return self._status.value in ("any", info.status)

    def _sorted(self, newest_first: list[Run], infos: dict[str, RunInfo]) -> list[Run]:
        match self._order.value:
            case "/new":
                return newest_first
            case "/old":
                return newest_first[::-1]
            case "/name":
                return sorted(newest_first, key=lambda run: run.name.lower())
            case "/size":
                return sorted(newest_first, key=lambda run: -infos[run.id].size)
            case metric:
                return sorted(newest_first, key=lambda run: _best_first_key(infos[run.id], metric))

    def _show_more(self) -> None:
        self._limit += PAGE_SIZE
        self.refresh(is_asked_for=True)

    def _views_in_snapshot(self) -> list[View]:
        """Return the dashboards that are open, and the curves if any run is ticked."""
        views: list[View] = [dashboard_of(run_row.run) for run_row in self._list.children if run_row.is_open]
        if self._curves._runs:
            views.append(self._curves)
        return views

    def _draw_snapshot(self) -> Markup:
        from workbench_widgets.core.table_figures import table_figure

        rows = [run_row.cells for run_row in self._list.children]
        table = table_figure("Runs", rows or [["There were none yet."]]).as_html("The list of runs")
        snapshots = [view._draw_snapshot() for view in self._views_in_snapshot()]
        return markup.join(table, *snapshots, Markup(self._differences.value))

    def _snapshot_state(self) -> tuple[object, bool]:
        rows = [run_row.cells for run_row in self._list.children]
        view_states = [view._snapshot_state()[0] for view in self._views_in_snapshot()]
        is_any_active = any(status in ACTIVE_STATUSES for _name, _started, status, _metric in rows)
        return (rows, view_states), is_any_active


def _list_summary(num_matching: int, num_runs: int, disk_bytes: int) -> str:
    count = counted(num_runs, "run")
    if num_matching < num_runs:
        count = f"{num_matching:,} of {count}"
    return f"{count}, {show_bytes(disk_bytes)} on disk. Tick runs to compare them, and open one for its notes."


def _contains_word(text: str, word: str) -> bool:
    """Search the text for a filter's word. A name=value must match in full, so that lr=0.1 does not find lr=0.15."""
    is_setting = "=" in word.rstrip("=")
    return f" {word} " in text if is_setting else word in text


def _best_first_key(info: RunInfo, metric: str) -> float:
    """Return a sort key that puts the best value of the metric first, and runs without one last."""
    value = info.metrics.get(metric, math.nan)
    if math.isnan(value):
        return math.inf
    return value if direction(metric) < 0 else -value
