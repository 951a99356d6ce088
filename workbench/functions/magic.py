"""The `%%worker` cell magic."""

import argparse
import shlex
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from workbench.display import in_notebook, views
from workbench.errors import InputError, RunFailed, handle_of
from workbench.store.files import read_json

USAGE = "Use %%worker [-i NAME]... [-o NAME]... [--memory 2GB] [--threads N] [--name TEXT]"


def worker(line: str, cell: str) -> None:
    """Run this cell in a worker: `%%worker -i x -o y --memory 2GB`.

    -i names the variables that go in, and -o those that come out. Each may be repeated, or list several.
    What the kernel has imported is available too. Interrupting leaves the run going.
    """
    from IPython import get_ipython

    from workbench.functions import echo, random_states
    from workbench.functions.notebook_cell import Cell
    from workbench.functions.submitting import start

    options, namespace = _parse(line), get_ipython().user_ns
    for name in options.inputs:
        if name not in namespace:
            raise InputError(f"-i names {name}, and there is no such variable. Run the cell that defines it first.")
    inputs = {name: namespace[name] for name in options.inputs}
    run = start(Cell(cell, options.outputs, namespace), {}, inputs, options.name, options.memory, options.threads)
    if not in_notebook():
        print(repr(run))
    try:
        with views().shown_above_echo(run) if in_notebook() else nullcontext():
            echo.follow(run._job, with_traceback=False)
        returned = run.result()
    except KeyboardInterrupt:
        print(f'The run goes on. For its variables: globals().update(wb.attach("{run.id}").result())', file=sys.stderr)
        raise
    except RunFailed as error:  # IPython would list our frames and the whole cell ahead of the user's traceback
        error._render_traceback_ = lambda text=f"RunFailed: {error}": [text]  # type: ignore[attr-defined]
        raise
    notes = list(_notes(run, options.outputs, returned, namespace))
    namespace.update(returned)
    for module in (drawn := read_json(run.state.attempt.random_states)):
        random_states.restore(drawn, sys.modules[module])
    for note in notes:
        print(note, file=sys.stderr)


def _notes(run: Any, asked: list[str], returned: dict[str, Any], namespace: dict[str, Any]) -> Iterator[str]:
    """What would otherwise make the next cell go wrong in silence."""
    from workbench.functions import shared_parameters, variables

    if run.status == "stopped":
        yield "The cell was stopped before its end, and its variables are as they were then."
    if tied := [name for name in returned if name not in asked]:
        yield f"{', '.join(tied)} came back too, since that holds the same weights as what -o names."
    optimizer = getattr(sys.modules.get("torch.optim"), "Optimizer", ())
    replaced = set().union(
        *(shared_parameters.trainable_parts(namespace[name]) for name in returned if name in namespace)
    )
    for name, value in namespace.items():
        is_left = isinstance(value, optimizer) and name not in returned and name[0] != "_"
        if is_left and not replaced.isdisjoint(shared_parameters.trainable_parts(value)):
            yield f"{name} still has the weights from before this cell, so it no longer trains them. Make it again."
    if kept := [name for names in variables.index_of(run.state.attempt).get("stored", {}).values() for name in names]:
        yield (
            f"{', '.join(kept)} stayed in the worker, since -o does not name that. To have it here as the cell left "
            f"it: globals().update({handle_of(run.id)}.variables())"
        )


def _parse(line: str) -> Any:
    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> Any:
            raise InputError(f"{message}. {USAGE}.")

    parser = Parser(add_help=False)
    for flag, long_flag, name in (("-i", "--input", "inputs"), ("-o", "--output", "outputs")):
        parser.add_argument(flag, long_flag, dest=name, nargs="+", action="extend", default=[])
    parser.add_argument("--memory", type=lambda text: int(text) if text.isdigit() else text)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--name", default="cell")
    options = parser.parse_args(shlex.split(line, comments=True))
    for role in ("inputs", "outputs"):
        names = [name for group in getattr(options, role) for name in group.split(",") if name]
        for name in names:
            if not name.isidentifier():
                parser.error(f"{name!r} is not the name of a variable")
        setattr(options, role, names)
    return options
