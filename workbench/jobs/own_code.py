"""The text of a user's functions and classes, with that of the user's code that they call."""

import inspect
import sys
import textwrap
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from workbench.jobs.pickling_errors import used_by
from workbench.store.files import Json

MOST_PIECES = 50


def source_of(*things: Any) -> tuple[list[str], Json]:
    """The source of these functions and classes, and of those from the same module that they use, with its constants.

    An instance stands for its class. Libraries' code is left out, since their versions say it all.
    """
    pending, pieces, constants = [_code_of(thing) for thing in things], dict[Any, str](), dict[str, Any]()
    for code in pending:
        if code in pieces or len(pieces) >= MOST_PIECES or not _is_users(code):
            continue
        functions = [code] if isinstance(code, FunctionType) else [*filter(inspect.isfunction, vars(code).values())]
        pieces[code] = _text(code) or _as_class(code, functions)
        for name, value in (pair for function in functions for pair in _globals_of(function)):
            if type(value) in (bool, int, float, str, tuple, dict) and name[:2] != "__":
                constants[name] = value
            elif getattr(inner := _code_of(value), "__module__", None) == code.__module__:
                pending.append(inner)
    return [text for text in pieces.values() if text], constants


def _code_of(thing: Any) -> Any:
    while isinstance(thing, partial | MethodType):
        thing = thing.func if isinstance(thing, partial) else thing.__func__
    return (
        inspect.unwrap(thing) if isinstance(thing, FunctionType) else thing if isinstance(thing, type) else type(thing)
    )


def _is_users(code: Any) -> bool:
    package = str(getattr(code, "__module__", "builtins")).partition(".")[0]
    is_installed = "-packages" in str(getattr(sys.modules.get(package), "__file__", "")) and package != "__main__"
    is_library = is_installed or package in sys.stdlib_module_names or package == "workbench"
    return isinstance(code, type | FunctionType) and not is_library


def _globals_of(function: FunctionType) -> list[tuple[str, Any]]:
    parameters = function.__code__.co_varnames
    return [(name, value) for name, value in used_by(function) if name not in parameters]


def _text(code: Any) -> str:
    with suppress(OSError, TypeError, SyntaxError):
        return textwrap.dedent(inspect.getsource(code)).rstrip() + "\n"
    return ""


def _as_class(code: Any, methods: list[FunctionType]) -> str:
    """Python finds no source for a class from a notebook, but does for its methods."""
    texts = [textwrap.indent(text, "    ") for text in map(_text, methods) if text]
    return f"class {code.__name__}:\n" + "\n".join(texts) if texts else ""
