"""Find the runs of this home again, from any kernel."""

from contextlib import suppress
from pathlib import Path

from workbench import home
from workbench.display import Displayable
from workbench.embedding.training import TrainingRun
from workbench.errors import InputError, suggest
from workbench.functions.submitting import FunctionRun
from workbench.jobs.folder import JobFolder
from workbench.networks import NetworkRun
from workbench.run import Run
from workbench.sweeps import Sweep

KINDS: dict[str, type[Run]] = {
    "train": TrainingRun,
    "train_gnn": NetworkRun,
    "train_cnn": NetworkRun,
    "function": FunctionRun,
    "sweep": Sweep,
}


class Runs(Displayable, list[Run]):
    """A list of runs, newest first, that displays as a browser."""

    def __repr__(self) -> str:
        return "\n".join(repr(run).partition("\n")[0] for run in self) or f"No runs in {home.locate()}"


def open_run(path: Path) -> Run:
    kind = JobFolder(path).read_manifest()["kind"]
    if kind not in KINDS:
        raise InputError(f"{path} holds a run of kind {kind!r}. Upgrade embedding-workbench to open it.")
    return KINDS[kind](path)


def runs() -> Runs:
    """Every run in `WORKBENCH_HOME`, newest first."""
    found = []
    for path in (home.locate() / "runs").glob("[!.]*"):
        with suppress(InputError):  # `attach` says what is wrong with a run that cannot be opened
            if JobFolder(path).attempts():
                found.append(open_run(path))
    return Runs(sorted(found, key=lambda run: -run._job.manifest["created"]))


def attach(id_or_name: str) -> Run:
    """The run with this id, or the newest with this name."""
    wanted, everything = str(id_or_name), runs()
    for run in [*(run for run in everything if run.id == wanted), *everything]:
        if wanted in (run.id, run.name):
            return run
    for path in (home.locate() / "runs").glob("[!.]*"):
        if path.name == wanted:
            return open_run(path)
    known = dict.fromkeys([*(run.name for run in everything), *(run.id for run in everything)])
    raise InputError(f"There is no run {wanted!r} in {home.locate()}. {suggest(wanted, known)}")
