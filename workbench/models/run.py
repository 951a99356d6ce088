"""What the runs of all model families share: imported data, checkpoints, resuming and a model as the result."""

import re
import warnings
from abc import abstractmethod
from dataclasses import dataclass

from workbench import home
from workbench.damage import damaged
from workbench.errors import SpecError, WorkbenchError
from workbench.files import Json
from workbench.graphs.layout import GraphFolder
from workbench.jobs.admission import room_for_a_run
from workbench.jobs.checkpoints import Checkpoints
from workbench.jobs.cluster import Cluster
from workbench.jobs.job import Request, Standing
from workbench.model import Model
from workbench.recovery import damage_to_model, find_start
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
    _safe_lr = 0.1  # at most this is advised after diverging

    @property
    def _graph(self) -> GraphFolder:
        return GraphFolder(self._job.folder.resolve(self._job.request()["params"]["graph"]))

    @property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self._job.folder.checkpoints)

    def _kept(self) -> str:
        epoch = self._checkpoints.pointer().get("latest")
        return f"Epoch {epoch} is saved." if epoch else "No epoch was saved yet."

    def _rates(self) -> Json:
        settings = self._job.request()["params"]["settings"]
        return {"lr": settings["lr"], "relation_lr": settings.get("relation_lr"), "safe_lr": self._safe_lr}

    def _is_complete(self) -> bool:
        pointer = self._checkpoints.pointer()
        if not pointer or pointer.get("recovered") == "by guess":
            return False
        return not damage_to_model(self._checkpoints.path(pointer["best"]))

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
        if bad := self._graph.find_damage():
            raise damaged(bad)
        start = find_start(self._checkpoints)
        done = start.pointer.get("latest", 0)
        if changes.get("epochs") and changes["epochs"] < done:
            raise SpecError(
                f"epochs={changes['epochs']} is the total, and {done} are done already. Give a larger number."
            )
        if start.damage:
            warnings.warn(start.warning, stacklevel=3)
        return request

    @abstractmethod
    def _replan(self, params: Json, changes: Json, resources: Resources) -> Request: ...

    def _result(self, standing: Standing) -> Model:
        return self._best_model()

    def _best_model(self, *, pin: bool = True) -> Model:
        from workbench.opening import model_at

        while best := (pointer := self._checkpoints.pointer()).get("best"):
            if pointer.get("recovered") == "by guess":
                raise WorkbenchError(
                    f"{self._checkpoints.pointer_file} and the history are damaged, so the best epoch is unknown. "
                    f"Restore the file from a copy, or call {self._handle}.resume() to go on from the latest."
                )
            if pin:
                self._checkpoints.pin(best)
            if self._checkpoints.pointer()["best"] == best:  # else a live run may have removed it before the pin
                return model_at(self._graph.path, self._checkpoints.path(best), self.path, self.name)
        raise WorkbenchError(
            f"The run has no saved epoch, so there is no model. Call {self._handle}.resume() to train."
        )
