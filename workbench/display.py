"""The one way from the kernel side to the views, which load when something is first displayed."""

import sys
from importlib import import_module
from types import ModuleType


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and hasattr(ipython.get_ipython(), "kernel"))


def views(module: str = "workbench_widgets.handles") -> ModuleType:
    return import_module(module)


class Displayable:
    def _ipython_display_(self) -> None:
        if in_notebook():
            views().show(self)
        else:
            print(repr(self))
