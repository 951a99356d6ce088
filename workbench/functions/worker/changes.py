"""Find what a cell has changed in the objects that it was given, by a fingerprint of each from before it ran."""

import operator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import xxhash

from workbench.functions.notebook import code, patches
from workbench.functions.notebook.memory import Block, BlockIndex, Span
from workbench.functions.notebook.parcels import ATOMS, Originals
from workbench.functions.notebook.patches import Patch
from workbench.functions.notebook.reducing import Reducer
from workbench.store.files import Json

UNCHANGING = (str, bytes)


class Fingerprint(NamedTuple):
    """Of one part of one object: the other inputs that it refers to, and a hash of all else in it."""

    references: list[Any]
    digest: int = 0

    def matches(self, other: "Fingerprint") -> bool:
        if self.digest != other.digest or len(self.references) != len(other.references):
            return False
        return all(map(operator.is_, self.references, other.references))


NOTHING = Fingerprint([])


class Record(NamedTuple):
    """The fingerprints of an object's two `patches.Parts`, and the names of its attributes."""

    fixed: Fingerprint
    state: Fingerprint
    attributes: tuple[str, ...] = ()


@dataclass
class Changes:
    patches: list[Patch]
    replaced: dict[int, Any]  # by number, the objects that changed in a way that cannot be patched
    blocks: tuple[int, ...]  # the numbers of the blocks of memory with new content


class Baseline:
    """The inputs as they were before the cell ran."""

    def __init__(self, inputs: Originals, namespace: Json) -> None:
        self._inputs = inputs
        self._hasher = _Hasher(inputs, namespace)
        self._digests = [block.digest() for block in inputs.blocks]
        self._records = self._record_all()

    def changes(self) -> Changes:
        objects = self._inputs.objects
        before, after = self._records, self._record_all()
        replaced = {number for number in after if not after[number].fixed.matches(before[number].fixed)}
        replaced_ids = {id(objects[number]) for number in replaced}
        while replaced and (holders := _fixed_holders(after, replaced_ids) - replaced):
            replaced |= holders
            replaced_ids |= {id(objects[number]) for number in holders}

        found: list[Patch] = []
        for number, record in after.items():
            holds_replaced = bool(replaced_ids) and not replaced_ids.isdisjoint(map(id, record.state.references))
            if number in replaced or (record.state.matches(before[number].state) and not holds_replaced):
                continue
            value = objects[number]
            if deleted := [name for name in before[number].attributes if name not in record.attributes]:
                found.append((value, patches.delete_attributes, deleted))
            parts = patches.parts_of(value, self._hasher)
            assert parts.setter
            found.append((value, parts.setter, parts.state))
        # An object's `__setstate__` may read its lists and dicts, and the objects in it, which were pickled after it.
        found.reverse()
        found.sort(key=lambda patch: patch[1] not in (patches.set_items, patches.delete_attributes))

        blocks = tuple(number for number, block in enumerate(self._inputs.blocks) if self._differs(number, block))
        return Changes(found, {number: objects[number] for number in replaced}, blocks)

    def _differs(self, number: int, block: Block) -> bool:
        return all(span.is_still_there() for span in block.spans) and block.digest() != self._digests[number]

    def _record_all(self) -> dict[int, Record]:
        objects = self._inputs.objects.items()
        return {number: self._record(value) for number, value in objects if type(value) not in UNCHANGING}

    def _record(self, value: Any) -> Record:
        kind = type(value)
        # Plain containers are by far the most, and their items are quicker to compare than to hash.
        if kind in (list, set):
            return Record(NOTHING, Fingerprint(list(value)))
        if kind is dict:
            return Record(NOTHING, Fingerprint(list(chain(value, value.values()))))
        if kind in (tuple, frozenset):
            return Record(Fingerprint(list(value)), NOTHING)
        parts = patches.parts_of(value, self._hasher)
        attributes = tuple(getattr(value, "__dict__", ())) if parts.setter is code.set_state else ()
        if parts.setter is code.set_module_values:  # a value that can no longer travel is removed, and not left stale
            attributes = tuple(parts.state)
        return Record(self._hasher.fingerprint(parts.fixed), self._hasher.fingerprint(parts.state), attributes)


def _fixed_holders(records: dict[int, Record], ids: set[int]) -> set[int]:
    """Return the numbers of the objects that refer to any of these in their fixed part, as a tuple does."""
    return {number for number, record in records.items() if not ids.isdisjoint(map(id, record.fixed.references))}


class _Hasher(Reducer):
    """Pickles into a hash, and stops at each of the inputs' objects."""

    def __init__(self, inputs: Originals, namespace: Json) -> None:
        self._hash = xxhash.xxh3_128()
        super().__init__(_HashAsFile(self._hash), namespace)
        self._ids = {id(value) for value in inputs.objects.values()} | {id(namespace)}
        self._blocks = BlockIndex(inputs.blocks)
        self._references: list[Any] = []

    def fingerprint(self, part: Any) -> Fingerprint:
        if part is None:
            return NOTHING
        self._hash.reset()
        self._references = []
        try:
            self.dump(part)
        except Exception:  # it cannot be pickled any more, which is a change
            return Fingerprint([object()])
        finally:
            self.memo: dict[
                int, Any
            ] = {}  # `clear_memo` would keep the table's size, and go through all of it each time
        return Fingerprint(self._references, self._hash.intdigest())

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if kind in ATOMS:
            return None
        if id(value) in self._ids:
            self._references.append(value)
            return 0
        if kind is Span:  # the content of the inputs' memory is compared apart
            return self._blocks.find(value) or Block(value.start, value.end, [value]).digest()
        return None


class _HashAsFile:
    def __init__(self, digest: xxhash.xxh3_128) -> None:
        self.write = digest.update
