"""What the runs of all model families share: imported data, checkpoints, resuming and a model as the result."""

import re
import sys
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from workbench.errors import SpecError, WorkbenchError
from workbench.jobs.admission import room_for_a_run
from workbench.jobs.calls import gpu_memories
from workbench.jobs.cluster import Cluster, connect
from workbench.jobs.folder import PICKLE, JobFolder
from workbench.jobs.gpus import has_driver
from workbench.jobs.job import Request, State
from workbench.jobs.remote import R
from workbench.jobs.run import Run
from workbench.jobs.tasks import run_task
from workbench.models import calls
from workbench.models.checkpoints import Checkpoints
from workbench.models.family import Family, NotInstalled, installed, stored_family
from workbench.models.model import Model, model_at
from workbench.models.plans import Plan, check_fits, check_fits_gpu
from workbench.models.recovery import damage_to_model, find_start
from workbench.models.spec import settings_of
from workbench.store import home
from workbench.store.checksums import find_damage, was_stored
from workbench.store.damage import damaged
from workbench.store.files import Json
from workbench.units import GB

GPU_SHARE, GPU_LIBRARIES = 0.85, GB  # of the device's free memory; and of the host's, for its runtime


def _gpus_here() -> list[int]:
    """The free memory of each, which takes a worker some seconds to find out."""
    return run_task("The search for GPUs", gpu_memories()) if has_driver() else []


@dataclass(frozen=True)
class Resources:
    memory: int | None
    threads: int | None
    device: str
    cluster: Cluster | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.device, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise SpecError(f'device={self.device!r} is not known. Use "auto", "cpu", "cuda" or one such as "cuda:1".')

    @cached_property
    def room(self) -> int:
        """The memory to plan for."""
        room = self.cluster.memory if self.cluster else room_for_a_run(home.locate())
        return min(self.memory, room) if self.memory else room

    @cached_property
    def gpu(self) -> int:
        """The memory to plan for on the GPU that a run would get, or 0."""
        if self.device == "cpu":
            return 0
        hosts = self.cluster.gpus() if self.cluster else [_gpus_here()]
        number = int(self.device.partition(":")[2] or 0)
        return int(GPU_SHARE * min((own[number] for own in hosts if number < len(own)), default=0))

    def request(self, family: Family, job: JobFolder, params: Json) -> Request:
        """For a run with these parameters, unless it would not fit."""
        params = params | {"device_estimate": 0, "device": self.device}
        if self.device != "cpu" and (self.cluster or has_driver()):
            params |= self._changes_for_gpu(family, family.data(job.resolve(params["graph"])), params)
        need = params["estimate"] + GPU_LIBRARIES * bool(params["device_estimate"])
        check_fits(cast(Plan, params | {"estimate": need}), self.room)
        if spread := self.cluster.address if self.cluster and params.get("is_distributed") else None:
            connect(spread).close()  # as its coordinator will have to
        call, scratch = calls.train(installed()[family].value), [str(job.path / n) for n in params.get("scratch", ())]
        params = {**params, "spread": spread}
        if self.cluster:
            params["share"] = self.cluster.share(self.threads or self.cluster.threads, need)
        return Request(call, params, self.memory, self.threads, need, scratch, leads=bool(spread))

    def _changes_for_gpu(self, family: Family, data: Any, params: Json) -> Json:
        """None for a run that stays on the CPU however large the GPU is, which so does not wait for the search."""
        if not family.for_gpu(params, data, sys.maxsize, sys.maxsize) or not self.gpu:
            return {}
        changes = family.for_gpu(params, data, self.room - GPU_LIBRARIES, self.gpu)
        check_fits_gpu(cast(Plan, params | changes), self.gpu)
        return changes


