"""Find the user's modules that pickled code can reach, and the values that they and their classes have here."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from workbench.functions.notebook import code, imports, names
from workbench.jobs import pickling
from workbench.jobs.own_code import is_own_module, is_user_code
from workbench.jobs.pickling_guard import MemoryGuard
from workbench.store.files import Json

Values = list[tuple[Any, Json]]  # modules, classes or functions, each with the attributes to set on it
DEEPEST_PARTS = 3


@dataclass
class Stuck:
    """A value that cannot travel, such as a lock or a dict that holds one, and those of its parts that can."""

    what: str
    parts: Json


@dataclass
class ByName:
    """Is unpickled as that process's own object at "module:name"."""

    path: str

    def __reduce__(self) -> tuple[Any, ...]:
        return code.find, (self.path,)


class Reach:
    """Is shown each object of a pickle, and finds the user's modules that those can lead to."""

    def __init__(self) -> None:
        self.names: set[str] = set()  # of all that may be a module, whether or not this process has imported it
        self.modules: dict[str, ModuleType] = {}
        self._pending: list[str] = []

    def reduce_marker(self, value: object) -> Any:
        """Reduce a module's `MISSING = object()` by its name, since a copy would be another. Else return None."""
        if type(value) is object:
            for module in self.modules.values():
                for name, other in vars(module).items():
                    if other is value:
                        return code.find, (f"{module.__name__}:{name}",)
        return None

    def note(self, value: object) -> None:
        if isinstance(value, CodeType):
            self.note_names(imports.in_code(value))
        elif isinstance(value, ModuleType):
            self.note_names([vars(value).get("__name__", "")])
        elif callable(value) and (path := code.import_path(value)):
            self.note_names([path.partition(":")[0]])

    def note_names(self, dotted_names: list[str]) -> None:
        for name in dotted_names:
            while name and name not in self.names:
                self.names.add(name)
                self._pending.append(name)
                name = name.rpartition(".")[0]

    def new_modules(self) -> list[ModuleType]:
        """Return the imported modules of the user's that have been reached since the last call, directly or not."""
        found = []
        while self._pending:
            name = self._pending.pop()
            module = sys.modules.get(name)
            if not isinstance(module, ModuleType):
                continue
            is_namespace_package = vars(module).get("__file__") is None and "__path__" in vars(module)
            if is_namespace_package:
                self.note_names([other for other in list(sys.modules) if other.startswith(f"{name}.")])
            elif is_own_module(module) and module.__name__ == name and _can_be_imported(module):
                self.modules[name] = module
                found.append(module)
                self.note_names(_imported_by(module))
                for value in list(vars(module).values()):
                    self.note(value)
        return found


def _can_be_imported(module: ModuleType) -> bool:
    """A module that was loaded from a path, under a name of the caller's choice, cannot."""
    package = module.__name__.partition(".")[0]
    if package != module.__name__:
        return package in sys.modules
    finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
    return any(finder.find_spec(package, None) for finder in finders)


def _imported_by(module: ModuleType) -> list[str]:
    with suppress(OSError, ImportError):
        found = imports.in_source(Path(str(module.__file__)).read_bytes())
        return [resolve_name(name, module.__package__) for name in found if module.__package__ or name[0] != "."]
    return []


def of_module(module: ModuleType) -> Json:
    """Return the module's variables, as they are to be sent."""
    shared = _of_libraries(module)
    sendable = _sendable({name: shared.get(id(value), value) for name, value in code.module_values(module).items()})
    # What cannot travel and is set by the module's own functions, such as a cached connection, they will make again.
    cached = set().union(*(names.globals_assigned(function.__code__) for function in functions_in(module)))
    return {name: value for name, value in sendable.items() if not (isinstance(value, Stuck) and name in cached)}


def _of_libraries(module: ModuleType) -> dict[int, ByName]:
    """Return what the module may share with a library, as after `from os import environ`, by id."""
    paths = code.singletons()
    for dotted_name in _imported_by(module):
        parent, _, name = dotted_name.rpartition(".")
        library = sys.modules.get(parent)
        if isinstance(library, ModuleType) and not is_own_module(library) and parent != "__main__":
            imported = vars(library).get(name)
            if not isinstance(imported, int | float | str | None):
                paths[id(imported)] = f"{parent}:{name}"
    return {identity: ByName(path) for identity, path in paths.items()}


