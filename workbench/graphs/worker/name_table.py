"""A compiled hash table that numbers millions of names, and grows without reading them again.

A slot is two 64-bit words, and both are 0 if it is empty:

                  first word         second word, from its highest byte down
    short name    its bytes 0 to 7   its length (1 byte), its bytes 8 to 10 (3), its number plus one (4)
    long name     its hash           LONG (1 byte), zeros (3), its number plus one (4)

So finding a short name takes one cache miss. A long one whose hash matches is then compared in full. A name's key is
its slot without the number.

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    span(n)          a compiled `range(n)`
    when(x)          a compiled `if`
    as_long_as(f)    a compiled `while`
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from workbench.jit.arrays import Array
from workbench.jit.compiling import Compiled, Traced
from workbench.jit.control import as_long_as, span, when
from workbench.jit.values import INT, Value, Variable, maximum, minimum, shift_right_unsigned, where

WORD_BYTES = 8
SPARE_BYTES = 2 * WORD_BYTES  # text is read and written a word at a time, and so past its end
SHORT = 11  # the most bytes in a short name
LONG = SHORT + 1  # stands in place of a longer name's length
LENGTH_SHIFT = 56
NUMBER_MASK = 2**32 - 1
HASH_MULTIPLIER = 0x3F58476D1CE4E5B9
SLOTS_PER_NAME = 1.4  # at least
AHEAD = 8  # a name's text is prefetched this many names ahead, its offset twice as far, and its slot three times


class Text(NamedTuple):
    """Names as Arrow stores them: name i is `data[offsets[i] : offsets[i + 1]]`, in UTF-8."""

    offsets: np.ndarray
    data: np.ndarray


class NameTable:
    def __init__(self) -> None:
        self._slots = np.zeros((2**16, 2), np.int64)
        self._count = np.zeros(1, np.int64)  # an array, so that compiled code can change it
        self._known = Text(np.zeros(1, np.int64), np.zeros(0, np.uint8))

    @property
    def names(self) -> pa.Array:
        """All names so far, in the order of their numbers."""
        count = int(self._count[0])
        offsets, data = self._known
        return pa.LargeStringArray.from_buffers(count, pa.py_buffer(offsets[: count + 1]), pa.py_buffer(data))

    def encode(self, names: pa.Array) -> np.ndarray:
        """Return each name's number. Names are numbered in order of first appearance."""
        text = _as_text(names)
        self._reserve(len(names), len(text.data))
        numbers = np.empty(len(names), np.int32)
        keys = np.zeros((len(names) + 3 * AHEAD, 3), np.int64)
        _encode(text, numbers, keys, self._slots, self._known, self._count)
        return numbers

    def _reserve(self, new_names: int, new_bytes: int) -> None:
        count = int(self._count[0])
        slots_needed = SLOTS_PER_NAME * (count + new_names)
        if len(self._slots) < slots_needed:
            old_slots = self._slots
            self._slots = np.zeros((2 ** int(slots_needed).bit_length(), 2), np.int64)
            _move(old_slots, self._slots)
        offsets, data = self._known
        self._known = Text(_grown(offsets, count + new_names + 1), _grown(data, int(offsets[count]) + new_bytes))


def _as_text(names: pa.Array) -> Text:
    """Copy the names' bytes, with SPARE_BYTES after them."""
    names = names.cast(pa.large_string())
    _, offset_buffer, data_buffer = names.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[names.offset :][: len(names) + 1]
    data = np.frombuffer(data_buffer, np.uint8)[offsets[0] : offsets[-1]]
    return Text(offsets - offsets[0], np.pad(data, (0, SPARE_BYTES)))


def _grown(array: np.ndarray, size: int) -> np.ndarray:
    """Return the array if it has `size` elements, or else a copy with room for twice that."""
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)  # pages that are never written take no memory
    larger[: len(array)] = array
    return larger


# What follows is traced and compiled.


def _upper_half(word: Value) -> Value:
    return shift_right_unsigned(word, 32)


def _hash(word: Value) -> Value:
    word = (word ^ _upper_half(word)) * HASH_MULTIPLIER
    return (word ^ shift_right_unsigned(word, 29)) * HASH_MULTIPLIER


def _first_slot(first: Value, second: Value, slots: Array) -> Value:
    """Return where the search for a key starts. The hash's upper bits decide, so slots keep their order as it grows."""
    hashed = _hash(first + _upper_half(second) * HASH_MULTIPLIER)
    return _upper_half(_upper_half(hashed) * slots.rows)


