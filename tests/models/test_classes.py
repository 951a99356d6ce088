"""Wrong labels come first, and new points get a known label or none."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb

CENTRES = 2 * np.random.default_rng(0).normal(size=(8, 24))


def around(kinds, seed=0):
    return CENTRES[kinds] + np.random.default_rng(seed + 1).normal(size=(len(kinds), 24))


def read(vectors, **columns):
    return wb.read_vectors(
        vectors, metadata=pd.DataFrame({"name": [f"p{row}" for row in range(len(vectors))], **columns})
    )


KINDS = np.arange(150) % 3


@pytest.fixture(scope="module")
def known():
    return read(
        around(KINDS),
        kind=np.array(["cat", "dog", "owl"])[KINDS],
        number=10 * KINDS,
        is_cat=KINDS == 0,
        rating=KINDS / 2,
        serial=range(150),
        weight=np.arange(150) // 3 / 7,
        same="pet",
        empty=np.nan,
    )


@pytest.mark.parametrize("most_learnt", [20_000, 60])
def test_wrong_labels_come_first_with_the_right_one_suggested(most_learnt, monkeypatch):
    monkeypatch.setattr("workbench.maps.worker.queries.classes.MOST_LEARNT", most_learnt)
    labels = pd.array(KINDS, "Int64")
    labels[[3, 40, 77]], labels[[5, 6]] = [1, 2, 0], None
    found = read(around(KINDS), kind=labels).suspects("kind")
    assert list(found) == ["label", "suggested", "score"] and len(found) == 148
    assert found["score"].is_monotonic_decreasing and found["score"].iloc[2] > 0.9 > 0.5 > found["score"].iloc[3]
    wrong = found.query("label != suggested").sort_index()
    assert wrong[["label", "suggested"]].T.to_dict("list") == {"p3": [1, 0], "p40": [2, 1], "p77": [0, 2]}


def test_a_rare_class_is_no_suspect_unless_it_lies_within_another():
    kinds = [*KINDS, 3, 3, 3, 4, 4, 5, 0]
    found = read(around(kinds), kind=[*map(str, kinds[:-1]), "typo"]).suspects("kind")
    assert found.query("label != suggested")["suggested"].to_dict() == {"p156": "0"}
    assert found.index[0] == "p156"


def test_the_users_labels_count_and_zero_vectors_do_not():
    with pytest.warns(UserWarning, match="Only zeros"):
        model = read(np.vstack([around(KINDS), np.zeros(24)]))
    model.set_labels("mine", {f"p{row}": "abc"[row % 3] for row in [*range(12), 150]} | {"p12": "b"})
    found = model.suspects("mine")
    assert (len(found), found.index[0], found["suggested"].iloc[0]) == (13, "p12", "a")
    labels = model.classify(model, "mine")["label"]
    assert labels.index.equals(model.metadata.index) and pd.isna(labels["p150"])
    assert (labels[:150] == np.array(list("abc"))[KINDS]).mean() >= 0.9


@pytest.mark.parametrize(
    ("column", "expected"),
    [("kind", ["owl", "cat"]), ("number", [20, 0]), ("is_cat", [False, True]), ("rating", [1, 0])],
)
def test_labels_keep_their_type_and_what_is_like_nothing_gets_none(known, column, expected):
    found = known.classify(pd.DataFrame(around([2, 0, 5], 1), list("xyz")), column)
    assert found.index.tolist() == list("xyz") and found["label"].dtype.kind == known.metadata[column].dtype.kind
    assert found["label"][:2].tolist() == expected and pd.isna(found["label"]["z"])
    assert found["confidence"][:2].min() > 0.9 and found["confidence"]["z"] == 0


def test_a_new_kind_close_to_a_known_one_shows_as_a_group(known):
    step = np.random.default_rng(9).normal(size=24)
    new = np.vstack([around(KINDS, 1), around([0] * 50, 2) + 5 * step / np.linalg.norm(step)])
    labels = known.classify(new, "number")["label"]
    assert labels[150:].isna().mean() >= 0.8 and (labels[:150].fillna(-1) == 10 * KINDS).mean() >= 0.9


@pytest.mark.parametrize(
    "new",
    [around([1] * 1000, 1), around([1] * 4, 1).repeat(40, axis=0), around(KINDS)[1::3], around([1], 1)[0]],
    ids=["many of one class", "copies of each other", "the labelled points", "one vector"],
)
def test_known_points_are_known_in_any_company(known, new):
    assert (known.classify(new, "kind")["label"] == "dog").mean() >= 0.95


def test_points_of_another_space_are_unknown(known):
    noise = wb.read_vectors(np.random.default_rng(1).normal(size=(200, 24)))
    assert known.classify(noise, "kind")["label"].isna().mean() > 0.95
    assert known.classify(np.zeros((0, 24)), "kind").shape == (0, 2)


@pytest.mark.parametrize("vectors", [np.ones((6, 3)), np.eye(2).repeat(3, axis=0), np.eye(6)])
def test_few_or_identical_vectors_get_an_answer(vectors):
    model = read(vectors, kind=list("aaabbb"))
    assert model.suspects("kind")["score"].between(0, 1).all()
    assert model.classify(vectors, "kind")["label"].notna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.suspects("kinds"), "Did you mean 'kind'"),
        (lambda m: m.suspects(KINDS), "model.set_labels"),
        (lambda m: m.suspects("serial"), "150 values for 150 entities"),
        (lambda m: m.suspects("weight"), "holds measurements"),
        (lambda m: m.suspects("same"), "are the same"),
        (lambda m: m.classify(m, "empty"), "No entity has a value"),
        (lambda m: m.classify(np.ones((2, 5)), "kind"), "have 5 dimensions, and the model's have 24"),
        (lambda m: m.classify(wb.read_vectors(np.eye(5)), "kind"), "have 5 dimensions"),
        (lambda m: m.classify(["a cat"], "kind"), "encoder first"),
    ],
)
def test_what_cannot_be_classified_says_why(known, call, message):
    with pytest.raises(wb.InputError, match=message):
        call(known)


def test_a_model_that_was_trained_apart_is_refused(graph, home):
    model = wb.train(graph, wb.Embedding(dim=8, epochs=1)).result()
    model.set_labels("half", {f"n{number}": number < 60 for number in range(120)})
    with pytest.raises(wb.InputError, match=r"trained apart.*freeze=True"):
        model.classify(wb.train(graph, wb.Embedding(dim=8, epochs=1, seed=1)).result(), "half")
    grown = wb.read_edges([*graph.edges().itertuples(index=False, name=None), ("new", "near", "n1")])
    frozen = wb.train(grown, wb.Embedding(dim=8, epochs=1), init=model, freeze=True).result()
    assert model.classify(frozen, "half").index.equals(frozen.vectors().index)
