"""What a training step is given: the parameters in memory, and chunks of edges with their negatives."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from workbench.families.embedding.settings import OPERATORS, Settings, for_each
from workbench.families.embedding.worker.strata import Strata
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.store import StoredGraph

SIDES = ("tail", "head")  # the first axis of the relation parameters: the side that they rank
FLOPS_PER_CHUNK = 6e8  # some milliseconds: long beside Python's overhead, short beside a progress event
MIXED_CHUNK_EDGES = 2000  # where edges of several kinds must take turns


class Parameters(NamedTuple):
    """Each table has its Adagrad sums: one for each row of `vectors`, and one for each element of the others."""

    vectors: np.ndarray  # [resident rows, dim]
    vector_sums: np.ndarray
    relations: np.ndarray  # [2, relations, width]
    relation_sums: np.ndarray
    globals: np.ndarray  # [types, dim]
    global_sums: np.ndarray


class Chunk(NamedTuple):
    """G groups of B edges. A group's rows are its B own ends, then the negatives that it shares."""

    heads: np.ndarray  # [G, B + U] resident rows; for a featurized type, numbers of bags
    tails: np.ndarray  # [G, B + V]
    head_offsets: np.ndarray  # [G, B + U], added to the softmax's logits
    tail_offsets: np.ndarray
    relations: np.ndarray  # [G, B]
    weights: np.ndarray  # [G, B]
    head_type: int
    tail_type: int
    operator: int  # an index into OPERATORS
    first_negative: int  # 0 if the group's own ends are negatives too, else B


class Step(Protocol):
    threads: int  # how many may call it at once
    batch_size: int  # the fewest edges that a chunk should have
    facts: dict[str, str]  # for the run's settings

    def scale_rates(self, factor: float) -> None: ...

    def sync(self, table: str, rows: slice, *, to_device: bool) -> None:
        """Copy rows of one of the Parameters to or from wherever the step keeps its own."""

    def __call__(self, chunk: Chunk) -> float:
        """Train on the chunk, and return its summed loss."""


# Builds a chunk, once it is told the row in memory at which the entities of an end and a type start.
Builder = Callable[[Callable[[str, int], int]], Chunk]


class Frequencies:
    """The share of some edges in which each entity of a pool occurs."""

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
        position = np.searchsorted(self._entities, entities).clip(max=len(self._entities) - 1)
        return self._shares[position] * (self._entities[position] == entities)


class Pool(NamedTuple):
    """The entities that are ranked at one end of some edges."""

    span: range
    frequencies: Frequencies
    drawn_from: np.ndarray | None = None  # the places of those that may be negatives, if not all
    offsets: np.ndarray | None = None  # added to their scores in the softmax


class Kind(NamedTuple):
    """What the edges of one group must have in common."""

    head_type: int
    tail_type: int
    operator: int
    all_negatives: bool
    relation: int  # -1 unless the operator is static, and so applies to the negatives too


