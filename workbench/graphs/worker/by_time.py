"""Hold out the latest edges of a graph that has times: as its splits when it is imported, or for one run.

A cut is a time. The edges at or after it are later than all others, so edges of one time are never divided.
"""

from collections.abc import Callable, Iterable

import numpy as np

from workbench.errors import InputError
from workbench.graphs.worker.edges import EdgeFile, Edges, EdgeSource
from workbench.graphs.worker.listed import ListedSplits
from workbench.graphs.worker.splitting import LARGEST_FACTOR, as_share, hold_out
from workbench.graphs.worker.store import StoredGraph
from workbench.units import counted

MOST_CUTS = 1_000_000  # that are considered. Among more edges, they are drawn at random
MOST_CANDIDATES = 2_000_000  # about how many of the latest edges a run chooses among

TimeSource = Callable[[], Iterable[np.ndarray]]  # as an EdgeSource


def possible_cuts(times: TimeSource, total: int) -> tuple[np.ndarray, np.ndarray]:
    """Return ascending cuts that leave some edge before them, and the number of edges at or after each."""
    rng = np.random.default_rng(0)
    cuts = np.unique(np.concatenate([block[rng.random(len(block)) < MOST_CUTS / total] for block in times()]))
    sizes = np.zeros(len(cuts), np.int64)
    for block in times():
        sizes += len(block) - np.searchsorted(np.sort(block), cuts)
    return cuts[sizes < total], sizes[sizes < total]


def split_by_time(splits: ListedSplits, shares: dict[str, float]) -> None:
    """Move the latest training edges to "test" and those before to "valid", as near to the shares as ties allow."""
    total = splits.sizes["train"]
    cuts, sizes_after = possible_cuts(splits.times["train"].blocks, total)
    if len(cuts) < len(shares):
        raise InputError(
            f"The edges have only {counted(len(cuts) + 1, 'distinct time')}, and {len(shares) + 1} splits need one "
            "each. Give a finer column as time=, hold out fewer splits, or leave time= out for a split at random."
        )
    starts: dict[str, float] = {}
    sizes: dict[str, int] = {}
    end = len(cuts)  # the cuts from this index on belong to later splits
    for position, split in reversed(list(enumerate(shares))):
        possible_sizes = sizes_after[position:end] - sum(sizes.values())
        nearest = int(np.abs(possible_sizes - shares[split] * total).argmin())
        end = position + nearest
        starts[split], sizes[split] = cuts[end], int(possible_sizes[nearest])
    _refuse_sizes_far_off(sizes, shares, total)
    for split, start in starts.items():
        is_later = np.concatenate([block >= start for block in splits.times["train"].blocks()])
        splits.move("train", split, is_later)
    splits.notes.append(f"Held out the latest edges as {' and '.join(shares)}.")


def _refuse_sizes_far_off(sizes: dict[str, int], shares: dict[str, float], total: int) -> None:
    for split, share in shares.items():
        count = max(1, round(share * total))
        if not count / LARGEST_FACTOR <= sizes[split] <= count * LARGEST_FACTOR:
            nearest = ", ".join(f"{name}={as_share(sizes[name], total)}" for name in shares)
            raise InputError(
                f"{split}={share} asks for {counted(count, 'edge')} of {total:,}, and the nearest that can be held out "
                f"is {sizes[split]:,}, since all edges of one time go to one split. Pass {nearest}, or give a finer "
                "column as time=."
            )


def validation_edges(graph: StoredGraph, count: int) -> EdgeSource:
    """Return about `count` training edges for a run to validate on: the latest, if the graph has times.

    Either way, all edges between two entities are held out or none, and every entity and relation keeps an edge.
    """
    train, sizes = graph.edge_file("train"), (graph.num_entities, len(graph.relation_names))
    if graph.manifest["time"]:
        latest = _latest_pairs(train, count, *sizes)
        if latest.size >= count / LARGEST_FACTOR:  # it is not, if each new edge brings a new entity, as citations do
            return lambda: [latest]
    return hold_out(train.blocks, {"valid": count}, *sizes)["valid"]


def _latest_pairs(train: EdgeFile, count: int, num_entities: int, num_relations: int) -> Edges:
    """Return up to `count` of the edges after a cut, whose entities were known before it and not yet joined.

    The cut moves back until there are enough. Entities that come after it keep all their edges for training.
    """
    first_of_entity, first_of_relation = np.full(num_entities, np.inf), np.full(num_relations, np.inf)
    for edges, times in train.timed_blocks():
        np.minimum.at(first_of_entity, edges.head, times)
        np.minimum.at(first_of_entity, edges.tail, times)
        np.minimum.at(first_of_relation, edges.relation, times)

    cuts, sizes_after = possible_cuts(lambda: (times for _, times in train.timed_blocks()), train.size)
    best, wanted = Edges.join([]), 2 * count
    while len(cuts) and best.size < 0.9 * count:
        index = max(0, int(np.count_nonzero(sizes_after >= wanted)) - 1)
        cut, stride = cuts[index], 1 + sizes_after[index] // max(MOST_CANDIDATES, 4 * count)
        edges, times = _edges_after(train, cut, first_of_entity < cut, stride)
        is_barred = (first_of_relation[edges.relation] >= cut) | _were_joined(edges, train, cut, num_entities)
        found = _take_latest(edges, times, is_barred, count)
        best = found if found.size > best.size else best
        if index == 0 or 2 * sizes_after[index] > train.size:
            break
        wanted = 2 * sizes_after[index]
    return best


def _edges_after(train: EdgeFile, cut: float, is_known: np.ndarray, stride: int) -> tuple[Edges, np.ndarray]:
    """Return the edges from the cut on between known entities, of about one in `stride` pairs, and their times."""
    parts, times_of_parts = [], []
    for edges, times in train.timed_blocks():
        rows = np.flatnonzero((times >= cut) & is_known[edges.head] & is_known[edges.tail])
        rows = rows[edges.take(rows).pair_hashes() % np.uint64(stride) == 0]
        parts.append(edges.take(rows))
        times_of_parts.append(times[rows])
    return Edges.join(parts), np.concatenate(times_of_parts)


def _were_joined(edges: Edges, train: EdgeFile, cut: float, num_entities: int) -> np.ndarray:
    """Return, for each of the edges, whether one before the cut has the same two entities."""
    pairs, were_joined, is_end = edges.pair_hashes(), np.zeros(edges.size, bool), np.zeros(num_entities, bool)
    is_end[edges.head] = is_end[edges.tail] = True
    for earlier, times in train.timed_blocks():
        candidates = earlier.take((times < cut) & is_end[earlier.head] & is_end[earlier.tail])
        were_joined |= np.isin(pairs, candidates.pair_hashes())
    return were_joined


def _take_latest(edges: Edges, times: np.ndarray, is_barred: np.ndarray, count: int) -> Edges:
    """Return all edges of the pairs that were joined last, up to `count`. A pair with a barred edge is passed over."""
    _, pair_of_edge, sizes = np.unique(edges.pair_hashes(), return_inverse=True, return_counts=True)
    first_of_pair = np.full(len(sizes), np.inf)
    np.minimum.at(first_of_pair, pair_of_edge, times)
    spare = np.setdiff1d(np.flatnonzero(sizes <= count), pair_of_edge[is_barred])
    latest = spare[np.argsort(-first_of_pair[spare], kind="stable")]
    return edges.take(np.isin(pair_of_edge, latest[np.cumsum(sizes[latest]) <= count]))
