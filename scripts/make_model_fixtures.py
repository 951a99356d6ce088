"""Store exports of the models that compute their answers anew: `python scripts/make_model_fixtures.py ZIP`.

Their files mean nothing without the code that makes their inputs, so the archive also has some of their answers.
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
    rng, numbers = np.random.default_rng(0), np.arange(90)
    edges = [(f"n{n}", f"r{step}", f"n{(n + step) % 90}") for n in numbers for step in (1, 2, 3)]
    nodes = pd.DataFrame({"name": [f"n{n}" for n in numbers], "label": numbers // 45})
    graph = wb.read_edges(edges, valid=0.2, test=0.1, nodes=nodes, features=rng.random((90, 3)))
    embedding = wb.train(graph, wb.Embedding(dim=4, epochs=2, seed=0)).result()
    models = {
        "reranker": wb.train(graph, wb.Reranker(seed=0), init=embedding).result(),
        "links": wb.train(graph, wb.GNN(task="links", hidden=4, epochs=2, seed=0)).result(),
        "paths": wb.train(graph, wb.GNN(hidden=4, epochs=2, seed=0)).result(),
    }
    assert models["reranker"].settings["reranks"]
    asked = graph.edges("test")[["head", "relation", "tail"]].to_numpy().tolist()
    for name, model in models.items():
        model.export(folder / name)
    expected = {name: models[name].score(asked).tolist() for name in ("reranker", "links")}
    expected |= {"paths": models["paths"].predict()["confidence"].tolist(), "edges": asked}
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["WORKBENCH_HOME"] = str((root := Path(temporary)) / "home")
        make(root)
        queries.worker.close()
        shutil.rmtree(root / "home")
        forget_the_machine(root)
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", root)
