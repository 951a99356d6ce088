"""Titles, scales and the framing of a map, as a figure shows them."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import style
from matplotlib.colors import to_rgb, to_rgba_array

import workbench as wb
from workbench.maps import wording
from workbench.maps.shown import Shown
from workbench_widgets.core.colors import RAMP, color_by
from workbench_widgets.map.drawing import map_figure
from workbench_widgets.map.scene import Scene

RNG = np.random.default_rng(0)


def islands(labels, each=100, **fields):
    """A frame with a round island for each label, in a grid."""
    rng, codes, side = np.random.default_rng(0), np.arange(len(labels)).repeat(each), int(len(labels) ** 0.5) + 1
    places = np.column_stack([codes % side, codes // side]) + rng.normal(0, 0.06, (len(codes), 2))
    columns = {"name": np.arange(len(codes)).astype(str), "kind": np.array(labels)[codes]}
    return Shown(
        "a", "table", pd.DataFrame({**columns, "coin": rng.choice(["heads", "tails"], len(codes))}), places, **fields
    )


def drawn(shown, column):
    """The axes of a frame's figure, and its titles by their text."""
    figure = map_figure(shown, column, Scene())
    figure.draw_without_rendering()
    axes = figure.axes[0]
    return axes, {text.get_text().replace("\n", " "): text for text in axes.texts[1:]}  # the first is the footer


def test_classes_that_lie_together_get_titles_in_their_colour_beside_their_points():
    shown = islands(["tongue_depressor.n.01", "Case_Based", "pneumonoultramicroscopic"])
    axes, titles = drawn(shown, "kind")
    assert set(titles) == {"tongue depressor", "Case Based", "pneumonoultramicroscopic"}
    palette = to_rgba_array(color_by(shown.points["kind"]).palette)[:, :3]
    spots = axes.transData.transform(shown.places)
    for title, color in zip(sorted(titles), palette, strict=True):
        np.testing.assert_allclose(titles[title].get_color(), 0.76 * color)
        assert not titles[title].get_window_extent().count_contains(spots)
    assert not drawn(shown, "coin")[1]


def test_a_clusters_title_yields_to_the_class_that_explains_it():
    clusters = [{"text": text, "x": x, "y": 0, "size": 100, "level": 0} for x, text in enumerate(["wing", "fin"])]
    shown = islands(["birds", "fish"], titles=clusters)
    assert set(drawn(shown, "kind")[1]) == {"birds", "fish"}
    assert set(drawn(shown, "coin")[1]) == {"wing", "fin"}


def test_far_points_do_not_shrink_the_cloud_and_are_counted():
    shown = islands(["a1", "b1", "c1", "d1"])
    shown.places[:2] = [[300, 0], [0, -90]]
    axes, _ = drawn(shown, "kind")
    spots = axes.transData.transform(shown.places[2:])
    assert np.ptp(spots[:, 0]) > 0.75 * axes.get_window_extent().width
    assert "Not shown: 2 far points" in axes.texts[0].get_text()


@pytest.mark.parametrize("lie_together", [True, False])
def test_many_classes_all_have_colours_and_leave_the_figure_to_the_map(lie_together):
    shown = islands([f"a rather long name of the class {number}" for number in range(77)], 20)
    if not lie_together:
        RNG.shuffle(shown.places)
    axes, titles = drawn(shown, "kind")
    assert len(np.unique(axes.collections[0].get_facecolors(), axis=0)) == 77
    assert axes.get_position().width > 0.75 and len(titles) <= 30
    assert len(titles) >= 10 if lie_together else axes.get_legend().get_texts()[-1].get_text() == " and 57 more"


def test_a_figure_of_chinese_gives_no_warning_and_a_dark_one_has_light_ink(tmp_path):
    with style.context("dark_background"):
        axes, titles = drawn(islands(["信用卡", "refund"], caption="地图"), "kind")
        axes.figure.savefig(tmp_path / "map.png")
    assert to_rgb(axes.figure.get_facecolor()) == (0, 0, 0) and max(titles["refund"].get_color()) > 0.7


@pytest.mark.parametrize(
    "values",
    [
        RNG.lognormal(0, 3, 1000),
        -RNG.pareto(0.5, 1000),
        np.r_[RNG.normal(size=999), 1e9],
        [*pd.date_range("2021-01-01", periods=999).strftime("%Y-%m-%d"), "1900-01-01"],
        pd.date_range("2021-01-01", periods=1000, tz="Asia/Tokyo"),
    ],
)
def test_a_scale_is_in_order_and_shows_the_spread(values):
    column = pd.Series(values).sort_values()
    codes = color_by(column).codes.astype(int)
    assert (np.diff(codes) >= 0).all() and (codes[0], codes[-1]) == (0, 31) and np.bincount(codes).max() < 100


@pytest.mark.parametrize(
    ("name", "values", "ends"),
    [
        ("published", [2019, 2020, 2021] * 9, ("2019", "2021")),
        ("citations", [0] * 60 + [1] * 20 + [2] * 8 + [3, 4], ("0", "4")),
        ("stars", [1, 2, 3, 4, 5] * 9, ("1", "5")),
        ("y", list(range(10)) * 9, None),
        ("leiden", [0] * 60 + [1] * 20 + [2] * 8 + [3, 4], None),
        ("label", list(range(77)) * 9, None),
    ],
)
def test_counts_and_years_go_on_a_scale_and_numbered_classes_do_not_unless_switched(name, values, ends):
    shown = Shown("a", "table", pd.DataFrame({name: values}), RNG.random((len(values), 2)))
    scene = Scene()
    assert scene.coloring(shown, name).ends == ends
    scene.switched = {name}
    assert scene.coloring(shown, name).is_ramp == (ends is None)


def test_the_whole_scale_stands_out_from_white_and_from_black():
    luminances = to_rgba_array(RAMP)[:, :3] ** 2.2 @ [0.2126, 0.7152, 0.0722]
    assert (np.diff(luminances) > 0).all()
    assert (luminances[0] + 0.05) / 0.055 > 3 and 1.05 / (luminances[-1] + 0.05) > 1.9


def test_a_long_label_is_cut_between_words():
    assert wording.shorten("balance not updated after cheque or cash deposit") == "balance not updated after cheque…"


def test_of_names_that_kept_no_neighbour_those_that_went_farthest_come_first():
    line = np.arange(400.0)
    moved = line.copy()
    moved[[10, 60, 110]] = [40.5, 390.5, 250.5]
    models = [wb.read_vectors(np.column_stack([np.cos(x / 200), np.sin(x / 200)])) for x in (line, moved)]
    table = models[0].compare(models[1]).table
    assert table.index[:3].tolist() == ["60", "110", "10"] and not table["overlap"].iloc[:3].any()


@pytest.mark.parametrize("count", [1, 2, 50])
def test_points_on_one_spot_are_packed_and_drawn(count):
    points = pd.DataFrame({"name": np.arange(count).astype(str), "kind": "same", "loss": np.nan})
    shown = Scene().add(Shown("a", "table", points, np.zeros((count, 2))))
    for column in ("kind", "loss"):
        assert len(drawn(shown, column)[0].collections[0].get_offsets()) == count
