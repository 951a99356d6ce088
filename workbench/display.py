"""The one way from the kernel side to the views, which load when something is first displayed."""

from types import ModuleType

from workbench.jobs.bars import in_notebook


def views() -> ModuleType:
    import workbench_widgets.handles

    return workbench_widgets.handles


class Displayable:
    def _ipython_display_(self) -> None:
        if in_notebook():
            views().show(self)
        else:
            print(repr(self))
