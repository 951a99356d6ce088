"""Unedited loops have curves."""

import logging
import sys
import time

import numpy as np
import pytest

import workbench as wb
from support import until
from workbench.jobs import log


def history_of(fn, *args):
    run = wb.submit(fn, *args)
    value = run.result()
    return run.history.drop(columns="seconds"), value, run


@pytest.mark.process
def test_plain_torch_with_prints_and_with_tqdm():
    def fit():
        import torch
        from tqdm.auto import tqdm

        x, net, seen = torch.randn(64, 3), torch.nn.Linear(3, 1), {"batch": [], "epoch": []}
        optimizer = torch.optim.SGD(net.parameters(), lr=0.05)
        print(f"torch {torch.__version__}, lr: 0.05, 2026-01-02")
        for epoch in range(1, 4):
            bar = tqdm(x.split(16), leave=False)
            for batch in bar:
                loss = (net(batch) - batch.sum(1, keepdim=True)).square().mean()
                optimizer.zero_grad(), loss.backward(), optimizer.step()
                bar.set_postfix(loss=loss.item())
                seen["batch"].append(loss.item())
            seen["epoch"].append(round(float(np.mean(seen["batch"][-4:])), 4))
            print(f"Epoch {epoch}/3 | train loss: {seen['epoch'][-1]:.4f} | val_acc={epoch / 4}")
        print("Test accuracy: 0.93")
        return seen

    history, seen, run = history_of(fit)
    assert list(history) == ["epoch", "step", "loss", "train_loss", "val_acc"]
    steps, epochs = history.dropna(subset="loss"), history.dropna(subset="train_loss")
    assert steps["loss"].tolist() == seen["batch"]
    assert steps[["epoch", "step"]].to_numpy().tolist() == [[e, s] for e in (1, 2, 3) for s in (1, 2, 3, 4)]
    assert epochs[["epoch", "train_loss"]].to_numpy().tolist() == [[e + 1, v] for e, v in enumerate(seen["epoch"])]
    progress = run.progress
    assert [x for x, _ in progress.curves["loss"]] == list(range(1, 13)) and progress.axes["loss"] == "step"
    assert (progress.work["done"], progress.work["total"]) == (3, 3)
    assert "%|" not in run.log() and len(run.log().splitlines()) == 5


@pytest.mark.process
def test_scikit_learn_with_verbose():
    def fit(kind):
        from sklearn import datasets, ensemble, neural_network

        x, y = datasets.load_iris(return_X_y=True)
        if kind == "network":
            return neural_network.MLPClassifier(max_iter=5, verbose=True).fit(x, y).loss_curve_
        return ensemble.GradientBoostingClassifier(n_estimators=5, verbose=1).fit(x, y).train_score_.tolist()

    runs = {"loss": wb.submit(fit, "network"), "train_loss": wb.submit(fit, "trees")}
    for name, run in runs.items():
        np.testing.assert_allclose(run.wait().history[name], run.result(), atol=1e-4)
        assert run.history["step"].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.process
def test_lines_of_one_epoch_make_one_row_and_the_kernels_logging_level_holds(monkeypatch):
    monkeypatch.setattr(logging.getLogger("my_training"), "level", logging.INFO)

    def fit():
        for epoch in range(3):
            print(f"Epoch {epoch}/2\n----------")
            for phase in ("train", "val"):
                logging.getLogger("my_training").info(f"{phase} Loss: {epoch + 1.5} Acc: {len(phase) / 10}")

    history, _, _ = history_of(fit)
    assert history.to_dict("records") == [
        {"epoch": e, "train_loss": e + 1.5, "train_acc": 0.5, "val_loss": e + 1.5, "val_acc": 0.3} for e in range(3)
    ]


@pytest.mark.process
def test_a_heading_gives_its_split_to_the_lines_under_it():
    text = "".join(f"Epoch {e}\nlr: 0.{e}\nTraining:\n  loss: {e}.5\n-- Val --\n  loss: {e}.75\n" for e in (1, 2))
    history, _, _ = history_of(print, text + "epoch 3 loss: 0.25")
    assert history[["training_loss", "val_loss"]].dropna().to_numpy().tolist() == [[1.5, 1.75], [2.5, 2.75]]
    assert history["loss"].dropna().tolist() == [0.25]


@pytest.mark.process
def test_the_last_of_many_fast_lines_arrive_while_the_code_is_silent():
    def fit():
        for step in range(1, 302):
            time.sleep(0.008)
            print(f"step {step} loss {1 / step:.5f}")
        time.sleep(600)

    run = wb.submit(fit)
    until(lambda: run.progress.last_row.get("step") == 301)
    assert run.stop().history["step"].tolist() == list(range(1, 302))


