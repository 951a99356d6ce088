"""An undirected graph with display names, after its import."""

import html
from itertools import product

import h5py
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import HOSTILE, data
from workbench.arrays.worker.rows import write_table
from workbench.families.embedding import defaults
from workbench.families.embedding.settings import MODELS, write_settings
from workbench.families.embedding.worker.evaluate.ranking import Ranker, rank_metrics
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.initialization import neutral_tables
from workbench.families.embedding.worker.train.validation import arrange_edges
from workbench.families.gnn.worker.sampling import adjacency_of, sample
from workbench.graphs.worker import pbg_writing
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph
from workbench.widgets import EmbeddingMap, Explorer

PEOPLE, CLUBS = [f"p{n}" for n in range(24)], [f"c{n}" for n in range(6)]
KNOWS = [(f"p{a}", "knows", f"p{b}") for a in range(24) for b in range(a % 3, a, 3)]  # three cliques
JOINS = [(f"p{a}", "joins", f"c{b}") for a in range(24) for b in range(a % 3, 6, 3)]
TEST = KNOWS[5::12] + JOINS[::12]
TRAIN = [edge for edge in KNOWS + JOINS if edge not in TEST] + [("p0", "knows", "p0")]
SHOWN = {"p0": "Ann", "p1": "Twin", "p2": "Twin", "p3": "p4", "p6": HOSTILE, "p7": "Chess", "c0": "Chess", "c1": "Go"}


@pytest.fixture(scope="module")
def graph():
    nodes = pd.DataFrame({"id": PEOPLE + CLUBS, "name": map(SHOWN.get, PEOPLE + CLUBS)})
    types = {"knows": ("person", "person"), "joins": ("person", "club")}
    return wb.read_edges(TRAIN, test=TEST, types=types, directed=False, partitions=2, nodes=nodes, display_name="name")


@pytest.fixture(scope="module")
def run(graph):
    return wb.train(graph, wb.Embedding(dim=8, epochs=5, seed=1, holdout=6), threads=1).wait()


@pytest.fixture(scope="module")
def model(run):
    return run.result()


def both_ways(edges):
    return {*edges, *((tail, relation, head) for head, relation, tail in edges if relation == "knows")}


def by_name(graph, blocks):
    names, edges = graph.names.to_pylist(), Edges.join(blocks)
    return sorted((names[h], graph.relation_names[r], names[t]) for h, r, t, _ in zip(*edges, strict=True))


@pytest.mark.parametrize(("holdout", "partitions"), [(0, 2), (6, 2), (6, 3)])
def test_edges_are_trained_both_ways_and_held_out_both_ways(graph, tmp_path, holdout, partitions):
    named = NamedGraph(graph.path)
    settings, cut = defaults.choose(wb.Embedding(holdout=holdout), named), named.cut_into(partitions)
    train, valid = arrange_edges(named, settings, cut, tmp_path / "own.h5", tmp_path / "held.h5")
    held = by_name(named, valid.blocks()) if holdout else []
    assert len(held) == holdout
    assert by_name(named, train.blocks()) == sorted(both_ways(TRAIN) - both_ways(held))
    for bucket in np.ndindex(partitions, partitions):
        edges = Edges.join(train.blocks(bucket))
        assert set(zip(cut.partitions_of(edges.head), cut.partitions_of(edges.tail), strict=True)) <= {bucket}


def test_an_edge_is_counted_once(graph, run, model):
    assert len(graph.edges()) == graph.num_edges["train"] == len(TRAIN)
    assert run.progress.work["done"] == run.progress.work["total"] == 5 * (len(TRAIN) - 6)
    assert model.evaluate()["count"] == len(TEST)


KINDS = [*({"model": name} for name in MODELS if name != "deepwalk"), {"operator": "linear"}]
OPTIONS = [{}, {"dynamic": False}, {"corrupt": "head"}]


@pytest.mark.parametrize(("kind", "options"), [*product(KINDS, OPTIONS), ({"model": "deepwalk"}, {})], ids=str)
def test_an_edge_has_one_score_whatever_the_parameters(graph, tmp_path, kind, options):
    named, rng = NamedGraph(graph.path), np.random.default_rng(0)
    write_settings(tmp_path, settings := defaults.choose(wb.Embedding(dim=4, **kind, **options), named))
    for name, table in {**neutral_tables(named, settings), "vectors": np.zeros((30, 4))}.items():
        write_table(tmp_path, name, rng.normal(size=table.shape))
    stored, edges = StoredModel(named, tmp_path), Edges.join(named.all_edges())
    scores, within = stored.scores(edges, "tail"), named.is_mirrored[edges.relation]
    turned = edges._replace(head=edges.tail, tail=edges.head).take(within)
    assert scores.std() > 0.1
    np.testing.assert_allclose(stored.scores(edges, "head"), scores, atol=1e-3)
    np.testing.assert_allclose(stored.scores(turned, "tail"), scores[within], atol=1e-3)


