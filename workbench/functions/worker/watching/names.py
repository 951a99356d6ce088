"""Find what the user calls each weight, such as `model.blocks.0.fc`, among the variables of the training thread."""

import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any

from workbench.functions.worker import stack
from workbench.functions.worker.watching import tensors

DEEPEST = 3  # attributes or items between a variable and a network
WIDEST = 200  # of a container's items, that are looked at
MOST_VALUES = 20_000
LONGEST_NAME = 120


@dataclass(frozen=True)
class Name:
    layer: str  # the module that holds the weight, or the weight itself if that module has others within it
    position: int  # among all weights, in the order of their networks
    network: str = ""  # the outermost module, if it is in one
    plain_container: str = ""  # a list or dict that hides it from the network's `parameters()`
    is_spare: bool = False  # it is in no optimizer, not even one that has yet to take a step
    looks_untrained: bool = False


def find(frame: FrameType, wanted: Collection[int], optimizers: list[Any]) -> dict[int, Name]:
    """Return the names of those of the wanted weights that can be found, by their ids."""
    torch = sys.modules["torch"]
    networks, loose, optimizers = [], [], list(optimizers)
    for name, value in _reachable(frame):
        if issubclass(type(value), torch.nn.Module):
            name = type(value).__name__ if name == "self" else name
            networks.append((name, list(_layers(name, value, "", set()))))
        elif issubclass(type(value), torch.optim.Optimizer):
            optimizers.append(value)
        elif id(value) in wanted:
            loose.append(("", [(name, [value], "")]))
    groups = [group for optimizer in optimizers for group in vars(optimizer).get("param_groups", ())]
    held = {id(weight) for group in groups for weight in group["params"]}
    networks.sort(key=lambda network: -len(network[1]))  # the whole before its parts; of equals, the first found

    names: dict[int, Name] = {}
    taken: set[str] = set()
    for network, layers in [*networks, *loose]:
        for layer, weights, container in layers:
            if unnamed := [weight for weight in weights if id(weight) in wanted and id(weight) not in names]:
                layer = layer[-LONGEST_NAME:]
                while layer in taken:  # two functions have a variable of one name
                    layer += "'"
                taken.add(layer)
                is_spare = not any(id(weight) in held for weight in weights)
                looks_untrained = is_spare and tensors.looks_untrained(unnamed)
                found = Name(layer, len(names), network, container, is_spare, looks_untrained)
                names |= dict.fromkeys(map(id, unnamed), found)
    return names


def _reachable(frame: FrameType) -> Iterator[tuple[str, Any]]:
    """Yield the variables, and what they hold, breadth first. The user's outermost come first, and libraries' last."""
    torch = sys.modules["torch"]
    frames = stack.frames_from(frame)
    users = list(filter(stack.is_users, frames))
    others = [frame for frame in frames if not stack.is_users(frame) and not _is_machinery(frame)]
    own_variables = [*map(stack.locals_of, reversed(users)), *(dict(frame.f_globals) for frame in users)]
    seen: set[int] = set()
    for namespaces in (own_variables, map(stack.locals_of, others)):
        level = [(str(name), value) for space in namespaces for name, value in space.items() if name != "__builtins__"]
        for _ in range(DEEPEST + 1):
            members: list[tuple[str, Any]] = []
            for name, value in level:
                if id(value) not in seen:
                    seen.add(id(value))
                    yield name.removeprefix("self."), value
                    is_end = issubclass(type(value), (torch.nn.Module, torch.optim.Optimizer, torch.Tensor))
                    if not is_end and len(members) < MOST_VALUES:
                        members += _members(name, value)
            level = members


def _is_machinery(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__package__")).startswith(("torch.", "workbench.functions", "workbench.worker"))


def _members(name: str, value: Any) -> list[tuple[str, Any]]:
    """Return a container's items or an object's attributes, without running any of its code."""
    if issubclass(type(value), list | tuple | dict):
        return _items(name, value)
    if issubclass(type(value), type | ModuleType | FunctionType) or not type(value).__dictoffset__:
        return []
    try:
        attributes = dict(object.__getattribute__(value, "__dict__"))
    except Exception:
        return []
    return [(f"{name}.{key}", member) for key, member in islice(attributes.items(), WIDEST)]


def _items(name: str, container: Any, most: int | None = WIDEST) -> list[tuple[str, Any]]:
    if issubclass(type(container), dict):
        items = list(islice(dict.items(container), most))
        return [(f"{name}[{key!r}]", item) for key, item in items if type(key) in (str, int)]
    kind: Any = list if issubclass(type(container), list) else tuple
    return [(f"{name}[{index}]", item) for index, item in enumerate(islice(kind.__iter__(container), most))]


def _layers(name: str, module: Any, container: str, seen: set[int]) -> Iterator[tuple[str, list[Any], str]]:
    """Yield the name and weights of each layer of a module, and the plain container that it is hidden in, if any."""
    torch = sys.modules["torch"]
    if id(module) in seen:
        return
    seen.add(id(module))
    attributes = vars(module)
    children = {key: child for key, child in attributes.get("_modules", {}).items() if child is not None}
    weights = {key: weight for key, weight in attributes.get("_parameters", {}).items() if weight is not None}
    if type(module).__module__.startswith("torch") and "." in name and type(module) is not torch.nn.ParameterList:
        yield name, list(weights.values()), container
    elif children or type(module) is torch.nn.ParameterList:
        yield from ((f"{name}.{key}", [weight], container) for key, weight in weights.items())
    else:
        yield name, list(weights.values()), container
    for key, child in children.items():
        yield from _layers(name if key == "_orig_mod" else f"{name}.{key}", child, container, seen)
    for key, value in attributes.items():
        if type(value) in (list, tuple, dict) and key not in ("_modules", "_parameters") and value:
            for item_name, item in _hidden_in(f"{name}.{key}", value, DEEPEST):
                if issubclass(type(item), torch.nn.Module):
                    yield from _layers(item_name, item, f"{name}.{key}", seen)
                else:
                    yield item_name, [item], f"{name}.{key}"


def _hidden_in(name: str, container: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield the modules and parameters in a plain container, or in those within it."""
    torch = sys.modules["torch"]
    is_part = (torch.nn.Module, torch.nn.Parameter)
    has_parts = any(issubclass(type(item), is_part) for _, item in _items(name, container, 4))
    for item_name, item in _items(name, container, None if has_parts else 20):
        if issubclass(type(item), is_part):
            yield item_name, item
        elif depth > 1 and type(item) in (list, tuple, dict):
            yield from _hidden_in(item_name, item, depth - 1)
