"""Choose and display the view of a handle: data, a model, a run or the list of runs.

Each view is imported when it is first needed, since the libraries under them take seconds to load.
"""

from asyncio import CancelledError
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from IPython.display import display

from workbench.data.dataset import Dataset
from workbench.jobs.run import Run
from workbench.models.model import Model
from workbench_widgets.core.family_views import contribution
from workbench_widgets.core.live_view import View
from workbench_widgets.data.view import data_view

if TYPE_CHECKING:
    from workbench_widgets.map.view import EmbeddingMap
    from workbench_widgets.runs.run_list import RunBrowser

_browser: "RunBrowser | None" = None  # every display of the list of runs shares this one, until it is closed


def show(handle: object) -> None:
    view = _view_of(handle)
    if isinstance(view, View):
        view._display(repr(handle))
    else:
        display(view)


@contextmanager
def show_cell_dashboard(run: Run) -> Iterator[None]:
    """Display the dashboard of a `%%worker` cell, without the figures and the traceback that the cell shows itself."""
    from workbench_widgets.runs.dashboard import Dashboard

    view = Dashboard(run)
    view._echoed_attempt = 1  # the attempt whose figures and traceback the cell shows itself
    view.follow()
    view._display(repr(run).partition("\n")[0])
    try:
        yield
    except (KeyboardInterrupt, CancelledError):  # the cell shows no more, and the run goes on
        view._echoed_attempt = None
        view.follow()
        raise


def _view_of(handle: object) -> Any:
    global _browser
    if isinstance(handle, Dataset):
        return contribution("data_view", handle) or data_view(handle)
    if isinstance(handle, Model):
        return contribution("model_view", handle) or handle.map()
    from workbench_widgets.runs.dashboard import dashboard_of
    from workbench_widgets.runs.run_list import RunBrowser

    if isinstance(handle, Run):
        return dashboard_of(handle)
    if _browser is None or not _browser.comm:
        _browser = RunBrowser()
    return _browser


def model_map(
    model: Model, points: int | str | None, color: Any, columns: Any = None, marked: Sequence[tuple[str, str]] = ()
) -> "EmbeddingMap":
    """Return the view that `model.map()` gives. A family may add `columns` of its own to colour the points by.

    marked: the (type, name) of entities that are always labelled on the map.
    """
    from workbench_widgets.map.view import EmbeddingMap

    return EmbeddingMap(model, points, color=color, _columns=columns, _marked=marked)
