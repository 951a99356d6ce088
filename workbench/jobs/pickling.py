"""Carry a function's inputs to its worker and its result back. This, which also carries a user's
own network, is the only use of pickle.

A folder holds one pickle, and a .npy file for each large array, written in blocks.
"""

import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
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

AS_FILE_BYTES = MB
LAZY_BYTES = 32 * MB
PLAIN = {"builtins.complex", "numpy.dtype", "numpy._core.multiarray.scalar", "numpy._core.numeric._frombuffer"}
Lazy = Callable[[Path], Any]  # opens a .npy file without reading it


class Packer(cloudpickle.Pickler):
    """With no folder, it only finds out whether packing would work."""

    def __init__(self, file: IO[bytes], folder: Path | None, lazy: set[int], guard: MemoryGuard | None = None) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._folder, self._lazy, self._guard = folder, lazy, guard
        self._stored: dict[int, tuple[object, tuple[str, str]]] = {}
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the file name, and tracebacks their lines
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)

    def persistent_id(self, value: object) -> tuple[str, str] | None:
        is_file = isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO)
        if isinstance(value, NATIVE) or (is_file and value not in (sys.stdout, sys.stderr)):
            raise TypeError("it is a handle that means nothing in another process")
        if isinstance(value, CodeType) and not Path(value.co_filename).exists():
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)  # a cell's, for tracebacks
        if file_size(value) < AS_FILE_BYTES:
            if self._guard:
                self._guard.admit(value)
            return None
        if id(value) not in self._stored:
            form = "lazy" if id(value) in self._lazy else "tensor" if slicing.is_tensor(value) else "array"
            name = f"{form}-{len(self._stored)}.npy"
            self._stored[id(value)] = value, (form, name)  # the value is kept so that its id is not reused
            if self._folder:
                _write_npy(self._folder / name, value)
        return self._stored[id(value)][1]


class NotPlain(Exception):
    """A pickle holds an object that brings code of its own."""


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: IO[bytes], folder: Path, mapped: bool, lazy: Lazy | None, plain: bool) -> None:
        super().__init__(file)
        self._folder, self._mapped, self._lazy, self._plain = folder, mapped, lazy, plain
        self._loaded: dict[str, Any] = {}

    def find_class(self, module: str, name: str) -> Any:
        if self._plain and f"{module}.{name}" not in PLAIN:
            raise NotPlain
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return _load_torch_storage
        found = super().find_class(*new_name(module, name))
        return _import_module if found is cloudpickle.cloudpickle.subimport else found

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


def _load_torch_storage(saved: bytes) -> Any:
    """As torch does for each pickled tensor, except that one from a device which this host lacks stays on the CPU."""
    torch = import_module("torch")

    def place(storage: Any, location: str) -> Any:
        device = torch.device(location)
        if device.type in ("cpu", "meta"):
            return None  # which leaves it to torch
        backend = getattr(torch, device.type, None)
        is_here = backend and (device.index or 0) < backend.device_count() and backend.is_available()
        return None if is_here else storage

    return torch.load(io.BytesIO(saved), map_location=place, weights_only=False)


def _import_module(name: str) -> ModuleType:
    """cloudpickle names each loaded submodule that a function seems to use, though ours were never public."""
    try:
        return import_module(new_name(name, "_")[0])
    except ModuleNotFoundError as error:
        if name.startswith("workbench.") and str(error.name).startswith("workbench."):
            return import_module("workbench")
        raise


def pack(folder: Path, named: dict[str, Any], *, lazily: bool = False) -> dict[str, list[str]]:
    """Write the folder, or raise an InputError that names what cannot travel. Returns the cells' source lines.

    If `lazily`, as for a result, large arrays that are in no object but lists, tuples and dicts are marked to stay on
    disk. Otherwise this is the kernel, which has no memory cap to protect it, so a guard does.
    """
    folder.mkdir(exist_ok=True)
    with (folder / PICKLE).open("wb") as file:
        packer = (
            Packer(file, folder, set(large_arrays(named)))
            if lazily
            else Packer(file, folder, set(), MemoryGuard(named))
        )
        try:
            packer.dump(named)
        except TooLarge as error:
            packer.clear_memo()  # it holds the copies so far, and the notebook holds this frame
            raise InputError(str(error), cause="out_of_memory") from None
        except Exception as error:
            if isinstance(error, MemoryError) or (isinstance(error, OSError) and is_failed_write(error, folder)):
                raise
            raise InputError(
                explain_failure(named, error, can_travel, "sent back from" if lazily else "sent to")
            ) from error
    return packer.sources


def unpack(folder: Path, *, mapped: bool, lazy: Lazy | None = None, plain: bool = False) -> dict[str, Any]:
    """A worker maps large arrays, copying on write. The kernel never does: a cut file would kill it.

    If `plain`, anything but Python's and NumPy's own values raises NotPlain before any of its code has run.
    """
    with checked(folder / PICKLE).open("rb") as file:
        return _Unpacker(file, folder, mapped, lazy, plain).load()


def array_bytes(folder: Path) -> int:
    """The size of the arrays that unpacking reads whole."""
    return sum(path.stat().st_size for path in folder.glob("*.npy") if not path.name.startswith("lazy-"))


def file_size(value: Any) -> int:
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


def large_arrays(named: dict[str, Any]) -> Iterator[int]:
    pending, seen = list[Any]([named]), set()
    while pending:
        if file_size(value := pending.pop()) >= LAZY_BYTES:
            yield id(value)
        elif isinstance(value, dict | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            pending.extend(value.values() if isinstance(value, dict) else value)


class _Nowhere(io.BytesIO):
    def write(self, data: Any) -> int:
        return 0


def can_travel(value: object) -> bool:
    try:
        Packer(_Nowhere(), None, set()).dump(value)
    except Exception:
        return False
    return True


def pack_code(folder: Path, named: dict[str, Any]) -> None:
    """As `pack`, with a record of which Python did it, and where that finds its modules."""
    pack(folder, named)
    write_json(folder / "origin.json", {"python": python_version(), "path": search_path()})
    seal(folder)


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
