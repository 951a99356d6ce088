"""The save job: write the blocks that a kernel streams, as HDF5 that any reader can open.

A type that HDF5 lacks is stored as the nearest one, and marked with an attribute, so that `wb.load` restores it.
"""

import json
import os
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import h5py
import numpy as np

from workbench import slicing
from workbench.arrays import calls
from workbench.jobs.calls import Output
from workbench.jobs.channel import Channel
from workbench.jobs.context import this_job
from workbench.store.files import Json, open_binary, start_private, sync
from workbench.units import MB

FORMAT = 1
# The names of our HDF5 attributes.
FORMAT_MARK = "workbench_format"
DTYPE_MARK = "workbench_dtype"  # the NumPy type, if the file has another
PYTHON_MARK = "workbench_python"  # the Python type of a scalar, list, tuple or None
KEY_MARK = "workbench_key"  # the dict's key as JSON, if the name in the file differs from it
SYNC_BYTES = 64 * MB


@calls.save.implementation
def save(address: Json, output: Output) -> None:
    staged = output.staged
    start_private(staged, output.target)
    channel = Channel.connect(address)
    buffer = bytearray(slicing.BLOCK_BYTES)
    # Not in a `with`: after a failed write, closing can crash before the error has been reported.
    file = h5py.File(staged, "w", locking=False, track_order=True)
    file.attrs[FORMAT_MARK] = FORMAT
    groups: dict[str, h5py.Group] = {"[]": file}  # by their path of keys, as JSON
    flusher = Flusher(staged)
    dataset = None  # the one that the next blocks belong to
    while True:
        message, payload = channel.receive(buffer)
        if "done" in message:
            break
        if "item" in message:
            dataset = _create(groups, message["item"])
            continue
        assert dataset is not None
        values = np.array(message["text"], object) if "text" in message else np.frombuffer(payload, dataset.dtype)
        dataset[slicing.index_from_json(message["index"])] = values.reshape(message["shape"])
        flusher.wrote(len(payload))
    this_job().phase("flushing to disk")
    file.close()
    flusher.finish()
    output.publish()


class Flusher:
    """Sends data on to the disk while more arrives, so that the final sync has little left to do."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unflushed = 0
        self._thread: threading.Thread | None = None
        # The system reports a failed flush only to descriptors that were open at the time, so this one stays open.
        self._witness = open_binary(path, os.O_RDWR)

    def wrote(self, size: int) -> None:
        self._unflushed += size
        if self._unflushed >= SYNC_BYTES and not (self._thread and self._thread.is_alive()):
            self._unflushed = 0
            self._thread = threading.Thread(target=self._flush, daemon=True)
            self._thread.start()

    def _flush(self) -> None:
        with suppress(OSError):
            sync(self._path)

    def finish(self) -> None:
        if self._thread:
            self._thread.join()
        os.fsync(self._witness)
        os.close(self._witness)


def _create(groups: dict[str, h5py.Group], item: Json) -> h5py.Dataset | None:
    """Create the group or the dataset that the kernel describes. Return it if it is a dataset."""
    if not item["keys"]:  # the root, which is the file itself
        return None
    *parent_keys, key = item["keys"]
    parent = groups[json.dumps(parent_keys)]
    name = _unused_name(parent, key)
    if "group" in item:
        node = groups[json.dumps(item["keys"])] = parent.create_group(name, track_order=True)
        marks = {PYTHON_MARK: item["group"] if item["group"] != "dict" else None}
    else:
        stored, mark = _stored_type(item)
        node = parent.create_dataset(name, item["shape"], stored)
        marks = {DTYPE_MARK: mark, PYTHON_MARK: item["python"]}
    marks[KEY_MARK] = json.dumps(key) if key != name else None
    node.attrs.update({mark: value for mark, value in marks.items() if value})
    return None if "group" in item else node


def _unused_name(parent: h5py.Group, key: str | int) -> str:
    """Return a name for this key that HDF5 allows, and that the group does not have yet."""
    name = str(key)
    if name in ("", ".") or "/" in name or not name.isprintable():
        name = "%" + quote(name, safe="", errors="backslashreplace")
    while name in parent:
        name += "_"
    return name


def _stored_type(item: Json) -> tuple[np.dtype, str | None]:
    """Return the type to use in the file and, if the array has another, the text of its DTYPE_MARK."""
    if item["dtype"] is None:
        return h5py.string_dtype(), repr(item["text"])
    dtype = slicing.parse_dtype(item["dtype"])
    if dtype.kind == "b":  # h5py would write an ENUM, which other readers refuse
        return np.dtype(np.uint8), "bool"
    stored = _hdf5_type(dtype)
    return stored, item["dtype"] if stored != dtype else None


def _hdf5_type(dtype: np.dtype) -> np.dtype:
    """Return a type that HDF5 has, with the same layout in memory."""
    if dtype.fields:
        formats = [_hdf5_type(field[0]) for field in dtype.fields.values()]
        offsets = [field[1] for field in dtype.fields.values()]
        return np.dtype(
            {"names": list(dtype.fields), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
        )
    if dtype.subdtype:
        element_type, shape = dtype.subdtype
        return np.dtype((_hdf5_type(element_type), shape))
    substitutes = {"b": "u1", "M": f"{dtype.str[0]}i8", "m": f"{dtype.str[0]}i8", "U": f"V{dtype.itemsize}"}
    return np.dtype(substitutes.get(dtype.kind, dtype))
