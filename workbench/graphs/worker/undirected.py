"""Keep one copy of each undirected edge in a split, in as many passes as keep memory bounded."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.listed import ListedSplits
from workbench.units import counted

EDGES_AT_ONCE = 4_000_000


def merge_copies(splits: ListedSplits, is_weighted: bool) -> None:
    """The first copy of an edge stays, with the weight of all its copies."""
    before = sum(splits.sizes.values())
    for split in splits.sources:
        _merge_within(splits, split, is_weighted)
    if merged := before - sum(splits.sizes.values()):
        note = f"Merged {counted(merged, 'row')} with an earlier copy of the same undirected edge."
        if is_weighted:
            note += " Their weights were added up, and a row and its reverse of the same weight counted once."
        splits.notes.append(note)


def _merge_within(splits: ListedSplits, split: str, is_weighted: bool) -> None:
    source, size = splits.sources[split], splits.sizes[split]
    is_first, changed_places, changed_weights = np.zeros(size, bool), [], []
    passes = 1 + size // EDGES_AT_ONCE
    for index in range(passes):
        places, edges = _sorted_share(source, index, passes)
        starts_group = _differs_from_previous(*edges.from_lower_end()[:3])
        is_first[places[starts_group]] = True
        if is_weighted and not starts_group.all():
            totals = _total_weights(edges, groups=np.cumsum(starts_group) - 1)
            is_changed = totals != edges.weight[starts_group]
            changed_places.append(places[starts_group][is_changed])
            changed_weights.append(totals[is_changed])
    if changed_places:
        places, weights = np.concatenate(changed_places), np.concatenate(changed_weights)
        order = np.argsort(places)
        splits.sources[split] = partial(_with_weights, source, places[order], weights[order])
    splits.keep(split, is_first)


def _sorted_share(source: EdgeSource, index: int, passes: int) -> tuple[np.ndarray, Edges]:
    """The places of some edges, and those edges, each followed by all its copies in the order of the source."""
    parts, places, start = [], [np.zeros(0, np.int64)], 0
    for edges in source():
        chosen = np.flatnonzero(edges.pair_hashes() % np.uint64(passes) == index)
        parts.append(edges.take(chosen))
        places.append(start + chosen)
        start += edges.size
    edges = Edges.join(parts)
    ordered = edges.from_lower_end()
    order = np.lexsort((ordered.relation, ordered.head.astype(np.int64) << 32 | ordered.tail))
    return np.concatenate(places)[order], edges.take(order)


def _differs_from_previous(*columns: np.ndarray) -> np.ndarray:
    differs = np.ones(len(columns[0]), bool)
    differs[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return differs


def _total_weights(edges: Edges, groups: np.ndarray) -> np.ndarray:
    """The sum for each group of copies. A row and its reverse of the same weight are one edge, listed both ways."""
    order = np.lexsort((edges.weight, groups))
    groups, weights, is_reversed = groups[order], edges.weight[order], (edges.head > edges.tail)[order]
    starts = np.flatnonzero(_differs_from_previous(groups, weights))
    rows = np.diff(starts, append=len(groups))
    reversed_rows = np.add.reduceat(is_reversed, starts, dtype=np.int64)
    parallel_edges = np.maximum(reversed_rows, rows - reversed_rows)
    return np.bincount(groups[starts], weights[starts] * parallel_edges).astype(np.float32)


def _with_weights(source: EdgeSource, places: np.ndarray, weights: np.ndarray) -> Iterator[Edges]:
    start = 0
    for edges in source():
        first, last = np.searchsorted(places, [start, start + edges.size])
        weight = edges.weight.copy()
        weight[places[first:last] - start] = weights[first:last]
        yield edges._replace(weight=weight)
        start += edges.size
