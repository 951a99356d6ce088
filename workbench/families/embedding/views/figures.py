"""The grid of buckets as a matplotlib heat map. A bucket is the edges from one partition of the entities to another.

`measure` is what colours a bucket: "edges", "loss", "seconds" or "valid_mrr".
"""

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from workbench.families.embedding.views.grid import Grid
from workbench_widgets.core.colors import RAMP
from workbench_widgets.core.figures import Picture


def grid_figure(grid: Grid, measure: str) -> Picture:
    figure = Picture(5, 4.2)
    draw_grid(figure.add_subplot(), grid, measure)
    return figure


def draw_grid(axes: Axes, grid: Grid, measure: str) -> None:
    image = axes.imshow(grid.values(measure), cmap=LinearSegmentedColormap.from_list("ramp", RAMP))
    axes.set_title(f"{measure} by bucket", fontsize=10, loc="left")
    axes.set(xlabel="tail's partition", ylabel="head's partition")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.figure.colorbar(image, ax=axes)
