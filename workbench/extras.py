"""The optional parts of an installation. Nothing is imported to check for them."""

from importlib.util import find_spec

from workbench.errors import WorkbenchError

MODULES = {
    "cells": ("anndata", "harmonypy"),
    "gnn": ("torch_geometric",),
    "dna": ("logomaker", "memelite", "pyfaidx"),
    "cluster": ("distributed",),
}


def lacking(extra: str) -> list[str]:
    return [module for module in MODULES[extra] if not find_spec(module)]


def require(extra: str, purpose: str, *, but: str = "") -> None:
    """`but` is a module of the extra that this purpose does without."""
    if modules := [module for module in lacking(extra) if module != but]:
        raise WorkbenchError(
            f"{purpose} needs {' and '.join(modules)}. In your clone of embedding-workbench, run: "
            f'pip install ".[{extra}]"'
        )
