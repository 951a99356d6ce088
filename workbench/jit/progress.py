"""Tell whoever listens that code is being compiled. A worker's context listens, and passes it on as an event."""

from collections.abc import Callable

listeners: list[Callable[[str, float], None]] = []


def report_compiling(what: str = "", share: float = 0.0) -> None:
    """Report what is being compiled, and the share that is done. With no arguments, report that compiling has ended."""
    for listener in listeners:
        listener(what, share)
