"""The `%%worker` cell magic."""

import argparse
import codecs
import shlex
import sys
from typing import Any

from workbench.errors import InputError

USAGE = "Use %%worker [-i NAME]... [-o NAME]... [--memory 2GB] [--threads N] [--name TEXT]"


def worker(line: str, cell: str) -> None:
    """Run this cell in a worker: `%%worker -i x -o y --memory 2GB`.

    -i names the variables that go in, and -o those that come out. Each may be repeated, or list several.
    The kernel's imported modules are available too. Interrupting leaves the run going.
    """
    from IPython import get_ipython
    from IPython.display import display

    from workbench.functions.notebook_cell import Cell
    from workbench.functions.submitting import start

    options, namespace = _parse(line), get_ipython().user_ns
    for name in options.inputs:
        if name not in namespace:
            raise InputError(f"-i names {name}, and there is no such variable. Run the cell that defines it first.")
    inputs = {name: namespace[name] for name in options.inputs}
    run = start(Cell(cell, options.outputs, namespace), {}, inputs, options.name, options.memory, options.threads)
    display(run)
    try:
        _echo_log(run)
        namespace.update(run.result())
    except KeyboardInterrupt:
        print(f'The run goes on. For its variables: globals().update(wb.attach("{run.id}").result())', file=sys.stderr)
        raise


def _echo_log(run: Any) -> None:
    decoder, offset = codecs.getincrementaldecoder("utf-8")("replace"), 0
    for state in run._job.watch():
        if state.attempt.log.exists() and state.status != "failed":
            with state.attempt.log.open("rb") as log:
                log.seek(offset)
                print(decoder.decode(log.read(2**20)), end="", flush=True)
                offset = log.tell()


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
