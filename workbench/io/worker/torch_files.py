"""Files that `torch.save` wrote. Nothing is built from them but arrays, tensors and plain containers.

torch pickles the bytes of a NumPy array as text, and loading that takes three times their size. So large arrays are
decoded onto the disk a piece at a time, and mapped. Only a file with tensors is left to torch.
"""

import codecs
import pickle
import secrets
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.limits import check_expansion
from workbench.units import MB, memory_argument, show_bytes

PIECE_BYTES = MB
TORCH_MEMORY = 250 * MB  # that importing torch takes
LEGACY_HEADERS = 3  # the pickles before the content, in the format from before torch 1.6


def load_torch_file(source: Source, scratch: Path, memory: int) -> Any:
    """Return what was saved. `memory` is how much this job may use."""
    path = Path(source["path"])
    try:
        size = _unpacked_size(path)
        check_expansion(source["label"], source["size"], size)
        with suppress(_NeedsTorch):
            return _unwrapped(_load_arrays(path, scratch))
        return _load_tensors(source, int(1.2 * size) + TORCH_MEMORY, memory)
    except Exception as error:  # a damaged pickle can raise anything
        if isinstance(error, InputError | MemoryError) or getattr(error, "errno", None):
            raise
        raise InputError(
            f"{source['label']} is damaged, or holds more than arrays and so was not loaded ({type(error).__name__}). "
            "Download it again."
        ) from None


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _load_arrays(path: Path, scratch: Path) -> Any:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            name = next(name for name in archive.namelist() if name.endswith("data.pkl"))
            with archive.open(name) as member:
                return _Unpickler(member, scratch).load()
    with path.open("rb") as file:
        return [_Unpickler(file, scratch).load() for _ in range(LEGACY_HEADERS + 1)][-1]


def _load_tensors(source: Source, needed: int, memory: int) -> Any:
    if needed > memory:
        raise InputError(
            f"{source['label']} needs about {show_bytes(needed)} of memory, and the import may use "
            f"{show_bytes(memory)}. If the machine has room, pass {memory_argument(needed)}.",
            cause="out_of_memory",
        )
    import torch

    rebuild = np.zeros(0).__reduce__()[0]
    allowed: list[Any] = [np.ndarray, np.dtype, rebuild, (rebuild, "numpy.core.multiarray._reconstruct")]
    allowed += {type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"}
    with torch.serialization.safe_globals(allowed):
        return torch.load(source["path"], map_location="cpu", weights_only=True)


class _NeedsTorch(Exception):
    pass


class _Array:
    """Stands for an array while it is unpickled."""

    def __init__(self, *_: object) -> None:
        self.value = np.zeros(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, is_by_column, data = state
        if not isinstance(data, Path):
            self.value.__setstate__(state)
        elif dtype.hasobject:
            raise ValueError("objects cannot be stored as bytes")
        else:
            self.value = np.memmap(data, dtype, "r", shape=shape, order="F" if is_by_column else "C")


def _unwrapped(value: Any) -> Any:
    """Return the value with a real array in place of each `_Array`."""
    if isinstance(value, dict):
        return {key: _unwrapped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_unwrapped, value))
    return value.value if isinstance(value, _Array) else value


def _as_bytes(text: str | Path = "", _encoding: str = "") -> bytes | Path:
    return text if isinstance(text, Path) else text.encode("latin1")


class _Unpickler(pickle._Unpickler):
    """Builds arrays only. Long text or bytes become the path of a file in `scratch` that has the bytes."""

    allowed: ClassVar = {
        "_reconstruct": _Array,
        "ndarray": _Array,
        "dtype": np.dtype,
        "scalar": lambda dtype, data: np.frombuffer(data, dtype)[0],
        "encode": _as_bytes,
        "bytes": _as_bytes,
    }
    read: Any
    append: Any

    def __init__(self, file: IO[bytes], scratch: Path) -> None:
        super().__init__(file)
        self._scratch = scratch

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] not in ("numpy", "_codecs", "__builtin__") or name not in self.allowed:
            raise _NeedsTorch
        return self.allowed[name]

    def persistent_load(self, _: object) -> None:
        raise _NeedsTorch

    def _load_sized(self, width: int, is_text: bool) -> None:
        """Load text or bytes whose length comes first, in `width` bytes."""
        size = int.from_bytes(self.read(width), "little")
        if size <= PIECE_BYTES:
            return self.append(self.read(size).decode(errors="surrogatepass") if is_text else self.read(size))
        path, decoder = self._scratch / f"{secrets.token_hex(8)}.bytes", codecs.getincrementaldecoder("utf-8")()
        with path.open("wb") as file:
            for start in range(0, size, PIECE_BYTES):
                piece = self.read(min(PIECE_BYTES, size - start))
                if not piece:
                    raise EOFError
                file.write(decoder.decode(piece).encode("latin1") if is_text else piece)
        return self.append(path)

    dispatch: ClassVar[dict[int, Any]] = pickle._Unpickler.dispatch | {
        pickle.BINUNICODE[0]: partial(_load_sized, width=4, is_text=True),
        pickle.BINUNICODE8[0]: partial(_load_sized, width=8, is_text=True),
        pickle.BINBYTES[0]: partial(_load_sized, width=4, is_text=False),
        pickle.BINBYTES8[0]: partial(_load_sized, width=8, is_text=False),
    }
