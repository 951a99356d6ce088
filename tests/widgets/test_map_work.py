"""What Python does for the work on a map: a selection by names, added points, and the search beyond a sample."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import workbench as wb
from support import blobs, until
from workbench.maps.named import names_in

# With under 16 points a map stays a PCA, so these tests wait for no UMAP.
SAMPLE = 15


@pytest.fixture(scope="module")
def grouped():
    vectors, table = blobs(60)
    table["note"] = [f"Row {row}, from {'Zürich' if row % 2 else 'ŁÓDŹ'}" for row in range(60)]
    return wb.read_vectors(vectors, metadata=table[["name", "topic", "note"]])


BY_NAME = pd.DataFrame({"score": [2, 1], "other": ["y", "z"]}, pd.Index(["b", "a"], name="name"))


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("ab", ["ab"]),
        (7, ["7"]),
        (None, []),
        (("b", "a"), ["b", "a"]),
        (np.array([2, 1]), ["2", "1"]),
        (BY_NAME, ["b", "a"]),
        (BY_NAME.index, ["b", "a"]),
        (BY_NAME["other"], ["b", "a"]),
        (BY_NAME["score"] > 1, ["b"]),
        (BY_NAME.reset_index(), ["b", "a"]),
        (BY_NAME.reset_index()["other"], ["y", "z"]),
        (pd.concat({"item": BY_NAME}), [["item", "b"], ["item", "a"]]),
    ],
)
def test_names_are_taken_from_what_users_have_them_in(given, names):
    assert names_in(given, None) == names


@pytest.mark.parametrize("given", [np.array([True, False]), pd.DataFrame({"a": [1]}), pd.Series([True]), np.eye(3)])
def test_what_may_not_be_names_is_refused(given):
    with pytest.raises(wb.InputError):
        names_in(given, None)


def test_the_remedies_for_a_mask_over_row_numbers_select_only_what_is_true():
    table = pd.DataFrame({"name": ["b", "a"], "size": [1, 2]})
    mask = table["size"] > 1
    with pytest.raises(wb.InputError, match=r"table\[mask\]\['name'\].*mask.rename_axis\('name'\)"):
        names_in(mask, None)
    assert names_in(table[mask]["name"], None) == ["a"]
    assert names_in(mask.rename_axis("name"), None) == ["1"]


@pytest.mark.process
def test_a_selection_is_set_before_the_first_frame_and_beyond_the_sample(grouped, closing):
    view, names = closing(grouped.map(SAMPLE)), [f"p{row}" for row in range(0, 60, 2)]
    assert view._plot.shown is None
    view.selection = names
    assert sorted(view.selection["name"]) == sorted(grouped.selection["name"]) == sorted(names)
    with pytest.raises(wb.InputError, match="no entity named 'q1'"):
        view.selection = ["p1", "q1"]

    view.figure()
    chosen = view.selection.set_index("name")
    assert sorted(chosen.index) == sorted(names) and chosen[["x", "y"]].notna().all(axis=None)
    assert chosen["topic"].equals(grouped.metadata["topic"][chosen.index].astype(chosen["topic"].dtype))
    assert view._plot.answer["beyond"] == len(set(names) - set(view._plot.shown.points["name"])) > 0

    # A label reaches the selected points that the map lacks too.
    shown, rows = view._plot.shown, view._source.selection.rows.astype(np.uint32)
    message = {"page": "a", "number": 1, "column": "seen", "label": "yes", "beyond": view._plot.answer["ticket"]}
    view._plot._receive(None, {**message, "table": shown.table}, [rows.tobytes()])
    assert sorted(grouped.metadata["seen"].dropna().index) == sorted(names)
    assert set(view.selection["seen"]) == {"yes"}

    view._plot._receive(None, {"ticket": "t", "search": "LODZ", "frame": shown.key, "table": shown.table}, [])
    assert set(view.selection["name"]) == set(names) - set(shown.points["name"])
    view.selection = []
    assert view.selection.empty


@pytest.mark.process
def test_added_points_lie_among_their_like_and_move_no_other(grouped, closing):
    view = closing(grouped.map(SAMPLE - 1))
    view.add(grouped.vectors(["p0"]))  # before the first frame
    view.figure()
    before = view._plot.shown.rows(np.arange(SAMPLE))
    assert before["name"].iloc[-1] == "p0 (new)"

    new = grouped.vectors(list(before["name"][:8])).to_numpy() + 0.01
    view.add(new, names := list("abcdefgh"))
    assert view._plot.shown.rows(np.arange(SAMPLE)).equals(before)
    view.selection = names
    nearest = cdist(view.selection[["x", "y"]], before[["x", "y"]][:-1]).argmin(axis=1)
    assert nearest.tolist() == list(range(8))

    view.add(new[1], "a")
    view.selection = ["a", "b"]
    assert view._plot.shown.added == 9 and np.allclose(*view.selection[["x", "y"]].to_numpy(), atol=1e-3)
    for vectors, given, message in (
        (new[:, :3], None, "3"),
        (new, ["x"], "1 names for 8 vectors"),
        (new[:2], ["x", "x"], "Two of the new points"),
        (new[0], ["p1"], "has a point named 'p1'"),
        (0 * new, None, "zeros"),
    ):
        with pytest.raises(wb.InputError, match=message):
            view.add(vectors, given)
    assert view._plot.shown.added == 9


@pytest.mark.process
def test_typed_names_select_on_a_map_where_types_share_names(closing):
    edges = [(user, "likes", item) for user in "123" for item in "234" if user != item]
    run = wb.train(wb.read_edges(edges, types=("user", "item")), wb.Embedding(dim=4, epochs=1, holdout=0)).wait()
    view = closing(wb.widgets.EmbeddingMap(run))
    view.selection = ("item", "2")
    view.selection = view.selection
    assert view.selection[["type", "name"]].to_numpy().tolist() == [["item", "2"]]
    with pytest.raises(wb.InputError, match="Several types have an entity named '2'"):
        view.selection = ["2"]


@pytest.mark.process
def test_a_map_of_reported_vectors_selects_by_name_and_takes_no_new_points(closing):
    run = wb.submit(lambda: wb.report_vectors(np.eye(4), names=list("abcd"))).wait()
    view = closing(wb.widgets.EmbeddingMap(run))
    until(lambda: view._plot.shown)
    view.selection = ["d", "b"]
    assert run.selection["name"].tolist() == ["b", "d"]
    with pytest.raises(wb.InputError, match="no point named 'e'"):
        view.selection = "e"
    with pytest.raises(wb.WorkbenchError, match="read_vectors"):
        view.add(np.ones(4))
