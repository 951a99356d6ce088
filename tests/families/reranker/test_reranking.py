"""What a reranker learns, and that its figures, probabilities and reasons are honest."""

import re

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from planted_rules import facts, reranked, split_by_edge
from workbench.families.reranker.views import link_reasons
from workbench.families.reranker.worker.adjacency import arrange
from workbench.families.reranker.worker.ranker import fold_of
from workbench.families.reranker.worker.shortlists import Shortlister
from workbench.families.reranker.worker.stored import StoredReranker
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph

TRIPLE = ["head", "relation", "tail"]


@pytest.fixture(scope="module")
def run():
    return reranked(split_by_edge(facts()))


@pytest.fixture(scope="module")
def model(run):
    return run.result()


def triples(graph, *splits):
    return [row for split in splits for row in graph.edges(split)[TRIPLE].itertuples(index=False, name=None)]


def followers_of_the_rule(graph):
    """Test edges of citizenship that a path of two training edges implies."""
    tail_of = {(head, relation): tail for head, relation, tail in triples(graph, "train")}
    return [
        (person, relation, country)
        for person, relation, country in triples(graph, "test")
        if relation == "citizen of" and tail_of.get((tail_of.get((person, "born in")), "lies in")) == country
    ]


def test_it_finds_planted_rules_that_its_embedding_missed(run, model):
    by_relation = model.metrics(by="relation")["mrr"]

    assert by_relation["married to", "both"] > 0.7 and by_relation["citizen of", "tail"] > 0.6
    assert run.settings["reranks"] and "cross-validated MRR" in repr(run) and "reranked by" in repr(model)
    assert "cross-validated MRR" in repr(model)
    assert run.history["valid_mrr"].tolist() == [pytest.approx(model.evaluate("valid")["mrr"])]
    assert model.metrics().loc["both", "mrr"] == pytest.approx(model.evaluate()["mrr"])
    assert model.baselines().index[0] == "this model"


def random_edges(seed, entities=60, count=700):
    numbers = np.random.default_rng(seed).integers([entities, 3, entities], size=(count, 3))
    edges = pd.DataFrame([(f"n{h}", f"r{r}", f"n{t}") for h, r, t in numbers], columns=TRIPLE)
    return edges.drop_duplicates()


@pytest.mark.parametrize(
    ("seed", "spec", "directed"),
    [(0, {}, True), (1, {"model": "transe", "dynamic": False}, True), (2, {"model": "dot"}, False)],
)
def test_evaluate_is_what_brute_force_over_score_gives(seed, spec, directed):
    edges = facts(seed)
    if not directed:  # each pair once, so that no split has another's edge in reverse
        edges = edges[edges["relation"] != "married to"]
    graph = split_by_edge(edges, 150, directed=directed)
    model = reranked(graph, wb.Embedding(dim=8, epochs=2, seed=seed, **spec)).result()
    trained = sorted({name for head, _, tail in triples(graph, "train") for name in (head, tail)})
    judged = [edge for edge in triples(graph, "test") if edge[0] in trained and edge[2] in trained][:8]
    known = set(triples(graph, "train", "valid", "test"))
    known |= set() if directed else {edge[::-1] for edge in known}
    stored, names = stored_of(model), model.vectors().index
    ranks = []
    for head, relation, tail in judged:
        for side, rivals in (
            ("tail", [(head, relation, n) for n in names]),
            ("head", [(n, relation, tail) for n in names]),
        ):
            rivals = [edge for edge in rivals if edge not in known and (directed or edge[0] != edge[2])]
            scores = stored.scores(numbered(stored, rivals), side)  # `score` refuses entities without edges
            own = model.score([(head, relation, tail)], side=side)[0]
            ranks.append(1 + np.sum(scores > own) + np.sum(scores == own) / 2)

    result = model.evaluate(data=pd.DataFrame(judged, columns=TRIPLE))

    assert model.settings["reranks"]
    assert (result["mrr"], result["mean_rank"]) == pytest.approx((np.mean(1 / np.array(ranks)), np.mean(ranks)), 1e-2)


