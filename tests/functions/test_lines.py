"""Lines as training code really prints them, and lines that are no metrics."""

import math
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.functions.worker.curves.line_templates import LineTemplates
from workbench.functions.worker.curves.lines import read_line
from workbench.functions.worker.curves.tables import Header

# The line, its epoch, its step, and its metrics.
METRICS = [
    ("Epoch 3/10 | train loss: 0.41 | val_acc=0.87", 3, None, {"train_loss": 0.41, "val_acc": 0.87}),
    ("Epoch [2/5], Step [100/600], Loss: 0.3021", 2, 100, {"loss": 0.3021}),
    ("Train Epoch: 1 [640/60000 (1%)]\tLoss: 1.204500", 1, 640, {"loss": 1.2045}),
    ("Test set: Average loss: 0.0481, Accuracy: 9800/10000 (98%)", None, None, {"test_average_loss": 0.0481, "test_accuracy": 0.98}),
    ("[1,  2000] loss: 2.213", 1, 2000, {"loss": 2.213}),
    ("loss: 2.301200  [   64/60000]", None, 64, {"loss": 2.3012}),
    (" Accuracy: 45.1%, Avg loss: 2.155000 ", None, None, {"accuracy": 45.1, "avg_loss": 2.155}),
    ("val Loss: 0.2210 Acc: 0.9216", None, None, {"val_loss": 0.221, "val_acc": 0.9216}),
    ("Epoch: 007, Loss: 1.9400, Train: 0.9500, Val: 0.7800", 7, None, {"loss": 1.94, "train": 0.95, "val": 0.78}),
    ("Epoch: [0][ 10/391]\tTime  0.312 ( 0.401)\tLoss 2.3e+00 (2.4e+00)\tAcc@1  12.50 ( 10.1)", 0, 10, {"loss": 2.3, "acc@1": 12.5}),
    ("[0/5][50/1583]\tLoss_D: 0.0891\tLoss_G: 6.4100\tD(x): 0.9712", 0, 50, {"loss_d": 0.0891, "loss_g": 6.41, "d_x": 0.9712}),
    ("| epoch   1 |   200/ 2928 batches | lr 5.00 | ms/batch 31.9 | loss  8.05 | ppl  3133.79", 1, 200, {"lr": 5, "loss": 8.05, "ppl": 3133.79}),
    ("| end of epoch   2 | time: 88.10s | valid loss  5.61 | valid ppl   273.14", 2, None, {"valid_loss": 5.61, "valid_ppl": 273.14}),
    ("step 250: train loss 1.9612, val loss 2.0700", None, 250, {"train_loss": 1.9612, "val_loss": 2.07}),
    ("iter 10: loss 3.1461, time 102.31ms, mfu 0.51%", None, 10, {"loss": 3.1461, "mfu": 0.51}),
    ("1875/1875 [==============================] - 4s 2ms/step - loss: 0.2954 - val_accuracy: 0.9141", None, 1875, {"loss": 0.2954, "val_accuracy": 0.9141}),
    ("\x1b[1m32/32\x1b[0m \x1b[32m━━━━━━━━\x1b[0m \x1b[1m1s\x1b[0m 9ms/step - mae: 1.5 - loss: 4.1e-04", None, 32, {"mae": 1.5, "loss": 4.1e-4}),
    ("4/4 - 0s - 12ms/step - loss: 0.6931 - learning_rate: 0.0010", None, 4, {"loss": 0.6931, "learning_rate": 0.001}),
    ("{'loss': 0.6812, 'grad_norm': 1.5, 'learning_rate': 4.5e-05, 'epoch': 0.25}", 0.25, None, {"loss": 0.6812, "grad_norm": 1.5, "learning_rate": 4.5e-5}),
    ('{"step": 7, "val/loss": 0.5, "hits@10": 0.25}', None, 7, {"val/loss": 0.5, "hits@10": 0.25}),
    ("{'epoch': 2, 'loss': np.float64(0.25), 'acc': tensor(0.5000)}", 2, None, {"loss": 0.25, "acc": 0.5}),
    ("epoch 4 loss tensor(0.3120, device='cuda:0', grad_fn=<MseLossBackward0>)", 4, None, {"loss": 0.312}),
    ("2026-03-01 12:00:01,123 - train - INFO - Epoch 5: loss=0.25, f1=0.8", 5, None, {"loss": 0.25, "f1": 0.8}),
    ("INFO:root:epoch=1 loss=0.9", 1, None, {"loss": 0.9}),
    ("[03/01 12:00:01] train.py:88 loss: 0.125 lr: [0.001]", None, None, {"loss": 0.125, "lr": 0.001}),
    ("Iteration 12, loss = 0.45104532", None, 12, {"loss": 0.45104532}),
    ("Iteration 0, inertia 1234.5.", None, 0, {"inertia": 1234.5}),
    ("[t-SNE] Iteration 50: error = 70.1, gradient norm = 0.02 (50 iterations in 1.1s)", None, 50, {"error": 70.1, "gradient_norm": 0.02}),
    ("Norm: 1.20, NNZs: 4, Bias: -0.50, T: 100, Avg. loss: 0.513", None, None, {"norm": 1.2, "bias": -0.5, "loss": 0.513}),
    ("[0]\tvalidation_0-logloss:0.51234", None, 0, {"validation_0-logloss": 0.51234}),
    ("[10]\ttraining's l2: 0.24\tvalid_1's l2: 0.31", None, 10, {"training_l2": 0.24, "valid_1_l2": 0.31}),
    ("Cost after iteration 100: 0.584508", None, 100, {"cost": 0.584508}),
    ("Loss at epoch 3 is 1,234.5", 3, None, {"loss": 1234.5}),
    ("Episode 20\tReward: -113\tLength: 200", None, 20, {"reward": -113, "length": 200}),
    ("Epoch 2 - Train Loss: 0.5, Acc: 0.8 - Val Loss: 0.6, Acc: 0.7 - LR: 0.01", 2, None, {"train_loss": 0.5, "train_acc": 0.8, "val_loss": 0.6, "val_acc": 0.7, "lr": 0.01}),
    ("Epoch 1 of 20 took 3.2 seconds, loss -0.75", 1, None, {"loss": -0.75}),
    ("Epoch 9 | val acc 0.8 (best 0.9) * saved", 9, None, {"val_acc": 0.8, "val_best": 0.9}),
    ("epoch #12 -> loss (train): 3, mAP@0.5: .41", 12, None, {"loss_train": 3, "map@0.5": 0.41}),
    ("Epoch 2: loss=0.500 (val: 1.000) acc=0.2 (val: 0.1)", 2, None, {"loss": 0.5, "val_loss": 1, "acc": 0.2, "val_acc": 0.1}),
    ("Epoch 2 train/val loss: 0.500/1.000 acc 0.25", 2, None, {"train_loss": 0.5, "val_loss": 1, "acc": 0.25}),
    ("Epoch 2 acc (train/val/test): 90% / 80% / 70%", 2, None, {"train_acc": 90, "val_acc": 80, "test_acc": 70}),
    ("Epoch 2: 0.500 train loss, 1.000 val loss, 20% accuracy", 2, None, {"train_loss": 0.5, "val_loss": 1, "accuracy": 20}),
    ("Epoch 2: loss 0.500 (train) 1.000 (val)", 2, None, {"train_loss": 0.5, "val_loss": 1}),
    ("Accuracy for fold 0: 80 %", None, None, {"accuracy": 80}),
    ("Epoch 3: loss: inf", 3, None, {"loss": math.inf}),
]  # fmt: skip
NO_METRICS = [
    "2026-03-01 12:00:01 starting",
    "Date: 2026-03-01",
    "Started at: 12:30:05",
    "Saved to /tmp/run_3/model-0.41.pt",
    "path=checkpoints/epoch=3-val_loss=0.41.ckpt",
    "output: C:\\runs\\loss=0.5\\model.bin",
    "torch version: 2.13",
    "numpy: 2.2.6",
    "Python 3.11",
    "Using device: cuda:0",
    "Number of parameters: 1,199,882",
    "Loaded 60000 images in 3.2 s",
    "epochs: 10, batch size: 64, seed: 42",
    "X shape: (1000, 20)",
    "Elapsed: 12.5",
    "Downloading https://example.org/v1.2/data.zip?loss=0.5",
    "Listening on 127.0.0.1:8888",
    "memory: 1.5 GB",
    "Epoch 00005: val_loss improved from 0.51 to 0.42, saving model to best.keras",
    "Early stopping at epoch 7, best loss 0.31",
    "Best val Acc: 0.9412",
    "Resuming from epoch 3 with loss 0.5",
    "train.py:12: UserWarning: loss = 0.5 is odd",
    " 45%|████▌     | 45/100 [00:01<00:01, 40.0it/s, loss=0.41]",
    "99 1234.5",
    "top 5 words: cat, dog",
    "information: none",
]


