"""The names under which releases stored things. Entries are added, and never removed."""

from typing import NamedTuple


class StoredNames(NamedTuple):
    """What a family is called in a run's `job.json`, in a `model.json` and in a sweep's request."""

    run: str
    model: str
    sweep: str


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
    "embedding.training.TrainingRun": "models.run.ModelRun",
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
