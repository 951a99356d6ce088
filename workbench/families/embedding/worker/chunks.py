"""What a training step is given: the parameters in memory, and chunks of edges with their negatives.

A group is some edges that share their negatives, and a chunk is the groups of one call of the step. An `end` is
"head" or "tail". A stratum is a set of heads whose negatives come from the same set, such as one batch of cells.

An entity of a featurized type has no vector of its own. It is a bag of features, and takes the mean of their vectors.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from workbench.families.embedding.settings import OPERATORS, Settings, for_each
from workbench.families.embedding.worker.strata import Strata
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.store import StoredGraph

SIDES = ("tail", "head")  # the first axis of the relation parameters: whether they rank tails or heads
FLOPS_PER_CHUNK = 6e8  # some milliseconds: long beside Python's overhead, short beside a progress event
MOST_CHUNK_EDGES = 20_000
MOST_MIXED_CHUNK_EDGES = 2000  # where there are several `Kind`s of edge, whose chunks must alternate


class Parameters(NamedTuple):
    """Each table has its Adagrad sums: one for each row of `vectors`, and one for each element of the others."""

    vectors: np.ndarray  # [rows in memory, dim]
    vector_sums: np.ndarray
    relations: np.ndarray  # [2, relations, width]
    relation_sums: np.ndarray
    globals: np.ndarray  # [entity types, dim]
    global_sums: np.ndarray


class Chunk(NamedTuple):
    """G groups of B edges. A group's heads are those of its B edges and then U negatives. Its tails have V."""

    heads: np.ndarray  # [G, B + U] rows of `Parameters.vectors`; for a featurized type, numbers of bags
    tails: np.ndarray  # [G, B + V]
    head_offsets: np.ndarray  # [G, B + U], added to the softmax's logits
    tail_offsets: np.ndarray
    relations: np.ndarray  # [G, B]
    weights: np.ndarray  # [G, B]
    head_type: int
    tail_type: int
    operator: int  # an index into OPERATORS
    first_negative: int  # 0 if the heads and tails of the group's edges are negatives for each other, else B


class Step(Protocol):
    """Updates the Parameters from chunks. There is a compiled (fused) step for CPUs, and a reference step in torch."""

    threads: int  # how many may call it at once
    batch_size: int  # the fewest edges that a chunk should have
    facts: dict[str, str]  # what the run's settings should say about the step

    def scale_rates(self, factor: float) -> None:
        """Set the learning rates to those of the settings, times this factor."""

    def table(self, name: str) -> object:
        """Return one of the Parameters as the step keeps it: an array, or a tensor on its device."""

    def sync(self, table: str, rows: slice, *, to_device: bool) -> None:
        """Copy rows of one of the Parameters to or from wherever the step keeps its own."""

    def __call__(self, chunk: Chunk) -> float:
        """Train on the chunk, and return its summed loss."""


# Builds a chunk. Its argument takes an end and an entity type, and gives the row in memory where those entities start.
Builder = Callable[[Callable[[str, int], int]], Chunk]


class Frequencies:
    """How often each entity of a pool is the head, or the tail, of some edges, as a share of those edges.

    `ends` has each edge's head or tail, as a position in the pool. With few edges, only the nonzero shares are stored.
    """

    def __init__(self, ends: np.ndarray, pool_size: int) -> None:
        self._entities = None
        if len(ends) * 16 >= pool_size:
            counts = np.bincount(ends, minlength=pool_size)
        else:
            self._entities, counts = np.unique(ends, return_counts=True)
        self._shares = counts.astype(np.float32) / len(ends)

    def __getitem__(self, entities: np.ndarray) -> np.ndarray:
        if self._entities is None:
            return self._shares.take(entities)
        positions = np.searchsorted(self._entities, entities).clip(max=len(self._entities) - 1)
        occurs = self._entities[positions] == entities
        return self._shares[positions] * occurs


class Pool(NamedTuple):
    """The candidates for the heads, or for the tails, of some edges. The arrays go by position within `span`."""

    span: range
    frequencies: Frequencies
    eligible: np.ndarray | None = None  # the positions of those that may be negatives, if not all
    offsets: np.ndarray | None = None  # added to their scores in the softmax

    @property
    def num_eligible(self) -> int:
        return len(self.span if self.eligible is None else self.eligible)


