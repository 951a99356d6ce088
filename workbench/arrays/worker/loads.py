"""Queries about arrays in HDF5 and .npy files. No file stays open between them."""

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


@contextmanager
def _hdf5(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError) as error:
        raise InputError(f"{path} is not a whole HDF5 file ({error}). wb.load opens what wb.save wrote.") from None


@calls.list_arrays.implementation
def list_arrays(path: Path) -> Json:
    stamp = stamp_of(path)
    with _hdf5(path) as file:
        check_format(file.attrs.get(FORMAT_MARK, 0), FORMAT, path)
        return {"root": _describe(file, ()), "stamp": stamp, "is_a_save": FORMAT_MARK in file.attrs}


def _describe(node: h5py.Group | h5py.Dataset, ancestors: tuple[h5py.Group, ...]) -> Json:
    python = node.attrs.get(PYTHON_MARK)
    if isinstance(node, h5py.Dataset):
        if node.shape is None:
            return {"group": "none", "members": []}
        return {"name": node.name, "shape": node.shape, "dtype": slicing.describe_dtype(_dtype(node)), "python": python}
    members = []
    for name in node:
        child = None if isinstance(node.get(name, getlink=True), h5py.ExternalLink) else node.get(name)
        if isinstance(child, h5py.Group | h5py.Dataset) and child not in (*ancestors, node):
            key = json.loads(child.attrs[KEY_MARK]) if KEY_MARK in child.attrs else name
            members.append((key, _describe(child, (*ancestors, node))))
    return {"group": python or "dict", "members": members}


def _dtype(dataset: h5py.Dataset) -> np.dtype:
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
    """Every combination of the positions along each axis. HDF5 takes a list along one axis only."""
    listed = [number for number, axis in enumerate(axes) if isinstance(axis, np.ndarray)]
    if len(listed) > 1 or (listed and len(axes[listed[0]]) > 1000):  # a long list is slow in HDF5
        first, axis = listed[0], axes[listed[0]]
        inner = math.prod(len(other) for other in axes) // len(axis)
        stretch = max(1, slicing.BLOCK_BYTES // (8 * inner))
        parts = []
        for run in np.split(axis, np.flatnonzero(np.diff(np.asarray(axis) // stretch)) + 1):
            covering = [*axes[:first], range(run[0], run[-1] + 1), *axes[first + 1 :]]
            parts.append(_read(source, covering).take(run - run[0], first))
        return np.concatenate(parts, first, dtype=parts[0].dtype)
    index = tuple(slice(a.start, a.stop, a.step) if isinstance(a, range) else a for a in axes)
    return np.asarray(source[(*index, ...)])
