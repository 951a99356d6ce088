"""The names under which releases stored things. Entries are added, and never removed."""

from typing import Any, NamedTuple


class StoredNames(NamedTuple):
    """What a family is called in a run's `job.json`, in a `model.json` and in a sweep's request."""

    run: str
    model: str
    sweep: str


class _Usual:
    """Stood for the model of an `Embedding` that named none. It unpickles as None."""

    def __new__(cls, *_: object) -> Any:
        return None


FAMILIES = {
    "embedding": StoredNames("train", "embedding", "Embedding"),
    "cells": StoredNames("train", "embedding", "Embedding"),
    "gnn": StoredNames("train_gnn", "gnn", "GNN"),
    "dna": StoredNames("train_cnn", "cnn", "SequenceCNN"),
}
# For pickles: where each module, or single name, under `workbench` is now. The longest match counts.
MOVED = {
    "cells": "families.cells",
    "cells.reading": "families.cells.data",
    "embedding": "families.embedding",
    "embedding.spec._Usual": "old_names._Usual",
    "embedding.training.TrainingRun": "models.run.ModelRun",
    "families.embedding.spec._Usual": "old_names._Usual",
    "functions.cells": "functions.notebook_cell",
    "gnn": "families.gnn",
    "graphs": "data",
    "graphs.learning": "data.graph_learning",
    "graphs.pbg_layout": "data.pbg",
    "graphs.readers": "data.edge_lists",
    "model": "models.model",
    "networks.NetworkRun": "models.run.ModelRun",
    "opening": "models.opening",
    "rules": "models.spec",
    "run": "jobs.run",
    "sequences": "families.dna",
    "sweeps": "models.sweeps",
    "sweeps.sweep": "sweeping.sweep",
    "training": "models.training",
}
MOVED_VIEWS = {f"workbench_widgets.{name}": "workbench.widgets" for name in ("explorer", "launcher", "partitions")}


def new_name(module: str, name: str) -> tuple[str, str]:
    """The module and the qualified name of what a pickle refers to."""
    parts = f"{module}.{name}".split(".")
    for end in range(len(parts), 1, -1) if parts[0] == "workbench" else ():
        if moved := MOVED.get(".".join(parts[1:end])):
            new, depth = ["workbench", *moved.split("."), *parts[end:]], 1 + name.count(".")
            return ".".join(new[:-depth]), ".".join(new[-depth:])
    return MOVED_VIEWS.get(module, module), name
