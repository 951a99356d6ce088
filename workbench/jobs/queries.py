"""Send queries to the kernel's one query worker, which starts on demand, exits when idle and restarts after a crash.

The memory's `floor` is the bytes that must stay free on the machine.
"""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from workbench.errors import WorkbenchError
from workbench.jobs import answers, calls, executors, limits, tasks
from workbench.jobs.bars import is_in_background, progress_bar
from workbench.jobs.calls import ArrowTable, Matrix
from workbench.jobs.channel import Channel, open_channel
from workbench.jobs.folder import Attempt
from workbench.jobs.job import STOP_SECONDS, Job, Request, new_job
from workbench.jobs.remote import Call, R, encode
from workbench.store.files import Json, write_json

if TYPE_CHECKING:
    import pandas as pd


class QueryWorker:
    def __init__(self) -> None:
        self.job: Job | None = None
        self._channel: Channel | None = None
        self._lock = threading.RLock()

    def ask(self, query: Json) -> tuple[Json, memoryview]:
        """Send an encoded query, starting the worker if need be, and return its reply and payload."""
        with self._lock:
            # A worker that was already up may have left or died since. Queries change nothing, so ask again.
            if self._channel:
                with suppress(ConnectionError):
                    return self._exchange(query)
                self.close()
            with new_job("task", "The query") as job:
                self.job = job
            try:
                self._channel = open_channel(
                    lambda address: job.start(Request(calls.serve(address), needs_process=True)),
                    lambda: job.state().is_over,
                )
                return self._exchange(query)
            except ConnectionError:
                error = tasks.failure(job, job.wait(STOP_SECONDS), "Nothing was changed.")
                self.close()
                raise error from None

    def _exchange(self, query: Json) -> tuple[Json, memoryview]:
        assert self._channel
        try:
            self._channel.send(query)
            with progress_bar("The query") as show:
                while not self._channel.wait(0.25):
                    if self.job:
                        progress = self.job.progress()
                        if progress.compiling and not is_in_background():
                            show(progress.compiling["share"], progress.compiling_note)
            return self._channel.receive()
        except KeyboardInterrupt:  # close, or the late answer would be mistaken for that of the next query
            self.close()
            raise

    def close(self) -> None:
        channel, job = self._channel, self.job
        self._channel = self.job = None
        if channel:
            channel.close()
        if job:
            tasks.discard(job)


worker = QueryWorker()
atexit.register(worker.close)
if hasattr(os, "register_at_fork"):  # a forked child must not talk on its parent's channel
    os.register_at_fork(after_in_child=lambda: QueryWorker.__init__(worker))


def room() -> int:
    """Return the most bytes that an answer may take in the kernel.

    That is a third of what is free. The rest is for the worker, which holds copies for a moment.
    """
    memory = limits.memory()
    return max(0, memory.available - memory.floor) // 3


def ask(call: Call[R]) -> R:
    """Make the call in the query worker, and return its result."""
    return answers.unpack(*_ask(call, None))


def ask_frame(call: Call[ArrowTable] | Call[Matrix]) -> "pd.DataFrame":
    """Make a call that returns a table or a Matrix, and return that as a DataFrame."""
    return answers.unpack_frame(*_ask(call, answers.text_storage()))


@contextmanager
def running_tasks() -> Iterator[None]:
    """Within this block, the query worker runs this thread's tasks. That suits those shorter than a worker's start.

    They show no progress, and have no memory cap of their own.
    """
    token = executors.launcher.set(_carry_out)
    try:
        yield
    finally:
        executors.launcher.reset(token)


def _carry_out(attempt: Attempt) -> None:
    try:
        ask(calls.carry_out(attempt.path))
    except BaseException:
        write_json(attempt.status, {"verdict": {"status": "stopped"}})  # there is no supervisor to say so
        raise


def _ask(call: Call[Any], text_storage: answers.TextStorage | None) -> tuple[Json, memoryview]:
    server = executors.chosen() or worker
    answer, payload = server.ask({"call": encode(call), "room": room(), "text_storage": text_storage})
    if "error" in answer:
        raise tasks.own_error(answer) or WorkbenchError(answer["message"])
    return answer, payload
