"""What the charts show, from a run's events."""

import json
import math
from dataclasses import asdict

import numpy as np
import pytest

from workbench.jobs.progress import IN_ORDER, MOST_POINTS, Progress
from workbench_widgets.runs.charts.chart import Chart, Line
from workbench_widgets.runs.charts.metrics import chart_of, groups_of
from workbench_widgets.runs.charts.widget import Charts, _Library
from workbench_widgets.runs.figures import curves_figure


def reported(rows, progress=None, first=1):
    """Each epoch takes two seconds."""
    progress = progress or Progress()
    for epoch, row in enumerate(rows, first):
        progress.apply({"kind": "row", "row": {"epoch": epoch, "seconds": 2 * epoch, **row}})
    return progress


def printed(*lines):
    """Each is an axis, the place on it, and the metrics. Each takes a second."""
    progress = Progress()
    for seconds, (axis, at, row) in enumerate(lines):
        progress.apply({"kind": "captured", "axis": axis, "at": at, "row": {"seconds": seconds, **row}})
    return progress


def charts_of(*runs):
    labels = [f"run {number}" for number in range(len(runs))]
    return [chart_of(group, list(runs), labels) for group in groups_of(list(runs))]


def test_each_point_keeps_its_time_through_thinning_and_a_rewind():
    progress = reported({"loss": math.sin(epoch)} for epoch in range(5000))
    earlier = progress.copy()
    progress.apply({"kind": "rewind", "epoch": 4000})
    for state, last in ((earlier, 5000), (reported([{"loss": 1}], progress, first=4000), 4000)):
        epochs = [epoch for epoch, _ in state.curves["loss"]]
        assert len(epochs) <= MOST_POINTS and epochs[-1] == last
        assert state.times["loss"] == [2 * epoch for epoch in epochs]


def test_a_summary_without_times_goes_on_and_has_no_time_axis():
    stored = asdict(reported([{"loss": 3}, {"loss": 2}]))
    progress = Progress(**{name: value for name, value in stored.items() if name not in ("times", "gaps", "marks")})
    loss, accuracy = charts_of(reported([{"loss": 1, "accuracy": 0.5}], progress, first=3))
    assert progress.curves["loss"] == [[1, 3], [2, 2], [3, 1]]
    assert loss.lines[0].seconds is None and list(accuracy.lines[0].seconds) == [6]


def test_a_mark_follows_each_curves_last_point_and_goes_with_the_epochs_that_are_taken_back():
    progress = reported([{"loss": 3, "f1": 0.1}, {"loss": 4}, {"loss": 9}])
    progress.apply({"kind": "mark", "text": "lr 3 → 0.01", "seconds": 7})
    progress.apply({"kind": "rewind", "epoch": 4})
    reported([{"loss": 2, "f1": 0.5}], progress, first=4)
    assert [chart.marks for chart in charts_of(progress)] == [[("lr 3 → 0.01", 3, 7)], [("lr 3 → 0.01", 1, 7)]]
    assert charts_of(reported([{"loss": 1}]), progress)[0].marks[0].text == "run 1: lr 3 → 0.01"
    progress.apply({"kind": "rewind", "epoch": 3})
    assert not progress.marks


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("loss,valid_loss,valid_mrr", {"loss": ["loss", "valid_loss"], "valid_mrr": ["valid_mrr"]}),
        ("Loss/test,Loss/train,Loss/val", {"Loss": ["Loss/train", "Loss/val", "Loss/test"]}),
        ("train_acc,eval_accuracy", {"acc": ["train_acc", "eval_accuracy"]}),
        ("train,val", {"train, val": ["train", "val"]}),
        ("hits@1,val_hits@10,value", {"hits@1": ["hits@1"], "val_hits@10": ["val_hits@10"], "value": ["value"]}),
        ("a_to_b,val_b_to_a", {"a_to_b": ["a_to_b"], "val_b_to_a": ["val_b_to_a"]}),
    ],
)
def test_the_splits_of_a_metric_share_a_chart(names, expected):
    progress = reported([dict.fromkeys(names.split(","), 1)])
    assert {chart.title: [line.name for line in chart.lines] for chart in charts_of(progress)} == expected
    titles = [axes.get_title("left") for axes in curves_figure([progress], []).axes]
    assert titles == [f"{title} by epoch" for title in expected]


