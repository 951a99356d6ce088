"""`metrics`, `predict`, `score`, `relations` and `paths`, as a user calls them."""

import pickle

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import HOSTILE

LIKES = [(f"u{u}", f"i{i}") for u in range(24) for i in range(20) if (u + i) % 3 == 0 or (u * i) % 7 == 1]


@pytest.fixture(scope="module")
def recommender():
    """Undirected between two types, with display names, test edges, and validation edges that training held out."""
    nodes = pd.DataFrame({"id": ["u0", "i0"], "title": ["Ann", HOSTILE]})
    options = {"types": ("user", "item"), "directed": False, "nodes": nodes, "display_name": "title"}
    graph = wb.read_edges(LIKES, test=0.2, **options)
    return wb.train(graph, wb.Embedding("dot", dim=8, epochs=3, holdout=12, seed=1), threads=1).result()


def recalls(model, side, k, exclude):
    end = "head" if side == "tail" else "tail"
    for relation, edges in model.data.edges("test").groupby("relation"):
        wanted = edges.groupby(end)[side].agg(set)
        found = model.predict(**{end: wanted.index}, relation=relation, k=k, exclude=exclude)
        listed = found.groupby("query")["name"].agg(set)
        yield from (len(listed[name] & answers) / len(answers) for name, answers in wanted.items())


@pytest.mark.parametrize(("name", "earlier"), [("model", ["train", "valid"]), ("recommender", "train")])
def test_recall_is_that_of_predictions_without_the_earlier_splits(name, earlier, request):
    model = request.getfixturevalue(name)
    tails, heads = (list(recalls(model, side, 5, earlier)) for side in ("tail", "head"))
    expected = {"both": np.mean(tails + heads), "tail": np.mean(tails), "head": np.mean(heads)}
    assert model.metrics(k=5)["recall@5"].to_dict() == pytest.approx(expected) and expected["both"] > 0
    assert not any(recalls(model, "tail", 5, None))
    for split in ("test", "valid"):
        both, figures = model.metrics(split).loc["both"], model.evaluate(split)
        assert both[["mrr", "hits@10"]].tolist() == pytest.approx([figures["mrr"], figures["hits@10"]])
        assert both["count"] == 2 * figures["count"]


def test_groups_add_up_and_a_job_gives_the_same(model, monkeypatch):
    overall = model.metrics()
    for by in ("relation", "degree"):
        table = model.metrics(by=by)
        assert table.index.names == [by, "side"] and list(table) == list(overall)
        totals = (table["mrr"] * table["count"]).groupby("side").sum()
        assert (totals / overall["count"]).to_dict() == pytest.approx(overall["mrr"].to_dict())
    monkeypatch.setattr("workbench.families.embedding.model.QUICK_WORK", 0)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).metrics(), overall)


def test_the_runs_baseline_is_that_of_metrics(finished, model):
    expected = model.metrics("valid").loc["both", "baseline_mrr"]
    assert finished.settings["baseline"]["valid_mrr"] == pytest.approx(expected)


def test_a_list_adds_the_query_and_one_name_does_not(model, recommender):
    one = model.predict(head="n1", relation="near", k=3)
    assert list(one) == ["name", "score"] and model.predict(head=["entity", "n1"], relation="near", k=3).equals(one)
    for names in (["n1", "n2"], np.array(["n1", "n2"]), pd.Series(["n1", "n2"]), (f"n{n}" for n in (1, 2))):
        found = model.predict(head=names, relation="near", k=3)
        assert found["query"].tolist() == ["n1"] * 3 + ["n2"] * 3 and found["name"][:3].equals(one["name"])
    for nothing in ({"head": []}, {"head": ["n1"], "among": []}):
        found = model.predict(**nothing, relation="near", known=True)
        assert found.empty and list(found) == ["query", "name", "score", "known"]
    mixed = recommender.predict(head=[("item", "i3"), "Ann", ["user", "u2"]], k=1)
    assert list(mixed) == ["query", "name", "display_name", "score"]
    assert (mixed["query"].tolist(), mixed["name"].str[0].tolist()) == (["i3", "Ann", "u2"], ["u", "i", "i"])


