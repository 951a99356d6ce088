"""Which variables hold the same weights, as an optimizer and its network do. They work only if they travel together."""

import gc
from types import FunctionType, MethodType, ModuleType
from typing import Any

from workbench import slicing
from workbench.functions.summaries import is_model, is_network
from workbench.store.files import Json

MOST_OBJECTS, LONGEST_LIST = 50_000, 5000  # to look at in one variable; longer lists are data


def groups(variables: Json) -> list[list[str]]:
    """All the names, with those that are tied in one list."""
    found: list[tuple[list[str], set[int]]] = []
    for name, value in variables.items():
        names, held = [name], trainable_parts(value)
        for group in [group for group in found if not held.isdisjoint(group[1])]:
            found.remove(group)
            names, held = group[0] + names, held | group[1]
        found.append((names, held))
    return [names for names, _ in found]


def trainable_parts(value: object) -> set[int]:
    """The ids of the models and the trainable tensors in it."""
    held, seen, pending = set[int](), set[int](), [value]
    while pending and len(seen) < MOST_OBJECTS:
        if id(part := pending.pop()) in seen or isinstance(part, type | ModuleType | FunctionType | str | int | float):
            continue
        seen.add(id(part))
        if slicing.is_tensor(part):
            held |= {id(part)} if getattr(part, "requires_grad", False) else set()
        elif not (type(part) in (list, tuple, dict, set) and len(part) > LONGEST_LIST):  # type: ignore[arg-type]
            held |= {id(part)} if is_model(part) else set()
            pending += [part.__self__] if isinstance(part, MethodType) else gc.get_referents(part)
    return held


def models_in(value: Any, depth: int = 2) -> list[Any]:
    """The value if it has been or can be trained, or else such values in it, if it is a list, a tuple or a dict."""
    if isinstance(value, list | tuple | dict) and depth and len(value) <= LONGEST_LIST:
        parts = value.values() if isinstance(value, dict) else value
        return [model for part in parts for model in models_in(part, depth - 1)]
    is_weights = slicing.is_tensor(value) and getattr(value, "requires_grad", False) and value.is_leaf
    return [value] if is_weights or (is_model(value) and _has_weights(value)) else []


def _has_weights(model: Any) -> bool:
    """False for a loss or an activation, which has no weights, and for an estimator that is not fitted."""
    if is_network(model):
        return any(weights.requires_grad for weights in model.parameters())
    return any(name.endswith("_") or name.startswith("_") for name in getattr(model, "__dict__", ()))
