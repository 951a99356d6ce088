"""The magic `%%worker`, which runs a cell in a worker, and `%worker`, which brings back that cell's variables."""

import argparse
import inspect
import os
import shlex
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from workbench.display import in_notebook, views
from workbench.errors import InputError, RunFailed, WorkbenchError, handle_of
from workbench.store.files import Json, working_directory

if TYPE_CHECKING:
    from workbench.functions.notebook.parcels import Originals
    from workbench.functions.submitting import FunctionRun
    from workbench.jobs.folder import Attempt

USAGE = "Use %%worker [-i NAME]... [-o NAME]... [--memory 2GB] [--threads N] [--name TEXT]"
MAGIC_CALL = "get_ipython().run_cell_magic('worker', "  # what IPython makes of a cell that starts with %%worker


@dataclass
class Pending:
    """The latest cell of this kernel. `originals` is None once its changes have been applied to them."""

    run: "FunctionRun"
    originals: "Originals | None"


_latest: Pending | None = None


def register(shell: Any) -> None:
    shell.register_magic_function(worker, "line_cell")
    if _await_the_cell not in shell.input_transformers_post:
        shell.input_transformers_post.append(_await_the_cell)


def worker(line: str, cell: str | None = None) -> None:
    """`%%worker` runs this cell in a worker. Afterwards the notebook is as if the cell had run in the kernel.

    The cell gets the variables that it uses, and all that it assigns, changes or deletes comes back.
    -i names further inputs, which the cell reaches by their names as text. -o limits the new variables that come back.
    --memory 2GB, --threads 2 and --name TEXT are as for `wb.submit`.

    An interrupt leaves the run going. `%worker`, alone on a line, then waits for it and brings back its variables. So
    it does after a kernel restart or a crash. `%worker NAME` does that for the latest cell with this --name.
    """
    from workbench.functions import echo

    if cell is None:
        _bring_back_later(line.strip())
        return
    with _running(line, cell) as run:
        echo.follow(run._job, with_traceback=False)


async def _worker_awaited(line: str, cell: str) -> None:
    """As `worker`, but the kernel handles the dashboard's buttons while it waits."""
    from workbench.functions import echo

    if in_notebook():
        views("workbench_widgets.core.idle_status").publish_during_await()
    with _running(line, cell) as run:
        await echo.follow_awaited(run._job, with_traceback=False)


def _await_the_cell(lines: list[str]) -> list[str]:
    """Rewrite IPython's call of the magic as an `await`, unless another magic such as %%time is making that call."""
    from IPython import get_ipython

    if not lines or not lines[0].startswith(MAGIC_CALL) or not (in_notebook() and get_ipython().autoawait):
        return lines
    if any(frame.function == "run_code" for frame in inspect.stack(0)):
        return lines
    return [f"await __import__('sys').modules[{__name__!r}]._worker_awaited({lines[0].removeprefix(MAGIC_CALL)}"]


@contextmanager
def _running(line: str, cell: str) -> Iterator["FunctionRun"]:
    """Start the cell, and show its dashboard. The block waits for its end, after which its variables come back."""
    from asyncio import CancelledError

    from workbench.functions import variables

    global _latest
    try:
        _latest = pending = _start(_parse_options(line), cell)
    except WorkbenchError as error:
        _raise_briefly(error)
    except SyntaxError as error:  # IPython would show our frames ahead of this kind
        _raise_briefly(InputError("Nothing was started."), "".join(traceback.format_exception_only(error)))
    run = pending.run
    if not in_notebook():
        print(repr(run))
    try:
        with views().show_cell_dashboard(run) if in_notebook() else nullcontext():
            yield run
    except (KeyboardInterrupt, CancelledError):  # an interrupt cancels an `await`
        _raise_briefly(
            KeyboardInterrupt(
                f"The run goes on. To end it, press Stop or call {handle_of(run.id)}.stop(). "
                "To wait for it and get its variables, run this line:\n%worker"
            )
        )

    stored = variables.find(run.state)
    if run.state.attempt.changes.is_dir():
        _bring_back(pending, run.state.attempt)
        kept = (
            "The variables are as the cell left them. "
            "After a kernel restart and `import workbench`, this line restores them:\n%worker"
        )
    elif stored and stored.snapshot:
        kept = f"The variables are as they were before the cell. This line gets those {stored.moment}:\n%worker"
    else:
        kept = "The variables are as they were before the cell."
    if diagnosis := run.diagnosis:
        # For an exception of the cell's own, its traceback says all. The diagnosis is written for a function.
        trace = run.state.verdict.get("traceback") if diagnosis.cause == "exception" else None
        _raise_briefly(RunFailed(diagnosis), kept, run._redactor.output(trace) if trace else None)
    if run.status == "stopped":
        _raise_briefly(WorkbenchError(f"The cell was stopped before its end. {kept}"))


