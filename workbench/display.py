"""The one way from the kernel side to the views, which load when something is first displayed."""

import os
import sys
from importlib import import_module
from types import ModuleType


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and hasattr(ipython.get_ipython(), "kernel"))


def is_static() -> bool:
    """Whether views show only their pictures. Colab would leave the curves and the map blank."""
    return os.environ.get("WORKBENCH_STATIC", "1" * ("google.colab" in sys.modules)) == "1"


def views(module: str = "workbench_widgets.handles") -> ModuleType:
    return import_module(module)


class Displayable:
    def _ipython_display_(self) -> None:
        if in_notebook():
            views().show(self)
        else:
            print(repr(self))
