"""Store a graph's adjacency lists on disk, and sample batches of neighbourhoods from them.

The lists are in CSR form: node n's in-neighbours are `neighbors[bounds[n] : bounds[n + 1]]`. Each process opens them by
their folder's path. Loader processes import this module, so it does not import torch.
"""

import multiprocessing
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from workbench.store import home
from workbench.store.checksums import find_damage, publish_once
from workbench.store.files import partial_name, stamp_of

if TYPE_CHECKING:
    from scipy import sparse

    from workbench.graphs.worker.named import NamedGraph

ENTRIES_AT_ONCE = 16_000_000  # about how many neighbours are sorted in memory in one pass over the edges
ALL_NEIGHBORS = -1  # as a fanout
BOUNDS_FILE = "bounds.npy"
NEIGHBORS_FILE = "neighbors.int32"


def adjacency_of(graph: "NamedGraph", directed: bool) -> Path:
    """Return the cached folder that lists each node's distinct in-neighbours, without itself. Build it if need be."""
    size = 8 * (graph.num_entities + graph.num_edges["train"])
    target = home.cached("adjacency", graph.path, stamp_of(graph.manifest_file), directed, size=size)
    if target.is_dir() and not find_damage(target, (BOUNDS_FILE, NEIGHBORS_FILE)):
        return target
    # A symmetric graph has the reverse of each edge already.
    adds_reverse = not graph.directed or not (directed or graph.manifest.get("symmetric"))
    staged = partial_name(target)
    staged.mkdir()
    _write_adjacency(graph, adds_reverse, staged)
    publish_once(staged, target)
    return target


