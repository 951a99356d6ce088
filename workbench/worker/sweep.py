"""The job that leads a sweep. Its trials are ordinary runs, so one that fails takes nothing else with it."""

import math
import statistics
import time

import workbench as wb
from workbench.errors import WorkbenchError
from workbench.files import Json, read_json, write_json
from workbench.jobs import limits
from workbench.jobs.cluster import connect
from workbench.jobs.context import Context
from workbench.run import Run
from workbench.sweeps import Sweep

RUNGS = (0.25, 0.5)  # shares of a trial's epochs
FEWEST_RIVALS = 2


def work(context: Context) -> Json:
    leader = Leader(context)
    try:
        leader.lead()
    except KeyboardInterrupt:
        for run in leader.sweep.runs:
            run._job.ask_to_stop()
        raise
    return {}


def figure_at(run: Run, rung: float) -> float | None:
    """The best validation figure within this share of the epochs, once the run has got that far."""
    progress = run._job.progress()
    epoch = math.ceil(rung * run._job.request()["params"]["settings"]["epochs"])
    if progress.last_row.get("epoch", 0) < epoch and run.status != "finished":
        return None
    return max((value for when, value in progress.curves.get(progress.criterion, ()) if when <= epoch), default=None)


class Leader:
    def __init__(self, context: Context) -> None:
        self._context, self._params, self.sweep = context, context.params, Sweep(context.folder.path)
        self._records = read_json(context.folder.trials)
        address = read_json(context.attempt.request)["cluster"]
        self._client = address and connect(address)
        path = context.folder.resolve(self._params["graph"])
        self._data = wb.Sequences(path) if self._params["family"] == "SequenceCNN" else wb.Graph(path)
        self._settings = dict(self._params["settings"])
        if self._params["has_own_code"]:
            from workbench.functions import parcels

            self._settings |= parcels.unpack_code(context.folder.inputs)
        self._figures: dict[float, dict[int, float]] = {rung: {} for rung in RUNGS}

    def lead(self) -> None:
        self._context.phase("running trials")
        trials, going = self.sweep._trials(), dict[int, Run]()
        waiting = []
        for record, run in trials:
            if run:
                self._note_figures(record["trial"], run)
            # Trials that a stop or a lost machine cut short go on. Those that failed by themselves do not.
            was_cut_short = run and (run.status == "stopped" or (run.diagnosis and run.diagnosis.cause == "lost"))
            if run and not run._job.standing().is_over:
                going[record["trial"]] = run
            elif (was_cut_short and not record.get("is_poor")) or not record.keys() & {"id", "error"}:
                waiting.append((record, run))
        while waiting or going:
            while waiting and len(going) < self._slots():
                going |= self._start(*waiting.pop(0))
            time.sleep(0.1)
            for number, run in list(going.items()):
                is_over = not run.path.exists() or run._job.standing().is_over
                if run.path.exists() and self._note_figures(number, run) and self._params["stop_early"] and not is_over:
                    self._record(number, is_poor=True)
                    run._job.ask_to_stop()
                if is_over:
                    del going[number]
            if (done := len(trials) - len(waiting) - len(going)) != self._context.progress.work.get("done"):
                self._context.advance(done, len(trials), "trials")

    def _slots(self) -> int:
        if self._client and self._client.status != "running":
            raise WorkbenchError("The connection to the Dask scheduler was lost")
        threads = sum(self._client.nthreads().values()) if self._client else limits.cpus()
        return max(min(1, threads), threads // self._params["each"]["threads"])

    def _start(self, record: Json, run: Run | None) -> dict[int, Run]:
        number, resources = record["trial"], {**self._params["each"], "on": self._client}
        try:
            if run:
                return {number: run.resume(**resources)}
            spec = getattr(wb, self._params["family"])(**self._settings, **record["choice"])
            words = ", ".join(
                f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
                for name, value in record["choice"].items()
            )
            run = wb.train(self._data, spec, name=f"trial {number}: {words}", **resources)
        except wb.SpecError as error:
            self._record(number, error=str(error))
            return {}
        self._record(number, id=run.id)
        return {number: run}

    def _record(self, number: int, **facts: object) -> None:
        self._records.setdefault(str(number), {}).update(facts)
        write_json(self._context.folder.trials, self._records, durable=True)

    def _note_figures(self, number: int, run: Run) -> bool:
        """Whether the trial has just reached a rung, below the median of those that were there before it."""
        is_poor = False
        for rung, figures in self._figures.items():
            if number not in figures and (figure := figure_at(run, rung)) is not None:
                is_poor = len(figures) >= FEWEST_RIVALS and figure < statistics.median(figures.values())
                figures[number] = figure
        return is_poor
