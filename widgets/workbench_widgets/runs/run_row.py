"""One row of the list of runs: a run's summary and buttons and, once it is opened, its name, notes and dashboard."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import ipywidgets as w

from workbench.errors import WorkbenchError
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.job import State
from workbench.jobs.metric_names import validation_direction
from workbench.jobs.run import Run
from workbench.runs import registry
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.table import metrics_of, settings_shown
from workbench.store.files import size_of
from workbench.units import counted, show_bytes
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View, button, close_all, row, show_if
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.runs import summary
from workbench_widgets.runs.dashboard import dashboard_of


@dataclass(frozen=True)
class RunInfo:
    """What the list filters and sorts a run by. It is too slow to read every second, so the list caches it."""

    status: str
    size: int  # bytes on disk
    metrics: dict[str, float]
    settings: str  # such as "dim=16 lr=0.1"

    @classmethod
    def of(cls, run: Run) -> "RunInfo":
        metrics = {}
        settings = ""
        with suppress(WorkbenchError):
            metrics = metrics_of(run)
            settings = " ".join(f"{name}={value}" for name, value in settings_shown(run).items())
        return cls(run.status, size_of(run.path), metrics, settings)


class RunRow(w.VBox):
    """A run's line, with its dashboard under it while it is open. `view` is the list, which shows any error."""

    def __init__(self, run: Run, view: View, info: RunInfo) -> None:
        self.run = run
        self.is_open = False
        self.cells: list[str] = []  # its name, start, status and main metric, for the list's snapshot
        self.tick = w.Checkbox(indent=False, layout={"width": "24px", "flex": "0 0 auto"}, tooltip="Compare")
        self._view = view
        self._info = info
        self._sweep: Sweep | None = None
        self._is_confirming_delete = False
        self._line = w.HTML(layout={"flex": "1 1 auto"})
        self._delete_warning = w.HTML()
        self._details = w.VBox().add_class("opened")  # the form and the dashboard, while the row is open
        self._form: w.Widget | None = None
        self._notes_seen = ""  # the notes as this row last read or stored them, to detect edits made elsewhere
        actions: dict[str, Callable[[], object]] = {
            "Open": lambda: self._open(True),
            "Close": lambda: self._open(False),
            "Stop": lambda: run.stop(wait=False),
            "Resume": lambda: run.resume(**(run.remedy or {})),
            "Delete": lambda: self._confirm_delete(True),
            "Delete for good": run.delete,
            "Keep": lambda: self._confirm_delete(False),
        }
        self._buttons = {
            label: button(label, view.act(action), style="danger" if label == "Delete for good" else "")
            for label, action in actions.items()
        }
        buttons = w.HBox(list(self._buttons.values()), layout={"flex": "0 0 215px", "justify_content": "flex-end"})
        line = w.HBox([self.tick, self._line, buttons]).add_class("run-row")
        super().__init__([line, self._delete_warning, self._details])

    def close(self) -> None:
        if hasattr(self, "_details"):
            self._details.children = []  # a run's dashboard is shared with the cells that display it
        for child in self.children:
            close_all(child)
        if form := getattr(self, "_form", None):
            close_all(form)
        super().close()

    def _open(self, is_open: bool) -> None:
        old_form = self._form
        self._form = self._new_form() if is_open else None
        children = [self._form, dashboard_of(self.run)] if is_open else []
        self.is_open = is_open
        self._details.children = children
        if old_form:
            close_all(old_form)
        self.refresh(self._sweep, self._info)

    def _new_form(self) -> w.Widget:
        """Return fields for the run's name and notes. Each is stored when the user leaves it."""
        name = w.Text(self.run.name, description="Name", continuous_update=False)
        notes = w.Textarea(
            self.run.notes,
            description="Notes",
            continuous_update=False,
            rows=2,
            placeholder="Stored with the run when you leave this field",
            layout={"flex": "1 1 320px"},
        )
        name.observe(self._view.act(lambda: setattr(self.run, "name", name.value)), "value")
        self._notes_seen = notes.value
        notes.observe(self._view.act(lambda: self._store_notes(notes)), "value")
        return row(name, notes).add_class("labels")

    def _store_notes(self, field: w.Textarea) -> None:
        """Store the typed notes. If they were changed elsewhere meanwhile, add the typed lines to that version.

        The field is not refreshed before it is left, since that would wipe out what is being typed.
        """
        stored = self.run.notes
        text = field.value
        if stored != self._notes_seen:
            stored_lines = stored.splitlines()
            new_lines = [line for line in text.splitlines() if line not in stored_lines]
            text = "\n".join(stored_lines + new_lines)
        self.run.notes = text
        self._notes_seen = text
        field.value = text

    def _confirm_delete(self, is_confirming: bool) -> None:
        self._is_confirming_delete = is_confirming
        self.refresh(self._sweep, self._info)

    def refresh(self, sweep: Sweep | None, info: RunInfo, sorted_by: str = "") -> None:
        """Update the row. `sweep` is the one that this run is a trial of, and `sorted_by` is the list's order."""
        run = self.run
        state = run.state
        self._sweep = sweep
        self._info = info
        started = time.strftime("%d %b %H:%M", time.localtime(run.created))
        try:
            headline = _headline(run, info.metrics, sorted_by) or state.verdict.get("cause", "")
            remedy = run.remedy
        except WorkbenchError:  # its dashboard says which file
            headline = "damaged"
            remedy = None
        status = status_in_words(state)
        subtitle = f"{started}, in the sweep “{sweep.name}”" if sweep else started
        self._line.value = _line_html(run, subtitle, status, headline, info.size)
        self.cells = [run.name, started, status, headline]

        if self._is_confirming_delete:
            self._delete_warning.value = markup.alert(_what_deleting_removes(run, sweep), is_note=True)
        else:
            self._delete_warning.value = ""
        self._buttons["Resume"].tooltip = summary.resume_label(remedy)
        visible = self._visible_buttons(state, can_resume=remedy is not None)
        for label, control in self._buttons.items():
            show_if(control, label in visible)
        show_if(self._details, self.is_open)

    def _visible_buttons(self, state: State, can_resume: bool) -> set[str]:
        if self._is_confirming_delete:
            return {"Delete for good", "Keep"}
        labels = {"Close" if self.is_open else "Open", "Delete"}
        if not state.is_over:
            labels.add("Stop")
        elif can_resume:
            labels.add("Resume")
        return labels


