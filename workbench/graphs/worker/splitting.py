"""Hold out shares of one edge list for validation and test, leaving every entity and relation in training.

All edges between one pair of entities go to one split, whatever their relation or direction: a copy, a reverse or
an inverse relation in training would leak the answer. So each pair draws a lot. The pair with the highest lot at
each entity and relation stays in training; of the others, the lowest lots are held out.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from workbench.errors import InputError
from workbench.graphs.worker.edges import Edges, EdgeSource
from workbench.graphs.worker.listed import ListedSplits
from workbench.units import counted

LOT_BITS = 22
LOTS = 2**LOT_BITS
LARGEST_FACTOR = 2  # by which the size of a split may differ from what was asked for
RULE = "Every entity and relation keeps a training edge, and all edges between two entities go to one split."


def lots_of(edges: Edges) -> np.ndarray:
    return (edges.pair_hashes() >> np.uint64(64 - LOT_BITS)).astype(np.int32)


def hold_out(
    source: EdgeSource, counts: dict[str, int], entities: int, relations: int, reserved: EdgeSource = tuple
) -> dict[str, EdgeSource]:
    """The training edges that remain, and as near to `counts` edges for each other split as whole pairs allow.

    The pairs of the `reserved` edges stay in training. Rows of weight 0 are no edges, and are in no split.
    """
    top_of_entity, top_of_relation = np.zeros(entities, np.int32), np.zeros(relations, np.int32)
    for edges in map(Edges.without_zero_weights, source()):
        lots = lots_of(edges)
        np.maximum.at(top_of_entity, edges.head, lots)
        np.maximum.at(top_of_entity, edges.tail, lots)
        np.maximum.at(top_of_relation, edges.relation, lots)

    def is_spare(edges: Edges, lots: np.ndarray) -> np.ndarray:
        return lots < np.minimum(top_of_entity[edges.head], top_of_entity[edges.tail])

    spare_edges = np.zeros(LOTS, np.int64)  # of each lot
    for edges in map(Edges.without_zero_weights, source()):
        lots = lots_of(edges)
        np.add.at(spare_edges, lots[is_spare(edges, lots)], 1)
    spare_edges[top_of_relation] = 0
    for edges in reserved():
        spare_edges[lots_of(edges)] = 0
    split_of_lot, train = _deal_lots(spare_edges, list(counts.values())), len(counts)

    def part(split: int) -> Iterator[Edges]:
        for edges in map(Edges.without_zero_weights, source()):
            lots = lots_of(edges)
            yield edges.take(np.where(is_spare(edges, lots), split_of_lot[lots], train) == split)

    return {name: partial(part, split) for split, name in enumerate([*counts, "train"])}


def _deal_lots(spare_edges: np.ndarray, counts: list[int]) -> np.ndarray:
    """For each lot, its split's place in `counts`, or `len(counts)` for training. A shortage is borne in proportion."""
    split_of_lot = np.full(LOTS, len(counts), np.int8)
    wanted = np.cumsum(counts)
    wanted = np.ceil(wanted * min(1, spare_edges.sum() / max(1, wanted[-1])))
    free = np.flatnonzero(spare_edges)
    for split, count in enumerate(np.diff(wanted, prepend=0)):
        is_chosen = _fill(spare_edges[free], int(count))
        split_of_lot[free[is_chosen]] = split
        free = free[~is_chosen]
    return split_of_lot


def _fill(sizes: np.ndarray, count: int) -> np.ndarray:
    """Choose the first lots that come to about `count` edges, passing over any that is too large for what is left."""
    is_chosen, missing = np.zeros(len(sizes), bool), count
    while len(fitting := np.flatnonzero(~is_chosen & (sizes <= missing))):
        taken = fitting[np.cumsum(sizes[fitting]) <= missing]
        is_chosen[taken] = True
        missing -= int(sizes[taken].sum())
    others = np.flatnonzero(~is_chosen)
    if missing and len(others):
        smallest = others[sizes[others].argmin()]
        is_nearer = sizes[smallest] <= 2 * missing
        is_chosen[smallest] = is_nearer or not is_chosen.any()
    return is_chosen


def split_by_shares(
    splits: ListedSplits, shares: dict[str, float], entities: int, relations: int, reserved: EdgeSource = tuple
) -> None:
    """Move these shares of the training edges into splits of their own, and say what each got."""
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
    for split in (split for split, size in sizes.items() if not size):
        raise InputError(f"No edge can be held out for {split}={shares[split]}. {RULE} Leave {split}= out.")
    for split, count in counts.items():
        if not count / LARGEST_FACTOR <= sizes[split] <= count * LARGEST_FACTOR:
            nearest = ", ".join(f"{name}={_as_share(size, total)}" for name, size in sizes.items())
            raise InputError(
                f"{split}={shares[split]} asks for {counted(count, 'edge')} of {total:,}, and the nearest that can be "
                f"held out is {sizes[split]:,}. {RULE} Pass {nearest}, or give the splits as files."
            )


def _as_share(size: int, total: int) -> float:
    """The shortest decimal that asks for exactly `size` edges."""
    shares = (round(size / total, digits) for digits in range(1, 16))
    return next(share for share in shares if round(share * total) == size)
