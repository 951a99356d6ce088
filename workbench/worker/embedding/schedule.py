"""The order in which an epoch visits the buckets."""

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
