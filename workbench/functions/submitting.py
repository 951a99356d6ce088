"""`wb.submit`, which starts any function or script as a run, and the handle of such a run."""

import inspect
import logging
import os
import re
import secrets
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import InputError, SpecError, WorkbenchError
from workbench.functions import calls, overwriting, script_history, variables, written_files
from workbench.functions.script import Script, as_words
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.cluster import Cluster
from workbench.jobs.folder import PICKLE
from workbench.jobs.job import Job, Request, State, new_job
from workbench.jobs.processes import python_version
from workbench.jobs.redaction import Redactor
from workbench.jobs.run import Run, checked_name, checked_threads
from workbench.store.checksums import check_folder, find_damage
from workbench.store.files import Json, PathLike, read_json, working_directory
from workbench.units import MB, parse_memory

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_MEMORY_CLAIM = 256 * MB  # what a function with no cap of its own is expected to need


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
        which runs as `__main__` with `args` as its command line. A script takes two `kwargs`: `cwd`, the folder to run
        in, and `env`, a dict of environment variables to add.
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
        cwd, env = kwargs.pop("cwd", None), kwargs.pop("env", None)
        if kwargs:
            key, value = next(iter(Redactor().settings(kwargs).items()))
            raise InputError(f'A script takes a command line. In place of {key}=, pass "--{key}", {value!r}.')
        script = Script(fn, args, cwd, env)
        return start(script, {}, {}, checked_name(name, script.path.name), memory, threads, on)
    if not callable(fn):
        raise InputError(
            f"submit takes a function or a script, and got {type(fn).__name__}. Write wb.submit(f, x), not "
            "wb.submit(f(x))."
        )
    _refuse_ambiguous(fn, args, {"name": name, "memory": memory, "threads": threads, "on": on})
    named_args = dict(zip(argument_names(fn, args, kwargs), args, strict=True))
    return start(fn, named_args, kwargs, checked_name(name, _name_of(fn)), memory, threads, on)


def start(
    fn: Callable[..., Any],
    args: dict[str, Any],
    kwargs: dict[str, Any],
    name: str,
    memory: object,
    threads: object,
    on: Any = None,
    sweep_origin: Json | None = None,
) -> "FunctionRun":
    """Pickle the call into a new run's folder, and start the run.

    args: the positional arguments, each under the name that messages give it.
    sweep_origin: the `origin` of the sweep, if this is one of its trials.
    """
    with preparing(fn, name, memory, threads, on, args, kwargs) as launch:
        launch.sweep_origin = sweep_origin
    return launch.run


@dataclass
class Launch:
    """A run that is about to start. Its origin will show `shown_arguments`."""

    job: Job
    params: Json
    shown_arguments: Json
    sweep_origin: Json | None = None

    @property
    def run(self) -> "FunctionRun":
        return FunctionRun(self.job.folder.path)


@contextmanager
def preparing(
    fn: Callable[..., Any],
    name: str,
    memory: object,
    threads: object,
    on: Any = None,
    args: Json | None = None,
    kwargs: Json | None = None,
) -> Iterator[Launch]:
    """As `start`, but the run starts when the block ends, which can first add to its folder and its parameters."""
    from workbench.functions import sources

    arguments = {**(args or {}), **(kwargs or {})}
    memory_cap = parse_memory(memory)
    thread_count = checked_threads(threads)
    cluster = None if on is None else Cluster(on)
    with new_job("function", name) as job:
        params = pack_inputs(job, {"the function": fn, **arguments})
        launch = Launch(job, params | {"args": list(args or ()), "kwargs": list(kwargs or ())}, arguments)
        yield launch
        job.origin = sources.origin_of(fn, launch.shown_arguments, launch.sweep_origin)
        job.start(_request(launch.params, memory_cap, thread_count), on=cluster)


def _request(params: Json, memory_cap: int | None, threads: int | None) -> Request:
    claim = memory_cap or DEFAULT_MEMORY_CLAIM
    return Request(calls.call_function(), params, memory_cap, threads, claim, needs_process=True)


def pack_inputs(job: Job, inputs: Json) -> Json:
    """Pickle the inputs into the job's folder. Return the parameters that let a worker copy this process's setup."""
    from workbench.functions.inputs import write
    from workbench.jobs import pickling

    script = inputs["the function"] if isinstance(inputs["the function"], Script) else None
    if script and script.env:
        job.folder.write_private(job.folder.environment, {"variables": script.env})
    return {
        **write(job.folder, inputs),
        "log_levels": _log_levels(),
        "python": python_version(),
        "cwd": str(script.cwd if script and script.cwd else working_directory()),
        "is_script": bool(script),
        "path": pickling.search_path(),
    }


