"""Where jobs and queries are carried out. By default that is in other processes; tests can choose another executor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from workbench.jobs.folder import Attempt
from workbench.store.files import Json


class Executor(Protocol):
    def launch(self, attempt: Attempt) -> None:
        """Carry out the request that is in the attempt's folder."""

    def ask(self, query: Json) -> tuple[Json, memoryview]:
        """Answer an encoded query, with a reply and its payload."""


_chosen: list[Executor] = []
# What starts this thread's attempts, if not a supervisor of their own. See `queries.running_tasks`.
launcher: ContextVar[Callable[[Attempt], None] | None] = ContextVar("launcher", default=None)


def chosen() -> Executor | None:
    """The executor in use, or None for the usual supervisor and query worker."""
    return _chosen[-1] if _chosen else None


@contextmanager
def using(executor: Executor) -> Iterator[None]:
    """Send the jobs and queries of all threads to this executor."""
    _chosen.append(executor)
    try:
        yield
    finally:
        _chosen.remove(executor)
