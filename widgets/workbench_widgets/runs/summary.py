"""A run's state as HTML, for the dashboard and for the one-page report alike."""

import re

from workbench.errors import Diagnosis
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

TERMINAL_CODES = re.compile(r"(?<![^\n\r])[^\n\r]*\r(?=[^\n])|\x1b\[[0-9;?]*[A-Za-z]")
SHOWN_ELSEWHERE = ("advice", "baseline", "lower_baseline", "reasons")  # of a run's settings


def heading(run: Run, state: State, progress: Progress) -> Markup:
    note = progress.facts.get("ending", "")
    if state.frozen:
        note = f"but {state.frozen}"
    elif state.report.get("waiting") and not state.is_over:
        note = "waiting until other runs free enough memory"
    elif state.waits_for:
        note = state.waits_for
    elif not state.is_over:
        note = "stopping" if state.attempt.stop.exists() else progress.compiling_note or progress.phase or "starting"
    if note == state.status:  # the phase of users' code is "running"
        note = ""
    return markup.join(
        tag("span", run.name, cls="title"), markup.badge(status_in_words(state)), " ", markup.faint(note)
    )


def status_line(state: State, progress: Progress) -> Markup:
    work, row, report, facts = progress.work, progress.last_row, state.report, {}
    if "epochs" in work:
        # While a run goes, this is the epoch in training. Once it has ended, only finished ones count.
        epoch = progress.epochs_done(work["epochs"]) if state.is_over and not progress.is_captured else work["epoch"]
        facts["epoch"] = f"{markup.number(epoch)} of {markup.number(work['epochs'])}"
    elif work.get("total") and progress.phase == "running":  # a bar of the user's own
        facts[work["unit"]] = f"{markup.number(work['done'])} of {markup.number(work['total'])}"
    elif row:
        facts |= {
            part: markup.number(row[part]) for part in ("epoch", "step")[: 1 + progress.is_captured] if part in row
        }
    if state.status == "running" and "seconds_left" in work:
        facts["time left"] = show_seconds(work["seconds_left"])
    elif row:
        facts["time"] = show_seconds(progress.seconds)
    if "rate" in work:
        facts[f"{work['unit']} a second"] = markup.short(work["rate"])
    if state.is_over and progress.criterion in progress.best and progress.best.get("epoch") != row.get("epoch"):
        row = progress.best
        facts["epoch kept"] = markup.number(row["epoch"])
    facts |= {name: markup.number(row[name])[:40] for name in list(progress.curves)[:2] if name in row}
    if progress.criterion in progress.best:
        best = progress.best
        facts[f"best {progress.criterion}"] = f"{best[progress.criterion]:.3f} at epoch {best['epoch']}"
        for fact in ("baseline", "lower_baseline"):
            if baseline := baselines([progress], fact).get(progress.criterion):
                facts[f"by {baseline.method}"] = f"{baseline.value:.3f}"
    if work.get("unit") == "trials":
        facts = {"trials done": f"{work['done']} of {work['total']}"}
    elif "cap" in report:
        name, use = ("peak memory", report["peak"]) if state.is_over else ("memory", report["memory"])
        facts[name] = f"{show_bytes(use)} of {show_bytes(report['cap'])}"
    share = 1 if state.status == "finished" else share_done(progress) or 0
    return markup.join(markup.meter(share), markup.facts(facts))


def leaderboard(sweep: Sweep) -> Markup:
    rows = leaderboard_rows(sweep.trials)
    titles = sorted(dict.fromkeys(title for row in rows for title in row), key=lambda t: t in ("status", "note"))
    cells = ([markup.number(row.get(title, "")) for title in titles] for row in rows)
    return tag("div", markup.table(titles, cells), style="max-height:340px;overflow:auto")


def diagnosis_box(diagnosis: Diagnosis | None) -> Markup:
    if not diagnosis:
        return Markup()
    message, _, detail = diagnosis.message.partition("\n\n")
    happened, stop, rest = message.partition(". ")
    return markup.alert(tag("b", happened + stop), rest, detail and tag("pre", detail))


def warning_box(run: Run) -> Markup:
    warning = getattr(run, "problem", "") or run.progress.facts.get("warning")
    return markup.alert(warning, is_note=True) if warning else Markup()


def advice_box(state: State, progress: Progress) -> Markup:
    advice = state.status == "finished" and progress.facts.get("advice")
    if not advice:
        return Markup()
    words, _, call = advice.rpartition(": ")
    return markup.alert(words, ":", tag("pre", call), is_note=True)


def reasons_list(settings: Json) -> Markup:
    """A line for each default that was chosen for a reason."""
    reasons = settings.get("reasons")
    if not reasons or not isinstance(reasons, dict):
        return Markup()
    lines = (
        tag("div", tag("b", f"{name}={settings[name]!r}" if name in settings else name), " ", markup.faint(reason))
        for name, reason in reasons.items()
    )
    return tag("div", tag("h4", "Why these settings"), *lines, cls="reasons")


def resume_label(changes: Json | None) -> str:
    if changes == {"memory": None}:
        return "Resume without the cap"
    return f"Resume with {as_arguments(changes)}" if changes else "Resume"


def settings_table(settings: Json) -> Markup:
    listed = {name: value for name, value in settings.items() if value is not None and name not in SHOWN_ELSEWHERE}
    rows = [(name, setting_text(name, value)) for name, value in listed.items()]
    half = (len(rows) + 1) // 2
    return tag("div", *(tag("div", markup.table([], part)) for part in (rows[:half], rows[half:])), cls="side-by-side")


def setting_text(name: str, value: object) -> str:
    return show_bytes(value) if name == "memory" and isinstance(value, int) else str(value)


def log_box(log: str) -> Markup:
    if not log.strip():
        return markup.faint("The worker has printed nothing.")
    return tag("div", tag("pre", TERMINAL_CODES.sub("", log)), cls="scroll")
