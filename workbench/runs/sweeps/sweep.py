"""Start a sweep of a spec, and define the handle of any sweep.

A sweep is a run whose worker, the leader, starts other runs: one trial for each choice of settings from the grid.
"""

import itertools
import math
import random
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from workbench.data.dataset import Dataset
from workbench.errors import Damaged, InputError, SpecError, WorkbenchError, handle_of
from workbench.jobs import limits
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.cluster import Cluster, connect
from workbench.jobs.folder import Attempt
from workbench.jobs.job import Request, State
from workbench.jobs.remote import Call, R
from workbench.jobs.run import Run, checked_name
from workbench.jobs.steering import Ended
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
VALIDATION_SETTINGS = ("holdout", "split", "label")  # settings that say what a run is measured on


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
    data = family.data(data.path)
    seeded_spec, seed = _with_seed(spec or family.spec())
    choices = [_checked_choice(family, seeded_spec, choice, data) for choice in choices_in(grid, trials, seed)]
    _check_same_validation(choices)
    run_name = checked_name(name, f"sweep of {family.defaults(seeded_spec, data, None)._title()} on {data.name}")
    data = in_this_home(data)
    with new_run(family, "sweep", run_name, seeded_spec, spec or family.spec()) as job:
        given = seeded_spec._given()
        params: Json = {
            "graph": job.folder.refer_to(data.path),
            "family": family._stored_as.sweep,
            "settings": {key: value for key, value in given.items() if key not in grid and not callable(value)},
            "has_own_code": bool(seeded_spec._code()),
            "choices": choices,
            "stop_early": bool(stop_early),
        }
        job.start(request_for(calls.lead_sweep(), params, resources), on=resources.cluster)
    return Sweep(job.folder.path)


def _with_seed(spec: Spec[Trained]) -> tuple[Spec[Trained], int]:
    """Return the spec with a seed, and that seed, which all trials share. It is drawn now if the spec gives none."""
    seed = vars(spec).get("seed")
    if seed is None:
        seed = random_seed()
    changes = {"seed": seed} if hasattr(spec, "seed") else {}
    return replace(spec, **changes), seed


def default_threads(resources: Resources) -> int:
    """Return a trial's threads: one, or a whole worker's on a cluster with GPUs, since Dask does not schedule those."""
    return resources.cluster.threads if resources.cluster and resources.gpu else 1


def request_for(call: Call[None], params: Json, resources: Resources) -> Request:
    """Return the request for a sweep's leader. `resources` are those of each trial."""
    if resources.cluster:
        connect(resources.cluster.address).close()  # to fail now if the leader could not connect
    else:
        limits.warn_of_excess(resources.memory, stacklevel=4)  # the trials' own warnings reach only the sweep's log
    each = {"memory": resources.memory, "threads": resources.threads, "device": resources.device}
    return Request(call, {**params, "each": each}, leads=True, needs_process=True)


def choices_in(grid: object, trials: int | None, seed: int) -> list[Json]:
    """Return the settings of each trial: every combination in the grid, or `trials` of them drawn at random."""
    if not isinstance(grid, Mapping) or not grid:
        raise InputError('grid must give settings their values, as in {"dim": [50, 100], "lr": [0.1, 0.3]}.')
    lists = {}
    for name, values in grid.items():
        is_distribution = hasattr(values, "rvs")
        if not (trials and is_distribution):
            lists[name] = _as_list(name, values)

    combinations = math.prod(map(len, lists.values()))
    count = combinations if trials is None else whole_number("trials", trials, 1)
    has_distributions = len(lists) < len(grid)
    if not has_distributions:
        count = min(count, combinations)
    if count > MOST_TRIALS:
        raise InputError(f"That is {count:,} trials, and the limit is {MOST_TRIALS:,}. Pass a smaller trials=.")
    if trials is None:
        return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]

    rng = random.Random(seed)
    draw = rng.sample if count <= combinations else rng.choices
    return [_choice_at(index, grid, lists, rng) for index in draw(range(combinations), k=count)]


def _as_list(name: str, values: object) -> list[Any]:
    items = list(values) if isinstance(values, Iterable) and not isinstance(values, str | Mapping) else []
    if not items:
        raise InputError(f"grid[{name!r}] must be a list of values. A distribution needs trials= too.")
    return items


