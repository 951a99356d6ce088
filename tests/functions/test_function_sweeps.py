import functools
import time
from pathlib import Path

import pytest

import workbench as wb
from workbench.jobs import limits
from workbench.widgets import Dashboard, RunBrowser

pytestmark = pytest.mark.process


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


def test_on_request_a_poor_trial_is_stopped_early_and_every_view_says_so(home, closing):
    def fit(level):
        for epoch in range(8):
            print(f"epoch {epoch}: Val Acc {level + epoch / 100}")
            time.sleep(600 if level < 0.5 and epoch == 5 else 0)
        return level

    sweep = wb.sweep(fit, {"level": [0.8, 0.9, 0.1]}, maximize="Val Acc", stop_early=True).wait()
    assert sweep.leaderboard["status"].tolist() == ["finished", "finished", "stopped early"]
    assert (sweep.result(), sweep.leaderboard["Val Acc"].iloc[0]) == (0.9, pytest.approx(0.97))
    poor = sweep.runs[2]
    assert wb.runs().table().loc[poor.id, "status"] == "stopped early"
    view = closing(RunBrowser())
    view._rows[sweep.id]._buttons["Trials"].click()
    assert ">stopped early<" in view._rows[poor.id]._line.value


def test_a_trial_that_printed_nan_does_not_spare_a_later_poor_one(home):
    def fit(level):
        for epoch in range(8):
            print(f"epoch {epoch}: val_acc {level + epoch / 100}")
            time.sleep(600 if level < 0.5 and epoch == 5 else 0)

    sweep = wb.sweep(fit, {"level": [0.8, float("nan"), 0.9, 0.1]}, maximize="val_acc", stop_early=True).wait()
    assert sweep.leaderboard.set_index("level").loc[0.1, "status"] == "stopped early"


def test_each_trial_runs_alone_and_to_its_end_and_its_last_value_ranks_it(tmp_path, monkeypatch):
    def fit(losses):
        Path("best.pt").write_text(str(losses[-1]))
        for epoch, loss in enumerate(losses, 1):
            print(f"Epoch {epoch}/4 Validation Loss: {loss}")
            time.sleep(0.2)
        return Path("best.pt").read_text()

    monkeypatch.chdir(tmp_path)
    grid = {"losses": [(0.5, 0.1, 0.1, float("nan")), (0.5, 0.2, 0.2, 0.9), (0.9, 0.8, 0.7, 0.3)]}
    sweep = wb.sweep(fit, grid, minimize="val_loss").wait()
    board = sweep.leaderboard
    assert sweep.result() == "0.3" and [run.result() for run in sweep.runs] == ["nan", "0.9", "0.3"]
    assert board.index.tolist() == [3, 2, 1] and board["val_loss"].tolist()[:2] == [0.3, 0.9]
    assert board["epochs done"].tolist() == [4, 4, 4] and "not a finite number" in board["note"][1]


def test_with_threads_given_trials_run_at_once(tmp_path):
    def meet(me):
        (tmp_path / f"here-{me}").touch()
        while len(list(tmp_path.glob("here-*"))) < min(2, cpus):
            time.sleep(0.05)
        return me

    cpus = limits.cpus()
    assert wb.sweep(meet, {"me": [1, 2]}, maximize="result", threads=1).wait(120).status == "finished"


def test_folds_are_ranked_by_the_returned_number_or_the_error_asks_for_a_dict():
    def cross_validate(scores):
        for fold, score in enumerate(scores):
            print(f"--- Fold {fold} ---\naccuracy: {score}")
        return sorted(scores)[1] if len(scores) == 3 else "models"

    grid = {"scores": [(0.9, 0.91, 0.8), (0.45, 0.7, 0.95), (0.99, 0.98)]}
    sweep = wb.sweep(cross_validate, grid, maximize="accuracy").wait()
    assert sweep.leaderboard["accuracy"].tolist()[:2] == [0.9, 0.7]
    with pytest.raises(wb.WorkbenchError, match=r"Trial 3 cannot be ranked.*return a dict"):
        sweep.result()
    sweep.runs[2].delete()
    assert sweep.result() == 0.9


@pytest.mark.parametrize("form", [".3f", ".1%"])
def test_a_returned_test_metric_does_not_stand_in_for_a_validation_metric(form):
    def fit(accuracy):
        print(f"Test accuracy: {accuracy:{form}}")
        return accuracy

    with pytest.raises(wb.WorkbenchError, match="would be chosen on test data"):
        wb.sweep(fit, {"accuracy": [0.81234, 0.9]}, maximize="val_acc").result()


def test_a_keyword_that_the_function_also_has_is_refused_until_it_has_its_own_value():
    def fit(lr, name="plain", trials=1, threads=1):
        return {"loss": lr, "name": name, "trials": trials}

    for keyword in ({"name": "resnet"}, {"trials": 1}, {"threads": 1}):
        with pytest.raises(wb.InputError, match="is a keyword of both sweep and the function"):
            wb.sweep(fit, {"lr": [1]}, minimize="loss", **keyword)
    grid = {"lr": [1], "name": ["resnet"]}
    sweep = wb.sweep(functools.partial(fit, trials=5), grid, minimize="loss", name="search", trials=1)
    assert (sweep.name, sweep.result()) == ("search", {"loss": 1, "name": "resnet", "trials": 5})


def test_a_secret_in_the_grid_reaches_the_function_and_no_table():
    sweep = wb.sweep(lambda api_key: {"length": len(api_key)}, {"api_key": ["sk-0123456789"]}, maximize="length")
    assert sweep.result() == {"length": 13}
    assert "sk-0123" not in f"{sweep.leaderboard.to_csv()} {sweep.trials} {wb.runs().table().to_csv()}"


def test_a_long_trial_is_not_judged_by_the_length_of_short_ones():
    def fit(epochs):
        for epoch in range(1, epochs + 1):
            print(f"epoch {epoch} loss {1 / epoch + epochs / 1000}")
            time.sleep(0.1)

    assert (
        wb.sweep(fit, {"epochs": [2, 3, 4, 15]}, minimize="loss", stop_early=True).wait().best.settings["epochs"] == 15
    )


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


def test_a_leaderboard_tells_a_setting_from_the_metric_of_its_name():
    def fit(loss):
        for epoch, value in enumerate(loss):
            print(f"Epoch {epoch} Validation Loss: {value}")
        return sum(loss) / len(loss)

    sweep = wb.sweep(fit, {"loss": [(0.75, 0.25)]}, minimize="loss").wait()
    assert sweep.leaderboard[["loss (setting)", "loss"]].to_numpy().tolist() == [["(0.75, 0.25)", 0.5]]
