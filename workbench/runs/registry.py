"""Find the runs of this home again, from any kernel."""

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
        """A row for each run, by its id: name, status, notes and size, then the metrics of one epoch, and settings."""
        from workbench.runs.table import table_of

        return table_of(self)

    def __repr__(self) -> str:
        sweeps = sweeps_by_trial(self)
        notes = {id_: f", in the sweep {sweep.name!r}" for id_, sweep in sweeps.items()}
        lines = (repr(run).partition("\n")[0] + notes.get(run.id, "") for run in self)
        return "\n".join(lines) or f"No runs in {home.locate()}"


def sweeps_by_trial(among: list[Run]) -> dict[str, Sweep]:
    """The sweep that each trial belongs to, by the trial's id."""
    found: dict[str, Sweep] = {}
    for sweep in (run for run in among if isinstance(run, Sweep)):
        with suppress(WorkbenchError):
            found |= {record["id"]: sweep for record in sweep._records().values() if "id" in record}
    return found


def open_run(path: Path) -> Run:
    kind = JobFolder(path).read_manifest()["kind"]
    kind = kind if kind in KINDS else kind.partition("_")[0]  # a family may add its name
    if kind not in KINDS:
        raise InputError(f"{path} holds a run of kind {kind!r}. Upgrade embedding-workbench to open it.")
    return KINDS[kind](path)


def runs() -> Runs:
    """Every run in `WORKBENCH_HOME`, newest first. One that is too damaged to open is listed as failed.

    Display the list for the run browser, or call its `table()` for a DataFrame with settings and metrics.

    >>> run in wb.runs(), wb.runs().table().loc[run.id, "status"]
    (True, 'finished')
    """
    found = []
    for path in (home.locate() / "runs").glob("[!.]*"):
        with suppress(InputError, OSError):  # of a later release, which `attach` says; or deleted just now
            if run := _listed(JobFolder(path)):
                found.append(run)
    return Runs(sorted(found, key=lambda run: -run.created))


def _listed(folder: JobFolder) -> Run | None:
    """None for a run that is still being created, and for what is no run at all."""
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
    wanted, everything = str(id_or_name), runs()
    for run in [*(run for run in everything if run.id == wanted), *everything]:
        if wanted in (run.id, run.name):
            return run
    for path in (home.locate() / "runs").glob("[!.]*"):
        if path.name == wanted:
            return open_run(path)
    known = dict.fromkeys([*(run.name for run in everything), *(run.id for run in everything)])
    nameless = (f" It may be this one: {run.diagnosis}" for run in everything if isinstance(run, DamagedRun))
    raise InputError(f"There is no run {wanted!r} in {home.locate()}. {suggest(wanted, known)}{next(nameless, '')}")
