"""The job that leads a sweep of a function or a script."""

import re

from workbench.functions.final_metrics import final_metrics_of
from workbench.functions.submitting import start
from workbench.functions.worker.environment import copy_kernels_setup
from workbench.jobs import pickling
from workbench.jobs.context import Context, this_job
from workbench.jobs.progress import IN_ORDER
from workbench.jobs.run import Run
from workbench.runs.sweeps import calls
from workbench.runs.sweeps.function_sweep import FunctionSweep
from workbench.runs.sweeps.trials import Trial
from workbench.runs.sweeps.worker.leader import VISIBLE_GPUS, Leader, best_of, usable_gpus
from workbench.store.checksums import checked, seal

# If such an argument is in the grid, the trials may train for different lengths.
SETS_THE_LENGTH = re.compile(r"epoch|step|iter|round|episode|estimators|trees|budget")


@calls.lead_function_sweep.implementation
def lead_function_sweep() -> None:
    FunctionLeader(this_job()).lead_to_the_end()


class FunctionLeader(Leader):
    def __init__(self, context: Context) -> None:
        sweep = FunctionSweep(context.folder.path)
        super().__init__(context, sweep)
        copy_kernels_setup(context)
        if context.attempt.number == 1:
            seal(checked(context.folder.inputs))  # writes the checksums
        inputs = pickling.unpack(context.folder.inputs, mapped=True)
        self._function = inputs["the function"]
        self._choices = inputs["the grid"]
        self._command_lines = inputs.get("the command lines")  # of a script
        self._goal = sweep.goal
        self._typical_length = 0.0  # of the first finished trial's curve, for a function that does not tell its total
        self._have_same_length = not any(SETS_THE_LENGTH.search(name.lower()) for name in self._choices[0])
        self._side_by_side = context.params.get("side_by_side", False)
        if self._side_by_side and not self._client:
            self._gpus = usable_gpus("auto")

    def _can_start_another(self, running: dict[int, Run]) -> bool:
        """Run one at a time by default: trials share a working directory, where one could load another's weights."""
        return self._side_by_side or not running

    def _launch(self, trial: Trial) -> Run:
        per_trial = self._params["each"]
        function, kwargs = self._function, self._choices[trial.number - 1]
        if self._command_lines:
            function, kwargs = function.with_arguments(self._command_lines[trial.number - 1]), {}
            if self._gpus:  # the trial is to inherit the one that it is dealt
                function.env = {name: value for name, value in function.env.items() if name != VISIBLE_GPUS}
        return start(
            function,
            args={},
            kwargs=kwargs,
            name=trial.title,
            memory=per_trial["memory"],
            threads=per_trial["threads"],
            on=self._client,
            sweep_origin=self.sweep.origin,
        )

    def _score_at(self, run: Run, rung: float) -> float | None:
        """Return the best score within the share `rung` of the training, or None before then. Higher is better."""
        progress = run.progress
        is_finished = run.status == "finished"
        curve = self._goal.curve(progress)
        if not curve or self._goal.name_in(final_metrics_of(run.path).in_several_folds):
            return None
        first_position = curve[0][0]
        last_position = curve[-1][0]
        if not self._typical_length and is_finished and self._have_same_length:
            self._typical_length = last_position

        axis = progress.axes.get(self._goal.name_in(progress.axes) or "", "epoch")
        total_epochs = None if axis in ("step", IN_ORDER) else progress.work.get("epochs")
        length = total_epochs or self._typical_length
        rung_position = max(rung * length, first_position)
        if not is_finished and (not length or last_position < rung_position):
            return None
        return best_of(self._goal.sign * value for position, value in curve if position <= rung_position)
