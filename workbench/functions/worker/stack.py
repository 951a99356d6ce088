"""Tell the user's stack frames from those of libraries, and read their variables without changing anything."""

import ctypes
import inspect
import site
import sys
import sysconfig
from types import FrameType

from workbench.functions.summaries import is_trained_part
from workbench.store.files import Json

LIBRARY_PATHS = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"), "<frozen")


def is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__package__")).startswith("workbench.")


def is_users(frame: FrameType) -> bool:
    return not is_ours(frame) and not frame.f_code.co_filename.startswith(LIBRARY_PATHS)


def trained_globals(frames: list[FrameType]) -> Json:
    """Return the networks, optimizers and schedulers among the frames' globals. A function may train one of those."""
    namespaces = [dict(frame.f_globals) for frame in frames]
    return {name: value for namespace in namespaces for name, value in namespace.items() if is_trained_part(value)}


def locals_of(frame: FrameType) -> Json:
    """Return a copy of the variables of a running frame.

    Before Python 3.13, reading a function's `f_locals` refills the dict that `locals()` returns. That would change the
    user's `config = locals()`, and keep alive the tensors that the function drops later. So the dict is put back.
    """
    if sys.version_info >= (3, 13) or not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return dict(frame.f_locals)
    before = dict(_last_locals(frame))
    shared = frame.f_locals
    variables = dict(shared)
    shared.clear()
    shared.update(before)
    return variables


def _last_locals(frame: FrameType) -> Json:
    """Return the dict that `locals()` last gave in this frame, as it is. Python has no call that does not refill it.

    In CPython 3.11 and 3.12, a frame object has the pointers `f_back` and `f_frame` after its header. Among the first
    fields of the latter are `f_globals`, `f_builtins` and `f_locals`, in a row.
    """
    _, interpreter_frame = (ctypes.c_void_p * 2).from_address(id(frame) + object.__basicsize__)
    assert interpreter_frame
    fields = list((ctypes.c_void_p * 6).from_address(interpreter_frame))
    address = fields[fields.index(id(frame.f_builtins)) + 1]
    return ctypes.cast(address, ctypes.py_object).value if address else {}
