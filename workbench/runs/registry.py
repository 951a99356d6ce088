"""List the runs in `WORKBENCH_HOME`, and find one again by its id or name, from any kernel."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.display import Displayable
from workbench.errors import Damaged, InputError, WorkbenchError, suggest
from workbench.functions.submitting import FunctionRun
from workbench.jobs.damaged_run import DamagedRun
from workbench.jobs.folder import JobFolder
from workbench.jobs.run import Run
from workbench.models.run import ModelRun
from workbench.runs.sweeps.function_sweep import FunctionSweep
from workbench.runs.sweeps.sweep import Sweep
from workbench.store import home
from workbench.store.damage import damaged

if TYPE_CHECKING:
    import pandas as pd

KINDS: dict[str, type[Run[Any]]] = {
    "train": ModelRun,
    "function": FunctionRun,
    "sweep": Sweep,
    "sweep_function": FunctionSweep,
}


class Runs(Displayable, list[Run]):
    """A list of runs, newest first, that displays as a browser."""

    def table(self) -> "pd.DataFrame":
        """A row for each run, by its id: name, status, findings, notes and size, one epoch's metrics, and settings."""
        from workbench.runs.table import table_of

        return table_of(self)

    def __repr__(self) -> str:
        sweeps = sweeps_by_trial(self)
        lines = []
        for run in self:
            line = repr(run).partition("\n")[0]
            if run.id in sweeps:
                line += f", in the sweep {sweeps[run.id].name!r}"
            lines.append(line)
        return "\n".join(lines) or f"No runs in {home.locate()}"


def sweeps_by_trial(among: list[Run]) -> dict[str, Sweep]:
    """Return the sweep that each trial belongs to, by the id of the trial's run."""
    sweeps: dict[str, Sweep] = {}
    for run in among:
        if isinstance(run, Sweep):
            with suppress(WorkbenchError):
                sweeps |= {record["id"]: run for record in run._records().values() if "id" in record}
    return sweeps


def open_run(path: Path) -> Run:
    """Return a handle of the right class for the run in this folder."""
    kind = JobFolder(path).read_manifest()["kind"]
    if kind not in KINDS:
        kind = kind.partition("_")[0]  # a family may add its name, as in "train_gnn"
    if kind not in KINDS:
        raise InputError(f"{path} holds a run of kind {kind!r}. Upgrade embedding-workbench to open it.")
    return KINDS[kind](path)


def runs() -> Runs:
    """Every run in `WORKBENCH_HOME`, newest first. One that is too damaged to open is listed as failed.

    Display the list for the run browser, or call its `table()` for a DataFrame with settings and metrics.

    >>> run in wb.runs(), wb.runs().table().loc[run.id, "status"]
    (True, 'finished')
    """
    listed = []
    for path in _run_folders():
        with suppress(InputError, OSError):  # it is of a later release, which `attach` says, or was deleted just now
            if run := _open_for_listing(JobFolder(path)):
                listed.append(run)
    return Runs(sorted(listed, key=lambda run: -run.created))


def _run_folders() -> Iterator[Path]:
    return (home.locate() / "runs").glob("[!.]*")


def _open_for_listing(folder: JobFolder) -> Run | None:
    """Open a run, even a damaged one. Return None for one that is still being created, and for what is no run."""
    if not folder.attempts():
        has_work = any(path.exists() for path in (folder.checkpoints, folder.result, folder.trials, folder.lock))
        return DamagedRun(folder.path, damaged(folder.attempt(1).request)) if has_work else None
    try:
        return open_run(folder.path)
    except Damaged as error:
        return DamagedRun(folder.path, error)


def attach(id_or_name: str) -> Run:
    """Find a run again, from any kernel.

    id_or_name: its id, or a name, which stands for the newest run of that name.

    >>> wb.attach(run.id) == run
    True
    """
    wanted = str(id_or_name)
    all_runs = runs()
    for run in all_runs:
        if run.id == wanted:
            return run
    for run in all_runs:
        if run.name == wanted:
            return run
    for path in _run_folders():
        if path.name == wanted:
            return open_run(path)  # it is not listed, and this raises the reason

    known = dict.fromkeys([*(run.name for run in all_runs), *(run.id for run in all_runs)])
    message = f"There is no run {wanted!r} in {home.locate()}. {suggest(wanted, known)}"
    damaged_runs = [run for run in all_runs if isinstance(run, DamagedRun)]  # these have lost their names
    if damaged_runs:
        message += f" It may be this one: {damaged_runs[0].diagnosis}"
    raise InputError(message)
