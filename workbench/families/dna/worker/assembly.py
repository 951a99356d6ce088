"""Give coordinates to windows that come without any, by assembling them where they overlap.

Two sequences overlap if the end of one is exactly the start of the other, on either strand, over `SEED_LENGTH` bases
or more. Those that are joined in this way form a contig, which serves as their chromosome.

Overlaps are found by seed and extend: every sequence is indexed by its first bases, its seed. A window of that length
slides along each sequence, and where it equals a seed the rest of the two sequences is compared.

Codes are bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from workbench.families.dna.worker.codes import UNKNOWN, reverse_complement
from workbench.families.dna.worker.readers.loci import Region

SEED_LENGTH = 24  # a million unrelated sequences have about one overlap of this length by chance
BASES_AT_ONCE = 2**24

Reader = Callable[[np.ndarray], np.ndarray]  # takes row numbers, and returns their bases as [rows, length] codes


class Overlap(NamedTuple):
    """`second` starts `shift` bases into `first`. A strand is 1 for a sequence as it is stored, or else -1."""

    first: int
    first_strand: int
    second: int
    second_strand: int
    shift: int


def assembled_regions(rows: np.ndarray, length: int, read: Reader, min_overlap: int) -> dict[int, Region]:
    """Return where each of these rows lies on its contig. One that overlaps no other by `min_overlap` is left out."""
    # For each row: a row that overlaps it, how far along its own strand that lies, and 1 if their strands agree.
    links = defaultdict(list)
    overlaps = _overlaps(rows, length, read, max(min_overlap, SEED_LENGTH))
    for first, first_strand, second, second_strand, shift in overlaps:
        relative_strand = first_strand * second_strand
        links[first].append((second, first_strand * shift, relative_strand))
        links[second].append((first, -second_strand * shift, relative_strand))

    # Walk each contig depth first, from a root that is put at position 0.
    regions: dict[int, Region] = {}
    for root in links:
        pending = [(root, 0, 1)]
        while pending:
            row, start, strand = pending.pop()
            if row in regions:
                continue
            regions[row] = Region(f"contig of row {root}", start, start + length)
            for other, distance, relative_strand in links[row]:
                pending.append((other, start + strand * distance, strand * relative_strand))
    return regions


def _overlaps(rows: np.ndarray, length: int, read: Reader, min_overlap: int) -> Iterator[Overlap]:
    """Yield, for each strand of each row, the nearest sequence that continues it."""
    if length <= min_overlap or len(rows) < 2:
        return
    index = _SeedIndex(rows, length, read)
    max_shift = length - min_overlap
    for block, strand, codes in _both_strands(rows, length, read):
        is_unmatched = np.ones(len(block), bool)
        seeds = _seeds_of(codes)
        entering_bases = np.ascontiguousarray(codes[:, SEED_LENGTH : SEED_LENGTH + max_shift].T & 3)
        for shift, bases in enumerate(entering_bases, 1):
            seeds = (seeds << 2 | bases) & (4**SEED_LENGTH - 1)  # slide the window by one base
            hits, other_rows, other_strands = index.find(seeds, is_unmatched)
            if not len(hits):
                continue
            other_codes = read(other_rows)
            other_codes = np.where(other_strands[:, None] == 1, other_codes, reverse_complement(other_codes))
            bases_agree = (codes[hits, shift:] == other_codes[:, :-shift]).all(axis=1)
            is_overlap = bases_agree & (other_rows != block[hits])
            is_unmatched[hits[is_overlap]] = False
            matches = np.stack([block[hits], other_rows, other_strands], axis=1)[is_overlap]
            for row, other, other_strand in matches.tolist():
                yield Overlap(row, strand, other, other_strand, shift)


class _SeedIndex:
    """Looks up sequences by their first `SEED_LENGTH` bases, on either strand."""

    def __init__(self, rows: np.ndarray, length: int, read: Reader) -> None:
        parts = []
        for block, strand, codes in _both_strands(rows, length, read):
            is_known = (codes[:, :SEED_LENGTH] != UNKNOWN).all(axis=1)
            entries = np.stack([_seeds_of(codes), block, np.full(len(block), strand)])
            parts.append(entries[:, is_known])
        table = np.concatenate(parts, axis=1)
        self._seeds, self._rows, self._strands = table[:, np.argsort(table[0], kind="stable")]

        # A Bloom filter rules out most seeds before the binary search. It is small enough for the CPU's cache.
        self._filter = np.zeros(2 << len(rows).bit_length(), np.uint32)
        np.bitwise_or.at(self._filter, self._seeds & (len(self._filter) - 1), _filter_bits(self._seeds))

    def find(self, seeds: np.ndarray, is_wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the indices of the wanted seeds that start a sequence, and that sequence's row and strand."""
        bits = _filter_bits(seeds)
        candidates = np.flatnonzero((self._filter.take(seeds & (len(self._filter) - 1)) & bits == bits) & is_wanted)
        entries = np.searchsorted(self._seeds, seeds[candidates]).clip(max=len(self._seeds) - 1)
        is_hit = self._seeds[entries] == seeds[candidates]
        return candidates[is_hit], self._rows[entries[is_hit]], self._strands[entries[is_hit]]


def _filter_bits(seeds: np.ndarray) -> np.ndarray:
    """Return a word for each seed with up to four bits set, which its first ten bases choose."""
    first_bases = (seeds >> (2 * SEED_LENGTH - 20)).astype(np.uint32)
    bits = np.zeros(len(seeds), np.uint32)
    for shift in (0, 5, 10, 15):
        bits |= 1 << (first_bases >> shift & 31)
    return bits


def _both_strands(rows: np.ndarray, length: int, read: Reader) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
    """Yield (rows, strand, codes on that strand): each block as stored, then its reverse complement."""
    num_blocks = min(len(rows), 1 + len(rows) * length // BASES_AT_ONCE)
    for block in np.array_split(rows, num_blocks):
        codes = read(block)
        yield block, 1, codes
        yield block, -1, reverse_complement(codes)


def _seeds_of(codes: np.ndarray) -> np.ndarray:
    """Return the first `SEED_LENGTH` bases of each row as one number, with two bits for each."""
    place_values = 4 ** np.arange(SEED_LENGTH, dtype=np.int64)[::-1]
    return (codes[:, :SEED_LENGTH] & 3).astype(np.int64) @ place_values
