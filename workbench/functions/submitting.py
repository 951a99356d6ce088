"""`wb.submit`: any function as a run."""

import inspect
import logging
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from workbench.errors import InputError, SpecError, WorkbenchError
from workbench.functions import calls, variables
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.cluster import Cluster
from workbench.jobs.folder import PICKLE
from workbench.jobs.job import Job, Request, State, new_job
from workbench.jobs.processes import python_version
from workbench.jobs.redaction import Redactor
from workbench.jobs.run import Run, checked_name, checked_threads
from workbench.store.checksums import check_folder, find_damage
from workbench.store.files import Json, PathLike, working_directory
from workbench.units import MB, parse_memory

USUAL_CLAIM = 256 * MB  # what a function with no cap of its own is expected to need


def submit(
    fn: Callable[..., Any] | PathLike,
    /,
    *args: Any,
    name: str | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    on: Any = None,
    **kwargs: Any,
) -> Run:
    """Call `fn(*args, **kwargs)` in a worker, and return at once. `run.result()` gives its value.

    Metrics that it prints become curves, and its figures are kept. Inside it, `wb.report`, `wb.report_vectors` and
    `wb.checkpoint_dir` reach the dashboard and the run's folder.

    fn, args, kwargs: they are pickled now, so later changes do not reach the run. `fn` may be the path of a script,
        which runs as `__main__` with `args` as its command line.
    name: what to call the run; by default the function's name.
    memory: a cap such as "2GB". The run waits its turn until that much is free.
    threads: by default as many as the CPU quota allows.
    on: a dask.distributed.Client, to run on one of its workers.

    If `fn` has a parameter called name, memory, threads or on, give it its value by position or with
    `functools.partial`. Otherwise that keyword is refused, since it could be meant for either.

    >>> wb.submit(pow, 2, 10, memory="1GB").result()
    1024
    """
    if isinstance(fn, str | os.PathLike):
        from workbench.functions.script import Script

        for key, value in Redactor().settings(kwargs).items():
            raise InputError(f'A script takes a command line. In place of {key}=, pass "--{key}", {value!r}.')
        script = Script(fn, args)
        return start(script, {}, {}, checked_name(name, script.path.name), memory, threads, on)
    if not callable(fn):
        raise InputError(
            f"submit takes a function or a script, and got {type(fn).__name__}. Write wb.submit(f, x), not "
            "wb.submit(f(x))."
        )
    _refuse_ambiguous(fn, args, {"name": name, "memory": memory, "threads": threads, "on": on})
    labels = argument_names(fn, args, kwargs)
    title = checked_name(name, _name_of(fn))
    return start(fn, dict(zip(labels, args, strict=True)), kwargs, title, memory, threads, on)


def start(
    fn: Callable[..., Any],
    args: dict[str, Any],
    kwargs: dict[str, Any],
    name: str,
    memory: object,
    threads: object,
    on: Any = None,
    known: Json | None = None,
) -> "FunctionRun":
    """`known` is the origin of the sweep that this is a trial of."""
    from workbench.functions import sources

    cap, thread_count = parse_memory(memory), checked_threads(threads)
    cluster = None if on is None else Cluster(on)
    with new_job("function", name) as job:
        params = pack_inputs(job, {"the function": fn, **args, **kwargs}) | {"args": list(args), "kwargs": list(kwargs)}
        job.origin = sources.origin_of(fn, {**args, **kwargs}, known)
        job.start(
            Request(calls.call_function(), params, cap, thread_count, cap or USUAL_CLAIM, needs_process=True),
            on=cluster,
        )
    return FunctionRun(job.folder.path)


def pack_inputs(job: Job, named: Json) -> Json:
    """Returns the parameters with which a worker stands where this process does."""
    from workbench.jobs import pickling

    sources = pickling.pack(job.folder.inputs, named)
    place = {"python": python_version(), "cwd": str(working_directory()), "path": pickling.search_path()}
    return {"sources": sources, "log_levels": _log_levels(), **place}


def _log_levels() -> dict[str, int]:
    """Of the loggers that the user has told to say more than warnings. Libraries set up their own."""
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    levels = {name: own.level for name, own in loggers.items() if isinstance(own, logging.Logger)}
    own = (name for name in levels if name == "__main__" or name.partition(".")[0] not in {*sys.modules, "IPKernelApp"})
    return {name: levels[name] for name in own if 0 < levels[name] < logging.WARNING}