@pytest.mark.parametrize(("line", "epoch", "step", "metrics"), METRICS)
def test_a_line_of_metrics(line, epoch, step, metrics):
    reading = read_line(line)
    assert (reading.epoch, reading.step, reading.metrics) == (epoch, step, metrics)


def test_a_line_that_is_recalled_is_read_as_it_would_be_in_full():
    rng, templates, recalled = random.Random(0), LineTemplates(), 0
    for example in [line for line, *_ in METRICS] + ["acc: 0/50", "top-1 acc: 0.5", "epoch 1 f1 0.5 l2 3"]:
        for turn in range(60):
            line = (
                re.sub(r"\d", lambda old: rng.choice([old[0]] * 9 + list("0123456789")), example) if turn else example
            )
            if known := templates.recall(line, ""):
                assert known == read_line(line), line
                recalled += 1
            templates.learn(line, "", read_line(line))
    assert recalled > 1500


@pytest.mark.parametrize("line", NO_METRICS)
def test_a_line_that_has_none(line):
    assert read_line(line).metrics == {}


@pytest.mark.parametrize(
    ("header", "line", "place", "metrics"),
    [
        ("      Iter       Train Loss   Remaining Time ", "   2   1.0521   0.50s", (None, 2), {"train_loss": 1.0521}),
        ("epoch     train_loss  error_rate  time", "0   0.17   0.02   00:14", (0, None), {"train_loss": 0.17, "error_rate": 0.02}),
        ("| Epoch | Loss | Acc |", "| 3/9 | \x1b[36m0.5\x1b[0m | 81.5% |", (3, None), {"loss": 0.5, "acc": 81.5}),
        ("step,loss,f1", "10,0.25,0.5", (None, 10), {"loss": 0.25, "f1": 0.5}),
    ],
)  # fmt: skip
def test_a_table(header, line, place, metrics):
    reading = Header.parse(header).read(line)
    assert ((reading.epoch, reading.step), reading.metrics) == (place, metrics)
    assert Header.parse(header).read("Done after 3 epochs, at last") is None


@given(st.floats(allow_nan=False), st.sampled_from(["{!r}", "{:.4f}", "{:.3e}", "{:,.2f}"]), st.sampled_from("=: "))
def test_any_float_is_read_as_it_was_printed(value, form, sign):
    printed = form.format(value)
    assert read_line(f"epoch 1, loss{sign}{printed}, f1 0.5").metrics["loss"] == float(printed.replace(",", ""))
