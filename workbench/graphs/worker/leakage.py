"""Drop from the user's validation and test edges those that an earlier split leaks.

An exact copy of an earlier edge is dropped. So is a reverse, if the graph is undirected, or has one relation and lists
nearly every edge both ways. But a copy or reverse with a later time is a repeat: a new event, kept and counted.
So are other edges between two entities that a training edge joins, since published splits have them.
Edges are compared by 64-bit hashes, a bounded number at a time.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from workbench.errors import InputError
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.listed import ListedSplits, chosen_edges

EDGES_AT_ONCE = 2_000_000
SLOTS_PER_EDGE = 16  # in the hash table that rules out most edges before any search
SAMPLED_EDGES = 200_000
# A graph counts as listed both ways if this fraction of its edges have a reverse. That allows for a fifth of its rows
# to be missing.
NEARLY_ALL = 0.8

# Whether an edge and its reverse are the same edge. If that is unknown, it is judged by how the edges are listed.
Reverses = Literal["same", "different", "unknown"]


class _Overlap(NamedTuple):
    """Two boolean masks over the edges of a later split, which say what an earlier split has of each edge."""

    has_copy: np.ndarray
    has_pair: np.ndarray  # any edge between the same two entities, whatever its relation or direction


def drop_leaked_edges(splits: ListedSplits, reverses: Reverses, advice: str = "") -> EdgeSource:
    """Drop leaked edges from the splits, which may leave one empty, and say so in their warnings.

    Return the validation and test edges that were kept although a training edge joins their entities.

    reverses: "unknown" is for a graph of one relation only.
    advice: how the reader's caller can keep reverses, which is added to the warning about them.
    """
    original, times = dict(splits.sources), dict(splits.times)
    names = list(original)
    is_undirected = reverses == "same"
    reverses_leak = reverses == "unknown" and len(names) > 1 and _is_listed_both_ways(splits)
    joined_in_training: list[EdgeSource] = []
    for position, split in enumerate(names[1:], 1):
        original_size = splits.sizes[split]
        overlaps = {name: _find_overlap(original[split], original[name], is_undirected) for name in names[:position]}
        has_copy = np.logical_or.reduce([overlap.has_copy for overlap in overlaps.values()])
        has_pair = np.logical_or.reduce([overlap.has_pair for overlap in overlaps.values()])
        is_leaked = has_pair if reverses_leak else has_copy
        is_repeat = np.zeros(original_size, bool)
        if split in times and is_leaked.any():
            key = Edges.pair_hashes if reverses_leak else partial(triple_hashes, is_undirected=is_undirected)
            is_later = np.concatenate(
                [
                    _are_later(*chunk, chain(*(times[name].beside(original[name]()) for name in overlaps)), key)
                    for chunk in times[split].beside(_large_chunks(original[split]()))
                ]
            )
            is_repeat, is_leaked = has_copy & is_later, is_leaked & ~is_later
        splits.keep(split, ~is_leaked)

        earlier = " or ".join(overlaps)
        if num_copies := np.count_nonzero(has_copy & is_leaked):
            either_way = ", one way round or the other" if is_undirected else ""
            when = ", and their times are not known to be later" if times else ""
            splits.warnings.append(
                f"Left out {num_copies:,} of the {original_size:,} {split} edges: {earlier} has them{either_way}{when}."
            )
        if count := np.count_nonzero(is_repeat):
            splits.notes.append(
                f"Of the {split} rows, {count:,} ({count / splits.sizes[split]:.0%}) repeat an edge of {earlier} at a "
                "later time, and were kept. MRR and hits rank them like any other. Recall and NDCG judge lists of new "
                "links, so there they count as missed."
            )
        if num_reverses := np.count_nonzero(is_leaked & ~has_copy):
            warning = (
                f"Left out {num_reverses:,} of the {original_size:,} {split} edges: {earlier} has their reverses, and "
                "the graph lists nearly every edge both ways."
            )
            splits.warnings.append(f"{warning} {advice}".strip())
        is_joined_and_kept = overlaps["train"].has_pair & ~is_leaked & ~is_repeat
        if count := np.count_nonzero(is_joined_and_kept):
            joined_in_training.append(partial(chosen_edges, original[split], is_joined_and_kept))
            splits.notes.append(
                f"Of the {split} edges, {count:,} ({count / splits.sizes[split]:.0%}) are between entities that a "
                "training edge joins, by another relation or the other way round. They were kept as given."
            )
    return lambda: chain.from_iterable(source() for source in joined_in_training)


def triple_hashes(edges: Edges, is_undirected: bool) -> np.ndarray:
    """Return hashes that are the same for an edge and its copies."""
    return (edges.lower_entity_first() if is_undirected else edges).hashes()


def _are_later(
    edges: Edges, times: np.ndarray, others: Iterable[tuple[Edges, np.ndarray]], key: Callable[[Edges], np.ndarray]
) -> np.ndarray:
    """Return which edges are later than all `others` of the same `key`. An unknown time is later or earlier than none.

    others: blocks of edges, each with its times.
    """
    keys, key_of_edge = np.unique(key(edges), return_inverse=True)
    last_times = np.full(len(keys), -np.inf)
    for block, block_times in others if edges.size else ():
        block_keys = key(block)
        indices = np.searchsorted(keys, block_keys).clip(max=len(keys) - 1)
        is_match = keys[indices] == block_keys
        np.maximum.at(last_times, indices[is_match], np.nan_to_num(block_times[is_match], nan=np.inf))
    return times > last_times[key_of_edge]


def refuse_emptied_splits(splits: ListedSplits, remedy: str) -> None:
    """Raise InputError if dropping leaked edges has emptied a split. `remedy` may name that split as {split}."""
    for split, size in splits.sizes.items():
        if not size:
            raise InputError(
                f"No {split} edge is left: each {split} edge is also in an earlier split, as it is or as its reverse, "
                f"so a score on it would mean nothing. {remedy.format(split=split)}"
            )


def _is_listed_both_ways(splits: ListedSplits) -> bool:
    """Return whether nearly every edge has its reverse in some split, judging by a sample of the pairs of entities."""
    stride = np.uint64(1 + sum(splits.sizes.values()) // SAMPLED_EDGES)
    parts = []
    for source in splits.sources.values():
        for edges in source():
            parts.append(edges.take((edges.pair_hashes() % stride == 0) & (edges.head != edges.tail)))
    sample = Edges.join(parts)
    if not sample.size:
        return False
    heads = sample.head.astype(np.int64)
    tails = sample.tail.astype(np.int64)
    forward = np.unique(heads << 32 | tails)
    backward = tails << 32 | heads
    return bool(np.isin(forward, backward).mean() >= NEARLY_ALL)


def _find_overlap(later: EdgeSource, earlier: EdgeSource, is_undirected: bool) -> _Overlap:
    """Compare two splits, with one pass over the earlier for each chunk of the later."""
    has_copy = []
    has_pair = []
    for chunk in _large_chunks(later()):
        pair_hashes = chunk.pair_hashes()
        num_slots = np.uint64(SLOTS_PER_EDGE * chunk.size)
        is_slot_used = np.zeros(num_slots, bool)
        is_slot_used[pair_hashes % num_slots] = True
        triples = _HashSearch(triple_hashes(chunk, is_undirected))
        pairs = _HashSearch(pair_hashes)
        for edges in earlier():
            earlier_pair_hashes = edges.pair_hashes()
            candidates = np.flatnonzero(is_slot_used[earlier_pair_hashes % num_slots])
            pairs.look_in(earlier_pair_hashes[candidates])
            triples.look_in(triple_hashes(edges.take(candidates), is_undirected))
        has_copy.append(triples.were_seen())
        has_pair.append(pairs.were_seen())
    return _Overlap(np.concatenate(has_copy), np.concatenate(has_pair))


def _large_chunks(blocks: Iterable[Edges]) -> Iterator[Edges]:
    """Join blocks until they have EDGES_AT_ONCE edges. The last chunk may be smaller, but none is empty."""
    waiting = []
    size = 0
    for edges in blocks:
        waiting.append(edges)
        size += edges.size
        if size >= EDGES_AT_ONCE:
            yield Edges.join(waiting)
            waiting = []
            size = 0
    if size:
        yield Edges.join(waiting)


class _HashSearch:
    """Finds which of the wanted hashes occur among others, which come a block at a time."""

    def __init__(self, wanted: np.ndarray) -> None:
        self._distinct, self._index_of_wanted = np.unique(wanted, return_inverse=True)
        self._was_seen = np.zeros(len(self._distinct), bool)

    def look_in(self, hashes: np.ndarray) -> None:
        indices = np.searchsorted(self._distinct, hashes).clip(max=len(self._distinct) - 1)
        self._was_seen[indices[self._distinct[indices] == hashes]] = True

    def were_seen(self) -> np.ndarray:
        """Return, for each wanted hash in its original order, whether any block had it."""
        return self._was_seen[self._index_of_wanted]
