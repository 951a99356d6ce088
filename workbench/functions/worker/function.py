"""The job that calls a user's function."""

import asyncio
import inspect
import linecache
import os
import sys
from contextlib import suppress
from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any

import cloudpickle

from workbench.checksums import checked, seal
from workbench.files import remove, replacing
from workbench.functions import calls
from workbench.functions.reporting import CHECKPOINT_VARIABLE
from workbench.jobs import pickling
from workbench.jobs.context import this_job


@calls.call_function.implementation
def call_function() -> None:
    context = this_job()
    params, folder = context.params, context.folder
    with suppress(OSError):  # it may be gone by the time of a resume
        os.chdir(params["cwd"])
    sys.path[:] = dict.fromkeys([*params["path"], *sys.path])
    sys.argv[1:] = []
    os.environ[CHECKPOINT_VARIABLE] = str(folder.user_checkpoints)
    for name, lines in params["sources"].items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    send_cell_code_by_value()
    if context.attempt.number == 1:  # here, so that `submit` need not wait for it
        seal(checked(folder.inputs))
    inputs = pickling.unpack(folder.inputs, mapped=True)
    context.phase("running")
    args, kwargs = [inputs[name] for name in params["args"]], {name: inputs[name] for name in params["kwargs"]}
    value = inputs["the function"](*args, **kwargs)
    if inspect.iscoroutine(value):
        value = asyncio.run(value)
    context.phase("sending the result")
    remove(folder.result)
    with replacing(folder.result, durable=True) as staged:
        pickling.pack(staged, {"the result": value}, lazily=True)
        seal(staged)


def send_cell_code_by_value() -> None:
    """Let spawned children, such as a DataLoader's, receive classes and functions that no module holds."""
    ForkingPickler.reducer_override = _reduce_cell_code  # type: ignore[method-assign,assignment]


def _reduce_cell_code(_: ForkingPickler, value: object) -> Any:
    if isinstance(value, type | FunctionType) and (value.__module__ == "__main__" or "<" in value.__qualname__):
        return _rebuild, (cloudpickle.dumps(value),)
    return NotImplemented


def _rebuild(pickled: bytes) -> object:
    send_cell_code_by_value()  # the child may send instances back
    return cloudpickle.loads(pickled)
