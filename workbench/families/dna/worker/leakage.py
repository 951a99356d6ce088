"""Find the sequences that would give each other away across a split: copies on either strand, and overlapping windows.

Splits are numbered 0, 1 and 2 for train, valid and test. LEFT_OUT marks a sequence that is in none.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import xxhash
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from workbench.families.dna.worker.codes import COMPLEMENT, UNKNOWN
from workbench.families.dna.worker.readers.loci import Region

TRAIN, VALID, TEST, LEFT_OUT = 0, 1, 2, -1
_COMPLEMENTS = COMPLEMENT.tobytes().ljust(256, b"\0")


def fingerprints(sequences: Iterable[bytes]) -> np.ndarray:
    """A hash of each sequence's codes, which its reverse complement shares. Unknown bases at its ends do not count."""
    trimmed = (codes.strip(bytes([UNKNOWN])) for codes in sequences)
    canonical = (min(codes, codes.translate(_COMPLEMENTS)[::-1]) for codes in trimmed)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, canonical), np.uint64)


class Relatives:
    """Which sequences are copies of each other, and which overlap.

    hashes: arrays of `fingerprints`. Two sequences are copies if they agree in any of them.
    regions: where each sequence lies, if that is known.
    widths: each sequence's number of bases. A narrower region, such as a summit, is widened to that about its centre.
    """

    def __init__(self, hashes: list[np.ndarray], regions: Sequence[Region | None], widths: np.ndarray) -> None:
        self.count = len(regions)
        copy_links = np.concatenate([_links_between_equals(column) for column in hashes], axis=1)
        self._originals = _components(self.count, copy_links)
        self._windows, self._starts, self._ends = _windows_in_order(regions, widths)
        overlaps_an_earlier = self._starts[1:] < np.maximum.accumulate(self._ends)[:-1]
        overlap_links = np.stack([self._windows[:-1], self._windows[1:]])[:, overlaps_an_earlier]
        self.groups = _components(self.count, np.concatenate([copy_links, overlap_links], axis=1))
        # The windows that overlap another, in the genome's order.
        self.chained = self._windows[np.isin(self._windows, overlap_links)]

    def given_away_by(self, chosen: np.ndarray) -> np.ndarray:
        """A mask of the sequences that equal or overlap any in the mask `chosen`."""
        found = self._with_copies(chosen)
        is_source = found[self._windows]
        reach = np.maximum.accumulate(np.concatenate([[np.iinfo(np.int64).min], self._ends[is_source]]))
        sources_that_start_before_its_end = np.searchsorted(self._starts[is_source], self._ends)
        found[self._windows] |= reach[sources_that_start_before_its_end] > self._starts
        return self._with_copies(found)

    def without_leaks(self, splits: np.ndarray, priority: Sequence[int]) -> np.ndarray:
        """The same splits, less each sequence that equals or overlaps one in a split that comes before its own."""
        splits = splits.copy()
        for rank, split in enumerate(priority[:-1]):
            splits[self.given_away_by(splits == split) & np.isin(splits, priority[rank + 1 :])] = LEFT_OUT
        return splits

    def _with_copies(self, chosen: np.ndarray) -> np.ndarray:
        return np.isin(self._originals, self._originals[chosen])


def _links_between_equals(values: np.ndarray) -> np.ndarray:
    """[2, links]: pairs of rows, enough to connect all that have the same value."""
    order = np.argsort(values, kind="stable")
    return np.stack([order[:-1], order[1:]])[:, values[order[:-1]] == values[order[1:]]]


def _components(count: int, links: np.ndarray) -> np.ndarray:
    graph = sparse.coo_array((np.ones(links.shape[1], bool), (links[0], links[1])), (count, count))
    return connected_components(graph, directed=False)[1]


def _windows_in_order(regions: Sequence[Region | None], widths: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows that have a region, with their starts and ends on an axis that holds the chromosomes end to end."""
    rows = np.array([row for row, region in enumerate(regions) if region], np.int64)
    known = [region for region in regions if region]
    _, chromosomes = np.unique([region.chromosome for region in known], return_inverse=True)
    # Some tools give a region of the reverse strand from end to start. The cap is far past any chromosome's end.
    bounds = [[min(bound, 2**38) for bound in (region.start, region.end)] for region in known]
    starts, ends = np.sort(np.array(bounds, np.int64).reshape(-1, 2), axis=1).T
    lacking = np.maximum(widths[rows] - (ends - starts), 0)
    offsets = chromosomes.astype(np.int64) * 2**39
    starts, ends = offsets + starts - lacking // 2, offsets + ends + (lacking + 1) // 2
    order = np.argsort(starts, kind="stable")
    return rows[order], starts[order], ends[order]
