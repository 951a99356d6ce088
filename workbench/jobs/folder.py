"""The name of every file of a job. Each has one writer, given in its comment."""

from pathlib import Path

from workbench.store.files import Json, read_manifest, read_record

FORMAT = 2
PICKLE = "content.pickle"  # in `inputs` and in `result`


class Attempt:
    """One start of a job. Resuming makes the next."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.request = path / "request.json"  # kernel: the call, its parameters and resources
        self.claim = path / "claim"  # on a cluster: the one task that may launch it, or a kernel that stops it first
        self.launch = path / "launch.json"  # kernel or claiming task: which process the supervisor is
        self.stop = path / "stop"  # any kernel: its presence asks for a stop
        self.status = path / "status.json"  # supervisor: heartbeat, memory and, in the end, the verdict
        self.reserve = path / "reserve"  # supervisor: given up to make room for the verdict on a full disk
        self.disk_full = path / "disk-full"  # supervisor: its log takes this name if the verdict finds no room
        self.supervisor_log = path / "supervisor.log"  # supervisor
        self.events = path / "events.jsonl"  # worker
        self.log = path / "worker.log"  # supervisor: the worker's standard output and error
        self.displays = path / "displays"  # worker: figures and displayed objects; see workbench.functions.displays
        self.variables = path / "variables"  # worker: see workbench.functions.variables
        self.random_states = path / "random.json"  # worker: those that a cell has drawn from
        self.fault = path / "fault.log"  # worker: the Python stack at a native crash
        self.outcome = path / "outcome.json"  # worker: its result or error, written into room taken beforehand

    @property
    def unseen(self) -> Path:
        """Written by a Dask task that cannot reach this folder, and so outside it."""
        return self.job.path.with_name(f".{self.job.path.name}-{self.number}.unseen")

    @property
    def number(self) -> int:
        return int(self.path.name)

    @property
    def job(self) -> "JobFolder":
        return JobFolder(self.path.parent.parent)

    def read_request(self) -> Json:
        return read_record(self.request, "params")


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "job.json"  # kernel, once
        self.origin = path / "origin.json"  # kernel, once: see workbench.jobs.origin
        self.name = path / "name.json"  # any kernel: a name that was set later
        self.notes = path / "notes.json"  # any kernel
        self.inputs = path / "inputs"  # kernel, before the first attempt
        self.lock = path / "worker.lock"  # held by the worker for as long as it lives
        self.summary = path / "summary.json"  # worker: a cache of the fold over the events
        self.checkpoints = path / "checkpoints"  # worker
        self.user_checkpoints = path / "user-checkpoints"  # a submitted function
        self.result = path / "result"  # worker: what a submitted function returned
        self.trials = path / "trials.json"  # a sweep's worker: the run of each trial
        self.map = path / "map"  # see workbench.maps
        self.watched = self.map / "watched"  # views: the projector works for as long as this is fresh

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
        patterns = ("", "checkpoints/", "inputs/", "attempts/*/displays/", "attempts/*/variables/")
        found = [path for pattern in patterns for path in self.path.glob(f"{pattern}.*.partial")]
        return [*found, *self.map.glob(".[!u]*.partial")]  # the UMAP frames are the projector's
