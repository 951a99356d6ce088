"""For a kernel that runs a notebook or a page, to settle what it shows before that is saved or checked."""

import time

from IPython.display import update_display
from ipywidgets.widgets.widget import _instances

import workbench as wb
from workbench.maps.sources import RunMap
from workbench_widgets.core.live_view import View
from workbench_widgets.runs.dashboard import _dashboards


def wait_for_umap(run):
    source = RunMap(run.wait())
    while source.folder.unprojected() and source.can_project:
        source.keep_projecting()
        time.sleep(0.2)
    source.release()


def gathering(run_or_model, column):
    """The share of a finished map's points whose neighbours on the screen mostly have their value of a column."""
    if isinstance(run_or_model, wb.Run):
        wait_for_umap(run_or_model)
    (view := wb.widgets.EmbeddingMap(run_or_model)).figure()
    shown = view._plot.shown
    assert shown.caption.startswith("UMAP"), shown.caption
    return share_among_like(shown.places, shown.points[column])


def share_among_like(places, labels):
    from sklearn.model_selection import cross_val_score  # here, as the benchmark weighs this kernel
    from sklearn.neighbors import KNeighborsClassifier

    return cross_val_score(KNeighborsClassifier(15), places, labels.astype(str)).mean()


def send_last_pictures():
    """Views redraw their pictures from threads, and nbclient hears only what the running cell sends."""
    views = [view for view in list(_instances.values()) if isinstance(view, View) and view._still]
    for run in _dashboards:
        wait_for_umap(run)
    for view in views:
        if hasattr(view, "figure"):
            view.figure()  # that of a model waits for UMAP
        view._refresh_safely()
        (still := view._still)._not_before = 0
        still.keep_up()
        update_display(still._updater.bundle, raw=True, metadata=still._metadata, display_id=still._updater.key)
