"""Views say what a score is worth: the baseline, a run that was still improving, reasons, and paths."""

import html
import re

import pandas as pd
import pytest

import workbench as wb
from support import HOSTILE, until
from workbench.families.embedding.views import scores
from workbench.families.embedding.views.baseline_comparison import COLUMNS, scorecard
from workbench.jobs.progress import Progress
from workbench.models.convergence import advice_on
from workbench.store import home
from workbench.widgets import Curves, Dashboard, Explorer
from workbench_widgets.runs import report
from workbench_widgets.runs.baselines import baselines


def words(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def metrics(rows, names):
    """Return a table of metrics with the given MRR in each row, in which popularity gets 0.2 in everything."""
    table = pd.DataFrame(0.3, pd.Index(list(rows)).set_names(names), list(COLUMNS)).assign(count=40)
    return table.assign(mrr=list(rows.values()), **{"baseline_mrr": 0.2, "baseline_recall@10": 0.2})


@pytest.fixture
def no_umap(monkeypatch):
    monkeypatch.setattr("workbench.maps.run_map.RunMap.keep_projecting", lambda source: None)


def test_the_scorecard_names_the_sides_and_relations_where_popularity_does_as_well():
    good, weak = {"both": 0.5, "tail": 0.5, "head": 0.5}, {"both": 0.3, "tail": 0.1, "head": 0.5}

    def card(overall, relation, has_sides=True):
        rows = {("fine", side): mrr for side, mrr in good.items()}
        rows |= {(HOSTILE, side): mrr for side, mrr in relation.items()}
        return scorecard(metrics(overall, "side"), metrics(rows, ["relation", "side"]), has_sides)

    assert "No better" not in card(good, good) and "overall, on each side, in each relation" in card(good, good)
    shown = card(weak, weak)
    assert "No better than popularity at predicting tails: MRR 0.100 against 0.200." in shown
    assert f"in 1 of 2 relations:{HOSTILE} (tails: MRR 0.100 against 0.200, on 40 edges)" in words(shown)
    assert HOSTILE not in shown and "overall" not in shown
    assert "No better than popularity overall" in card(dict.fromkeys(good, 0.2), dict.fromkeys(good, 0.2))
    assert "No better" not in card(weak, weak, has_sides=False)


def test_a_model_shows_its_metrics_and_paths_to_the_link_that_is_picked(model, closing):
    view = closing(Explorer(model))
    row = model.metrics("valid").loc["both"]
    for shown in (view._scores.shown, view._draw_snapshot()):
        assert f"both{row['count']:.0f}{row['mrr']:.3f}{row['baseline_mrr']:.3f}" in words(shown)
    question = {"head" if view._side.value == "tail" else "tail": view._entity.value, "relation": view._relation.value}
    assert view._link.label == model.predict(**question, k=1)["name"][0]
    view._link.index = (view._link.index + 1) % len(view._link.options)
    assert words(view._paths.value) == "".join(model.paths(view._entity.value, view._link.value)["path"])
    assert view._paths.value and not view._problem.value


@pytest.mark.process
def test_the_metrics_of_a_big_graph_are_not_waited_for_and_end_with_the_view(finished, closing, monkeypatch):
    for module in ("model", "views.scores"):
        monkeypatch.setattr(f"workbench.families.embedding.{module}.QUICK_WORK", 0)
    jobs = set(home.temporary_area("jobs").iterdir())
    given_up = scores.Scores(finished.result(), lambda: None)
    assert "in the background" in given_up.shown
    given_up.close()
    given_up._worker.join()
    assert set(home.temporary_area("jobs").iterdir()) <= jobs and "in the background" in given_up.shown
    monkeypatch.setattr(scores, "MAX_AUTOMATIC_WORK", 0)
    huge = closing(scores.Scores(finished.result(), lambda: None))
    assert "may take minutes" in huge.shown and not huge._worker
    huge._start.click()
    until(lambda: "by popularity" in huge.shown)


def test_the_validation_curve_has_its_baseline(finished, closing):
    view, level = closing(Curves(finished)), finished.settings["baseline"]["valid_mrr"]
    charts = {chart.title: chart for chart in view._charts.shown}
    assert charts["valid_mrr"].baseline.value == level and charts["loss"].baseline is None
    assert list(view.figure().axes[1].lines[-1].get_ydata()) == [level, level]
    assert not baselines([finished.progress, Progress(curves={"valid_mrr": [[1, 0.5]]})])


@pytest.mark.parametrize(
    ("values", "is_rising"),
    [
        ([0.1, 0.15, 0.2, 0.23, 0.25, 0.27, 0.28, 0.29, 0.30, 0.31], True),
        ([0.1, 0.2, 0.28, 0.31, 0.32, 0.325, 0.328, 0.330, 0.332, 0.333], False),  # the last is best by a hair
        ([0.1, 0.2, 0.30, 0.31, 0.31, 0.31, 0.30, 0.27, 0.29, 0.31], False),  # only back from a dip
        ([0.010, 0.011, 0.012], False),
        ([0.3], False),
        ([], False),
    ],
)
def test_only_a_real_rise_counts(values, is_rising):
    assert bool(advice_on(list(enumerate(values, 1)), "valid_mrr", "run")) == is_rising


@pytest.mark.process
def test_a_run_that_ends_while_improving_gives_the_call_that_continues_it(graph, closing, no_umap):
    run = wb.train(graph, wb.Embedding(dim=16, epochs=2, lr=0.03, lr_decay=False, seed=1), threads=1).wait()
    call = repr(run).rpartition("To go on: ")[2]
    assert "Still improving" in repr(run) and call in words(closing(Dashboard(run))._diagnosis.value)
    assert eval(call) == run and "Still improving" not in repr(run)
    assert run.wait().history["epoch"].tolist() == [1, 2, 3, 4] and call not in repr(run)


def test_reasons_are_shown_as_text(finished, model, closing, no_umap, monkeypatch):
    for handle in (finished, model):
        settings = handle.settings | {"reasons": {"dim": f"Because {HOSTILE}."}}
        monkeypatch.setattr(type(handle), "settings", property(lambda _, settings=settings: settings))
    dashboard = closing(Dashboard(finished))
    for shown in (dashboard._reasons.value, report.run_snapshot(finished), closing(Explorer(model)).children[-1].value):
        assert f"dim=16 Because {HOSTILE}." in words(shown) and HOSTILE not in shown
    assert "Because" not in dashboard._settings.value
