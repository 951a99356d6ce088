"""The handle of a run whose manifest or request cannot be read. It can still be listed, stopped and deleted."""

from pathlib import Path
from typing import NoReturn

from workbench.errors import Damaged
from workbench.jobs.job import Job, State
from workbench.jobs.run import Run
from workbench.store.files import Json, read_json


class DamagedRun(Run):
    _subject = "The run"

    def __init__(self, path: Path, error: Damaged) -> None:
        self._job = _UnreadableJob(path, error)

    def _describe_saved(self) -> str:
        """Return the sentence of the diagnosis that says what was kept."""
        return "Nothing in its folder was deleted."

    def _refuse(self, *_: object) -> NoReturn:
        raise Damaged(str(self.diagnosis))

    # `resume` and `result` go through these methods of Run, so both raise the diagnosis.
    _is_complete = _next_request = _result = _refuse  # type: ignore[assignment]


class _UnreadableJob(Job):
    """A job with a placeholder manifest. Unless it is still running, it reads as failed with the cause "damaged"."""

    def __init__(self, path: Path, error: Damaged) -> None:
        placeholder = {"kind": "", "name": path.name, "created": path.stat().st_mtime}
        super().__init__(path, placeholder | read_json(path / "job.json"))
        self._message = str(error)

    def request(self) -> Json:
        raise Damaged(self._message)

    def state(self) -> State:
        if self.folder.attempts():
            state = super().state()
            if not state.is_over:
                return state
        verdict = {"status": "failed", "cause": "damaged", "message": self._message, "changes": None}
        return State(self.folder.attempt(1), "failed", {}, verdict)
