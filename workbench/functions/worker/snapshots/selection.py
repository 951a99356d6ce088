"""Choose the variables of a snapshot: networks, optimizers and schedulers, and whatever else is small.

Those three are "trained parts". A variable's size leaves out the trained parts in it, and the tensors that have the
shape of some weight, so that a copy of the best weights counts as small. Of a large object that holds trained parts,
such as a trainer with its data, the parts and the small attributes are chosen, under names like "self.model".
"""

import gc
import logging
import sys
import traceback
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import FrameType, GeneratorType
from typing import Any

import numpy as np

from workbench.functions.notebook.code import DEFINITIONS, Lost
from workbench.functions.summaries import is_trained_part
from workbench.functions.worker import stack
from workbench.functions.worker.steps import Step
from workbench.jobs.origin import is_from_environment
from workbench.jobs.own_code import is_user_code
from workbench.store.files import Json
from workbench.units import MB

SMALL_BYTES = 4 * MB
MOST_OBJECTS = 100_000  # to look at in one variable
LONGEST_SEARCHED = 100  # in a variable that is large anyway, longer containers are not searched for trained parts
OBJECT_BYTES = 64
CODE_TYPES = (*DEFINITIONS, Lost)
NOT_ENTERED = (*CODE_TYPES, FrameType, GeneratorType, logging.Logger)
CONTAINERS = (list, tuple, dict, set, frozenset, deque)
ATOMS = frozenset({int, float, bool, str, bytes, type(None)})
# Their objects pickle quickly, and to about the size that they have in memory.
KNOWN_PACKAGES = sys.stdlib_module_names | {"numpy", "pandas", "pyarrow", "scipy", "sklearn", "torch"}


@dataclass
class Selection:
    values: Json = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each variable that is not chosen
    models: list[str] = field(default_factory=list)  # the names of the networks, or else of what holds them


@dataclass
class _Contents:
    """What can be reached from a variable without entering a trained part."""

    parts: list[Any] = field(default_factory=list)
    tensors: list[Any] = field(default_factory=list)
    other_bytes: float = 0
    is_opaque: bool = False  # pickling it would run code whose cost and effects are unknown


def select(step: Step, cell_globals: Json | None, cell_inputs: Collection[int]) -> Selection:
    """Choose among the variables of the user's frames. The innermost has the first claim to a name.

    cell_globals: a cell's namespace, whose variables keep their names whatever the frames have.
    cell_inputs: the ids of the objects that a cell was given. They are stored already, so they have no size.
    """
    frames = [frame for frame, _ in traceback.walk_stack(step.frame)]
    users_frames = list(filter(stack.is_users, frames))
    variables = _variables_of(users_frames, cell_globals)
    variables = stack.trained_globals(users_frames) | variables
    contents = {name: _contents_of(value, cell_inputs) for name, value in variables.items()}

    parts = [part for found in contents.values() for part in found.parts]
    reached = set(map(id, parts))
    is_all_reached = all(id(optimizer) in reached or id(optimizer) in cell_inputs for optimizer in step.optimizers)
    unnamed = [] if is_all_reached else [*step.optimizers, *_parts_in_libraries(frames)]

    chooser = _Chooser(_weight_shapes([*parts, *step.optimizers]), step.optimizers, cell_inputs)
    for name, value in variables.items():
        chooser.consider(name, value, contents[name])
    for name in list(chooser.selection.left_out):
        if contents[name].parts:
            chooser.take_apart(name, variables[name], contents[name])
    chooser.add_by_class("", unnamed)
    return chooser.finish()


class _Chooser:
    def __init__(self, weight_shapes: set[Any], optimizers: list[Any], cell_inputs: Collection[int]) -> None:
        self.selection = Selection()
        self._weight_shapes = weight_shapes
        self._optimizer_ids = set(map(id, optimizers))
        self._cell_inputs = cell_inputs
        self._chosen_ids: set[int] = set()  # of trained parts, with the layers of networks
        self._network_holders: list[str] = []

    def consider(self, name: str, value: Any, contents: _Contents) -> None:
        if reason := self._reason_to_leave_out(value, contents):
            self.selection.left_out[name] = reason
            return
        self.selection.values[name] = value
        for part in contents.parts:
            self._chosen_ids.update(map(id, part.modules() if _is_network(part) else [part]))
        if any(_is_network(part) and next(part.parameters(), None) is not None for part in contents.parts):
            self._network_holders.append(name)

    def _reason_to_leave_out(self, value: Any, contents: _Contents) -> str | None:
        if issubclass(type(value), str | dict) and is_from_environment(value):
            return "it comes from the environment"
        is_librarys = not (is_trained_part(value) or issubclass(type(value), CONTAINERS) or is_user_code(type(value)))
        if contents.is_opaque or (contents.parts and is_librarys):
            return "a snapshot does not take objects of its kind"
        data = [tensor for tensor in contents.tensors if _shape_of(tensor) not in self._weight_shapes]
        if contents.other_bytes + sum(tensor.numel() * tensor.element_size() for tensor in data) > SMALL_BYTES:
            return "it is too large for a snapshot"
        return None

    def take_apart(self, name: str, holder: Any, contents: _Contents) -> None:
        """Choose the trained parts of a variable that is left out, and the small attributes if it is the user's."""
        if type(holder) is dict:
            members = {f"{name}[{key!r}]": value for key, value in holder.items() if type(key) is str}
        elif is_user_code(type(holder)) and type(holder).__dictoffset__:
            members = {f"{name}.{key}": value for key, value in vars(holder).items()}
        else:
            members = {}
        for member_name, value in members.items():
            if not issubclass(type(value), CODE_TYPES):
                self.consider(member_name, value, _contents_of(value, self._cell_inputs))
        self.add_by_class(f"{name}.", contents.parts)

    def add_by_class(self, prefix: str, parts: list[Any]) -> None:
        """Choose those of the parts that are not chosen yet, under the names of their classes."""
        for part in parts:
            is_only_a_wrapper = _is_optimizer(part) and id(part) not in self._optimizer_ids
            if id(part) in self._chosen_ids or is_only_a_wrapper:
                continue
            name = first_name = f"{prefix}{type(part).__name__}"
            number = 1
            while name in self.selection.values:
                number += 1
                name = f"{first_name} {number}"
            self.consider(name, part, _Contents(parts=[part]))

    def finish(self) -> Selection:
        """Put the models first, since nothing after a variable that fails to unpickle can be loaded."""
        values, holders = self.selection.values, self._network_holders
        self.selection.models = [name for name in holders if _is_network(values[name])] or holders
        self.selection.values = {name: values[name] for name in self.selection.models} | values
        return self.selection


