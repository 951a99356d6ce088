"""The handle of a run. It knows only the run's folder, so any kernel's handle tells the same story."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from workbench import home
from workbench.display import Displayable, views
from workbench.errors import Damaged, Diagnosis, RunFailed, SpecError, WorkbenchError, handle_of
from workbench.files import Json, PathLike, new_file, partial_name, remove, replacing, tail
from workbench.jobs.bars import in_notebook, in_words, wait_with_bar
from workbench.jobs.cluster import Cluster, reconnected
from workbench.jobs.diagnosis import Circumstances, changes_for, explain
from workbench.jobs.events import damaged_events, history_table
from workbench.jobs.job import Job, Request, Standing
from workbench.units import MB, parse_memory, whole_number

if TYPE_CHECKING:
    import pandas as pd

LONGEST_LOG = 4 * MB


class Run(Displayable, ABC):
    """Work in a process of its own, which outlives this kernel. Display it for the live dashboard."""

    _subject: str  # what messages call the work

    def __init__(self, path: Path) -> None:
        self._job = Job(home.followed(path))

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def name(self) -> str:
        return self._job.manifest["name"]

    @property
    def path(self) -> Path:
        return self._job.folder.path

    @property
    def pid(self) -> int | None:
        """The worker's process id, or None while the run is queued."""
        return self._job.standing().report.get("worker", {}).get("pid")

    @property
    def status(self) -> str:
        """`queued`, `running`, `stopped`, `finished` or `failed`."""
        return self._job.standing().status

    @property
    def diagnosis(self) -> Diagnosis | None:
        """Why the run failed, or None if it has not."""
        return self._diagnose(self._job.standing())

    @property
    def history(self) -> "pd.DataFrame":
        """A row for each epoch or report."""
        for path in damaged_events(self._job.folder):
            warnings.warn(f"{path} is damaged, so rows may be missing. Restore it from a copy.", stacklevel=2)
        return history_table(self._job.folder)

    @property
    def peak_memory(self) -> int:
        """The most bytes that the worker and its children have held since the run was last started."""
        return self._job.standing().report.get("peak", 0)

    @property
    def settings(self) -> Json:
        """Everything that was given or chosen."""
        request = self._job.request()
        resources = {"threads": request["threads"], "memory": self._job.standing().report.get("cap", request["memory"])}
        resources |= {"cluster": request["cluster"]} if request["cluster"] else {}
        return {**request["params"].get("settings", {}), **resources, **self._job.progress().facts}

    @property
    def selection(self) -> "pd.DataFrame":
        """The points that are lassoed on the map of this run's dashboard."""
        return views().selection_of(self)

    def log(self) -> str:
        """What the worker printed, up to the last 4 MB of each start."""
        return "".join(tail(attempt.log, LONGEST_LOG) for attempt in self._job.folder.attempts())

    def wait(self, timeout: float | None = None) -> Self:
        """Wait until the run ends or `timeout` seconds pass. Interrupting the wait leaves the run going."""
        wait_with_bar(self._job, timeout)
        return self

    def stop(self) -> Self:
        """End the run, keeping its last checkpoint. A worker that does not listen is killed after 5 seconds."""
        self._job.stop()
        return self

    def resume(self, **changes: Any) -> Self:
        """Carry on from the last checkpoint, perhaps with other `memory`, `threads`, `epochs`, `patience` or `lr`.

        `memory=None` lifts the cap. A run stays on its cluster if that is still there; `on=None` brings it here, and
        `on=client` moves it.
        """
        standing, before = self._job.standing(), self._job.request()
        if not standing.is_over:
            if changes:
                raise SpecError(f"The run is {standing.status}, so {', '.join(changes)} cannot change. Stop it first.")
            self._job.wake()
            return self
        others, given = dict(changes), self._resources_given()
        memory = parse_memory(others.pop("memory", given["memory"]))
        threads = checked_threads(others.pop("threads", given["threads"]))
        client = others.pop("on", None)
        if standing.status == "finished" and not others and self._is_complete():
            return self
        with reconnected(address := None if "on" in changes else before["cluster"]) as earlier:
            if address and not earlier:
                warnings.warn(f"The cluster at {address} is gone, so the run resumes on this machine.", stacklevel=2)
            on = earlier if client is None else Cluster(client)
            request = self._next_request(before["params"], others, memory, threads, on)
            has_started = self._job.start(request, standing.attempt.number + 1, on)
        if not has_started and changes:
            raise WorkbenchError(f"Another kernel has just resumed this run, so {', '.join(changes)} did not change.")
        return self

    def result(self) -> Any:
        """Wait, then give the model or the function's value. A failed run raises RunFailed."""
        standing = wait_with_bar(self._job)
        if diagnosis := self._diagnose(standing):
            raise RunFailed(diagnosis)
        return self._result(standing)

    def __await__(self) -> Generator[Any, None, Any]:
        """`await run` is `run.result()`, and keeps the dashboard's controls alive meanwhile."""
        import asyncio

        if in_notebook():
            views("idle_status").publish_during_await()
        while not self._job.standing().is_over:
            yield from asyncio.sleep(0.1).__await__()
        return self.result()

    def to_html(self, path: PathLike) -> Path:
        """Write a report as one page that needs no other file."""
        target = new_file(path)
        with replacing(target) as partial:
            partial.write_text(views().report_page(self), encoding="utf-8")
        return target

    def delete(self) -> None:
        """Stop the run, and remove its folder with its checkpoints. Imported data and exports stay."""
        if self.path.exists():
            self.stop()
            doomed = self.path.rename(partial_name(self.path))  # at once, so that no one lists half a run
            remove(doomed)

    def __repr__(self) -> str:
        if not self.path.exists():
            return f"Run {self.name!r} ({self.id}): deleted"
        standing = self._job.standing()
        words = in_words(self._job.progress()) if standing.status == "running" else ""
        if standing.frozen:
            words = f"but {standing.frozen}. Call {self._handle}.resume() to wake it, or .stop() to end it"
        line = f"Run {self.name!r} ({self.id}): {standing.status}{', ' * bool(words)}{words}"
        return f"{line}\n{diagnosis}" if (diagnosis := self._diagnose(standing)) else line

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)

    def _diagnose(self, standing: Standing) -> Diagnosis | None:
        if standing.status != "failed":
            return None
        return explain(standing.verdict, self._circumstances(standing))

    @property
    def _handle(self) -> str:
        return handle_of(self.id)

    def _circumstances(self, standing: Standing) -> Circumstances:
        peak, cap = standing.report.get("peak", 0), standing.report.get("cap", 0)
        around = Circumstances(self._subject, self._kept(), peak, cap, resumable=True, handle=self._handle)
        with suppress(Damaged):  # resuming will say so
            around = replace(around, takes_memory=bool(self._resources_given()["memory"]), **self._rates())
        return around

    def _remedy(self, standing: Standing) -> Json | None:
        """The changes with which to resume, or None if resuming is of no use."""
        if not standing.is_over or standing.status == "finished":
            return {} if standing.frozen else None
        return changes_for(standing.verdict, self._circumstances(standing))

    def _resume_as_advised(self) -> None:
        self.resume(**self._remedy(self._job.standing()) or {})

    def _resources_given(self) -> Json:
        request = self._job.request()
        return {"memory": request["memory"], "threads": request["threads_given"]}

    def _rates(self) -> Json:
        """The learning rates, as `Circumstances` names them."""
        return {}

    @abstractmethod
    def _is_complete(self) -> bool:
        """Whether a run that has finished leaves nothing for a resume to do or to mend."""

    @abstractmethod
    def _kept(self) -> str:
        """A sentence on what a resumed run would start from."""

    @abstractmethod
    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        """What to ask of the next attempt. A change that cannot apply raises SpecError."""

    @abstractmethod
    def _result(self, standing: Standing) -> Any:
        """Of a run that has finished or was stopped."""


def checked_threads(threads: object) -> int | None:
    return None if threads is None else whole_number("threads", threads, 1)


def checked_name(name: object, default: str) -> str:
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise SpecError(f"name={name!r} must be some text.")
    return name or default
