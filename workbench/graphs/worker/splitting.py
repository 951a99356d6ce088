"""Hold out fractions of one edge list for validation and test, leaving every entity and relation in training.

All edges between one pair of entities go to one split, whatever their relation or direction: a copy, a reverse or
an inverse relation in training would leak the answer. So each pair gets a pseudo-random priority from its hash. The
pair with the highest priority at each entity and relation stays in training. The other pairs are spare, and those of
them with the lowest priorities are held out.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from workbench.errors import InputError
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.listed import ListedSplits
from workbench.units import counted

PRIORITY_BITS = 22
NUM_PRIORITIES = 2**PRIORITY_BITS
LARGEST_FACTOR = 2  # by which the size of a split may differ from what was asked for
RULE = "Every entity and relation keeps a training edge, and all edges between two entities go to one split."


def _no_edges() -> list[Edges]:
    return []


def hold_out(
    source: EdgeSource,
    counts: dict[str, int],
    num_entities: int,
    num_relations: int,
    reserved: EdgeSource = _no_edges,
    by: Callable[[Edges], np.ndarray] = Edges.pair_hashes,
) -> dict[str, EdgeSource]:
    """Divide edges into the splits of `counts`, each as near to its count as whole pairs allow, and "train".

    The pairs of the `reserved` edges stay in training. Rows of weight 0 are not edges, and are in no split.
    by: the hashes of what stays together. With `Edges.hashes`, the edges of a pair may go to different splits.
    """

    def priorities_of(edges: Edges) -> np.ndarray:
        return (by(edges) >> np.uint64(64 - PRIORITY_BITS)).astype(np.int32)

    def blocks_with_priorities() -> Iterator[tuple[Edges, np.ndarray]]:
        for edges in map(Edges.without_zero_weights, source()):
            yield edges, priorities_of(edges)

    highest_of_entity = np.zeros(num_entities, np.int32)
    highest_of_relation = np.zeros(num_relations, np.int32)
    for edges, priorities in blocks_with_priorities():
        np.maximum.at(highest_of_entity, edges.head, priorities)
        np.maximum.at(highest_of_entity, edges.tail, priorities)
        np.maximum.at(highest_of_relation, edges.relation, priorities)

    def entities_can_spare(edges: Edges, priorities: np.ndarray) -> np.ndarray:
        return priorities < np.minimum(highest_of_entity[edges.head], highest_of_entity[edges.tail])

    spare_counts = np.zeros(NUM_PRIORITIES, np.int64)  # how many edges of each priority can be held out
    for edges, priorities in blocks_with_priorities():
        np.add.at(spare_counts, priorities[entities_can_spare(edges, priorities)], 1)
    spare_counts[highest_of_relation] = 0
    for edges in reserved():
        spare_counts[priorities_of(edges)] = 0

    split_names = [*counts, "train"]
    train = len(counts)  # its index in those
    split_of_priority = _assign_priorities(spare_counts, list(counts.values()))

    def edges_of(split: int) -> Iterator[Edges]:
        for edges, priorities in blocks_with_priorities():
            split_of_edge = np.where(entities_can_spare(edges, priorities), split_of_priority[priorities], train)
            yield edges.take(split_of_edge == split)

    return {name: partial(edges_of, split) for split, name in enumerate(split_names)}


def _assign_priorities(spare_counts: np.ndarray, counts: list[int]) -> np.ndarray:
    """Return the split of each priority, as an index into `counts`, or `len(counts)` for training.

    If too few edges are spare, all the splits shrink in proportion.
    """
    split_of_priority = np.full(NUM_PRIORITIES, len(counts), np.int8)
    running_totals = np.cumsum(counts)
    available_share = min(1, spare_counts.sum() / max(1, running_totals[-1]))
    targets = np.diff(np.ceil(running_totals * available_share), prepend=0)
    unassigned = np.flatnonzero(spare_counts)
    for split, target in enumerate(targets):
        is_chosen = _choose_groups(spare_counts[unassigned], int(target))
        split_of_priority[unassigned[is_chosen]] = split
        unassigned = unassigned[~is_chosen]
    return split_of_priority


def _choose_groups(sizes: np.ndarray, target: int) -> np.ndarray:
    """Return a mask of the first groups whose sizes add up to about `target`, skipping any that does not fit."""
    is_chosen = np.zeros(len(sizes), bool)
    missing = target
    while True:
        fitting = np.flatnonzero(~is_chosen & (sizes <= missing))
        if not len(fitting):
            break
        taken = fitting[np.cumsum(sizes[fitting]) <= missing]
        is_chosen[taken] = True
        missing -= int(sizes[taken].sum())

    # Overshoot with the smallest group that is left, if that comes as near to the target, or if none was chosen.
    remaining = np.flatnonzero(~is_chosen)
    if missing and len(remaining):
        smallest = remaining[sizes[remaining].argmin()]
        if sizes[smallest] <= 2 * missing or not is_chosen.any():
            is_chosen[smallest] = True
    return is_chosen


def split_by_shares(
    splits: ListedSplits, shares: dict[str, float], entities: int, relations: int, reserved: EdgeSource = _no_edges
) -> None:
    """Move these fractions of the training edges into splits of their own, and note how many edges each got.

    entities, relations: how many the graph has.
    reserved: edges whose pairs of entities must stay in training.
    """
    total = splits.sizes["train"]
    counts = {split: max(1, round(share * total)) for split, share in shares.items()}
    splits.sources |= hold_out(splits.sources["train"], counts, entities, relations, reserved)
    sizes = {split: sum(edges.size for edges in splits.sources[split]()) for split in counts}
    _refuse_sizes_far_off(sizes, counts, shares, total)
    splits.sizes |= {"train": total - sum(sizes.values()), **sizes}
    for split, size in sizes.items():
        if size < 0.98 * counts[split]:
            splits.warnings.append(f"Held out {size:,} of the {counts[split]:,} edges asked for as {split}. {RULE}")
        else:
            splits.notes.append(f"Held out {size:,} edges as {split}, keeping every entity and relation in training.")


def _refuse_sizes_far_off(sizes: dict[str, int], counts: dict[str, int], shares: dict[str, float], total: int) -> None:
    """Raise InputError if the size that a split got is 0, or is far from the count that its share asked for."""
    for split, size in sizes.items():
        if size == 0:
            raise InputError(f"No edge can be held out for {split}={shares[split]}. {RULE} Leave {split}= out.")
    for split, count in counts.items():
        if not count / LARGEST_FACTOR <= sizes[split] <= count * LARGEST_FACTOR:
            nearest = ", ".join(f"{name}={as_share(size, total)}" for name, size in sizes.items())
            raise InputError(
                f"{split}={shares[split]} asks for {counted(count, 'edge')} of {total:,}, and the nearest that can be "
                f"held out is {sizes[split]:,}. {RULE} Pass {nearest}, or give the splits as files."
            )


def as_share(size: int, total: int) -> float:
    """Return the share with the fewest decimals that asks for exactly `size` edges of `total`."""
    shares = (round(size / total, digits) for digits in range(1, 16))
    return next(share for share in shares if round(share * total) == size)
