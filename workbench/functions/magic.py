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

    options = _parse_options(line)
    namespace = get_ipython().user_ns
    for name in options.inputs:
        if name not in namespace:
            raise InputError(f"-i names {name}, and there is no such variable. Run the cell that defines it first.")
    inputs = {name: namespace[name] for name in options.inputs}
    run = start(Cell(cell, options.outputs, namespace), {}, inputs, options.name, options.memory, options.threads)
    if not in_notebook():
        print(repr(run))
    try:
        with views().show_cell_dashboard(run) if in_notebook() else nullcontext():
            echo.follow(run._job, with_traceback=False)
        returned = run.result()
    except KeyboardInterrupt:
        print(f'The run goes on. For its variables: globals().update(wb.attach("{run.id}").result())', file=sys.stderr)
        raise
    except RunFailed as error:  # IPython would list our frames and the whole cell ahead of the user's traceback
        error._render_traceback_ = lambda text=f"RunFailed: {error}": [text]  # type: ignore[attr-defined]
        raise
    warnings = list(_warnings(run, options.outputs, returned, namespace))
    namespace.update(returned)
    changed_states = read_json(run.state.attempt.random_states)
    for module in changed_states:
        random_states.restore(changed_states, sys.modules[module])
    for warning in warnings:
        print(warning, file=sys.stderr)


def _warnings(run: Any, asked_for: list[str], returned: dict[str, Any], namespace: dict[str, Any]) -> Iterator[str]:
    """Yield a warning for each thing that could otherwise make the next cell go wrong in silence."""
    from workbench.functions import variables

    if run.status == "stopped":
        yield "The cell was stopped before its end, and its variables are as they were then."
    if not_asked_for := [name for name in returned if name not in asked_for]:
        yield f"{', '.join(not_asked_for)} came back too, since that holds the same weights as what -o names."
    for name in _stale_optimizers(returned, namespace):
        yield f"{name} still has the weights from before this cell, so it no longer trains them. Make it again."
    stored_groups = variables.index_of(run.state.attempt).get("stored", {}).values()
    if stored := [name for names in stored_groups for name in names]:
        yield (
            f"{', '.join(stored)} stayed in the worker, since -o does not name that. To have it here as the cell left "
            f"it: globals().update({handle_of(run.id)}.variables())"
        )


def _stale_optimizers(returned: dict[str, Any], namespace: dict[str, Any]) -> Iterator[str]:
    """Yield the names of the kernel's optimizers whose parameters the returned variables are about to replace."""
    from workbench.functions.shared_parameters import trainable_ids, trainable_ids_of_all

    optimizer_class = getattr(sys.modules.get("torch.optim"), "Optimizer", ())  # without torch, nothing matches
    replaced_ids = trainable_ids_of_all(namespace[name] for name in returned if name in namespace)
    for name, value in namespace.items():
        is_kept_optimizer = isinstance(value, optimizer_class) and name not in returned and not name.startswith("_")
        if is_kept_optimizer and not replaced_ids.isdisjoint(trainable_ids(value)):
            yield name


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise InputError(f"{message}. {USAGE}.")


def _parse_options(line: str) -> argparse.Namespace:
    parser = _Parser(add_help=False)
    parser.add_argument("-i", "--input", dest="inputs", nargs="+", action="extend", default=[])
    parser.add_argument("-o", "--output", dest="outputs", nargs="+", action="extend", default=[])
    parser.add_argument("--memory", type=lambda text: int(text) if text.isdigit() else text)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--name", default="cell")
    options = parser.parse_args(shlex.split(line, comments=True))
    options.inputs = _variable_names(options.inputs, parser)
    options.outputs = _variable_names(options.outputs, parser)
    return options


def _variable_names(words: list[str], parser: _Parser) -> list[str]:
    """Split words such as "x,y" into names, and check each."""
    names = [name for word in words for name in word.split(",") if name]
    for name in names:
        if not name.isidentifier():
            parser.error(f"{name!r} is not the name of a variable")
    return names
