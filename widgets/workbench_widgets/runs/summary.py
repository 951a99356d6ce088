"""A run's state as HTML, for the dashboard and for the one-page report alike.

`State` is how the job stands, with the supervisor's `report` of its memory. `Progress` is what the worker has
reported: rows of metrics, other `facts`, and the `work` done so far. Its rows are "captured" if they were read from
the output of the user's code.
"""

import re

from workbench.errors import Diagnosis
from workbench.functions.overwriting import warning_after_stop
from workbench.jobs import pauses
from workbench.jobs.bars import share_done
from workbench.jobs.diagnosis import as_arguments
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.job import State
from workbench.jobs.progress import Progress
from workbench.jobs.run import Run
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.sweeps.trials import leaderboard_rows
from workbench.store.files import Json
from workbench.units import show_bytes, show_seconds
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.runs.baselines import baselines

# Text that a carriage return overwrites, as a progress bar's does, and ANSI escape sequences.
TERMINAL_CODES = re.compile(r"(?<![^\n\r])[^\n\r]*\r(?=[^\n])|\x1b\[[0-9;?]*[A-Za-z]")
SHOWN_ELSEWHERE = ("advice", "baseline", "lower_baseline", "reasons")  # so the table of settings omits them


def heading(run: Run, state: State, progress: Progress) -> Markup:
    """Return the run's name, its status, and what it is doing or why it ended."""
    note = _activity(state, progress)
    if note == "running":  # the phase of users' code, which adds nothing to the status
        note = ""
    return markup.join(
        tag("span", run.name, cls="title"), markup.badge(status_in_words(state)), " ", markup.faint(note)
    )


def _activity(state: State, progress: Progress) -> str:
    if state.frozen:
        return f"but {state.frozen}"
    if state.report.get("waiting") and not state.is_over:
        return "waiting until other runs free enough memory"
    if state.waits_for:
        return state.waits_for
    if state.is_over:
        return progress.facts.get("ending", "")
    if state.attempt.stop.exists():
        return "stopping"
    return progress.compiling_note or progress.phase or "starting"


def status_line(state: State, progress: Progress) -> Markup:
    """Return a progress bar, above the run's position, time, main metrics and memory use."""
    work = progress.work
    items = _position(state, progress) | _timing(state, progress) | _main_metrics(state, progress)
    if work.get("unit") == "trials":
        items = {"trials done": f"{work['done']} of {work['total']}"}
    else:
        items |= _memory_use(state)
    share = 1 if state.status == "finished" else (share_done(progress) or 0)
    return markup.join(markup.meter(share), markup.facts(items))


def _position(state: State, progress: Progress) -> dict[str, str]:
    """Return how far the run has got: in epochs, in the units of the user's progress bar, or by its last row."""
    work = progress.work
    if "epochs" in work:
        # While a run goes, this is the epoch in training. Once it has ended, only finished ones count.
        epoch = progress.epochs_done(work["epochs"]) if state.is_over and not progress.is_captured else work["epoch"]
        return {"epoch": f"{markup.number(epoch)} of {markup.number(work['epochs'])}"}
    if work.get("total") and progress.phase == "running":  # a progress bar in the user's code
        return {work["unit"]: f"{markup.number(work['done'])} of {markup.number(work['total'])}"}
    counters = ("epoch", "step") if progress.is_captured else ("epoch",)
    return {name: markup.number(progress.last_row[name]) for name in counters if name in progress.last_row}


def _timing(state: State, progress: Progress) -> dict[str, str]:
    work = progress.work
    items = {}
    if state.status in ("running", "paused"):
        items["time so far"] = show_seconds(pauses.seconds_at_work(state.attempt, state.report))
    elif progress.last_row:
        items["time"] = show_seconds(progress.seconds)
    if state.status == "running" and "seconds_left" in work:
        items["time left"] = show_seconds(work["seconds_left"])
    if "rate" in work and work["unit"] != "%":
        items[f"{work['unit']} a second"] = markup.short(work["rate"])
    return items


