"""The view that lists, filters, compares and manages the runs in the workbench's home folder."""

import time
from contextlib import suppress
from pathlib import Path

import ipywidgets as w

from workbench.errors import WorkbenchError
from workbench.jobs.job import State
from workbench.jobs.run import Run
from workbench.runs import registry
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.sweeps.trials import leading
from workbench.store import home
from workbench.units import counted, show_bytes
from workbench_widgets.core import markup
from workbench_widgets.core.colors import CATEGORIES
from workbench_widgets.core.live_view import View, button, row, show_if
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.runs.curves import Curves
from workbench_widgets.runs.dashboard import dashboard_of
from workbench_widgets.runs.differences import differences
from workbench_widgets.runs.run_columns import STARTED, Column, RunInfo, columns_for
from workbench_widgets.runs.run_row import RunRow

PAGE_SIZE = 15
SNAPSHOT_COLUMNS = 7
STATUSES = ("any", "queued", "running", "paused", "stopped", "finished", "failed")
SWEEP_SECONDS = 5  # between reads of a sweep that has ended, while one of its trials may be running again


class RunBrowser(View):
    """A table of all runs, with a column for each metric and setting. Tick several to compare curves and code.

    >>> view = wb.widgets.RunBrowser()
    """

    def __init__(self) -> None:
        self._rows: dict[str, RunRow] = {}  # by run id
        self._limit = PAGE_SIZE
        self._info_cache: dict[str, tuple[object, RunInfo]] = {}  # by run id, with the version that was read
        self._heading = w.HTML()
        self._words = w.Text(description="Filter", placeholder="words, or lr=0.1")
        self._status = w.Dropdown(description="Status", options=STATUSES, layout={"width": "170px"})
        self._columns: list[Column] = []
        self._sorted_by = STARTED.title
        self._descending = True
        self._titles = w.ToggleButtons().add_class("run-titles")  # none stays pressed, so that each click is a change
        self._list = w.VBox()
        self._show_more_button = button("Show more runs", self.act(self._show_more))
        self._curves = Curves([])
        self._differences = w.HTML()
        controls = row(self._words, self._status).add_class("labels")
        table = w.Box([w.VBox([self._titles, self._list])]).add_class("run-table")
        parts = [self._heading, controls, table, row(self._show_more_button), self._curves, self._differences]
        super().__init__(*parts, refresh_seconds=1)
        for control in controls.children:
            control.observe(self.act(lambda: self.refresh(is_asked_for=True)), "value")
        self._titles.observe(self.act(self._sort_by_pressed_title), "index")
        self.follow()

    def close(self) -> None:
        for run_row in getattr(self, "_rows", {}).values():
            run_row.close()
        super().close()

    def refresh(self, is_asked_for: bool = False) -> bool:
        """Update the list. While a run is open, rows move only if the user asks: a row that moves loses the focus."""
        all_runs = registry.runs()
        sweep_by_trial = registry.sweeps_by_trial(all_runs)
        infos = self._read_infos(all_runs)
        matching = {run: info for run, info in infos.items() if self._matches(run, info)}
        # A run that is ticked or open stays in the list, whatever the filter and the limit.
        pinned = {line.run for line in self._rows.values() if line.tick.value or line.is_open}
        listed = {run: info for run, info in infos.items() if run in matching or run in pinned}
        self._show_titles(columns_for(list(listed.values())))

        in_order = self._sorted(listed)
        if not is_asked_for and any(line.is_open for line in self._rows.values()):
            in_present_order = [line.run for line in self._list.children if line.run in infos]
            in_order = list(dict.fromkeys([*in_present_order, *in_order]))
        groups = self._grouped(in_order, sweep_by_trial, pinned)
        shown = [run for group in groups[: self._limit] for run in group]
        shown += [run for group in groups[self._limit :] for run in group if run in pinned]
        self._show_rows({run: infos[run] for run in shown}, sweep_by_trial)
        show_if(self._show_more_button, len(groups) > self._limit)

        if all_runs:
            hint = _list_summary(len(matching), len(infos), sum(info.size for info in matching.values()))
        else:
            hint = "There are none yet. Start one with wb.train or wb.submit."
        self._heading.value = markup.join(tag("span", "Runs", cls="title"), markup.faint(hint))
        self._compare([line.run for line in self._list.children if line.tick.value])
        return not all(info.is_over for info in infos.values())

    def _grouped(self, runs: list[Run], sweep_by_trial: dict[str, Sweep], pinned: set[Run]) -> list[list[Run]]:
        """Return each run as a group of its own, except that a sweep's trials follow it, or are folded into it."""
        is_filtered = bool(self._words.value.strip()) or self._status.value != "any"
        unfolded = {line.run for line in self._rows.values() if line.shows_trials}
        listed = set(runs)
        groups = {run: [run] for run in runs if sweep_by_trial.get(run.id) not in listed}
        for run in runs:
            sweep = sweep_by_trial.get(run.id)
            if sweep in groups and (is_filtered or sweep in unfolded or run in pinned):
                groups[sweep].append(run)
        return list(groups.values())

    def _show_rows(self, infos: dict[Run, RunInfo], sweep_by_trial: dict[str, Sweep]) -> None:
        """Show an up-to-date row for each of these runs, and close all other rows."""
        for run, info in infos.items():
            if run.id not in self._rows:
                self._rows[run.id] = RunRow(run, self)
                self._rows[run.id].tick.observe(self.act(self.refresh), "value")
            with suppress(WorkbenchError):  # it was deleted just now
                self._rows[run.id].refresh(sweep_by_trial.get(run.id), info, self._columns)
        self._list.children = [self._rows[run.id] for run in infos]
        for run_id in self._rows.keys() - {run.id for run in infos}:
            self._rows.pop(run_id).close()

    def _show_titles(self, columns: list[Column]) -> None:
        self._columns = columns
        if not any(column.title == self._sorted_by for column in columns):
            self._sorted_by, self._descending = STARTED.title, True
        arrow = "↓ " if self._descending else "↑ "
        titles = tuple((arrow * (one.title == self._sorted_by) + one.title, one.title) for one in columns)
        if titles != self._titles.options:
            self._titles.options = titles
        show_if(self._titles, len(self._info_cache))

    def _sort_by_pressed_title(self) -> None:
        """Sort by the column whose title was pressed, best first. A second press reverses the order."""
        if self._titles.index is None:
            return
        column = self._columns[self._titles.index]
        self._titles.index = None
        self._descending = not self._descending if column.title == self._sorted_by else column.descends
        self._sorted_by = column.title
        self.refresh(is_asked_for=True)

    def _sorted(self, infos: dict[Run, RunInfo]) -> list[Run]:
        column = next(column for column in self._columns if column.title == self._sorted_by)
        return column.sorted(infos, descending=self._descending)

    def _compare(self, ticked_runs: list[Run]) -> None:
        """Overlay the runs' curves, and show how they differ. A sweep stands for its best trials."""
        runs: list[Run] = []
        for run in ticked_runs:
            runs += leading(run.trials, len(CATEGORIES)).values() if isinstance(run, Sweep) else [run]
        runs = sorted(set(runs), key=lambda run: -run.created)
        self._curves._overlay(runs)
        show_if(self._curves, runs)
        self._differences.value = differences(runs) if len(runs) > 1 else ""

    def _watched_folders(self) -> list[Path]:
        """Return the folders of all runs, including those that are still being created and so are not listed yet."""
        runs_folder = home.locate() / "runs"
        folders = [runs_folder]
        for run_folder in runs_folder.glob("[!.]*"):
            folders += [run_folder, run_folder / "attempts"]
        return folders

    def _read_infos(self, runs: list[Run]) -> dict[Run, RunInfo]:
        """Return the info of each run that can be read. That of an ended run is cached until it is resumed."""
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
        return {run: self._info_cache[run.id][1] for run in runs if run.id in self._info_cache}

    def _matches(self, run: Run, info: RunInfo) -> bool:
        """Say whether a run has the chosen status and every word of the filter."""
        words = self._words.value.lower().split()
        if words:
            settings = " ".join(f"{name}={value}" for name, value in info.settings.items())
            text = f" {run.name} {run.id} {run.notes} {info.status} {' '.join(info.problems)} {settings} ".lower()
            if not all(_contains_word(text, word) for word in words):
                return False
        return self._status.value in ("any", info.status)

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

        table = table_figure("Runs", self._snapshot_rows() or [["There were none yet."]]).as_html("The list of runs")
        snapshots = [view._draw_snapshot() for view in self._views_in_snapshot()]
        return markup.join(table, *snapshots, Markup(self._differences.value))

    def _snapshot_rows(self) -> list[list[str]]:
        """Return the first columns of the table, under their titles."""
        titles = [column.title for column in self._columns[:SNAPSHOT_COLUMNS]]
        rows = [[line.cells.get(title, "") for title in titles] for line in self._list.children]
        return [titles, *rows] if rows else []

    def _snapshot_state(self) -> tuple[object, bool]:
        view_states = [view._snapshot_state()[0] for view in self._views_in_snapshot()]
        is_any_active = not all(info.is_over for _, info in list(self._info_cache.values()))
        return (self._snapshot_rows(), view_states), is_any_active


def _list_summary(num_matching: int, num_runs: int, disk_bytes: int) -> str:
    count = counted(num_runs, "run")
    if num_matching < num_runs:
        count = f"{num_matching:,} of {count}"
    return f"{count}, {show_bytes(disk_bytes)} on disk. Tick runs to compare them, and click a column's title to sort."


def _contains_word(text: str, word: str) -> bool:
    """Search the text for a filter's word. A name=value must match in full, so that lr=0.1 does not find lr=0.15."""
    is_setting = "=" in word.rstrip("=")
    return f" {word} " in text if is_setting else word in text