def _line_html(run: Run, subtitle: str, status: str, headline: str, disk_bytes: int) -> Markup:
    cells = [
        tag("span", tag("b", run.name), markup.faint(f" {subtitle}"), title=f"{run.name} ({run.id}), {subtitle}"),
        tag("span", markup.badge(status)),
        tag("span", headline, title=headline),
        markup.faint(show_bytes(disk_bytes)),
    ]
    if notes := run.notes[:2000]:
        cells.append(tag("span", notes, cls="faint notes", title=notes))
    return tag("div", *cells, cls="run-line")


def _headline(run: Run, metrics: dict[str, float], sorted_by: str) -> str:
    """Return the run's main metric and its value as text, after the number of trials if it is a sweep.

    That is the metric that the list is sorted by, else the first validation metric, else the loss, else the first.
    """
    validation_metrics = [name for name in metrics if validation_direction(name) or name.startswith("valid_")]
    candidates = (sorted_by, *validation_metrics, "loss", *metrics)
    name = next((candidate for candidate in candidates if candidate in metrics), None)
    parts = []
    if isinstance(run, Sweep):
        parts.append(counted(len(run.trials), "trial"))
    if name:
        value = metrics[name]
        parts.append(f"{name} {value:.3f}" if 0.1 <= abs(value) < 1 else f"{name} {value:.4g}")
    return ", ".join(parts)


def _what_deleting_removes(run: Run, sweep: Sweep | None) -> str:
    if isinstance(run, Sweep):
        trial_ids = registry.sweeps_by_trial([run])
        trials = counted(sum((run.path.parent / trial_id).exists() for trial_id in trial_ids), "trial")
        return f"This deletes the sweep, and its {trials} too, with the best model. Exports and imported data stay."
    sweep_note = f" The sweep “{sweep.name}” loses this trial." if sweep else ""
    return f"This deletes the run, with its checkpoints and its result.{sweep_note} Exports and imported data stay."
