"""Collect the source of a user's functions and classes, and of the user's code that they call."""

import ast
import inspect
import os
import sys
import sysconfig
import textwrap
import tokenize
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

from workbench.jobs.pickling_errors import used_by
from workbench.store.files import Json

MOST_PIECES = 50  # functions and classes
CONSTANT_TYPES = (bool, int, float, str, tuple, dict)
MOST_ENTRIES = 2000  # of a folder, that are searched for installed packages
WORKBENCH = Path(__file__).parents[1]
LIBRARIES = {
    sysconfig.get_path("stdlib"),
    str(WORKBENCH),
    str(WORKBENCH.resolve()),
    str(WORKBENCH.resolve().parent / "widgets" / "workbench_widgets"),  # in a checkout
}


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
                if isinstance(value, ModuleType) and is_own_module(value):
                    constants |= _module_constants(function, name, value)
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
    is_library = package in sys.stdlib_module_names or package in ("__main__", "__mp_main__")
    return isinstance(file, str) and not is_library and Path(file).is_absolute() and is_own_file(Path(file))


def is_own_file(file: Path) -> bool:
    """Return whether the file at this absolute path is the user's own, and not Python's, a library's or ours."""
    place = str(file)
    while place not in LIBRARIES:
        place, name = os.path.split(place)
        if not name:
            return True
        if name.endswith(("site-packages", "dist-packages")) or (place in sys.path and name in _installed_in(place)):
            break
    return False


@cache
def _installed_in(folder: str) -> frozenset[str]:
    """Return the names of what `pip install --target` has put into a folder."""
    names: set[str] = set()
    with suppress(OSError, UnicodeError), os.scandir(folder) as listing:
        for entry in islice(listing, MOST_ENTRIES):
            if entry.name.endswith(".dist-info"):
                lines = Path(entry, "RECORD").read_text("utf-8").splitlines()
                names.update(line.partition(",")[0].partition("/")[0] for line in lines)
    return frozenset(names)


def _module_constants(function: FunctionType, name: str, module: ModuleType) -> Json:
    """Return the constants that the function may read as attributes of one of the user's modules."""
    used = {attribute: vars(module).get(attribute) for attribute in function.__code__.co_names if attribute[:2] != "__"}
    return {f"{name}.{attribute}": value for attribute, value in used.items() if type(value) in CONSTANT_TYPES}


def _globals_of(function: FunctionType) -> list[tuple[str, Any]]:
    parameters = function.__code__.co_varnames
    return [(name, value) for name, value in used_by(function) if name not in parameters]


def _source_text(code: Any) -> str:
    with suppress(OSError, TypeError, SyntaxError):
        return textwrap.dedent(_source_in_file(code) or inspect.getsource(code)).rstrip() + "\n"
    return ""


def _source_in_file(code: Any) -> str:
    """Return a definition as its module's file has it now, which is what a worker imports. It may have moved."""
    module = sys.modules.get(code.__module__)
    name = code.__qualname__
    if not (module and is_own_module(module) and vars(module).get(name) is code):
        return ""
    with tokenize.open(str(module.__file__)) as file:
        lines = file.readlines()
    for node in reversed(ast.parse("".join(lines)).body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and node.name == name:
            first_line = min(part.lineno for part in (node, *node.decorator_list))
            return "".join(lines[first_line - 1 : node.end_lineno])
    return ""


def _class_from_methods(code: Any, methods: list[FunctionType]) -> str:
    """Rebuild a class's source. Python finds none for a class from a notebook, but does for its methods."""
    texts = [textwrap.indent(text, "    ") for text in map(_source_text, methods) if text]
    return f"class {code.__name__}:\n" + "\n".join(texts) if texts else ""
