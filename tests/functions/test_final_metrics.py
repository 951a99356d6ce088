"""Which metrics stand for a run of a user's code, and which one ranks it in a sweep."""

from types import SimpleNamespace

import pytest
from recording import Recording

from workbench.functions.final_metrics import final_metrics_of
from workbench.runs.sweeps.function_sweep import Goal, score_of
from workbench.runs.table import metrics_of, settings_shown

THREE = "epoch 1 val_acc .7 test_acc .71; epoch 2 val_acc .8 test_acc .75; epoch 3 val_acc .74 test_acc .9"


@pytest.mark.parametrize(
    ("output", "returned", "expected"),
    [
        (THREE, {}, {"val_acc": 0.8, "test_acc": 0.75}),
        (THREE, {"val_acc": 0.7401}, {"val_acc": 0.7401, "test_acc": 0.9}),
        (THREE, {"val_acc": 0.5}, {"val_acc": 0.5}),
        ("epoch 1 loss 3.36 test_acc .9; epoch 2 loss 204 test_acc .1", {}, {"loss": 204, "test_acc": 0.1}),
        ("val_loss .5; test_loss .6; val_loss .2; test_loss .7; val_loss .3; test_loss .1", {},
         {"val_loss": 0.2, "test_loss": 0.7}),
        ("step 1 loss .9; step 2 loss .8; epoch 1 dev_f1 .6; step 3 loss .7; step 4 loss .6; epoch 2 dev_f1 .5", {},
         {"loss": 0.8, "dev_f1": 0.6}),
        ("epoch 1 val_acc .7 test_acc .9; epoch 2 val_acc .8; epoch 3 val_acc .6 test_acc .8", {}, {"val_acc": 0.8}),
        ("fold 1 val_acc .9; fold 2 val_acc .5", 0.7, {"result": 0.7}),
        ([{"val_acc": 0.8}, {"test_acc": 0.6}, {"val_acc": 0.7}, {"test_acc": 0.9}], {},
         {"val_acc": 0.8, "test_acc": 0.6}),
        ([{"val_acc": 0.8}, {"val_acc": 0.7}, {"test_acc": 0.6}], {}, {"val_acc": 0.8, "test_acc": 0.6}),
        ([{"val_neg_log_loss": -0.2}, {"val_neg_log_loss": -0.7}], {}, {"val_neg_log_loss": -0.2}),
        ([{"val_loss": abs(n - 1234), "test_loss": n} for n in range(4000)], {}, {"val_loss": 0, "test_loss": 1234}),
        ("epoch 1 val_loss 5; epoch 2 val_loss 6; | End of training | test loss  6.85 | test ppl   943.88", {},
         {"val_loss": 5, "test_loss": 6.85, "test_ppl": 943.88}),
        ("baseline accuracy: .1; epoch 1 loss .9; epoch 2 loss .5; loss_weight: 0.5; took: 3.5", {}, {"loss": 0.5}),
        ("epoch 1 val_acc .8; epoch 2 val_acc .7; epoch 2 test_acc .6", {}, {"val_acc": 0.8}),
        ("Test accuracy: 0.93", {}, {"test_accuracy": 0.93}),
        ("Test accuracy: 0.93", {"test_acc": 0.9312}, {"test_acc": 0.9312}),
        ("fold 1; test acc: .9; fold 2; test acc: .5", {}, {}),
        ("fold 1; test acc: .9; fold 2; test acc: .9", {}, {}),
    ],
    ids=range(19),
)  # fmt: skip
def test_a_runs_metrics_are_of_the_best_epoch_by_validation_or_else_the_last(tmp_path, output, returned, expected):
    assert metrics_of(Recording(tmp_path).take(output, returned)) == expected


def test_rows_that_a_resume_took_back_do_not_count(tmp_path):
    run = Recording(tmp_path).take([{"val_acc": 0.6, "loss": 3}, {"val_acc": 0.9, "loss": 2}], {})
    assert metrics_of(run) == {"val_acc": 0.9, "loss": 2}
    run.attempt = 2
    run.emit("rewind", epoch=2)
    assert metrics_of(run.take([{"epoch": 2, "val_acc": 0.5, "loss": 1}], {})) == {"val_acc": 0.6, "loss": 3}


def test_a_baseline_that_the_worker_measured_is_no_setting():
    run = SimpleNamespace(origin={}, settings={"lr": 0.1, "baseline": {}, "lower_baseline": {}})
    assert settings_shown(run) == {"lr": 0.1}


@pytest.mark.parametrize(
    ("output", "returned", "expected"),
    [
        ("epoch 1 acc .9; epoch 2 acc .5", {"acc": 0.6}, 0.6),
        ("epoch 1 acc .9; epoch 2 acc .5", 0.7, 0.5),
        ("seed 3; acc .9; acc .5", 0.9, 0.5),
        ("epoch 1 acc .9; epoch 2 acc .8; epoch 1 acc .7; epoch 2 acc .5", {}, 0.5),
        ("epoch 1 loss .9; epoch 2 loss .5", 0.3, 0.3),
        ("fold 0 accuracy: .4; fold 1 accuracy: .9", 0.6, 0.6),
        ("Accuracy for fold 0: 40 %; Accuracy for fold 1: 90 %", 0.65, 0.65),
        ("acc .41; acc .92; acc .9", 0.74512, 0.74512),
        ("Fold 1/2; epoch 1 acc .4; epoch 2 acc .5; Fold 2/2; epoch 1 acc .8; epoch 2 acc .9", {}, None),
        ("epoch 1 acc .4; epoch 2 acc .5; " * 3, {}, None),
        ([{"fold": 0, "acc": 0.4}, {"fold": 1, "acc": 0.9}], {}, None),
        ([{"acc": 0.4}, {"acc": 0.9}], 0.65, 0.65),
        ([{"acc": 0.9}, {"acc": 0.4}], 0.9, 0.4),
    ],
    ids=range(13),
)
def test_a_trial_is_ranked_by_a_key_or_a_last_value_or_a_number_and_never_by_one_fold(
    tmp_path, output, returned, expected
):
    run = Recording(tmp_path).take(output, returned)
    score = score_of(Goal("acc", 1), run.progress, final_metrics_of(run.path))
    assert score.value == expected and ("return a dict" in score.doubt) == (expected is None)
