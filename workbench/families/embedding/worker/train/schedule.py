"""The order in which an epoch visits the buckets. Bucket (i, j) has the edges from partition i to partition j."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Bucket = tuple[int, int]


def bucket_order(order: str, counts: np.ndarray, rng: np.random.Generator) -> list[Bucket]:
    """List every bucket that has edges, once. Except in the random order, (i, j) and (j, i) are adjacent.

    `counts` is [partitions, partitions], the number of edges in each bucket.
    """
    buckets = [(int(i), int(j)) for i, j in rng.permutation(np.argwhere(counts > 0))]
    if order == "random":
        return buckets
    buckets_of_pair: dict[Bucket, list[Bucket]] = {}
    for bucket in buckets:
        buckets_of_pair.setdefault((min(bucket), max(bucket)), []).append(bucket)
    if order == "affinity":
        pairs = _affinity_order(list(buckets_of_pair))
    else:
        pairs = sorted(buckets_of_pair, key=min, reverse=order == "inside_out")
    return [bucket for pair in pairs for bucket in buckets_of_pair[pair]]


def _affinity_order(pairs: list[Bucket]) -> list[Bucket]:
    """Order pairs of partitions so that few are swapped: each next pair needs as few new partitions as possible."""
    remaining = dict.fromkeys(pairs)  # these dicts are sets that keep their order
    remaining_with: dict[int, dict[Bucket, None]] = {}
    for pair in pairs:
        for partition in pair:
            remaining_with.setdefault(partition, {})[pair] = None

    def choose_next(in_memory: tuple[int, ...]) -> Bucket:
        for partition in in_memory:
            if (partition, partition) in remaining:
                return partition, partition
        for partition in sorted(in_memory, key=lambda partition: -len(remaining_with[partition])):
            if remaining_with[partition]:
                return next(iter(remaining_with[partition]))
        return next(iter(remaining))

    path: list[Bucket] = []
    while remaining:
        pair = choose_next(path[-1] if path else ())
        path.append(pair)
        del remaining[pair]
        for partition in set(pair):
            del remaining_with[partition][pair]
    return path


class _Round(NamedTuple):
    locked: set
    tasks: list[list[Bucket]]


def rounds_of(counts: np.ndarray, locks: Callable[[Bucket], set], rng: np.random.Generator) -> list[list[list[Bucket]]]:
    """Arrange the buckets in rounds of tasks that lock nothing in common, and so can run on a cluster at once.

    `locks` gives the partitions that a bucket needs to itself. The result lists rounds, each of tasks, each of buckets.
    A task is bucket (i, j), together with (j, i) if that locks the same. Pairs of partitions are taken in the order of
    a round-robin tournament, so that every partition is busy if all buckets have edges.
    """
    tournament_round = _random_tournament(len(counts), rng)
    tasks: dict[object, list[Bucket]] = {}
    for bucket in sorted(bucket_order("random", counts, rng), key=tournament_round):
        tasks.setdefault((frozenset(bucket), frozenset(locks(bucket))), []).append(bucket)
    rounds: list[_Round] = []
    for task in tasks.values():
        needed = locks(task[0])
        first_free = next((round_ for round_ in rounds if round_.locked.isdisjoint(needed)), None)
        if first_free is None:
            first_free = _Round(set(), [])
            rounds.append(first_free)
        first_free.locked.update(needed)
        first_free.tasks.append(task)
    return [round_.tasks for round_ in rounds]


def _random_tournament(partitions: int, rng: np.random.Generator) -> Callable[[Bucket], int]:
    """Return a function that gives the round in which a bucket's two partitions meet, by the circle method."""
    circle = partitions + partitions % 2 - 1  # an odd number of seats; a partition beyond them is in the centre
    seats = rng.permutation(partitions)
    order_of_rounds = rng.permutation(circle + 1)

    def round_of(bucket: Bucket) -> int:
        low, high = sorted(seats[list(bucket)])
        if low == high:  # one more round has each partition meet itself
            return order_of_rounds[circle]
        if high == circle:
            return order_of_rounds[2 * low % circle]
        return order_of_rounds[(low + high) % circle]

    return round_of
