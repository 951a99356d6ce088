"""The examples that the ranker is fitted on: the shortlists of validation queries, and of some random ones.

Only training edges shape a shortlist, and only validation edges are answers. So the test edges play no part.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.splits import Splits
from workbench.families.reranker.plan import MOST_DESCRIBED
from workbench.families.reranker.worker.adjacency import (
    NONE,
    Adjacency,
    arrange,
    find_groups,
    members_of,
    queries_of,
    sizes_of,
)
from workbench.families.reranker.worker.features import features_of
from workbench.families.reranker.worker.ranker import fold_of
from workbench.families.reranker.worker.shortlists import Shortlister, Tile

CONTROLS = 0.2  # random queries for each validation query


class Examples(NamedTuple):
    """The first `fitted` rows are validation queries. The others are random ones, with the same labels."""

    queries: np.ndarray
    fitted: int
    features: np.ndarray  # [query, place, feature]
    is_taken: np.ndarray  # [query, place]
    # For each validation answer of these queries: its row, its place, and the fold of the query from its other end.
    answers: np.ndarray
    base_rates: np.ndarray  # as in `Ranker`

    def answers_outside(self, fold: int) -> np.ndarray:
        """Count the answers in each place, leaving out the edges that a query of this fold asks for from either end."""
        rows, places, other_folds = self.answers.T
        is_outside = (fold_of(self.queries[rows]) != fold) & (other_folds != fold)
        counts = np.zeros(self.is_taken.shape, np.float32)
        np.add.at(counts, (rows[is_outside], places[is_outside]), 1)
        return counts * self.is_taken


def make_examples(
    shortlister: Shortlister,
    splits: Splits,
    size: int,
    is_split_by_pair: bool,
    rng: np.random.Generator,
    threads: int,
    advance: Callable[[float], None],
) -> Examples:
    """`size` is that of a shortlist, and `advance` is called with the share of the work that is done."""
    valid = arrange(splits.graph, splits.blocks("valid"))
    groups = np.sort(rng.permutation(len(valid.label))[: int(MOST_DESCRIBED / size / (1 + CONTROLS))])
    fitted = queries_of(valid, groups)
    controls = _controls_for(shortlister, splits, rng.permutation(fitted)[: max(500, int(CONTROLS * len(fitted)))], rng)
    queries = np.vstack([fitted, controls])

    def describe(tile: Tile) -> tuple[np.ndarray, ...]:
        features, is_taken = features_of(tile.shortlists, shortlister.paths[0])
        if is_split_by_pair:  # such a split cannot tell whether a joined pair is an answer, so those are left out
            is_taken[:, :-1] &= tile.shortlists.evidence.walks[:, :, 0, 0] == 0
        return tile.indices, features.astype(np.float16), is_taken, tile.shortlists.evidence.entity

    columns: list[np.ndarray] = []
    done = 0
    for indices, *parts in shortlister.map_tiles(queries, describe, threads):
        columns = columns or [np.empty((len(queries), *part.shape[1:]), part.dtype) for part in parts]
        for column, part in zip(columns, parts, strict=True):
            column[indices] = part
        done += len(indices)
        advance(done / len(queries))
    features, is_taken, listed = columns
    answers = _place_answers(valid, groups, shortlister.graph, listed)
    return Examples(queries, len(fitted), features, is_taken, answers, _base_rates(shortlister, splits, valid))


def _place_answers(valid: Adjacency, groups: np.ndarray, trained: Adjacency, listed: np.ndarray) -> np.ndarray:
    rows, entities = members_of(valid, groups)
    queries = queries_of(valid, groups)
    known_rows, known = members_of(trained, find_groups(trained, *queries.T))
    size = len(valid.first_group)
    is_new = ~np.isin(rows * size + entities, known_rows * size + known)  # a given split may repeat a training edge
    rows, entities = rows[is_new], entities[is_new]
    listed_keys = np.where(listed == NONE, NONE, np.arange(len(listed))[:, None] * size + listed).ravel()
    order = np.argsort(listed_keys)
    found = order[np.searchsorted(listed_keys, rows * size + entities, sorter=order).clip(max=len(order) - 1)]
    places = np.where(listed_keys[found] == rows * size + entities, found % listed.shape[1], listed.shape[1])
    other_folds = fold_of(np.column_stack([entities, valid.inverse[queries[rows, 1]]]))
    return np.column_stack([rows, places, other_folds])


def _controls_for(
    shortlister: Shortlister, splits: Splits, queries: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw a query like each of these: with its label and, as it has or has not, with a known answer or without."""
    trained, graph = shortlister.graph, splits.graph
    has_answers = find_groups(trained, *queries.T) != NONE
    controls = queries.copy()
    for label in np.unique(queries[:, 1]):
        span = graph.span(shortlister.answer_types(trained.inverse[[label]])[0])
        with_answers = queries_of(trained, np.flatnonzero(trained.label == label))[:, 0]
        without = np.setdiff1d(np.asarray(span), with_answers, assume_unique=True)
        for pool, is_wanted in ((with_answers, has_answers), (without, ~has_answers)):
            rows = np.flatnonzero(is_wanted & (queries[:, 1] == label))
            controls[rows, 0] = rng.choice(pool, len(rows))
    return controls


def _base_rates(shortlister: Shortlister, splits: Splits, valid: Adjacency) -> np.ndarray:
    trained = shortlister.graph
    labels = len(trained.inverse)
    queries = queries_of(valid, np.arange(len(valid.label)))
    has_answers = np.sign(sizes_of(trained, find_groups(trained, *queries.T)))
    lacking = np.bincount(2 * queries[:, 1] + has_answers, minlength=2 * labels).reshape(labels, 2)
    with_answers = np.bincount(trained.label, minlength=labels)
    entities = np.array(splits.graph.counts)[shortlister.answer_types(trained.inverse)]
    return (lacking + 0.2) / (np.column_stack([entities - with_answers, with_answers]) + 1)
