"""Open a user's HDF5 file, compressed or not, within the limit on expansion."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decompression import SYSTEM_FAULTS, reporting_damage
from workbench.io.worker.decompression import plain_path as plain_path
from workbench.io.worker.limits import check_expansion


@contextmanager
def open_hdf5(source: Source, scratch: Path) -> Iterator[h5py.File]:
    """Open the file for reading. What h5py raises about its content, in the `with` block too, becomes an InputError.

    For a library that wants a path, first replace the source's with `plain_path`.
    """
    label = source["label"]
    with ExitStack() as stack:
        with reporting_damage(label):
            # Through a Python file, HDF5 takes no lock, and the process may have the same file open in another way.
            raw = stack.enter_context(plain_path(source, scratch).open("rb"))
            file = stack.enter_context(h5py.File(raw))
            _check_datasets(file, source)
        try:
            yield file
        except (OSError, KeyError) as error:
            if getattr(error, "errno", None) in SYSTEM_FAULTS:
                raise
            raise InputError(f"{label} is cut short or damaged ({error}). Copy or download it again.") from None


def _check_datasets(file: h5py.File, source: Source) -> None:
    """Refuse datasets that declare far more than the file stores. Chunks may be compressed, or never written."""
    sizes = []

    def note_size(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            sizes.append(math.prod(item.shape))  # a byte for each value, since wide zeros compress beyond the limit

    file.visititems(note_size)
    check_expansion(source["label"], source["size"], sum(sizes), "write it again without compression")
