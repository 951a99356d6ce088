"""The matplotlib backend of a function's worker: `plt.show()` displays the open figures, and closes them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from matplotlib import pyplot
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from workbench.functions.worker.displaying import display
from workbench.jobs.context import Context

_last_shown: list[Figure] = []  # the figure that was current at the last `plt.show()`, if any


class FigureManager(FigureManagerBase):
    def show(self) -> None:
        if Context.of_this_process():
            display(self.canvas.figure)

    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        """Display the open figures. `plt.pause` does not block, and keeps them open so that more can be drawn."""
        if Context.of_this_process() and pyplot.get_fignums():
            _last_shown[:] = [pyplot.gcf()]
            display(*map(pyplot.figure, pyplot.get_fignums()))
            pyplot.figure(_last_shown[0])
            if block is not False:
                pyplot.close("all")


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager


def show_remaining_figures() -> None:
    """Display the figures that are still open when the code ends, unless they are empty or were displayed."""
    figures = (figure for figure in map(pyplot.figure, pyplot.get_fignums()) if figure.axes)
    display(*(figure for figure in figures if not hasattr(figure, "_workbench_shown")))
    pyplot.close("all")  # as a notebook does after each cell; an open figure would be shown again when unpickled


def _also_after_show(savefig: Callable[..., None]) -> Callable[..., None]:
    """Wrap `plt.savefig`, so that straight after `plt.show()` it saves that figure and not an empty one."""

    @wraps(savefig)
    def save(*args: Any, **options: Any) -> None:
        if _last_shown and not pyplot.get_fignums():
            _last_shown[0].savefig(*args, **options)
        else:
            savefig(*args, **options)

    return save


pyplot.savefig = _also_after_show(pyplot.savefig)