def test_overlaid_runs_differ_in_colour_and_their_splits_in_dashes():
    (chart,) = charts_of(*(reported([{"loss": 1, "val_loss": 2}]) for _ in range(2)))
    assert [(line.run, line.dash) for line in chart.lines] == [
        (run, dash) for run in ("run 0", "run 1") for dash in ("solid", "dash")
    ]
    first, also_first, second, also_second = (line.color for line in chart.lines)
    assert first == also_first != second == also_second


@pytest.mark.parametrize("axis", ["epoch", IN_ORDER])
def test_validation_by_epoch_goes_at_the_step_before_it_if_they_came_by_turns(axis):
    steps = [("step", step, {"loss": 1}) for step in range(100, 1000, 100)]
    epochs = [(axis, epoch, {"val_loss": 2}) for epoch in (1, 2, 3)]
    (chart,) = charts_of(printed(*steps[:3], epochs[0], *steps[3:6], epochs[1], *steps[6:], epochs[2]))
    assert chart.x_name == "step" and list(chart.lines[1].x) == [300, 600, 900]
    assert list(chart.lines[1].own_x) == [1, 2, 3]
    assert [chart.title for chart in charts_of(printed(*steps, *epochs))] == ["loss", "val_loss"]


def test_values_that_are_not_finite_are_gaps_and_stay_out_of_the_curves():
    values = [1, math.nan, math.inf, 2, math.nan]
    progress = reported({"norm": value, "note": "text", "never": math.nan} for value in values)
    assert progress.curves == {"norm": [[1, 1], [4, 2]]}
    norm, never = (chart.packed()["lines"][0] for chart in charts_of(progress))
    assert (norm["x"], norm["y"], never["y"]) == ([1, 2, 3, 4, 5], [1, None, None, 2, None], [None] * 5)
    (counted,) = charts_of(printed(*((IN_ORDER, 0, {"loss": value}) for value in values)))
    assert counted.packed()["lines"][0]["y"] == [1, None, None, 2, None]
    assert len(reported({"norm": math.nan} for _ in range(5000)).gaps["norm"]) <= MOST_POINTS


@pytest.mark.parametrize(
    ("values", "is_log"),
    [
        ([3.4] * 10 + [1079] + [2.3] * 10, True),
        ([3.4] + [1079] * 50 + [2.3], True),
        ([3.4] * 10 + [1e299, 1e-299], True),
        (0.9 ** np.arange(160), True),
        (np.linspace(3.4, 2.3, 50), False),
        (np.linspace(0.001, 0.9, 50), False),
        (0.001 * (1 + np.cos(np.linspace(0, 3.14, 50))), False),
        ([-1] * 10 + [1079], False),
    ],
)
def test_a_chart_starts_on_a_log_scale_where_a_linear_one_would_be_flat(values, is_log):
    progress = reported({"loss": float(value)} for value in values)
    assert charts_of(progress)[0].is_log == is_log
    if is_log:
        figure = curves_figure([progress], [])
        assert figure.axes[0].get_yscale() == "log" and figure._repr_png_()


def test_a_grid_thins_long_lines_and_all_grids_share_one_library():
    y = np.zeros(100_000)
    y[[777, 50_000]] = 9, np.nan
    grids = [Charts(), Charts(smoothing=False)]
    for grid in grids:
        grid.show([Chart("memory", [Line("used", np.arange(len(y)), y)])])
    sent = json.loads(grids[0].packed)[0]["lines"][0]["y"]
    assert len(sent) <= 2 * MOST_POINTS and {9, None} < set(sent)
    assert grids[0].library_id == grids[1].library_id == _Library.shared_id()
    for grid in grids:
        grid.close()
