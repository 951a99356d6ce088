"""Helpers that run inside the kernel of a notebook or a page, to let its views finish before it is saved or checked."""

import time

from IPython.display import update_display
from ipywidgets.widgets.widget import _instances

import workbench as wb
from workbench.maps.run_map import RunMap
from workbench_widgets.core.live_view import View
from workbench_widgets.runs.dashboard import _dashboards


def wait_for_umap(run):
    source = RunMap(run.wait())
    while source.folder.unprojected() and source.can_project:
        source.keep_projecting()
        time.sleep(0.2)
    source.release()


def gathering(run_or_model, column):
    """Return the share of a finished map's points whose value of a column is that of most neighbours on the screen."""
    if isinstance(run_or_model, wb.Run):
        wait_for_umap(run_or_model)
    view = wb.widgets.EmbeddingMap(run_or_model)
    view.figure()  # that of a model waits for UMAP
    shown = view._plot.shown
    assert shown.caption.startswith("UMAP"), shown.caption
    return share_among_like(shown.places, shown.points[column])


def share_among_like(places, labels):
    """Return the cross-validated accuracy of predicting each point's label from its 15 nearest on the map."""
    from sklearn.model_selection import cross_val_score  # imported late: a benchmark measures this kernel's memory
    from sklearn.neighbors import KNeighborsClassifier

    return cross_val_score(KNeighborsClassifier(15), places, labels.astype(str)).mean()


def send_last_pictures():
    """Send each view's snapshot from this cell. Views do so from threads, and nbclient hears only the running cell."""
    views = [view for view in list(_instances.values()) if isinstance(view, View) and view._snapshot]
    for run in _dashboards:
        wait_for_umap(run)
    for view in views:
        if hasattr(view, "figure"):
            view.figure()  # that of a model waits for UMAP
        view._refresh_safely()
        snapshot = view._snapshot
        snapshot._not_before = 0
        snapshot.keep_up()
        updater = snapshot._updater
        update_display(updater.bundle, raw=True, metadata=snapshot._metadata, display_id=updater.key)
