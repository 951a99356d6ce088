"""One row of the table of runs: its cells and buttons and, once it is opened, the run's name, notes and dashboard."""

from collections.abc import Callable

import ipywidgets as w

from workbench.errors import WorkbenchError
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.job import State
from workbench.jobs.run import Run
from workbench.runs import registry
from workbench.runs.sweeps.sweep import Sweep
from workbench.units import counted
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View, button, close_all, row, show_if
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.runs import summary
from workbench_widgets.runs.dashboard import dashboard_of
from workbench_widgets.runs.run_columns import Column, RunInfo

MAX_NOTES_LENGTH = 2000


class RunRow(w.VBox):
    """A run's line, with its dashboard under it while it is open. `view` is the table, which shows any error."""

    def __init__(self, run: Run, view: View) -> None:
        self.run = run
        self.is_open = False
        self.shows_trials = False  # if it is a sweep
        self.cells: dict[str, str] = {}  # their text, by the title of their column
        self.tick = w.Checkbox(indent=False, layout={"width": "24px", "flex": "0 0 auto"}, tooltip="Compare")
        self._view = view
        self._is_confirming_delete = False
        self._line = w.HTML().add_class("run-cells")
        self._delete_warning = w.HTML().add_class("in-view")
        self._details = w.VBox().add_class("opened").add_class("in-view")  # the form and the dashboard
        self._form: w.Widget | None = None
        self._notes_seen = ""  # the notes as this row last read or stored them, to detect edits made elsewhere
        actions: dict[str, Callable[[], object]] = {
            "Trials": lambda: setattr(self, "shows_trials", not self.shows_trials),
            "Open": lambda: self._open(True),
            "Close": lambda: self._open(False),
            "Stop": lambda: run.stop(wait=False),
            "Resume": lambda: run.resume(**(run.remedy or {})),
            "Delete": lambda: setattr(self, "_is_confirming_delete", True),
            "Delete for good": run.delete,
            "Keep": lambda: setattr(self, "_is_confirming_delete", False),
        }
        self._buttons = {
            label: button(label, self._handler(action), style="danger" if label == "Delete for good" else "")
            for label, action in actions.items()
        }
        buttons = row(*self._buttons.values(), cls="run-buttons")
        line = row(self.tick, self._line, buttons, cls="run-row")
        super().__init__([line, self._delete_warning, self._details])

    def close(self) -> None:
        if hasattr(self, "_details"):
            self._details.children = []  # a run's dashboard is shared with the cells that display it
        for child in self.children:
            close_all(child)
        if form := getattr(self, "_form", None):
            close_all(form)
        super().close()

    def _handler(self, action: Callable[[], object]) -> Callable[..., None]:
        def act_and_refresh() -> None:
            action()
            self._view.refresh()

        return self._view.act(act_and_refresh)

    def _open(self, is_open: bool) -> None:
        old_form = self._form
        self._form = self._new_form() if is_open else None
        children = [self._form, dashboard_of(self.run)] if is_open else []
        self.is_open = is_open
        self._details.children = children
        if old_form:
            close_all(old_form)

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

    def refresh(self, sweep: Sweep | None, info: RunInfo, columns: list[Column]) -> None:
        """Update the row. `sweep` is the one that this run is a trial of."""
        run = self.run
        state = run.state
        try:
            remedy = run.remedy
        except WorkbenchError:  # its dashboard says which file
            remedy = None
        self.cells = {column.title: column.text(run, info) for column in columns}
        name, _status, *others = self.cells.values()
        cells = [_name_cell(run, name, sweep), _status_cell(state, info), *map(_plain_cell, others)]
        self._line.value = markup.join(*cells)

        if self._is_confirming_delete:
            self._delete_warning.value = markup.alert(_what_deleting_removes(run, sweep), is_note=True)
        else:
            self._delete_warning.value = ""
        self._buttons["Resume"].tooltip = summary.resume_label(remedy)
        self._buttons["Trials"].description = f"{'▾' if self.shows_trials else '▸'} {counted(info.trials, 'trial')}"
        visible = self._visible_buttons(state, can_resume=remedy is not None)
        for label, control in self._buttons.items():
            show_if(control, label in visible)
        show_if(self._details, self.is_open)

    def _visible_buttons(self, state: State, can_resume: bool) -> set[str]:
        if self._is_confirming_delete:
            return {"Delete for good", "Keep"}
        labels = {"Close" if self.is_open else "Open", "Delete"}
        if isinstance(self.run, Sweep):
            labels.add("Trials")
        if not state.is_over:
            labels.add("Stop")
        elif can_resume:
            labels.add("Resume")
        return labels


def _name_cell(run: Run, name: str, sweep: Sweep | None) -> Markup:
    """Return the run's name, above its notes."""
    where = f", in the sweep “{sweep.name}”" if sweep else ""
    notes = run.notes[:MAX_NOTES_LENGTH]
    return tag(
        "span",
        tag("b", name, title=f"{name} ({run.id}){where}"),
        tag("span", notes, cls="faint notes", title=notes) if notes else "",
        cls="trial" if sweep else "",
    )


def _status_cell(state: State, info: RunInfo) -> Markup:
    """Return the run's status, above the cause of its failure and the kinds of its findings."""
    problems = [tag("span", kind.replace("_", " "), cls="problem", title=text) for kind, text in info.problems.items()]
    return tag("span", markup.badge(status_in_words(state)), *problems)


def _plain_cell(text: str) -> Markup:
    return tag("span", text, title=text)


def _what_deleting_removes(run: Run, sweep: Sweep | None) -> str:
    if isinstance(run, Sweep):
        trial_ids = registry.sweeps_by_trial([run])
        trials = counted(sum((run.path.parent / trial_id).exists() for trial_id in trial_ids), "trial")
        return f"This deletes the sweep, and its {trials} too, with the best model. Exports and imported data stay."
    sweep_note = f" The sweep “{sweep.name}” loses this trial." if sweep else ""
    return f"This deletes the run, with its checkpoints and its result.{sweep_note} Exports and imported data stay."
