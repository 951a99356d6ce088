"""Train embeddings from a notebook, in workers that cannot kill the kernel.

    import workbench as wb

    graph = wb.read_edges("train.tsv", valid="valid.tsv", test="test.tsv")
    run = wb.train(graph)
    run                         # the live dashboard
    run.result().evaluate()

Every name has a `help`. Their examples take for granted a small `graph` of the entities "n0" to "n119" with the
relations "near" and "next", a finished `run` on it, and its `model`.
"""

import sys
from importlib import import_module
from typing import Any

# Names load on first use, because every supervisor and worker starts by importing this package.
# Editors and type checkers read `__init__.pyi`, which a test holds to the same names.
_NAMES = {
    "arrays.loading": "load",
    "arrays.saving": "save",
    "data.dataset": "Dataset",
    "data.edge_lists": "read_edges",
    "data.graph": "Graph",
    "data.graph_learning": "read_deepgnn read_ogb",
    "data.pbg": "read_pbg",
    "errors": "InputError RunFailed SpecError WorkbenchError",
    "families.cells.data": "read_cells",
    "families.dna": "SequenceCNN Sequences",
    "families.dna.data": "read_sequences",
    "families.embedding": "Embedding",
    "families.gnn": "GNN",
    "functions.reporting": "checkpoint_dir report report_vectors",
    "functions.submitting": "submit",
    "jobs.run": "Run",
    "models.family": "Family",
    "models.model": "Model",
    "models.opening": "open_model",
    "models.spec": "Spec",
    "models.sweeps": "Sweep sweep",
    "models.training": "train",
    "registry": "attach runs",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted([*_MODULES, "datasets"])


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
    shell.register_magic_function(import_module("workbench.functions.magic").worker, "cell")


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
