"""The one way from the kernel side to the views, which load when something is first displayed."""

from importlib import import_module
from types import ModuleType

from workbench.jobs.bars import in_notebook


def views(module: str = "handles") -> ModuleType:
    import workbench_widgets

    return import_module(f"{workbench_widgets.__name__}.{module}")


class Displayable:
    def _ipython_display_(self) -> None:
        if in_notebook():
            views().show(self)
        else:
            print(repr(self))