def _choice_at(index: int, grid: Mapping[str, Any], lists: dict[str, list[Any]], rng: random.Random) -> Json:
    """Return the combination of the lists' values that has this index, with a draw from each distribution."""
    choice = {}
    for name, values in grid.items():
        if name in lists:
            index, position = divmod(index, len(lists[name]))
            choice[name] = lists[name][position]
        else:
            choice[name] = values.rvs(random_state=rng.randrange(2**32))
    return choice


def _checked_choice(family: Family, spec: Spec[Any], choice: Json, data: Dataset) -> Json:
    """Check that the choice makes a spec whose runs can be compared, and return it in plain values."""
    trial = replace(spec, **choice)
    family.defaults(trial, data, None)._check_trial(data)
    if any(map(callable, choice.values())):
        raise SpecError("A network of your own can be the model of a sweep's spec, but not a value in its grid.")
    return {name: getattr(trial, name) for name in choice}


def _check_same_validation(choices: list[Json]) -> None:
    for name in VALIDATION_SETTINGS:
        if any(choice.get(name) != choices[0].get(name) for choice in choices):
            raise SpecError(
                f"With {name} in the grid, each trial would be measured on other validation data, so their metrics "
                f"could not be ranked. Give {name}= one value in the spec, and start a sweep or a run for each value."
            )


