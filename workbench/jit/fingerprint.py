"""A digest of a function and of everything that it uses, which takes far less time than tracing the function.

It follows the objects in memory, not the source files: each function's bytecode, and the helpers, classes, modules and
constants that the function names. So it describes the code that this process runs, even if a file has changed since.
Libraries count only by name. What a function reads from the environment or from a file while it is traced is not seen.
"""

import dis
import hashlib
import io
import pickle
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import llvmlite
import numpy as np
from llvmlite import ir

LIBRARIES = {*sys.stdlib_module_names, "llvmlite", "numpy", "scipy", "threadpoolctl"}
VERSIONS = (sys.version, llvmlite.__version__, np.__version__)
PLAIN_TYPES = {str, bytes, int, float, bool, tuple, list, dict, type(None)}


def fingerprint(*roots: object) -> str | None:
    """Return a digest of the roots and of all that they refer to, or None if some of that cannot be described."""
    description = io.BytesIO()
    describer = _Describer(description)
    try:
        describer.dump((VERSIONS, roots))
        for definition in describer.definitions:  # the list grows as we go
            describer.dump(_contents(definition))
    except Exception:  # an object that cannot be pickled may raise anything
        return None
    return hashlib.sha256(description.getvalue()).hexdigest()


class _Describer(pickle.Pickler):
    """Pickles values, and numbers the functions, classes and modules among them, to be described afterwards.

    What it writes is only hashed, never loaded.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # otherwise the bytes would depend on which equal values are the same object
        self.definitions: list[object] = []
        self._numbers: dict[int, int] = {}

    def persistent_id(self, value: Any) -> object:
        """Return what to write in place of the value, or None to pickle it as usual."""
        if type(value) in PLAIN_TYPES:
            return None
        if isinstance(value, FunctionType | ModuleType | type):
            if id(value) not in self._numbers:
                self._numbers[id(value)] = len(self.definitions)
                self.definitions.append(value)
            return self._numbers[id(value)]
        if isinstance(value, CodeType):
            signature = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
            return signature, value.co_code, value.co_exceptiontable, value.co_names, value.co_consts
        if isinstance(value, set | frozenset):
            return "set", sorted(value, key=repr)
        if isinstance(value, property):
            return "property", value.fget, value.fset
        if isinstance(value, MethodType):
            return "method", value.__func__, value.__self__
        if isinstance(value, ContextVar):
            return "context variable", value.name
        if isinstance(value, ir.Type):
            return "LLVM type", str(value)
        if hasattr(value, "__wrapped__"):  # such as a class method, or a function with a cache
            return type(value), value.__wrapped__
        return None


def _contents(definition: Any) -> object:
    """Return all that decides what a function, a class or a module does."""
    if isinstance(definition, FunctionType):
        return _contents_of_function(definition)
    if isinstance(definition, ModuleType):
        if _is_library(definition.__name__):
            return definition.__name__
        return _attributes(definition)
    if _is_library(definition.__module__):
        return definition.__module__, definition.__qualname__
    return definition.__bases__, _attributes(definition)


def _contents_of_function(function: FunctionType) -> object:
    name = function.__module__, function.__qualname__
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    if _is_library(function.__globals__.get("__name__", "")):
        return name, closure  # a library's decorator holds our function in its closure
    used_globals = {}
    for code in _with_nested(function.__code__):
        _refuse_local_imports(code)
        for global_name in code.co_names:
            if global_name in function.__globals__:
                used_globals[global_name] = function.__globals__[global_name]
    return name, closure, function.__code__, function.__defaults__, function.__kwdefaults__, used_globals


def _attributes(owner: type | ModuleType) -> dict[str, object]:
    """Return its attributes, without Python's own records such as `__file__`. Special methods stay."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not name.startswith("__") or isinstance(value, FunctionType | staticmethod | classmethod)
    }


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    """Yield the code, and that of the functions, lambdas and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _refuse_local_imports(code: CodeType) -> None:
    """Raise if the function imports anything but a library, since we cannot see what it will get."""
    operations = code.co_code[::2]
    if dis.opmap["IMPORT_NAME"] not in operations:
        return
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME" and not _is_library(instruction.argval):
            raise pickle.PicklingError(f"{code.co_name} imports {instruction.argval} when it is called")


def _is_library(module_name: str) -> bool:
    return module_name.partition(".")[0] in LIBRARIES