def test_neither_a_known_edges_reverse_nor_the_given_end_is_a_rival(model):
    known, ranks = both_ways(TRAIN + TEST) | {(name, "knows", name) for name in PEOPLE}, []
    for h, r, t in TEST:
        tails = PEOPLE if r == "knows" else CLUBS
        for side, rivals in (("tail", [(h, r, n) for n in tails]), ("head", [(n, r, t) for n in PEOPLE])):
            own, *others = model.score([(h, r, t), *(triple for triple in rivals if triple not in known)], side=side)
            ranks.append(1 + np.sum(others > own))
    assert model.evaluate()["mean_rank"] == pytest.approx(np.mean(ranks))
    turned = [(SHOWN[t] if t == "c1" else t, r, "Ann" if h == "p0" else h) for h, r, t in TEST]
    assert model.evaluate(data=turned) == pytest.approx({**model.evaluate(), "skipped": 0})


def test_other_edges_are_ranked_by_the_titles_of_their_ends():
    joins = pd.DataFrame([(h[1:], t[1:]) for h, _, t in JOINS], columns=["userId", "movieId"])
    model = wb.train(wb.read_edges(joins[6:]), wb.Embedding(dim=4, epochs=1), threads=1).result()
    straight = model.evaluate("train", data=joins[::5])
    assert straight["count"] > 5 and model.evaluate("train", data=joins[::5][["movieId", "userId"]]) == straight


def test_other_edges_that_the_model_has_trained_on_do_not_judge_it():
    ring, new = [(f"n{n}", f"n{(n + 1) % 40}") for n in range(40)], [("n0", "n9"), ("n5", "n20")]
    model = wb.train(wb.read_edges(ring, directed=False), wb.Embedding(dim=4, epochs=1), threads=1).result()
    mixed = model.evaluate(data=[*new, *ring[:3], *(edge[::-1] for edge in ring[3:7])])
    assert mixed == pytest.approx({**model.evaluate(data=new), "skipped": 7})
    for seen in (ring[:5], wb.read_edges(ring, directed=False, test=0.1)):
        with pytest.raises(wb.InputError, match=r'has trained on all of these edges.*split="train"'):
            model.evaluate(data=seen)
    assert model.evaluate(split="train", data=ring[:5])["count"] == 5


def test_either_end_may_be_given_as_either_and_nothing_predicts_itself(model):
    for name, relation in (("p0", "knows"), ("p9", "knows"), ("p9", "joins"), ("c0", "joins")):
        marked = model.predict(head=name, relation=relation, k=99, known=True)
        pd.testing.assert_frame_equal(marked, model.predict(tail=name, relation=relation, k=99, known=True))
        linked = {end for h, r, t in TRAIN + TEST if r == relation and name in (h, t) for end in (h, t)} - {name}
        assert set(marked.query("known")["name"]) == linked and name not in set(marked["name"])
        assert set(model.predict(tail=name, relation=relation, k=99)["name"]) == set(marked["name"]) - linked
        pairs = [(name, relation, other) for other in marked["name"]]
        for triples in (pairs, [triple[::-1] for triple in pairs]):
            np.testing.assert_allclose(model.score(triples), marked["score"], atol=1e-5)
    with pytest.raises(wb.InputError, match="no entity named 'p99'"):
        model.score([("c0", "joins", "p99")])


def test_pbg_gets_each_edge_both_ways_in_its_bucket(graph, tmp_path):
    pbg_writing.write_graph(named := NamedGraph(graph.path), tmp_path, dynamic=False)
    for split, expected in (("train", TRAIN), ("test", TEST)):
        blocks = []
        for path in (tmp_path / "edges" / split).iterdir():
            with h5py.File(path) as file:
                relations, ends = file["rel"][:], []
                for end, column, part in zip(("head", "tail"), ("lhs", "rhs"), path.stem.split("_")[1:], strict=True):
                    starts = np.array([named.partitioning.span(type_, int(part)).start for type_ in (0, 1)])
                    ends.append(starts[named.relation_types[end][relations]] + file[column][:])
            blocks.append(Edges.unweighted(ends[0], relations, ends[1]))
        assert by_name(named, blocks) == sorted(both_ways(expected))