class Sweep(FamilyRun[R]):
    """A run of runs. Stopping, pausing, resuming or deleting it does the same to its trials.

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
        """A row for each trial, the best first: its settings, its result's metric, `epochs done` and `status`."""
        import pandas as pd

        return pd.DataFrame(leaderboard_rows(self.trials)).set_index("trial")

    @property
    def best(self) -> Run[R]:
        """The trial with the best metric so far."""
        trials = self.trials
        for trial in trials:
            if trial.damage:
                raise Damaged(
                    f"Trial {trial.number} cannot be ranked, and may be the best. {trial.damage} To choose among the "
                    f"others, call {handle_of(trial.record['id'])}.delete()."
                )
            if trial.doubt:
                raise WorkbenchError(f"Trial {trial.number} cannot be ranked, and may be the best. {trial.doubt}")
        metrics = sorted({name for trial in trials for name in trial.figure})
        if len(metrics) > 1:
            raise WorkbenchError(
                f"The trials are measured by {' and '.join(metrics)}, which cannot be ranked against each other. "
                f"Choose one from {self._handle}.runs, by the leaderboard."
            )
        if not (trials[0].run and trials[0].figure):
            raise WorkbenchError("No trial has a validation metric yet. See the leaderboard.")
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

    def pause(self) -> Self:
        """Hold the sweep's live trials, and start no others until `resume()`. If one cannot be held, all go on.

        >>> live = wb.sweep(graph, wb.Embedding(dim=8, epochs=10**6, patience=10**6), {"lr": [0.1]})
        >>> live.pause().status
        'paused'
        >>> live.delete()
        """
        super().pause()
        try:
            for run in self._live_runs():
                run._ask_to_pause()  # all at once, and also those that are still queued
            for run in self._live_runs():
                with suppress(Ended):
                    if not run.state.waits_for:
                        run.pause()
        except BaseException:
            self._go_on({})
            raise
        return self

    def stack(self) -> str:
        """Return the stacks of the trials that are at work, or else that of the process that leads them.

        >>> live = wb.sweep(graph, wb.Embedding(dim=8, epochs=10**6, patience=10**6), {"lr": [0.1]})
        >>> "Worker, process" in live.stack()
        True
        >>> live.delete()
        """
        stacks = []
        for run in self._live_runs():
            with suppress(WorkbenchError):  # it has just ended
                stacks += [f"Trial {run.name!r}: {run.stack()}"] if run.pid else []
        return "\n\n".join(stacks) or super().stack()

    def _live_runs(self) -> list[Run]:
        return [run for run in self._reachable_runs() if not run.state.is_over]

    def _attempt_to_evaluate(self, code: object) -> Attempt:
        raise WorkbenchError(f"A sweep has no variables of its own. Call eval on one of {self._handle}.runs.")

    def _go_on(self, changes: Json) -> None:
        if "lr" in changes:
            raise SpecError(f"lr cannot change for a whole sweep. Set it for one of {self._handle}.runs.")
        was_paused = self.status == "paused"
        super()._go_on(changes)
        for run in self._live_runs() if was_paused else ():
            run._go_on({})

    def result(self) -> R:
        """Wait, then give the best trial's model or value. If no trial got as far as one, this raises RunFailed.

        >>> sweep.result().settings["lr"]
        0.1
        """
        state = wait_with_bar(self._job)
        have_all_trials_failed = "changes" in state.verdict  # only the leader's own verdict has this key
        if have_all_trials_failed and any(trial.figure for trial in self._trials()):
            return self._result(state)
        return super().result()

    def delete(self) -> None:
        """Stop and remove the sweep and its trials. Imported data and exports stay.

        >>> doomed = wb.sweep(graph, wb.Embedding(epochs=1), {"dim": [4]})
        >>> doomed.delete()
        >>> doomed in wb.runs()
        False
        """
        if self.path.exists():
            self.stop()
            for run in self._reachable_runs():
                run.delete()
        super().delete()

    def _reachable_runs(self) -> list[Run]:
        """Return the trials' runs, or none if the sweep's own files are damaged."""
        try:
            return self.runs
        except Damaged:
            return []

    def _records(self) -> Json:
        """Return the leader's record of each trial that it has tried to start, by the trial's number as text."""
        file = self._job.folder.trials
        should_exist = self.progress.work.get("done") or file.exists() or spare_of(file).exists()
        return read_record(file) if should_exist else {}

    def _trials(self) -> list[Trial]:
        """Return all trials, in the order of their numbers."""
        records = self._records()
        choices = self._job.request()["params"]["choices"]
        return [self._trial(number, choice, records.get(str(number), {})) for number, choice in enumerate(choices, 1)]

    def _trial(self, number: int, choice: Json, record: Json) -> Trial:
        if "id" not in record:  # it has not started
            return Trial(number, choice, record)
        path = self.path.parent / record["id"]
        if not path.exists():  # it was deleted
            return Trial(number, choice, record)
        try:
            return Trial(number, choice, record, self._open_trial(path))
        except WorkbenchError as error:
            return Trial(number, choice, record, damage=str(error))

    def _open_trial(self, path: Path) -> Run[R]:
        """Return the trial's run, or raise if its request is damaged or its checkpoints are lost."""
        if path not in self._opened:
            self._opened[path] = ModelRun(path)
        run = self._opened[path]
        if run._job.request() and run.progress.best and not Checkpoints(run._job.folder.checkpoints).pointer():
            raise damaged(run._job.folder.checkpoints)
        return run

    @cached_property
    def _opened(self) -> dict[Path, Run[R]]:
        """A cache of the trials' handles, by folder."""
        return {}

    @property
    def trials(self) -> list[Trial]:
        """All, the best first, each with its `number`, `title`, validation `figure` and, once started, its `run`."""
        return sorted(self._trials(), key=lambda trial: trial.sort_key, reverse=True)

    def _describe_saved(self) -> str:
        return "Its trials are kept."

    @property
    def resources(self) -> Json:
        """The `memory`, `threads` and `device` of each trial."""
        return self._job.request()["params"]["each"]

    def _is_complete(self) -> bool:
        return not any(trial.needs_running for trial in self._trials())

    @property
    def remedy(self) -> Json | None:
        """As for any run. A finished sweep has one while any of its trials can be taken up again."""
        return super().remedy

    def _advised_changes(self) -> Json | None:
        return remedy_for(self._trials()) if self.status == "finished" else super()._advised_changes()

    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        resources = Resources(memory, threads, changes.pop("device", params["each"]["device"]), on)
        if changes:
            name = next(iter(changes))
            raise SpecError(f"{name} cannot change when a sweep is resumed; only memory, threads, device and on can.")
        # Raise now if either of these cannot be read, since every trial would be refused or start afresh.
        _ = self.family
        self._records()
        resources = replace(resources, threads=threads or default_threads(resources))
        return request_for(calls.lead_sweep(), params, resources)

    def _result(self, state: State) -> R:
        return self.best._result(state)