def _variables_of(frames: list[FrameType], cell_globals: Json | None) -> Json:
    variables = _without_code(cell_globals or {})
    for frame in frames:
        function = frame.f_code.co_name.replace("<module>", "__main__")
        for name, value in _without_code(stack.locals_of(frame)).items():
            is_taken = variables.get(name, value) is not value
            hides_cells_code = cell_globals and cell_globals.get(name, value) is not value
            variables.setdefault(f"{function}.{name}" if is_taken or hides_cells_code else name, value)
    return variables


def _without_code(namespace: Json) -> Json:
    return {
        name: value
        for name, value in list(namespace.items())
        if name.isidentifier() and not name.startswith("__") and not issubclass(type(value), CODE_TYPES)
    }


def _parts_in_libraries(frames: list[FrameType]) -> Iterator[Any]:
    """Yield the trained parts that only a library's frames may have, as in `Trainer().fit(Model())`."""
    owners = [stack.locals_of(frame).get("self") for frame in frames if not stack.is_ours(frame)]
    yield from _contents_of(owners[::-1], ()).parts


def _contents_of(value: Any, skipped_ids: Collection[int]) -> _Contents:
    """Search breadth first, so that the trained parts of a large object are found before the search gives up."""
    tensor_type = sys.modules["torch"].Tensor
    contents = _Contents()
    seen: set[int] = set()
    pending = deque([value])
    for _ in range(MOST_OBJECTS):
        if not pending:
            return contents
        item = pending.popleft()
        kind: Any = type(item)
        if kind in ATOMS:
            contents.other_bytes += sys.getsizeof(item)
            continue
        if id(item) in seen or issubclass(kind, NOT_ENTERED):
            continue
        seen.add(id(item))
        if is_trained_part(item):
            contents.parts.append(item)
        elif id(item) in skipped_ids:
            continue
        elif issubclass(kind, tensor_type):
            contents.tensors.append(item)
        else:
            contents.other_bytes += _own_bytes(item)
            contents.is_opaque |= _has_unknown_pickling(kind)
            longest = MOST_OBJECTS if contents.other_bytes <= SMALL_BYTES else LONGEST_SEARCHED
            if kind in CONTAINERS and len(item) > longest:
                contents.other_bytes = float("inf")
            else:
                pending += gc.get_referents(item)
    contents.other_bytes = float("inf")
    return contents


def _own_bytes(value: Any) -> int:
    """Return the size of an object without those that it refers to. No user's code is run for it."""
    if issubclass(type(value), np.ndarray):
        return value.nbytes
    package = _package_of(type(value))
    return sys.getsizeof(value) if package in sys.stdlib_module_names or package == "pyarrow" else OBJECT_BYTES


@lru_cache(1024)
def _has_unknown_pickling(kind: type) -> bool:
    methods = [getattr(kind, name) for name in ("__reduce_ex__", "__reduce__", "__getstate__")]
    return any(_package_of(getattr(method, "__objclass__", method)) not in KNOWN_PACKAGES for method in methods)


def _package_of(code: Any) -> str:
    return str(getattr(code, "__module__", "")).partition(".")[0]


def _weight_shapes(parts: list[Any]) -> set[Any]:
    weights: list[Any] = []
    for part in {id(part): part for part in parts}.values():
        if _is_network(part):
            weights += [*part.parameters(), *part.buffers()]
        elif _is_optimizer(part):
            weights += [weight for group in part.param_groups for weight in group["params"]]
    return set(map(_shape_of, weights))


def _shape_of(tensor: Any) -> Any:
    try:
        return tensor.shape
    except RuntimeError:  # a lazy layer's weight, or a nested tensor
        return None


def _is_network(value: Any) -> bool:
    return issubclass(type(value), sys.modules["torch"].nn.Module)


def _is_optimizer(value: Any) -> bool:
    return issubclass(type(value), sys.modules["torch"].optim.Optimizer)