def stored_of(model):
    return StoredReranker(NamedGraph(model.data.path), model._files.folder)


def numbered(stored, edges):
    heads, relations, tails = map(list, zip(*edges, strict=True))
    graph = stored.graph
    return Edges.unweighted(
        graph.find(heads), np.array([graph.relation_number(r) for r in relations]), graph.find(tails)
    )


def test_on_random_edges_it_scores_at_chance_says_so_and_ranks_as_its_embedding():
    graph = split_by_edge(random_edges(0, 200, 3000), 400)
    embedding = wb.train(graph, wb.Embedding(dim=8, epochs=3, seed=0), threads=1).result()
    run = wb.train(graph, wb.Reranker(seed=0, candidates=30), init=embedding)
    model, chance = run.result(), np.mean(1 / np.arange(1, 197))

    assert "ranks as the embedding does" in repr(run) and "ranks as the embedding does" in repr(model)
    assert [model.evaluate(split)["mrr"] for split in ("valid", "test")] == pytest.approx([chance] * 2, abs=0.012)
    assert model.evaluate() == embedding.evaluate()
    answers = model.predict(head="n1", relation="r0")
    pd.testing.assert_frame_equal(answers.drop(columns="probability"), embedding.predict(head="n1", relation="r0"))
    assert answers["probability"].is_monotonic_decreasing and answers["probability"].between(0.001, 0.03).all()
    assert model.explain(("n1", "r0", answers["name"][0]))["rule"].str.startswith("The embedding").tolist() == [True]


def test_a_figure_for_the_fitted_edges_comes_from_networks_that_never_saw_them(model):
    stored = stored_of(model)
    valid, test = (numbered(stored, triples(model.data, split)) for split in ("valid", "test"))
    judge = stored.for_judging([valid])
    assert stored.for_judging([test]) is stored
    assert model.evaluate(data=model.data.edges("valid")[TRIPLE])["mrr"] == pytest.approx(
        model.evaluate("valid")["mrr"]
    )

    before = judge.scores(valid, "tail")
    judge.ranker.sharers[0].direct[:] *= 2
    has_changed = judge.scores(valid, "tail") != before
    assert has_changed.any() and set(fold_of(judge.queries_for("tail", valid.head, valid.relation))[has_changed]) == {0}


def test_the_test_edges_do_not_shape_the_ranker(model):
    """Only their number does, which states the chances."""
    edges = facts()
    edges.iloc[200:400, 2] = edges["tail"].iloc[200:400].sample(frac=1, random_state=1).to_numpy()
    other = reranked(split_by_edge(edges)).result()

    edge = followers_of_the_rule(model.data)[:5]
    np.testing.assert_array_equal(other.score(edge), model.score(edge))


def test_probabilities_are_calibrated_over_the_top_ten(model):
    rows = []
    for relation, edges in model.data.edges("test").groupby("relation", observed=True):
        top = model.predict(head=list(set(edges["head"])), relation=relation, exclude=["train", "valid"])
        truth = set(zip(edges["head"], edges["tail"], strict=True))
        rows.append(top.assign(is_true=[pair in truth for pair in zip(top["query"], top["name"], strict=True)]))
    table = pd.concat(rows)
    by_bin = (table["probability"] - table["is_true"]).groupby((table["probability"] * 10).astype(int)).sum()

    assert by_bin.abs().sum() / len(table) < 0.03 and table["probability"].max() > 0.8


def test_explain_names_the_planted_rule_with_its_counts_and_edges(model):
    person, _, country = edge = followers_of_the_rule(model.data)[0]
    reasons = model.explain(edge)
    rule = reasons.set_index("rule").loc["If x —born in→ a —lies in→ y, then x —citizen of→ y"]
    (_, _, city), _ = rule["edges"]

    assert rule["edges"] == [(person, "born in", city), (city, "lies in", country)]
    assert rule["path"] == f"{person} —born in→ {city} —lies in→ {country}"
    assert 0.85 < rule["hits"] / rule["cases"] < 0.97 and rule["contribution"] > 0.5
    assert reasons["contribution"].abs().is_monotonic_decreasing
    assert {edge for edges in reasons["edges"] for edge in edges} <= set(triples(model.data, "train"))


