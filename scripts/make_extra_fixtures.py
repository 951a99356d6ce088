"""Store the optional kinds of run and model: `python scripts/make_extra_fixtures.py tests/stored/extras-N.zip`.

Run it once, when a format version is raised. The cells go through IPython, as a notebook's do.
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from anonymous import forget_the_machine
from IPython.core.interactiveshell import InteractiveShell

import workbench as wb
from workbench.jobs import queries
from workbench.jobs.processes import python_version

SCRIPT = """
import sys
import workbench as wb

for epoch in (1, 2):
    print(f"epoch {epoch} loss {float(sys.argv[2]) / epoch}")
if not (marker := wb.checkpoint_dir() / "tried").exists():
    marker.touch()
    sys.exit(3)
"""
CELLS = [
    """
import numpy as np, pandas as pd
import workbench as wb

rng, numbers, expected = np.random.default_rng(0), np.arange(60), {"vectors": {}, "valid": {}}
edges = [(f"n{n}", f"n{(n + step) % 60}") for n in numbers for step in (1, 2, 5)]
undirected = wb.read_edges(edges, directed=False, valid=0.1, test=0.1)
inverses = [(f"n{a}", "parent_of", f"n{b}") for a, b in sorted(set(map(tuple, rng.integers(150, size=(900, 2)))))]
inverses += [(tail, "child_of", head) for head, _, tail in inverses]
counts = pd.DataFrame(rng.poisson(2, (60, 12)), [f"cell{n}" for n in numbers], [f"gene{n}" for n in range(12)])
runs = {
    "undirected": (undirected, wb.Embedding(dim=4, epochs=2)),
    "deepwalk": (undirected, wb.Embedding("deepwalk", dim=4, epochs=2)),
    "held out": (wb.read_edges(inverses), wb.Embedding(dim=4, epochs=2)),
    "batches": (wb.read_cells({"a": counts[:30], "b": counts[30:]}, cells_in="rows"), wb.Embedding(dim=4, epochs=2)),
}
for name, (data, spec) in runs.items():
    model = wb.train(data, spec, name=name).result()
    model.export(f"exports/{name}")
    expected["vectors"][name] = model.vectors().to_numpy().tolist()
    if name != "batches":
        expected["valid"][name] = model.evaluate("valid")
""",
    """
groups = np.array(list("abc"))[numbers % 3]
metadata = pd.DataFrame({"name": [f"p{n}" for n in numbers], "group": groups, "size": numbers})
outside = wb.read_vectors(9 * np.eye(5)[numbers % 3] + rng.normal(size=(60, 5)), metadata=metadata)
view = outside.map()
view.figure()
view.close()
outside.export("exports/outside")
expected["outside"] = {"folder": outside._paths["model"].name, "vectors": outside.vectors().to_numpy().tolist()}
""",
    """%%worker -i numbers -o total --name "failed cell"
import matplotlib.pyplot as plt
from IPython.display import display
losses, table = [0.9, 0.4], pd.DataFrame({"n": numbers[:3]})
display(table)
plt.figure(figsize=(1, 1), dpi=30).add_subplot().plot(losses)
plt.show()
if not (marker := wb.checkpoint_dir() / "tried").exists():
    marker.touch()
    raise RuntimeError("only the first time")
total = int(numbers.sum())
""",
    """
script = wb.submit("train.py", "--lr", 0.5, name="script").wait()
noted = wb.submit(wb.report, loss=0.5, name="first name").wait()
noted.name, noted.notes = "noted", "Zürich <b>data</b>,\\nsecond line"

def trial(lr):
    if lr == 0.1 and not (marker := wb.checkpoint_dir() / "tried").exists():
        marker.touch()
        raise RuntimeError("only the first time")
    for epoch in (1, 2):
        print(f"epoch {epoch}/2 val_loss {lr / epoch}")
    return {"val_loss": lr / epoch, "lr": lr}

wb.sweep(trial, grid={"lr": [0.4, 0.2, 0.1]}, minimize="val_loss", name="function sweep", stop_early=False).wait()
""",
]


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as temporary, chdir(temporary):
        root = Path(temporary)
        os.environ["WORKBENCH_HOME"] = str(root / "home")
        Path("train.py").write_text(SCRIPT)
        wb.load_ipython_extension(shell := InteractiveShell.instance())
        for cell in CELLS:
            outcome = shell.run_cell(cell)
            if "failed cell" not in cell:
                outcome.raise_error()
        (root / "expected.json").write_text(json.dumps({**shell.user_ns["expected"], "python": python_version()}))
        queries.worker.close()
        for area in ("jobs", "queue", "leases"):
            shutil.rmtree(root / "home" / area, ignore_errors=True)
        forget_the_machine(root)
        shutil.make_archive(str(archive.with_suffix("")), "zip", root)
