"""Evaluation, metrics, baselines, predictions and paths on random little graphs, against loops over everything.

Parameters are small whole numbers, so scores are exact and often tie. All bounds on memory are tiny, so that every
computation is cut into many parts.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from itertools import pairwise, product
from math import log, log2, prod

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import workbench as wb
from workbench.arrays.worker.rows import write_table
from workbench.data.layout import Partitioning
from workbench.families.embedding import defaults
from workbench.families.embedding.calls import Prediction
from workbench.families.embedding.metrics import metrics_table
from workbench.families.embedding.settings import HOLDOUT, write_settings
from workbench.families.embedding.worker.evaluate.baselines import baseline_sums
from workbench.families.embedding.worker.evaluate.metrics import MetricSums
from workbench.families.embedding.worker.evaluate.paths import find_paths
from workbench.families.embedding.worker.evaluate.popularity import Popularity
from workbench.families.embedding.worker.evaluate.predictions import predictions
from workbench.families.embedding.worker.evaluate.ranking import Ranker
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.validation import QuickValidation
from workbench.graphs.worker.builder import GraphParts, write_graph
from workbench.graphs.worker.edges import EdgeFile, Edges, write_edges
from workbench.graphs.worker.named import NamedGraph

SIDES, DIM = ("tail", "head"), 4
SHAPES = [("none", "dot"), ("complex_diagonal", "dot"), ("diagonal", "dot"), ("translation", "squared_l2")]
BOUNDS = {
    "graphs.worker.edges.BLOCK_EDGES": 25,
    "models.worker.vectors.BLOCK_BYTES": 7 * 4 * DIM,
    "families.embedding.worker.evaluate.top_k.QUERIES_PER_TILE": 3,
    "families.embedding.worker.evaluate.top_k.SCORES_PER_TILE": 15,
    "families.embedding.worker.evaluate.top_k.FIRST_CANDIDATES_PER_ANSWER": 1,
    "families.embedding.worker.evaluate.top_k.BYTES_AT_ONCE": 6000,
    "families.embedding.worker.evaluate.popularity.COUNTS_AT_ONCE": 20,
    "families.embedding.worker.evaluate.popularity.CANDIDATES_AT_ONCE": 5,
    "families.embedding.worker.evaluate.metrics.ANSWERS_AT_ONCE": 12,
    "families.embedding.worker.evaluate.metrics.edges_at_once": lambda _: 11,
    "families.embedding.worker.evaluate.evaluation.edges_at_once": lambda _: 5,
    "families.embedding.worker.evaluate.baselines.SCORES_AT_ONCE": 1,
}


def as_edges(triples):
    return Edges.unweighted(*np.array(triples, np.int32).reshape(-1, 3).T)


class Case:
    """The seed's bits say whether it is undirected, is typed, and validates on held-out edges."""

    def __init__(self, seed, folder):
        self.rng = rng = np.random.default_rng(seed)
        self.directed, counts, has_holdout = not seed & 1, [9, 12] if seed & 2 else [18], bool(seed & 4)
        self.spans = [range(sum(counts[:n]), sum(counts[: n + 1])) for n in range(len(counts))]
        self.types = [(0, len(counts) - 1), (0, 0), (len(counts) - 1, 0)][: rng.integers(1, 4)]
        drawn = [self._edge() for _ in range(rng.integers(45, 100))]
        if not self.directed:
            drawn = list({(r, frozenset((h, t))): (h, r, t) for h, r, t in drawn}.values())
        lonely = drawn[0][0]  # it gets no training edge, and the first relation gets no loop
        train = [(h, r, t) for h, r, t in drawn[22:] if lonely not in (h, t) and (r or h != t)]
        self.splits = {"train": train, "valid": drawn[14:22], "test": drawn[:14]}
        self.imported = dict(self.splits)
        if has_holdout:
            self.splits["train"] = [edge for edge in train if edge not in self.splits["valid"]]
            self.imported = {"train": self.splits["train"] + self.splits["valid"], "test": self.splits["test"]}
        self.held, self.trained = self.splits["valid"] if has_holdout else [], self.splits["train"]
        self.degrees = Counter(end for h, _, t in self.trained for end in (h, t))
        self.linked = {end for h, _, t in self.imported["train"] for end in (h, t)}
        self.graph = self._write_graph(folder / "graph", counts)
        self.model = self._write_model(folder, *SHAPES[(seed + seed // 4) % 4], is_dynamic=bool(seed % 3))
        self.stored_splits = Splits.of(self.model, folder)

    def _edge(self):
        relation = int(self.rng.integers(len(self.types)))
        head, tail = (self.spans[t][int(self.rng.random() ** 1.5 * len(self.spans[t]))] for t in self.types[relation])
        return head, relation, tail

    def _write_graph(self, path, counts):
        parts = GraphParts(
            "random",
            pa.array([f"e{n}" for n in range(sum(counts))], pa.large_string()),
            np.arange(sum(counts)),
            [f"type{n}" for n in range(len(counts))],
            Partitioning([[count] for count in counts]),
            {"files": [], "notes": [], "warnings": []},
            facts={"directed": self.directed},
            relations=[{"name": f"r{n}", "head": h, "tail": t} for n, (h, t) in enumerate(self.types)],
            splits={split: lambda own=own: [as_edges(own)] for split, own in self.imported.items()},
            weighted=False,
        )
        write_graph(path, parts)
        return NamedGraph(path)

    def _write_model(self, folder, operator, comparator, is_dynamic):
        settings = defaults.choose(wb.Embedding(dim=DIM, holdout=0), self.graph)
        shape = {"operator": operator, "comparator": comparator, "dynamic": is_dynamic, "max_norm": None}
        write_settings(folder, settings := replace(settings, holdout=len(self.held), **shape))
        width = settings.parameter_width(self.graph.relation_names)
        tables = {"vectors": (self.graph.num_entities, DIM), "relations": (2, len(self.types), width or 1)}
        for name, size in (tables | {"globals": (len(self.spans), DIM)}).items():
            write_table(folder, name, self.rng.integers(-2, 3, size))
        write_edges(folder / HOLDOUT, lambda: [as_edges(self.held)], self.graph.partitioning, False)
        return StoredModel(self.graph, folder)

    def is_mirrored(self, relation):
        return not self.directed and len(set(self.types[relation])) == 1

    def asked(self, edges, side):
        """Each edge as (given, relation, answer), and each reverse that it stands for."""
        edges = [*edges, *((t, r, h) for h, r, t in edges if self.is_mirrored(r) and h != t)]
        return edges if side == "tail" else [edge[::-1] for edge in edges]

    def answers(self, edges, side, given, relation):
        return {answer for g, r, answer in self.asked(edges, side) if (g, r) == (given, relation)}

    def scores(self, side, given, relation, left_out):
        """Of the candidates that are not left out."""
        span = self.spans[self.types[relation][side == "tail"]]
        edges = [(given, relation, n) if side == "tail" else (n, relation, given) for n in span]
        gone = self.answers(left_out, side, given, relation) | ({given} if self.is_mirrored(relation) else set())
        return {n: s for n, s in zip(span, self.model.scores(as_edges(edges), side), strict=True) if n not in gone}

    def offered(self, side, given, relation, left_out):
        """The candidates that `predict` may list, with the scores that it lists them by."""
        scores = self.scores(side, given, relation, left_out)
        if not any(h == t and r == relation for h, r, t in self.trained):
            scores.pop(given, None)
        return scores, {
            n: score if given in self.linked else self.popularity(side, relation)[n]
            for n, score in scores.items()
            if n in self.linked
        }

    def popularity(self, side, relation):
        return Counter(answer for _, r, answer in self.asked(self.trained, side) if r == relation)

    def ranks(self, edge, side, sample=None):
        """By the model, and by popularity."""
        given, relation, answer = edge if side == "tail" else edge[::-1]
        rivals = self.scores(side, given, relation, [edge for own in self.splits.values() for edge in own])
        rivals = {n: score for n, score in rivals.items() if sample is None or n in sample}
        own, counts = self.model.scores(as_edges([edge]), side)[0], self.popularity(side, relation)
        return mean_rank(own, list(rivals.values())), mean_rank(counts[answer], [counts[n] for n in rivals])


def mean_rank(own, rivals):
    return 1 + sum(rival > own for rival in rivals) + rivals.count(own) / 2


def top(scores, k):
    return sorted(scores, key=lambda n: (-scores[n], n))[:k]


@pytest.fixture(scope="module", params=[*range(8), *(pytest.param(n, marks=pytest.mark.slow) for n in range(8, 64))])
def case(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in BOUNDS.items():
            patch.setattr(f"workbench.{name}", value)
        yield Case(request.param, tmp_path_factory.mktemp("case"))


def figures_by_brute_force(case, split, k):
    """Rows of (given, relation, side, column, value)."""
    edges = case.splits[split]
    earlier = {"train": [], "valid": case.trained, "test": case.trained + case.splits["valid"]}[split]
    for side, edge in product(SIDES, edges):
        rank, by_popularity = case.ranks(edge, side)
        for item in {"mrr": 1 / rank, f"hits@{k}": rank <= k, "baseline_mrr": 1 / by_popularity}.items():
            yield edge[0 if side == "tail" else 2], edge[1], side, *item
    for side, given, relation in {(own, g, r) for own in SIDES for g, r, _ in case.asked(edges, own)}:
        wanted = case.answers(edges, side, given, relation)
        scores, offered = case.offered(side, given, relation, earlier)
        places = [place for place, n in enumerate(top(offered, k)) if n in wanted]
        ideal = sum(1 / log2(place + 2) for place in range(min(k, len(wanted))))
        counts = case.popularity(side, relation)
        listed = sorted((counts[n] for n in scores), reverse=True)
        chances = (listed[:k].count(counts[n]) / listed.count(counts[n]) for n in wanted & set(scores))
        values = {
            f"recall@{k}": len(places) / len(wanted),
            f"ndcg@{k}": sum(1 / log2(place + 2) for place in places) / ideal,
            f"baseline_recall@{k}": sum(chances) / len(wanted),
        }
        yield from ((given, relation, side, *item) for item in values.items())


def degree_group(degree):
    low = 2 ** (degree.bit_length() - 1)
    return str(degree) if degree < 2 else f"{low}-{2 * low - 1}"


def test_metrics(case):
    for split, k in (("test", 3), ("valid", int(case.rng.choice([1, 5, 40]))), ("train", 2))[: 2 + case.directed]:
        sums = MetricSums(case.model, case.stored_splits, split, k).compute(1)
        expected = {by: defaultdict(list) for by in (None, "relation", "degree")}
        for given, relation, side, column, value in figures_by_brute_force(case, split, k):
            for row in ("both", side):
                expected[None][row, column].append(value)
                expected["relation"][(f"r{relation}", row), column].append(value)
                expected["degree"][(degree_group(case.degrees[given]), row), column].append(value)
        for by, values in expected.items():
            table = metrics_table(sums, by, k).to_dict("index")
            found = {(row, column): v for row in table for column, v in table[row].items() if not pd.isna(v)}
            counts = {(row, "count"): len(values.get((row, "mrr"), ())) for row in table}
            assert found == pytest.approx({key: np.mean(own) for key, own in values.items()} | counts), (split, by)


def test_evaluate(case):
    model = wb.open_model(case.model.folder)
    for split, edges in case.splits.items():
        ranks = np.array([case.ranks(edge, side)[0] for side in SIDES for edge in edges])
        expected = {"mrr": np.mean(1 / ranks), "mean_rank": ranks.mean(), "count": len(edges)}
        expected |= {f"hits@{k}": np.mean(ranks <= k) for k in (1, 3, 10)}
        expected["unseen"] = sum(not {head, tail} <= case.linked for head, _, tail in edges)
        assert model.evaluate(split) == pytest.approx(expected), split


def baseline_scorers(case):
    """By name, functions of (side, given, relation, candidate)."""
    near, fans, answers, kinds = (defaultdict(set) for _ in range(4))
    for head, _, tail in case.trained:
        fans[tail].add(head)
        near[head] |= {tail} - {head}
        near[tail] |= {head} - {tail}
    for side in SIDES:
        for given, relation, answer in case.asked(case.trained, side):
            answers[given, relation, side].add(answer)
            kinds[given, answer].add((relation, side))
    cases = Counter(kind for own in kinds.values() for kind in own)
    hits = Counter(pair for own in kinds.values() for pair in product(own, own))

    def item_knn(side, given, _, candidate):
        user, item = (given, candidate) if side == "tail" else (candidate, given)
        shared = ((len(fans[item] & fans[own]), len(fans[item]) * len(fans[own])) for own in near[user])
        return sum(count / both**0.5 for count, both in shared if count)

    def similar(side, given, relation, candidate):
        groups = (group for group in answers.values() if given in group)
        votes = ((voter, 1 / len(group)) for group in groups for voter in group - {given})
        return sum(vote for voter, vote in votes if candidate in answers.get((voter, relation, side), ()))

    return {
        "item-kNN": item_knn,
        "Adamic-Adar": lambda _, a, __, b: sum(1 / log(max(2, len(near[n]))) for n in near[a] & near[b]),
        "similar entities": similar,
        "repeats": lambda side, *edge: case.asked(case.trained, side).count(edge),
        "rules of one edge": lambda side, a, r, b: sum(hits[(r, side), own] / (cases[own] + 5) for own in kinds[a, b]),
        "popularity": lambda side, _, relation, candidate: case.popularity(side, relation)[candidate],
    }


def test_baselines(case):
    k, edges, scorers = 3, case.splits["test"], baseline_scorers(case)
    everything = [edge for own in case.splits.values() for edge in own]
    worth = [1 / log2(place + 2) for place in range(k)]
    sums = baseline_sums(case.stored_splits, "test", k)
    has_repeats = bool(set(edges) & set(case.asked(case.trained, "tail")))
    assert len(sums) == (2 if len(case.types) == 1 else 3) + has_repeats
    for method, side in product(sums, SIDES):
        score = cache(lambda *query, own=scorers[method], side=side: round(own(side, *query), 9))
        ranks = []
        for given, relation, answer in case.asked(edges, side)[: len(edges)]:
            rivals = [score(given, relation, n) for n in case.scores(side, given, relation, everything)]
            ranks.append(mean_rank(score(given, relation, answer), rivals))
        queries, recall, ndcg = {(given, relation) for given, relation, _ in case.asked(edges, side)}, 0, 0
        for query in queries:
            wanted = case.answers(edges, side, *query)
            offered = case.offered(side, *query, case.trained + case.splits["valid"])[0]
            listed = sorted((score(*query, n) for n in offered), reverse=True)
            for own, place in product([score(*query, n) for n in wanted & set(offered)], range(min(k, len(listed)))):
                chance = (listed[place] == own) / listed.count(own)
                recall += chance / len(wanted)
                ndcg += chance * worth[place] / sum(worth[: len(wanted)])
        by_rank = [len(ranks), sum(1 / rank for rank in ranks), sum(rank <= k for rank in ranks)]
        assert sums[method][side] == pytest.approx([*by_rank, len(queries), recall, ndcg]), (method, side)


def test_the_baseline_of_the_validation_curve(case):
    edges, graph = case.splits["valid"], case.graph
    file = EdgeFile(case.stored_splits.holdout or graph.edges_file("valid"))
    baseline = QuickValidation(graph, case.model.settings, file, graph.partitioning).facts["baseline"]
    ranks = np.array([case.ranks(edge, side)[1] for side in SIDES for edge in edges])
    assert (baseline["valid_mrr"], baseline["valid_hits@1"]) == pytest.approx((np.mean(1 / ranks), np.mean(ranks == 1)))
    sample = np.sort(case.rng.choice(graph.num_entities, 10, replace=False))
    ranker = Ranker(graph, as_edges(edges), graph.all_edges(), sample)
    for side in SIDES:
        popularity = Popularity(graph, case.stored_splits.trained, side, sample, ranker.edges.ends(side)[1])
        assert popularity.ranks(ranker).tolist() == [case.ranks(edge, side, sample)[1] for edge in edges]


def test_predictions(case):
    rng, everything = case.rng, [edge for own in case.splits.values() for edge in own]
    for side, relation, has_among in product(SIDES, range(len(case.types)), (False, True)):
        givens, candidates = (case.spans[case.types[relation][end]] for end in (side == "head", side == "tail"))
        given, among = rng.choice(givens, 12).tolist(), rng.choice(candidates, 7).tolist() if has_among else candidates
        exclude, k = [split for split in case.splits if rng.random() < 0.5], int(rng.choice([1, 3, 50]))
        asked = Prediction(side, f"r{relation}", k, exclude, True, [f"e{n}" for n in among] if has_among else None)
        expected = []
        for entity in given:
            left_out = [edge for split in exclude for edge in case.splits[split]]
            scores = case.offered(side, entity, relation, left_out)[1]
            mark = (
                {} if case.linked >= set(given) else {"ranked_by": "model" if entity in case.linked else "popularity"}
            )
            known = case.answers(everything, side, entity, relation)
            best = top({n: scores[n] for n in among if n in scores}, k)
            expected += [
                {"query": f"e{entity}", "name": f"e{n}", "score": scores[n], "known": n in known, **mark} for n in best
            ]
        assert predictions(case.model, case.stored_splits, [f"e{n}" for n in given], asked).to_pylist() == expected


def test_paths(case):
    between = defaultdict(set)
    for head, relation, tail in case.splits["train"]:
        between[head, tail].add((head, relation, tail))
        between[tail, head].add((head, relation, tail))
    entities = range(case.graph.num_entities)
    near = {a: {b for b in entities if (a, b) in between} for a in entities}

    def cost(route):
        return len(route), prod(case.degrees[n] for n in route[1:-1])

    for k in (1, 2, 5, 9, 30, 10_000):
        a, b = case.rng.choice(entities, 2, replace=False).tolist()
        growing, routes = [(a,)], []
        for _ in range(4):
            growing = [(*route, n) for route in growing if route[-1] != b for n in near[route[-1]] if n not in route]
            routes += [r for r in growing if r[-1] == b and (len(r) < 5 or not {r[1], r[3]} & near[a] & near[b])]
        paths = {(route, edges) for route in routes for edges in product(*(between[s] for s in pairwise(route)))}
        found = find_paths(case.stored_splits, a, b, k)
        assert set(found) <= paths and len(set(found)) == len(found)
        assert [len(route) for route, _ in found] == sorted(len(route) for route, _ in paths)[:k]
        distinct = list(dict.fromkeys(route for route, _ in found))
        assert list(map(cost, distinct)) == sorted(map(cost, routes))[: len(distinct)]