def test_a_rule_reads_from_head_to_tail_on_either_side(model):
    person, _, country = edge = followers_of_the_rule(model.data)[0]
    reasons = model.explain(pd.Series(edge, TRIPLE), side="head").set_index("rule")
    path = reasons.loc["If x —born in→ a —lies in→ y, then x —citizen of→ y", "path"]

    assert path.startswith(f"{person} —born in→ ") and path.endswith(f" —lies in→ {country}")
    assert reasons.index.str.endswith(", 0 of them as the head of “citizen of”").sum() == 1
    assert not reasons.index.str.contains("then y ").any()


def test_a_loop_that_cannot_be_is_explained_as_such(model):
    assert "never its own answer" in model.explain(("p1", "married to", "p1"))["rule"].item()


def test_removing_the_cited_edges_lowers_a_score_more_than_removing_others(model):
    stored, rng, trained = stored_of(model), np.random.default_rng(0), triples(model.data, "train")
    whole = stored.shortlister

    def score_without(edge, removed):
        graph = arrange(stored.graph, [numbered(stored, [each for each in trained if each not in removed])])
        stored.shortlister = Shortlister(stored, stored.splits, graph, whole.rules, whole.paths, 30)
        return stored.scores(numbered(stored, [edge]), "tail")[0]

    gaps = []
    for edge in followers_of_the_rule(model.data)[:6]:
        cited = next(edges for edges in model.explain(edge).query("contribution > 0")["edges"] if edges)
        nearby = [each for each in trained if each not in cited and {edge[0], edge[2]} & {each[0], each[2]}]
        others = [nearby[index] for index in rng.choice(len(nearby), len(cited), replace=False)]
        gaps.append(score_without(edge, others) - score_without(edge, cited))
    assert min(gaps) > 0 and np.mean(gaps) > 1


def test_a_training_edge_is_certain_and_no_evidence_for_itself(model):
    edge = next(edge for edge in triples(model.data, "train") if edge[1] == "citizen of")
    first = model.predict(head=edge[0], relation=edge[1], known=True).iloc[0]
    reasons = model.explain(edge)

    assert (first["name"], first["probability"], first["known"]) == (edge[2], 1, True)
    assert reasons[reasons["edges"].map(lambda edges: edge in edges)]["rule"].tolist() == ["It is a training edge"]


def test_a_relation_alone_gives_its_surest_missing_facts(model):
    found = model.predict(relation="married to", k=20, exclude="train", known=True)
    trained = set(triples(model.data, "train"))

    assert found["known"].all() and found["probability"].is_monotonic_decreasing and len(found) == 20
    assert not trained & {(head, "married to", tail) for head, tail in zip(found["head"], found["tail"], strict=True)}
    assert found["score"].tolist() == pytest.approx(model.score(found.assign(relation="married to")), abs=1e-4)


def test_facts_that_validation_lacks_are_likelier_for_that(model):
    found = model.predict(relation="married to", k=20, exclude=["train", "valid"], known=True)

    assert (1 - np.exp(-np.exp(found["score"]))).mean() + 0.05 < found["probability"].mean() <= found["known"].mean()
    with pytest.raises(wb.InputError, match="100,000 or fewer"):
        model.predict(relation="married to", k=200_000)


def test_a_split_by_pair_does_not_teach_it_that_joined_pairs_are_never_answers():
    edges = facts()
    one_way = edges[(edges["relation"] == "married to") & (edges["head"] < edges["tail"])][:30]
    graph = wb.read_edges(edges.drop(one_way.index), valid=0.15)
    model = reranked(graph).result()
    joined = [edge for edge in one_way.itertuples(index=False) if tuple(edge[::-1]) in set(triples(graph, "train"))]

    best = model.predict(head=[edge.head for edge in joined], relation="married to", k=1)

    assert model.settings["reranks"] and np.mean(best["name"] == [edge.tail for edge in joined]) > 0.8


