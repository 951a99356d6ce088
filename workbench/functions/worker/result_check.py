"""The job that unpickles a function's result before the kernel does, to see that it is safe and how large it is."""

import gc
import sys
from pathlib import Path

import psutil

from workbench.files import Json
from workbench.functions import parcels
from workbench.jobs import processes
from workbench.jobs.context import Context


def work(context: Context) -> Json:
    sys.path[:] = dict.fromkeys([*context.params["path"], *sys.path])
    before = processes.memory_of([psutil.Process()])
    result = parcels.unpack(Path(context.params["folder"]), mapped=True)
    growth = processes.memory_of([psutil.Process()]) - before
    del result
    gc.collect()  # a finaliser can crash too
    return {"bytes": max(0, growth)}
