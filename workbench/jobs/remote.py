"""Calls across the process boundary. Each is declared once, in a module that both sides import.

    @in_worker("queries")                                     # calls.py: its body is in worker/queries.py beside it
    def edges(graph: Path, split: str) -> "pa.Table": ...

    @calls.edges.implementation                               # in the worker
    def edges(graph: Path, split: str) -> pa.Table: ...

    queries.ask(calls.edges(path, "test"))                    # in the kernel; or tasks.run_task, for a job of its own

mypy checks the caller and the body against the declaration. Arguments are JSON values, paths and dataclasses of those.
"""

import gc
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, ParamSpec, TypeVar

from workbench.store.files import Json

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Call(Generic[R]):
    """A call that is yet to be made. `function` is "module:name"."""

    function: str
    args: tuple[Any, ...]
    kwargs: Json


class Declaration(Generic[P, R]):
    """A worker's function as the kernel sees it. Calling it makes a Call, and runs nothing."""

    def __init__(self, function: str) -> None:
        self._function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Call[R]:
        return Call(self._function, args, kwargs)

    def implementation(self, body: Callable[P, R]) -> Callable[P, R]:
        """Mark the worker's function that this declares, so that mypy compares their signatures."""
        assert f"{body.__module__}:{body.__name__}" == self._function, f"the declaration names {self._function}"
        return body


def in_worker(module: str, package: str = "") -> Callable[[Callable[P, R]], Declaration[P, R]]:
    """Declare a call whose body is in `worker/<module>.py` of `package`, by default the one that declares it."""

    def declare(stub: Callable[P, R]) -> Declaration[P, R]:
        owner = package or stub.__module__.rpartition(".")[0]
        return Declaration(f"{owner}.worker.{module}:{stub.__name__}")

    return declare


def encode(value: Any, keep_tuples: bool = False) -> Any:
    """Convert to JSON values. Every dict is wrapped, so that a user's keys cannot be mistaken for our own.

    Tuples become lists, unless they are to be kept.
    """
    if isinstance(value, str | int):  # first, since there may be millions of names
        return value
    if isinstance(value, Path):
        return {"path": str(value)}
    if is_dataclass(value):
        values = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"class": f"{type(value).__module__}:{type(value).__name__}", "fields": encode(values, keep_tuples)}
    if isinstance(value, dict):
        return {"dict": {key: encode(inner, keep_tuples) for key, inner in value.items()}}
    if isinstance(value, tuple) and keep_tuples:
        return {"tuple": encode(list(value), keep_tuples)}
    if isinstance(value, list | tuple):
        return [encode(inner, keep_tuples) for inner in value]
    return value


def decode(value: Any) -> Any:
    """Reverse `encode`."""
    match value:
        case {"path": path}:
            return Path(path)
        case {"class": name, "fields": values}:
            return resolve_name(name)(**decode(values))
        case {"tuple": items}:
            return tuple(decode(items))
        case {"dict": content}:
            return {key: decode(inner) for key, inner in content.items()}
    return list(map(decode, value)) if isinstance(value, list) else value


def load(name: str) -> Any:
    """Import a worker's function, given as "module:name".

    Libraries make many objects that live forever, so the garbage collector is paused, and then told to skip those.
    """
    gc.disable()
    function = resolve_name(name)
    gc.freeze()
    gc.enable()
    return function
