"""List, compare and manage the runs of this home."""

import time
from collections.abc import Callable

import ipywidgets as w

from workbench import registry
from workbench.run import Run
from workbench_widgets import markup, summary
from workbench_widgets.curves import Curves, labels_of
from workbench_widgets.handles import dashboard_of
from workbench_widgets.live import View, button, close_all, row, show_if
from workbench_widgets.markup import Markup, tag

PAGE = 15


class RunRow(w.HBox):
    def __init__(self, run: Run, view: View, open_run: Callable[[Run], None]) -> None:
        self.run, self._is_asking = run, False
        self.tick = w.Checkbox(indent=False, layout={"width": "24px", "flex": "0 0 auto"}, tooltip="Compare")
        self._line = w.HTML(layout={"flex": "1 1 auto"})
        actions: dict[str, Callable[[], object]] = {
            "Open": lambda: open_run(run),
            "Stop": run._job.ask_to_stop,
            "Resume": run.resume,
            "Delete": lambda: self._ask(True),
            "Delete for good": run.delete,
            "Keep": lambda: self._ask(False),
        }
        self._buttons = {
            label: button(label, view.act(action), "danger" * ("good" in label)) for label, action in actions.items()
        }
        buttons = w.HBox(list(self._buttons.values()), layout={"flex": "0 0 215px", "justify_content": "flex-end"})
        super().__init__([self.tick, self._line, buttons])
        self.add_class("run-row")

    def _ask(self, is_asking: bool) -> None:
        self._is_asking = is_asking
        self.refresh()

    def refresh(self) -> None:
        run, standing = self.run, self.run._job.standing()
        started = time.strftime("%d %b %H:%M", time.localtime(run._job.manifest["created"]))
        name = tag("span", tag("b", run.name), markup.faint(f" {started}"), title=f"{run.name} ({run.id})")
        metric = tag("span", summary.headline_metric(run._job.progress()) or standing.verdict.get("cause", ""))
        self._line.value = tag("div", name, tag("span", markup.badge(standing.status)), metric, cls="run-line")
        offered = {
            "Open",
            "Delete",
            {"running": "Stop", "queued": "Stop", "finished": ""}.get(standing.status, "Resume"),
        }
        for label, control in self._buttons.items():
            show_if(control, label in ({"Delete for good", "Keep"} if self._is_asking else offered))


class RunBrowser(View):
    """Every run, with its state and best metric. Tick several to overlay their curves and compare settings."""

    def __init__(self) -> None:
        self._rows: dict[str, RunRow] = {}
        self._limit = PAGE
        self._heading, self._list, self._differences, self._opened = w.HTML(), w.VBox(), w.HTML(), w.VBox()
        self._more = button("Show older runs", self.act(self._show_more))
        self._curves = Curves([])
        super().__init__(self._heading, self._list, row(self._more), self._curves, self._differences, self._opened)
        self.follow()

    def close(self) -> None:
        self._opened.children = []  # a run's dashboard is shared with the cells that display it
        super().close()

    def refresh(self) -> bool:
        everything = registry.runs()
        shown = {run.id: run for run in everything[: self._limit]}
        for run in shown.values():
            if run.id not in self._rows:
                self._rows[run.id] = RunRow(run, self, self._open)
                self._rows[run.id].tick.observe(self.act(self.refresh), "value")
            self._rows[run.id].refresh()
        self._list.children = [self._rows[id_] for id_ in shown]
        for id_ in self._rows.keys() - shown.keys():
            close_all(self._rows.pop(id_))
        show_if(self._more, len(everything) > self._limit)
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

    def _open(self, run: Run) -> None:
        self._opened.children = [dashboard_of(run)]


def differences(runs: list[Run]) -> Markup:
    settings = [{**run.settings, "memory": run._job.request()["memory"]} for run in runs]
    names = dict.fromkeys(name for own in settings for name in own if name not in ("validation", "ending"))
    rows = [
        [name, *("–" if own.get(name) is None else summary.setting_text(name, own[name]) for own in settings)]
        for name in names
    ]
    differing = [cells for cells in rows if len(set(cells[1:])) > 1]
    listing = markup.table(["", *labels_of(runs)], differing) if differing else markup.faint("None.")
    return markup.join(tag("h4", "Settings that differ"), listing)
