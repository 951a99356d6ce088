"""Find and name the part of a value that cannot be pickled.

A label is the path to such a part, as a user would write it: `config['log'].file (used by train)`.
"""

import ctypes
import io
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

# Handles to native libraries and memory, which mean nothing in another process.
NATIVE = (ctypes.CDLL, ctypes.c_void_p, ctypes.c_char_p, ctypes._Pointer, ctypes._CFuncPtr)  # type: ignore[attr-defined]
CanPickle = Callable[[object], bool]


def explain_failure(named: dict[str, Any], error: Exception, can_pickle: CanPickle, direction: str) -> str:
    """Return the message for an error in pickling `named`. `direction` is "sent to" or "sent back from"."""
    if isinstance(error, RecursionError) or "deep recursion" in str(error):
        return f"A value is nested too deeply to be {direction} a worker. Flatten it."
    label, culprit = _find_culprit("", named, {id(named)}, can_pickle) or ("The value", named)
    type_name = f"{type(culprit).__module__}.{type(culprit).__qualname__}".removeprefix("builtins.")
    if isinstance(error, OSError):
        remedy = "Fix that, and try again"
    elif "back" in direction:
        remedy = "Return plain values, or write it to a file and return the path"
    elif isinstance(culprit, io.IOBase) or type_name.startswith("h5py"):
        remedy = "Pass the file's path, and open it inside the function"
    elif isinstance(culprit, type(threading.Lock()) | type(threading.RLock())):
        remedy = "Make the lock inside the function"
    else:
        remedy = "Create or open it inside the function, from a path or other plain values"
    return f"{label} cannot be {direction} a worker: it is a {type_name} ({error}). {remedy}."


def _find_culprit(label: str, value: object, seen: set[int], can_pickle: CanPickle) -> tuple[str, object] | None:
    """Return the innermost part that cannot be pickled, with its label.

    Parts that fail only because they refer back to an enclosing value, whose ids are in `seen`, are skipped.
    """
    leads_back = False
    for inner_label, inner in _parts(label, value):
        if id(inner) in seen:
            leads_back = True
        elif not can_pickle(inner):
            if culprit := _find_culprit(inner_label, inner, seen | {id(inner)}, can_pickle):
                return culprit
            leads_back = True
    return None if leads_back or not label else (label, value)


def _parts(label: str, value: Any) -> Iterator[tuple[str, object]]:
    """Yield each value that pickling this one would include, with its label. An empty label marks the outer dict."""
    if not label:
        yield from value.items()
    elif type(value).__module__.startswith("h5py") or isinstance(value, (*NATIVE, io.IOBase, ModuleType)):
        return
    elif isinstance(value, Mapping):
        yield from ((f"{label}[{key!r}]", inner) for key, inner in value.items())
    elif isinstance(value, list | tuple | set | frozenset):
        yield from ((f"{label}[{index}]", inner) for index, inner in enumerate(value))
    elif isinstance(value, FunctionType):
        yield from ((f"{name} (used by {value.__name__})", inner) for name, inner in used_by(value))
    elif isinstance(value, MethodType):
        yield from ((f"{label}.__self__", value.__self__), (label, value.__func__))
    elif isinstance(value, partial):
        yield from ((f"{label}.{name}", getattr(value, name)) for name in ("func", "args", "keywords"))
    else:
        yield from _attributes(label, value)


def _attributes(label: str, value: object) -> Iterator[tuple[str, object]]:
    """Yield an object's attributes, and its class if the user defined that in the notebook."""
    slots = {name: getattr(value, name) for name in getattr(type(value), "__slots__", ()) if hasattr(value, name)}
    path, _, note = label.partition(" (")
    suffix = f" ({note}" if note else ""  # such as " (used by train)", which stays at the end
    for name, inner in {**getattr(value, "__dict__", {}), **slots}.items():
        if name not in ("__dict__", "__weakref__", "_abc_impl"):
            yield f"{path}.{name}{suffix}", inner
    if not isinstance(value, type) and type(value).__module__ == "__main__":
        yield type(value).__name__, type(value)


def used_by(function: FunctionType) -> Iterator[tuple[str, object]]:
    """Yield the name and value of each global, closure variable and default argument that a function uses."""
    codes = [function.__code__]
    for code in codes:  # the list grows with the code of nested functions
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        yield from ((name, function.__globals__[name]) for name in code.co_names if name in function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the cell is empty
            yield name, cell.cell_contents
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    yield from zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    yield from (function.__kwdefaults__ or {}).items()