class Kind(NamedTuple):
    """What the edges of one group must have in common."""

    head_type: int
    tail_type: int
    operator: int
    all_negatives: bool
    relation: int  # -1 unless the operator is static (`dynamic=False`), and so applies to the negatives too


def _kind_of_each_relation(settings: Settings, graph: StoredGraph) -> list[Kind]:
    names = graph.relation_names
    all_negatives = for_each(settings.all_negatives, names, False)
    operators = settings.operators(names)
    kinds = []
    for number, (relation, operator) in enumerate(zip(graph.manifest["relations"], operators, strict=True)):
        is_static = not settings.dynamic and operator != "none"
        kind = Kind(
            head_type=relation["head"],
            tail_type=relation["tail"],
            operator=OPERATORS.index(operator),
            all_negatives=all_negatives[number],
            relation=number if is_static else -1,
        )
        kinds.append(kind)
    return kinds


class ChunkMaker:
    """Shuffles edges into chunks, and draws their negatives."""

    def __init__(self, settings: Settings, graph: StoredGraph, batch_size: int) -> None:
        self._settings = settings
        self._batch_size = batch_size
        self._strata = Strata.of(graph)
        self._relation_weights = np.array(for_each(settings.relation_weight, graph.relation_names, 1.0), np.float32)
        kinds = _kind_of_each_relation(settings, graph)
        self._kinds = list(dict.fromkeys(kinds))
        numbers = {kind: number for number, kind in enumerate(self._kinds)}
        self._kind_of_relation = np.array([numbers[kind] for kind in kinds])

    def plan(self, edges: Edges, pools: Callable[[str, int], range], rng: np.random.Generator) -> list[Builder]:
        """Shuffle the edges into chunks, which the training threads then build.

        `pools` gives the entities that negatives are drawn from, for an end and a type.
        """
        parts = self._shuffled_parts(edges, rng)
        is_mixed = len({kind for kind, _, _ in parts}) > 1
        builders: list[Builder] = []
        for kind, stratum, members in parts:
            ends = {}
            for end, column, type_ in (("head", edges.head, kind.head_type), ("tail", edges.tail, kind.tail_type)):
                entities = column if len(parts) == 1 else column[members]
                ends[end] = self._pool(end, pools(end, type_), entities, stratum)
            for groups in self._cut(members, kind, len(ends["tail"].span), is_mixed):
                seed = int(rng.integers(2**62))
                builders.append(partial(self._build, edges, groups, kind, ends, seed))
        return [builders[index] for index in rng.permutation(len(builders))]

    def _shuffled_parts(self, edges: Edges, rng: np.random.Generator) -> list[tuple[Kind, int, np.ndarray]]:
        """Split the edges by kind and stratum. Return each part's kind, its stratum, and its edges in random order."""
        num_kinds = len(self._kinds)
        if num_kinds == 1 and not self._strata:
            return [(self._kinds[0], 0, rng.permutation(edges.size))]
        keys = self._kind_of_relation[edges.relation]
        if self._strata:
            keys = keys + num_kinds * self._strata.of_heads[edges.head]
        parts = []
        for key, members in groups_of(keys):
            stratum, kind_number = divmod(key, num_kinds)
            parts.append((self._kinds[kind_number], stratum, rng.permutation(members)))
        return parts

    def _pool(self, end: str, span: range, entities: np.ndarray, stratum: int) -> Pool:
        """Describe the pool for edges that have these entities at this end."""
        frequencies = Frequencies(entities - span.start, len(span))
        if not self._strata:
            return Pool(span, frequencies)
        if end == "head":
            return Pool(span, frequencies, eligible=self._strata.members(stratum, span))
        return Pool(span, frequencies, offsets=self._strata.offsets_in(stratum, span))

    def _cut(self, members: np.ndarray, kind: Kind, pool_size: int, is_mixed: bool) -> Iterator[np.ndarray]:
        """Yield a [G, B] array of edges for each chunk. Those left over make one smaller group."""
        size = self._settings.group_size
        candidates = size + pool_size if kind.all_negatives else self._settings.candidates
        flops_per_edge = 12 * candidates * self._settings.dim
        most_edges = MOST_MIXED_CHUNK_EDGES if is_mixed else MOST_CHUNK_EDGES
        edges_per_chunk = max(min(FLOPS_PER_CHUNK / flops_per_edge, most_edges), self._batch_size)
        groups_per_chunk = max(1, int(edges_per_chunk / size))
        in_full_groups = len(members) - len(members) % size
        groups = members[:in_full_groups].reshape(-1, size)
        for start in range(0, len(groups), groups_per_chunk):
            yield groups[start : start + groups_per_chunk]
        if in_full_groups < len(members):
            yield members[None, in_full_groups:]

    def _build(
        self,
        edges: Edges,
        groups: np.ndarray,
        kind: Kind,
        pools: dict[str, Pool],
        seed: int,
        first_row: Callable[[str, int], int],
    ) -> Chunk:
        rng = np.random.default_rng(seed)
        grouped = Edges(*(column.take(groups) for column in edges))
        heads, head_offsets = self._candidates("head", grouped, kind, pools, rng)
        tails, tail_offsets = self._candidates("tail", grouped, kind, pools, rng)
        relations = grouped.relation.astype(np.int64)
        return Chunk(
            heads=heads + first_row("head", kind.head_type),
            tails=tails + first_row("tail", kind.tail_type),
            head_offsets=head_offsets,
            tail_offsets=tail_offsets,
            relations=relations,
            weights=grouped.weights_to_power(self._settings.weight_power) * self._relation_weights.take(relations),
            head_type=kind.head_type,
            tail_type=kind.tail_type,
            operator=kind.operator,
            first_negative=0 if self._has_batch_negatives(kind) else groups.shape[1],
        )

    def _has_batch_negatives(self, kind: Kind) -> bool:
        return bool(self._settings.batch_negatives) and not kind.all_negatives

    def _candidates(
        self, end: str, grouped: Edges, kind: Kind, pools: dict[str, Pool], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's entities at one end, as positions in the pool, and the offsets of their logits."""
        settings, pool = self._settings, pools[end]
        other_end = "tail" if end == "head" else "head"
        num_groups, size = grouped.head.shape
        # In a symmetric relation the hardest negative is the given entity itself, which a sample seldom holds.
        uses_other_end = settings.cross_negatives and not kind.all_negatives and pool.span == pools[other_end].span
        from_edges = [getattr(grouped, end) - pool.span.start]
        if uses_other_end:
            from_edges.append(getattr(grouped, other_end) - pool.span.start)
        negatives = self._draw_negatives(end, num_groups, kind, pool, rng)
        entities = np.concatenate([*from_edges, negatives], axis=1, dtype=np.int64)

        if self._has_batch_negatives(kind) and settings.loss == "softmax":
            # A popular entity is a negative more often than others. Without this correction, by the log
            # of its expected count, the model learns to ignore popularity.
            expected = size * pool.frequencies[entities] + np.float32(negatives.shape[1] / pool.num_eligible)
            if uses_other_end:
                expected += size * pools[other_end].frequencies[entities]
            offsets = -np.log(expected)
        else:
            offsets = np.zeros(entities.shape, np.float32)
        if pool.offsets is not None:
            offsets += pool.offsets[entities]
        return entities, offsets

    def _draw_negatives(
        self, end: str, num_groups: int, kind: Kind, pool: Pool, rng: np.random.Generator
    ) -> np.ndarray:
        """Return each group's negatives beyond those from its own edges, as positions in the pool."""
        if end not in self._settings.sides:
            negatives = np.zeros((num_groups, 0), np.int64)
        elif kind.all_negatives:
            negatives = np.broadcast_to(np.arange(pool.num_eligible), (num_groups, pool.num_eligible))
        else:
            negatives = rng.integers(pool.num_eligible, size=(num_groups, self._settings.uniform_negatives))
        return negatives if pool.eligible is None else pool.eligible[negatives]
