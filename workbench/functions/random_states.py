"""Copy the global random states of Python, NumPy and torch, so that a cell draws the same numbers in a worker."""

import sys
from contextlib import suppress
from typing import Any

from workbench.store.files import Json


def capture() -> Json:
    """Return the state of each of these generators whose module is imported, by that module's name."""
    states: Json = {}
    if random := sys.modules.get("random"):
        states["random"] = random.getstate()
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random and isinstance(numpy_random.get_bit_generator(), numpy_random.MT19937):
        kind, keys, *rest = numpy_random.get_state()
        states["numpy.random"] = kind, keys.tolist(), *rest
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().tolist()
    return states


def restore(states: Json, module: Any) -> None:
    """Set the generator of one module to its state in `states`, which may have been through JSON."""
    state = states[module.__name__]
    if module.__name__ == "random":
        module.setstate((state[0], tuple(state[1]), state[2]))
    elif module.__name__ == "torch":
        module.set_rng_state(module.tensor(state, dtype=module.uint8, device="cpu"))
    else:
        with suppress(ValueError):  # it has another kind of generator by now
            module.set_state(tuple(state))
