"""Train embeddings from a notebook, in workers that cannot kill the kernel.

graph = wb.read_edges("train.tsv", valid="valid.tsv", test="test.tsv")
run = wb.train(graph)
run                         # the live dashboard
run.result().evaluate()
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from workbench.errors import InputError, RunFailed, SpecError, WorkbenchError

if TYPE_CHECKING:
    from workbench import datasets
    from workbench.arrays.loading import load
    from workbench.arrays.saving import save
    from workbench.cells.reading import read_cells
    from workbench.embedding.spec import Embedding
    from workbench.functions.reporting import checkpoint_dir, report, report_vectors
    from workbench.functions.submitting import submit
    from workbench.gnn.spec import GNN
    from workbench.graphs.graph import Graph
    from workbench.graphs.learning import read_deepgnn, read_ogb
    from workbench.graphs.pbg_layout import read_pbg
    from workbench.graphs.readers import read_edges
    from workbench.model import Model
    from workbench.opening import open_model
    from workbench.registry import attach, runs
    from workbench.run import Run
    from workbench.sequences.data import Sequences, read_sequences
    from workbench.sequences.spec import SequenceCNN
    from workbench.sweeps import Sweep, sweep
    from workbench.training import train

__all__ = [
    "GNN",
    "Embedding",
    "Graph",
    "InputError",
    "Model",
    "Run",
    "RunFailed",
    "SequenceCNN",
    "Sequences",
    "SpecError",
    "Sweep",
    "WorkbenchError",
    "attach",
    "checkpoint_dir",
    "datasets",
    "load",
    "open_model",
    "read_cells",
    "read_deepgnn",
    "read_edges",
    "read_ogb",
    "read_pbg",
    "read_sequences",
    "report",
    "report_vectors",
    "runs",
    "save",
    "submit",
    "sweep",
    "train",
]

# Names load on first use, because every supervisor and worker starts by importing this package.
_MODULES = {
    "Embedding": "embedding.spec",
    "GNN": "gnn.spec",
    "Graph": "graphs.graph",
    "Model": "model",
    "Run": "run",
    "SequenceCNN": "sequences.spec",
    "Sequences": "sequences.data",
    "Sweep": "sweeps",
    "attach": "registry",
    "checkpoint_dir": "functions.reporting",
    "load": "arrays.loading",
    "open_model": "opening",
    "read_cells": "cells.reading",
    "read_deepgnn": "graphs.learning",
    "read_edges": "graphs.readers",
    "read_ogb": "graphs.learning",
    "read_pbg": "graphs.pbg_layout",
    "read_sequences": "sequences.data",
    "report": "functions.reporting",
    "report_vectors": "functions.reporting",
    "runs": "registry",
    "save": "arrays.saving",
    "submit": "functions.submitting",
    "sweep": "sweeps",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "widgets"):
        return import_module(f"workbench.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"workbench.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "widgets"]


def load_ipython_extension(shell: Any) -> None:
    """Register `%%worker`. Importing the package in IPython does this already."""
    from workbench.functions.magic import worker

    shell.register_magic_function(worker, "cell")


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
