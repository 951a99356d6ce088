"""What the column names and the values of a plain table say about its roles, types, splits and direction."""

import random
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from edge_reading import answers, asked, attempt, offered, rows_of, sizes, unasked

import workbench as wb

pytestmark = pytest.mark.usefixtures("here")


def random_pairs(num_heads, num_tails, count, seed=0):
    rng = random.Random(seed)
    return sorted({(rng.randrange(num_heads), rng.randrange(num_tails)) for _ in range(count)})


NAMES = [f"{first} {last}" for first in ("Ann", "Bo", "Cy", "Di", "Ed", "Flo") for last in ("Lee", "Kim", "Roe", "Wu")]
PEOPLE = [(NAMES[a], NAMES[b]) for a, b in random_pairs(24, 24, 120) if a != b]
SPLIT = [(*pair, ["train", "Test", "train", "val", "train"][n % 5]) for n, pair in enumerate(PEOPLE)]


def table(header, rows, name="edges.csv"):
    lines = [",".join(map(str, row)) for row in rows]
    Path(name).write_text("\n".join([header, *lines] if header else lines) + "\n", encoding="utf-8")
    return name


def types_of(graph):
    edges = graph.edges()
    return {*edges.get("head_type", []), *edges.get("tail_type", [])}


@pytest.mark.parametrize(
    "name",
    [
        "count",
        "value",
        "score",
        "rating",
        "n_plays",
        "Gewicht",
        "num_calls",
        "Number of emails",
        "total",
        "Weight (kg)",
    ],
)
def test_a_column_of_amounts_is_the_weight(name):
    rows = [(*pair, [1, 2, 5, 400][n % 4]) for n, pair in enumerate(PEOPLE)]
    assert set(unasked(table(f"source,target,{name}", rows)).edges()["weight"]) == {1, 2, 5, 400}


@pytest.mark.parametrize("header", ["user_id,item_id", "customer,product", "drug,disease", "shop,supplier"])
def test_two_nouns_over_different_names_are_two_types(header):
    pairs = random_pairs(30, 50, 200)
    rows = [(f"u{head}", f"i{tail}") for head, tail in pairs]
    graph = unasked(table(header, rows[5:]), test=table(header, rows[:5], "test.csv"))
    assert types_of(graph) == {name.removesuffix("_id") for name in header.split(",")}
    assert [row[::2] for row in rows_of(graph, "test")] == sorted(rows[:5])


@pytest.mark.parametrize(
    "header", ["follower,followee", "source,target", "gene1,gene2", "Mentor,Mentee", "giver,taker"]
)
def test_ends_that_share_their_names_are_one_type(header):
    graph = unasked(table(header, PEOPLE), header=True)
    assert (sizes(graph), types_of(graph)) == ((24, 1, len(PEOPLE)), set())


def test_a_header_of_unknown_words_never_becomes_an_edge():
    assert sizes(unasked(table("Mentor,Mentee", PEOPLE))) == (24, 1, len(PEOPLE))
    graph, _ = attempt(path := table("Geber,Nehmer", PEOPLE))
    assert sizes(graph or offered(path)[0]) == (24, 1, len(PEOPLE))


def test_a_few_names_at_both_ends_of_two_nouns_are_asked_about():
    rows = [(f"d{head}", f"f{tail}") for head, tail in random_pairs(30, 50, 400)] + [("d1", "d2")]
    assert [graph.num_entities for graph in offered(table("director,picture", rows))] == [81, 80]


def test_user_5_is_not_item_5():
    rows, same_range = random_pairs(30, 90, 900), random_pairs(40, 40, 400)
    assert unasked(table("investor,startup", same_range)).num_entities == 80
    assert unasked(table("user,artist", [("madonna", "abba"), ("bob", "madonna")])).num_entities == 4
    assert [graph.num_entities for graph in offered(table("lender,scheme", same_range))] == [80, 40]
    assert [graph.num_entities for graph in offered(table("", rows))] == [120, 90]
    films = pd.DataFrame({"id": range(90), "title": [f"film {n}" for n in range(90)]})
    assert asked(table("", rows), nodes=films).offers[0].arguments == {"types": ("user", "item")}


def test_one_answer_settles_the_roles_and_the_types():
    path = table("", [(*pair, 1 + n % 5) for n, pair in enumerate(random_pairs(30, 90, 900))])
    question = asked(path)
    assert question.offers[0].meaning.startswith("column 1 is a user, column 2 an item, column 3 a rating")
    assert sizes(answers(question, path)[0])[:2] == (120, 1)


