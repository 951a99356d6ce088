"""Tables shaped like public ones, in which a column, a row or a second file could pass for something else."""

import random
from pathlib import Path

import pandas as pd
import pytest
from edge_reading import asked, attempt, offered, rows_of, sizes, unasked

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


def test_the_ends_may_be_in_the_index_of_a_frame():
    frame = pd.DataFrame(RATINGS, columns=["user", "movie", "rating"]).assign(age=7)
    for indexed in (frame.groupby(["user", "movie"]).mean(), frame.set_index("user")):
        assert rows_of(unasked(indexed)) == rows_of(unasked(frame))
    numbered = frame.rename_axis("row")
    for columns in (None, ["head", "tail", "weight", None], {"head": 0, "tail": 1, "weight": 2}):
        assert rows_of(unasked(numbered, columns=columns)) == rows_of(unasked(frame))


def test_a_crosstab_is_offered_as_a_matrix_and_keeps_the_names_of_its_rows():
    pairs = pd.DataFrame([(f"u{user}", f"item{item}") for user, item in set(PAIRS)], columns=["user", "item"])
    crossed = pd.crosstab(pairs["user"], pairs["item"])
    crossed.to_csv("crossed.csv")
    for source in (crossed, crossed.rename_axis(None), "crossed.csv"):
        assert asked(source).offers[0].arguments == {"format": "matrix"}
        assert [(row[0], row[2]) for row in rows_of(unasked(source, format="matrix"))] == sorted(
            map(tuple, pairs.values)
        )


