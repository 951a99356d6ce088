"""The job that leads a sweep. Its trials are ordinary runs, so one that fails takes nothing else with it."""

import math
import os
import re
import statistics
import time
from abc import ABC, abstractmethod
from collections import Counter
from typing import Any

from workbench.errors import WorkbenchError
from workbench.jobs import limits, pickling
from workbench.jobs.cluster import connect
from workbench.jobs.context import Context, Verdict, this_job
from workbench.jobs.early_stop import mark_as_stopped_early
from workbench.jobs.run import Run
from workbench.models.run import _gpus_here
from workbench.models.training import train
from workbench.runs.sweeps import calls
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.sweeps.trials import Trial, remedy_for
from workbench.store.files import Json, write_record

RUNGS = (0.25, 0.5)  # shares of a trial's epochs
FEWEST_RIVALS = 2
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


@calls.lead_sweep.implementation
def lead_sweep() -> None:
    SpecLeader(this_job()).lead_to_the_end()


def usable_gpus(device: str) -> list[str]:
    """The GPUs of this host that trials may take, by the names that CUDA_VISIBLE_DEVICES takes."""
    count = 0 if device == "cpu" else len(_gpus_here())
    names = os.environ[VISIBLE_GPUS].split(",")[:count] if VISIBLE_GPUS in os.environ else list(map(str, range(count)))
    number = device.partition(":")[2]
    return names[int(number) : int(number) + 1] if number else names


class Leader(ABC):
    def __init__(self, context: Context, sweep: Sweep[Any]) -> None:
        self._context, self._params, self.sweep = context, context.params, sweep
        self._records = self.sweep._records()
        address = context.attempt.read_request()["cluster"]
        self._client = address and connect(address)
        self._figures: dict[float, dict[int, float]] = {rung: {} for rung in RUNGS}
        self._gpus: list[str] = []  # those that are shared out among the trials

    @abstractmethod
    def _launch(self, trial: Trial) -> Run:
        """Start a trial for the first time."""

    @abstractmethod
    def _figure_at(self, run: Run, rung: float) -> float | None:
        """The best figure within this share of the epochs, once the run has got that far. Higher is better."""

    @abstractmethod
    def _has_room(self, going: dict[int, Run]) -> bool:
        """Whether another trial may start beside these, given that there are threads for it."""

    def _uses_gpu(self, run: Run) -> bool:
        return True

    def lead_to_the_end(self) -> None:
        try:
            self.lead()
        except KeyboardInterrupt:
            for run in self.sweep._reachable_runs():
                run.stop(wait=False)
            raise
        trials = self.sweep._trials()
        if all(trial.failure for trial in trials) and (first := trials[0].failure):
            # A trial's own remedy would resume that trial alone.
            happened = re.split(r"(?<=\.) (?=[A-Z])", first[1])[0]
            message = f"Every trial failed; the leaderboard has each cause. Trial 1: {happened}"
            raise Verdict(message, first[0], remedy_for(trials))
        if failed := sum(bool(trial.failure) for trial in trials):
            self._context.emit("facts", facts={"ending": f"{failed} of {len(trials)} trials failed"})

    def lead(self) -> None:
        self._context.phase("running trials")
        trials, going = self.sweep._trials(), dict[int, Run]()
        waiting = [trial for trial in trials if trial.is_owed]
        for trial in trials:
            if trial.run:
                self._note_figures(trial.number, trial.run)
                going |= {} if trial.run.state.is_over else {trial.number: trial.run}
        while waiting or going:
            while waiting and len(going) < self._slots() and self._has_room(going):
                going |= self._start(waiting.pop(0), self._least_used_gpu(going))
            time.sleep(0.1)
            going = {number: run for number, run in going.items() if self._watch(number, run)}
            if (done := len(trials) - len(waiting) - len(going)) != self._context.progress.work.get("done"):
                self._context.advance(done, len(trials), "trials")

    def _slots(self) -> int:
        if self._client and self._client.status != "running":
            raise WorkbenchError("The connection to the Dask scheduler was lost")
        threads = sum(self._client.nthreads().values()) if self._client else limits.cpus()
        return max(min(1, threads), threads // (self._params["each"]["threads"] or limits.cpus()))

    def _trials_by_gpu(self, going: dict[int, Run]) -> Counter[str | None]:
        return Counter(self._records[str(number)].get("gpu") for number in going)

    def _least_used_gpu(self, going: dict[int, Run]) -> str | None:
        return min(self._gpus, key=self._trials_by_gpu(going).__getitem__, default=None)

    def _watch(self, number: int, run: Run) -> bool:
        """Stop a trial that has turned out poor, and say whether it is still going."""
        try:
            is_going = not run.state.is_over
            if self._params["stop_early"] and self._note_figures(number, run) and is_going:
                self._record(number, {**self._records[str(number)], "is_poor": True})
                mark_as_stopped_early(run.state)
                run.stop(wait=False)
        except WorkbenchError:  # it was deleted or damaged meanwhile
            return False
        return is_going

    def _start(self, trial: Trial, gpu: str | None) -> dict[int, Run]:
        if gpu and ":" not in self._params["each"]["device"]:
            os.environ[VISIBLE_GPUS] = gpu  # the trial inherits this, so that card is the only one it finds
        try:
            run = trial.run.resume(on=self._client, **self._params["each"]) if trial.run else self._launch(trial)
        except WorkbenchError as error:
            earlier = {"id": trial.run.id} if trial.run else {}
            self._record(trial.number, {**earlier, "error": str(error), "cause": error._cause})
            return {}
        self._record(trial.number, {"id": run.id, "gpu": gpu} if gpu and self._uses_gpu(run) else {"id": run.id})
        return {trial.number: run}

    def _record(self, number: int, record: Json) -> None:
        self._records[str(number)] = record
        write_record(self._context.folder.trials, self._records)

    def _note_figures(self, number: int, run: Run) -> bool:
        """Whether the trial has just reached a rung, below the median of those that were there before it."""
        is_poor = False
        for rung, figures in self._figures.items():
            if number not in figures and (figure := self._figure_at(run, rung)) is not None:
                is_poor = len(figures) >= FEWEST_RIVALS and figure < statistics.median(figures.values())
                figures[number] = figure
        return is_poor


class SpecLeader(Leader):
    def __init__(self, context: Context) -> None:
        super().__init__(context, Sweep[Any](context.folder.path))
        self._settings = dict(self._params["settings"])
        if self._params["has_own_code"]:
            self._settings |= pickling.unpack_code(context.folder.inputs)
        if not self._client:
            self._gpus = usable_gpus(self._params["each"]["device"])

    def _has_room(self, going: dict[int, Run]) -> bool:
        """A run plans for the whole memory of its GPU, so it gets one to itself."""
        taken = self._trials_by_gpu(going)
        return not self._gpus or any(not taken[gpu] for gpu in self._gpus)

    def _uses_gpu(self, run: Run) -> bool:
        return bool(run._job.request()["params"].get("device_estimate"))

    def _launch(self, trial: Trial) -> Run:
        spec = self.sweep.family.spec(**self._settings, **trial.choice)
        return train(self.sweep.data, spec, name=trial.title, on=self._client, **self._params["each"])

    def _figure_at(self, run: Run, rung: float) -> float | None:
        progress = run.progress
        epoch = math.ceil(rung * run._job.request()["params"]["settings"]["epochs"])
        if progress.last_row.get("epoch", 0) < epoch and run.status != "finished":
            return None
        curve = progress.curves.get(progress.criterion, ())
        return max((value for when, value in curve if when <= epoch), default=None)
