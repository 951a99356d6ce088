"""Store runs that hold a user's code, and runs that wait to be resumed.

    python scripts/make_pickle_fixtures.py tests/stored/pickles-N.zip

Run it once, when a format version is raised. The cells go through IPython, as a notebook's do.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from anonymous import forget_the_machine
from IPython.core.interactiveshell import InteractiveShell

import workbench as wb
from workbench.jobs import queries
from workbench.jobs.processes import python_version

CELLS = [
    """
import time
import numpy as np, pandas as pd
import workbench as wb

numbers = np.arange(30)
edges = [(f"n{n}", f"r{step}", f"n{(n + step) % 30}") for n in numbers for step in (2, 4, 6)]
nodes = pd.DataFrame({"name": [f"n{n}" for n in numbers], "label": numbers % 2})
graph = wb.read_edges(edges, valid=0.1, test=0.1, nodes=nodes, features=np.random.default_rng(0).random((30, 3)))
model = wb.train(graph, wb.Embedding(dim=4, epochs=2), name="embedding").result()
expected = {"embedding": model.vectors().to_numpy().tolist()}
""",
    """
def flaky(values):
    state = wb.checkpoint_dir() / "epoch"
    first = int(state.read_text()) + 1 if state.exists() else 1
    for epoch in range(first, 5):
        if epoch == 3 and first == 1:
            raise RuntimeError("only the first time")
        wb.report(epoch=epoch, epochs=4, loss=1 / epoch)
        wb.report_vectors(np.eye(4) * epoch, list("aabb"))
        state.write_text(str(epoch))
    return first, int(values.sum())

wb.submit(flaky, np.arange(300_000) % 7, name="failed function").wait()
wb.submit(lambda: {"large": np.arange(5_000_000) % 5, "small": np.arange(3)}, name="lazy result").wait()
""",
    """%%worker -i numbers -o squares --name cell
squares = np.square(numbers)
""",
    """%%worker -i numbers -o cubes --name "failed cell"
if not (marker := wb.checkpoint_dir() / "tried").exists():
    marker.touch()
    raise RuntimeError("only the first time")
cubes = np.power(numbers, 3)
""",
    """
def inspect(graph, model, spec, fails):
    if fails and not (marker := wb.checkpoint_dir() / "tried").exists():
        marker.touch()
        raise RuntimeError("only the first time")
    return {"edges": len(graph.edges()), "vectors": model.vectors(), "graph": graph, "model": model, "spec": spec}

for name, fails in (("handles", False), ("failed handles", True)):
    wb.submit(inspect, graph, model, wb.Embedding(dim=4), fails, name=name).wait()
expected["edges"] = len(graph.edges())
""",
    """
def own(features, classes):
    import torch

    class Network(torch.nn.Linear):
        def forward(self, x, edge_index):
            return super().forward(x)

    return Network(features, classes)

expected["own network"] = wb.train(graph, wb.GNN(own, epochs=2), name="own network").result().vectors().values.tolist()
""",
    """
stopped = wb.train(graph, wb.Embedding(dim=4, epochs=10**6), name="stopped", threads=1)
while len(stopped.history) < 3:
    time.sleep(0.01)
expected["stopped"] = stopped.stop().result().vectors().to_numpy().tolist()
expected["stopped after"] = stopped._checkpoints.pointer()["latest"]
""",
]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["WORKBENCH_HOME"] = str((root := Path(temporary)) / "home")
        wb.load_ipython_extension(shell := InteractiveShell.instance())
        for cell in CELLS:
            outcome = shell.run_cell(cell)
            if "failed cell" not in cell:
                outcome.raise_error()
        (root / "expected.json").write_text(json.dumps({**shell.user_ns["expected"], "python": python_version()}))
        queries.worker.close()
        for area in ("cache", "jobs", "queue", "leases"):
            shutil.rmtree(root / "home" / area, ignore_errors=True)
        forget_the_machine(root)
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", root)