@pytest.mark.process
def test_keras_gives_a_row_for_each_epoch_and_none_for_an_evaluation():
    def fit():
        for epoch in (1, 2):
            print(f"Epoch {epoch}/2")
            for step in (1, 2):
                sys.stdout.write(f"\b\b\b\r{step}/2 [==>...] - ETA: 0s - loss: 9.{step}")
            print(f"\b\b\r2/2 [======] - 1s 3ms/step - loss: 0.{epoch} - val_loss: 1.{epoch}")
        print("1/1 [======] - 0s 3ms/step - loss: 7.0")

    history, _, run = history_of(fit)
    assert history.to_numpy().tolist() == [[1, 0.1, 1.1], [2, 0.2, 1.2]]
    assert "ETA" not in run.log() and "\b" not in run.log()


@pytest.mark.process
def test_a_printed_nan_is_shown_and_ends_nothing():
    history, value, run = history_of(lambda: print("epoch 1 loss: 0.5\nepoch 2 loss: nan\nepoch 3 loss: 0.25") or 7)
    np.testing.assert_array_equal(history["loss"], [0.5, np.nan, 0.25])
    assert value == 7 and "epoch 2, loss became nan" in run.progress.facts["warning"]


@pytest.mark.process
def test_a_function_that_reports_keeps_that_history_alone():
    def fit():
        for epoch in (5, 6):
            print(f"Epoch {epoch}/6 loss: 9.0 other: 1.5")
            wb.report(loss=1 / epoch)

    history, _, run = history_of(fit)
    assert history.to_dict("list") == {"epoch": [1, 2], "loss": [1 / 5, 1 / 6]}
    assert run.progress.curves == {"loss": [[1, 1 / 5], [2, 1 / 6]]}


@pytest.mark.process
@pytest.mark.parametrize("again_from", [1, 3])
def test_a_resumed_function_replaces_the_rows_that_it_prints_again(again_from):
    def fit():
        is_resumed = (mark := wb.checkpoint_dir() / "mark").exists()
        mark.touch()
        for epoch in range(again_from if is_resumed else 1, 5):
            print(f"Epoch {epoch} loss {epoch + is_resumed / 2}")
        assert is_resumed

    run = wb.submit(fit).wait().resume().wait()
    expected = [[epoch, epoch + (epoch >= again_from) / 2] for epoch in range(1, 5)]
    assert run.history[["epoch", "loss"]].to_numpy().tolist() == run.progress.curves["loss"] == expected


@pytest.mark.process
def test_nested_notebook_bars_give_progress_rows_and_one_line_each():
    def fit():
        from tqdm.notebook import tqdm, trange

        for epoch in trange(2, desc="Epochs"):
            for step in (bar := tqdm(range(3), desc="Validating", leave=False)):
                bar.set_postfix_str(f"loss={epoch}.{step}")
                time.sleep(0.05)
        time.sleep(600)

    run = wb.submit(fit)
    until(lambda: run.progress.work.get("done") == 2)
    assert run.history[["epoch", "step", "validating_loss"]].to_numpy()[[0, -1]].tolist() == [[1, 1, 0], [2, 3, 1.2]]
    until(lambda: "2/2" in run.log())
    assert len(run.log().splitlines()) == 1 and run.progress.work["unit"] == "epochs"


@pytest.mark.process
def test_a_flood_costs_bounded_disk_and_keeps_both_ends():
    def flood():
        import os

        for step in range(30_000):
            sys.stdout.write(f"step {step} loss {step}.5\n")
        for _ in range(100):
            os.write(1, b"x" * 2**20)
        print("\nthe end")

    run = wb.submit(flood).wait()
    assert run.state.attempt.log.stat().st_size <= log.MOST_BYTES and run.peak_memory < 150 * 2**20
    assert run.log(2**30).startswith("step 0 ") and run.log().endswith("the end\n")
    assert len(run.history) < 21_000 and run.history["loss"].iloc[[0, -1]].tolist() == [0.5, 29_999.5]


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_the_log_keeps_the_last_state_of_a_line_however_it_arrives(size, tmp_path):
    written, writer = b"a\r\n\r 10%\r 20%\r100%\nb\rc\r\r\nlong line\rend", log.LogWriter(tmp_path / "log")
    for start in range(0, len(written), size):
        writer.write(written[start : start + size])
    assert (tmp_path / "log").read_bytes() == b"a\n100%\nc\nend"