def _word(data: Array, start: Value, stop: Value) -> Value:
    """Read eight bytes from `start`, with zeros for those from `stop` on."""
    count = maximum(stop - start, 0)
    word: Value = data[start:].viewed_as(INT)[0]
    is_partial = count < WORD_BYTES
    mask = (1 << (8 * minimum(count, WORD_BYTES - 1))) - 1
    return where(is_partial, word & mask, word)


def _key(text: Traced, i: Value) -> tuple[Value, Value]:
    """Return the two words of name i's key."""
    start, stop = text.offsets[i], text.offsets[i + 1]
    first = Variable(_word(text.data, start, stop))
    second = Variable(LONG << LENGTH_SHIFT)
    with when(stop - start <= SHORT):
        second.set(((stop - start) << LENGTH_SHIFT) | (_word(text.data, start + WORD_BYTES, stop) << 32))
    with when(stop - start > SHORT):
        for position in span(stop, start=start + WORD_BYTES, step=WORD_BYTES):
            first.set(_hash(first) + _word(text.data, position, stop))
    return first.get(), second.get()


def _is_same(text: Traced, i: Value, known: Traced, number: Value) -> Value:
    """Compare name i of the text with the known name of this number."""
    start, known_start = text.offsets[i], known.offsets[number]
    length = text.offsets[i + 1] - start
    is_same = Variable(known.offsets[number + 1] - known_start == length)
    for k in span(where(is_same, length, 0), step=WORD_BYTES):
        word = _word(text.data, start + k, start + length)
        is_same &= word == _word(known.data, known_start + k, known_start + length)
    return is_same


def _append(text: Traced, i: Value, known: Traced, number: Value) -> None:
    """Copy name i of the text to the end of the known names, of which there are `number`."""
    start, end = text.offsets[i], known.offsets[number]
    length = text.offsets[i + 1] - start
    for k in span(length, step=WORD_BYTES):
        known.data[end + k :].viewed_as(INT)[0] = text.data[start + k :].viewed_as(INT)[0]
    known.offsets[number + 1] = end + length


def _number_names(text: Traced, numbers: Array, keys: Array, slots: Array, known: Traced, count: Array) -> None:
    """Write each name's number into `numbers`, adding new names to the table.

    `keys` is scratch space. Row i holds the two words of name i's key, and the slot at which its search starts.
    """

    def likely_number(i: Value) -> Value:
        """Guess name i's number from the first slot of its search, for prefetching."""
        return maximum((slots[keys[i, 2], 1] & NUMBER_MASK) - 1, 0)

    for i in span(numbers.width):
        first, second = _key(text, i)
        keys[i, 0], keys[i, 1] = first, second
        keys[i, 2] = _first_slot(first, second, slots)
    for i in span(numbers.width):
        first, second = keys[i, 0], keys[i, 1]
        position = Variable(keys[i, 2])
        number = Variable(-1)
        slots.prefetch((keys[i + 3 * AHEAD, 2], 0))
        is_long = second == (LONG << LENGTH_SHIFT)
        with when(is_long):  # its slot leads to an offset, and that to its text
            known.offsets.prefetch(likely_number(i + 2 * AHEAD))
            known.data.prefetch(known.offsets[likely_number(i + AHEAD)])
        for _ in as_long_as(lambda: number < 0):
            slot = slots[position]
            with when(slot[1] == 0):
                _append(text, i, known, count[0])
                count[0] += 1
                slot[0], slot[1] = first, second | count[0]
            with when((slot[0] == first) & (_upper_half(slot[1]) == _upper_half(second))):
                number.set((slot[1] & NUMBER_MASK) - 1)
                with when(is_long):
                    number.set(where(_is_same(text, i, known, number), number, -1))
            position.set((position + 1) & (slots.rows - 1))
        numbers[i] = number


def _move_slots(old: Array, slots: Array) -> None:
    """Insert the filled slots of the old table into a larger one."""
    for i in span(old.rows):
        with when(old[i, 1] != 0):
            position = Variable(_first_slot(old[i, 0], old[i, 1], slots))
            for _ in as_long_as(lambda: slots[position, 1] != 0):
                position.set((position + 1) & (slots.rows - 1))
            slots[position, 0], slots[position, 1] = old[i, 0], old[i, 1]


_encode = Compiled(_number_names, "the numbering of names")
_move = Compiled(_move_slots, "the numbering of names")
