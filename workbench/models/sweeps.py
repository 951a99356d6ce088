"""`wb.sweep`: a run whose worker starts other runs, one for each choice of settings, and stops the poor ones."""

import itertools
import math
import random
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from workbench.embedding import planning
from workbench.embedding.spec import Embedding
from workbench.errors import Damaged, InputError, SpecError, WorkbenchError
from workbench.files import Json, read_record, spare_of
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.cluster import Cluster, connect
from workbench.jobs.job import Request, Standing, new_job
from workbench.model_run import ModelRun, Resources
from workbench.rules import Spec
from workbench.run import Run, checked_name, checked_threads
from workbench.trials import Trial, remedy_for
from workbench.units import parse_memory, whole_number

if TYPE_CHECKING:
    import pandas as pd

MOST_TRIALS = 1000


def sweep(
    data: Any,
    spec: Spec | None,
    grid: Mapping[str, Any],
    *,
    trials: int | None = None,
    stop_early: bool = True,
    name: str | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    device: str = "auto",
    on: Any = None,
) -> "Sweep":
    """Train `spec` with each combination of the values in `grid`, and return at once.

    grid: lists of values by setting, as in {"dim": [50, 100], "lr": [0.1, 0.3]}.
    trials: try only so many combinations, drawn at random. `grid` may then hold scipy.stats distributions too.
    stop_early: stop a trial that is below the median of the others after a quarter or half of its epochs.
    memory, threads, device: for each trial. With one thread, the default, as many run at once as there are.
    on: a dask.distributed.Client, to run the trials on its workers.
    """
    from workbench.training import checked_spec

    spec = checked_spec(data, spec)._suited_to(data._folder)
    spec = replace(spec, seed=random.SystemRandom().randrange(10**6)) if spec.seed is None else spec  # type: ignore[attr-defined,call-arg]
    cluster = None if on is None else Cluster(on)
    resources = Resources(parse_memory(memory), checked_threads(threads) or 1, device, cluster)
    choices = [_checked(spec, choice, data) for choice in _choices(grid, trials, vars(spec)["seed"])]
    with new_job(
        "runs", "sweep", checked_name(name, f"sweep of {spec._title()} on {data._folder.manifest['name']}")
    ) as job:
        if has_own_code := callable(own := vars(spec).get("model")):
            from workbench.functions import parcels

            parcels.pack(job.folder.inputs, {"model": own})
            parcels.note_origin(job.folder.inputs)
        settings = {key: value for key, value in spec._given().items() if key not in grid and not callable(value)}
        params: Json = {
            "graph": job.folder.refer_to(data._folder.path),
            "family": type(spec).__name__,
            "settings": settings,
        }
        params |= {"choices": choices, "stop_early": bool(stop_early), "has_own_code": has_own_code}
        job.start(_request(params, resources), on=cluster)
    return Sweep(job.folder.path)


def _request(params: Json, resources: Resources) -> Request:
    if resources.cluster:
        connect(resources.cluster.address).close()  # as its worker will have to
    each = {"memory": resources.memory, "threads": resources.threads, "device": resources.device}
    return Request({**params, "each": each}, leads=True)


def _choices(grid: object, trials: int | None, seed: int) -> list[Json]:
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
    for number in (
        rng.sample(range(combinations), count) if count <= combinations else rng.choices(range(combinations), k=count)
    ):
        choices.append(choice := {})
        for name, values in grid.items():
            if name in lists:
                number, place = divmod(number, len(lists[name]))
            choice[name] = lists[name][place] if name in lists else values.rvs(random_state=rng.randrange(2**32))
    return choices


def _checked(spec: Spec, choice: Json, data: Any) -> Json:
    """The choice in plain values, once it is known to make a spec whose runs can be compared."""
    trial = replace(spec, **choice)
    if (
        isinstance(trial, Embedding)
        and "valid" not in data.num_edges
        and not planning.complete(trial, data._folder).holdout
    ):
        raise SpecError(
            "Trials are compared on validation edges, and there are none. Set holdout=, or import with valid=."
        )
    if any(map(callable, choice.values())):
        raise SpecError("A network of your own can be the model of a sweep's spec, but not a value in its grid.")
    return {name: getattr(trial, name) for name in choice}


