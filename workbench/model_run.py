"""What the runs of all model families share: imported data, checkpoints, resuming and a model as the result."""

import re
from abc import abstractmethod
from dataclasses import dataclass

from workbench import home
from workbench.errors import SpecError, WorkbenchError
from workbench.files import Json
from workbench.graphs.layout import GraphFolder
from workbench.jobs.admission import room_for_a_run
from workbench.jobs.checkpoints import Checkpoints
from workbench.jobs.cluster import Cluster
from workbench.jobs.job import Request, Standing
from workbench.model import Model
from workbench.run import Run


@dataclass(frozen=True)
class Resources:
    memory: int | None
    threads: int | None
    device: str
    cluster: Cluster | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.device, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise SpecError(f'device={self.device!r} is not known. Use "auto", "cpu", "cuda" or one such as "cuda:1".')

    @property
    def room(self) -> int:
        """The memory to plan for."""
        room = self.cluster.memory if self.cluster else room_for_a_run(home.locate())
        return min(self.memory, room) if self.memory else room

    def request(self, params: Json, claim: int, scratch: list[str]) -> Request:
        return Request({**params, "device": self.device}, self.memory, self.threads, claim, scratch)


class ModelRun(Run):
    _subject = "Training"
    _changeable: tuple[str, ...] = ("epochs", "patience", "lr")

    @property
    def _graph(self) -> GraphFolder:
        return GraphFolder(self._job.folder.resolve(self._job.request()["params"]["graph"]))

    @property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self._job.folder.checkpoints)

    def _kept(self) -> str:
        epoch = self._checkpoints.pointer().get("latest")
        return f"Epoch {epoch} is saved." if epoch else "No epoch was saved yet."

    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        resources, settings = (
            Resources(memory, threads, changes.pop("device", params["device"]), on),
            params["settings"],
        )
        for name, value in changes.items():
            if name not in self._changeable and (name not in settings or value != settings[name]):
                raise SpecError(
                    f"{name} cannot change when a run is resumed; only {', '.join(self._changeable)}, memory, "
                    "threads, device and on can. For anything else, start a new run with wb.train."
                )
        request = self._replan(params, {name: changes[name] for name in self._changeable if name in changes}, resources)
        done = self._checkpoints.pointer().get("latest", 0)
        if changes.get("epochs") and changes["epochs"] < done:
            raise SpecError(
                f"epochs={changes['epochs']} is the total, and {done} are done already. Give a larger number."
            )
        return request

    @abstractmethod
    def _replan(self, params: Json, changes: Json, resources: Resources) -> Request: ...

    def _result(self, standing: Standing) -> Model:
        return self._best_model()

    def _best_model(self, *, pin: bool = True) -> Model:
        from workbench.opening import model_at

        while best := self._checkpoints.pointer().get("best"):
            if pin:
                self._checkpoints.pin(best)
            if self._checkpoints.pointer()["best"] == best:  # else a live run may have removed it before the pin
                return model_at(self._graph.path, self._checkpoints.path(best), self.path, self.name)
        raise WorkbenchError("The run has not saved an epoch, so there is no model yet. Call run.resume() to carry on.")
