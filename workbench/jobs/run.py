"""The handle of a run. It holds only the run's folder, so handles in different kernels always agree."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self

from workbench.display import Displayable, in_notebook, views
from workbench.errors import Diagnosis, RunFailed, SpecError, WorkbenchError
from workbench.jobs import latest_selection, pauses
from workbench.jobs.bars import in_words, wait_with_bar
from workbench.jobs.cluster import Cluster, reconnected
from workbench.jobs.deleting import set_aside
from workbench.jobs.diagnosis import Circumstances, changes_for, explain
from workbench.jobs.early_stop import status_in_words
from workbench.jobs.events import damaged_events, history_table
from workbench.jobs.health.collect import beside_diagnosis
from workbench.jobs.health.members import Health
from workbench.jobs.job import Job, Request, State
from workbench.jobs.progress import Progress
from workbench.jobs.redaction import Redactor
from workbench.jobs.remote import R
from workbench.jobs.stack_text import users_line
from workbench.jobs.steering import Steering
from workbench.store import home
from workbench.store.files import Json, PathLike, read_json, remove, replacing, retrying, tail, write_json
from workbench.store.user_files import new_file
from workbench.units import MB, parse_memory, show_seconds, whole_number

if TYPE_CHECKING:
    import pandas as pd


class Run(Steering, Health, Displayable, ABC, Generic[R]):
    """Work in a process of its own, which outlives this kernel. Display it for the live dashboard.

    It comes from `train`, `submit`, `sweep` or `attach`. One that trains also has `family`.

    path: the run's folder.

    >>> run.status, run.history["epoch"].tolist()
    ('finished', [1, 2, 3])
    """

    _subject: str  # what messages call the work

    def __init__(self, path: Path) -> None:
        self._job = Job(home.followed(path))

    @property
    def id(self) -> str:
        """The name of the run's folder, which is unique in its home."""
        return self.path.name

    @property
    def name(self) -> str:
        """The name that it was given, or one made from what the run does. It can be set."""
        return self._redactor.output(read_json(self._job.folder.name).get("text") or self._job.manifest["name"])

    @name.setter
    def name(self, text: str) -> None:
        self._write_text(self._job.folder.name, checked_name(text, self._job.manifest["name"]))

    @property
    def notes(self) -> str:
        """Your own text about the run, which you can set. It is stored with the run."""
        return Redactor().values(read_json(self._job.folder.notes).get("text", ""))

    @notes.setter
    def notes(self, text: str) -> None:
        if not isinstance(text, str):
            raise SpecError(f'notes must be text, and got {type(text).__name__}. To remove them, set "".')
        self._write_text(self._job.folder.notes, text)

    @property
    def spec(self) -> Any:
        """The settings that training was started with, as they were given. None for your own code."""
        return None

    @property
    def data(self) -> Any:
        """What it trains on. None for your own code."""
        return None

    @property
    def origin(self) -> Json:
        """Its `source`, `arguments`, the versions of the `packages`, the git `commit`, and whether that was `modified`.

        Secrets in it are hidden. It is empty for a run that has no such record.
        """
        return self._redactor.origin(read_json(self._job.folder.origin))

    @property
    def path(self) -> Path:
        """The folder that holds all the run's files."""
        return self._job.folder.path

    @property
    def created(self) -> float:
        """When the run was first started, in seconds as `time.time` counts them."""
        return self._job.manifest["created"]

    @property
    def pid(self) -> int | None:
        """The worker's process id, or None while the run is queued."""
        return self.state.report.get("worker", {}).get("pid")

    @property
    def status(self) -> str:
        """`queued`, `running`, `paused`, `stopped`, `finished` or `failed`."""
        return self.state.status

    @property
    def diagnosis(self) -> Diagnosis | None:
        """Why the run failed, as a `cause` and a `message`, or None if it has not."""
        return self._diagnose(self.state)

    @property
    def history(self) -> "pd.DataFrame":
        """A DataFrame of `epoch`, `seconds` and the metrics, with a row for each epoch, report or printed line."""
        # `retrying` retries after a transient error of the file system.
        for path in retrying(lambda: list(damaged_events(self._job.folder))):
            warnings.warn(f"{path} is damaged, so rows may be missing. Restore it from a copy.", stacklevel=2)
        return retrying(self._history_table)

    @property
    def peak_memory(self) -> int:
        """The most bytes that the worker and its children have held since the run was last started."""
        return self.state.report.get("peak", 0)

    @property
    def settings(self) -> Json:
        """A dict of all settings, given or chosen, with any `reasons`, `baseline` and `advice`."""
        request = self._job.request()
        resources = {"threads": request["threads"], "memory": self.state.report.get("cap", request["memory"])}
        if request["cluster"]:
            resources["cluster"] = request["cluster"]
        chosen = self._redactor.settings(request["params"].get("settings", {})) | resources | self.progress.facts
        return chosen | read_json(self.state.attempt.steered)

    @property
    def selection(self) -> "pd.DataFrame":
        """The points that were last selected on any map of this run, or of its model."""
        points = latest_selection.read(self.path)
        if points is None:
            raise WorkbenchError("This run is not on display. Display it, and lasso some points on its map.")
        return points

    @property
    def state(self) -> State:
        """The supervisor's last report, as `.status`, `.is_over`, and a `.report` with `memory` and its `cap`."""
        return self._job.state()

    @property
    def progress(self) -> Progress:
        """What the worker has reported so far, as `.phase`, `.work`, `.curves`, `.last_row` and `.best`."""
        return self._job.progress()

    @property
    def remedy(self) -> Json | None:
        """The changes that the diagnosis advises, for `run.resume(**run.remedy)`.

        It is None if resuming is of no use, or might overwrite what a script has saved: displaying the run says which.
        """
        changes = self._advised_changes()
        return None if changes is None or self._must_ask_before_resuming() else changes

    def _advised_changes(self) -> Json | None:
        state = self.state
        if not state.is_over or state.status == "finished":
            return {} if state.frozen else None
        return changes_for(state.verdict, self._circumstances(state))

    @property
    def resources(self) -> Json:
        """The `memory` and `threads` that were given, each None if it was not."""
        request = self._job.request()
        return {"memory": request["memory"], "threads": request["threads_given"]}

    def log(self, last: int = 4 * MB) -> str:
        """Return what the worker printed.

        last: the most bytes to take from the end of each start's output.

        >>> wb.submit(print, "hello").wait().log().strip()
        'hello'
        """
        return self._redactor.output("".join(tail(attempt.log, last) for attempt in self._job.folder.attempts()))

    def variables(self) -> dict[str, Any]:
        """Wait, then return your code's variables as they were when it raised or was stopped, or when a script or a
        cell finished. Large arrays stay on disk. A warning names the variables that could not be stored.

        After a kill, a crash or the memory cap, they are those of the last snapshot: the networks, optimizers,
        schedulers and small variables of torch code, between two steps. The diagnosis says which step.

        >>> def fit():
        ...     losses = [0.9, 0.4]
        ...     return loses
        >>> wb.submit(fit).variables()
        {'losses': [0.9, 0.4]}
        """
        raise WorkbenchError("Only a run of your own code has variables. For what training has made, call result().")

    def files(self) -> "pd.DataFrame":
        """A DataFrame of the files that your code has written so far: their `path`, `size` in bytes and `time`.

        It leaves out those that are gone, or that something else has written over since.

        >>> files = wb.submit(lambda: open("notes.txt", "w").write("hello")).wait().files()
        >>> files["size"].tolist()
        [5]
        """
        raise WorkbenchError("Only a run of your own code has files(). To write a model's, call result().export(path).")

    def wait(self, timeout: float | None = None) -> Self:
        """Wait until the run ends, and return it. A timeout or an interrupt leaves the run going.

        timeout: the most seconds to wait.

        >>> run.wait(timeout=60).status
        'finished'
        """
        wait_with_bar(self._job, timeout)
        return self

    def stop(self, *, wait: bool = True) -> Self:
        """End the run, keeping its last checkpoint, and return it. A worker that does not listen is killed after 5 s.

        Your own code gets a KeyboardInterrupt, and then up to five minutes to store what `variables()` gives. If it has
        to be killed, that gives its last snapshot.

        wait: whether to return only once it has ended.

        >>> import time
        >>> wb.submit(time.sleep, 600).stop().status
        'stopped'
        """
        if wait:
            self._job.stop()
        else:
            self._job.ask_to_stop()
        return self

    def resume(self, **changes: Any) -> Self:
        """Carry on from the last checkpoint, or from where the run is paused, and return the run at once.

        changes: other `memory`, `threads`, `device`, `epochs` (the total), `patience` or `lr`. `memory=None` lifts the
            cap. A run stays on its cluster if that is still there; `on=None` brings it here, and `on=client` moves it.
            A script starts from the top, and `argv=[...]` replaces its command line from now on.
            A paused run takes only `lr`, which sets the first parameter group's rate, and scales all others with it.

        >>> short = wb.train(graph, wb.Embedding(dim=8, epochs=1)).wait()
        >>> short.resume(epochs=2, lr=0.1).wait().history["epoch"].tolist()
        [1, 2]
        """
        state = self.state
        previous = self._job.request()
        if not state.is_over:
            self._go_on(changes)
            return self
        new_settings = dict(changes)
        given = self.resources
        memory = parse_memory(new_settings.pop("memory", given["memory"]))
        threads = checked_threads(new_settings.pop("threads", given["threads"]))
        client = new_settings.pop("on", None)
        if state.status == "finished" and not new_settings and self._is_complete():
            return self
        address = None if "on" in changes else previous["cluster"]
        with reconnected(address) as previous_cluster:
            if address and not previous_cluster:
                warnings.warn(f"The cluster at {address} is gone, so the run resumes on this machine.", stacklevel=2)
            cluster = previous_cluster if client is None else Cluster(client)
            request = self._next_request(previous["params"], new_settings, memory, threads, cluster)
            has_started = self._job.start(request, state.attempt.number + 1, cluster)
        if not has_started and changes:
            raise WorkbenchError(f"Another kernel has just resumed this run, so {', '.join(changes)} did not change.")
        return self

    def result(self) -> R:
        """Wait, then return the model or the function's value. A failed run raises RunFailed. A stopped training run
        gives its best model so far, and a stopped function what it returned, if it caught the interrupt.

        >>> run.result()
        Model 'complex on list': 120 entities in 8 dimensions
        To rerank, with reasons: wb.train(graph, wb.Reranker(), init=model)
        """
        state = wait_with_bar(self._job)
        if diagnosis := self._diagnose(state):
            raise RunFailed(diagnosis)
        return self._result(state)

    def __await__(self) -> Generator[Any, None, R]:
        """`await run` is `run.result()`, and keeps the dashboard's controls alive meanwhile."""
        import asyncio

        if in_notebook():
            views("workbench_widgets.core.idle_status").publish_during_await()
        while not self.state.is_over:
            yield from asyncio.sleep(0.1).__await__()
        return self.result()

    def to_html(self, path: PathLike) -> Path:
        """Write a report, with the run's interactive map, as one page that needs no other file.

        path: the file to write.

        >>> run.to_html("report.html").name
        'report.html'
        """
        target = new_file(path)
        with replacing(target) as partial:
            partial.write_text(views("workbench_widgets.runs.report").page(self), encoding="utf-8")
        return target

    def delete(self) -> None:
        """Stop the run, and remove its folder with its checkpoints. Imported data and exports stay.

        >>> doomed = wb.submit(abs, -1)
        >>> doomed.delete()
        >>> doomed in wb.runs()
        False
        """
        if self.path.exists():
            self.stop()
            remove(set_aside(self._job.folder))

    def __repr__(self) -> str:
        if not self.path.exists():
            return f"Run {self.name!r} ({self.id}): deleted"
        state = self.state
        detail = self._doing(state) if state.status in ("running", "paused") else state.waits_for
        if state.frozen:
            detail = f"but {state.frozen}. Call {self._handle}.resume() to wake it, or .stop() to end it"
        text = f"Run {self.name!r} ({self.id}): {status_in_words(state)}"
        if detail:
            text += f", {detail}"
        if diagnosis := self._diagnose(state):
            text += f"\n{diagnosis}"
        elif state.status == "stopped" and (warning := self._overwrite_warning()):
            text += f"\n{self._redactor.output(warning)}"
        if state.status == "stopped" and (place := users_line(tail(state.attempt.stack, MB))):
            text += f"\nIt was stopped at {self._redactor.output(place)}"
        return text + "".join(f"\n{finding!r}" for finding in beside_diagnosis(self.findings, state))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)

    def _doing(self, state: State) -> str:
        """Describe a live run's progress, with a clock that goes on while it works."""
        clock = f"{show_seconds(pauses.seconds_at_work(state.attempt, state.report))} so far"
        doing = ", ".join(filter(None, [in_words(self.progress).removeprefix("running").lstrip(", "), clock]))
        return f"{doing}. Call {self._handle}.resume() to go on" if state.status == "paused" else doing

    def _write_text(self, file: Path, text: str) -> None:
        """Store the run's name or notes, with any secrets hidden."""
        try:
            write_json(file, {"text": Redactor().values(text)}, durable=True)
        except OSError as error:
            cause = error.strerror if self.path.exists() else "the run was deleted"
            raise WorkbenchError(f"Cannot write in {self.path}: {cause}. Nothing was changed.") from error

    def _diagnose(self, state: State) -> Diagnosis | None:
        if state.status != "failed":
            return None
        diagnosis = explain(state.verdict, self._circumstances(state))
        return replace(diagnosis, message=self._redactor.output(diagnosis.message))

    def _circumstances(self, state: State) -> Circumstances:
        """Collect what a diagnosis needs to know about this run in order to advise a remedy."""
        peak, cap = state.report.get("peak", 0), state.report.get("cap", 0)
        circumstances = Circumstances(
            self._subject, self._describe_saved(), peak, cap, resumable=True, handle=self._handle
        )
        with suppress(WorkbenchError):  # if the request cannot be read, `resume` will report that
            circumstances = replace(circumstances, takes_memory=bool(self.resources["memory"]), **self._advice())
            circumstances = replace(circumstances, takes_device="device" in self._job.request()["params"])
        return circumstances

    def _history_table(self) -> "pd.DataFrame":
        return history_table(self._job.folder)

    def _overwrite_warning(self) -> str:
        """Return sentences on which of the user's files a resume may overwrite, or "" if it is safe."""
        return ""

    def _must_ask_before_resuming(self) -> bool:
        """Return whether a resume is so likely to overwrite the user's files that no button should offer it."""
        return False

    def _advice(self) -> Json:
        """Return the work's own advice for after a failure, as fields of `Circumstances`."""
        return {}

    @abstractmethod
    def _is_complete(self) -> bool:
        """Return whether a run that has finished leaves nothing for `resume` to do or to repair."""

    @abstractmethod
    def _describe_saved(self) -> str:
        """Return a sentence on what a resumed run would start from."""

    @abstractmethod
    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        """Build the request of the next attempt. A change that cannot apply raises SpecError."""

    @abstractmethod
    def _result(self, state: State) -> R:
        """Return the result of a run that has finished or was stopped."""


def checked_threads(threads: object) -> int | None:
    return None if threads is None else whole_number("threads", threads, 1)


def checked_name(name: object, default: str) -> str:
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise SpecError(f"name={name!r} must be some text.")
    return Redactor().output(name or default)
