"""The job that unpickles a function's result before the kernel does, to see that it is safe and how large it is."""

import gc
import sys
from pathlib import Path

import psutil

from workbench.arrays.loading import open_npy
from workbench.functions import calls
from workbench.functions.notebook import parcels, receiving
from workbench.jobs import pickling, processes
from workbench.jobs.folder import Attempt


@calls.measure_results.implementation
def measure_results(folders: list[Path], search_path: list[str]) -> list[int]:
    sys.path[:] = dict.fromkeys([*search_path, *sys.path])
    return [_measure(folder) for folder in folders]


def _measure(folder: Path) -> int:
    """Return the bytes by which this process grows when it unpickles the result."""
    before = processes.memory_of([psutil.Process()])
    if folder == Attempt(folder.parent).changes:
        result = _load_parcel(folder, Attempt(folder.parent))
    elif folder.parent == Attempt(folder.parent.parent).snapshots:
        result = _load_parcel(folder, Attempt(folder.parent.parent))
    else:
        result = pickling.unpack(folder, mapped=True, lazy=open_npy)
    growth = processes.memory_of([psutil.Process()]) - before
    del result
    gc.collect()  # a finaliser can crash too
    return max(0, growth)


def _load_parcel(folder: Path, attempt: Attempt) -> object:
    namespace = {"__name__": "__main__"}
    originals = parcels.Originals()
    if attempt.job.cell_inputs.is_dir():
        _, originals = parcels.read_inputs(attempt.job.cell_inputs, namespace, mapped=True)
    return receiving.read_changes(folder, namespace, originals, mapped=True, is_for_notebook=False)
