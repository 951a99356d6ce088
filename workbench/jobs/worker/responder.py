"""Let the supervisor see where the threads of this process are. `workbench.jobs.stacks` is the side that asks.

A thread looks for the question, and answers with a file. While native code holds the GIL it cannot, and so it gets a
signal, at which `faulthandler` writes the stacks. A process that has no handler ignores that signal.

A worker's children load this file as they start, whichever Python they are: standard library only.
"""

from __future__ import annotations

import _thread
import ctypes
import faulthandler
import json
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

FOLDER_VARIABLE = "WORKBENCH_COMMANDS"
# `workbench.jobs.stacks` has these names too.
QUESTION = "threads.question"
DUMP = "threads.log"
THREAD_NAME = b"workbench-stack"
PR_SET_NAME = 15
LOOK_SECONDS = 0.1


def install() -> None:
    """Answer from now on, in this process and in those that it forks."""
    folder = Path(os.environ[FOLDER_VARIABLE])

    def start() -> None:
        with suppress(RuntimeError):  # no more threads can be had
            _thread.start_new_thread(_answer_forever, (folder,))  # the user's code does not see such a thread

    if sys.platform != "win32":
        faulthandler.register(signal.SIGURG, os.open(folder / DUMP, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600))
        os.register_at_fork(after_in_child=start)
    start()


def _answer_forever(folder: Path) -> None:
    if sys.platform == "linux":  # so that the signal can be sent to this thread, and cuts no other's sleep short
        ctypes.CDLL(None).prctl(PR_SET_NAME, THREAD_NAME, 0, 0, 0)
    question, answered = folder / QUESTION, ""
    while True:
        with suppress(Exception):
            token = question.read_text() if question.exists() else ""
            if token and token != answered:
                answered = token
                (folder / f"threads-{token}-{os.getpid()}.json").write_text(json.dumps({"threads": _threads()}))
        time.sleep(LOOK_SECONDS)


def _threads() -> list[dict[str, object]]:
    """Describe the other threads, the main one first. A frame is a file, a line and a function, outermost first."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    innermost = sys._current_frames()
    del innermost[threading.get_ident()]  # it would make a cycle, which keeps the variables of all stacks alive
    threads: list[dict[str, object]] = []
    for ident in sorted(innermost, key=lambda ident: ident != threading.main_thread().ident):
        walked = traceback.walk_stack(innermost[ident])
        frames = [(frame.f_code.co_filename, line or 0, frame.f_code.co_name) for frame, line in walked]
        threads.append({"name": names.get(ident, ""), "frames": frames[::-1]})
    return threads
