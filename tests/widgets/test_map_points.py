"""The table of a map's points: its types, what is said of a selection, and what it takes in the kernel."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import workbench as wb
from support import until
from workbench.io.column_types import infer_type
from workbench.jobs import queries
from workbench.maps.coloring import color_column
from workbench.maps.contrast import sets_apart
from workbench.maps.lookups import find_unmapped
from workbench.maps.model_map import ModelMap

COUNT = 12  # too few for UMAP
METADATA = pd.DataFrame(
    {
        "citations": [21, *range(9), 3, 3],
        "price": np.r_[73447.31, np.nan, np.arange(10.0)],
        "weight": np.arange(COUNT, dtype=np.float32),
        "votes": pd.array([None, *range(11)], "Int64"),
        "is_open": [True, False] * 6,
        "day": pd.date_range("2021-03-04", periods=COUNT),
        "midnight": pd.date_range("2021-03-25", periods=COUNT, tz="Europe/Paris"),
        "zip": ["04751", *["10001"] * 11],
        "room": ["1", "2", "3"] * 4,
        "essay": ["word " * 400] * COUNT,
    },
    [f"p{number}" for number in range(COUNT)],
)


@pytest.fixture(scope="module")
def described():
    vectors = np.random.default_rng(0).random((COUNT, 4))
    return wb.read_vectors(vectors, names=METADATA.index, metadata=METADATA)


@pytest.mark.process
def test_a_selection_has_the_types_and_values_of_the_metadata(described, closing):
    view = closing(described.map())
    view.figure()
    view._plot.select(range(COUNT))
    selection = described.selection.set_index("name").rename_axis(None)
    pd.testing.assert_frame_equal(selection.loc[METADATA.index, METADATA.columns], METADATA)


@pytest.mark.process
def test_hits_beyond_a_sample_have_those_types_too(described):
    (source := ModelMap(described, 5, None)).wait()
    frame = source.folder.newest()[1]
    found = find_unmapped(source, "p", frame).set_index("name")
    assert len(found) == COUNT - 5
    for column in ("citations", "is_open", "day", "zip", "room"):
        assert found[column].tolist() == METADATA[column][found.index].tolist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["9", "21", "-3", None], "integer"),
        (["9", "NA"], "integer"),
        (["1.5", "2", "1e-05", ".5", "NaN"], "float"),
        (["TRUE", "false"], "boolean"),
        ([*["10001"] * 200, "04751"], "text"),
        (["+4930123", "4930124"], "text"),
        (["1.5", "12345678901234567891"], "text"),
        (["2310009E13"], "text"),
        (["NA", None], "text"),
    ],
)
def test_a_column_of_a_text_file_is_of_numbers_only_if_nothing_is_lost(values, expected):
    assert infer_type(pa.array(values)) == expected


def test_points_are_set_apart_from_others_of_their_type():
    degrees = np.repeat([660, 834, 74], [100, 200, 2000]) + np.arange(2300) % 7 - 3
    points = pd.DataFrame({"type": np.repeat(["cell", "gene"], [300, 2000]), "degree": degrees})
    points["donor"] = np.where(points["type"] == "cell", "only one", None)
    assert set(sets_apart(points, np.arange(100), is_typed=True)) == {
        "degree is lower: median 660, against 834 (within the type cell)",
        "type is cell: 100%, against 9%",
    }


@pytest.mark.parametrize(("data_class", "has_degree"), [(wb.Dataset, False), (wb.Graph, True)])
def test_a_stored_degree_is_mapped_only_for_a_graph(described, monkeypatch, data_class, has_degree):
    """The first release stored a degree of 0 for sequences."""
    source = ModelMap(described, None, None)
    monkeypatch.setattr(source, "_data_class", lambda: data_class)
    assert ("degree" in source.complete(pd.DataFrame({"name": ["a"], "degree": [0]}))) == has_degree


def test_text_that_looks_like_numbers_has_no_median():
    points = pd.DataFrame({"zip": [f"{number:05d}" for number in range(200)]})
    assert sets_apart(points, np.arange(50)) == []


def test_the_guard_counts_metadata_and_names_a_number_of_points_that_fits(described, monkeypatch):
    monkeypatch.setattr(queries, "room", lambda: COUNT * 2000)  # the essays alone
    with pytest.raises(wb.InputError, match=r"would not fit.*points=\d+ or fewer") as caught:
        described.map("all")
    fitting = int(str(caught.value).partition("points=")[2].split()[0])
    assert ModelMap(described, fitting, None)._points == ModelMap(described, None, None)._points == fitting


@pytest.mark.process
def test_views_of_one_map_hold_one_copy_of_it(described, closing):
    (first := closing(described.map())).figure()
    second = closing(described.map(color="citations"))
    ours, theirs = first._plot.shown, until(lambda: second._plot.shown)
    assert ours.places is theirs.places
    assert np.shares_memory(ours.points["price"].to_numpy(), theirs.points["price"].to_numpy())
    assert all(part is second._plot.scene.parts[key] for key, part in first._plot.scene.parts.items())


@pytest.mark.process
def test_a_damaged_frame_of_a_model_is_made_again(described):
    (source := ModelMap(described, 5, None)).wait()
    source.folder.file("umap", 1).write_bytes(b"cut short")
    assert ModelMap(described, 5, None).is_growing()


def test_row_numbers_are_not_taken_for_names_in_a_colour():
    model = wb.read_vectors(np.eye(4), names=[1, 2, 3, 4])
    with pytest.raises(wb.InputError, match=r"row numbers.*\.array"):
        model.map(color=pd.Series(list("abcd")))
    with pytest.warns(UserWarning, match="lacks 1"):
        assert color_column(model.data._folder, pd.Series(list("abcd")).rename_axis("name")).tolist() == list("bcd")


def test_a_colour_by_names_that_two_types_share_must_say_which():
    table = pd.DataFrame({"name": ["1", "2", "1", "2"], "type": ["user", "user", "item", "item"]})
    model, genres = wb.read_vectors(np.eye(4), metadata=table, names="name"), pd.Series({1: "drama", 2: "comedy"})
    with pytest.raises(wb.InputError, match=r"both have the name '1'.*pd\.concat"):
        model.map(color=genres)
    assert color_column(model.data._folder, pd.concat({"item": genres})).tolist() == ["drama", "comedy"]


@pytest.mark.process
def test_a_wide_table_is_mapped_without_a_warning(closing):
    table = pd.DataFrame(np.random.default_rng(0).random((COUNT, 120)), METADATA.index).add_prefix("score ")
    view = closing(wb.read_vectors(np.eye(COUNT), names=table.index, metadata=table).map())
    with warnings.catch_warnings(action="error", category=pd.errors.PerformanceWarning):
        view.figure()
        view._plot.select(range(3))
        assert view.selection["score 119"].tolist() == table["score 119"][:3].tolist()
