"""Nothing in a validation or test split gives itself away, whether the split is made or given."""

import re
from itertools import combinations

import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from edge_reading import attempt, rows_of, unasked

import workbench as wb
from support import data, read_splits
from workbench.graphs.worker import leakage, spill, undirected
from workbench.jobs import tasks

pytestmark = pytest.mark.usefixtures("here")
TYPED = ["head", "relation", "tail", "head_type", "tail_type"]


@pytest.fixture(params=["whole", "in pieces"])
def pieces(request, monkeypatch):
    """As a large import goes: in many blocks and passes."""
    if request.param == "in pieces":
        monkeypatch.setattr(spill, "BLOCK_EDGES", 37)
        monkeypatch.setattr(leakage, "EDGES_AT_ONCE", 50)
        monkeypatch.setattr(undirected, "EDGES_AT_ONCE", 100)


def random_pairs(count, nodes=60, seed=0):
    possible = list(combinations((f"n{n}" for n in range(nodes)), 2))
    return [possible[index] for index in np.random.default_rng(seed).choice(len(possible), count, replace=False)]


def both_ways(pairs):
    rows = [*pairs, *((tail, head) for head, tail in pairs)]
    return [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]


def pairs_of(graph, split):
    edges = graph.edges(split)
    ends = (zip(edges.get(f"{end}_type", edges[end]), edges[end], strict=True) for end in ("head", "tail"))
    return set(map(frozenset, zip(*ends, strict=True)))


def shared_pairs(graph):
    splits = [pairs_of(graph, split) for split in graph.num_edges]
    return {pair for first, second in combinations(splits, 2) for pair in first & second}


def random_graph(rng):
    """Rows with types, loops, copies, reverses, inverse relations and a few rare relations, and the table of types."""
    nodes = int(rng.integers(15, 40))
    kinds = [f"type{kind}" for kind in rng.integers(rng.integers(1, 4), size=nodes)]
    triples = []
    for head, tail in rng.integers(nodes, size=(rng.integers(100, 200), 2)).tolist():
        relation = f"r{rng.integers(3)}"
        echoes = [(head, relation, tail), (tail, relation, head), (tail, f"inverse_{relation}", head)]
        triples += [echoes[0], *(echo for echo in echoes if rng.random() < 0.4)]
        if rng.random() < 0.08:
            triples.append((head, f"rare{len(triples)}", tail))
    rows = pd.DataFrame([(f"n{h}", r, f"n{t}", kinds[h], kinds[t]) for h, r, t in triples], columns=TYPED)
    return rows.sample(frac=1, random_state=rng), pd.DataFrame({"id": [f"n{n}" for n in range(nodes)], "kind": kinds})


