"""Pickle a function's inputs for its worker, and its result for the kernel.

A user's own network is pickled in the same way. A packed folder holds one pickle, and a .npy file for each large
array, written in blocks.
"""

import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import CodeType, ModuleType
from typing import IO, Any

import cloudpickle
import numpy as np

from workbench import slicing
from workbench.errors import InputError
from workbench.jobs.folder import PICKLE
from workbench.jobs.pickling_errors import NATIVE, explain_failure
from workbench.jobs.pickling_guard import MemoryGuard, TooLarge
from workbench.jobs.processes import python_version
from workbench.store.checksums import checked, seal
from workbench.store.files import is_failed_write, read_json, user_path, write_json
from workbench.store.old_names import new_name
from workbench.units import MB

AS_FILE_BYTES = MB  # an array of this size gets a .npy file of its own
LAZY_BYTES = 32 * MB  # in a result, one of this size stays on disk until it is sliced
# The only globals that `unpack(plain=True)` may load, so that no user's code runs.
PLAIN = {"builtins.complex", "numpy.dtype", "numpy._core.multiarray.scalar", "numpy._core.numeric._frombuffer"}
Lazy = Callable[[Path], Any]  # opens a .npy file without reading it


class Packer(cloudpickle.Pickler):
    """A pickler that writes large arrays to .npy files in `folder`. With no folder, it only tests pickling.

    `lazy` holds the ids of the arrays that are to stay on disk when they are unpacked.
    """

    def __init__(self, file: IO[bytes], folder: Path | None, lazy: set[int], guard: MemoryGuard | None = None) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._folder = folder
        self._lazy = lazy
        self._guard = guard
        self._stored: dict[int, tuple[object, tuple[str, str]]] = {}  # by id: the array, and its persistent id
        self.sources: dict[str, list[str]] = {}  # the lines of each notebook cell whose code was pickled

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the file name, and tracebacks their lines
            return marshal.loads, (marshal.dumps(value),)
        if is_optimizer_that_drops_attributes(value):
            return reduce_whole_optimizer(value)
        return super().reducer_override(value)

    def persistent_id(self, value: object) -> tuple[str, str] | None:
        """Pickle calls this for every object. Return (form, file name) for a large array, and None otherwise."""
        if is_handle(value):
            raise TypeError("it is a handle that means nothing in another process")
        if isinstance(value, CodeType) and not Path(value.co_filename).exists():
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)  # a cell's, for tracebacks
        if file_size(value) < AS_FILE_BYTES:
            if self._guard:
                self._guard.admit(value)
            return None
        if id(value) not in self._stored:
            form = self._form_of(value)
            name = f"{form}-{len(self._stored)}.npy"
            self._stored[id(value)] = value, (form, name)  # the value is kept so that its id is not reused
            if self._folder:
                _write_npy(self._folder / name, value)
        return self._stored[id(value)][1]

    def _form_of(self, array: object) -> str:
        """Return how to unpack an array: as a "tensor", as an "array", or "lazy", which leaves it on disk."""
        if id(array) in self._lazy:
            return "lazy"
        return "tensor" if slicing.is_tensor(array) else "array"


def is_file(value: object) -> bool:
    """Return whether this is a file object, open or closed, and not a buffer in memory."""
    return isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO)


def is_handle(value: object) -> bool:
    """Return whether this is a file or a native object that would pickle, and mean nothing in another process."""
    return isinstance(value, NATIVE) or (is_file(value) and value not in (sys.stdout, sys.stderr))


def is_optimizer_that_drops_attributes(value: object) -> bool:
    """torch pickles three attributes of an optimizer, though LBFGS and many a user's subclass need their others."""
    optimizer = getattr(sys.modules.get("torch.optim"), "Optimizer", None)
    return optimizer is not None and type(value).__getstate__ is optimizer.__getstate__


def reduce_whole_optimizer(optimizer: Any) -> tuple[Any, ...]:
    make, arguments, state, *_ = optimizer.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    attributes = dict(vars(optimizer))
    if hasattr(attributes.get("step"), "_wrapped_by_lr_sched"):  # it has a weak reference, and only serves a warning
        del attributes["step"]
    return make, arguments, state | attributes


class NotPlain(Exception):
    """A pickle holds an object that brings code of its own."""


