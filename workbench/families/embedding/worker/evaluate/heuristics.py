"""Methods that score links by counting training edges. They ignore weights, and have nothing to tune.

Each gives a sparse [queries, entities] matrix of positive scores, in which a missing candidate scores 0. No matrix of
similarities is ever built: a few queries are multiplied through the edges, so memory is linear in the graph.
"""

from collections.abc import Callable
from functools import reduce
from operator import matmul

import numpy as np
from scipy import sparse

from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.evaluate.sorted_arrays import find_in_sorted
from workbench.families.embedding.worker.evaluate.top_k import Queries
from workbench.families.embedding.worker.splits import Splits
from workbench.graphs.worker.edges import Edges

UNSEEN_CASES = 5  # added to the cases of a rule, so that one that held once in one is not trusted

Scorer = Callable[[Queries], sparse.csr_array]


def scorers_for(splits: Splits) -> dict[str, Callable[[], Scorer]]:
    """Return, by name, a function that prepares each method that suits the graph."""
    graph = splits.graph
    type_pairs = {(relation["head"], relation["tail"]) for relation in graph.manifest["relations"]}
    is_bipartite = len(type_pairs) == 1 and len(set(*type_pairs)) == 2
    scorers: dict[str, Callable[[], Scorer]] = {}
    if is_bipartite:
        scorers["item-kNN"] = lambda: item_knn(splits)
    if len(graph.relation_names) > 1:
        scorers["similar entities"] = lambda: similar_entities(splits)
        scorers["rules of one edge"] = lambda: rules_of_one_edge(splits)
    elif not is_bipartite:
        scorers["Adamic-Adar"] = lambda: adamic_adar(splits)
    return scorers


def item_knn(splits: Splits) -> Scorer:
    """Score (user, item) by the sum of the item's cosines with the user's items. The tails are the items."""
    edges, size = Edges.join(splits.trained()), splits.graph.num_entities
    items_of = _ones(edges.head, edges.tail, (size, size))
    unit = _scale_columns(items_of, np.maximum(items_of.sum(axis=0), 1) ** -0.5)
    unit_by_item = unit.T.tocsr()
    steps = {"tail": (items_of, unit_by_item, unit), "head": (unit_by_item, unit, items_of.T.tocsr())}

    def score(queries: Queries) -> sparse.csr_array:
        first, *rest = steps[queries.side]
        return reduce(matmul, rest, first[queries.given])

    return score


def adamic_adar(splits: Splits) -> Scorer:
    """Score a pair by its common neighbours, in either direction, each worth 1 / log(its number of neighbours)."""
    edges, size = Edges.join(splits.trained()), splits.graph.num_entities
    edges = edges.take(edges.head != edges.tail)
    adjacency = _ones(np.concatenate([edges.head, edges.tail]), np.concatenate([edges.tail, edges.head]), (size, size))
    worth = 1 / np.log(np.maximum(adjacency.sum(axis=0), 2))
    return lambda queries: _scale_columns(adjacency[queries.given], worth) @ adjacency


def repeats(splits: Splits) -> Scorer:
    """Score an edge by the number of times that training has it."""
    size, num_kinds = splits.graph.num_entities, 2 * len(splits.graph.relation_names)
    given, kinds, answers = _asked_both_ways(splits)
    query_keys, rows = np.unique(given * num_kinds + kinds, return_inverse=True)
    counts = sparse.csr_array((np.ones(len(rows)), (rows, answers)), (len(query_keys) + 1, size))  # and an empty row

    def score(queries: Queries) -> sparse.csr_array:
        indices, is_known = find_in_sorted(
            query_keys, queries.given * num_kinds + _kinds(queries.side, queries.relation)
        )
        return counts[np.where(is_known, indices, len(query_keys))]

    return score


def similar_entities(splits: Splits) -> Scorer:
    """Let entities vote for their own answers in the relation, by the rarity of what they share with the given one.

    Two entities share something if both answer one query, such as (?, born in, Rome). Its rarity is 1 / its answers.
    """
    size, num_kinds = splits.graph.num_entities, 2 * len(splits.graph.relation_names)
    given, kinds, answers = _asked_both_ways(splits)
    query_keys, rows = np.unique(given * num_kinds + kinds, return_inverse=True)
    answers_of = _ones(rows, answers, (len(query_keys), size))
    rarities = _scale_columns(answers_of.T.tocsr(), 1 / answers_of.sum(axis=1))

    def score(queries: Queries) -> sparse.csr_array:
        voters = (rarities[queries.given] @ answers_of).tocoo()
        wanted = voters.col.astype(np.int64) * num_kinds + _kinds(queries.side, queries.relation)[voters.row]
        their_queries, votes = find_in_sorted(query_keys, wanted)
        votes &= voters.col != queries.given[voters.row]
        places = voters.row[votes], their_queries[votes]
        return sparse.csr_array((voters.data[votes], places), (len(queries.given), len(query_keys))) @ answers_of

    return score


def rules_of_one_edge(splits: Splits) -> Scorer:
    """Score a pair by the edges that join it already: by the sum of how often each one comes with the wanted edge."""
    size, num_kinds = splits.graph.num_entities, 2 * len(splits.graph.relation_names)
    given, kinds, answers = _asked_both_ways(splits)
    pair_keys, pairs = np.unique(given * size + answers, return_inverse=True)
    kinds_of = _ones(pairs, kinds, (len(pair_keys), num_kinds))
    hits = (kinds_of.T @ kinds_of).tocsr()  # [wanted kind, present kind]
    confidences = _scale_columns(hits, 1 / (kinds_of.sum(axis=0) + UNSEEN_CASES))
    starts = np.searchsorted(pair_keys, np.arange(size + 1) * size)
    pairs_of = sparse.csr_array((np.ones(len(pair_keys), bool), np.arange(len(pair_keys)), starts))

    def score(queries: Queries) -> sparse.csr_array:
        joined = pairs_of[queries.given].tocoo()
        present = kinds_of[joined.col].tocoo()
        rows, candidates = joined.row[present.row], pair_keys[joined.col[present.row]] % size
        values = confidences[_kinds(queries.side, queries.relation)[rows], present.col] if len(rows) else []
        return sparse.csr_array((values, (rows, candidates)), (len(queries.given), size))

    return score


def _kinds(side: str, relations: np.ndarray) -> np.ndarray:
    """Number the kinds of query: two for each relation, by the side that is asked for."""
    return 2 * relations + SIDES.index(side)


def _asked_both_ways(splits: Splits) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the given entity, the kind and the answer of both queries that each training edge makes."""
    edges = Edges.join(splits.graph.both_ways(splits.trained()))
    kinds = np.concatenate([_kinds("tail", edges.relation), _kinds("head", edges.relation)])
    return np.concatenate([edges.head, edges.tail], dtype=np.int64), kinds, np.concatenate([edges.tail, edges.head])


def _ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix with a 1 at each of these places, however often it is listed."""
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.float64)


def _scale_columns(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((matrix.data * factors[matrix.indices], matrix.indices, matrix.indptr), matrix.shape)