def _main_metrics(state: State, progress: Progress) -> dict[str, str]:
    """Return the first two metrics, and the best value of the one that chooses the checkpoint, with its baselines."""
    best, criterion = progress.best, progress.criterion
    row = progress.last_row
    items = {}
    if state.is_over and criterion in best and best.get("epoch") != row.get("epoch"):
        row = best  # the model is that of the best epoch, not of the last
        items["epoch kept"] = markup.number(row["epoch"])
    for name in list(progress.curves)[:2]:
        if name in row:
            items[name] = markup.number(row[name])[:40]
    if criterion in best:
        items[f"best {criterion}"] = f"{best[criterion]:.3f} at epoch {best['epoch']}"
        for key in ("baseline", "lower_baseline"):
            if baseline := baselines([progress], key).get(criterion):
                items[f"by {baseline.method}"] = f"{baseline.value:.3f}"
    return items


def _memory_use(state: State) -> dict[str, str]:
    report = state.report
    if "cap" not in report:
        return {}
    if state.is_over:
        return {"peak memory": f"{show_bytes(report['peak'])} of {show_bytes(report['cap'])}"}
    return {"memory": f"{show_bytes(report['memory'])} of {show_bytes(report['cap'])}"}


def leaderboard(sweep: Sweep) -> Markup:
    """Return a table of a sweep's trials, with their status and note in the last columns."""
    rows = leaderboard_rows(sweep.trials)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    columns.sort(key=lambda column: column in ("status", "note"))
    cells = ([markup.number(row.get(column, "")) for column in columns] for row in rows)
    return tag("div", markup.table(columns, cells), style="max-height:340px;overflow:auto")


def diagnosis_box(diagnosis: Diagnosis | None) -> Markup:
    """Return why a run failed, with the first sentence in bold and any detail, such as a traceback, below it."""
    if not diagnosis:
        return Markup()
    message, _, detail = diagnosis.message.partition("\n\n")
    first_sentence, full_stop, rest = message.partition(". ")
    return markup.alert(tag("b", first_sentence + full_stop), rest, tag("pre", detail) if detail else "")


def warning_box(run: Run) -> Markup:
    warning = getattr(run, "problem", "") or run.progress.facts.get("warning")
    return markup.join(*(markup.alert(text, is_note=True) for text in (warning, warning_after_stop(run)) if text))


def advice_box(state: State, progress: Progress) -> Markup:
    """Return a finished run's advice, such as to train for longer, with the Python call on a line of its own."""
    advice = progress.facts.get("advice")
    if state.status != "finished" or not advice:
        return Markup()
    explanation, _, call = advice.rpartition(": ")
    if not explanation:  # it suggests no call
        return markup.alert(advice, is_note=True)
    return markup.alert(explanation, ":", tag("pre", call), is_note=True)


def reasons_list(settings: Json) -> Markup:
    """Return a line for each default that was chosen for a reason, with that reason."""
    reasons = settings.get("reasons")
    if not reasons or not isinstance(reasons, dict):
        return Markup()
    lines = []
    for name, reason in reasons.items():
        setting = f"{name}={settings[name]!r}" if name in settings else name
        lines.append(tag("div", tag("b", setting), " ", markup.faint(reason)))
    return tag("div", tag("h4", "Why these settings"), *lines, cls="reasons")


def resume_label(changes: Json | None) -> str:
    """Return the text of a Resume button that applies these changes to the run's settings."""
    if changes == {"memory": None}:
        return "Resume without the cap"
    return f"Resume with {as_arguments(changes)}" if changes else "Resume"


def settings_table(settings: Json) -> Markup:
    """Return the settings that have a value, in two tables side by side."""
    listed = {name: value for name, value in settings.items() if value is not None and name not in SHOWN_ELSEWHERE}
    rows = [(name, setting_text(name, value)) for name, value in listed.items()]
    half = (len(rows) + 1) // 2
    left = tag("div", markup.table([], rows[:half]))
    right = tag("div", markup.table([], rows[half:]))
    return tag("div", left, right, cls="side-by-side")


def setting_text(name: str, value: object) -> str:
    return show_bytes(value) if name == "memory" and isinstance(value, int) else str(value)


def log_box(log: str) -> Markup:
    """Return the log as a terminal would leave it, in a box that scrolls."""
    if not log.strip():
        return markup.faint("The worker has printed nothing.")
    return tag("div", tag("pre", TERMINAL_CODES.sub("", log)), cls="scroll")
