"""Collect the source of a user's functions and classes, and of the user's code that they call."""

import inspect
import sys
import textwrap
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

from workbench.jobs.pickling_errors import used_by
from workbench.store.files import Json

MOST_PIECES = 50  # functions and classes
CONSTANT_TYPES = (bool, int, float, str, tuple, dict)


def source_of(*things: Any) -> tuple[list[str], Json]:
    """Return the source of these functions and classes, and the values of the constants that they use.

    Functions and classes of the same module that they use are included. An instance stands for its class.
    Libraries' code is left out, since their versions identify it.
    """
    pending = [_code_of(thing) for thing in things]
    sources: dict[Any, str] = {}
    constants: Json = {}
    for code in pending:  # the list grows as we go
        if code in sources or len(sources) >= MOST_PIECES or not is_user_code(code):
            continue
        functions = [code] if isinstance(code, FunctionType) else list(filter(inspect.isfunction, vars(code).values()))
        sources[code] = _source_text(code) or _class_from_methods(code, functions)
        for function in functions:
            for name, value in _globals_of(function):
                if type(value) in CONSTANT_TYPES and not name.startswith("__"):
                    constants[name] = value
                    continue
                used_code = _code_of(value)
                if getattr(used_code, "__module__", None) == code.__module__:
                    pending.append(used_code)
    return [text for text in sources.values() if text], constants


def _code_of(thing: Any) -> Any:
    """Return the function or class behind a partial, a bound method, a decorated function or an instance."""
    while isinstance(thing, partial | MethodType):
        thing = thing.func if isinstance(thing, partial) else thing.__func__
    if isinstance(thing, FunctionType):
        return inspect.unwrap(thing)
    return thing if isinstance(thing, type) else type(thing)


def is_user_code(code: Any) -> bool:
    package = str(getattr(code, "__module__", "builtins")).partition(".")[0]
    is_installed = "-packages" in str(getattr(sys.modules.get(package), "__file__", "")) and package != "__main__"
    is_library = is_installed or package in sys.stdlib_module_names or package == "workbench"
    return isinstance(code, type | FunctionType) and not is_library


def is_own_module(module: ModuleType) -> bool:
    """Return whether a module is the user's own file, and no part of Python, a library or the workbench."""
    file = vars(module).get("__file__")
    package = str(vars(module).get("__name__")).partition(".")[0]
    is_library = package in sys.stdlib_module_names or package in ("workbench", "workbench_widgets", "__main__")
    return isinstance(file, str) and Path(file).is_absolute() and "-packages" not in file and not is_library


def _globals_of(function: FunctionType) -> list[tuple[str, Any]]:
    parameters = function.__code__.co_varnames
    return [(name, value) for name, value in used_by(function) if name not in parameters]


def _source_text(code: Any) -> str:
    with suppress(OSError, TypeError, SyntaxError):
        return textwrap.dedent(inspect.getsource(code)).rstrip() + "\n"
    return ""


def _class_from_methods(code: Any, methods: list[FunctionType]) -> str:
    """Rebuild a class's source. Python finds none for a class from a notebook, but does for its methods."""
    texts = [textwrap.indent(text, "    ") for text in map(_source_text, methods) if text]
    return f"class {code.__name__}:\n" + "\n".join(texts) if texts else ""
