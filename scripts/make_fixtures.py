"""Store one small thing of each kind in today's formats: `python scripts/make_fixtures.py tests/stored/format-N.zip`.

Run it once, when a format version is raised. The archives of earlier versions never change.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from anonymous import forget_the_machine

import workbench as wb
from workbench.jobs import queries


def make(folder: Path) -> None:
    rng, numbers = np.random.default_rng(0), np.arange(30)
    edges = [(f"n{n}", f"r{step}", f"n{(n + step) % 30}") for n in numbers for step in (2, 4, 6)]
    nodes = pd.DataFrame({"name": [f"n{n}" for n in numbers], "label": numbers % 2})
    graph = wb.read_edges(edges, valid=0.1, test=0.1, nodes=nodes, features=rng.random((30, 3)), partitions=2)
    counts = pd.DataFrame(rng.poisson(2, (30, 8)), [f"cell{n}" for n in numbers], [f"gene{n}" for n in range(8)])
    (folder / "s.fa").write_text("".join(f">n{n}\n{''.join(rng.choice(list('ACGT'), 21))}\n" for n in numbers))
    sequences = wb.read_sequences(folder / "s.fa", targets=nodes, split={"valid": 0.3, "test": 0.3})
    runs = {
        "embedding": (graph, wb.Embedding(dim=4, epochs=2)),
        "cells": (wb.read_cells(counts), wb.Embedding(dim=4, epochs=2)),
        "gnn": (graph, wb.GNN(hidden=4, heads=2, epochs=2)),
        "cnn": (sequences, wb.SequenceCNN(conv_filters=2, hidden_units=4, epochs=2)),
    }
    expected = {}
    for name, (data, spec) in runs.items():
        model = wb.train(data, spec, name=name).result()
        model.export(folder / "exports" / name)
        expected[name] = model.vectors().to_numpy().tolist()
    wb.sweep(graph, wb.Embedding(dim=4, epochs=1), {"lr": [0.1]}, name="sweep").wait()
    wb.submit(wb.report, loss=0.5, name="function").wait()
    wb.save(folder / "save.h5", {"flags": np.array([True, False]), "nested": {"text": "é", 3: np.arange(4.0)}})
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["WORKBENCH_HOME"] = str((root := Path(temporary)) / "home")
        make(root)
        queries.worker.close()
        for area in ("cache", "jobs", "queue", "leases"):
            shutil.rmtree(root / "home" / area, ignore_errors=True)
        forget_the_machine(root)
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", root)
