"""DNA models: speed against a plain torch loop, and a million sequences under a cap."""

import time
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import nn

import workbench as wb
from measuring import DATA, Row, alternately, at_least, epoch_seconds, seconds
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


def measure(folder: Path) -> Iterator[Row]:
    sequences = wb.read_sequences(ENCODE)
    settings = wb.train(sequences).stop().settings
    theirs, ours = alternately(
        lambda: plain_epoch_seconds(settings),
        lambda: epoch_seconds(wb.train(sequences, wb.SequenceCNN(epochs=3), threads=2)),
    )
    yield at_least("an epoch, with validation, checkpoint and map, against a plain loop", ours, theirs, 1.2)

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