def _log_levels() -> dict[str, int]:
    """Return the levels of the user's loggers that are set to say more than warnings. Libraries set up their own."""
    libraries = {*sys.modules, "IPKernelApp"}
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    levels = {}
    for name, logger in loggers.items():
        is_users = name == "__main__" or name.partition(".")[0] not in libraries
        if is_users and isinstance(logger, logging.Logger) and 0 < logger.level < logging.WARNING:
            levels[name] = logger.level
    return levels


# The handle of a run of a function, a script or a cell. `help` shows the docstrings that it inherits.
class FunctionRun(Run[Any]):
    @property
    def _subject(self) -> str:  # type: ignore[override]
        return f"The {self.origin.get('form', 'function')}"

    @property
    def origin(self) -> Json:
        origin = super().origin
        if origin and self._job.folder.private.exists():
            with suppress(WorkbenchError):  # the request is damaged
                origin["arguments"] = self._job.request()["params"].get("argv_settings", origin["arguments"])
        return origin

    @property
    def settings(self) -> Json:
        return {**self.origin.get("arguments", {}), **super().settings}

    def files(self) -> "pd.DataFrame":
        folder = self._job.folder
        if written_files.has_gaps(folder):
            raise WorkbenchError(
                "This run has no full record of its files: it ran with WORKBENCH_WATCH=0, or under an earlier release."
            )
        return written_files.table(folder)

    def variables(self) -> dict[str, Any]:
        state = wait_with_bar(self._job)
        stored = variables.find(state)
        if not stored:
            why = f"failed as {state.verdict['cause']!r}" if state.status == "failed" else f"is {state.status}"
            raise WorkbenchError(
                "This run has no variables. They are kept when its code raises or is stopped, and in snapshots while "
                f"torch trains, and it {why}. {variables.describe(state, self._handle)}".strip()
            )
        self._check_python("read")
        found, left_out = variables.load(stored)
        if stored.is_earlier or (stored.snapshot and state.status == "stopped"):  # a stop has no diagnosis to say so
            warnings.warn(f"These variables are {stored.moment}.", stacklevel=2)
        if left_out:
            warnings.warn(f"Left out: {variables.in_words(left_out)}.", stacklevel=2)
        return found

    def _describe_saved(self) -> str:
        """Tell the user what remains of a run that did not finish."""
        return f"{variables.describe(self.state, self._handle)} {self._files_kept()}".strip()

    def _files_kept(self) -> str:
        warning = self._overwrite_warning()
        if any(self._job.folder.user_checkpoints.glob("*")):
            return f"Its reports, and its files in wb.checkpoint_dir(), are kept. {warning}".strip()
        if warning:
            return f"Its reports are kept. {warning}"
        return "Its reports are kept. It saved nothing in wb.checkpoint_dir(), so it would start afresh."

    @property
    def _is_script(self) -> bool:
        is_marked = read_json(self._job.folder.attempt(1).request).get("params", {}).get("is_script")
        return self.origin.get("form") == "script" if is_marked is None else is_marked  # earlier releases set no mark

    def _history_table(self) -> "pd.DataFrame":
        return script_history.table(self._job.folder) if self._is_script else super()._history_table()

    def _overwrite_warning(self) -> str:
        return f"{self._warning_for_files()} {overwriting.warning_for_model(self)}".strip()

    def _warning_for_files(self) -> str:
        return overwriting.warning_for(self._job.folder, self._handle, is_script=self._is_script)

    def _must_ask_before_resuming(self) -> bool:
        return self._is_script and self.state.is_over and bool(self._warning_for_files())

    def _next_request(
        self, params: Json, changes: Json, memory: int | None, threads: int | None, on: Cluster | None
    ) -> Request:
        if self._is_script:
            return self._next_request_of_script(params, changes, memory, threads)
        for name, value in changes.items():
            is_sweeps_default = name == "device" and value == "auto"
            if not is_sweeps_default:
                raise SpecError(
                    f"{name} cannot change when a function is resumed; only memory, threads and on can. Submit it "
                    "again."
                )
        self._check_python("resumed")
        check_folder(self._job.folder.inputs, [PICKLE])
        return _request(params, memory, threads)

    def _next_request_of_script(self, params: Json, changes: Json, memory: int | None, threads: int | None) -> Request:
        for name, value in changes.items():
            if name != "argv" and (name, value) != ("device", "auto"):  # a sweep passes that default
                raise SpecError(
                    f"{name} cannot change when a script is resumed; only argv, memory, threads and on can. To change "
                    "one of its flags, give its whole command line as argv=[...]."
                )
        if not Path(params["cwd"]).is_dir():
            raise WorkbenchError(f"The script ran in {params['cwd']}, which is gone. Make that folder again to resume.")
        self._check_python("resumed")
        check_folder(self._job.folder.inputs, [PICKLE])
        if "argv" in changes:
            params = params | self._store_command_line(changes["argv"])
        return _request(params, memory, threads)

    def _store_command_line(self, argv: object) -> Json:
        """Store a script's new arguments apart from the request, and return the parameters that refer to them."""
        from workbench.functions import sources

        if not isinstance(argv, list | tuple):
            raise InputError('argv= takes a list of all the script\'s arguments, as in argv=["--lr", 0.1, "--resume"].')
        words = as_words(argv)
        folder = self._job.folder
        file = folder.private / f"argv-{secrets.token_hex(4)}.json"  # another kernel may be resuming it too
        try:
            folder.write_private(file, {"argv": words})
        except OSError as error:
            raise WorkbenchError(f"Cannot write in {self.path}: {error.strerror}. Nothing was started.") from error
        return {"argv_file": file.name, "argv_settings": sources.script_settings(words, folder.read_environment())}

    def _is_complete(self) -> bool:
        return self._job.folder.result.is_dir() and not find_damage(self._job.folder.result, [PICKLE])

    def _result(self, state: State) -> Any:
        from workbench.functions import results

        if state.status == "stopped" and not state.verdict.get("returned"):
            warning = self._redactor.output(self._overwrite_warning())
            stopped = f"The function was stopped before it returned. Call {self._handle}.resume() to run it again."
            raise WorkbenchError(" ".join(filter(None, [stopped, warning, variables.describe(state, self._handle)])))
        self._check_python("read")
        if state.attempt.changes.is_dir():
            from workbench.functions.notebook import receiving

            return receiving.load_apart(state.attempt, assigned_only=True)[0]
        return results.load(self._job.folder.result)["the result"]

    def _check_python(self, verb: str) -> None:
        pickled_by = self._job.request()["params"]["python"]
        if pickled_by != python_version():
            raise WorkbenchError(
                f"This run was pickled by {pickled_by} and cannot be {verb} by {python_version()}. Its history, log "
                "and checkpoint files still open here. Use that Python, or submit the function again."
            )


