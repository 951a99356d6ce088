"""Carry a function's inputs to its worker and its result back. This, which also carries a user's
own network, is the only use of pickle.

A parcel is a folder: one pickle, and a .npy file for each large array, written in blocks.
"""

import ctypes
import io
import linecache
import marshal
import pickle
import platform
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import IO, Any

import cloudpickle
import numpy as np

from workbench.arrays import slicing
from workbench.arrays.loading import LazyArray
from workbench.checksums import checked, seal
from workbench.damage import damaged
from workbench.errors import InputError
from workbench.files import is_failed_write, read_json, stamp_of, user_path, write_json
from workbench.units import MB

AS_FILE_BYTES = MB
LAZY_BYTES = 32 * MB
PICKLE = "content.pickle"
CODE_FILES = (PICKLE, "origin.json")
PLAIN = {
    "builtins.complex",
    "numpy.dtype",
    "numpy._core.multiarray.scalar",
    "numpy._core.numeric._frombuffer",
}
NATIVE = (ctypes.CDLL, ctypes.c_void_p, ctypes.c_char_p, ctypes._Pointer, ctypes._CFuncPtr)  # type: ignore[attr-defined]


class _Packer(cloudpickle.Pickler):
    """With no folder, it only finds out whether packing would work."""

    def __init__(self, file: IO[bytes], folder: Path | None, lazy: set[int]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._folder, self._lazy = folder, lazy
        self._stored: dict[int, tuple[object, tuple[str, str]]] = {}
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the file name, and tracebacks their lines
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)

    def persistent_id(self, value: object) -> tuple[str, str] | None:
        if isinstance(value, NATIVE) or (
            isinstance(value, io.IOBase)
            and not isinstance(value, io.StringIO | io.BytesIO)
            and value not in (sys.stdout, sys.stderr)
        ):
            raise TypeError("it is a handle that means nothing in another process")
        if isinstance(value, CodeType) and not Path(value.co_filename).exists():
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)  # a cell's, for tracebacks
        if _file_size(value) < AS_FILE_BYTES:
            return None
        if id(value) not in self._stored:
            form = "lazy" if id(value) in self._lazy else "tensor" if slicing.is_tensor(value) else "array"
            name = f"{form}-{len(self._stored)}.npy"
            self._stored[id(value)] = value, (form, name)  # the value is kept so that its id is not reused
            if self._folder:
                _write_npy(self._folder / name, value)
        return self._stored[id(value)][1]


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: IO[bytes], folder: Path, *, mapped: bool) -> None:
        super().__init__(file)
        self._folder, self._mapped = folder, mapped
        self._loaded: dict[str, Any] = {}

    def persistent_load(self, reference: tuple[str, str]) -> Any:
        form, name = reference
        if name not in self._loaded:
            self._loaded[name] = self._load(form, self._folder / name)
        return self._loaded[name]

    def _load(self, form: str, path: Path) -> Any:
        if form == "lazy":  # its content is checked when it is first read
            try:
                with path.open("rb") as file:
                    np.lib.format.read_magic(file)
                    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            except (OSError, ValueError):
                raise damaged(path) from None
            return LazyArray(path, None, shape, dtype, stamp_of(path))
        array = np.asarray(np.load(checked(path), mmap_mode="c" if self._mapped else None))
        return __import__("torch").from_numpy(array) if form == "tensor" else array


class NotPlain(Exception):
    """A parcel holds an object that brings code of its own."""


class _PlainUnpacker(_Unpacker):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in PLAIN:
            raise NotPlain
        return super().find_class(module, name)


def pack(folder: Path, named: dict[str, Any], *, lazily: bool = False) -> dict[str, list[str]]:
    """Write a parcel, or raise an InputError that names what cannot travel. Returns the cells' source lines.

    If `lazily`, large arrays that are in no object but lists, tuples and dicts will be unpacked as LazyArrays.
    """
    folder.mkdir(exist_ok=True)
    with (folder / PICKLE).open("wb") as file:
        packer = _Packer(file, folder, set(_large_arrays(named)) if lazily else set())
        try:
            packer.dump(named)
        except Exception as error:
            if isinstance(error, MemoryError) or (isinstance(error, OSError) and is_failed_write(error, folder)):
                raise
            raise InputError(_explain(named, error, "sent back from" if lazily else "sent to")) from error
    return packer.sources


def unpack(folder: Path, *, mapped: bool, plain: bool = False) -> dict[str, Any]:
    """A worker maps large arrays, copying on write. The kernel never does: a cut file would kill it.

    If `plain`, anything but Python's and NumPy's own values raises NotPlain before any of its code has run.
    """
    with checked(folder / PICKLE).open("rb") as file:
        return (_PlainUnpacker if plain else _Unpacker)(file, folder, mapped=mapped).load()


def array_bytes(folder: Path) -> int:
    """The size of the arrays that unpacking reads whole."""
    return sum(path.stat().st_size for path in folder.glob("*.npy") if not path.name.startswith("lazy-"))


