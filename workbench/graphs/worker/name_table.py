"""A compiled hash table that numbers millions of names, and grows without reading them again.

A slot is two words. A short name is in them itself, so that finding it takes one read of far-off memory. A longer one
has its hash there, and is then compared in full. The low half of the second word is the name's number plus one.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from workbench.jit.arrays import Array
from workbench.jit.compiling import Compiled, Traced
from workbench.jit.control import as_long_as, span, when
from workbench.jit.values import INT, Value, Variable, maximum, minimum, where

WORD_BYTES, SHORT = 8, 11
SPARE_BYTES = 2 * WORD_BYTES  # text is read and written a word at a time, and so past its end
LONG = SHORT + 1  # in place of a longer name's length
NUMBER = 2**32 - 1
MIXER = 0x3F58476D1CE4E5B9
AHEAD = 8  # names between each stage of prefetching and the next


class Text(NamedTuple):
    offsets: np.ndarray
    letters: np.ndarray


class NameTable:
    def __init__(self) -> None:
        self._slots, self._count = np.zeros((2**16, 2), np.int64), np.zeros(1, np.int64)
        self._known = Text(np.zeros(1, np.int64), np.zeros(0, np.uint8))

    @property
    def names(self) -> pa.Array:
        count, (offsets, letters) = int(self._count[0]), self._known
        return pa.LargeStringArray.from_buffers(count, pa.py_buffer(offsets[: count + 1]), pa.py_buffer(letters))

    def encode(self, names: pa.Array) -> np.ndarray:
        """Each name's number, in order of first appearance."""
        names, count = names.cast(pa.large_string()), int(self._count[0])
        _, offset_buffer, text_buffer = names.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[names.offset :][: len(names) + 1]
        letters = np.pad(np.frombuffer(text_buffer, np.uint8)[offsets[0] : offsets[-1]], (0, SPARE_BYTES))
        if len(self._slots) < (wanted := 1.4 * (count + len(names))):
            old, self._slots = self._slots, np.zeros((2 ** int(wanted).bit_length(), 2), np.int64)
            _move(old, self._slots)
        self._known = Text(
            _with_room(self._known.offsets, count + len(names) + 1),
            _with_room(self._known.letters, int(self._known.offsets[count]) + len(letters)),
        )
        codes, keys = np.empty(len(names), np.int32), np.zeros((len(names) + 3 * AHEAD, 3), np.int64)
        _encode(Text(offsets - offsets[0], letters), codes, keys, self._slots, self._known, self._count)
        return codes


def _with_room(array: np.ndarray, size: int) -> np.ndarray:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)  # pages that are never written take no memory
    larger[: len(array)] = array
    return larger


def _mixed(word: Value) -> Value:
    word = (word ^ word >> 32) * MIXER
    return (word ^ word >> 29) * MIXER


def _home(first: Value, second: Value, slots: Array) -> Value:
    """From the hash's upper bits, so that slots keep their order when the table grows."""
    return (_mixed(first + (second >> 32) * MIXER) >> 32) * slots.rows >> 32


def _word(letters: Array, start: Value, stop: Value) -> Value:
    """Eight bytes, of which those from `stop` on are zero."""
    count = maximum(stop - start, 0)
    word: Value = letters[start:].viewed_as(INT)[0]
    return where(count < WORD_BYTES, word & (Value(INT(1)) << 8 * minimum(count, WORD_BYTES - 1)) - 1, word)


def _key(text: Traced, i: Value) -> tuple[Value, Value]:
    start, stop = text.offsets[i], text.offsets[i + 1]
    first, second = Variable(_word(text.letters, start, stop)), Variable(LONG << 56)
    with when(stop - start <= SHORT):
        second.set((stop - start) << 56 | _word(text.letters, start + WORD_BYTES, stop) << 32)
    with when(stop - start > SHORT):
        for place in span(stop, start=start + WORD_BYTES, step=WORD_BYTES):
            first.set(_mixed(first) + _word(text.letters, place, stop))
    return first.get(), second.get()


def _is_same(text: Traced, i: Value, known: Traced, number: Value) -> Value:
    start, theirs = text.offsets[i], known.offsets[number]
    length = text.offsets[i + 1] - start
    is_same = Variable(known.offsets[number + 1] - theirs == length)
    for k in span(where(is_same, length, 0), step=WORD_BYTES):
        own = _word(text.letters, start + k, start + length)
        is_same.set(is_same & (own == _word(known.letters, theirs + k, theirs + length)))
    return is_same


def _append(text: Traced, i: Value, known: Traced, number: Value) -> None:
    start, end = text.offsets[i], known.offsets[number]
    length = text.offsets[i + 1] - start
    for k in span(length, step=WORD_BYTES):
        known.letters[end + k :].viewed_as(INT)[0] = text.letters[start + k :].viewed_as(INT)[0]
    known.offsets[number + 1] = end + length


def _number_names(text: Traced, codes: Array, keys: Array, slots: Array, known: Traced, count: Array) -> None:
    def likely_number(i: Value) -> Value:
        return maximum((slots[keys[i, 2], 1] & NUMBER) - 1, 0)

    for i in span(codes.width):
        keys[i, 0], keys[i, 1] = first, second = _key(text, i)
        keys[i, 2] = _home(first, second, slots)
    for i in span(codes.width):
        first, second, place, number = keys[i, 0], keys[i, 1], Variable(keys[i, 2]), Variable(-1)
        slots.prefetch((keys[i + 3 * AHEAD, 2], 0))
        with when(is_long := second == LONG << 56):  # its slot leads to an offset, and that to its text
            known.offsets.prefetch(likely_number(i + 2 * AHEAD))
            known.letters.prefetch(known.offsets[likely_number(i + AHEAD)])
        for _ in as_long_as(lambda: number < 0):
            slot = slots[place]
            with when(slot[1] == 0):
                _append(text, i, known, count[0])
                count[0] += 1
                slot[0], slot[1] = first, second | count[0]
            with when((slot[0] == first) & (slot[1] >> 32 == second >> 32)):
                number.set((slot[1] & NUMBER) - 1)
                with when(is_long):
                    number.set(where(_is_same(text, i, known, number), number, -1))
            place.set((place + 1) & (slots.rows - 1))
        codes[i] = number


def _move_slots(old: Array, slots: Array) -> None:
    for i in span(old.rows):
        with when(old[i, 1] != 0):
            place = Variable(_home(old[i, 0], old[i, 1], slots))
            for _ in as_long_as(lambda: slots[place, 1] != 0):
                place.set((place + 1) & (slots.rows - 1))
            slots[place, 0], slots[place, 1] = old[i, 0], old[i, 1]


_encode, _move = (Compiled(function, "the numbering of names") for function in (_number_names, _move_slots))
