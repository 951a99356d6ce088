"""Collect a run's findings from its supervisor, its curves and torch's hooks, and put causes before their symptoms."""

from contextlib import suppress

from workbench.errors import handle_of
from workbench.jobs.health import leaks, learning, stalls, training
from workbench.jobs.health.finding import Finding
from workbench.jobs.job import Job, State
from workbench.jobs.redaction import redactor_for
from workbench.store.files import read_json, stamp_of

ORDER = (
    "stalled",
    "gradients_not_cleared",
    "diverging",  # which kills units too
    "parameters_not_trained",
    "vanishing_gradients",
    "dead_units",
    "not_learning",
    "overfitting",
    "memory_growing",
    "waiting_for_data",
)
CAUSES = {
    "diverging": ("gradients_not_cleared",),
    "not_learning": ("gradients_not_cleared", "parameters_not_trained", "vanishing_gradients", "dead_units"),
    "dead_units": ("diverging",),
    "vanishing_gradients": ("diverging",),
}


def version_of(state: State) -> object:
    """Return a value that changes whenever the findings may have."""
    attempt = state.attempt
    stamps = {}
    for file in (attempt.events, attempt.watched, attempt.findings):
        with suppress(OSError):
            stamps[file] = stamp_of(file)
    return attempt.number, state.status, stamps


def findings(job: Job, state: State) -> list[Finding]:
    if job.manifest["kind"] == "sweep" or state.status == "queued" or state.verdict.get("cause") == "damaged":
        return []
    handle = handle_of(job.folder.path.name)
    found = [
        *_of_the_supervisor(state, handle),
        *learning.findings(state, job.progress()),
        *training.findings(job.folder),
    ]
    if not found:
        return []
    redactor = redactor_for(job.folder)
    return [Finding(finding.kind, redactor.output(finding.message)) for finding in in_order(found)]


def in_order(found: list[Finding]) -> list[Finding]:
    """Sort the findings, and have each that another may explain say so."""
    kinds = {finding.kind for finding in found}
    ordered = []
    for finding in sorted(
        found, key=lambda finding: ORDER.index(finding.kind) if finding.kind in ORDER else len(ORDER)
    ):
        cause = next((kind for kind in CAUSES.get(finding.kind, ()) if kind in kinds), None)
        pointer = f"\nThis may follow from {cause}, above, so cure that first." if cause else ""
        ordered.append(Finding(finding.kind, finding.message + pointer))
    return ordered


def beside_diagnosis(found: list[Finding], state: State) -> list[Finding]:
    """Leave out a finding that the diagnosis of a failed run has told already."""
    verdict = state.verdict
    told = "diverging" if verdict.get("cause") == "diverged" else "memory_growing" if "leak" in verdict else ""
    return [finding for finding in found if finding.kind != told]


def _of_the_supervisor(state: State, handle: str) -> list[Finding]:
    records = read_json(state.attempt.findings)
    found = []
    was_cut_short = state.status == "stopped" or state.verdict.get("cause") in ("killed", "lost")
    with suppress(KeyError, TypeError):  # the file is damaged
        if "stall" in records and (state.status == "running" or was_cut_short):
            found.append(stalls.finding(records["stall"], handle, is_over=state.is_over))
        if "leak" in records:
            found.append(leaks.finding(records["leak"], state.report.get("cap", 0), is_over=state.is_over))
    return found
