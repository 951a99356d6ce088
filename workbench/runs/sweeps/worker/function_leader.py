"""The job that leads a sweep of a function."""

import re

from workbench.functions.final_metrics import figures_of
from workbench.functions.submitting import start
from workbench.functions.worker.environment import enter_kernels_place
from workbench.jobs import pickling
from workbench.jobs.context import Context, this_job
from workbench.jobs.progress import IN_ORDER
from workbench.jobs.run import Run
from workbench.runs.sweeps import calls
from workbench.runs.sweeps.function_sweep import FunctionSweep
from workbench.runs.sweeps.trials import Trial
from workbench.runs.sweeps.worker.leader import Leader, usable_gpus
from workbench.store.checksums import checked, seal

SETS_THE_LENGTH = re.compile(r"epoch|step|iter|round|episode|estimators|trees|budget")


@calls.lead_function_sweep.implementation
def lead_function_sweep() -> None:
    FunctionLeader(this_job()).lead_to_the_end()


class FunctionLeader(Leader):
    def __init__(self, context: Context) -> None:
        super().__init__(context, sweep := FunctionSweep(context.folder.path))
        enter_kernels_place(context.params)
        if context.attempt.number == 1:
            seal(checked(context.folder.inputs))
        self._inputs, self._goal = pickling.unpack(context.folder.inputs, mapped=True), sweep.goal
        self._length = 0.0  # of the first finished trial's curve, for a function that does not tell its total
        self._has_one_length = not any(SETS_THE_LENGTH.search(name.lower()) for name in self._inputs["the grid"][0])
        self._side_by_side = context.params.get("side_by_side", False)
        if self._side_by_side and not self._client:
            self._gpus = usable_gpus("auto")

    def _has_room(self, going: dict[int, Run]) -> bool:
        """The trials share a working directory, where one could load the weights that another has saved."""
        return self._side_by_side or not going

    def _launch(self, trial: Trial) -> Run:
        each, choice = self._params["each"], self._inputs["the grid"][trial.number - 1]
        resources = each["memory"], each["threads"], self._client
        return start(self._inputs["the function"], {}, choice, trial.title, *resources, known=self.sweep.origin)

    def _figure_at(self, run: Run, rung: float) -> float | None:
        progress, is_finished = run.progress, run.status == "finished"
        curve = self._goal.values(progress)
        if not curve or self._goal.name_in(figures_of(run.path).of_folds):
            return None
        self._length = self._length or curve[-1][0] * (is_finished and self._has_one_length)
        axis = progress.axes.get(self._goal.name_in(progress.axes) or "", "epoch")
        total = progress.work.get("epochs") if axis not in ("step", IN_ORDER) else None
        end = max(rung * (total or self._length), curve[0][0])
        if not is_finished and (not (total or self._length) or curve[-1][0] < end):
            return None
        return max(self._goal.sign * value for when, value in curve if when <= end)
