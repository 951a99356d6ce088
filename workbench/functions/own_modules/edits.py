"""Refuse to mix a module's new code with its old values.

A worker runs a module's file as it is at the start, and gives its variables the values that they have in the kernel.
If the file was edited after the kernel imported it, a value that differs may be the notebook's, or may be out of date.
"""

import pickle
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import psutil
import xxhash

from workbench.errors import InputError
from workbench.functions.notebook import code, module_values, names
from workbench.functions.own_modules import importing

Digests = dict[str, str]  # by the name of a variable
CLOCK_SECONDS = 2  # by which a process's start and a file's time may be off


def find(modules: Iterable[ModuleType]) -> dict[str, Digests]:
    """In the kernel: return the digests of the values in each of the modules that has been edited, by its name."""
    if importing.active:
        return {}
    return {module.__name__: _digests(module) for module in modules if _was_edited(module)}


def check(edited: dict[str, Digests]) -> None:
    """In a worker, before the kernel's values are set: raise InputError if an edited file gives other values."""
    for name, in_kernel in edited.items():
        module = import_module(name)
        differing = [key for key, digest in _digests(module).items() if in_kernel.get(key, digest) != digest]
        if differing:
            raise InputError(
                f"{Path(str(module.__file__)).name} was edited after the kernel imported it, and the two disagree on "
                f"{', '.join(differing[:5])}. Run `import importlib, {name}; importlib.reload({name})`, set again what "
                "the notebook had set in it, and start a new run."
            )


def _was_edited(module: ModuleType) -> bool:
    with suppress(OSError, SyntaxError, ValueError):
        file = Path(str(module.__file__))
        is_recent = file.stat().st_mtime > psutil.Process().create_time() - CLOCK_SECONDS
        if is_recent and type(module.__loader__) is SourceFileLoader:
            return _has_other_functions(module, file) or _has_stale_bytecode(module, file)
    return False


def _has_other_functions(module: ModuleType, file: Path) -> bool:
    with warnings.catch_warnings(action="ignore"):
        in_file = list(names.with_nested(compile(file.read_bytes(), file, "exec", dont_inherit=True)))
    defined = {inner.co_qualname for inner in in_file}  # a reload leaves behind the functions that the file has lost
    loaded = [function.__code__ for function in module_values.functions_in(module)]
    return any(inner.co_qualname in defined and inner not in in_file for inner in loaded)


def _has_stale_bytecode(module: ModuleType, file: Path) -> bool:
    """The header of a .pyc file has the time and the size that the source had when it was last imported."""
    header = Path(str(vars(module).get("__cached__"))).read_bytes()[:16]
    flags, seconds, size = (int.from_bytes(header[start : start + 4], "little") for start in (4, 8, 12))
    stat = file.stat()
    return not flags and not sys.dont_write_bytecode and (seconds, size) != (int(stat.st_mtime), stat.st_size)


def _digests(module: ModuleType) -> Digests:
    found = code.module_values(module)
    for kind in module_values.classes_in(module):
        found |= {f"{kind.__name__}.{name}": value for name, value in module_values.class_values(kind).items()}
    return {name: _digest(value) for name, value in found.items()}


def _digest(value: Any) -> str:
    """Return a hash of the value's pickle, or "" if it has none."""
    digest = xxhash.xxh3_64()
    pickler = cloudpickle.Pickler(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
    pickler.fast = True  # so that equal values give the same bytes, whichever of their parts are one object
    try:
        pickler.dump(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
    except Exception:
        return ""
    return digest.hexdigest()
