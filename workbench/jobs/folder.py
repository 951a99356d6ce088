"""Name every file of a job. Each file has one writer, which its comment gives first.

The worker writes an outcome: its result or its error. The supervisor then writes the verdict: the status with which
the attempt ended and, if it failed, the cause. The home is the folder under which all runs and data are stored.
"""

from pathlib import Path

from workbench.store.files import Json, read_json, read_manifest, read_record, spare_of, write_record

FORMAT = 2
PICKLE = "content.pickle"  # in `inputs` and in `result`
STORING_SECONDS = 300.0  # the time that a worker gets by its file `storing`


class Attempt:
    """The files of one start of a job. Resuming the job makes the next attempt."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.request = path / "request.json"  # kernel: the call, its parameters and resources
        self.claim = path / "claim"  # on a cluster: the one task that may launch it, or a kernel that stops it first
        self.launch = path / "launch.json"  # kernel or claiming task: which process the supervisor is
        self.stop = path / "stop"  # any kernel: its presence asks for a stop
        self.status = path / "status.json"  # supervisor: heartbeat, memory and, in the end, the verdict
        self.reserve = path / "reserve"  # supervisor: deleted to make room for the verdict on a full disk
        self.disk_full = path / "disk-full"  # supervisor: its log takes this name if the verdict finds no room
        self.supervisor_log = path / "supervisor.log"  # supervisor
        self.events = path / "events.jsonl"  # worker
        self.log = path / "worker.log"  # supervisor: the worker's standard output and error
        self.displays = path / "displays"  # worker: figures and displayed objects; see workbench.functions.displays
        self.variables = path / "variables"  # worker: see workbench.functions.variables
        self.changes = path / "changes"  # worker: what a cell has changed; see workbench.functions.notebook
        self.snapshots = path / "snapshots"  # worker: see workbench.functions.snapshots
        self.storing = path / "storing"  # worker: its presence asks for time to store the variables of ended code
        self.rewritten = path / "rewritten.txt"  # worker and its children: the Python files that they wrote
        self.returned = path / "returned"  # worker: present while it stores what a function has returned
        self.writes = path / "writes.jsonl"  # worker, children and supervisor: see workbench.functions.written_files
        self.fault = path / "fault.log"  # worker: the Python stack at a native crash
        self.usage = path / "usage.jsonl"  # supervisor: CPU, memory and GPU over time
        self.watched = path / "watched.jsonl"  # worker: what torch's hooks have seen
        self.layers = path / "layers.jsonl"  # worker: see workbench.jobs.health.layers
        self.profile = path / "profile.json"  # worker: see workbench.jobs.health.profile
        self.findings = path / "findings.json"  # supervisor: what looks wrong
        self.stack = path / "stack.txt"  # supervisor: where the worker was when it was stopped
        self.pauses = path / "pauses.jsonl"  # worker: when it was held; see workbench.jobs.pauses
        self.paused = path / "paused"  # worker: present while it is paused
        self.steered = path / "steered.json"  # worker: the settings that changed while it was paused
        self.quiet = path / "quiet"  # supervisor: its presence asks the worker what it is busy with
        self.pulse = path / "pulse.json"  # worker: its answer; see workbench.jobs.health.worker.pulse
        self.outcome = path / "outcome.json"  # worker: its result or error, written into preallocated space

    @property
    def unseen(self) -> Path:
        """The file in which a Dask task says that it cannot reach this folder. It lies outside the job's folder."""
        return self.job.path.with_name(f".{self.job.path.name}-{self.number}.unseen")

    @property
    def commands(self) -> Path:
        """The folder through which kernels steer this attempt, and ask for its stack; see workbench.jobs.commands."""
        return self.job.private / f"commands-{self.path.name}"

    @property
    def number(self) -> int:
        return int(self.path.name)

    @property
    def job(self) -> "JobFolder":
        return JobFolder(self.path.parent.parent)

    def read_request(self) -> Json:
        return read_record(self.request, "params")


class JobFolder:
    """The files that all attempts of a job share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "job.json"  # kernel, once
        self.origin = path / "origin.json"  # kernel, once: see workbench.jobs.origin
        self.name = path / "name.json"  # any kernel: a name that was set later
        self.notes = path / "notes.json"  # any kernel
        self.inputs = path / "inputs"  # kernel, before the first attempt
        self.cell_inputs = self.inputs / "variables"  # those of a notebook cell
        self.modules = self.inputs / "modules.zip"  # see workbench.functions.own_modules
        self.classes = self.inputs / "classes.pickle"  # see workbench.functions.main_module
        self.private = path / "private"  # kernel: what may hold secrets and is not pickled, such as a new command line
        self.environment = self.private / "environment.json"  # kernel, once: the `variables` to add for the worker
        self.lock = path / "worker.lock"  # held by the worker for as long as it lives
        self.summary = path / "summary.json"  # worker: the progress so far, so that readers need not replay all events
        self.checkpoints = path / "checkpoints"  # worker
        self.user_checkpoints = path / "user-checkpoints"  # a submitted function
        self.result = path / "result"  # worker: what a submitted function returned
        self.trials = path / "trials.json"  # a sweep's worker: the run of each trial
        self.map = path / "map"  # see workbench.maps
        self.watched = self.map / "watched"  # views: they touch it to keep the map's layout job running

    def refer_to(self, path: Path) -> str:
        """Return a reference to store for a path. Within the home it is relative, so that the home can be moved."""
        home = self.path.parent.parent
        return path.relative_to(home).as_posix() if path.is_relative_to(home) else str(path)

    def resolve(self, reference: str) -> Path:
        """Return the path for a reference that `refer_to` made."""
        return self.path.parent.parent / reference

    def attempt(self, number: int) -> Attempt:
        return Attempt(self.path / "attempts" / f"{number:04d}")

    def attempts(self) -> list[Attempt]:
        """Return the attempts, oldest first."""
        attempts = (Attempt(path) for path in (self.path / "attempts").glob("*/") if path.name.isdecimal())
        return sorted(attempts, key=lambda attempt: attempt.number)

    def read_manifest(self) -> Json:
        return read_manifest(self.manifest, FORMAT, "kind", "name", "created")

    def read_environment(self) -> dict[str, str]:
        """Return the environment variables that the job adds. If their file is damaged, the worker reports that."""
        record = read_json(self.environment) or read_json(spare_of(self.environment))
        return record.get("variables", {})

    def write_private(self, file: Path, content: Json) -> None:
        """Write a record in the folder `private`, which only its owner can open."""
        self.private.mkdir(mode=0o700, exist_ok=True)
        write_record(file, content)

    def leftovers(self) -> list[Path]:
        """Return the files and folders that a killed worker had not finished writing."""
        folders: tuple[str, ...] = ("", "checkpoints/", "inputs/", "attempts/*/")
        folders += tuple(f"attempts/*/{name}/" for name in ("displays", "variables", "snapshots"))
        unfinished = [path for folder in folders for path in self.path.glob(f"{folder}.*.partial")]
        unfinished += self.map.glob(".[!u]*.partial")  # not the UMAP frames, which the map's layout job writes
        return unfinished
