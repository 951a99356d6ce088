"""Small files in the layouts that users have, and the real sets."""

import networkx
import pytest
from edge_reading import answers, asked, attempt, rows_of, sizes, unasked

from support import ROOT, data

pytestmark = pytest.mark.usefixtures("here")
CASES = ROOT / "tests" / "cases" / "edges"

# Entities, relations and edges; the first edge in the file; and what else the displayed sentence says.
KNOWN = {
    "head-tail-relation": ((50, 3, 90), ("depoloin", "binds", "DUFI1"), "directed"),
    "ratings-no-header": ((70, 1, 150), ("101", "edge", "B0FETEPA", 3), "weighted"),
    "student-course-grade": (
        (38, 1, 100),
        ("s001", "edge", "algebra", 91),
        "30 students → 8 courses, weighted by grade",
    ),
    "two-sides-same-numbers": ((50, 1, 100), ("1", "edge", "6"), "20 users → 30 items"),
    "konect-bipartite": ((32, 1, 70), ("1", "edge", "4"), "18 left nodes → 14 right nodes"),
    "neo4j-id-spaces": ((32, 2, 60), ("1", "ADVISES", "3"), "20 Persons → 12 Companies"),
    "header-drug-disease": ((54, 1, 60), ("bamodeol", "edge", "vezoteitis"), "drugs →"),
    "header-user-id-item-id": ((75, 1, 80), ("U11185C", "edge", "P0F187F"), "users →"),
    "mtx-symmetric": ((24, 1, 60), ("2", "edge", "1"), "60 undirected edges"),
    "mtx-integer-rectangular": ((48, 1, 120), ("1", "edge", "4", 325), "40 rows → 8 columns"),
    "mtx-one-percent-banner": ((24, 1, 60), ("1", "edge", "2", pytest.approx(0.832)), "60 directed edges"),
    "mtx-integer": ((24, 1, 60), ("1", "edge", "2", 6), "60 directed edges"),
    "mtx-one-percent-pattern": ((24, 1, 60), ("2", "edge", "1"), "60 undirected edges"),
    "ntriples-tabs": (
        (18, 3, 45),
        tuple(f"http://example.org/{n}" for n in ("id/dutugi", "p/near", "id/tikaso")),
        "18",
    ),
    "ntriples": ((18, 3, 45), tuple(f"http://example.org/{n}" for n in ("id/kisese", "p/near", "id/sezese")), "18"),
    "pajek-with-counts": ((20, 1, 50), ("gapafe", "edge", "bavezi"), "50 directed edges"),
    "pajek": ((20, 1, 50), ("lonime", "edge", "namige", 5), "weighted"),
    "gephi-type-and-label": ((20, 3, 50), ("povili", "shelters", "fusida", 1), "50 directed edges"),
    "openke-train2id": ((40, 4, 120), ("0", "2", "21"), "4 relations"),
    "networkx-edgelist-empty-data": ((24, 1, 60), ("0", "edge", "1"), "24 entities, in"),
    "networkx-edgelist-weights": ((24, 1, 60), ("0", "edge", "1", 0.25), "weighted"),
    "ratings-with-timestamp": ((50, 1, 100), ("1", "edge", "8", 4.5), "20 users → 30 movies, weighted by rating"),
    "timestamp-third-column": ((30, 1, 90), ("20", "edge", "21"), "30 entities, in"),
    "adjacency-list": ((20, 1, 60), ("1", "edge", "6"), "60 directed edges"),
    "adjacency-matrix": ((10, 1, 26), ("Kopoli", "edge", "Polapo"), "26 directed edges"),
    "sif-several-targets": ((20, 2, 48), ("DEPU0", "pd", "DAMI4"), "2 relations"),
    "graphml": ((12, 1, 30), ("tivapo", "edge", "pezovo"), "30 directed edges"),
    "gml": ((12, 1, 30), ("paluzu", "edge", "kapimo"), "30 directed edges"),
}


def file_of(case):
    return next((CASES / case).iterdir())


@pytest.mark.parametrize("case", KNOWN)
def test_a_file_that_leaves_no_doubt_is_read_with_no_question(case):
    expected, edge, sentence = KNOWN[case]
    graph = unasked(file_of(case))
    assert sizes(graph) == expected
    assert edge in rows_of(graph)
    assert sentence in repr(graph).splitlines()[1]
    assert graph.directed == ("undirected" not in sentence)
    assert "self-loop" not in repr(graph)