class FamilyRun(Run[R]):
    """A run that belongs to a model family, which may not be installed."""

    @cached_property
    def family(self) -> Family:
        """The kind of model that it trains."""
        is_sweep, params = self._job.manifest["kind"] == "sweep", self._job.request()["params"]
        stored = ("sweep", params["family"]) if is_sweep else ("run", self._job.manifest["kind"])
        return stored_family(*stored, self._data_path, self._job.manifest.get("package"))

    @property
    def data(self) -> Any:
        """What it trains on."""
        return self.family.data(self._data_path)

    @property
    def spec(self) -> Any:
        """The settings that it was started with, as they were given. `settings` has what was chosen too."""
        params = self._job.folder.attempts()[0].read_request()["params"]
        given = self.origin.get("arguments", params.get("spec", params["settings"]))  # the first release kept all
        settings = {name: value for name, value in given.items() if name in settings_of(self.family.spec)}
        if was_stored(self._job.folder.inputs / PICKLE):
            from workbench.jobs import pickling

            settings |= pickling.unpack(self._job.folder.inputs, mapped=False)
        return self.family.spec(**settings)

    @property
    def _data_path(self) -> Path:
        return self._job.folder.resolve(self._job.request()["params"]["graph"])

    @property
    def problem(self) -> str:
        """What to install if its family is missing, and else nothing."""
        try:
            _ = self.family
        except WorkbenchError as error:
            return str(error) if isinstance(error, NotInstalled) else ""
        return ""

    def __repr__(self) -> str:
        first, newline, rest = super().__repr__().partition("\n")
        return ". ".join(filter(None, (first, self.problem.removesuffix(".")))) + newline + rest


class ModelRun(FamilyRun[R]):
    _subject = "Training"

    @property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self._job.folder.checkpoints)

    def __repr__(self) -> str:
        advice = self.path.exists() and self.status == "finished" and self.progress.facts.get("advice")
        return super().__repr__() + (f"\n{advice}" if advice else "")

    def _kept(self) -> str:
        epoch = self._checkpoints.pointer().get("latest")
        return f"Epoch {epoch} is saved." if epoch else "No epoch was saved yet."

    def _rates(self) -> Json:
        settings = self._job.request()["params"]["settings"]
        return {"lr": settings.get("lr"), "relation_lr": settings.get("relation_lr"), "safe_lr": self.family.safe_lr}

    def _is_complete(self) -> bool:
        pointer = self._checkpoints.pointer()
        if not pointer or pointer.get("recovered") == "by guess":
            return False
        if damage_to_model(self._checkpoints.path(pointer["best"]), self.family):
            return False
        return not any(find_damage(self.path / name) for name in self._best_model(pin=False)._shared_files())

    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        resources = Resources(memory, threads, changes.pop("device", params["device"]), on)
        family, settings = self.family, params["settings"]
        changeable = [name for name in family.changeable if name in settings_of(family.spec)]
        for name, value in changes.items():
            if name not in changeable and (name not in settings or value != settings[name]):
                raise SpecError(
                    f"{name} cannot change when a run is resumed; only {', '.join([*changeable, 'memory'])}, "
                    "threads, device and on can. For anything else, start a new run with wb.train."
                )
        changed = {name: changes[name] for name in changeable if name in changes}
        plan = family.replan(family.spec, params, changed, self.data, resources.room)
        request = resources.request(family, self._job.folder, {**params, **plan})
        if bad := self.data._find_damage():
            raise damaged(bad)
        start = find_start(self._checkpoints, family)
        done = start.pointer.get("latest", 0)
        if changes.get("epochs") and changes["epochs"] < done:
            raise SpecError(
                f"epochs={changes['epochs']} is the total, and {done} are done already. Give a larger number."
            )
        if start.damage:
            warnings.warn(start.warning, stacklevel=3)
        return request

    def _result(self, state: State) -> R:
        return cast(R, self._best_model())

    def _best_model(self, *, pin: bool = True) -> Model:
        while best := (pointer := self._checkpoints.pointer()).get("best"):
            if pointer.get("recovered") == "by guess":
                raise WorkbenchError(
                    f"{self._checkpoints.pointer_file} and the history are damaged, so the best epoch is unknown. "
                    f"Restore the file from a copy, or call {self._handle}.resume() to go on from the latest."
                )
            if pin:
                self._checkpoints.pin(best)
            if self._checkpoints.pointer()["best"] == best:  # else a live run may have removed it before the pin
                return model_at(self._data_path, self._checkpoints.path(best), self.path, self.name)
        raise WorkbenchError(
            f"The run has no saved epoch, so there is no model. Call {self._handle}.resume() to train."
        )