@pytest.mark.parametrize(
    ("header", "more"),
    [
        ("employee,company,from,to", lambda n: (2000 + n % 9, 2010 + n % 7)),
        ("employee,company,start,end", lambda n: (f"2020-01-1{n % 9}", f"2021-01-1{n % 7}")),
        ("user_id,item_id,source,target", lambda n: (["web", "app"][n % 2], n % 3 // 2)),
    ],
)
def test_columns_that_are_only_named_like_ends_are_asked_about(header, more):
    path = table("rows.csv", header, [(f"a{h}", f"b{t}", *more(n)) for n, (h, t) in enumerate(PAIRS)])
    assert offered(path)[0].num_entities == 60


@pytest.mark.parametrize("first_day", [0, 300])
def test_steps_in_time_after_a_numbered_triple_are_not_taken_for_weights(first_day):
    rows = [(h, n % 4, t, 24 * (first_day + n // 60)) for n, (h, t) in enumerate(PAIRS)]
    first = offered(table("train.txt", "", rows, "\t"))[0]
    assert (sizes(first), "weight" in first.edges()) == ((30, 4, 300), False)


def test_a_merged_title_and_a_followed_user_need_no_question():
    merged = table("merged.csv", "userId,movieId,title,rating", [(u, m, f"Film {m}", r) for u, m, r in RATINGS])
    assert rows_of(unasked(merged)) == rows_of(unasked(ratings()))
    assert unasked(table("follows.csv", "user_id,follows_id", PAIRS)).num_entities == 30


def test_an_array_with_a_column_for_each_edge_is_explained():
    assert "Transpose it" in attempt(pd.DataFrame(PAIRS).to_numpy().T)[1][0]


def test_the_id_of_each_edge_is_no_end():
    frame = pd.DataFrame([(f"e{n}", f"a{h}", f"b{t}") for n, (h, t) in enumerate(PAIRS)])
    frame.columns = ["edge_id", "shop", "supplier"]
    for source in (frame, frame.set_index("edge_id"), frame.set_index("edge_id").rename_axis("ticket")):
        assert sizes(unasked(source)) == (60, 1, 300)


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("review,shop,supplier", "kht"),
        ("order_id,shop,supplier_id", "kht"),
        ("shop,supplier,review", "htk"),
        ("shop,review,supplier", "hkt"),
        ("", "kht"),
    ],
)
@pytest.mark.parametrize("key", ["R{:04X}", "9{:05}"])
def test_an_id_of_each_row_under_any_name_is_not_silently_an_end(header, order, key):
    cells = [{"k": key.format(n * 7919 % 10007), "h": f"a{h}", "t": f"b{t}"} for n, (h, t) in enumerate(PAIRS)]
    path = table("rows.csv", header, [[row[column] for column in order] for row in cells])
    graph, _ = attempt(path)
    graphs = [graph] if graph else offered(path)
    assert (sizes(graphs[0]), any("weight" not in one.edges() for one in graphs)) == ((60, 1, 300), True)


def test_a_numbered_order_is_not_silently_the_head_although_one_row_comes_twice():
    rows = [(50_000 + n * 7919 % 10007, h % 12, 100 + t) for n, (h, t) in enumerate(PAIRS)]
    columns = asked(table("orders.csv", "order_id,shop,customer_id", [*rows, rows[0]])).offers[0].arguments["columns"]
    assert columns == {"head": "customer_id", "tail": "shop"}


def test_triples_whose_heads_all_differ_in_the_sample_are_still_triples():
    rows = [(f"Q{1000 + n}", f"P{h}", f"Q{t}") for n, (h, t) in enumerate(PAIRS)]
    assert sizes(unasked(table("wikidata.tsv", "", rows, "\t"))) == (330, 30, 300)


@pytest.mark.parametrize("name", ["price", "total_price", "distance", "postcode"])
def test_numbers_are_the_weight_only_if_their_name_says_an_amount(name):
    rows = [(f"u{h}", f"i{t}", 100 + h * t, 1 + h % 3) for h, t in PAIRS]
    graphs = offered(table("one.csv", f"user,item,{name}", [row[:3] for row in rows]))
    assert {"weight" in graph.edges() for graph in graphs} == {True, False}
    assert set(unasked(table("two.csv", f"user,item,{name},quantity", rows)).edges()["weight"]) == {1, 2, 3}


def test_lines_of_invoices_are_offered_as_customers_and_what_they_bought():
    header = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country"
    rows = [
        (
            536365 + n // 5,
            f"850{t}A",
            f"MUG {t}",
            h,
            "12/1/2010 8:26",
            t / 4,
            17850 + n // 5 % 23,
            ["EIRE", "Peru"][n // 5 % 2],
        )
        for n, (h, t) in enumerate(PAIRS)
    ]
    first, second = (offer.arguments["columns"] for offer in asked(table("retail.csv", header, rows)).offers[:2])
    assert first == {"head": "CustomerID", "tail": "StockCode", "weight": "Quantity"}
    assert second == {"head": "InvoiceNo", "tail": "StockCode", "weight": "Quantity"}


@pytest.mark.parametrize("options", [{}, {"columns": ["head", "tail"]}])
def test_lists_of_names_in_a_frame_are_not_names(options):
    frame = pd.DataFrame({"source": ["a", "b"], "target": [["b", "c"], ["c"]]})
    assert "DataFrame.explode makes" in attempt(frame, **options)[1][0]


@pytest.mark.parametrize("join", [",".join, ", ".join, ";".join, "|".join, str])
@pytest.mark.parametrize("items", [["bread", "milk", "tea", "rye flour", "eggs"], ["101", "102", "103", "104", "105"]])
def test_lists_in_cells_are_an_error_whose_remedy_works(join, items):
    baskets = {f"u{n}": random.Random(n).sample(items, 1 + n % 3) for n in range(30)}
    scope = {"df": pd.DataFrame({"user": list(baskets), "items": map(join, baskets.values())})}
    assert sizes(unasked(scope["df"], format="table"))[2] == 30
    exec(attempt(scope["df"])[1][0].splitlines()[-1].strip(), scope)
    assert sizes(unasked(scope["df"])) == (35, 1, 60)


@pytest.mark.parametrize(
    "names",
    [
        ["Smith, John", "Smith, Ann", "John, Elton", "Lee, Ann", "Cher"],
        ["Paris, Texas, USA", "Austin, Texas, USA", "Texas, USA", "USA", "Paris, France", "France"],
    ],
)
def test_names_with_commas_are_not_lists(names):
    frame = pd.DataFrame([(f"u{h}", names[t % len(names)]) for h, t in PAIRS], columns=["source", "target"])
    assert unasked(frame).num_entities == 30 + len(names)


def test_an_e_value_or_an_amount_of_one_end_is_not_silently_the_weight():
    hits = table("hits.csv", "source,target,e_value", [(h, t, h * t / 1e9) for h, t in PAIRS])
    assert "weight" not in unasked(hits).edges()
    films = table("films.csv", "user_id,movie_id,imdb_rating", [(h, t, 5 + t / 10) for h, t in PAIRS])
    assert ["weight" in graph.edges() for graph in offered(films)] == [False, True]


@pytest.mark.parametrize("count", [9, 60])
@pytest.mark.parametrize(("key", "above"), [("id", "parent_id"), ("employee_id", "manager_id")])
def test_rows_that_name_other_rows_are_offered_as_a_hierarchy(key, above, count):
    path = table("tree.csv", f"{key},name,{above}", [(n + 2, f"Name {n}", n // 3 + 1) for n in range(count)])
    assert asked(path).offers[0].arguments["columns"] == {"head": key, "tail": above}


def test_votes_and_money_are_not_first_offered_as_relations():
    votes = table("votes.csv", "user_id,item_id,rating,helpful_votes", [(*row, n % 9) for n, row in enumerate(RATINGS)])
    money = table("money.csv", "from,to,amount", [(h, t, f'"${1000 + h * t:,}.50"') for h, t in PAIRS])
    assert not any("relation" in asked(path).offers[0].arguments["columns"] for path in (votes, money))