class Unpickler(pickle.Unpickler):
    """Finds what has moved since it was pickled, and leaves the classes that this process already has as they are.

    cloudpickle would give such a class new methods, which see a copy of the notebook's globals.
    If it `lends_classes`, the pickle's classes are in `__main__` while it loads, and only then.
    """

    def __init__(self, file: IO[bytes], *, lends_classes: bool = False) -> None:
        super().__init__(file)
        self._existing_classes = set(cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_CLASS)
        self._main = _MainClasses(vars(sys.modules["__main__"]) if lends_classes else {})

    def load(self) -> Any:
        with self._main.lending():
            return super().load()

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return _load_torch_storage
        resolved = super().find_class(*new_name(module, name))
        if resolved is cloudpickle.cloudpickle._class_setstate:
            return _filling_new_classes(self._existing_classes, self._main)
        return _import_module if resolved is cloudpickle.cloudpickle.subimport else resolved


class _MainClasses:
    """Lends `__main__` the classes that a pickle brings, while it loads.

    Some objects, such as skorch's networks, hold a pickle of their own, which looks for those classes by name.
    """

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._classes: dict[str, type] = {}
        self._replaced: dict[str, list[Any]] = {}  # for each lent name, its earlier value if it had one
        self._namespace = namespace

    def lend(self, kind: type) -> None:
        name = kind.__name__
        if kind.__module__ == "__main__" and self._namespace.get(name) is not kind:
            self._classes[name] = kind
            self._replaced.setdefault(name, [self._namespace[name]] if name in self._namespace else [])
            self._namespace[name] = kind

    @contextmanager
    def lending(self) -> Iterator[None]:
        for kind in list(self._classes.values()):  # from the earlier values of the same stream
            self.lend(kind)
        try:
            yield
        finally:
            while self._replaced:
                name, earlier = self._replaced.popitem()
                self._namespace.pop(name, None)
                self._namespace.update((name, value) for value in earlier)


def _filling_new_classes(existing_classes: set[type], main: _MainClasses) -> Callable[[type, Any], None]:
    def fill(kind: type, state: Any) -> None:
        if kind not in existing_classes:
            cloudpickle.cloudpickle._class_setstate(kind, state)
        main.lend(kind)

    return fill


class _Unpacker(Unpickler):
    def __init__(self, file: IO[bytes], folder: Path, mapped: bool, lazy: Lazy | None, plain: bool) -> None:
        super().__init__(file, lends_classes=lazy is not None)  # as for results. Inputs name their classes for good
        self._folder = folder
        self._mapped = mapped
        self._lazy = lazy
        self._plain = plain
        self._loaded: dict[str, Any] = {}

    def find_class(self, module: str, name: str) -> Any:
        if self._plain and f"{module}.{name}" not in PLAIN:
            raise NotPlain
        return super().find_class(module, name)

    def persistent_load(self, reference: tuple[str, str]) -> Any:
        form, name = reference
        if name not in self._loaded:
            self._loaded[name] = self._load(form, self._folder / name)
        return self._loaded[name]

    def _load(self, form: str, path: Path) -> Any:
        if form == "lazy" and self._lazy:
            return self._lazy(path)
        array = np.asarray(np.load(checked(path), mmap_mode="c" if self._mapped else None))
        return __import__("torch").from_numpy(array) if form == "tensor" else array


def has_device(device: Any) -> bool:
    """Return whether this host has a torch device, such as "cuda:1"."""
    backend = getattr(import_module("torch"), device.type, None)
    return bool(backend and (device.index or 0) < backend.device_count() and backend.is_available())


def _load_torch_storage(saved: bytes) -> Any:
    """Load a tensor's storage as torch does, except that one from a device this host lacks stays on the CPU."""
    torch = import_module("torch")

    def map_location(storage: Any, location: str) -> Any:
        device = torch.device(location)
        if device.type in ("cpu", "meta"):
            return None  # which leaves it to torch
        return None if has_device(device) else storage

    return torch.load(io.BytesIO(saved), map_location=map_location, weights_only=False)


def _import_module(name: str) -> ModuleType:
    """Import a module that a pickle names, even if it is one of ours that has moved or gone.

    cloudpickle names each loaded submodule that a function seems to use, though ours were never public.
    """
    try:
        return import_module(new_name(name, "_")[0])
    except ModuleNotFoundError as error:
        if name.startswith("workbench.") and str(error.name).startswith("workbench."):
            return import_module("workbench")
        raise


