"""One trial of a sweep as it stands now: its real settings, its figure, and whether it is still owed."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from workbench.errors import Damaged
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.progress import Progress
from workbench.jobs.redaction import Redactor
from workbench.jobs.run import Run
from workbench.models.checkpoints import Checkpoints
from workbench.store.files import Json

RESOURCES = ("memory", "device")  # the remedies that resuming a sweep can pass on to its trials


def in_words(settings: Json) -> str:
    return ", ".join(f"{n}={v:.3g}" if isinstance(v, float) else f"{n}={v}" for n, v in settings.items())


@dataclass(frozen=True)
class Trial:
    number: int
    choice: Json = field(repr=False)  # from the grid; it may hold a secret
    record: Json  # the leader's: the run's `id`, its `gpu`, `is_poor`, and the `error` and `cause` of a refusal
    run: Run[Any] | None = None
    damage: str = ""  # why its run cannot be opened

    @cached_property
    def figure(self) -> dict[str, float]:
        """The best saved validation figure under its name, or nothing."""
        if not self.run:
            return {}
        state = Checkpoints(self.run._job.folder.checkpoints).pointer().get("state", {})
        best = state.get("best", {})
        name = state.get("criterion") or self.run.progress.criterion
        name = name or next((column for column in best if column.startswith("valid_")), "")
        return {name: best[name]} if name in best and best[name] == best[name] else {}

    @property
    def merit(self) -> tuple[bool, float]:
        """The best has the highest."""
        return bool(self.figure), max(self.figure.values(), default=-math.inf)

    @cached_property
    def changes(self) -> Json:
        """The settings that were changed when it was resumed."""
        with suppress(Damaged):
            if self.run and len(attempts := self.run._job.folder.attempts()) > 1:
                params = (attempts[index].read_request()["params"] for index in (0, -1))
                first, last = (own.get("spec", own["settings"]) for own in params)
                return {name: last[name] for name in first if last[name] != first[name]}
        return {}

    @property
    def title(self) -> str:
        return f"trial {self.number}: {in_words(Redactor().settings(self.choice | self.changes))}"

    @cached_property
    def failure(self) -> tuple[str, str] | None:
        """The cause, and a line on it."""
        if self.damage:
            return "damaged", self.damage
        if self.run and not self.run.state.is_over:
            return None
        if "error" in self.record and not (self.run and self.run.status == "finished"):
            return self.record.get("cause", "exception"), self.record["error"]
        diagnosis = self.run and self.run.diagnosis
        return (diagnosis.cause, diagnosis.message.partition("\n")[0]) if diagnosis else None

    @cached_property
    def doubt(self) -> str:
        """Why it has no figure though it has a result, if that leaves the sweep's winner unknown."""
        return ""

    def _epochs_done(self, progress: Progress) -> float:
        return progress.last_row.get("epoch", 0)

    @property
    def is_owed(self) -> bool:
        """Whether resuming the sweep takes it up. One that diverged would only do so again."""
        if not self.run:
            return "id" not in self.record
        if self.failure:
            return self.failure[0] != "diverged"
        return self.run.status == "stopped" and not self.record.get("is_poor")

    def row(self, changed: Iterable[str], metrics: Iterable[str], redactor: Redactor) -> Json:
        """For the leaderboard. `changed` are settings beyond the grid's, which some trial was resumed with."""
        row: Json = {"trial": self.number}
        taken = {"trial", "status", "note", *metrics}
        choice = redactor.settings(self.choice)
        row |= {f"{name} (setting)" if name in taken else name: value for name, value in choice.items()}
        status = "failed" if self.failure else "deleted" if "id" in self.record else "waiting"
        if self.run:
            params, status = self.run._job.request()["params"], status_in_words(self.run.state)
            row |= {name: params["settings"][name] for name in changed} | self.figure
            row["epochs done"] = self._epochs_done(self.run.progress)
            if self.record.get("is_poor") and status == "stopped":  # in a stored sweep, only its record may say so
                status = "stopped early"
        return {**row, "status": status, "note": redactor.output(self.failure[1]) if self.failure else ""}


def leaderboard_rows(trials: list[Trial]) -> list[Json]:
    changed = dict.fromkeys(name for trial in trials for name in trial.changes)
    metrics = {name for trial in trials for name in trial.figure}
    redactor = Redactor()
    return [trial.row(changed, metrics, redactor) for trial in trials]


def leading(trials: list[Trial], count: int) -> dict[str, Run[Any]]:
    """Of ranked trials, the runs of the best by their titles, in the order of their numbers."""
    best = sorted([trial for trial in trials if trial.run][:count], key=lambda trial: trial.number)
    return {trial.title: trial.run for trial in best if trial.run}


def remedy_for(trials: list[Trial]) -> Json | None:
    """The changes with which to resume their sweep, or None if no trial is owed."""
    if not (owed := [trial for trial in trials if trial.is_owed]):
        return None
    changes: Json = {}
    for trial in owed:
        if trial.record.get("cause") == "out_of_memory":
            changes["memory"] = None
        elif trial.run:
            own = trial.run.remedy or {}
            changes |= {name: value for name, value in own.items() if name in RESOURCES}
    return changes
