"""List, filter, compare and manage the runs of this home."""

import math
import time
from contextlib import suppress
from pathlib import Path

import ipywidgets as w

from workbench.errors import WorkbenchError
from workbench.functions.metric_names import direction
from workbench.jobs.job import State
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
from workbench_widgets.runs.run_row import Facts, RunRow

PAGE, MOST_METRICS = 15, 30
STATUSES = ("any", "queued", "running", "stopped", "finished", "failed")
ORDERS = (("newest", "/new"), ("oldest", "/old"), ("name", "/name"), ("disk use", "/size"))
SWEEP_SECONDS = 5  # between looks at a sweep that has ended, while one of its trials may be running again


class RunBrowser(View):
    """Every run, with its state, main metric, size and notes. Tick several to compare curves, settings and code.

    >>> view = wb.widgets.RunBrowser()
    """

    def __init__(self) -> None:
        self._rows: dict[str, RunRow] = {}
        self._limit = PAGE
        self._facts: dict[str, tuple[object, Facts]] = {}  # with the state that they were read in
        self._words = w.Text(description="Filter", placeholder="words, or lr=0.1")
        self._status = w.Dropdown(description="Status", options=STATUSES, layout={"width": "170px"})
        self._order = w.Dropdown(description="Sort by", options=ORDERS, layout={"width": "250px"})
        self._heading, self._list, self._differences = w.HTML(), w.VBox(), w.HTML()
        self._more = button("Show more runs", self.act(self._show_more))
        self._curves = Curves([])
        controls = row(self._words, self._status, self._order).add_class("labels")
        parts = self._heading, controls, self._list, row(self._more), self._curves, self._differences
        super().__init__(*parts, refresh_seconds=1)
        self._on_choice = self.act(lambda: self.refresh(is_asked_for=True))
        for control in controls.children:
            control.observe(self._on_choice, "value")
        self.follow()

    def close(self) -> None:
        for line in getattr(self, "_rows", {}).values():
            line.close()
        super().close()

    def refresh(self, is_asked_for: bool = False) -> bool:
        """While a run is open, no row moves unless that is asked for: a row that moves loses the keyboard."""
        everything = registry.runs()
        sweeps = registry.sweeps_by_trial(everything)
        in_use = {id_ for id_, line in self._rows.items() if line.tick.value or line.is_open}
        facts = self._read_facts(everything)
        self._offer_metrics(facts)
        known = [run for run in everything if run.id in facts]
        matching = {run.id for run in known if self._matches(run, facts[run.id])}
        listed = self._sorted([run for run in known if run.id in matching | in_use], facts)
        shown = {run.id: run for index, run in enumerate(listed) if index < self._limit or run.id in in_use}
        if not is_asked_for and any(line.is_open for line in self._rows.values()):
            shown = {line.run.id: line.run for line in self._list.children if line.run.id in facts} | shown
        for run in shown.values():
            if run.id not in self._rows:
                self._rows[run.id] = RunRow(run, self, facts[run.id])
                self._rows[run.id].tick.observe(self.act(self.refresh), "value")
            with suppress(WorkbenchError):  # it was deleted just now
                self._rows[run.id].refresh(sweeps.get(run.id), facts[run.id], self._order.value)
        self._list.children = [self._rows[id_] for id_ in shown]
        for id_ in self._rows.keys() - shown.keys():
            self._rows.pop(id_).close()
        show_if(self._more, len(listed) > len(shown))
        count = f"{len(matching):,} of " * (len(matching) < len(known)) + counted(len(known), "run")
        size = show_bytes(sum(facts[id_].size for id_ in matching))
        hint = f"{count}, {size} on disk. Tick runs to compare them, and open one for its notes."
        hint = hint if everything else "There are none yet. Start one with wb.train or wb.submit."
        self._heading.value = markup.join(tag("span", "Runs", cls="title"), markup.faint(hint))
        ticked = [run for run in everything if run.id in shown and self._rows[run.id].tick.value]
        self._curves._overlay(ticked)
        show_if(self._curves, ticked)
        self._differences.value = differences(ticked) if len(ticked) > 1 else ""
        return any(run.status in ("queued", "running") for run in facts.values())

    def _watched_folders(self) -> list[Path]:
        """Also those of runs that are still being created, and so are not listed yet."""
        runs = home.locate() / "runs"
        return [runs, *(folder for path in runs.glob("[!.]*") for folder in (path, path / "attempts"))]

    def _read_facts(self, runs: list[Run]) -> dict[str, Facts]:
        earlier, self._facts = self._facts, {}
        states: dict[Run, State] = {}
        for run in runs:
            with suppress(WorkbenchError):  # it was deleted just now
                states[run] = run.state
        stamps = {run.id: (state.attempt.number, state.status) for run, state in states.items()}
        is_any_going = not all(state.is_over for state in states.values())
        sweep_stamp = stamps, is_any_going and time.monotonic() // SWEEP_SECONDS  # any run may be one of its trials
        for run, state in states.items():
            with suppress(WorkbenchError):
                stamp = sweep_stamp if isinstance(run, Sweep) else stamps[run.id]
                is_fresh = state.is_over and run.id in earlier and earlier[run.id][0] == stamp
                self._facts[run.id] = earlier[run.id] if is_fresh else (stamp, Facts.of(run))
        return {id_: facts for id_, (_, facts) in self._facts.items()}

    def _offer_metrics(self, facts: dict[str, Facts]) -> None:
        names = sorted(list(dict.fromkeys(name for own in facts.values() for name in own.metrics))[:MOST_METRICS])
        words = {1: "highest", 0: "highest", -1: "lowest"}
        options = (*ORDERS, *((f"{words[direction(name)]} {name[:40]}", name) for name in names))
        if options != self._order.options:
            self._order.unobserve(self._on_choice, "value")
            chosen, self._order.options = self._order.value, options
            self._order.value = chosen if chosen in dict(options).values() else ORDERS[0][1]
            self._order.observe(self._on_choice, "value")

    def _matches(self, run: Run, facts: Facts) -> bool:
        """A word with = must be a whole setting, so that lr=0.1 does not find lr=0.15."""
        words = self._words.value.lower().split()
        text = f" {run.name} {run.id} {run.notes} {facts.status} {facts.settings} ".lower() if words else ""
        has_words = all((f" {word} " if "=" in word.rstrip("=") else word) in text for word in words)
        return has_words and self._status.value in ("any", facts.status)

    def _sorted(self, runs: list[Run], facts: dict[str, Facts]) -> list[Run]:
        match order := self._order.value:
            case "/new" | "/old":
                return runs if order == "/new" else runs[::-1]
            case "/name":
                return sorted(runs, key=lambda run: run.name.lower())
            case "/size":
                return sorted(runs, key=lambda run: -facts[run.id].size)
        values = {id_: -(direction(order) or 1) * own.metrics.get(order, math.nan) for id_, own in facts.items()}
        return sorted(runs, key=lambda run: math.inf if math.isnan(values[run.id]) else values[run.id])

    def _show_more(self) -> None:
        self._limit += PAGE
        self.refresh(is_asked_for=True)

    def _inner_views(self) -> list[View]:
        opened = [dashboard_of(line.run) for line in self._list.children if line.is_open]
        return [*opened, *[self._curves] * bool(self._curves._runs)]

    def _draw_still(self) -> Markup:
        from workbench_widgets.core.table_figures import table_figure

        table = table_figure("Runs", [line.cells for line in self._list.children] or [["There were none yet."]])
        inner = (view._draw_still() for view in self._inner_views())
        return markup.join(table.as_html("The list of runs"), *inner, Markup(self._differences.value))

    def _still_state(self) -> tuple[object, bool]:
        lines, inner = [line.cells for line in self._list.children], self._inner_views()
        is_going = any(status in ("queued", "running") for _, _, status, _ in lines)
        return (lines, [view._still_state()[0] for view in inner]), is_going
