"""Neighbours of names and of vectors, one or many."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import workbench as wb

VECTORS = np.random.default_rng(0).normal(size=(60, 5)).astype(np.float32)


@pytest.fixture(scope="module")
def points():
    table = pd.DataFrame({"name": map(str, range(60)), "size": range(60), "score": ["low", "high"] * 30})
    return wb.read_vectors(VECTORS, metadata=table)


@pytest.fixture(scope="module")
def typed():
    edges = [(f"u{user}", "likes", f"f{(user * 3 + step) % 7}") for user in range(9) for step in range(3)]
    graph = wb.read_edges(edges, types={"likes": ("user", "film")})
    return wb.train(graph, wb.Embedding(dim=4, epochs=1, comparator="l2", holdout=0)).result()


@pytest.mark.parametrize("form", [np.array, list, tuple, pd.Series, np.ndarray.tolist])
def test_a_vector_finds_its_own_entity_first(points, form):
    found = points.neighbors(form(3 * VECTORS[7]), 4)
    assert list(found) == ["name", "score"] and found["score"][0] == pytest.approx(1)
    assert found["name"].tolist() == ["7", *points.neighbors("7", 3)["name"]]


@pytest.mark.parametrize("form", [np.array, list, np.ndarray.tolist, pd.DataFrame, sparse.csr_array])
def test_a_matrix_gets_exact_neighbours_across_blocks(points, form, monkeypatch):
    monkeypatch.setattr("workbench.models.worker.vectors.BLOCK_BYTES", 7 * 5 * 4)
    monkeypatch.setattr("workbench.models.worker.neighbors.SCORES_AT_ONCE", 40)
    new = np.random.default_rng(1).normal(size=(5, 5))
    found, distances = points.neighbors(form(new), 9), cdist(new, VECTORS, "cosine")
    assert found["query"].tolist() == np.repeat(range(5), 9).tolist()
    assert found["name"].astype(int).tolist() == distances.argsort(axis=1)[:, :9].ravel().tolist()
    np.testing.assert_allclose(found["score"], 1 - np.sort(distances)[:, :9].ravel(), atol=1e-5)


@pytest.mark.parametrize("names", [["0", "1"], ("0", "1"), [0, 1], range(2), pd.Index([0, 1]), np.array(["0", "1"])])
def test_two_names_are_two_queries(points, names):
    expected = pd.concat([points.neighbors(name, 3).assign(query=name) for name in "01"], ignore_index=True)
    pd.testing.assert_frame_equal(points.neighbors(names, 3), expected[["query", "name", "score"]])


def test_the_queries_of_a_table_are_its_index_and_no_query_gives_no_row(points):
    assert points.neighbors(points.vectors(["9", "4"]), 1)[["query", "name"]].values.tolist() == [
        ["9", "9"],
        ["4", "4"],
    ]
    assert points.neighbors([]).shape == points.neighbors(VECTORS[:0]).shape == (0, 3)


def test_neighbours_carry_their_metadata_and_the_users_labels(points):
    points.set_labels("seen", {"7": True})
    found = points.neighbors(VECTORS[[7, 7]], 2, metadata=True)
    assert list(found) == ["query", "name", "score", "size", "score (label)", "seen"]
    assert found["size"].tolist() == found["name"].astype(int).tolist()
    assert found["seen"].fillna(False).tolist() == [True, False] * 2


def test_each_name_looks_among_its_own_type_and_a_vector_among_all(typed):
    assert typed.neighbors(["film", "f1"]).equals(typed.neighbors("f1"))
    found = typed.neighbors(["u1", ("film", "f1")], 99)
    assert found.groupby("query", sort=False)["name"].agg(lambda names: "".join(names.str[0])).to_dict() == {
        "u1": "u" * 8,
        ("film", "f1"): "f" * 6,
    }
    vectors = typed.vectors()
    found = typed.neighbors(vectors.loc["film", "f1"], 99).set_index(["type", "name"])["score"]
    np.testing.assert_allclose(
        found, -np.linalg.norm(vectors.loc[found.index] - vectors.loc["film", "f1"], axis=1), atol=1e-6
    )
    assert len(found) == 16 and len(typed.neighbors(vectors.iloc[0], 99, type="film")) == 7


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.ones(4), "have 4 dimensions, and the model's have 5"),
        (np.array([0, 1]), "Names go in a list"),
        (np.eye(5) * [1, 1, 0, 1, 1], "in row 2 is all zeros"),
        (np.array([[1] * 5, [np.nan] * 5]), "Row 1 .* missing or infinite"),
        (np.ones((2, 5, 5)), r"shape \(2, 5, 5\)"),
        ([[1.0] * 5, [1.0] * 4], "equally many numbers"),
        (pd.DataFrame({"text": ["a"]}), "encoder first"),
        (["0", "sixty"], "no entity named 'sixty'"),
    ],
)
def test_what_is_no_query_says_why(points, given, message):
    with pytest.raises(wb.InputError, match=message):
        points.neighbors(given)
