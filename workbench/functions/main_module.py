"""Pickle the notebook's functions and classes so that, where they arrive, they live in the module `__main__`.

cloudpickle alone gives them a private copy of their globals. Then `pickle` and `torch.save` cannot find them by name,
and the tasks of a pool do not see what its initializer has set. Stored pickles name the functions that rebuild.
"""

import io
import marshal
import pickle
import sys
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from workbench.jobs import pickling
from workbench.jobs.pickling_guard import bytes_copied
from workbench.store.checksums import checked
from workbench.store.files import Json
from workbench.units import MB

LARGEST_CLASS_BYTES = MB  # with the globals that its methods use, for a class that the function itself does not use
STORED_CLASSES = "__workbench_classes__"  # in a worker's `__main__`: the pickle of each class, by its name


def namespace() -> Json:
    return vars(sys.modules["__main__"])


class Pickler(cloudpickle.Pickler):
    """Globals that the receiving `__main__` has already keep their values there."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.globals_ref[id(namespace())] = _Namespace()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the file name, and stacks their lines
            return marshal.loads, (marshal.dumps(value),)
        reduced = super().reducer_override(value)
        if not isinstance(value, type | FunctionType) or reduced is NotImplemented or len(reduced) < 6:
            return reduced
        make, arguments, state, _, _, fill = reduced
        if isinstance(value, FunctionType) and value.__globals__ is namespace():
            state[1]["__globals__"] = self.globals_to_send(state[1]["__globals__"])
            fill = fill_function
        name = value.__name__
        if namespace().get(name) is value:
            make, arguments = make_named, (name, make, arguments)
        return make, arguments, state, None, None, fill

    def globals_to_send(self, used: Json) -> Json:
        return used


class _Namespace:
    def __reduce__(self) -> tuple[Any, ...]:
        return open_namespace, (namespace().get("__package__"),)


def open_namespace(package: str | None) -> Json:
    """Return the globals of `__main__`. Its spec tells `multiprocessing` that there is no script to run again."""
    if namespace().get("__spec__") is None:
        namespace().update(__package__=package, __spec__=ModuleSpec(f"{package or ''}.__main__".lstrip("."), None))
    return namespace()


def make_named(name: str, make: Any, arguments: tuple[Any, ...]) -> Any:
    made = make(*arguments)
    namespace().setdefault(name, made)
    return made


def fill_function(function: FunctionType, state: tuple[Json, Json]) -> None:
    used = state[1]["__globals__"]
    state[1]["__globals__"] = {name: value for name, value in used.items() if name not in function.__globals__}
    cloudpickle.cloudpickle._function_setstate(function, state)


def store_classes(file: Path) -> None:
    """Store each small class of the notebook by itself, since `pickle.load` and `torch.load` may ask for any."""
    pickles = dict(namespace().get(STORED_CLASSES, {}))
    for name, value in list(namespace().items()):
        if isinstance(value, type) and value.__module__ == "__main__" and value.__name__ == name:
            pickles[name] = b""
            with suppress(Exception):
                small_file = _SmallFile()
                _SmallPickler(small_file).dump(value)
                pickles[name] = small_file.getvalue()
    if pickles:
        file.write_bytes(pickle.dumps(pickles))


class _SmallFile(io.BytesIO):
    def write(self, data: Any) -> int:
        _check_small(self.tell() + memoryview(data).nbytes)
        return super().write(data)


class _SmallPickler(Pickler):
    def persistent_id(self, value: object) -> None:
        _check_small(bytes_copied(value) // 2)


def _check_small(size: int) -> None:
    if size > LARGEST_CLASS_BYTES:
        raise pickle.PicklingError("it is too large")


def replace(classes_file: Path) -> None:
    """In a worker, make an empty `__main__`, which loads the stored classes when they are asked for."""
    sys.modules["__main__"] = ModuleType("__main__")
    if classes_file.exists():
        pickles = pickle.loads(checked(classes_file).read_bytes())
        namespace().update({STORED_CLASSES: pickles, "__getattr__": partial(_load_class, pickles)})


def _load_class(pickles: dict[str, bytes], name: str) -> Any:
    if name not in pickles:
        raise AttributeError(f"module '__main__' has no attribute {name!r}")
    if not pickles[name]:
        raise pickle.UnpicklingError(
            f"The notebook's class {name} was not sent to the worker, since what it uses is large or cannot be "
            f"pickled. Mention {name} in the function, as on a line by itself, and submit that again."
        )
    return pickling.Unpickler(io.BytesIO(pickles[name])).load()
