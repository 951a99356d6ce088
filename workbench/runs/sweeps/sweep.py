"""A sweep: a run whose worker starts other runs, one for each choice of settings, and ranks them."""

import itertools
import math
import random
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from workbench.data.dataset import Dataset
from workbench.errors import Damaged, InputError, SpecError, WorkbenchError, handle_of
from workbench.jobs import limits
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.cluster import Cluster, connect
from workbench.jobs.job import Request, State
from workbench.jobs.remote import Call, R
from workbench.jobs.run import Run, checked_name
from workbench.models.checkpoints import Checkpoints
from workbench.models.data_copies import in_this_home
from workbench.models.family import Family, family_for
from workbench.models.plans import random_seed
from workbench.models.run import FamilyRun, ModelRun, Resources
from workbench.models.spec import Spec, Trained
from workbench.models.training import new_run
from workbench.runs.sweeps import calls
from workbench.runs.sweeps.trials import Trial, leaderboard_rows, remedy_for
from workbench.store.damage import damaged
from workbench.store.files import Json, read_record, spare_of
from workbench.units import whole_number

if TYPE_CHECKING:
    import pandas as pd

MOST_TRIALS = 1000
DECIDE_THE_VALIDATION = ("holdout", "split", "label")  # settings that say what a run is measured on


def start_sweep(
    data: Dataset,
    spec: Spec[Trained] | None,
    grid: Any,
    trials: int | None,
    stop_early: bool,
    name: object,
    resources: Resources,
) -> "Sweep[Trained]":
    family = family_for(data, spec)
    data, given = family.data(data.path), spec or family.spec()
    seed = random_seed() if vars(given).get("seed") is None else vars(given)["seed"]
    given = replace(given, **{"seed": seed} if hasattr(given, "seed") else {})
    choices = [_checked(family, given, choice, data) for choice in choices_in(grid, trials, seed)]
    _check_same_validation(choices)
    title = checked_name(name, f"sweep of {family.defaults(given, data, None)._title()} on {data.name}")
    data = in_this_home(data)
    with new_run(family, "sweep", title, given, spec or family.spec()) as job:
        settings = {key: value for key, value in given._given().items() if key not in grid and not callable(value)}
        params: Json = {"graph": job.folder.refer_to(data.path), "family": family._stored_as.sweep}
        params |= {"settings": settings, "has_own_code": bool(given._code())}
        params |= {"choices": choices, "stop_early": bool(stop_early)}
        job.start(request_for(calls.lead_sweep(), params, resources), on=resources.cluster)
    return Sweep(job.folder.path)


def usual_threads(resources: Resources) -> int:
    """For a trial of a spec. Dask knows nothing of GPUs, so where workers have them a trial takes a whole one."""
    return resources.cluster.threads if resources.cluster and resources.gpu else 1


def request_for(call: Call[None], params: Json, resources: Resources) -> Request:
    if resources.cluster:
        connect(resources.cluster.address).close()  # as its worker will have to
    else:
        limits.warn_of_excess(resources.memory, stacklevel=4)  # what its trials say goes to its log
    each = {"memory": resources.memory, "threads": resources.threads, "device": resources.device}
    return Request(call, {**params, "each": each}, leads=True, needs_process=True)


def choices_in(grid: object, trials: int | None, seed: int) -> list[Json]:
    if not isinstance(grid, Mapping) or not grid:
        raise InputError('grid must give settings their values, as in {"dim": [50, 100], "lr": [0.1, 0.3]}.')
    lists, rng = {}, random.Random(seed)
    for name, values in grid.items():
        if not (trials and hasattr(values, "rvs")):
            lists[name] = list(values) if isinstance(values, Iterable) and not isinstance(values, str | Mapping) else []
            if not lists[name]:
                raise InputError(f"grid[{name!r}] must be a list of values. A distribution needs trials= too.")
    combinations = math.prod(map(len, lists.values()))
    count = combinations if trials is None else whole_number("trials", trials, 1)
    count = min(count, combinations) if len(lists) == len(grid) else count
    if count > MOST_TRIALS:
        raise InputError(f"That is {count:,} trials, and the limit is {MOST_TRIALS:,}. Pass a smaller trials=.")
    if trials is None:
        return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]
    choices: list[Json] = []
    draw = rng.sample if count <= combinations else rng.choices
    for number in draw(range(combinations), k=count):
        choices.append(choice := {})
        for name, values in grid.items():
            if name in lists:
                number, place = divmod(number, len(lists[name]))
            choice[name] = lists[name][place] if name in lists else values.rvs(random_state=rng.randrange(2**32))
    return choices


def _checked(family: Family, spec: Spec[Any], choice: Json, data: Dataset) -> Json:
    """The choice in plain values, once it is known to make a spec whose runs can be compared."""
    trial = replace(spec, **choice)
    family.defaults(trial, data, None)._check_trial(data)
    if any(map(callable, choice.values())):
        raise SpecError("A network of your own can be the model of a sweep's spec, but not a value in its grid.")
    return {name: getattr(trial, name) for name in choice}


def _check_same_validation(choices: list[Json]) -> None:
    for name in DECIDE_THE_VALIDATION:
        if any(choice.get(name) != choices[0].get(name) for choice in choices):
            raise SpecError(
                f"With {name} in the grid, each trial would be measured on other validation data, so their figures "
                f"could not be ranked. Give {name}= one value in the spec, and start a sweep or a run for each value."
            )


