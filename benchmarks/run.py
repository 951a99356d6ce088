"""Run benchmarks, and print their rows as Markdown: `python benchmarks/run.py [NAME[:ROW]]...`.

Those that have `ROWS` can run one of them, as in `defaults:wn18rr`.
Let nothing else run meanwhile. Each works in a temporary folder, and `scale` and `proteins` need 10 GB there.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from measuring import processor
from workbench.jobs import limits, queries

BENCHMARKS = (
    "cold",
    "training",
    "products",
    "gpu",
    "large_table",
    "checksums",
    "defaults",
    "recommending",
    "reranking",
    "walks",
    "accuracy",
    "best",
    "scale",
    "cells",
    "batches",
    "gnn",
    "proteins",
    "ogb_links",
    "dna",
    "cluster",
    "notebooks",
    "functions",
    "notebook_cells",
    "snapshots",
    "steering",
    "watching",
    "saving",
    "views",
    "maps",
    "queries",
    "images",
)

if __name__ == "__main__":
    if unknown := {name.partition(":")[0] for name in sys.argv[1:]} - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    print(f"On {processor()}, with {limits.cpus()} cores.\n")
    print("| measure | figure | target |\n| --- | --- | --- |")
    for name, _, row in (argument.partition(":") for argument in sys.argv[1:] or BENCHMARKS):
        module = import_module(name)
        rows = getattr(module, "ROWS", None) or {"": module.measure}
        if row and row not in rows:
            sys.exit(f"{name} has no row {row}. Its rows: {', '.join(rows) or 'none that run alone'}.")
        with tempfile.TemporaryDirectory() as folder:
            os.environ["WORKBENCH_HOME"] = str(Path(folder) / "home")
            for measure in [rows[row]] if row else rows.values():
                for what, figure, target, is_met in measure(Path(folder)):
                    print(f"| {what} | {figure} | {target}{'' if is_met else ', **missed**'} |", flush=True)
            queries.worker.close()