def _file_size(value: Any) -> int:
    """The bytes of an array that a .npy file can stand for, and 0 for anything else."""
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


def _large_arrays(named: dict[str, Any]) -> Iterator[int]:
    pending, seen = list[Any]([named]), set()
    while pending:
        if _file_size(value := pending.pop()) >= LAZY_BYTES:
            yield id(value)
        elif isinstance(value, dict | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            pending.extend(value.values() if isinstance(value, dict) else value)


class _Nowhere(io.BytesIO):
    def write(self, data: Any) -> int:
        return 0


def _can_travel(value: object) -> bool:
    try:
        _Packer(_Nowhere(), None, set()).dump(value)
    except Exception:
        return False
    return True


def _explain(named: dict[str, Any], error: Exception, direction: str) -> str:
    if isinstance(error, RecursionError) or "deep recursion" in str(error):
        return f"A value is nested too deeply to be {direction} a worker. Flatten it."
    label, culprit = _find_culprit("", named, {id(named)}) or ("The value", named)
    kind = f"{type(culprit).__module__}.{type(culprit).__qualname__}".removeprefix("builtins.")
    if isinstance(culprit, io.IOBase) or kind.startswith("h5py"):
        remedy = "Pass the file's path, and open it inside the function"
    elif isinstance(culprit, type(threading.Lock()) | type(threading.RLock())):
        remedy = "Make the lock inside the function"
    else:
        remedy = "Create or open it inside the function, from a path or other plain values"
    if isinstance(error, OSError):
        remedy = "Mend that, and try again"
    elif "back" in direction:
        remedy = "Return plain values, or write it to a file and return the path"
    return f"{label} cannot be {direction} a worker: it is a {kind} ({error}). {remedy}."


def _find_culprit(label: str, value: object, seen: set[int]) -> tuple[str, object] | None:
    """The innermost part that cannot travel. Parts that fail only because they lead back here are passed over."""
    leads_back = False
    for inner_label, inner in _parts(label, value):
        if id(inner) in seen:
            leads_back = True
        elif not _can_travel(inner):
            if found := _find_culprit(inner_label, inner, seen | {id(inner)}):
                return found
            leads_back = True
    return None if leads_back or not label else (label, value)


def _parts(label: str, value: Any) -> Iterator[tuple[str, object]]:
    if not label:
        yield from value.items()
    elif type(value).__module__.startswith("h5py") or isinstance(value, (*NATIVE, io.IOBase, ModuleType)):
        return
    elif isinstance(value, Mapping):
        yield from ((f"{label}[{key!r}]", inner) for key, inner in value.items())
    elif isinstance(value, list | tuple | set | frozenset):
        yield from ((f"{label}[{index}]", inner) for index, inner in enumerate(value))
    elif isinstance(value, FunctionType):
        yield from ((f"{name} (used by {value.__name__})", inner) for name, inner in _used_by(value))
    elif isinstance(value, MethodType):
        yield from ((f"{label}.__self__", value.__self__), (label, value.__func__))
    elif isinstance(value, partial):
        yield from ((f"{label}.{name}", getattr(value, name)) for name in ("func", "args", "keywords"))
    else:
        slots = {name: getattr(value, name) for name in getattr(type(value), "__slots__", ()) if hasattr(value, name)}
        base, _, user = label.partition(" (")
        for name, inner in {**getattr(value, "__dict__", {}), **slots}.items():
            if name not in ("__dict__", "__weakref__", "_abc_impl"):
                yield f"{base}.{name}{' (' * bool(user)}{user}", inner
        if not isinstance(value, type) and type(value).__module__ == "__main__":
            yield type(value).__name__, type(value)


def _used_by(function: FunctionType) -> Iterator[tuple[str, object]]:
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        yield from ((name, function.__globals__[name]) for name in code.co_names if name in function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            yield name, cell.cell_contents
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    yield from zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    yield from (function.__kwdefaults__ or {}).items()


def python_version() -> str:
    return f"{platform.python_implementation()} {sys.version_info.major}.{sys.version_info.minor}"


def note_origin(folder: Path) -> None:
    """Record which Python made a parcel, and where it finds its modules."""
    write_json(folder / "origin.json", {"python": python_version(), "path": search_path()})
    seal(folder)


def search_path() -> list[str]:
    return [str(user_path(entry)) for entry in sys.path]


def unpack_code(folder: Path) -> dict[str, Any]:
    """In a worker, unpack a parcel whose origin was noted."""
    origin = read_json(checked(folder / "origin.json"))
    if origin["python"] != python_version():
        raise InputError(
            f"This model's code was pickled by {origin['python']}, and this is {python_version()}. Use that Python, "
            "or train again."
        )
    sys.path[:] = dict.fromkeys([*origin["path"], *sys.path])
    return unpack(folder, mapped=True)
