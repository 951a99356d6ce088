"""`model.embed` places new entities where they belong, changes nothing old, and gives a model like any other."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import clustered_edges
from workbench.families.embedding.views.scores import Scores

NEW = [("new", "near", f"n{n}") for n in range(1, 40, 4)]  # all in the second of the four clusters


def cluster_of(names):
    return {int(name[1:]) % 4 for name in names if name != "new"}


@pytest.fixture(scope="module")
def plays():
    """Users and items are numbered alike, and a user plays items of the same parity."""
    users, items = np.random.default_rng(0).integers((60, 25), size=(700, 2)).T
    return pd.DataFrame({"user": users, "item": 2 * items + users % 2, "plays": 2}).drop_duplicates()


@pytest.fixture(scope="module")
def recommender(plays):
    nodes = pd.DataFrame({"node": ["0"], "type": ["user"], "town": ["Rome"]})
    test = pd.DataFrame([(90, 1, 1), (90, 3, 1), (0, 1, 1)], columns=plays.columns)
    graph = wb.read_edges(plays, types=("user", "item"), test=test, nodes=nodes)
    return wb.train(graph, wb.Embedding(dim=8, epochs=8, holdout=30, global_embedding=True, seed=0)).result()


def test_old_entities_stay_and_the_new_model_is_like_any_other(graph, model, tmp_path):
    old_link = ("n0", "near", model.predict(head="n0", relation="near", k=1)["name"][0])
    run = wb.open_model(model.export(tmp_path / "old")).embed([*NEW, ("newer", "near", "new"), old_link])
    larger = wb.open_model(run.result().export(tmp_path / "larger"))
    assert larger.vectors().iloc[:-2].equals(model.vectors()) and larger.relations().equals(model.relations())
    assert larger.settings == model.settings
    assert larger.data.num_edges == graph.num_edges | {"train": graph.num_edges["train"] + len(NEW) + 2}
    for name in ("new", "newer"):
        assert cluster_of(larger.predict(head=name, relation="next", k=5, among=model.vectors().index)["name"]) == {2}
    offered = larger.predict(head=["new", "n0"], relation="near", k=200)
    known = [*NEW, old_link, *graph.edges("test").itertuples(index=False)]
    assert not {(h, t) for h, r, t in known if r == "near"} & set(zip(offered["query"], offered["name"], strict=True))
    again = larger.embed([("newest", "near", "newer")]).result()
    assert again.vectors().iloc[:-1].equals(larger.vectors())
    with pytest.raises(wb.SpecError, match="only places new entities"):
        run.resume(epochs=5)


@pytest.mark.parametrize(
    "spec",
    [
        wb.Embedding("transe", dim=16, epochs=6, dynamic=False, seed=0),
        wb.Embedding("distmult", dim=16, epochs=15, comparator="cos", corrupt="tail", seed=0),
        pytest.param(wb.Embedding("rotate", dim=16, epochs=6, seed=0), marks=pytest.mark.slow),
        pytest.param(wb.Embedding(operator="affine", bias=True, dim=16, epochs=9, seed=0), marks=pytest.mark.slow),
        pytest.param(wb.Embedding("deepwalk", dim=16, seed=0), marks=pytest.mark.slow),
    ],
)
def test_a_new_entity_joins_its_cluster_as_query_and_as_answer(spec):
    graph = wb.read_edges([edge for edge in clustered_edges() if edge[1] == "near"], directed=spec.model != "transe")
    larger = wb.train(graph, spec).result().embed([(head, tail) for head, _, tail in NEW]).result()
    assert cluster_of(larger.predict(head="new", k=8)["name"]) == {1}
    scores = larger.score([(f"n{n}", "near", "new") for n in range(40, 120)]).reshape(-1, 4)
    assert scores.mean(axis=0).argmax() == 1


def test_new_edges_are_read_as_the_graph_was(recommender, tmp_path):
    new = pd.DataFrame({"plays": [9, 9, 9, 5], "item": [1, 5, 7, 70], "user": [70, 70, 70, 2]})
    new.to_csv(tmp_path / "new.csv", index=False)
    rows = list(new[["user", "item"]].itertuples(index=False, name=None))
    sources = new, tmp_path / "new.csv", new[["item", "user"]], rows, [(*row, 3) for row in rows]
    for source in (*sources, wb.read_edges(rows, types=("a", "b"))):
        larger = recommender.embed(source).result()
        added = larger.vectors().index.difference(recommender.vectors().index)
        assert sorted(added) == [("item", "70"), ("user", "70")]
        assert all(int(name) % 2 for name in larger.predict(head=70)["name"])
    assert larger.vectors().loc[recommender.vectors().index].equals(recommender.vectors())
    assert larger.metadata["town"].dropna().to_dict() == {("user", "0"): "Rome"}
    held_out = [own.predict(head=range(60), k=99, exclude="train", known=True) for own in (recommender, larger)]
    assert held_out[0].query("known").values.tolist() == held_out[1].query("known").values.tolist()


def test_an_untrained_entity_is_placed_and_its_edges_judge_nothing(recommender):
    assert "ranked_by" in recommender.predict(head=90)
    larger = recommender.embed([(90, 1), (90, 5)], test=[(90, 7)]).result()
    assert "ranked_by" not in larger.predict(head=90)
    assert sorted(map(tuple, larger.data.edges("test")[["head", "tail"]].values)) == [
        ("0", "1"),
        ("90", "3"),
        ("90", "7"),
    ]


def test_entities_that_no_path_joins_to_old_ones_stay_untrained(model):
    with pytest.warns(UserWarning, match="Left out 1 edge among 2 entities"):
        larger = model.embed([*NEW, ("far", "near", "away")]).result()
    assert set(larger.predict(head="far", relation="near")["ranked_by"]) == {"popularity"}


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([("new", "nearby", "n1")], "has not learnt the relation 'nearby'"),
        ([("new", "n1")], "these edges name none"),
        ([("n1", "near", "n2")], "moves no trained entity"),
        ([("far", "near", "away")], "No edge joins a new entity"),
    ],
)
def test_edges_that_place_nothing_are_an_error(model, edges, message):
    with pytest.raises(wb.InputError, match=message):
        model.embed(edges)


def test_names_show_which_type_a_new_entity_has():
    edges = [(f"p{n}", "tagged", f"t{n % 3}") for n in range(9)] + [(f"b{n}", "tagged", f"t{n % 3}") for n in range(9)]
    nodes = pd.DataFrame({"node": sorted({name for edge in edges for name in edge[::2]})})
    nodes["kind"] = nodes["node"].str[0]
    options = {"nodes": nodes, "types": "kind"}
    model = wb.train(wb.read_edges(edges, **options), wb.Embedding(dim=4, epochs=1)).result()
    assert ("t", "t9") in model.embed([("b1", "tagged", "t9")]).result().vectors().index
    with pytest.raises(wb.InputError, match="head_type and tail_type"):
        model.embed([("x", "tagged", "t1")])
    typed = pd.DataFrame(
        [("x", "tagged", "t1", "b", "t")], columns=["head", "relation", "tail", "head_type", "tail_type"]
    )
    assert ("b", "x") in model.embed(typed).result().vectors().index

    one_pair = wb.train(wb.read_edges(edges[:9], types=("p", "t")), wb.Embedding(dim=4, epochs=1)).result()
    from_networkx = one_pair.embed(nx.Graph([("t1", "x"), ("p1", "y")])).result()
    assert {("p", "x"), ("t", "y")} <= set(from_networkx.vectors().index)
    with pytest.raises(wb.InputError, match="'t1' is of type 't', and an edge has it as its head"):
        one_pair.embed([("t1", "tagged", "x")])


def test_baselines_stand_beside_the_models_own_metrics(recommender, closing):
    table, metrics = recommender.baselines("valid", k=5, side="tail"), recommender.metrics("valid", k=5).loc["tail"]
    assert table.index.tolist() == ["this model", "item-kNN", "popularity"]
    assert table.loc["this model"].tolist() == metrics[table.columns].tolist()
    assert table.loc["popularity", ["mrr", "recall@5"]].tolist() == pytest.approx(metrics.tail(2).tolist())
    assert "the baseline “item-kNN”" in closing(Scores(recommender, lambda: None)).shown


@pytest.mark.process
def test_its_run_opens_and_shows_like_any_other(model, closing):
    with pytest.raises(wb.InputError, match="the head"):  # from an import in the query worker
        model.embed([("new", "near", "n1"), ("", "near", "n2")])
    run = model.embed(NEW[1:], name="with one more").wait()
    closing(wb.widgets.Dashboard(run))
    assert wb.open_model(run.path).vectors("new").equals(run.result().vectors("new"))