@pytest.mark.parametrize("seed", range(12))
def test_no_pair_of_entities_is_in_two_splits(seed, pieces):
    rows, nodes = random_graph(np.random.default_rng(seed))
    options = {"directed": bool(seed % 2), "partitions": 1 + seed // 6, "valid": 0.1, "test": 0.15}
    if seed % 3 == 0:
        graph, _ = attempt(rows, **options)
    elif seed % 3 == 1:
        graph, _ = attempt(rows[TYPED[:3]], nodes=nodes, types="kind", **options)
    else:
        graph, _ = attempt(rows[TYPED[:3]], **options)
    assert not shared_pairs(graph)

    def edge(head, relation, tail):
        ends = (head, tail) if graph.directed else sorted((head, tail))
        return relation.partition(" (")[0], *ends

    listed = [edge(*row) for row in rows[TYPED[:3]].to_numpy()]
    stored = [edge(*row) for split in graph.num_edges for row in rows_of(graph, split)]
    assert sorted(stored) == sorted(listed if graph.directed else set(listed))
    train = graph.edges()
    assert {*train["head"], *train["tail"]} == {*rows["head"], *rows["tail"]}
    assert train["relation"].nunique() == graph.num_relations
    assert graph.num_edges["test"] == pytest.approx(0.15 * len(stored), abs=2)


@pytest.mark.parametrize(("given", "made"), [("valid", "test"), ("test", "valid")])
def test_a_share_takes_no_pair_that_a_given_split_has(given, made):
    pairs = random_pairs(400)
    inverses = [(tail, "child_of", head) for head, tail in pairs[:150]]
    graph = unasked([(head, "parent_of", tail) for head, tail in pairs], **{given: inverses, made: 0.2})
    assert graph.num_edges == {"train": 320, given: 150, made: 80}
    assert not pairs_of(graph, made) & (pairs_of(graph, given) | pairs_of(graph, "train"))


def test_a_pair_with_very_many_edges_does_not_swamp_a_share():
    pairs = random_pairs(300)
    graph = unasked(pairs + 100 * pairs[:20], valid=0.02, test=0.02)
    assert graph.num_edges == {"train": 2208, "valid": 46, "test": 46}


@pytest.mark.parametrize(
    "rows",
    [
        [(h, f"r{n}", t) for h, t in random_pairs(10, nodes=5) for n in range(60)],
        [*((h, "r", t) for h, t in random_pairs(20, nodes=8)), *((f"leaf{n}", "r", "n0") for n in range(3000))],
    ],
    ids=["few pairs", "few to spare"],
)
def test_a_share_that_cannot_nearly_be_met_is_an_error_whose_remedy_works(rows):
    graph, (error,) = attempt(rows, valid=0.02, test=0.02)
    shares = re.search(r"Pass valid=([\d.]+), test=([\d.]+),", error)
    assert graph is None
    assert not shared_pairs(unasked(rows, valid=float(shares[1]), test=float(shares[2])))


def test_a_graph_with_no_pair_to_spare_is_an_error():
    rows = [(hub, relation, f"n{n}") for n in range(20) for hub, relation in (("hub", "likes"), ("hub", "knows"))]
    assert "No edge can be held out for test=0.2" in attempt(rows, test=0.2)[1][0]


def test_given_edges_that_an_earlier_split_has_are_left_out_and_counted(pieces):
    rows = [(head, "rs"[n % 2], tail) for n, (head, tail) in enumerate(random_pairs(400))]
    graph, said = attempt(rows[:300], valid=rows[290:350], test=rows[:20] + rows[345:])
    assert [rows_of(graph, split) for split in graph.num_edges] == [
        sorted(part) for part in (rows[:300], rows[300:350], rows[350:])
    ]
    assert said == [
        "Left out 10 of the 60 valid edges: train has them.",
        "Left out 25 of the 75 test edges: train or valid has them.",
    ]


def test_a_test_file_that_train_takes_in_is_an_error(tmp_path):
    pairs = random_pairs(100)
    for name, part in (("train", pairs[:90]), ("test", pairs[90:])):
        pd.DataFrame(part, columns=["source", "target"]).to_csv(tmp_path / f"{name}.csv", index=False)
    graph, (error,) = attempt("*.csv", test="test.csv")
    assert graph is None and "No test edge is left" in error and "test=0.1" in error


@pytest.mark.parametrize("typed", [False, True])
def test_reverses_across_given_splits_are_left_out_if_the_graph_is_listed_both_ways(typed, pieces):
    kind = {f"n{n}": ("drug", "gene")[n % 2] for n in range(60)}
    rows = pd.DataFrame([(h, "binds", t, kind[h], kind[t]) for h, t in both_ways(random_pairs(300))], columns=TYPED)
    rows = rows if typed else rows[["head", "tail"]]
    given = {"valid": rows[:100], "test": rows[100:200]}
    graph, said = attempt(rows[200:], **given)
    assert not shared_pairs(graph)
    earlier = set(map(frozenset, rows.drop(index=range(100, 200))[["head", "tail"]].to_numpy()))
    honest = sum(frozenset(pair) not in earlier for pair in given["test"][["head", "tail"]].to_numpy())
    assert graph.num_edges["test"] == honest
    assert f"Left out {100 - honest} of the 100 test edges" in repr(graph) and "directed=False" in repr(graph)
    assert "directed=True" in said[-1]
    as_undirected, as_directed = (attempt(rows[200:], directed=directed, **given)[0] for directed in (False, True))
    assert not shared_pairs(as_undirected) and as_undirected.num_edges["test"] == honest // 2
    assert as_directed.num_edges == {"train": 400, "valid": 100, "test": 100}


def test_a_directed_networkx_graph_does_not_settle_what_a_reverse_is():
    rows = both_ways(random_pairs(100))
    assert not shared_pairs(attempt(nx.DiGraph(rows[60:]), test=nx.DiGraph(rows[:60]))[0])


def test_a_directed_graph_keeps_the_few_reverses_that_its_given_splits_have():
    pairs = random_pairs(200)
    graph = unasked(pairs[30:], test=pairs[:30] + [(tail, head) for head, tail in pairs[30:40]])
    assert graph.num_edges["test"] == 40
    assert "Of the test edges, 10 (25%) are between entities that a training edge joins" in repr(graph)


def test_published_splits_stay_as_they_are_and_say_what_training_joins():
    graph = read_splits("umls")
    assert graph.num_edges == {"train": 5216, "valid": 652, "test": 661}
    trained = pairs_of(graph, "train")
    joined = sum(frozenset([(h, h), (t, t)]) in trained for h, _, t in rows_of(graph, "test"))
    assert f"Of the test edges, {joined} ({joined / 661:.0%})" in repr(graph)
    plays = unasked(data("lastfm/train.tsv.gz"), test=data("lastfm/test.tsv.gz"), types=("user", "artist"))
    assert plays.num_edges == {"train": 42_135, "test": 10_533}


def test_pbg_folders_lose_their_leaked_edges_and_non_edges_too(monkeypatch):
    monkeypatch.setattr(tasks, "finish", lambda *_: None)  # the export runs in this process too
    rows = [(head, tail, 0.5) for head, tail in both_ways(random_pairs(200))]
    folder = unasked(rows[150:], test=rows[:150], directed=True).export("graph")
    with h5py.File(folder / "edges" / "train" / "edges_0_0.h5", "a") as bucket:
        bucket["weight"][:5] = 0
    with pytest.warns(UserWarning, match="test edges: train has their reverses"):
        graph = wb.read_pbg(folder)
    assert graph.num_edges["train"] == 245 and not shared_pairs(graph)
    with pytest.raises(wb.InputError, match="No test edge is left"):
        wb.read_pbg(
            folder, train=[folder / "edges" / "train", folder / "edges" / "test"], test=folder / "edges" / "test"
        )


@pytest.mark.parametrize("directed", [True, False])
def test_rows_of_weight_zero_are_no_edges(directed, pieces):
    rows = pd.DataFrame(random_pairs(400), columns=["source", "target"]).assign(weight=np.arange(400) % 2)
    rows.loc[400] = "n0", "lonely", 0
    graph = unasked(rows[40:], valid=rows[:40], test=0.2, directed=directed)
    assert graph.num_edges == {"train": 144, "valid": 20, "test": 36}
    assert all(graph.edges(split)["weight"].all() for split in graph.num_edges)
    assert graph.num_entities == 61 and "Left out 181 train rows of weight 0" in repr(graph)
    assert "Every test row has the weight 0" in attempt(rows[1::2], test=rows[::2], directed=directed)[1][0]


def test_deepgnn_edges_of_weight_zero_are_no_edges(tmp_path):
    (tmp_path / "graph.csv").write_text("0,-1,0,1\n0,0,1,0\n0,0,2,1\n1,-1,0,1\n2,-1,0,1\n")
    assert rows_of(wb.read_deepgnn("graph.csv")) == [("0", "0", "2", 1)]


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        ([("a", "b", 1), ("a", "b", 50)], 51),
        ([("a", "b", 1), ("b", "a", 50)], 51),
        ([("a", "b", 3), ("a", "b", 3)], 6),
        ([("a", "b", 3), ("b", "a", 3)], 3),
        ([("a", "b", 1), ("b", "a", 50), ("b", "a", 1), ("a", "b", 50)], 51),
        ([("a", "b", 0), ("a", "b", 2)], 2),
    ],
)
def test_undirected_copies_add_up_unless_they_are_one_edge_listed_both_ways(rows, total):
    table = pd.DataFrame([*rows, ("b", "c", 7)], columns=["head", "tail", "weight"])
    expected = [("a", "edge", "b", total), ("b", "edge", "c", 7)]
    assert rows_of(unasked(table, directed=False)) == expected
    kinds = {"a": "drug", "b": "gene", "c": "drug"}
    typed = table.assign(head_type=table["head"].map(kinds), tail_type=table["tail"].map(kinds))
    assert rows_of(unasked(typed, directed=False))[0] == expected[0]


def test_parallel_edges_keep_their_weight_and_a_test_copy_adds_none(pieces):
    multigraph, pairs = nx.MultiGraph(), random_pairs(300)
    multigraph.add_weighted_edges_from((*pair, weight) for n, pair in enumerate(pairs) for weight in (1, 1, n + 2))
    test = pd.DataFrame([(*pairs[0], 9), ("n0", "new", 9)], columns=["head", "tail", "weight"])
    graph, _ = attempt(multigraph, test=test)
    weights = {frozenset([head, tail]): weight for head, _, tail, weight in rows_of(graph)}
    assert weights == {frozenset(pair): n + 4 for n, pair in enumerate(pairs)}
    assert rows_of(graph, "test") == [("n0", "edge", "new", 9)]