@pytest.mark.parametrize("kind", ["undirected", "bipartite"])
def test_it_serves_graphs_of_one_relation(kind):
    rng = np.random.default_rng(0)
    ends = rng.integers(40, size=(4000, 1)) * 15 + rng.integers(15, size=(4000, 2))
    options = {"directed": False} if kind == "undirected" else {"types": ("user", "item")}
    pairs = np.unique(np.sort(ends) if kind == "undirected" else ends, axis=0)
    graph = wb.read_edges([(str(a), str(b)) for a, b in pairs if a != b], valid=0.1, test=0.1, **options)
    model = reranked(graph, wb.Embedding(dim=4, epochs=1, seed=0)).result()
    edge = graph.edges("test")[["head", "tail"]].iloc[0].tolist()

    assert model.settings["reranks"] and model.metrics().loc["tail", "recall@10"] > 0.8
    reasons = model.explain(edge)
    path = reasons.loc[reasons["hits"].idxmax(), "path"]
    assert reasons["hits"].max() > 1 and path.startswith(edge[0] if kind == "undirected" else f"user {edge[0]} → item ")
    effects = re.findall(r"</span>([+-][\d.]+)", link_reasons(model)((edge[0], "edge", edge[1]), "tail"))
    assert len(effects) < len(reasons)
    assert sum(map(float, effects)) == pytest.approx(reasons["contribution"].sum(), abs=0.05)
    found = model.predict(k=50)
    assert len(found) == 50
    if kind == "undirected":
        assert len({frozenset(pair) for pair in zip(found["head"], found["tail"], strict=True)}) == 50


def test_an_export_gives_the_same_answers(model, tmp_path):
    reopened, edge = wb.open_model(model.export(tmp_path / "model")), followers_of_the_rule(model.data)[0]

    assert type(reopened) is type(model) and reopened.evaluate("valid") == model.evaluate("valid")
    pd.testing.assert_frame_equal(reopened.explain(edge), model.explain(edge))
    assert wb.train(model.data, wb.Reranker(candidates=10), init=reopened).result().settings["candidates"] == 10


def test_what_it_cannot_do_is_refused_with_a_remedy(model):
    graph, few = model.data, wb.read_edges(random_edges(0, count=300))
    with pytest.raises(wb.SpecError, match=r"another graph.*model\.data"):
        wb.train(few, wb.Reranker(), init=model)
    with pytest.raises(wb.SpecError, match=r"at least 10 edges.*Leave init= out"):
        wb.train(few, wb.Reranker(), init=wb.train(few, wb.Embedding(dim=4, epochs=1)).result())
    with pytest.raises(wb.SpecError, match="has validation edges"):
        wb.train(graph, wb.Reranker(holdout=100))
    with pytest.raises(wb.SpecError, match=r"needs about.*pass memory="):
        wb.train(graph, wb.Reranker(), init=model, memory="300MB")
    with pytest.raises(wb.SpecError, match="path_length=7"):
        wb.Reranker(path_length=7)
    with pytest.raises(wb.InputError, match="one edge"):
        model.explain(triples(graph, "test")[:2])
    with pytest.raises(wb.InputError, match="nobody"):
        model.explain(("nobody", "born in", "city1"))


def test_the_explorer_shows_probabilities_and_reasons(model):
    person, _, country = followers_of_the_rule(model.data)[0]
    view = wb.widgets.Explorer(model)
    try:
        view._search.value = person
        view._entity.value = ("entity", person)
        view._side.value = "tail"
        view._relation.value = "citizen of"
        view._hide.value = False
        view._link.value = ("entity", country)
        best = model.predict(head=person, relation="citizen of", known=True).iloc[0]
        assert f"<td>{country}</td><td>{best['probability']:.1%}</td>" in view._links.value
        assert "then x —citizen of→ y" in view._paths.value and f"—lies in→ {country}" in view._paths.value
        assert view._problem.value == ""
    finally:
        view.close()
