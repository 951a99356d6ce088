"""The save job: write the blocks that a kernel streams, as HDF5 that any reader can open.

What HDF5 has no plain type for is stored as the nearest one and marked, so that `wb.load` restores it.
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
FORMAT_MARK, DTYPE_MARK, PYTHON_MARK, KEY_MARK = (f"workbench_{name}" for name in ("format", "dtype", "python", "key"))
SYNC_BYTES = 64 * MB


@calls.save.implementation
def save(address: Json, output: Output) -> None:
    staged = output.staged
    start_private(staged, output.target)
    channel, buffer = Channel.connect(address), bytearray(slicing.BLOCK_BYTES)
    # Not in a `with`: after a failed write, closing can crash before the error has been reported.
    file = h5py.File(staged, "w", locking=False, track_order=True)
    file.attrs[FORMAT_MARK] = FORMAT
    groups: dict[str, h5py.Group] = {"[]": file}
    flusher, dataset = Flusher(staged), None
    while "done" not in (received := channel.receive(buffer))[0]:
        message, payload = received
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
        self._path, self._unflushed = path, 0
        self._thread: threading.Thread | None = None
        # An error in writing back is reported once to each descriptor that was open at the time: this one.
        self._witness = open_binary(path, os.O_RDWR)

    def wrote(self, size: int) -> None:
        self._unflushed += size
        if self._unflushed >= SYNC_BYTES and not (self._thread and self._thread.is_alive()):
            self._unflushed, self._thread = 0, threading.Thread(target=self._flush, daemon=True)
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
    if not item["keys"]:
        return None
    parent, key = groups[json.dumps(item["keys"][:-1])], item["keys"][-1]
    name = str(key)
    if name in ("", ".") or "/" in name or not name.isprintable():
        name = "%" + quote(name, safe="", errors="backslashreplace")
    while name in parent:
        name += "_"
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


def _stored_type(item: Json) -> tuple[np.dtype, str | None]:
    """The type in the file, and the NumPy type to mark it with if that is another."""
    if item["dtype"] is None:
        return h5py.string_dtype(), repr(item["text"])
    dtype = slicing.parse_dtype(item["dtype"])
    if dtype.kind == "b":  # h5py would write an ENUM, which other readers refuse
        return np.dtype(np.uint8), "bool"
    stored = _plain(dtype)
    return stored, item["dtype"] if stored != dtype else None


def _plain(dtype: np.dtype) -> np.dtype:
    """A type of the same layout that HDF5 has."""
    if dtype.fields:
        formats, offsets = zip(*((_plain(field[0]), field[1]) for field in dtype.fields.values()), strict=True)
        return np.dtype(
            {"names": list(dtype.fields), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
        )
    if dtype.subdtype:
        return np.dtype((_plain(dtype.subdtype[0]), dtype.subdtype[1]))
    stand_ins = {"b": "u1", "M": f"{dtype.str[0]}i8", "m": f"{dtype.str[0]}i8", "U": f"V{dtype.itemsize}"}
    return np.dtype(stand_ins.get(dtype.kind, dtype))
