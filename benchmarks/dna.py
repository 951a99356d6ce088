"""DNA models: the accuracy of the defaults, speed against a plain torch loop, and a million sequences under a cap."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingRegressor
from torch import nn

import workbench as wb
from measuring import DATA, SEEDS, Row, alternately, at_least, epoch_seconds, seconds
from workbench.units import GB, MB

ENCODE = DATA / "encode-h1-tf" / "tf.h5"


def plain_epoch_seconds(settings: dict) -> float:
    """The same layers in the usual order, with the data in memory as floats, and no validation or augmentation."""
    torch.set_num_threads(2)
    with h5py.File(ENCODE) as file:
        x, y = torch.tensor(file["train_in"][:, :, 0]).float(), torch.tensor(file["train_out"][:]).float()
    network, inputs = nn.Sequential(), 4
    for filters, size, pool, dropout in zip(
        *(settings[f] for f in ("conv_filters", "conv_filter_sizes", "pool_width", "conv_dropouts")), strict=True
    ):
        network.extend([nn.Conv1d(inputs, filters, size, padding="same"), nn.BatchNorm1d(filters), nn.ReLU()])
        network.extend([nn.MaxPool1d(pool, ceil_mode=True), nn.Dropout(dropout)])
        inputs = filters
    (units,), (dropout,) = settings["hidden_units"], settings["hidden_dropouts"]
    network.extend([nn.Flatten(), nn.Linear(network(x[:2])[0].numel(), units), nn.BatchNorm1d(units), nn.ReLU()])
    network.extend([nn.Dropout(dropout), nn.Linear(units, y.shape[1])])
    optimizer, started = torch.optim.Adam(network.parameters()), time.perf_counter()
    for rows in torch.randperm(len(x)).split(settings["batch_size"]):
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(network(x[rows]), y[rows]).backward()
        optimizer.step()
    return time.perf_counter() - started


def generate(folder: Path, count: int, length: int) -> tuple[Path, Path]:
    rng, letters = np.random.default_rng(0), np.frombuffer(b"ACGT", np.uint8)
    with (folder / "many.fa").open("wb") as fasta, (folder / "many.tsv").open("w") as table:
        table.write("name\tfirst\tsecond\n")
        for start in range(0, count, 10_000):
            block = letters[rng.integers(4, size=(10_000, length), dtype=np.uint8)]
            fasta.writelines(b">s%d\n%b\n" % (number, row.tobytes()) for number, row in enumerate(block, start))
            table.writelines(f"s{number}\t{number % 2}\t{number % 3 // 2}\n" for number in range(start, start + 10_000))
    return folder / "many.fa", folder / "many.tsv"


def read(path: Path) -> wb.Sequences:
    with warnings.catch_warnings(action="ignore"):  # that copies of training sequences are left out of other splits
        return wb.read_sequences(path)


def with_defaults(sequences: wb.Sequences, metric: str) -> tuple[float, str]:
    """The mean test metric over the seeds; and in words, that of the linear model, and what the runs chose."""
    models = [wb.train(sequences, wb.SequenceCNN(seed=seed)).result() for seed in SEEDS]
    linear, settings = models[0].baselines()[f"linear_{metric}"].mean(), models[0].settings
    chosen = ", ".join(f"`{name}={settings[name]}`" for name in settings["reasons"])
    return np.mean([model.evaluate()[metric] for model in models]), f"the linear model {linear:.3f}; chose {chosen}"


def splice_sites(folder: Path) -> Iterator[Row]:
    sequences = read(DATA / "splice-sites" / "mpsa.csv.gz")
    train, test = sequences.table("train"), sequences.table("test")
    x, x_test = (
        np.array([[letter == base for letter in text for base in "ACGT"] for text in table["sequence"]])
        for table in (train, test)
    )
    boosters = (HistGradientBoostingRegressor(random_state=seed).fit(x, train["log_psi"]) for seed in SEEDS)
    theirs = np.mean([np.corrcoef(booster.predict(x_test), test["log_psi"])[0, 1] for booster in boosters])
    ours, details = with_defaults(sequences, "r")
    figure = f"{ours:.3f}; gradient boosting {theirs:.3f}; {details}"
    yield "splice sites, test r", figure, "≥ gradient boosting", ours >= theirs


def encode_h1(folder: Path) -> Iterator[Row]:
    ours, details = with_defaults(read(ENCODE), "auc")
    yield "ENCODE H1, mean test AUC", f"{ours:.3f}; {details}", "≥ 0.935", ours >= 0.935


def epoch(folder: Path) -> Iterator[Row]:
    sequences = read(ENCODE)
    settings = wb.train(sequences).stop().settings
    theirs, ours = alternately(
        lambda: plain_epoch_seconds(settings),
        lambda: epoch_seconds(wb.train(sequences, wb.SequenceCNN(epochs=3), threads=2)),
    )
    yield at_least("an epoch, with validation, checkpoint and map, against a plain loop", ours, theirs, 1.2)


def million(folder: Path) -> Iterator[Row]:
    fasta, table = generate(folder, 1_000_000, 600)
    importing = seconds(lambda: wb.read_sequences(fasta, targets=table, memory="2GB"))
    run = wb.train(wb.read_sequences(fasta, targets=table), memory="2GB")
    while run.progress.work.get("done", 0) < 3000 and not run.diagnosis:
        time.sleep(0.2)
    figure = f"import {importing:.0f} s; training in {run.stop().peak_memory / MB:,.0f} MB"
    yield (
        "1M generated sequences of 600 bases, under the cap",
        figure,
        "≤ 2 GB",
        not run.diagnosis and run.peak_memory <= 2 * GB,
    )


ROWS = {"splice": splice_sites, "h1": encode_h1, "epoch": epoch, "million": million}
