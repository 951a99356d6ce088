"""Place windows that come without coordinates, by how they overlap.

Two sequences overlap if the end of one is exactly the start of the other, on either strand, over `SEED` bases or more.
Those that are joined in this way form a contig, which serves as their chromosome.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from workbench.families.dna.worker.codes import COMPLEMENT, UNKNOWN
from workbench.families.dna.worker.readers.loci import Region

SEED = 24  # bases; a million unrelated sequences share about one such end by chance
BASES_AT_ONCE = 2**24
MOST_SLOTS = 2**26  # of the table that rules out most seeds before any search

Reader = Callable[[np.ndarray], np.ndarray]  # from rows to their codes, [rows, length]


class Overlap(NamedTuple):
    """`second` starts `shift` bases into `first`. A strand is 1 for a sequence as it is stored, or else -1."""

    first: int
    first_strand: int
    second: int
    second_strand: int
    shift: int


def assembled_regions(rows: np.ndarray, length: int, read: Reader, least: int) -> dict[int, Region]:
    """Where each of these rows lies on its contig. One that overlaps no other by `least` bases is left out."""
    steps = defaultdict(list)  # from a row: to which, how far along its own strand, and whether the strands agree
    for first, first_strand, second, second_strand, shift in _overlaps(rows, length, read, max(least, SEED)):
        steps[first].append((second, first_strand * shift, first_strand * second_strand))
        steps[second].append((first, -second_strand * shift, first_strand * second_strand))
    regions: dict[int, Region] = {}
    for root in steps:
        pending = [(root, 0, 1)]
        while pending:
            row, start, strand = pending.pop()
            if row not in regions:
                regions[row] = Region(f"contig of row {root}", start, start + length)
                pending += [(other, start + strand * far, strand * agree) for other, far, agree in steps[row]]
    return regions


def _overlaps(rows: np.ndarray, length: int, read: Reader, least: int) -> Iterator[Overlap]:
    """For each strand of each row, the nearest sequence that continues it."""
    if length <= least or len(rows) < 2:
        return
    starts = _Starts(rows, length, read)
    for block, strand, codes in _both_strands(rows, length, read):
        is_open, seeds = np.ones(len(block), bool), _seeds_of(codes)
        for shift, bases in enumerate(np.ascontiguousarray(codes[:, SEED : SEED + length - least].T & 3), 1):
            seeds = (seeds << 2 | bases) & (4**SEED - 1)
            found, others, strands = starts.find(seeds, is_open)
            if not len(found):
                continue
            continuing = read(others)
            continuing = np.where(strands[:, None] == 1, continuing, _reverse_complement(continuing))
            agree = (codes[found, shift:] == continuing[:, :-shift]).all(axis=1) & (others != block[found])
            is_open[found[agree]] = False
            for row, other, other_strand in np.stack([block[found], others, strands], axis=1)[agree].tolist():
                yield Overlap(row, strand, other, other_strand, shift)


class _Starts:
    """Looks up sequences by their first `SEED` bases, on either strand."""

    def __init__(self, rows: np.ndarray, length: int, read: Reader) -> None:
        parts = []
        for block, strand, codes in _both_strands(rows, length, read):
            is_known = (codes[:, :SEED] != UNKNOWN).all(axis=1)
            parts.append(np.stack([_seeds_of(codes), block, np.full(len(block), strand)])[:, is_known])
        table = np.concatenate(parts, axis=1)
        self._seeds, self._rows, self._strands = table[:, np.argsort(table[0], kind="stable")]
        self._mask = min(MOST_SLOTS, 64 << len(rows).bit_length()) - 1
        self._is_slot_used = np.zeros(self._mask + 1, bool)
        self._is_slot_used[self._seeds & self._mask] = True

    def find(self, seeds: np.ndarray, is_wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positions of the wanted seeds that start a sequence, with its row and strand."""
        found = np.flatnonzero(self._is_slot_used[seeds & self._mask] & is_wanted)
        places = np.searchsorted(self._seeds, seeds[found]).clip(max=len(self._seeds) - 1)
        is_start = self._seeds[places] == seeds[found]
        return found[is_start], self._rows[places[is_start]], self._strands[places[is_start]]


def _both_strands(rows: np.ndarray, length: int, read: Reader) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
    for block in np.array_split(rows, 1 + min(len(rows) - 1, len(rows) * length // BASES_AT_ONCE)):
        yield block, 1, (codes := read(block))
        yield block, -1, _reverse_complement(codes)


def _reverse_complement(codes: np.ndarray) -> np.ndarray:
    return COMPLEMENT[codes[:, ::-1]]


def _seeds_of(codes: np.ndarray) -> np.ndarray:
    """The first `SEED` bases of each row, as a number."""
    return (codes[:, :SEED] & 3).astype(np.int64) @ 4 ** np.arange(SEED, dtype=np.int64)[::-1]
