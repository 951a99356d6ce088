"""The kernel side's only way to the views, which are imported when something is first displayed."""

import os
import sys
from importlib import import_module
from types import ModuleType


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and hasattr(ipython.get_ipython(), "kernel"))


def is_static() -> bool:
    """Return whether views show only snapshots. That is the default on Colab, where curves and maps would be blank."""
    default = "1" if "google.colab" in sys.modules else ""
    return os.environ.get("WORKBENCH_STATIC", default) == "1"


def views(module: str = "workbench_widgets.handles") -> ModuleType:
    return import_module(module)


class Displayable:
    """A handle that shows its view in a notebook, and its repr anywhere else."""

    def _ipython_display_(self) -> None:
        if in_notebook():
            views().show(self)
        else:
            print(repr(self))
