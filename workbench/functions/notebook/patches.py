"""Take an object apart into what is fixed when it is made and what can change, and put changes back in place.

A patch is (the object, the function that sets its state, the new state). Stored parcels name those functions.
"""

import array
from collections import deque
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from workbench.functions.notebook import arrays, code
from workbench.functions.notebook.reducing import Reducer
from workbench.jobs.own_code import is_own_module
from workbench.store.files import Json

Setter = Callable[[Any, Any], None]
Patch = tuple[Any, Setter, Any]


class Parts(NamedTuple):
    """An object whose `fixed` part differs has to be replaced. One whose `state` differs is patched with `setter`."""

    fixed: Any = None
    state: Any = None
    setter: Setter | None = None


def parts_of(value: Any, reducer: Reducer) -> Parts:
    if arrays.is_plain_tensor(value):
        return Parts(type(value), (arrays.tensor_data(value), arrays.tensor_state(value)), set_tensor)
    if isinstance(value, np.ndarray) and not arrays.is_plain_array(value):
        return Parts((type(value), value.shape, value.dtype), value.copy(), set_elements)
    if isinstance(value, list | dict | set | deque | bytearray | array.array):
        content = list(value.items() if isinstance(value, dict) else value)
        return Parts(type(value), (content, _attributes_of(value)), set_items)
    if isinstance(value, type):
        return Parts(None, _class_attributes(value), set_class) if value.__module__ == "__main__" else Parts()
    if isinstance(value, FunctionType):
        is_notebooks = reducer.is_notebook_function(value)
        return Parts(None, code.function_state(value), code.set_attributes) if is_notebooks else Parts()
    if isinstance(value, CellType):
        return Parts(None, code.closure_cell_state(value), code.set_attributes)
    if isinstance(value, ModuleType):
        return Parts(None, code.travelling_values(value), code.set_module_values) if is_own_module(value) else Parts()

    reduced = reducer.reducer_override(value)
    if not isinstance(reduced, tuple):
        return Parts()
    make, arguments, state, items, pairs, setter = (*reduced, None, None, None, None)[:6]
    fixed = (make, arguments, list(items or ()), list(pairs or ()))
    return Parts(fixed, state, setter or code.set_state)


def _attributes_of(value: Any) -> Json | None:
    return dict(vars(value)) if hasattr(value, "__dict__") else None


def _class_attributes(kind: type) -> Json:
    internal = ("__dict__", "__weakref__", "__slotnames__", "_abc_impl", "__abstractmethods__")
    return {name: value for name, value in vars(kind).items() if name not in internal}


def set_tensor(tensor: Any, new: tuple[Any, Any]) -> None:
    data, state = new
    view = arrays.make_tensor(type(tensor.data), *data)
    if not (view.device == tensor.device and view.dtype == tensor.dtype and view.is_set_to(tensor)):
        if tensor.is_leaf:
            tensor.grad = None  # it may be of another shape, type or device
            tensor.requires_grad = False
        tensor.data = view
    arrays.set_tensor_state(tensor, state)


def set_elements(target: np.ndarray, elements: np.ndarray) -> None:
    target[...] = elements


def set_items(container: Any, new: tuple[list[Any], Json | None]) -> None:
    items, attributes = new
    if attributes is not None and vars(container) is not container:
        vars(container).clear()
        vars(container).update(attributes)
    if isinstance(container, dict):
        container.clear()
        for key, value in items:
            container[key] = value
    elif isinstance(container, set):
        container.clear()
        container.update(items)
    elif isinstance(container, deque):
        container.clear()
        container.extend(items)
    else:
        del container[:]
        container.extend(items)


def set_class(kind: type, attributes: Json) -> None:
    current = _class_attributes(kind)
    for name in current.keys() - attributes.keys():
        delattr(kind, name)
    for name, value in attributes.items():
        if name not in current or current[name] is not value:
            setattr(kind, name, value)


def delete_attributes(target: Any, names: list[str]) -> None:
    for name in names:
        vars(target).pop(name, None)
