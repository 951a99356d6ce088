"""One trial of a sweep as it stands now: its current settings, its metric, and whether it still has to run."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from workbench.errors import Damaged
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.folder import Attempt
from workbench.jobs.progress import Progress
from workbench.jobs.redaction import Redactor
from workbench.jobs.run import Run
from workbench.models.checkpoints import Checkpoints
from workbench.store.files import Json

RESOURCES = ("memory", "device")  # the remedies that resuming a sweep can pass on to its trials


def _describe_settings(settings: Json) -> str:
    parts = []
    for name, value in settings.items():
        parts.append(f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}")
    return ", ".join(parts)


def _settings_of(attempt: Attempt) -> Json:
    params = attempt.read_request()["params"]
    return params.get("spec", params["settings"])


@dataclass(frozen=True)
class Trial:
    number: int
    choice: Json = field(repr=False)  # its settings from the grid, which may hold a secret
    # What the sweep's worker wrote down: the run's `id` and `gpu`, `is_poor` if it was stopped early, and the `error`
    # and `cause` if it could not be started.
    record: Json
    run: Run[Any] | None = None
    damage: str = ""  # why its run cannot be opened

    @cached_property
    def figure(self) -> dict[str, float]:
        """The validation metric of its best checkpoint, as {name: value}. It is empty if there is none."""
        if not self.run:
            return {}
        state = Checkpoints(self.run._job.folder.checkpoints).pointer().get("state", {})
        best = state.get("best", {})
        name = state.get("criterion") or self.run.progress.criterion
        if not name:
            name = next((column for column in best if column.startswith("valid_")), "")
        if name not in best or best[name] != best[name]:  # it is missing, or NaN
            return {}
        return {name: best[name]}

    @property
    def sort_key(self) -> tuple[bool, float]:
        """The key by which trials are ranked. The best trial has the highest."""
        return bool(self.figure), max(self.figure.values(), default=-math.inf)

    @cached_property
    def changes(self) -> Json:
        """The settings that were changed when it was resumed."""
        if not self.run:
            return {}
        with suppress(Damaged):
            attempts = self.run._job.folder.attempts()
            if len(attempts) > 1:
                first = _settings_of(attempts[0])
                last = _settings_of(attempts[-1])
                return {name: last[name] for name in first if last[name] != first[name]}
        return {}

    @property
    def title(self) -> str:
        return f"trial {self.number}: {_describe_settings(Redactor().settings(self.choice | self.changes))}"

    @cached_property
    def failure(self) -> tuple[str, str] | None:
        """The cause of its failure and a message of one line, or None if it has not failed."""
        if self.damage:
            return "damaged", self.damage
        if self.run and not self.run.state.is_over:
            return None
        if "error" in self.record and not (self.run and self.run.status == "finished"):
            return self.record.get("cause", "exception"), self.record["error"]
        diagnosis = self.run.diagnosis if self.run else None
        return (diagnosis.cause, diagnosis.message.partition("\n")[0]) if diagnosis else None

    @cached_property
    def doubt(self) -> str:
        """Why it has no metric though it has a result, if that leaves the sweep's winner unknown."""
        return ""

    def _epochs_done(self, progress: Progress) -> float:
        return progress.last_row.get("epoch", 0)

    @property
    def needs_running(self) -> bool:
        """Whether the sweep still has to start or resume it. One that diverged would only do so again."""
        if not self.run:
            return "id" not in self.record
        if self.failure:
            return self.failure[0] != "diverged"
        return self.run.status == "stopped" and not self.record.get("is_poor")

    def row(self, changed: Iterable[str], metrics: Iterable[str], redactor: Redactor) -> Json:
        """Return its row of the leaderboard.

        changed: the settings that any trial of the sweep was resumed with, which need not be in the grid.
        metrics: the names of the metrics' columns.
        """
        row: Json = {"trial": self.number}
        taken_names = {"trial", "status", "note", *metrics}
        for name, value in redactor.settings(self.choice).items():
            row[f"{name} (setting)" if name in taken_names else name] = value
        note = redactor.output(self.failure[1]) if self.failure else ""
        status = self._status()
        if self.run:
            params = self.run._job.request()["params"]
            row |= {name: params["settings"][name] for name in changed}
            row |= self.figure
            row["epochs done"] = self._epochs_done(self.run.progress)
        return {**row, "status": status, "note": note}

    def _status(self) -> str:
        if self.run:
            status = status_in_words(self.run.state)
            if self.record.get("is_poor") and status == "stopped":  # the run's own state may not say so
                return "stopped early"
            return status
        if self.failure:
            return "failed"
        return "deleted" if "id" in self.record else "waiting"


def leaderboard_rows(trials: list[Trial]) -> list[Json]:
    changed = dict.fromkeys(name for trial in trials for name in trial.changes)
    metrics = {name for trial in trials for name in trial.figure}
    redactor = Redactor()
    return [trial.row(changed, metrics, redactor) for trial in trials]


def leading(trials: list[Trial], count: int) -> dict[str, Run[Any]]:
    """Return the runs of the first `count` of these ranked trials, by title, in the order of their numbers."""
    best = sorted([trial for trial in trials if trial.run][:count], key=lambda trial: trial.number)
    return {trial.title: trial.run for trial in best if trial.run}


def remedy_for(trials: list[Trial]) -> Json | None:
    """Return the changes with which to resume their sweep, or None if no trial is left to run."""
    pending = [trial for trial in trials if trial.needs_running]
    if not pending:
        return None
    changes: Json = {}
    for trial in pending:
        if trial.record.get("cause") == "out_of_memory":
            changes["memory"] = None
        elif trial.run:
            remedy = trial.run._advised_changes() or {}
            changes |= {name: value for name, value in remedy.items() if name in RESOURCES}
    return changes
