"""Run the code of an eval in the thread that trains, and make the reply. Nothing that it raises reaches the work."""

import ast
import io
import linecache
import sys
import textwrap
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import psutil

from workbench.errors import WorkbenchError
from workbench.jobs import pickling, processes
from workbench.jobs.commands import Command
from workbench.jobs.context import Context
from workbench.jobs.folder import PICKLE
from workbench.jobs.pickling_guard import MemoryGuard, TooLarge
from workbench.jobs.redaction import Redactor
from workbench.jobs.worker import watchdog
from workbench.jobs.worker.cancelling import Cancelled, call_until
from workbench.jobs.worker.scope import Scope
from workbench.jobs.worker.traces import leaving_no_trace
from workbench.store.files import Json, read_json

FILE_NAME = "<eval>"
MOST_PRINTED = 100_000  # characters
LONGEST_REPR = 10_000


def evaluate(context: Context, command: Command, content: Json, scope: Scope, kept: Json) -> Json:
    """Return the reply: what the code `printed`, and the `repr` of its value or the traceback of what it `raised`.

    Unless the command asks for these `as_text` only, the value or exception is stored, or `unsent` says why it is not.
    `kept` has the names that earlier evals have made, and gets those of this one.
    """
    reply: Json = {}

    def run_and_store() -> None:
        try:
            outcome = _run(content["code"], scope, kept)
            reply["repr"] = "" if outcome is None else _repr_of(outcome)
        except BaseException as error:
            if isinstance(error, Cancelled) or watchdog.interrupt_sent.is_set():
                raise
            reply["raised"] = _traceback_of(error)
            outcome = error.with_traceback(None)
        if not content.get("as_text"):
            reply["unsent"] = _store(context, command, outcome)

    def is_unwanted() -> bool:
        kernel = content["from"]
        is_kernel_gone = processes.is_local(kernel) and not processes.find(kernel)
        return is_kernel_gone or not command.taken.exists() or watchdog.interrupt_sent.is_set()

    with _capturing() as printed, leaving_no_trace(scope.read()):
        if not call_until(run_and_store, is_unwanted):
            command.remove()
    redactor = Redactor(context.secrets)
    return {name: redactor.output(text) for name, text in (reply | {"printed": printed.getvalue()}).items()}


def _run(code: str, scope: Scope, kept: Json) -> Any:
    """Run the statements one by one. Each sees the variables as they are, and its assignments take effect at once."""
    code = textwrap.dedent(code)
    linecache.cache[FILE_NAME] = (len(code), None, code.splitlines(keepends=True), FILE_NAME)
    namespace: Json = {}  # a single one, so that comprehensions and lambdas see all names
    value = None
    for statement in ast.parse(code, FILE_NAME).body:
        variables = scope.read()
        namespace.update(kept | variables)
        before = dict(namespace)
        try:
            if isinstance(statement, ast.Expr):
                value = eval(compile(ast.Expression(statement.value), FILE_NAME, "eval"), namespace)
            else:
                value = None
                exec(compile(ast.Module([statement], []), FILE_NAME, "exec"), namespace)
        finally:
            for name, now in namespace.items():
                is_assigned = name not in before or before[name] is not now
                if is_assigned and name != "__builtins__" and not scope.assign(name, now):
                    kept[name] = now
        for name in before.keys() - namespace.keys():
            if name in variables:
                raise WorkbenchError(f"{name} is the run's variable, which eval does not delete. Assign None to it.")
            kept.pop(name, None)
    return value


def _repr_of(value: object) -> str:
    try:
        text = repr(value)
    except Exception:
        text = object.__repr__(value)
    return text if len(text) <= LONGEST_REPR else f"{text[:LONGEST_REPR]}…"


def _traceback_of(error: BaseException) -> str:
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename != FILE_NAME:
        trace = trace.tb_next
    return "".join(traceback.format_exception(type(error), error, trace)).rstrip()[-LONGEST_REPR:]


def _store(context: Context, command: Command, outcome: object) -> str:
    """Pickle a value or an exception, well within the memory cap. Return why that cannot be done, or else ""."""
    cap = read_json(context.attempt.status).get("cap") or sys.maxsize
    room = (cap - processes.memory_of([psutil.Process()])) // 2
    named = {"outcome": outcome}
    try:
        command.value.mkdir()
        with (command.value / PICKLE).open("wb") as file:
            pickling.Packer(file, command.value, set(), MemoryGuard(named, room)).dump(named)
    except TooLarge:
        return "pickling it might take the run over its memory cap"
    except (Exception, SystemExit) as error:
        return f"pickling it raised {type(error).__name__}: {error}"
    return ""


@contextmanager
def _capturing() -> Iterator[io.StringIO]:
    """Keep what this thread prints from the log, and so from the curves."""
    printed = io.StringIO()
    with redirect_stdout(_Diverted(sys.stdout, printed)), redirect_stderr(_Diverted(sys.stderr, printed)):
        yield printed


class _Diverted:
    """A stream whose text goes to `printed` if it is written by an eval, and else where it went before."""

    def __init__(self, stream: Any, printed: io.StringIO) -> None:
        self._stream = stream
        self._printed = printed
        self._thread = threading.get_ident()

    def write(self, text: str) -> int:
        is_diverting = self in (sys.stdout, sys.stderr)  # a logger that the eval has set up keeps its stream
        if threading.get_ident() != self._thread or not is_diverting:
            return self._stream.write(text)
        room = MOST_PRINTED - self._printed.tell()
        if room >= 0:
            self._printed.write(text if len(text) <= room else f"{text[:room]}\n[The rest is left out.]\n")
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