def pack(
    folder: Path,
    named: dict[str, Any],
    *,
    lazily: bool = False,
    room: int | None = None,
    packer_class: type[Packer] = Packer,
) -> dict[str, list[str]]:
    """Pickle `named` into the folder, and return the source lines of the notebook cells that its code came from.

    A value that cannot be pickled raises an InputError that names it.

    If `lazily`, as for a result, large arrays that are nested only in lists, tuples and dicts are marked to stay on
    disk. Otherwise the caller is the kernel, which has no memory cap to protect it, so a MemoryGuard does.
    With `room`, pickling a result that would take more memory than that raises TooLarge.
    """
    folder.mkdir(exist_ok=True)
    with (folder / PICKLE).open("wb") as file:
        if lazily:
            guard = None if room is None else MemoryGuard(named, room)
            packer = packer_class(file, folder, lazy=set(large_arrays(named)), guard=guard)
        else:
            packer = packer_class(file, folder, lazy=set(), guard=MemoryGuard(named))
        try:
            packer.dump(named)
        except TooLarge as error:
            packer.clear_memo()  # it holds the copies so far, and the notebook holds this frame
            if lazily:
                raise
            raise InputError(str(error), cause="out_of_memory") from None
        except Exception as error:
            if isinstance(error, MemoryError) or (isinstance(error, OSError) and is_failed_write(error, folder)):
                raise
            direction = "sent back from" if lazily else "sent to"
            raise InputError(explain_failure(named, error, can_travel, direction)) from error
    return packer.sources


def unpack(folder: Path, *, mapped: bool, lazy: Lazy | None = None, plain: bool = False) -> dict[str, Any]:
    """Load what `pack` wrote.

    If `mapped`, large arrays are memory-mapped, copy-on-write. A worker asks for that. The kernel never does, since a
    truncated file would kill it. `lazy` opens the arrays that were marked to stay on disk.
    If `plain`, anything but Python's and NumPy's own values raises NotPlain before any of its code has run.
    """
    with checked(folder / PICKLE).open("rb") as file:
        return _Unpacker(file, folder, mapped, lazy, plain).load()


def array_bytes(folder: Path) -> int:
    """Return the size of the arrays that unpacking reads into memory."""
    return sum(path.stat().st_size for path in folder.glob("*.npy") if not path.name.startswith("lazy-"))


def file_size(value: Any) -> int:
    """Return the size of an array or tensor that can be stored as a .npy file, and 0 for anything else."""
    if type(value) in (np.ndarray, np.memmap):
        return 0 if value.dtype.hasobject or value.dtype.kind == "T" else value.nbytes
    if slicing.is_tensor(value) and type(value) is sys.modules["torch"].Tensor and not value.requires_grad:
        with suppress(TypeError, RuntimeError):
            return value.numpy().nbytes
    return 0


def _write_npy(path: Path, value: Any) -> None:
    array = slicing.as_numpy(value)
    header = {"descr": np.lib.format.dtype_to_descr(array.dtype), "fortran_order": False, "shape": array.shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for index in slicing.blocks(array.shape, array.itemsize):
            file.write(slicing.raw_bytes(array[index]))


def large_arrays(named: dict[str, Any]) -> Iterator[int]:
    """Yield the id of each array of at least LAZY_BYTES that is nested only in dicts, lists and tuples."""
    pending: list[Any] = [named]
    seen = set()
    while pending:
        value = pending.pop()
        if file_size(value) >= LAZY_BYTES:
            yield id(value)
        elif isinstance(value, dict | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            pending.extend(value.values() if isinstance(value, dict) else value)


class _NullFile(io.BytesIO):
    def write(self, data: Any) -> int:
        return 0


def can_travel(value: object, guard: MemoryGuard | None = None) -> bool:
    """Return whether the value can be pickled for another process. Only the guard's TooLarge is raised."""
    try:
        Packer(_NullFile(), None, set(), guard).dump(value)
    except TooLarge:
        raise
    except Exception:
        return False
    return True


def pack_code(folder: Path, named: dict[str, Any]) -> None:
    """Pack the values, and record this Python's version and `sys.path`, which unpickling code depends on."""
    pack(folder, named)
    write_json(folder / "origin.json", {"python": python_version(), "path": search_path()})
    seal(folder)  # writes the checksums


def search_path() -> list[str]:
    return [str(user_path(entry)) for entry in sys.path]


def unpack_code(folder: Path) -> dict[str, Any]:
    """In a worker, unpack what `pack_code` wrote."""
    origin = read_json(checked(folder / "origin.json"))
    if origin["python"] != python_version():
        raise InputError(
            f"This model's code was pickled by {origin['python']}, and this is {python_version()}. Use that Python, "
            "or train again."
        )
    sys.path[:] = dict.fromkeys([*origin["path"], *sys.path])
    return unpack(folder, mapped=True)
