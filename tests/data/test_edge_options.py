"""`directed=`, `types=` and `display_name=`, as the import applies them."""

import numpy as np
import pandas as pd
import pytest
from edge_reading import attempt, rows_of, sizes, unasked

from workbench.graphs.worker import undirected

pytestmark = pytest.mark.usefixtures("here")
NODES = pd.DataFrame({"id": list("abxy"), "kind": ["user", "user", "item", "item"], "name": list("ABXY")})


@pytest.mark.parametrize("at_once", [50, 10**6])
def test_an_undirected_edge_is_kept_once_in_one_split(at_once, monkeypatch):
    monkeypatch.setattr(undirected, "EDGES_AT_ONCE", at_once)
    pairs = np.random.default_rng(at_once).integers(20, size=(300, 2)).tolist()
    rows = [(f"n{h}", "rs"[(h + t + i) % 2], f"n{t}") for i, (h, t) in enumerate(pairs)]
    graph = unasked(rows, directed=False, valid=0.1, test=0.1)
    kept = [(frozenset([h, t]), r) for split in graph.num_edges for h, r, t in rows_of(graph, split)]
    assert len(kept) == len(set(kept))
    assert set(kept) == {(frozenset([h, t]), r) for h, r, t in rows}
    assert f"Merged {300 - len(kept)} rows" in repr(graph)


def test_an_undirected_test_edge_that_train_has_the_other_way_round_is_left_out():
    graph, (leak,) = attempt([("a", "b"), ("b", "c")], test=[("b", "a"), ("a", "c")], directed=False)
    assert (rows_of(graph, "test"), "Left out 1 of the 2 test edges" in leak) == ([("a", "edge", "c")], True)
    assert "each test edge is also" in attempt([("a", "b")], test=[("b", "a")], directed=False)[1][0]


def test_a_pair_of_types_serves_every_relation():
    graph = unasked([("1", "buys", "1"), ("2", "views", "1"), ("2", "buys", "2")], types=("user", "item"))
    assert sizes(graph) == (4, 2, 3)
    assert set(graph.edges()["tail_type"]) == {"item"}
    assert sizes(unasked(graph.edges())) == (4, 2, 3)  # its columns of types tell the two 1s apart


def test_a_column_gives_the_types_and_a_relation_for_each_pair_of_them():
    rows = [("a", "likes", "x"), ("y", "likes", "b"), ("a", "likes", "b")]
    graph = unasked(rows, nodes=NODES, types="kind")
    assert [row[1] for row in rows_of(graph)] == ["likes", "likes (user → user)", "likes (item → user)"]
    both_ways = unasked(rows[:2], nodes=NODES, types="kind", directed=False)
    assert rows_of(both_ways) == [("a", "likes", "x"), ("b", "likes", "y")]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"types": "kind"}, "Pass a table as nodes="),
        ({"types": "kinds", "nodes": NODES}, "Did you mean 'kind'"),
        ({"types": "kind", "nodes": NODES[1:]}, "such as 'a'"),
        ({"types": ("user",)}, "must be a pair"),
        ({"display_name": "Name", "nodes": NODES}, "Did you mean 'name'"),
        ({"directed": "no"}, "True or False"),
        ({"format": "graphmll"}, "Did you mean 'graphml'"),
        ({"types": ("user", "item"), "featurized": {"items": " "}}, "Did you mean 'item'"),
    ],
)
def test_an_option_that_cannot_apply_is_explained(options, words):
    graph, (error,) = attempt([("a", "x")], **options)
    assert (graph, words in error) == (None, True)
