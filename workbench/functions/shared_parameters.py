"""Find the variables that share parameters, as an optimizer and its network do.

They must be pickled together. Otherwise each gets its own copy, and the optimizer no longer trains the network.
"""

import gc
from collections.abc import Iterable
from types import FunctionType, MethodType, ModuleType
from typing import Any

from workbench import slicing
from workbench.functions.summaries import is_model, is_network
from workbench.store.files import Json

MOST_OBJECTS = 50_000  # to look at in one variable
LONGEST_LIST = 5000  # longer lists are data, and are not searched


def group_names(variables: Json) -> list[list[str]]:
    """Divide the names into groups, so that variables which share parameters are in the same group."""
    groups: list[tuple[list[str], set[int]]] = []  # the names of each, and the ids of its trainable parts
    for name, value in variables.items():
        names = [name]
        ids = trainable_ids(value)
        overlapping = [(other_names, other_ids) for other_names, other_ids in groups if not ids.isdisjoint(other_ids)]
        for other_names, other_ids in overlapping:
            groups.remove((other_names, other_ids))
            names = other_names + names
            ids = ids | other_ids
        groups.append((names, ids))
    return [names for names, _ in groups]


def trainable_ids(value: object) -> set[int]:
    """Return the ids of the models and the trainable tensors that can be reached from the value."""
    ids: set[int] = set()
    seen: set[int] = set()
    pending = [value]
    while pending and len(seen) < MOST_OBJECTS:
        part = pending.pop()
        if id(part) in seen or isinstance(part, type | ModuleType | FunctionType | str | int | float):
            continue
        seen.add(id(part))
        if slicing.is_tensor(part):
            if getattr(part, "requires_grad", False):
                ids.add(id(part))
        elif not _is_long_collection(part):
            if is_model(part):
                ids.add(id(part))
            pending += [part.__self__] if isinstance(part, MethodType) else gc.get_referents(part)
    return ids


def trainable_ids_of_all(values: Iterable[object]) -> set[int]:
    ids: set[int] = set()
    for value in values:
        ids |= trainable_ids(value)
    return ids


def models_in(value: Any, depth: int = 2) -> list[Any]:
    """Return the models and trainable tensors that the value is, or holds in lists, tuples and dicts."""
    if isinstance(value, list | tuple | dict) and depth and len(value) <= LONGEST_LIST:
        parts = value.values() if isinstance(value, dict) else value
        return [model for part in parts for model in models_in(part, depth - 1)]
    is_parameter = slicing.is_tensor(value) and getattr(value, "requires_grad", False) and value.is_leaf
    return [value] if is_parameter or (is_model(value) and _has_parameters(value)) else []


def _is_long_collection(value: Any) -> bool:
    return type(value) in (list, tuple, dict, set) and len(value) > LONGEST_LIST


def _has_parameters(model: Any) -> bool:
    """Return False for a loss or an activation, which has no parameters, and for an estimator that is not fitted."""
    if is_network(model):
        return any(parameter.requires_grad for parameter in model.parameters())
    # In scikit-learn, fitting adds attributes such as `coef_`, or private ones.
    return any(name.endswith("_") or name.startswith("_") for name in getattr(model, "__dict__", ()))
