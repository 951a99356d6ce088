"""The progress bar of a call that waits: a line of HTML in a notebook, and tqdm's bar anywhere else."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from html import escape
from typing import Any

from workbench.display import in_notebook
from workbench.errors import WorkbenchError
from workbench.jobs.job import Job, State
from workbench.jobs.progress import Progress
from workbench.units import show_seconds

QUIET_SECONDS = 0.5  # a shorter wait shows nothing

Show = Callable[[float | None, str], None]
_given_up: ContextVar[threading.Event | None] = ContextVar("given_up", default=None)


@contextmanager
def in_background(given_up: threading.Event) -> Iterator[None]:
    """For a view's thread, whose output would land in any cell: waits draw no bar, and raise once `given_up` is set."""
    token = _given_up.set(given_up)
    try:
        yield
    finally:
        _given_up.reset(token)


def is_in_background() -> bool:
    return _given_up.get() is not None or threading.current_thread() is not threading.main_thread()


def wait_with_bar(job: Job, timeout: float | None = None) -> State:
    if given_up := _given_up.get():
        for state in job.watch(timeout):  # noqa: B007
            if given_up.is_set():
                raise WorkbenchError(f"{job.manifest['name']} is no longer wanted.")
        return state
    with progress_bar(job.manifest["name"]) as show:
        for state in job.watch(timeout):
            progress = job.progress()
            hindrance = state.frozen or state.waits_for
            show(1.0 if state.status == "finished" else share_done(progress), hindrance or in_words(progress))
    return state


def share_done(progress: Progress) -> float | None:
    work = progress.work
    return min(1.0, work["done"] / work["total"]) if work.get("total") else progress.compiling.get("share")


def in_words(progress: Progress) -> str:
    work, row = progress.work, progress.last_row
    parts = [f"epoch {work['epoch']} of {work['epochs']}" if "epochs" in work else progress.phase]
    parts = [progress.compiling_note] if progress.compiling else parts
    parts += [progress.phase] * ("epochs" in work and progress.phase.startswith("waiting"))
    parts += [f"{name} {row[name]:.4g}" for name in ("loss", progress.criterion) if isinstance(row.get(name), float)]
    if work.get("seconds_left"):
        parts.append(f"{show_seconds(work['seconds_left'])} left")
    return ", ".join(filter(None, parts))


@contextmanager
def progress_bar(title: str) -> Iterator[Show]:
    """Yields a function to call as often as one likes, with the share done and some words."""
    is_live = in_notebook() or bool(sys.stderr and sys.stderr.isatty())
    bar: _NotebookBar | _TerminalBar | None = None
    due, last = time.monotonic() + QUIET_SECONDS, None

    def show(share: float | None, words: str) -> None:
        nonlocal bar, due, last
        last = share, words
        if time.monotonic() >= due:
            due = time.monotonic() + (0.2 if is_live else 5)
            bar = bar or (_NotebookBar if in_notebook() else _TerminalBar)(title)
            bar.show(share, words)

    try:
        yield show
    finally:
        if bar and last:
            bar.show(*last)
            bar.close()


class _NotebookBar:
    def __init__(self, title: str) -> None:
        from IPython.display import display

        self._title = title
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, share: float | None, words: str) -> None:
        value = "" if share is None else f' value="{share:.3f}"'
        html = f'<div class="tex2jax_ignore">{escape(self._title)} <progress{value}></progress> {escape(words)}</div>'
        self._handle.update({"text/html": html, "text/plain": f"{self._title}: {words}"}, raw=True)

    def close(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)


class _TerminalBar:
    def __init__(self, title: str) -> None:
        from tqdm import tqdm

        printable = "".join(character if character.isprintable() else "?" for character in title)
        self._bar: Any = tqdm(total=1.0, desc=printable, bar_format="{desc}: {percentage:3.0f}%|{bar:24}|{postfix}")

    def show(self, share: float | None, words: str) -> None:
        self._bar.n = share or 0
        self._bar.set_postfix_str(words)

    def close(self) -> None:
        self._bar.close()
