"""The job that leads a sweep: it starts the trials, watches them, and stops poor ones early if that is asked for.

The trials are ordinary runs, so one that fails takes nothing else with it.
"""

import math
import os
import re
import statistics
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import Any

from workbench.errors import WorkbenchError
from workbench.jobs import limits, pickling
from workbench.jobs.cluster import connect
from workbench.jobs.context import Context, Verdict, this_job
from workbench.jobs.early_stop import mark_as_stopped_early
from workbench.jobs.run import Run
from workbench.jobs.worker.holding import Holder
from workbench.jobs.worker.scope import Scope
from workbench.models.run import _gpus_here
from workbench.models.training import train
from workbench.runs.sweeps import calls
from workbench.runs.sweeps.sweep import Sweep
from workbench.runs.sweeps.trials import Trial, remedy_for
from workbench.store.files import Json, write_record

RUNGS = (0.25, 0.5)  # the shares of its epochs after which a trial is compared with the others
FEWEST_RIVALS = 2  # that must have reached a rung before a trial is stopped there
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


@calls.lead_sweep.implementation
def lead_sweep() -> None:
    SpecLeader(this_job()).lead_to_the_end()


def usable_gpus(device: str) -> list[str]:
    """Return the GPUs of this host that trials may use, by the names that CUDA_VISIBLE_DEVICES takes."""
    count = 0 if device == "cpu" else len(_gpus_here())
    names = [str(index) for index in range(count)]
    if VISIBLE_GPUS in os.environ:
        names = os.environ[VISIBLE_GPUS].split(",")[:count]
    chosen = device.partition(":")[2]  # as in "cuda:1"
    return names[int(chosen) : int(chosen) + 1] if chosen else names


def best_of(scores: Iterable[float]) -> float:
    """Return the highest score. One that is not a number counts as the lowest, or it would spoil a median."""
    return max(score if math.isfinite(score) else -math.inf for score in scores)


