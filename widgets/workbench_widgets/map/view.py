"""The embedding map: PCA at once, UMAP when it is ready, and a slider to replay the epochs.

A frame is the 2-D coordinates of the points of a map at one moment, and a `Shown` is a frame ready for display.
A map may show only a sample of the entities. Search hits from beyond that sample are added to it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets as w
import numpy as np
import pandas as pd

from workbench.errors import InputError, WorkbenchError
from workbench.jobs.run import Run
from workbench.maps.map_source import MapSource
from workbench.maps.model_map import ModelMap
from workbench.maps.named import names_in
from workbench.maps.run_map import RunMap
from workbench.maps.selection import empty_table
from workbench.maps.shown import Shown
from workbench.models.model import Model
from workbench.store.files import Json, PathLike, replacing
from workbench.store.user_files import new_file
from workbench_widgets.core import markup
from workbench_widgets.core.folder_watch import folders_of
from workbench_widgets.core.live_view import View
from workbench_widgets.core.markup import Markup
from workbench_widgets.map import front_end
from workbench_widgets.map.frames import MapFrames
from workbench_widgets.map.hand_labels import HandLabels
from workbench_widgets.map.reviews import Reviews, offers
from workbench_widgets.map.scene import Scene
from workbench_widgets.map.selecting import Selecting
from workbench_widgets.map.widget import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class EmbeddingMap(View):
    """The map of a run as it trains, or of a finished model.

    source: the run or the model.
    points, color: for a model, as in `Model.map`. For a run, `color` can be the name of a column.

    >>> view = wb.widgets.EmbeddingMap(run)
    """

    def __init__(
        self,
        source: Run | Model,
        points: int | str | None = None,
        *,
        color: Any = None,
        _columns: pd.DataFrame | None = None,
        _marked: Sequence[tuple[str, str]] = (),
    ) -> None:
        if not isinstance(source, Run | Model):
            raise InputError("EmbeddingMap takes a run or a model.")
        self._source: MapSource = RunMap(source) if isinstance(source, Run) else ModelMap(source, points, _columns)
        color_name = None
        if color is not None:
            color_name = self._source.add_color(color)
        elif _columns is not None:
            color_name = next(iter(_columns), None)
        self._plot = Plot(Scene(color_name), self._source)
        self._frames = MapFrames(self._source, self._plot.scene, _marked)
        self._runs = [source] if isinstance(source, Run) else []
        self._waiting = w.HTML()  # stands in for the map until it has a frame
        self._selecting = Selecting(self._source, self._plot, self._frames)
        self._labels = HandLabels(self._source, self._plot)
        self._reviews = Reviews(self._source, self._plot, self._frames.added)
        super().__init__(self._waiting, self._plot)
        self._plot.on_select(self.act(self._send_details))
        self._plot.observe(self.act(self._show_note), "choices")
        self._plot.handlers = {"review": self._reviews.receive, "page": self._label, "named": self._select_named}
        self._source.register_display(self._plot.shown)
        self.follow()

    @property
    def selection(self) -> pd.DataFrame:
        """The points that are lassoed, clicked, found or filtered: name, labels and place on the map.

        To select points, assign their names to it, or a Series or DataFrame by name.
        """
        with self._guard:
            self._update()
            selection = self._source.selection
            return empty_table(self._plot.shown) if selection is None else selection.to_frame()

    @selection.setter
    def selection(self, names: Any) -> None:
        with self._guard:
            self._update()
            self._selecting.select(names_in(names, self._source.data))

    def add(self, vectors: Any, names: Any = None) -> None:
        """Place new points on the map, marked, each beside the points that are nearest to it. No other point moves.

        They can be found, selected and classified in the view. The model and its data do not change.

        vectors: one vector or several, in the model's space; or another model.
        names: one for each. By default a DataFrame's index, or else numbers. A name that was added before is replaced.

        >>> view.add(model.vectors(["n1", "n2"]).mean(), names=["between"])
        >>> view.selection = ["between"]
        """
        with self._guard:
            self._frames.added.add(vectors, names)
            self._update()
        self._wake()

    def figure(self) -> "Figure":
        """Return the map as a matplotlib figure. For a finished model, this waits for UMAP.

        >>> view.figure().savefig("map.png")
        """
        from workbench_widgets.map.drawing import map_figure

        with self._guard:
            return map_figure(self._final(), self._plot.color, self._plot.scene)

    def to_html(self, path: PathLike) -> Path:
        """Write the map as one interactive page that needs no kernel and no network, and return the path.

        The page holds the names and all the metadata of its points. For a finished model, this waits for UMAP.

        path: the file to write.

        >>> view.to_html("map.html").name
        'map.html'
        """
        target = new_file(path)
        with self._guard, replacing(target) as partial:
            self._final()
            scene = self._plot.scene.for_a_page(self._plot.color, has_umap=not self._frames.lags)
            partial.write_text(front_end.page(scene, self._source.name), encoding="utf-8")
        return target

    def close(self) -> None:
        super().close()
        if hasattr(self, "_reviews"):
            self._reviews.cancel()
        if hasattr(self, "_source"):
            self._source.release()

    def refresh(self) -> bool:
        self._source.project_while(self.is_watched)
        self._update()
        return self._source.is_busy

    def _watched_folders(self) -> list[Path]:
        labels = self._source.labels
        return [*folders_of(self._runs), *([labels.folder] if labels else [])]

    def _update(self) -> None:
        has_changed = self._frames.update()
        if has_changed:
            self._plot.publish()
            self._source.register_display(self._plot.shown)
        shown = self._plot.shown
        if shown and (has_changed or self._plot.offers.get("can_query") is False):  # a checkpoint follows its frame
            self._plot.offers = offers(self._source, shown)
        self._labels.update()
        self._selecting.follow()
        self._show_note()

    def _label(self, message: Json, rows: np.ndarray) -> None:
        """Store a label at once, so that the next cell sees it. The view's thread then brings it to the browser."""
        self.act(lambda: self._labels.receive(message, rows))()

    def _select_named(self, message: Json, _: np.ndarray) -> None:
        request = {"ticket": message["ticket"], "filters": message["filters"]}
        self.act(lambda: self._selecting.select(message["named"], request))()

    def _final(self) -> Shown:
        """Return the frame to export: a model's complete map, or what a run has so far."""
        if isinstance(self._source, ModelMap):
            self._source.wait()
        self._update()
        shown = self._plot.shown
        if shown is None:
            raise WorkbenchError(self._source.problem or "There is no map yet. It appears after the first epoch.")
        return shown

    def _show_note(self) -> None:
        """Say, after the caption or in place of the map, what went wrong or what is still to come."""
        problem = self._source.problem or self._frames.problem or self._selecting.problem
        if self._frames.damaged:
            problem = f"{self._frames.damaged} is damaged. The other frames and the model are not affected."
        shown = self._plot.shown
        if shown is None:
            waiting = "Projecting…" if isinstance(self._source, ModelMap) else "The map appears with the first vectors."
            self._waiting.value = markup.faint(problem or waiting)
            return
        note = problem or self._note_on_projection(shown) or self._note_on_kept_epoch(shown)
        self._waiting.value = ""
        self._plot.note = note

    def _note_on_projection(self, shown: Shown) -> str:
        """Say which frame is being computed to replace this one, or return "" if none is."""
        source, choices = self._source, self._plot.choices
        if not source.can_project or choices.get("track") == "PCA":
            return ""
        if isinstance(source, ModelMap) and source.is_growing() and not shown.trust:
            note = "The whole map is on its way"
        elif shown.key.startswith("pca") and shown.step in source.folder.unprojected():
            note = "UMAP is on its way"
        elif self._frames.lags and choices.get("step") is None and not source.is_growing():
            note = "The last frame is on its way, and the points will move once more"
        else:
            return ""
        compiling = source.progress.compiling_note
        return f"{note}: {compiling}." if compiling else f"{note}."

    def _note_on_kept_epoch(self, shown: Shown) -> str:
        """Say so if a run's last frame is not of the epoch whose model was kept, or else return ""."""
        frame, kept = self._frames.stored(shown), self._source.kept_epoch
        is_at_end = self._plot.choices.get("step") is None
        if is_at_end and frame and kept not in (None, frame.facts["epoch"]):
            return f"The model is that of epoch {kept}. For its map, call run.result().map()."
        return ""

    def _send_details(self) -> None:
        try:
            self._selecting.send_details()
        finally:
            self._labels.remember_selection()

    def _draw_snapshot(self) -> Markup:
        from workbench_widgets.map.drawing import MOST_IN_A_SNAPSHOT, map_figure

        shown = self._plot.shown
        if shown is None:
            return markup.text(self._source.problem or "There was no map yet.")
        return map_figure(shown, self._plot.color, self._plot.scene, MOST_IN_A_SNAPSHOT).as_html("The map")

    def _snapshot_state(self) -> tuple[object, bool]:
        shown = self._plot.shown
        key = shown.key if shown else None
        return (key, self._plot.color), isinstance(self._source, RunMap) and self._source.is_growing()
