"""Let the processes that `multiprocessing` starts, such as a pool's or a DataLoader's, run the notebook's code.

A forked child has that code already. A spawned one gets it by value, into its own `__main__`, where all functions
share their globals: a task sees what the pool's initializer has set.
"""

import io
import multiprocessing
import sys
from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any

from workbench.functions import main_module
from workbench.functions.notebook import code
from workbench.jobs import pickling
from workbench.store.files import Json

# multiprocessing imports one of these before it starts a child in any other way than by forking.
SPAWNING = [f"multiprocessing.popen_{method}" for method in ("spawn_posix", "spawn_win32", "forkserver")]


def send_notebook_code() -> None:
    ForkingPickler.reducer_override = _reduce  # type: ignore[method-assign,assignment]


def _reduce(_: ForkingPickler, value: object) -> Any:
    if not isinstance(value, type | FunctionType) or (value.__module__ != "__main__" and "<" not in value.__qualname__):
        return NotImplemented
    is_found_by_name = main_module.namespace().get(value.__name__) is value
    has_only_forked = not multiprocessing.parent_process() and not any(module in sys.modules for module in SPAWNING)
    if is_found_by_name and has_only_forked:
        return NotImplemented  # by name, which spares each task a copy of the globals
    try:
        return _rebuild, (value.__name__, id(value), _dumps(main_module.Pickler, value))
    except Exception:
        return _rebuild, (value.__name__, id(value), _dumps(_WithoutHandles, value))


def _dumps(pickler_class: type[main_module.Pickler], value: object) -> bytes:
    file = io.BytesIO()
    pickler_class(file).dump(value)
    return file.getvalue()


class _WithoutHandles(main_module.Pickler):
    """Puts stand-ins for the globals that cannot travel, such as a lock, which an initializer may set in the child."""

    def globals_to_send(self, used: Json) -> Json:
        return {
            name: value if _is_code(value) or pickling.can_travel(value) else code.Lost(code.describe(value))
            for name, value in used.items()
        }


def _is_code(value: object) -> bool:
    return isinstance(value, type | FunctionType)


def _rebuild(name: str, identity: int, pickled: bytes) -> object:
    """Return the function or class itself in a forked child. Any other gets a copy, as a part of its `__main__`."""
    inherited = main_module.namespace().get(name)
    if id(inherited) == identity:
        return inherited
    send_notebook_code()  # a child may send instances back
    return pickling.Unpickler(io.BytesIO(pickled)).load()
