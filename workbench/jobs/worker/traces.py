"""Put back what looking at a run changes by the way: random generators, and the statistics of batch norm."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from types import ModuleType
from typing import Any

from workbench.store.files import Json

DEPTH = 3  # as from a loader to its data set, and on to that one's generator
MOST_PARTS = 64  # that are looked at in one container or object
MOST_OBJECTS = 20_000


@contextmanager
def leaving_no_trace(variables: Json) -> Iterator[None]:
    with ExitStack() as undoing:
        for generator in _generators(variables):
            with suppress(Exception):  # such as random.SystemRandom, which has no state
                undoing.callback(_restorer(generator))
        if torch := sys.modules.get("torch"):
            with suppress(AttributeError):  # it is being imported
                _keep_torch(torch, undoing)
        yield


def _generators(variables: Json) -> Iterator[Any]:
    """Yield the global generators of Python and NumPy, and the user's own among the variables."""
    kinds: list[type] = [random.Random]
    if numpy := sys.modules.get("numpy.random"):
        kinds += [numpy.RandomState, numpy.Generator]
        yield numpy.mtrand._rand
    if generator := getattr(sys.modules.get("torch"), "Generator", None):
        kinds.append(generator)
    yield random
    level = list(variables.values())
    for _ in range(DEPTH + 1):
        yield from (value for value in level if issubclass(type(value), tuple(kinds)))
        level = list(islice((part for value in level for part in _parts_of(value)), MOST_OBJECTS))


def _parts_of(value: Any) -> list[Any]:
    """Return the first items or attributes of a value, without running any of its code."""
    if issubclass(type(value), type | ModuleType):
        return []
    with suppress(Exception):
        if type(value) in (list, tuple):
            return list(value[:MOST_PARTS])
        named = value if type(value) is dict else object.__getattribute__(value, "__dict__")
        return list(islice(named.values(), MOST_PARTS))
    return []


def _restorer(generator: Any) -> Callable[[], None]:
    if hasattr(generator, "bit_generator"):
        return partial(setattr, generator.bit_generator, "state", generator.bit_generator.state)
    if hasattr(generator, "getstate"):
        return partial(generator.setstate, generator.getstate())
    return partial(generator.set_state, generator.get_state())


def _keep_torch(torch: Any, undoing: ExitStack) -> None:
    undoing.callback(torch.set_rng_state, torch.get_rng_state())
    if torch.cuda.is_initialized():
        undoing.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
    if torch.backends.mps.is_available():
        undoing.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
    seen: set[int] = set()

    def keep_statistics(module: Any, _: object) -> None:
        if module.training and getattr(module, "track_running_stats", False) and id(module) not in seen:
            seen.add(id(module))
            for buffer in module.buffers(recurse=False):
                undoing.callback(buffer.data.copy_, buffer.clone())

    undoing.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(keep_statistics))
