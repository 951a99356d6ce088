"""The order in which an epoch visits the buckets."""

from collections.abc import Callable

import numpy as np

Bucket = tuple[int, int]


def bucket_order(order: str, counts: np.ndarray, rng: np.random.Generator) -> list[Bucket]:
    """Every bucket that has edges, once. Except in the random order, (i, j) and (j, i) are adjacent."""
    buckets = [(int(i), int(j)) for i, j in rng.permutation(np.argwhere(counts > 0))]
    if order == "random":
        return buckets
    pairs: dict[Bucket, list[Bucket]] = {}
    for bucket in buckets:
        pairs.setdefault((min(bucket), max(bucket)), []).append(bucket)
    path = _walk(list(pairs)) if order == "affinity" else sorted(pairs, key=min, reverse=order == "inside_out")
    return [bucket for pair in path for bucket in pairs[pair]]


def _walk(pairs: list[Bucket]) -> list[Bucket]:
    """Go on to a pair that needs no new partition, else to one that needs one, else to any."""
    left, path = dict.fromkeys(pairs), pairs[:0]
    touching: dict[int, dict[Bucket, None]] = {}
    for pair in pairs:
        for partition in pair:
            touching.setdefault(partition, {})[pair] = None
    while left:
        here = path[-1] if path else ()
        free = [(p, p) for p in here if (p, p) in left]
        near = [next(iter(touching[p])) for p in sorted(here, key=lambda p: -len(touching[p])) if touching[p]]
        pair = (free or near or [next(iter(left))])[0]
        path.append(pair)
        del left[pair]
        for partition in set(pair):
            del touching[partition][pair]
    return path


def rounds_of(counts: np.ndarray, locks: Callable[[Bucket], set], rng: np.random.Generator) -> list[list[list[Bucket]]]:
    """Rounds of tasks that lock nothing in common. A task is a bucket and its mirror image, if that locks the same.

    Pairs are taken in the order of a round-robin tournament, so that a full grid keeps every partition busy.
    """
    size = len(counts) + len(counts) % 2 - 1
    seat, turn = rng.permutation(len(counts)), rng.permutation(size + 1)

    def meeting(bucket: Bucket) -> int:
        low, high = sorted(seat[list(bucket)])
        return turn[size if low == high else (2 * low if high == size else low + high) % size]

    tasks: dict[object, list[Bucket]] = {}
    for bucket in sorted(bucket_order("random", counts, rng), key=meeting):
        tasks.setdefault((frozenset(bucket), frozenset(locks(bucket))), []).append(bucket)
    rounds: list[tuple[set, list[list[Bucket]]]] = []
    for task in tasks.values():
        needs = locks(task[0])
        if not (fitting := next((own for own in rounds if own[0].isdisjoint(needs)), None)):
            rounds.append(fitting := (set(), []))
        fitting[0].update(needs)
        fitting[1].append(task)
    return [own for _, own in rounds]
