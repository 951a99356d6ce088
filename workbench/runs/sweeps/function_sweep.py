"""A sweep of a user's function or script: each trial runs it with one choice from the grid."""

import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from workbench.errors import InputError, SpecError, WorkbenchError, suggest
from workbench.functions import overwriting
from workbench.functions.final_metrics import FinalMetrics, final_metrics_of
from workbench.functions.script import Script
from workbench.functions.submitting import FunctionRun, argument_names, pack_inputs
from workbench.jobs.job import Request, State, new_job
from workbench.jobs.metric_names import as_column, is_of_test_data, normalized
from workbench.jobs.progress import IN_ORDER, Progress
from workbench.jobs.redaction import Redactor, redactor_for
from workbench.jobs.run import Run, checked_name
from workbench.models.plans import random_seed
from workbench.models.run import Resources
from workbench.runs.sweeps import calls, command_lines
from workbench.runs.sweeps.sweep import Sweep, choices_in, request_for
from workbench.runs.sweeps.trials import Trial
from workbench.store.files import Json

BARE_RESULT = "result"  # the name of a number that is returned by itself
RESTARTS_OF_FOLDS = 2  # so many restarts of the epochs mean cross-validation. One is more likely a warm-up's end


def start_sweep(
    fn: Callable[..., Any],
    grid: object,
    goals: Json,
    trials: int | None,
    stop_early: bool,
    name: object,
    per_trial: Resources,
) -> "FunctionSweep":
    """Start the sweep. `goals` has the arguments `minimize` and `maximize`, of which exactly one must be given."""
    from workbench.functions import sources

    goal = {direction: metric for direction, metric in goals.items() if metric is not None}
    if len(goal) != 1 or not all(isinstance(metric, str) for metric in goal.values()):
        source = "the script prints" if isinstance(fn, Script) else "the function reports or returns"
        raise InputError(f'Name one metric that {source}: minimize="loss" or maximize="acc".')
    choices = choices_in(grid, trials, random_seed())
    inputs: Json = {"the function": fn, "the grid": choices}
    if isinstance(fn, Script):
        inputs["the command lines"] = command_lines.arguments_for(fn, choices)
        choices = [{flag.removesuffix("="): value for flag, value in choice.items()} for choice in choices]
        subject = fn.path.name
    else:
        argument_names(fn, (), choices[0])  # raises if the function cannot take these arguments
        subject = getattr(fn, "__name__", type(fn).__name__)
    run_name = checked_name(name, f"sweep of {subject}")
    with new_job("sweep_function", run_name) as job:
        params = pack_inputs(job, inputs)
        job.origin = sources.origin_of(fn, {})
        params |= {
            "choices": _summarize_choices(choices, redactor_for(job.folder)),
            "settings": goal,
            "stop_early": bool(stop_early),
            "side_by_side": per_trial.threads is not None,
        }
        job.start(request_for(calls.lead_function_sweep(), params, per_trial), on=per_trial.cluster)
    return FunctionSweep(job.folder.path)


def _summarize_choices(choices: list[Json], redactor: Redactor) -> list[Json]:
    """Return the choices as the leaderboard shows them. The trials get the real values, which are pickled."""
    from workbench.functions.summaries import as_setting

    return [redactor.settings({name: as_setting(value) for name, value in choice.items()}) for choice in choices]


@dataclass(frozen=True)
class Goal:
    """The metric that a sweep optimises."""

    metric: str
    sign: int  # 1 to maximise, -1 to minimise
    is_of_script: bool = False

    @property
    def remedy(self) -> str:
        if self.is_of_script:
            return 'have the script print one value for all, as in "mean_score: 0.9", and sweep by that.'
        return f"have the function return a dict, as in {{{self.metric!r}: value}}, and sweep again."

    def name_in(self, names: Any) -> str | None:
        """Return the name under which the metric is among `names`, or None.

        Failing an exact match, it tries the history's form (lower case, with underscores), and then abbreviations.
        """
        for name in (self.metric, as_column(self.metric)):
            if name in names:
                return name
        return next((name for name in names if normalized(name) == normalized(self.metric)), None)

    def curve(self, progress: Progress) -> list[list[float]]:
        """Return the metric's [position, value] pairs. One that was printed just once counts too."""
        curves = _all_curves(progress)
        return curves.get(self.name_in(curves) or "", [])


