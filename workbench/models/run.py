"""What the runs of all model families share: imported data, checkpoints, resuming and a model as the result."""

import re
import sys
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from workbench.data.dataset import Dataset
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
from workbench.models.advice import Advice
from workbench.models.checkpoints import Checkpoints
from workbench.models.family import Family, NotInstalled, installed, stored_family
from workbench.models.model import Model, model_at
from workbench.models.plans import Plan, check_fits, check_fits_gpu
from workbench.models.recovery import damage_to_model, find_start
from workbench.models.run_params import RunParams
from workbench.models.spec import changeable_settings, settings_of
from workbench.store import home
from workbench.store.checksums import find_damage, was_stored
from workbench.store.damage import damaged
from workbench.store.files import Json, read_json
from workbench.units import GB

GPU_SHARE = 0.85  # of a GPU's free memory, that a run may plan for
GPU_LIBRARIES = GB  # of the host's memory, that a GPU's runtime takes


def _gpus_here() -> list[int]:
    """Return the free bytes of each GPU of this host. A worker needs some seconds to find that out."""
    return run_task("The search for GPUs", gpu_memories()) if has_driver() else []


@dataclass(frozen=True)
class Resources:
    """What the user lets a run use."""

    memory: int | None  # a cap, in bytes
    threads: int | None
    device: str
    cluster: Cluster | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.device, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise SpecError(f'device={self.device!r} is not known. Use "auto", "cpu", "cuda" or one such as "cuda:1".')

    @cached_property
    def room(self) -> int:
        """The bytes of host memory to plan for."""
        room = self.cluster.memory if self.cluster else room_for_a_run(home.locate())
        return min(self.memory, room) if self.memory else room

    @cached_property
    def gpu(self) -> int:
        """The bytes to plan for on the GPU that a run would get, or 0."""
        if self.device == "cpu":
            return 0
        hosts = self.cluster.gpus() if self.cluster else [_gpus_here()]
        number = int(self.device.partition(":")[2] or 0)
        least_free = min((gpus[number] for gpus in hosts if number < len(gpus)), default=0)
        return int(GPU_SHARE * least_free)

    def request(self, family: Family, job: JobFolder, params: RunParams) -> Request:
        """Make the request for a run with these resources. Raise SpecError if the run would not fit into them."""
        plan = params.plan | {"device_estimate": 0, "device": self.device}
        if self.device != "cpu" and (self.cluster or has_driver()):
            plan = self._plan_for_gpu(family, family.data(job.resolve(params.data)), plan)
        need = plan["estimate"]
        if plan["device_estimate"]:
            need += GPU_LIBRARIES
        check_fits(plan | {"estimate": need}, self.room)

        params = replace(params, plan=plan, scheduler=None)
        if self.cluster:
            if params.is_distributed:
                connect(self.cluster.address).close()  # fail here if the trainer would not be able to connect
                params = replace(params, scheduler=self.cluster.address)
            params = replace(params, share=self.cluster.share(self.threads or self.cluster.threads, need))
        call = calls.train(installed()[family].value)
        scratch = [str(job.path / name) for name in params.scratch]
        return Request(call, params.to_json(), self.memory, self.threads, need, scratch, leads=bool(params.scheduler))

    def _plan_for_gpu(self, family: Family, data: Dataset, plan: Plan) -> Plan:
        # A run that stays on the CPU however large the GPU is need not wait for the search for GPUs.
        would_use_a_gpu = family.for_gpu(plan, data, sys.maxsize, sys.maxsize)
        if not would_use_a_gpu or not self.gpu:
            return plan
        if changes := family.for_gpu(plan, data, self.room - GPU_LIBRARIES, self.gpu):
            plan = plan | changes
        check_fits_gpu(plan, self.gpu)
        return plan


class FamilyRun(Run[R]):
    """A run that belongs to a model family, which may not be installed."""

    @cached_property
    def family(self) -> Family:
        """The kind of model that it trains."""
        manifest, params = self._job.manifest, self._job.request()["params"]
        if manifest["kind"] == "sweep":
            return stored_family("sweep", params["family"], self._data_path, manifest["package"])
        return stored_family("run", manifest["kind"], self._data_path, manifest["package"])

    @property
    def data(self) -> Any:
        """What it trains on."""
        return self.family.data(self._data_path)

    @property
    def spec(self) -> Any:
        """The settings that it was started with, as they were given. `settings` has what was chosen too."""
        first = RunParams.from_json(self._job.folder.attempts()[0].read_request()["params"])
        given = self.origin.get("arguments", first.given_settings)  # the first release kept them all in the request
        settings = {name: value for name, value in given.items() if name in settings_of(self.family.spec)}
        if was_stored(self._job.folder.inputs / PICKLE):
            from workbench.jobs import pickling

            settings |= pickling.unpack(self._job.folder.inputs, mapped=False)
        return self.family.spec(**settings)

    @property
    def _params(self) -> RunParams:
        return RunParams.from_json(self._job.request()["params"])

    @property
    def _data_path(self) -> Path:
        return self._job.folder.resolve(self._params.data)

    @property
    def problem(self) -> str:
        """What to install if its family is missing, and else nothing."""
        try:
            _ = self.family
        except WorkbenchError as error:
            return str(error) if isinstance(error, NotInstalled) else ""
        return ""

    def __repr__(self) -> str:
        first_line, newline, rest = super().__repr__().partition("\n")
        if problem := self.problem:
            first_line += f". {problem.removesuffix('.')}"
        return first_line + newline + rest


