"""The job that calls a user's function."""

import atexit
import inspect
import os
import threading
from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import Any

from workbench.functions import calls, snapshots
from workbench.functions.notebook import stored_cell
from workbench.functions.notebook.cell import Cell
from workbench.functions.reporting import CHECKPOINT_VARIABLE
from workbench.functions.script import Script
from workbench.functions.worker import children, environment, post_mortem, pulse, returning, script, steps, writes
from workbench.functions.worker.cell import CellSession
from workbench.functions.worker.curves.recorder import numbers_in
from workbench.functions.worker.curves.streams import parsing_output
from workbench.functions.worker.snapshots.saving import Snapshots
from workbench.functions.worker.steering import Steering
from workbench.functions.worker.watching import watcher
from workbench.jobs import pickling
from workbench.jobs.context import Context, Diverged, Exited, this_job
from workbench.jobs.redaction import secrets_in, secrets_in_command_line
from workbench.jobs.worker import watchdog
from workbench.store.checksums import checked, seal
from workbench.store.files import Json

MOST_RETURNED = 200  # numbers that tables and sweeps can show


@calls.call_function.implementation
def call_function() -> None:
    context = this_job()
    params = context.params
    inputs = _load_inputs(context)
    fn = inputs["the function"]
    args = [inputs[name] for name in params["args"]]
    kwargs = {name: inputs[name] for name in params["kwargs"]}
    if isinstance(fn, Script):
        environment.act_as_a_script()
        script.set_up(context, fn)
    else:  # a script's children import it again, as they would anywhere
        children.send_notebook_code()
    is_watched = os.environ.get("WORKBENCH_WATCH") != "0"
    if is_watched:
        writes.record(context.attempt)
    session = CellSession(context, fn) if isinstance(fn, Cell) else None
    if isinstance(fn, Script):
        context.secrets += secrets_in_command_line(fn.argv)
    else:
        context.secrets += secrets_in(session.namespace if session else inputs)

    steering = Steering(context, is_watched)
    if is_watched:
        steps.watch(Snapshots(context, session), steering)
    pulse.start(context.attempt)
    context.phase("running")
    try:
        value = _call_capturing_output(context, fn, args, kwargs)
        context.attempt.storing.touch()
        context.phase("sending the result")
        if session:
            session.store_changes()
    except (Exception, Diverged, KeyboardInterrupt, SystemExit, Exited) as error:
        context.post_mortem = partial(_store_variables, context, session, error)
        context.secrets += post_mortem.secrets_at(error)
        raise

    _emit_returned_numbers(context, session.outputs() if session else value)
    returning.write_result(context, value)
    if isinstance(fn, stored_cell.Cell):
        post_mortem.store_globals(context, left_out=value or ())
    if isinstance(fn, Script):
        script.store_variables(context)
    for attempt in context.folder.attempts():
        snapshots.discard(attempt)
    context.attempt.storing.unlink()

    context.phase("waiting for its child processes and exit handlers")
    atexit._run_exitfuncs()  # multiprocessing's joins the children that are no daemons
    context.phase("ending")


def _store_variables(context: Context, session: CellSession | None, error: BaseException) -> None:
    """Store the variables of code that an exception or a stop has ended."""
    context.phase("storing its variables")
    try:
        if session:
            session.store_changes()
    finally:
        post_mortem.after_failure(context, error, session.namespace if session else None)


def _load_inputs(context: Context) -> Json:
    """Set this process up like the kernel, and then unpickle the function and its arguments."""
    folder = context.folder
    environment.watch_libraries()
    environment.act_as_a_notebook()  # before unpickling imports the libraries that ask
    os.environ[CHECKPOINT_VARIABLE] = str(folder.user_checkpoints)
    environment.copy_kernels_setup(context)
    if context.attempt.number == 1:  # the checksums are written here, so that `submit` need not wait for them
        seal(checked(folder.inputs))
    return pickling.unpack(folder.inputs, mapped=True)


def _call_capturing_output(context: Context, fn: Any, args: list[Any], kwargs: Json) -> Any:
    with parsing_output(), watcher.watching(context):
        try:
            value = _run_to_its_end(context, fn, args, kwargs)
        finally:
            environment.show_open_figures()
    return value


def _run_to_its_end(context: Context, fn: Any, args: list[Any], kwargs: Json) -> Any:
    try:
        value = _call(fn, args, kwargs)
        _wait_for_threads(context)
    finally:
        watchdog.disarm_signal_handlers()
    return value


def _call(fn: Any, args: list[Any], kwargs: Json) -> Any:
    """Return the function's value, which is None if it ends with `sys.exit(0)`."""
    try:
        value = fn(*args, **kwargs)
        if inspect.iscoroutine(value):
            import asyncio

            value = asyncio.run(value)
    except SystemExit as ending:
        if ending.code not in (0, None):
            raise
        return None
    return value


def _wait_for_threads(context: Context) -> None:
    """Wait as Python does before it exits: executors finish their tasks, and threads that are no daemons are joined."""
    others = [thread for thread in threading.enumerate() if not thread.daemon and thread != threading.main_thread()]
    try:
        if others:
            context.phase(f"waiting for its threads to end: {', '.join(thread.name for thread in others[:3])}")
        threading._shutdown()  # type: ignore[attr-defined]
    except KeyboardInterrupt:
        if not context.attempt.stop.exists():  # after a stop, the value is kept
            raise


def _emit_returned_numbers(context: Context, value: Any) -> None:
    """Put the numbers in the result into an event, so that tables and sweeps need not unpickle it."""
    parts = dict(islice(value.items(), MOST_RETURNED)) if isinstance(value, Mapping) else {"result": value}
    numbers = numbers_in({name: part for name, part in parts.items() if not isinstance(part, str | bytes)})
    if numbers:
        context.emit("returned", numbers={name[:100]: number for name, number in numbers.items()})
