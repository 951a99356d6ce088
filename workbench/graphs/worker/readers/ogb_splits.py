"""The .pt files of OGB's splits. Nothing is built from them but arrays, tensors and plain containers.

They hold NumPy arrays, whose bytes `torch.save` pickles as text. Loading that takes three times their size, so large
ones are decoded onto the disk a piece at a time, and mapped. A file with tensors goes to torch.
"""

import codecs
import pickle
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np

from workbench.errors import InputError
from workbench.graphs.worker.readers.ogb_files import Place
from workbench.units import MB, memory_argument, show_bytes

PIECE, TORCH_MEMORY = MB, 250 * MB
LEGACY_HEADERS = 3  # the pickles before the content, in the format from before torch 1.6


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


def _as_bytes(text: str | Path = "", _encoding: str = "") -> bytes | Path:
    return text if isinstance(text, Path) else text.encode("latin1")


class _Unpickler(pickle._Unpickler):
    """Long text or bytes become the path of a file that has the bytes."""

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
        if (size := int.from_bytes(self.read(width), "little")) <= PIECE:
            return self.append(self.read(size).decode(errors="surrogatepass") if is_text else self.read(size))
        decoder = codecs.getincrementaldecoder("utf-8")()
        with (path := self._scratch / f"{secrets.token_hex(8)}.bytes").open("wb") as file:
            for start in range(0, size, PIECE):
                if not (piece := self.read(min(PIECE, size - start))):
                    raise EOFError
                file.write(decoder.decode(piece).encode("latin1") if is_text else piece)
        return self.append(path)

    dispatch: ClassVar[dict[int, Any]] = pickle._Unpickler.dispatch | {
        pickle.BINUNICODE[0]: partial(_load_sized, width=4, is_text=True),
        pickle.BINUNICODE8[0]: partial(_load_sized, width=8, is_text=True),
        pickle.BINBYTES[0]: partial(_load_sized, width=4, is_text=False),
        pickle.BINBYTES8[0]: partial(_load_sized, width=8, is_text=False),
    }


def load_split(place: Place, scratch: Path, room: int) -> dict[str, Any]:
    """`room` is the memory that this job may use."""
    try:
        with suppress(_NeedsTorch), _content(place, scratch) as file:
            return _unwrapped(_Unpickler(file, scratch).load())
        return _load_with_torch(place, room)
    except InputError:
        raise
    except Exception as error:  # what a damaged pickle raises has no bounds
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise InputError(
            f"{place} is damaged, or holds more than arrays and so was not loaded ({type(error).__name__}). "
            "Download it again."
        ) from None


@contextmanager
def _content(place: Place, scratch: Path) -> Iterator[IO[bytes]]:
    """The file, at the pickle of what was saved."""
    with place.open("rb") as file:
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        if is_zip:
            archive = zipfile.ZipFile(file)
            with archive.open(next(name for name in archive.namelist() if name.endswith("data.pkl"))) as member:
                yield member
        else:
            for _ in range(LEGACY_HEADERS):
                _Unpickler(file, scratch).load()
            yield file


def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unwrapped(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_unwrapped, value))
    return value.value if isinstance(value, _Array) else value


def _load_with_torch(place: Place, room: int) -> dict[str, Any]:
    size = place.stat().st_size if isinstance(place, Path) else place.root.getinfo(place.at).file_size
    if (need := int(1.2 * size) + TORCH_MEMORY) > room:
        raise InputError(
            f"{place.name} needs about {show_bytes(need)} of memory, and the import may use {show_bytes(room)}. "
            f"If the machine has room, pass {memory_argument(need)}.",
            cause="out_of_memory",
        )
    import torch

    rebuild = np.zeros(0).__reduce__()[0]
    allowed: list[Any] = [np.ndarray, np.dtype, rebuild, (rebuild, "numpy.core.multiarray._reconstruct")]
    allowed += {type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"}
    with place.open("rb") as file, torch.serialization.safe_globals(allowed):
        return torch.load(file, map_location="cpu", weights_only=True)
