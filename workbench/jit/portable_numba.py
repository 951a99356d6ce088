"""Import numba from here: the job then reports when it compiles, and the code runs on any CPU of its architecture.

That lets an image, or a home folder that several machines share, compile once. It costs a few percent, since none of
this code has wide vectors. The training step does, and has a compiler of its own.
"""

from collections import Counter
from typing import Any

import numba
from numba.core import event

from workbench.jit.progress import report_compiling

__all__ = ["announce", "numba"]

numba.config.CPU_NAME = "generic"
numba.config.CPU_FEATURES = ""

_announced: dict[str, tuple[str, int]] = {}  # by module or package: the title and pieces of `announce`


def announce(title: str, pieces: int, *modules: str) -> None:
    """Report progress under this title whenever numba compiles code of these modules or packages.

    `pieces` is about how many of their functions Python calls.
    """
    _announced.update(dict.fromkeys(modules, (title, pieces)))


class _Reporter(event.Listener):
    """Reports each top-level compilation, but not those of its callees. Code from numba's cache causes no report."""

    def __init__(self) -> None:
        self._depth = 0
        self._started: Counter[str] = Counter()

    def on_start(self, compilation: Any) -> None:
        self._depth += 1
        module = compilation.data["dispatcher"].py_func.__module__
        package = module.partition(".")[0]
        announcement = _announced.get(module) or _announced.get(package)
        if self._depth == 1 and announcement:
            title, pieces = announcement
            self._started[title] += 1
            report_compiling(what=title, share=min(self._started[title], pieces) / (pieces + 1))

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            report_compiling()


event.register("numba:compile", _Reporter())
