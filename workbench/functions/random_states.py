"""The global generators of Python, NumPy and torch, so that a cell draws in a worker what it would in the kernel."""

import sys
from contextlib import suppress
from typing import Any

from workbench.store.files import Json


def take() -> Json:
    """The state of each that is imported, by its module's name."""
    states: Json = {}
    if random := sys.modules.get("random"):
        states["random"] = random.getstate()
    if (numpy := sys.modules.get("numpy.random")) and isinstance(numpy.get_bit_generator(), numpy.MT19937):
        kind, keys, *rest = numpy.get_state()
        states["numpy.random"] = kind, keys.tolist(), *rest
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().tolist()
    return states


def restore(states: Json, module: Any) -> None:
    state = states[module.__name__]
    if module.__name__ == "random":
        module.setstate((state[0], tuple(state[1]), state[2]))
    elif module.__name__ == "torch":
        module.set_rng_state(module.tensor(state, dtype=module.uint8, device="cpu"))
    else:
        with suppress(ValueError):  # it has another kind of generator by now
            module.set_state(tuple(state))