def _write_adjacency(graph: "NamedGraph", adds_reverse: bool, folder: Path) -> None:
    """Write the lists for one range of nodes at a time, with a pass over the edges for each, to bound the memory."""
    num_nodes = graph.num_entities
    estimated_ends = np.cumsum(graph.degrees if adds_reverse else graph.degrees // 2)
    inner_cuts = np.searchsorted(estimated_ends, range(ENTRIES_AT_ONCE, estimated_ends[-1], ENTRIES_AT_ONCE))
    cuts = np.unique([0, *inner_cuts, num_nodes])
    degrees = np.zeros(num_nodes + 1, np.int64)  # after a leading 0
    with (folder / NEIGHBORS_FILE).open("wb") as file:
        for low, high in pairwise(cuts):
            pairs = _edges_into(graph, low, high, adds_reverse)
            degrees[1 + low : 1 + high] = np.diff(np.searchsorted(pairs, np.arange(low, high + 1) << 32))
            file.write(pairs.astype(np.int32).data)  # the cast keeps the low bits, which are the sources
        file.write(bytes(4))  # an empty file cannot be mapped
    np.save(folder / BOUNDS_FILE, np.cumsum(degrees))


def _edges_into(graph: "NamedGraph", low: int, high: int, adds_reverse: bool) -> np.ndarray:
    """Return the distinct edges into the nodes from `low` up to `high`, sorted, each as `target << 32 | source`."""
    parts = []
    for edges in graph.edge_file("train").blocks():
        directions = [(edges.head, edges.tail)]
        if adds_reverse:
            directions.append((edges.tail, edges.head))
        for sources, targets in directions:
            kept = np.flatnonzero((targets >= low) & (targets < high) & (sources != targets))
            parts.append(targets[kept].astype(np.int64) << 32 | sources[kept])
    pairs = np.concatenate(parts)
    del parts
    pairs.sort()
    is_first = np.ones(len(pairs), bool)
    is_first[1:] = pairs[1:] != pairs[:-1]
    return pairs[is_first]


class Batch(NamedTuple):
    """A sampled neighbourhood of some seed nodes. Hop h adds the edges into the nodes that hop h - 1 added."""

    nodes: np.ndarray  # in the order in which they were reached, the seeds first
    edges: np.ndarray  # [2, edges] sources and targets, as indices into `nodes`
    node_counts: list[int]  # the number of seeds, and then the total after each hop
    edge_counts: list[int]  # the total after each hop
    degrees: np.ndarray  # of `nodes`, in the whole graph


@cache
def _open_adjacency(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    bounds = np.load(folder / BOUNDS_FILE)
    neighbors = np.asarray(np.memmap(folder / NEIGHBORS_FILE, np.int32, "r"))
    return bounds, neighbors


def adjacency_matrix(folder: Path) -> "sparse.csr_array":
    """Return the lists in a folder from `adjacency_of` as a matrix of ones, with a row for each target."""
    from scipy import sparse

    bounds, neighbors = _open_adjacency(folder)
    count = len(bounds) - 1
    return sparse.csr_array((np.ones(bounds[-1], np.float32), neighbors[: bounds[-1]], bounds), (count, count))


def sample(folder: Path, seeds: np.ndarray, fanouts: Sequence[int], seed: Sequence[int]) -> Batch:
    """Sample outwards from the nodes in `seeds`, with up to `fanouts[h]` neighbours for each node in hop h.

    folder: what `adjacency_of` returned.
    seed: for the random generator.
    """
    bounds, neighbors = _open_adjacency(folder)
    rng = np.random.default_rng(seed)
    nodes = frontier = seeds
    edges = []
    node_counts = [len(seeds)]
    for fanout in fanouts:
        sources, owners = _draw_neighbors(bounds, neighbors, frontier, fanout, rng)
        target_indices = len(nodes) - len(frontier) + owners  # the frontier is the end of `nodes`

        # A node that was reached before keeps its index, and new ones get the next.
        distinct, first_seen, inverse = np.unique(
            np.concatenate([nodes, sources]), return_index=True, return_inverse=True
        )
        is_new = first_seen >= len(nodes)
        indices = np.where(is_new, len(nodes) + np.cumsum(is_new) - 1, first_seen)
        source_indices = indices[inverse[len(nodes) :]]

        edges.append(np.stack([source_indices, target_indices]))
        frontier = distinct[is_new]
        nodes = np.concatenate([nodes, frontier])
        node_counts.append(len(nodes))
    edge_counts = np.cumsum([hop.shape[1] for hop in edges]).tolist()
    degrees = bounds[nodes + 1] - bounds[nodes]
    return Batch(nodes, np.concatenate(edges, axis=1), node_counts, edge_counts, degrees)


def _draw_neighbors(
    bounds: np.ndarray, neighbors: np.ndarray, nodes: np.ndarray, fanout: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `fanout` neighbours of each node, flat, and the index in `nodes` that each was drawn for."""
    degrees = bounds[nodes + 1] - bounds[nodes]
    num_drawn = degrees if fanout < 0 else np.minimum(degrees, fanout)
    owners = np.repeat(np.arange(len(nodes)), num_drawn)
    draw_numbers = np.arange(len(owners)) - (np.cumsum(num_drawn) - num_drawn)[owners]  # from 0 for each owner
    # Evenly spaced from a random start: each neighbour is as likely as any other, and none comes twice.
    starts = (rng.random(len(nodes)) * degrees).astype(np.int64)
    positions_in_list = (draw_numbers * degrees[owners] + starts[owners]) // num_drawn[owners]
    return neighbors[bounds[nodes][owners] + positions_in_list], owners


class Loader:
    """Samples batches in this process, or a few ahead in spawned ones, which are sent the adjacency's path."""

    def __init__(self, folder: Path, processes: int) -> None:
        self._folder = folder
        self._batches_ahead = 2 * processes
        self._pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) if processes else None

    def batches(self, groups: Iterable[np.ndarray], fanouts: Sequence[int], seed: Sequence[int]) -> Iterator[Batch]:
        """Yield a batch for each group of seed nodes. The batches do not depend on the number of processes."""
        pending: deque[Future[Batch]] = deque()
        for index, seeds in enumerate(groups):
            if not self._pool:
                yield sample(self._folder, seeds, fanouts, [*seed, index])
                continue
            pending.append(self._pool.submit(sample, self._folder, seeds, fanouts, [*seed, index]))
            if len(pending) > self._batches_ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