class Leader(ABC):
    """What sweeps of specs and of functions share. `running` always holds the unfinished runs, by trial number."""

    def __init__(self, context: Context, sweep: Sweep[Any]) -> None:
        self._context = context
        self._params = context.params  # its "each" has the memory, threads and device of each trial
        self.sweep = sweep
        self._records = sweep._records()
        address = context.attempt.read_request()["cluster"]
        self._client = connect(address) if address else None
        self._scores: dict[float, dict[int, float]] = {rung: {} for rung in RUNGS}  # by rung and trial number
        self._gpus: list[str] = []  # those that are shared out among the trials

    @abstractmethod
    def _launch(self, trial: Trial) -> Run:
        """Start a trial for the first time."""

    @abstractmethod
    def _score_at(self, run: Run, rung: float) -> float | None:
        """Return the best score within this share of the epochs, or None before then. Higher is better."""

    @abstractmethod
    def _can_start_another(self, running: dict[int, Run]) -> bool:
        """Return whether another trial may start beside these, given that there are threads for it."""

    def _uses_gpu(self, run: Run) -> bool:
        return True

    def lead_to_the_end(self) -> None:
        """Run the trials, and stop them if the sweep is stopped. The sweep fails only if all of them do."""
        try:
            self.lead()
        except KeyboardInterrupt:
            for run in self.sweep._reachable_runs():
                run.stop(wait=False)
            raise
        trials = self.sweep._trials()
        failures = [trial.failure for trial in trials if trial.failure]
        if len(failures) == len(trials):
            cause, explanation = failures[0]
            # What follows the first sentence is the trial's own remedy, which would resume that trial alone.
            first_sentence = re.split(r"(?<=\.) (?=[A-Z])", explanation)[0]
            message = f"Every trial failed; the leaderboard has each cause. Trial 1: {first_sentence}"
            raise Verdict(message, cause, remedy_for(trials))
        if failures:
            self._context.emit("facts", facts={"ending": f"{len(failures)} of {len(trials)} trials failed"})

    def lead(self) -> None:
        """Start trials as there is room for them, until all are over."""
        self._context.phase("running trials")
        trials = self.sweep._trials()
        waiting = [trial for trial in trials if trial.needs_running]
        running: dict[int, Run] = {}
        for trial in trials:
            if trial.run:  # an earlier attempt of this sweep started it
                self._update_rungs(trial.number, trial.run)
                if not trial.run.state.is_over:
                    running[trial.number] = trial.run

        holder = Holder(self._context)
        holder.expect_steps(math.inf)
        while waiting or running:
            if holder.is_due():  # a paused sweep starts no trial
                holder.hold(Scope({}), set_rate=None)
            while waiting and len(running) < self._slots() and self._can_start_another(running):
                trial = waiting.pop(0)
                if run := self._start(trial, self._least_used_gpu(running)):
                    running[trial.number] = run
            time.sleep(0.1)
            running = {number: run for number, run in running.items() if self._watch(number, run)}
            done = len(trials) - len(waiting) - len(running)
            if done != self._context.progress.work.get("done"):
                self._context.advance(done, len(trials), "trials")

    def _slots(self) -> int:
        """Return how many trials there are threads for. That is at least one, unless a cluster has no workers."""
        if self._client and self._client.status != "running":
            raise WorkbenchError("The connection to the Dask scheduler was lost")
        threads = sum(self._client.nthreads().values()) if self._client else limits.cpus()
        if not threads:
            return 0
        threads_per_trial = self._params["each"]["threads"] or limits.cpus()
        return max(1, threads // threads_per_trial)

    def _trials_by_gpu(self, running: dict[int, Run]) -> Counter[str | None]:
        return Counter(self._records[str(number)].get("gpu") for number in running)

    def _least_used_gpu(self, running: dict[int, Run]) -> str | None:
        trial_counts = self._trials_by_gpu(running)
        return min(self._gpus, key=lambda gpu: trial_counts[gpu], default=None)

    def _watch(self, number: int, run: Run) -> bool:
        """Stop a trial that has turned out poor, and return whether it is still running."""
        try:
            is_running = not run.state.is_over
            if self._params["stop_early"] and self._update_rungs(number, run) and is_running:
                self._save_record(number, {**self._records[str(number)], "is_poor": True})
                mark_as_stopped_early(run.state)
                run.stop(wait=False)
        except WorkbenchError:  # it was deleted or damaged meanwhile
            return False
        return is_running

    def _start(self, trial: Trial, gpu: str | None) -> Run | None:
        """Start or resume a trial. If that is refused, record why, and return None."""
        if gpu and ":" not in self._params["each"]["device"]:
            os.environ[VISIBLE_GPUS] = gpu  # the trial inherits this, so that GPU is the only one it finds
        try:
            run = trial.run.resume(on=self._client, **self._params["each"]) if trial.run else self._launch(trial)
        except WorkbenchError as error:
            earlier = {"id": trial.run.id} if trial.run else {}
            self._save_record(trial.number, {**earlier, "error": str(error), "cause": error._cause})
            return None
        record = {"id": run.id}
        if gpu and self._uses_gpu(run):
            record["gpu"] = gpu
        self._save_record(trial.number, record)
        return run

    def _save_record(self, number: int, record: Json) -> None:
        self._records[str(number)] = record
        write_record(self._context.folder.trials, self._records)

    def _update_rungs(self, number: int, run: Run) -> bool:
        """Note the trial's score at each rung that it has just reached.

        Return whether the last of these is below the median of the trials that were there before it.
        """
        is_poor = False
        for rung, scores in self._scores.items():
            if number in scores:
                continue
            score = self._score_at(run, rung)
            if score is not None:
                is_poor = len(scores) >= FEWEST_RIVALS and score < statistics.median(scores.values())
                scores[number] = score
        return is_poor


class SpecLeader(Leader):
    def __init__(self, context: Context) -> None:
        super().__init__(context, Sweep[Any](context.folder.path))
        self._settings = dict(self._params["settings"])
        if self._params["has_own_code"]:
            self._settings |= pickling.unpack_code(context.folder.inputs)
        if not self._client:
            self._gpus = usable_gpus(self._params["each"]["device"])

    def _can_start_another(self, running: dict[int, Run]) -> bool:
        """Wait for a free GPU, if there are any: a run plans for the whole memory of its GPU."""
        trial_counts = self._trials_by_gpu(running)
        return not self._gpus or any(not trial_counts[gpu] for gpu in self._gpus)

    def _uses_gpu(self, run: Run) -> bool:
        return bool(run._job.request()["params"].get("device_estimate"))

    def _launch(self, trial: Trial) -> Run:
        spec = self.sweep.family.spec(**self._settings, **trial.choice)
        return train(self.sweep.data, spec, name=trial.title, on=self._client, **self._params["each"])

    def _score_at(self, run: Run, rung: float) -> float | None:
        progress = run.progress
        epoch = math.ceil(rung * run._job.request()["params"]["settings"]["epochs"])
        if progress.last_row.get("epoch", 0) < epoch and run.status != "finished":
            return None
        curve = progress.curves.get(progress.criterion, ())
        scores = [value for position, value in curve if position <= epoch]
        return best_of(scores) if scores else None
