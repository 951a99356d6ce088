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
# For pickles: where each module, or single name, under `workbench` is now. The longest match counts. A name is looked
# up once, so every target is today's place, and no key may be the name of something else today.
MOVED = {
    "cells": "families.cells",
    "cells.reading": "families.cells.data",
    "cleaning": "runs.cleaning",
    "data.built_in": "graphs.built_in",
    "data.edge_lists": "graphs.edge_lists",
    "data.graph": "graphs.graph",
    "data.graph_learning": "graphs.graph_learning",
    "data.layout.GraphFolder": "graphs.layout.GraphFolder",
    "data.pbg": "graphs.pbg",
    "embedding": "families.embedding",
    "embedding.spec._Usual": "store.old_names._Usual",
    "embedding.training.TrainingRun": "models.run.ModelRun",
    "families.embedding.spec._Usual": "store.old_names._Usual",
    "families.vectors.reading": "families.vectors.reader",
    "functions.cells": "functions.notebook.stored_cell",
    "functions.notebook_cell": "functions.notebook.stored_cell",
    "functions.sweeps": "runs.sweeps.function_sweep",
    "gnn": "families.gnn",
    "graphs.layout.Partitioning": "data.layout.Partitioning",
    "graphs.learning": "graphs.graph_learning",
    "graphs.pbg_layout": "graphs.pbg",
    "graphs.readers": "graphs.edge_lists",
    "model": "models.model",
    "models.opening": "models.loader",
    "models.sweeps": "runs.sweeps.sweep",
    "models.trials": "runs.sweeps.trials",
    "networks.NetworkRun": "models.run.ModelRun",
    "opening": "models.loader",
    "registry": "runs.registry",
    "rules": "models.spec",
    "run": "jobs.run",
    "sequences": "families.dna",
    "sweeping": "runs.sweeps.start",
    "sweeps": "runs.sweeps.sweep",
    "sweeps.sweep": "runs.sweeps.start.sweep",
    "training": "models.training",
}
MOVED_VIEWS = {
    f"workbench_widgets.{name}": "workbench.widgets"
    for name in ("browser", "curves", "dashboard", "explorer", "launcher", "map_view", "partitions")
}


def new_name(module: str, name: str) -> tuple[str, str]:
    """Return today's module and qualified name for those that a pickle refers to."""
    parts = f"{module}.{name}".split(".")
    if parts[0] != "workbench":
        return MOVED_VIEWS.get(module, module), name
    for end in range(len(parts), 1, -1):  # the longest prefix first
        if moved := MOVED.get(".".join(parts[1:end])):
            new_parts = ["workbench", *moved.split("."), *parts[end:]]
            name_length = len(name.split("."))
            return ".".join(new_parts[:-name_length]), ".".join(new_parts[-name_length:])
    return module, name