def _start(options: argparse.Namespace, source: str) -> Pending:
    from workbench.functions import inputs, submitting
    from workbench.functions.notebook import sending
    from workbench.functions.notebook.cell import FILE_NAME, Cell
    from workbench.jobs.redaction import Redactor

    namespace = _namespace()
    for name in options.inputs:
        if name not in namespace:
            raise InputError(f"-i names {name}, and there is no such variable. Run the cell that defines it first.")
    cell = Cell(source, options.outputs, namespace)
    with submitting.preparing(cell, options.name, options.memory, options.threads) as launch:
        sent = sending.send(cell, options.inputs, namespace, launch.job.folder.cell_inputs)
        launch.params["sources"] |= sent.sources
        launch.params["sources"][FILE_NAME] = Redactor().source(cell.source).splitlines(keepends=True)  # for stacks
        launch.params |= inputs.copy_modules(launch.job.folder, sent.reach)
        launch.params["notebook"] = _this_notebook()
        launch.shown_arguments = sent.needed
    return Pending(launch.run, sent.originals)


def _bring_back(pending: Pending, attempt: "Attempt") -> None:
    from workbench.functions.notebook import receiving

    for sentence in receiving.bring_back(attempt, _namespace(), pending.originals):
        print(sentence, file=sys.stderr)
    pending.originals = None


def _bring_back_later(name: str) -> None:
    """Wait for the latest cell of this notebook, or for the latest with this name, and apply its changes."""
    from workbench.functions import variables

    global _latest
    is_latest = _latest is not None and name in ("", _latest.run.name, _latest.run.id)
    if _latest and is_latest and _latest.run.state.attempt.number == 1:  # a resumed cell has started from copies
        if _latest.originals is None:
            print("The notebook already has the variables of its latest %%worker cell.")
            return
        pending = _latest
    else:
        pending = Pending(_find_run(name), None)
    run = pending.run.wait()
    stored = variables.find(run.state)
    if stored and (stored.snapshot or stored.attempt.changes.is_dir()):
        _bring_back(pending, stored.attempt)
    else:
        _namespace().update(run.variables())
    _latest = pending
    ending = "was stopped" if run.status == "stopped" else f"has {run.status}"
    print(f"The notebook has the variables of {run.id}, which {ending}.")
    if stored and stored.moment:
        print(f"They are {stored.moment}. Those of its functions are in {handle_of(run.id)}.variables().")


def _find_run(name: str) -> "FunctionRun":
    from workbench.functions.submitting import FunctionRun
    from workbench.store import home

    newest_first = sorted(map(FunctionRun, _cell_runs(home.area("runs"))), key=lambda run: -run.created)
    for run in newest_first:
        is_from_here = run._job.request()["params"]["notebook"] == _this_notebook()
        if name == run.id or (is_from_here and name in ("", run.name)):
            return run
    listed = ", ".join(run.id for run in newest_first[:3])
    remedy = (
        f"Give the id of a cell's run, as in %worker {newest_first[0].id}. The latest are {listed}." if listed else ""
    )
    raise InputError(f"This notebook has run no %%worker cell{f' named {name!r}' if name else ''}. {remedy}".strip())


def _cell_runs(area: Any) -> list[Any]:
    from workbench.jobs.folder import JobFolder

    folders = map(JobFolder, area.glob("[!.]*"))
    return [folder.path for folder in folders if folder.cell_inputs.is_dir() and folder.attempts()]


def _this_notebook() -> str:
    """Return the notebook's path as Jupyter gives it to a kernel, or else the kernel's folder."""
    return os.environ.get("JPY_SESSION_NAME") or str(working_directory())


def _namespace() -> Json:
    from IPython import get_ipython

    return get_ipython().user_ns


def _raise_briefly(error: BaseException, addition: str = "", summary: str | None = None) -> NoReturn:
    """Raise an error that IPython shows without our frames and the whole cell. A `summary` replaces its text."""
    text = f"{summary or f'{type(error).__name__}: {error}'}\n{addition}".strip()
    error._render_traceback_ = lambda: [text]  # type: ignore[attr-defined]
    raise error from None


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