def test_ids_that_pandas_wrote_as_floats_are_the_same_nodes():
    pairs = random_pairs(30, 30, 200)
    graph = unasked(table("source,target", [(head, float(tail)) for head, tail in pairs]))
    assert [row[::2] for row in rows_of(graph)] == sorted((str(head), str(tail)) for head, tail in pairs)
    assert unasked([("v", "1"), ("1.0", "w")]).num_entities == 4


@pytest.mark.parametrize("header", ["id,label", "node,colour", "movieId,title", "name,group", "paper_id,class"])
def test_a_table_of_nodes_is_not_taken_for_edges(header):
    path = table(header, [(f"n{n}", "abc"[n % 3]) for n in range(60)])
    assert "nodes=" in asked(path).problem
    assert offered(path)[0].num_edges == {"train": 60}


def test_a_wider_table_of_nodes_is_not_taken_for_edges():
    rows = [(n, f"Film {n}", "abc"[n % 3]) for n in range(60)]
    assert "nodes=" in asked(table("movieId,title,genres", rows)).problem


def test_a_networkx_graph_needs_no_question():
    network = nx.DiGraph([(*pair, {"colour": "rb"[n % 2]}) for n, pair in enumerate(random_pairs(30, 90, 900))])
    assert sizes(unasked(network))[:2] == (90, 1)


def test_an_empty_source_column_is_named():
    with pytest.raises(wb.InputError, match="line 2: the head is empty"):
        wb.read_edges(table("source,target,relation", [("", tail, "knows") for _, tail in PEOPLE]))


@pytest.mark.parametrize("header", ["source,target,weight\nname,name,km", "From,To,Distance\ncity,city,km"])
def test_a_header_of_two_rows_is_named(header):
    with pytest.raises(wb.InputError, match="line 2") as caught:
        wb.read_edges(table(header, [(*pair, 1.5 + n) for n, pair in enumerate(PEOPLE)]))
    assert not getattr(caught.value, "offers", None)


@pytest.mark.parametrize("options", [{}, {"columns": {"head": 0, "tail": 1}}, {"columns": ["head", "tail", "split"]}])
@pytest.mark.parametrize("header", ["source,target,split", "source,target,part", ""])
def test_a_split_column_is_followed(header, options):
    graph = unasked(table(header, SPLIT), **options)
    for split, word in {"train": "train", "valid": "val", "test": "Test"}.items():
        assert rows_of(graph, split) == sorted((head, "edge", tail) for head, tail, own in SPLIT if own == word)


def test_a_split_column_that_cannot_be_followed_is_asked_about():
    (ignored,) = offered(table("source,target,split", SPLIT), test=0.1)
    assert (set(ignored.num_edges), ignored.num_relations) == ({"train", "test"}, 1)
    path = table("source,target,fold", [(*pair, n % 3) for n, pair in enumerate(PEOPLE)])
    assert [sizes(graph) for graph in offered(path)] == [(24, 1, len(PEOPLE))]
    path = table("source,target,split", [*SPLIT, ("Ann Lee", "Bo Wu", "spare")])
    assert "'split'" in asked(path).problem
    with pytest.raises(wb.InputError, match=f"line {len(SPLIT) + 2}: the split 'spare'"):
        wb.read_edges(path, columns=["head", "tail", "split"])


def test_pairs_with_the_label_0_are_not_silently_edges():
    path = table("source,target,label", [(*pair, n % 2) for n, pair in enumerate(PEOPLE)])
    assert offered(path)[0].num_edges == {"train": len(PEOPLE) // 2}


@pytest.mark.parametrize("convert", [nx.to_scipy_sparse_array, nx.to_numpy_array, nx.to_pandas_adjacency])
def test_a_symmetric_matrix_in_memory_is_undirected(convert):
    club = nx.karate_club_graph()
    graph = unasked(convert(club))
    assert (graph.directed, sizes(graph)) == (False, (34, 1, 78))
    assert unasked(convert(club), directed=True).num_edges == {"train": 156}
    uneven = club.to_directed()
    uneven[0][1]["weight"] = 9
    assert unasked(convert(uneven)).directed


def test_a_small_or_oblong_array_is_a_matrix_if_declared():
    assert "2 rows → 3 columns" in repr(unasked(np.array([[1, 0, 1], [0, 1, 0]]), format="matrix"))


def test_arrow_tables_and_json_lines_are_tables_too():
    frame = pd.DataFrame(PEOPLE, columns=["from", "to"])
    frame.to_json("edges.jsonl", orient="records", lines=True)
    assert rows_of(unasked(pa.table(frame))) == rows_of(unasked("edges.jsonl")) == rows_of(unasked(PEOPLE))
