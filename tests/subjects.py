"""Small data and a small spec for each family."""

from importlib import import_module

import numpy as np
import pandas as pd

import workbench as wb
from support import clustered_edges

NUMBERS = np.arange(120)
NODES = pd.DataFrame({"name": [f"n{n}" for n in NUMBERS], "label": NUMBERS % 2})


def read_data(family, folder):
    rng = np.random.default_rng(0)
    if family == "cells":
        genes = [f"gene{n}" for n in range(12)]
        return wb.read_cells(pd.DataFrame(rng.poisson(2, (120, 12)), NODES["name"], genes))
    if family == "dna":
        (folder / "s.fa").write_text("".join(f">n{n}\n{''.join(rng.choice(list('ACGT'), 21))}\n" for n in NUMBERS))
        return wb.read_sequences(folder / "s.fa", targets=NODES, split={"valid": 0.3, "test": 0.2})
    if family == "autoencoder":
        table = pd.DataFrame(rng.random((120, 2)) @ rng.random((2, 6)), NODES["name"])
        return import_module("workbench_autoencoder").read_table(table.assign(kind=["a", "b"] * 60))
    if family == "gnn":
        return wb.read_edges(clustered_edges(edges=400), nodes=NODES, features=rng.random((120, 3)))
    return wb.read_edges(clustered_edges())  # with no validation edges, so that a run holds some out


def spec_of(family, epochs):
    if family == "autoencoder":
        return import_module("workbench_autoencoder").Autoencoder(dim=2, hidden=8, epochs=epochs, seed=0)
    same = {"epochs": epochs, "seed": 0, "lr_decay": False}
    if family == "dna":
        return wb.SequenceCNN(conv_filters=2, hidden_units=4, **same)
    return wb.GNN(hidden=4, heads=2, **same) if family == "gnn" else wb.Embedding(dim=4, **same)
