"""Matrices, XML and JSON as edges: their numbering, direction, totals, declared counts and limits."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from edge_reading import answers, asked, rows_of, sizes, unasked
from scipy import io, sparse

import workbench as wb
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers.features import open_features

pytestmark = pytest.mark.usefixtures("here")
BANNER = "%%MatrixMarket matrix coordinate pattern general\n"
GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}<graph edgedefault="directed">{}</graph></graphml>'
RDF = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:x="http://x/">{}</rdf:RDF>'


def written(text, name="edges", encoding="utf-8"):
    Path(name).write_text(text, encoding)
    return name


def labels(graph, column):
    named = NamedGraph(graph.path)
    return {node["name"]: node[column] for node in named.describe(np.arange(named.num_entities)).to_pylist()}


@pytest.fixture
def path_of_three():
    """Rows 1, 2 and 3 are joined, and row 4 has no entries."""
    return written(BANNER + "4 4 2\n1 2\n2 3\n")


@pytest.mark.parametrize("first", [0, 1])
def test_matrix_market_is_numbered_as_its_node_table_is(path_of_three, first):
    nodes = pd.DataFrame({"id": np.arange(4) + first, "label": list("abcd")})[::-1]
    graph = unasked(path_of_three, nodes=nodes)
    label = labels(graph, "label")
    assert [label[head] + label[tail] for head, _, tail in rows_of(graph)] == ["ab", "bc"]
    assert graph.num_entities == 4


@pytest.mark.parametrize("first", [0, 1])
def test_matrix_market_is_numbered_as_its_features_are(path_of_three, first):
    features = pd.DataFrame({"id": np.arange(4) + first, "x": [0.5, 1.5, 2.5, 3.5]})[::-1]
    graph = unasked(path_of_three, features=features)
    named = NamedGraph(graph.path)
    x = dict(zip(labels(graph, "name"), open_features(named.features_folder, 1)[:, 0], strict=True))
    assert [(x[head], x[tail]) for head, _, tail in rows_of(graph)] == [(0.5, 1.5), (1.5, 2.5)]


def test_an_array_of_features_follows_the_rows_of_the_matrix(path_of_three):
    graph = unasked(path_of_three, features=np.arange(1.0, 5).reshape(4, 1))
    features = open_features(NamedGraph(graph.path).features_folder, 1)
    assert list(map(float, labels(graph, "name"))) == features[:, 0].tolist()


def test_matrix_market_asks_if_a_node_table_may_count_from_0_or_1(path_of_three):
    nodes = pd.DataFrame({"id": [1, 2, 3], "label": list("abc")})
    from_1, from_0 = answers(asked(path_of_three, nodes=nodes), path_of_three, nodes=nodes)
    assert (rows_of(from_1)[0], rows_of(from_0)[0]) == (("1", "edge", "2"), ("0", "edge", "1"))


def test_declared_nodes_are_kept_without_edges(path_of_three):
    assert unasked(path_of_three).num_entities == 4
    assert "3 rows → 5 columns" in repr(unasked(written(BANNER + "3 5 1\n1 2\n")))
    assert unasked(written("p sp 4 1\na 1 2 7\n")).num_entities == 4
    assert unasked(written("*Vertices 4\n*Arcs\n1 2\n")).num_entities == 4


@pytest.mark.parametrize(
    "text",
    [
        BANNER + "3 3 4\n1 2\n2 3\n",
        "%%MatrixMarket matrix array real general\n2 2\n0\n1\n",
        "4\n0 1 0\n1 2 1\n",
        "% asym unweighted\n% 4 3 3\n1 2\n2 3\n",
        "p sp 3 4\na 1 2 1\na 2 3 1\n",
        "*Vertices 3\n*Arcs 4\n1 2\n2 3\n",
        "*Vertices 3\n*Matrix\n0 1 0\n0 0 1\n",
        GRAPHML.format("", '<edge source="a" target="b"/>')[:-10],
        RDF.format('<x:A rdf:about="http://a"/>')[:-10],
        '{"nodes": [{"id": 1}, {"id": 2}], "links": [{"source": 1, "target": 2}',
    ],
)
def test_a_truncated_file_is_refused(text):
    with pytest.raises(wb.InputError, match=r"truncated|cut short"):
        wb.read_edges(written(text))


@pytest.mark.parametrize(
    "text",
    [BANNER + "{0} {0} 1\n1 2\n", BANNER + "2 {0} 1\n1 2\n", "p sp {0} 1\na 1 2\n", "*Vertices {0}\n*Arcs\n1 2\n"],
)
def test_a_small_file_cannot_declare_billions_of_nodes(text):
    with pytest.raises(wb.InputError, match="2,000,000,000"):
        wb.read_edges(written(text.format(2 * 10**9)))


@pytest.mark.parametrize("is_directed", [False, True])
def test_a_matrix_is_undirected_if_it_is_symmetric(is_directed):
    network = nx.gnm_random_graph(12, 30, seed=0, directed=is_directed)
    frame = nx.to_pandas_adjacency(network, dtype=int)
    io.mmwrite("general.mtx", sparse.coo_array(frame.to_numpy()), symmetry="general")
    cells = frame.to_csv(sep=" ", header=False, index=False)
    for graph in (
        unasked("general.mtx"),
        unasked(written(frame.to_csv())),
        unasked(written(cells), format="matrix"),
        unasked(written(f"*Vertices 12\n*Matrix\n{cells}")),
    ):
        assert (graph.directed, sizes(graph)) == (is_directed, (12, 1, 30))


@pytest.mark.parametrize("kept", [np.s_[:, :], np.s_[:-1, :], np.s_[:, :-1]], ids=["both", "column", "row"])
def test_the_totals_of_a_crosstab_are_no_nodes(kept):
    heads, tails = (pd.Series(list(names), name="who") for names in ("aabcc", "bbcab"))
    table = pd.crosstab(heads, tails, margins=True, margins_name="Total").iloc[kept]
    graph = unasked(written(table.to_csv()))
    assert rows_of(graph) == [
        ("a", "edge", "b", 2),
        ("b", "edge", "c", 1),
        ("c", "edge", "a", 1),
        ("c", "edge", "b", 1),
    ]
    assert graph.num_entities == 3 and "left out 'Total'" in repr(graph)


def test_a_missing_value_in_a_matrix_is_no_edge():
    assert rows_of(unasked(written(",a,b\na,NA,2\nb,1,NA\n"))) == [("a", "edge", "b", 2), ("b", "edge", "a", 1)]


def test_margins_that_are_not_sums_are_refused():
    with pytest.raises(wb.InputError, match="'All', like margins"):
        wb.read_edges(written(",a,b,All\na,1,3,2\nb,5,7,6\nAll,3,5,4\n"))


def test_a_crosstab_may_have_nodes_that_are_only_heads_or_only_tails():
    assert sizes(unasked(written("from,b,c,d\na,1,0,1\nb,0,1,0\nc,1,0,0\n"))) == (4, 1, 4)


def test_a_matrix_whose_sides_share_some_numbers_asks_whether_they_are_one_type():
    path = written(",1,2,3,4\n1,1,0,1,0\n2,0,1,0,1\n")
    assert [graph.num_entities for graph in answers(asked(path), path)] == [6, 4]


@pytest.mark.parametrize("namespace", ["www.gexf.net/1.3", "gexf.net/1.3", "www.gexf.net/1.2draft", "gexf.net/1.2"])
def test_gexf_of_any_release_of_gephi(namespace):
    text = f"""<?xml version="1.0" encoding="UTF-8"?>
        <gexf xmlns="http://{namespace}" xmlns:viz="http://{namespace}/viz"><graph defaultedgetype="undirected">
        <nodes><node id="0" label="Ann"><viz:size value="4.0"/></node><node id="1" label="Bob"/></nodes>
        <edges><edge id="0" source="0" target="1" weight="8.0"/></edges></graph></gexf>"""
    graph = unasked(written(text))
    assert (rows_of(graph), graph.directed) == ([("0", "edge", "1", 8)], False)
    assert graph.edges()[["head_display_name", "tail_display_name"]].to_numpy().tolist() == [["Ann", "Bob"]]


def test_graphml_has_defaults_and_gives_way_to_a_node_table():
    keys = '<key id="w" for="edge" attr.name="weight" attr.type="double"><default>2</default></key>'
    path = written(GRAPHML.format(keys, '<edge source="a" target="b"/>'))
    graph = unasked(path, nodes=pd.DataFrame({"id": ["a", "b"], "kind": ["x", "y"]}))
    assert (rows_of(graph), labels(graph, "kind")) == ([("a", "edge", "b", 2)], {"a": "x", "b": "y"})


def test_graphml_cannot_make_a_huge_table_of_a_few_attributes():
    keys = "".join(f'<key id="k{n}" for="node" attr.name="k{n}" attr.type="int"/>' for n in range(4000))
    nodes = "".join(f'<node id="{n}"><data key="k{n}">1</data></node>' for n in range(4000))
    with pytest.raises(wb.InputError, match="4,000 attributes of 4,000 nodes"):
        wb.read_edges(written(GRAPHML.format(keys, nodes)))


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-2"])
def test_rdf_xml_with_entities_in_its_declared_encoding(encoding):
    top = f'<?xml version="1.0" encoding="{encoding}"?>\n<!DOCTYPE rdf:RDF [\n<!ENTITY x "http://x/">\n]>\n'
    body = '<rdf:Description rdf:about="&x;a"><x:near rdf:resource="#b"/><x:name>Plzeň</x:name></rdf:Description>'
    assert rows_of(unasked(written(top + RDF.format(body), encoding=encoding))) == [
        ("http://x/a", "http://x/name", '"Plzeň"'),
        ("http://x/a", "http://x/near", "#b"),
    ]


@pytest.mark.parametrize("document", [GRAPHML.format("", "{}"), RDF, "<gexf>{}</gexf>"], ids=["graphml", "rdf", "gexf"])
def test_xml_has_limits_on_entities_and_nesting(document):
    growing = '<!ENTITY e0 "lol">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for entities in (growing, '<!ENTITY e9 SYSTEM "other.txt">'):
        with pytest.raises(wb.InputError, match="XML entities"):
            wb.read_edges(written(f"<!DOCTYPE x [{entities}]>" + document.format("&e9;")))
    with pytest.raises(wb.InputError, match=r"line 1: .*nested deeper"):
        wb.read_edges(written(document.format("<a>" * 5000 + "</a>" * 5000)))


@pytest.mark.parametrize(
    "text",
    [
        "graph [ " + "a [ " * 5000,
        "a b {'w': " + "[" * 5000 + "}\n",
        "@prefix : <http://x/> .\n:a :p " + "<<( :a :p " * 5000,
    ],
    ids=["gml", "edgelist", "turtle"],
)
def test_deep_nesting_is_refused_in_other_formats(text):
    with pytest.raises(wb.InputError, match=r"nested|line 1"):
        wb.read_edges(written(text))


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("edges", ["links", "edges"])
@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
def test_node_link_json_as_networkx_writes_it(kind, edges, indent):
    network = kind()
    network.add_nodes_from(
        [(2, {"club": "x", "pos": [0.5, 1], "more": {"a": 1}}), (0, {"club": "y"}), (1, {"club": "z"})]
    )
    network.add_edge(2, 0, weight=0.5, relation="likes")
    graph = unasked(written(json.dumps(nx.node_link_data(network, edges=edges), indent=indent)))
    assert (rows_of(graph), graph.directed) == ([("2", "likes", "0", 0.5)], network.is_directed())
    assert labels(graph, "club") == {"2": "x", "0": "y", "1": "z"}


@pytest.mark.parametrize("key", ["name", "id"])
def test_d3_gives_ends_by_their_positions(key):
    document = {"nodes": [{key: "ann"}, {key: "bob"}], "links": [{"source": 1, "target": 0, "value": 3}]}
    assert rows_of(unasked(written(json.dumps(document)))) == [("bob", "edge", "ann", 3)]
    document["links"][0]["source"] = 2
    with pytest.raises(wb.InputError, match='not among its "nodes"'):
        wb.read_edges(written(json.dumps(document)))


def test_node_link_json_may_be_one_long_line():
    text = json.dumps(nx.node_link_data(nx.relabel_nodes(nx.path_graph(3000), lambda n: f"{n:0200}"), edges="links"))
    assert len(text) > 2**20 and sizes(unasked(written(text))) == (3000, 1, 2999)


def test_a_matrix_in_memory_keeps_its_empty_rows_and_columns():
    def matrix(*shape):
        return sparse.coo_array(([1, 1], ([0, 1], [1, 2])), shape)

    assert [unasked(matrix(size, size)).num_entities for size in (4, 5)] == [4, 5]
    assert unasked(matrix(6, 6).toarray()).num_entities == 6
    assert "3 rows → 5 columns" in repr(unasked(matrix(3, 5)))
    assert "4 users → 4 items" in repr(unasked(matrix(4, 4), types=("user", "item")))
    graph = unasked(matrix(4, 4), features=np.arange(4.0).reshape(4, 1))
    features = open_features(NamedGraph(graph.path).features_folder, 1)
    assert list(map(float, labels(graph, "name"))) == features[:, 0].tolist()
    with pytest.raises(wb.InputError, match="nodes without edges"):
        wb.read_edges(matrix(10**9, 10**9))


@pytest.mark.parametrize(
    ("top", "line", "between"),
    [
        ("", "{} {}", " "),
        ("", "{},{}", ","),
        ("", "{}\t{}", " "),
        ("", "{}: {}", ", "),
        ("user,items\n", '{},"[{}]"', ", "),
    ],
)
def test_lists_of_each_users_items_are_offered_as_two_types(top, line, between):
    items = {user: [(user * step) % 20 for step in range(1, 2 + user % 5)] for user in range(12)}
    path = written(top + "\n".join(line.format(user, between.join(map(str, row))) for user, row in items.items()))
    as_items, as_nodes, *_ = answers(asked(path), path)
    expected = sorted((str(user), "edge", str(item)) for user, row in items.items() for item in row)
    assert rows_of(as_items) == rows_of(as_nodes) == expected
    assert "12 users" in repr(as_items) and as_nodes.num_entities < as_items.num_entities


@pytest.mark.parametrize(("delimiter", "length"), [(" ", 10), ("\t", 2)])
def test_lists_of_one_length_are_not_taken_for_columns(delimiter, length):
    lines = (f"{user}{delimiter}" + " ".join(str(3 * user + n) for n in range(length)) for user in range(20))
    path = written("\n".join(lines))
    graph = answers(asked(path), path)[0]
    assert "20 users" in repr(graph) and graph.num_edges == {"train": 20 * length}
