import time

import pytest

import workbench as wb
from workbench.widgets import Dashboard


def test_a_returned_metric_any_values_and_a_trial_that_is_taken_up_again(tmp_path, closing):
    def fit(name, shape):
        if name is max and not (tmp_path / "mended").exists():
            raise OSError("flaky")
        return {"error": name(shape), "shape": shape}

    sweep = wb.sweep(fit, grid={"name": [max, sum], "shape": [(1, 2)]}, minimize="error").wait()
    assert sweep.leaderboard[["name", "status"]].to_numpy().tolist() == [["sum", "finished"], ["max", "failed"]]
    (tmp_path / "mended").touch()
    assert wb.attach(sweep.id).resume().result() == {"error": 2, "shape": (1, 2)}
    assert "def fit" in sweep.best.origin["source"] and "error" in closing(Dashboard(sweep))._leaderboard.value


def test_a_poor_trial_is_stopped_by_what_it_prints():
    def fit(level):
        for epoch in range(8):
            print(f"epoch {epoch}: Val Acc {level + epoch / 100}")
            time.sleep(600 if level < 0.5 and epoch == 5 else 0)
        return level

    sweep = wb.sweep(fit, {"level": [0.8, 0.9, 0.1]}, maximize="Val Acc").wait()
    assert sweep.leaderboard["status"].tolist() == ["finished", "finished", "stopped early"]
    assert (sweep.result(), sweep.leaderboard["Val Acc"].iloc[0]) == (0.9, pytest.approx(0.97))


def test_the_ranking_is_by_what_the_user_means_or_says_that_it_may_not_be():
    def fit(loss):
        for epoch, value in enumerate(loss):
            print(f"Epoch {epoch} Validation Loss: {value}")
        return sum(loss) / len(loss)

    grid = {"loss": [(0.5, 0.1, float("nan")), (0.6, 0.4, 0.3), (0.9, 0.9, 0.2)]}
    sweep = wb.sweep(fit, grid, minimize="val_loss", stop_early=False).wait()
    board = sweep.leaderboard
    assert board[["val_loss", "epochs done"]].to_numpy().tolist() == [[0.2, 3], [0.3, 3], [0.1, 3]]
    assert "not a finite number" in board["note"][1]
    with pytest.warns(UserWarning, match="not the 0.6667 that it returned"):
        sweep.result()
    sweep = wb.sweep(fit, {"loss": [(0.75, 0.25)]}, minimize="loss").wait()
    assert sweep.leaderboard[["loss (setting)", "loss"]].to_numpy().tolist() == [["(0.75, 0.25)", 0.5]]
    with pytest.warns(UserWarning, match="no curve 'loss'.*'validation_loss'"):
        sweep.result()


def test_a_long_trial_is_not_judged_by_the_length_of_short_ones():
    def fit(epochs):
        for epoch in range(1, epochs + 1):
            print(f"epoch {epoch} loss {1 / epoch + epochs / 1000}")
            time.sleep(0.1)

    assert wb.sweep(fit, {"epochs": [2, 3, 4, 15]}, minimize="loss").wait().best.settings["epochs"] == 15


def test_mistakes_are_named(graph):
    with pytest.raises(wb.RunFailed, match="neither reported nor returned 'val_los'; did you mean 'val_loss'"):
        wb.sweep(lambda x: {"val_loss": x}, grid={"x": [1]}, minimize="val_los").result()
    for call, message in (
        (lambda: wb.sweep(lambda x: x, grid={"x": [1]}), "Name one metric"),
        (lambda: wb.sweep(lambda x: x, grid={"y": [1]}, minimize="loss"), "cannot take these arguments.*'y'"),
        (lambda: wb.sweep(graph, grid={"dim": [2]}, minimize="loss"), "are for a function"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