@pytest.mark.parametrize(
    ("case", "options", "words", "expected", "edge"),
    [
        ("primekg", {}, "'x_index'", (20, 3, 40), ("0", "protein_protein", "1")),
        ("ratings-double-colon", {}, "types=", (50, 1, 100), ("1", "edge", "6", 1)),
        ("ratings-double-colon", {"delimiter": "::"}, "types=", (50, 1, 100), ("1", "edge", "6", 1)),
        ("wrong-delimiter", {"delimiter": ","}, "separated by tabs", (15, 2, 35), ("pirare", "likes", "kamose")),
    ],
)
def test_the_first_offer_is_the_right_one(case, options, words, expected, edge):
    question = asked(file_of(case), **options)
    assert words in str(question).replace('"', "'")
    best = answers(question, file_of(case), **options)[0]
    assert (sizes(best), edge in rows_of(best)) == (expected, True)


def test_an_unclear_encoding_is_asked_about_with_a_name_as_each_reads_it():
    question = asked(file_of("cp1250"))
    assert "Plzeò" in question.offers[0].meaning
    graph = answers(question, file_of("cp1250"))[1]
    assert (graph.num_entities, {"Plzeň", "Přerov", "Mělník"} <= set(graph.edges()["head"])) == (12, True)
    graph, (error,) = attempt(file_of("utf8-one-stray-byte"))
    assert (graph, "line 41" in error, "encoding=" in error) == (None, True, True)
    graph, (error,) = attempt(file_of("utf8-one-stray-byte"), encoding="utf-8")
    assert (graph, "line 41" in error) == (None, True)


def test_names_that_look_the_same_are_one_entity():
    graph, (warning,) = attempt(file_of("non-breaking-spaces"))
    assert graph.num_entities == 16
    assert "4 names twice" in warning
    assert "non-breaking space" in warning
    for one, other in (("é", "e\u0301"), ("ann", "ann\u200b")):
        assert f"such as {one!r}" in attempt([(one, "x"), ("x", other)])[1][0]


def test_a_relation_with_no_training_edge_is_noted():
    graph = unasked(CASES / "relation-only-in-test/train.tsv", test=CASES / "relation-only-in-test/test.tsv")
    assert "Of the 10 test edges, 4 have a relation that has no training edge: 'made_from'." in graph.notes


def test_a_networkx_graph_says_whether_it_is_directed():
    friends = networkx.read_edgelist(file_of("networkx-undirected"))
    assert (sizes(graph := unasked(friends)), graph.directed) == ((20, 1, 45), False)
    assert unasked(friends, directed=True).directed
    assert sizes(unasked(friends.to_directed())) == (20, 1, 90)


def test_sequences_are_sent_to_their_own_reader():
    graph, (error,) = attempt(file_of("fasta-as-edges"))
    assert not graph
    assert "FASTA" in error
    assert "wb.read_sequences" in error


REAL = {
    "fb15k-237/valid.tsv.gz": (9809, 223, 17_535),
    "wn18rr/train.tsv.gz": (40_559, 11, 86_835),
    "umls/test.tsv": (131, 36, 661),
    "wordnet-nouns/edges.tsv.gz": (50_079, 10, 71_672),
    "hetionet-sample/edges.sif.gz": (26_574, 24, 99_676),
    "cora/edges.tsv": (2708, 1, 5278),
    "blogcatalog/edges.tsv.gz": (10_312, 1, 333_983),
    "ppi/edges.tsv.gz": (3852, 1, 38_705),
    "snap/wiki-Vote.txt": (7115, 1, 103_689),
    "snap/email-Eu-core.txt": (1005, 1, 25_571),
}


@pytest.mark.parametrize("name", REAL)
def test_real_sets_raise_no_question(name):
    assert sizes(unasked(data(name))) == REAL[name]


def test_the_first_offer_for_lastfm_keeps_users_and_artists_apart():
    splits = {"train": data("lastfm/train.tsv.gz"), "test": data("lastfm/test.tsv.gz")}
    best = asked(**splits).offers[0]
    assert best.arguments == {"types": ("user", "item")}
    assert best.meaning.startswith("column 1 is a user, column 2 an item, column 3 a rating")
    assert asked(**splits, columns=["head", "tail", "weight"]).offers[0] == best
    graph = unasked(splits["train"], types=("user", "artist"))
    assert "1,878 users → 4,476 artists, weighted" in repr(graph)


def test_hetionet_takes_its_types_from_a_column():
    nodes = data("hetionet-sample/nodes.tsv.gz")
    graph = unasked(data("hetionet-sample/edges.sif.gz"), nodes=nodes, types="kind", display_name="name")
    assert "47,031 entities of 11 types, in 99,676 directed edges of 24 relations" in repr(graph)
    treats = graph.edges().query("relation == 'CtD'")
    assert set(zip(treats["head_type"], treats["tail_type"], strict=True)) == {("Compound", "Disease")}
