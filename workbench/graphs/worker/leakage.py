"""Leave out of given validation and test edges those that an earlier split gives away.

An exact copy always goes. So does a reverse, if the graph is undirected, or has one relation and lists nearly every
edge both ways. Other edges between entities that training joins stay, since published splits have them, and are
counted. Edges are compared by 64-bit hashes, a bounded number at a time.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Literal

import numpy as np

from workbench.errors import InputError
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.listed import ListedSplits, chosen_edges
from workbench.io.questions import Offer, question

EDGES_AT_ONCE = 2_000_000
SLOTS_PER_EDGE = 16  # in the table that rules out most edges before any search
SAMPLED_EDGES = 200_000
NEARLY_ALL = 0.8  # a graph listed both ways keeps this share of reverses when a fifth of its rows is not passed

# What the reverse of an edge is: that same edge, another edge, or what the way of listing suggests.
Reverses = Literal["same", "different", "unknown"]


def drop_leaked_edges(splits: ListedSplits, reverses: Reverses, offers: Sequence[Offer] = ()) -> EdgeSource:
    """Returns the given edges that remain although training joins their entities. A split may be left empty.

    reverses: "unknown" is for a graph of one relation only.
    offers: the reader's arguments that settle the direction.
    """
    listed, names = dict(splits.sources), list(splits.sources)
    is_both_ways = reverses == "unknown" and len(names) > 1 and _is_listed_both_ways(splits)
    joined_in_training: list[EdgeSource] = []
    for position, split in enumerate(names[1:], 1):
        size, earlier_splits = splits.sizes[split], names[:position]
        found = {name: _compare(listed[split], listed[name], reverses == "same") for name in earlier_splits}
        is_copy = np.logical_or.reduce([is_copy for is_copy, _ in found.values()])
        is_joined = np.logical_or.reduce([is_joined for _, is_joined in found.values()])
        is_leaked = is_joined if is_both_ways else is_copy
        splits.keep(split, ~is_leaked)

        earlier = " or ".join(earlier_splits)
        if copies := np.count_nonzero(is_copy):
            either_way = ", one way round or the other" if reverses == "same" else ""
            splits.warnings.append(
                f"Left out {copies:,} of the {size:,} {split} edges: {earlier} has them{either_way}."
            )
        if reversed_copies := np.count_nonzero(is_leaked & ~is_copy):
            problem = (
                f"Left out {reversed_copies:,} of the {size:,} {split} edges: {earlier} has their reverses, and the "
                "graph lists nearly every edge both ways."
            )
            splits.warnings.append(question(problem, [], offers))
        is_trained_pair = found["train"][1] & ~is_leaked
        if count := np.count_nonzero(is_trained_pair):
            joined_in_training.append(partial(chosen_edges, listed[split], is_trained_pair))
            splits.notes.append(
                f"Of the {split} edges, {count:,} ({count / splits.sizes[split]:.0%}) are between entities that a "
                "training edge joins, by another relation or the other way round. They were kept as given."
            )
    return lambda: chain.from_iterable(source() for source in joined_in_training)


def refuse_emptied_splits(splits: ListedSplits, remedy: str) -> None:
    """`remedy` may name the split as {split}."""
    for split, size in splits.sizes.items():
        if not size:
            raise InputError(
                f"No {split} edge is left: each {split} edge is also in an earlier split, as it is or as its reverse, "
                f"so a score on it would mean nothing. {remedy.format(split=split)}"
            )


def _is_listed_both_ways(splits: ListedSplits) -> bool:
    """Judged on all edges between a sample of the pairs of entities, whatever their split."""
    stride = np.uint64(1 + sum(splits.sizes.values()) // SAMPLED_EDGES)
    blocks = chain.from_iterable(source() for source in splits.sources.values())
    sample = Edges.join(e.take((e.pair_hashes() % stride == 0) & (e.head != e.tail)) for e in blocks)
    heads, tails = sample.head.astype(np.int64), sample.tail.astype(np.int64)
    forward, backward = np.unique(heads << 32 | tails), tails << 32 | heads
    return bool(sample.size and np.isin(forward, backward).mean() >= NEARLY_ALL)


def _compare(later: EdgeSource, earlier: EdgeSource, is_undirected: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each later edge, whether an earlier edge is a copy of it, and whether any joins its two entities."""

    def triple_hashes(edges: Edges) -> np.ndarray:
        return (edges.from_lower_end() if is_undirected else edges).hashes()

    is_copy, is_joined = [], []
    for chunk in _chunks(later()):
        pair_hashes, slots = chunk.pair_hashes(), np.uint64(SLOTS_PER_EDGE * chunk.size)
        is_slot_used = np.zeros(slots, bool)
        is_slot_used[pair_hashes % slots] = True
        triples, pairs = _Checklist(triple_hashes(chunk)), _Checklist(pair_hashes)
        for edges in earlier():
            hashes = edges.pair_hashes()
            candidates = np.flatnonzero(is_slot_used[hashes % slots])
            pairs.tick(hashes[candidates])
            triples.tick(triple_hashes(edges.take(candidates)))
        is_copy.append(triples.ticked())
        is_joined.append(pairs.ticked())
    return np.concatenate(is_copy), np.concatenate(is_joined)


def _chunks(blocks: Iterable[Edges]) -> Iterator[Edges]:
    """Blocks joined until they have `EDGES_AT_ONCE` edges. None is empty."""
    waiting, size = [], 0
    for edges in blocks:
        waiting.append(edges)
        size += edges.size
        if size >= EDGES_AT_ONCE:
            yield Edges.join(waiting)
            waiting, size = [], 0
    if size:
        yield Edges.join(waiting)


class _Checklist:
    """Which of some hashes occur among others, which come a block at a time."""

    def __init__(self, hashes: np.ndarray) -> None:
        self._sorted, self._places = np.unique(hashes, return_inverse=True)
        self._is_ticked = np.zeros(len(self._sorted), bool)

    def tick(self, hashes: np.ndarray) -> None:
        places = np.searchsorted(self._sorted, hashes).clip(max=len(self._sorted) - 1)
        self._is_ticked[places[self._sorted[places] == hashes]] = True

    def ticked(self) -> np.ndarray:
        return self._is_ticked[self._places]
