"""Make a worker obey stop requests, and end when its supervisor does."""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import psutil

from workbench.jobs import processes

# The interrupt of a stop is sent within this block. The work may set one that waits for a good moment.
safe_moment: Callable[[], AbstractContextManager[None]] = nullcontext
interrupt_sent = threading.Event()


def tie_to_supervisor() -> None:
    """End this process and its children when the supervisor's end of our standard input closes."""
    lifeline = os.dup(0)
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    if sys.platform == "linux":
        import fcntl

        # The system itself kills our process group, so this holds even while native code keeps the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=_end_on_close, args=(lifeline,), daemon=True).start()
    threading.Thread(target=_keep_awake, args=(processes.Waker(os.getppid()),), daemon=True).start()


def _keep_awake(supervisor: processes.Waker) -> None:
    """Resume the supervisor whenever it is suspended, since nothing enforces the memory cap meanwhile."""
    while True:
        time.sleep(0.25)
        supervisor.check()


def _end_on_close(lifeline: int) -> None:
    if sys.platform == "win32":
        # A blocking read of a pipe would stall DLL loading in other threads, so the parent is watched.
        me = psutil.Process()
        parent = me.parent()
        if parent:
            parent.wait()
        processes.kill([*processes.descendants(me), me])
    else:
        os.read(lifeline, 1)
        os.killpg(os.getpgrp(), signal.SIGKILL)


def interrupt_when(wanted: Callable[[], bool]) -> threading.Event:
    """Raise KeyboardInterrupt in the main thread, once, so that `finally` blocks run before a stop.

    The returned event is set from then on. It distinguishes work that caught the interrupt from work that completed.
    """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main_thread = threading.get_ident()
    interrupted = threading.Event()

    def watch() -> None:
        while not wanted():
            time.sleep(0.1)
        interrupted.set()
        with safe_moment():
            interrupt_sent.set()
            if sys.platform == "win32":
                _thread.interrupt_main()
            else:
                signal.pthread_kill(main_thread, signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()
    return interrupted


def disarm_signal_handlers() -> None:
    """Disable the signal handlers that the work installed. They may raise, as torch's does when a child dies.

    The handlers of SIGINT and SIGTERM stay.
    """
    for number in signal.valid_signals() - {signal.SIGINT, signal.SIGTERM}:
        while _has_foreign_handler(number):
            with suppress(Exception):  # the old handler runs here once more, if its signal is pending
                signal.signal(number, _ignore_signal)


def _has_foreign_handler(number: int) -> bool:
    handler = signal.getsignal(number)
    return callable(handler) and handler is not _ignore_signal


def _ignore_signal(*_: object) -> None:
    """Do nothing. Unlike SIG_IGN, this leaves the exit codes of children to be collected."""


def volunteer_for_oom_killer() -> None:
    """If the system must kill something, let it be this worker and not the kernel."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
