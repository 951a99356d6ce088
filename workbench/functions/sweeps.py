"""A sweep of a user's function: each trial calls it with one choice from the grid."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from workbench.errors import InputError, SpecError, WorkbenchError, suggest
from workbench.files import Json
from workbench.functions import calls
from workbench.functions.metric_names import as_column, plainly
from workbench.functions.submitting import FunctionRun, argument_names, pack_inputs
from workbench.jobs.job import Request, State, new_job
from workbench.jobs.progress import Progress
from workbench.jobs.run import Run, checked_name
from workbench.models.plans import random_seed
from workbench.models.run import Resources
from workbench.models.sweeps import Sweep, choices_in, request_for
from workbench.models.trials import Trial

BARE_RESULT = "result"  # the name of a number that is returned by itself


def start_sweep(
    fn: Callable[..., Any],
    grid: object,
    goals: Json,
    trials: int | None,
    stop_early: bool,
    name: object,
    each: Resources,
) -> "FunctionSweep":
    """`goals` has `minimize` and `maximize`."""
    from workbench.functions import briefs, sources

    given = [(way, metric) for way, metric in goals.items() if metric is not None]
    if len(given) != 1 or not isinstance(given[0][1], str):
        raise InputError('Name one metric that the function reports or returns: minimize="loss" or maximize="acc".')
    choices = choices_in(grid, trials, random_seed())
    argument_names(fn, (), choices[0])
    title = checked_name(name, f"sweep of {getattr(fn, '__name__', type(fn).__name__)}")
    with new_job("sweep_function", title) as job:
        params = pack_inputs(job, {"the function": fn, "the grid": choices})
        job.origin = sources.origin_of(fn, {})
        params |= {"choices": [{key: briefs.as_setting(value) for key, value in own.items()} for own in choices]}
        params |= {"settings": dict(given), "stop_early": bool(stop_early)}
        job.start(request_for(calls.lead_sweep(), params, each), on=each.cluster)
    return FunctionSweep(job.folder.path)


@dataclass(frozen=True)
class Goal:
    metric: str
    sign: int  # 1 to maximise, -1 to minimise

    def name_in(self, names: Any) -> str | None:
        """A printed name is in the history in lower case, with underscores, and people shorten its words."""
        alike = (name for name in names if plainly(name) == plainly(self.metric))
        return next((name for name in (self.metric, as_column(self.metric), *alike) if name in names), None)

    def values(self, progress: Progress) -> list[list[float]]:
        """Its curve. One that was printed just once counts too."""
        curves = progress.doubted | progress.curves
        return curves.get(self.name_in(curves) or "", [])


@dataclass(frozen=True)
class FunctionTrial(Trial):
    goal: Goal = Goal("", 1)

    @cached_property
    def figure(self) -> dict[str, float]:
        """What it returned under the metric's name, else the best that it reported, else a bare number."""
        if not self.run:
            return {}
        progress, goal = self.run.progress, self.goal
        values, key = [value for _, value in goal.values(progress)], goal.name_in(progress.returned)
        if key or (not values and BARE_RESULT in progress.returned):
            values = [progress.returned[key or BARE_RESULT]]
        best = max(filter(math.isfinite, values), key=lambda value: goal.sign * value, default=None)
        return {} if best is None else {goal.metric: best}

    @cached_property
    def has_diverged(self) -> bool:
        """It is ranked by a curve whose last value is not finite."""
        if not self.run or self.goal.name_in(self.run.progress.returned):
            return False
        last = self.run.progress.last_row.get(self.goal.name_in(self.run.progress.last_row) or "")
        return isinstance(last, float) and not math.isfinite(last)

    @cached_property
    def caveat(self) -> str:
        if not self.run or self.goal.name_in(self.run.progress.returned):
            return ""
        progress, metric = self.run.progress, self.goal.metric
        if self.has_diverged:
            return f"Its last {metric} is not a finite number, so it ranks below those that have one."
        if (bare := progress.returned.get(BARE_RESULT)) is None or not progress.curves | progress.doubted:
            return ""
        remedy = f"If that is what you mean, return {{{metric!r}: value}}."
        if not (values := [value for _, value in self.goal.values(progress)]):
            hint = suggest(metric, progress.curves | progress.doubted)
            return f"It has no curve {metric!r}, so the number that it returned ranks it. {remedy} {hint}"
        if min(values) < bare < max(values) and not any(math.isclose(bare, own, rel_tol=0.01) for own in values):
            return f"The best of its {metric} values ranks it, and not the {bare:.4g} that it returned. {remedy}"
        return ""

    def _epochs_done(self, progress: Progress) -> float:
        return progress.epochs_done(math.inf)

    @property
    def merit(self) -> tuple[bool, float]:
        """One that ended without a result ranks below all others."""
        has_no_result = bool(self.run and self.run.status in ("failed", "stopped")) or self.has_diverged
        figure = max((self.goal.sign * value for value in self.figure.values()), default=-math.inf)
        return bool(self.figure) and not has_no_result, figure

    @cached_property
    def changes(self) -> Json:
        return {}

    @cached_property
    def failure(self) -> tuple[str, str] | None:
        if self.run and self.run.status == "finished" and not self.figure:
            progress, metric = self.run.progress, self.goal.metric
            names = [*progress.returned, *progress.curves, *progress.doubted]
            if self.goal.name_in([*names, *progress.last_row]) or BARE_RESULT in names:
                return "diverged", f"Its {metric} is not a finite number."
            hint = suggest(metric, names) if names else "Return it in a dict, or call wb.report."
            return "exception", f"It neither reported nor returned {metric!r}; {hint[0].lower()}{hint[1:]}"
        failure = super().failure
        return failure and (failure[0], failure[1].partition(" Its reports")[0])

    @property
    def is_owed(self) -> bool:
        return not (self.run and self.run.status == "finished") and super().is_owed


class FunctionSweep(Sweep[Any]):
    family: Any = None
    data: Any = None
    spec: Any = None

    @property
    def goal(self) -> Goal:
        ((way, metric),) = self._job.request()["params"]["settings"].items()
        return Goal(metric, 1 if way == "maximize" else -1)

    @property
    def best(self) -> Run[Any]:
        best, doubts = super().best, (trial for trial in self.trials if trial.caveat)
        if trial := next((t for t in doubts if t.run is best or not getattr(t, "has_diverged", False)), None):
            warnings.warn(f"Trial {trial.number}: {trial.caveat}", stacklevel=2)
        return best

    def _open_trial(self, path: Path) -> Run[Any]:
        run = self._opened[path] = self._opened.get(path) or FunctionRun(path)
        run._job.request()  # raises if it is damaged
        return run

    def _trials(self) -> list[Trial]:
        goal = self.goal
        return [FunctionTrial(t.number, t.choice, t.record, t.run, t.damage, goal) for t in super()._trials()]

    def _next_request(self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Any) -> Request:
        if changes.pop("device", "auto") != "auto":
            raise SpecError("A function chooses its own device. Resume without device=.")
        request = super()._next_request(params, changes, memory, threads, on)
        return request_for(calls.lead_sweep(), request.params, Resources(memory, threads or 1, "auto", on))

    def _result(self, state: State) -> Any:
        if (best := self.best).status != "finished":
            raise WorkbenchError(f"No trial has returned yet. Call {self._handle}.resume(), or see the leaderboard.")
        return best.result()