def test_an_export_is_undirected_and_has_the_display_names(model, tmp_path):
    opened = wb.open_model(model.export(tmp_path / "model"))
    assert not opened.data.directed
    assert opened.predict(tail="Ann", relation="knows").equals(model.predict(head="p0", relation="knows"))


@pytest.mark.parametrize("directed", [False, True])
def test_a_networks_messages_go_both_ways(graph, directed):
    named = NamedGraph(graph.path)
    batch = sample(adjacency_of(named, directed), np.arange(30), [-1], [0])
    pairs = set(zip(*(named.names.take(end).to_pylist() for end in batch.edges), strict=True))
    assert pairs == {pair for h, _, t in TRAIN if h != t for pair in ((h, t), (t, h))}


def test_tables_show_display_names_beside_names(graph, model):
    near, edges = model.neighbors("Ann", 99), graph.edges()
    assert near.equals(model.neighbors("p0", 99)) and list(near) == ["name", "display_name", "score"]
    ends = (edges[[end, f"{end}_display_name"]] for end in ("head", "tail"))
    for table in (near, model.predict(head="Go", relation="joins", k=99), *ends):
        names, shown = table.iloc[:, 0], table.iloc[:, 1].fillna("")
        assert shown.any() and shown.tolist() == [SHOWN.get(name, "") for name in names]


def test_a_display_name_stands_for_its_entity_unless_a_name_does(graph, model):
    assert model.vectors(["Ann", "p4", ("club", "Chess"), "p3"]).index.tolist() == ["p0", "p4", "c0", "p3"]
    assert model.score([("Chess", "joins", "Chess")]) == model.score([("p7", "joins", "c0")])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Twin", "2 entities have the display name 'Twin'. Say which: 'p1' or 'p2'."),
        ("Chess", "Say which: 'c0' or 'p7'."),
        (["club", "Ann"], "'Ann' is of type 'person'"),
        ("ann", "Did you mean 'Ann'"),
        ("Twinn", "Did you mean 'Twin'"),
    ],
)
def test_a_display_name_that_settles_nothing_says_what_would(graph, name, message):
    with pytest.raises(wb.InputError, match=message):
        NamedGraph(graph.path).find([name])


def test_views_show_display_names_as_text_and_the_explorer_finds_them(run, model, monkeypatch):
    monkeypatch.setattr("workbench.maps.run_map.RunMap.keep_projecting", lambda source: None)
    explorer, map_ = Explorer(model), EmbeddingMap(run)
    try:
        explorer._search.value = "Ann"
        map_._plot.select(np.flatnonzero(map_._plot.shown.points["name"] == "p0"))
        assert explorer._entity.label == "Ann (p0) (person)" and "Likeliest links" in explorer._links.value
        assert map_.selection[["name", "display_name"]].to_numpy().tolist() == [["p0", "Ann"]]
        assert map_._plot.scene.menu(map_._plot.shown) == ["type", "degree", "partition"]
        assert any(HOSTILE in near["title"] for near in map_._plot.answer["neighbors"])
        for shown in (explorer._links, explorer._neighbors):
            assert html.escape(HOSTILE) in shown.value and HOSTILE not in shown.value
        explorer._search.value = "go"
        assert explorer._relation.label == "joins (8 known)"
        assert explorer._problem.value == map_._problem.value == ""
    finally:
        explorer.close()
        map_.close()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cora/edges.tsv", "ppi/edges.tsv.gz"])
def test_training_both_ways_ranks_an_undirected_graph_better(name):
    """Both models rank the same validation edges, from either end and among the same rivals."""
    figures = {}
    for directed in (True, False):
        graph = wb.read_edges(data(name), valid=0.05, directed=directed)
        model = wb.train(graph, wb.Embedding(seed=1), threads=1).result()
        judge = NamedGraph(graph.path)
        judge.manifest["directed"] = False
        ranker = Ranker(judge, Edges.join(judge.both_ways(judge.edge_file("valid").blocks())), judge.all_edges())
        figures[directed] = rank_metrics(ranker.ranks(StoredModel(NamedGraph(graph.path), model._files.folder), 1))[
            "mrr"
        ]
    print(f"validation MRR {figures[False]:.3f}, against {figures[True]:.3f} if read as directed")
    assert figures[False] > 1.2 * figures[True]
