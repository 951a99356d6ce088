"""List, compare and manage the runs of this home."""

import time
from collections.abc import Callable
from contextlib import suppress

import ipywidgets as w

from workbench import registry
from workbench.data.layout import DataFolder
from workbench.errors import WorkbenchError
from workbench.files import Json
from workbench.jobs.run import Run
from workbench.models.run import FamilyRun
from workbench.models.sweeps import Sweep
from workbench.units import counted
from workbench_widgets import markup, summary
from workbench_widgets.curves import Curves, labels_of
from workbench_widgets.dashboard import dashboard_of
from workbench_widgets.live import View, button, close_all, row, show_if
from workbench_widgets.markup import Markup, tag

PAGE = 15


class RunRow(w.VBox):
    """A run's line, with its dashboard under it while that is open."""

    def __init__(self, run: Run, view: View) -> None:
        self.run, self.is_open, self.cells = run, False, list[str]()
        self._is_asking = False
        self._sweep: Sweep | None = None
        self.tick = w.Checkbox(indent=False, layout={"width": "24px", "flex": "0 0 auto"}, tooltip="Compare")
        self._line, self._question = w.HTML(layout={"flex": "1 1 auto"}), w.HTML()
        actions: dict[str, Callable[[], object]] = {
            "Open": lambda: self._open(True),
            "Close": lambda: self._open(False),
            "Stop": lambda: run.stop(wait=False),
            "Resume": lambda: run.resume(**run.remedy or {}),
            "Delete": lambda: self._ask(True),
            "Delete for good": run.delete,
            "Keep": lambda: self._ask(False),
        }
        self._buttons = {
            label: button(label, view.act(action), "danger" * ("good" in label)) for label, action in actions.items()
        }
        buttons = w.HBox(list(self._buttons.values()), layout={"flex": "0 0 215px", "justify_content": "flex-end"})
        self._opened = w.VBox()
        line = w.HBox([self.tick, self._line, buttons]).add_class("run-row")
        super().__init__([line, self._question, self._opened.add_class("opened")])

    def close(self) -> None:
        if hasattr(self, "_opened"):
            self._opened.children = []  # a run's dashboard is shared with the cells that display it
        for child in self.children:
            close_all(child)
        super().close()

    def _open(self, is_open: bool) -> None:
        self.is_open, self._opened.children = is_open, [dashboard_of(self.run)] if is_open else []
        self.refresh(self._sweep)

    def _ask(self, is_asking: bool) -> None:
        self._is_asking = is_asking
        self.refresh(self._sweep)

    def refresh(self, sweep: Sweep | None) -> None:
        """`sweep` is the one that this run is a trial of."""
        run, state, self._sweep = self.run, self.run.state, sweep
        started = time.strftime("%d %b %H:%M", time.localtime(run.created))
        about = f"{started}, in the sweep “{sweep.name}”" if sweep else started
        try:
            metric, remedy = _headline(run) or state.verdict.get("cause", ""), run.remedy
        except WorkbenchError:  # its dashboard says which file
            metric, remedy = "damaged", None
        name = tag("span", tag("b", run.name), markup.faint(f" {about}"), title=f"{run.name} ({run.id}), {about}")
        cells = name, tag("span", markup.badge(state.status)), tag("span", metric, title=metric)
        self._line.value, self.cells = tag("div", *cells, cls="run-line"), [run.name, started, state.status, metric]
        self._question.value = markup.alert(_what_goes(run, sweep), is_note=True) if self._is_asking else ""
        self._buttons["Resume"].tooltip = summary.resume_label(remedy)
        offered = {"Close" if self.is_open else "Open", "Delete"}
        offered |= {"Stop"} if not state.is_over else {"Resume"} if remedy is not None else set()
        for label, control in self._buttons.items():
            show_if(control, label in ({"Delete for good", "Keep"} if self._is_asking else offered))
        show_if(self._opened, self.is_open)


def _headline(run: Run) -> str:
    if not isinstance(run, Sweep):
        return summary.headline_metric(run.progress)
    trials = run.trials
    return ", ".join([counted(len(trials), "trial"), *(f"{n} {value:.3f}" for n, value in trials[0].figure.items())])