def missed_by_parcels(module: ModuleType) -> Values:
    """Return the values that a cell's parcel does not carry with the module itself."""
    carried = code.travelling_values(module)
    missed = {name: value for name, value in of_module(module).items() if name not in carried}
    return [(module, missed), *of_definitions(module)]


def of_definitions(module: ModuleType) -> Values:
    """Return the attributes of the module's classes, and the defaults in which its functions hold its variables."""
    found: Values = [(kind, _sendable(class_values(kind))) for kind in classes_in(module)]
    variables = {id(value) for value in code.module_values(module).values() if _is_mutable(value)}
    for function in functions_in(module):
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        if not variables.isdisjoint(map(id, defaults)) and code.import_path(function):
            attributes = {"__defaults__": function.__defaults__, "__kwdefaults__": function.__kwdefaults__}
            found.append((function, _sendable(attributes)))
    return [(target, attributes) for target, attributes in found if attributes]


def _is_mutable(value: object) -> bool:
    return isinstance(value, list | dict | set) or (hasattr(value, "__dict__") and not callable(value))


def classes_in(module: ModuleType) -> list[type]:
    classes = [value for value in vars(module).values() if isinstance(value, type) and not issubclass(value, Enum)]
    return [kind for kind in classes if kind.__module__ == module.__name__ and code.import_path(kind)]


def functions_in(module: ModuleType) -> Iterator[FunctionType]:
    """Yield the functions and methods that the module's own file has defined."""
    for holder in (module, *classes_in(module)):
        for value in vars(holder).values():
            if isinstance(value, FunctionType) and value.__code__.co_filename == module.__file__:
                yield value


def class_values(kind: type) -> Json:
    """Return a class's data, and the methods that the notebook has given it. What libraries put there is left out."""
    values = {}
    for name, value in vars(kind).items():
        is_data = not hasattr(type(value), "__get__") and not isinstance(value, type)
        is_libraries = name.startswith(("_", "model_")) and not isinstance(value, int | float | str)
        is_notebooks = isinstance(value, FunctionType) and value.__module__ == "__main__"
        if is_notebooks or (is_data and not is_libraries and not name.startswith("__")):
            values[name] = value
    return values


def _sendable(values: Json, depth: int = 0) -> Json:
    """Put a Stuck for each value that cannot travel. Secrets from the environment are read there again."""
    sendable: Json = {}
    for name, value in values.items():
        if type(value) is object:  # a marker, of which a copy would be another
            continue
        if variable := code.secret_variable_with(value):
            sendable[name] = code.FromEnvironment(variable)
        elif type(value) in (str, bytes, int, float) or pickling.can_travel(value, MemoryGuard({name: value})):
            sendable[name] = value
        else:
            parts = _sendable(_parts_of(value), depth + 1) if depth < DEEPEST_PARTS else {}
            sendable[name] = Stuck(code.describe(value), parts)
    return sendable


def _parts_of(value: Any) -> Json:
    """Return the dict that holds the contents of a dict, a namespace or one of the user's objects, or an empty one."""
    if isinstance(value, dict):
        return value
    has_parts = isinstance(value, SimpleNamespace | Namespace) or is_user_code(type(value))
    return getattr(value, "__dict__", {}) if has_parts else {}


def apply(values: Values) -> None:
    """In a worker, set the values."""
    for target, attributes in values:
        for name, value in _merged(vars(target), attributes).items():
            if name not in vars(target) or value is not vars(target)[name]:
                setattr(target, name, value)


def _merged(current: Mapping[str, Any], sent: Json) -> Json:
    """Return the values to set. For a Stuck, what the import has made stays if it is alike, and gets its parts."""
    merged = {}
    for name, value in sent.items():
        if not isinstance(value, Stuck):
            merged[name] = value
        elif name in current and code.describe(current[name]) == value.what:
            parts = _parts_of(current[name])
            parts.update(_merged(parts, value.parts))
        else:
            merged[name] = code.Lost(value.what)
    return merged
