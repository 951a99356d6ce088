"""Tables shaped like public ones, in which a column, a row or a second file could pass for something else."""

import random
from pathlib import Path

import pandas as pd
import pytest
from edge_reading import attempt, offered, rows_of, sizes, unasked

import workbench as wb

pytestmark = pytest.mark.usefixtures("here")
_random = random.Random(0)
PAIRS = [(_random.randint(1, 30), _random.randint(1, 30)) for _ in range(300)]
RATINGS = [(user, movie, 1 + (user * movie) % 9 / 2) for user in range(1, 9) for movie in range(1, 21, 1 + user % 3)]


def table(name, header, rows, delimiter=","):
    lines = [*[header] * bool(header), *(delimiter.join(map(str, row)) for row in rows)]
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def ratings():
    return table("ratings.csv", "userId,movieId,rating", RATINGS)


@pytest.mark.parametrize("header", ["movieId,userId,rating", "item,user,rating"])
def test_a_later_file_may_have_its_ends_the_other_way_round(header):
    graph = unasked(ratings(), test=table("test.csv", header, [(20, 1, 2.5), (2, 8, 3.5)]))
    assert (graph.num_entities, rows_of(graph, "test")) == (28, [("1", "edge", "20", 2.5), ("8", "edge", "2", 3.5)])


@pytest.mark.parametrize(
    ("name", "header", "types"),
    [("films.csv", "movieId,title", None), ("movies.csv", "id,title", None), ("x.csv", "movieId,title", ("u", "item"))],
)
def test_a_table_of_one_side_labels_only_that_side(name, header, types):
    nodes = table(name, header, [(n, f"Film {n}") for n in range(1, 21)])
    graph = unasked(ratings(), nodes=nodes, types=types, display_name="title")
    assert "has no row for 8 entities" in repr(graph)


def test_a_table_that_fits_both_sides_is_an_error_whose_remedy_works():
    rows = [(n, f"Film {n}") for n in range(1, 21)]
    graph, (said,) = attempt(ratings(), nodes=table("x.csv", "id,title", rows))
    assert not graph and "Choose from 'user', 'movie'" in said
    assert "has no row for 8 entities" in repr(unasked(ratings(), nodes=table("x.csv", "movie,title", rows)))


def test_nodes_may_come_as_a_series_or_as_pandas_or_movielens_write_them():
    edges, labels = [("1", "2"), ("2", "3")], pd.Series(["A (1999)", "B (2001)", "C (1987)"], list("123"), name="title")
    labels.to_csv("labels.csv")
    for nodes in (labels, "labels.csv"):
        assert unasked(edges, nodes=nodes, display_name="title").num_entities == 3
    movies = table("movies.dat", "", [(n, title, "Drama|War") for n, title in labels.items()], "::")
    assert "separated by double colons" in repr(unasked(edges, nodes=movies))


def test_times_are_not_weights():
    dated = table("dated.txt", "", [(f"n{h}", f"n{t}", 20190301 + n % 28) for n, (h, t) in enumerate(PAIRS)], " ")
    assert "weight" not in unasked(dated).edges()
    log = table("log.txt", "", [(h, t, 977 * n) for n, (h, t) in enumerate(PAIRS)], " ")
    first = offered(log)[0]
    assert (sizes(first), "weight" in first.edges()) == ((30, 1, 300), False)


def test_the_numbers_that_pandas_gives_columns_are_questioned():
    pd.DataFrame(PAIRS).to_csv("pairs.csv", index=False)
    assert [sizes(graph) for graph in offered("pairs.csv")] == [(30, 1, 300), (31, 1, 301)]
    assert sizes(unasked(table("path.csv", "", [(n, n + 1) for n in range(40)]))) == (41, 1, 40)


def test_dimacs_and_snap_say_what_they_are():
    arcs = unasked(table("roads.gr", "c 9th DIMACS\np sp 3 2", [("a", 1, 2, 70), ("a", 2, 3, 5)], " "))
    assert (rows_of(arcs), arcs.directed) == ([("1", "edge", "2", 70), ("2", "edge", "3", 5)], True)
    assert not unasked(table("clique.col", "p edge 3 2", [("e", 1, 2), ("e", 2, 3)], " ")).directed
    assert not unasked(table("com.txt", "# Undirected graph: com.txt", [(1, 2), (2, 3)], "\t")).directed


def test_dated_ratings_with_sides_of_one_size_are_asked_about():
    path = table(
        "ratings.dat", "", [(u, m, 1 + n % 5, 978300000 + n**3 % 9973) for n, (u, m) in enumerate(PAIRS)], "::"
    )
    assert [graph.num_entities for graph in offered(path)] == [60, 30]


def test_ids_with_a_decimal_point_keep_their_sides():
    path = table("floats.csv", "userId,movieId,rating", [map(float, row) for row in RATINGS])
    assert unasked(path).num_entities == 28


@pytest.mark.parametrize("header", ["userId,movieId,rating", ""])
def test_a_stray_word_among_weights_is_named(header):
    rows = [(f"u{user}", f"m{movie}", "n/a" if n == 7 else rating) for n, (user, movie, rating) in enumerate(RATINGS)]
    with pytest.raises(wb.InputError, match="'n/a' is not a plain number"):
        wb.read_edges(table("stray.csv", header, rows))


def test_titled_ends_outweigh_the_variety_of_ids_and_texts():
    rows = [(f"r{h}", f"r{t}", f"post{n}", f"some text {n * n}") for n, (h, t) in enumerate(PAIRS)]
    assert sizes(unasked(table("links.tsv", "SOURCE_FORUM\tTARGET_FORUM\tPOST_ID\tBODY", rows, "\t"))) == (30, 1, 300)


def test_followers_are_of_the_kind_that_they_follow():
    assert unasked(table("follows.csv", "user_id,follower_id", PAIRS)).num_entities == 30


def test_a_matrix_is_read_despite_a_last_delimiter_or_a_row_of_totals():
    rows = [(name, *(int(n == (row + 1) % 4) for n in range(4))) for row, name in enumerate("abcd")]
    assert sizes(unasked(table("ends.csv", ",a,b,c,d,", [(*row, "") for row in rows]))) == (4, 1, 4)
    assert sizes(unasked(table("totals.csv", ",a,b,c,d", [*rows, ("all", 1, 1, 1, 1)]))) == (4, 1, 4)


def test_western_names_that_are_mostly_accents_are_read_as_western():
    Path("names.tsv").write_text("".join(f"Mü{h}\tMü{t}\n" for h, t in PAIRS), "cp1252")
    assert rows_of(unasked("names.tsv"))[0][0] == "Mü1"


def test_a_header_with_no_rows_and_a_word_that_is_no_role_are_explained():
    assert "holds no edges" in attempt(table("empty.csv", "Source,Target,Type,Label", []))[1][0]
    assert "'time' in columns= is no role" in attempt([("a", "b", 1)], columns=["head", "tail", "time"])[1][0]
