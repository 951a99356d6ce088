"""The name of every file of a job. Each has one writer, given in its comment."""

from dataclasses import dataclass
from pathlib import Path

from workbench.files import Json, read_manifest, read_record

FORMAT = 1


@dataclass(frozen=True)
class Attempt:
    """One start of a job. Resuming makes the next."""

    path: Path

    @property
    def number(self) -> int:
        return int(self.path.name)

    @property
    def job(self) -> "JobFolder":
        return JobFolder(self.path.parent.parent)

    @property
    def request(self) -> Path:  # kernel: parameters and resources
        return self.path / "request.json"

    @property
    def claim(
        self,
    ) -> Path:  # on a cluster: made by the one task that may launch it, or by a kernel that stops it first
        return self.path / "claim"

    @property
    def launch(self) -> Path:  # kernel or claiming task: which process the supervisor is
        return self.path / "launch.json"

    @property
    def stop(self) -> Path:  # any kernel: its presence asks for a stop
        return self.path / "stop"

    @property
    def status(self) -> Path:  # supervisor: heartbeat, memory and, in the end, the verdict
        return self.path / "status.json"

    @property
    def reserve(self) -> Path:  # supervisor: given up to make room for the verdict on a full disk
        return self.path / "reserve"

    @property
    def disk_full(self) -> Path:  # supervisor: its log takes this name if the verdict finds no room
        return self.path / "disk-full"

    @property
    def supervisor_log(self) -> Path:  # supervisor
        return self.path / "supervisor.log"

    @property
    def events(self) -> Path:  # worker
        return self.path / "events.jsonl"

    @property
    def log(self) -> Path:  # worker: standard output and error
        return self.path / "worker.log"

    @property
    def fault(self) -> Path:  # worker: the Python stack at a native crash
        return self.path / "fault.log"

    @property
    def outcome(self) -> Path:  # worker: its result or error, written in place into room taken beforehand
        return self.path / "outcome.json"

    def read_request(self) -> Json:
        return read_record(self.request, "params")


@dataclass(frozen=True)
class JobFolder:
    path: Path

    @property
    def manifest(self) -> Path:  # kernel, once
        return self.path / "job.json"

    @property
    def inputs(self) -> Path:  # kernel, before the first attempt
        return self.path / "inputs"

    @property
    def lock(self) -> Path:  # held by the worker for as long as it lives
        return self.path / "worker.lock"

    @property
    def summary(self) -> Path:  # worker: a cache of the fold over the events
        return self.path / "summary.json"

    @property
    def checkpoints(self) -> Path:  # worker
        return self.path / "checkpoints"

    @property
    def user_checkpoints(self) -> Path:  # a submitted function
        return self.path / "user-checkpoints"

    @property
    def result(self) -> Path:  # worker: what a submitted function returned
        return self.path / "result"

    @property
    def trials(self) -> Path:  # a sweep's worker: the run of each trial
        return self.path / "trials.json"

    @property
    def map(self) -> Path:  # see workbench.maps
        return self.path / "map"

    def refer_to(self, path: Path) -> str:
        """What is in the same home is named relative to it, so that the home can be moved."""
        home = self.path.parent.parent
        return path.relative_to(home).as_posix() if path.is_relative_to(home) else str(path)

    def resolve(self, reference: str) -> Path:
        return self.path.parent.parent / reference

    def attempt(self, number: int) -> Attempt:
        return Attempt(self.path / "attempts" / f"{number:04d}")

    def attempts(self) -> list[Attempt]:
        found = (Attempt(path) for path in (self.path / "attempts").glob("*/") if path.name.isdecimal())
        return sorted(found, key=lambda attempt: attempt.number)

    def read_manifest(self) -> Json:
        return read_manifest(self.manifest, FORMAT, "kind", "name", "created")

    def leftovers(self) -> list[Path]:
        """What a worker that was killed had not finished writing."""
        patterns = ("", "checkpoints/", "inputs/")
        found = [path for pattern in patterns for path in self.path.glob(f"{pattern}.*.partial")]
        return [*found, *self.map.glob(".[!u]*.partial")]  # the UMAP frames are the projector's
