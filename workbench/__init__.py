"""Train embeddings from a notebook, in workers that cannot kill the kernel.

    import workbench as wb

    graph = wb.read_edges("train.tsv", valid="valid.tsv", test="test.tsv")
    run = wb.train(graph)
    run                         # the live dashboard
    run.result().evaluate()

Every name has a `help`. Their examples take for granted a small `graph` of the entities "n0" to "n119" with the
relations "near" and "next", a finished `run` on it, and its `model`.
"""

import ast
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

# Names load on first use, because every supervisor and worker starts by importing this package.
# They are listed once, in the stub that editors and type checkers read.
_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
_MODULES = {
    alias.name: str(statement.module)
    for statement in _STUB.body
    if isinstance(statement, ast.ImportFrom) and statement.module != "workbench"
    for alias in statement.names
    if alias.asname  # a stub exports a name by importing it as itself
}
del _STUB
_MODULES["train"] = "workbench.models.training"  # there it has a signature for each family
__all__ = sorted([*_MODULES, "datasets"])

# `wb.runs` is a function. The first import of the package with that name would hide it, so that happens here.
import_module("workbench.runs")
globals().pop("runs", None)  # it is absent when an interrupted import of this package is tried again


def __getattr__(name: str) -> Any:
    if name in ("datasets", "widgets"):
        return import_module(f"workbench.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_MODULES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "widgets"]


def load_ipython_extension(shell: Any) -> None:
    """Register `%%worker`. Importing the package in IPython does this already."""
    import_module("workbench.functions.magic").register(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