class Sweep(FamilyRun[R]):
    """A run of runs. Stopping, resuming or deleting it does the same to its trials.

    Resuming takes up the trials that were stopped, died or were refused, unless they diverged or were stopped early.

    path: its folder.

    >>> sweep = wb.sweep(graph, wb.Embedding(dim=8, epochs=1), {"lr": [0.1]}).wait()
    >>> sweep.best.settings["lr"]
    0.1
    """

    _subject = "The sweep"

    @property
    def runs(self) -> list[Run[R]]:
        """The trials that have started, in that order."""
        return [trial.run for trial in self._trials() if trial.run]

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """A row for each trial, the best first: its settings, its result's figure, `epochs done` and `status`."""
        import pandas as pd

        return pd.DataFrame(leaderboard_rows(self.trials)).set_index("trial")

    @property
    def best(self) -> Run[R]:
        """The trial with the best figure so far."""
        trials = self.trials
        for trial in trials:
            if trial.damage:
                raise Damaged(
                    f"Trial {trial.number} cannot be ranked, and may be the best. {trial.damage} To choose among the "
                    f"others, call {handle_of(trial.record['id'])}.delete()."
                )
            if trial.doubt:
                raise WorkbenchError(f"Trial {trial.number} cannot be ranked, and may be the best. {trial.doubt}")
        if len(metrics := sorted({name for trial in trials for name in trial.figure})) > 1:
            raise WorkbenchError(
                f"The trials are measured by {' and '.join(metrics)}, which cannot be ranked against each other. "
                f"Choose one from {self._handle}.runs, by the leaderboard."
            )
        if not (trials[0].run and trials[0].figure):
            raise WorkbenchError("No trial has a validation figure yet. See the leaderboard.")
        return trials[0].run

    def stop(self, *, wait: bool = True) -> Self:
        """End the sweep and its trials.

        wait: whether to return only once they have ended.

        >>> sweep.stop().status  # it had ended already
        'finished'
        """
        super().stop(wait=wait)
        for run in self._reachable_runs():
            run.stop(wait=wait)
        return self

    def result(self) -> R:
        """Wait, then give the best trial's model or value. If no trial got as far as one, this raises RunFailed.

        >>> sweep.result().settings["lr"]
        0.1
        """
        state = wait_with_bar(self._job)
        if "changes" in state.verdict and any(trial.figure for trial in self._trials()):
            return self._result(state)
        return super().result()

    def delete(self) -> None:
        """Stop and remove the sweep and its trials. Imported data and exports stay.

        >>> doomed = wb.sweep(graph, wb.Embedding(epochs=1), {"dim": [4]})
        >>> doomed.delete()
        >>> doomed in wb.runs()
        False
        """
        for run in self.stop()._reachable_runs() if self.path.exists() else ():
            run.delete()
        super().delete()

    def _reachable_runs(self) -> list[Run]:
        try:
            return self.runs
        except Damaged:
            return []

    def _records(self) -> Json:
        file = self._job.folder.trials
        is_due = self.progress.work.get("done") or file.exists() or spare_of(file).exists()
        return read_record(file) if is_due else {}

    def _trials(self) -> list[Trial]:
        records, choices = self._records(), self._job.request()["params"]["choices"]
        return [self._trial(number, choice, records.get(str(number), {})) for number, choice in enumerate(choices, 1)]

    def _trial(self, number: int, choice: Json, record: Json) -> Trial:
        if "id" not in record or not (path := self.path.parent / record["id"]).exists():
            return Trial(number, choice, record)
        try:
            return Trial(number, choice, record, self._open_trial(path))
        except WorkbenchError as error:
            return Trial(number, choice, record, damage=str(error))

    def _open_trial(self, path: Path) -> Run[R]:
        run = self._opened[path] = self._opened.get(path) or ModelRun(path)
        if run._job.request() and run.progress.best and not Checkpoints(run._job.folder.checkpoints).pointer():
            raise damaged(run._job.folder.checkpoints)
        return run

    @cached_property
    def _opened(self) -> dict[Path, Run[R]]:
        return {}

    @property
    def trials(self) -> list[Trial]:
        """All, the best first, each with its `number`, `title`, validation `figure` and, once started, its `run`."""
        return sorted(self._trials(), key=lambda trial: trial.merit, reverse=True)

    def _kept(self) -> str:
        return "Its trials are kept."

    @property
    def resources(self) -> Json:
        """The `memory`, `threads` and `device` of each trial."""
        return self._job.request()["params"]["each"]

    def _is_complete(self) -> bool:
        return not any(trial.is_owed for trial in self._trials())

    @property
    def remedy(self) -> Json | None:
        """As for any run. A finished sweep has one while any of its trials can be taken up again."""
        return remedy_for(self._trials()) if self.status == "finished" else super().remedy

    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        resources = Resources(memory, threads, changes.pop("device", params["each"]["device"]), on)
        for name in changes:
            raise SpecError(f"{name} cannot change when a sweep is resumed; only memory, threads, device and on can.")
        _ = self.family, self._records()  # without these, every trial would be refused or start afresh
        return request_for(calls.lead_sweep(), params, replace(resources, threads=threads or usual_threads(resources)))

    def _result(self, state: State) -> R:
        return self.best._result(state)
