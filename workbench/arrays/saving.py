"""`wb.save`: stream a dict of arrays, block by block, to a worker that writes plain HDF5."""

import glob
import itertools
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workbench import slicing
from workbench.arrays import calls
from workbench.errors import InputError
from workbench.jobs.bars import progress_bar
from workbench.jobs.calls import Output
from workbench.jobs.channel import Channel, open_channel
from workbench.jobs.job import Request
from workbench.jobs.tasks import finish, task
from workbench.store.files import Json, PathLike, check_disk, partial_name, remove
from workbench.store.user_files import writing
from workbench.units import show_bytes

ABANDONED_SECONDS = 3600  # an unfinished file of this age belongs to no running save
DEEPEST = 250  # levels of dicts and lists: loading takes a few of Python's 1,000 stack frames for each
MOST_DIMENSIONS = 32  # of an HDF5 array
PYTHON_SCALARS = (bool, int, float, complex, str, bytes)
TEXT_ITEM_BYTES = 256  # a guess, for cutting arrays of Python strings into blocks


@dataclass(frozen=True)
class Item:
    """One group or array of the file."""

    description: Json  # what the worker is told of it. For text, its "dtype" is None
    label: str = ""  # its name in messages, such as arrays['a'][0]
    array: Any = None  # None for a group
    itemsize: int = 0

    @property
    def size(self) -> int:
        """Its size in bytes, which is 0 for a group and a guess for text."""
        return math.prod(self.description.get("shape", [0])) * self.itemsize


def save(path: PathLike, arrays: Mapping[Any, Any]) -> Path:
    """Write HDF5, using little memory at any size. The file is replaced only once the new one is complete.

    path: the file. One that was read as an input is refused, unless `save` wrote it.
    arrays: a dict, perhaps nested, of arrays, tensors, numbers and text.

    >>> wb.save("state.h5", {"weights": [0.5, 1.5], "step": 3}).name
    'state.h5'
    """
    if not isinstance(arrays, Mapping):
        raise InputError(f'save takes a dict, and got {type(arrays).__name__}. Try wb.save(path, {{"x": value}}).')
    items = list(_items(arrays, [], "arrays", ()))
    with writing(path, "save") as target:
        _save(items, target)
    return target


def _save(items: list[Item], target: Path) -> None:
    total = sum(item.size for item in items)
    staged = partial_name(target)
    _remove_abandoned(staged)
    # The size of text is only a guess, so it must not be a reason to refuse.
    size_without_text = sum(item.size for item in items if item.description.get("dtype"))
    check_disk(target.parent, size_without_text, "This save", "choose another disk")
    with task("The save") as job:

        def start(address: Json) -> None:
            job.start(Request(calls.save(address, Output(staged, target)), scratch=[str(staged)], needs_process=True))

        try:
            with (
                progress_bar(f"Saving {target.name}") as show,
                closing(open_channel(start, lambda: job.state().is_over)) as channel,
            ):
                sent = 0
                for size in _send(channel, items):
                    sent += size
                    show(sent / max(1, total), f"{show_bytes(sent)} of {show_bytes(total)}")
        except ConnectionError:
            pass  # the worker's verdict says why
        finish(job, f"{target} is as it was, and your arrays are untouched.")


def _send(channel: Channel, items: list[Item]) -> Iterator[int]:
    """Stream the items to the worker, and yield the size of each block once it is sent."""
    for item in items:
        channel.send({"item": item.description})
        if item.array is None:
            continue
        for index in slicing.blocks(tuple(item.description["shape"]), item.itemsize):
            block = slicing.as_numpy(item.array[index] if index else item.array)
            message = {"index": slicing.index_to_json(index), "shape": block.shape}
            if item.description["dtype"] is None:
                channel.send({**message, "text": _texts(block, item.label)})
            else:
                channel.send(message, slicing.raw_bytes(block))
            yield block.size * item.itemsize
    channel.send({"done": True})


def _texts(block: np.ndarray, label: str) -> list[str]:
    """Return a block's strings as a flat list. Refuse other objects, and text that HDF5 cannot hold."""
    texts = block.reshape(-1).tolist()
    for text in texts:
        if not isinstance(text, str):
            raise InputError(
                f"{label} holds a {type(text).__name__} among its objects. Make it numbers or text throughout."
            )
        if "\0" in text or (not text.isascii() and text.encode(errors="ignore").decode() != text):
            raise InputError(f"{label} holds {text[:40]!r}, which HDF5 text cannot hold. Save it as bytes.")
    return texts


