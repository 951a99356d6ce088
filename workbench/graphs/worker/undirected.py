"""Keep one copy of each undirected edge in a split, in as many passes as keep memory bounded.

Two rows are copies if they have the same relation and the same two entities, in either order.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.listed import ListedSplits
from workbench.graphs.worker.spill import Times
from workbench.units import counted

EDGES_AT_ONCE = 4_000_000


def merge_copies(splits: ListedSplits, is_weighted: bool) -> None:
    """Keep only the first copy of each edge within each split, and give it the total weight of all its copies."""
    size_before = sum(splits.sizes.values())
    for split in splits.sources:
        _merge_within_split(splits, split, is_weighted)
    num_merged = size_before - sum(splits.sizes.values())
    if num_merged:
        note = f"Merged {counted(num_merged, 'row')} with an earlier copy of the same undirected edge."
        if is_weighted:
            note += " Their weights were added up, and a row and its reverse of the same weight counted once."
        splits.notes.append(note)


def _merge_within_split(splits: ListedSplits, split: str, is_weighted: bool) -> None:
    source = splits.sources[split]
    is_first_copy = np.zeros(splits.sizes[split], bool)
    changed_rows = []
    changed_weights = []
    passes = 1 + splits.sizes[split] // EDGES_AT_ONCE
    for index in range(passes):
        rows, edges = _read_grouped_by_copy(source, splits.times.get(split), index, passes)
        starts_group = _starts_group_of_copies(edges)
        is_first_copy[rows[starts_group]] = True
        if is_weighted and not starts_group.all():
            totals = _total_weights(edges, groups=np.cumsum(starts_group) - 1)
            is_changed = totals != edges.weight[starts_group]
            changed_rows.append(rows[starts_group][is_changed])
            changed_weights.append(totals[is_changed])
    if changed_rows:
        rows = np.concatenate(changed_rows)
        weights = np.concatenate(changed_weights)
        order = np.argsort(rows)
        splits.sources[split] = partial(_with_new_weights, source, rows[order], weights[order])
    splits.keep(split, is_first_copy)


def _read_grouped_by_copy(source: EdgeSource, times: Times | None, index: int, passes: int) -> tuple[np.ndarray, Edges]:
    """Read the edges that belong to pass number `index`. Return their row numbers in the source, and the edges.

    Each edge is followed by all its copies, in the order of their times, or else of the source.
    """
    parts, chosen_times = [], []
    rows = [np.zeros(0, np.int64)]
    start = 0
    for edges in source():
        chosen = np.flatnonzero(edges.pair_hashes() % np.uint64(passes) == index)
        parts.append(edges.take(chosen))
        rows.append(start + chosen)
        if times:
            chosen_times.append(times.read(start, edges.size)[chosen])
        start += edges.size
    edges = Edges.join(parts)
    oriented = edges.lower_entity_first()
    last_keys = [np.concatenate(chosen_times)] if times else []
    order = np.lexsort((*last_keys, oriented.relation, oriented.head.astype(np.int64) << 32 | oriented.tail))
    return np.concatenate(rows)[order], edges.take(order)


def _starts_group_of_copies(edges: Edges) -> np.ndarray:
    oriented = edges.lower_entity_first()
    return _differs_from_previous(oriented.head, oriented.relation, oriented.tail)


def _differs_from_previous(*columns: np.ndarray) -> np.ndarray:
    """Return whether each row differs from the one before it in any column. The first row does."""
    differs = np.ones(len(columns[0]), bool)
    differs[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return differs


def _total_weights(edges: Edges, groups: np.ndarray) -> np.ndarray:
    """Add up the weights in each group of copies.

    A row and its reverse of the same weight count once, since they are one edge that is listed both ways.
    """
    order = np.lexsort((edges.weight, groups))
    groups = groups[order]
    weights = edges.weight[order]
    is_reversed = (edges.head > edges.tail)[order]
    run_starts = np.flatnonzero(_differs_from_previous(groups, weights))  # a run has one group and one weight
    run_lengths = np.diff(run_starts, append=len(groups))
    num_reversed = np.add.reduceat(is_reversed, run_starts, dtype=np.int64)
    num_edges = np.maximum(num_reversed, run_lengths - num_reversed)
    return np.bincount(groups[run_starts], weights[run_starts] * num_edges).astype(np.float32)


def _with_new_weights(source: EdgeSource, rows: np.ndarray, weights: np.ndarray) -> Iterator[Edges]:
    """Yield the source's edges with these weights in the given rows, which are sorted."""
    start = 0
    for edges in source():
        first, last = np.searchsorted(rows, [start, start + edges.size])
        weight = edges.weight.copy()
        weight[rows[first:last] - start] = weights[first:last]
        yield edges._replace(weight=weight)
        start += edges.size
