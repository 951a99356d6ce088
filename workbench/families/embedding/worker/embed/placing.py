"""Place new entities among trained ones, by ridge regression.

Each edge sends its end a message: the vector that would score best there, given the other end and the relation. A
sample of the trained entities of a type shows how a vector follows from the mean of its messages and their number.
That holds for any operator, comparator and loss, and for random walks, so nothing here knows how a model was trained.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from workbench.families.embedding.settings import for_each
from workbench.families.embedding.worker.stored import TINY, StoredModel, apply_operator, transposed
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.models.worker.vectors import squares

RIDGE = 0.1  # as a share of a feature's sum of squares. It is larger if there are few entities for each dimension
VALUES_AT_ONCE = 2**19


def waves(edges: Edges, has_vector: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the entities without a vector that are one edge away from those with one, then two, and so on."""
    is_reached = has_vector.copy()
    head, tail = edges.head, edges.tail
    while (crosses := is_reached[head] != is_reached[tail]).any():
        wave = np.unique(np.where(is_reached[head], tail, head)[crosses])
        is_reached[wave] = True
        yield wave
        is_open = ~(is_reached[head] & is_reached[tail])
        head, tail = head[is_open], tail[is_open]


def gather(
    model: StoredModel, entities: np.ndarray, blocks: Iterable[Edges], has_vector: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean of each sorted entity's messages, and their number. Only `has_vector` send them."""
    settings, graph = model.settings, model.graph
    factors = np.array(for_each(settings.relation_weight, graph.relation_names, 1.0), np.float32)
    is_wanted = np.zeros(graph.num_entities, bool)
    is_wanted[entities] = True
    sums = np.zeros((len(entities), model.dim))
    weights, counts = np.zeros((2, len(entities)))
    for block in graph.both_ways(blocks):
        for side in ("tail", "head"):
            senders, receivers = block.ends(side)
            edges = block.take(is_wanted[receivers] & has_vector[senders] & (senders != receivers))
            edges = edges.take(np.lexsort((edges.relation, edges.ends(side)[1])))
            for batch in edges.batches(max(1, VALUES_AT_ONCE // model.dim)):
                senders, receivers = batch.ends(side)
                weight = batch.weights_to_power(settings.weight_power) * factors[batch.relation]
                # An operator is affine, so it is applied once, to the mean of a receiver's senders in that relation.
                starts = np.flatnonzero(np.diff(receivers, prepend=-1) | np.diff(batch.relation, prepend=-1))
                totals = np.add.reduceat(weight, starts)
                means = np.add.reduceat(model.vectors(senders) * weight[:, None], starts) / (totals[:, None] + TINY)
                rows = np.searchsorted(entities, receivers[starts])
                messages = _messages(model, side, means, batch.relation[starts]) * totals[:, None]
                np.add.at(sums, rows, messages.astype(np.float64))
                np.add.at(weights, rows, totals)
                np.add.at(counts, rows, np.diff(starts, append=batch.size))
    return sums / (weights[:, None] + TINY), counts


def _messages(model: StoredModel, side: str, vectors: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """Return what senders with these vectors say of the end on `side`: a mean over the relation's trained operators."""
    settings = model.settings
    operator_sides = settings.sides if settings.dynamic else ("head",)  # a static operator moves the tail
    messages = np.zeros_like(vectors)
    for relation, members in groups_of(relations):
        operator, own = model.operators[relation], vectors[members]
        for operator_side in operator_sides:
            theta = model.theta(operator_side, relation)
            if operator_side == side:  # it moves the sender towards the receiver
                messages[members] += apply_operator(operator, own, theta)
            else:  # it moves the receiver, so it is undone
                is_shifted = settings.comparator != "dot" and operator in ("translation", "affine")
                messages[members] += transposed(operator, own - theta[-model.dim :] if is_shifted else own, theta)
    return messages / len(operator_sides)


class Regression:
    """How the vectors of one type follow from the means and the counts of their messages, fitted on trained entities.

    A regression shrinks what it cannot foresee, and short vectors would lose against trained ones as candidates. So it
    gives only the direction. The length is that of trained entities with as many edges.
    """

    def __init__(self, means: np.ndarray, counts: np.ndarray, vectors: np.ndarray) -> None:
        self._count_range = counts.min(), counts.max()  # it knows nothing beyond these
        features = self._features(means, counts)
        self._feature_centre, self._centre = features.mean(axis=0), vectors.mean(axis=0)
        features -= self._feature_centre
        means, log_counts = features[:, :-1], features[:, -1]
        log_lengths = np.log(_lengths(vectors))
        self._log_length, self._growth = log_lengths.mean(), _slope(log_counts, log_lengths - log_lengths.mean())

        # The ridge shrinks towards a multiple of the mean message, which even a few entities are enough to find.
        self._factor = _slope(means, vectors - self._centre)
        rest = vectors - self._centre - self._factor * means
        products = features.T @ features
        ridge = (RIDGE + means.shape[1] / len(means)) * products.diagonal()[:-1].mean() + TINY
        self._matrix = np.linalg.solve(products + ridge * np.eye(len(products)), features.T @ rest)

    def _features(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.column_stack([means, np.log(counts.clip(*self._count_range))])

    def __call__(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        features = self._features(means, counts) - self._feature_centre
        vectors = self._centre + self._factor * features[:, :-1] + features @ self._matrix
        lengths = np.exp(self._log_length + self._growth * features[:, -1])
        return vectors * (lengths / _lengths(vectors))[:, None]


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(squares(vectors) + TINY)


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    """Return the least-squares factor from `x` to `y`, or 0 if `x` is all zeros."""
    return np.vdot(x, y) / (np.vdot(x, x) + TINY)
