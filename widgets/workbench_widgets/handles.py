"""What the kernel side asks of the views: which one a handle displays, and the static forms.

Each view is imported when it is first needed, since the libraries under them take seconds to load.
"""

from typing import TYPE_CHECKING, Any

from workbench.embedding.model import EmbeddingModel
from workbench.errors import WorkbenchError
from workbench.gnn.model import NodeModel
from workbench.graphs.graph import Graph
from workbench.model import Model
from workbench.run import Run
from workbench.sequences.data import Sequences
from workbench.sequences.model import SequenceModel

if TYPE_CHECKING:
    from workbench_widgets.browser import RunBrowser
    from workbench_widgets.dashboard import Dashboard
    from workbench_widgets.map_view import EmbeddingMap

# A run displayed again shows the same widgets, so displaying costs no more threads, processes or memory.
_dashboards: dict[Run, "Dashboard"] = {}
_browsers: list["RunBrowser"] = []


def show(handle: object) -> None:
    _view_of(handle)._display(repr(handle))


def _view_of(handle: object) -> Any:
    if isinstance(handle, Run):
        return dashboard_of(handle)
    if isinstance(handle, Graph):
        from workbench_widgets.graph_view import graph_view

        return graph_view(handle)
    if isinstance(handle, EmbeddingModel):
        from workbench_widgets.explorer import Explorer

        return Explorer(handle)
    if isinstance(handle, Sequences):
        from workbench_widgets.graph_view import sequences_view

        return sequences_view(handle)
    if isinstance(handle, NodeModel | SequenceModel):
        from workbench_widgets.results import result_view

        return result_view(handle)
    from workbench_widgets.browser import RunBrowser

    _browsers[:] = [browser for browser in _browsers if browser.comm] or [RunBrowser()]
    return _browsers[0]


def dashboard_of(run: Run) -> "Dashboard":
    from workbench_widgets.dashboard import Dashboard

    if run not in _dashboards or not _dashboards[run].comm:
        _dashboards[run] = Dashboard(run)
    return _dashboards[run]


def selection_of(run: Run) -> Any:
    if run not in _dashboards:
        raise WorkbenchError("This run is not on display. Display it, and lasso some points on its map.")
    return _dashboards[run].selection


def model_map(model: Model, points: int | str, columns: Any = None) -> "EmbeddingMap":
    from workbench_widgets.map_view import EmbeddingMap

    return EmbeddingMap(model, points, _columns=columns)


def report_page(run: Run) -> str:
    from workbench_widgets.report import page

    return page(run)
