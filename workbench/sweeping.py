"""`wb.sweep`, which searches the settings of a spec or the arguments of a function."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from workbench.data.dataset import Dataset
from workbench.errors import InputError, SpecError
from workbench.functions import sweeps as of_functions
from workbench.jobs.cluster import Cluster
from workbench.jobs.run import checked_threads
from workbench.models import sweeps as of_specs
from workbench.models.run import Resources
from workbench.models.spec import Spec, Trained
from workbench.units import parse_memory


def sweep(
    data: Dataset | Callable[..., Any],
    spec: Spec[Trained] | None = None,
    grid: Mapping[str, Any] | None = None,
    *,
    trials: int | None = None,
    stop_early: bool = True,
    name: str | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    device: str = "auto",
    on: Any = None,
    minimize: str | None = None,
    maximize: str | None = None,
) -> "of_specs.Sweep[Trained]":
    """Train `spec`, or call a function, with each combination of the values in `grid`, and return at once.

    data, spec, name: as in `train`. Or a function in place of both, which each trial calls with its choice.
    grid: lists of values by setting or argument, as in {"dim": [50, 100], "lr": [0.1, 0.3]}.
    trials: try only so many combinations, drawn at random. `grid` may then hold scipy.stats distributions too.
    stop_early: stop a trial that is below the median of the others after a quarter or half of its epochs.
    memory, threads, device: for each trial. With one thread, the default, as many run at once as there are.
    on: a dask.distributed.Client, to run the trials on its workers.
    minimize, maximize: for a function, the metric that it prints or reports, or a key of the dict that it returns.

    >>> wb.sweep(graph, wb.Embedding(epochs=1), {"dim": [4, 8]}).wait().leaderboard["status"].tolist()
    ['finished', 'finished']
    >>> wb.sweep(lambda x: {"loss": abs(x - 2)}, grid={"x": [1, 2]}, minimize="loss").wait().best.settings["x"]
    2
    """
    if isinstance(data, str | os.PathLike):
        raise InputError("sweep takes data from a reader such as wb.read_edges, or a function, and got a path.")
    each = Resources(parse_memory(memory), checked_threads(threads) or 1, device, None if on is None else Cluster(on))
    if isinstance(spec, Mapping) and grid is None:
        spec, grid = None, spec
    if not callable(data):
        if minimize or maximize:
            raise SpecError("minimize= and maximize= are for a function. A spec has its own validation figure.")
        return of_specs.start_sweep(data, spec, grid, trials, stop_early, name, each)
    if spec is not None or device != "auto":
        raise SpecError("A function takes no spec or device=. Fix its other arguments with functools.partial.")
    goals = {"minimize": minimize, "maximize": maximize}
    return of_functions.start_sweep(data, grid, goals, trials, stop_early, name, each)
