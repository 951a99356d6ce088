"""Store the memory of a parcel's arrays and tensors, so that views of the same memory are still that when loaded.

In the pickle, an array has only the number of its Span: the addresses that it covers. Once all are known, spans that
overlap are merged into blocks, and each block is written once. A large block is a file, named by the hash of its
content. It is a hard link to that of an earlier cell, if that had the same content.
"""

import os
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import xxhash

from workbench.store.checksums import checked
from workbench.store.files import Json, read_record, stamp_of, write_record
from workbench.units import MB

OWN_FILE_BYTES = MB
TABLE = "memory.json"
SMALL_BLOCKS = "small-blocks.bin"

_written: dict[str, tuple[Path, object]] = {}  # by name, the latest file of each large block, and its stamp


@dataclass(frozen=True)
class Span:
    """The bytes from `start` up to `end`. `owner` is the array or the tensor's storage that keeps them alive."""

    start: int
    end: int
    owner: Any

    def is_still_there(self) -> bool:
        """An array's memory stays where it is, but torch can move a storage's."""
        if isinstance(self.owner, np.ndarray):
            return True
        return self.owner.data_ptr() <= self.start and self.end <= self.owner.data_ptr() + self.owner.nbytes()


@dataclass
class Block:
    """Memory that one or more spans cover without a gap."""

    start: int
    end: int
    spans: list[Span] = field(default_factory=list)

    def as_bytes(self) -> np.ndarray:
        """Return the memory itself, and no copy, as an array of bytes."""
        if self.start == self.end:
            return np.empty(0, np.uint8)
        interface = {"data": (self.start, False), "shape": (self.end - self.start,), "typestr": "|u1", "version": 3}
        return np.asarray(SimpleNamespace(__array_interface__=interface, keeps_alive=self.spans))

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.as_bytes().data)


@dataclass(frozen=True)
class Place:
    """Where a loaded span starts."""

    block: Block
    offset: int


