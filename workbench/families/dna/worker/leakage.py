"""Find the sequences that would leak across a split: copies on either strand, and overlapping windows.

Splits are numbered 0, 1 and 2 for train, valid and test. LEFT_OUT marks a sequence that is in none.

Codes are bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import xxhash
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from workbench.families.dna.worker.codes import COMPLEMENT, UNKNOWN
from workbench.families.dna.worker.readers.loci import Region

TRAIN, VALID, TEST = 0, 1, 2
LEFT_OUT = -1
MAX_COORDINATE = 2**38  # far past any chromosome's end
_COMPLEMENT_TABLE = COMPLEMENT.tobytes().ljust(256, b"\0")  # for bytes.translate


def fingerprints(sequences: Iterable[bytes]) -> np.ndarray:
    """Hash each sequence's codes. Its reverse complement gets the same hash. Unknown bases at its ends are ignored."""
    trimmed = (codes.strip(bytes([UNKNOWN])) for codes in sequences)
    canonical = (min(codes, codes.translate(_COMPLEMENT_TABLE)[::-1]) for codes in trimmed)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, canonical), np.uint64)


class Relatives:
    """Knows which sequences are related: they are copies of each other, or they overlap.

    hashes: arrays of `fingerprints`. Two sequences are copies if they agree in any of them.
    regions: where each sequence lies, if that is known.
    widths: each sequence's number of bases. A narrower region, such as a summit, is widened to that about its centre.

    `groups` gives one number to all sequences that are related, directly or through others. `chained` lists the
    sequences that overlap another, in the genome's order.
    """

    def __init__(self, hashes: list[np.ndarray], regions: Sequence[Region | None], widths: np.ndarray) -> None:
        self.count = len(regions)
        copy_links = np.concatenate([_links_between_equals(column) for column in hashes], axis=1)
        self._copy_groups = _connected_components(self.count, copy_links)

        self._window_rows, self._starts, self._ends = _windows_in_order(regions, widths)
        overlaps_an_earlier = self._starts[1:] < np.maximum.accumulate(self._ends)[:-1]
        overlap_links = np.stack([self._window_rows[:-1], self._window_rows[1:]])[:, overlaps_an_earlier]

        self.groups = _connected_components(self.count, np.concatenate([copy_links, overlap_links], axis=1))
        self.chained = self._window_rows[np.isin(self._window_rows, overlap_links)]

    def leaked_by(self, is_chosen: np.ndarray) -> np.ndarray:
        """Return a mask of the sequences that equal or overlap any of the chosen ones."""
        is_leaked = self._with_copies(is_chosen)
        is_source = is_leaked[self._window_rows]
        # A window overlaps a source if, of the sources that start before its end, one ends after its start.
        furthest_ends = np.maximum.accumulate(np.concatenate([[np.iinfo(np.int64).min], self._ends[is_source]]))
        num_starting_before_end = np.searchsorted(self._starts[is_source], self._ends)
        is_leaked[self._window_rows] |= furthest_ends[num_starting_before_end] > self._starts
        return self._with_copies(is_leaked)

    def without_leaks(self, splits: np.ndarray, priority: Sequence[int]) -> np.ndarray:
        """Mark as LEFT_OUT, in a copy, each sequence that equals or overlaps one of a split earlier in `priority`."""
        splits = splits.copy()
        for rank, split in enumerate(priority[:-1]):
            is_in_later_split = np.isin(splits, priority[rank + 1 :])
            splits[self.leaked_by(splits == split) & is_in_later_split] = LEFT_OUT
        return splits

    def _with_copies(self, is_chosen: np.ndarray) -> np.ndarray:
        return np.isin(self._copy_groups, self._copy_groups[is_chosen])


def _links_between_equals(values: np.ndarray) -> np.ndarray:
    """Return [2, links] pairs of rows, enough to connect all that have the same value."""
    order = np.argsort(values, kind="stable")
    equals_next = values[order[:-1]] == values[order[1:]]
    return np.stack([order[:-1], order[1:]])[:, equals_next]


def _connected_components(count: int, links: np.ndarray) -> np.ndarray:
    graph = sparse.coo_array((np.ones(links.shape[1], bool), (links[0], links[1])), (count, count))
    _, components = connected_components(graph, directed=False)
    return components


def _windows_in_order(regions: Sequence[Region | None], widths: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the rows that have a region, and their starts and ends, on one axis that holds all the chromosomes."""
    rows = np.array([row for row, region in enumerate(regions) if region], np.int64)
    known = [region for region in regions if region]
    _, chromosomes = np.unique([region.chromosome for region in known], return_inverse=True)
    bounds = [[min(region.start, MAX_COORDINATE), min(region.end, MAX_COORDINATE)] for region in known]
    # Some tools give a region of the reverse strand from end to start.
    starts, ends = np.sort(np.array(bounds, np.int64).reshape(-1, 2), axis=1).T

    widening = np.maximum(widths[rows] - (ends - starts), 0)
    chromosome_offsets = chromosomes.astype(np.int64) * (2 * MAX_COORDINATE)
    starts = chromosome_offsets + starts - widening // 2
    ends = chromosome_offsets + ends + (widening + 1) // 2
    order = np.argsort(starts, kind="stable")
    return rows[order], starts[order], ends[order]