def _items(value: Any, keys: list[str | int], label: str, ancestors: tuple[int, ...]) -> Iterator[Item]:
    """Yield an Item for this value and for everything in it. `keys` is its path in the file.

    `ancestors` has the `id` of each container that it is in.
    """
    if id(value) in ancestors:
        raise InputError(f"{label} contains itself, so it cannot be saved.")
    if len(keys) > DEEPEST:
        raise InputError(f"{label[:60]}… is nested more than {DEEPEST} deep, so it cannot be saved. Flatten it.")
    if isinstance(value, Mapping) or (isinstance(value, list | tuple) and not _is_plain_sequence(value)):
        yield Item({"keys": keys, "group": _kind_of_group(value)})
        members = value.items() if isinstance(value, Mapping) else enumerate(value)
        for key, inner in members:
            if isinstance(key, bool) or not isinstance(key, str | int | np.integer):
                raise InputError(f"{label} has the key {key!r}. Keys must be text or whole numbers.")
            plain_key = str(key) if isinstance(key, str) else int(key)
            yield from _items(inner, [*keys, plain_key], f"{label}[{plain_key!r}]", (*ancestors, id(value)))
    elif value is None:
        yield Item({"keys": keys, "group": "none"})
    else:
        yield _array_item(value, keys, label)


def _kind_of_group(container: object) -> str:
    if isinstance(container, Mapping):
        return "dict"
    return "list" if isinstance(container, list) else "tuple"


def _is_plain_sequence(value: list[Any] | tuple[Any, ...]) -> bool:
    """Return whether nested lists are rectangular, and all numbers or all text, and so are saved as one array."""
    level: list[Any] = [value]
    for depth in itertools.count():
        if not (level and all(isinstance(inner, list | tuple) for inner in level)):
            break
        is_ragged = len({len(inner) for inner in level}) > 1
        if depth == MOST_DIMENSIONS or is_ragged or any(inner is value for outer in level for inner in outer):
            return False
        level = [inner for outer in level for inner in outer]
    numbers = int | float | complex | np.number | np.bool_
    return all(isinstance(x, numbers) for x in level) or all(isinstance(x, str) for x in level)


def _array_item(value: Any, keys: list[str | int], label: str) -> Item:
    python_type = type(value).__name__ if type(value) in PYTHON_SCALARS else None  # so that `load` restores it
    array = _as_array(value, label)
    dtype = slicing.as_numpy(array.new_empty(0)).dtype if slicing.is_tensor(array) else np.dtype(array.dtype)
    description = {"keys": keys, "shape": list(array.shape), "python": python_type}
    if dtype.kind in "UTO":
        text_dtype = dtype.str if dtype.kind == "U" else "O"
        itemsize = max(dtype.itemsize, TEXT_ITEM_BYTES)
        return Item({**description, "dtype": None, "text": text_dtype}, label, array, itemsize)
    if dtype.hasobject:
        raise InputError(f"{label} has fields of Python objects. Save its fields as separate arrays.")
    return Item({**description, "dtype": slicing.describe_dtype(dtype)}, label, array, dtype.itemsize)


def _as_array(value: Any, label: str) -> Any:
    """Return the value as something with a shape and a dtype. Tensors and arrays on disk are left as they are."""
    if isinstance(value, bytes):
        value = np.frombuffer(value, np.uint8)
    elif isinstance(value, str):
        value = np.array(value, object)
    elif (
        isinstance(value, np.ma.MaskedArray)
        or hasattr(value, "columns")
        or hasattr(value, "tocsr")
        or getattr(value, "is_sparse", False)
    ):
        raise InputError(
            f"{label} is a {type(value).__name__}, which is more than one array. Save a dict of its parts."
        )
    elif isinstance(value, (*PYTHON_SCALARS, list, tuple, range, np.generic)) or hasattr(value, "to_numpy"):
        value = np.asarray(value)
    if not hasattr(value, "shape") or not hasattr(value, "dtype"):
        raise InputError(
            f"{label} is a {type(value).__name__}. Only arrays, tensors, numbers, text and dicts of them can be saved."
        )
    return value


def _remove_abandoned(staged: Path) -> None:
    """Remove old, unfinished files of earlier saves to this name. Only a power cut, or the like, leaves one."""
    stem = staged.name.rsplit(".", 2)[0]  # without the random part and ".partial"
    for old in staged.parent.glob(glob.escape(stem) + ".????????.partial"):
        with suppress(FileNotFoundError):  # another save may just have finished it
            if time.time() - old.stat().st_mtime > ABANDONED_SECONDS:
                remove(old)
