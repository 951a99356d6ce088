"""Whole logs, in which a line means something else than it would alone."""

import pytest
from recording import Recording

from workbench.functions.worker.curves import recorder
from workbench.jobs.events import history_table


@pytest.fixture
def printed(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "WORK_EVENT_SECONDS", 0)
    return lambda *lines: Recording(tmp_path).take("\n".join(lines), {})


def values(run):
    return {name: [value for _, value in curve] for name, curve in run.progress.curves.items()}


@pytest.mark.parametrize(
    ("announcement", "best"),
    [("Early stopping, best iteration is:", 1), ("Stopping. Best iteration:", 3), ("Result", 2)],
)
def test_the_best_round_printed_again_is_no_new_point(printed, announcement, best):
    rounds = [f"[{number}]\tvalid's l2: 0.{number}5" for number in (1, 2, 3)]
    assert values(printed(*rounds, announcement, rounds[best - 1])) == {"valid_l2": [0.15, 0.25, 0.35]}


def test_a_value_that_is_called_the_best_is_no_new_point(printed):
    lines = "step 1 test loss: 2.5", "test loss 2.5 is the best so far, saving model", "step 2 test loss: 2.75"
    assert values(printed(*lines, "Best result:", "test loss: 2.5")) == {"test_loss": [2.5, 2.75]}


def test_a_second_fit_keeps_the_points_that_equal_the_firsts(printed):
    lines = [f"epoch {epoch} acc 0.{epoch}" for epoch in (1, 2, 3)]
    assert values(printed(*lines, *lines)) == {"acc": [0.1, 0.2, 0.3] * 2}


@pytest.mark.parametrize("form", ["{}", "=== {} ===", "Results for {}:"])
def test_each_metric_in_a_heading_has_its_own_curves(printed, form):
    lines = []
    for epoch in (1, 2):
        for heading, value in (("Hits@10", 10), ("Hits@50", 50), ("ROC-AUC", 70)):
            lines += [form.format(heading), f"Epoch: {epoch}, Loss: 0.{epoch}, Valid: {value + epoch}.00%"]
    expected = {"loss": [0.1, 0.2], "valid_hits@10": [11, 12], "valid_hits@50": [51, 52], "valid_roc-auc": [71, 72]}
    assert values(printed(*lines)) == expected


@pytest.mark.parametrize("form", ["[proc 0][Train]({}/30)", "Train: ({} / 30)", "[train] {}/30", "train <{}/30>"])
def test_a_step_in_brackets(printed, form):
    run = printed(*(f"{form.format(step)} loss: 0.{step}\n[0]Valid MRR: 0.{step}" for step in (10, 20)))
    assert run.progress.curves["train_loss"] == [[10, 0.1], [20, 0.2]]
    assert history_table(run.folder).dropna(subset="valid_mrr")["step"].isna().all()
    assert (run.progress.work["done"], run.progress.work["total"]) == (20, 30)


def test_a_count_of_right_answers_is_no_step(printed):
    run = printed("Test acc: 0.90 (45/50)", "Test acc: 0.92 (46/50)")
    assert "step" not in history_table(run.folder) and not run.progress.work


@pytest.mark.parametrize(("batch", "name"), [("Test: [1/4] Acc@1 9.5", "test_summary_acc@1"), ("", "summary_acc@1")])
def test_a_summary_stays_out_of_the_curves_of_batches(printed, batch, name):
    run = printed(*(f"Epoch: [{epoch}][1/20] Acc@1 {epoch}.5\n{batch}\n * Acc@1 {epoch}.25" for epoch in (1, 2)))
    assert values(run)["acc@1"] == [1.5, 2.5] and values(run)[name] == [1.25, 2.25]


@pytest.mark.parametrize(
    "form", ["{:>7}  {:>10}  {:>10}  {:>6}", "{:<7}  {:<10}  {:<10}  {:<6}", "| {} | {} | {} | {} |", "{},{},{},{}"]
)
def test_a_row_with_a_blank_cell_is_still_a_row(printed, form):
    rows = ("epoch", "val_loss", "loss", "cp"), (1, 0.5, 0.75, "+"), (2, "", 0.25, ""), (3, 0.125, 0.5, "")
    run = printed(*(form.format(*row) for row in rows))
    assert run.progress.curves == {"val_loss": [[1, 0.5], [3, 0.125]], "loss": [[1, 0.75], [2, 0.25], [3, 0.5]]}


def test_a_number_whose_column_is_in_doubt_is_left_out(printed):
    assert values(printed("epoch   val_loss   loss", "1 0.5 0.75", "2 0.25")) == {"val_loss": [0.5], "loss": [0.75]}


@pytest.mark.parametrize(
    ("lines", "work", "curves"),
    [
        (["      0/    200: 3.3179", "    100/    200: 2.1910"], (100, 200), []),
        (["9/10 were right"], None, []),
        (
            ["max_iters = 5000", "Overriding: max_iters = 200", "iter 10: loss 3.1461, time 10ms"],
            (10, 200),
            ["loss"],
        ),
        (["{'seed': 3, 'max_steps': 200}", "step 10 | loss 3.1461 | step time 10.31ms"], (10, 200), ["loss"]),
        (["{'seed': 3, 'max_steps': -1}", "step 10 | loss 3.1461"], None, ["loss"]),
        (["# max_iters = 200", "iter 10: loss 3.1461"], None, ["loss"]),
        (["max_steps: 200", "Episode 10 reward: 3.5"], None, ["reward"]),
    ],
)
def test_progress_comes_from_lines_that_say_enough(printed, lines, work, curves):
    progress = printed(*lines).progress
    assert ((progress.work["done"], progress.work["total"]) if progress.work else None) == work
    assert list(progress.curves) == curves


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("epoch {} val_loss {}", "epoch {} [EMA] val_loss {}", ("val_loss", "ema_val_loss")),
        ("EMA epoch {} val_loss {}", "epoch {} val_loss {}", ("ema_val_loss", "val_loss")),
        ("[main] step {} loss {}", "[main] step {} (swa) loss {}", ("loss", "swa_loss")),
        ("Epoch {}\nTeacher: acc {}", "Student: acc {1}", ("teacher_acc", "student_acc")),
        ("resnet18 | acc: {1}", "resnet50 | acc: {1}", ("resnet18_acc", "resnet50_acc")),
    ],
)
def test_lines_with_different_tags_have_their_own_curves(printed, first, second, names):
    run = printed(*(f"{first.format(turn, turn + 0.25)}\n{second.format(turn, turn + 0.5)}" for turn in (1, 2, 3)))
    assert values(run) == dict(zip(names, ([1.25, 2.25, 3.25], [1.5, 2.5, 3.5]), strict=True))
    assert history_table(run.folder)[names[0]].dropna().tolist() == [1.25, 2.25, 3.25]


def test_a_date_a_fold_or_a_tag_on_every_line_parts_no_curve(printed):
    lines = "Fri Jan 1 23:59:59 [net] fold1 epoch 1 loss 0.5", "Sat Jan 2 00:00:01 [net] fold2 epoch 2 done, loss 0.25"
    assert values(printed(*lines)) == {"loss": [0.5, 0.25]}


def test_a_value_from_before_training_does_not_take_the_name_from_tagged_lines(printed):
    lines = "val_loss 2.5", "[net] epoch 1 val_loss 0.5", "[net] epoch 2 val_loss 0.25"
    assert list(curves := values(printed(*lines))) == ["val_loss"] and curves["val_loss"][-1] == 0.25
