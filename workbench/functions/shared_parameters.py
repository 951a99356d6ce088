"""Find the variables that share parameters, as an optimizer and its network do.

They must be pickled together. Otherwise each gets its own copy, and the optimizer no longer trains the network.
"""

import gc
from types import FunctionType, MethodType, ModuleType
from typing import Any

from workbench import slicing
from workbench.functions.summaries import is_model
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


def _is_long_collection(value: Any) -> bool:
    return type(value) in (list, tuple, dict, set) and len(value) > LONGEST_LIST
