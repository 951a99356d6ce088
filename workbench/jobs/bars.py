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
from workbench.errors import WorkbenchError, handle_of
from workbench.jobs.job import Job, State
from workbench.jobs.progress import Progress
from workbench.units import show_seconds

QUIET_SECONDS = 0.5  # a shorter wait shows nothing

Show = Callable[[float | None, str], None]  # takes the fraction done, if it is known, and a description
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@contextmanager
def in_background(cancelled: threading.Event) -> Iterator[None]:
    """Within this block, a wait draws no bar, and raises once `cancelled` is set.

    This is for a view's thread, whose output would land in whichever cell is running.
    """
    token = _cancelled.set(cancelled)
    try:
        yield
    finally:
        _cancelled.reset(token)


def is_in_background() -> bool:
    return _cancelled.get() is not None or threading.current_thread() is not threading.main_thread()


@contextmanager
def waiting(job: Job) -> Iterator[Show]:
    """Yield the function to call all through a wait. It draws a bar or, in the background, raises once cancelled."""
    cancelled = _cancelled.get()
    if not cancelled:
        with progress_bar(job.manifest["name"]) as show:
            yield show
        return

    def check(*_: object) -> None:
        if cancelled.is_set():
            raise WorkbenchError(f"{job.manifest['name']} is no longer wanted.")

    yield check


def wait_with_bar(job: Job, timeout: float | None = None) -> State:
    """Wait until the job is over or the time is up, and return its last state."""
    with waiting(job) as show:
        for state in job.watch(timeout):
            progress = Progress() if _cancelled.get() else job.progress()
            reason_for_delay = state.frozen or state.waits_for or pause_in_words(state)
            fraction = 1.0 if state.status == "finished" else share_done(progress)
            show(fraction, reason_for_delay or in_words(progress))
    return state


def pause_in_words(state: State) -> str:
    """Say how to go on if the run is paused, and else return ""."""
    return f"paused until {handle_of(state.attempt.job.path.name)}.resume()" if state.status == "paused" else ""


def share_done(progress: Progress) -> float | None:
    """Return the fraction of the work that is done, or else of the compilation, or None if neither is known."""
    work = progress.work
    if work.get("total"):
        return min(1.0, work["done"] / work["total"])
    return progress.compiling.get("share")


def in_words(progress: Progress) -> str:
    """Describe the progress in a line, such as "epoch 3 of 10, loss 0.25, 40 s left"."""
    work = progress.work
    if progress.compiling:
        parts = [progress.compiling_note]
    elif "epochs" in work:
        parts = [f"epoch {work['epoch']} of {work['epochs']}"]
    else:
        parts = [progress.phase]
    if "epochs" in work and progress.phase.startswith("waiting"):
        parts.append(progress.phase)
    for metric in ("loss", progress.criterion):
        value = progress.last_row.get(metric)
        if isinstance(value, float):
            parts.append(f"{metric} {value:.4g}")
    if work.get("seconds_left"):
        parts.append(f"{show_seconds(work['seconds_left'])} left")
    return ", ".join(filter(None, parts))


@contextmanager
def progress_bar(title: str) -> Iterator[Show]:
    """Yield a function that updates the bar. It may be called at any rate, since the redrawing is throttled."""
    is_interactive = in_notebook() or bool(sys.stderr and sys.stderr.isatty())
    seconds_between_draws = 0.2 if is_interactive else 5
    next_draw = time.monotonic() + QUIET_SECONDS
    bar: _NotebookBar | _TerminalBar | None = None
    latest: tuple[float | None, str] | None = None

    def show(fraction: float | None, description: str) -> None:
        nonlocal bar, next_draw, latest
        latest = fraction, description
        if time.monotonic() >= next_draw:
            next_draw = time.monotonic() + seconds_between_draws
            if bar is None:
                bar = _NotebookBar(title) if in_notebook() else _TerminalBar(title)
            bar.show(fraction, description)

    try:
        yield show
    finally:
        if bar and latest:
            bar.show(*latest)
            bar.close()


class _NotebookBar:
    def __init__(self, title: str) -> None:
        from IPython.display import display

        self._title = title
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, fraction: float | None, description: str) -> None:
        value = "" if fraction is None else f' value="{fraction:.3f}"'
        content = f"{escape(self._title)} <progress{value}></progress> {escape(description)}"
        html = f'<div class="tex2jax_ignore">{content}</div>'
        self._handle.update({"text/html": html, "text/plain": f"{self._title}: {description}"}, raw=True)

    def close(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)


class _TerminalBar:
    def __init__(self, title: str) -> None:
        from tqdm import tqdm

        printable = "".join(character if character.isprintable() else "?" for character in title)
        self._bar: Any = tqdm(total=1.0, desc=printable, bar_format="{desc}: {percentage:3.0f}%|{bar:24}|{postfix}")

    def show(self, fraction: float | None, description: str) -> None:
        self._bar.n = fraction or 0
        self._bar.set_postfix_str(description)

    def close(self) -> None:
        self._bar.close()
