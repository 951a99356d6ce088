"""Formats that declare themselves, written by their own libraries where there is one."""

import gzip
import random
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from edge_reading import answers, asked, attempt, rows_of, sizes, unasked

import workbench as wb
from workbench.graphs.worker.readers.formats import networks

pytestmark = pytest.mark.usefixtures("here")


def written(text, name="edges"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def lines(form):
    return lambda graph, path: written("".join(form.format(h, t, w) for h, t, w in graph.edges(data="weight")), path)


def under(start, form):
    return lambda graph, path: written(start(graph) + Path(lines(form)(graph, path)).read_text(), path)


# How to write it, and whether it holds weights and says that it is undirected.
WRITERS = {
    "graphml": (nx.write_graphml, True, True),
    "gexf": (nx.write_gexf, True, True),
    "gml": (nx.write_gml, True, True),
    "pajek": (nx.write_pajek, True, True),
    "edgelist": (nx.write_edgelist, True, False),
    "edgelist with commas": (lambda graph, path: nx.write_edgelist(graph, path, delimiter=","), True, False),
    "weighted edgelist": (nx.write_weighted_edgelist, True, False),
    "adjlist": (nx.write_adjlist, False, False),
    "multiline": (nx.write_multiline_adjlist, True, False),
    "konect": (under(lambda g: f"% {'a' * g.is_directed()}sym posweighted\n", "{} {}\t{} 1200000000\n"), True, True),
    "neo4j": (under(lambda g: ":START_ID;weight:float;:END_ID\n", "{0};{2};{1}\n"), True, False),
}


@pytest.mark.parametrize("is_directed", [True, False])
@pytest.mark.parametrize("name", WRITERS)
def test_a_random_graph_comes_back_whole(name, is_directed):
    (write, has_weights, tells_direction), rng = WRITERS[name], random.Random(name)
    network = nx.gnm_random_graph(30, 90, seed=rng, directed=is_directed)
    network = nx.relabel_nodes(network, lambda node: f"n{node}")
    nx.set_edge_attributes(network, {edge: rng.randint(1, 40) / 8 for edge in network.edges}, "weight")
    write(network, "plain")
    Path("packed").write_bytes(gzip.compress(Path("plain").read_bytes().replace(b"\n", b"\r\n")))
    graph = unasked(rng.choice(["plain", "packed"]))
    assert graph.directed == (is_directed or not tells_direction)
    ends = tuple if is_directed else frozenset
    expected = {(ends([h, t]), *[w] * has_weights) for h, t, w in network.edges(data="weight")}
    assert {(ends([h, t]), *w) for h, _, t, *w in rows_of(graph)} == expected
    assert graph.num_edges == {"train": 90}


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize("kind", ["square", "symmetric", "oblong"])
def test_matrix_market_as_scipy_writes_it(kind, is_dense):
    values = np.random.default_rng(0).integers(-4, 5, (12, 7 if kind == "oblong" else 12)).clip(0)
    values = values + values.T if kind == "symmetric" else values
    scipy.io.mmwrite("m.mtx", values if is_dense else scipy.sparse.coo_array(values), symmetry=None)
    graph, listed = unasked("m.mtx"), np.tril(values) if kind == "symmetric" else values
    assert rows_of(graph) == sorted((str(h + 1), "edge", str(t + 1), listed[h, t]) for h, t in np.argwhere(listed))
    assert (graph.directed, graph.num_entities) == (kind != "symmetric", 19 if kind == "oblong" else 12)


def test_matrices_in_memory():
    assert "2 rows → 3 columns" in repr(unasked(scipy.sparse.csr_array([[1, 0, 1], [0, 1, 0]])))
    frame = pd.DataFrame([[0, 2, 0], [0, 0, 1], [0, 0, 0]], list("abc"), list("abc"))
    for source in (frame, written(frame.to_csv(), "1.csv"), written(frame.to_csv(index_label="name"), "2.csv")):
        assert rows_of(unasked(source)) == [("a", "edge", "b", 2), ("b", "edge", "c", 1)]
    assert sizes(unasked(written('"a" "b" "c"\n"a" 0 1 0\n"b" 0 0 1\n"c" 0 0 0\n'))) == (3, 1, 2)  # from R


def test_pajek_with_several_sections_and_equal_labels():
    text = """*Network town
        *Vertices 5
        1 "New York" 0.1 0.2
        2 "twin"
        3 "twin"
        5 alone
        *Arcs :1 "road"
        1 2 3 c Blue
        *Edges :2 "rail"
        2 3
        *Arcslist
        4 1 2
    """
    graph = unasked(written(text))
    assert [row[:3] for row in rows_of(graph)] == [
        ("4", "edge", "New York"),
        ("4", "edge", "twin (2)"),
        ("New York", "road", "twin (2)"),
        ("twin (2)", "rail", "twin (3)"),
        ("twin (3)", "rail", "twin (2)"),
    ]
    assert (graph.num_entities, graph.directed) == (5, True)
    assert "line 3: '9' is not one of its 2" in attempt(written("*Vertices 2\n*Edges\n1 9\n"))[1][0]


def test_rdf_keeps_literals_and_blank_nodes_and_names_a_bad_line():
    triples = '<http://a> <http://p> "two words"@en .\n# a comment\n_:b <http://p> <http://a> <http://graph> .\n'
    assert rows_of(unasked(written(triples))) == [
        ("_:b", "http://p", "http://a"),
        ("http://a", "http://p", '"two words"@en'),
    ]
    assert sizes(unasked(written("@prefix : <http://x/> .\n:a :p :b, :c ;\n  :q :d .\n"))) == (4, 2, 3)
    assert "line 4" in attempt(written(triples + "<http://a> <http://p> .\n"))[1][0]


def test_gephi_says_which_edges_hold_both_ways():
    start = "Source,Target,Type,Id,Label\na,b,Undirected,0,\n"
    assert not unasked(written(start + "b,c,Undirected,1,\n")).directed
    assert [row[::2] for row in rows_of(unasked(written(start + "b,c,Directed,1,\n")))] == [
        ("a", "b"),
        ("b", "a"),
        ("b", "c"),
    ]


def test_each_neo4j_file_has_its_own_spaces_of_ids():
    written(":START_ID(Person),:END_ID(Person),:TYPE\n1,2,LIKES\n", "a.csv")
    written(":START_ID(Person),:END_ID(Post),:TYPE\n1,1,LIKES\n2,1,WROTE\n", "b.csv")
    graph = unasked("*.csv")
    assert [row[1] for row in rows_of(graph)] == ["LIKES", "LIKES (Person → Post)", "WROTE"]
    assert "2 Persons and 1 Post" in repr(graph)


def test_numbered_nodes_are_shown_with_their_names():
    network = nx.path_graph(4)
    nx.set_node_attributes(network, dict(enumerate(["ann", "bob", "cy", "di"])), "name")
    network.add_node(9, name="alone")
    nx.write_graphml(network, "g")
    graph = unasked("g")
    assert (graph.num_entities, sorted(graph.edges()["head_display_name"])) == (5, ["ann", "bob", "cy"])


def test_columns_still_choose_among_the_fields_of_any_format():
    path = written("<a> <p> <b> .\n<b> <p> <c> .\n")
    assert rows_of(unasked(path, columns=["head", "relation", "tail", None]))[0] == ("<a>", "<p>", "<b>")
    path = written("%%MatrixMarket matrix coordinate integer general\n3 3 1\n1 2 7\n")
    assert rows_of(unasked(path, columns=["head", "tail", "relation"])) == [("1", "7", "2")]


def test_a_file_that_is_read_whole_has_a_limit(monkeypatch):
    monkeypatch.setattr(networks, "MOST_BYTES", 500)
    for write, reader in ((nx.write_graphml, "read_graphml"), (nx.write_gml, "read_gml")):
        write(nx.path_graph(30), "large")
        with pytest.raises(wb.InputError, match=rf"over the limit.*networkx\.{reader}\(path\)"):
            wb.read_edges("large")
        assert sizes(unasked(getattr(nx, reader)("large"))) == (30, 1, 29)


def test_a_source_that_is_a_database_is_not_the_head():
    rows = "".join(f"d{i},g{i % 20},{'AB'[i % 2]}\n" for i in range(40))
    assert ("d0", "A", "g0") in rows_of(unasked(written("drug,target,source\n" + rows)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("digraph G {\n a -> b;\n}\n", "DOT"),
        ("<!DOCTYPE html>\n<p>a b\n", "web page"),
    ],
)
def test_other_kinds_of_text_are_named(text, words):
    graph, (error,) = attempt(written(text))
    assert (graph, words in error) == (None, True)


RING = [(f"n{i}", f"n{(i + 1) % 30}") for i in range(30)]
WORD_RING = [("a" + "n" * i, "a" + "n" * ((i + 1) % 30)) for i in range(30)]
# A file, words of the question, and the sizes that the first offer gives.
QUESTIONS = {
    "two delimiters": ("a;b,c\nd;e,f\n", "splits evenly", (4, 1, 2)),
    "adjacency list": ("1 2 3\n2 3\n3 4 1 2\n4 1 2 3 5\n5\n", "adjacency list", (5, 1, 10)),
    "padded adjacency list": ("1,2,3,\n2,3,,\n3,4,1,2\n4,1,2,3\n5,1,,\n", "adjacency list", (5, 1, 10)),
    "sif": ("a pp b c\nb pd c\nc pp a b d\nd pd a\ne pp a b c d\n", "SIF", (5, 2, 11)),
    "bare matrix": ("0 1 0 0 1\n0 0 1 0 0\n0 0 0 1 0\n0 0 0 0 1\n1 0 0 0 0\n", "adjacency matrix", (5, 1, 6)),
    "two-sided matrix": (",tea,jam,egg\nann,1,0,1\nbob,0,0,1\n", "adjacency matrix", (4, 1, 3)),
    "marked row": ("#python\ttags\tx\ny\ttags\tx\nz\ttags\tx\n", "comment=", (4, 1, 3)),
    "signs": ("source,target,weight\na,b,1\nb,c,-1\n", "negative", (3, 2, 2)),
    "header": ("shop,supplier\n" + "".join(f"{h},{t}\n" for h, t in WORD_RING), "header", (30, 1, 30)),
    "counts above": (
        "31 30\n" + "".join(f"{i} {i % 29 + 1}\n" for i in range(29)) + "29 1\n",
        "numbers of",
        (30, 1, 30),
    ),
    "two sides": ("".join(f"{i % 9} {i % 31}\n" for i in range(60)), "types=", (40, 1, 60)),
    "two weights": ("source,target,count,score\na,b,3,1\nb,c,4,2\n", "'count' its weight", (3, 1, 2)),
    "header and roles": (
        "wer,wen,was,wo\n" + "".join(f"{h},{t},{'xy'[i % 2]},{'uvw'[i % 3]}\n" for i, (h, t) in enumerate(WORD_RING)),
        "header=True",
        (30, 2, 30),
    ),
    "years": (
        "".join(f"{h},{t},{1990 + i % 20}\n" for i, (h, t) in enumerate(RING)),
        "column 3 its weight",
        (30, 1, 30),
    ),
}


@pytest.mark.parametrize("kind", QUESTIONS)
def test_every_offer_can_be_pasted_and_the_first_is_right(kind):
    text, words, expected = QUESTIONS[kind]
    question = asked(path := written(text))
    assert words in str(question)
    assert sizes(answers(question, path)[0]) == expected
