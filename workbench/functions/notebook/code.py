"""Reduce the notebook's functions, modules, and the objects of which each process has its own, and rebuild them.

Stored parcels name the functions that rebuild, so those keep their names and arguments.
"""

import copy
import io
import marshal
import os
import pkgutil
import sys
from contextlib import suppress
from functools import lru_cache, reduce
from importlib import import_module
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

from workbench.errors import WorkbenchError
from workbench.functions.notebook.arrays import Reduced
from workbench.jobs.pickling import can_travel
from workbench.jobs.redaction import Redactor
from workbench.store.files import Json

# Each process has its own of these, as "module:attribute". `from random import shuffle` gives a method of the first.
SINGLETONS = (
    "random:_inst",
    "numpy.random.mtrand:_rand",
    "torch:default_generator",
    "matplotlib:rcParams",
    "os:environ",
    "sys:stdout",
    "sys:stderr",
)
FUNCTION_ATTRIBUTES = ("__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__")
DEFINITIONS = (ModuleType, FunctionType, BuiltinFunctionType, type)  # variables that hold code, and no data
CACHED_FUNCTION = type(lru_cache(print))


class Lost:
    """Stands for an object that could not travel between the kernel and a worker. Any use of it raises."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __repr__(self) -> str:
        return f"<{self._what}, which could not travel between the kernel and a worker>"

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise WorkbenchError(
            f"This was {self._what}, which cannot travel between the kernel and a worker. Create it again."
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._refuse()

    __call__ = __iter__ = __next__ = __getitem__ = __len__ = __bool__ = __enter__ = __exit__ = _refuse


def attribute_of(owner: object, name: str) -> Any:
    return owner if isinstance(owner, Lost) else getattr(owner, name)


def describe(value: object) -> str:
    if isinstance(value, io.IOBase):
        return "an open file"
    kind = type(value)
    return f"a {kind.__module__}.{kind.__qualname__}".replace(" builtins.", " ")


def singletons() -> dict[int, str]:
    """Return the names of those that this process has, by their ids."""
    found = {}
    for name in SINGLETONS:
        module, _, attribute = name.partition(":")
        with suppress(KeyError, AttributeError):
            found[id(getattr(sys.modules[module], attribute))] = name
    return found


def import_path(value: Any) -> str | None:
    """Return "module:name" for a callable that can be imported, and None for anything else."""
    with suppress(Exception):  # any object can have a `__getattr__`
        if callable(value) and value.__module__ != "__main__":
            name = getattr(value, "__qualname__", None) or value.__name__
            for candidate in (name, value.__name__):
                with suppress(AttributeError):
                    if reduce(getattr, candidate.split("."), sys.modules[value.__module__]) is value:
                        return f"{value.__module__}:{candidate}"
    return None


def find(path: str) -> Any:
    return pkgutil.resolve_name(path)


class FromEnvironment:
    """Is unpickled as the value of an environment variable in that process, or with no name as a copy of them all."""

    def __init__(self, name: str | None) -> None:
        self._name = name

    def __reduce__(self) -> Reduced:
        return read_environment, (self._name,)


def read_environment(name: str | None) -> Any:
    if name is None:
        return dict(os.environ)
    return os.environ.get(name, Lost(f"the value of the environment variable {name}"))


def closed_file(name: Any) -> io.FileIO:
    """Return what `with open(name) as file` leaves behind."""
    file = io.FileIO(os.devnull)
    file.close()
    file.name = name
    return file


def reduce_code(code: CodeType) -> Reduced:
    return marshal.loads, (marshal.dumps(code),)  # cloudpickle would drop the file name, and tracebacks their lines


def reduce_function(function: FunctionType) -> Reduced:
    """Reduce a function of the notebook. A parcel only refers to its globals, so it gets those of where it arrives."""
    arguments = (function.__code__, function.__globals__, function.__name__, function.__closure__)
    return make_function, arguments, function_state(function), None, None, set_attributes


def function_state(function: FunctionType) -> Json:
    state = {name: getattr(function, name) for name in FUNCTION_ATTRIBUTES}
    return state | {"__dict__": dict(vars(function)), "__annotations__": dict(function.__annotations__)}


def make_function(code: CodeType, namespace: Json, name: str, closure: Any) -> FunctionType:
    return FunctionType(code, namespace, name, None, closure)


def set_attributes(target: Any, attributes: Json) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def set_state(target: Any, state: Any) -> None:
    """Set an object's state as pickle does on a new one."""
    if state is None:
        return
    if hasattr(type(target), "__setstate__"):
        target.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    if attributes:
        vars(target).update(attributes)
    for name, value in (slots or {}).items():
        object.__setattr__(target, name, value)


