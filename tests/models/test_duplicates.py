"""Copies are found in any kind of vectors, and dense data is not taken for copies."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import workbench as wb


def groups_of(model, threshold=None):
    found = model.duplicates(threshold)
    return {frozenset(map(int, names)) for names in found.groupby("group").groups.values()}


def true_groups(is_copy):
    groups = connected_components(is_copy)[1]
    return {frozenset(np.flatnonzero(groups == group)) for group in np.flatnonzero(np.bincount(groups) > 1)}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def arc(count):
    angles = np.linspace(0, 1, count)[:, None]
    return np.cos(angles) * normal(32, seed=1) + np.sin(angles) * normal(32, seed=2)


KINDS = {
    "spread": lambda: normal(600, 32),
    "pixels": lambda: load_digits().data[:600],
    "all at a small angle": lambda: 100 + normal(600, 32),
    "tight clusters": lambda: normal(6, 32, seed=1).repeat(100, axis=0) + 0.05 * normal(600, 32),
    "one dense cluster": lambda: np.vstack([normal(400, 32), normal(32, seed=1) + 0.05 * normal(200, 32, seed=2)]),
    "a path of small steps": lambda: np.vstack([normal(300, 32), arc(300)]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_planted_copies_are_found_and_nothing_else(kind):
    vectors = KINDS[kind]()
    gaps = np.sort(cdist(vectors[:3], vectors), axis=1)[:, 1:2]
    near = vectors[:3] + 0.1 * gaps * normal(3, vectors.shape[1], seed=3) / np.sqrt(vectors.shape[1])
    model = wb.read_vectors(np.vstack([vectors, near, vectors[[0, 599]]]))
    assert groups_of(model) == {frozenset(group) for group in ([0, 600, 603], [1, 601], [2, 602], [599, 604])}


def test_large_groups_come_first_and_zeros_are_no_copies():
    vectors = normal(200, 16)
    with pytest.warns(UserWarning, match="Only zeros"):
        model = wb.read_vectors(
            np.vstack([vectors, 2 * vectors[:1], vectors[5] + 1e-3 * normal(80, 16, seed=1), np.zeros((3, 16))])
        )
    found = model.duplicates()
    assert found.index.tolist() == [*map(str, [5, *range(201, 281), 0, 200])]
    assert found["group"].tolist() == [0] * 81 + [1] * 2
    assert groups_of(model, 1) == {frozenset([0, 200])}


def test_few_dimensions_give_few_copies_by_chance():
    assert len(wb.read_vectors(normal(2000, 3)).duplicates()) <= 10


@pytest.mark.parametrize("vectors", [np.ones((1, 3)), np.eye(2), np.eye(5)])
def test_no_copies_give_an_empty_table(vectors):
    found = wb.read_vectors(vectors).duplicates()
    assert (found.shape, found.index.name) == ((0, 1), "name")


@pytest.mark.parametrize("threshold", [0.5, 0.97, 0.99])
def test_a_threshold_joins_exactly_the_pairs_that_reach_it(threshold, monkeypatch):
    for name, value in {"CELL_SIZE": 50, "LARGEST_PART": 40, "HELD_BYTES": 100_000, "PAIRS_AT_ONCE": 5000}.items():
        monkeypatch.setattr(f"workbench.maps.worker.queries.pairs.{name}", value)
    vectors = load_digits().data[:900]
    assert groups_of(wb.read_vectors(vectors), threshold) == true_groups(
        1 - cdist(vectors, vectors, "cosine") >= threshold
    )


def test_a_model_of_distances_takes_minus_a_distance(graph):
    model = wb.train(graph, wb.Embedding(dim=4, epochs=1, comparator="l2")).result()
    nearest = model.neighbors(list(model.vectors().index), 1).set_index("query")["score"]
    threshold = np.mean(np.unique(nearest)[20:22])
    assert set(model.duplicates(threshold).index) == set(nearest.index[nearest >= threshold])
    with pytest.raises(wb.InputError, match=r"pass threshold=-0\.5"):
        model.duplicates(0.5)


@pytest.mark.parametrize("threshold", [95, 0, "0.9", float("nan"), True])
def test_a_threshold_that_is_no_cosine_is_refused(model, threshold):
    with pytest.raises(wb.WorkbenchError, match=r"threshold=.* must be a"):
        model.duplicates(threshold)
