"""The view of a graph's or a run's buckets.

A bucket is the edges from one partition of the entities to another.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets as w

from workbench.errors import InputError
from workbench.families.embedding.views import grid
from workbench.families.embedding.views.grid import MEASURES, Grid
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.jobs.run import Run
from workbench.models.run import ModelRun
from workbench_widgets.core.folder_watch import folders_of
from workbench_widgets.core.live_view import View, row, show_if
from workbench_widgets.core.markup import Markup

if TYPE_CHECKING:
    from workbench_widgets.core.figures import Picture


class PartitionGrid(View):
    """Buckets coloured by edges, loss, time or validation MRR, with the active one marked during training.

    source: a graph, or a run that embeds one.

    >>> view = wb.widgets.PartitionGrid(graph)
    """

    def __init__(self, source: Run | Graph) -> None:
        if not (isinstance(source, Graph) or (isinstance(source, ModelRun) and "partitions" in source.settings)):
            raise InputError("PartitionGrid takes a graph, or a run that trains on one.")
        self._source = source
        self._measure = w.Dropdown(options=MEASURES, description="Colour by", layout={"width": "220px"})
        self._picture = w.HTML()
        self._statistics = w.HTML()
        controls = row(self._measure)
        show_if(controls, isinstance(source, Run))  # a graph has only its edges to colour by
        super().__init__(row(w.VBox([controls, self._picture]), self._statistics, cls="side-by-side"))
        self._measure.observe(self.act(self.refresh), "value")
        if isinstance(source, Run):
            self.follow()
        else:
            self.refresh()

    def figure(self) -> "Picture":
        """The grid as a matplotlib figure.

        >>> view.figure().savefig("buckets.png")
        """
        from workbench.families.embedding.views.figures import grid_figure

        return grid_figure(self._grid(), self._measure.value)

    def _draw_snapshot(self) -> Markup:
        return self.figure().as_html("The bucket grid")

    def _snapshot_state(self) -> tuple[object, bool]:
        return self._picture.value, isinstance(self._source, Run) and not self._source.state.is_over

    def _watched_folders(self) -> list[Path]:
        return folders_of([self._source] if isinstance(self._source, Run) else [])

    def _grid(self) -> Grid:
        source = self._source
        return Grid.of_graph(GraphFolder(source.path)) if isinstance(source, Graph) else Grid.of_run(source)

    def refresh(self) -> bool:
        """Draw the grid again, and say whether it may still change."""
        source = self._source
        if isinstance(source, Run) and not source.path.exists():
            return False
        shown = self._grid()
        self._picture.value = grid.picture(shown, self._measure.value)
        self._statistics.value = grid.statistics(shown)
        return isinstance(source, Run) and not source.state.is_over
