"""Declare the calls that the kernel makes to workers, to write and read files of arrays.

A file's stamp is its inode, size and modification time. It changes when the file is written to or replaced.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
"""

from pathlib import Path
from typing import Any

from workbench.jobs.calls import Output
from workbench.jobs.remote import in_worker
from workbench.store.files import Json


@in_worker("saves")
def save(address: Json, output: Output) -> None:
    """Connect to the kernel at this address, and write the arrays that it streams to an HDF5 file."""


@in_worker("loads")
def list_arrays(path: Path) -> Json:
    """Describe an HDF5 file: the tree under its `root`, its `stamp`, and whether it `is_a_save`."""


@in_worker("loads")
def read_slice(path: Path, dataset: str | None, stamp: list[int], index: list[Any]) -> memoryview | list[str]:
    """Read part of an HDF5 dataset or, if `dataset` is None, of a .npy file. Refuse a file whose stamp has changed.

    For each axis, `index` has [start, stop, step] or {"at": ascending positions}.
    """
