"""`wb.load`: arrays that stay on disk until they are sliced. The query worker reads them."""

import math
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from workbench import slicing
from workbench.arrays import calls
from workbench.errors import InputError
from workbench.jobs import queries
from workbench.store.damage import damaged
from workbench.store.files import Json, PathLike, stamp_of, user_path
from workbench.store.user_files import note_input
from workbench.units import show_bytes

IN_PLACE = ("sort", "partition", "fill", "put", "resize", "setflags", "setfield", "flat", "data", "ctypes", "base")


def load(path: PathLike) -> dict[Any, Any]:
    """What `wb.save` wrote, or the content of any HDF5 file. Scalars come as values, and arrays lazily.

    path: the file.

    >>> loaded = wb.load(wb.save("state.h5", {"weights": [0.5, 1.5], "step": 3}))
    >>> loaded["step"], loaded["weights"][1:].tolist()
    (3, [1.5])
    """
    file = user_path(path)
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    answer = queries.ask(calls.list_arrays(file))
    if not answer["is_a_save"]:  # a save is there to be loaded and saved again
        note_input(file)
    return _rebuild(answer["root"], file, answer["stamp"])


def _rebuild(node: Json, file: Path, stamp: list[int]) -> Any:
    if "group" in node:
        members = {key: _rebuild(child, file, stamp) for key, child in node["members"]}
        sequences: dict[str, Any] = {"list": list(members.values()), "tuple": tuple(members.values()), "none": None}
        return sequences.get(node["group"], members)
    array = LazyArray(file, node["name"], tuple(node["shape"]), slicing.parse_dtype(node["dtype"]), stamp)
    if node["python"]:
        return array[...].tobytes() if node["python"] == "bytes" else array[...].item()
    return array if array.shape else array[...]


def open_npy(path: Path) -> "LazyArray":
    """Its content is checked when it is first read."""
    try:
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    except (OSError, ValueError):
        raise damaged(path) from None
    return LazyArray(path, None, shape, dtype, stamp_of(path))


class LazyArray(NDArrayOperatorsMixin):
    """An array on disk. Index it as in NumPy. `numpy.asarray(array)`, and methods such as `mean`, read all of it."""

    def __init__(self, path: Path, name: str | None, shape: tuple[int, ...], dtype: np.dtype, stamp: list[int]) -> None:
        self.shape, self.dtype = shape, dtype
        self._source: Json = {"path": str(path), "dataset": name, "stamp": stamp}

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """What it would take in memory."""
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        step = max(1, slicing.BLOCK_BYTES * len(self) // max(1, self.nbytes))
        return (row for start in range(0, len(self), step) for row in self[start : start + step])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, LazyArray) for out in options.get("out", ())):
            raise TypeError("An array on disk is read-only. Take a copy first, with numpy.asarray(array).")
        return getattr(ufunc, method)(*(x[...] if isinstance(x, LazyArray) else x for x in inputs), **options)

    def __getattr__(self, name: str) -> Any:
        """NumPy's methods, such as `mean`, read all of it."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"An array on disk has no {name!r}. numpy.asarray(array) reads it whole.")
        if name in IN_PLACE:
            raise AttributeError(f"An array on disk is read-only, so it has no {name!r}. Take numpy.asarray(array).")
        if name == "itemsize":
            return self.dtype.itemsize
        if callable(getattr(np.ndarray, name)):
            return lambda *args, **options: getattr(self[...], name)(*args, **options)
        return getattr(self[...], name)

    def __repr__(self) -> str:
        return f"<array on disk: shape {self.shape}, {self.dtype}, {show_bytes(self.nbytes)}>"

    def __getitem__(self, key: Any) -> Any:
        wanted, within = _split_index(key if isinstance(key, tuple) else (key,), self.shape)
        shape = tuple(map(len, wanted))
        size = (math.prod(shape) + _copied_elements(wanted, within)) * self.dtype.itemsize
        if size > 2 * queries.room():
            raise InputError(
                f"This slice would take {show_bytes(size)}, which the kernel cannot safely hold. Take a smaller one."
            )
        box, source = np.empty(shape, self.dtype), self._source
        for block in slicing.blocks(shape, self.dtype.itemsize):
            cuts = [slice(part, part + 1) if isinstance(part, int) else part for part in block]
            axes = [axis[cut] for axis, cut in zip(wanted, [*cuts, *[slice(None)] * len(shape)], strict=False)]
            index = [[a.start, a.stop, a.step] if isinstance(a, range) else {"at": a.tolist()} for a in axes]
            found = queries.ask(calls.read_slice(Path(source["path"]), source["dataset"], source["stamp"], index))
            values = np.array(found, self.dtype) if isinstance(found, list) else np.frombuffer(found, self.dtype)
            box[(*cuts, ...)] = values.reshape([len(axis) for axis in axes])
        return box[within]


def _copied_elements(wanted: list[range | np.ndarray], within: tuple[Any, ...]) -> int:
    """An index with lists copies from what was read, and may repeat its rows. Any other gives a view."""
    if not (lists := [part.shape for part in within if isinstance(part, np.ndarray)]):
        return 0
    try:
        picked = math.prod(np.broadcast_shapes(*lists))
    except ValueError:
        raise IndexError(f"index arrays of the shapes {lists} cannot be broadcast together") from None
    return picked * math.prod(len(axis) for axis in wanted if isinstance(axis, range))


def _split_index(key: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[list[range | np.ndarray], tuple[Any, ...]]:
    """The rising positions to read along each axis, and the index that then gives what NumPy would have."""
    parts: list[Any] = []
    for part in key:
        part = np.asarray(part) if isinstance(part, list | range | LazyArray) or slicing.is_tensor(part) else part
        if isinstance(part, np.ndarray) and part.dtype == bool:
            parts += [(axis, length) for axis, length in zip(part.nonzero(), part.shape, strict=True)]
        else:
            parts.append(part)
    unmentioned = len(shape) - sum(part is not None and part is not Ellipsis for part in parts)
    if unmentioned < 0:
        raise IndexError(f"too many indices for an array of shape {shape}")
    wanted: list[range | np.ndarray] = []
    within: list[Any] = []
    for part in parts:
        if part is None or part is Ellipsis:
            wanted += [range(length) for length in shape[len(wanted) :][: unmentioned * (part is Ellipsis)]]
            within.append(part)
            continue
        length = shape[len(wanted)]
        if isinstance(part, slice):
            positions = range(length)[part]
            wanted.append(positions if positions.step > 0 else positions[::-1])
            within.append(slice(None, None, 1 if positions.step > 0 else -1))
            continue
        if isinstance(part, tuple) and part[1] != length:
            raise IndexError(f"a mask of length {part[1]} does not fit an axis of length {length}")
        chosen = part[0] if isinstance(part, tuple) else part
        chosen = chosen if isinstance(chosen, np.ndarray) else np.array(operator.index(chosen))
        if chosen.size and (chosen.dtype.kind not in "iu" or chosen.min() < -length or chosen.max() >= length):
            raise IndexError(f"an index is not a whole number within an axis of length {length}")
        distinct, inverse = np.unique(chosen.astype(np.int64) % max(1, length), return_inverse=True)
        wanted.append(distinct)
        within.append(inverse.reshape(chosen.shape) if chosen.ndim else 0)
    return [*wanted, *map(range, shape[len(wanted) :])], tuple(within)