def test_known_marks_what_exclude_leaves(graph, model):
    head, relation, tail = graph.edges("test").iloc[0]
    found = model.predict(head=head, relation=relation, among=[tail], exclude=["train", "valid"], known=True)
    assert found[["name", "known"]].to_numpy().tolist() == [[tail, True]]
    assert model.predict(head=head, relation=relation, among=tail).empty


def test_unknown_names_can_score_as_nan(model, recommender):
    good = ("n1", "near", "n2")
    scores = model.score([("x", "near", "n2"), good, ("n1", "y", "n2"), (("z", "n1"), "near", "n2")], unknown="nan")
    np.testing.assert_array_equal(scores, [np.nan, model.score([good])[0], np.nan, np.nan])
    assert np.isnan(model.score([("n1", "y", "n2")], unknown="nan")).all()
    scores = recommender.score([("u1", "i2"), ("i2", "u1"), ("i2", "x"), ("u1", "u2")], unknown="nan")
    assert scores[0] == scores[1] and np.isnan(scores[2:]).all()


def test_a_table_may_name_its_columns_after_the_types_and_one_that_is_misread_is_warned_of(recommender):
    table = pd.DataFrame({"item": ["i1", "i2"], "plays": [4, 5], "user": ["u1", "u2"]})
    assert recommender.score(table).tolist() == recommender.score([("u1", "i1"), ("u2", "i2")]).tolist()
    with pytest.raises(wb.InputError, match="is of type 'user', and here 'item' is needed"):
        recommender.predict(head="u1", among=[("user", "u2")])
    with pytest.warns(UserWarning, match="knows none of the 2 edges"):
        recommender.score(table.set_axis(list("abc"), axis=1), unknown="nan")


def test_the_relations_parameters_give_the_scores(model, recommender):
    def as_complex(row):
        real, imaginary = np.split(row.to_numpy(), 2)
        return real + 1j * imaginary

    one, two = (as_complex(row) for _, row in model.vectors(["n1", "n2"]).iterrows())
    for side, given, answer in (("tail", one, two), ("head", two, one)):
        expected = np.vdot(answer, given * as_complex(model.relations(side=side).loc["next"])).real
        assert model.score([("n1", "next", "n2")], side=side)[0] == pytest.approx(expected, abs=1e-4)
    assert recommender.relations().shape == (1, 0)


def test_paths_are_training_edges_in_words(graph, model, recommender):
    train = set(graph.edges().itertuples(index=False, name=None))
    head, relation, tail = min(train - {(t, r, h) for h, _, t in train for r in ("near", "next")})
    found = model.paths(tail, head)
    assert found.iloc[0].tolist() == [1, f"{tail} ←{relation}— {head}", [(head, relation, tail)]]
    assert len(found) == 5 and all(set(edges) <= train for edges in found["edges"])
    words = recommender.paths("Ann", "u3", k=99)["path"]
    assert words.str.fullmatch(r"Ann( — [^—]+)+ — u3").all() and words.str.contains(HOSTILE, regex=False).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.metrics("tset"), "no split 'tset'. Did you mean 'test'"),
        (lambda m: m.metrics(by="relations"), "Did you mean 'relation'"),
        (lambda m: m.metrics(k=0), "k=0 must be a whole number"),
        (lambda m: m.predict(head="n1", relation="near", exclude=["n2"]), "exclude= lists splits"),
        (lambda m: m.predict(head="n1", relation="near", exclude=False), "exclude= lists splits"),
        (lambda m: m.predict(head=["n1", "n2x"], relation="near"), "no entity named 'n2x'"),
        (lambda m: m.predict(head="n1", relation="near", among=["n2x"]), "no entity named 'n2x'"),
        (lambda m: m.predict(head=["n1", "n2"], relation=["near", "next"]), "once for each relation"),
        (lambda m: m.predict(head=m.data.edges(), relation="near"), "Pass one of its columns"),
        (lambda m: m.score([("n1", "near", "x")]), 'pass unknown="nan"'),
        (lambda m: m.score([("n1", "n2")], unknown="nan"), "Name the relation"),
        (lambda m: m.score([("n1", "near", "n2")], unknown="skip"), '"raise" or "nan"'),
        (lambda m: m.paths("n1", "n1"), "two different entities"),
    ],
)
def test_a_bad_question_says_what_to_do(model, call, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        call(model)
