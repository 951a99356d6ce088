"""A compiled hash table that numbers millions of names, and grows without hashing them again.

A slot holds the upper 32 bits of a name's hash and its number plus one. Names are compared in full.
"""

import numba
import numpy as np
import pyarrow as pa

from workbench.data.worker.prefetching import prefetch

AHEAD = 16  # names between each stage of prefetching and the next
U = np.uint64


class NameTable:
    def __init__(self) -> None:
        self._slots, self._count = np.zeros(2**16, np.uint64), 0
        self._offsets, self._text = np.zeros(1, np.int64), np.zeros(0, np.uint8)

    @property
    def names(self) -> pa.Array:
        buffers = pa.py_buffer(self._offsets[: self._count + 1]), pa.py_buffer(self._text)
        return pa.LargeStringArray.from_buffers(self._count, *buffers)

    def encode(self, names: pa.Array) -> np.ndarray:
        """Each name's number, in order of first appearance."""
        names = names.cast(pa.large_string())
        _, offset_buffer, text_buffer = names.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[names.offset :][: len(names) + 1].copy()
        text = np.frombuffer(text_buffer, np.uint8)[offsets[0] : offsets[-1]].copy()
        offsets -= offsets[0]
        most = self._count + len(names)
        while len(self._slots) < 1.5 * most:
            self._slots = _doubled(self._slots)
        self._offsets = _with_room(self._offsets, most + 1)
        self._text = _with_room(self._text, int(self._offsets[self._count]) + len(text))
        codes = np.empty(len(names), np.int32)
        self._count = _encode(offsets, text, codes, self._slots, self._offsets, self._text, self._count)
        return codes


def _with_room(array: np.ndarray, size: int) -> np.ndarray:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)  # pages that are never written take no memory
    larger[: len(array)] = array
    return larger


@numba.njit(nogil=True, cache=True)
def _doubled(slots: np.ndarray) -> np.ndarray:
    larger, mask = np.zeros(2 * len(slots), np.uint64), 2 * len(slots) - 1
    for entry in slots:
        if entry:
            place = np.int64(entry >> U(32)) & mask
            while larger[place]:
                place = (place + 1) & mask
            larger[place] = entry
    return larger


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _encode(
    offsets: np.ndarray, text: np.ndarray, codes: np.ndarray,
    slots: np.ndarray, known_offsets: np.ndarray, known_text: np.ndarray, count: int,
) -> int:  # fmt: skip
    hashes, mask = np.zeros(len(codes) + 3 * AHEAD, np.int64), len(slots) - 1
    for i in range(len(codes)):
        mixed = U(0xCBF29CE484222325)
        for k in range(U(offsets[i]), U(offsets[i + 1])):  # unsigned, so that no index is checked for wrapping
            mixed = (mixed ^ U(text[k])) * U(0x100000001B3)
        hashes[i] = ((mixed ^ (mixed >> U(29))) * U(0xBF58476D1CE4E5B9)) >> U(32)
    likely = np.zeros(len(hashes), np.int64)
    for i in range(len(codes)):
        # A look-up reads three far-apart places, each of which leads to the next. They are fetched in stages.
        prefetch(slots, hashes[i + 3 * AHEAD] & mask)
        place = hashes[i + 2 * AHEAD] & mask
        while slots[place] and np.int64(slots[place] >> U(32)) != hashes[i + 2 * AHEAD]:
            place = (place + 1) & mask
        likely[i + 2 * AHEAD] = np.int64(slots[place] & U(0xFFFFFFFF)) - (slots[place] > 0)
        prefetch(known_offsets, likely[i + 2 * AHEAD])
        prefetch(known_text, known_offsets[likely[i + AHEAD]])

        start, length, place = offsets[i], offsets[i + 1] - offsets[i], hashes[i] & mask
        while slots[place]:
            number = np.int64(slots[place] & U(0xFFFFFFFF)) - 1
            if np.int64(slots[place] >> U(32)) == hashes[i]:
                theirs, same = known_offsets[number], 0
                if known_offsets[number + 1] - theirs == length:
                    while same < length and known_text[theirs + same] == text[start + same]:
                        same += 1
                    if same == length:
                        break
            place = (place + 1) & mask
        else:
            number, end = np.int64(count), known_offsets[count]
            for k in range(length):
                known_text[end + k] = text[start + k]
            count += 1
            known_offsets[count], slots[place] = end + length, U(hashes[i]) << U(32) | U(count)
        codes[i] = number
    return count
