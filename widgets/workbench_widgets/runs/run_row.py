"""One run in the browser: its line, its buttons and, once it is opened, its name, notes and dashboard."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import ipywidgets as w

from workbench.errors import WorkbenchError
from workbench.functions.metric_names import validation_direction
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.run import Run
from workbench.runs import registry
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.table import metrics_of, settings_shown
from workbench.store.files import size_of
from workbench.units import counted, show_bytes
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View, button, close_all, row, show_if
from workbench_widgets.core.markup import tag
from workbench_widgets.runs import summary
from workbench_widgets.runs.dashboard import dashboard_of


@dataclass(frozen=True)
class Facts:
    """What the browser filters and sorts by, and is too slow to read every second."""

    status: str
    size: int
    metrics: dict[str, float]
    settings: str

    @classmethod
    def of(cls, run: Run) -> "Facts":
        metrics, settings = {}, ""
        with suppress(WorkbenchError):
            metrics = metrics_of(run)
            settings = " ".join(f"{name}={value}" for name, value in settings_shown(run).items())
        return cls(run.status, size_of(run.path), metrics, settings)


class RunRow(w.VBox):
    """A run's line, with its dashboard under it while that is open."""

    def __init__(self, run: Run, view: View, facts: Facts) -> None:
        self.run, self.is_open, self.cells = run, False, list[str]()
        self._is_asking, self._facts = False, facts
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
        self._opened, self._view = w.VBox(), view
        self._form: w.Widget | None = None
        self._notes_seen = ""  # the stored notes that the open field started from
        line = w.HBox([self.tick, self._line, buttons]).add_class("run-row")
        super().__init__([line, self._question, self._opened.add_class("opened")])

    def close(self) -> None:
        if hasattr(self, "_opened"):
            self._opened.children = []  # a run's dashboard is shared with the cells that display it
        for child in (*self.children, *filter(None, [getattr(self, "_form", None)])):
            close_all(child)
        super().close()

    def _open(self, is_open: bool) -> None:
        earlier, self._form = self._form, self._new_form() if is_open else None
        self.is_open, self._opened.children = is_open, [self._form, dashboard_of(self.run)] if is_open else []
        if earlier:
            close_all(earlier)
        self.refresh(self._sweep, self._facts)

    def _new_form(self) -> w.Widget:
        """Each field is stored when it is left."""
        name = w.Text(self.run.name, description="Name", continuous_update=False)
        notes = w.Textarea(self.run.notes, description="Notes", continuous_update=False, rows=2)
        notes.placeholder, notes.layout.flex = "Stored with the run when you leave this field", "1 1 320px"
        name.observe(self._view.act(lambda: setattr(self.run, "name", name.value)), "value")
        self._notes_seen = notes.value
        notes.observe(self._view.act(lambda: self._store_notes(notes)), "value")
        return row(name, notes).add_class("labels")

    def _store_notes(self, field: w.Textarea) -> None:
        """If the notes were changed elsewhere while the field was open, the typed lines are added to them.

        The field is not refreshed before it is left, since that would wipe out what is being typed.
        """
        stored, text = self.run.notes, field.value
        if stored != self._notes_seen:
            lines = stored.splitlines()
            text = "\n".join([*lines, *(line for line in text.splitlines() if line not in lines)])
        self.run.notes = text
        self._notes_seen = field.value = text

    def _ask(self, is_asking: bool) -> None:
        self._is_asking = is_asking
        self.refresh(self._sweep, self._facts)

    def refresh(self, sweep: Sweep | None, facts: Facts, by: str = "") -> None:
        """`sweep` is the one that this run is a trial of, and `by` the metric that the list is sorted by."""
        run, state, self._sweep, self._facts = self.run, self.run.state, sweep, facts
        started = time.strftime("%d %b %H:%M", time.localtime(run.created))
        about = f"{started}, in the sweep “{sweep.name}”" if sweep else started
        try:
            metric, remedy = _headline(run, facts.metrics, by) or state.verdict.get("cause", ""), run.remedy
        except WorkbenchError:  # its dashboard says which file
            metric, remedy = "damaged", None
        name = tag("span", tag("b", run.name), markup.faint(f" {about}"), title=f"{run.name} ({run.id}), {about}")
        size, notes = markup.faint(show_bytes(facts.size)), run.notes[:2000]
        status = status_in_words(state)
        cells = [name, tag("span", markup.badge(status)), tag("span", metric, title=metric), size]
        cells += [tag("span", notes, cls="faint notes", title=notes)] if notes else []
        self._line.value, self.cells = tag("div", *cells, cls="run-line"), [run.name, started, status, metric]
        self._question.value = markup.alert(_what_goes(run, sweep), is_note=True) if self._is_asking else ""
        self._buttons["Resume"].tooltip = summary.resume_label(remedy)
        offered = {"Close" if self.is_open else "Open", "Delete"}
        offered |= {"Stop"} if not state.is_over else {"Resume"} if remedy is not None else set()
        for label, control in self._buttons.items():
            show_if(control, label in ({"Delete for good", "Keep"} if self._is_asking else offered))
        show_if(self._opened, self.is_open)


def _headline(run: Run, metrics: dict[str, float], by: str) -> str:
    """The first validation figure, else the loss, else the first metric."""
    held_out = (name for name in metrics if validation_direction(name) or name.startswith("valid_"))
    name = next((name for name in (by, *held_out, "loss", *metrics) if name in metrics), None)
    figure = [f"{name} {metrics[name]:{'.3f' if 0.1 <= abs(metrics[name]) < 1 else '.4g'}}"] if name else []
    return ", ".join([counted(len(run.trials), "trial"), *figure] if isinstance(run, Sweep) else figure)


def _what_goes(run: Run, sweep: Sweep | None) -> str:
    if isinstance(run, Sweep):
        trials = counted(sum((run.path.parent / id_).exists() for id_ in registry.sweeps_by_trial([run])), "trial")
        return f"This deletes the sweep, and its {trials} too, with the best model. Exports and imported data stay."
    loss = f" The sweep “{sweep.name}” loses this trial." if sweep else ""
    return f"This deletes the run, with its checkpoints and its result.{loss} Exports and imported data stay."