def _name_of(fn: Callable[..., Any]) -> str:
    return _name_of(fn.func) if isinstance(fn, partial) else getattr(fn, "__name__", type(fn).__name__)


def _refuse_ambiguous(fn: Callable[..., Any], args: Sequence[Any], options: Json) -> None:
    """Refuse any of submit's `options` that is also a parameter of the function, and has no value there yet."""
    try:
        signature = inspect.signature(fn)
        bound = {*signature.bind_partial(*args).arguments, *getattr(fn, "keywords", ())}
    except (ValueError, TypeError):  # it has no signature, or `argument_names` will refuse the call
        return
    unbound = {
        name
        for name, parameter in signature.parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY) and name not in bound
    }
    ambiguous = {key: value for key, value in options.items() if value is not None and key in unbound}
    if ambiguous:
        name = _name_of(fn)
        keys = " and ".join(f"{key}=" for key in ambiguous)
        keywords = ", ".join(f"{key}={value!r}" for key, value in ambiguous.items())
        raise InputError(
            f"Both submit and {name} take {keys}, so nothing was started. To give that to the function, submit "
            f"functools.partial({name}, {keywords}). Once the function has its value that way, the same keyword of "
            "submit is the run's."
        )


def argument_names(fn: Callable[..., Any], args: Sequence[Any], kwargs: Json) -> list[str]:
    """Return a name for each positional argument, to use in messages. Raise InputError if the call cannot work."""
    names: list[str] = []
    signature = None
    with suppress(ValueError):  # some built-in functions have none
        signature = inspect.signature(fn, follow_wrapped=False)
    if signature:
        _check_call(signature, args, kwargs)
        for name, parameter in signature.parameters.items():
            is_positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
            if is_positional and name not in kwargs:
                names.append(name)
    return [names[index] if index < len(names) else f"argument {index + 1}" for index in range(len(args))]


def _check_call(signature: inspect.Signature, args: Sequence[Any], kwargs: Json) -> None:
    try:
        signature.bind_partial(*args, **kwargs)  # so that a misspelt name is named, and not the one it leaves out
        signature.bind(*args, **kwargs)
    except TypeError as error:
        hint = f"It takes ({', '.join(signature.parameters)})."
        if re.search("argument: '(name|memory|threads|on)'", str(error)):
            hint = f"Note that name, memory, threads and on go to submit; use functools.partial. {hint}"
        raise InputError(f"The function cannot take these arguments: {error}. {hint}") from None
