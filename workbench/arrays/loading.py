"""`wb.load`: arrays that stay on disk until they are sliced. The query worker reads them.

A file's stamp is its inode, size and modification time. It changes when the file is written to or replaced.
"""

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

# The attributes of ndarray that change an array, or expose its memory.
IN_PLACE = ("sort", "partition", "fill", "put", "resize", "setflags", "setfield", "flat", "data", "ctypes", "base")

Positions = range | np.ndarray  # along one axis, distinct and ascending


def load(path: PathLike) -> dict[Any, Any]:
    """Load what `wb.save` wrote, or any HDF5 file. Scalars come as values, and arrays stay on disk until sliced.

    path: the file.

    >>> loaded = wb.load(wb.save("state.h5", {"weights": [0.5, 1.5], "step": 3}))
    >>> loaded["step"], loaded["weights"][1:].tolist()
    (3, [1.5])
    """
    file = user_path(path)
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    answer = queries.ask(calls.list_arrays(file))
    if not answer["is_a_save"]:  # protect it from being overwritten. A save may be loaded and saved again
        note_input(file)
    return _rebuild(answer["root"], file, answer["stamp"])


def _rebuild(node: Json, file: Path, stamp: list[int]) -> Any:
    """Turn the worker's description of a group or dataset into the Python value that was saved."""
    if "group" in node:
        members = {key: _rebuild(child, file, stamp) for key, child in node["members"]}
        match node["group"]:
            case "list":
                return list(members.values())
            case "tuple":
                return tuple(members.values())
            case "none":
                return None
        return members
    array = LazyArray(file, node["name"], tuple(node["shape"]), slicing.parse_dtype(node["dtype"]), stamp)
    if node["python"] == "bytes":
        return array[...].tobytes()
    if node["python"]:  # it was a Python scalar
        return array[...].item()
    return array if array.shape else array[...]


def open_npy(path: Path) -> "LazyArray":
    """Open a .npy file as a LazyArray. Its checksum is verified when it is first read."""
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
        self.shape = shape
        self.dtype = dtype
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
        in_memory = [value[...] if isinstance(value, LazyArray) else value for value in inputs]
        return getattr(ufunc, method)(*in_memory, **options)

    def __getattr__(self, name: str) -> Any:
        """Offer NumPy's methods, such as `mean`, by reading the whole array."""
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
        positions, final_index = _split_index(key if isinstance(key, tuple) else (key,), self.shape)
        shape = tuple(map(len, positions))
        size = (math.prod(shape) + _copied_elements(positions, final_index)) * self.dtype.itemsize
        if size > 2 * queries.room():  # two thirds of the free memory
            raise InputError(
                f"This slice would take {show_bytes(size)}, which the kernel cannot safely hold. Take a smaller one."
            )
        selection = np.empty(shape, self.dtype)
        for block in slicing.blocks(shape, self.dtype.itemsize):
            slices = [slice(part, part + 1) if isinstance(part, int) else part for part in block]
            block_positions = [axis[part] for axis, part in zip(positions, slices, strict=False)]
            block_positions += positions[len(slices) :]  # a block's index names only the leading axes
            selection[(*slices, ...)] = self._read(block_positions)
        return selection[final_index]

    def _read(self, positions: list[Positions]) -> np.ndarray:
        """Have the query worker read every combination of these positions along each axis."""
        index = [
            [axis.start, axis.stop, axis.step] if isinstance(axis, range) else {"at": axis.tolist()}
            for axis in positions
        ]
        source = self._source
        answer = queries.ask(calls.read_slice(Path(source["path"]), source["dataset"], source["stamp"], index))
        values = np.array(answer, self.dtype) if isinstance(answer, list) else np.frombuffer(answer, self.dtype)
        return values.reshape([len(axis) for axis in positions])


def _copied_elements(positions: list[Positions], final_index: tuple[Any, ...]) -> int:
    """Count the elements that `final_index` copies. Index arrays copy, and may repeat rows; others give a view."""
    shapes = [part.shape for part in final_index if isinstance(part, np.ndarray)]
    if not shapes:
        return 0
    try:
        picked = math.prod(np.broadcast_shapes(*shapes))
    except ValueError:
        raise IndexError(f"index arrays of the shapes {shapes} cannot be broadcast together") from None
    return picked * math.prod(len(axis) for axis in positions if isinstance(axis, range))


def _split_index(key: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[list[Positions], tuple[Any, ...]]:
    """Split a NumPy index into two steps.

    Return the positions to read along each axis, and the index into what was read that gives NumPy's result.
    """
    parts = _expand_masks(key)
    unindexed_axes = len(shape) - sum(part is not None and part is not Ellipsis for part in parts)
    if unindexed_axes < 0:
        raise IndexError(f"too many indices for an array of shape {shape}")
    positions: list[Positions] = []
    final_index: list[Any] = []
    for part in parts:
        remaining_lengths = shape[len(positions) :]
        if part is None:
            final_index.append(part)
        elif part is Ellipsis:
            positions += [range(length) for length in remaining_lengths[:unindexed_axes]]
            final_index.append(part)
        else:
            to_read, to_pick = _split_axis_index(part, remaining_lengths[0])
            positions.append(to_read)
            final_index.append(to_pick)
    positions += [range(length) for length in shape[len(positions) :]]
    return positions, tuple(final_index)


def _expand_masks(key: tuple[Any, ...]) -> list[Any]:
    """Convert sequences to arrays, and replace a boolean mask by (true positions, length) for each of its axes."""
    parts: list[Any] = []
    for part in key:
        if isinstance(part, list | tuple | range | LazyArray) or slicing.is_tensor(part):
            part = np.asarray(part)
        if isinstance(part, np.ndarray) and part.dtype == bool:
            parts += zip(part.nonzero(), part.shape, strict=True)
        else:
            parts.append(part)
    return parts


def _split_axis_index(part: Any, length: int) -> tuple[Positions, Any]:
    """For the index of one axis, return the positions to read, and the index that then puts them in order."""
    if isinstance(part, slice):
        selected = range(length)[part]
        if selected.step > 0:
            return selected, slice(None, None, 1)
        return selected[::-1], slice(None, None, -1)
    if isinstance(part, tuple):  # from a mask
        mask_length = part[1]
        if mask_length != length:
            raise IndexError(f"a mask of length {mask_length} does not fit an axis of length {length}")
        part = part[0]
    indices = part if isinstance(part, np.ndarray) else np.array(operator.index(part))
    if indices.size and (indices.dtype.kind not in "iu" or indices.min() < -length or indices.max() >= length):
        raise IndexError(f"an index is not an integer within an axis of length {length}")
    distinct, inverse = np.unique(indices.astype(np.int64) % max(1, length), return_inverse=True)
    return distinct, inverse.reshape(indices.shape) if indices.ndim else 0
