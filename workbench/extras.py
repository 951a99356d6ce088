"""Check that the package's optional extras are installed, without importing them."""

from importlib.util import find_spec

from workbench.errors import WorkbenchError

MODULES = {
    "cells": ("anndata", "harmonypy"),
    "gnn": ("torch_geometric",),
    "dna": ("logomaker", "memelite", "pyfaidx"),
    "cluster": ("distributed",),
}


def lacking(extra: str) -> list[str]:
    """Return the extra's modules that are not installed."""
    return [module for module in MODULES[extra] if not find_spec(module)]


def require(extra: str, purpose: str, *, but: str = "") -> None:
    """Raise an error that says how to install the extra, if any of its modules is missing, except for `but`."""
    if modules := [module for module in lacking(extra) if module != but]:
        raise WorkbenchError(
            f"{purpose} needs {' and '.join(modules)}. In your clone of embedding-workbench, run: "
            f'pip install ".[{extra}]"'
        )
