"""Answer queries about arrays in HDF5 and .npy files. No file stays open between queries.

A file's stamp is its inode, size and modification time. It changes when the file is written to or replaced.
"""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from workbench import slicing
from workbench.arrays import calls
from workbench.arrays.worker.saves import DTYPE_MARK, FORMAT, FORMAT_MARK, KEY_MARK, PYTHON_MARK
from workbench.errors import InputError
from workbench.store.checksums import checked
from workbench.store.files import Json, check_format, stamp_of

LONGEST_LIST = 1000  # the most positions that are passed to HDF5 as a list


@contextmanager
def _hdf5(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError) as error:
        problem = f"{path} is not an HDF5 file, or is truncated ({error})."
        raise InputError(f"{problem} wb.load opens what wb.save wrote.") from None


@calls.list_arrays.implementation
def list_arrays(path: Path) -> Json:
    stamp = stamp_of(path)
    with _hdf5(path) as file:
        check_format(file.attrs.get(FORMAT_MARK, 0), FORMAT, path)
        return {"root": _describe(file, ()), "stamp": stamp, "is_a_save": FORMAT_MARK in file.attrs}


def _describe(node: h5py.Group | h5py.Dataset, ancestors: tuple[h5py.Group, ...]) -> Json:
    """Describe a dataset, or a group with its members. External links, and links to an ancestor, are left out."""
    python_type = node.attrs.get(PYTHON_MARK)
    if isinstance(node, h5py.Dataset):
        if node.shape is None:
            return {"group": "none", "members": []}
        return {
            "name": node.name,
            "shape": node.shape,
            "dtype": slicing.describe_dtype(_dtype(node)),
            "python": python_type,
        }
    members = []
    for name in node:
        child = None if isinstance(node.get(name, getlink=True), h5py.ExternalLink) else node.get(name)
        if isinstance(child, h5py.Group | h5py.Dataset) and child not in (*ancestors, node):
            key = json.loads(child.attrs[KEY_MARK]) if KEY_MARK in child.attrs else name
            members.append((key, _describe(child, (*ancestors, node))))
    return {"group": python_type or "dict", "members": members}


def _dtype(dataset: h5py.Dataset) -> np.dtype:
    """Return the NumPy type that the dataset was saved from."""
    if mark := dataset.attrs.get(DTYPE_MARK):
        return np.dtype(bool) if mark == "bool" else slicing.parse_dtype(mark)
    return dataset.dtype if dataset.dtype.fields else np.dtype(dataset.dtype.str)


@calls.read_slice.implementation
def read_slice(path: Path, dataset: str | None, stamp: list[int], index: list[Any]) -> memoryview | list[str]:
    if stamp_of(path) != stamp:
        raise InputError(f"{path} has changed since it was loaded. Load it again.")
    axes = [np.array(axis["at"], int) if isinstance(axis, dict) else range(*axis) for axis in index]
    if dataset is None:
        return slicing.raw_bytes(_read(np.load(checked(path), mmap_mode="r"), axes))
    with _hdf5(path) as file:
        source = file[dataset]
        if not source.dtype.hasobject:
            return slicing.raw_bytes(_read(source, axes))
        if not h5py.check_string_dtype(source.dtype):
            raise InputError(
                f"{dataset} in {path} holds references or ragged rows, which wb.load cannot read. Use h5py."
            )
        return _read(source.asstr(errors="replace"), axes).reshape(-1).tolist()


def _read(source: Any, axes: list[range | np.ndarray]) -> np.ndarray:
    """Read every combination of the ascending positions along each axis.

    HDF5 takes a list of positions along one axis only, and is slow with a long one.
    """
    listed = [number for number, axis in enumerate(axes) if isinstance(axis, np.ndarray)]
    if len(listed) > 1 or (listed and len(axes[listed[0]]) > LONGEST_LIST):
        return _read_by_ranges(source, axes, listed[0])
    index = tuple(slice(axis.start, axis.stop, axis.step) if isinstance(axis, range) else axis for axis in axes)
    return np.asarray(source[(*index, ...)])


def _read_by_ranges(source: Any, axes: list[range | np.ndarray], axis_number: int) -> np.ndarray:
    """Along one axis, read ranges of bounded size that cover the listed positions, and pick those from them."""
    positions = axes[axis_number]
    elements_per_position = math.prod(len(axis) for axis in axes) // len(positions)
    range_length = max(1, slicing.BLOCK_BYTES // (8 * elements_per_position))
    group_starts = np.flatnonzero(np.diff(np.asarray(positions) // range_length)) + 1
    parts = []
    for group in np.split(positions, group_starts):
        covering = [*axes[:axis_number], range(group[0], group[-1] + 1), *axes[axis_number + 1 :]]
        parts.append(_read(source, covering).take(group - group[0], axis_number))
    return np.concatenate(parts, axis_number, dtype=parts[0].dtype)