def _all_curves(progress: Progress) -> dict[str, list[list[float]]]:
    """Return a run's curves, with those of the names that were not printed often enough to be drawn."""
    return progress.doubted | progress.curves


@dataclass(frozen=True)
class Score:
    """What a trial is ranked by. It has a value, or a doubt that says why none can be trusted, or neither."""

    value: float | None = None
    doubt: str = ""
    equals: str = ""  # if a bare number was returned, the name of a test metric that equals it, which suggests a leak


def score_of(goal: Goal, progress: Progress, final: FinalMetrics) -> Score:
    """Score a trial by the goal's metric in the dict it returned, else by its last value, else by a returned number.

    The last value is that of the model with which the function ends. It is not used if the values are of several
    cross-validation folds, since each of those has a model of its own.
    """
    if key := goal.name_in(progress.returned):
        return Score(progress.returned[key])
    name = goal.name_in(final.last_values)
    number = progress.returned.get(BARE_RESULT)
    if name and not _spans_several_folds(name, progress, final):
        return Score(final.last_values[name])
    if name and number is None:
        return Score(doubt=f"Its values of {name} are of several folds or fits, and none stands for all; {goal.remedy}")
    if number is not None and not is_of_test_data(goal.metric):
        return Score(number, equals=_test_metric_equal_to(number, final))
    return Score(number)


def _test_metric_equal_to(number: float, final: FinalMetrics) -> str:
    """Return the name of a metric on test data whose last value is this number, or "" if there is none."""
    for name, value in final.last_values.items():
        readings = value, round(value / 100, 10)  # it may have been printed as a percentage
        if is_of_test_data(name) and any(_rounds_to(number, shown, [shown]) for shown in readings):
            return name
    return ""


def _spans_several_folds(name: str, progress: Progress, final: FinalMetrics) -> bool:
    """Return True if folds are numbered, or epochs start again and again, or the function returned the values' mean."""
    if name in final.in_several_folds or final.restarts[name] >= RESTARTS_OF_FOLDS:
        return True
    values = [value for _, value in _all_curves(progress).get(name, [])]
    has_printed_epochs = progress.axes.get(name, IN_ORDER) != IN_ORDER
    if has_printed_epochs or len(values) < 2 or BARE_RESULT not in progress.returned:
        return False
    return _rounds_to(progress.returned[BARE_RESULT], statistics.fmean(values), values)


def _rounds_to(number: float, shown: float, printed: list[float]) -> bool:
    """Return whether `number` equals `shown`, to as many decimals as any of `printed` has, and at least to two."""
    decimals = [-int(Decimal(repr(value)).as_tuple().exponent) for value in printed if math.isfinite(value)]
    return math.isclose(number, shown, rel_tol=1e-6, abs_tol=0.5 * 10.0 ** -max([2, *decimals]))


@dataclass(frozen=True)
class FunctionTrial(Trial):
    """A trial that is ranked by the sweep's goal, since a function has no checkpoints with a validation metric."""

    goal: Goal = Goal("", 1)

    @cached_property
    def _has_finished(self) -> bool:
        return bool(self.run and self.run.status == "finished")

    @cached_property
    def _score(self) -> Score:
        if not self.run:
            return Score()
        has_finished = self._has_finished  # first, or a trial that ends just now would count with an earlier score
        score = score_of(self.goal, self.run.progress, final_metrics_of(self.run.path))
        return score if has_finished else Score(score.value)

    @cached_property
    def figure(self) -> dict[str, float]:
        """The metric that ranks the trial, as {name: value}. It is empty unless the value is a finite number."""
        value = self._score.value
        return {self.goal.metric: value} if value is not None and math.isfinite(value) else {}

    @cached_property
    def doubt(self) -> str:
        return self._score.doubt

    def _epochs_done(self, progress: Progress) -> float:
        return progress.epochs_done(math.inf)

    @property
    def sort_key(self) -> tuple[bool, float]:
        """The key by which trials are ranked, the best highest. One with no result ranks below all that have one."""
        signed_score = max((self.goal.sign * value for value in self.figure.values()), default=-math.inf)
        return self._has_finished and bool(self.figure), signed_score

    @cached_property
    def changes(self) -> Json:
        return {}

    @cached_property
    def failure(self) -> tuple[str, str] | None:
        if self.doubt:
            return "exception", self.doubt
        if self.run and self._has_finished and not self.figure:
            progress = self.run.progress
            metric = self.goal.metric
            if self._score.value is not None:
                return "diverged", f"Its {metric} is not a finite number."
            names = [*progress.returned, *progress.curves, *progress.doubted]
            if self.goal.is_of_script:
                problem, remedy = "It neither printed nor reported", f'Have it print a line like "{metric}: 0.5".'
            else:
                problem, remedy = "It neither reported nor returned", "Return it in a dict, or call wb.report."
            hint = suggest(metric, names) if names else remedy
            return "exception", f"{problem} {metric!r}; {hint[0].lower()}{hint[1:]}"
        return super().failure

    def row(self, changed: Iterable[str], metrics: Iterable[str], redactor: Redactor) -> Json:
        row = super().row(changed, metrics, redactor)
        if self.run and (lost := overwriting.note_on_lost_files(self.run._job.folder)):
            row["note"] = f"{row['note']} {self.run._redactor.output(lost)}".strip()
        return row

    @property
    def needs_running(self) -> bool:
        return not self._has_finished and super().needs_running