class Sweep(Run):
    """A run of runs. Stopping, resuming or deleting it does the same to its trials.

    Resuming takes up the trials that were stopped, died or were refused, but not those that diverged or were poor.
    """

    _subject = "The sweep"

    @property
    def runs(self) -> list[Run]:
        """The trials that have started, in that order."""
        return [trial.run for trial in self._trials() if trial.run]

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """A row for each trial, the best first: its settings, best validation figure, `epochs done` and `status`."""
        import pandas as pd

        return pd.DataFrame(self._rows()).set_index("trial")

    @property
    def best(self) -> Run:
        """The trial with the best validation figure so far."""
        trials = self._ranked()
        for trial in (trial for trial in trials if trial.damage):
            warnings.warn(f"Trial {trial.number} is left out. {trial.damage}", stacklevel=2)
        if not (trials[0].run and trials[0].figure):
            raise WorkbenchError("No trial has a validation figure yet. See the leaderboard.")
        return trials[0].run

    def stop(self) -> "Sweep":
        super().stop()
        for run in self._reachable_runs():
            run.stop()
        return self

    def result(self) -> Any:
        """Wait, then give the best trial's model. If no trial got as far as one, this raises RunFailed."""
        standing = wait_with_bar(self._job)
        if "changes" in standing.verdict and any(trial.figure for trial in self._trials()):
            return self._result(standing)
        return super().result()

    def delete(self) -> None:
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
        is_due = self._job.progress().work.get("done") or file.exists() or spare_of(file).exists()
        return read_record(file) if is_due else {}

    def _trials(self) -> list[Trial]:
        records, choices = self._records(), self._job.request()["params"]["choices"]
        return [self._trial(number, choice, records.get(str(number), {})) for number, choice in enumerate(choices, 1)]

    def _trial(self, number: int, choice: Json, record: Json) -> Trial:
        from workbench.registry import open_run

        if "id" not in record or not (path := self.path.parent / record["id"]).exists():
            return Trial(number, choice, record)
        try:
            run = self._opened[path] = self._opened.get(path) or open_run(path)
            run._job.request()
        except WorkbenchError as error:
            return Trial(number, choice, record, damage=str(error))
        return Trial(number, choice, record, cast(ModelRun, run))

    @cached_property
    def _opened(self) -> dict[Path, Run]:
        return {}

    def _ranked(self) -> list[Trial]:
        return sorted(self._trials(), key=lambda trial: -max(trial.figure.values(), default=-math.inf))

    def _leading(self, count: int) -> list[Trial]:
        """The best trials that have a run, in the order of their numbers."""
        return sorted([trial for trial in self._ranked() if trial.run][:count], key=lambda trial: trial.number)

    def _rows(self) -> list[Json]:
        trials = self._ranked()
        changed = dict.fromkeys(name for trial in trials for name in trial.changes)
        return [trial.row(changed) for trial in trials]

    def _kept(self) -> str:
        return "Its trials are kept."

    def _resources_given(self) -> Json:
        return self._job.request()["params"]["each"]

    def _is_complete(self) -> bool:
        return not any(trial.is_owed for trial in self._trials())

    def _remedy(self, standing: Standing) -> Json | None:
        if standing.status == "finished":
            return remedy_for(self._trials())
        return super()._remedy(standing)

    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        resources = Resources(memory, threads or 1, changes.pop("device", params["each"]["device"]), on)
        for name in changes:
            raise SpecError(f"{name} cannot change when a sweep is resumed; only memory, threads, device and on can.")
        self._records()  # without them, every trial would start afresh
        return _request(params, resources)

    def _result(self, standing: Standing) -> Any:
        return cast(ModelRun, self.best)._best_model()
