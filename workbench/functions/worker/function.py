"""The job that calls a user's function."""

import atexit
import inspect
import os
import threading
from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import Any

from workbench.functions import calls
from workbench.functions.notebook_cell import Cell
from workbench.functions.reporting import CHECKPOINT_VARIABLE
from workbench.functions.script import Script
from workbench.functions.worker import environment, post_mortem
from workbench.functions.worker.cell import Visit
from workbench.functions.worker.curves.recorder import numbers_in
from workbench.functions.worker.curves.streams import reading_output
from workbench.jobs import pickling
from workbench.jobs.context import Context, Diverged, this_job
from workbench.jobs.redaction import secrets_in, secrets_in_command_line
from workbench.jobs.worker import watchdog
from workbench.store.checksums import checked, seal
from workbench.store.files import Json, remove, replacing

MOST_RETURNED = 200  # numbers that tables and sweeps can show


@calls.call_function.implementation
def call_function() -> None:
    context = this_job()
    params, folder = context.params, context.folder
    environment.enter_kernels_place(params)
    environment.watch_libraries()
    os.environ[CHECKPOINT_VARIABLE] = str(folder.user_checkpoints)
    if context.attempt.number == 1:  # here, so that `submit` need not wait for it
        seal(checked(folder.inputs))
    inputs = pickling.unpack(folder.inputs, mapped=True)
    fn, kwargs = inputs["the function"], {name: inputs[name] for name in params["kwargs"]}
    if not isinstance(fn, Script):  # whose children import it again, as they would anywhere
        environment.send_cell_code_by_value()
    visit = Visit(context, fn, kwargs) if isinstance(fn, Cell) else None
    context.secrets += secrets_in_command_line(fn.argv) if isinstance(fn, Script) else secrets_in(inputs)
    context.phase("running")
    try:
        value = _call(context, fn, [inputs[name] for name in params["args"]], kwargs)
    except (Exception, Diverged) as error:
        context.post_mortem = partial(post_mortem.after_failure, context, error)
        context.secrets += post_mortem.secrets_at(error)
        raise
    context.phase("sending the result")
    value = visit.end(value) if visit else value
    _note_numbers(context, value)
    remove(folder.result)
    with replacing(folder.result, durable=True) as staged:
        try:
            pickling.pack(staged, {"the result": value}, lazily=True)
        except Exception:
            parts = {str(key): part for key, part in value.items()} if type(value) is dict else {}
            parts = {f"result[{i}]": part for i, part in enumerate(value)} if type(value) is tuple else parts
            context.post_mortem = partial(post_mortem.store, context, parts, []) if 0 < len(parts) < 100 else None
            raise
        seal(staged)
    context.phase("waiting for its child processes and exit handlers")
    atexit._run_exitfuncs()  # multiprocessing's joins the children that are no daemons
    context.phase("ending")


def _call(context: Context, fn: Any, args: list[Any], kwargs: Json) -> Any:
    with reading_output():
        try:
            value = _run_to_its_end(context, fn, args, kwargs)
        except Exception:
            environment.show_open_figures()
            raise
        environment.show_open_figures()
    return value


def _run_to_its_end(context: Context, fn: Any, args: list[Any], kwargs: Json) -> Any:
    try:
        if inspect.iscoroutine(value := fn(*args, **kwargs)):
            import asyncio

            value = asyncio.run(value)
        _wait_for_threads(context)
    finally:
        watchdog.disarm_signal_handlers()
    return value


def _wait_for_threads(context: Context) -> None:
    """As Python does before it exits: executors finish their tasks, and threads that are no daemons are joined."""
    others = [thread for thread in threading.enumerate() if not thread.daemon and thread != threading.main_thread()]
    try:
        if others:
            context.phase(f"waiting for its threads to end: {', '.join(thread.name for thread in others[:3])}")
        threading._shutdown()  # type: ignore[attr-defined]
    except KeyboardInterrupt:
        if not context.attempt.stop.exists():  # after a stop, the value is kept
            raise


def _note_numbers(context: Context, value: Any) -> None:
    named = dict(islice(value.items(), MOST_RETURNED)) if isinstance(value, Mapping) else {"result": value}
    if numbers := numbers_in({name: own for name, own in named.items() if not isinstance(own, str | bytes)}):
        context.emit("returned", numbers={name[:100]: number for name, number in numbers.items()})
