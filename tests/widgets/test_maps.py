"""What a map holds and answers, as far as that needs no browser."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import workbench as wb
from support import blobs, until
from workbench.widgets import Dashboard, Explorer
from workbench_widgets.core.colors import Palette


@pytest.fixture(scope="module")
def grouped():
    vectors, table = blobs()
    return wb.read_vectors(vectors, metadata=table)


def search(view, text):
    """As the browser asks, when none of its own points matches."""
    shown = until(lambda: view._plot.shown)
    view._plot._receive(None, {"ticket": "t", "search": text, "frame": shown.key, "table": shown.table}, [])
    return view.selection


@pytest.mark.process
def test_the_trust_is_the_share_of_true_neighbours_that_stay_neighbours(grouped, closing):
    view = closing(grouped.map(color="trust"))
    view.figure()
    view._plot.select(range(400))
    rows = view.selection
    vectors, places = grouped.vectors(rows["name"]), rows[["x", "y"]]
    true, seen = (gaps.argsort()[:, 1:16] for gaps in (cdist(vectors, vectors, "cosine"), cdist(places, places)))
    shares = [len(set(ours) & set(theirs)) / 15 for ours, theirs in zip(true, seen, strict=True)]
    assert np.abs(rows["trust"] - shares).mean() < 0.002
    assert abs(int(view._plot.shown.trust.partition("%")[0]) - 100 * np.mean(shares)) < 1
    assert rows["cluster"].tolist() == grouped.clusters()[rows["name"]].tolist()


@pytest.mark.process
def test_a_series_colours_by_name_and_what_it_lacks_is_missing(grouped, closing):
    view = closing(grouped.map(color=pd.Series({"p9": "late", "p2": "early"}, name="when")))
    shown = until(lambda: view._plot.shown)
    coloring = view._plot.scene.coloring(shown, view._plot.color)
    labels = pd.Series(np.array(coloring.labels)[coloring.codes], shown.points["name"])
    assert labels[["p2", "p9", "p0"]].tolist() == ["early", "late", "missing"]
    with pytest.warns(UserWarning, match="lacks 1 of the names") as caught:
        closing(grouped.map(color={"p9": "late", "stranger": "early"}))
    assert [warning.filename for warning in caught if warning.category is UserWarning] == [__file__]


@pytest.mark.parametrize(
    ("color", "message"),
    [("topics", "Did you mean 'topic'"), ([1, 2], "2 values for 400 points"), (pd.Series(range(400)), r"its \.array")],
)
def test_a_colour_that_fits_nothing_is_refused(grouped, color, message):
    with pytest.raises(wb.InputError, match=message):
        grouped.map(color=color)


def test_fifty_classes_have_a_colour_each_which_they_keep_from_column_to_column():
    def colors(values, name):
        coloring = palette.color_by(pd.Series(values, name=name))
        return dict(zip(coloring.labels, coloring.palette, strict=True))

    palette, classes = Palette(), list(map(str, range(50)))
    first = colors(pd.Categorical(classes), "leiden")
    assert list(first) == classes and len(set(first.values())) == 50
    assert colors(classes[40:20:-3], "predicted").items() < first.items()
    assert palette.color_by(pd.Series([0] * 99 + [4.443046569824219], name="gene")).ends == ("0", "4.443")


@pytest.mark.process
def test_a_search_adds_what_a_sample_lacks_beside_its_like(grouped, closing):
    view = closing(grouped.map(60))
    view.figure()
    mapped = view._plot.shown.rows(np.arange(60))
    name = next(name for n in range(399, 0, -1) if (name := f"p{n}") not in set(mapped["name"]))
    found = search(view, name.upper())
    assert found["name"].tolist() == [name] and view._plot.answer["added"][0]["title"] == name
    assert mapped["topic"][cdist(found[["x", "y"]], mapped[["x", "y"]]).argmin()] == found["topic"][0]


@pytest.mark.process
def test_the_selection_of_a_run_and_its_model_is_the_latest_on_any_of_their_maps(finished, model, closing):
    views = closing(Dashboard(finished))._map, closing(model.map(50))
    for count, view in enumerate([*views, *views], 2):
        view.figure()
        view._plot.select(range(count))
        for selection in (finished.selection, model.selection, wb.attach(finished.id).result().selection):
            assert len(selection) == count and selection.equals(view.selection)


@pytest.mark.process
def test_clearing_or_repeating_an_older_selection_leaves_the_latest_alone(closing):
    model = wb.read_vectors(np.random.default_rng(5).random((9, 3)))
    with pytest.raises(wb.WorkbenchError, match="not on display"):
        _ = model.selection
    older, newer = closing(model.map()), closing(model.map())
    older.figure()
    newer.figure()
    assert model.selection.empty and "cluster" in model.selection

    older._plot.select([0])
    first = older._source.selection
    newer._plot.select([1, 2])
    older._source.select(first, is_repeat=True)
    older._plot.select([])
    assert len(model.selection) == 2 and older.selection.empty
    assert first.rows.tolist() == [0], "a selection is replaced, and never changed"

    newer._plot.select([])
    assert model.selection.empty


def test_the_explorer_shows_new_links_keeps_its_relation_and_opens_on_a_side_that_has_some(closing):
    rows = [
        (f"u{u}", r, f"i{i}") for u in range(30) for i in range(30) for r in ("has", "likes") if (u + i) % 4 or not i
    ]
    trained = wb.train(wb.read_edges(rows, types=("user", "item")), wb.Embedding(dim=8, epochs=2, holdout=0)).result()
    view = closing(Explorer(trained))
    assert (view._entity.value, view._side.label) == (("item", "i0"), "as tail of")
    view._relation.value, view._search.value = "likes", "u7"
    assert (view._relation.value, view._side.label) == ("likes", "as head of")
    assert view._links.value.count("<b>new") >= 5 and "✓ known" in view._links.value
    view._hide.value = True
    assert view._links.value.count("<b>new") == 8 and "✓ known" not in view._links.value


@pytest.mark.process
def test_the_command_writes_a_page_and_asks_in_flags(tmp_path):
    def run(*flags):
        command = [sys.executable, "-m", "workbench", "map", "v.npz", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    np.savez(tmp_path / "v.npz", wide=np.eye(9), narrow=np.eye(9, 3))
    asked = run()
    assert asked.returncode and not list(tmp_path.glob("*.html"))
    assert "v-map.html" in run(re.search(r"--key=\S+", asked.stderr)[0]).stdout
    assert "PCA of 9 points" in (tmp_path / "v-map.html").read_text("utf-8")


@pytest.mark.process
def test_a_runs_map_says_how_far_to_trust_it(finished, closing):
    view = closing(Dashboard(finished))._map
    shown = until(lambda: (shown := view._plot.shown) and shown.caption.startswith("UMAP") and shown)
    assert shown.trust.startswith(f"{shown.points['trust'].mean():.0%} of a point's 15")


@pytest.mark.process
def test_a_comparison_whose_figure_was_taken_first_still_shows_its_maps(grouped, closing):
    view = closing(grouped.compare(grouped))
    view.figure()
    view.refresh()
    assert [half.children[-1] for half in view._halves] == view._maps.plots