class FunctionSweep(Sweep[Any]):
    family: Any = None
    data: Any = None
    spec: Any = None

    @property
    def goal(self) -> Goal:
        params = self._job.request()["params"]
        [(direction, metric)] = params["settings"].items()
        return Goal(metric, 1 if direction == "maximize" else -1, params.get("is_script", False))

    @property
    def best(self) -> Run[Any]:
        best = super().best
        scores = [trial._score for trial in self._trials() if isinstance(trial, FunctionTrial) and trial._has_finished]
        if len(scores) > 1 and all(score.equals for score in scores):
            raise WorkbenchError(
                f"No trial reported {self.goal.metric!r}, and each returned its {scores[0].equals}, so the winner "
                f"would be chosen on test data. To rank by a validation metric, {self.goal.remedy}"
            )
        return best

    def _describe_saved(self) -> str:
        return f"{super()._describe_saved()} {self._overwrite_warning()}".strip()

    def __repr__(self) -> str:
        warning = self._overwrite_warning() if self.path.exists() and self.status == "finished" else ""
        return f"{super().__repr__()}\n{self._redactor.output(warning)}" if warning else super().__repr__()

    def _unfinished_runs(self) -> list[Run[Any]]:
        try:
            return [trial.run for trial in self._trials() if trial.run and trial.needs_running]
        except WorkbenchError:  # the sweep is damaged, which resuming reports
            return []

    def _overwrite_warning(self) -> str:
        unfinished = self._unfinished_runs()
        sentences = []
        if files := overwriting.files_in_words(run._job.folder for run in unfinished):
            sentences.append(
                f"Resuming starts its unfinished trials from the top, so they may overwrite what they saved: {files}. "
                "Unless they continue from those files, copy them away first."
            )
        if handles := [run._handle for run in unfinished if overwriting.would_lose_model(run)]:
            calls_to_keep = ", ".join(f"{handle}.variables()" for handle in handles)
            sentences.append(
                "Resuming does not continue from its unfinished trials' variables, and replaces them. To keep the "
                f"models that they have trained, first run `kept = [{calls_to_keep}]`."
            )
        return " ".join(sentences)

    def _must_ask_before_resuming(self) -> bool:
        return self.state.is_over and any(run._must_ask_before_resuming() for run in self._unfinished_runs())

    def _open_trial(self, path: Path) -> Run[Any]:
        if path not in self._opened:
            self._opened[path] = FunctionRun(path)
        run = self._opened[path]
        run._job.request()  # raises if it is damaged
        return run

    def _trials(self) -> list[Trial]:
        goal = self.goal
        return [
            FunctionTrial(trial.number, trial.choice, trial.record, trial.run, trial.damage, goal)
            for trial in super()._trials()
        ]

    def _next_request(self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Any) -> Request:
        if changes.pop("device", "auto") != "auto":
            raise SpecError("A function chooses its own device. Resume without device=.")
        request = super()._next_request(params, changes, memory, threads, on)
        if threads != params["each"]["threads"]:
            request.params["side_by_side"] = threads is not None
        return request_for(calls.lead_function_sweep(), request.params, Resources(memory, threads, "auto", on))

    def _result(self, state: State) -> Any:
        best = self.best
        if best.status != "finished":
            raise WorkbenchError(f"No trial has returned yet. Call {self._handle}.resume(), or see the leaderboard.")
        return best.result()
