"""`wb.sweep`: a run whose worker starts other runs, one for each choice of settings, and stops the poor ones."""

import itertools
import math
import random
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from workbench.embedding import planning
from workbench.embedding.spec import Embedding
from workbench.errors import InputError, SpecError, WorkbenchError
from workbench.files import Json, read_json
from workbench.jobs.cluster import Cluster, connect
from workbench.jobs.job import Request, Standing, new_job
from workbench.model_run import Resources
from workbench.rules import Spec
from workbench.run import Run, checked_name, checked_threads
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
    """A run of runs. Stopping, resuming or deleting it does the same to its trials."""

    _subject = "The sweep"

    @property
    def runs(self) -> list[Run]:
        """The trials that have started, in that order."""
        return [run for _, run in self._trials() if run]

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """A row for each trial, the best first: its settings, best validation figure, `epochs done` and `status`."""
        import pandas as pd

        return pd.DataFrame(self._rows()).set_index("trial")

    @property
    def best(self) -> Run:
        """The trial with the best validation figure so far."""
        for _, run in self._ranked():
            if run and _score(run) > -math.inf:
                return run
        raise WorkbenchError("No trial has a validation figure yet. See the leaderboard.")

    def stop(self) -> "Sweep":
        super().stop()
        for run in self.runs:
            run.stop()
        return self

    def delete(self) -> None:
        for run in self.stop().runs if self.path.exists() else ():
            run.delete()
        super().delete()

    def _trials(self) -> list[tuple[Json, Run | None]]:
        from workbench.registry import open_run

        records, trials = read_json(self._job.folder.trials), []
        for number, choice in enumerate(self._job.request()["params"]["choices"], 1):
            record, run = {"trial": number, "choice": choice, **records.get(str(number), {})}, None
            with suppress(InputError, KeyError):  # deleted, or not started
                run = self._opened[number] = self._opened.get(number) or open_run(self.path.parent / record["id"])
            trials.append((record, run if run and run.path.exists() else None))
        return trials

    @cached_property
    def _opened(self) -> dict[int, Run]:
        return {}

    def _ranked(self) -> list[tuple[Json, Run | None]]:
        return sorted(self._trials(), key=lambda pair: -_score(pair[1]) if pair[1] else math.inf)

    def _rows(self) -> list[Json]:
        rows = []
        for record, run in self._ranked():
            row = {"trial": record["trial"], **record["choice"]}
            status, note = (
                "failed" if "error" in record else "deleted" if "id" in record else "waiting",
                record.get("error", ""),
            )
            if run:
                progress, status = run._job.progress(), run.status
                row |= {progress.criterion: _score(run)} if _score(run) > -math.inf else {}
                row |= {"epochs done": progress.last_row.get("epoch", 0)}
                note = diagnosis.message.partition("\n")[0] if (diagnosis := run.diagnosis) else ""
            rows.append(
                {
                    **row,
                    "status": "stopped early" if record.get("is_poor") and status == "stopped" else status,
                    "note": note,
                }
            )
        return rows

    def _kept(self) -> str:
        return "Its trials are kept."

    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        each = params["each"]
        resources = Resources(
            memory or each["memory"], threads or each["threads"], changes.pop("device", each["device"]), on
        )
        for name in changes:
            raise SpecError(f"{name} cannot change when a sweep is resumed; only memory, threads, device and on can.")
        return _request(params, resources)

    def _result(self, standing: Standing) -> Any:
        return self.best._best_model()  # type: ignore[attr-defined]


def _score(run: Run) -> float:
    progress = run._job.progress()
    return progress.best.get(progress.criterion, -math.inf)
