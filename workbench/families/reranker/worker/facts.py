"""Find a relation's surest missing facts, by asking about every entity that could be its head."""

import numpy as np

from workbench.errors import InputError
from workbench.families.embedding.calls import Prediction
from workbench.families.embedding.worker.evaluate.predictions import trained_relation
from workbench.families.embedding.worker.evaluate.sorted_arrays import is_in_sorted, sorted_union
from workbench.families.embedding.worker.evaluate.top_k import Answers, Queries
from workbench.families.reranker import calls
from workbench.families.reranker.worker.stored import StoredReranker
from workbench.jobs.context import Context
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.store.files import Json

MOST_PAIRS = 5e10  # heads × tails: a few minutes
HEADS_AT_ONCE = 1024
MOST_FACTS = 100_000


@calls.surest_facts.implementation
def surest_facts(model: ModelFiles, request: Prediction) -> Json:
    graph, stored = open_vectors(model)
    relation = trained_relation(stored, request.relation)
    head_span, tail_span = (graph.span(graph.relation_types[side][relation]) for side in ("head", "tail"))
    if len(head_span) * len(tail_span) > MOST_PAIRS:
        raise InputError(
            f"Finding facts among {len(head_span):,} heads and {len(tail_span):,} tails would take too long. "
            "Pass the heads that matter as head=[...]."
        )
    if request.k > MOST_FACTS:
        raise InputError(f"k={request.k:,} is too many facts. Use {MOST_FACTS:,} or fewer, or pass head=[...].")
    among = None if request.among is None else graph.find(request.among, graph.relation_types["tail"][relation])
    heads = np.setdiff1d(np.asarray(head_span), stored.untrained)
    best = Answers.join([])  # whose queries are the heads
    for start in range(0, len(heads), HEADS_AT_ONCE):
        given = heads[start : start + HEADS_AT_ONCE]
        queries = Queries("tail", given, np.full(len(given), relation))
        excluded = queries.answer_keys(graph, stored.splits.blocks_of_all(request.exclude))
        excluded = sorted_union(excluded, queries.self_loop_keys(stored.splits))
        found = Answers.join(Answers(*each) for each in stored.top_k(*queries, request.k, excluded, among))
        best = _surest(Answers.join([best, found._replace(query=given[found.query])]), stored, relation, request.k)
        if Context.current:
            Context.current.advance(start + len(given), len(heads), "heads")

    columns = {"head": graph.names.take(best.query), **graph.displayed(best.query, "head_display_name")}
    columns |= {"tail": graph.names.take(best.entity), **graph.displayed(best.entity, "tail_display_name")}
    table = {name: column.to_pylist() for name, column in columns.items()}
    scores = best.score.astype(np.float64)
    probabilities = stored.unless_in_validation(-np.expm1(-np.exp(scores)), scores)
    table |= {"score": scores.tolist(), "probability": probabilities.tolist()}
    if request.marks_known:
        queries, query_of_fact = Queries.distinct(graph, "tail", best.query, np.full(len(scores), relation))
        known = queries.answer_keys(graph, graph.all_edges())
        table["known"] = is_in_sorted(known, query_of_fact * graph.num_entities + best.entity).tolist()
    return table


def _surest(facts: Answers, model: StoredReranker, relation: int, k: int) -> Answers:
    """Keep the k facts with the highest scores. An undirected edge stands once, from the end that is surer of it."""
    facts = facts.take(np.argsort(-facts.score, kind="stable"))
    if model.graph.is_mirrored[relation]:
        pairs = np.minimum(facts.query, facts.entity) * model.graph.num_entities + np.maximum(facts.query, facts.entity)
        facts = facts.take(np.sort(np.unique(pairs, return_index=True)[1]))
    return facts.take(np.arange(min(k, len(facts.score))))