def reduce_closure_cell(cell: CellType) -> Reduced:
    """Unlike cloudpickle's, this keeps a variable shared between the functions that close over it."""
    return make_closure_cell, (), closure_cell_state(cell), None, None, set_attributes


def closure_cell_state(cell: CellType) -> Json:
    try:
        return {"cell_contents": cell.cell_contents}
    except ValueError:  # it is empty
        return {}


def make_closure_cell() -> CellType:
    return CellType()


def reduce_cached_function(function: Any) -> Reduced:
    return make_cached_function, (function.__wrapped__, function.cache_parameters())


def make_cached_function(function: FunctionType, parameters: Json) -> Any:
    return lru_cache(**parameters)(function)


def reduce_cycle(cycle: Any) -> Reduced:
    """Copy its list. The original is patched only after loading, and an iterator over it would lose its place."""
    make, (rest,), (saved, is_complete) = cycle.__reduce__()
    return make, (iter(list(copy.copy(rest))) if is_complete else rest,), (list(saved), is_complete)


def set_position(iterator: Any, position: int) -> None:
    iterator.__setstate__(position)


def is_parametrized(value: Any) -> bool:
    """`weight_norm` and its like give a torch layer a class of its own, which refuses to be pickled."""
    return type(value).__module__ == "torch.nn.utils.parametrize" and hasattr(value, "parametrizations")


def reduce_parametrized(layer: Any) -> Reduced:
    kind: Any = type(layer).__bases__[0]
    return make_parametrized, (kind, tuple(layer.parametrizations)), kind.__getstate__(layer), None, None, set_state


def make_parametrized(kind: Any, names: tuple[str, ...]) -> Any:
    parametrize = import_module("torch.nn.utils.parametrize")
    layer = kind.__new__(kind)
    parametrize._inject_new_class(layer)
    for name in names:
        parametrize._inject_property(layer, name)
    return layer


def reduce_own_module(module: ModuleType) -> Reduced:
    """Reduce one of the user's own modules, with the values that the notebook may have set in it."""
    return import_module, (module.__name__,), travelling_values(module), None, None, set_module_values


def module_values(module: ModuleType) -> Json:
    """Return a module's variables, without what it imports or defines by `def` and `class`."""
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("__") and not isinstance(value, ModuleType) and not _is_own_definition(module, name)
    }


def travelling_values(module: ModuleType) -> Json:
    """Return the module's variables without its markers, secrets and handles, of which each process has its own."""
    return {
        name: value
        for name, value in module_values(module).items()
        if type(value) is not object and not secret_variable_with(value) and can_travel(value)
    }


def secret_variable_with(value: object) -> str | None:
    """Return the name of the environment variable that has this value, if it is a secret."""
    if not isinstance(value, str):
        return None
    variable = next((name for name, text in os.environ.items() if text == value), None)
    return variable if variable and Redactor().output(value) != value else None


def _is_own_definition(module: ModuleType, name: str) -> bool:
    value = vars(module)[name]
    is_named_so = callable(value) and getattr(value, "__name__", None) == name
    return is_named_so and getattr(value, "__module__", None) != "__main__"


def set_module_values(module: ModuleType, values: Json) -> None:
    vars(module).update({name: value for name, value in values.items() if not isinstance(value, Lost)})