class BlockIndex:
    """Finds the block that holds a span, if any does."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._numbers = sorted(range(len(blocks)), key=lambda number: (blocks[number].start, blocks[number].end))
        self._starts = [blocks[number].start for number in self._numbers]

    def find(self, span: Span) -> tuple[int, int] | None:
        """Return the block's number and the span's offset in it."""
        position = bisect_right(self._starts, span.start) - 1
        if position < 0 or span.start == span.end:
            return None
        block = self._blocks[self._numbers[position]]
        return (self._numbers[position], span.start - block.start) if span.end <= block.end else None


def bytes_to_write(spans: list[Span], inputs: Sequence[Block], changed: Sequence[int]) -> int:
    """Return the most that `write` would take of the disk."""
    known = BlockIndex(inputs)
    new = {(span.start, span.end) for span in spans if known.find(span) is None}
    return sum(end - start for start, end in new) + sum(inputs[number].end - inputs[number].start for number in changed)


def write(folder: Path, spans: list[Span], inputs: Sequence[Block], changed: Sequence[int]) -> list[Block]:
    """Write the memory of the spans, and return the blocks that it makes.

    A span within a block of the `inputs` is only referred to. Those blocks are written if their number is in `changed`.
    """
    known = BlockIndex(inputs)
    blocks: list[Block] = []
    places: list[Any] = [known.find(span) for span in spans]
    new = [number for number, place in enumerate(places) if place is None]
    for number in sorted(new, key=lambda number: spans[number].start):
        span = spans[number]
        if not blocks or span.start >= blocks[-1].end:
            blocks.append(Block(span.start, span.end))
        block = blocks[-1]
        block.end = max(block.end, span.end)
        block.spans.append(span)
        places[number] = len(inputs) + len(blocks) - 1, span.start - block.start

    with (folder / SMALL_BLOCKS).open("wb") as small_blocks:
        table = {
            "places": places,
            "blocks": [_write_block(block, folder, small_blocks) for block in blocks],
            "changed": [[number, _write_block(inputs[number], folder, small_blocks)] for number in changed],
        }
        small_blocks.write(b"\0")  # an empty file would count as damaged
    write_record(folder / TABLE, table)
    return blocks


def _write_block(block: Block, folder: Path, small_blocks: IO[bytes]) -> list[Any]:
    """Write a block, and return its file, offset and size, and whether a tensor uses it."""
    content = block.as_bytes()
    has_tensor = any(not isinstance(span.owner, np.ndarray) for span in block.spans)
    if len(content) < OWN_FILE_BYTES:
        offset = small_blocks.tell()
        small_blocks.write(content.data)
        return [SMALL_BLOCKS, offset, len(content), has_tensor]
    path = folder / f"block-{block.digest()}.bin"
    if not path.exists() and not _link_to_earlier(path):
        path.write_bytes(content.data)
    _written[path.name] = path, stamp_of(path)
    return [path.name, 0, len(content), has_tensor]


def forget_written() -> None:
    """Drop the record of the blocks so far. It would grow without end in a worker that saves snapshots."""
    _written.clear()


def _link_to_earlier(path: Path) -> bool:
    with suppress(KeyError, OSError):
        earlier, stamp = _written[path.name]
        if stamp_of(earlier) == stamp:
            os.link(earlier, path)
            return True
    return False


class StoredMemory:
    """The memory that `write` stored. A block is read when it is first asked for.

    If `mapped`, large blocks are memory-mapped, copy-on-write, and not read.
    """

    def __init__(self, folder: Path, inputs: Sequence[Block] = (), *, mapped: bool) -> None:
        self._folder = folder
        self._inputs = inputs
        self._mapped = mapped
        self._table: Json = read_record(folder / TABLE, "places")
        self._loaded: dict[int, Block] = {}
        self._checked: set[str] = set()

    def place(self, span_number: int) -> Place:
        number, offset = self._table["places"][span_number]
        is_input = number < len(self._inputs)
        return Place(self._inputs[number] if is_input else self._block(number - len(self._inputs)), offset)

    def blocks(self) -> list[Block]:
        return [self._block(number) for number in range(len(self._table["blocks"]))]

    def new_bytes(self) -> int:
        """Return the memory that loading all new blocks takes."""
        return sum(size for _, _, size, _ in self._table["blocks"])

    def overwrite_changed_inputs(self) -> None:
        """Give the blocks of the inputs their new content, in place."""
        changed = [(self._inputs[number], *stored) for number, stored in self._table["changed"]]
        for _, name, *_ in changed:
            self._path(name)  # if a file is damaged, nothing is overwritten
        for block, name, offset, *_ in changed:
            if all(span.is_still_there() for span in block.spans):
                self._read_into(block, name, offset)

    def _block(self, number: int) -> Block:
        if number not in self._loaded:
            name, offset, size, has_tensor = self._table["blocks"][number]
            if self._mapped and name != SMALL_BLOCKS:
                block = _block_of(np.asarray(np.memmap(self._path(name), np.uint8, "c")), has_tensor)
            else:
                block = _new_block(size, has_tensor)
                self._read_into(block, name, offset)
            self._loaded[number] = block
        return self._loaded[number]

    def _read_into(self, block: Block, name: str, offset: int) -> None:
        with self._path(name).open("rb") as file:
            file.seek(offset)
            file.readinto(block.as_bytes().data)

    def _path(self, name: str) -> Path:
        if name not in self._checked:
            checked(self._folder / name)
            self._checked.add(name)
        return self._folder / name


def _new_block(size: int, has_tensor: bool) -> Block:
    if has_tensor:  # torch can resize only the memory that it has allocated
        return _block_of_storage(import_module("torch").UntypedStorage(size))
    return _block_of(np.empty(size, np.uint8), has_tensor)


def _block_of(content: np.ndarray, has_tensor: bool) -> Block:
    if has_tensor:
        return _block_of_storage(import_module("torch").from_numpy(content).untyped_storage())
    start = content.ctypes.data
    return Block(start, start + len(content), [Span(start, start + len(content), content)])


def _block_of_storage(storage: Any) -> Block:
    start, end = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
    return Block(start, end, [Span(start, end, storage)])
