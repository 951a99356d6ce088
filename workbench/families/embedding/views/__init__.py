"""The views of graphs, and of runs and models that embed them. `workbench_widgets.core.family_views` calls these."""

from collections.abc import Callable
from functools import partial
from typing import Any

from workbench.families.embedding.views import grid
from workbench.families.embedding.views.explorer import Explorer
from workbench.families.embedding.views.graph_view import graph_view
from workbench.families.embedding.views.partitions import PartitionGrid
from workbench.models.run import ModelRun
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View
from workbench_widgets.core.markup import Markup, tag

model_view = Explorer
data_view = graph_view


def run_tabs(run: ModelRun[Any]) -> dict[str, View]:
    return {"Partitions": PartitionGrid(run)}


def report_section(run: ModelRun[Any]) -> Markup:
    buckets = grid.Grid.of_run(run)
    halves = tag("div", grid.picture(buckets, "edges")), tag("div", grid.statistics(buckets))
    return markup.join(tag("h4", "Partitions"), tag("div", *halves, cls="side-by-side"))


def run_inset(run: ModelRun[Any]) -> Callable[[Any], None] | None:
    """Return a function that draws the grid of buckets on matplotlib's axes, or None if there is only one."""
    from workbench.families.embedding.views.figures import draw_grid

    buckets = grid.Grid.of_run(run)
    return partial(draw_grid, grid=buckets, measure="edges") if len(buckets.counts) > 1 else None
