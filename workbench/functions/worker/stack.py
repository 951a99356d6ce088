"""Tell the user's stack frames from those of libraries, and read their variables without changing anything."""

import ctypes
import inspect
import linecache
import operator
import re
import site
import sys
import sysconfig
from functools import partial
from pathlib import Path
from types import CodeType, FrameType

from workbench.functions.summaries import is_trained_part
from workbench.store.files import Json

LIBRARY_PATHS = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"), "<frozen")
LONGEST_QUOTE = 100


def is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__package__")).startswith("workbench.")


def is_users(frame: FrameType) -> bool:
    return not is_ours(frame) and not frame.f_code.co_filename.startswith(LIBRARY_PATHS)


def frames_from(frame: FrameType | None) -> list[FrameType]:
    """Return a frame and its callers, innermost first."""
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames


def file_in_words(code: CodeType) -> str:
    is_in_notebook = re.search(r"ipykernel_\d+|ipython-input", code.co_filename)
    return "the notebook" if is_in_notebook else Path(code.co_filename).name.strip("<>")


def line_in_words(code: CodeType, line: int | None) -> str:
    """Return text such as "line 7 of train.py, in forward (`x = x.detach()`)". A line with a string is not quoted."""
    function = "" if code.co_name == "<module>" else f", in {code.co_name}"
    source = linecache.getline(code.co_filename, line or 0).strip()
    quoted = f" (`{source}`)" if 0 < len(source) <= LONGEST_QUOTE and not re.search("['\"]", source) else ""
    return f"line {line} of {file_in_words(code)}{function}{quoted}"


def is_comprehension(frame: FrameType) -> bool:
    return frame.f_code.co_name in ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")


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
    # Reading marks the frame, so that a profile function would copy the dict back into it. Doing that at once takes the
    # mark away. Both happen in one call of C code, so the frame's own thread cannot go on in between.
    copy_back = partial(ctypes.pythonapi.PyFrame_LocalsToFast, ctypes.py_object(frame), 0)
    shared, _ = map(operator.call, (partial(getattr, frame, "f_locals"), copy_back))
    variables = dict(shared)
    shared.clear()
    shared.update(before)
    return variables


def assign_local(frame: FrameType, name: str, value: object) -> None:
    """Set a variable of a running frame, and leave the dict that `locals()` last gave as it is."""
    if sys.version_info >= (3, 13) or not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        frame.f_locals[name] = value
        return
    before = dict(_last_locals(frame))
    shared = frame.f_locals
    shared[name] = value
    ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
    shared.clear()
    shared.update(before)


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