class FunctionRun(Run[Any]):
    @property
    def _subject(self) -> str:  # type: ignore[override]
        return f"The {self.origin.get('form', 'function')}"

    @property
    def settings(self) -> Json:
        return {**self.origin.get("arguments", {}), **super().settings}

    def variables(self) -> dict[str, Any]:
        state = wait_with_bar(self._job)
        if not variables.index_of(state.attempt):
            why = f"failed as {state.verdict['cause']!r}" if state.status == "failed" else f"is {state.status}"
            raise WorkbenchError(f"This run has no variables. They are kept when its code raises, and it {why}.")
        self._check_python("read")
        return variables.load(state.attempt)

    def _kept(self) -> str:
        if variables.index_of(self._job.folder.attempts()[-1]).get("stored"):
            return f"Its variables are in {self._handle}.variables(). {self._files_kept()}"
        return self._files_kept()

    def _files_kept(self) -> str:
        if any(self._job.folder.user_checkpoints.glob("*")):
            return "Its reports, and its files in wb.checkpoint_dir(), are kept."
        return "Its reports are kept. It saved nothing in wb.checkpoint_dir(), so it would start afresh."

    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        for name in changes.keys() - ({"device"} if changes.get("device") == "auto" else set()):  # a sweep's default
            raise SpecError(
                f"{name} cannot change when a function is resumed; only memory, threads and on can. Submit it again."
            )
        self._check_python("resumed")
        check_folder(self._job.folder.inputs, [PICKLE])
        return Request(calls.call_function(), params, memory, threads, memory or USUAL_CLAIM, needs_process=True)

    def _is_complete(self) -> bool:
        return self._job.folder.result.is_dir() and not find_damage(self._job.folder.result, [PICKLE])

    def _result(self, state: State) -> Any:
        from workbench.functions import results

        if state.status == "stopped" and not state.verdict.get("returned"):
            raise WorkbenchError(
                f"The function was stopped before it returned. Call {self._handle}.resume() to run it again."
            )
        self._check_python("read")
        return results.take(self._job.folder.result)["the result"]

    def _check_python(self, verb: str) -> None:
        if (then := self._job.request()["params"]["python"]) != python_version():
            raise WorkbenchError(
                f"This run was pickled by {then} and cannot be {verb} by {python_version()}. Its history, log and "
                "checkpoint files still open here. Use that Python, or submit the function again."
            )


def _name_of(fn: Callable[..., Any]) -> str:
    return _name_of(fn.func) if isinstance(fn, partial) else getattr(fn, "__name__", type(fn).__name__)


def _refuse_ambiguous(fn: Callable[..., Any], args: Sequence[Any], options: Json) -> None:
    """One of submit's `options` could be meant for the function, if that has such a parameter with no value yet."""
    try:
        signature = inspect.signature(fn)
        bound = {*signature.bind_partial(*args).arguments, *getattr(fn, "keywords", ())}
    except (ValueError, TypeError):  # it has no signature, or `argument_names` will refuse the call
        return
    by_keyword = [p.name for p in signature.parameters.values() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    doubtful = {key: value for key, value in options.items() if value is not None and key in set(by_keyword) - bound}
    if doubtful:
        keywords, name = ", ".join(f"{key}={value!r}" for key, value in doubtful.items()), _name_of(fn)
        raise InputError(
            f"Both submit and {name} take {' and '.join(f'{key}=' for key in doubtful)}, so nothing was started. To "
            f"give that to the function, submit functools.partial({name}, {keywords}). Once the function has its "
            "value that way, the same keyword of submit is the run's."
        )


def argument_names(fn: Callable[..., Any], args: Sequence[Any], kwargs: Json) -> list[str]:
    """What messages call each positional argument. A call that cannot work is refused here."""
    names: list[str] = []
    signature = None
    with suppress(ValueError):  # some built-in functions have none
        signature = inspect.signature(fn, follow_wrapped=False)
    if signature:
        try:
            signature.bind_partial(*args, **kwargs)  # so that a misspelt name is named, and not the one it leaves out
            signature.bind(*args, **kwargs)
        except TypeError as error:
            is_ours = re.search("argument: '(name|memory|threads|on)'", str(error))
            hint = "Note that name, memory, threads and on go to submit; use functools.partial. " * bool(is_ours)
            hint += f"It takes ({', '.join(signature.parameters)})."
            raise InputError(f"The function cannot take these arguments: {error}. {hint}") from None
        positional = (p.name for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD)
        names = [name for name in positional if name not in kwargs]
    return [names[index] if index < len(names) else f"argument {index + 1}" for index in range(len(args))]
