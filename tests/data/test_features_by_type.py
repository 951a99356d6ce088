"""Features for some types of a graph reach the nodes that they are meant for, or the import says why not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import workbench as wb
from workbench.errors import InputError
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers.features import features_by_type
from workbench.io.questions import Question

EDGES = [("p0", "by", "a1"), ("p1", "by", "a0"), ("p2", "by", "a0"), ("p2", "on", "s0")]
NODES = pd.DataFrame({"node": ["p2", "a1", "p0", "s0", "p3", "a0", "p1"]})
NODES["type"] = NODES["node"].str[0].map({"p": "paper", "a": "author", "s": "subject"})
PAPERS = ["p2", "p0", "p3", "p1"]
X = np.arange(12.0).reshape(4, 3) / 2
RATINGS = pd.DataFrame({"user": [0, 1, 2, 2], "item": [2, 0, 1, 0]})


def stored(graph):
    """Return each type's features by the names of its nodes."""
    data, found = NamedGraph(graph.path), {}
    for type_, rows in features_by_type(data).items():
        names = data.names[data.starts[type_] : data.starts[type_ + 1]].to_pylist()
        found[data.type_names[type_]] = dict(zip(names, sparse.csr_array(rows).toarray().tolist(), strict=True))
    return found


def read(features):
    return wb.read_edges(EDGES, nodes=NODES, types="type", features=features)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_form_follows_the_rows_of_its_type_or_its_own_names():
    sparse.save_npz("x.npz", sparse.csr_array(X))
    np.savetxt("x.csv", X, delimiter=",")
    by_name = pd.DataFrame(X, PAPERS).sort_index()
    named_last = wb.table(by_name.assign(paper=by_name.index).reset_index(drop=True), key="paper")
    forms = X, X.tolist(), sparse.coo_array(X), "x.npz", Path("x.csv"), by_name, named_last, wb.read_vectors(by_name)
    for form in forms:
        assert stored(read({"paper": form})) == {"paper": dict(zip(PAPERS, X.tolist(), strict=True))}


def test_types_have_widths_of_their_own():
    graph = read({"paper": sparse.csr_array(X), "author": np.array([[1], [2]]), "subject": None})
    assert stored(graph)["author"] == {"a1": [1], "a0": [2]}
    assert "type 'paper' has 3 sparse features; of 'author' has 1 feature. Other types have none." in repr(graph)
    assert graph._find_damage() is None


def test_features_of_all_nodes_are_returned_by_type_too():
    assert stored(read(np.arange(7).reshape(7, 1)))["author"] == {"a1": [1], "a0": [5]}


def test_one_file_for_another_type_is_another_import():
    pd.DataFrame({"id": [2, 1, 0], "x": [0.5, 1.5, 2.5]}).to_csv("x.csv", index=False)
    for type_ in ("user", "item"):
        graph = wb.read_edges(RATINGS, types=("user", "item"), features={type_: "x.csv"})
        assert stored(graph) == {type_: {"2": [0.5], "1": [1.5], "0": [2.5]}}


def test_a_table_of_one_type_orders_its_rows_even_where_some_have_no_edges():
    graph = wb.read_edges(RATINGS, nodes=pd.DataFrame({"item": [2, 9, 0, 1]}), features={"item": X})
    assert stored(graph) == {"item": {"2": X[0].tolist(), "0": X[2].tolist(), "1": X[3].tolist()}}


def test_the_rows_and_columns_of_a_matrix_give_the_order():
    graph = wb.read_edges(sparse.csr_array(np.eye(2, 4)), features={"column": X})
    assert stored(graph) == {"column": dict(zip("0123", X.tolist(), strict=True))}


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"paper": X[:3]}, "array of 'paper' must have a row for each of the 4 'paper' nodes, and it has 3"),
        ({"papers": X}, "names the type 'papers', which no node has. Did you mean 'paper'"),
        ({"paper": X[:, 0]}, "needs a matrix for each type"),
        ({"paper": pd.DataFrame(X[:3], PAPERS[:3])}, "no row for 1 node, such as 'p1'"),
        ({"paper": X[:, :0]}, "has no columns"),
        ({}, "empty dict"),
    ],
)
def test_what_cannot_be_matched_is_an_error(features, message):
    with pytest.raises(InputError, match=message):
        read(features)


def test_rows_need_an_order_and_types_need_to_exist():
    with pytest.raises(InputError, match="must list every 'item' node"):
        wb.read_edges(RATINGS, features={"item": X[:3]})
    with pytest.raises(InputError, match="all the nodes are of one type"):
        wb.read_edges(EDGES, nodes=NODES, features={"paper": X})


def test_an_offer_keeps_the_features_of_the_other_types():
    np.save("authors.npy", X[:2])
    pd.DataFrame({"x": X[:, 0], "one": PAPERS, "other": PAPERS[::-1]}).to_csv("papers.csv", index=False)
    with pytest.raises(Question) as raised:
        read({"author": "authors.npy", "paper": "papers.csv"})
    assert 'features={"author": "authors.npy", "paper": wb.table("papers.csv", key="one")}' in str(raised.value)


def test_vectors_by_name_get_a_remedy_that_works():
    edges, vectors = [("ann", 2), ("ann", 1)], {1: [1.0, 2.0], 2: [3.0, 4.0]}
    with pytest.raises(wb.InputError, match=r"from_dict\(vectors, orient=.index.\).rename_axis\(.id.\)"):
        wb.read_edges(edges, types=("author", "paper"), features={"paper": vectors})
    table = pd.DataFrame.from_dict(vectors, orient="index").rename_axis("id")
    assert "'paper' has 2 features" in repr(wb.read_edges(edges, types=("author", "paper"), features={"paper": table}))
    with pytest.raises(wb.InputError, match="row 1: the feature is missing"):
        wb.read_edges(edges, types=("author", "paper"), features={"paper": table.replace(1.0, np.nan)})
