"""`wb.sweep`, which searches the settings of a spec or the arguments of a function."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from workbench.data.dataset import Dataset
from workbench.errors import InputError, SpecError
from workbench.functions.script import Script
from workbench.graphs.edge_lists import read_edges
from workbench.graphs.pyg import is_pyg
from workbench.jobs.cluster import Cluster
from workbench.jobs.run import checked_threads
from workbench.models.run import Resources
from workbench.models.spec import Spec, Trained
from workbench.runs.sweeps import function_sweep
from workbench.runs.sweeps import sweep as spec_sweep
from workbench.store.files import Json, PathLike
from workbench.units import parse_memory


def sweep(
    data: Dataset | Callable[..., Any] | PathLike,
    spec: Spec[Trained] | Sequence[object] | None = None,
    grid: Mapping[str, Any] | None = None,
    *,
    trials: int | None = None,
    stop_early: bool = False,
    name: str | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    device: str = "auto",
    on: Any = None,
    minimize: str | None = None,
    maximize: str | None = None,
    cwd: PathLike | None = None,
    env: Mapping[str, object] | None = None,
) -> "spec_sweep.Sweep[Trained]":
    """Train `spec`, or run your function or script, with each combination of the values in `grid`, and return at once.

    data, spec, name: as in `train`. Or a function in place of both, which each trial calls with its choice. Or a
        script's path, and then perhaps a list of the arguments that all its trials share.
    grid: lists of values by setting or argument, as in {"dim": [50, 100], "lr": [0.1, 0.3]}. A script's are by flag:
        "--lr" gives `--lr 0.1`, and "--lr=" gives `--lr=0.1`. True gives the bare flag, and False leaves it out.
    trials: try only so many combinations, drawn at random. `grid` may then hold scipy.stats distributions too.
    stop_early: stop a trial that is below the median of the others after a quarter or half of its epochs. That saves
        time, and may stop a slow starter that would have won.
    memory, device: for each trial. A GPU takes one trial of a spec at a time.
    threads: for each trial, and as many run at once as fit. By default a spec's trials take one. A function's run one
        after another unless you give this, since they share a working directory and could overwrite each other's files.
    on: a dask.distributed.Client, to run the trials on its workers.
    minimize, maximize: for a function, a key of the dict that it returns, or a metric whose last value counts. For
        a script, a metric that it prints or reports.
    cwd, env: for a script, as in `submit`.

    >>> wb.sweep(graph, wb.Embedding(epochs=1), {"dim": [4, 8]}).wait().leaderboard["status"].tolist()
    ['finished', 'finished']
    >>> wb.sweep(lambda x: {"loss": abs(x - 2)}, grid={"x": [1, 2]}, minimize="loss").wait().best.settings["x"]
    2
    """
    per_trial = Resources(parse_memory(memory), checked_threads(threads), device, None if on is None else Cluster(on))
    if isinstance(spec, Mapping) and grid is None:  # as in sweep(fn, grid)
        grid = spec
        spec = None
    goals = {"minimize": minimize, "maximize": maximize}
    if isinstance(data, str | os.PathLike):
        script = _script_to_sweep(data, spec, device, cwd, env)
        return function_sweep.start_sweep(script, grid, goals, trials, stop_early, name, per_trial)
    if cwd is not None or env is not None:
        raise InputError(
            "cwd= and env= are for a script. Give a function its own in the grid or with functools.partial."
        )
    data = read_edges(data) if is_pyg(data) else data
    if not callable(data):
        if minimize or maximize:
            raise SpecError("minimize= and maximize= are for a function. A spec has its own validation metric.")
        per_trial = replace(per_trial, threads=per_trial.threads or spec_sweep.default_threads(per_trial))
        return spec_sweep.start_sweep(data, cast(Any, spec), grid, trials, stop_early, name, per_trial)

    keywords = {"trials": trials, "stop_early": stop_early or None, "name": name, "memory": memory, "threads": threads}
    _refuse_shared_keywords(data, grid, {**keywords, "on": on, **goals})
    if spec is not None or device != "auto":
        raise SpecError("A function takes no spec or device=. Fix its other arguments with functools.partial.")
    return function_sweep.start_sweep(data, grid, goals, trials, stop_early, name, per_trial)


def _script_to_sweep(path: PathLike, shared_arguments: object, device: str, cwd: object, env: object) -> Script:
    if isinstance(shared_arguments, Spec):
        raise InputError("To sweep a spec, pass data from a reader such as wb.read_edges. A path is a script's.")
    if not isinstance(shared_arguments, list | tuple | None):
        raise InputError('Give the arguments that all trials share as a list: sweep("train.py", ["--epochs", 3], ...).')
    if device != "auto":
        raise SpecError("A script takes no device=. Give it its own flag, or CUDA_VISIBLE_DEVICES in env=.")
    return Script(path, shared_arguments or (), cwd, env)


def _refuse_shared_keywords(fn: Callable[..., Any], grid: object, keywords: Json) -> None:
    """Refuse any of sweep's keywords that the function has too, unless the grid or a partial gives it a value."""
    try:
        parameters = inspect.signature(fn).parameters
    except ValueError:  # some built-in functions have no signature
        return
    bound = set(getattr(fn, "keywords", ()))
    if isinstance(grid, Mapping):
        bound.update(grid)
    for key, value in keywords.items():
        if value is not None and key in parameters and key not in bound:
            raise InputError(
                f"{key}= is a keyword of both sweep and the function, so it is unclear which one is meant. Give the "
                f'function its value in the grid, as in "{key}": [value]. Then {key}= goes to sweep.'
            )