class ModelRun(FamilyRun[R]):
    # The pointer of the checkpoints is a dict with the "latest" and the "best" epoch. If its file was lost along with
    # the history, the best epoch is unknown, and the dict has "recovered": "by guess".

    _subject = "Training"

    @property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self._job.folder.checkpoints)

    def __repr__(self) -> str:
        has_finished = self.path.exists() and self.status == "finished"
        advice = self.progress.facts.get("advice") if has_finished else None
        text = super().__repr__()
        return f"{text}\n{advice}" if advice else text

    def _describe_saved(self) -> str:
        """Return a sentence on what a resumed run would start from."""
        epoch = self._checkpoints.pointer().get("latest")
        return f"Epoch {epoch} is saved." if epoch else "No epoch was saved yet."

    def _advice(self) -> Json:
        """Return what the family advises after a failure, with the keys of `Advice`, for the diagnosis."""
        advice = self.family.advice(self._params.settings)
        return {key: value for key, value in advice.items() if key in Advice.__annotations__}

    def _is_complete(self) -> bool:
        """Return whether the best checkpoint is known and intact, so that `resume` has nothing to repair."""
        pointer = self._checkpoints.pointer()
        if not pointer or pointer.get("recovered") == "by guess":
            return False
        if damage_to_model(self._checkpoints.path(pointer["best"]), self.family):
            return False
        return not any(find_damage(self.path / name) for name in self._best_model(pin=False)._shared_files())

    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        """Make the request that resumes the run, with these changes to its settings and resources."""
        stored, family = RunParams.from_json(params), self.family
        resources = Resources(memory, threads, changes.pop("device", stored.plan["device"]), on)
        changed = self._steered(stored, changes) | _changed_settings(family, stored.settings, changes)
        plan = stored.plan | family.replan(family.spec, stored.plan, changed, self.data, resources.room)
        request = resources.request(family, self._job.folder, replace(stored, plan=plan))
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

    def _steered(self, stored: RunParams, changes: Json) -> Json:
        """Return the rate that was set in a pause, and those beside it that would not follow it by themselves."""
        steered = {} if "lr" in changes else read_json(self.state.attempt.steered)
        given = {name for name, value in stored.given_settings.items() if value is not None}
        kept = {"lr", *given} & {*changeable_settings(self.family.spec)}
        return {name: value for name, value in steered.items() if name in kept}

    def _result(self, state: State) -> R:
        return cast(R, self._best_model())

    def _best_model(self, *, pin: bool = True) -> Model:
        """Open the best checkpoint so far. With `pin`, it is kept even if the run goes on and improves on it."""
        while True:
            pointer = self._checkpoints.pointer()
            best = pointer.get("best")
            if not best:
                raise WorkbenchError(
                    f"The run has no saved epoch, so there is no model. Call {self._handle}.resume() to train."
                )
            if pointer.get("recovered") == "by guess":
                raise WorkbenchError(
                    f"{self._checkpoints.pointer_file} and the history are damaged, so the best epoch is unknown. "
                    f"Restore the file from a copy, or call {self._handle}.resume() to go on from the latest."
                )
            if pin:
                self._checkpoints.pin(best)
            if self._checkpoints.pointer()["best"] == best:  # else a live run may have removed it before the pin
                return model_at(self._data_path, self._checkpoints.path(best), self.path, self.name)


def _changed_settings(family: Family, settings: Json, changes: Json) -> Json:
    """Return the changes to settings that may change. Any other setting may only be given the value that it has."""
    changeable = changeable_settings(family.spec)
    for name, value in changes.items():
        if name not in changeable and (name not in settings or value != settings[name]):
            raise SpecError(
                f"{name} cannot change when a run is resumed; only {', '.join([*changeable, 'memory'])}, "
                "threads, device and on can. For anything else, start a new run with wb.train."
            )
    return {name: changes[name] for name in changeable if name in changes}
