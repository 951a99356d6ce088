"""Call a function in this thread, and end it from another once it is no longer wanted."""

import ctypes
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

LOOK_SECONDS = 0.2


class Cancelled(BaseException):
    """Like an interrupt, it passes `except Exception`."""


def call_until(function: Callable[[], None], is_unwanted: Callable[[], bool]) -> bool:
    """Return whether the function has come to its end. One that is in native code is cancelled when that returns."""
    thread, has_ended = threading.get_ident(), threading.Event()
    # Only a signal ends a sleep or a wait, and only in the main thread. This one is ignored if it comes too late.
    by_signal = sys.platform != "win32" and threading.current_thread() is threading.main_thread()

    def is_within(frame: FrameType | None) -> bool:
        return bool(frame) and any(outer.f_code is function.__code__ for outer, _ in traceback.walk_stack(frame))

    def on_signal(_: int, frame: FrameType | None) -> None:
        if is_within(frame) and is_unwanted():
            raise Cancelled

    def watch() -> None:
        while not has_ended.wait(LOOK_SECONDS):
            if not is_unwanted():
                continue
            if sys.platform != "win32" and by_signal:
                signal.pthread_kill(thread, signal.SIGWINCH)
            elif is_within(sys._current_frames().get(thread)):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Cancelled))

    if sys.platform != "win32" and by_signal:
        earlier = signal.signal(signal.SIGWINCH, on_signal)
    threading.Thread(target=watch, daemon=True).start()
    try:
        with suppress(Cancelled):
            function()
            return True
        return False
    finally:
        has_ended.set()
        if sys.platform != "win32" and by_signal:
            signal.signal(signal.SIGWINCH, earlier or signal.SIG_DFL)
