"""The errors that the workbench raises, and the diagnosis that a failed run carries."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class WorkbenchError(Exception):
    """Base of every error that the workbench raises on purpose."""

    def __init__(self, *args: object, cause: str = "exception") -> None:
        super().__init__(*args)
        self._cause = cause  # the cause in the diagnosis of a failed job; "exception" if no more specific one applies


class InputError(WorkbenchError, ValueError):
    """A file, name or argument cannot be used. The message says why, and what to do."""


class Damaged(InputError):
    """A stored file is not as it was written. `workbench.store.damage` composes the message."""


class SpecError(WorkbenchError, ValueError):
    """A setting is invalid, or does not fit the data or the machine."""


@dataclass(frozen=True)
class Diagnosis:
    """Why a run failed. `message` says what happened, what was kept and what to run next."""

    cause: str
    message: str

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"[{self.cause}] {self.message}"


class RunFailed(WorkbenchError):
    """A worker ended without a result. Its `diagnosis` says why."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        super().__init__(diagnosis)
        self.diagnosis = diagnosis


def handle_of(run_id: str) -> str:
    """Return Python code that gives the run. Remedies start with it, so they work whatever its variable is called."""
    return f'wb.attach("{run_id}")'


def suggest(word: object, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choices nearest to `word`, or else lists the first few."""
    choices = list(dict.fromkeys(choices))
    if close := get_close_matches(str(word), choices, n=3):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    if len(choices) > 12:
        return f"The choices include {', '.join(map(repr, choices[:5]))}."
    return f"Choose from {', '.join(map(repr, choices))}." if choices else "There are none."
