"""An adjacency on disk, and batches of neighbourhoods drawn from it. Each process opens it by path; no torch."""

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
    from workbench.graphs.worker.named import NamedGraph

ENTRIES_AT_ONCE = 16_000_000


def adjacency_of(graph: "NamedGraph", directed: bool) -> Path:
    """A folder with each node's distinct in-neighbours, itself left out. It is built once, in passes."""
    size = 8 * (graph.num_entities + graph.num_edges["train"])
    target = home.cached("adjacency", graph.path, stamp_of(graph.manifest_file), directed, size=size)
    if target.is_dir() and not find_damage(target, ("bounds.npy", "neighbors.int32")):
        return target
    (staged := partial_name(target)).mkdir()
    count, mirrors = graph.num_entities, not graph.directed or not (directed or graph.manifest.get("symmetric"))
    reach = np.cumsum(graph.degrees if mirrors else graph.degrees // 2)
    cuts = np.unique([0, *np.searchsorted(reach, range(ENTRIES_AT_ONCE, reach[-1], ENTRIES_AT_ONCE)), count])
    degrees = np.zeros(count + 1, np.int64)
    with (staged / "neighbors.int32").open("wb") as file:
        for low, high in pairwise(cuts):
            parts = []
            for edges in graph.edge_file("train").blocks():
                for sources, targets in ((edges.head, edges.tail), (edges.tail, edges.head))[: 1 + mirrors]:
                    kept = np.flatnonzero((targets >= low) & (targets < high) & (sources != targets))
                    parts.append(targets[kept].astype(np.int64) << 32 | sources[kept])
            pairs = np.concatenate(parts)
            del parts
            pairs.sort()
            pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])[: len(pairs)]]
            degrees[1 + low : 1 + high] = np.diff(np.searchsorted(pairs, np.arange(low, high + 1) << 32))
            file.write(pairs.astype(np.int32).data)
        file.write(bytes(4))  # an empty file cannot be mapped
    np.save(staged / "bounds.npy", np.cumsum(degrees))
    publish_once(staged, target)
    return target


class Batch(NamedTuple):
    """Nodes in the order reached, the seeds first. Hop h adds the edges into the nodes that hop h - 1 added."""

    nodes: np.ndarray
    edges: np.ndarray  # [2, E] sources and targets, as places in `nodes`
    node_counts: list[int]  # the seeds, then the total after each hop
    edge_counts: list[int]
    degrees: np.ndarray  # in the whole graph


@cache
def _open(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    return np.load(folder / "bounds.npy"), np.asarray(np.memmap(folder / "neighbors.int32", np.int32, "r"))


def sample(folder: Path, seeds: np.ndarray, fanouts: Sequence[int], seed: Sequence[int]) -> Batch:
    (bounds, neighbors), rng = _open(folder), np.random.default_rng(seed)
    nodes, frontier, edges, node_counts = seeds, seeds, [], [len(seeds)]
    for fanout in fanouts:
        degrees = bounds[frontier + 1] - bounds[frontier]
        taken = degrees if fanout < 0 else np.minimum(degrees, fanout)
        owner = np.repeat(np.arange(len(frontier)), taken)
        turn = np.arange(len(owner)) - (np.cumsum(taken) - taken)[owner]
        # Evenly spaced from a random start: each neighbour is as likely as any other, and none comes twice.
        start = (rng.random(len(frontier)) * degrees).astype(np.int64)
        found = neighbors[bounds[frontier][owner] + (turn * degrees[owner] + start[owner]) // taken[owner]]
        distinct, first, inverse = np.unique(np.concatenate([nodes, found]), return_index=True, return_inverse=True)
        is_new = first >= len(nodes)
        places = np.where(is_new, len(nodes) + np.cumsum(is_new) - 1, first)
        edges.append(np.stack([places[inverse[len(nodes) :]], len(nodes) - len(frontier) + owner]))
        nodes = np.concatenate([nodes, frontier := distinct[is_new]])
        node_counts.append(len(nodes))
    edge_counts = np.cumsum([part.shape[1] for part in edges]).tolist()
    return Batch(nodes, np.concatenate(edges, axis=1), node_counts, edge_counts, bounds[nodes + 1] - bounds[nodes])


class Loader:
    """Samples in this process, or a few batches ahead in spawned ones, which are sent the adjacency's path."""

    def __init__(self, folder: Path, processes: int) -> None:
        self._folder, self._ahead = folder, 2 * processes
        self._pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) if processes else None

    def batches(self, groups: Iterable[np.ndarray], fanouts: Sequence[int], seed: Sequence[int]) -> Iterator[Batch]:
        coming: deque[Future[Batch]] = deque()
        for index, seeds in enumerate(groups):
            if not self._pool:
                yield sample(self._folder, seeds, fanouts, [*seed, index])
                continue
            coming.append(self._pool.submit(sample, self._folder, seeds, fanouts, [*seed, index]))
            if len(coming) > self._ahead:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
