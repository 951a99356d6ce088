"""What the kernel gives the browser to draw."""

import gzip
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from map_pictures import assert_shows_a_map
from workbench.maps.shown import Shown
from workbench_widgets.core.colors import color_by
from workbench_widgets.map.drawing import map_figure
from workbench_widgets.map.scene import Scene, card_values
from workbench_widgets.map.widget import Plot


class Source:
    """Stands in for a map's source, which owns the selection."""

    selection = None

    def select(self, selection, *, is_repeat=False):
        self.selection = selection


def frame(key, **columns):
    points = pd.DataFrame(columns)
    return Shown(key, f"table {key}", points, np.zeros((len(points), 2)))


def show(plot, shown):
    plot.scene.arrange({"PCA": [plot.scene.add(shown)]})
    plot.publish()


@pytest.mark.parametrize(
    ("values", "is_on_a_scale"),
    [
        ([f"{number:05}" for number in range(60)], False),
        (["0.5", "1.5"], False),
        ([1.0, 2.0, np.nan], False),
        (np.float32([1, 2, np.nan]), True),
        ([True, False], False),
        (pd.to_datetime(["2020-01-31", None]), True),
        (["2020-01-31", "2021-02-01T10:00:00+02:00"], True),
        (["2020-01-31", "2020-13-45"], False),
        (pd.Categorical(range(60)), False),
        (pd.Categorical([0.5, None]), True),
        (pd.array([*range(60), None], "Int64"), True),
        ([Decimal("0.10"), None], True),
        ([0.5, np.inf], True),
    ],
)
def test_only_numbers_and_dates_go_on_a_scale(values, is_on_a_scale):
    assert color_by(pd.Series(values)).is_ramp == is_on_a_scale


def test_values_that_floats_would_alter_travel_as_text_and_a_cut_text_shows_its_cut(monkeypatch):
    monkeypatch.setattr("workbench_widgets.map.scene.MOST_CHARACTERS", 10_000)
    columns = {
        "account": 2**53 + np.arange(60),
        "price": [Decimal(f"{number}.10") for number in range(60)],
        "review": pd.array([f"{number % 55} {'long ' * 80}" for number in range(59)] + [None], "string[pyarrow]"),
    }
    shown = (scene := Scene()).add(frame("a", name=list(map(str, range(60))), **columns))
    packed = {column["name"]: column for column in json.loads(gzip.decompress(scene.parts[shown.table]))["columns"]}
    cut = f"1 {'long ' * 80}"[:300] + "…"
    expected = {"account": "9007199254740993", "price": "1.10", "review": cut}
    assert {name: packed[name]["text"][1] for name in columns} == expected
    assert packed["review"]["labels"][1] == cut and packed["review"]["labels"][-2:] == ["other", "missing"]
    assert card_values(shown.points[1:2], [*columns, "absent"]) == [{**expected, "absent": None}]


def test_a_saved_figure_shows_its_points_in_their_colours(tmp_path):
    rng = np.random.default_rng(0)
    classes = rng.integers(26, size=20_000)
    places = rng.normal(size=(26, 2))[classes] + rng.normal(0, 0.15, (len(classes), 2))
    points = pd.DataFrame({"name": np.arange(len(classes)).astype(str), "class": classes.astype(str)})
    figure = map_figure(Shown("a", "table", points, places), "class", Scene())
    figure.savefig(tmp_path / "map.png")
    assert_shows_a_map(tmp_path / "map.png")

    axes = figure.axes[0]
    for drawn in (axes.collections[0], *axes.images, *axes.texts):  # the points with their glow and titles
        drawn.remove()
    figure.savefig(tmp_path / "empty.png")
    with pytest.raises(AssertionError, match="hardly any points"):
        assert_shows_a_map(tmp_path / "empty.png")


def test_a_page_that_missed_a_part_gets_it_again(closing, monkeypatch):
    plot = closing(Plot(Scene(), Source()))
    show(plot, frame("a", name=["x"]))
    sent = []
    monkeypatch.setattr(plot, "send_state", lambda names: sent.append(plot.get_state(names)))
    plot._receive(None, {"resend": ["a", "forgotten"]}, [])
    assert sent[0]["outline"] == plot.scene.outline()
    assert [value for value in sent[0].values() if "data" in value] == [{"key": "a", "data": plot.scene.parts["a"]}]


def test_a_selection_is_carried_to_points_that_came_while_no_page_was_open(closing):
    source = Source()
    plot = closing(Plot(Scene(), source))
    show(plot, frame("sample", name=["1", "2"], type=["user", "item"]))
    plot.select([1])
    show(plot, frame("all", name=["2", "1", "2"], type=["user", "user", "item"]))
    plot._receive(None, {"carry_to": "all"}, [])
    assert (plot.selected["table"], np.frombuffer(plot.selected["rows"], np.uint32).tolist()) == ("table all", [2])
    assert source.selection.to_frame()[["name", "type"]].to_numpy().tolist() == [["2", "item"]]

    plot._receive(None, {"ticket": "t", "frame": "sample", "table": "table sample"}, [])
    assert source.selection.to_frame().empty, "it was cleared on a page that still showed the sample"