class ChunkMaker:
    def __init__(self, settings: Settings, graph: StoredGraph, batch_size: int) -> None:
        self._settings, self._batch_size, self._strata = settings, batch_size, Strata.of(graph)
        names = graph.relation_names
        self._weights = np.array(for_each(settings.relation_weight, names, 1.0), np.float32)
        kinds, has_all = [], for_each(settings.all_negatives, names, False)
        for number, (r, operator) in enumerate(
            zip(graph.manifest["relations"], settings.operators(names), strict=True)
        ):
            own = -1 if settings.dynamic or operator == "none" else number
            kinds.append(Kind(r["head"], r["tail"], OPERATORS.index(operator), has_all[number], own))
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        self._kinds, self._kind_of = list(numbers), np.array([numbers[kind] for kind in kinds])

    def plan(self, edges: Edges, pools: Callable[[str, int], range], rng: np.random.Generator) -> list[Builder]:
        """Shuffle the edges into chunks, which the training threads then build.

        `pools` gives the entities that negatives are drawn from, for an end and a type.
        """
        kinds, strata = len(self._kinds), self._strata
        if kinds == 1 and not strata:
            parts = [(0, rng.permutation(edges.size))]
        else:
            keys = self._kind_of[edges.relation]
            keys = keys + kinds * strata.of_heads[edges.head] if strata else keys
            parts = [(key, rng.permutation(members)) for key, members in groups_of(keys)]
        builders: list[Builder] = []
        is_mixed = len({key % kinds for key, _ in parts}) > 1
        for key, members in parts:
            stratum, kind, ends = key // kinds, self._kinds[key % kinds], {}
            for end, column, type_ in (("head", edges.head, kind.head_type), ("tail", edges.tail, kind.tail_type)):
                span = pools(end, type_)
                own = column if len(parts) == 1 else column[members]
                ends[end] = Pool(span, Frequencies(own - span.start, len(span)))
            if strata:
                ends["head"] = ends["head"]._replace(drawn_from=strata.members(stratum, ends["head"].span))
                ends["tail"] = ends["tail"]._replace(offsets=strata.offsets_in(stratum, ends["tail"].span))
            for groups in self._cut(members, kind, len(ends["tail"].span), is_mixed):
                builders.append(partial(self._build, edges, groups, kind, ends, int(rng.integers(2**62))))
        return [builders[index] for index in rng.permutation(len(builders))]

    def _cut(self, members: np.ndarray, kind: Kind, pool_size: int, is_mixed: bool) -> Iterator[np.ndarray]:
        """[G, B] arrays of edges. Those left over make one smaller group."""
        size = self._settings.group_size
        candidates = size + pool_size if kind.all_negatives else self._settings.candidates
        edges = min(FLOPS_PER_CHUNK / (12 * candidates * self._settings.dim), MIXED_CHUNK_EDGES if is_mixed else 20_000)
        whole = len(members) - len(members) % size
        groups, per_chunk = members[:whole].reshape(-1, size), max(1, int(max(edges, self._batch_size) / size))
        yield from (groups[start : start + per_chunk] for start in range(0, len(groups), per_chunk))
        if whole < len(members):
            yield members[None, whole:]

    def _build(
        self, edges: Edges, groups: np.ndarray, kind: Kind, ends: dict[str, Pool], seed: int,
        first_row: Callable[[str, int], int],
    ) -> Chunk:  # fmt: skip
        settings, rng = self._settings, np.random.default_rng(seed)
        own = Edges(*(column.take(groups) for column in edges))
        count, size = groups.shape
        from_batch = 0 if kind.all_negatives or not settings.batch_negatives else size
        # In a symmetric relation the hardest negative is the given end itself, which a sample seldom holds.
        crosses = settings.cross_negatives and not kind.all_negatives and ends["head"].span == ends["tail"].span
        rows, offsets = [], []
        for end, other, type_ in (("head", "tail", kind.head_type), ("tail", "head", kind.tail_type)):
            pool, frequencies, drawn_from, own_offsets = ends[end]
            choices = len(pool if drawn_from is None else drawn_from)
            if end not in settings.sides:
                negatives = np.zeros((count, 0), np.int64)
            elif kind.all_negatives:
                negatives = np.broadcast_to(np.arange(choices), (count, choices))
            else:
                negatives = rng.integers(choices, size=(count, settings.uniform_negatives))
            negatives = negatives if drawn_from is None else drawn_from[negatives]
            from_edges = [getattr(own, name) - pool.start for name in (end, other)[: 1 + crosses]]
            entities = np.concatenate([*from_edges, negatives], axis=1, dtype=np.int64)
            rows.append(entities + first_row(end, type_))
            if from_batch and settings.loss == "softmax":
                # A popular entity is a negative more often than others. Without this correction, by the log
                # of its expected count, the model learns to ignore popularity.
                expected = from_batch * frequencies[entities] + np.float32(negatives.shape[1] / choices)
                if crosses:
                    expected += size * ends[other].frequencies[entities]
                offsets.append(-np.log(expected))
            else:
                offsets.append(np.zeros(entities.shape, np.float32))
            if own_offsets is not None:
                offsets[-1] += own_offsets[entities]
        relations = own.relation.astype(np.int64)
        weights = own.tempered(settings.weight_power) * self._weights.take(relations)
        return Chunk(
            rows[0], rows[1], offsets[0], offsets[1], relations, weights,
            kind.head_type, kind.tail_type, kind.operator, size - from_batch,
        )  # fmt: skip
