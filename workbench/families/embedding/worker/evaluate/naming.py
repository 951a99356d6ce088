"""Match another graph's names, and the order of its columns, to those of a model's graph."""

import re

import numpy as np
import pyarrow as pa

from workbench.data.worker.named import NO_ENTITY
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers import column_names

GENERIC_COLUMN_NAME = r"head|tail|\d+|column \d+"  # says nothing of what the entities are


def look_up_in_each_type(names: pa.Array, graph: NamedGraph) -> np.ndarray:
    """Return [types, names]: the entity with that name, or else with that display name, or else a negative number."""
    entities = np.stack([graph.look_up(names, type_) for type_ in range(len(graph.type_names))])
    if graph.display_name is None:
        return entities
    displayed = np.stack([graph.look_up_displayed(names, type_) for type_ in range(len(graph.type_names))])
    return np.where(entities == NO_ENTITY, displayed, entities)


def are_columns_swapped(graph: NamedGraph, model_graph: NamedGraph) -> bool:
    """Say whether a graph's heads are named like the tails of the model's, as in (item, user) against (user, item)."""
    return model_graph.is_typed and column_names.are_turned(*map(_head_and_tail_names, (graph, model_graph)))


def _head_and_tail_names(graph: NamedGraph) -> list[str]:
    """Return what a graph calls its heads and its tails, such as ["user", "item"].

    Those are the column names in its first file. Failing that, each is the type that all relations have there, or "".
    """
    files = graph.manifest["report"]["files"]
    if files:
        names = [files[0].get("columns", {}).get(side, side) for side in ("head", "tail")]
        if not any(re.fullmatch(GENERIC_COLUMN_NAME, name) for name in names):
            return names
    type_names = []
    for side in ("head", "tail"):
        types = np.unique(graph.relation_types[side])
        type_names.append(graph.type_names[types[0]] if len(types) == 1 else "")
    return type_names
