"""Tell the user what a resume may overwrite, since it runs their code again from the top."""

from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

from workbench.functions import variables, written_files
from workbench.jobs.folder import JobFolder
from workbench.jobs.run import Run
from workbench.store.files import read_json

MOST_NAMED = 4
MOST_LOOKED_AT = 1000  # files, of which the largest are named, since those are likely to be checkpoints


def files_in_words(folders: Iterable[JobFolder]) -> str:
    """Name the files that these runs may overwrite, as in "out/ckpt.pt, log.txt", or return "" if there are none."""
    return _largest_in_words({folder.path: written_files.overwritable(folder) for folder in folders})


def note_on_lost_files(folder: JobFolder) -> str:
    """Return a sentence on the files of a sweep's trial that are no longer its own, or "" if there are none."""
    files = _largest_in_words({folder.path: written_files.written_over(folder)})
    return f"Overwritten since it ended: {files}. Have each trial save under a name of its own." if files else ""


def _largest_in_words(files_by_run: Mapping[Path, Iterable[Path]]) -> str:
    sizes: dict[str, int] = {}
    for run, files in files_by_run.items():
        cwd = read_json(JobFolder(run).attempt(1).request).get("params", {}).get("cwd", run)
        for path in islice(files, MOST_LOOKED_AT):
            name = path.relative_to(cwd) if path.is_relative_to(cwd) else path
            sizes[str(name)] = _size_of(path)
    names = sorted(sizes, key=lambda name: (-sizes[name], name))
    return ", ".join(names[:MOST_NAMED]) + (" and more" if len(names) > MOST_NAMED else "")


def would_lose_model(run: Run) -> bool:
    """Return whether the run has a model among its variables, and nothing in `checkpoint_dir` to continue from."""
    state = run.state
    if not state.is_over or state.status == "finished" or any(run._job.folder.user_checkpoints.glob("*")):
        return False
    stored = variables.find(state)
    return bool(stored and (stored.snapshot or variables.index_of(stored.attempt).get("has_model")))


def warning_for_model(run: Run) -> str:
    """Return sentences on how to keep the model that resuming would lose, or "" if it would lose none."""
    if not would_lose_model(run):
        return ""
    return (
        "Resuming does not continue from its variables, and replaces them. To keep the model that it has trained, "
        f"first run `kept = {run._handle}.variables()`."
    )


def warning_for(folder: JobFolder, handle: str, *, is_script: bool) -> str:
    """Return sentences on what resuming this run may overwrite and how to avoid that, or "" if nothing is at risk."""
    files = files_in_words([folder])
    if files:
        danger = f"Resuming starts it from the top, so it may overwrite what it saved: {files} (see {handle}.files())."
    elif is_script and written_files.has_gaps(folder):
        danger = "Resuming starts it from the top, so it may overwrite any files that it saved."
    else:
        return ""
    if not is_script:
        return f"{danger} Unless it continues from them, copy them away first."
    return (
        f"{danger} Unless it continues from them by itself, copy them away first, or give it a whole new command line "
        f"with its own flag for continuing, as {handle}.resume(argv=[...])."
    )


def warning_after_stop(run: Run) -> str:
    """Return what a view says of a stopped run, which has no diagnosis to say it."""
    return run._redactor.output(run._overwrite_warning()) if run.status == "stopped" else ""


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