def _what_goes(run: Run, sweep: Sweep | None) -> str:
    if isinstance(run, Sweep):
        trials = counted(sum((run.path.parent / id_).exists() for id_ in registry.sweeps_by_trial([run])), "trial")
        return f"This deletes the sweep, and its {trials} too, with the best model. Exports and imported data stay."
    loss = f" The sweep “{sweep.name}” loses this trial." if sweep else ""
    return f"This deletes the run, with its checkpoints and its result.{loss} Exports and imported data stay."


class RunBrowser(View):
    """Every run, with its state and best metric. Tick several to overlay their curves and compare settings.

    >>> view = wb.widgets.RunBrowser()
    """

    def __init__(self) -> None:
        self._rows: dict[str, RunRow] = {}
        self._limit = PAGE
        self._heading, self._list, self._differences = w.HTML(), w.VBox(), w.HTML()
        self._more = button("Show older runs", self.act(self._show_more))
        self._curves = Curves([])
        super().__init__(self._heading, self._list, row(self._more), self._curves, self._differences)
        self.follow()

    def close(self) -> None:
        for line in getattr(self, "_rows", {}).values():
            line.close()
        super().close()

    def refresh(self) -> bool:
        everything = registry.runs()
        sweeps = registry.sweeps_by_trial(everything)
        in_use = {id_ for id_, line in self._rows.items() if line.tick.value or line.is_open}
        shown = {run.id: run for index, run in enumerate(everything) if index < self._limit or run.id in in_use}
        for run in shown.values():
            if run.id not in self._rows:
                self._rows[run.id] = RunRow(run, self)
                self._rows[run.id].tick.observe(self.act(self.refresh), "value")
            with suppress(WorkbenchError):  # it was deleted just now
                self._rows[run.id].refresh(sweeps.get(run.id))
        self._list.children = [self._rows[id_] for id_ in shown]
        for id_ in self._rows.keys() - shown.keys():
            self._rows.pop(id_).close()
        show_if(self._more, len(everything) > len(shown))
        hint = (
            "Tick runs to compare them." if everything else "There are none yet. Start one with wb.train or wb.submit."
        )
        self._heading.value = markup.join(tag("span", "Runs", cls="title"), markup.faint(hint))
        ticked = [line.run for line in self._list.children if line.tick.value]
        self._curves._overlay(ticked)
        show_if(self._curves, ticked)
        self._differences.value = differences(ticked) if len(ticked) > 1 else ""
        return False

    def _show_more(self) -> None:
        self._limit += PAGE
        self.refresh()

    def _inner_views(self) -> list[View]:
        opened = [dashboard_of(line.run) for line in self._list.children if line.is_open]
        return [*opened, *[self._curves] * bool(self._curves._runs)]

    def _draw_still(self) -> Markup:
        from workbench_widgets.table_figures import table_figure

        table = table_figure("Runs", [line.cells for line in self._list.children] or [["There were none yet."]])
        inner = (view._draw_still() for view in self._inner_views())
        return markup.join(table.as_html("The list of runs"), *inner, Markup(self._differences.value))

    def _still_state(self) -> tuple[object, bool]:
        lines, inner = [line.cells for line in self._list.children], self._inner_views()
        is_going = any(status in ("queued", "running") for _, _, status, _ in lines)
        return (lines, [view._still_state()[0] for view in inner]), is_going


def differences(runs: list[Run]) -> Markup:
    settings = list(map(_comparable, runs))
    unlisted = ("validation", "ending", "warning", *summary.SHOWN_ELSEWHERE)
    names = dict.fromkeys(name for own in settings for name in own if name not in unlisted)
    rows = [
        [name, *("–" if own.get(name) is None else summary.setting_text(name, own[name]) for own in settings)]
        for name in names
    ]
    differing = [cells for cells in rows if len(set(cells[1:])) > 1]
    listing = markup.table(["", *labels_of(runs)], differing) if differing else markup.faint("None.")
    return markup.join(tag("h4", "Settings that differ"), tag("div", listing, style="overflow:auto"))


def _comparable(run: Run) -> Json:
    found: Json = {}
    with suppress(WorkbenchError):  # what is damaged cannot be compared
        found = {"data": None, **run.settings, "memory": run.resources["memory"]}
        if isinstance(run, FamilyRun):
            found["data"] = key = run.data.path.name[:6]  # two imports may have one name
            found["data"] = f"{run.data.name} ({DataFolder(run.data.path).num_entities:,} entities, {key})"
    return found
