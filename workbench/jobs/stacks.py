"""Find out where each thread and child of a live worker is. This runs in the supervisor, on the worker's host.

    kernel --asks by a file--> supervisor --asks by a file, or else by a signal--> the responder of each process

See `workbench.jobs.worker.responder` for the last, and `workbench.jobs.stack_text` for how the result reads.
"""

import os
import re
import secrets
import shlex
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from workbench.jobs import processes
from workbench.jobs.folder import Attempt
from workbench.jobs.redaction import Redactor
from workbench.jobs.stack_text import Sources, describe_threads, users_line
from workbench.store.files import Json, read_json, remove, replacing, write_json

__all__ = ["serve", "take", "users_line"]

# `workbench.jobs.worker.responder` has these names too.
QUESTION = "threads.question"
DUMP = "threads.log"
THREAD_NAME = "workbench-stack"
ANSWER_SECONDS = 0.35  # after this, native code is taken to hold the GIL
LONGEST_SECONDS = 2.0  # for an answer or a dump, on a busy machine
LOOK_SECONDS = 0.05
DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
ESCAPE = re.compile(r"\\x([0-9a-f]{2})|\\u([0-9a-f]{4})|\\U([0-9a-f]{8})")

_taking = threading.Lock()


def serve(attempt: Attempt, pid: int) -> None:
    """From now on, in a thread, answer the kernels that ask for the stack, and keep it when a run is stopped."""
    if attempt.job.path.parent.name == "runs":
        threading.Thread(target=_serve, args=(attempt, pid), daemon=True).start()


def _serve(attempt: Attempt, pid: int) -> None:
    while True:
        with suppress(OSError):
            if attempt.stop.exists() and not attempt.stack.exists():
                text = take(attempt, pid)
                with replacing(attempt.stack) as partial:
                    partial.write_text(text, encoding="utf-8")
            if questions := list(attempt.commands.glob("*.stack")):
                text = take(attempt, pid)
                for question in questions:
                    question.unlink()
                    write_json(question.with_suffix(".reply"), {"text": text})
        time.sleep(LOOK_SECONDS)


def take(attempt: Attempt, pid: int) -> str:
    """Return the stacks of the worker and its descendants, as text with secrets hidden, or "" if it is gone."""
    try:
        worker = psutil.Process(pid)
    except psutil.Error:
        return ""
    tree = [process for process in (worker, *processes.descendants(worker)) if processes.is_running(process)]
    sources = Sources(attempt)
    parts = []
    with _taking:
        responders = {process.pid: thread for process in tree if (thread := _responder_of(process))}
        answers = _ask(attempt, responders)
        for process in tree:
            title = f"{'Worker' if process is worker else 'Child'}, process {process.pid}"
            threads = answers.get(process.pid)
            if threads is None and process.pid in responders and not processes.is_frozen(process):
                threads = _dump(attempt, responders[process.pid])
                title += ", which does not answer, as when native code holds the GIL" if threads else ""
            body = describe_threads(threads or [], sources) or _describe_program(process)
            parts.append(f"{title}\n{body}")
    return Redactor().output("\n\n".join(parts))


def _responder_of(process: psutil.Process) -> int | None:
    """Return the id of the process's answering thread, if it has one. Only Linux tells; elsewhere it is the pid."""
    if sys.platform != "linux":
        return process.pid
    for name in Path(f"/proc/{process.pid}/task").glob("*/comm"):
        with suppress(OSError):
            if name.read_text(errors="replace").strip() == THREAD_NAME:
                return int(name.parent.name)
    return None


def _ask(attempt: Attempt, responders: dict[int, int]) -> dict[int, list[Json]]:
    """Return the threads of each of these processes that answers in time. A busy machine gets more time."""
    token = secrets.token_hex(4)
    answers: dict[int, list[Json]] = {}
    awaited = dict(responders)
    with suppress(OSError):
        with replacing(attempt.commands / QUESTION) as partial:
            partial.write_text(token)
        asked = time.monotonic()
        while awaited:
            time.sleep(0.01)
            waited = time.monotonic() - asked
            for pid, thread in list(awaited.items()):
                is_late = waited > LONGEST_SECONDS or (waited > ANSWER_SECONDS and not _is_at_work(pid, thread))
                if answer := read_json(attempt.commands / f"threads-{token}-{pid}.json"):
                    answers[pid] = answer["threads"]
                if answer or is_late:
                    del awaited[pid]
        for file in (attempt.commands / QUESTION, *attempt.commands.glob("threads-*.json")):
            remove(file)
    return answers


def _is_at_work(pid: int, thread: int) -> bool:
    """Return whether a thread runs, or waits for a processor or the disk, and so not for the GIL."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/task/{thread}/stat").read_text().rpartition(") ")[2][:1] in ("R", "D")
    return False


def _dump(attempt: Attempt, thread: int) -> list[Json]:
    """Signal a responder, and return the threads that faulthandler writes. It knows no names, and puts main last."""
    text = ""
    if sys.platform != "win32":
        with suppress(OSError):
            file = attempt.commands / DUMP
            os.truncate(file, 0)
            os.kill(thread, signal.SIGURG)
            deadline = time.monotonic() + LONGEST_SECONDS
            while time.monotonic() < deadline:
                time.sleep(0.02)
                before, text = text, file.read_text(errors="replace")
                if text == before and text.endswith("\n"):
                    break
    text = ESCAPE.sub(lambda match: chr(int(match[match.lastindex or 0], 16)), text)
    threads: list[Json] = []
    for block in reversed(text.strip().split("\n\n")):
        if frames := [(file, int(line), function) for file, line, function in DUMPED_FRAME.findall(block)]:
            threads.append({"name": "" if threads else "MainThread", "frames": frames[::-1]})
    return threads


def _describe_program(process: psutil.Process) -> str:
    """Say what there is to say of a process that gives no Python stack."""
    try:
        return f"  No Python stack. It is {process.status()}: {shlex.join(process.cmdline())[:300]}"
    except psutil.Error:
        return "  It has ended."
