"""Take numba from here: the job then says when it is compiling, and what it compiles runs on any processor of its kind.

That lets an image, or a home folder that several machines share, compile once. It costs a few percent, since none of
this code has wide vectors. The training step does, and has a compiler of its own.
"""

from collections import Counter
from typing import Any

import numba
from numba.core import event

from workbench.jit.progress import report_compiling

__all__ = ["announce", "numba"]

numba.config.CPU_NAME, numba.config.CPU_FEATURES = "generic", ""

_titles: dict[str, tuple[str, int]] = {}


def announce(title: str, pieces: int, *modules: str) -> None:
    """What to call the code in these modules or packages, and about how many of its functions Python calls."""
    _titles.update(dict.fromkeys(modules, (title, pieces)))


class _Reporter(event.Listener):
    """numba compiles one function at a time, with those that it calls, and only what is not in its cache."""

    def __init__(self) -> None:
        self._depth, self._done = 0, Counter[str]()

    def on_start(self, started: Any) -> None:
        self._depth += 1
        module = started.data["dispatcher"].py_func.__module__
        if self._depth == 1 and (known := _titles.get(module) or _titles.get(module.partition(".")[0])):
            title, pieces = known
            self._done[title] += 1
            report_compiling(what=title, share=min(self._done[title], pieces) / (pieces + 1))

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if not self._depth:
            report_compiling()


event.register("numba:compile", _Reporter())
